//! Drops the registers and the fixed-size arrays that the code does not mention.

use super::new_register;
use crate::{ArrayId, Kernel, Storage};

pub(super) fn run(kernel: &mut Kernel) {
    let types = std::mem::take(&mut kernel.registers);
    let mut names = vec![None; types.len()];
    for block in &mut kernel.blocks {
        block.rename(|reg| {
            let ty = types[reg.0 as usize];
            *names[reg.0 as usize].get_or_insert_with(|| new_register(&mut kernel.registers, ty))
        });
    }

    let mut used = vec![false; kernel.arrays.len()];
    for at in kernel.insts().filter_map(|inst| inst.op.address()) {
        used[at.array.0 as usize] = true;
    }
    let mut ids = Vec::new();
    for (array, used) in std::mem::take(&mut kernel.arrays).into_iter().zip(used) {
        ids.push(ArrayId(kernel.arrays.len() as u32));
        // What the launch supplies is part of the kernel's interface.
        if used || matches!(array.storage, Storage::Global { .. } | Storage::DynamicShared) {
            kernel.arrays.push(array);
        }
    }
    let insts = kernel.blocks.iter_mut().flat_map(|block| &mut block.insts);
    for at in insts.filter_map(|inst| inst.op.address_mut()) {
        at.array = ids[at.array.0 as usize];
    }
}
