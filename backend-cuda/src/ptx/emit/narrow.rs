//! Computes with 32 bits where a 64-bit integer is known to be small.
//!
//! A GPU's registers have 32 bits, and every index is a `usize`. ptxas finds no bounds by itself,
//! not even those of `%tid` and `%ctaid`. Such an integer is *short* if it is also computed from words. It
//! then lives in a word, and is widened only where it is used as a whole.

use warpsafe_core::ir::{
    BinaryOp, Kernel, Op, Operand, Reg, Type,
    analysis::{Definitions, ranges},
};

use super::{
    Emitter,
    arithmetic::{opcode, relation},
    registers::{Class, Value},
};

pub(super) const WORD: u64 = u32::MAX as u64;
/// The most blocks that PTX allows.
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// What holds for each register wherever it is read.
pub(super) struct Bounds {
    /// A bound on its zero-extended bits.
    maxima: Vec<u64>,
    is_argument: Vec<bool>,
    is_short: Vec<bool>,
}

impl Bounds {
    pub(super) fn new(kernel: &Kernel, definitions: &Definitions) -> Self {
        let [is_argument, is_short] = [(); 2].map(|()| vec![false; kernel.registers.len()]);
        let maxima = ranges::of_registers(kernel, definitions, LARGEST_GRID);
        let mut this = Self { maxima, is_argument, is_short };
        for op in kernel.insts().map(|inst| &inst.op) {
            let &[dst] = op.results() else { continue };
            if let Op::Argument { .. } = op {
                this.is_argument[dst.0 as usize] = definitions.is_stable(dst);
            } else if kernel.type_of(dst.into()) == Type::U64 && this.of(dst.into()) <= WORD {
                this.is_short[dst.0 as usize] = this.needs_only_words(kernel, op);
            }
        }
        this
    }

    /// Whether a result that fits a word follows from the low words of the operands.
    fn needs_only_words(&self, kernel: &Kernel, op: &Op) -> bool {
        use BinaryOp::{Div, Max, Min, Rem, Shr};
        match *op {
            Op::Binary { op: Div | Rem | Min | Max | Shr, lhs, rhs, .. } => {
                self.of(lhs).max(self.of(rhs)) <= WORD
            }
            Op::Cast { src, .. } => kernel.type_of(src).size() < 8,
            Op::Binary { .. } | Op::Move { .. } | Op::Select { .. } => true,
            _ => false,
        }
    }

    pub(super) fn of(&self, operand: Operand) -> u64 {
        ranges::of_operand(operand, &self.maxima)
    }

    pub(super) fn is_short(&self, reg: Reg) -> bool {
        self.is_short[reg.0 as usize]
    }

    fn is_argument(&self, operand: Operand) -> bool {
        operand.reg().is_some_and(|reg| self.is_argument[reg.0 as usize])
    }
}

impl Emitter<'_> {
    /// Translates an instruction on `U64`s if it can be done with words, and says whether it has.
    pub(super) fn narrowed(&mut self, op: &Op) -> bool {
        let &[dst] = op.results() else { return false };
        let (result, is_short) = (self.result(dst).1, self.bounds.is_short(dst));
        let fits = |it: Operand| self.bounds.of(it) <= WORD;
        // An argument is the same in all threads, so cutting it off at the largest word is nearly
        // free. A number below that compares with what is left as it does with the whole.
        let is_below = |it, other| self.bounds.of(it) < WORD && self.bounds.is_argument(other);
        match *op {
            Op::Move { src, .. } if is_short => {
                let src = self.low_word(src);
                put!(self, "mov.b32 {result}, {src}");
            }
            Op::Select { condition, yes, no, .. } if is_short => {
                let (condition, [yes, no]) =
                    (self.value(condition), [yes, no].map(|it| self.low_word(it)));
                put!(self, "selp.b32 {result}, {yes}, {no}, {condition}");
            }
            // A count of 32 and more gives zero in PTX, as it does in the low word.
            Op::Binary { op, lhs, rhs, .. } if is_short => {
                let (lhs, rhs) = match op {
                    BinaryOp::Shl | BinaryOp::Shr => (self.low_word(lhs), self.low_bits(rhs, 63)),
                    _ => (self.low_word(lhs), self.low_word(rhs)),
                };
                put!(self, "{} {result}, {lhs}, {rhs}", opcode(op, Type::U32));
            }
            Op::Binary { lhs, .. } | Op::Compare { lhs, .. }
                if self.kernel.type_of(lhs) != Type::U64 =>
            {
                return false;
            }
            Op::Binary { op: BinaryOp::Mul, lhs, rhs, .. } if fits(lhs) && fits(rhs) => {
                let [lhs, rhs] = [lhs, rhs].map(|it| self.low_word(it));
                put!(self, "mul.wide.u32 {result}, {lhs}, {rhs}");
            }
            // Only a register with one write has a bound.
            Op::Binary { op: BinaryOp::Add, lhs, rhs, .. }
                if self.bounds.of(lhs).saturating_add(self.bounds.of(rhs)) <= WORD =>
            {
                let [lhs, rhs] = [lhs, rhs].map(|it| self.low_word(it));
                let sum = self.compute(Class::Word, "add.u32", format_args!("{lhs}, {rhs}"));
                put!(self, "cvt.u64.u32 {result}, {sum}");
            }
            Op::Compare { op, lhs, rhs, .. }
                if (fits(lhs) && fits(rhs)) || is_below(lhs, rhs) || is_below(rhs, lhs) =>
            {
                let [lhs, rhs] = [lhs, rhs].map(|it| self.word(it));
                put!(self, "setp.{}.u32 {result}, {lhs}, {rhs}", relation(op, Type::U32));
            }
            _ => return false,
        }
        true
    }

    /// An operand in a register, with the type that it has there.
    pub(super) fn as_held(&mut self, operand: Operand) -> (Type, Value) {
        match operand.reg() {
            Some(reg) => self.result(reg),
            None => (self.kernel.type_of(operand), self.register(operand)),
        }
    }

    /// The low 32 bits of a `U64` or a `U32`.
    pub(super) fn low_word(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Const(constant) => Value::Immediate((constant.bits & WORD) as i64),
            Operand::Reg(reg) => match self.result(reg) {
                (Type::U64, whole) => self.compute(Class::Word, "cvt.u32.u64", whole),
                (_, word) => word,
            },
        }
    }

    /// A `U64`, or the largest word if it is larger.
    pub(super) fn word(&mut self, operand: Operand) -> Value {
        if self.bounds.of(operand) <= WORD {
            return self.low_word(operand);
        }
        let whole = self.value(operand);
        let least = self.compute(Class::Double, "min.u64", format_args!("{whole}, {WORD}"));
        self.compute(Class::Word, "cvt.u32.u64", least)
    }
}
