//! Every arithmetic instruction and atomic, on edge values, against `eval`.

use super::*;

pub(super) const NUMBERS: [Type; 10] = [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64];
/// The results come first, and the atomics work on the last.
pub(super) const WORDS: usize = 128;
/// Threads enough for all the edges of a type.
pub(super) const LANES: usize = 32;

fn edges(ty: Type) -> Vec<u64> {
    let half = 1 << (ty.bits() - 1);
    let floats = [0.0, 0.5, 1.5, 2.5, 0.1, 128.0, 255.9, 65536.0, 3e9, 1e19, 1e30, 1e-40, 1e-310];
    let floats = floats.into_iter().chain([f64::INFINITY, f64::NAN]).flat_map(|x| [x, -x]);
    match ty {
        Bool => vec![0, 1],
        F32 | F64 => floats.map(|x| eval::cast(F64, ty, x.to_bits())).collect(),
        _ => [0, 1, 2, 7, 33, half - 1, half, half + 1, !1, !0, 0x8000_0080_0100_a5c1]
            .map(|bits| bits & ty.mask())
            .into(),
    }
}

/// How a group holds its operands.
#[derive(Clone, Copy)]
struct Way {
    width: u32,
    uniform: bool,
    /// Whether they start in vectors.
    packed: bool,
}

/// Emits cases on two operands, and notes what each should store.
pub(super) struct Cases {
    pub(super) k: Builder,
    /// The place of the thread, if there are many. Then each case has a row of results.
    lane: Option<Operand>,
    /// An instruction that comes directly before each case.
    pub(super) prelude: Option<Op>,
    expected: Vec<(Type, Option<u64>, String)>,
}

impl Cases {
    pub(super) fn empty(k: Builder, lane: Option<Operand>) -> Self {
        Self { k, lane, prelude: None, expected: Vec::new() }
    }

    fn expect(&mut self, ty: Type, bits: Option<u64>, op: impl FnOnce(Reg) -> Op) {
        self.prelude.iter().for_each(|prelude| self.k.emit(prelude.clone()));
        let result = self.k.compute(ty, op);
        let what = format!("{:?}", self.k.kernel.blocks[0].insts.last().unwrap().op);
        let case = self.expected.len();
        let at = self.lane.map_or(word(DATA, int(case as u32)), |index| {
            let offset = (case * 8 * LANES) as i64;
            Address { array: DATA, index, stride: ty.size().into(), offset }
        });
        self.k.store_number(at, result);
        self.expected.push((ty, bits, what));
    }

    pub(super) fn unary(&mut self, ty: Type, src: Operand, a: u64) {
        use UnaryOp::*;
        let ops: &[_] = match ty {
            Bool => &[Not],
            F32 | F64 => &[Neg, Abs, Sqrt, Floor, Ceil, Trunc, RoundEven],
            _ => &[Neg, Not, CountOnes, LeadingZeros, TrailingZeros, ReverseBits],
        };
        for &op in ops {
            self.expect(ty, Some(eval::unary(op, ty, a)), |dst| Op::Unary { dst, op, src });
        }
        for to in NUMBERS.into_iter().filter(|to| ty != Bool || to.is_integer()) {
            self.expect(to, Some(eval::cast(ty, to, a)), |dst| Op::Cast { dst, src });
            if ty != Bool && to.size() == ty.size() {
                self.expect(to, Some(a), |dst| Op::Bitcast { dst, src });
            }
        }
    }

