//! Builds kernels in the shapes that the tracer emits.

use std::borrow::BorrowMut;

use warpsafe_ir::*;

pub(super) const INPUT: ArrayId = ArrayId(0);
pub(super) const OUTPUT: ArrayId = ArrayId(1);
/// The same bytes as `OUTPUT`.
pub(super) const ALIAS: ArrayId = ArrayId(2);
/// A buffer that is aligned to 4 bytes only.
pub(super) const SKEWED: ArrayId = ArrayId(3);
pub(super) const LOCAL: ArrayId = ArrayId(4);
pub(super) const SHARED: ArrayId = ArrayId(5);
/// The size of every array.
pub(super) const BYTES: u64 = 512;

pub(super) fn int(bits: u64) -> Operand {
    Operand::constant(Type::U64, bits)
}

/// A kernel with those arrays, one `U64` argument and two sites.
pub(super) fn builder() -> Builder {
    let global = |argument, align| Storage::Global { argument, align, read_only: argument == 0 };
    let own = [Storage::Local { bytes: BYTES }, Storage::Shared { bytes: BYTES }];
    let arrays = [global(0, 16), global(1, 16), global(1, 16), global(2, 4)].into_iter();
    let array = |storage| Array { name: "a".into(), element_size: 4, storage };
    let site = |line| Site { file: "k.rs".into(), line, column: 1, caller: None };
    let mut kernel = Kernel::new("k", [1; 3]);
    (kernel.scalars, kernel.buffers) = (vec![Type::U64], 3);
    (kernel.arrays, kernel.sites) =
        (arrays.chain(own).map(array).collect(), vec![site(1), site(2)]);
    Builder::new(kernel)
}

/// The shapes of the tracer's code.
pub(super) trait Traced: BorrowMut<Builder> + InstBuilder {
    fn first_argument(&mut self) -> Operand {
        self.compute(Type::U64, |dst| Op::Argument { dst, index: 0 })
    }

    fn load(&mut self, ty: Type, array: ArrayId, index: Operand) -> Operand {
        self.load_number(ty, Address { array, index, stride: ty.size().into(), offset: 0 })
    }

    fn store(&mut self, array: ArrayId, index: Operand, value: Operand) {
        let stride = self.type_of(value).size().into();
        self.store_number(Address { array, index, stride, offset: 0 }, value);
    }

    /// Calls `arm` with `true` for the first arm and `false` for the second.
    fn either(&mut self, condition: Operand, mut arm: impl FnMut(&mut Builder, bool)) {
        let b: &mut Builder = self.borrow_mut();
        let (head, yes) = (b.next_block(), b.block);
        arm(b, true);
        let (first, no) = (b.next_block(), b.block);
        arm(b, false);
        b.next_block();
        b.end(head, Terminator::Branch { condition, yes, no });
        b.end(first, Terminator::Jump(b.block));
    }

    /// `first || second()` if `known` is true, and `first && second()` if it is false.
    fn lazily(
        &mut self,
        known: bool,
        first: Operand,
        mut second: impl FnMut(&mut Builder) -> Operand,
    ) -> Operand {
        let dst = self.register(Type::Bool);
        self.either(first, |b, holds| {
            let src = if holds == known {
                Operand::constant(Type::Bool, known.into())
            } else {
                second(b)
            };
            b.emit(Op::Move { dst, src });
        });
        dst.into()
    }

    /// `for counter in (0..end).step_by(step)`.
    fn count(&mut self, end: u64, step: u64, body: impl FnOnce(&mut Builder, Operand)) {
        let b: &mut Builder = self.borrow_mut();
        let counter = b.copy(int(0));
        b.next_block();
        let (header, now) = (b.block, b.copy(counter));
        let condition = b.compare(Comparison::Lt, now, int(end));
        b.next_block();
        let (yes, now) = (b.block, b.copy(counter));
        body(b, now);
        let next = b.binary(BinaryOp::Add, now, int(step));
        b.emit(Op::Move { dst: counter.reg().unwrap(), src: next });
        let latch = b.next_block();
        b.end(header, Terminator::Branch { condition, yes, no: b.block });
        b.end(latch, Terminator::Jump(header));
    }
}

impl Traced for Builder {}
