//! The `_into` forms: where they write, what they leave alone, and which lengths they refuse.

use std::fmt::Debug;

use warpsafe::{Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::{AFTER, random, surrounded, tabulate},
};
use crate::Subject;

/// No result has this value.
const UNTOUCHED: usize = usize::MAX;

const LEN: usize = 300;

/// Every other element of a part of a vector, which is read back whole.
struct Target<B: Backend>(DeviceVec<usize, B>);

/// The [`Target`] as a view. It is a macro because the view borrows a temporary slice.
macro_rules! view {
    ($target:expr) => {
        $target.part().step_by_mut(2)
    };
}

impl<B: Backend> Target<B> {
    fn new(device: &Device<B>, room: usize) -> Result<Self> {
        device.upload(&vec![UNTOUCHED; 1 + 2 * room + AFTER]).map(Self)
    }

    fn part(&mut self) -> warpsafe::DeviceSliceMut<'_, usize, B> {
        let end = self.0.len() - AFTER;
        self.0.slice_mut(1..end)
    }

    /// Checks that `front` was written, and nothing else.
    fn assert_has(&self, front: &[usize], what: &str) -> Result<()> {
        let mut expected = vec![UNTOUCHED; self.0.len()];
        expected[1..].iter_mut().step_by(2).zip(front).for_each(|(place, &value)| *place = value);
        assert_same(&self.0.to_vec()?, &expected, what);
        Ok(())
    }
}

/// What an `_into` form returns: the number of elements, unless it is the output's length.
trait Count: Debug {
    fn or(self, room: usize) -> usize;
}

impl Count for () {
    fn or(self, room: usize) -> usize {
        room
    }
}

impl Count for usize {
    fn or(self, _: usize) -> usize {
        self
    }
}

/// Checks that `write` needs exactly `room`, and puts `expected` at the front.
fn check<B: Backend, C: Count>(
    device: &Device<B>,
    what: &str,
    room: usize,
    expected: &[usize],
    write: &mut dyn FnMut(&mut Target<B>) -> Result<C>,
) -> Result<()> {
    for wrong in [room - 1, room + 1] {
        let mut target = Target::new(device, wrong)?;
        match write(&mut target) {
            Err(Error::LengthMismatch { expected, found, .. }) => {
                assert_eq!((expected, found), (room, wrong), "{what}");
            }
            other => panic!("{what} gave {other:?} for room of {wrong}"),
        }
        target.assert_has(&[], what)?;
    }
    let mut target = Target::new(device, room)?;
    assert_eq!(write(&mut target)?.or(room), expected.len(), "the count of {what}");
    target.assert_has(expected, what)
}

/// [`check`] for a call that names its output `$out`.
macro_rules! check {
    ($device:expr, $room:expr, $expected:expr, |$out:ident| $call:expr) => {
        check($device, stringify!($call), $room, &Vec::from_iter($expected), &mut |target| {
            let mut part = target.part();
            let $out = part.step_by_mut(2);
            $call
        })?
    };
}

/// Sorted numbers with repeats and gaps.
fn sorted<B: Backend>(device: &Device<B>, len: usize) -> Result<(Vec<usize>, DeviceVec<usize, B>)> {
    let mut values = Vec::from_iter((len..2 * len).map(|i| random(i) as usize % 100));
    values.sort_unstable();
    device.upload(&values).map(|vector| (values, vector))
}

/// The inclusive and the exclusive sums of each part.
fn sums<'a>(parts: impl Iterator<Item = &'a [usize]>) -> (Vec<usize>, Vec<usize>) {
    let sum = |part: &[usize]| part.iter().sum::<usize>();
    let both = move |part: &'a [usize]| {
        (0..part.len()).map(move |i| (sum(&part[..=i]), 5 + sum(&part[..i])))
    };
    parts.flat_map(both).unzip()
}

fn scans_write_views<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, v) = sorted(device, LEN)?;
    let (inclusive, exclusive) = sums([&host[..]].into_iter());
    check!(device, LEN, inclusive.clone(), |out| v.inclusive_scan_into(out, Sum));
    check!(device, LEN, exclusive.clone(), |out| v.exclusive_scan_into(out, 5, Sum));
    check!(device, LEN, inclusive.clone(), |out| v.reproducible().inclusive_scan_into(out, Sum));
    check!(device, LEN, exclusive.clone(), |out| v.reproducible().exclusive_scan_into(out, 5, Sum));
    // A plain sum of integers takes the ordinary scan, and this one the fixed tree.
    let zero = 0usize;
    let sum = |a: Val<usize>, b: Val<usize>| (a + b) ^ zero;
    check!(device, LEN, inclusive, |out| v.reproducible().inclusive_scan_into(out, sum));
    check!(device, LEN, exclusive, |out| v.reproducible().exclusive_scan_into(out, 5, sum));

    let (inclusive, exclusive) = sums(host.chunk_by(usize::eq));
    check!(device, LEN, inclusive, |out| v.inclusive_scan_by_key_into(&v, out, Sum));
    check!(device, LEN, exclusive, |out| v.exclusive_scan_by_key_into(&v, out, 5, Sum));

    let steps = [host[0]].into_iter().chain(host.windows(2).map(|pair| pair[1] - pair[0]));
    check!(device, LEN, steps, |out| v.adjacent_difference_into(out));
    Ok(())
}

