//! A table that host threads share, and that takes memory only where it is used.

use std::sync::OnceLock;

/// The pages that room is made for at a time.
const CHAPTER: usize = 512;

type Chapter<T> = Box<[OnceLock<Box<T>>]>;

pub(crate) struct Pages<T> {
    chapters: Box<[OnceLock<Chapter<T>>]>,
    len: usize,
}

impl<T> Pages<T> {
    pub(crate) fn new(pages: usize) -> Self {
        Self {
            chapters: (0..pages.div_ceil(CHAPTER)).map(|_| OnceLock::new()).collect(),
            len: pages,
        }
    }

    /// A page, for which just one caller ever runs `make`. The others wait for that.
    #[inline]
    pub(crate) fn get(&self, page: usize, make: impl FnOnce() -> T) -> &T {
        let empty = || (0..self.len.min(CHAPTER)).map(|_| OnceLock::new()).collect();
        self.chapters[page / CHAPTER].get_or_init(empty)[page % CHAPTER]
            .get_or_init(|| Box::new(make()))
    }

    /// The pages that have been made, with their numbers.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let chapters =
            self.chapters.iter().enumerate().filter_map(|(n, pages)| Some((n, pages.get()?)));
        chapters.flat_map(|(chapter, pages)| {
            (chapter * CHAPTER..).zip(&**pages).filter_map(|(n, page)| Some((n, &**page.get()?)))
        })
    }
}
