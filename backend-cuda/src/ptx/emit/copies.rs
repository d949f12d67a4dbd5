//! Asynchronous copies. The IR has each as a load and a store of what that gave, which here become one
//! instruction.

use warpsafe_core::ir::{Address, Foreign, Op, Operand, Reg};

use super::{Emitter, address::Place, registers::Class};

/// The load of the copy that comes next.
pub(super) struct Source {
    place: Place,
    /// What stands for its bytes.
    registers: Vec<Reg>,
    condition: Operand,
}

impl Emitter<'_> {
    /// Translates an instruction if it is a part of a copy that the GPU has, and says whether it has.
    pub(super) fn async_copy(&mut self, op: &Op) -> bool {
        match (op, op.foreign()) {
            _ if !self.target.has_async_copies() => return false,
            (&Op::LoadForCopy { ref dsts, at, condition }, _) => {
                self.copied =
                    Some(Source { place: self.place(at), registers: dsts.to_vec(), condition });
            }
            (_, Some(Foreign::AsyncStore { at, values })) => return self.start_copy(*at, values),
            (_, Some(Foreign::AsyncCommit)) => put!(self, "cp.async.commit_group"),
            (_, Some(Foreign::AsyncWait { pending })) => {
                put!(self, "cp.async.wait_group {pending}")
            }
            _ => return false,
        }
        true
    }

    fn start_copy(&mut self, to: Address, values: &[Operand]) -> bool {
        let bytes = values.len() as u32 * self.kernel.type_of(values[0]).size();
        let is_stored = |it: &Source| {
            it.registers.iter().map(|&reg| Operand::Reg(reg)).eq(values.iter().copied())
        };
        let Some(Source { place: from, condition, .. }) =
            self.copied.take().filter(|it| bytes >= 4 && is_stored(it))
        else {
            return false;
        };
        // Only the widest copy can pass by the nearest cache, which would hold it in vain.
        let (cache, to) = (if bytes == 16 { "cg" } else { "ca" }, self.place(to));
        if condition.bits() == Some(1) {
            put!(self, "cp.async.{cache}.shared.global {to}, {from}, {bytes}");
        } else {
            let condition = self.value(condition);
            let present =
                self.compute(Class::Word, "selp.u32", format_args!("{bytes}, 0, {condition}"));
            put!(self, "cp.async.{cache}.shared.global {to}, {from}, {bytes}, {present}");
        }
        true
    }
}
