//! Finds scalars that are computed alike from adjacent loads, and computes them as one vector instead.
//! Each lane keeps its own operations in their order, so floats keep their bits.

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{
        Function, Inst, InstBuilder, InstructionData, Opcode, Type, Value,
        condcodes::{FloatCC, IntCC},
        types,
    },
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    clif::{
        distance, flags_of, place_of, product_of_bytes, reinterpret, result, reversed, shuffle,
    },
    piece::{UNALIGNED, VECTOR_BYTES, Vectors},
};

/// The most operations behind one vector, which bounds the time and the stack of the search.
const MAX_STEPS: usize = 256;

/// A value for each lane.
pub(super) type Bundle = SmallVec<[Value; 4]>;

/// How a vector holds a bundle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Numbers,
    /// Results of comparisons, each as a lane of equal bits.
    Masks,
    /// Unsigned integers of any width that fit a lane.
    Extended,
}

/// How to make a bundle's vector. A number is the place of an earlier step.
enum Step {
    Splat(Value),
    /// The mask of a value that is 0 or 1.
    SplatMask(Value),
    /// The first of the loads.
    Load(Inst),
    /// The running sums of a step's four lanes, and the addition that gives the last.
    Sums(usize, Inst),
    Unary(Opcode, usize),
    Binary(Opcode, [usize; 2]),
    Constant(i64),
    Shift(Opcode, usize, Value),
    MulAdd([usize; 3]),
    CompareIntegers(IntCC, [usize; 2]),
    CompareFloats(FloatCC, [usize; 2]),
    Select([usize; 3]),
    Reinterpret(usize),
    /// A step's lanes from last to first.
    Reversed(usize),
}

/// The steps found so far, each with its vector's type, and with the instruction that it must come
/// before if that is not where the rest go.
pub(super) struct Steps(Vec<(Step, Type, Option<Inst>)>);

impl Steps {
    /// The instruction before which each vector is loaded.
    pub(super) fn loads(&self) -> impl Iterator<Item = Inst> {
        self.0
            .iter()
            .filter_map(|step| if let Step::Load(first) = step.0 { Some(first) } else { None })
    }

    /// Emits them before an instruction, where it leaves the cursor, and gives each one's vector.
    pub(super) fn emit(self, at: &mut FuncCursor<'_>, end: Inst) -> Option<Vec<Value>> {
        let mut vectors: Vec<Value> = Vec::new();
        for (step, wide, before) in self.0 {
            at.goto_inst(before.unwrap_or(end));
            vectors.push(match step {
                Step::Splat(value) => at.ins().splat(wide, value),
                Step::SplatMask(value) => {
                    let is_set = at.ins().bmask(wide.lane_type(), value);
                    at.ins().splat(wide, is_set)
                }
                Step::Load(load) => {
                    let (address, offset) = place_of(at.func, load)?;
                    let is_fixed = flags_of(at.func, load).readonly();
                    let flags = if is_fixed { UNALIGNED.with_readonly() } else { UNALIGNED };
                    at.goto_inst(load);
                    at.ins().load(wide, flags, address, offset)
                }
                Step::Sums(terms, last) => {
                    at.goto_inst(last);
                    let sums = running_sums(at, vectors[terms]);
                    // Whatever carries the total on then needs no scalar additions.
                    at.func.replace(last).extractlane(sums, 3);
                    sums
                }
                Step::Unary(opcode, a) => result(at.ins().Unary(opcode, wide, vectors[a])),
                Step::Binary(Opcode::Imul, [a, b]) if wide == types::I8X16 => {
                    product_of_bytes(at, [vectors[a], vectors[b]])
                }
                Step::Binary(op, [a, b]) => {
                    result(at.ins().Binary(op, wide, vectors[a], vectors[b]))
                }
                Step::Constant(bits) => {
                    let lane = at.ins().iconst(wide.lane_type(), bits);
                    at.ins().splat(wide, lane)
                }
                Step::Shift(op, a, count) => result(at.ins().Binary(op, wide, vectors[a], count)),
                Step::MulAdd([a, b, c]) => at.ins().fma(vectors[a], vectors[b], vectors[c]),

                Step::CompareIntegers(holds, [a, b]) => {
                    at.ins().icmp(holds, vectors[a], vectors[b])
                }
                Step::CompareFloats(holds, [a, b]) => at.ins().fcmp(holds, vectors[a], vectors[b]),
                Step::Select([mask, yes, no]) => {
                    let mask = reinterpret(at.ins(), wide, vectors[mask]);
                    at.ins().bitselect(mask, vectors[yes], vectors[no])
                }
                Step::Reinterpret(a) => reinterpret(at.ins(), wide, vectors[a]),
                Step::Reversed(a) => reversed(at, vectors[a]),
            });
        }
        at.goto_inst(end);
        Some(vectors)
    }
}

