//! Moves constant arithmetic on an index into the stride and offset of its address.
//!
//! Indices that differ by a constant all use the first register that held their common terms, so
//! unrolled accesses become one base and immediates, with no new instruction.

use rustc_hash::FxHashMap;

use num_integer::gcd;

use crate::{
    Address, Kernel, Operand, Reg, Type,
    analysis::{
        Definitions,
        linear::{Form, Forms, Terms, Value},
    },
};

/// A value that is some terms plus `constant`.
struct Base {
    value: Value,
    constant: u64,
    block: usize,
}

struct Bases<'a> {
    definitions: &'a Definitions,
    forms: Forms<'a>,
    by_terms: FxHashMap<Terms, Base>,
}

pub(super) fn run(kernel: &mut Kernel) {
    let definitions = &Definitions::new(kernel);
    let forms = Forms::new(definitions, kernel.registers.len());
    let mut bases = Bases { definitions, forms, by_terms: FxHashMap::default() };
    for (id, block) in kernel.blocks.iter_mut().enumerate() {
        bases.forms.enter(id);
        for inst in &mut block.insts {
            if let Some(at) = inst.op.address_mut() {
                *at = bases.fold(at, id).unwrap_or(*at);
            }
            if bases.forms.step(&inst.op, &kernel.registers) {
                bases.offer(inst.op.results()[0], id);
            }
        }
    }
}

impl Bases<'_> {
    fn offer(&mut self, reg: Reg, block: usize) {
        let Form { terms, constant } = self.forms.of(reg.into());
        if self.find(&terms, block).is_none() {
            self.by_terms.insert(terms, Base { value: self.forms.value(reg), constant, block });
        }
    }

    /// An operand that now holds the terms plus a constant, and that constant.
    fn find(&self, terms: &Terms, block: usize) -> Option<(Operand, u64)> {
        let is_current = |value: Value| self.forms.value(value.reg) == value;
        match terms[..] {
            [] => Some((Operand::constant(Type::U64, 0), 0)),
            [(value, 1)] if is_current(value) => Some((value.reg.into(), 0)),
            _ => {
                let base = self.by_terms.get(terms)?;
                let holds = (base.block == block && is_current(base.value))
                    || (self.forms.lasts(base.value.reg, terms)
                        && self.definitions.dominates(base.block, block));
                holds.then_some((base.value.reg.into(), base.constant))
            }
        }
    }

    fn fold(&self, at: &Address, block: usize) -> Option<Address> {
        let form = self.forms.of(at.index);
        let common = form.terms.iter().map(|term| term.1).fold(0, gcd).max(1);
        [common, 1].into_iter().find_map(|scale| {
            let terms = form.terms.iter().map(|&(value, factor)| (value, factor / scale)).collect();
            let (index, surplus) = self.find(&terms, block)?;
            let steps = form.constant.wrapping_sub(surplus.wrapping_mul(scale));
            let offset = at.offset.wrapping_add_unsigned(steps.wrapping_mul(at.stride));
            let stride = at.stride.wrapping_mul(scale);
            // Larger numbers fit no machine's immediates, so nothing would be saved.
            let small = i32::try_from(offset).is_ok() && i32::try_from(stride).is_ok();
            small.then_some(Address { array: at.array, index, stride, offset })
        })
    }
}
