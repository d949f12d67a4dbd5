//! Checks all indices and then writes, with one launch.
//!
//! The blocks with the first tickets check. The others wait for those, and then transfer a tile each, unless an index
//! was wrong. One word has all that, so a block that starts late learns it with its ticket. Where blocks must not
//! wait, the two kinds are two phases.

use warpsafe::{Ordering::Relaxed, Result, prelude::*};

use super::{
    input::{Input, Put},
    transfer::{tiling, transfer_tile},
};
use crate::{
    tile::{Phase, Tiling},
    tuning::{CHECKED_BY_THREAD, CHECKED_IN_BLOCK, SHORT_PAUSE},
    warp,
};

/// Above the tickets, the word counts the blocks that found nothing wrong. Its top bit says that one did.
const PASSED: u64 = 1 << u32::BITS;
const WRONG: u64 = 1 << (u64::BITS - 1);

/// [Transfers](super::transfer::transfer) some elements unless an index `is_wrong`, and says whether it did.
pub(crate) fn transfer_unless<T: Element, B: Backend>(
    is_wrong: Input<'_, bool, B>,
    input @ Input { device, len, item, .. }: Input<'_, T, B>,
    put: Put<'_, T>,
    collides_among: Option<usize>,
) -> Result<bool> {
    let mut tiling = tiling(&input, collides_among)?;
    let alone = CHECKED_IN_BLOCK.tiling(device.capabilities(), size_of::<u32>());
    let mut checkers = len.div_ceil(tiling.threads * CHECKED_BY_THREAD);
    if len <= alone.size() {
        (tiling, checkers) = (alone, 0);
    }
    let (mut word, mut told) = (device.counters((checkers > 0).into())?, device.mailbox(1)?);
    let all = (checkers + tiling.tiles(len)) * tiling.size();
    for tiling in tiling.phases(device.capabilities(), all) {
        let shape = Const((checkers == 0, tiling));
        let launch = check_and_transfer(
            is_wrong.item,
            checkers,
            &mut word,
            &mut told,
            item,
            len,
            put,
            shape,
        );
        let covered = match tiling.phase {
            Phase::Whole => all,
            Phase::Posting => checkers * tiling.size(),
            Phase::Reading => len,
        };
        tiling.launch(launch, device, covered)?;
    }
    told.get(0)
}

/// A block that `is_alone` does both by itself.
#[kernel(precompiled)]
fn check_and_transfer<T: Element>(
    t: Thread,
    is_wrong: impl Fn(usize) -> bool,
    checkers: usize,
    word: &[Atomic<u64>],
    told: &mut [bool],
    item: impl Fn(usize) -> T,
    len: usize,
    put: impl Fn(usize, T),
    Const((is_alone, tiling)): Const<(bool, Tiling)>,
) {
    let (number, has_passed) = match is_alone {
        true => (0, passes(t, (0, len), tiling.items(), is_wrong)),
        false => {
            let seen = take_turn(t, tiling.phase, checkers, &word[0]);
            let ticket = seen as u32 as usize;
            if ticket < checkers {
                let has_passed = passes(t, (ticket, len), CHECKED_BY_THREAD, is_wrong);
                if t.index() == 0 && has_passed {
                    word[0].fetch_add(PASSED, Relaxed);
                } else if t.index() == 0 {
                    word[0].fetch_or(WRONG, Relaxed);
                }
                return;
            }
            (ticket - checkers, seen & WRONG == 0)
        }
    };
    if number == 0 && t.index() == 0 {
        told[0] = has_passed;
    }
    if has_passed && tiling.phase != Phase::Posting {
        transfer_tile(t, tiling, (number, len), item, put);
    }
}

/// The word with this block's ticket, and unless that is one to check, with the verdict. The whole block must call it.
#[device_fn]
fn take_turn(t: Thread, phase: Phase, checkers: usize, word: &Atomic<u64>) -> u64 {
    let mut seen = t.shared::<u64, 1>();
    if t.index() == 0 {
        let mut latest = word.fetch_add(1, Relaxed);
        let ticket = latest % PASSED;
        // With the top bit set, it is more than any count.
        while phase == Phase::Whole
            && ticket >= checkers as u64
            && latest / PASSED < checkers as u64
        {
            t.sleep(SHORT_PAUSE);
            latest = word.load(Relaxed);
        }
        seen[0] = ticket | latest & WRONG;
    }
    // Orders that write before the reads.
    t.sync_block();
    seen[0]
}

/// Whether no index is wrong in the part of this number, of which each thread has so many. The whole block must call it.
#[device_fn]
fn passes(
    t: Thread,
    (part, len): (usize, usize),
    each: usize,
    is_wrong: impl Fn(usize) -> bool,
) -> bool {
    let t = t.any_warp_size();
    let (mut has_wrong, mut of_warps) = (false, t.shared_slice::<bool>(warp::count(t)));
    #[unroll]
    for k in 0..each {
        has_wrong |= is_wrong(((part * each + k) * t.block_size() + t.index()).min(len - 1));
    }
    let has_wrong = t.any(has_wrong);
    if t.lane() == 0 {
        of_warps[t.warp_index()] = has_wrong;
    }
    // Orders the warps' verdicts before their reads.
    t.sync_block();
    !t.any(of_warps[t.lane() % warp::count(t)])
}
