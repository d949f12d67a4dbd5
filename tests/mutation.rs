//! The simulator notices the loss of any barrier or fence of the library.
//!
//! Each workload runs once to list the barriers that its kernels have, and then once without each.
//! A barrier is a line as reached through one chain of calls, with all its unrolled copies.

#![cfg(feature = "simulator")]

mod watched;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use warpsafe::{
    FindingKind, Result, Severity, Simulator, SourceSite,
    ir::{
        Address, Array, ArrayId, Inst, Kernel, MemoryOrder, Op, Operand, Scope, Storage, Type,
        analysis,
    },
    prelude::*,
};
use watched::Watched;

/// With its name. If that ends in `in_turn`, its collectives are the loops that a CPU gets. If it ends
/// in `starved`, no block may wait for another. If it ends in `queued`, the device seems to have a queue.
/// If it ends in `after_` and another's name, that one has the barriers that they share.
type Workload = (fn(&Device) -> Result<()>, &'static str);

/// An edit of every kernel, and the schedules to run.
type Trial = (fn(&mut Kernel), Option<u32>);

/// The calls that lead to an instruction, innermost first, if it orders memory.
fn barrier(kernel: &Kernel, inst: &Inst) -> Option<Vec<(String, u32)>> {
    matches!(inst.op, Op::BlockBarrier | Op::WarpBarrier { .. } | Op::Fence { .. }).then(|| {
        let site = SourceSite::resolve(&kernel.sites, inst.site);
        let calls = [&site].into_iter().chain(&site.callers).map(|it| (it.file.clone(), it.line));
        // A public collective is blamed on its caller, so its barriers differ only in their places.
        let place =
            kernel.insts().position(|it| std::ptr::eq(it, inst)).filter(|_| site.file == file!());
        calls.chain(place.map(|place| ("instruction".into(), place as u32))).collect()
    })
}

/// Under the one schedule that a library's kernels get, or else under some number.
fn run(
    (workload, name): Workload,
    schedules: Option<u32>,
    edit: impl Fn(&mut Kernel) + Send + Sync + 'static,
) -> Result<()> {
    let simulator = schedules.into_iter().fold(Simulator::default(), Simulator::schedules);
    let mut simulator =
        Watched::new(simulator.try_fixes(false).starve_blocks(name.ends_with("starved")));
    simulator.edit = Box::new(edit);
    simulator.capabilities.takes_turns = name.ends_with("in_turn");
    simulator.capabilities.queues = name.ends_with("queued");
    let device = simulator.device();
    workload(&device).and_then(|()| device.synchronize())
}

fn barriers(workload: Workload) -> BTreeSet<Vec<(String, u32)>> {
    let found = Arc::new(Mutex::new(BTreeSet::new()));
    let list = found.clone();
    run(workload, None, move |kernel| {
        list.lock().unwrap().extend(kernel.insts().filter_map(|inst| barrier(kernel, inst)));
    })
    .expect("the library is clean");
    std::mem::take(&mut found.lock().unwrap())
}

/// Atomics race only if their sizes differ, yet their order decides what they give. So each used
/// update of shared memory gets a twin on a copy of its array, of another size than the next has.
fn order_every_update(kernel: &mut Kernel) {
    let (arrays, mut types) = (kernel.arrays.len(), [Type::U8, Type::U16].into_iter().cycle());
    let is_used = analysis::is_read(&kernel.blocks, kernel.registers.len());
    kernel.arrays.extend_from_within(..);
    for block in &mut kernel.blocks {
        for inst in std::mem::take(&mut block.insts) {
            if let Op::AtomicUpdate { dst, at, order, scope, .. } = inst.op
                && is_used[dst.0 as usize]
                && matches!(kernel.arrays[at.array.0 as usize].storage, Storage::Shared { .. })
                && let Some(ty) = types.next()
            {
                let at = Address { array: ArrayId(at.array.0 + arrays as u32), ..at };
                let value = Operand::constant(ty, ty.size().into());
                block.insts.push(Inst { op: Op::AtomicStore { at, value, order, scope }, ..inst });
            }
            block.insts.push(inst);
        }
    }
}

/// What a load gives may be discarded at a workload's size, and not at another.
fn use_every_load(kernel: &mut Kernel) {
    let (array, index) = (ArrayId(kernel.arrays.len() as u32), Operand::constant(Type::U64, 0));
    kernel.arrays.push(Array {
        name: "uses".into(),
        element_size: 8,
        storage: Storage::Shared { bytes: 16 },
    });
    for block in &mut kernel.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let loaded =
                if let Op::Load { dsts, .. } = &inst.op { dsts.to_vec() } else { Vec::new() };
            let (site, order, scope) = (inst.site, MemoryOrder::Relaxed, Scope::Block);
            block.insts.push(inst);
            block.insts.extend(loaded.into_iter().map(|result| {
                let offset = kernel.registers[result.0 as usize].size().into();
                let at = Address { array, index, stride: 1, offset };
                Inst { op: Op::AtomicStore { at, value: result.into(), order, scope }, site }
            }));
        }
    }
}

