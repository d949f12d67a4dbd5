//! Searches in slices, and the parts that may be missing.

use std::cmp::Ordering;

use crate::{device_fn, lang::sequence::Sequence};

#[device_fn(std)]
impl<T, S: Sequence<Item = T>> S {
    fn first(&self) -> Option<&T> {
        self.get(0)
    }

    fn first_mut(&mut self) -> Option<&mut T> {
        self.first()
    }

    fn last(&self) -> Option<&T> {
        self.get(self.len() - 1)
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        self.last()
    }

    fn split_first(&self) -> Option<(&T, &[T])> {
        Some((self.first()?, &self[1..]))
    }

    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        self.split_first()
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        Some((self.last()?, &self[..self.len() - 1]))
    }

    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        self.split_last()
    }

    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])> {
        (middle <= self.len()).then(|| self.split_at(middle))
    }

    fn reverse(&mut self) {
        for i in 0..self.len() / 2 {
            self.swap(i, self.len() - 1 - i);
        }
    }

    fn contains(&self, item: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|own| own == item)
    }

    fn starts_with(&self, start: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.strip_prefix(start).is_some()
    }

    fn ends_with(&self, end: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.strip_suffix(end).is_some()
    }

    fn strip_prefix(&self, start: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        let (own, rest) = self.split_at_checked(start.len())?;
        (start == own).then_some(rest)
    }

    fn strip_suffix(&self, end: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        let (rest, own) = self.split_at_checked(self.len().checked_sub(end.len())?)?;
        (end == own).then_some(rest)
    }

    fn split(&self, mut test: impl FnMut(&T) -> bool) -> impl Iterator<Item = &[T]> {
        __rt::unfold(Some(&self[..]), move |rest: &mut Option<&[T]>| {
            let all = rest.take()?;
            let Some(at) = all.iter().position(&mut test) else { return Some(all) };
            *rest = Some(&all[at + 1..]);
            Some(&all[..at])
        })
    }

    fn partition_point(&self, mut test: impl FnMut(&T) -> bool) -> usize {
        let side = |item: &T| if test(item) { Ordering::Less } else { Ordering::Greater };
        self.binary_search_by(side).unwrap_or_else(|at| at)
    }

    fn binary_search(&self, item: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|own| own.cmp(item))
    }

    fn binary_search_by_key<K: Ord>(
        &self,
        wanted: &K,
        mut key: impl FnMut(&T) -> K,
    ) -> Result<usize, usize> {
        self.binary_search_by(|own| key(own).cmp(wanted))
    }

    /// It looks where `std`'s does, and so finds the same one of several.
    fn binary_search_by(&self, mut compare: impl FnMut(&T) -> Ordering) -> Result<usize, usize> {
        let all = &self[..];
        if all.is_empty() {
            return Err(0);
        }
        let (mut base, mut size) = (0, all.len());
        while size > 1 {
            let middle = base + size / 2;
            // SAFETY: `base + size` never exceeds the length.
            if compare(unsafe { all.get_unchecked(middle) }).is_le() {
                base = middle;
            }
            size -= size / 2;
        }
        let last = compare(&all[base]);
        if last.is_eq() { Ok(base) } else { Err(base + last.is_lt() as usize) }
    }
}
