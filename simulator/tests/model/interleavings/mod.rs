//! loom judges the simulator's verdicts on programs of atomics and fences.

mod exhaustive;
mod program;
mod with_loom;
mod with_simulator;

use std::collections::BTreeMap;

use exhaustive::Rules;
use program::{Atomic::*, Program, Step::*};
use warpsafe_core::ir::MemoryOrder::*;
use with_loom::Verdict;
use with_simulator::Threads;

/// The default schedules, those that every program gets, and those for a race that these miss.
const SCHEDULES: [Option<u32>; 3] = [None, Some(64), Some(4096)];

/// The simulator's `README.md` explains the differences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    BothClean,
    BothRacy,
    /// Both find a race, and loom's has a read of an overwritten value.
    StaleRead,
    /// Only loom finds a race, by a read that coherence forbids.
    IncoherentRead,
    /// Only loom finds a race, since it lacks PTX's patterns of two atomics on one cell.
    SameCellPattern,
    /// Only the simulator finds a race, since loom's fence acquires what other threads have read.
    BorrowedRead,
}

/// Also gives which of the [`SCHEDULES`] show a race, wherever the threads are.
fn compare(program: &Program, shared: bool) -> (Outcome, Option<usize>) {
    let [by_ptx, by_loom] =
        [Rules::Ptx, Rules::Loom].map(|rules| exhaustive::races(program, rules));
    let loom = match with_loom::judge(program, false) {
        Verdict::Clean if by_loom => with_loom::judge(program, true),
        verdict => verdict,
    };
    let outcomes = [Threads::Blocks, Threads::Warps, Threads::Lanes].map(|threads| {
        let mut tries = SCHEDULES.into_iter().take(2 + usize::from(by_ptx));
        let race = tries.position(|count| with_simulator::races(program, threads, shared, count));
        let outcome = match (loom, race.is_some(), by_ptx, by_loom) {
            (Verdict::Clean, false, false, _) => Outcome::BothClean,
            (Verdict::Racy { stale: false }, true, true, _) => Outcome::BothRacy,
            (Verdict::Racy { stale: true }, true, true, _) => Outcome::StaleRead,
            (Verdict::Racy { stale: true }, false, false, false) => Outcome::IncoherentRead,
            (Verdict::Racy { .. }, false, false, true) => Outcome::SameCellPattern,
            (Verdict::Clean, true, true, false) => Outcome::BorrowedRead,
            _ => panic!(
                "loom says {loom:?}, and the first racy schedule of {threads:?} is {race:?} \
                 (racy by PTX's rules: {by_ptx}, by loom's: {by_loom}): {program:?}"
            ),
        };
        (outcome, race)
    });
    outcomes.into_iter().max().unwrap()
}

#[test]
fn loom_agrees_on_seeded_programs() {
    let count = crate::programs(200);
    let (mut tally, mut needed) = (BTreeMap::<_, u64>::new(), [0; 3]);
    for seed in 0..count {
        let (outcome, race) = compare(&program::generate(seed), seed % 3 == 0);
        *tally.entry(outcome).or_default() += 1;
        race.into_iter().for_each(|tried| needed[tried] += 1);
    }
    println!("{count} programs under loom: {tally:?}");
    println!("races that take the schedules {SCHEDULES:?}: {needed:?}");
    assert_eq!(needed[1..], [0, 0]);
    assert!(tally[&Outcome::BothClean] > count / 4 && tally[&Outcome::BothRacy] > count / 5);
}

#[test]
fn each_kind_of_difference_has_an_example() {
    let store_buffering = [0, 1].map(|own| {
        vec![Atomic(own, Store(1), Release), Atomic(1 - own, Load, Acquire), Expect(0), Write(0)]
    });
    assert_eq!(compare(&store_buffering.into(), false).0, Outcome::StaleRead);

    let own_store_undone = [
        vec![Write(1), Atomic(1, Exchange { expected: 0, new: 1 }, Relaxed)],
        vec![Atomic(1, Store(2), Relaxed), Atomic(1, Load, Acquire), Expect(1), Write(1)],
    ];
    assert_eq!(compare(&own_store_undone.into(), false).0, Outcome::IncoherentRead);

    let second_store = [
        vec![Write(0), Atomic(0, Store(1), Release), Atomic(0, Store(2), Relaxed)],
        vec![Atomic(0, Load, Acquire), Expect(2), Read(0)],
    ];
    assert_eq!(compare(&second_store.into(), false).0, Outcome::SameCellPattern);

    let relay = [
        vec![Write(0), Atomic(0, Store(1), Release)],
        vec![Atomic(0, Load, Relaxed), Expect(1), Atomic(1, Store(1), Release)],
        vec![Atomic(1, Load, Acquire), Expect(1), Fence(Acquire), Read(0)],
    ];
    assert_eq!(compare(&relay.into(), false).0, Outcome::BorrowedRead);
}
