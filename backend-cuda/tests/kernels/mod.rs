//! Kernels built straight in the IR, for the tests that assemble them and those that run them.

pub(crate) mod arithmetic;

use std::{borrow::BorrowMut, mem::MaybeUninit};

use warpsafe_core::{
    Backend,
    backend::{BUFFER_ALIGN, Region},
    ir::*,
};

pub(crate) const NUMBERS: [Type; 10] = {
    use Type::*;
    [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64]
};

/// A kernel all of which is on line 7 of `test.rs`.
pub(crate) fn builder(name: &str, threads: u32) -> Builder {
    let mut kernel = Kernel::new(name.to_owned(), [threads, 1, 1]);
    kernel.sites.push(Site { file: "test.rs".into(), line: 7, column: 1, caller: None });
    Builder::new(kernel)
}

pub(crate) trait Testing: BorrowMut<Builder> + InstBuilder {
    /// Ends the last block, and starts another.
    fn end_with(&mut self, ending: Terminator) {
        let k: &mut Builder = self.borrow_mut();
        let last = k.next_block();
        k.end(last, ending);
    }

    fn bytes(&mut self, storage: Storage) -> ArrayId {
        self.borrow_mut().array("array", 1, storage)
    }

    fn buffer(&mut self, read_only: bool) -> ArrayId {
        let argument = self.borrow().kernel.buffers;
        self.borrow_mut().kernel.buffers += 1;
        self.bytes(Storage::Global { argument, align: 16, read_only })
    }

    fn thread(&mut self) -> Operand {
        self.borrow_mut().special(Special::ThreadIndex(Axis::X))
    }

    /// Checks that a `U32` index is below a `U64` length.
    fn check_index(&mut self, index: Operand, len: Operand) {
        let lhs = self.compute(Type::U64, |dst| Op::Cast { dst, src: index });
        let ok =
            self.compute(Type::Bool, |dst| Op::Compare { dst, op: Comparison::Lt, lhs, rhs: len });
        self.emit(Op::Check { ok, kind: CheckKind::Index, values: [lhs, len] });
    }
}

impl Testing for Builder {}

pub(crate) fn element(array: ArrayId, index: Operand, stride: u64) -> Address {
    Address { array, index, stride, offset: 0 }
}

/// Threads from the `len` argument on fault. The rest pass a barrier and a vote, and then spin on
/// the first word of a buffer while it is 0.
pub(crate) fn spinner(aligned_barriers: bool) -> Kernel {
    let mut k = builder("spinner", 96);
    k.kernel.aligned_barriers = aligned_barriers;
    let (flag, len, thread) = (k.buffer(false), k.argument(Type::U64), k.thread());
    let (zero, mask) = (Operand::constant(Type::U32, 0), Operand::constant(Type::U32, u64::MAX));
    k.check_index(thread, len);
    k.emit(Op::BlockBarrier);
    k.end_with(Terminator::Jump(BlockId(1)));
    k.emit(Op::Poll);
    k.emit(Op::Sleep { nanoseconds: 20 });
    let (at, order, scope) = (element(flag, zero, 4), MemoryOrder::Relaxed, Scope::Device);
    let lhs = k.compute(Type::U32, |dst| Op::AtomicLoad { dst, at, order, scope });
    let value =
        k.compute(Type::Bool, |dst| Op::Compare { dst, op: Comparison::Eq, lhs, rhs: zero });
    let condition = k.compute(Type::Bool, |dst| Op::Vote { dst, mode: VoteMode::Any, mask, value });
    k.end_with(Terminator::Branch { condition, yes: BlockId(1), no: BlockId(2) });
    k.emit(Op::BlockBarrier);
    k.kernel
}

/// Each of 64 threads takes byte `thread` of a table through local memory, the end of a static
/// shared array and a dynamic one, and stores what its neighbour (`thread ^ 1`) put there.
pub(crate) fn relay(shared_bytes: u64) -> Kernel {
    let mut k = builder("relay", 64);
    let (out, thread) = (k.buffer(false), k.thread());
    let table = k.bytes(Storage::Constant((100..164).collect()));
    let local = k.bytes(Storage::Local { bytes: 64 });
    let dynamic = k.bytes(Storage::DynamicShared);
    let shared = k.bytes(Storage::Shared { bytes: shared_bytes });
    let end = Address { offset: shared_bytes as i64 - 64, ..element(shared, thread, 1) };

    let mut byte = k.load_number(Type::U8, element(table, thread, 1));
    for at in [element(local, thread, 1), end, element(dynamic, thread, 1)] {
        k.store_number(at, byte);
        byte = k.load_number(Type::U8, at);
    }
    k.emit(Op::BlockBarrier);
    let rhs = Operand::constant(Type::U32, 1);
    let index = k.compute(Type::U32, |dst| Op::Binary { dst, op: BinaryOp::Xor, lhs: thread, rhs });
    let theirs = k.load_number(Type::U8, Address { index, ..end });
    k.store_number(element(out, thread, 1), theirs);
    k.kernel
}

/// A new buffer with these bytes at `offset`. It is never freed.
pub(crate) fn upload(backend: &impl Backend, offset: usize, bytes: &[u8]) -> Region {
    let buffer =
        backend.allocate((offset + bytes.len() + 1).next_multiple_of(BUFFER_ALIGN)).unwrap();
    let region = Region { buffer, offset, bytes: bytes.len() };
    // SAFETY: the region is in the new buffer.
    unsafe { backend.upload(region, bytes) }.unwrap();
    region
}

pub(crate) fn download(backend: &impl Backend, region: Region) -> Vec<u8> {
    let mut bytes = vec![MaybeUninit::uninit(); region.bytes];
    // SAFETY: the region came from `upload`, and a download initialises every byte.
    unsafe {
        backend.download(region, &mut bytes).unwrap();
        bytes.assume_init_ref().to_vec()
    }
}
