//! Choices that an assembler would accept either way, and what passes between host and kernel.

use warpsafe_core::{
    Error, Fault,
    backend::{Buffer, Dispatch, Limits, Region, Slot},
    ir::*,
};
use warpsafe_cuda::ptx::{FaultAddresses, FaultRecord};

use crate::{
    for_hopper,
    kernels::{Testing, builder, element, relay, spinner},
};

/// The opcodes in the kernel's own blocks, without the prologue and the stubs.
fn opcodes(kernel: &Kernel) -> Vec<String> {
    let text = for_hopper(kernel).unwrap().text;
    let lines = text.lines().skip_while(|line| *line != "$block0:");
    let instructions = lines.filter_map(|line| line.strip_prefix('\t')?.strip_suffix(';'));
    let words = instructions.filter_map(|line| line.split(' ').find(|word| !word.starts_with('@')));
    words.take_while(|&opcode| opcode != "exit").map(String::from).collect()
}

/// Adds to the first element of a buffer.
fn counter(ty: Type, order: MemoryOrder) -> (Builder, Address, Operand) {
    let mut k = builder("counter", 1);
    let at = element(k.buffer(false), Operand::constant(Type::U32, 0), 4);
    let (op, value, scope) = (AtomicOp::Add, Operand::constant(ty, 1), Scope::Device);
    let old = k.compute(ty, |dst| Op::AtomicUpdate { dst, op, at, value, order, scope });
    (k, at, old)
}

#[test]
fn an_update_is_a_reduction_only_if_nothing_can_observe_its_read() {
    let (mut k, ..) = counter(Type::U32, MemoryOrder::Relaxed);
    assert_eq!(opcodes(&k.kernel), ["red.relaxed.gpu.global.add.u32"]);
    k.emit(Op::Fence { order: MemoryOrder::Acquire, scope: Scope::Block });
    assert_eq!(opcodes(&k.kernel), ["atom.relaxed.gpu.global.add.u32", "fence.acq_rel.cta"]);

    let (mut k, at, old) = counter(Type::U32, MemoryOrder::Release);
    k.store_number(at, old);
    assert_eq!(opcodes(&k.kernel), ["atom.release.gpu.global.add.u32", "st.global.u32"]);
}

#[test]
fn sequential_consistency_is_a_fence_first() {
    let (k, ..) = counter(Type::I64, MemoryOrder::SeqCst);
    assert_eq!(opcodes(&k.kernel), ["fence.sc.gpu", "atom.acquire.gpu.global.add.u64"]);
}

#[test]
fn a_narrow_update_is_refused() {
    let error = for_hopper(&counter(Type::U8, MemoryOrder::Relaxed).0.kernel).unwrap_err();
    assert!(matches!(&error, Error::InvalidIr { message, .. } if message.contains("Add on U8")));
}

#[test]
fn a_check_is_one_branch() {
    let mut k = builder("checked", 1);
    let (thread, len) = (k.thread(), Operand::constant(Type::U64, 5));
    k.check_index(thread, len);
    assert_eq!(opcodes(&k.kernel), ["mov.u32", "mov.b32", "setp.lt.u32", "bra"]);
}

#[test]
fn checks_do_not_come_between_loads() {
    let mut k = builder("loads", 1);
    let (input, len) = (k.buffer(true), k.argument(Type::U64));
    for _ in 0..3 {
        let index = k.argument(Type::U32);
        k.check_index(index, len);
        k.load_number(Type::U32, element(input, index, 4));
    }
    let mut order = opcodes(&k.kernel);
    order.retain(|opcode| opcode == "bra" || opcode.starts_with("ld.global"));
    assert_eq!(order, ["bra", "ld.global.u32", "ld.global.u32", "ld.global.u32"]);
}

#[test]
fn a_librarys_loads_wait_for_no_test_upstream_unless_an_input_chose_their_address() {
    let mut k = builder("gather", 1);
    let (input, thread) = (k.buffer(true), k.thread());
    let index = k.load_number(Type::U32, element(input, thread, 4));
    k.load_number(Type::U32, element(input, index, 4));
    k.kernel.of_library = true;
    let mut order = opcodes(&k.kernel);
    order.retain(|opcode| opcode.starts_with("bra") || opcode.starts_with("ld.global"));
    assert_eq!(order, ["ld.global.u32", "bra.uni", "ld.global.u32"]);
}

