//! Parameters, which are held in registers as 64-bit words, so that a pointer keeps its origin.

use warpsafe_core::ir::{BinaryOp::*, InstBuilder, Op, Operand, Type};

use super::{
    Lowering, Outcome,
    builder::{long, word},
    memory::pending,
    operands::Bound,
    refuse,
};
use crate::syntax::{Item, Space};

impl Lowering<'_> {
    /// Where `size` bytes at `offset` of a parameter lie: the word, and the first bit in it.
    fn locate(&self, parameter: &Bound, offset: u64, size: u32) -> Outcome<(usize, u32)> {
        let (start, len) = match *parameter {
            Bound::Argument(index) => {
                (self.entry.parameters[index].offset, self.entry.parameters[index].size)
            }
            Bound::Words(ref words, _) => (0, words.len() * 8),
            _ => (0, 0),
        };
        let byte = start.wrapping_add(offset as usize);
        if offset.saturating_add(size.into()) > len as u64 || byte % 8 + size as usize > 8 {
            return refuse("it reaches outside its parameter, or is misaligned");
        }
        Ok((byte / 8, byte as u32 % 8 * 8))
    }

    pub(super) fn load_parameter(
        &mut self,
        parameter: &Bound,
        offset: u64,
        ty: Type,
    ) -> Outcome<Operand> {
        let (index, shift) = self.locate(parameter, offset, ty.size())?;
        let whole = match parameter {
            Bound::Words(words, _) => words[index].into(),
            _ => self.argument_word(index),
        };
        let low = if shift == 0 { whole } else { self.binary(Shr, whole, word(shift)) };
        Ok(self.resize(low, ty))
    }

    fn argument_word(&mut self, index: usize) -> Operand {
        let dst = self.register(Type::U64);
        self.emit(Op::Argument { dst, index: index as u32 });
        let buffer = self.setup.pointers.iter().find(|pointer| pointer.0 == index * 8);
        let buffer =
            buffer.map(|pointer| pointer.1).filter(|&buffer| buffer < self.setup.buffers.len());
        self.objects.seeds.extend(buffer.map(|buffer| (dst, self.module.variables.len() + buffer)));
        dst.into()
    }

    pub(super) fn store_parameter(
        &mut self,
        parameter: &Bound,
        offset: u64,
        value: Operand,
    ) -> Outcome {
        let Bound::Words(words, _) = parameter else {
            return refuse("a kernel's parameter is read-only");
        };
        let ty = self.type_of(value).unsigned();
        let ((index, shift), bits) =
            (self.locate(parameter, offset, ty.size())?, self.bitcast(value, ty));
        let mut whole = self.cast(bits, Type::U64);
        if ty != Type::U64 {
            let others = self.binary(And, words[index].into(), long(!(ty.mask() << shift)));
            whole = self.binary(Shl, whole, word(shift));
            whole = self.binary(Or, others, whole);
        }
        self.assign(words[index], whole);
        Ok(())
    }

    /// The address of a parameter, which is that of a copy in local memory.
    pub(super) fn spill(&mut self, parameter: &Bound) -> Outcome<Operand> {
        let (&(Bound::Argument(item) | Bound::Words(_, item)), body) =
            (parameter, self.frame().body.clone())
        else {
            return refuse("it has no address");
        };
        let function = &self.module.syntax.functions[self.frame().function];
        let (results, all) =
            (function.results.len(), function.results.len() + function.parameters.len());
        let (Item::Declared(declaration), true) =
            (&body.items[item], (results..all).contains(&item))
        else {
            return refuse("only a function's own parameters have addresses");
        };
        let address = self.address_of_item(item)?;
        let is_aligned =
            |ty: &Type| (declaration.align | declaration.bytes) % u64::from(ty.size()) == 0;
        let ty = [Type::U64, Type::U32, Type::U16].into_iter().find(is_aligned).unwrap_or(Type::U8);

        // An address may be taken more than once, and the function may have changed its copy.
        let (block, guard) = (
            std::mem::replace(&mut self.code.block, self.frames[self.frames.len() - 1].entry),
            self.guard.take(),
        );
        if self.frame_mut().spilled.insert(item) {
            let start = self.address_of_item(item)?;
            for offset in (0..declaration.bytes).step_by(ty.size() as usize) {
                let value = self.load_parameter(parameter, offset, ty)?;
                self.emit(Op::Store {
                    at: pending(Some(Space::Local), start, offset),
                    values: [value].into(),
                });
            }
        }
        (self.code.block, self.guard) = (block, guard);
        Ok(address)
    }
}
