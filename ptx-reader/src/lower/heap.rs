//! Memory that a kernel allocates: `malloc`, `free` and `alloca`.
//!
//! The heap is a variable of the module, which is handed out once and never again. Another has a
//! *tag* for each 16 of its bytes, with how many of them are allocated. Each access reads its tag,
//! and `free` writes the tags, so an access that is not ordered before a `free` races with it.
//! A thread's stack for `alloca` has tags too.

use warpsafe_core::ir::{
    Address, AtomicOp, BinaryOp::*, CheckKind, Comparison, Foreign, InstBuilder, MemoryOrder, Op,
    Operand, Scope, Terminator, Type,
};

use super::{Form, Lowering, Outcome, builder::long, refuse};
use crate::syntax::{Declaration, HEAP, Space};

const GRANULE: u64 = 16;

/// CUDA's own heap, beyond which `malloc` fails.
const LARGEST: u64 = 8 << 20;

/// In the tag of an allocation's first bytes.
const FIRST: u64 = 0x80;

/// What a thread has for `alloca`, which is four times CUDA's usual stack.
const STACK: u64 = 4096;

impl<'a> Lowering<'a> {
    /// The place of a tag in the variable after the heap.
    fn tag(&mut self, heap: usize, granule: Operand) -> Address {
        Address { array: self.array_id(heap + 1), index: granule, stride: 1, offset: 0 }
    }

    /// Makes an unwritten allocation of some bytes in so many granules from the `first`.
    fn mark(&mut self, heap: usize, first: Operand, count: Operand, bytes: Operand) -> Outcome {
        self.repeat(count, |this, number| {
            let tag = this.call_host("tag", Type::U8, &[bytes, number], |it| {
                it[0].saturating_sub(it[1].wrapping_mul(GRANULE)).min(GRANULE)
                    | if it[1] == 0 { FIRST } else { 0 }
            });
            let granule = this.binary(Add, first, number);
            let (at, offset, array) = (
                this.tag(heap, granule),
                this.binary(Mul, granule, long(GRANULE)),
                this.array_id(heap),
            );
            this.store_number(at, tag);
            this.emit(Foreign::Forget { array, offset, bytes: GRANULE }.into());
            Ok(())
        })
    }

    pub(super) fn malloc(&mut self, heap: usize, bytes: Operand) -> Outcome<Operand> {
        let (pointer, last) = (self.register(Type::U64), self.binary(Sub, bytes, long(1)));
        self.assign(pointer, long(0));
        let fits = self.compare(Comparison::Lt, last, long(LARGEST));
        self.when(fits, |this| {
            let before = this.binary(Div, last, long(GRANULE));
            // One more stays free, to catch an overrun.
            let (count, value) =
                (this.binary(Add, before, long(1)), this.binary(Add, before, long(2)));
            let (at, order, scope) =
                (this.tag(heap + 1, long(0)), MemoryOrder::Relaxed, Scope::Device);
            let first = this.compute(Type::U64, |dst| Op::AtomicUpdate {
                dst,
                op: AtomicOp::Add,
                at,
                value,
                order,
                scope,
            });
            let end = this.binary(Add, first, value);
            let is_spent = this.compare(Comparison::Gt, end, long(HEAP[0].1 / GRANULE));
            this.when(is_spent, |this| {
                this.refuse_if_reached(&format!(
                    "over {} MiB from `malloc` in all",
                    HEAP[0].1 >> 20
                ))
            })?;
            this.mark(heap, first, count, bytes)?;
            let (start, offset) = (this.address_of(heap), this.binary(Mul, first, long(GRANULE)));
            let address = this.binary(Add, start, offset);
            this.assign(pointer, address);
            Ok(())
        })?;
        Ok(pointer.into())
    }

    /// The granule of an address, which must lie in the heap, and its tag.
    fn tag_of(&mut self, heap: usize, address: Operand, failure: CheckKind) -> [Operand; 2] {
        let offset = self.binary(Sub, address, long(self.objects.all[heap].start));
        let size = if self.objects.alloca == Some(heap) { STACK } else { HEAP[0].1 };
        let (inside, granule) = (
            self.compare(Comparison::Lt, offset, long(size)),
            self.binary(Div, offset, long(GRANULE)),
        );
        self.check(inside, failure, address);
        let at = self.tag(heap, granule);
        let tag = self.load_number(Type::U8, at);
        // One of the stack's that is unwritten counts as zero.
        [granule, self.trusted(tag)]
    }

