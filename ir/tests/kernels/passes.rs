//! What the passes achieve, and what they leave alone.

use super::{fixture::*, interpreter::optimized};
use warpsafe_ir::{BinaryOp::*, *};

/// The bytes of each load and of each store, after the passes.
fn widths(b: &Builder) -> (Vec<u32>, Vec<u32>) {
    let kernel = optimized(&b.kernel);
    let (mut loads, mut stores) = (Vec::new(), Vec::new());
    for inst in kernel.insts() {
        let bytes = |first, count| kernel.type_of(first).size() * count as u32;
        match &inst.op {
            Op::Load { dsts, .. } => loads.push(bytes(dsts[0].into(), dsts.len())),
            Op::Store { values, .. } => stores.push(bytes(values[0], values.len())),
            _ => {}
        }
    }
    (loads, stores)
}

/// Copies `count` elements from `argument * scale` on, and calls `between` after each.
fn copy(
    ty: Type,
    arrays: [ArrayId; 2],
    scale: u64,
    count: u64,
    between: fn(&mut Builder),
) -> Builder {
    let mut b = builder();
    let lane = b.first_argument();
    for k in 0..count {
        let start = b.binary(Mul, lane, int(scale));
        let index = b.binary(Add, start, int(k));
        let value = b.load(ty, arrays[0], index);
        b.store(arrays[1], index, value);
        between(&mut b);
    }
    b
}

#[test]
fn adjacent_accesses_of_every_size_reach_16_bytes() {
    for ty in [Type::I8, Type::U8, Type::I16, Type::F32, Type::U64] {
        let count = 32 / u64::from(ty.size());
        for arrays in [[INPUT, OUTPUT], [OUTPUT, OUTPUT], [OUTPUT, SHARED]] {
            let mut b = copy(ty, arrays, count, count, |_| {});
            b.kernel.block_size = [32, 1, 1];
            assert_eq!(widths(&b), (vec![16; 2], vec![16; 2]));
        }
    }
}

#[test]
fn alignment_aliasing_and_length_limit_the_width() {
    let words = |arrays, scale, count| widths(&copy(Type::U32, arrays, scale, count, |_| {}));
    assert_eq!(words([INPUT, OUTPUT], 2, 4), (vec![8; 2], vec![8; 2]));
    assert_eq!(words([INPUT, OUTPUT], 4, 3), (vec![8, 4], vec![8, 4]));
    assert_eq!(words([INPUT, SKEWED], 4, 4), (vec![16], vec![4; 4]));
    assert_eq!(words([ALIAS, OUTPUT], 4, 4), (vec![4; 4], vec![4; 4]));
}

#[test]
fn barriers_polls_checks_and_other_sites_keep_accesses_apart() {
    let check = |b: &mut Builder| {
        let argument = b.first_argument();
        let ok = b.compare(Comparison::Lt, argument, int(5));
        b.emit(Op::Check { ok, kind: CheckKind::Index, values: [int(0); 2] });
    };
    let next_site = |b: &mut Builder| b.site.0 ^= 1;
    let cases: [fn(&mut Builder); 4] =
        [check, next_site, |b| b.emit(Op::BlockBarrier), |b| b.emit(Op::Poll)];
    for between in cases {
        let b = copy(Type::U32, [INPUT, OUTPUT], 4, 4, between);
        assert_eq!(widths(&b), (vec![4; 4], vec![4; 4]));
    }
}

#[test]
fn a_tile_staged_in_a_local_array_becomes_wide_accesses_from_one_base() {
    let mut b = builder();
    let lane = b.first_argument();
    b.count(64, 32, |b, tile| {
        let index = |b: &mut Builder, item: u64| {
            let row = b.binary(Add, tile, int(item / 4 * 8));
            let column = b.binary(Shl, lane, Operand::constant(Type::U32, 2));
            let start = b.binary(Add, row, column);
            b.binary(Add, start, int(item % 4))
        };
        for item in 0..16 {
            let index = index(b, item);
            let value = b.load(Type::U32, INPUT, index);
            b.store(LOCAL, int(item), value);
        }
        for item in 0..16 {
            let (index, value) = (index(b, item), b.load(Type::F32, LOCAL, int(item)));
            b.store(OUTPUT, index, value);
        }
    });
    assert_eq!(widths(&b), (vec![16; 4], vec![16; 4]));
    let kernel = optimized(&b.kernel);
    let indices: Vec<_> = kernel.insts().filter_map(|i| Some(i.op.address()?.index)).collect();
    assert_eq!(indices, [indices[0]; 8]);
    assert_eq!(kernel.local_bytes(), 0);
}

#[test]
fn a_local_array_with_an_irregular_access_stays() {
    for (ty, index) in [(Type::U8, 1), (Type::U64, 0), (Type::U32, BYTES / 4)] {
        let mut b = builder();
        b.load(Type::U32, LOCAL, int(0));
        b.load(ty, LOCAL, int(index));
        passes::optimize(&mut b.kernel, true);
        assert_eq!((b.kernel.local_bytes(), b.kernel.insts().count()), (BYTES, 2));
    }
}

#[test]
fn a_clamp_goes_only_where_the_sum_before_it_cannot_wrap() {
    for (mask, clamps) in [(0xff, 0), (u64::MAX, 1)] {
        let mut b = builder();
        let argument = b.first_argument();
        let bounded = b.binary(And, argument, int(mask));
        let sum = b.binary(Add, bounded, int(2));
        let clamped = b.binary(Max, sum, int(1));
        b.store(OUTPUT, int(0), clamped);
        passes::optimize(&mut b.kernel, true);
        let found = b.kernel.insts().filter(|it| matches!(it.op, Op::Binary { op: Max, .. }));
        assert_eq!(found.count(), clamps, "{}", b.kernel);
    }
}

