//! Moves each load down its block to where its value is needed.
//!
//! Cranelift computes a value only where a store or a branch needs it, but loads in place. A kernel
//! that loads a whole row before it uses any, as suits a GPU, would spill most of that row.

use std::cmp::Reverse;

use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    clif::{distance, flags_of, has_effect, place_of},
    piece::RELEASING,
};

/// No more loads than this wait at once while a store could overtake them, which keeps the time linear.
const MOST_EXPOSED: usize = 64;

pub(super) fn sink_loads(func: &mut Function) {
    let Some(entry) = func.layout.entry_block() else { return };
    let frame = func.dfg.block_params(entry)[1];
    for block in Vec::from_iter(func.layout.blocks()) {
        let mut order = Order { func, frame, waiting: FxHashMap::default(), placed: Vec::new() };
        let (insts, mut exposed) = (Vec::from_iter(func.layout.block_insts(block)), Vec::new());
        let loads = insts.iter().filter(|&&it| func.dfg.insts[it].opcode() == Opcode::Load);
        if block == entry || loads.count() < 2 {
            continue;
        }
        let (mut loaded, mut all) = (FxHashSet::default(), Vec::new());
        for &inst in &insts {
            let opcode = func.dfg.insts[inst].opcode();
            let is_loaded = |value| order.source(value).is_some_and(|it| loaded.contains(&it));
            // A core may make a load wait for the address of each store before it.
            let is_late = opcode == Opcode::Store && is_loaded(func.dfg.inst_args(inst)[1]);
            if opcode.can_load() || func.dfg.inst_values(inst).any(is_loaded) {
                loaded.insert(inst);
            }
            if is_late {
                all.drain(..).for_each(|load| order.place(load));
            }
            order.wait(inst);
            if opcode.is_terminator() {
                order.place_rest(&insts);
            } else if opcode == Opcode::Load {
                all.push(inst);
                exposed.extend((!flags_of(func, inst).readonly()).then_some(inst));
                if exposed.len() > MOST_EXPOSED {
                    order.place(exposed.remove(0));
                }
            } else if has_effect(opcode) || opcode.can_load() {
                exposed.retain(|&load| {
                    let stays = order.may_pass(load, inst);
                    if !stays {
                        order.place(load);
                    }
                    stays
                });
                order.place(inst);
            }
        }
        let placed = order.placed;
        insts.into_iter().for_each(|inst| func.layout.remove_inst(inst));
        placed.into_iter().for_each(|inst| func.layout.append_inst(inst, block));
    }
}

/// The new order of one block.
struct Order<'f> {
    func: &'f Function,
    frame: Value,
    /// What nothing has needed yet, each with the longest chain of such instructions that ends in it.
    waiting: FxHashMap<Inst, u32>,
    placed: Vec<Inst>,
}

impl Order<'_> {
    fn source(&self, value: Value) -> Option<Inst> {
        self.func.dfg.value_def(self.func.dfg.resolve_aliases(value)).inst()
    }

    /// Those that wait, with their chains.
    fn operands(&self, inst: Inst) -> impl Iterator<Item = (Inst, u32)> {
        let sources = self.func.dfg.inst_values(inst).filter_map(|value| self.source(value));
        sources.filter_map(|source| Some((source, *self.waiting.get(&source)?)))
    }

    fn wait(&mut self, inst: Inst) {
        let chain = self.operands(inst).map(|(_, chain)| chain).max().unwrap_or(0);
        self.waiting.insert(inst, chain + 1);
    }

    /// Places an instruction after what it needs. The longest chain comes first, so that little is live.
    fn place(&mut self, inst: Inst) {
        let mut path = vec![inst];
        while let Some(&last) = path.last().filter(|last| self.waiting.contains_key(last)) {
            match self.operands(last).min_by_key(|&(_, chain)| Reverse(chain)) {
                Some((operand, _)) => path.push(operand),
                None => {
                    self.waiting.remove(&last);
                    self.placed.extend(path.pop());
                }
            }
        }
    }

    /// Places each tree of the block that still waits, from its root, and so the terminator last.
    fn place_rest(&mut self, insts: &[Inst]) {
        let needs = self.waiting.keys().flat_map(|&inst| self.operands(inst));
        let inner = FxHashSet::from_iter(needs.map(|(operand, _)| operand));
        insts.iter().filter(|inst| !inner.contains(inst)).for_each(|&root| self.place(root));
    }

    /// Whether a load may come after a later instruction: a store that orders nothing, of other bytes.
    fn may_pass(&self, load: Inst, later: Inst) -> bool {
        let (Some((from, _)), Some((to, _))) =
            (place_of(self.func, load), place_of(self.func, later))
        else {
            return false;
        };
        let bytes = |inst| i64::from(self.func.dfg.ctrl_typevar(inst).bytes());
        let is_clear = |distance: i64| distance <= -bytes(later) || distance >= bytes(load);
        flags_of(self.func, later) != RELEASING
            && (self.is_private(from).zip(self.is_private(to)).is_some_and(|(a, b)| a != b)
                || distance(self.func, load, later).is_some_and(is_clear))
    }

    /// Whether an address lies in the block's own memory or in a buffer, if that shows.
    fn is_private(&self, mut address: Value) -> Option<bool> {
        while let Some(inst) = self.source(address) {
            match self.func.dfg.insts[inst] {
                InstructionData::Binary { opcode: Opcode::Iadd, args: [base, _] } => address = base,
                data => return (data.opcode() == Opcode::Load).then_some(false),
            }
        }
        (self.func.dfg.resolve_aliases(address) == self.frame).then_some(true)
    }
}
