//! Small tools for Cranelift's IR.

use cranelift_codegen::ir::{
    DataFlowGraph, Endianness, Function, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode,
    Type, Value,
};
use rustc_hash::FxHashSet;

/// The same bits as another type, with lanes in the order of memory.
pub(super) fn reinterpret<'f>(ins: impl InstBuilder<'f>, to: Type, value: Value) -> Value {
    if ins.data_flow_graph().value_type(value) == to {
        return value;
    }
    ins.bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
}

/// These words of two vectors of bytes. Not every x86 can shuffle parts of a word.
pub(super) fn shuffle<'f>(
    mut ins: impl InstBuilder<'f>,
    from: [Value; 2],
    words: [u8; 4],
) -> Value {
    let order = Vec::from_iter(words.into_iter().flat_map(|word| 4 * word..4 * word + 4));
    let order = ins.data_flow_graph_mut().immediates.push(order.into());
    ins.shuffle(from[0], from[1], order)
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

/// The two floats that an instruction combines.
pub(super) fn float_operands(func: &Function, inst: Inst) -> Option<[Value; 2]> {
    let (dfg, arguments) = (&func.dfg, func.dfg.inst_args(inst));
    match dfg.insts[inst].opcode() {
        Opcode::Fadd | Opcode::Fmul => Some([arguments[0], arguments[1]]),
        // Each argument chooses the other operand in place of a NaN.
        Opcode::Fmin | Opcode::Fmax => match dfg.inst_args(dfg.value_def(arguments[0]).inst()?) {
            &[_, second, first] => Some([first, second]),
            _ => None,
        },
        _ => None,
    }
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
