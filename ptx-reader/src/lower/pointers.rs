//! Gives each access its array. One whose address has several origins tests it against each.

use warpsafe_core::ir::{
    Address, BinaryOp, BlockId, Bulk, CheckKind, Comparison, Foreign, Inst, InstBuilder, Op,
    Operand, Queue, Terminator, Type,
};

use super::{
    Lowering, Outcome,
    builder::long,
    memory::pending_space,
    provenance::{self, Origins},
};
use crate::{BufferInfo, addresses, syntax::Space};

impl Lowering<'_> {
    pub(super) fn resolve_pointers(&mut self) -> Outcome {
        let origins = provenance::find(&self.code.kernel, &self.objects.seeds);
        for inst in self.code.kernel.insts() {
            let Op::Store { values, .. } = &inst.op else { continue };
            let stored = values
                .iter()
                .filter_map(|it| it.reg())
                .flat_map(|it| &origins[it.0 as usize].objects);
            stored.for_each(|&object| self.objects.all[object].has_address = true);
        }
        for id in 0..self.code.kernel.blocks.len() {
            let block = &mut self.code.kernel.blocks[id];
            let (insts, terminator, end) =
                (std::mem::take(&mut block.insts), block.terminator, block.site);
            self.work -= self.work.min(insts.len() + 1);
            self.code.block = BlockId(id as u32);
            for Inst { op, site } in insts {
                self.code.site = site;
                if !self.resolve_runtime_call(&op, &origins)? {
                    self.resolve(op, &origins)?;
                }
            }
            self.code.site = end;
            self.end(terminator);
        }
        Ok(())
    }

    /// The objects that an address may lead to, the likely ones first, and whether it is sure to
    /// be meant for one of them.
    pub(super) fn candidates(
        &self,
        address: Operand,
        origins: &[Origins],
        fits: impl Fn(usize) -> bool,
    ) -> (Vec<usize>, bool) {
        let own = address.reg().and_then(|register| origins.get(register.0 as usize));
        let mut found = Vec::from_iter(
            own.iter().flat_map(|it| it.objects.iter().copied()).filter(|&it| fits(it)),
        );
        let is_closed = !found.is_empty() && own.is_some_and(|own| !own.open);
        if !is_closed {
            let (all, likely) = (&self.objects.all, found.clone());
            found.extend(
                (0..all.len())
                    .filter(|it| all[*it].has_address && fits(*it) && !likely.contains(it)),
            );
        }
        found.sort_by_key(|&it| self.objects.stack.is_none_or(|stack| stack.0 != it));
        (found, is_closed)
    }

    pub(super) fn resolve(&mut self, mut op: Op, origins: &[Origins]) -> Outcome {
        if let Op::Foreign(foreign) = &mut op
            && let Foreign::Bulk(Bulk { at, queue: Some(Queue::Products), .. }) = &mut **foreign
        {
            at.index = self.copy(at.index);
            at.index = self.described(at.index);
        }
        let Some((at, space)) = op.address().and_then(|&at| Some((at, pending_space(&at)?))) else {
            self.emit(op);
            return Ok(());
        };
        let fits = |object: usize| {
            let own = self.objects.all[object].space;
            space.is_none_or(|space| space == own)
                && match own {
                    Space::Constant => !op.writes_memory(),
                    Space::Local => as_plain(&op).is_some(),
                    _ => true,
                }
        };
        let (candidates, is_closed) = self.candidates(at.index, origins, fits);
        if let ([object], true) = (&candidates[..], is_closed) {
            return self.access(op, at, *object);
        }

        self.spend(self.objects.all.len() / 16)?;
        let (wide, after) = (self.cast(at.index, Type::U64), self.code.new_block());
        let address = self.binary(BinaryOp::Add, wide, long(at.offset as u64));
        for object in candidates {
            let inside = self.means(address, object);
            self.case(inside, after, |this| this.access(op.clone(), at, object))?;
        }
        self.fail(CheckKind::Address, address);
        self.end_and_enter(Terminator::Exit, after);
        Ok(())
    }

    /// Whether an address lies in an object's window.
    fn means(&mut self, address: Operand, object: usize) -> Operand {
        let start = self.objects.all[object].start;
        if self.objects.all[object].space == Space::Shared && self.ranks() > 1 {
            let (near, is_shared) =
                (self.unmapped(address), self.lies_in(address, addresses::SHARED));
            let inside = self.lies_in(near, addresses::window(start));
            return self.binary(BinaryOp::And, is_shared, inside);
        } else if start != BufferInfo::AT_LAUNCH {
            return self.lies_in(address, addresses::window(start));
        }
        let first =
            self.entry.parameter_bytes().div_ceil(8) + 2 * (object - self.module.variables.len());
        let [start, len] = [first, first + 1]
            .map(|it| self.compute(Type::U64, |dst| Op::Argument { dst, index: it as u32 }));
        let past = self.binary(BinaryOp::Sub, address, start);
        self.compare(Comparison::Lt, past, len)
    }

    fn access(&mut self, op: Op, at: Address, object: usize) -> Outcome {
        let (space, start) = (self.objects.all[object].space, self.objects.all[object].start);
        let is_read_only = matches!(op.foreign(), Some(Foreign::Load { .. }));
        let is_private = matches!(space, Space::Local | Space::Constant)
            || is_read_only && space == Space::Shared;
        let mut op = as_plain(&op).filter(|_| is_private).unwrap_or(op);
        // What an access moves has the type of its result, or else of its last operand.
        let mut last = None;
        op.visit_operands(|&operand| last = Some(operand));
        let moved = op.results().first().map(|&dst| dst.into()).or(last);
        let size = moved.map_or(1, |value| self.type_of(value).size().into());
        let array = match op.foreign() {
            Some(Foreign::Bulk(_)) => self.array_id(object),
            _ => self.array_of(object, size),
        };
        if [self.module.syntax.heap, self.objects.alloca].contains(&Some(object)) {
            let count = if let Op::Store { values, .. } = &op {
                values.len()
            } else {
                op.results().len().max(1)
            };
            self.check_allocated(object, at, size * count as u64);
        }
        // The toolkit's math functions look up by a part of their argument, which may be discarded.
        let is_table = self.code.kernel.array(array).name.starts_with("__cudart_");
        let index = if is_table { self.trusted(at.index) } else { at.index };
        if let Some(place) = op.address_mut() {
            *place = Address { array, index, offset: at.offset.wrapping_sub(start as i64), ..at };
        }
        if space == Space::Constant
            && self.module.syntax.data[object].initial.is_none()
            && !self.setup.set_variables.contains(&object)
        {
            let message = format!(
                "the constant `{}` is read, but was never set",
                self.module.variables[object].name
            );
            self.emit(Foreign::UnsetRead { message: message.into() }.into());
        }
        self.emit(op);
        Ok(())
    }
}

/// A load or a store with no ordering, as serves for memory that no other thread writes.
fn as_plain(op: &Op) -> Option<Op> {
    match (op, op.foreign()) {
        (Op::Load { .. } | Op::Store { .. }, _) => Some(op.clone()),
        (_, Some(&Foreign::Load { ref dsts, at, .. })) => Some(Op::Load { dsts: dsts.clone(), at }),
        (&Op::AtomicLoad { dst, at, .. }, _) | (_, Some(&Foreign::VolatileLoad { dst, at })) => {
            Some(Op::Load { dsts: std::iter::once(dst).collect(), at })
        }
        (&Op::AtomicStore { at, value, .. }, _)
        | (_, Some(&Foreign::VolatileStore { at, value })) => {
            Some(Op::Store { at, values: [value].into() })
        }
        _ => None,
    }
}