fn running_sums(at: &mut FuncCursor<'_>, terms: Value) -> Value {
    let halves = reinterpret(at.ins(), types::I64X2, terms);
    let evens = at.ins().ishl_imm_u(halves, 32);
    let evens = reinterpret(at.ins(), types::I32X4, evens);
    let pairs = at.ins().iadd(terms, evens);

    let first_pair = shuffle(at, [pairs; 2], [1; 4], types::I32X4);
    let upper = at.func.dfg.constants.insert([[0u8; 8], [!0; 8]].concat().into());
    let upper = at.ins().vconst(types::I32X4, upper);
    let below = at.ins().band(first_pair, upper);
    at.ins().iadd(pairs, below)
}

pub(super) struct Search<'f> {
    func: &'f Function,
    vectors: &'f Vectors,
    pub(super) steps: Steps,
    found: FxHashMap<(Bundle, Form), usize>,
    tries: usize,
    /// Whether it may replace the last of some running sums, which a tree could be made of.
    pub(super) finds_sums: bool,
}

impl<'f> Search<'f> {
    pub(super) fn new(func: &'f Function, vectors: &'f Vectors) -> Self {
        Self {
            func,
            vectors,
            steps: Steps(Vec::new()),
            found: FxHashMap::default(),
            tries: 0,
            finds_sums: false,
        }
    }

    /// The step that gives these values. If there is none, the steps stay as they were.
    pub(super) fn root(&mut self, bundle: Bundle, form: Form) -> Option<usize> {
        let known = self.steps.0.len();
        self.tries = 0;
        let found = self.find(bundle, form);
        if found.is_none() {
            self.steps.0.truncate(known);
            self.found.retain(|_, &mut step| step < known);
        }
        found
    }

    fn find(&mut self, mut bundle: Bundle, form: Form) -> Option<usize> {
        bundle.iter_mut().for_each(|value| *value = self.func.dfg.resolve_aliases(*value));
        let key = (bundle, form);
        if let Some(&step) = self.found.get(&key) {
            return Some(step);
        }
        self.tries += 1;
        let (lanes, ty) = (key.0.len() as u32, self.func.dfg.value_type(key.0[0]));
        let wide = match form {
            Form::Numbers => ty.by(lanes).filter(|wide| wide.bytes() == VECTOR_BYTES),
            _ => Type::int_with_byte_size((VECTOR_BYTES / lanes) as u16)?.by(lanes),
        };
        let wide = wide.filter(|_| {
            self.tries <= MAX_STEPS && key.0.iter().all(|&it| self.func.dfg.value_type(it) == ty)
        })?;
        let step = match form {
            Form::Numbers => self.numbers(&key.0, wide)?,
            Form::Masks => self.masks(&key.0)?,
            Form::Extended if ty == wide.lane_type() => return self.find(key.0, Form::Numbers),
            Form::Extended => self.extended(&key.0, wide)?,
        };
        self.steps.0.push((step, wide, None));
        self.found.insert(key, self.steps.0.len() - 1);
        Some(self.steps.0.len() - 1)
    }

    /// The instructions that give a bundle.
    fn sources(&self, bundle: &Bundle) -> Option<SmallVec<[Inst; 4]>> {
        bundle.iter().map(|&value| self.func.dfg.value_def(value).inst()).collect()
    }

