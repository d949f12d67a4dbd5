//! Turns reductions of [bundles](super::bundles) into SIMD, which Cranelift does not do by itself.
//!
//! A tree of one operation on integers, or of the extremes of floats, may be regrouped freely, since it gives the
//! same number in any order. Any other on floats is left as it is, so it must already work lane by lane below its last levels.

use cranelift_codegen::{
    cursor::FuncCursor,
    ir::{
        Function, Inst, InstBuilder, InstructionData, Opcode, Type, Value,
        condcodes::{
            CondCode,
            IntCC::{NotEqual, UnsignedGreaterThan, UnsignedLessThan},
        },
        types,
    },
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    bundles::{Bundle, Form, Search},
    clif::{insts, reinterpret, replace, result, shuffle},
    piece::{VECTOR_BYTES, Vectors},
};

/// With fewer vectors, combining the lanes costs what was saved, unless they are bytes.
const FEWEST_VECTORS: usize = 2;
/// After this many leaves that start no bundle, the rest of a tree stays scalar.
const MOST_MISSES: usize = 4;
/// The halves of this many vectors of bytes add up in 16 bits.
const MOST_WIDENED: usize = 128;

pub(super) fn vectorize(func: &mut Function, vectors: &Vectors) {
    if vectors.is_empty() {
        return;
    }
    let insts = insts(func);
    let places = FxHashMap::from_iter(insts.iter().copied().zip(0..));
    let mut uses = FxHashMap::<Value, u32>::default();
    for value in insts.iter().flat_map(|&inst| func.dfg.inst_values(inst)) {
        *uses.entry(func.dfg.resolve_aliases(value)).or_default() += 1;
    }
    // Backwards, so that each tree is first met at its root.
    let mut seen = FxHashSet::<Inst>::default();
    for &root in insts.iter().rev() {
        if seen.contains(&root) {
            continue;
        }
        if is_regroupable(func, root) {
            let mut tree = Tree::gather(func, root, &uses);
            seen.extend(&tree.inner);
            tree.leaves.sort_by_key(|&leaf| {
                func.dfg
                    .value_def(leaf)
                    .inst()
                    .and_then(|it| places.get(&it))
                    .unwrap_or(&usize::MAX)
            });
            tree.rewrite(func, vectors);
        } else {
            by_lanes(func, root, vectors, &mut seen);
        }
    }
}

/// Computes as one vector the floats that the last levels of a tree fold in half, down to its `root`.
fn by_lanes(
    func: &mut Function,
    root: Inst,
    vectors: &Vectors,
    seen: &mut FxHashSet<Inst>,
) -> Option<()> {
    let source = |value| func.dfg.value_def(func.dfg.resolve_aliases(value)).inst();
    let (mut level, lanes) =
        (vec![root], VECTOR_BYTES / func.dfg.value_type(float_operands(func, root)?[0]).bytes());
    while level.len() < lanes as usize {
        let halves =
            level.iter().map(|&inst| float_operands(func, inst)).collect::<Option<Vec<_>>>()?;
        level = [0, 1]
            .into_iter()
            .flat_map(|side| halves.iter().map(move |it| source(it[side])))
            .collect::<Option<_>>()?;
    }
    let is_beside = |inst| func.layout.inst_block(inst) == func.layout.inst_block(root);
    if level.len() < 2
        || !level.iter().all(|&inst| is_beside(inst) && float_operands(func, inst).is_some())
    {
        return None;
    }
    let mut search = Search::new(func, vectors);
    let step = search
        .root(level.iter().map(|&inst| func.dfg.first_result(inst)).collect(), Form::Numbers)?;
    // The vector comes before its first lane, and so must what it reads.
    let first = level[0];
    if search.steps.loads().count() < FEWEST_VECTORS
        || search.steps.loads().any(|load| func.layout.pp_cmp(first, load).is_lt())
        || level.iter().any(|&inst| func.layout.pp_cmp(inst, first).is_lt())
    {
        return None;
    }
    let (steps, mut below) = (search.steps, level.clone());
    while let Some(inst) = below.pop() {
        if seen.insert(inst) {
            below.extend(float_operands(func, inst).into_iter().flatten().filter_map(source));
        }
    }
    let mut at = FuncCursor::new(func);
    let vector = steps.emit(&mut at, first)?[step];
    for (lane, inst) in (0..).zip(level) {
        at.func.replace(inst).extractlane(vector, lane);
    }
    Some(())
}

/// The two floats that an instruction adds or multiplies.
fn float_operands(func: &Function, inst: Inst) -> Option<[Value; 2]> {
    let is_one = matches!(func.dfg.insts[inst].opcode(), Opcode::Fadd | Opcode::Fmul);
    func.dfg.inst_args(inst).try_into().ok().filter(|_| is_one)
}