    pub(super) fn free(&mut self, heap: usize, pointer: Operand) -> Outcome {
        let is_set = self.compare(Comparison::Ne, pointer, long(0));
        self.when(is_set, |this| {
            let failure = CheckKind::Assertion(
                "`free` gets a pointer that `malloc` did not give, or that is freed already".into(),
            );
            let [first, tag] = this.tag_of(heap, pointer, failure.clone());
            let is_start = this.call_host("start", Type::Bool, &[pointer, tag], |it| {
                (it[0] % GRANULE == 0 && it[1] & FIRST != 0).into()
            });
            this.check(is_start, failure, pointer);
            let (granule, body, zero) =
                (this.register(Type::U64), this.code.new_block(), Operand::constant(Type::U8, 0));
            this.assign(granule, first);
            this.end_and_enter(Terminator::Jump(body), body);
            let at = this.tag(heap, granule.into());
            this.store_number(at, zero);
            this.emit(Op::Binary { dst: granule, op: Add, lhs: granule.into(), rhs: long(1) });
            let next = this.load_number(Type::U8, at);
            let goes_on = this.compare(Comparison::Ne, next, zero);
            this.jump_if(goes_on, body);
            Ok(())
        })
    }

    /// Checks an access of some bytes against its allocation.
    pub(super) fn check_allocated(&mut self, heap: usize, at: Address, bytes: u64) {
        let base = self.cast(at.index, Type::U64);
        let address = self.binary(Add, base, long(at.offset as u64));
        let [_, tag] = self.tag_of(heap, address, CheckKind::Address);
        let inside = self.call_host("allocated", Type::Bool, &[address, tag], move |it| {
            (it[0] % GRANULE + bytes <= it[1] & !FIRST).into()
        });
        self.check(inside, CheckKind::Address, address);
    }

    /// `alloca`, `stacksave` and `stackrestore`. The stack grows down from the end of its array.
    pub(super) fn stack_operation(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let (used, _) = (self.stack_used, form.take_type()?);
        let (pointer, bytes, align) = match (form.opcode, form.all_operands()?) {
            ("stacksave", [saved]) => return self.write(saved, used.into()),
            ("stackrestore", [saved]) => {
                return self.read(saved, Type::U64).map(|it| self.assign(used, it));
            }
            ("alloca", [pointer, bytes]) => (pointer, bytes, GRANULE),
            ("alloca", [pointer, bytes, align]) => {
                (pointer, bytes, GRANULE.max(self.immediate(align)?.into()))
            }
            _ => return refuse("it has the wrong number of operands"),
        };
        let bytes = self.read(bytes, Type::U64)?;
        let total = self.call_host("alloca", Type::U64, &[used.into(), bytes], move |it| {
            // A granule stays free, to catch an overrun.
            (it[0].saturating_add(it[1]).min(2 * STACK) + GRANULE).next_multiple_of(align)
        });
        let overflows = self.compare(Comparison::Gt, total, long(STACK));
        self.when(overflows, |this| {
            this.refuse_if_reached(&format!("over {STACK} bytes from `alloca`"))
        })?;
        let before = self.copy(used.into());
        self.assign(used, total);
        let object = self.declared_object(
            (None, usize::MAX - 2),
            &Declaration::bytes("alloca", Space::Local, STACK),
        )?;
        let tags = Declaration::bytes("the tags of `alloca`", Space::Local, STACK / GRANULE);
        self.declared_object((None, usize::MAX - 3), &tags)?;
        self.objects.alloca = Some(object);
        let (start, offset) = (self.address_of(object), self.binary(Sub, long(STACK), total));
        let taken = self.binary(Sub, total, before);
        let [first, count] = [offset, taken].map(|it| self.binary(Div, it, long(GRANULE)));
        self.mark(object, first, count, bytes)?;
        let address = self.binary(Add, start, offset);
        self.write(pointer, address)
    }
}
