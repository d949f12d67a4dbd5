//! What a backend can do and what it prefers, as data.

use crate::ir::{AtomicOp, Half, Type};

/// A backend's description of itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capabilities {
    /// A name for people, such as `cuda (NVIDIA H200)`.
    pub name: String,
    /// What a launch may ask for.
    pub limits: Limits,
    /// How device-wide algorithms should cut up their work.
    pub tile_shape: TileShape,
    /// The multiprocessors or cores that blocks are spread over. It guides only the size of tiles.
    pub processors: u32,
    /// The most bytes of a wide tile that a thread should hold at once. It guides only the size of tiles.
    pub held_bytes: usize,
    /// Whether two blocks with the most shared memory fit a multiprocessor. It guides only the size of tiles.
    pub holds_two_full_blocks: bool,
    /// The lanes of a warp: 4, 8, 16 or 32. It stands for the 32 of which the IR speaks. Hardware with more has several warps in each of its own.
    pub warp_size: u32,
    /// Whether a block that has started may make no progress while another waits for it. Algorithms
    /// then take a second launch, and never wait.
    pub starves_blocks: bool,
    /// Whether kernels should have [`Prefetch`](crate::ir::Op::Prefetch) instructions.
    pub prefetches: bool,
    /// Whether a thread waits for what it prefetches, so that only an idle one should.
    pub awaits_prefetches: bool,
    /// Whether the functions of [`fast`](crate::fast) become [`Approximate`](crate::ir::Op::Approximate)
    /// instructions. If not, they are the accurate ones.
    pub approximates: bool,
    /// Whether kernels should have [`Rare`](crate::ir::Op::Rare) instructions.
    pub heeds_rarity: bool,
    /// Whether a block's threads take turns on one core, so that every warp operation orders memory.
    /// Collectives are then loops over shared arrays, which count towards no limit.
    pub takes_turns: bool,
    /// Whether `println!` becomes a [`Print`](crate::ir::Foreign::Print) instruction, whose text the
    /// backend adds to [`Dispatch::output`](super::Dispatch::output). If not, it becomes stores to
    /// one more buffer, whose atomics could hide a race from a checker.
    pub prints: bool,
    /// Whether short loops are unrolled unasked, and short branches become selects. A checker keeps
    /// both, to name the user's lines and give advice about them.
    pub reshapes: bool,
    /// Whether a block's barrier faults if some of its threads have exited. If not, the block's
    /// collectives get a [`CountingBarrier`](crate::ir::Op::CountingBarrier) and a check.
    pub sees_exits: bool,
    /// Whether a native atomic addition of `f32` in global memory flushes subnormals to zero. It then
    /// gets only terms so large that this cannot show.
    pub flushes_atomic_sums: bool,
    /// The types whose [fragments](crate::matrix) become [`MatrixProduct`](crate::ir::Op::MatrixProduct)
    /// and the two instructions beside it. The rest become plain code.
    pub matrix_types: &'static [Half],
    /// The fewest bytes of an asynchronous copy, if it has them. One is a [`LoadForCopy`](crate::ir::Op::LoadForCopy),
    /// or for a checker a [`Load`](crate::ir::Foreign::Load), and then an
    /// [`AsyncStore`](crate::ir::Foreign::AsyncStore) of what that gave. Narrower copies are plain.
    pub narrowest_async_copy: Option<u32>,
    /// Whether sums, products and roundings of floats may take a subnormal for a zero, or give one.
    pub flushes_subnormals: bool,
    /// Whether launches return before they have run. The device then holds a lock around
    /// `launch` and `take_faults`, so they must not call rayon.
    pub queues: bool,
    /// The narrowest integer, in bytes, with a native compare-and-swap: 1 or 4. Every atomic
    /// access to a narrower one goes through the word that holds it, since accesses of different
    /// sizes need not be atomic to each other. Every ordering and scope is native.
    pub narrowest_atomic: u32,
    /// Whether an update of this type is native. The rest become compare-and-swap loops.
    pub native_atomic: fn(AtomicOp, Type) -> bool,
}

impl Capabilities {
    /// Whether the backend looks for races, as far as [`reshapes`](Self::reshapes) shows it.
    #[doc(hidden)]
    pub fn is_checker(&self) -> bool {
        !self.reshapes
    }

    /// A backend that runs launches at once, with the default limits and every integer atomic.
    pub fn new(name: impl Into<String>, tile_shape: TileShape) -> Self {
        Self {
            name: name.into(),
            limits: Limits::default(),
            tile_shape,
            processors: 1,
            held_bytes: usize::MAX,
            holds_two_full_blocks: false,
            warp_size: crate::ir::WARP_SIZE,
            starves_blocks: false,
            prefetches: false,
            awaits_prefetches: false,
            approximates: false,
            heeds_rarity: false,
            takes_turns: false,
            prints: false,
            reshapes: true,
            sees_exits: true,
            flushes_atomic_sums: false,
            matrix_types: &[],
            narrowest_async_copy: None,
            flushes_subnormals: false,
            queues: false,
            narrowest_atomic: 1,
            native_atomic: |_, ty| ty.is_integer(),
        }
    }
}

/// The most that a launch may ask for.
///
/// The defaults are those of a Hopper GPU, so that what runs on one backend runs on the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Threads in a block.
    pub block_threads: u32,
    /// Threads in a block along x, y and z.
    pub block_size: [u32; 3],
    /// Blocks along x, y and z.
    pub grid_size: [u32; 3],
    /// Static and dynamic shared memory of a block.
    pub shared_bytes: u32,
    /// Local arrays of a thread.
    pub local_bytes: u32,
    /// Arguments, where each scalar takes its size and each buffer eight bytes.
    pub argument_bytes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            block_threads: 1024,
            block_size: [1024, 1024, 64],
            grid_size: [i32::MAX as u32, 65_535, 65_535],
            shared_bytes: 227 * 1024,
            local_bytes: 500 * 1024,
            argument_bytes: 4000,
        }
    }
}

/// The kind of block that a backend runs best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TileShape {
    /// Hundreds of threads with a few dozen items each, as a GPU likes.
    Wide,
    /// One thread with thousands of items, as a CPU likes.
    Deep,
}
