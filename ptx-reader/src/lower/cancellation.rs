//! CUB gets a lane's exclusive sum of integers by subtracting its input from its inclusive sum. In
//! a partial tile that input may be garbage, which cancels, though no rule about bits can see it.

use warpsafe_core::ir::Foreign;

use super::{Form, Lowering, Outcome};
use crate::{names::is_toolkit, syntax::Instruction};

impl<'a> Lowering<'a> {
    /// Whether a subtraction is in one of CUB's warp scans.
    pub(super) fn is_cancellation(&self, subtraction: &Instruction<'_>) -> bool {
        let file = subtraction.location.map(|at| self.frame().body.locations[at].place[0]);
        let is_scan = |path: &String| {
            is_toolkit(path)
                && ["warp_scan_shfl.cuh", "warp_scan_smem.cuh"]
                    .iter()
                    .any(|name| path.ends_with(name))
        };
        matches!(subtraction.modifiers[..], ["s16" | "s32" | "s64"])
            && file.and_then(|file| self.module.syntax.files.get(&file)).is_some_and(is_scan)
    }

    pub(super) fn cancellation(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let ([dst, total, own], ty) = (form.operands()?, form.take_type()?.unsigned());
        let (total, own) = (self.read(total, ty)?, self.read(own, ty)?);
        let rest = self.result(ty, |dst| Foreign::Cancel { dst, total, own });
        self.write(dst, rest)
    }
}
