//! Kernels built straight in the IR, for the tests that assemble them and those that run them.

pub(crate) mod arithmetic;

use warpsafe_core::ir::*;

pub(crate) const NUMBERS: [Type; 10] = {
    use Type::*;
    [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64]
};

/// A kernel that grows at the end of its last block. All of it is on line 7 of `test.rs`.
pub(crate) struct Builder(pub(crate) Kernel);

impl Builder {
    pub(crate) fn new(name: &str, threads: u32) -> Self {
        let mut builder = Self(Kernel::new(name.to_owned(), [threads, 1, 1]));
        builder.0.sites.push(Site { file: "test.rs".into(), line: 7, column: 1, caller: None });
        builder.next_block(Terminator::Exit);
        builder
    }

    /// Ends the last block, if there is one, and starts another.
    pub(crate) fn next_block(&mut self, ending: Terminator) {
        if let Some(last) = self.0.blocks.last_mut() {
            last.terminator = ending;
        }
        let empty = Block { insts: Vec::new(), terminator: Terminator::Exit, site: SiteId(0) };
        self.0.blocks.push(empty);
    }

    pub(crate) fn push(&mut self, op: Op) {
        self.0.blocks.last_mut().unwrap().insts.push(Inst { op, site: SiteId(0) });
    }

    pub(crate) fn register(&mut self, ty: Type) -> Reg {
        self.0.registers.push(ty);
        Reg(self.0.registers.len() as u32 - 1)
    }

    /// Adds an instruction that writes a new register.
    pub(crate) fn value(&mut self, ty: Type, op: impl FnOnce(Reg) -> Op) -> Operand {
        let dst = self.register(ty);
        self.push(op(dst));
        dst.into()
    }

    pub(crate) fn array(&mut self, storage: Storage) -> ArrayId {
        self.0.arrays.push(Array { name: "array".into(), element_size: 1, storage });
        ArrayId(self.0.arrays.len() as u32 - 1)
    }

    pub(crate) fn buffer(&mut self, read_only: bool) -> ArrayId {
        self.0.buffers += 1;
        self.array(Storage::Global { argument: self.0.buffers - 1, align: 16, read_only })
    }

    pub(crate) fn argument(&mut self, ty: Type) -> Operand {
        let index = self.0.scalars.len() as u32;
        self.0.scalars.push(ty);
        self.value(ty, |dst| Op::Argument { dst, index })
    }

    pub(crate) fn thread(&mut self) -> Operand {
        self.value(Type::U32, |dst| Op::Special { dst, which: Special::ThreadIndex(Axis::X) })
    }

    pub(crate) fn load(&mut self, ty: Type, at: Address) -> Operand {
        self.value(ty, |dst| Op::Load { dsts: [dst][..].into(), at })
    }

    pub(crate) fn store(&mut self, at: Address, value: Operand) {
        self.push(Op::Store { at, values: [value].into() });
    }

    /// Checks that a `U32` index is below a `U64` length.
    pub(crate) fn check_index(&mut self, index: Operand, len: Operand) {
        let lhs = self.value(Type::U64, |dst| Op::Cast { dst, src: index });
        let ok =
            self.value(Type::Bool, |dst| Op::Compare { dst, op: Comparison::Lt, lhs, rhs: len });
        self.push(Op::Check { ok, kind: CheckKind::Index, values: [lhs, len] });
    }
}

pub(crate) fn element(array: ArrayId, index: Operand, stride: u64) -> Address {
    Address { array, index, stride, offset: 0 }
}

/// Threads from the `len` argument on fault. The rest pass a barrier and a vote, and then spin on
/// the first word of a buffer while it is 0.
pub(crate) fn spinner(schedule_tested: bool) -> Kernel {
    let mut k = Builder::new("spinner", 96);
    k.0.schedule_tested = schedule_tested;
    let (flag, len, thread) = (k.buffer(false), k.argument(Type::U64), k.thread());
    let (zero, mask) = (Operand::constant(Type::U32, 0), Operand::constant(Type::U32, u64::MAX));
    k.check_index(thread, len);
    k.push(Op::BlockBarrier);
    k.next_block(Terminator::Jump(BlockId(1)));
    k.push(Op::Poll);
    k.push(Op::Sleep { nanoseconds: 20 });
    let (at, order, scope) = (element(flag, zero, 4), MemoryOrder::Relaxed, Scope::Device);
    let lhs = k.value(Type::U32, |dst| Op::AtomicLoad { dst, at, order, scope });
    let value = k.value(Type::Bool, |dst| Op::Compare { dst, op: Comparison::Eq, lhs, rhs: zero });
    let condition = k.value(Type::Bool, |dst| Op::Vote { dst, mode: VoteMode::Any, mask, value });
    k.next_block(Terminator::Branch { condition, yes: BlockId(1), no: BlockId(2) });
    k.push(Op::BlockBarrier);
    k.0
}

/// Each of 64 threads takes byte `thread` of a table through local memory, the end of a static
/// shared array and a dynamic one, and stores what its neighbour (`thread ^ 1`) put there.
pub(crate) fn relay(shared_bytes: u64) -> Kernel {
    let mut k = Builder::new("relay", 64);
    let (out, thread) = (k.buffer(false), k.thread());
    let table = k.array(Storage::Constant((100..164).collect()));
    let local = k.array(Storage::Local { bytes: 64 });
    let dynamic = k.array(Storage::DynamicShared);
    let shared = k.array(Storage::Shared { bytes: shared_bytes });
    let end = Address { offset: shared_bytes as i64 - 64, ..element(shared, thread, 1) };

    let mut byte = k.load(Type::U8, element(table, thread, 1));
    for at in [element(local, thread, 1), end, element(dynamic, thread, 1)] {
        k.store(at, byte);
        byte = k.load(Type::U8, at);
    }
    k.push(Op::BlockBarrier);
    let rhs = Operand::constant(Type::U32, 1);
    let index = k.value(Type::U32, |dst| Op::Binary { dst, op: BinaryOp::Xor, lhs: thread, rhs });
    let theirs = k.load(Type::U8, Address { index, ..end });
    k.store(element(out, thread, 1), theirs);
    k.0
}
