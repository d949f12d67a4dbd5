//! Turns a finished trace into a verified, optimised kernel.

use std::iter;

use super::{Hints, Tracer, grid::GRID_WORDS, loops::Poll, print::LOG, tracer::Input};
use crate::{
    Result,
    ir::{Array, Inst, Kernel, Op, SiteId, Space, Storage, analysis, passes},
};

impl Tracer {
    pub(crate) fn finish(mut self, name: &'static str, hints: Hints) -> Result<Kernel> {
        if let Some(error) = self.error {
            return Err(error);
        }
        self.leave_grid();
        self.drop_needless_polls(hints.of_library);
        let (sites, mut buffers) = (self.sites(), self.bindings.buffer_count());
        let [syncs_grid, _] = [GRID_WORDS, LOG].map(|it| self.place_hidden(&it, &mut buffers));
        let mut code = self.code;
        let prologue = code.inputs.iter().map(|&(input, dst)| Inst {
            op: match input {
                Input::Argument(index) => Op::Argument { dst, index },
                Input::Special(which) => Op::Special { dst, which },
            },
            site: SiteId(0),
        });
        code.blocks[0].insts.splice(0..0, prologue);
        for array in code.arrays.iter_mut().filter(|array| array.name.is_empty()) {
            array.name = match array.storage.space() {
                Space::Shared => "shared array",
                _ => "array",
            }
            .into();
        }
        let mut kernel = Kernel::new(name, self.target.block_size);
        (kernel.scalars, kernel.buffers) = (self.bindings.scalar_types().to_vec(), buffers);
        (kernel.registers, kernel.arrays) = (code.registers, code.arrays);
        (kernel.blocks, kernel.sites) = (code.blocks, sites);
        // A library's kernel waits only for blocks that have started.
        kernel.of_library = hints.of_library && !syncs_grid;
        (kernel.syncs_grid, kernel.occupancy) = (syncs_grid, hints.occupancy);
        kernel.exempt_shared_bytes = self.exempt_shared_bytes;
        kernel.aligned_barriers = hints.of_library;
        kernel.verify()?;
        // A library says how its loops are to be unrolled, and a CPU overlaps loads by itself.
        let batches = !hints.of_library && !self.target.takes_turns;
        passes::unroll(&mut kernel, code.short_loops, batches);
        if self.target.reshapes && batches {
            passes::overlap_gathers(&mut kernel, &self.bindings.lengths());
        }
        passes::optimize(&mut kernel, self.target.reshapes);
        if self.target.reshapes && batches {
            passes::take_shortcuts(&mut kernel);
        }
        // A checker follows undefined values by itself, and has done so in a library's kernels.
        if self.target.reshapes && !hints.of_library {
            passes::guard_shuffles(&mut kernel, &self.raw_shuffles, self.target.warp_size);
        }
        passes::guard_matrices(&mut kernel);
        kernel.verify()?;
        Ok(kernel)
    }

    /// Makes a buffer that the user does not pass the next argument, and says whether the kernel has it.
    fn place_hidden(&mut self, storage: &Storage, buffers: &mut u32) -> bool {
        let array = self.code.arrays.iter_mut().find(|array| array.storage == *storage);
        let Some(Array { storage: Storage::Global { argument, .. }, .. }) = array else {
            return false;
        };
        (*argument, *buffers) = (*buffers, *buffers + 1);
        true
    }

    /// A fault can prolong a loop only through memory or another lane. A loop whose end depends
    /// on neither needs no poll. Nor does a library's counted loop, which keeps to its memory whatever it has read.
    fn drop_needless_polls(&mut self, of_library: bool) {
        if self.polls.is_empty() {
            return;
        }
        let loaded = analysis::loaded(&self.code.blocks, self.code.registers.len(), iter::empty());
        for Poll { latch, deciders, is_counted } in std::mem::take(&mut self.polls) {
            if (of_library && is_counted)
                || !self.conditions[deciders].iter().any(|reg| loaded[reg.0 as usize])
            {
                self.code.blocks[latch.0 as usize].insts.pop_if(|inst| inst.op == Op::Poll);
            }
        }
    }
}
