//! What SPIR-V is written for.

use spirv::{Capability, ExecutionMode};
use warpsafe_core::{
    backend::{Capabilities, TileShape},
    ir::{AtomicOp, Type, WARP_SIZE},
};

/// What a device can do with floats of one size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Floats {
    /// Whether it can be told to keep subnormals.
    pub keeps_subnormals: bool,
    /// Whether it can be told to keep −0, infinities and NaNs.
    pub keeps_specials: bool,
    /// Whether it can be told to round to nearest.
    pub rounds_to_even: bool,
    /// Whether its `Fma` rounds once. Vulkan leaves that open.
    pub fuses: bool,
}

impl Floats {
    pub(super) fn controls(self) -> impl Iterator<Item = (Capability, ExecutionMode)> {
        use {Capability as C, ExecutionMode as M};
        let controls = [
            self.keeps_subnormals.then_some((C::DenormPreserve, M::DenormPreserve)),
            self.keeps_specials
                .then_some((C::SignedZeroInfNanPreserve, M::SignedZeroInfNanPreserve)),
            self.rounds_to_even.then_some((C::RoundingModeRTE, M::RoundingModeRTE)),
        ];
        controls.into_iter().flatten()
    }
}

/// A device, as far as its code depends on it.
#[derive(Clone, Debug)]
pub struct Target {
    /// Its name, for errors.
    pub name: String,
    /// The lanes of a subgroup.
    pub subgroup: u32,
    /// Those of a warp, which divide them.
    pub warp: u32,
    /// The words of push constants, at least 32.
    pub pushed_words: u32,
    /// Its `f32`.
    pub single: Floats,
    /// Its `f64`, if it has them.
    pub double: Option<Floats>,
    /// Whether it has atomics of 64 bits in global memory, and in shared memory.
    pub wide_atomics: [bool; 2],
    /// Whether a kernel can read its subgroup's clock.
    pub has_clock: bool,
    /// See [`Capabilities::starves_blocks`].
    pub starves_blocks: bool,
    /// See [`Capabilities::held_bytes`].
    pub held_bytes: usize,
    /// Whether it is Mesa's software driver, whose faults the crate's README lists.
    pub is_lavapipe: bool,
    /// Whether it is NVIDIA's driver, which has faults of its own, and is the only one on which hints and
    /// tiles have been timed.
    pub is_nvidia: bool,
    /// Whether that driver is to see no pattern in a kernel's arithmetic. It refuses some that it finds,
    /// such as a comparison with three results or a test for a product's overflow.
    pub hides_values: bool,
}

impl Target {
    /// The shared memory that a translation may add to a kernel's.
    pub(crate) const RESERVED_SHARED_BYTES: u32 = 64;

    /// The least that a device with subgroups of this size can have.
    pub fn new(name: impl Into<String>, subgroup: u32) -> Self {
        let (name, warp, single) = (name.into(), subgroup.min(WARP_SIZE), Floats::default());
        Self {
            name,
            subgroup,
            warp,
            pushed_words: 32,
            single,
            double: None,
            wide_atomics: [false; 2],
            has_clock: false,
            starves_blocks: true,
            held_bytes: usize::MAX,
            is_lavapipe: false,
            is_nvidia: false,
            hides_values: false,
        }
    }

    pub(super) fn floats(&self, ty: Type) -> Floats {
        if ty == Type::F32 { self.single } else { self.double.unwrap_or_default() }
    }

    /// What a kernel must be traced for, but for the limits.
    pub fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::new(&self.name, TileShape::Wide);
        capabilities.warp_size = self.warp;
        capabilities.starves_blocks = self.starves_blocks;
        capabilities.flushes_subnormals =
            [self.single].iter().chain(&self.double).any(|it| !it.keeps_subnormals);
        capabilities.held_bytes = self.held_bytes;
        capabilities.holds_two_full_blocks = self.is_nvidia;
        capabilities.prefetches = self.is_nvidia;
        capabilities.awaits_prefetches = self.is_nvidia;
        capabilities.sees_exits = false;
        capabilities.narrowest_atomic = 4;
        capabilities.native_atomic = |op, ty| ty.is_integer() || op == AtomicOp::Swap;
        capabilities
    }
}
