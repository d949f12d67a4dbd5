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

/// The schedules that every program gets, and those for a race that they have not shown.
const SCHEDULES: [u32; 2] = [64, 4096];

/// The simulator's `README.md` explains the differences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    BothClean,
    BothRacy,
    /// Only loom finds a race, by a read that no interleaving gives.
    StaleRead,
    /// Only loom finds a race, since it lacks PTX's patterns of two atomics on one cell.
    SameCellPattern,
    /// Only the simulator finds a race, since loom's fence acquires what other threads have read.
    BorrowedRead,
}

/// Also gives the first schedule that shows a race, wherever the threads are.
fn compare(program: &Program, shared: bool) -> (Outcome, Option<u32>) {
    let [by_ptx, by_loom] =
        [Rules::Ptx, Rules::Loom].map(|rules| exhaustive::races(program, rules));
    let loom = match with_loom::judge(program, false) {
        Verdict::Clean if by_loom => with_loom::judge(program, true),
        verdict => verdict,
    };
    let outcomes = [Threads::Blocks, Threads::Warps, Threads::Lanes].map(|threads| {
        let mut tries = SCHEDULES.into_iter().take(1 + usize::from(by_ptx));
        let race = tries.find_map(|count| with_simulator::race(program, threads, shared, count));
        let outcome = match (loom, race.is_some(), by_ptx, by_loom) {
            (Verdict::Clean, false, false, _) => Outcome::BothClean,
            (Verdict::Racy { .. }, true, true, _) => Outcome::BothRacy,
            (Verdict::Racy { stale: true }, false, false, false) => Outcome::StaleRead,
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
    let (mut tally, mut schedules) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in 0..count {
        let (outcome, race) = compare(&program::generate(seed), seed % 3 == 0);
        *tally.entry(outcome).or_default() += 1;
        schedules.extend(race);
    }
    let within = |limit| (limit, schedules.iter().filter(|&&schedule| schedule < limit).count());
    println!("{count} programs under loom: {tally:?}");
    println!("races found, by the number of schedules: {:?}", [1, 2, 16, 64, 4096].map(within));
    assert!(tally[&Outcome::BothClean] > count / 4 && tally[&Outcome::BothRacy] > count / 5);
}

#[test]
fn each_kind_of_difference_has_an_example() {
    let store_buffering = [0, 1].map(|own| {
        vec![Atomic(own, Store(1), Release), Atomic(1 - own, Load, Acquire), Expect(0), Write(0)]
    });
    assert_eq!(compare(&store_buffering.into(), false).0, Outcome::StaleRead);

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
