//! Adjacent stores give what `eval` does, whether or not they can become one of a vector.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::*;
use BinaryOp::*;

const NUMBERS: usize = 24;

/// An operand and the bits that it should hold.
type Known = (Operand, u64);

/// Writes a kernel on [`NUMBERS`] numbers of one type, and works out what it leaves in them.
struct Writer {
    k: Builder,
    rng: SmallRng,
    ty: Type,
    memory: [u64; NUMBERS],
    /// Zero, which the compiler cannot know.
    start: Operand,
}

impl Writer {
    fn at(&self, index: usize) -> Address {
        let stride = u64::from(self.ty.size());
        Address { array: DATA, index: self.start, stride, offset: index as i64 * stride as i64 }
    }

    fn lanes(&self) -> usize {
        16 / self.ty.size() as usize
    }

    /// Mostly the same choice for each lane, and now and then another for one.
    fn alike<T: Copy>(&mut self, from: &[T]) -> Vec<T> {
        let mut choices = vec![*from.choose(&mut self.rng).unwrap(); self.lanes()];
        if self.rng.random_ratio(1, 12) {
            let lane = self.rng.random_range(0..choices.len());
            choices[lane] = *from.choose(&mut self.rng).unwrap();
        }
        choices
    }

    fn constant(&self, value: u64) -> Known {
        let bits = eval::cast(U64, self.ty, value);
        (Operand::constant(self.ty, bits), bits)
    }

    fn store(&mut self, index: usize, (value, bits): Known) {
        self.k.store_number(self.at(index), value);
        self.memory[index] = bits;
    }

    /// Now and then, a store that the accesses around it must not pass.
    fn disturb(&mut self) {
        if self.rng.random_ratio(1, 16) {
            let index = self.rng.random_range(0..NUMBERS);
            self.store(index, self.constant(77));
        }
    }

    fn row(&mut self) -> Vec<usize> {
        let first = self.rng.random_range(0..NUMBERS - self.lanes());
        self.alike(&[first, first + 1]).into_iter().zip(0..).map(|(first, at)| first + at).collect()
    }

    /// Terms, or now and then their running sums.
    fn values(&mut self, depth: u32) -> Vec<Known> {
        let mut values = self.terms(depth);
        if self.rng.random_ratio(1, 4) {
            for (lane, op) in self.alike(&[Add, Add, Sub]).into_iter().enumerate().skip(1) {
                let ((sum, x), (term, y)) = (values[lane - 1], values[lane]);
                values[lane] = (self.k.binary(op, sum, term), eval::binary(op, self.ty, x, y));
            }
            // As a scan carries its total on.
            self.store(NUMBERS - 1, values[values.len() - 1]);
        }
        values
    }

    fn terms(&mut self, depth: u32) -> Vec<Known> {
        let (ty, lanes) = (self.ty, 0..self.lanes());
        let kind = self.rng.random_range(if depth < 3 { 0..10 } else { 0..3 });
        if kind == 0 {
            return self.alike(&[3, 5]).into_iter().map(|value| self.constant(value)).collect();
        } else if kind < 3 {
            let row = self.row();
            let is_reversed = self.rng.random_ratio(1, 4);
            let load = |index| {
                self.disturb();
                (self.k.load_number(ty, self.at(index)), self.memory[index])
            };
            let mut loaded = Vec::from_iter(row.into_iter().map(load));
            if is_reversed {
                loaded.reverse();
            }
            return loaded;
        }
        let [a, b] = [(); 2].map(|()| self.values(depth + 1));
        let ops = self.alike(match ty.is_float() {
            true => &[Add, Sub, Mul, Div, Min],
            false => &[Add, Sub, Mul, Min, Max, And, Or, Xor, Shl, Shr],
        });
        let unary =
            self.alike(&[UnaryOp::Neg, if ty.is_float() { UnaryOp::Abs } else { UnaryOp::Not }]);
        let conditions = [Comparison::Eq, Comparison::Ne].map(|op| {
            (self.k.compare(op, self.start, Operand::constant(U64, 0)), op == Comparison::Eq)
        });
        let (conditions, counts) = (self.alike(&conditions), self.alike(&[1, 7, 35]));
        use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
        let tests = self.alike(&[Eq, Ne, Lt, Le, Gt, Ge]);
        let lane = |lane: usize| {
            let ((a, x), (b, y), k) = (a[lane], b[lane], &mut self.k);
            match (kind, ops[lane], unary[lane], conditions[lane]) {
                (3, _, op, _) => (k.unary(op, a), eval::unary(op, ty, x)),
                (4, _, _, (condition, holds)) => {
                    (k.select(condition, a, b), if holds { x } else { y })
                }
                (6, ..) => {
                    let holds = k.compare(tests[lane], a, b);
                    (
                        k.select(holds, a, b),
                        if eval::compare(tests[lane], ty, x, y) { x } else { y },
                    )
                }
                (5, ..) if ty.is_float() => (
                    k.compute(ty, |dst| Op::MulAdd { dst, a, b, c: a }),
                    eval::mul_add(ty, x, y, x),
                ),
                (_, op @ (Shl | Shr), ..) => (
                    k.binary(op, a, int(counts[lane])),
                    eval::binary(op, ty, x, counts[lane].into()),
                ),
                (_, op, ..) => (k.binary(op, a, b), eval::binary(op, ty, x, y)),
            }
        };
        lanes.map(lane).collect()
    }
}

#[test]
fn random_rows_agree_with_eval() {
    for seed in 0..1000 {
        let (mut k, mut rng) = (builder([1; 3]), SmallRng::seed_from_u64(seed));
        let ty = *[U8, I8, U16, I16, U32, I32, U64, I64, F32, F64].choose(&mut rng).unwrap();
        let start = k.argument(U64);
        let mut writer = Writer { k, rng, ty, memory: [0; NUMBERS], start };
        for index in 0..NUMBERS {
            let value = writer.rng.random::<u64>() >> if ty.is_float() { 50 } else { 0 };
            writer.store(index, writer.constant(value));
        }
        for _ in 0..3 {
            for (value, index) in writer.values(1).into_iter().zip(writer.row()) {
                writer.disturb();
                writer.store(index, value);
            }
        }
        let words =
            launch(&writer.k.compile(Processor::of_seed(seed)), [1; 3], &[0], NUMBERS).unwrap();
        for (index, expected) in writer.memory.into_iter().enumerate() {
            let byte = index * ty.size() as usize;
            let found = (words[byte / 8] >> (byte % 8 * 8)) & ty.mask();
            let is_nan = |bits| eval::compare(Comparison::Ne, ty, bits, bits);
            let agrees = found == expected || (is_nan(found) && is_nan(expected));
            assert!(agrees, "seed {seed}, number {index}:\n{}", writer.k.kernel);
        }
    }
}

#[test]
fn an_atomic_store_never_joins_a_vector() {
    for atomic in [None, Some(0), Some(1)] {
        let (mut k, value) = (builder([1; 3]), Operand::constant(U64, 7));
        for index in 0..2 {
            let (at, order) = (word(DATA, int(index)), MemoryOrder::Release);
            match atomic == Some(index) {
                true => k.emit(Op::AtomicStore { at, value, order, scope: SCOPE }),
                false => k.store_number(at, value),
            }
        }
        assert_eq!(vector_accesses(&k.compile(Native)), usize::from(atomic.is_none()));
        assert_eq!(k.run(1, 2).unwrap(), [7, 7]);
    }
}
