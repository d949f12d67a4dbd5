//! Gives the lanes of a warp their turns, and carries out the operations at which they meet.

use std::ops::Range;

use warpsafe_core::{
    FindingKind,
    ir::{
        ShuffleMode::{self, *},
        VoteMode, WARP_SIZE,
    },
};

use super::block::{Halt, Worker, common};
use crate::{
    abi::{EXITED, Frame, MAX_THREADS},
    plan::{Wait, WarpOp},
};

pub(super) const LANES: usize = WARP_SIZE as usize;

/// The most steps in a warp's turn: a loop around a vote may be waiting for another warp.
const STEPS_PER_TURN: u32 = 64;

impl Worker<'_> {
    /// Runs the warp of these threads until it needs another warp, or its turn is over.
    pub(super) fn run_warp(&mut self, warp: Range<usize>) -> Result<(), Halt> {
        for step in 0..STEPS_PER_TURN {
            let ready = self.release(warp.clone(), step == 0)?;
            if ready == 0 {
                return self.check_masks(warp);
            }
            self.resume(warp.clone(), ready)?;
        }
        Ok(())
    }

    /// Completes the operation at which all threads of the block wait, if each waits for its whole warp.
    pub(super) fn release_all(&mut self, op: WarpOp, threads: usize) -> bool {
        let frame = self.scratch.frame();
        let are_whole = common(&frame.masks[..threads]) == Some(u32::MAX);
        for first in (0..threads).step_by(LANES).filter(|_| are_whole) {
            exchange(op, frame, first, all_lanes(LANES.min(threads - first)));
        }
        are_whole
    }

    /// Completes each warp operation whose lanes have all arrived, and gives the lanes that may go
    /// on. Lanes in a waiting loop are among them only at the start of a turn.
    fn release(&mut self, warp: Range<usize>, new_turn: bool) -> Result<u32, Halt> {
        let wait_of = |state| self.program.wait(state);
        let frame = self.scratch.frame();
        let (mut ready, mut pending) = (0, all_lanes(warp.len()));
        while let Some(lane) = lanes(pending).next() {
            let (states, masks) = (&frame.states[warp.clone()], &frame.masks[warp.clone()]);
            let wait = wait_of(states[lane]);
            let mut group = pending & lanes_where(states, |state| wait_of(state) == wait);
            match wait {
                Some(Wait::Nothing) => ready |= group,
                Some(Wait::Turn) if new_turn => ready |= group,
                Some(Wait::Warp(op)) => {
                    let mask = masks[lane];
                    group &= lanes_where(masks, |other| other == mask);
                    if let Some(stray) = lanes(group & !mask).next() {
                        let site = self.program.cuts[states[stray] as usize].site;
                        return Err(self.outside_mask(warp.start + stray, mask, site));
                    }
                    if group == mask & lanes_where(states, |state| state != EXITED) {
                        exchange(op, frame, warp.start, group);
                        ready |= group;
                    }
                }
                _ => {}
            }
            pending &= !group;
        }
        Ok(ready)
    }

    /// Calls one piece for each run of adjacent lanes that are ready at the same cut.
    fn resume(&mut self, warp: Range<usize>, mut ready: u32) -> Result<(), Halt> {
        while let Some(lane) = lanes(ready).next() {
            let states = &self.scratch.frame().states[warp.clone()];
            let cut = states[lane];
            let mut group = ready & lanes_where(states, |state| state == cut);
            ready &= !group;
            while let Some(first) = lanes(group).next() {
                let end = first + (group >> first).trailing_ones() as usize;
                let threads = warp.start + first..warp.start + end;
                self.run_piece(cut, threads.clone())?;
                if let Some(state) = self.program.cuts[cut as usize].then {
                    self.scratch.frame().states[threads].fill(state);
                }
                group &= !all_lanes(end);
            }
        }
        Ok(())
    }

    /// When no lane is ready, fails if one waits for lanes that can never come. A lane at a block
    /// barrier cannot, since that barrier needs the waiting lane too.
    fn check_masks(&mut self, warp: Range<usize>) -> Result<(), Halt> {
        let wait_of = |state| self.program.wait(state);
        let frame = self.scratch.frame();
        let (states, masks) = (&frame.states[warp.clone()], &frame.masks[warp.clone()]);
        let waiting = lanes_where(states, |state| matches!(wait_of(state), Some(Wait::Warp(_))));
        let Some(lane) = lanes(waiting).next() else { return Ok(()) };
        if states.iter().any(|&state| wait_of(state) == Some(Wait::Turn)) {
            return Ok(());
        }

        let (wait, mask) = (wait_of(states[lane]), masks[lane]);
        let expected = mask & lanes_where(states, |state| state != EXITED);
        let is_absent = |&other: &usize| wait_of(states[other]) != wait || masks[other] != mask;
        let absent = lanes(expected).find(is_absent).unwrap_or(lane);
        let instead = match wait_of(states[absent]) {
            Some(Wait::Block) => "at a block barrier".into(),
            same if same == wait => format!("with mask {:#010x}", masks[absent]),
            _ => "at another kind of warp operation".into(),
        };
        let (thread, absent) = (warp.start + lane, warp.start + absent);
        let message = format!(
            "thread {thread} waits for the lanes of mask {mask:#010x}, \
             but thread {absent} waits {instead}"
        );
        let sites = self.sites_of([thread, absent]);
        Err(self.fault(FindingKind::WarpMask, &message, sites))
    }
}

