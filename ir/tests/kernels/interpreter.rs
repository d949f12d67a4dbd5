//! Runs one thread, to compare a kernel with its optimised self.

use super::fixture::BYTES;
use warpsafe_ir::{passes::optimize, *};

/// Optimises the kernel, with branches flattened and kept, and asserts that it still verifies and
/// does the same. It gives the second.
pub(super) fn optimized(kernel: &Kernel) -> Kernel {
    kernel.verify().unwrap();
    let [_, kept] = [true, false].map(|speculates| {
        let mut result = kernel.clone();
        optimize(&mut result, speculates);
        if speculates {
            warpsafe_ir::passes::take_shortcuts(&mut result);
        }
        result.verify().unwrap();
        for argument in [1, 6] {
            let same = run(kernel, argument) == run(&result, argument);
            assert!(same, "with argument {argument},\n{kernel}\ndiffers from\n{result}");
        }
        result
    });
    kept
}

/// Gives the three buffers and shared memory. Registers and local memory start as zeros.
fn run(kernel: &Kernel, argument: u64) -> Vec<Vec<u8>> {
    let noise = |id| (0..BYTES).map(|byte| (byte * byte / 3 + byte * 37 + id) as u8).collect();
    let mut memory: Vec<Vec<u8>> = (0..4).map(noise).chain([vec![0; BYTES as usize]]).collect();
    let mut registers = vec![0; kernel.registers.len()];
    let read = |registers: &[u64], operand| match operand {
        Operand::Reg(reg) => registers[reg.0 as usize],
        Operand::Const(constant) => constant.bits,
    };
    let mut next = Some(BlockId(0));
    'thread: while let Some(BlockId(id)) = next {
        let block = &kernel.blocks[id as usize];
        for Inst { op, .. } in &block.insts {
            let get = |operand| read(&registers, operand);
            let ty = |operand| kernel.type_of(operand);
            let place = |at: &Address, width: usize| {
                let (id, align) = match kernel.array(at.array).storage {
                    Storage::Global { argument, align, .. } => (argument as usize, align as usize),
                    Storage::Shared { .. } => (3, 16),
                    _ => (4, 16),
                };
                let byte = get(at.index).wrapping_mul(at.stride).wrapping_add_signed(at.offset);
                let byte = byte as usize;
                assert!((align + byte).is_multiple_of(width), "{op:?} is misaligned in\n{kernel}");
                (id, byte..byte + width)
            };
            let results = match *op {
                Op::Argument { .. } => vec![argument],
                Op::Move { src, .. } | Op::Bitcast { src, .. } => vec![get(src)],
                Op::Cast { dst, src } => vec![eval::cast(ty(src), ty(dst.into()), get(src))],
                Op::Binary { op, lhs, rhs, .. } => {
                    vec![eval::binary(op, ty(lhs), get(lhs), get(rhs))]
                }
                Op::Compare { op, lhs, rhs, .. } => {
                    vec![eval::compare(op, ty(lhs), get(lhs), get(rhs)).into()]
                }
                Op::Select { condition, yes, no, .. } => {
                    vec![get(if get(condition) == 1 { yes } else { no })]
                }
                Op::Load { ref dsts, ref at } => {
                    let size = ty(dsts[0].into()).size() as usize;
                    let (id, range) = place(at, size * dsts.len());
                    let number = |b: &[u8]| b.iter().rev().fold(0, |n, &b| n << 8 | u64::from(b));
                    memory[id][range].chunks(size).map(number).collect()
                }
                Op::Store { ref at, ref values } => {
                    let size = ty(values[0]).size() as usize;
                    let (id, range) = place(at, size * values.len());
                    for (bytes, &value) in memory[id][range].chunks_mut(size).zip(values) {
                        bytes.copy_from_slice(&get(value).to_le_bytes()[..size]);
                    }
                    continue;
                }
                Op::Check { ok, .. } if get(ok) == 0 => break 'thread,
                Op::Check { .. } | Op::BlockBarrier | Op::Poll => continue,
                _ => panic!("the tests do not build {op:?}"),
            };
            for (reg, bits) in op.results().iter().zip(results) {
                registers[reg.0 as usize] = bits;
            }
        }
        next = match block.terminator {
            Terminator::Jump(to) => Some(to),
            Terminator::Branch { condition, yes, no } => {
                Some(if read(&registers, condition) == 1 { yes } else { no })
            }
            Terminator::Exit => None,
        };
    }
    memory.truncate(4);
    memory
}
