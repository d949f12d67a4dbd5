//! Instructions that only compute.

use warpsafe_core::ir::Type;

use super::{Form, Lowering, Outcome, form::unsupported};

impl<'a> Lowering<'a> {
    pub(super) fn arithmetic(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        match form.opcode {
            "mov" => {
                let ([dst, src], ty): (_, Type) = (form.operands()?, form.take_type()?);
                let value = self.read(src, ty)?;
                self.write(dst, value)
            }
            _ => unsupported(),
        }
    }
}
