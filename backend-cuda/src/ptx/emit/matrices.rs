//! The instructions of tensor cores. They are undefined unless a whole warp runs them together, which the
//! tracer has checked.

use warpsafe_core::ir::{Address, Half, Operand, Reg};

use super::{Emitter, memory::vector, registers::Class};

fn name(half: Half) -> &'static str {
    match half {
        Half::F16 => "f16",
        Half::Bf16 => "bf16",
    }
}

impl Emitter<'_> {
    pub(super) fn load_matrices(&mut self, dsts: [Reg; 4], at: Address, transposed: bool) {
        let (place, (_, dsts)) = (self.place(at), vector(&dsts.map(|dst| self.result(dst).1)));
        let trans = if transposed { ".trans" } else { "" };
        put!(self, "ldmatrix.sync.aligned.m8n8.x4{trans}.shared.b16 {dsts}, {place}");
    }

    pub(super) fn matrix_product(&mut self, dsts: [Reg; 4], of: Half, operands: &[Operand; 10]) {
        let (ty, operands) = (name(of), operands.map(|it| self.register(it)));
        let (left, right) = (&operands[..4], &operands[4..6]);
        let mut sums = vector(&operands[6..]).1;
        // Turing takes half the depth at a time.
        let steps = if self.target.sm() < 80 { 2 } else { 1 };
        for (step, (a, b)) in (1..).zip(left.chunks(4 / steps).zip(right.chunks(2 / steps))) {
            let results = dsts.map(|dst| match step == steps {
                true => self.result(dst).1,
                false => self.registers.fresh(Class::Word),
            });
            let (results, a, depth) = (vector(&results).1, vector(a).1, 16 / steps);
            let b = if let [only] = b { format!("{{{only}}}") } else { vector(b).1 };
            put!(
                self,
                "mma.sync.aligned.m16n8k{depth}.row.col.f32.{ty}.{ty}.f32 {results}, {a}, {b}, {sums}"
            );
            sums = results;
        }
    }

    pub(super) fn round_pair(&mut self, dst: Reg, to: Half, pair: [Operand; 2]) {
        let ((_, dst), [low, high], ty) =
            (self.result(dst), pair.map(|it| self.register(it)), name(to));
        if self.target.sm() >= 80 {
            return put!(self, "cvt.rn.{ty}x2.f32 {dst}, {high}, {low}");
        }
        let [low, high] =
            [low, high].map(|it| self.compute(Class::Word, format_args!("cvt.rn.{ty}.f32"), it));
        put!(self, "prmt.b32 {dst}, {low}, {high}, 0x5410");
    }
}
