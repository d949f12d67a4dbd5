//! What a call costs apart from its speed: memory, and the wait for its first compilation.

use std::{env, process::Command, time::Instant};

use warpsafe::prelude::*;

use crate::{
    common::{
        Result,
        ours::{Ours, key},
    },
    size,
};

/// Makes the benchmark time one first call, and nothing else.
pub(crate) const FIRST_CALL_VARIABLE: &str = "WARPSAFE_BENCH_FIRST_CALL";
const FIRST_CALL_LEN: usize = 1 << 24;

/// A call on one or two vectors of `u32`.
struct Call {
    name: &'static str,
    run: fn(&mut [DeviceVec<u32>]) -> warpsafe::Result<()>,
    /// How many vectors it takes, and how many it makes.
    vectors: (usize, usize),
    /// The most memory that it should take beyond those, as a share of its input.
    target: f64,
}

const SUM: Call =
    Call { name: "sum", run: |it| it[0].sum().map(drop), vectors: (1, 0), target: 0.01 };
const SCAN: Call = Call {
    name: "inclusive_scan",
    run: |it| it[0].inclusive_scan(Sum).map(drop),
    vectors: (1, 1),
    target: 0.01,
};
const SORT: Call = Call { name: "sort", run: |it| it[0].sort(), vectors: (1, 0), target: 1.1 };
const SORT_BY: Call = Call { name: "sort_by", run: |it| it[0].sort_by(op!(|a, b| a < b)), ..SORT };
const SORT_BY_KEY: Call = Call {
    name: "sort_by_key",
    run: |it| {
        let (keys, values) = it.split_at_mut(1);
        keys[0].sort_by_key(&mut values[0])
    },
    vectors: (2, 0),
    ..SORT
};
const CALLS: [Call; 5] = [SUM, SCAN, SORT, SORT_BY_KEY, SORT_BY];

/// Prints a table unless it has no rows, and gives their number.
fn print_table(headings: &[&str], rows: &[String]) -> usize {
    if !rows.is_empty() {
        println!("\n| {} |\n|---|{}", headings.join(" | "), "--:|".repeat(headings.len() - 1));
        rows.iter().for_each(|row| println!("{row}"));
    }
    rows.len()
}

pub(crate) fn print_memory(
    device: &Device,
    len: usize,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<usize> {
    let mut rows = Vec::new();
    for call in CALLS {
        for len in [len.div_ceil(16), len] {
            let name = format!("Memory of `{}`, {} u32", call.name, size(len));
            if wanted(&name) {
                let cells = memory(&Ours { device: device.clone(), len }, &call)?;
                rows.push(format!("| {name} | {cells} |"));
            }
        }
    }
    let headings = [
        "Call",
        "Beyond input and output, over the input",
        "At most",
        "Allocations when repeated",
        "Compilations when repeated",
    ];
    Ok(print_table(&headings, &rows))
}

/// The pool keeps whatever a call frees, so what the device holds afterwards is all that it took.
fn memory(ours: &Ours, call: &Call) -> Result<String> {
    let (inputs, outputs) = call.vectors;
    let mut vectors = (0..inputs).map(|_| ours.keys()).collect::<warpsafe::Result<Vec<_>>>()?;
    ours.device.trim();
    let mut usage_after_call = || -> warpsafe::Result<_> {
        vectors.iter_mut().try_for_each(|keys| ours.write_keys(keys))?;
        (call.run)(&mut vectors).and(ours.device.synchronize())?;
        Ok(ours.device.usage())
    };
    let (first, second) = (usage_after_call()?, usage_after_call()?);
    let held =
        (first.live_bytes + first.pooled_bytes) as f64 / (size_of::<u32>() * ours.len) as f64;
    Ok(format!(
        "{:.3}% | {:.0}% | {} | {}",
        100.0 * (held - (inputs + outputs) as f64) / inputs as f64,
        100.0 * call.target,
        second.allocations - first.allocations,
        second.compilations - first.compilations,
    ))
}

/// Each call runs in two new processes, which share a disk cache that starts empty.
pub(crate) fn print_first_calls(wanted: &dyn Fn(&str) -> bool) -> Result<usize> {
    let mut rows = Vec::new();
    for call in CALLS {
        let name = format!("First `{}`, {} u32", call.name, size(FIRST_CALL_LEN));
        if !wanted(&name) {
            continue;
        }
        let (cache, mut child) = (tempfile::tempdir()?, Command::new(env::current_exe()?));
        child.env(FIRST_CALL_VARIABLE, call.name).env("CUDA_CACHE_PATH", cache.path());
        child.env_remove("CUDA_CACHE_DISABLE");
        let mut milliseconds = || -> Result<String> {
            let output = child.output()?;
            match output.status.success() {
                true => Ok(String::from_utf8(output.stdout)?),
                false => Err(format!("{name}: {}", String::from_utf8_lossy(&output.stderr)).into()),
            }
        };
        rows.push(format!("| {name} | {} | {} |", milliseconds()?, milliseconds()?));
    }
    Ok(print_table(&["Call", "Empty disk cache (ms)", "Filled disk cache (ms)"], &rows))
}

/// Prints the milliseconds of a call on a device that has compiled nothing.
pub(crate) fn report_first_call(device: Device, name: &str) -> Result {
    let call = CALLS.iter().find(|call| call.name == name);
    let call = call.ok_or_else(|| format!("{FIRST_CALL_VARIABLE} names no call: {name:?}"))?;
    let keys: Vec<u32> = (0..FIRST_CALL_LEN).map(|i| key(i) as u32).collect();
    let mut vectors = [device.upload(&keys)?, device.upload(&keys)?];
    device.synchronize()?;
    let start = Instant::now();
    (call.run)(&mut vectors).and(device.synchronize())?;
    print!("{:.0}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}
