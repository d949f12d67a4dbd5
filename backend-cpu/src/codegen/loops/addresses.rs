//! Adds up before a loop all parts of an address that its turns share, so that `x[start + i]` takes one
//! register and no instruction.

use cranelift_codegen::{
    cursor::{Cursor, FuncCursor},
    ir::{Function, Inst, InstBuilder, InstructionData, Opcode, Value, types},
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Innermost, constant};
use crate::codegen::clif::{has_effect, place_of};

/// The levels of arithmetic that an address is taken apart by.
const DEPTH: u32 = 6;

type Terms = SmallVec<[(Value, i64); 4]>;

/// An address as a wrapping sum of values with their factors.
#[derive(Default)]
struct Sum {
    shared: Terms,
    varying: Terms,
    constant: i64,
}

pub(super) fn hoist_bases(func: &mut Function, own: &Innermost) {
    let insts = own.insts(func);
    let (needed, mut bases) = (needed_anyway(func, &insts), FxHashMap::default());
    let (mut products, mut addresses) = (FxHashMap::default(), FxHashMap::default());
    for inst in insts {
        let Some((address, offset)) = place_of(func, inst) else { continue };
        let mut sum = Sum { constant: offset.into(), ..Sum::default() };
        sum.add(func, (own, &needed), (address, 1), DEPTH);
        let (&[(index, factor)], 2.., Ok(displacement)) =
            (&sum.varying[..], sum.shared.len(), i32::try_from(sum.constant))
        else {
            continue;
        };
        let base = *bases.entry(sum.shared).or_insert_with_key(|terms: &Terms| {
            let mut at = own.entrance(func);
            let first = times(&mut at, terms[0]);
            let base = terms[1..].iter().fold(first, |base, &term| plus(&mut at, base, term));
            // It keeps the sum from being folded into each access again.
            at.ins().rotl_imm_u(base, 0)
        });
        let key = (func.layout.inst_block(inst), index, factor);
        let mut at = FuncCursor::new(func).at_inst(inst);
        let product = *products.entry(key).or_insert_with(|| times(&mut at, (index, factor)));
        let address = *addresses.entry((key, base)).or_insert_with(|| at.ins().iadd(base, product));
        if let InstructionData::Load { arg, offset, .. }
        | InstructionData::Store { args: [_, arg], offset, .. } = &mut func.dfg.insts[inst]
        {
            (*arg, *offset) = (address, displacement.into());
        }
    }
}

/// The values that the loop would compute even if it had no address to make.
fn needed_anyway(func: &Function, insts: &[Inst]) -> FxHashSet<Value> {
    let mut needed = FxHashSet::default();
    for &inst in insts.iter().rev() {
        let (opcode, results) = (func.dfg.insts[inst].opcode(), func.dfg.inst_results(inst));
        if has_effect(opcode) || results.iter().any(|it| needed.contains(it)) {
            let address = place_of(func, inst).map(|place| place.0);
            let values = func.dfg.inst_values(inst).filter(|&it| Some(it) != address);
            needed.extend(values.map(|it| func.dfg.resolve_aliases(it)));
        }
    }
    needed
}

impl Sum {
    fn add(
        &mut self,
        func: &Function,
        around @ (own, needed): (&Innermost, &FxHashSet<Value>),
        (value, factor): (Value, i64),
        depth: u32,
    ) {
        let value = func.dfg.resolve_aliases(value);
        if let Some(number) = constant(func, value) {
            self.constant = self.constant.wrapping_add(number.wrapping_mul(factor));
            return;
        } else if own.is_invariant(func, value) {
            return self.shared.push((value, factor));
        }
        let source = func.dfg.value_def(value).inst().filter(|_| depth > 0);
        let Some(InstructionData::Binary { opcode, args: [a, b] }) =
            source.map(|inst| func.dfg.insts[inst])
        else {
            return self.varying.push((value, factor));
        };
        let parts: &[(Value, i64)] = match (opcode, constant(func, b)) {
            _ if needed.contains(&value) => &[],
            (Opcode::Iadd, _) => &[(a, 1), (b, 1)],
            (Opcode::Isub, _) => &[(a, 1), (b, -1)],
            (Opcode::Imul, Some(by)) => &[(a, by)],
            (Opcode::Ishl, Some(by)) => &[(a, 1i64.wrapping_shl(by as u32))],
            _ => &[],
        };
        if parts.is_empty() {
            self.varying.push((value, factor));
        }
        for &(part, by) in parts {
            self.add(func, around, (part, factor.wrapping_mul(by)), depth - 1);
        }
    }
}

fn times(at: &mut FuncCursor<'_>, (value, factor): (Value, i64)) -> Value {
    match factor {
        1 => value,
        _ if factor.count_ones() == 1 => {
            let count = at.ins().iconst(types::I64, i64::from(factor.trailing_zeros()));
            at.ins().ishl(value, count)
        }
        _ => at.ins().imul_imm_s(value, factor),
    }
}

fn plus(at: &mut FuncCursor<'_>, base: Value, term: (Value, i64)) -> Value {
    let term = times(at, term);
    at.ins().iadd(base, term)
}