#[test]
fn only_memory_that_nothing_writes_is_loaded_once() {
    for (array, loads) in [(INPUT, 1), (ALIAS, 2)] {
        let mut b = builder();
        for place in [3, 9] {
            let value = b.load(Type::U32, array, int(3));
            let next = b.binary(Add, value, Operand::constant(Type::U32, 1));
            b.store(OUTPUT, int(place), next);
        }
        passes::optimize(&mut b.kernel, true);
        assert_eq!(widths(&b).0.len(), loads);
    }
}

#[test]
fn adding_a_float_zero_stays() {
    let mut b = builder();
    let value = b.load(Type::F32, INPUT, int(0));
    let sum = b.binary(Add, value, Operand::constant(Type::F32, 0));
    b.store(OUTPUT, int(0), sum);
    assert_eq!(optimized(&b.kernel).insts().count(), 3);
}

#[test]
fn a_loop_loses_its_copies_and_constant_branches() {
    let mut b = builder();
    b.count(8, 1, |b, counter| {
        let condition = b.compare(Comparison::Lt, int(1), int(2));
        b.either(condition, |b, first| {
            b.site = SiteId(1);
            let index = b.binary(Add, counter, int(if first { 3 } else { 5 }));
            b.store(OUTPUT, index, counter);
            b.site = SiteId(0);
        });
    });
    let text = optimized(&b.kernel).to_string();
    let words: Vec<_> = text[text.find("b0:").unwrap()..].split_whitespace().collect();
    assert_eq!(
        words.join(" "),
        "b0: r0: u64 = move 0u64 // k.rs:1 jump b1 \
         b1: r1: bool = lt r0, 8u64 // k.rs:1 branch r1, b2, b3 \
         b2: store a1[r0*8+24], r0 // k.rs:2 r0: u64 = add r0, 1u64 // k.rs:1 jump b1 \
         b3: exit // k.rs:1"
    );
}

#[test]
fn a_chain_of_conditions_is_one_branch_unless_memory_decides_it() {
    for (known, is_loaded, expected) in [(true, false, 1), (false, false, 1), (true, true, 3)] {
        let mut b = builder();
        let x = if is_loaded { b.load(Type::U64, INPUT, int(0)) } else { b.first_argument() };
        let first = b.compare(Comparison::Lt, x, int(3));
        let condition = [5, 0].into_iter().fold(first, |so_far, n| {
            b.lazily(known, so_far, |b| b.compare(Comparison::Lt, int(n), x))
        });
        b.either(condition, |b, holds| b.store(OUTPUT, int(holds.into()), x));
        let blocks = optimized(&b.kernel).blocks;
        let branches = blocks.iter().filter(|block| block.terminator.successors().len() == 2);
        assert_eq!(branches.count(), expected);
    }
}

#[test]
fn a_variable_is_no_base_once_it_is_overwritten() {
    let mut b = builder();
    let x = b.first_argument();
    let y = b.binary(And, x, int(3));
    let variable = b.binary(Add, x, y);
    let index = b.binary(Add, variable, int(1));
    b.emit(Op::Binary { dst: variable.reg().unwrap(), op: Xor, lhs: variable, rhs: int(16) });
    b.store(OUTPUT, index, variable);
    assert_eq!(widths(&b), (vec![], vec![8]));
}

#[test]
fn a_known_tag_is_not_tested_again_unless_the_way_there_is_needed() {
    for is_needed in [false, true] {
        let mut b = builder();
        let (argument, tag, payload) =
            (b.first_argument(), b.register(Type::Bool), b.register(Type::U64));
        let is_small = b.compare(Comparison::Lt, argument, int(3));
        b.either(is_small, |b, is_none| {
            let value = if is_none { int(0) } else { b.load(Type::U64, INPUT, argument) };
            let src = b.compare(Comparison::Ne, value, int(0));
            b.emit(Op::Move { dst: tag, src });
            b.emit(Op::Move { dst: payload, src: value });
        });
        let next = b.binary(Add, payload.into(), argument);
        b.when(tag.into(), |b| b.store(OUTPUT, int(0), next));
        b.store(OUTPUT, int(1), if is_needed { next } else { argument });
        let mut kernel = optimized(&b.kernel);
        passes::take_shortcuts(&mut kernel);
        let last = Terminator::Jump(BlockId(kernel.blocks.len() as u32 - 1));
        assert_eq!(kernel.blocks[1].terminator == last, !is_needed, "{kernel}");
    }
}

#[test]
fn loads_pass_the_checks_of_loaded_indices_only_in_a_buffer_that_nothing_writes() {
    for (indices, before_the_checks) in [(INPUT, 4), (ALIAS, 1)] {
        let mut b = builder();
        let len = b.first_argument();
        for turn in 0..4 {
            let loaded = b.load(Type::U32, indices, int(turn));
            let index = b.cast(loaded, Type::U64);
            let ok = b.compare(Comparison::Lt, index, len);
            b.emit(Op::Check { ok, kind: CheckKind::Index, values: [index, len] });
            b.store(OUTPUT, index, loaded);
        }
        passes::overlap_gathers(&mut b.kernel, &[0; 3]);
        b.kernel.verify().unwrap();
        let is_check = |inst: &&Inst| matches!(inst.op, Op::Check { .. });
        let early = b.kernel.insts().take_while(|inst| !is_check(inst));
        assert_eq!(early.filter(|inst| inst.op.reads_memory()).count(), before_the_checks);
        assert_eq!(b.kernel.insts().filter(is_check).count(), 4);
    }
}
