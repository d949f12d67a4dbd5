//! What to do about a bug.

use serde::{Deserialize, Serialize};

use super::SourceSite;

/// A change to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Remedy {
    /// Add a `sync_block`, or in CUDA a `__syncthreads`.
    BlockBarrier(Placement),
    /// Add a `sync_warp`, or in CUDA a `__syncwarp`.
    WarpBarrier(Placement),
    /// Replace a read and a write with one atomic.
    Atomic,
    /// Make an atomic write release.
    Release,
    /// Make an atomic read acquire.
    Acquire,
    /// Put a sequentially consistent fence before an atomic read.
    Fence,
    /// Give an atomic or a fence the scope of the device.
    DeviceScope,
    /// Something that only the message describes.
    Other,
}

/// Where a new barrier goes, seen from the site of its [`Help`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Placement {
    /// Before the site's line.
    BeforeLine,
    /// Before the unrolled loop that holds the site.
    BeforeUnrolledLoop,
    /// Last in the body of the loop that starts at the site.
    EndOfLoop,
}

/// One step towards mending a [`Finding`](super::Finding).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Help {
    /// The change.
    pub remedy: Remedy,
    /// The change in words.
    pub message: String,
    /// Where to make it.
    pub site: Option<SourceSite>,
    /// Whether the launch ran again with all the tried steps of the finding, and was rid of it.
    pub tried: bool,
}

impl Help {
    /// A step that has not been tried.
    pub fn new(remedy: Remedy, message: impl Into<String>, site: Option<SourceSite>) -> Self {
        Self { remedy, message: message.into(), site, tried: false }
    }
}
