//! Where to cut sorted shards so that each rank gets exactly as many elements as it has.
//!
//! Elements are ordered by key, then by rank, then by place, so no two are equal and a sort is stable
//! and balanced for any keys. Each rank looks for the border at its own start. It knows a *window* of
//! every shard in which that cut lies, and asks for evenly spaced samples of it. Their order bounds how
//! many elements come before each, which shrinks the windows by about half the number of samples.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::{link::Call, shards::part};

/// The samples that a rank orders in a turn, as far as those of one window stay within their bounds.
const ALL_SAMPLES: usize = 4096;
const FEWEST_SAMPLES: usize = 16;
const MOST_SAMPLES: usize = 64;

/// The places from `low` to `high`, at one of which a cut lies.
#[derive(Clone, Copy, Element)]
struct Window {
    low: usize,
    high: usize,
}

impl Window {
    fn samples(self, most: usize) -> usize {
        most.min(self.high - self.low)
    }

    /// The place of a sample, or the end.
    fn place(self, sample: usize, most: usize) -> usize {
        let (width, samples) = ((self.high - self.low) as u128, self.samples(most) as u128);
        match (sample as u128) < samples {
            true => self.low + ((2 * sample as u128 + 1) * width / (2 * samples)) as usize,
            false => self.high,
        }
    }
}

/// Where each rank's part of the sorted `keys` starts, and their length. `arrange` is the stable sort
/// of samples by key. If that follows no order, the cuts may fall.
pub(crate) fn find_cuts<K: Element>(
    call: &Call,
    starts: &[usize],
    keys: &DeviceVec<K>,
    arrange: impl Fn(&mut Vec<(K, u32)>) -> Result<()>,
) -> Result<Vec<usize>> {
    let (rank, ranks) = (call.link.rank, call.link.size);
    let most = (ALL_SAMPLES / ranks).clamp(FEWEST_SAMPLES, MOST_SAMPLES);
    let widest = |shard: usize, border: usize| {
        let len = part(starts, shard).len();
        Window {
            low: starts[border].saturating_sub(starts[ranks] - len),
            high: len.min(starts[border]),
        }
    };
    let mut own = Vec::from_iter((0..ranks).map(|border| widest(rank, border)));
    let mut theirs = Vec::from_iter((0..ranks).map(|shard| widest(shard, rank)));
    loop {
        let places = own.iter().flat_map(|it| (0..most).map(|sample| it.place(sample, most)));
        let samples = match keys.len().checked_sub(1) {
            Some(last) => keys
                .gather(&keys.device().upload(&Vec::from_iter(places.map(|it| it.min(last))))?)
                .to_vec()?,
            None => vec![K::read_from_device(&vec![0; K::DEVICE_SIZE]); ranks * most],
        };
        let (received, mut samples) = (call.transpose(&samples)?, Vec::new());
        for ((shard, window), keys) in (0..).zip(&theirs).zip(received.chunks(most)) {
            samples.extend(keys[..window.samples(most)].iter().map(|&key| (key, shard)));
        }
        arrange(&mut samples)?;
        theirs = narrow(&theirs, most, starts[rank], samples.iter().map(|it| it.1 as usize));
        let is_found = theirs.iter().all(|it| it.low == it.high);
        let answers = call.transpose(&Vec::from_iter(theirs.iter().map(|&it| (it, is_found))))?;
        own = answers.iter().map(|it| it.0).collect();
        if answers.iter().all(|it| it.1) {
            return Ok(own.iter().map(|it| it.low).chain([keys.len()]).collect());
        }
    }
}

/// Smaller windows for cuts that add up to `target`, given the shard of each sample in their order.
fn narrow(
    windows: &[Window],
    most: usize,
    target: usize,
    order: impl Iterator<Item = usize>,
) -> Vec<Window> {
    // In each shard, a cut just behind the samples so far lies after the last of them, and not after
    // the next. So all cuts together have from `least` to `at_most` elements before them.
    let (mut narrowed, mut seen) = (windows.to_vec(), vec![0; windows.len()]);
    let mut between =
        Vec::from_iter(windows.iter().map(|it| Window { low: it.low, high: it.place(0, most) }));
    let mut least: usize = between.iter().map(|it| it.low).sum();
    let mut at_most: usize = between.iter().map(|it| it.high).sum();
    for shard in order {
        if least >= target {
            break;
        }
        seen[shard] += 1;
        let (old, high) = (between[shard], windows[shard].place(seen[shard], most));
        between[shard] = Window { low: old.high + 1, high };
        (least, at_most) = (least + old.high + 1 - old.low, at_most + high - old.high);
        if at_most <= target {
            narrowed[shard].low = old.high + 1;
        }
    }
    narrowed.iter().zip(between).map(|(it, last)| Window { low: it.low, high: last.high }).collect()
}
