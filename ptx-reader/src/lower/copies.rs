//! `cp.async`, which reads global memory and writes shared memory at some time before its wait.

use smallvec::SmallVec;
use warpsafe_core::ir::{
    Address, BinaryOp::*, BlockId, CheckKind, Comparison, Duration, Foreign, InstBuilder, Op,
    Operand, Reg, Terminator, Type,
};

use super::{
    Form, Lowering, Outcome,
    builder::{long, word},
    form::unsupported,
    memory::{element, take_cache_hints},
    refuse,
};
use crate::syntax::{Space, Term};

impl<'a> Lowering<'a> {
    pub(super) fn asynchronous_copy(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        if !form.take("async") {
            return unsupported();
        } else if form.take("bulk") {
            return self.bulk_copy(form);
        } else if form.take("mbarrier") {
            return self.arrive_after_copies(form);
        }
        match form.take_any(&["commit_group", "wait_group", "wait_all"]) {
            Some("commit_group") => self.emit(Foreign::AsyncCommit.into()),
            Some("wait_group") => {
                let [pending] = form.operands()?;
                let pending = self.immediate(pending)?;
                self.emit(Foreign::AsyncWait { pending }.into());
            }
            Some(_) => {
                self.emit(Foreign::AsyncCommit.into());
                self.emit(Foreign::AsyncWait { pending: 0 }.into());
            }
            None => return self.start_copy(form),
        }
        Ok(())
    }

    fn start_copy(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let (spaces, policies) =
            ([(); 2].map(|()| form.take_with(Space::named)), take_cache_hints(form));
        let ([to, from, size], rest) = form.operands_and_up_to(1 + policies)?;
        let (to, from, size) =
            (self.address(to, spaces[0])?, self.address(from, spaces[1])?, self.immediate(size)?);
        if spaces != [Some(Space::Shared), Some(Space::Global)] || !matches!(size, 4 | 8 | 16) {
            return refuse("it must copy 4, 8 or 16 bytes from global to shared memory");
        }
        // The bytes beyond this many are not read, and become zeros.
        let present = match rest.first().filter(|_| rest.len() > policies) {
            None => word(size),
            Some(term) => match self.read(term, Type::Bool) {
                Ok(ignores) if !matches!(term, Term::Literal(_)) => {
                    self.select(ignores, word(0), word(size))
                }
                _ => self.read(term, Type::U32)?,
            },
        };

        let words: SmallVec<[Reg; 4]> = (0..size / 4).map(|_| self.register(Type::U32)).collect();
        let whole = Foreign::Load { dsts: words.clone(), at: from, constant: Duration::Copy };
        if present == word(size) {
            self.emit(whole.into());
        } else {
            let (fits, is_empty) = (
                self.compare(Comparison::Le, present, word(size)),
                self.compare(Comparison::Eq, present, word(0)),
            );
            let excess =
                format!("the source size of an asynchronous copy is above its {size} bytes");
            self.check(fits, CheckKind::Assertion(excess.into()), long(0));
            self.check_alignment(from, size, is_empty);
            let (is_whole, loaded) =
                (self.compare(Comparison::Ge, present, word(size)), self.code.new_block());
            self.case(is_whole, loaded, |this| {
                this.emit(whole.into());
                Ok(())
            })?;
            words.iter().for_each(|&dst| self.assign(dst, word(0)));
            (0..size).for_each(|byte| self.load_byte(from, byte, present, &words, loaded));
            self.end_and_enter(Terminator::Jump(loaded), loaded);
        }
        self.emit(
            Foreign::AsyncStore { at: to, values: words.into_iter().map(Operand::from).collect() }
                .into(),
        );
        Ok(())
    }

    /// Adds a byte to the words, or leaves for `done` if it is not present.
    fn load_byte(
        &mut self,
        from: Address,
        byte: u32,
        present: Operand,
        words: &[Reg],
        done: BlockId,
    ) {
        let is_past = self.compare(Comparison::Le, present, word(byte));
        self.jump_if(is_past, done);
        let at = element(from, byte as usize, Type::U8);
        let value = self.compute(Type::U8, |dst| {
            Foreign::Load { dsts: [dst][..].into(), at, constant: Duration::Copy }.into()
        });
        let (value, dst) = (self.cast(value, Type::U32), words[byte as usize / 4]);
        let value = self.binary(Shl, value, word(byte % 4 * 8));
        self.emit(Op::Binary { dst, op: Or, lhs: dst.into(), rhs: value });
    }
}
