//! Turns integer reductions over adjacent loads into SIMD, which Cranelift does not do by itself.
//!
//! A tree of one associative and commutative operation may be regrouped freely, and wrapping
//! integers give the same bits in any order. Floats are left alone.

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{Function, Inst, InstBuilder, Opcode, Value, types},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    clif::{insts, place_of, reinterpret, result, shuffle},
    piece::{UNALIGNED, VECTOR_BYTES, Vectors},
};

/// With fewer vectors, combining the lanes costs what was saved.
const FEWEST_VECTORS: usize = 2;

pub(super) fn vectorize(func: &mut Function, vectors: &Vectors) {
    let insts = insts(func);
    let mut uses = FxHashMap::<Value, u32>::default();
    for value in insts.iter().flat_map(|&inst| func.dfg.inst_values(inst)) {
        *uses.entry(func.dfg.resolve_aliases(value)).or_default() += 1;
    }
    // Backwards, so that each tree is first met at its root.
    let mut seen = FxHashSet::<Inst>::default();
    for &root in insts.iter().rev() {
        if !seen.contains(&root) && is_regroupable(func, root) {
            let tree = Tree::gather(func, root, &uses);
            seen.extend(&tree.inner);
            tree.rewrite(func, vectors);
        }
    }
}

fn is_regroupable(func: &Function, inst: Inst) -> bool {
    use Opcode::{Band, Bor, Bxor, Iadd, Smax, Smin, Umax, Umin};
    let ty = func.dfg.ctrl_typevar(inst);
    match func.dfg.insts[inst].opcode() {
        Iadd | Band | Bor | Bxor => ty.is_int(),
        // Few processors compare 64-bit lanes in one instruction.
        Smin | Smax | Umin | Umax => ty.is_int() && ty != types::I64,
        _ => false,
    }
}

struct Tree {
    root: Inst,
    /// The other operations, whose results only this tree uses.
    inner: Vec<Inst>,
    /// The leaves that are loads which only this tree uses.
    loads: FxHashSet<Inst>,
    /// All leaves.
    leaves: Vec<Value>,
}

impl Tree {
    fn gather(func: &Function, root: Inst, uses: &FxHashMap<Value, u32>) -> Self {
        let mut tree =
            Self { root, inner: Vec::new(), loads: FxHashSet::default(), leaves: Vec::new() };
        let mut pending = func.dfg.inst_args(root).to_vec();
        while let Some(value) = pending.pop() {
            let value = func.dfg.resolve_aliases(value);
            let source = func.dfg.value_def(value).inst().filter(|&inst| {
                uses.get(&value) == Some(&1)
                    && func.layout.inst_block(inst) == func.layout.inst_block(root)
            });
            match source.map(|inst| (inst, func.dfg.insts[inst].opcode())) {
                Some((inst, opcode)) if opcode == func.dfg.insts[root].opcode() => {
                    tree.inner.push(inst);
                    pending.extend(func.dfg.inst_args(inst));
                    continue;
                }
                Some((inst, Opcode::Load)) => drop(tree.loads.insert(inst)),
                _ => {}
            }
            tree.leaves.push(value);
        }
        tree
    }

    fn rewrite(mut self, func: &mut Function, vectors: &Vectors) -> Option<()> {
        let (opcode, ty) = (func.dfg.insts[self.root].opcode(), func.dfg.ctrl_typevar(self.root));
        let mut vectors = Vec::from_iter(self.loads.iter().filter_map(|first| vectors.get(first)));
        vectors.retain(|members| members.iter().all(|load| self.loads.contains(load)));
        vectors.sort_unstable();
        if vectors.len() < FEWEST_VECTORS {
            return None;
        }

        let wide = ty.by(VECTOR_BYTES / ty.bytes())?;
        let mut at = FuncCursor::new(func);
        let mut values = Vec::new();
        for members in &vectors {
            let (address, offset) = place_of(at.func, members[0])?;
            at.goto_inst(members[0]);
            values.push(at.ins().load(wide, UNALIGNED, address, offset));
        }
        let gone: FxHashSet<_> =
            vectors.iter().copied().flatten().map(|&inst| at.func.dfg.first_result(inst)).collect();
        self.leaves.retain(|leaf| !gone.contains(leaf));

        at.goto_inst(self.root);
        let vector = values.into_iter().reduce(|a, b| combine(&mut at, opcode, a, b))?;
        let lanes = combine_lanes(&mut at, opcode, vector);
        let total =
            self.leaves.iter().fold(lanes, |total, &leaf| combine(&mut at, opcode, total, leaf));
        let result = at.func.dfg.first_result(self.root);
        at.func.dfg.clear_results(self.root);
        at.func.dfg.change_to_alias(result, total);
        for &inst in self.inner.iter().chain(vectors.iter().copied().flatten()).chain([&self.root])
        {
            at.func.layout.remove_inst(inst);
        }
        Some(())
    }
}

fn combine(at: &mut FuncCursor<'_>, opcode: Opcode, a: Value, b: Value) -> Value {
    let ty = at.func.dfg.value_type(a);
    result(at.ins().Binary(opcode, ty, a, b))
}

/// Folds a vector in half until lane 0 has all of it.
fn combine_lanes(at: &mut FuncCursor<'_>, opcode: Opcode, mut vector: Value) -> Value {
    let wide = at.func.dfg.value_type(vector);
    for bytes in [8, 4, 2, 1].into_iter().take_while(|&bytes| bytes >= wide.lane_type().bytes()) {
        let upper = if bytes >= 4 {
            let from = reinterpret(at.ins(), types::I8X16, vector);
            shuffle(at.ins(), [from; 2], [0, 1, 2, 3].map(|word| word ^ (bytes / 4) as u8))
        } else {
            let words = reinterpret(at.ins(), types::I32X4, vector);
            at.ins().ushr_imm_u(words, 8 * i64::from(bytes))
        };
        let upper = reinterpret(at.ins(), wide, upper);
        vector = combine(at, opcode, vector, upper);
    }
    at.ins().extractlane(vector, 0)
}