    pub(super) fn binary(&mut self, ty: Type, [lhs, rhs]: [Operand; 2], [a, b]: [u64; 2]) {
        use {BinaryOp::*, Comparison::*};
        let ops: &[_] = match ty {
            Bool => &[And, Or, Xor],
            F32 | F64 => &[Add, Sub, Mul, Div, Min, Max],
            _ => &[Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr],
        };
        // Such a division has no result, but must not trap.
        let undefined = ty.is_integer() && b == 0
            || ty.is_signed() && (a, b) == (1 << (ty.bits() - 1), ty.mask());
        for &op in ops {
            let (rhs, b) = match op {
                Shl | Shr => (self.k.cast(rhs, U32), eval::cast(ty, U32, b)),
                _ => (rhs, b),
            };
            let bits = (!undefined || !matches!(op, Div | Rem)).then(|| eval::binary(op, ty, a, b));
            self.expect(ty, bits, |dst| Op::Binary { dst, op, lhs, rhs });
        }
        if ty == Bool {
            return;
        }
        for op in [Eq, Ne, Lt, Le, Gt, Ge] {
            let holds = eval::compare(op, ty, a, b);
            self.expect(Bool, Some(holds.into()), |dst| Op::Compare { dst, op, lhs, rhs });
            let condition = self.k.compare(op, lhs, rhs);
            let select = |dst| Op::Select { dst, condition, yes: lhs, no: rhs };
            self.expect(ty, Some(if holds { a } else { b }), select);
        }
        if ty.is_float() {
            for sides in [[1, 0, 0], [0, 1, 0], [0, 0, 1]] {
                let [x, y, z] = sides.map(|side| [a, b][side]);
                let [a, b, c] = sides.map(|side| [lhs, rhs][side]);
                let bits = eval::mul_add(ty, x, y, z);
                self.expect(ty, Some(bits), |dst| Op::MulAdd { dst, a, b, c });
            }
        }
    }

    fn atomics(&mut self, ty: Type, [first, value]: [Operand; 2], [a, b]: [u64; 2]) {
        let (order, scope) = (MemoryOrder::SeqCst, SCOPE);
        let ops = [
            (AtomicOp::Add, BinaryOp::Add),
            (AtomicOp::Min, BinaryOp::Min),
            (AtomicOp::Max, BinaryOp::Max),
            (AtomicOp::And, BinaryOp::And),
            (AtomicOp::Or, BinaryOp::Or),
            (AtomicOp::Xor, BinaryOp::Xor),
        ];
        let updates = ops.map(|(op, plain)| (op, eval::binary(plain, ty, a, b)));
        for array in [DATA, self.k.words(Storage::Shared { bytes: 8 * WORDS as u64 })] {
            let at = word(array, int(WORDS as u32 - 1));
            let load = |dst| Op::AtomicLoad { dst, at, order, scope };
            let store = |order| Op::AtomicStore { at, value: first, order, scope };
            self.k.emit(store(order));
            self.expect(ty, Some(a), load);
            if ty.is_float() {
                continue;
            }
            let new = Operand::constant(ty, 1);
            let swap = |dst| Op::CompareExchange { dst, at, expected: value, new, order, scope };
            self.expect(ty, Some(a), swap);
            self.expect(ty, Some(if a == b { 1 } else { a }), load);
            for (op, new) in updates.into_iter().chain([(AtomicOp::Swap, b)]) {
                self.k.emit(store(MemoryOrder::Release));
                let update = |dst| Op::AtomicUpdate { dst, op, at, value, order, scope };
                self.expect(ty, Some(a), update);
                self.expect(ty, Some(new), load);
            }
        }
    }

    /// Each operand is a constant if `constant` says so, and an argument otherwise.
    fn new(ty: Type, values: [u64; 2], constant: [bool; 2]) -> Self {
        let mut cases = Self::empty(builder([1; 3]), None);
        cases.k.kernel.scalars = vec![ty; 2];
        let operands = [0, 1].map(|index| match constant[index as usize] {
            true => Operand::constant(ty, values[index as usize]),
            false => cases.k.compute(ty, |dst| Op::Argument { dst, index }),
        });
        cases.unary(ty, operands[0], values[0]);
        cases.binary(ty, operands, values);
        if ty != Bool {
            cases.atomics(ty, operands, values);
        }
        cases
    }

