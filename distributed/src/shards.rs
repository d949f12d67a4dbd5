//! Which rank has which elements of a sequence.

use std::{any::type_name, fmt::Arguments, ops::Range, rc::Rc, slice};

use warpsafe::{Element, Error, Result, bytes_of};

use crate::{Ranks, link::Call};

/// Where parts of these lengths start, and where the last ends.
pub(crate) fn starts_of(lens: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let ends = lens.into_iter().scan(0usize, |end, len| {
        *end = end.saturating_add(len);
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// The same for so many parts of `len`, of which none is longer than another by more than one.
pub(crate) fn even_starts(len: usize, parts: usize) -> Vec<usize> {
    starts_of((0..parts).map(|part| len / parts + usize::from(part < len % parts)))
}

pub(crate) fn part(starts: &[usize], rank: usize) -> Range<usize> {
    starts[rank]..starts[rank + 1]
}

pub(crate) fn parts(starts: &[usize]) -> Vec<Range<usize>> {
    starts.windows(2).map(|it| it[0]..it[1]).collect()
}

/// What `held` has of `wanted`, counted from its start.
pub(crate) fn overlap(held: Range<usize>, wanted: Range<usize>) -> Range<usize> {
    let inside = |at: usize| at.clamp(held.start, held.end) - held.start;
    inside(wanted.start)..inside(wanted.end)
}

/// An operator, as the ranks compare it. Each may write the same closure in a place of its own.
pub(crate) fn operator<F>(_: &F) -> &'static str {
    let name = type_name::<F>();
    if name.contains("{{closure}}") { "a closure" } else { name.trim_start_matches('&') }
}

/// A value, as the ranks compare it.
pub(crate) fn bits<T: Element>(value: &T) -> String {
    bytes_of(slice::from_ref(value))
        .iter()
        .rev()
        .fold("0x".into(), |text, it| format!("{text}{it:02x}"))
}

/// All that every rank knows of a vector or a view.
#[derive(Clone)]
pub(crate) struct Shards {
    pub(crate) ranks: Ranks,
    /// The index of each rank's first element, and the length.
    pub(crate) starts: Rc<[usize]>,
    /// How it was made, which tells ranks that mean different sequences.
    pub(crate) name: Rc<str>,
    /// What is wrong with a view as a whole.
    pub(crate) problem: Option<Rc<Error>>,
}

impl Shards {
    pub(crate) fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// This rank's indices.
    pub(crate) fn range(&self) -> Range<usize> {
        part(&self.starts, self.ranks.rank())
    }

    /// Those of the view that a method makes.
    pub(crate) fn then(&self, method: Arguments) -> Self {
        Self { name: format!("{}.{method}", self.name).into(), ..self.clone() }
    }

    /// The same for a method that takes an `argument` with the same shards.
    pub(crate) fn with(&self, method: &str, argument: &'static str, other: &Self) -> Self {
        let lens = parts(&self.starts).into_iter().zip(parts(&other.starts));
        let mismatch = match (self.len(), other.len()) {
            (expected, found) if expected != found => {
                Some(Error::LengthMismatch { argument, expected, found })
            }
            _ => lens.enumerate().find(|(_, (a, b))| a != b).map(|(rank, (a, b))| {
                Error::ShardMismatch { rank, expected: a.len(), found: b.len() }
            }),
        };
        let both = self.beside(method, other);
        Self { problem: both.problem.or(mismatch.map(Rc::new)), ..both }
    }

    /// The same for one with any shards.
    pub(crate) fn beside(&self, method: &str, other: &Self) -> Self {
        let stranger = (!Rc::ptr_eq(&self.ranks.link, &other.ranks.link)).then(|| {
            let (name, expected) = ("a sharded argument", "on the same `Ranks`");
            Rc::new(Error::InvalidOption { name, value: other.name.to_string(), expected })
        });
        let problem = self.problem.clone().or(other.problem.clone()).or(stranger);
        Self { problem, ..self.then(format_args!("{method}({})", other.name)) }
    }

    /// [`Link::ask`](crate::link::Link::ask) for the method that the name ends with.
    pub(crate) fn ask<R, T: Element>(
        &self,
        body: impl FnOnce(&Call) -> Result<(R, Vec<T>)>,
    ) -> Result<(R, Vec<Vec<T>>)> {
        self.ranks.link.ask(&format!("`{}`", self.name), |call| match &self.problem {
            Some(problem) => Err(Error::clone(problem)),
            None => body(call),
        })
    }

    pub(crate) fn call<R>(&self, body: impl FnOnce(&Call) -> Result<R>) -> Result<R> {
        Ok(self.ask::<R, ()>(|call| Ok((body(call)?, Vec::new())))?.0)
    }

    /// The answers of the ranks that have one, in their order.
    pub(crate) fn answers<T: Element>(
        &self,
        answer: impl FnOnce() -> Result<Option<T>>,
    ) -> Result<std::vec::IntoIter<T>> {
        Ok(self.ask(|_| Ok(((), Vec::from_iter(answer()?))))?.1.concat().into_iter())
    }
}
