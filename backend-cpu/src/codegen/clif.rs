//! Small tools for Cranelift's IR.

use cranelift_codegen::ir::{
    DataFlowGraph, Endianness, Function, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode,
    Type, Value,
};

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

pub(super) fn has_effect(opcode: Opcode) -> bool {
    opcode.is_terminator() || opcode.is_call() || opcode.can_store() || opcode.other_side_effects()
}
