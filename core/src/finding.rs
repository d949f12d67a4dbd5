//! Bugs in kernels, as typed values.

use std::{fmt, sync::Arc};

use serde::Serialize;

use crate::ir::{CheckKind, Kernel, SiteId};

/// The kind of a bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Two threads touch the same byte of shared memory, one writes, and nothing orders them.
    SharedRace,
    /// The same in global memory.
    GlobalRace,
    /// A block's threads wait at different barriers, or some exit while others wait.
    BarrierDivergence,
    /// A lane is outside its own mask, or the lanes of a mask disagree or never arrive.
    WarpMask,
    /// An access outside its array.
    OutOfBounds,
    /// An access whose address is not a multiple of its size.
    Misaligned,
    /// A failed assertion or a division that has no result.
    Fault,
    /// A value that nothing wrote decides a branch or an address, or reaches global memory.
    UninitRead,
    /// No resident thread can make progress.
    Deadlock,
}

/// Whether a finding fails the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// A place in a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

    /// Looks up a site in a kernel's [`sites`](Kernel::sites).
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

/// Why a thread stopped, with the numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message of each variant describes it")]
pub enum Fault {
    #[error("index {index} is outside 0..{len}")]
    IndexOutOfBounds { index: u64, len: u64 },
    #[error("a range ends at {end}, outside 0..={len}")]
    RangeOutOfBounds { end: u64, len: u64 },
    #[error("range {start}..{end} runs backwards")]
    RangeBackwards { start: u64, end: u64 },
    #[error("division by zero")]
    DivisionByZero,
    #[error("division of the smallest integer by -1 overflows")]
    DivisionOverflow,
    #[error("{message}")]
    Assertion { message: String },
}

impl Fault {
    /// The meaning of a failed [`Check`](crate::ir::Op::Check).
    pub fn of_check(kind: &CheckKind, [first, second]: [u64; 2]) -> Self {
        match kind {
            CheckKind::Index => Self::IndexOutOfBounds { index: first, len: second },
            CheckKind::RangeEnd => Self::RangeOutOfBounds { end: first, len: second },
            CheckKind::RangeOrder => Self::RangeBackwards { start: first, end: second },
            CheckKind::DivisionByZero => Self::DivisionByZero,
            CheckKind::DivisionOverflow => Self::DivisionOverflow,
            CheckKind::Assertion(message) => Self::Assertion { message: message.to_string() },
        }
    }

    /// The kind of finding that this is.
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::IndexOutOfBounds { .. }
            | Self::RangeOutOfBounds { .. }
            | Self::RangeBackwards { .. } => FindingKind::OutOfBounds,
            _ => FindingKind::Fault,
        }
    }
}

/// One bug, however often it struck.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of bug it is.
    pub kind: FindingKind,
    /// Whether it fails the launch.
    pub severity: Severity,
    /// What happened, in one line.
    pub message: String,
    /// The lines involved: both accesses of a race.
    pub sites: Vec<SourceSite>,
    /// The failed check, if one stopped the thread.
    pub fault: Option<Fault>,
}

impl Finding {
    /// An error.
    pub fn new(kind: FindingKind, message: impl Into<String>, sites: Vec<SourceSite>) -> Self {
        Self { kind, severity: Severity::Error, message: message.into(), sites, fault: None }
    }

    /// A failed check at a site of a kernel.
    pub fn of_fault(kernel: &Kernel, site: SiteId, fault: Fault) -> Self {
        let sites = vec![SourceSite::resolve(&kernel.sites, site)];
        Self { fault: Some(fault.clone()), ..Self::new(fault.kind(), fault.to_string(), sites) }
    }
}

/// The findings of one launch. Cloning it is cheap.
#[derive(Clone, Serialize)]
pub struct Report {
    kernel: Arc<str>,
    findings: Arc<[Finding]>,
    #[serde(skip)]
    complete: bool,
}

impl Report {
    /// The findings of a launch in which some thread did not run to its end.
    pub fn new(kernel: &str, findings: Vec<Finding>) -> Self {
        Self { kernel: kernel.into(), findings: findings.into(), complete: false }
    }

    /// Says that every thread ran to its end, so that the launch's outputs may be read.
    #[must_use]
    pub fn completed(self) -> Self {
        Self { complete: true, ..self }
    }

    /// Whether every thread ran to its end, as it does despite a race.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// The findings, errors first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in self.findings() {
            write!(f, "kernel `{}`: {}", self.kernel, finding.message)?;
            finding.sites.iter().try_for_each(|site| write!(f, "\n  at {site}"))?;
        }
        Ok(())
    }
}

/// `unwrap` and a `main` that returns an error print this, so it is the text for people.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}
