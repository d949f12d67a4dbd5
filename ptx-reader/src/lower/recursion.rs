//! Recursive calls. One saves the registers of the inlined copy in local memory, and jumps to its
//! start. The copy's end then goes back to whichever call was the last.

use warpsafe_core::ir::{
    Address, Array, ArrayId, BinaryOp, BlockId, CheckKind, Comparison, InstBuilder, Op, Operand,
    Reg, SiteId, Storage, Terminator, Type,
};

use super::{
    Lowering, Outcome,
    builder::long,
    calls::{Words, word_count},
};

/// The recursive calls that a thread may have under way.
pub(super) const MAX_LEVELS: u64 = 128;

/// A recursive call. Its code is emitted when all the copy's registers are known.
pub(super) struct Reentry {
    /// The block that ends with the call, and the one after it.
    call: BlockId,
    after: BlockId,
    site: SiteId,
    arguments: Words,
    results: Vec<Reg>,
}

impl Lowering<'_> {
    pub(super) fn reenter(&mut self, frame: usize, words: &[Operand]) -> Words {
        let has_room = self.compare(Comparison::Lt, self.level.into(), long(MAX_LEVELS));
        let overflow = format!("the stack overflows: recursion is deeper than {MAX_LEVELS} calls");
        self.check(has_room, CheckKind::Assertion(overflow.into()), long(0));
        self.reentered.extend(self.frames[frame..].iter().map(|frame| frame.function));

        let count = word_count(&self.module.syntax.functions[self.frames[frame].function].results);
        let results = Vec::from_iter((0..count).map(|_| self.register(Type::U64)));
        let (call, after, site) = (self.code.block, self.code.new_block(), self.code.site);
        let reentry =
            Reentry { call, after, site, arguments: words.into(), results: results.clone() };
        self.frames[frame].reentries.push(reentry);
        self.code.block = after;
        results.into_iter().map(Operand::from).collect()
    }

    /// At the exit of the last frame, which was entered from the block `before`.
    pub(super) fn close_recursion(
        &mut self,
        before: BlockId,
        first_register: usize,
        parameters: &[Reg],
        results: &[Reg],
    ) -> Outcome {
        let reentries = std::mem::take(&mut self.frame_mut().reentries);
        if reentries.is_empty() {
            return Ok(());
        }
        // The number of the call to go back to, from 1, or 0 for the one that was inlined.
        let (caller, mut exit) = (self.lasting_register(Type::U64), self.code.block);
        self.code.block = before;
        self.assign(caller, long(0));

        let (saved, array) = (
            self.lasting[first_register..].to_vec(),
            ArrayId(self.code.kernel.arrays.len() as u32),
        );
        let (index, stride) = (self.level.into(), saved.len() as u64 * 8);
        let storage = Storage::Local { bytes: stride * MAX_LEVELS };
        self.code.kernel.arrays.push(Array { name: "the stack".into(), element_size: 8, storage });
        let places = || {
            saved
                .iter()
                .zip((0..).step_by(8))
                .map(|(&reg, offset)| (reg, Address { array, index, stride, offset }))
        };

        for (number, Reentry { call, after, site, arguments, results: given }) in
            (1..).zip(reentries)
        {
            self.spend(0)?;
            (self.code.block, self.code.site) = (call, site);
            places().for_each(|(register, at)| self.save(register, at));
            self.change_level(BinaryOp::Add);
            self.assign_words(parameters, &arguments)?;
            self.assign(caller, long(number));
            self.end_and_enter(Terminator::Jump(self.frame().entry), exit);

            let returns_here = self.compare(Comparison::Eq, caller.into(), long(number));
            self.case(returns_here, after, |this| {
                let words = this.copy_words(results)?;
                this.assign_words(&given, &words)?;
                this.change_level(BinaryOp::Sub);
                places().for_each(|(register, at)| this.restore(register, at));
                Ok(())
            })?;
            exit = self.code.block;
        }
        Ok(())
    }

    fn change_level(&mut self, op: BinaryOp) {
        self.emit(Op::Binary { dst: self.level, op, lhs: self.level.into(), rhs: long(1) });
    }

    fn save(&mut self, register: Reg, at: Address) {
        let is_bool = self.type_of(register.into()) == Type::Bool;
        let value = if is_bool { self.cast(register.into(), Type::U64) } else { register.into() };
        self.emit(Op::Store { at, values: [value].into() });
    }

    fn restore(&mut self, register: Reg, at: Address) {
        let is_bool = self.type_of(register.into()) == Type::Bool;
        let dst = if is_bool { self.register(Type::U64) } else { register };
        self.emit(Op::Load { dsts: std::iter::once(dst).collect(), at });
        if is_bool {
            let (op, lhs, rhs) = (Comparison::Ne, dst.into(), long(0));
            self.emit(Op::Compare { dst: register, op, lhs, rhs });
        }
    }
}
