//! What can go wrong.

use std::fmt;

use crate::{Finding, Report, SourceSite, ir};

/// The result of anything in warpsafe.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The device stays usable after each of these but
/// [`DeviceLost`](Self::DeviceLost).
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the message of each variant describes its fields")]
pub enum Error {
    /// A kernel faulted, or the simulator found a bug in it.
    #[error("{0}")]
    Kernel(Report),

    /// A kernel does something that could not be refused when it was compiled.
    #[error("{site}: {message}")]
    Unsupported { message: String, site: SourceSite },

    /// A launch asks for more than the device has.
    #[error("kernel `{kernel}` asks for {requested} {what}, but the device allows {limit}")]
    LimitExceeded { kernel: String, what: &'static str, requested: u64, limit: u64 },

    /// A kernel needs something that not every device has.
    #[error("kernel `{kernel}` needs {capability}, which {device} lacks")]
    MissingCapability { kernel: String, capability: &'static str, device: String },

    /// The simulator gave up on a launch that may yet end. Memory is as it was before the launch.
    #[error(
        "{site}: kernel `{kernel}` still runs here, and no block has finished within the step \
         limit of {limit}; if the loop does end, raise the limit or check a smaller input"
    )]
    StepLimit { kernel: String, limit: u64, site: SourceSite },

    /// An allocation is too large.
    #[error("cannot allocate {bytes} bytes on {device}: out of memory")]
    OutOfMemory { bytes: u128, device: String },

    /// A call mixes the vectors of two devices.
    #[error(
        "`{argument}` lives on {found}, but the call runs on {expected}; \
         copy it there with `to_device`"
    )]
    DeviceMismatch { argument: &'static str, expected: String, found: String },

    /// A pointer was given to, or asked of, a device whose memory has no addresses.
    #[error("{device} has no pointers; copy with `upload` and `to_vec`")]
    NoPointers { device: String },

    /// Memory from elsewhere that a device cannot use.
    #[error("{device} cannot use the {bytes} bytes at {address:#x}: {reason}")]
    InvalidPointer { address: u64, bytes: u128, device: String, reason: &'static str },

    /// A closure or a recording kept borrowed memory for a launch that came after its loan.
    #[error("a loan ended before the launch that uses it; call `with_loans` around the launch")]
    LoanEnded,

    /// A call that a [recording](crate::Device::record) cannot hold, such as one that waits.
    #[error(
        "a recording cannot hold {what}: it only queues work on one stream; use an `_into` form, or \
         make the call between replays"
    )]
    NotRecordable { what: &'static str },

    /// A replay was not given the vectors that its recording uses.
    #[error("{problem}")]
    WrongOperands { problem: String },

    /// A vector that only a replay gives its elements.
    #[error("the vector comes from a recording whose replay has not run, or has failed")]
    NotReplayed,

    /// An element that a vector does not have.
    #[error("index {} is outside 0..{len}", shown_index(*.index as u64))]
    IndexOutOfBounds { index: usize, len: usize },

    /// A range that runs backwards or past the end.
    #[error("range {start}..{end} is not a part of 0..{len}")]
    RangeOutOfBounds { start: usize, end: usize, len: usize },

    /// Two sequences that must be equally long are not.
    #[error("`{argument}` has {found} elements, but must have {expected}")]
    LengthMismatch { argument: &'static str, expected: usize, found: usize },

    /// Offsets that do not divide a sequence into segments.
    #[error(
        "offset {position} is {offset}, but must be in {least}..={most}: \
         offsets rise from 0 to the number of elements"
    )]
    InvalidOffset { position: usize, offset: i128, least: usize, most: usize },

    /// A tensor with more dimensions than any may have.
    #[error("a tensor has at most {limit} dimensions, but this one has {rank}")]
    TooManyDimensions { rank: usize, limit: usize },

    /// A shape and strides that reach past their storage.
    #[error(
        "a tensor of shape {shape:?} with strides {strides:?} and offset {offset} \
         does not fit in {len} elements"
    )]
    TensorOutOfBounds { shape: Vec<usize>, strides: Vec<usize>, offset: usize, len: usize },

    /// A tensor to write, in which two elements share their memory.
    #[error(
        "a tensor of shape {shape:?} with strides {strides:?} overlaps itself and cannot be \
         written; copy it with `to_contiguous`"
    )]
    TensorOverlaps { shape: Vec<usize>, strides: Vec<usize> },

    /// A shape that does not repeat to another.
    #[error(
        "shape {from:?} does not broadcast to {to:?}: from the right, sizes must be equal or 1"
    )]
    CannotBroadcast { from: Vec<usize>, to: Vec<usize> },

    /// Two tensors that must have equally many dimensions do not.
    #[error("`{argument}` has {found} dimensions, but must have {expected}")]
    RankMismatch { argument: &'static str, expected: usize, found: usize },

    /// A dimension that a tensor does not have.
    #[error("dim {dim} is outside -{rank}..{rank}")]
    DimOutOfRange { dim: isize, rank: usize },

    /// An index tensor whose shape exceeds that of another argument.
    #[error("`index` has size {index_size} along dim {dim}, but `{argument}` has only {size}")]
    IndexTooLarge { argument: &'static str, dim: usize, index_size: usize, size: usize },

    /// An element of an index tensor that names no bucket.
    #[error("index {index} at position {position:?} is outside 0..{len} along dim {dim}")]
    InvalidIndex { index: i128, position: Vec<usize>, len: usize, dim: usize },

    /// A plan was run on other tensors than it was made for.
    #[error("the plan was made for {planned:?} as {what}, not {found:?}; make a new plan")]
    NotAsPlanned { what: &'static str, planned: Vec<usize>, found: Vec<usize> },

    /// More was appended to a list than it has room for.
    #[error(
        "{needed} elements were pushed to a list with room for {capacity}; clear it, reserve more and run again"
    )]
    CapacityExceeded { needed: usize, capacity: usize },

    /// A backend was asked for, but is not compiled in or does not answer.
    #[error("the {backend} backend is not available: {reason}")]
    BackendUnavailable { backend: String, reason: String },

    /// An option or an environment variable has a value that makes no sense.
    #[error("{name} is `{value}`, but must be {expected}")]
    InvalidOption { name: &'static str, value: String, expected: &'static str },

    /// IR that breaks the rules of [`ir`](crate::ir).
    #[error("the IR of kernel `{kernel}` is invalid: {message}")]
    InvalidIr { kernel: String, message: String },

    /// Text that is not PTX, or that exceeds a limit of the reader.
    #[error("{file}:{line}: {message}")]
    InvalidPtx { file: String, line: u32, message: String },

    /// A file that cannot be read.
    #[error("cannot read {path}: {message}")]
    Unreadable { path: String, message: String },

    /// A module of PTX has no kernel or variable of this name.
    #[error("there is no {what} `{name}`{}", listed("; there are:", .candidates))]
    NameNotFound { what: &'static str, name: String, candidates: Vec<String> },

    /// A name that fits several kernels or variables of a module.
    #[error("more than one {what} is called `{name}`{}", listed("; choose one of:", .candidates))]
    AmbiguousName { what: &'static str, name: String, candidates: Vec<String> },

    /// The arguments or the block of a launch do not fit a kernel of PTX, or a value its variable.
    #[error("{message}\n  {signature}")]
    WrongArguments { message: String, signature: String },

    /// A kernel crashed or timed out on a GPU, or the GPU failed. Unlike after other errors, every
    /// later call to this device fails, and on CUDA every one in this process. `kernel` is empty unless it is known.
    #[error("{}: {message}", lost(.kernel))]
    DeviceLost { kernel: String, message: String },

    /// A call on a sharded vector failed on this rank, and on no lower one. Every rank gets this.
    #[error("on rank {rank}: {error}")]
    OnRank { rank: usize, error: Box<Error> },

    /// A rank makes another call than rank 0. Every rank gets this.
    #[error(
        "rank {rank} is at {found}, but rank 0 is at {expected}; \
         all ranks must make the same calls in the same order"
    )]
    RanksDisagree { rank: usize, found: String, expected: String },

    /// Two sharded sequences are equally long, but are cut in different places.
    #[error(
        "rank {rank} has {expected} elements of one argument, but {found} of the other; \
         give both the same shards with `rebalance_like`"
    )]
    ShardMismatch { rank: usize, expected: usize, found: usize },

    /// A closure panicked in a call that other ranks wait for. It comes in [`OnRank`](Self::OnRank).
    #[error("a closure panicked: {message}")]
    Panicked { message: String },

    /// A backend's compiler refused a kernel.
    #[error("kernel `{kernel}` did not compile:\n{log}")]
    Compile { kernel: String, log: String },

    /// A call to a driver or to the operating system failed.
    #[error("{call} failed: {message}")]
    Driver { call: &'static str, message: String },
}

