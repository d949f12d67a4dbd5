//! Turns a local array into registers if all its addresses are constant.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::new_register;
use crate::{Address, Inst, Kernel, Op, Operand, Storage, Type};

/// The type of the first access to each value of an array, by its first byte.
type Cells = BTreeMap<u64, Type>;

/// Returns whether it promoted anything.
pub(super) fn run(kernel: &mut Kernel) -> bool {
    let mut homes = BTreeMap::new();
    for (array, cells) in find_cells(kernel).into_iter().enumerate() {
        for (byte, ty) in cells.into_iter().flatten() {
            homes.insert((array, byte), new_register(&mut kernel.registers, ty));
        }
    }
    if homes.is_empty() {
        return false;
    }
    let registers = &kernel.registers;
    for block in &mut kernel.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let start =
                inst.op.address().and_then(|at| Some((at.array.0 as usize, at.constant_byte()?)));
            let Some((array, start)) = start.filter(|start| homes.contains_key(start)) else {
                block.insts.push(inst);
                continue;
            };
            for (lane, value) in values(&inst.op).into_iter().enumerate() {
                let ty = value.ty(registers);
                let home = homes[&(array, start + lane as u64 * u64::from(ty.size()))];
                let (dst, src) = match inst.op.results().get(lane) {
                    Some(&dst) => (dst, home.into()),
                    None => (home, value),
                };
                let same = registers[home.0 as usize] == ty;
                let op = if same { Op::Move { dst, src } } else { Op::Bitcast { dst, src } };
                block.insts.push(Inst { op, site: inst.site });
            }
        }
    }
    true
}

/// The cells of each array that can be promoted.
fn find_cells(kernel: &Kernel) -> Vec<Option<Cells>> {
    let mut arrays = vec![Some(Cells::new()); kernel.arrays.len()];
    for inst in kernel.insts() {
        if let Some(at) = inst.op.address()
            && let Some(cells) = &mut arrays[at.array.0 as usize]
            && record(kernel, &inst.op, at, cells).is_none()
        {
            arrays[at.array.0 as usize] = None;
        }
    }
    arrays.into_iter().map(|cells| cells.filter(are_disjoint)).collect()
}

/// Gives `None` if the access keeps its array in memory. A bad one does, to be reported.
fn record(kernel: &Kernel, op: &Op, at: &Address, cells: &mut Cells) -> Option<()> {
    let Storage::Local { bytes } = kernel.array(at.array).storage else { return None };
    let values = values(op);
    let ty = kernel.type_of(*values.first()?);
    let width = u64::from(ty.size()) * values.len() as u64;
    let start = at.constant_byte().filter(|start| start.is_multiple_of(width))?;
    let end = start.checked_add(width).filter(|&end| end <= bytes)?;
    let mut starts = (start..end).step_by(ty.size() as usize);
    starts.all(|byte| cells.entry(byte).or_insert(ty).size() == ty.size()).then_some(())
}

fn are_disjoint(cells: &Cells) -> bool {
    let ends = cells.iter().map(|(start, ty)| start + u64::from(ty.size()));
    ends.zip(cells.keys().skip(1)).all(|(end, &next)| end <= next)
}

/// What a plain access loads or stores.
fn values(op: &Op) -> SmallVec<[Operand; 4]> {
    match op {
        Op::Store { values, .. } => SmallVec::from_slice(values),
        _ => op.results().iter().map(|&reg| reg.into()).collect(),
    }
}
