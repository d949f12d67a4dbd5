//! Which passes a sort takes, from what the host knows of its keys.

use std::ops::Range;

use super::{
    digits::{self, BITS, Coding, RADIX},
    local::{LocalSort, repeats::Repeats},
};
use crate::{tile::Tiling, tuning};

pub(super) struct Plan {
    pub(super) coding: Coding,
    pub(super) passes: Vec<Pass>,
    /// What follows them.
    pub(super) local: Option<LocalSort>,
}

pub(super) struct Pass {
    pub(super) digit: u32,
    pub(super) tiling: Tiling,
    /// Where the totals count the keys that have 0 for this digit and for its pair, if the device is to look.
    pub(super) zeros: Option<[usize; 2]>,
}

impl Plan {
    /// A pass over each of these digits, for a host that has not looked at the keys.
    pub(super) fn blind(coding: Coding, digits: Range<u32>, tiling: Tiling) -> Self {
        let zeros_of =
            |digit: u32| digit as usize * RADIX + digits::digit(coding.code(0u64), digit);
        let passes = digits.clone().map(|digit| {
            // Two passes in a row leave the keys where they were, so a device can skip both by itself.
            let other = digits.start + ((digit - digits.start) ^ 1);
            let zeros = (other < digits.end).then(|| [digit, other].map(zeros_of));
            Pass { digit, tiling, zeros }
        });
        Self { coding, passes: passes.collect(), local: None }
    }

    /// A pass over each of these digits that varies.
    pub(super) fn new(
        coding: Coding,
        digits: Range<u32>,
        tiling: Tiling,
        totals: Totals<'_>,
    ) -> Self {
        let passes = digits.filter_map(|digit| {
            let commonest = totals.commonest(digit);
            // Streams take more of the cache, and help only where neighbours often share a digit.
            let is_crowded = commonest > totals.len / tuning::CROWDED_SHARE;
            let tiling = Tiling { streams: if is_crowded { tiling.streams } else { 1 }, ..tiling };
            (commonest < totals.len).then_some(Pass { digit, tiling, zeros: None })
        });
        Self { coding, passes: passes.collect(), local: None }
    }

    /// Puts a local sort in the place of the first passes, and of so many over a `later` word, if that is sooner. It
    /// has the first of the `tilings` that spares the most.
    pub(super) fn spare(
        &mut self,
        (totals, repeats): (Totals<'_>, Repeats<'_>),
        later: usize,
        tilings: &[Tiling],
    ) {
        // The last two are of the digits that keep their passes, and each turn adds one to those.
        let (passes, mut peak, mut excess) = (&self.passes, 1.0, usize::MAX);
        let fitting = (1..passes.len()).rev().find_map(|spared| {
            let digit = passes[spared].digit;
            let (bits, run) = (BITS * digit, repeats.mean_run(BITS * digit));
            // As if the digits were independent, and the keys of a run came by chance.
            peak *= totals.peak(digit);
            let longest = (run as f64 * peak) as usize;
            let longest = longest.saturating_add(tuning::RUN_DEVIATIONS * longest.isqrt());
            // A run that stands out shows in each of its digits, and one block would have to take it.
            excess = excess.min(totals.excess(digit));
            let lone = if excess > totals.len / tuning::LONE_RUN_SHARE { excess } else { 0 };
            let tiling = *tilings.iter().find(|tiling| longest.max(lone) <= tiling.size())?;
            Some((spared, LocalSort::new(tiling, bits, run)))
        });
        let Some((spared, local)) = fitting else { return };
        // It takes about as long as a pass, and so does the copy after an odd number of those.
        let gain = spared + later + (passes.len() + later) % 2 - 1;
        if local.mean_bin(repeats) < gain * tuning::IN_BIN_PER_PASS {
            self.passes.drain(..spared);
            self.local = Some(local);
        }
    }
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

    /// By how many that value exceeds all but a few others.
    fn excess(self, digit: u32) -> usize {
        let mut counts = Vec::from_iter(self.of(digit));
        self.commonest(digit) - *counts.select_nth_unstable(RADIX - 1 - tuning::LONE_RUNS).1
    }

    /// How much commoner that value is than the value of a key is on average.
    fn peak(self, digit: u32) -> f64 {
        let squares: f64 = self.of(digit).map(|count| count as f64 * count as f64).sum();
        self.commonest(digit) as f64 * self.len as f64 / squares
    }
}

#[cfg(test)]
mod tests {
    use warpsafe::backend::{Capabilities, TileShape};

    use super::*;
    use crate::kernels::radix::local::{self, repeats::COUNTS};

    /// The passes over 2^26 uniform `u64`, of which so many are zero.
    fn passes(zeros: u64) -> usize {
        let (len, mut device) = (1 << 26, Capabilities::new("gpu", TileShape::Wide));
        device.limits.shared_bytes = 227 << 10;
        let of_value =
            |i: usize| (len - zeros) / 256 + if i.is_multiple_of(RADIX) { zeros } else { 0 };
        let counts = Vec::from_iter((0..8 * RADIX).map(of_value));
        let mut repeats = [0; COUNTS];
        (39..52).for_each(|bits| repeats[bits] = 1 << (bits - 39) >> 1);
        repeats[0] = zeros / len.isqrt();
        let (len, tilings) = (len as usize, local::tilings(&device, 8, false));
        let totals = Totals { len, counts: &counts };
        let mut plan = Plan::new(Coding::of::<u64>(false, 0), 0..8, tilings[0], totals);
        plan.spare((totals, Repeats { len, counts: &repeats }), 0, &tilings);
        assert_eq!(plan.local.is_some(), plan.passes.len() < 8);
        plan.passes.len()
    }

    /// A sample shows such a key only as a few repeats.
    #[test]
    fn no_block_gets_the_long_run_of_one_common_key() {
        assert_eq!([0, 10_000, 134_217].map(passes), [2, 2, 8]);
    }
}
