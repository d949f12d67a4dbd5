//! What a kernel must be traced for, to become PTX.

use warpsafe_core::{
    backend::{Capabilities, TileShape},
    ir::Half,
};

use super::Target;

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

impl Target {
    /// The [`capabilities`], with the instructions that only later GPUs have.
    pub fn capabilities(self, name: impl Into<String>) -> Capabilities {
        let mut capabilities = capabilities(name);
        capabilities.matrix_types = self.matrix_types();
        capabilities.narrowest_async_copy = self.has_async_copies().then_some(4);
        capabilities
    }

    /// Volta's tensor cores take fragments of another shape.
    pub(crate) fn matrix_types(self) -> &'static [Half] {
        match self.sm() {
            ..75 => &[],
            75 => &[Half::F16],
            _ => &[Half::F16, Half::Bf16],
        }
    }

    pub(crate) fn has_async_copies(self) -> bool {
        self.sm() >= 80
    }
}
