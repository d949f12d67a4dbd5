//! Fragments, asynchronous copies and grid barriers in the simulator, and as each generation of GPUs gets them.

#![cfg(feature = "simulator")]

#[allow(dead_code, reason = "its `main` runs as an example")]
#[path = "../examples/tensor_cores/main.rs"]
mod example;
#[allow(dead_code, reason = "it serves other tests too")]
mod round_trip;
mod watched;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use warpsafe::{
    AnyBackend, FindingKind, Result, Simulator, f16,
    ir::{
        CheckKind, Foreign, Kernel, Op, Space,
        analysis::{FlowGraph, Loop},
    },
    matrix::{Left, Right, Sums},
    prelude::*,
};
use warpsafe_conformance::{Subject, group};
use warpsafe_cuda::ptx::{Target, emit};
use watched::Watched;

// `backends.rs` has the newest GPUs.
group!(volta, Some(Subject::simulated(round_trip::device_for::<70>)), fragments);
group!(turing, Some(Subject::simulated(round_trip::device_for::<75>)), fragments);

const EXAMPLES: [fn(&Device) -> Result<()>; 2] =
    [|it| example::multiply(it, [20, 264, 72]), |it| example::attend::<4>(it, [1, 70], true)];

fn with_shared_memory(simulator: Simulator, kibibytes: u32) -> Watched {
    let mut watched = Watched::new(simulator);
    watched.capabilities.limits.shared_bytes = kibibytes << 10;
    watched
}

#[test]
fn the_examples_are_right_as_ptx() -> Result<()> {
    EXAMPLES.iter().try_for_each(|run| run(&round_trip::device()))?;
    example::attend::<8>(&round_trip::device(), [2, 130], false)
}

#[test]
fn the_examples_have_no_bank_conflicts() -> Result<()> {
    let device = Device::new(AnyBackend::new(Simulator::default().speed_advice(true)));
    EXAMPLES.iter().try_for_each(|run| run(&device))?;
    let reports = device.backend().downcast_ref::<Simulator>().unwrap().slow_accesses();
    for finding in reports.iter().flat_map(|report| report.findings()) {
        assert_ne!(finding.kind, FindingKind::BankConflict, "{finding:?}");
    }
    Ok(())
}

#[test]
fn the_examples_fit_small_devices() -> Result<()> {
    for kibibytes in [32, 64] {
        let device = with_shared_memory(Simulator::default(), kibibytes).device();
        EXAMPLES.iter().try_for_each(|run| run(&device))?;
    }
    Ok(())
}

#[test]
fn each_wait_and_barrier_of_the_examples_is_missed() -> Result<()> {
    let is_wait = |op: &Op| {
        *op == Op::BlockBarrier || matches!(op.foreign(), Some(Foreign::AsyncWait { .. }))
    };
    let short: [fn(&Device) -> Result<()>; 2] =
        [|it| example::multiply(it, [8, 128, 8]), |it| example::attend::<4>(it, [1, 65], false)];
    for (run, kibibytes) in short.into_iter().zip([96, 31]) {
        for nth in 0.. {
            let (mut watched, deleted) = (
                with_shared_memory(Simulator::default().try_fixes(false), kibibytes),
                Arc::new(AtomicBool::new(false)),
            );
            let noted = deleted.clone();
            watched.edit = Box::new(move |kernel| {
                let is_example = !kernel.of_library;
                let insts = kernel.blocks.iter_mut().flat_map(|block| &mut block.insts);
                if let Some(inst) = insts.filter(|inst| is_example && is_wait(&inst.op)).nth(nth) {
                    inst.op = Op::Sleep { nanoseconds: 0 };
                    noted.store(true, Relaxed);
                }
            });
            let result = run(&watched.device());
            if !deleted.load(Relaxed) {
                assert!(nth >= 4);
                result?;
                break;
            }
            let error = result.expect_err(&format!("wait {nth} is not missed"));
            assert!(!error.findings().is_empty(), "{error}");
        }
    }
    Ok(())
}

#[test]
fn a_missing_wait_is_named_in_the_words_of_rust() -> Result<()> {
    #[kernel]
    fn early(t: Thread, input: &[u32], out: &mut [u32]) {
        let mut tile = t.shared::<u32, 2>();
        tile.copy_async::<1>(t.index(), input, t.index());
        t.sync_block();
        out[t.index()] = tile[1 - t.index()];
    }
    let device = Device::new(Simulator::default());
    let launched = early(&device.zeros(2)?, &mut device.zeros(2)?).launch(&device, Grid::new(1, 2));
    let error = launched.unwrap_err();
    let (finding, text) = (&error.findings()[0], error.to_string());
    assert!(finding.kind == FindingKind::SharedRace && finding.help[0].tried, "{text}");
    assert!(text.contains("`t.wait_copies(0)` before") && !text.contains("cp.async"), "{text}");
    Ok(())
}

