//! A misaligned access. The kernel language cannot make one, so these kernels are written as IR.

use std::sync::Arc;

use warpsafe::{backend::Dispatch, ir::*};

use super::*;

/// Has one thread write a word at a byte of a shared array, as the caller's line would.
#[track_caller]
fn write_word_at(device: &Device<Simulator>, byte: i64) -> Result<()> {
    let line = std::panic::Location::caller().line();
    let (site, zero) = (SiteId(0), Operand::constant(Type::U32, 0));
    let at = Address { array: ArrayId(0), index: zero, stride: 1, offset: byte };
    let insts = vec![Inst { op: Op::Store { at, values: [zero].into() }, site }];
    let storage = Storage::Shared { bytes: 16 };
    let mut kernel = Kernel::new("write_header", [1; 3]);
    kernel.arrays.push(Array { name: "packet".into(), element_size: 1, storage });
    kernel.blocks.push(Block { insts, terminator: Terminator::Exit, site });
    kernel.sites.push(Site { file: file!().into(), line, column: 1, caller: None });
    let program = device.backend().compile(Arc::new(kernel))?;
    // SAFETY: the simulator checks every access.
    unsafe { program.launch(&Dispatch::new([1; 3], &[], &[])) }.map(drop)
}

fn write_header(device: &Device<Simulator>) -> Result<()> {
    write_word_at(device, 2) // site
}

#[test]
fn a_word_follows_a_two_byte_tag() {
    let fixed = |device: &Device<Simulator>| write_word_at(device, 4);
    let report = check(FindingKind::Misaligned, (file!(), line!()), write_header, fixed);
    snapshot("a_word_follows_a_two_byte_tag", &report);
}
