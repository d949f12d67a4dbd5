//! Turns a tuning into a tiling, by the shape that the backend prefers and the input's length.

use warpsafe::backend::{Capabilities, TileShape};

use crate::{
    tile::{Phase, Tiling},
    tuning::{
        Budget, CORE_AHEAD, CORE_LINE, FEWEST_STAGED, LINE, LOADED_LINE, RESERVED_SHARED, Tuning,
    },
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
        let tiling =
            Tiling { ahead: 0, idle_ahead: 0, ..self.fitted(budget, device, element_bytes) };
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
        let Budget { mut threads, thread, blocks: occupancy, .. } = budget;
        let [round, run] = [budget.round, budget.run].map(|it| it.min(device.held_bytes));
        let thread = if thread == budget.round { round } else { thread };
        let (lanes, room) = (device.warp_size as usize, device.limits.shared_bytes as usize);
        // One warp scans the totals of all.
        threads = threads.min(lanes * lanes).min(1 << device.limits.block_threads.ilog2());
        let least = if self.packed { 2 } else { 4 };
        let of_run = (run / bytes.max(if self.packed { 1 } else { least })).max(1);
        let (exact, bytes) = (bytes.max(1), bytes.max(least));
        let [mut of_thread, mut of_round] = [thread, round]
            .map(|all| (all / bytes).max(of_run) | usize::from(self.odd && threads > 1));
        let run = 1 << of_run.ilog2();
        if self.staged {
            // Two blocks should share a multiprocessor. Each also keeps up to two elements for a thread.
            let (fixed, each) =
                (2 * bytes + self.beside[0] * warp::SIZE / lanes, bytes + self.beside[1]);
            let share =
                if device.holds_two_full_blocks { room - RESERVED_SHARED } else { room / 2 };
            while threads > lanes && threads * (fixed + of_thread * each) > share {
                let most =
                    (share.saturating_sub(RESERVED_SHARED) / threads).saturating_sub(fixed) / each;
                let step = if of_round < of_thread { of_round } else { run };
                let most = if self.odd { most.saturating_sub(1) | 1 } else { most / step * step };
                // Registers then limit the blocks, and a tile should get the larger part of its share.
                let is_crowded = device.holds_two_full_blocks && fixed > most * each;
                match most >= FEWEST_STAGED && !is_crowded {
                    true => (of_thread, of_round) = (most, of_round.min(most)),
                    false => threads = (threads / 2).next_multiple_of(lanes),
                }
            }
            if threads * (of_thread + 2) * bytes > room {
                threads = 1;
            }
        }
        let rows = of_round / run;
        let rounds = of_thread / (rows * run);
        let streams = self.streams.min(1 << (rows | rounds).trailing_zeros());
        let line = if device.awaits_prefetches { LOADED_LINE } else { LINE };
        let (ahead, line) = match threads {
            1 => (CORE_AHEAD / exact, CORE_LINE / exact),
            _ => (self.ahead * device.processors as usize / bytes, line / bytes),
        };
        Tiling {
            threads,
            rounds,
            rows,
            run,
            streams: if threads == 1 { streams } else { 1 },
            occupancy,
            in_place: false,
            phase: Phase::Whole,
            room,
            ahead: if device.prefetches && !device.awaits_prefetches { ahead } else { 0 },
            idle_ahead: if device.awaits_prefetches { ahead } else { 0 },
            line: line.max(1),
        }
    }
}