#[test]
fn a_grid_barrier_hides_no_race_that_follows_it() -> Result<()> {
    #[kernel]
    fn late(t: Thread, values: &mut [u32]) {
        t.sync_grid();
        values[t.block_index()] = values[1 - t.block_index()] + 1;
        t.sync_grid();
    }
    let device = Device::new(Simulator::default());
    let error = late(&mut device.zeros(2)?).launch(&device, Grid::new(2, 1)).unwrap_err();
    assert_eq!(error.findings()[0].kind, FindingKind::GlobalRace, "{error}");
    Ok(())
}

/// The examples' kernels, as a GPU with this much shared memory gets them.
fn kernels(target: Target, kibibytes: u32) -> Result<[Kernel; 3]> {
    let device = with_shared_memory(Simulator::default(), kibibytes).device();
    let mut capabilities = target.capabilities("cuda");
    capabilities.limits = device.capabilities().limits;
    let (input, mut output) = (device.zeros::<f16>(128 * 128)?, device.zeros(128 * 128)?);
    let trace =
        |(launch, grid): (warpsafe::Launch<'_>, Grid)| launch.ir_for(&device, &capabilities, grid);
    let product =
        trace(example::product::multiply(&device, [128; 3], &input, &input, &mut output)?)?;
    let narrow = trace(example::attention::attend::<_, _, 4>(
        &device,
        [2, 128],
        true,
        [&input; 3],
        &mut output,
    )?)?;
    let wide = trace(example::attention::attend::<_, _, 8>(
        &device,
        [1, 128],
        false,
        [&input; 3],
        &mut output,
    )?)?;
    Ok([product, narrow, wide])
}

#[test]
fn the_examples_assemble_with_no_checks_among_their_products() -> Result<()> {
    for (sm, kibibytes) in [(90, 227), (75, 64)] {
        let target = Target::new(sm / 10, sm % 10).unwrap();
        for (number, kernel) in kernels(target, kibibytes)?.into_iter().enumerate() {
            let text = emit(&kernel, target)?.text;
            let source = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join(format!("tensor_cores_{number}_{sm}.ptx"));
            warpsafe_test_tools::assemble(&source, &text, sm);
            let loops = Loop::all(&FlowGraph::of(&kernel.blocks))
                .flat_map(|it| it.nodes)
                .collect::<Vec<_>>();
            let ops = || loops.iter().flat_map(|&id| &kernel.blocks[id].insts).map(|inst| &inst.op);
            let is_slow = |op: &&Op| match op {
                Op::Load { at, .. } => sm == 90 || kernel.space_of(*at) != Space::Global,
                _ => matches!(op, Op::Check { .. } | Op::Vote { .. } | Op::Match { .. } | Op::Poll),
            };
            assert!(ops().any(|op| matches!(op, Op::MatrixProduct { .. })));
            assert_eq!(ops().find(is_slow), None, "in {}", source.display());
        }
    }
    Ok(())
}

/// A matrix instruction is undefined if a lane has stopped, even by a fault that is reported.
#[test]
fn lanes_are_counted_again_after_each_check_that_only_some_may_fail() -> Result<()> {
    #[kernel]
    fn square(t: Thread, Const(which): Const<u32>, terms: &[f32], out: &mut [f32]) {
        let tile = t.shared::<f16, 256>();
        let term = match which {
            0 => terms[t.warp_index()],
            1 => terms[t.lane()],
            _ if t.lane() < 9 => t.shuffle(1.0, 20),
            _ => 0.0,
        };
        let (left, right, mut sums) =
            (Left::load(t, &tile, 0, 16), Right::load(t, &tile, 0, 16), Sums::splat(term));
        sums.add_product(t, left, right);
        sums.store(t, out, 0, 16);
    }
    let (device, gpu) =
        (Device::new(Simulator::default()), Target::new(9, 0).unwrap().capabilities("cuda"));
    let (terms, mut out) = (device.zeros(32)?, device.zeros(256)?);
    // `l` is a load, `p` a product, `c` a count of the lanes and `s` a check of what a shuffle gave.
    for (which, expected) in [(0, "llpp"), (1, "cllpp"), (2, "llscpscp")] {
        let kernel =
            square(Const(which), &terms, &mut out).ir_for(&device, &gpu, Grid::new(1, 64))?;
        let mut letters = Vec::from_iter(kernel.insts().filter_map(|inst| match inst.op {
            Op::LoadMatrices { .. } => Some('l'),
            Op::MatrixProduct { .. } => Some('p'),
            Op::Check { kind: CheckKind::WholeWarp, .. } => Some('c'),
            Op::Check { kind: CheckKind::AbsentLane, .. } => Some('s'),
            _ => None,
        }));
        letters.dedup_by(|a, b| [*a, *b] == ['s'; 2]);
        assert_eq!(String::from_iter(letters), expected, "{kernel}");
    }
    Ok(())
}
