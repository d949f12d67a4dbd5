//! Makes a stretch of code's checks all at once, before its first load.
//!
//! A check is a branch, and ptxas lets no load overlap another across one. So the conditions of a
//! stretch are computed at its start, and one branch leads to a copy that has the checks in their
//! places. Only a thread that will fault gets there, and it does just what it would have done. The
//! stretch itself is left with no check, as the same code in CUDA C++ would be.

use std::collections::{BTreeSet, HashMap, VecDeque};

use warpsafe_core::{
    Result,
    ir::{BlockId, Op, Operand, Terminator, Type},
};

use super::{
    Emitter,
    registers::{Class, Value},
    stretches::{Position, Stretch},
};
use crate::ptx::Parameters;

impl Emitter<'_> {
    /// Branches to the stretch's copy if the thread will get to a check that fails.
    pub(super) fn preflight(
        &mut self,
        stretch: &Stretch,
        number: impl Fn(Position) -> u64,
    ) -> Result<()> {
        let kernel = self.kernel;
        // Whether the thread gets to each later block. None stands for a sure yes.
        let mut reached = HashMap::<usize, Option<Value>>::new();
        let mut faults = VecDeque::new();
        for id in stretch.start.0..=stretch.end.0 {
            let here = reached.remove(&id).flatten().filter(|_| !reached.is_empty());
            for &at in stretch.early.iter().filter(|at| at.0 == id && !stretch.implied.contains(at))
            {
                let inst = &kernel.blocks[id].insts[at.1];
                match inst.op {
                    Op::Check { ok, .. } => {
                        let failed = self.literal(ok, false);
                        faults.push_back(self.combine("and", here, failed));
                    }
                    _ => self.inst(inst, number(at))?,
                }
            }
            let edges = match kernel.blocks[id].terminator {
                _ if id == stretch.end.0 => Vec::new(),
                Terminator::Branch { condition, yes, no } => [(yes, true), (no, false)]
                    .map(|(to, holds)| {
                        let taken = self.literal(condition, holds);
                        (to, Some(self.combine("and", here, taken)))
                    })
                    .into(),
                other => other.successors().into_iter().map(|to| (to, here)).collect(),
            };
            for (BlockId(to), taken) in edges {
                let earlier = reached.get(&(to as usize)).copied().flatten();
                reached.insert(to as usize, taken.map(|taken| self.combine("or", earlier, taken)));
            }
        }
        // A tree, because the first load waits for all of this.
        while let Some(first) = faults.pop_front() {
            match faults.pop_front() {
                Some(second) => faults.push_back(self.combine("or", Some(first), second)),
                None => put!(self, "@{first} bra $copy{}_{}", number(stretch.end), stretch.start.0),
            }
        }
        Ok(())
    }

    /// Whether a `Bool` has this value.
    fn literal(&mut self, condition: Operand, holds: bool) -> Value {
        let condition = self.value(condition);
        if holds { condition } else { self.compute(Class::Predicate, "not.pred", condition) }
    }

    fn combine(&mut self, op: &str, first: Option<Value>, second: Value) -> Value {
        let Some(first) = first else { return second };
        self.compute(Class::Predicate, format_args!("{op}.pred"), format_args!("{first}, {second}"))
    }

    /// A stretch with its checks. One of them fails, so no thread gets to its end.
    pub(super) fn faulting_copy(
        &mut self,
        stretch: &Stretch,
        number: impl Fn(Position) -> u64,
    ) -> Result<()> {
        let (kernel, Stretch { start, end, .. }) = (self.kernel, stretch);
        let (prefix, mut beyond) = (format!("$copy{}_", number(*end)), Vec::new());
        for id in start.0..=end.0 {
            self.label(format_args!("{prefix}{id}"));
            if id == start.0 {
                if self.upstream.precedes_test(*start) {
                    self.exit_if_spoiled();
                }
                self.disguise_inputs(stretch);
            }
            for (at, inst) in (0..).map(|index| (id, index)).zip(&kernel.blocks[id].insts) {
                if (*start..=*end).contains(&at) {
                    self.inst(inst, number(at))?;
                }
            }
            if id < end.0 {
                self.terminator(id, &prefix);
                beyond.extend(kernel.blocks[id].terminator.successors());
            }
        }
        beyond.retain(|to| to.0 as usize > end.0);
        beyond.sort();
        beyond.dedup();
        beyond.iter().for_each(|to| self.label(format_args!("{prefix}{}", to.0)));
        put!(self, "exit");
        Ok(())
    }

    /// Rewrites the integers that the early instructions start from with their own values, in a
    /// way that ptxas cannot see through. The copy then computes everything again. Otherwise the
    /// stretch would have to keep each result for it, which takes registers and predicates.
    fn disguise_inputs(&mut self, stretch: &Stretch) {
        let kernel = self.kernel;
        let ops = || stretch.early.iter().map(|&(id, index)| &kernel.blocks[id].insts[index].op);
        let mut inputs = BTreeSet::new();
        for op in ops().filter(|op| op.is_pure()) {
            op.visit_operands(|operand| inputs.extend(operand.reg()));
        }
        ops().flat_map(Op::results).for_each(|reg| _ = inputs.remove(reg));

        // A slot's bit, with its lowest set bit cleared.
        let bit = self.parameter(Parameters::SLOT_BIT);
        let below = self.compute(Class::Double, "sub.u64", format_args!("{bit}, 1"));
        let zero = self.compute(Class::Double, "and.b64", format_args!("{bit}, {below}"));
        let word = self.compute(Class::Word, "cvt.u32.u64", zero);
        for reg in inputs {
            match self.result(reg) {
                (Type::U64 | Type::I64, it) => put!(self, "xor.b64 {it}, {it}, {zero}"),
                (Type::U32 | Type::I32, it) => put!(self, "xor.b32 {it}, {it}, {word}"),
                _ => {}
            }
        }
    }
}
