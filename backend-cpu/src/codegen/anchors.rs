//! Keeps Cranelift from putting off a long chain of arithmetic.
//!
//! It computes a value only where a store or a branch needs it. So a sum of many checked loads would
//! be added up at its end, with every term live across every later check, and the time and memory
//! of the register allocator would grow with the square of their number. A group has several vectors
//! for each term, so it would also spill all but the first few.

use std::mem::offset_of;

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{Function, InstBuilder, Opcode, Value},
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{clif::has_effect, piece::UNALIGNED};
use crate::abi::{Frame, UNREAD};

/// A value that has been put off for more blocks than this is stored where nothing reads it.
const MOST_BLOCKS: usize = 64;

/// So is one that holds up this many loads. In a group, one of a vector counts twice.
const MOST_LOADS: usize = 6;

/// What has been put off for a value that nothing has needed yet.
#[derive(Default)]
struct Debt {
    /// The first block that has a part of its arithmetic.
    since: usize,
    loads: SmallVec<[Value; 4]>,
}

pub(super) fn insert(func: &mut Function, is_group: bool) {
    let Some(entry) = func.layout.entry_block() else { return };
    let frame = func.dfg.block_params(entry)[1];
    let mut put_off = FxHashMap::<Value, Debt>::default();
    let (mut at, mut number, mut count) = (FuncCursor::new(func), 0, 0);
    while let Some(block) = at.next_block() {
        if at.func.layout.is_cold(block) {
            continue;
        }
        number += 1;
        while let Some(inst) = at.next_inst() {
            let (dfg, opcode) = (&at.func.dfg, at.func.dfg.insts[inst].opcode());
            let mut needed =
                Vec::from_iter(dfg.inst_values(inst).map(|it| dfg.resolve_aliases(it)));
            if opcode == Opcode::Load && block != entry {
                let result = dfg.first_result(inst);
                let is_counted = is_group || !dfg.value_type(result).is_vector();
                let loads = [result].into_iter().filter(|_| is_counted).collect();
                put_off.insert(result, Debt { since: usize::MAX, loads });
            } else if !has_effect(opcode) && !opcode.can_load() {
                let mut debt = Debt { since: number, ..Debt::default() };
                for other in needed.iter().filter_map(|it| put_off.get(it)) {
                    debt.since = debt.since.min(other.since);
                    debt.loads
                        .extend(other.loads.iter().copied().filter(|it| put_off.contains_key(it)));
                }
                debt.loads.sort_unstable();
                debt.loads.dedup();
                let weigh = |&load: &Value| 1 + usize::from(dfg.value_type(load).is_vector());
                let is_due = number - debt.since > MOST_BLOCKS
                    || debt.loads.iter().map(weigh).sum::<usize>() >= MOST_LOADS;
                let result = dfg.first_result(inst);
                if !needed.is_empty() {
                    put_off.insert(result, debt);
                }
                if !is_due {
                    continue;
                }
                at.next_inst();
                let offset = offset_of!(Frame, unread) + 16 * (count % UNREAD);
                count += 1;
                let store = at.ins().store(UNALIGNED, result, frame, offset as i32);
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
