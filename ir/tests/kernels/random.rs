//! Seeded random programs do the same before and after the passes.

use super::{fixture::*, interpreter::optimized};
use warpsafe_ir::{BinaryOp::*, *};

struct Generator {
    state: u64,
    /// `U64` registers that are read and written anywhere, with no regard for dominance.
    variables: Vec<Operand>,
    /// Recent `U64` results, whether or not they are still in scope.
    recent: Vec<Operand>,
    /// Indices up to 16 that stay so however they are read.
    bases: Vec<Operand>,
    cursor: Reg,
    types: [Type; 2],
    indexes_local: bool,
}

impl Generator {
    fn below(&mut self, end: usize) -> usize {
        self.state = self.state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.state >> 33) as usize % end
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn operand(&mut self, b: &mut Builder) -> Operand {
        let (variable, back) = (self.below(3), self.below(4));
        match self.below(7) {
            0 => int(self.pick(&[0, 1, 2, 4, 65, u64::MAX])),
            1 => self.variables[variable],
            2 => b.copy(self.variables[variable]),
            _ => self.recent[self.recent.len().saturating_sub(back + 1)],
        }
    }

    fn new_base(&mut self, b: &mut Builder) -> Operand {
        let x = self.operand(b);
        match self.below(7) {
            0 => b.binary(And, x, int(self.pick(&[16, 12, 15, 6]))),
            1 => {
                let bit = b.binary(And, x, int(1));
                b.binary(Shl, bit, Operand::constant(Type::U32, self.pick(&[1, 2, 4, 66])))
            }
            2 => {
                // Wraps in 32 bits.
                let low = b.binary(And, x, int(12));
                let low = b.cast(low, Type::U32);
                let high = b.binary(Sub, low, Operand::constant(Type::U32, 16));
                let sum = b.binary(Add, high, Operand::constant(Type::U32, 20));
                b.cast(sum, Type::U64)
            }
            3 => b.copy(self.cursor.into()),
            5 => {
                // The count wraps to 0, so the low bit stays.
                let (ty, bit) = (self.pick(&[Type::U8, Type::U16]), b.binary(And, x, int(1)));
                let bit = b.cast(bit, ty);
                let same = b.binary(Shl, bit, Operand::constant(Type::U32, ty.bits().into()));
                b.cast(same, Type::U64)
            }
            4 => {
                let other = self.base();
                b.binary(Sub, int(16), other)
            }
            _ => {
                let bit = b.binary(And, x, int(1));
                b.binary(Mul, int(self.pick(&[3, 4, 16])), bit)
            }
        }
    }

    fn base(&mut self) -> Operand {
        let back = self.below(3);
        if back == 2 { self.cursor.into() } else { self.bases[self.bases.len() - 1 - back] }
    }

    /// Unrolled accesses, from one or two lines, to elements that are mostly adjacent.
    fn accesses(&mut self, b: &mut Builder) {
        let (bases, count) = ([self.base(), self.base()], self.pick(&[1, 2, 4, 4, 8, 16]));
        let mut lines = Vec::new();
        for _ in 0..=self.below(3) {
            let array = self.pick(&[INPUT, OUTPUT, OUTPUT, OUTPUT, ALIAS, SKEWED, LOCAL, SHARED]);
            let ty = if array == SKEWED { Type::U32 } else { self.pick(&self.types.clone()) };
            let stores = array != INPUT && self.below(2) == 0;
            lines.push((array, ty, stores, self.pick(&[0, 0, 0, 1, 4]), self.pick(&[0, 0, 1, 3])));
        }
        let nested = self.below(2) == 0;
        for k in 0..count {
            for &(array, ty, stores, start, shuffle) in &lines {
                let mut index = int(start + (k ^ shuffle));
                if array != LOCAL || self.indexes_local {
                    for &base in &bases[..1 + usize::from(nested)] {
                        index = b.binary(Add, base, index);
                    }
                }
                if stores {
                    let value = self.operand(b);
                    let value = b.cast(value, ty);
                    b.store(array, index, value);
                } else {
                    let value = b.load(ty, array, index);
                    let value = b.cast(value, Type::U64);
                    self.recent.push(value);
                    let sum = b.binary(Add, self.variables[0], value);
                    b.emit(Op::Move { dst: self.variables[0].reg().unwrap(), src: sum });
                }
            }
            if self.below(8) == 0 {
                self.statement(b, 0);
            }
        }
    }

