//! Seeded kernels of one thread: checked accesses among branches, loops and index arithmetic.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use warpsafe_core::ir::{BinaryOp::*, Comparison::*, *};

use crate::kernels::{Testing, builder, element};

/// The elements of the one buffer.
const LEN: u64 = 16;

/// Small numbers, and those at which 32 bits run out.
const NUMBERS: [u64; 10] = [0, 1, 2, 7, LEN, 0xffff, 0xffff_fffe, 0xffff_ffff, 1 << 32, u64::MAX];

pub(crate) struct Case {
    pub(crate) kernel: Kernel,
    pub(crate) scalars: Vec<u64>,
    pub(crate) data: Vec<u64>,
}

struct Generator {
    k: Builder,
    random: SmallRng,
    buffer: ArrayId,
    len: Operand,
    /// The `U64`s that are sure to have been written. The first two may be written again.
    values: Vec<Operand>,
}

fn long(value: u64) -> Operand {
    Operand::constant(Type::U64, value)
}

pub(crate) fn case(seed: u64) -> Case {
    let (mut k, mut random) = (builder("random", 1), SmallRng::seed_from_u64(seed));
    let mut number = || *NUMBERS.choose(&mut random).unwrap();
    let scalars = vec![LEN, number(), number(), number() & 0xffff_ffff];
    let data = (0..LEN).map(|_| number()).collect();
    let (buffer, [len, a, b]) = (k.buffer(false), [(); 3].map(|()| k.argument(Type::U64)));
    let short = k.argument(Type::U32);
    let mut values = Vec::from([a, b].map(|src| k.compute(Type::U64, |dst| Op::Move { dst, src })));
    values.extend([a, b, k.compute(Type::U64, |dst| Op::Cast { dst, src: short })]);

    let mut it = Generator { k, random, buffer, len, values };
    it.statements(16, 2);
    for (index, value) in (0..LEN / 2).zip(it.values.into_iter().rev()) {
        it.k.store_number(element(buffer, long(index), 8), value);
    }
    it.k.kernel.verify().unwrap();
    Case { kernel: it.k.kernel, scalars, data }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn operand(&mut self) -> Operand {
        match self.random.random_ratio(1, 4) {
            true => long(self.pick(&NUMBERS)),
            false => *self.values.choose(&mut self.random).unwrap(),
        }
    }

    fn binary(&mut self, op: BinaryOp, lhs: Operand, rhs: Operand) -> Operand {
        self.k.compute(Type::U64, |dst| Op::Binary { dst, op, lhs, rhs })
    }

    fn compare(&mut self, op: Comparison, lhs: Operand, rhs: Operand) -> Operand {
        self.k.compute(Type::Bool, |dst| Op::Compare { dst, op, lhs, rhs })
    }

    fn condition(&mut self) -> Operand {
        let (op, lhs, rhs) = (self.pick(&[Eq, Ne, Lt, Le, Gt, Ge]), self.operand(), self.operand());
        self.compare(op, lhs, rhs)
    }

    /// A checked element, whose index is mostly in bounds.
    fn place(&mut self) -> Address {
        let mut index = self.operand();
        if self.random.random_ratio(5, 6) {
            index = self.binary(And, index, long(LEN - 1));
        }
        let ok = self.compare(Lt, index, self.len);
        self.k.emit(Op::Check { ok, kind: CheckKind::Index, values: [index, self.len] });
        element(self.buffer, index, 8)
    }

    fn statements(&mut self, count: u32, depth: u32) {
        for _ in 0..count {
            let (lhs, rhs) = (self.operand(), self.operand());
            let value = match self.random.random_range(0..if depth == 0 { 10 } else { 14 }) {
                0..3 => {
                    let op =
                        self.pick(&[Add, Add, Sub, Mul, Mul, And, Min, Max, Or, Xor, Div, Rem]);
                    let rhs =
                        if matches!(op, Div | Rem) { self.binary(Or, rhs, long(1)) } else { rhs };
                    Some(self.binary(op, lhs, rhs))
                }
                3 => {
                    let count = Operand::constant(Type::U32, self.pick(&[1, 16, 32, 65]));
                    let op = self.pick(&[Shl, Shr]);
                    Some(self.binary(op, lhs, count))
                }
                4 => {
                    let (condition, yes, no) = (self.condition(), lhs, rhs);
                    Some(self.k.compute(Type::U64, |dst| Op::Select { dst, condition, yes, no }))
                }
                5..8 => {
                    let at = self.place();
                    Some(self.k.load_number(Type::U64, at))
                }
                choice => {
                    self.effect(choice, lhs, depth);
                    None
                }
            };
            self.values.extend(value);
        }
    }

    fn effect(&mut self, choice: u32, value: Operand, depth: u32) {
        match choice {
            8 => {
                let at = self.place();
                self.k.store_number(at, value);
            }
            9 => {
                let dst = self.values[self.random.random_range(0..2)].reg().unwrap();
                self.k.emit(Op::Move { dst, src: value });
            }
            10..13 => self.branch(depth - 1),
            _ => self.twice(depth - 1),
        }
    }

    /// Starts a block, to which the last one jumps, and gives the two.
    fn next_block(&mut self) -> (usize, BlockId) {
        let next = self.k.kernel.blocks.len();
        self.k.end_with(Terminator::Jump(BlockId(next as u32)));
        (next - 1, BlockId(next as u32))
    }

    /// Statements whose values end with them.
    fn scope(&mut self, most: u32, depth: u32) {
        let (known, count) = (self.values.len(), self.random.random_range(0..=most));
        self.statements(count, depth);
        self.values.truncate(known);
    }

    fn branch(&mut self, depth: u32) {
        let (condition, (before, yes)) = (self.condition(), self.next_block());
        self.scope(2, depth);
        let (last, no) = self.next_block();
        self.k.kernel.blocks[before].terminator = Terminator::Branch { condition, yes, no };
        if self.random.random() {
            self.scope(2, depth);
            let (_, join) = self.next_block();
            self.k.kernel.blocks[last].terminator = Terminator::Jump(join);
        }
    }

    fn twice(&mut self, depth: u32) {
        let turn = self.k.compute(Type::U64, |dst| Op::Move { dst, src: long(0) });
        let (_, yes) = self.next_block();
        self.scope(8, depth);
        self.k.emit(Op::Binary { dst: turn.reg().unwrap(), op: Add, lhs: turn, rhs: long(1) });
        let (condition, (last, no)) = (self.compare(Lt, turn, long(2)), self.next_block());
        self.k.kernel.blocks[last].terminator = Terminator::Branch { condition, yes, no };
    }
}
