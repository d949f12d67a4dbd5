//! Dropping things while launches are in flight, and panics.

use std::{
    any::Any,
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    thread,
};

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::SliceRandom};
use warpsafe::{Error, Result, prelude::*};

use crate::{devices, is_long};

#[kernel]
fn churn(t: Thread, input: &[u32], output: &mut [u32], turns: u32) {
    let (i, mut value) = (t.global_index(), 0);
    for turn in 0..turns {
        value += input[(i + turn as usize) % input.len()];
    }
    output[i] = value;
}

#[test]
fn devices_and_vectors_drop_in_any_order_on_any_thread() -> Result<()> {
    let (orders, turns) = if is_long() { (500, 10_000) } else { (12, 100) };
    let (mut random, grid) = (SmallRng::seed_from_u64(1), Grid::new(4, 64));
    let mut anchor = None;
    for (i, device) in (0..orders).flat_map(|_| devices()).enumerate() {
        // A GPU's context goes with its last device. That is slow, so only the first orders do it.
        if i == 50 {
            anchor.replace(devices());
        }
        let input = device.upload(&[1u32; 256])?;
        let [mut middle, mut kept, mut faulty] = [256, 256, 255].map(|n| device.zeros(n).unwrap());
        churn(&input, &mut middle, turns).launch(&device, grid)?;
        churn(&middle, &mut kept, turns).launch(&device, grid)?;
        // The simulator reports this fault at once, and the others when its vector is read.
        if let Err(error) = churn(&input, &mut faulty, 1).launch(&device, grid) {
            assert!(!error.findings().is_empty());
        }

        let (trimmed, reused) = (device.clone(), device.clone());
        let mut steps: Vec<Box<dyn FnOnce() + Send>> = vec![
            Box::new(move || trimmed.trim()),
            Box::new(move || assert!(!faulty.get(0).unwrap_err().findings().is_empty())),
            Box::new(move || drop(reused.zeros::<u32>(256).unwrap())),
        ];
        let owned: [Box<dyn Any + Send>; 3] = [Box::new(device), Box::new(input), Box::new(middle)];
        steps.extend(owned.map(|it| Box::new(move || drop(it)) as _));
        steps.push(match random.random() {
            true => Box::new(move || assert_eq!(kept.to_vec().unwrap(), [turns * turns; 256])),
            false => Box::new(move || drop(kept)),
        });
        steps.shuffle(&mut random);
        let elsewhere = steps.split_off(3);
        thread::scope(|scope| {
            elsewhere.into_iter().for_each(|step| _ = scope.spawn(step));
            steps.into_iter().for_each(|step| step());
        });
    }
    Ok(())
}

/// An algorithm traces a closure for each of its launches, so the panic comes at each in turn.
#[test]
fn a_closure_that_panics_loses_nothing() -> Result<()> {
    for device in devices() {
        let values = Vec::from_iter((0..40_000u32).map(|i| i.wrapping_mul(2_654_435_761)));
        let (mut sorted, mut panics) = (values.clone(), 0);
        sorted.sort();
        loop {
            let (mut keys, calls) = (device.upload(&values)?, Cell::new(0));
            let less = |a: Val<u32>, b: Val<u32>| {
                if calls.replace(calls.get() + 1) == panics {
                    resume_unwind(Box::new(()));
                }
                op!(|a: u32, b: u32| a < b)(a, b)
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| keys.sort_by(less)));
            let mut found = keys.to_vec()?;
            if let Ok(result) = outcome {
                assert!(result.is_ok() && found == sorted && panics > 1);
                break;
            }
            found.sort();
            assert!(found == sorted, "the panic at call {panics} lost keys");
            panics += 1;
        }
        assert_eq!(device.usage().live_bytes, 0);
        device.synchronize()?;
    }
    Ok(())
}

#[test]
fn a_closure_that_goes_on_with_a_broken_trace_is_refused() -> Result<()> {
    let [device, _] = devices();
    let (values, kept) = (device.upload(&[1u32, 2])?, Cell::new(None));
    let fail = |_: Val<u32>| -> Val<u32> { resume_unwind(Box::new(())) };
    let inner = op!(|x: u32| if x > 1 { (fail)(x) } else { x });
    let caught = values.map(|x| catch_unwind(AssertUnwindSafe(|| inner(x))).unwrap_or(x)).sum();
    assert!(matches!(caught, Err(Error::Unsupported { .. })), "{caught:?}");

    let first_ever = values.map(|x| kept.replace(Some(x)).unwrap_or(x));
    let stale = first_ever.sum().and_then(|_| first_ever.sum());
    assert!(matches!(stale, Err(Error::Unsupported { .. })), "{stale:?}");
    assert_eq!(values.sum()?, 3);
    Ok(())
}

/// Each case is a child process, which prints the same fault at most once.
#[test]
fn a_fault_that_no_call_returned_fails_the_process() -> Result<()> {
    const CHILD: &str = "WARPSAFE_TEST_CHILD";
    #[kernel]
    fn refuse(t: Thread, _out: &mut [u8]) {
        assert!(t.index() > 0, "nobody is listening");
    }
    if let Ok(case) = std::env::var(CHILD) {
        let device = match case.contains("queue") {
            true => crate::queued::Queued::device(usize::MAX),
            false => Device::new(warpsafe::AnyBackend::new(warpsafe::Cpu::new()?)),
        };
        let mut out = device.zeros(1)?;
        refuse(&mut out).launch(&device, Grid::new(1, 1))?;
        assert!(!case.contains("wait") || device.synchronize().is_err());
        assert!(!case.contains("read") || out.get(0).is_err());
        if case.contains("leak") {
            std::mem::forget(device);
        } else if case.contains("exit") {
            std::process::exit(0);
        }
        return Ok(());
    }
    let endings = ["drop", "leak", "exit", "wait", "read"].into_iter();
    for case in endings.flat_map(|it| [it.to_owned(), format!("queue {it}")]) {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child.args(["no_call_returned", "--nocapture"]).env(CHILD, &case).output();
        let output = output.unwrap();
        let is_printed = String::from_utf8_lossy(&output.stderr).contains("nobody is listening");
        let is_returned = case.contains("wait") || case.contains("read");
        let expected = if is_returned { (Some(0), false) } else { (Some(101), true) };
        assert_eq!((output.status.code(), is_printed), expected, "{case}: {output:?}");
    }
    Ok(())
}
