//! Turns adjacent stores into one of a vector, where their values are computed alike from adjacent
//! loads. Each lane keeps its own operations in their order, so floats keep their bits.

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{Function, Inst, InstBuilder, InstructionData, Opcode, Type, Value, types},
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{
    clif::{has_effect, insts, place_of, reinterpret, result, shuffle},
    piece::{UNALIGNED, VECTOR_BYTES, Vectors},
};

/// The most operations behind one vector, which bounds the time and the stack of the search.
const MAX_STEPS: usize = 64;

/// A value for each lane.
type Bundle = SmallVec<[Value; 4]>;

/// How to make a bundle's vector. A number is the place of an earlier step.
enum Step {
    Splat(Value),
    /// The first of the loads.
    Load(Inst),
    /// The running sums of a step's four lanes, and the addition that gives the last.
    Sums(usize, Inst),
    Unary(Opcode, usize),
    Binary(Opcode, [usize; 2]),
    Shift(Opcode, usize, Value),
    MulAdd([usize; 3]),
    Select(Value, [usize; 2]),
}

pub(super) fn vectorize(func: &mut Function, vectors: &Vectors) {
    let mut stores = Vec::from_iter(vectors.values());
    stores.retain(|accesses| func.dfg.insts[accesses[0]].opcode() == Opcode::Store);
    stores.sort_unstable();
    for stores in stores {
        rewrite(func, stores, vectors);
    }
    remove_unused_loads(func);
}

fn rewrite(func: &mut Function, stores: &[Inst], vectors: &Vectors) -> Option<()> {
    let ty = func.dfg.value_type(func.dfg.inst_args(stores[0])[0]);
    let wide = ty.by(VECTOR_BYTES / ty.bytes()).filter(|_| ty.bytes() >= 4)?;
    let values = stores.iter().map(|&store| func.dfg.inst_args(store)[0]).collect();
    let mut search =
        Search { func, vectors, wide, steps: Vec::new(), found: FxHashMap::default(), tries: 0 };
    search.find(values)?;

    let (steps, (address, offset)) = (search.steps, place_of(func, stores[0])?);
    let mut at = FuncCursor::new(func);
    let mut vectors: Vec<Value> = Vec::new();
    for (step, before) in steps {
        at.goto_inst(before.unwrap_or(*stores.last()?));
        vectors.push(match step {
            Step::Splat(value) => at.ins().splat(wide, value),
            Step::Load(load) => {
                let (address, offset) = place_of(at.func, load)?;
                at.goto_inst(load);
                at.ins().load(wide, UNALIGNED, address, offset)
            }
            Step::Sums(terms, last) => {
                at.goto_inst(last);
                let sums = running_sums(&mut at, vectors[terms]);
                // Whatever carries the total on then needs no scalar additions.
                at.func.replace(last).extractlane(sums, 3);
                sums
            }
            Step::Unary(opcode, a) => result(at.ins().Unary(opcode, wide, vectors[a])),
            Step::Binary(op, [a, b]) => result(at.ins().Binary(op, wide, vectors[a], vectors[b])),
            Step::Shift(op, a, count) => result(at.ins().Binary(op, wide, vectors[a], count)),
            Step::MulAdd([a, b, c]) => at.ins().fma(vectors[a], vectors[b], vectors[c]),
            Step::Select(condition, [yes, no]) => {
                let bit = at.ins().uextend(wide.lane_type().as_int(), condition);
                let mask = at.ins().ineg(bit);
                let mask = at.ins().splat(wide.as_int(), mask);
                let mask = reinterpret(at.ins(), wide, mask);
                at.ins().bitselect(mask, vectors[yes], vectors[no])
            }
        });
    }
    at.goto_inst(*stores.last()?);
    at.ins().store(UNALIGNED, *vectors.last()?, address, offset);
    stores.iter().for_each(|&store| at.func.layout.remove_inst(store));
    Some(())
}

fn running_sums(at: &mut FuncCursor<'_>, terms: Value) -> Value {
    let halves = reinterpret(at.ins(), types::I64X2, terms);
    let evens = at.ins().ishl_imm_u(halves, 32);
    let evens = reinterpret(at.ins(), types::I32X4, evens);
    let pairs = at.ins().iadd(terms, evens);

    let bytes = reinterpret(at.ins(), types::I8X16, pairs);
    let first_pair = shuffle(at.ins(), [bytes; 2], [1; 4]);
    let first_pair = reinterpret(at.ins(), types::I32X4, first_pair);
    let upper = at.func.dfg.constants.insert([[0u8; 8], [!0; 8]].concat().into());
    let upper = at.ins().vconst(types::I32X4, upper);
    let below = at.ins().band(first_pair, upper);
    at.ins().iadd(pairs, below)
}