    /// Their opcode, if they have one and the same condition.
    fn opcode(&self, insts: &[Inst]) -> Option<Opcode> {
        let kind = |&inst: &Inst| {
            let data = self.func.dfg.insts[inst];
            (data.opcode(), data.cond_code(), data.fp_cond_code())
        };
        insts.iter().all(|inst| kind(inst) == kind(&insts[0])).then(|| kind(&insts[0]).0)
    }

    fn operand(&self, insts: &[Inst], at: usize) -> Bundle {
        insts.iter().map(|&inst| self.func.dfg.inst_args(inst)[at]).collect()
    }

    fn both(&mut self, insts: &[Inst], form: Form) -> Option<[usize; 2]> {
        Some([self.find(self.operand(insts, 0), form)?, self.find(self.operand(insts, 1), form)?])
    }

    fn numbers(&mut self, bundle: &Bundle, wide: Type) -> Option<Step> {
        use Opcode::*;
        if let Some(value) = self.common(bundle) {
            return Some(Step::Splat(value));
        }
        let (dfg, insts) = (&self.func.dfg, self.sources(bundle)?);
        let term = |lane: usize| match dfg.insts[insts[lane]] {
            InstructionData::Binary { opcode: Iadd, args: [sum, term] } => {
                (dfg.resolve_aliases(sum) == bundle[lane - 1]).then_some(term)
            }
            _ => None,
        };
        if self.finds_sums
            && wide == types::I32X4
            && let [Some(b), Some(c), Some(d)] = [1, 2, 3].map(term)
        {
            return self.sums([bundle[0], b, c, d].into(), insts[3]);
        }
        let opcode = self.opcode(&insts)?;
        let number = |search: &mut Self, at| search.find(search.operand(&insts, at), Form::Numbers);
        Some(match opcode {
            Load if self.is_row(&insts) => Step::Load(insts[0]),
            Load if self.is_row(&Vec::from_iter(insts.iter().rev().copied())) => {
                Step::Reversed(self.find(bundle.iter().rev().copied().collect(), Form::Numbers)?)
            }
            Ineg | Bnot | Fneg | Fabs | Sqrt => Step::Unary(opcode, number(self, 0)?),
            // Few processors have these for 64-bit lanes.
            Imul | Smin | Smax | Umin | Umax if wide == types::I64X2 => return None,
            Imul | Smin | Smax | Umin | Umax | Iadd | Isub | Band | Bor | Bxor | Fadd | Fsub
            | Fmul | Fdiv | Fmin | Fmax => Step::Binary(opcode, self.both(&insts, Form::Numbers)?),
            Ishl | Ushr | Sshr => {
                Step::Shift(opcode, number(self, 0)?, self.common(&self.operand(&insts, 1))?)
            }
            Fma => Step::MulAdd([number(self, 0)?, number(self, 1)?, number(self, 2)?]),
            Bitcast => Step::Reinterpret(number(self, 0)?),
            Ireduce => Step::Reinterpret(self.find(self.operand(&insts, 0), Form::Extended)?),
            // A mask is minus its 0 or 1.
            Uextend => Step::Unary(Ineg, self.find(self.operand(&insts, 0), Form::Masks)?),
            Icmp | Fcmp => Step::Unary(Ineg, self.find(bundle.clone(), Form::Masks)?),
            Select => {
                let conditions = self.operand(&insts, 0);
                let mask = match self.common(&conditions) {
                    Some(condition) => {
                        self.steps.0.push((Step::SplatMask(condition), wide.as_int(), None));
                        self.steps.0.len() - 1
                    }
                    None => self.find(conditions, Form::Masks)?,
                };
                Step::Select([mask, number(self, 1)?, number(self, 2)?])
            }
            _ => return None,
        })
    }

    /// Whether loads can be that of one vector.
    fn is_row(&self, loads: &[Inst]) -> bool {
        self.vectors.get(&loads[0]).is_some_and(|row| row[..] == *loads) || self.is_fixed_row(loads)
    }

