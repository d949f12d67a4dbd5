//! The tile of each algorithm, by the shape that the backend prefers.

use warpsafe::{backend::TileShape, prelude::*};

use crate::tile::Tiling;

/// A tiling in bytes, which serves elements of any size.
#[derive(Clone, Copy)]
struct Budget {
    threads: usize,
    /// The bytes of one thread, of one round, and of one run.
    bytes: [usize; 3],
    /// The blocks to keep on a multiprocessor, or 0 for any number.
    occupancy: u32,
}

/// An algorithm's budgets.
pub(crate) struct Tuning {
    wide: Budget,
    deep: Budget,
}

const KIB: usize = 1024;

pub(crate) const TRANSFER: Tuning = Tuning {
    wide: Budget { threads: 256, bytes: [32, 32, 16], occupancy: 0 },
    deep: Budget { threads: 1, bytes: [16 * KIB, 32, 32], occupancy: 0 },
};

pub(crate) const REDUCE: Tuning = Tuning {
    wide: Budget { threads: 512, bytes: [128, 128, 16], occupancy: 0 },
    deep: Budget { threads: 1, bytes: [128 * KIB, 256, 256], occupancy: 0 },
};

pub(crate) const SCAN: Tuning = Tuning {
    wide: Budget { threads: 256, bytes: [352, 352, 16], occupancy: 2 },
    deep: Budget { threads: 1, bytes: [64 * KIB, 64, 16], occupancy: 0 },
};

/// A run is one element, so that a ballot ranks a row.
pub(crate) const SELECT: Tuning = Tuning {
    wide: Budget { threads: 512, bytes: [192, 192, 0], occupancy: 2 },
    deep: Budget { threads: 1, bytes: [64 * KIB, 32, 0], occupancy: 0 },
};

pub(crate) const HISTOGRAM: Tuning = Tuning {
    wide: Budget { threads: 512, bytes: [1024, 64, 16], occupancy: 0 },
    deep: Budget { threads: 1, bytes: [256 * KIB, 16, 16], occupancy: 0 },
};

/// Here an element is a key with its value. A run is one element, which keeps ranking stable.
pub(crate) const SORT_PASS: Tuning = Tuning {
    wide: Budget { threads: 256, bytes: [160, 160, 0], occupancy: 3 },
    deep: Budget { threads: 1, bytes: [192 * KIB, 32, 0], occupancy: 0 },
};

/// A pass that carries values needs more registers for a tile of the same length.
pub(crate) const SORT_PAIRS_PASS: Tuning = Tuning {
    wide: Budget { threads: 256, bytes: [320, 320, 0], occupancy: 2 },
    deep: SORT_PASS.deep,
};

/// A run is one element, and a round has at most 32.
pub(crate) const SEGMENTS: Tuning = Tuning {
    wide: Budget { threads: 256, bytes: [128, 128, 0], occupancy: 6 },
    deep: Budget { threads: 1, bytes: [32 * KIB, 32, 0], occupancy: 0 },
};

/// A tile is long, since its block ends by emptying a table.
pub(crate) const SCATTER: Tuning = Tuning {
    wide: Budget { threads: 256, bytes: [512, 32, 0], occupancy: 4 },
    deep: Budget { threads: 1, bytes: [256 * KIB, 16, 0], occupancy: 0 },
};

pub(crate) const BINNING: Tuning = Tuning {
    wide: Budget { threads: 512, bytes: [64, 64, 0], occupancy: 2 },
    deep: Budget { threads: 1, bytes: [64 * KIB, 16, 0], occupancy: 0 },
};

/// A thread merges its elements one after the other.
pub(crate) const MERGE: Tuning = Tuning {
    wide: Budget { threads: 256, bytes: [32, 0, 0], occupancy: 0 },
    deep: Budget { threads: 1, bytes: [16 * KIB, 0, 0], occupancy: 0 },
};

impl Tuning {
    pub(crate) fn tiling<B: Backend>(&self, device: &Device<B>, element_bytes: usize) -> Tiling {
        let Budget { threads, bytes, occupancy } = match device.capabilities().tile_shape {
            TileShape::Deep => self.deep,
            _ => self.wide,
        };
        // A narrow element still takes a whole register.
        let [of_thread, of_round, of_run] =
            bytes.map(|bytes| (bytes / element_bytes.max(4)).max(1));
        let run = 1 << of_run.ilog2();
        let rows = of_round / run;
        Tiling { threads, rounds: of_thread / (rows * run), rows, run, occupancy }
    }
}