#[test]
fn a_register_that_may_be_unwritten_starts_as_zero() {
    let mut k = builder("unwritten", 1);
    let (out, always) = (k.buffer(false), k.thread());
    let [condition, never, sometimes, late] =
        [Type::Bool, Type::U64, Type::U32, Type::U32].map(|ty| k.register(ty));
    let [first, second, third] = [1, 2, 3].map(BlockId);
    k.end_with(Terminator::Branch { condition: condition.into(), yes: first, no: second });
    k.emit(Op::Move { dst: sometimes, src: always });
    k.end_with(Terminator::Jump(second));
    for value in [always, sometimes.into(), late.into()] {
        k.store_number(element(out, never.into(), 4), value);
    }
    k.emit(Op::Move { dst: late, src: always });
    k.end_with(Terminator::Branch { condition: condition.into(), yes: second, no: third });
    k.kernel.verify().unwrap();

    let text = for_hopper(&k.kernel).unwrap().text;
    let body = text.split_once("$start:").unwrap().1;
    let prologue = body.lines().take_while(|line| *line != "$block0:").map(str::trim);
    assert_eq!(
        Vec::from_iter(prologue.filter(|line| line.ends_with(", 0;"))),
        ["mov.pred %p0, 0;", "mov.b64 %rd0, 0;", "mov.b32 %r1, 0;", "mov.b32 %r2, 0;"]
    );
}

#[test]
fn a_register_is_zeroed_where_its_uses_begin_unless_that_is_in_a_loop() {
    let block_of_zero = |is_looped: bool| {
        let mut k = builder("late", 1);
        let (out, condition, thread) = (k.buffer(false), k.argument(Type::Bool), k.thread());
        let sometimes = k.register(Type::U32);
        let [before, head, writing, reading, end] = [1, 2, 3, 4, 5].map(BlockId);
        k.end_with(Terminator::Branch { condition, yes: before, no: end });
        k.end_with(Terminator::Jump(head));
        k.end_with(Terminator::Branch { condition, yes: writing, no: reading });
        k.emit(Op::Move { dst: sometimes, src: thread });
        k.end_with(Terminator::Jump(reading));
        k.store_number(element(out, thread, 4), sometimes.into());
        k.end_with(match is_looped {
            true => Terminator::Branch { condition, yes: head, no: end },
            false => Terminator::Jump(end),
        });
        k.kernel.verify().unwrap();
        let text = for_hopper(&k.kernel).unwrap().text;
        let is_zero = |line: &str| line.contains("mov.b32") && line.ends_with(", 0;");
        let earlier = text.lines().take_while(|line| !is_zero(line));
        earlier.filter(|line| line.starts_with("$block")).last().map(str::to_owned)
    };
    assert_eq!(block_of_zero(false).as_deref(), Some("$block2:"));
    assert_eq!(block_of_zero(true).as_deref(), Some("$block1:"));
}

#[test]
fn a_local_array_is_zeroed_unless_every_path_fills_it_first() {
    let is_zeroed = |words: &[u64], skippable: bool| {
        let mut k = builder("local", 1);
        let (local, condition) = (k.bytes(Storage::Local { bytes: 12 }), k.argument(Type::Bool));
        let (thread, [filling, reading]) = (k.thread(), [1, 2].map(BlockId));
        let no = if skippable { reading } else { filling };
        k.end_with(Terminator::Branch { condition, yes: filling, no });
        for &word in words {
            k.store_number(element(local, Operand::constant(Type::U64, word), 4), thread);
        }
        k.end_with(Terminator::Jump(reading));
        k.load_number(Type::U32, element(local, thread, 4));
        for_hopper(&k.kernel).unwrap().text.contains("st.local.v4")
    };
    assert!(!is_zeroed(&[0, 1, 2], false));
    assert!(is_zeroed(&[0, 1, 2], true));
    assert!(is_zeroed(&[0, 1], false) && is_zeroed(&[0, 2], false) && is_zeroed(&[1, 2], false));
}

#[test]
fn only_a_tested_kernel_promises_that_its_barriers_converge() {
    let mut k = builder("barrier", 64);
    k.emit(Op::BlockBarrier);
    assert_eq!(opcodes(&k.kernel), ["barrier.sync"]);
    k.kernel.aligned_barriers = true;
    assert_eq!(opcodes(&k.kernel), ["barrier.sync.aligned"]);
}