    /// Whether loads of one block are of adjacent numbers that nothing writes, however they are ordered.
    fn is_fixed_row(&self, loads: &[Inst]) -> bool {
        let (func, size) = (self.func, (VECTOR_BYTES as usize / loads.len()) as i64);
        loads.iter().zip(0..).all(|(&load, lane)| {
            flags_of(func, load).readonly()
                && func.layout.inst_block(load) == func.layout.inst_block(loads[0])
                && distance(func, loads[0], load) == Some(lane * size)
        })
    }

    /// It takes only values that are sure to be 0 or 1.
    fn masks(&mut self, bundle: &Bundle) -> Option<Step> {
        use Opcode::*;
        let (dfg, insts) = (&self.func.dfg, self.sources(bundle)?);
        let first = dfg.insts[insts[0]];
        Some(match self.opcode(&insts)? {
            Iconst if matches!(self.constant(bundle)?, 0 | 1) => Step::SplatMask(bundle[0]),
            Icmp => {
                // Bytes in wider lanes can only be the results of other comparisons, as under `!`.
                let inner = self.sources(&self.operand(&insts, 0)).and_then(|it| self.opcode(&it));
                let is_narrow = dfg.ctrl_typevar(insts[0]) == types::I8
                    && (insts.len() < VECTOR_BYTES as usize || inner == Some(Icmp));
                match first.cond_code()? {
                    holds @ (IntCC::Equal | IntCC::NotEqual)
                        if is_narrow && let Some(masks) = self.both(&insts, Form::Masks) =>
                    {
                        match (self.constant(&self.operand(&insts, 1)), holds) {
                            (Some(0), IntCC::NotEqual) => Step::Reinterpret(masks[0]),
                            (Some(0), _) => Step::Unary(Bnot, masks[0]),
                            _ => Step::CompareIntegers(holds, masks),
                        }
                    }
                    holds if holds == holds.unsigned() => {
                        Step::CompareIntegers(holds, self.both(&insts, Form::Extended)?)
                    }
                    holds => Step::CompareIntegers(holds, self.both(&insts, Form::Numbers)?),
                }
            }
            Fcmp => Step::CompareFloats(first.fp_cond_code()?, self.both(&insts, Form::Numbers)?),
            opcode @ (Band | Bor | Bxor) => Step::Binary(opcode, self.both(&insts, Form::Masks)?),
            _ => return None,
        })
    }

    /// It takes only values that are sure to fit a lane.
    fn extended(&mut self, bundle: &Bundle, wide: Type) -> Option<Step> {
        use Opcode::*;
        let (dfg, insts) = (&self.func.dfg, self.sources(bundle)?);
        let (own, lane) = (dfg.value_type(bundle[0]).bits(), wide.lane_bits());
        Some(match self.opcode(&insts)? {
            Iconst => Step::Constant(
                self.constant(bundle).filter(|&it| (it as u64).unbounded_shr(lane) == 0)?,
            ),
            Ireduce if own < lane => {
                let whole = self.find(self.operand(&insts, 0), Form::Extended)?;
                self.steps.0.push((Step::Constant((1 << own) - 1), wide, None));
                Step::Binary(Band, [whole, self.steps.0.len() - 1])
            }
            Uextend | Ireduce => {
                Step::Reinterpret(self.find(self.operand(&insts, 0), Form::Extended)?)
            }
            opcode @ (Band | Bor | Bxor) => {
                Step::Binary(opcode, self.both(&insts, Form::Extended)?)
            }
            _ => return None,
        })
    }

    /// The running sums of `terms`. They are needed at `last`, so they share no step with the rest.
    fn sums(&mut self, terms: Bundle, last: Inst) -> Option<Step> {
        let (outer, first) = (std::mem::take(&mut self.found), self.steps.0.len());
        let terms = self.find(terms, Form::Numbers)?;
        self.steps.0[first..].iter_mut().for_each(|step| _ = step.2.get_or_insert(last));
        self.found = outer;
        Some(Step::Sums(terms, last))
    }

    /// The integer that all lanes are, if they are.
    fn constant(&self, bundle: &Bundle) -> Option<i64> {
        let dfg = &self.func.dfg;
        match dfg.insts[dfg.value_def(self.common(bundle)?).inst()?] {
            InstructionData::UnaryImm { imm, .. } => Some(imm.bits()),
            _ => None,
        }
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
