//! Turns a finished trace into a verified, optimised kernel.

use super::{Tracer, tracer::Input, unroll};
use crate::{
    Result,
    ir::{Inst, Kernel, Op, Reg, SiteId, Space, passes},
    launch::Hints,
};

impl Tracer {
    pub(crate) fn finish(mut self, name: &'static str, hints: Hints) -> Result<Kernel> {
        if let Some(error) = self.error {
            return Err(error);
        }
        self.drop_needless_polls();
        let (sites, buffers) = (self.sites(), self.place_log());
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
        let mut kernel = Kernel {
            name: name.into(),
            block_size: self.target.block_size,
            scalars: self.bindings.scalar_types().to_vec(),
            buffers,
            registers: code.registers,
            arrays: code.arrays,
            blocks: code.blocks,
            sites,
            schedule_tested: hints.schedule_tested,
            occupancy: hints.occupancy,
            language: crate::ir::Language::Rust,
        };
        kernel.verify()?;
        unroll::run(&mut kernel, code.short_loops);
        passes::optimize(&mut kernel, self.target.reshapes);
        kernel.verify()?;
        Ok(kernel)
    }

    /// A fault can prolong a loop only through memory or another lane. A loop that neither
    /// steers needs no poll.
    fn drop_needless_polls(&mut self) {
        if self.polls.is_empty() {
            return;
        }
        let mut readers: Vec<Vec<Reg>> = vec![Vec::new(); self.code.registers.len()];
        let mut pending: Vec<Reg> = Vec::new();
        for Inst { op, .. } in self.code.blocks.iter().flat_map(|block| &block.insts) {
            if op.is_pure() {
                op.visit_operands(|operand| {
                    if let Some(reg) = operand.reg() {
                        readers[reg.0 as usize].extend(op.results());
                    }
                });
            } else {
                pending.extend(op.results());
            }
        }
        let mut foreign = vec![false; readers.len()];
        while let Some(reg) = pending.pop() {
            foreign[reg.0 as usize] = true;
            pending.append(&mut readers[reg.0 as usize]);
        }
        for (latch, deciders) in std::mem::take(&mut self.polls) {
            if !self.conditions[deciders].iter().any(|reg| foreign[reg.0 as usize]) {
                self.code.blocks[latch.0 as usize].insts.pop_if(|inst| inst.op == Op::Poll);
            }
        }
    }
}
