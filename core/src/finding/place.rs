//! Where a bug struck: in the source, in the grid and in memory.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ir::SiteId;

/// A place in a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceSite {
    /// The file, as the compiler named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// The calls that led here, innermost first.
    pub callers: Vec<SourceSite>,
}

impl SourceSite {
    /// A place with no callers.
    pub fn new(file: impl Into<String>, line: u32, column: u32) -> Self {
        Self { file: file.into(), line, column, callers: Vec::new() }
    }

    /// Looks up a site in a kernel's [`sites`](crate::ir::Kernel::sites).
    pub fn resolve(sites: &[crate::ir::Site], id: SiteId) -> Self {
        let find = |id: SiteId| sites.get(id.0 as usize);
        let mut chain = std::iter::successors(find(id), |site| find(site.caller?))
            .take(sites.len())
            .map(|site| Self::new(&*site.file, site.line, site.column));
        let innermost = chain.next().unwrap_or_else(|| Self::new("<unknown>", 0, 0));
        Self { callers: chain.collect(), ..innermost }
    }
}

impl fmt::Display for SourceSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// One thread of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadId {
    /// Its block's place in the grid, along x, y and z.
    pub block: [u32; 3],
    /// Its place in that block.
    pub thread: [u32; 3],
}

/// Three coordinates as a user writes them: without the last ones, if those are `flat`.
pub(super) fn point([x, y, z]: [u32; 3], flat: u32) -> String {
    match (y == flat, z == flat) {
        (true, true) => x.to_string(),
        (false, true) => format!("({x}, {y})"),
        (_, false) => format!("({x}, {y}, {z})"),
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} of block {}", point(self.thread, 0), point(self.block, 0))
    }
}

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    AtomicUpdate,
}

/// The verb, as in "thread 3 reads".
impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::AtomicRead => "atomically reads",
            Self::AtomicWrite => "atomically writes",
            Self::AtomicUpdate => "atomically updates",
        })
    }
}

/// A thread that has a part in a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Actor {
    /// The thread.
    pub thread: ThreadId,
    /// What it did to memory, if its part is an access.
    pub access: Option<AccessKind>,
}

impl Actor {
    /// A thread and its access.
    pub fn new(thread: ThreadId, access: Option<AccessKind>) -> Self {
        Self { thread, access }
    }
}

/// An element of one of a kernel's arrays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The user's name for the array.
    pub array: String,
    /// The element's index, which is negative before the array's start.
    pub element: i64,
    /// The offset of the byte from the array's start.
    pub byte: i64,
}

impl Location {
    /// The element of `array` that holds `byte`.
    pub fn new(array: &crate::ir::Array, byte: i64) -> Self {
        let size = i64::try_from(array.element_size).unwrap_or(i64::MAX).max(1);
        Self { array: array.name.to_string(), element: byte.div_euclid(size), byte }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}[{}]`", self.array, self.element)
    }
}