#[test]
fn only_inputs_of_a_kernel_that_overlaps_no_other_use_the_non_coherent_cache() {
    let mut k = builder("loads", 1);
    let ats = [true, false].map(|it| element(k.buffer(it), Operand::constant(Type::U64, 3), 2));
    let [input, _] = ats.map(|at| k.load_number(Type::I16, at));
    k.store_number(ats[1], input);
    let ptx = for_hopper(&k.kernel).unwrap();
    let first = ptx.text.lines().find(|it| it.starts_with('\t') && !it.starts_with("\t."));
    assert_eq!((ptx.may_overlap, first), (true, Some("\tgriddepcontrol.wait;")));
    assert_eq!(opcodes(&k.kernel)[..2], ["ld.global.s16", "ld.global.s16"]);

    k.load_number(Type::I16, ats[0]);
    let ptx = for_hopper(&k.kernel).unwrap();
    assert!(!ptx.may_overlap && !ptx.text.contains("griddepcontrol"));
    assert_eq!(opcodes(&k.kernel)[..2], ["ld.global.nc.s16", "ld.global.s16"]);
}

#[test]
fn a_nan_is_replaced_where_cvt_would_not_give_zero() {
    let guarded = |from, to| {
        let mut k = builder("cast", 1);
        let src = k.argument(from);
        k.compute(to, |dst| Op::Cast { dst, src });
        opcodes(&k.kernel).iter().any(|opcode| opcode.starts_with("setp.nan"))
    };
    assert!(guarded(Type::F64, Type::U8) && guarded(Type::F64, Type::I32));
    assert!(guarded(Type::F32, Type::U64) && !guarded(Type::F32, Type::I32));
}

#[test]
fn large_static_arrays_move_to_dynamic_shared_memory() {
    let extra = |bytes| for_hopper(&relay(bytes)).map(|ptx| ptx.extra_shared_bytes);
    assert_eq!(extra(49_152).unwrap(), 0);
    assert_eq!(extra(49_153).unwrap(), 49_168);
    assert!(matches!(extra(1 << 40), Err(Error::LimitExceeded { .. })));
}

#[test]
fn arguments_lie_where_the_kernel_reads_them() {
    let mut k = builder("arguments", 1);
    k.buffer(true);
    for ty in [Type::I8, Type::F64, Type::U16] {
        k.argument(ty);
    }
    let ptx = for_hopper(&k.kernel).unwrap();
    let buffers = [Region { buffer: Buffer(0x1000), offset: 0x20, bytes: 4 }];
    let mut dispatch = Dispatch::new([1; 3], &[0xaa, 0x1122_3344_5566_7788, 0xbbcc], &buffers);
    (dispatch.slot, dispatch.upstream, dispatch.dynamic_shared_bytes) = (Slot(2), 0b101, 77);
    let packed = ptx.parameters.pack(&dispatch, FaultAddresses { faulted: 900, records: 1000 });

    let words: Vec<_> = packed.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let record = 1000 + 2 * size_of::<warpsafe_cuda::ptx::FaultRecord>() as u64;
    assert_eq!(words, [900, record, 0b100, 0b101, 77, 0x1020, 0x1122_3344_5566_7788, 0xaa_bbcc]);
    let body = ptx.text.split_once("$start:").unwrap().1;
    let reads = body.split("[arguments+").skip(1).map(|rest| rest.split_once(']').unwrap().0);
    assert_eq!(reads.collect::<Vec<_>>(), ["40", "58", "48", "56"]);
}

#[test]
fn arguments_up_to_the_limit_fit_in_any_order() {
    let mut k = builder("many", 1);
    let pairs = Limits::default().argument_bytes as usize / 9;
    k.kernel.scalars = [Type::U8, Type::U64].repeat(pairs);
    assert!(for_hopper(&k.kernel).is_ok());
    k.kernel.buffers = 100;
    assert!(matches!(for_hopper(&k.kernel), Err(Error::LimitExceeded { limit: 4096, .. })));
}

#[test]
fn instructions_name_their_line_and_a_files_name_stays_text() {
    let mut kernel = spinner(false);
    kernel.sites[0].file = "dir\\\"λ\n.rs".into();
    let text = for_hopper(&kernel).unwrap().text;
    assert!(
        text.contains("$block0:\n\t.loc 1 7 1\n") && text.ends_with("\n.file 1 \"dir/___.rs\"\n"),
        "{text}"
    );
}

#[test]
fn a_record_names_its_check() {
    let kernel = spinner(false);
    let text = for_hopper(&kernel).unwrap().text;
    let stub = text.split_once("$check5:\n").unwrap().1;
    assert!(stub.lines().next().unwrap().ends_with(", 5;"));

    let report = FaultRecord { instruction: 5, values: std::array::from_fn(|at| [40, 33][at % 2]) }
        .report(&kernel)
        .unwrap();
    assert_eq!(report.findings()[0].fault, Some(Fault::IndexOutOfBounds { index: 40, len: 33 }));
    for instruction in [0, 4, u64::MAX] {
        assert!(FaultRecord { instruction, ..FaultRecord::default() }.report(&kernel).is_none());
    }
}
