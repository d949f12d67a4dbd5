//! Instructions that only compute.
//!
//! The simulator follows undefined bits through shifts, masks, selects and casts, but not through
//! a function of the host. So whatever only moves bits is built from the former, and each part of
//! a packed operation is computed by itself.

mod bits;
mod compare;
mod convert;
mod fields;
mod float;
mod formats;
mod integer;
mod parts;
mod rounding;
mod video;

pub(super) use formats::Format;
pub(super) use rounding::Round;
use warpsafe_core::ir::{InstBuilder, Operand, Type};

use super::{Form, Lowering, Outcome, form::unsupported, refuse};
use crate::syntax::{Scalar, Term};

impl<'a> Lowering<'a> {
    pub(super) fn calculate(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let value = match form.opcode {
            "mov" => return self.move_value(form),
            "setp" => return self.set_predicate(form),
            "lop3" => return self.truth_table(form),
            name if name.starts_with('v') => return self.video(form),
            "set" => self.set_number(form),
            "selp" | "slct" => self.choose(form),
            "testp" => self.classify(form),
            "cvt" => self.convert(form),
            "and" | "or" | "xor" | "not" | "cnot" => self.logic(form),
            "shl" | "shr" => self.shift(form),
            "shf" => self.funnel_shift(form),
            "popc" | "clz" | "brev" | "bfind" => self.scan_bits(form),
            "fns" => self.find_set_bit(form),
            "bfe" | "bfi" => self.bit_field(form),
            "bmsk" | "szext" => self.low_field(form),
            "prmt" => self.permute(form),
            "copysign" => self.copy_sign(form),
            "mapa" | "getctarank" => self.map_address(form),
            _ => match form.take_with(formats::Floats::named) {
                Some(floats) => self.float(form, floats),
                None => self.integer(form),
            },
        }?;
        let ([dst], _) = form.operands_and_up_to(usize::MAX)?;
        self.write(dst, value)
    }

    /// Reads the operands that follow the result.
    fn sources<const N: usize>(
        &mut self,
        form: &Form<'_, '_>,
        types: [Type; N],
    ) -> Outcome<[Operand; N]> {
        let mut values = types.map(|ty| Operand::constant(ty, 0));
        for (value, term) in values.iter_mut().zip(source_terms(form, N)?) {
            *value = self.read(term, self.type_of(*value))?;
        }
        Ok(values)
    }

    /// Like [`sources`](Self::sources), for any number of one type.
    fn alike(&mut self, form: &Form<'_, '_>, count: usize, ty: Type) -> Outcome<Vec<Operand>> {
        source_terms(form, count)?.iter().map(|term| self.read(term, ty)).collect()
    }
}

fn source_terms<'i, 'a>(form: &Form<'i, 'a>, count: usize) -> Outcome<&'i [Term<'a>]> {
    match form.all_operands()? {
        [_, sources @ ..] if sources.len() == count => Ok(sources),
        all => refuse(format!("it has {} operands, not {}", all.len(), count + 1)),
    }
}

pub(super) fn required<T>(taken: Option<T>, what: &str) -> Outcome<T> {
    taken.map_or_else(|| refuse(format!("it lacks {what}")), Ok)
}

/// Takes the first type that is one of these.
fn type_among(form: &mut Form<'_, '_>, names: &[&str]) -> Outcome<Type> {
    let found = form.take_any(names).and_then(Scalar::named);
    Ok(required(found, "a type that is supported")?.0)
}
