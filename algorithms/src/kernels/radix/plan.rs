//! Which passes a sort takes, from what the host knows of its keys.

use std::ops::Range;

use super::{
    digits::{self, BITS, Coding, RADIX},
    local::{LocalSort, repeats::Repeats},
};
use crate::{tile::Tiling, tuning};

pub(super) struct Pass {
    pub(super) digit: u32,
    pub(super) tiling: Tiling,
    /// Where the totals count the keys that have 0 for this digit and for its pair, if the device is to look.
    pub(super) zeros: Option<[usize; 2]>,
}

/// A pass over each of these digits, for a host that has not looked at the keys.
pub(super) fn blind(digits: Range<u32>, tiling: Tiling, coding: Coding) -> Vec<Pass> {
    let zeros_of = |digit: u32| digit as usize * RADIX + digits::digit(coding.code(0u64), digit);
    Vec::from_iter(digits.clone().map(|digit| {
        // Two passes in a row leave the keys where they were, so a device can skip both by itself.
        let other = digits.start + ((digit - digits.start) ^ 1);
        let zeros = (other < digits.end).then(|| [digit, other].map(zeros_of));
        Pass { digit, tiling, zeros }
    }))
}

/// How many of `len` keys have each value of each digit.
#[derive(Clone, Copy)]
pub(super) struct Totals<'a> {
    pub(super) len: usize,
    pub(super) counts: &'a [u64],
}

impl<'a> Totals<'a> {
    fn of(self, digit: u32) -> impl Iterator<Item = usize> + use<'a> {
        self.counts[digit as usize * RADIX..][..RADIX].iter().map(|&count| count as usize)
    }

    fn commonest(self, digit: u32) -> usize {
        self.of(digit).fold(0, usize::max)
    }

    /// How much commoner that value is than the value of a key is on average.
    fn peak(self, digit: u32) -> f64 {
        let squares: f64 = self.of(digit).map(|count| count as f64 * count as f64).sum();
        self.commonest(digit) as f64 * self.len as f64 / squares
    }

    /// The passes over those of these digits that vary.
    pub(super) fn passes(self, digits: Range<u32>, tiling: Tiling) -> Vec<Pass> {
        Vec::from_iter(digits.filter(|&digit| self.commonest(digit) < self.len).map(|digit| {
            // Streams take more of the cache, and help only where neighbours often share a digit.
            let is_crowded = self.commonest(digit) > self.len / tuning::CROWDED_SHARE;
            let streams = if is_crowded { tiling.streams } else { 1 };
            Pass { digit, tiling: Tiling { streams, ..tiling }, zeros: None }
        }))
    }

    /// Drops the first of the `passes` if a local sort is sooner, and gives that. It has the first of the `tilings`
    /// that spares the most.
    pub(super) fn spare(
        self,
        passes: &mut Vec<Pass>,
        repeats: Repeats<'_>,
        tilings: &[Tiling],
    ) -> Option<LocalSort> {
        let (spared, local) = (1..passes.len()).rev().find_map(|spared| {
            let bits = BITS * passes[spared].digit;
            let run = repeats.mean_run(bits);
            // As if the digits were independent, and the keys of a run came by chance.
            let peak: f64 = passes[spared..].iter().map(|pass| self.peak(pass.digit)).product();
            let longest = (run as f64 * peak) as usize;
            let longest = longest.saturating_add(tuning::RUN_DEVIATIONS * longest.isqrt());
            let tiling = *tilings.iter().find(|tiling| longest <= tiling.size())?;
            Some((spared, LocalSort::new(tiling, bits, run)))
        })?;
        // It takes about as long as a pass, and so does the copy after an odd number of those.
        let gain = spared + passes.len() % 2 - 1;
        (local.mean_bin(repeats) < gain * tuning::IN_BIN_PER_PASS).then(|| {
            passes.drain(..spared);
            local
        })
    }
}