fn selections_write_views<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, v) = sorted(device, LEN)?;
    let (_, flags) = tabulate(device, LEN, |i| host[i] % 3 == 1)?;
    let (yes, no): (Vec<usize>, Vec<usize>) = host.iter().partition(|&x| x % 3 == 1);
    let test = op!(|x: usize| x % 3 == 1);
    check!(device, LEN, yes.clone(), |out| v.filter_into(out, &test));
    check!(device, LEN, no.clone(), |out| v.remove_if_into(out, &test));
    check!(device, LEN, yes.clone(), |out| v.select_into(&flags, out));
    check!(device, LEN, host.chunk_by(usize::eq).map(|run| run[0]), |out| v.unique_into(out));

    let mut other = Target::new(device, LEN)?;
    check!(device, LEN, yes.clone(), |out| v.partition_into(out, view!(other), &test));
    other.assert_has(&no, "the others")?;
    let (mut accepted, mut short) = (Target::new(device, LEN)?, Target::new(device, LEN - 1)?);
    let refused = v.partition_into(view!(accepted), view!(short), &test);
    assert!(matches!(refused, Err(Error::LengthMismatch { argument: "others", .. })));
    accepted.assert_has(&[], "a refused partition")
}

fn runs_write_views<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, v) = sorted(device, LEN)?;
    let runs = || host.chunk_by(usize::eq);
    let firsts = Vec::from_iter(runs().map(|run| run[0]));

    let mut totals = Target::new(device, LEN)?;
    check!(device, LEN, firsts.clone(), |out| v.reduce_by_key_into(&v, out, view!(totals), Sum));
    totals.assert_has(&Vec::from_iter(runs().map(|run| run.iter().sum())), "the totals")?;

    let mut keys = Target::new(device, LEN)?;
    let refused = v.run_lengths_into(view!(keys), view!(Target::new(device, LEN - 1)?));
    assert!(matches!(refused, Err(Error::LengthMismatch { argument: "totals", .. })));
    keys.assert_has(&[], "refused runs")?;
    check!(device, LEN, runs().map(<[_]>::len), |out| v.run_lengths_into(view!(keys), out));
    keys.assert_has(&firsts, "the keys")
}

fn count(values: &[usize], value: usize) -> usize {
    values.iter().filter(|&&x| x == value).count()
}

fn merges_and_sets_write_views<B: Backend>(device: &Subject<B>) -> Result<()> {
    let ((a, v), (b, w), both) = (sorted(device, LEN)?, sorted(device, 170)?, LEN + 170);
    let set = |times: fn(usize, usize) -> usize| {
        Vec::from_iter((0..100).flat_map(|x| vec![x; times(count(&a, x), count(&b, x))]))
    };
    check!(device, both, set(usize::wrapping_add), |out| v.merge_into(&w, out));
    check!(device, both, set(usize::wrapping_add).into_iter().rev(), |out| {
        v.rev().merge_by_into(w.rev(), out, op!(|a, b| a > b))
    });
    check!(device, LEN, set(Ord::min), |out| v.intersection_into(&w, out));
    check!(device, LEN, set(usize::saturating_sub), |out| v.difference_into(&w, out));
    check!(device, both, set(Ord::max), |out| v.union_into(&w, out));
    check!(device, both, set(usize::abs_diff), |out| v.symmetric_difference_into(&w, out));
    Ok(())
}

fn indices_and_ranges_write_views<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, v) = sorted(device, LEN)?;
    let (keys, needles) = tabulate(device, 77, |i| random(i) as u8 as usize)?;
    let lower = keys.iter().map(|key| host.partition_point(|x| x < key));
    check!(device, 77, lower, |out| v.lower_bound_into(&needles, out));
    let upper = keys.iter().map(|key| host.partition_point(|x| x <= key));
    check!(device, 77, upper, |out| v.upper_bound_into(&needles, out));

    let (bytes, there) = tabulate(device, 77, |i| random(i) as u8)?;
    let mut order = Vec::from_iter(0..77);
    order.sort_by_key(|&i| bytes[i]);
    check!(device, 77, order, |out| there.argsort_into(out));

    let (starts, lengths) = (device.upload(&[200, 7])?, device.upload(&[90, 3])?);
    let ranges = [&host[200..290], &host[7..10]].concat();
    check!(device, 93, ranges, |out| v.gather_ranges_into(&starts, &lengths, out));
    Ok(())
}

fn histograms_overwrite_views<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (host, v) = sorted(device, LEN)?;
    let counts = Vec::from_iter((0..100).map(|x| count(&host, x)));
    let mut target = Target::new(device, 100)?;
    v.histogram_into(view!(target))?;
    target.assert_has(&counts, "a histogram in a strided view")?;

    let mut target = Target::new(device, 5)?;
    let refused = v.histogram_even_into(target.part(), 1.0..1.0);
    assert!(matches!(refused, Err(Error::InvalidOption { .. })), "{refused:?}");
    let mut foreign = Target::new(&device.another(), 50)?;
    let refused = v.histogram_into(foreign.part());
    assert!(matches!(refused, Err(Error::DeviceMismatch { .. })), "{refused:?}");
    target.assert_has(&[], "a refused histogram")?;
    foreign.assert_has(&[], "a histogram on another device")?;

    v.histogram_even_into(target.part(), 0.0..100.0)?;
    let tens = Vec::from_iter(counts.chunks(10).map(|ten| ten.iter().sum()));
    assert_same(&target.0.to_vec()?, &surrounded(&tens, 1, UNTOUCHED), "a histogram in a slice");
    Ok(())
}

topic!(algorithms::outputs:
    scans_write_views, selections_write_views, runs_write_views, merges_and_sets_write_views,
    indices_and_ranges_write_views, histograms_overwrite_views,
);
