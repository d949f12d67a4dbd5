//! What a kernel must be traced for, to become PTX.

use warpsafe_core::backend::{Capabilities, TileShape};

/// What holds on every GPU that [`emit`](crate::ptx::emit) writes for. The limits are the default ones.
pub fn capabilities(name: impl Into<String>) -> Capabilities {
    let mut capabilities = Capabilities::new(name, TileShape::Wide);
    capabilities.prefetches = true;
    capabilities.approximates = true;
    capabilities.sees_exits = false;
    capabilities.flushes_atomic_sums = true;
    capabilities.narrowest_atomic = 4;
    capabilities.native_atomic = crate::ptx::native_atomic;
    capabilities
}
