//! Builds kernels in the shapes that the tracer emits.

use smallvec::smallvec;

use crate::ir::*;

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

pub(super) struct Builder {
    pub(super) kernel: Kernel,
    pub(super) site: SiteId,
}

impl Builder {
    pub(super) fn new() -> Self {
        let global =
            |argument, align| Storage::Global { argument, align, read_only: argument == 0 };
        let own = [Storage::Local { bytes: BYTES }, Storage::Shared { bytes: BYTES }];
        let arrays = [global(0, 16), global(1, 16), global(1, 16), global(2, 4)].into_iter();
        let array = |storage| Array { name: "a".into(), element_size: 4, storage };
        let site = |line| Site { file: "k.rs".into(), line, column: 1, caller: None };
        let kernel = Kernel {
            scalars: vec![Type::U64],
            buffers: 3,
            arrays: arrays.chain(own).map(array).collect(),
            sites: vec![site(1), site(2)],
            ..Kernel::new("k", [1; 3])
        };
        let mut builder = Self { kernel, site: SiteId(0) };
        builder.begin_block();
        builder
    }

    /// Returns the block that this ends, which jumps to the new one.
    fn begin_block(&mut self) -> usize {
        let blocks = &mut self.kernel.blocks;
        let next = blocks.len();
        if let Some(last) = blocks.last_mut() {
            last.terminator = Terminator::Jump(BlockId(next as u32));
        }
        blocks.push(Block { insts: Vec::new(), terminator: Terminator::Exit, site: self.site });
        next.saturating_sub(1)
    }

    fn branch(&mut self, from: usize, condition: Operand, no: usize) {
        let (yes, no) = (BlockId(from as u32 + 1), BlockId(no as u32));
        self.kernel.blocks[from].terminator = Terminator::Branch { condition, yes, no };
    }

    /// Adds an instruction. A shift may have a count of any type.
    pub(super) fn push(&mut self, mut op: Op) {
        if let Op::Binary { op: BinaryOp::Shl | BinaryOp::Shr, rhs, .. } = &mut op {
            *rhs = self.cast(Type::U32, *rhs);
        }
        self.kernel.blocks.last_mut().unwrap().insts.push(Inst { op, site: self.site });
    }

    pub(super) fn register(&mut self, ty: Type) -> Reg {
        self.kernel.registers.push(ty);
        Reg(self.kernel.registers.len() as u32 - 1)
    }

    pub(super) fn value(&mut self, ty: Type, op: impl FnOnce(Reg) -> Op) -> Operand {
        let dst = self.register(ty);
        self.push(op(dst));
        dst.into()
    }

    pub(super) fn argument(&mut self) -> Operand {
        self.value(Type::U64, |dst| Op::Argument { dst, index: 0 })
    }

    pub(super) fn copy(&mut self, src: Operand) -> Operand {
        self.value(self.kernel.type_of(src), |dst| Op::Move { dst, src })
    }

    pub(super) fn cast(&mut self, ty: Type, src: Operand) -> Operand {
        self.value(ty, |dst| Op::Cast { dst, src })
    }

    pub(super) fn binary(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Operand {
        self.value(self.kernel.type_of(lhs), |dst| Op::Binary { dst, op, lhs, rhs })
    }

    pub(super) fn less(&mut self, lhs: Operand, rhs: Operand) -> Operand {
        self.value(Type::Bool, |dst| Op::Compare { dst, op: Comparison::Lt, lhs, rhs })
    }

    pub(super) fn load(&mut self, ty: Type, array: ArrayId, index: Operand) -> Operand {
        let at = Address { array, index, stride: ty.size().into(), offset: 0 };
        self.value(ty, |dst| Op::Load { dsts: smallvec![dst], at })
    }

    pub(super) fn store(&mut self, array: ArrayId, index: Operand, value: Operand) {
        let stride = self.kernel.type_of(value).size().into();
        let at = Address { array, index, stride, offset: 0 };
        self.push(Op::Store { at, values: smallvec![value] });
    }

    /// Calls `arm` with `true` for the first arm and `false` for the second.
    pub(super) fn either(&mut self, condition: Operand, mut arm: impl FnMut(&mut Self, bool)) {
        let head = self.begin_block();
        arm(self, true);
        let first = self.begin_block();
        arm(self, false);
        let join = self.begin_block() + 1;
        self.branch(head, condition, first + 1);
        self.kernel.blocks[first].terminator = Terminator::Jump(BlockId(join as u32));
    }

    /// `first || second()` if `known` is true, and `first && second()` if it is false.
    pub(super) fn lazily(
        &mut self,
        known: bool,
        first: Operand,
        mut second: impl FnMut(&mut Self) -> Operand,
    ) -> Operand {
        let dst = self.register(Type::Bool);
        self.either(first, |b, holds| {
            let src = if holds == known {
                Operand::constant(Type::Bool, known.into())
            } else {
                second(b)
            };
            b.push(Op::Move { dst, src });
        });
        dst.into()
    }

    /// `for counter in (0..end).step_by(step)`.
    pub(super) fn repeat(&mut self, end: u64, step: u64, body: impl FnOnce(&mut Self, Operand)) {
        let counter = self.copy(int(0));
        let header = self.begin_block() + 1;
        let now = self.copy(counter);
        let more = self.less(now, int(end));
        self.begin_block();
        let now = self.copy(counter);
        body(self, now);
        let next = self.binary(BinaryOp::Add, now, int(step));
        self.push(Op::Move { dst: counter.reg().unwrap(), src: next });
        let latch = self.begin_block();
        self.branch(header, more, latch + 1);
        self.kernel.blocks[latch].terminator = Terminator::Jump(BlockId(header as u32));
    }
}
