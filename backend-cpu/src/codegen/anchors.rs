//! Keeps Cranelift from putting off a long chain of arithmetic.
//!
//! It computes a value only where a store or a branch needs it. So a sum of many checked loads would
//! be added up at its end, with every term live across every later check, and the time and memory
//! of the register allocator would grow with the square of their number.

use std::mem::offset_of;

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{Function, InstBuilder, Value},
};
use rustc_hash::FxHashMap;

use super::{clif::has_effect, piece::UNALIGNED};
use crate::abi::Frame;

/// A value that has been put off for more blocks than this is stored where nothing reads it.
const MOST_BLOCKS: usize = 64;

pub(super) fn insert(func: &mut Function) {
    let is_long = |_: &_| func.dfg.num_blocks() > MOST_BLOCKS;
    let Some(entry) = func.layout.entry_block().filter(is_long) else { return };
    let frame = func.dfg.block_params(entry)[1];
    // For each value that nothing has needed yet, the first block that has a part of its arithmetic.
    let mut put_off = FxHashMap::<Value, usize>::default();
    let (mut at, mut number) = (FuncCursor::new(func), 0);
    while let Some(block) = at.next_block() {
        if at.func.layout.is_cold(block) {
            continue;
        }
        number += 1;
        while let Some(inst) = at.next_inst() {
            let (dfg, opcode) = (&at.func.dfg, at.func.dfg.insts[inst].opcode());
            let mut needed =
                Vec::from_iter(dfg.inst_values(inst).map(|it| dfg.resolve_aliases(it)));
            if !has_effect(opcode) && !opcode.can_load() {
                let since =
                    needed.iter().filter_map(|it| put_off.get(it)).fold(number, |a, &b| a.min(b));
                let result = dfg.first_result(inst);
                if !needed.is_empty() {
                    put_off.insert(result, since);
                }
                if number - since <= MOST_BLOCKS {
                    continue;
                }
                at.next_inst();
                let store =
                    at.ins().store(UNALIGNED, result, frame, offset_of!(Frame, unread) as i32);
                at.goto_inst(store);
                needed = vec![result];
            }
            let dfg = &at.func.dfg;
            while let Some(value) = needed.pop() {
                let source = put_off.remove(&value).and(dfg.value_def(value).inst());
                let operands = source.into_iter().flat_map(|inst| dfg.inst_values(inst));
                needed.extend(operands.map(|it| dfg.resolve_aliases(it)));
            }
        }
    }
}
