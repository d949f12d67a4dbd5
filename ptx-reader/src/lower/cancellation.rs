//! A scan may get a lane's exclusive sum by subtracting its input from its inclusive sum. In a
//! partial tile that input may be garbage, which cancels, though no rule about bits can see it.

use warpsafe_core::ir::{BinaryOp, Foreign, Kernel, Op, Operand};

/// How many registers of one sum are searched for the term.
const MOST_TERMS: usize = 128;

/// Marks the subtractions of integers that take a term from its sum.
pub(super) fn mark(kernel: &mut Kernel) {
    // For each register, the operands that it is a copy of or a sum of.
    let mut terms = vec![Vec::new(); kernel.registers.len()];
    let mut is_copy = vec![true; kernel.registers.len()];
    for op in kernel.insts().map(|inst| &inst.op) {
        let operands = match *op {
            Op::Move { src, .. } | Op::Bitcast { src, .. } => &[src][..],
            Op::Select { yes: lhs, no: rhs, .. }
            | Op::Binary { op: BinaryOp::Add, lhs, rhs, .. } => &[lhs, rhs],
            _ => &[],
        };
        for result in op.results().iter().map(|reg| reg.0 as usize) {
            is_copy[result] &= operands.len() == 1 && terms[result].is_empty();
            terms[result].extend(operands.iter().filter_map(|it| it.reg()).map(|it| it.0 as usize));
        }
    }
    let has_term = |total: usize, own: usize| {
        let source = |&it: &usize| terms[it].first().copied().filter(|_| is_copy[it]);
        let own = std::iter::successors(Some(own), source).take(MOST_TERMS).last();
        let (mut found, mut next) = (terms[total].clone(), 0);
        while let Some(&term) = found.get(next).filter(|_| found.len() < MOST_TERMS) {
            for &inner in terms[term].iter().take(MOST_TERMS) {
                found.extend((!found.contains(&inner)).then_some(inner));
            }
            next += 1;
        }
        own.is_some_and(|own| found.contains(&own))
    };
    for inst in kernel.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if let Op::Binary {
            dst,
            op: BinaryOp::Sub,
            lhs: Operand::Reg(total),
            rhs: Operand::Reg(own),
        } = inst.op
            && kernel.registers[dst.0 as usize].is_integer()
            && terms[total.0 as usize].len() < MOST_TERMS
            && has_term(total.0 as usize, own.0 as usize)
        {
            inst.op = Foreign::Cancel { dst, total: total.into(), own: own.into() }.into();
        }
    }
}
