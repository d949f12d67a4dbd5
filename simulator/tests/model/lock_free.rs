//! The simulator's own lock-free code, as it ships, under every interleaving that loom finds.

#[allow(dead_code, reason = "the simulator uses the rest")]
#[path = "../../src/race/owner.rs"]
mod owner;
#[allow(dead_code, reason = "the simulator uses the rest")]
#[path = "../../src/memory/word.rs"]
mod word;

use loom::{
    sync::{Arc, atomic},
    thread,
};
use owner::Owner;
use word::{Value, Word};

/// Gives what `work` makes of each number below `threads`, on a thread of its own.
fn together<T: 'static>(threads: usize, work: impl Fn(usize) -> T + Clone + 'static) -> Vec<T> {
    let others = Vec::from_iter((1..threads).map(|number| {
        let work = work.clone();
        thread::spawn(move || work(number))
    }));
    [work(0)].into_iter().chain(others.into_iter().map(|it| it.join().unwrap())).collect()
}

#[test]
fn narrow_stores_keep_the_bytes_of_other_threads() {
    const PARTS: [(usize, usize); 2] = [(0, 1), (2, 2)];
    loom::model(|| {
        let word = Arc::new(Word::default());
        let shared = word.clone();
        together(PARTS.len(), move |number| {
            let (byte, size) = PARTS[number];
            let last = Value { bits: 0x30 + number as u64, undefined: 0x0c };
            assert!(shared.store(byte, size, Value::defined(u64::MAX)));
            assert!(shared.store(byte, size, last));
            assert_eq!(shared.load(byte, size), last);
        });
        assert_eq!(word.load(0, 4), Value { bits: 0x0031_0030, undefined: 0x000c_ff0c });
    });
}

/// Each block makes its accesses, of which `true` is a write. Some claim has to fail just if a
/// block writes, since there is always another.
fn claims_fail_just_if_a_block_writes(blocks: Vec<&'static [bool]>) {
    loom::model(move || {
        let (owner, accesses) = (Arc::new(Owner::default()), blocks.clone());
        let alone = together(blocks.len(), move |block| {
            accesses[block].iter().all(|&writes| owner.claim(block as u32, writes))
        });
        assert_eq!(alone.contains(&false), blocks.concat().contains(&true), "{blocks:?}");
    });
}

#[test]
fn blocks_that_meet_in_a_cell_are_always_noticed_and_readers_never() {
    const USES: [&[bool]; 5] = [&[false], &[true], &[false, false], &[false, true], &[true, false]];
    for (first, second) in USES.into_iter().flat_map(|first| USES.map(|second| (first, second))) {
        claims_fail_just_if_a_block_writes(vec![first, second]);
    }
    for last in USES {
        claims_fail_just_if_a_block_writes(vec![&[false], &[false], last]);
    }
}

#[test]
fn a_block_never_meets_itself() {
    loom::model(|| {
        let owner = Owner::default();
        let accesses = [false, false, true, false, true];
        assert!(accesses.into_iter().all(|writes| owner.claim(Owner::BLOCKS - 1, writes)));
    });
}
