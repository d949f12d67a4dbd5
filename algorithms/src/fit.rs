//! Turns a tuning into a tiling, by the shape that the backend prefers and the input's length.

use warpsafe::backend::{Capabilities, TileShape};

use crate::{
    tile::Tiling,
    tuning::{Budget, CORE_AHEAD, CORE_LINE, LINE, Tuning},
    warp,
};

impl Tuning {
    /// The tiling for a long input.
    pub(crate) fn tiling(&self, device: &Capabilities, element_bytes: usize) -> Tiling {
        match device.tile_shape {
            TileShape::Deep => self.fitted(self.deep, device, element_bytes),
            _ => self.fitted(self.wide, device, element_bytes),
        }
    }

    /// The tiling for a short input, and the greatest length that is short.
    pub(crate) fn brief(
        &self,
        device: &Capabilities,
        element_bytes: usize,
    ) -> Option<(Tiling, usize)> {
        let (budget, tiles) = self.brief.filter(|_| device.tile_shape != TileShape::Deep)?;
        let tiling = Tiling { ahead: 0, ..self.fitted(budget, device, element_bytes) };
        Some((tiling, tiling.size() * (tiles * device.processors as usize).max(1)))
    }

    /// The tiling for `len` elements.
    pub(crate) fn tiling_for(
        &self,
        device: &Capabilities,
        element_bytes: usize,
        len: usize,
    ) -> Tiling {
        match self.brief(device, element_bytes) {
            Some((brief, longest)) if len <= longest => brief,
            _ => self.tiling(device, element_bytes),
        }
    }

    fn fitted(&self, budget: Budget, device: &Capabilities, bytes: usize) -> Tiling {
        let Budget { mut threads, thread, round, run, blocks: occupancy } = budget;
        // A wide block's thread has a register for each element.
        let least = if self.packed && threads == 1 { 2 } else { 4 };
        let of_run = (run / bytes.max(if self.packed { 1 } else { least })).max(1);
        let bytes = bytes.max(least);
        let [of_thread, of_round] = [thread, round]
            .map(|all| (all / bytes).max(of_run) | usize::from(self.odd && threads > 1));
        if self.staged {
            // Beside its tile, a kernel keeps up to two elements for each thread, and counters.
            let (room, each) = (device.limits.shared_bytes as usize, (of_thread + 2) * bytes);
            while threads > warp::SIZE && threads * each > room / 2 {
                threads = (threads / 2).next_multiple_of(warp::SIZE);
            }
            if threads * each > room {
                threads = 1;
            }
        }
        let run = 1 << of_run.ilog2();
        let rows = of_round / run;
        let rounds = of_thread / (rows * run);
        let streams = self.streams.min(1 << (rows | rounds).trailing_zeros());
        let (ahead, line) = match threads {
            1 => (CORE_AHEAD, CORE_LINE),
            _ => (self.ahead * device.processors as usize, LINE),
        };
        Tiling {
            threads,
            rounds,
            rows,
            run,
            streams: if threads == 1 { streams } else { 1 },
            occupancy,
            in_place: false,
            ahead: if device.prefetches { ahead / bytes } else { 0 },
            line: (line / bytes).max(1),
        }
    }
}
