//! The arithmetic of imported PTX, as the simulator runs it. `record.py` makes the `.txt` files.

mod recorded;

use std::{mem::MaybeUninit, sync::Arc};

use warpsafe_core::{
    Error, FindingKind, Result,
    backend::{Backend, Dispatch, Region},
};
use warpsafe_ptx_reader::{BufferInfo, Module, Setup};
use warpsafe_simulator::Simulator;

/// The results of `kernel.ptx` with this code in it, for 256 rows a block.
fn run(code: &str, pools: &[u64], blocks: u32) -> Result<Vec<u64>> {
    let text = include_str!("kernel.ptx").replace("FORM", code);
    let module = Module::parse("kernel.ptx", text.as_bytes())?;
    let addresses = [0, 1].map(|number| module.buffer_address(number));
    let mut setup = Setup::new([256, 1, 1]);
    setup.pointers = vec![(0, 0), (8, 1)];
    setup.buffers = addresses.map(|address| BufferInfo::new("data", 8, address)).into();
    let simulator = Simulator::default().try_fixes(false);
    let program = simulator.compile(Arc::new(module.lower(0, &setup)?))?;
    let inputs = Vec::from_iter(pools.iter().flat_map(|value| value.to_le_bytes()));
    let mut results = vec![MaybeUninit::new(0); 8 * 256 * blocks as usize];
    let regions = [inputs.len(), results.len()].map(|bytes| Region {
        buffer: simulator.allocate(bytes).unwrap(),
        offset: 0,
        bytes,
    });
    // SAFETY: each region is as long as its bytes, all of which are initialised, and is not used
    // once it is freed. The simulator checks every access of the kernel.
    let results = unsafe {
        simulator.upload(regions[0], &inputs)?;
        let outcome = program.launch(&Dispatch::new([blocks, 1, 1], &addresses, &regions));
        simulator.download(regions[1], &mut results)?;
        regions.iter().for_each(|region| simulator.free(region.buffer, region.bytes));
        outcome.map(|_| results.assume_init_ref())?
    };
    Ok(results.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect())
}

fn run_on_zeros(code: &str) -> Result<Vec<u64>> {
    run(code, &[0; 3 * 256], 1)
}

#[test]
fn an_undefined_half_spoils_only_its_own_part_of_a_result() {
    for (code, low) in [
        ("mov.b32 y32, x32", 0x3c00),
        ("add.f16x2 y32, x32, x32", 0x4000),
        ("max.s16x2 y32, x32, a32", 0x3c00),
        ("prmt.b32 y32, x32, a32, 0x3201", 0x3c),
        ("bfe.u32 y32, x32, 0, 24", 0x3c00),
        ("bfi.b32 y32, 5, x32, 0, 4", 0x3c05),
        ("shf.l.wrap.b32 y32, a32, x32, 1", 0x7800),
        ("lop3.b32 y32, x32, a32, 1, 0xfe", 0x3c01),
        ("vadd4.u32.u32.u32 y32, x32, x32, a32", 0x7800),
    ] {
        let half = |parts| {
            run_on_zeros(&format!(
                ".shared .b16 unset; ld.shared.b16 y16, [unset]; mov.b32 x32, {{0x3c00, y16}};
                {code}; mov.b32 {parts}, y32"
            ))
        };
        assert_eq!(half("{d16, _}").unwrap()[0], low, "{code}");
        assert_eq!(half("{_, d16}").unwrap_err().findings()[0].kind, FindingKind::UninitRead);
    }
}

#[test]
fn a_division_by_zero_is_a_fault() {
    for code in ["div.u32 d32, a32, b32", "rem.s64 d64, a64, 0"] {
        assert_eq!(run_on_zeros(code).unwrap_err().findings()[0].kind, FindingKind::Fault);
    }
}

#[test]
fn a_form_that_we_lack_is_refused() {
    for code in [
        "add.pred p, q, r",
        "add.sat.u32 d32, a32, b32",
        "mul.wide.u64 d64, a64, b64",
        "mad.lo.u32 d32, a32, b32",
        "shl.f32 d32, a32, 1",
        "setp.ltu.s32 p, a32, b32",
        "fma.rn.oob.f16 d16, a16, b16, c16",
        "min.f32 d32, a32, b32, c32",
        "cvt.rs.f16x2.f32 d32, a32, b32, c32",
        "mov.b32 d32, {a16, b16, c16}",
        "fma.rz.bf16 d16, a16, b16, c16",
        "vadd.u32.u32.u32.sat d32, a32, b32",
        "vadd.s32.s32.s32.min d32, a32, b32, c32",
        "vadd.u32.u32.u32 d32.h1, a32, b32, c32",
        "vmad.u32.u32.u32.shr7 d32, a32, b32, c32",
        "vadd.u32.u32.u32 d32, a32.h2, b32",
    ] {
        assert!(matches!(run_on_zeros(code), Err(Error::Unsupported { .. })), "{code}");
    }
}
