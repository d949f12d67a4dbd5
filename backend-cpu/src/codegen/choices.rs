//! Brings together the choices that one comparison decides.
//!
//! Cranelift computes each only where it is needed, and repeats the comparison for it. A choice that is
//! needed late, such as the next place of a merge, would keep both compared values in registers until then.

use cranelift_codegen::ir::{Function, Inst, Opcode, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::clif::has_effect;

/// The most instructions that move for one choice, with itself.
const MOST_MOVED: usize = 4;

/// The function is optimised already, since that would undo the order.
pub(super) fn gather(func: &mut Function) {
    for block in Vec::from_iter(func.layout.blocks()) {
        let mut latest = FxHashMap::<[Value; 2], Inst>::default();
        for inst in Vec::from_iter(func.layout.block_insts(block)) {
            let Some(before) = compared(func, inst).and_then(|it| latest.insert(it, inst)) else {
                continue;
            };
            let mut moved = SmallVec::new();
            if missing(func, inst, before, &mut moved, MOST_MOVED) && moved.len() <= MOST_MOVED {
                moved.into_iter().try_fold(before, |before, inst| {
                    func.layout.remove_inst(inst);
                    let next = func.layout.next_inst(before)?;
                    func.layout.insert_inst(inst, next);
                    Some(inst)
                });
            }
        }
    }
}

/// The values whose comparison decides an instruction's result, in either order.
fn compared(func: &Function, inst: Inst) -> Option<[Value; 2]> {
    use Opcode::{Icmp, Select, Smax, Smin, Uextend, Umax, Umin};
    let dfg = &func.dfg;
    let comparison = match dfg.insts[inst].opcode() {
        Smax | Smin | Umax | Umin => inst,
        Select | Uextend => (dfg.value_def(dfg.inst_args(inst)[0]).inst())
            .filter(|&source| dfg.insts[source].opcode() == Icmp)?,
        _ => return None,
    };
    let [a, b] = [0, 1].map(|side| dfg.resolve_aliases(dfg.inst_args(comparison)[side]));
    Some([a.min(b), a.max(b)])
}

/// Lists an instruction after what it needs that follows `before`, and says whether all of that can move.
fn missing(
    func: &Function,
    inst: Inst,
    before: Inst,
    moved: &mut SmallVec<[Inst; 4]>,
    depth: usize,
) -> bool {
    let is_beside = func.layout.inst_block(inst) == func.layout.inst_block(before);
    if !is_beside || func.layout.pp_cmp(inst, before).is_le() || moved.contains(&inst) {
        return true;
    }
    let opcode = func.dfg.insts[inst].opcode();
    let mut sources = func.dfg.inst_values(inst).filter_map(|it| func.dfg.value_def(it).inst());
    let can_move = depth > 0
        && !(has_effect(opcode) || opcode.can_load() || opcode.can_trap())
        && sources.all(|source| missing(func, source, before, moved, depth - 1));
    moved.push(inst);
    can_move
}
