//! Computes a value straight into the variable that it is moved to.
//!
//! `t = add x, 1; x = move t` becomes `x = add x, 1`. Positions count instructions and terminators
//! through the whole kernel, from 1.

use crate::{Kernel, Op, Operand, Reg, analysis::Definitions};

pub(super) fn run(kernel: &mut Kernel) {
    let definitions = Definitions::new(kernel);
    let count = kernel.registers.len();
    let (last_read, next_write) = look_ahead(kernel);
    let mut names: Vec<_> = (0..count as u32).map(Reg).collect();
    // Where an instruction with one result wrote each register, unless it is renamed already.
    let mut written_at = vec![0; count];
    // The last position at which each register's present value matters.
    let mut busy_until = vec![0; count];
    let mut start = 1;
    for block in &mut kernel.blocks {
        let end = start + block.insts.len();
        for (position, inst) in (start..).zip(&block.insts) {
            if let Op::Move { dst, src: Operand::Reg(src) } = inst.op
                && definitions.is_stable(src)
                && !definitions.is_stable(dst)
            {
                let (variable, temporary) = (dst.0 as usize, src.0 as usize);
                if written_at[temporary] >= start.max(busy_until[variable])
                    && last_read[temporary] <= end.min(next_write[position])
                {
                    names[temporary] = dst;
                    written_at[temporary] = 0;
                    busy_until[variable] = last_read[temporary];
                }
            }
            inst.op.visit_registers(|Reg(reg), _| {
                busy_until[reg as usize] = position.max(busy_until[reg as usize]);
            });
            if let [dst] = inst.op.results() {
                written_at[dst.0 as usize] = position;
            }
        }
        block.rename(|reg| names[reg.0 as usize]);
        block.insts.retain(|inst| !matches!(inst.op, Op::Move { dst, src } if src == dst.into()));
        start = end + 1;
    }
}

/// The last read of each register, and for each position the next write of its result.
fn look_ahead(kernel: &Kernel) -> (Vec<usize>, Vec<usize>) {
    let mut last_read = vec![0; kernel.registers.len()];
    let mut last_write = vec![0; kernel.registers.len()];
    let mut next_write = vec![usize::MAX];
    for block in &kernel.blocks {
        for inst in &block.insts {
            let position = next_write.len();
            next_write.push(usize::MAX);
            inst.op.visit_reads(|reg| last_read[reg.0 as usize] = position);
            for reg in inst.op.results() {
                next_write[std::mem::replace(&mut last_write[reg.0 as usize], position)] = position;
            }
        }
        if let Some(reg) = block.condition() {
            last_read[reg.0 as usize] = next_write.len();
        }
        next_write.push(usize::MAX);
    }
    (last_read, next_write)
}
