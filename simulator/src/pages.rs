//! A table that host threads share, and that takes memory only where it is used.

use std::sync::OnceLock;

/// The pages that room is made for at a time.
const CHAPTER: usize = 512;

type Chapter<T> = [OnceLock<Box<T>>; CHAPTER];

pub(crate) struct Pages<T>(Box<[OnceLock<Box<Chapter<T>>>]>);

impl<T> Pages<T> {
    pub(crate) fn new(pages: usize) -> Self {
        Self((0..pages.div_ceil(CHAPTER)).map(|_| OnceLock::new()).collect())
    }

    /// A page, for which just one caller ever runs `make`. The others wait for that.
    #[inline]
    pub(crate) fn get(&self, page: usize, make: impl FnOnce() -> T) -> &T {
        let empty = || Box::new([const { OnceLock::new() }; CHAPTER]);
        self.0[page / CHAPTER].get_or_init(empty)[page % CHAPTER].get_or_init(|| Box::new(make()))
    }

    /// The pages that have been made, with their numbers.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let chapters = self.0.iter().enumerate().filter_map(|(n, pages)| Some((n, pages.get()?)));
        chapters.flat_map(|(chapter, pages)| {
            (chapter * CHAPTER..).zip(&**pages).filter_map(|(n, page)| Some((n, &**page.get()?)))
        })
    }
}