/// Where no block waits, barriers and one release order all that blocks post. So it can be plain data.
fn post_plainly(kernel: &mut Kernel) {
    for inst in kernel.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        match inst.op {
            Op::AtomicLoad { dst, at, .. } => inst.op = Op::Load { dsts: [dst][..].into(), at },
            Op::AtomicStore { at, value, .. } => inst.op = Op::Store { at, values: [value].into() },
            _ => {}
        }
    }
}

/// Whether the workload has a race in a trial, without the barriers under some calls.
fn races(workload: Workload, (edit, schedules): Trial, removed: &[(String, u32)]) -> bool {
    let removed = removed.to_vec();
    let outcome = run(workload, schedules, move |kernel| {
        let is_removed = |inst| barrier(kernel, inst).is_some_and(|it| it.starts_with(&removed));
        let mut gone = Vec::from_iter(kernel.insts().map(is_removed)).into_iter();
        kernel.blocks.iter_mut().for_each(|it| it.insts.retain(|_| gone.next() == Some(false)));
        edit(kernel);
    });
    let is_race = |kind| matches!(kind, FindingKind::SharedRace | FindingKind::GlobalRace);
    outcome.is_err_and(|error| {
        error.findings().iter().any(|it| it.severity == Severity::Error && is_race(it.kind))
    })
}

fn kill_every_mutant(workload: Workload) {
    let mut survivors = barriers(workload);
    let is_starved = workload.1.ends_with("starved");
    if is_starved {
        // The other workloads have these.
        let common = barriers((workload.0, "waiting"));
        survivors.retain(|calls| common.iter().all(|other| other[0] != calls[0]));
    }
    if let Some((_, before)) = workload.1.split_once("_after_") {
        let before = WORKLOADS.iter().find(|it| it.1 == before).unwrap();
        survivors = &survivors - &barriers(*before);
    }
    assert!(!survivors.is_empty());
    let [plain, ordered, thorough]: [Trial; 3] =
        [(|_| {}, None), (order_every_update, None), (use_every_load, Some(2))];
    survivors.retain(|calls| !races(workload, plain, calls));
    if is_starved && !survivors.is_empty() {
        // Only under the second schedule is a whole tile the last to post.
        run(workload, Some(2), post_plainly).expect("an edit makes no race by itself");
        survivors.retain(|calls| !races(workload, (post_plainly, Some(2)), calls));
    }
    // A loop that is not unrolled has just one update, so here all the copies of a line go at once.
    let mut lines = BTreeSet::from_iter(survivors.iter().map(|calls| calls[..1].to_vec()));
    lines.retain(|line| races(workload, ordered, line) && !races(workload, plain, line));
    survivors.retain(|calls| !lines.contains(&calls[..1]));
    for (edit, schedules) in
        [(!lines.is_empty()).then_some(ordered), survivors.first().map(|_| thorough)]
            .into_iter()
            .flatten()
    {
        run(workload, schedules, edit).expect("an edit makes no race by itself");
    }
    survivors.retain(|calls| !races(workload, thorough, calls));
    assert!(survivors.is_empty(), "no race was found without these: {survivors:#?}");
}

/// Enough for a whole tile of every algorithm here, and a part of another that has several warps.
const LEN: usize = 30_000;

fn keys(device: &Device, len: usize) -> Result<DeviceVec<u32>> {
    device.upload(&Vec::from_iter((0..len as u32).map(|i| i.wrapping_mul(0x9E37_79B9))))
}