    /// Each thread takes its operands from a table, starting at the second argument. A second operand
    /// that is `uniform` is the first argument. The expectations are for these values.
    fn in_lanes(ty: Type, table: &[[u64; 2]], values: [u64; 2], way: Way) -> Self {
        let Way { width, uniform, packed } = way;
        let mut k = builder([width, LANES as u32 / width, 1]);
        k.kernel.scalars = vec![ty, U64];
        let bytes = table.as_flattened().iter().flat_map(|bits| bits.to_le_bytes());
        let (array, x) = (k.words(Storage::Constant(bytes.collect())), k.thread());
        let y = k.special(Special::ThreadIndex(Axis::Y));
        let before = k.binary(BinaryOp::Mul, y, int(width));
        let src = k.binary(BinaryOp::Add, before, x);
        let varying = k.binary(BinaryOp::Xor, src, int(1));
        let always = k.compare(Comparison::Lt, varying, int(LANES as u32));
        let index = k.compute(U64, |dst| Op::Cast { dst, src });
        let first = k.compute(U64, |dst| Op::Argument { dst, index: 1 });
        let row = k.binary(BinaryOp::Add, first, index);
        let operands = [0, 8].map(|offset| {
            let at = Address { array, index: row, stride: 16, offset };
            match ty {
                _ if uniform && offset > 0 => k.compute(ty, |dst| Op::Argument { dst, index: 0 }),
                Bool => {
                    let bit = k.load_number(F32, at);
                    let bit = k.compute(U32, |dst| Op::Bitcast { dst, src: bit });
                    k.compare(Comparison::Ne, bit, int(0))
                }
                _ if packed => {
                    let loaded = k.load_number(ty, at);
                    k.select(always, loaded, Operand::constant(ty, 0))
                }
                _ => k.load_number(ty, at),
            }
        });
        let mut cases = Self::empty(k, Some(index));
        cases.unary(ty, operands[0], values[0]);
        cases.binary(ty, operands, values);
        cases
    }

    /// Compares one thread's results in the `words` of a launch.
    pub(super) fn assert(&self, ty: Type, values: [u64; 2], words: &[u64], lane: usize) {
        let row = if self.lane.is_some() { LANES } else { 1 };
        for (case, &(to, expected, ref what)) in self.expected.iter().enumerate() {
            let byte = lane * to.size() as usize;
            let found = (words[case * row + byte / 8] >> (byte % 8 * 8)) & to.unsigned().mask();
            let is_nan = |bits| eval::compare(Comparison::Ne, to, bits, bits);
            assert!(
                expected.is_none_or(|bits| bits == found || is_nan(bits) && is_nan(found)),
                "{what} on {ty:?} {values:x?} gave {to:?} {found:x}, not {expected:x?}"
            );
        }
    }
}

fn check(constant: [bool; 2], processor: Processor) {
    for ty in NUMBERS.into_iter().chain([Bool]) {
        let (edges, mut programs) = (edges(ty), std::collections::HashMap::new());
        let mut pairs: Vec<_> =
            edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])).collect();
        if constant == [true; 2] {
            // Each pair is a kernel of its own. This stride still meets every value on each side.
            pairs = pairs.into_iter().step_by(edges.len() - 1).collect();
        }
        for values in pairs {
            let cases = Cases::new(ty, values, constant);
            let key = [0, 1].map(|side| constant[side].then_some(values[side]));
            let program = programs.entry(key).or_insert_with(|| cases.k.compile(processor));
            let found = launch(program, [1; 3], &values, WORDS).unwrap();
            cases.assert(ty, values, &found, 0);
        }
    }
}

fn check_lanes(way: Way, processor: Processor) {
    for ty in NUMBERS.into_iter().chain([Bool]) {
        let edges = edges(ty);
        let row = |&b| edges.iter().cycle().take(LANES).map(move |&a| [a, b]);
        let table: Vec<_> = edges.iter().flat_map(row).collect();
        let mut k = Cases::in_lanes(ty, &table, [0; 2], way).k;
        k.favour_groups();
        let program = k.compile(processor);
        assert_eq!(program.code.pieces[0].groups.map(|groups| groups.1), Some(way.width as usize));
        for (first, row) in (0..).step_by(LANES).zip(table.chunks(LANES)) {
            let found = launch(&program, [1; 3], &[row[0][1], first], WORDS * LANES).unwrap();
            for (lane, &values) in row.iter().enumerate().take(edges.len()) {
                Cases::in_lanes(ty, &[], values, way).assert(ty, values, &found, lane);
            }
        }
    }
}

#[test]
fn lanes_agree_with_eval() {
    for (width, uniform, packed, processor) in [
        (16, false, false, Native),
        (16, true, true, Native),
        (16, false, true, Native),
        (8, false, true, Native),
        (4, false, true, Native),
        (16, false, true, Baseline),
        (4, true, false, Baseline),
        (8, false, true, Nehalem),
    ] {
        check_lanes(Way { width, uniform, packed }, processor);
    }
}

#[test]
fn registers_agree_with_eval() {
    check([false, false], Native);
}

#[test]
fn older_processors_agree_with_eval() {
    check([false, false], Baseline);
    check([false, false], Nehalem);
}

#[test]
fn constants_agree_with_eval() {
    check([true, false], Native);
    check([false, true], Native);
    check([true, true], Native);
}
