//! Small tools for Cranelift's IR.

use cranelift_codegen::{
    cursor::FuncCursor,
    ir::{
        DataFlowGraph, Endianness, Function, Inst, InstBuilder, InstructionData, MemFlagsData,
        Opcode, Type, Value, types,
    },
};
use rustc_hash::FxHashSet;

/// The same bits as another type, with lanes in the order of memory.
pub(super) fn reinterpret<'f>(ins: impl InstBuilder<'f>, to: Type, value: Value) -> Value {
    if ins.data_flow_graph().value_type(value) == to {
        return value;
    }
    ins.bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
}

/// These words of two vectors, as a vector of some type. Not every x86 can shuffle parts of a word.
pub(super) fn shuffle(
    at: &mut FuncCursor<'_>,
    from: [Value; 2],
    words: [u8; 4],
    wide: Type,
) -> Value {
    let [a, b] = from.map(|vector| reinterpret(at.ins(), types::I8X16, vector));
    let order = Vec::from_iter(words.into_iter().flat_map(|word| 4 * word..4 * word + 4));
    let order = at.func.dfg.immediates.push(order.into());
    let chosen = at.ins().shuffle(a, b, order);
    reinterpret(at.ins(), wide, chosen)
}

/// An x86 has no product of vectors of bytes, so the even and the odd bytes each take one of 16 bits.
pub(super) fn product_of_bytes(at: &mut FuncCursor<'_>, factors: [Value; 2]) -> Value {
    let [a, b] = factors.map(|factor| reinterpret(at.ins(), types::I16X8, factor));
    let low = at.func.dfg.constants.insert([0xff, 0].repeat(8).into());
    let (low, evens) = (at.ins().vconst(types::I16X8, low), at.ins().imul(a, b));
    let (odd_a, odd_b) = (at.ins().ushr_imm_u(a, 8), at.ins().band_not(b, low));
    let (evens, odds) = (at.ins().band(evens, low), at.ins().imul(odd_a, odd_b));
    let both = at.ins().bor(evens, odds);
    reinterpret(at.ins(), types::I8X16, both)
}

/// The lanes from last to first. Those within a word change places by shifts.
pub(super) fn reversed(at: &mut FuncCursor<'_>, vector: Value) -> Value {
    let wide = at.func.dfg.value_type(vector);
    let words = if wide.lane_count() == 2 { [2, 3, 0, 1] } else { [3, 2, 1, 0] };
    let mut vector = shuffle(at, [vector; 2], words, wide);
    for pairs in [types::I32X4, types::I16X8] {
        if pairs.lane_bits() > wide.lane_bits() {
            let (both, half) =
                (reinterpret(at.ins(), pairs, vector), i64::from(pairs.lane_bits() / 2));
            let (high, low) = (at.ins().ishl_imm_u(both, half), at.ins().ushr_imm_u(both, half));
            vector = at.ins().bor(high, low);
        }
    }
    reinterpret(at.ins(), wide, vector)
}

pub(super) fn result((inst, dfg): (Inst, &mut DataFlowGraph)) -> Value {
    dfg.first_result(inst)
}

pub(super) fn insts(func: &Function) -> Vec<Inst> {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block)).collect()
}

/// The address and displacement of a load or a store.
pub(super) fn place_of(func: &Function, inst: Inst) -> Option<(Value, i32)> {
    use InstructionData::{Load, Store};
    match func.dfg.insts[inst] {
        Load { arg, offset, .. } | Store { args: [_, arg], offset, .. } => {
            Some((arg, offset.into()))
        }
        _ => None,
    }
}

/// The bytes from the place of one access to that of another, if their addresses are computed alike.
pub(super) fn distance(func: &Function, from: Inst, to: Inst) -> Option<i64> {
    /// The levels of arithmetic in an address.
    const DEPTH: u32 = 5;
    let ((a, start), (b, end)) = (place_of(func, from)?, place_of(func, to)?);
    is_same(&func.dfg, [a, b], DEPTH).then_some(i64::from(end) - i64::from(start))
}

fn is_same(dfg: &DataFlowGraph, values: [Value; 2], depth: u32) -> bool {
    let [a, b] = values.map(|value| dfg.resolve_aliases(value));
    let (Some(x), Some(y)) = (dfg.value_def(a).inst(), dfg.value_def(b).inst()) else {
        return a == b;
    };
    let is_alike = match (dfg.insts[x], dfg.insts[y]) {
        _ if a == b => return true,
        (one @ InstructionData::UnaryImm { .. }, other) => one == other,
        (one, other) => {
            one.opcode() == other.opcode()
                && matches!(one.opcode(), Opcode::Iadd | Opcode::Imul | Opcode::Uextend)
        }
    };
    let mut pairs = dfg.inst_args(x).iter().zip(dfg.inst_args(y));
    is_alike
        && depth > 0
        && dfg.value_type(a) == dfg.value_type(b)
        && pairs.all(|(&a, &b)| is_same(dfg, [a, b], depth - 1))
}

/// Removes an instruction, whose result becomes another name of a value.
pub(super) fn replace(func: &mut Function, inst: Inst, by: Value) {
    let result = func.dfg.first_result(inst);
    func.dfg.clear_results(inst);
    func.dfg.change_to_alias(result, by);
    func.layout.remove_inst(inst);
}

/// Those of a load or a store.
pub(super) fn flags_of(func: &Function, inst: Inst) -> MemFlagsData {
    func.dfg.insts[inst].memflags().map_or(MemFlagsData::new(), |flags| func.dfg.mem_flags[flags])
}

pub(super) fn has_effect(opcode: Opcode) -> bool {
    opcode.is_terminator() || opcode.is_call() || opcode.can_store() || opcode.other_side_effects()
}

/// Removes what has no effect and no use. Cranelift keeps every load, even one that cannot trap.
pub(super) fn remove_unused(func: &mut Function) {
    let insts = insts(func);
    let is_kept = |&inst: &Inst| has_effect(func.dfg.insts[inst].opcode());
    let mut pending: Vec<Inst> = insts.iter().copied().filter(is_kept).collect();
    let mut used: FxHashSet<Inst> = pending.iter().copied().collect();
    while let Some(inst) = pending.pop() {
        for value in func.dfg.inst_values(inst) {
            let source = func.dfg.value_def(value).inst();
            pending.extend(source.filter(|&source| used.insert(source)));
        }
    }
    insts.into_iter().filter(|it| !used.contains(it)).for_each(|it| func.layout.remove_inst(it));
}
