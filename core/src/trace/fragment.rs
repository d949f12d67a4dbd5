//! A closure from the host, traced on its own.
//!
//! A closure runs at every launch, and is traced unless its [outline](super::outline) is known. Its
//! code is part of the key of the program cache, and a kernel inlines that very code, so a closure that
//! changes its mind can never run a stale program.

use std::{
    hash::{Hash, Hasher},
    mem,
};

use rustc_hash::FxHasher;

use super::{
    Mode, Node, Target, Tracer,
    sites::{ENTRY, Origin},
    tracer::Code,
};
use crate::{
    ir::{
        Array, ArrayId, BinaryOp, BlockId, Inst, InstBuilder, Op, Operand, Reg, SiteId, Storage,
        Terminator, Type, passes::ShortLoop,
    },
    layout::Layout,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fragment {
    code: Code,
    /// The numbers of the parameters, in order.
    pub(crate) parameters: Vec<Reg>,
    /// The numbers of the result.
    results: Vec<Operand>,
    /// The last block, unless the closure never returns.
    end: Option<BlockId>,
    /// Of its lines and size, which nearly always tell it from others. Equality compares all its code.
    hash: u64,
}

impl Hash for Fragment {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Fragment {
    /// Forgets its closure, and starts the trace of another in the same storage.
    pub(crate) fn start(&mut self, tracer: &mut Tracer, target: Target, mode: Mode) {
        self.parameters.clear();
        self.results.clear();
        mem::swap(&mut self.code, &mut tracer.code);
        tracer.restart(target);
        tracer.outline.restart(mode);
        tracer.captures = true;
    }

    /// How many of its instructions `count` before any pass, each given with the type of its result.
    pub(crate) fn weigh(&self, count: fn(&Op, Option<Type>) -> bool) -> usize {
        let insts = self.code.blocks.iter().flat_map(|block| &block.insts);
        let result = |op: &Op| op.results().first().map(|reg| self.code.registers[reg.0 as usize]);
        insts.filter(|inst| count(&inst.op, result(&inst.op))).count()
    }

    /// The operation, if it only applies one to its two parameters, in either order.
    pub(crate) fn operation(&self) -> Option<BinaryOp> {
        let ([block], &[a, b]) = (&self.code.blocks[..], &self.parameters[..]) else { return None };
        let [Inst { op: Op::Binary { dst, op, lhs, rhs }, .. }] = block.insts[..] else {
            return None;
        };
        let takes_both = [[a, b], [b, a]].iter().any(|it| it.map(Operand::Reg) == [lhs, rhs]);
        (takes_both && self.results == [Operand::Reg(dst)]).then_some(op)
    }

    /// Takes the code of a closure that has just returned `result`.
    pub(crate) fn finish(&mut self, tracer: &mut Tracer, result: &Node, layout: &Layout) {
        let result = tracer.value(result);
        tracer.each_leaf(&result, layout, 0, &mut |_, operand| self.results.push(operand));
        mem::swap(&mut self.code, &mut tracer.code);
        self.end = tracer.current;
        let mut state = FxHasher::with_seed(self.code.registers.len());
        self.code.sites.iter().for_each(|site| site.loc.hash(&mut state));
        self.hash = state.finish();
    }
}

impl Tracer {
    /// Inlines a closure, given the numbers of its arguments.
    pub(crate) fn call(
        &mut self,
        closure: &Fragment,
        arguments: &[Operand],
        result: &'static Layout,
    ) -> Node {
        let Fragment { code, parameters, results, end, .. } = closure;
        if !self.spend(code.registers.len()) {
            return Node::Never;
        }
        let mut registers: Vec<Reg> = code.registers.iter().map(|&ty| self.register(ty)).collect();
        for &(input, reg) in &code.inputs {
            registers[reg.0 as usize] = self.input(input, code.registers[reg.0 as usize]);
        }
        let rename = |operand: &mut Operand| {
            if let Operand::Reg(reg) = operand {
                *reg = registers[reg.0 as usize];
            }
        };
        let arrays: Vec<ArrayId> = code.arrays.iter().map(|array| self.adopt(array)).collect();
        // Calls from one line share their sites, so that their accesses can be merged.
        let (call, mut sites) = (self.site(), Vec::<SiteId>::new());
        for own in &code.sites {
            let caller = Some(own.caller.map_or(call, |caller| sites[caller.0 as usize]));
            let has_line = own.loc.0 != ENTRY.0;
            sites.push(if has_line { self.intern(Origin { caller, ..*own }) } else { call });
        }
        let site = |id: SiteId| sites[id.0 as usize];
        for (parameter, &src) in parameters.iter().zip(arguments) {
            self.emit(Op::Move { dst: registers[parameter.0 as usize], src });
        }

        // Nothing jumps to the closure's first block, so its code joins the open one.
        let Some(open) = self.current else { return Node::Never };
        let before = self.code.blocks.len() as u32 - 1;
        let block_id = |id: BlockId| if id.0 == 0 { open } else { BlockId(before + id.0) };
        for (index, block) in code.blocks.iter().enumerate() {
            let id = if index == 0 { open } else { self.open_block() };
            let copy = &mut self.code.blocks[id.0 as usize];
            copy.insts.extend(block.insts.iter().map(|inst| {
                let mut op = inst.op.clone();
                op.rename(|reg| registers[reg.0 as usize]);
                if let Some(at) = op.address_mut() {
                    at.array = arrays[at.array.0 as usize];
                }
                Inst { op, site: site(inst.site) }
            }));
            copy.site = site(block.site);
            copy.terminator = block.terminator;
            copy.terminator.retarget(block_id);
            if let Terminator::Branch { condition, .. } = &mut copy.terminator {
                rename(condition);
                self.conditions.extend(condition.reg());
            }
        }
        for &ShortLoop { header, latch, counter, mut step, mut last } in &code.short_loops {
            [&mut step, &mut last].into_iter().for_each(rename);
            let (header, latch, counter) =
                (block_id(header), block_id(latch), registers[counter.0 as usize]);
            self.code.short_loops.push(ShortLoop { header, latch, counter, step, last });
        }
        self.current = end.map(block_id);

        let mut results = results.clone();
        results.iter_mut().for_each(rename);
        self.value_of(result, &results)
    }

    /// A closure's array as one of the kernel's. Only the kernel knows whether a buffer is written.
    fn adopt(&mut self, array: &Array) -> ArrayId {
        let current = match array.storage {
            Storage::Global { argument, .. } => self.bindings.array(argument),
            _ => None,
        };
        self.array(current.unwrap_or_else(|| array.clone()))
    }
}