impl From<ir::Invalid> for Error {
    fn from(ir::Invalid { kernel, message, .. }: ir::Invalid) -> Self {
        Self::InvalidIr { kernel, message }
    }
}

impl From<ir::Unsupported> for Error {
    fn from(ir::Unsupported { message, sites, site, .. }: ir::Unsupported) -> Self {
        Self::Unsupported { message, site: SourceSite::resolve(&sites, site) }
    }
}

fn lost(kernel: &str) -> String {
    match kernel {
        "" => "the GPU has failed".into(),
        _ => format!("kernel `{kernel}` crashed, and the simulator can show the line"),
    }
}

/// The first names, each on a line after the heading, or nothing if there is none.
fn listed(heading: &str, names: &[String]) -> String {
    const MOST: usize = 40;
    let mut text: String = names.iter().take(MOST).map(|name| format!("\n  {name}")).collect();
    if names.len() > MOST {
        text += &format!("\n  and {} more", names.len() - MOST);
    }
    if names.is_empty() { text } else { format!("{heading}{text}") }
}

/// An index above `i64::MAX` was most likely negative before it became a `usize`, so both are shown.
pub(crate) fn shown_index(index: u64) -> String {
    match index.cast_signed() {
        signed @ ..0 => format!("{signed} ({index} as usize)"),
        _ => index.to_string(),
    }
}

/// `unwrap` and a `main` that returns an error print this, so it is the text for people.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel(report) if report.kernel().is_empty() => report.fmt(f),
            Self::Kernel(report) => write!(f, "kernel `{}` failed\n{report:?}", report.kernel()),
            Self::OnRank { rank, error } => write!(f, "on rank {rank}: {error:?}"),
            other => write!(f, "{other}"),
        }
    }
}

impl Error {
    /// What went wrong inside a kernel, errors first. Empty for any other kind of error.
    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Kernel(report) => report.findings(),
            Self::OnRank { error, .. } => error.findings(),
            _ => &[],
        }
    }
}