struct Search<'f> {
    func: &'f Function,
    vectors: &'f Vectors,
    wide: Type,
    /// Each with the instruction that it must come before, if that is not the last store.
    steps: Vec<(Step, Option<Inst>)>,
    found: FxHashMap<Bundle, usize>,
    tries: usize,
}

impl Search<'_> {
    /// The step that gives these values.
    fn find(&mut self, mut bundle: Bundle) -> Option<usize> {
        bundle.iter_mut().for_each(|value| *value = self.func.dfg.resolve_aliases(*value));
        if let Some(&step) = self.found.get(&bundle) {
            return Some(step);
        }
        self.tries += 1;
        if self.tries > MAX_STEPS {
            return None;
        }
        let step = self.step(&bundle)?;
        self.steps.push((step, None));
        self.found.insert(bundle, self.steps.len() - 1);
        Some(self.steps.len() - 1)
    }

    fn step(&mut self, bundle: &Bundle) -> Option<Step> {
        use Opcode::*;
        if let Some(value) = self.common(bundle) {
            return Some(Step::Splat(value));
        }
        let dfg = &self.func.dfg;
        let insts: SmallVec<[Inst; 4]> =
            bundle.iter().map(|&value| dfg.value_def(value).inst()).collect::<Option<_>>()?;
        let opcode = dfg.insts[insts[0]].opcode();
        let term = |lane: usize| match dfg.insts[insts[lane]] {
            InstructionData::Binary { opcode: Iadd, args: [sum, term] } => {
                (dfg.resolve_aliases(sum) == bundle[lane - 1]).then_some(term)
            }
            _ => None,
        };
        if self.wide == types::I32X4
            && let [Some(b), Some(c), Some(d)] = [1, 2, 3].map(term)
        {
            return self.sums([bundle[0], b, c, d].into(), insts[3]);
        }
        if insts.iter().any(|&inst| dfg.insts[inst].opcode() != opcode) {
            return None;
        }
        let operand = |at: usize| insts.iter().map(|&inst| dfg.inst_args(inst)[at]).collect();
        Some(match opcode {
            Load if *self.vectors.get(&insts[0])? == insts => Step::Load(insts[0]),
            Ineg | Bnot | Fneg | Fabs | Sqrt => Step::Unary(opcode, self.find(operand(0))?),
            // Few processors have these for 64-bit lanes.
            Imul | Smin | Smax | Umin | Umax if self.wide == types::I64X2 => return None,
            Imul | Smin | Smax | Umin | Umax | Iadd | Isub | Band | Bor | Bxor | Fadd | Fsub
            | Fmul | Fdiv => Step::Binary(opcode, [self.find(operand(0))?, self.find(operand(1))?]),
            Ishl | Ushr | Sshr => {
                Step::Shift(opcode, self.find(operand(0))?, self.common(&operand(1))?)
            }
            Fma => Step::MulAdd([
                self.find(operand(0))?,
                self.find(operand(1))?,
                self.find(operand(2))?,
            ]),
            Select => {
                let condition = self.common(&operand(0))?;
                Step::Select(condition, [self.find(operand(1))?, self.find(operand(2))?])
            }
            _ => return None,
        })
    }

    /// The running sums of `terms`. They are needed at `last`, so they share no step with the rest.
    fn sums(&mut self, terms: Bundle, last: Inst) -> Option<Step> {
        let (outer, first) = (std::mem::take(&mut self.found), self.steps.len());
        let terms = self.find(terms)?;
        self.steps[first..].iter_mut().for_each(|step| _ = step.1.get_or_insert(last));
        self.found = outer;
        Some(Step::Sums(terms, last))
    }

    /// The value that all lanes have, if they do.
    fn common(&self, bundle: &Bundle) -> Option<Value> {
        let dfg = &self.func.dfg;
        let constant = |value| {
            let data = dfg.insts[dfg.value_def(value).inst()?];
            matches!(data.opcode(), Opcode::Iconst | Opcode::F32const | Opcode::F64const)
                .then_some(data)
        };
        let first = dfg.resolve_aliases(bundle[0]);
        let is_same = |value| {
            value == first || (constant(first).is_some() && constant(first) == constant(value))
        };
        bundle.iter().all(|&value| is_same(dfg.resolve_aliases(value))).then_some(first)
    }
}

/// Cranelift keeps every load, even one that cannot trap.
fn remove_unused_loads(func: &mut Function) {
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
