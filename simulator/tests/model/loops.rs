//! Endless loops are proved so, without the step limit, and long ones are left to end.

use warpsafe_core::{
    FindingKind::Deadlock,
    ir::{BinaryOp::*, Comparison::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

const TURNS: u32 = 50_000;

fn increment(k: &mut Build, array: ArrayId, index: Operand) {
    let old = k.load(array, index);
    let new = k.op(Add, old, n(1));
    k.store(array, index, new);
}

#[test]
fn sums_and_counts_do_not_hide_an_endless_loop() {
    for in_memory in [false, true] {
        let mut k = Build::new(64);
        let (limit, out, index, sum) = (k.global(), k.global(), k.index(), k.variable(n(0)));
        k.repeat(|k| {
            if in_memory {
                increment(k, out, index);
            }
            k.assign(sum, Add, n(1));
            let limit = k.load(limit, n(0));
            k.is(k.thread, Lt, limit)
        });
        k.store(out, index, sum);
        let ran = k.run(4, &[&[100], &[0; 256]]);
        assert_eq!(ran.kinds(), [Deadlock]);
        assert!(ran.report.to_string().contains("for ever"), "{}", ran.report);
    }
}

#[test]
fn a_count_that_reaches_the_condition_by_any_route_ends_its_loop() {
    type Route = fn(&mut Build, Operand) -> Operand;
    fn through(k: &mut Build, array: ArrayId, count: Operand) -> Operand {
        k.store(array, k.thread, count);
        k.load(array, k.thread)
    }
    let routes: [Route; 4] = [
        |_, done| done,
        |k, done| {
            let tile = k.shared(2);
            through(k, tile, done)
        },
        |k, done| through(k, ArrayId(0), done),
        |k, value| {
            let (mode, mask, lane) = (ShuffleMode::Xor, n(FULL), n(1));
            k.value(Type::U32, |dst| Op::Shuffle { dst, mode, mask, value, lane })
        },
    ];
    for route in routes {
        let mut k = Build::new(2);
        let (out, count) = (k.global(), k.variable(n(0)));
        k.repeat(|k| {
            k.assign(count, Add, n(1));
            let done = k.op(Div, count, n(TURNS));
            let done = route(k, done);
            k.is(done, Eq, n(0))
        });
        k.store(out, k.thread, count);
        assert_eq!(k.run(1, &[&[0; 2]]).clean()[0], [TURNS; 2]);
    }
}

#[test]
fn a_count_ends_its_loop_through_another_name_for_its_buffer() {
    let mut k = Build::new(1);
    let (written, read, count) = (k.global(), k.global(), k.variable(n(0)));
    k.repeat(|k| {
        k.assign(count, Add, n(1));
        let done = k.op(Div, count, n(TURNS));
        k.store(written, n(0), done);
        let done = k.load(read, n(0));
        k.is(done, Eq, n(0))
    });
    let simulator = Simulator::default();
    let region = upload(&simulator, &[0]);
    assert_eq!(k.launch(&simulator, 1, &[region; 2]).clean()[0], [1]);
}
