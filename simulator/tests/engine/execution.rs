//! Correct kernels give the right values and no finding.

use warpsafe_core::ir::{BinaryOp::*, Comparison::*, *};
use warpsafe_simulator::Simulator;

use crate::build::*;

fn tree_sum() -> Build {
    let mut k = Build::new(256);
    let (input, sums, tile) = (k.global(), k.global(), k.shared(256));
    let index = k.index();
    let value = k.load(input, index);
    k.store(tile, k.thread, value);
    let half = k.variable(n(128));
    k.repeat(|k| {
        k.emit(Op::BlockBarrier);
        let idle = k.op(Div, k.thread, half);
        k.when(idle, Eq, 0, |k| {
            let partner = k.op(Add, k.thread, half);
            let (own, other) = (k.load(tile, k.thread), k.load(tile, partner));
            let sum = k.op(Add, own, other);
            k.store(tile, k.thread, sum);
        });
        k.assign(half, Shr, n(1));
        k.is(half, Gt, n(0))
    });
    k.when(k.thread, Eq, 0, |k| {
        let sum = k.load(tile, n(0));
        k.store(sums, k.block, sum);
    });
    k
}

#[test]
fn many_host_threads_sum_on_one_simulator() {
    let (simulator, k) = (Simulator::default(), tree_sum());
    std::thread::scope(|scope| {
        for start in 0..4 {
            let (simulator, k) = (&simulator, &k);
            scope.spawn(move || {
                let input: Vec<u32> = (start..start + 256 * 40).collect();
                let sums: Vec<u32> = input.chunks(256).map(|chunk| chunk.iter().sum()).collect();
                assert_eq!(k.run_on(simulator, 40, &[&input, &[0; 40]]).clean()[1], sums);
            });
        }
    });
}

#[test]
fn lanes_leave_a_loop_at_different_times() {
    for threads in [1, 3, 5, 32, 45] {
        let mut k = Build::new(threads);
        let (out, table) = (k.global(), k.array("table", Storage::Local { bytes: 4 * 64 }));
        let (step, sum) = (k.variable(n(0)), k.variable(n(0)));
        k.repeat(|k| {
            k.assign(sum, Add, step);
            k.store(table, step, sum);
            k.assign(step, Add, n(1));
            k.is(step, Le, k.thread)
        });
        let value = k.load(table, k.thread);
        k.store(out, k.thread, value);
        let triangles: Vec<u32> = (0..threads).map(|t| t * (t + 1) / 2).collect();
        assert_eq!(k.run(1, &[&vec![9; threads as usize]]).clean()[0], triangles);
    }
}

#[test]
fn warp_operations_work_in_a_partial_warp() {
    let mut k = Build::new(20);
    let outs = [k.global(), k.global(), k.global()];
    let (mask, thread, mode) = (n(FULL), k.thread, ShuffleMode::Up);
    let up = k.value(Type::U32, |dst| Op::Shuffle { dst, mode, mask, value: thread, lane: n(2) });
    let value = k.is(thread, Ge, n(4));
    let ballot = k.value(Type::U32, |dst| Op::Vote { dst, mode: VoteMode::Ballot, mask, value });
    let value = k.op(Div, thread, n(4));
    let peers = k.value(Type::U32, |dst| Op::Match { dst, mask, value });
    for (out, value) in outs.into_iter().zip([up, ballot, peers]) {
        k.store(out, thread, value);
    }
    let results = k.run(1, &[&[0u32; 20][..]; 3]).clean();
    for t in 0..20u32 {
        let found = [0, 1, 2].map(|out| results[out][t as usize]);
        assert_eq!(found, [t.checked_sub(2).unwrap_or(t), 0xffff0, 0xf << (t / 4 * 4)]);
    }
}

#[test]
fn lanes_meet_at_different_shuffles() {
    let mut k = Build::new(32);
    let out = k.global();
    for (side, add) in [(Lt, 100), (Ge, 200)] {
        k.when(k.thread, side, 16, |k| {
            let (value, mode) = (k.op(Add, k.thread, n(add)), ShuffleMode::Xor);
            let got = k.value(Type::U32, |dst| Op::Shuffle {
                dst,
                mode,
                mask: n(FULL),
                value,
                lane: n(16),
            });
            k.store(out, k.thread, got);
        });
    }
    assert_eq!(k.run(1, &[&[0; 32]]).clean()[0], Vec::from_iter((216..232).chain(100..116)));
}

#[test]
fn narrow_and_float_atomics_are_native() {
    let mut k = Build::new(64);
    let data = k.global();
    let byte = k.op(And, k.thread, n(3));
    k.atomic(
        AtomicOp::Add,
        Address { stride: 1, ..at(data, byte) },
        Operand::constant(Type::U8, 17),
    );
    let thread = k.thread;
    let float = k.value(Type::F32, |dst| Op::Cast { dst, src: thread });
    k.atomic(AtomicOp::Add, at(data, n(1)), float);
    k.atomic(AtomicOp::Max, at(data, n(2)), float);
    assert_eq!(k.run(1, &[&[0; 3]]).clean()[0], [0x1010_1010, 2016f32.to_bits(), 63f32.to_bits()]);
}

#[test]
fn memory_keeps_the_first_schedule() {
    let mut k = Build::new(40);
    let (counter, out) = (k.global(), k.global());
    let (ticket, index) = (k.atomic(AtomicOp::Add, at(counter, n(0)), n(1)), k.index());
    k.store(out, ticket, index);
    let results = k.run_on(&Simulator::default().schedules(5), 3, &[&[0], &[0; 120]]).clean();
    assert_eq!(results, [vec![120], (0..120).collect()]);
}
