//! The device of one process: all that is on it, and what it says of itself.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_ptx_reader::texture::Texture;

use crate::{
    capture::Capture,
    errors::Code,
    flags::Flags,
    graph::{Graph, Instance},
    memory::Memory,
    modules::Modules,
    order::Order,
    stacks::Stacks,
    watch::Watch,
};

/// As many blocks as the simulator keeps resident, so that grids which fill the device stay small.
const RESIDENT_BLOCKS: u64 = 64;
pub(crate) const RESIDENT_THREADS: u64 = 2048;
/// The shared memory of a block: without asking for more, and at most.
pub(crate) const SHARED_BYTES: [u64; 2] = [48 << 10, 227 << 10];
pub(crate) const BLOCK: [u64; 3] = [1024, 1024, 64];
pub(crate) const GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// The least compute capability, times ten, and the one whose PTX is preferred.
pub(crate) const ARCHITECTURE: u32 = 80;
pub(crate) const NAME: &str = "warpsafe simulator";

#[derive(Default)]
pub(crate) struct Device {
    pub(crate) memory: Memory,
    pub(crate) modules: Modules,
    pub(crate) order: Order,
    pub(crate) graphs: FxHashMap<u64, Graph>,
    pub(crate) instances: FxHashMap<u64, Instance>,
    /// By the graph that they make.
    pub(crate) captures: FxHashMap<u64, Capture>,
    /// The arrays, and the texture and surface objects, by their allocations.
    pub(crate) arrays: FxHashMap<u64, Texture>,
    pub(crate) objects: FxHashSet<u64>,
    pub(crate) watch: Watch,
    pub(crate) flags: Flags,
    pub(crate) stacks: Stacks,
    /// The error of a kernel that has crashed, which every later call returns.
    pub(crate) sticky: Option<Code>,
    /// What kernels have printed since the host last waited.
    pub(crate) printed: String,
    /// By a kernel's name, how often it was launched.
    pub(crate) launches: FxHashMap<Arc<str>, u64>,
    /// What the program has set that changes nothing here: by the kind of setting and its number.
    pub(crate) settings: FxHashMap<(&'static str, u64), u64>,
    /// The strings that lie in the program's memory for good.
    pub(crate) strings: FxHashMap<String, u64>,
    /// The driver's contexts, but for the primary one. They all share this device.
    pub(crate) contexts: FxHashSet<u64>,
    pub(crate) is_initialised: bool,
    /// Whether it cannot be checked any further, and ends at its next call.
    pub(crate) is_refused: bool,
    handles: u64,
}

/// For each property: its number as an attribute, its offset and size in `cudaDeviceProp` if it is
/// there, and its value. All others are zero.
type Property = (u64, usize, usize, u64);

impl Device {
    /// A number that stands for a stream, an event or the like, and for nothing else.
    pub(crate) fn handle(&mut self) -> u64 {
        self.handles += 1;
        0x1000_0000 + 16 * self.handles
    }

    /// Whether it has the features of compute capability 9.0.
    pub(crate) fn is_hopper(&self) -> bool {
        self.modules.architecture >= 90
    }

    /// Programs count on one for each block of the largest cluster.
    pub(crate) fn multiprocessors(&self) -> u64 {
        if self.is_hopper() { 16 } else { 4 }
    }

    pub(crate) fn blocks_per_multiprocessor(&self) -> u64 {
        RESIDENT_BLOCKS / self.multiprocessors()
    }

    pub(crate) fn properties(&self) -> [Property; 47] {
        let architecture = u64::from(self.modules.architecture.max(ARCHITECTURE));
        let is_hopper = u64::from(self.is_hopper());
        let (processors, blocks) = (self.multiprocessors(), self.blocks_per_multiprocessor());
        [
            (1, 320, 4, BLOCK[0]), // maxThreadsPerBlock
            (2, 324, 4, BLOCK[0]), // maxThreadsDim
            (3, 328, 4, BLOCK[1]),
            (4, 332, 4, BLOCK[2]),
            (5, 336, 4, GRID[0]), // maxGridSize
            (6, 340, 4, GRID[1]),
            (7, 344, 4, GRID[2]),
            (8, 296, 8, SHARED_BYTES[0]),    // sharedMemPerBlock
            (9, 352, 8, 64 << 10),           // totalConstMem
            (10, 308, 4, 32),                // warpSize
            (11, 312, 8, i32::MAX as u64),   // memPitch
            (12, 304, 4, 64 << 10),          // regsPerBlock
            (13, 0, 0, 1_000_000),           // the clock, in kHz
            (14, 368, 8, 512),               // textureAlignment
            (15, 0, 0, 1),                   // copies overlap kernels
            (16, 384, 4, processors),        // multiProcessorCount
            (19, 392, 4, 1),                 // canMapHostMemory
            (31, 560, 4, 1),                 // concurrentKernels
            (36, 0, 0, 1_000_000),           // the memory's clock
            (37, 592, 4, 256),               // memoryBusWidth
            (38, 596, 4, 1 << 20),           // l2CacheSize
            (39, 604, 4, RESIDENT_THREADS),  // maxThreadsPerMultiProcessor
            (40, 584, 4, 2),                 // asyncEngineCount
            (41, 588, 4, 1),                 // unifiedAddressing
            (51, 376, 8, 32),                // texturePitchAlignment
            (75, 360, 4, architecture / 10), // major
            (76, 364, 4, architecture % 10), // minor
            (78, 608, 4, 1),                 // streamPrioritiesSupported
            (79, 612, 4, 1),                 // globalL1CacheSupported
            (80, 616, 4, 1),                 // localL1CacheSupported
            (81, 624, 8, SHARED_BYTES[1]),   // sharedMemPerMultiprocessor
            (82, 632, 4, 64 << 10),          // regsPerMultiprocessor
            (83, 636, 4, 1),                 // managedMemory
            (87, 0, 0, 2),                   // the ratio of single to double precision
            (89, 656, 4, 1),                 // concurrentManagedAccess
            (90, 660, 4, 1),                 // computePreemptionSupported
            (91, 664, 4, 1),                 // canUseHostPointerForRegisteredMem
            (95, 668, 4, 1),                 // cooperativeLaunch
            (97, 672, 8, SHARED_BYTES[1]),   // sharedMemPerBlockOptin
            (99, 704, 4, 1),                 // hostRegisterSupported
            (106, 688, 4, blocks),           // maxBlocksPerMultiProcessor
            (108, 600, 4, 1 << 19),          // persistingL2CacheMaxSize
            (109, 692, 4, 1 << 27),          // accessPolicyMaxWindowSize
            (113, 712, 4, 1),                // hostRegisterReadOnlySupported
            (115, 720, 4, 1),                // memoryPoolsSupported
            (120, 748, 4, is_hopper),        // clusterLaunch
            (127, 0, 0, is_hopper),          // tensor maps
        ]
    }
}
