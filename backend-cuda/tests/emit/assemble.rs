//! NVIDIA's assembler accepts every instruction, with every type and kind of operand.

use std::path::Path;

use warpsafe_core::ir::{AtomicOp::*, MemoryOrder::*, *};
use warpsafe_cuda::ptx::{Target, emit, native_atomic};

use crate::kernels::{NUMBERS, Testing, arithmetic::arithmetic, builder, element, relay, spinner};

const SCOPES: [Scope; 3] = [Scope::Block, Scope::Device, Scope::System];

fn assemble_for(kernel: &Kernel, sm: u32) {
    let ptx = emit(kernel, Target::new(sm / 10, sm % 10).unwrap()).unwrap();
    let name = format!("{}_{sm}.ptx", ptx.entry);
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    warpsafe_test_tools::assemble(&source, &ptx.text, sm);
}

/// Assembles for the oldest version of PTX and the newest.
fn assemble(kernel: &Kernel) {
    assemble_for(kernel, Target::ALL[0].sm());
    assemble_for(kernel, Target::ALL.last().unwrap().sm());
}

/// A register and a constant.
fn operands(k: &mut Builder, ty: Type) -> [Operand; 2] {
    [k.argument(ty), Operand::constant(ty, u64::MAX)]
}

#[test]
fn arithmetic_on_every_type() {
    NUMBERS.into_iter().chain([Type::Bool]).for_each(|ty| assemble(&arithmetic(ty)));
}

#[test]
fn checks_and_polls_on_every_target_and_on_gpus_that_have_none_of_their_own() {
    for aligned_barriers in [false, true] {
        let mut kernel = spinner(aligned_barriers);
        kernel.of_library = aligned_barriers;
        let gpus = Target::ALL.iter().map(|target| target.sm()).chain([87, 100, 120]);
        gpus.for_each(|sm| assemble_for(&kernel, sm));
    }
}

#[test]
fn shared_arrays_on_both_sides_of_48_kb() {
    [64, 48 << 10, (48 << 10) + 1, 200 << 10].into_iter().for_each(|bytes| assemble(&relay(bytes)));
}

#[test]
fn accesses_of_every_width_in_every_space() {
    let mut k = builder("accesses", 32);
    let writable = [
        k.buffer(false),
        k.bytes(Storage::Shared { bytes: 4096 }),
        k.bytes(Storage::DynamicShared),
        k.bytes(Storage::Local { bytes: 512 }),
        k.bytes(Storage::Local { bytes: 4096 }),
    ];
    let read_only = [k.buffer(true), k.bytes(Storage::Constant([7; 512].into()))];
    let thread = k.thread();
    for ty in NUMBERS {
        let [register, constant] = operands(&mut k, ty);
        for len in [1, 2, 4].into_iter().filter(|len| len * ty.size() <= 16) {
            for array in writable.into_iter().chain(read_only) {
                let dsts = (0..len).map(|_| k.register(ty)).collect();
                k.emit(Op::Load { dsts, at: element(array, thread, 16) });
            }
            for array in writable {
                let values = [constant, register].into_iter().cycle().take(len as usize).collect();
                k.emit(Op::Store { at: element(array, thread, 16), values });
            }
        }
    }
    assemble(&k.kernel);
}

/// Code behind a check that always fails may name any byte, and divide by zero.
#[test]
fn extreme_addresses_and_dead_code() {
    let mut k = builder("extremes", 32);
    let out = k.buffer(false);
    let storages = [
        Storage::Shared { bytes: 0 },
        Storage::Shared { bytes: 16 },
        Storage::Local { bytes: 0 },
        Storage::Local { bytes: 3 },
        Storage::Local { bytes: 20 },
        Storage::Constant([].into()),
    ];
    let arrays = storages.map(|storage| k.bytes(storage));
    let indices = [operands(&mut k, Type::U32), operands(&mut k, Type::U64)].concat();
    for array in arrays.into_iter().chain([out]) {
        for &index in &indices {
            for (stride, offset) in [(0, 0), (12, -4), (1 << 31, i64::MIN), (u64::MAX - 3, 1 << 30)]
            {
                let value = k.load_number(Type::U32, Address { array, index, stride, offset });
                k.store_number(element(out, value, 4), value);
            }
        }
    }
    let (ok, zero) = (Operand::constant(Type::Bool, 0), Operand::constant(Type::U64, 0));
    k.emit(Op::Check { ok, kind: CheckKind::DivisionByZero, values: [zero; 2] });
    for op in [BinaryOp::Div, BinaryOp::Rem] {
        let value = k.compute(Type::U64, |dst| Op::Binary { dst, op, lhs: indices[2], rhs: zero });
        k.store_number(element(out, zero, 8), value);
    }
    assemble(&k.kernel);
}