/// Each is called in a loop, since a barrier may only guard against the next call.
#[kernel]
fn in_a_loop(t: Thread, values: &mut [u32], Const(which): Const<u32>) {
    let mut value = values[t.index()];
    for _ in 0..values.len().min(2) {
        value = match which {
            0 => block::sum(t, value),
            1 => block::inclusive_scan(t, value, Sum),
            2 => block::exclusive_scan(t, value, 1, Sum),
            3 => warp::inclusive_scan(t, value, Sum),
            _ => {
                // On a CPU, the vote that the sum starts with orders as much.
                t.sync_warp();
                warp::sum(t, value)
            }
        };
    }
    values[t.index()] = value;
}

fn collective(device: &Device, which: u32) -> Result<()> {
    in_a_loop(&mut keys(device, 100)?, Const(which)).launch(device, Grid::new(1, 100))
}

macro_rules! workloads {
    ($($name:ident: $workload:expr),* $(,)?) => {
        const WORKLOADS: &[Workload] = &[$(($workload, stringify!($name))),*];

        $(#[test]
        fn $name() {
            kill_every_mutant(($workload, stringify!($name)));
        })*
    };
}

workloads! {
    block_reduce: |device| collective(device, 0),
    block_reduce_of_many_warps: |device| {
        in_a_loop(&mut keys(device, 300)?, Const(0)).launch(device, Grid::new(1, 300))
    },
    block_reduce_in_turn: |device| collective(device, 0),
    block_scan_in_turn: |device| collective(device, 2),
    warp_scan_in_turn: |device| collective(device, 3),
    warp_reduce_in_turn: |device| collective(device, 4),
    block_inclusive_scan: |device| collective(device, 1),
    block_exclusive_scan: |device| collective(device, 2),
    reduce: |device| keys(device, LEN)?.sum().map(drop),
    inclusive_scan: |device| keys(device, LEN)?.inclusive_scan(Sum).map(drop),
    exclusive_scan: |device| keys(device, LEN)?.exclusive_scan(1, Sum).map(drop),
    float_scan: |device| keys(device, LEN)?.map(|key| key.cast::<f32>()).inclusive_scan(Sum).map(drop),
    filter: |device| keys(device, LEN)?.filter(op!(|key| key % 3 == 0)).map(drop),
    histogram: |device| keys(device, LEN)?.map(|key| key % 1000).histogram(1000).map(drop),
    histogram_of_bytes: |device| keys(device, LEN)?.map(|key| key.cast::<u8>()).histogram_even(9, 0.0..256.0).map(drop),
    histogram_by_edges: |device| {
        let edges = device.upload(&Vec::from_iter((0..100).map(|edge| edge * 10)))?;
        keys(device, LEN)?.map(|key| key % 1000).histogram_by_edges(&edges).map(drop)
    },
    segments: |device| {
        // The second warp finds that one of these falls.
        let offsets = device.generate(101, op!(|i| if i == 50 { 0 } else { i * 300 }));
        match keys(device, LEN)?.segments(offsets).sum() {
            Err(warpsafe::Error::InvalidOffset { .. }) => keys(device, LEN)?.chunks(7).sum().map(drop),
            other => other.map(drop),
        }
    },
    few_segments: |device| keys(device, 700)?.segments(device.generate(101, |i| i * 7)).inclusive_scan(Sum).map(drop),
    segment_scan: |device| keys(device, LEN)?.chunks(7).inclusive_scan(Sum).map(drop),
    counting_sort: |device| keys(device, LEN)?.map(|key| key.cast::<u8>()).to_device_vec()?.sort(),
    scatter_queued: |device| [100, 5000].into_iter().try_for_each(|len| {
        keys(device, len)?.scatter(&device.counting(0, len).to_device_vec()?, device.constant(7, len))
    }),
    scatter: |device| {
        let (index, src) = (keys(device, LEN)?.map(|key| key % 100).to_device_vec()?, keys(device, LEN)?);
        let (index, src) = (Tensor::new(index, &[LEN])?, Tensor::new(src, &[LEN])?);
        Tensor::new(device.zeros(100)?, &[100])?.scatter_add(0, &index, &src)
    },
    binned_scatter: |device| {
        let (buckets, len) = (8200, 70_000);
        let index = Tensor::new(keys(device, len)?.map(|key| key % buckets as u32).to_device_vec()?, &[len])?;
        let src = Tensor::new(device.constant(1u64, len).to_device_vec()?, &[len])?;
        Tensor::new(device.zeros(buckets)?, &[buckets])?.scatter_add(0, &index, &src)
    },
    sort: |device| {
        // Rows share their second digit, so the descending schedule has tiles to correct.
        keys(device, LEN)?.map(|key| (key >> 22).cast::<u16>()).to_device_vec()?.sort()?;
        // Some of these are NaNs.
        keys(device, 9000)?.map(op!(|key| f32::from_bits(key))).to_device_vec()?.sort()
    },
    sort_by_key: |device| {
        let mut values = keys(device, LEN)?;
        values.map(|key| (key >> 22).cast::<u16>()).to_device_vec()?.sort_by_key(&mut values)
    },
    local_sort_after_sort: |device| {
        // No draw of the sample has the long run, which takes a turn of its own, or the key that crowds its bin.
        let drawn = Vec::from_iter((0..141).map(|number| warpsafe::Random::mix(number) % 20_000));
        let key = |i: u64| match warpsafe::Random::mix(!i) as u32 {
            key if drawn.contains(&i) => key,
            key if i.is_multiple_of(5) => 0x30 << 24 | key >> 8,
            _ if i % 50 == 1 => 0xe0 << 24,
            key => key,
        };
        device.upload(&Vec::from_iter((0..20_000).map(key)))?.sort()
    },
    short_sort: |device| keys(device, 1000)?.map(|key| key % 1000).to_device_vec()?.sort(),
    short_sort_of_wide_keys: |device| keys(device, 1000)?.map(|key| key.cast::<u64>()).to_device_vec()?.sort(),
    sorted_segments: |device| {
        keys(device, 10_000)?.chunks(100).sorted()?;
        keys(device, 2000)?.chunks(500).sorted()?;
        // So many that finding the longest takes a whole tile.
        keys(device, LEN)?.chunks(1).sorted().map(drop)
    },
    reduce_by_key: |device| keys(device, LEN)?.map(|key| key >> 31).run_lengths().map(drop),
    argmax: |device| keys(device, LEN)?.argmax().map(drop),
    reproducible: |device| keys(device, 9000)?.map(|key| key.cast::<f32>()).reproducible().inclusive_scan(Sum).map(drop),
    union: |device| device.counting(0u32, 3000).union(device.counting(7, 2000)).map(drop),
    scan_starved: |device| keys(device, LEN)?.inclusive_scan(Sum).map(drop),
    float_scan_starved: |device| keys(device, LEN)?.map(|key| key.cast::<f32>()).inclusive_scan(Sum).map(drop),
    sort_starved: |device| keys(device, LEN)?.map(|key| key.cast::<u16>()).to_device_vec()?.sort(),
    // More than 16 × 16 tiles, so that the tree has two levels above them.
    reproducible_starved: |device| device.constant(1f32, 1_060_000).reproducible().reduce(0.0, Sum).map(drop),
    merge_sort: |device| keys(device, 4000)?.sort_by(op!(|a, b| a < b)),
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn the_workloads_reach_every_barrier_in_the_source() {
    let reached: BTreeSet<_> = WORKLOADS
        .iter()
        .flat_map(|&workload| barriers(workload))
        .map(|calls| calls[0].clone())
        .filter(|(file, _)| file != file!())
        .collect();
    let mut written = 0;
    // Only public collectives call these loops, so the barriers there have their callers' lines.
    let paths = sources(Path::new("../algorithms/src")).into_iter();
    for path in paths.filter(|path| !path.ends_with("in_turn.rs")) {
        for (line, text) in (1..).zip(fs::read_to_string(&path).unwrap().lines()) {
            let code = text.split("//").next().unwrap();
            if [".sync_block(", ".sync_warp(", ".fence("].iter().any(|call| code.contains(call)) {
                written += 1;
                let is_here = |site: &(String, u32)| path.ends_with(&site.0) && site.1 == line;
                assert!(
                    reached.iter().any(is_here),
                    "no workload reaches {}:{line}",
                    path.display()
                );
            }
        }
    }
    assert_eq!(written, reached.len());
}
