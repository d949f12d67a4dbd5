//! Bugs in kernels, as typed values.

mod fault;
mod help;
mod place;
mod plain;
mod render;
mod report;
mod source;
mod unread;

pub use fault::Fault;
pub use help::{Help, Placement, Remedy};
pub use place::{AccessKind, Actor, Location, SourceSite, ThreadId};
pub use plain::plain_text;
pub use report::{Replay, Report};
use serde::{Deserialize, Serialize};
pub(crate) use unread::at_exit;

use crate::ir::{Kernel, SiteId};

/// The kind of a bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// No thread reached a barrier or an access. It is no bug, and is listed only on request.
    Unreached,
    /// Nothing orders a copy, a memset, a free or an access of the host's against other work.
    StreamRace,
    /// Memory is used, or freed again, after it was freed.
    UseAfterFree,
    /// A call of CUDA's fails, and the program never looks at that.
    ApiError,
    /// Memory is never freed. It is a warning.
    Leak,
    /// The lanes of a warp take turns at a bank of shared memory. It is advice, on request.
    BankConflict,
    /// The lanes of a warp touch more sectors of global memory than they need. It is advice too.
    Uncoalesced,
}

impl FindingKind {
    /// The name in reports and in JSON, such as `shared-race`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::SharedRace => "shared-race",
            Self::GlobalRace => "global-race",
            Self::BarrierDivergence => "barrier-divergence",
            Self::WarpMask => "warp-mask",
            Self::OutOfBounds => "out-of-bounds",
            Self::Misaligned => "misaligned",
            Self::Fault => "fault",
            Self::UninitRead => "uninit-read",
            Self::Deadlock => "deadlock",
            Self::Unreached => "unreached",
            Self::StreamRace => "stream-race",
            Self::UseAfterFree => "use-after-free",
            Self::ApiError => "api-error",
            Self::Leak => "leak",
            Self::BankConflict => "bank-conflict",
            Self::Uncoalesced => "uncoalesced",
        }
    }
}

/// Whether a finding fails the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// One bug, however often it struck.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// What happened at each of the first `sites`.
    pub labels: Vec<String>,
    /// The failed check, if one stopped the thread.
    pub fault: Option<Fault>,
    /// How often it struck. The other fields describe one of these times.
    pub count: u64,
    /// The thread at each of the first `sites`, where the backend knows it.
    pub actors: Vec<Actor>,
    /// The memory involved.
    pub location: Option<Location>,
    /// The last block barrier that both threads of a race passed.
    pub last_barrier: Option<SourceSite>,
    /// Which of the simulator's schedules showed it first, from 0.
    pub schedule: u32,
    /// What else there is to know.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Vec<Help>,
}

impl Finding {
    /// An error.
    pub fn new(kind: FindingKind, message: impl Into<String>, sites: Vec<SourceSite>) -> Self {
        Self {
            kind,
            severity: Severity::Error,
            message: message.into(),
            sites,
            labels: Vec::new(),
            fault: None,
            count: 1,
            actors: Vec::new(),
            location: None,
            last_barrier: None,
            schedule: 0,
            notes: Vec::new(),
            help: Vec::new(),
        }
    }

    /// A failed check at a site of a kernel.
    pub fn of_fault(kernel: &Kernel, site: SiteId, fault: Fault) -> Self {
        let sites = vec![SourceSite::resolve(&kernel.sites, site)];
        Self { fault: Some(fault.clone()), ..Self::new(fault.kind(), fault.to_string(), sites) }
    }
}
