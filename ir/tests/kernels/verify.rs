//! The verifier names each broken rule.

use smallvec::smallvec;

use super::fixture::*;
use warpsafe_ir::{MemoryOrder::*, *};

#[track_caller]
fn assert_refused(kernel: &Kernel, cause: &str) {
    let message = kernel.verify().expect_err(cause).message;
    assert!(message.contains(cause), "`{message}` lacks `{cause}` for\n{kernel}");
}

#[test]
fn bad_instructions_are_refused() {
    let (dst, float, flag) = (Reg(0), Reg(1), Reg(2));
    let (src, scope) = (int(1), Scope::Device);
    let at = |array| Address { array, index: int(0), stride: 8, offset: 0 };
    let store = |at, count| Op::Store { at, values: smallvec![src; count] };
    let wide = Operand::Const(Constant { ty: Type::U8, bits: 256 });
    let (f, op) = (Operand::from(float), AtomicOp::Xor);
    let cases = [
        (Op::Move { dst: Reg(9), src }, "block 0, instruction 0: register 9 is outside 0..3"),
        (Op::Move { dst: float, src }, "1u64 is U64, but must be F32"),
        (Op::Cast { dst, src: wide }, "0x100 does not fit U8"),
        (Op::Cast { dst: flag, src }, "no cast from U64 to Bool"),
        (Op::Cast { dst: float, src: flag.into() }, "no cast from Bool to F32"),
        (Op::Bitcast { dst: float, src }, "no bitcast from U64 to F32"),
        (Op::Argument { dst, index: 1 }, "scalar argument 1 is outside 0..1"),
        (Op::Unary { dst, op: UnaryOp::Sqrt, src }, "not defined for U64"),
        (Op::Binary { dst: float, op: BinaryOp::Rem, lhs: f, rhs: f }, "not defined for F32"),
        (Op::WarpBarrier { mask: src }, "must be U32"),
        (Op::Check { ok: flag.into(), kind: CheckKind::Index, values: [src, f] }, "must be U64"),
        (Op::Load { dsts: smallvec![flag], at: at(INPUT) }, "not defined for Bool"),
        (store(at(OUTPUT), 0), "0 values"),
        (store(at(OUTPUT), 4), "32 bytes"),
        (store(at(INPUT), 1), "read-only"),
        (store(at(ArrayId(6)), 1), "array 6 is outside"),
        (store(Address { index: f, ..at(OUTPUT) }, 1), "the index is F32"),
        (Op::AtomicLoad { dst, at: at(LOCAL), order: Relaxed, scope }, "no atomics"),
        (Op::AtomicLoad { dst, at: at(SHARED), order: AcqRel, scope }, "cannot be AcqRel"),
        (Op::AtomicStore { at: at(SHARED), value: src, order: Acquire, scope }, "be Acquire"),
        (
            Op::AtomicUpdate { dst: float, op, at: at(SHARED), value: f, order: SeqCst, scope },
            "F32",
        ),
        (Op::Fence { order: Relaxed, scope }, "cannot be Relaxed"),
    ];
    for (op, cause) in cases {
        let mut b = builder();
        b.kernel.registers = vec![Type::U64, Type::F32, Type::Bool];
        b.emit(op);
        assert_refused(&b.kernel, cause);
    }
}

#[test]
fn bad_tables_and_edges_are_refused() {
    let refused = |spoil: fn(&mut Kernel), cause| {
        let mut kernel = builder().kernel;
        spoil(&mut kernel);
        assert_refused(&kernel, cause);
    };
    refused(|k| k.block_size = [4, 0, 1], "block size");
    refused(|k| k.block_size = [65536, 65537, 1], "block size");
    refused(|k| k.blocks.clear(), "no blocks");
    refused(|k| k.sites.clear(), "site 0 is outside");
    refused(|k| k.sites[0].line = 0, "start at 1");
    refused(|k| k.sites[1].caller = Some(SiteId(1)), "not earlier");
    refused(|k| k.buffers = 2, "buffer 2 is outside");
    refused(|k| k.arrays.iter_mut().for_each(|a| a.storage = Storage::DynamicShared), "6 dynamic");
    refused(|k| k.blocks[0].terminator = Terminator::Jump(BlockId(0)), "jump to block 0");
    refused(|k| k.blocks[0].terminator = Terminator::Jump(BlockId(1)), "block 1 is outside");
    refused(
        |k| k.arrays[0].storage = Storage::Global { argument: 0, align: 12, read_only: true },
        "alignment 12",
    );
}