/// Gives each lane of `group` its result, in the warp that starts at thread `first`.
fn exchange(op: WarpOp, frame: &mut Frame, first: usize, group: u32) {
    let (values, operands) = (of_warp(&frame.values, first), of_warp(&frame.lanes, first));
    let results = &mut frame.results[first..][..LANES];
    match op {
        WarpOp::Barrier => {}
        WarpOp::Shuffle(mode) if let (u32::MAX, Some(n)) = (group, common(operands)) => {
            shuffle_alike(mode, n as usize % LANES, values, results);
        }
        WarpOp::Shuffle(mode) => give(results, group, |lane| {
            let n = operands[lane] as usize % LANES;
            let source = match mode {
                Index => n,
                Up => lane.wrapping_sub(n),
                Down => lane + n,
                Xor => lane ^ n,
            };
            values[if source < LANES { source } else { lane }]
        }),
        WarpOp::Vote(mode) => {
            let yes = group & (0..LANES).fold(0, |yes, lane| yes | values[lane] & 1 << lane);
            let result = match mode {
                VoteMode::Ballot => yes,
                VoteMode::Any => u32::from(yes != 0).wrapping_neg(),
                VoteMode::All => u32::from(yes == group).wrapping_neg(),
            };
            give(results, group, |_| result);
        }
        WarpOp::Match => {
            let keys = of_warp(&frame.keys, first);
            let peers = |own| (0..LANES).fold(0, |all, at| all | u32::from(keys[at] == own) << at);
            give(results, group, |lane| group & peers(keys[lane]));
        }
    }
}

/// The shuffle of a whole warp whose lanes all name `n`, in forms that become vector instructions.
#[inline(always)]
fn shuffle_alike(mode: ShuffleMode, n: usize, values: &[u32; LANES], results: &mut [u32]) {
    #[inline(always)]
    fn swap<const LOW: usize>(n: usize, values: &[u32; LANES], results: &mut [u32]) {
        for (at, quad) in results.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let from = values.as_chunks::<4>().0[at ^ (n / 4)];
            *quad = [from[LOW], from[1 ^ LOW], from[2 ^ LOW], from[3 ^ LOW]];
        }
    }
    match (mode, n % 4) {
        (Index, _) => results.fill(values[n]),
        (Up | Down, _) => {
            let (from, to) = if mode == Up { (0, n) } else { (n, 0) };
            results.copy_from_slice(values);
            results[to..][..LANES - n].copy_from_slice(&values[from..][..LANES - n]);
        }
        (Xor, 0) => swap::<0>(n, values, results),
        (Xor, 1) => swap::<1>(n, values, results),
        (Xor, 2) => swap::<2>(n, values, results),
        (Xor, _) => swap::<3>(n, values, results),
    }
}

fn of_warp<T>(threads: &[T; MAX_THREADS], first: usize) -> &[T; LANES] {
    &threads.as_chunks().0[first / LANES]
}

#[inline(always)]
fn give(results: &mut [u32], group: u32, result: impl Fn(usize) -> u32) {
    match group {
        u32::MAX => results.copy_from_slice(&std::array::from_fn::<_, LANES, _>(result)),
        _ => lanes(group).for_each(|lane| results[lane] = result(lane)),
    }
}

/// The mask of the first `count` lanes, from 1 to 32.
fn all_lanes(count: usize) -> u32 {
    u32::MAX >> (LANES - count)
}

/// The lanes of a mask, in ascending order.
fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The mask of the lanes whose value passes. Lanes mostly agree, and then one test does.
fn lanes_where(values: &[u32], passes: impl Fn(u32) -> bool) -> u32 {
    // With a known length, the comparison is a few vector instructions.
    match values.first_chunk::<LANES>().map_or_else(|| common(values), |warp| common(warp)) {
        Some(value) if passes(value) => all_lanes(values.len()),
        Some(_) => 0,
        None => values.iter().rfold(0, |mask, &value| mask << 1 | u32::from(passes(value))),
    }
}