fn is_regroupable(func: &Function, inst: Inst) -> bool {
    use Opcode::{Band, Bor, Bxor, Fmax, Fmin, Iadd, Smax, Smin, Umax, Umin};
    let ty = func.dfg.ctrl_typevar(inst);
    match func.dfg.insts[inst].opcode() {
        Iadd | Band | Bor | Bxor => ty.is_int(),
        Fmin | Fmax => ty.is_float(),
        // Few processors compare 64-bit lanes in one instruction.
        Smin | Smax | Umin | Umax => ty.is_int() && ty != types::I64,
        _ => false,
    }
}

struct Tree {
    root: Inst,
    /// The other operations, whose results only this tree uses.
    inner: Vec<Inst>,
    leaves: Vec<Value>,
}

impl Tree {
    fn gather(func: &Function, root: Inst, uses: &FxHashMap<Value, u32>) -> Self {
        let mut tree = Self { root, inner: Vec::new(), leaves: Vec::new() };
        let mut pending = func.dfg.inst_args(root).to_vec();
        while let Some(value) = pending.pop() {
            let value = func.dfg.resolve_aliases(value);
            let source = func.dfg.value_def(value).inst().filter(|&inst| {
                uses.get(&value) == Some(&1)
                    && func.layout.inst_block(inst) == func.layout.inst_block(root)
            });
            match source
                .filter(|&inst| func.dfg.insts[inst].opcode() == func.dfg.insts[root].opcode())
            {
                Some(inst) => {
                    tree.inner.push(inst);
                    pending.extend(func.dfg.inst_args(inst));
                }
                None => tree.leaves.push(value),
            }
        }
        tree
    }

    /// The leaves are in the order of the code.
    fn rewrite(self, func: &mut Function, vectors: &Vectors) -> Option<()> {
        let (opcode, ty) = (func.dfg.insts[self.root].opcode(), func.dfg.ctrl_typevar(self.root));
        let extension = self.leaves.iter().find_map(|&leaf| extended(func, leaf));
        let (steps, roots, rest, (_, form, widens)) = shapes(opcode, ty, func, extension)
            .find_map(|shape @ (lanes, form, widens)| {
                let mut search = Search::new(func, vectors);
                let narrow = |leaf| match widens {
                    Some(how) => extended(func, leaf).filter(|it| it.0 == how).map(|it| it.1),
                    None => Some(leaf),
                };
                let (roots, rest) = self.bundles(lanes, |bundle| {
                    search.root(bundle.into_iter().map(narrow).collect::<Option<_>>()?, form)
                });
                let fewest = if lanes == VECTOR_BYTES as usize { 1 } else { FEWEST_VECTORS };
                let pays = roots.len().min(search.steps.loads().count()) >= fewest;
                let fits = widens.is_none() || roots.len() <= MOST_WIDENED;
                (pays && fits).then_some((search.steps, roots, rest, shape))
            })?;

        let mut at = FuncCursor::new(func);
        let values = steps.emit(&mut at, self.root)?;
        let is_signed = form == Form::Masks || widens == Some(Opcode::Sextend);
        let is_narrow = |at: &FuncCursor<'_>, vector| {
            widens.is_some() && at.func.dfg.value_type(vector).lane_bits() < ty.bits()
        };
        let mut parts = Vec::from_iter(roots.into_iter().map(|root| values[root]));
        if is_narrow(&at, parts[0]) {
            parts.iter_mut().for_each(|part| *part = add_halves(&mut at, *part, is_signed));
        }
        let opposites = (form, opcode) == (Form::Masks, Opcode::Bor);
        let opposites = opposites.then(|| cheaper_opposites(&mut at, &parts)).flatten();
        let (joining, mut parts) = opposites.map_or((opcode, parts), |it| (Opcode::Band, it));
        let mut together =
            |parts: &[Value]| parts.iter().copied().reduce(|a, b| combine(&mut at, joining, a, b));
        // Each step on floats takes so long that none should wait for more than it must.
        while ty.is_float() && parts.len() > 2 {
            parts = parts.chunks(2).filter_map(&mut together).collect();
        }
        let mut vector = together(&parts)?;
        if joining != opcode {
            vector = at.ins().bnot(vector);
        }
        while is_narrow(&at, vector) {
            vector = add_halves(&mut at, vector, is_signed);
        }
        let mut lanes = match (form, opcode) {
            (Form::Masks, Opcode::Bor) => at.ins().vany_true(vector),
            (Form::Masks, Opcode::Band) => at.ins().vall_true(vector),
            (Form::Masks, _) => {
                let counts = at.ins().ineg(vector);
                combine_lanes(&mut at, opcode, counts)
            }
            _ => combine_lanes(&mut at, opcode, vector),
        };
        if at.func.dfg.value_type(lanes) != ty {
            lanes = at.ins().ireduce(ty, lanes);
        }
        let total =
            rest.into_iter().fold(lanes, |total, leaf| combine(&mut at, opcode, total, leaf));
        replace(func, self.root, total);
        self.inner.iter().for_each(|&inst| func.layout.remove_inst(inst));
        Some(())
    }

    /// What `find` gives for neighbouring leaves, and the leaves that are in no such bundle.
    fn bundles(
        &self,
        lanes: usize,
        mut find: impl FnMut(Bundle) -> Option<usize>,
    ) -> (Vec<usize>, Vec<Value>) {
        let (mut roots, mut rest, mut leaves) = (Vec::new(), Vec::new(), &self.leaves[..]);
        while leaves.len() >= lanes && rest.len() < MOST_MISSES {
            let root = find(leaves[..lanes].into());
            roots.extend(root);
            rest.extend(root.is_none().then_some(leaves[0]));
            leaves = &leaves[if root.is_some() { lanes } else { 1 }..];
        }
        rest.extend(leaves);
        (roots, rest)
    }
}

