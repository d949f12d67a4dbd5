//! Knows a closure again without tracing it.
//!
//! A closure is the host's code, so it has to run at every launch, and may do something else each
//! time. But what an `op!` or an operator adds to a trace follows from which one it is, which values it
//! is given and how its captures are bound. A closure's *outline* is the list of those facts. A launch
//! first *skims* a closure, which binds its captures and takes its outline but skips those bodies. In
//! place of a body it makes each of that body's calls of the host's closures once. If a full trace had
//! the same outline, its code serves.
//!
//! An outline is kept only from the very run that made the code. Whatever an outline cannot describe
//! spoils it, and a skim that misses something gives an outline that no trace had. Either way the
//! closure is traced.

use std::hash::{Hash, Hasher};

/// Searches for a value are linear, so an outline with more is spoiled.
const MOST_VALUES: usize = 256;

/// Starts each fact but that of a step, which starts with its function's address.
#[derive(Hash)]
pub(crate) enum Fact {
    Body,
    Value,
    Span,
    Pin,
    Unpin,
    Call,
    Return,
    End,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    /// No outline is taken.
    #[default]
    Plain,
    Tracing,
    Skimming,
}

/// The facts of an outline.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Words(Vec<u64>);

/// A launch looks up dozens of words for each closure, and a core sums several at once.
impl Hash for Words {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.iter().fold(0, |sum, &word| word.wrapping_add(sum)));
    }
}

#[derive(Default)]
pub(crate) struct Outline {
    pub(crate) mode: Mode,
    /// Whether an outline is taken and the host's own code is running, rather than a body.
    pub(crate) is_open: bool,
    pub(crate) is_spoiled: bool,
    pub(crate) words: Words,
    /// The values that the host's code has been given. Their places here are the same in both modes.
    handed_out: Vec<u32>,
}

impl Outline {
    pub(crate) fn restart(&mut self, mode: Mode) {
        (self.mode, self.is_open, self.is_spoiled) = (mode, mode != Mode::Plain, false);
        self.words.0.clear();
        self.handed_out.clear();
    }

    #[inline]
    pub(crate) fn is_skimming(&self) -> bool {
        self.mode == Mode::Skimming
    }

    #[inline]
    pub(crate) fn note(&mut self, fact: impl Hash) {
        fact.hash(self);
    }

    /// Notes that the host's code uses a value, which is `None` if it is of another trace.
    #[inline]
    pub(crate) fn note_use(&mut self, id: Option<u32>) {
        match self.handed_out.iter().rposition(|&known| Some(known) == id) {
            Some(place) => self.words.0.push(place as u64),
            None => self.is_spoiled = true,
        }
    }

    /// Hands the host's code a value, and gives its id, which a skim makes up.
    #[inline]
    pub(crate) fn hand_out(&mut self, id: u32) -> u32 {
        let id = if self.is_skimming() { self.handed_out.len() as u32 } else { id };
        self.handed_out.push(id);
        self.is_spoiled |= self.handed_out.len() > MOST_VALUES;
        self.reopen(self.is_open);
        id
    }

    /// Says whether the host's code runs from here on. A spoiled outline takes no more notes.
    #[inline]
    pub(crate) fn reopen(&mut self, is_open: bool) {
        self.is_open = is_open && !self.is_spoiled && self.mode != Mode::Plain;
    }
}

/// It keeps every word, so that equal outlines have equal facts.
impl Hasher for Outline {
    fn write(&mut self, bytes: &[u8]) {
        let word = |chunk: &[u8]| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        self.words.0.extend(bytes.chunks(size_of::<u64>()).map(word));
    }

    #[inline]
    fn write_u8(&mut self, word: u8) {
        self.words.0.push(word.into());
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.words.0.push(word.into());
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.words.0.push(word);
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.words.0.push(word as u64);
    }

    fn finish(&self) -> u64 {
        self.words.0.len() as u64
    }
}