#[test]
fn atomics_and_fences_of_every_order() {
    for order in [Relaxed, Acquire, Release, AcqRel, SeqCst] {
        let mut k = builder(&format!("atomics {order:?}"), 32);
        let arrays = [k.buffer(false), k.bytes(Storage::Shared { bytes: 256 })];
        let places = arrays.map(|array| element(array, k.thread(), 8));
        let mut scopes = SCOPES.into_iter().cycle();
        for ty in NUMBERS {
            for (value, at) in operands(&mut k, ty).into_iter().flat_map(|v| places.map(|p| (v, p)))
            {
                let scope = scopes.next().unwrap();
                if !matches!(order, Release | AcqRel) {
                    k.compute(ty, |dst| Op::AtomicLoad { dst, at, order, scope });
                }
                if !matches!(order, Acquire | AcqRel) {
                    k.emit(Op::AtomicStore { at, value, order, scope });
                }
                for op in [Swap, Add, Min, Max, And, Or, Xor] {
                    if native_atomic(op, ty) {
                        k.compute(ty, |dst| Op::AtomicUpdate { dst, op, at, value, order, scope });
                    }
                }
                if native_atomic(Xor, ty) {
                    let (expected, new) = (value, value);
                    let swap = |dst| Op::CompareExchange { dst, at, expected, new, order, scope };
                    k.compute(ty, swap);
                }
                if order.acquires() {
                    k.emit(Op::Fence { order, scope });
                }
            }
        }
        assemble(&k.kernel);
    }
}

#[test]
fn warp_operations_and_special_registers() {
    let mut k = builder("λ<[u8; 4]>::{{closure}}\0\"", 48);
    let axes = [Axis::X, Axis::Y, Axis::Z];
    let specials = [Special::ThreadIndex, Special::BlockIndex, Special::GridSize];
    for which in specials.into_iter().flat_map(|s| axes.map(s)).chain([Special::DynamicSharedBytes])
    {
        k.compute(Type::U32, |dst| Op::Special { dst, which });
    }
    let [words, doubles, bools] = [Type::U32, Type::U64, Type::Bool].map(|ty| operands(&mut k, ty));
    for mask in words {
        k.emit(Op::WarpBarrier { mask });
        for mode in [ShuffleMode::Index, ShuffleMode::Up, ShuffleMode::Down, ShuffleMode::Xor] {
            for value in words {
                k.compute(Type::U32, |dst| Op::Shuffle { dst, mode, mask, value, lane: value });
            }
        }
        for value in bools {
            k.compute(Type::U32, |dst| Op::Vote { dst, mode: VoteMode::Ballot, mask, value });
            for mode in [VoteMode::Any, VoteMode::All] {
                k.compute(Type::Bool, |dst| Op::Vote { dst, mode, mask, value });
            }
        }
        for value in words.into_iter().chain(doubles) {
            k.compute(Type::U32, |dst| Op::Match { dst, mask, value });
        }
    }
    k.end_with(Terminator::Branch { condition: bools[1], yes: BlockId(1), no: BlockId(2) });
    k.end_with(Terminator::Branch { condition: bools[0], yes: BlockId(1), no: BlockId(3) });
    k.end_with(Terminator::Exit);
    assemble(&k.kernel);
}