/// The opposite of each of some masks, if all are comparisons that an x86 makes by inverting that.
fn cheaper_opposites(at: &mut FuncCursor<'_>, masks: &[Value]) -> Option<Vec<Value>> {
    let dfg = &at.func.dfg;
    let opposite = |&mask: &Value| match dfg.insts[dfg.value_def(mask).inst()?] {
        InstructionData::IntCompare {
            cond: cond @ (NotEqual | UnsignedLessThan | UnsignedGreaterThan),
            args,
            ..
        } => Some((cond.complement(), args)),
        _ => None,
    };
    let all = masks.iter().map(opposite).collect::<Option<Vec<_>>>()?;
    Some(Vec::from_iter(all.into_iter().map(|(cond, [a, b])| at.ins().icmp(cond, a, b))))
}

/// How a value was made of a narrower integer, if it was, and that integer.
fn extended(func: &Function, value: Value) -> Option<(Opcode, Value)> {
    match func.dfg.insts[func.dfg.value_def(value).inst()?] {
        InstructionData::Unary { opcode: how @ (Opcode::Uextend | Opcode::Sextend), arg } => {
            Some((how, arg))
        }
        _ => None,
    }
}

/// The ways to bundle a tree's leaves: how many, in which form, and from before which `extension`.
fn shapes(
    opcode: Opcode,
    ty: Type,
    func: &Function,
    extension: Option<(Opcode, Value)>,
) -> impl Iterator<Item = (usize, Form, Option<Opcode>)> {
    let lanes = |ty: Type| (VECTOR_BYTES / ty.bytes()) as usize;
    let mut shapes = vec![(lanes(ty), Form::Numbers, None)];
    match (opcode, extension) {
        (Opcode::Band | Opcode::Bor, _) if ty == types::I8 => {
            shapes.insert(0, (lanes(ty), Form::Masks, None));
            shapes.extend([8, 4, 2].map(|lanes| (lanes, Form::Masks, None)));
        }
        (Opcode::Iadd, Some((how, narrow))) => {
            shapes.push((lanes(func.dfg.value_type(narrow)), Form::Numbers, Some(how)));
            shapes.extend([8, 4, 2].map(|lanes| (lanes, Form::Masks, Some(how))));
        }
        _ => {}
    }
    shapes.into_iter()
}

/// Half as many lanes of twice the width, with the same sum.
fn add_halves(at: &mut FuncCursor<'_>, vector: Value, is_signed: bool) -> Value {
    let (low, high) = match is_signed {
        true => (at.ins().swiden_low(vector), at.ins().swiden_high(vector)),
        false => (at.ins().uwiden_low(vector), at.ins().uwiden_high(vector)),
    };
    at.ins().iadd(low, high)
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
            shuffle(at, [vector; 2], [0, 1, 2, 3].map(|word| word ^ (bytes / 4) as u8), wide)
        } else {
            let words = reinterpret(at.ins(), types::I32X4, vector);
            at.ins().ushr_imm_u(words, 8 * i64::from(bytes))
        };
        let upper = reinterpret(at.ins(), wide, upper);
        vector = combine(at, opcode, vector, upper);
    }
    at.ins().extractlane(vector, 0)
}
