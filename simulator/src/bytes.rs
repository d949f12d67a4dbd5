//! Sets of the bytes of a buffer, one bit for each.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// The bytes of a [`Page`].
pub const PAGE: usize = 512;

/// Some of so many bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Page([u64; PAGE / 64]);

/// Some bytes, however far apart.
#[derive(Default)]
pub struct ByteSet(FxHashMap<usize, Page>);

impl Page {
    /// Combines the bits of two pages.
    #[must_use]
    pub fn merge(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }

    /// Its bytes in ascending order. One run may start where the last has ended.
    pub fn runs(self) -> impl Iterator<Item = Range<usize>> {
        (0..).step_by(64).zip(self.0).flat_map(|(first, mut bits)| {
            std::iter::from_fn(move || {
                let start = (bits != 0).then(|| bits.trailing_zeros())?;
                let end = start + (bits >> start).trailing_ones();
                bits &= u64::MAX.unbounded_shl(end);
                Some(first + start as usize..first + end as usize)
            })
        })
    }
}

impl ByteSet {
    #[inline]
    pub(crate) fn insert(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end {
            let (page, last) =
                (self.0.entry(start / PAGE).or_default(), end.min((start / PAGE + 1) * PAGE));
            while start < last {
                let len = (64 - start % 64).min(last - start);
                page.0[start % PAGE / 64] |= u64::MAX >> (64 - len) << (start % 64);
                start += len;
            }
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        for (number, new) in other.0 {
            let page = self.0.entry(number).or_default();
            *page = page.merge(&new, |a, b| a | b);
        }
    }

    /// The pages that have any, with their numbers, in no order.
    pub fn pages(&self) -> impl Iterator<Item = (usize, &Page)> {
        self.0.iter().map(|(&number, page)| (number, page))
    }

    /// Some bytes that hold them all, if there are any.
    pub fn hull(&self) -> Option<Range<usize>> {
        Some(self.0.keys().min()? * PAGE..(self.0.keys().max()? + 1) * PAGE)
    }

    /// The longest runs, in ascending order.
    pub fn runs(&self) -> Vec<Range<usize>> {
        let (mut pages, mut runs) = (Vec::from_iter(self.pages()), Vec::<Range<usize>>::new());
        pages.sort_unstable_by_key(|it| it.0);
        for (number, page) in pages {
            for run in page.runs().map(|it| number * PAGE + it.start..number * PAGE + it.end) {
                match runs.last_mut() {
                    Some(last) if last.end == run.start => last.end = run.end,
                    _ => runs.push(run),
                }
            }
        }
        runs
    }
}

impl FromIterator<Range<usize>> for ByteSet {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(runs: I) -> Self {
        let mut set = Self::default();
        runs.into_iter().for_each(|run| set.insert(run));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_join_across_words_and_pages() {
        let mut set = ByteSet::from_iter([5000..5001, 60..700, 3..4]);
        set.absorb(ByteSet::from_iter([700..1024, 1025..1088]));
        assert_eq!(set.runs(), [3..4, 60..1024, 1025..1088, 5000..5001]);
    }
}
