//! Barriers of the whole grid.

use warpsafe::{Error, FindingKind, Result, prelude::*};

use crate::Subject;

/// In each round, every thread adds a value of another block's to its own.
#[kernel]
fn mingle(t: Thread, values: &mut [u32], rounds: usize) {
    let i = t.global_index();
    for _ in 0..rounds {
        let other = values[(i + t.block_size() + 1) % values.len()];
        t.sync_grid();
        values[i] += other;
        t.sync_grid();
    }
}

fn mingled(mut values: Vec<u32>, threads: usize, rounds: usize) -> Vec<u32> {
    for _ in 0..rounds {
        let other = |i: usize| values[(i + threads + 1) % values.len()];
        values = Vec::from_iter((0..values.len()).map(|i| values[i] + other(i)));
    }
    values
}

fn all_resident_blocks_meet<B: Backend>(device: &Subject<B>) -> Result<()> {
    for threads in [1, 40] {
        let resident =
            mingle(&mut device.zeros(1)?, 0).resident_blocks(device, Grid::new(1, threads))?;
        let blocks = resident.min(if device.is_simulated() { 5 } else { u64::MAX }) as usize;
        let (start, grid) =
            (Vec::from_iter(0..(blocks * threads) as u32), Grid::new((1, blocks), threads));
        let mut values = device.upload(&start)?;
        mingle(&mut values, 3).launch(device, grid)?;
        let mut work = device.record(|| mingle(&mut values, 1).launch(device, grid))?;
        work.replay(&mut values).and(work.replay(&mut values))?;
        assert_eq!(values.to_vec()?, mingled(start, threads, 5));
    }
    Ok(())
}

fn a_grid_runs_or_is_refused<B: Backend>(device: &Subject<B>) -> Result<()> {
    for blocks in [12, 1 << 20] {
        let start = Vec::from_iter(0..24);
        let mut values = device.upload(&start)?;
        let rounds = match mingle(&mut values, 2).launch(device, Grid::new(blocks, 2)) {
            Ok(()) if blocks == 12 => 2,
            Err(ref error @ Error::LimitExceeded { requested, limit, .. }) => {
                assert!(requested == blocks as u64 && limit < requested);
                assert!(error.to_string().contains("`sync_grid`"), "{error}");
                0
            }
            other => panic!("{blocks} blocks gave {other:?}"),
        };
        assert_eq!(values.to_vec()?, mingled(start, 2, rounds));
    }
    Ok(())
}

/// The threads from `staying` on return after one barrier, or fault there if `out` is short.
#[kernel]
fn leave(t: Thread, staying: usize, out: &mut [u32]) {
    t.sync_grid();
    out[t.global_index()] = 1;
    if t.global_index() < staying {
        t.sync_grid();
    }
}

fn nobody_waits_for_ever<B: Backend>(device: &Subject<B>) -> Result<()> {
    let resident = leave(0, &mut device.zeros(1)?).resident_blocks(device, Grid::new(1, 4))?;
    let (blocks, all) = (resident.min(2) as usize, 4 * resident.min(2) as usize);
    let finding = |staying, len| {
        let launched = leave(staying, &mut device.zeros(len)?).launch(device, Grid::new(blocks, 4));
        Result::<_>::Ok(device.report(launched).findings()[0].clone())
    };
    assert_eq!(finding(all - 1, all)?.kind, FindingKind::BarrierDivergence);
    assert_eq!(finding(all, all - 4)?.kind, FindingKind::OutOfBounds);
    if blocks == 2 {
        let finding = finding(4, all)?;
        assert!(finding.message.contains("a block has returned"), "{finding:?}");
    }
    Ok(())
}

fn a_kernel_may_also_print<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn say(t: Thread, values: &mut [u32]) {
        values[t.index()] = 7;
        t.sync_grid();
        if t.index() == 0 {
            println!("{}", values[1]);
        }
    }
    let mut text = String::new();
    say(&mut device.zeros(2)?).print_to(&mut text).launch(device, Grid::new(1, 2))?;
    assert_eq!(text, "7\n");
    Ok(())
}

topic!(language::grids: a_kernel_may_also_print, all_resident_blocks_meet, a_grid_runs_or_is_refused, nobody_waits_for_ever);
