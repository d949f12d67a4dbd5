//! The lengths at which the algorithms change their behaviour, for tests.

use warpsafe::prelude::*;

use crate::tuning;

/// The elements of a run, a row, a round, a stream, a thread, a warp and a tile of every algorithm,
/// for elements of this size, from small to large.
#[doc(hidden)]
pub fn tile_sizes<B: Backend>(device: &Device<B>, element_bytes: usize) -> Vec<usize> {
    let mut sizes = vec![device.capabilities().warp_size as usize];
    for tuning in tuning::ALL {
        let brief = tuning.brief(device.capabilities(), element_bytes).map(|(tiling, _)| tiling);
        for tiling in brief.into_iter().chain([tuning.tiling(device.capabilities(), element_bytes)])
        {
            let lanes = tiling.lanes(device);
            let runs_of_lane = [1, tiling.rows, tiling.rounds, tiling.rows * tiling.rounds];
            for runs in runs_of_lane {
                sizes.extend([runs * tiling.run, runs * tiling.run * lanes]);
            }
            sizes.extend([tiling.threads, tiling.size()]);
        }
    }
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}