    fn statement(&mut self, b: &mut Builder, depth: usize) {
        let (x, y) = (self.operand(b), self.operand(b));
        let dst = self.pick(&self.variables.clone()).reg().unwrap();
        let op = self.pick(&[Add, Add, Sub, Mul, And, Or, Xor, Shl, Shr, Min, Max, Div]);
        let rhs = if matches!(op, Shl | Shr) { b.cast(y, Type::U32) } else { y };
        match self.below(if depth == 0 { 10 } else { 17 }) {
            0 | 1 => self.recent.push(b.binary(op, x, rhs)),
            2 | 3 => b.emit(Op::Move { dst, src: x }),
            4 => b.emit(Op::Binary { dst, op, lhs: x, rhs }),
            5 => {
                let base = self.new_base(b);
                self.bases.push(base);
            }
            6 => {
                let src = self.new_base(b);
                b.emit(Op::Move { dst: self.cursor, src });
            }
            7 => {
                let condition = b.compare(Comparison::Lt, x, y);
                b.emit(Op::Select { dst, condition, yes: y, no: int(4) });
            }
            8 => b.store(OUTPUT, int(self.below(8) as u64), x),
            9 => {
                let ok = b.compare(Comparison::Lt, x, int(u64::MAX));
                b.emit(Op::Check { ok, kind: CheckKind::Index, values: [x, y] });
            }
            10 | 11 => {
                let mut condition = b.compare(Comparison::Lt, x, y);
                for _ in 0..self.below(4) {
                    condition = b.lazily(self.below(2) == 0, condition, |b| {
                        let (x, y) = (self.operand(b), self.operand(b));
                        b.compare(Comparison::Lt, x, y)
                    });
                }
                b.either(condition, |b, _| self.statements(b, depth - 1));
            }
            12 => {
                let step = self.pick(&[1, 2, 4]);
                b.count(step * 3, step, |b, counter| {
                    self.bases.push(counter);
                    // A register with one write, which is read a turn later.
                    let carried = b.register(Type::U64);
                    self.recent.push(b.copy(carried.into()));
                    self.statements(b, depth - 1);
                    b.emit(Op::Move { dst: carried, src: self.recent[self.recent.len() - 1] });
                    self.statements(b, depth - 1);
                });
            }
            _ => self.accesses(b),
        }
    }

    fn statements(&mut self, b: &mut Builder, depth: usize) {
        for _ in 0..self.below(3 + 4 * depth) {
            self.statement(b, depth);
        }
    }
}

fn program(seed: u64) -> Kernel {
    use Type::*;
    let mut b = builder();
    let argument = b.first_argument();
    let mut generator = Generator {
        state: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        variables: vec![b.copy(argument), b.copy(int(3)), b.register(U64).into()],
        recent: vec![argument],
        bases: vec![int(0), b.binary(And, argument, int(4))],
        cursor: b.copy(int(0)).reg().unwrap(),
        types: [U32; 2],
        indexes_local: seed.is_multiple_of(4),
    };
    generator.types = [(); 2].map(|()| generator.pick(&[U8, I8, U16, I16, U32, I32, F32, U64]));
    generator.statements(&mut b, 2);
    for (slot, &variable) in (60..).zip(&generator.variables) {
        b.store(OUTPUT, int(slot), variable);
    }
    b.kernel
}

#[test]
fn random_programs_keep_their_meaning() {
    let (mut wide_loads, mut wide_stores) = (0, 0);
    for seed in 0..1500 {
        for inst in optimized(&program(seed)).insts() {
            wide_loads += usize::from(inst.op.results().len() > 1);
            wide_stores +=
                usize::from(matches!(&inst.op, Op::Store { values, .. } if values.len() > 2));
        }
    }
    assert!(
        wide_loads > 100 && wide_stores > 100,
        "{wide_loads} and {wide_stores} test too little"
    );
}
