//! What needs a particular backend or feature: rayon pools, borrowed pages, `ndarray`, and looking
//! at a kernel. The rest is in the conformance suite.

#![cfg(all(feature = "cpu", feature = "simulator"))]

use std::time::Duration;

use warpsafe::{
    AnyBackend, Cpu, Error, FindingKind, Result, Simulator,
    ir::{Kernel, Op},
    prelude::*,
};

fn cpu() -> Device {
    Device::new(AnyBackend::new(Cpu::new().unwrap()))
}

/// rayon's global pool can be built only if nothing has used it, so no other test here may.
fn in_own_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(work)
}

#[test]
fn the_cpu_stays_in_the_callers_pool() -> Result<()> {
    use rayon::prelude::*;

    let (device, len) = (cpu(), 1 << 20);
    let sums: Result<Vec<u64>> = in_own_pool(|| {
        let job = |own: u32| {
            let mut keys = device.upload(&Vec::from_iter((0..len).rev().map(|i| i + own)))?;
            keys.sort()?;
            assert_eq!(keys.to_vec()?[..2], [own, own + 1]);
            keys.sum_as::<u64>()
        };
        (0..6).into_par_iter().map(job).collect()
    });
    let len = u64::from(len);
    assert_eq!(sums?, Vec::from_iter((0..6).map(|own| len * (len - 1) / 2 + own * len)));
    rayon::ThreadPoolBuilder::new().build_global().expect("something used the global pool");
    Ok(())
}

/// One byte too far, or a write to the input, ends the process.
#[cfg(unix)]
#[test]
fn a_borrowed_slice_may_end_at_a_page_that_is_not_there() -> Result<()> {
    const BYTES: usize = 1 << 20;
    const GUARD: usize = 1 << 16;
    let fenced = |protection| {
        let (open, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: the pages are new, and are never unmapped.
        unsafe {
            let all = libc::mmap(std::ptr::null_mut(), BYTES + 2 * GUARD, 0, flags, -1, 0);
            assert_eq!(libc::mprotect(all.add(GUARD), BYTES, open), 0);
            let values = std::slice::from_raw_parts_mut(all.add(GUARD).cast::<u32>(), BYTES / 4);
            (0..)
                .zip(&mut *values)
                .for_each(|(i, value)| *value = 2_654_435_761u32.wrapping_mul(i));
            assert_eq!(libc::mprotect(all.add(GUARD), BYTES, protection), 0);
            values
        }
    };
    let (input, output) = (&*fenced(libc::PROT_READ), fenced(libc::PROT_READ | libc::PROT_WRITE));
    let (device, all) = (cpu(), BYTES / 4);
    let parts = [1, 3, 37, 4099, 100_003].into_iter().flat_map(|len| [0..len, all - len..all]);
    for part in parts {
        let (input, output) = (&input[part.clone()], &mut output[part]);
        let (start, mut sorted) = (output.as_ptr(), input.to_vec());
        sorted.sort();
        let sum = in_own_pool(|| {
            device.with_loans(|loans| {
                let (input, mut output) = (loans.borrow(input)?, loans.borrow_mut(output)?);
                input.inclusive_scan_into(&mut output, Sum)?;
                assert_eq!(output.slice(..).get(sorted.len() - 1)?, input.sum()?);
                copy(input, &mut output).launch(&device, Grid::covering(sorted.len(), 256))?;
                output.sort()?;
                Ok((input.sum()?, output.as_mut_ptr()?.addr()))
            })
        })?;
        assert_eq!(sum, (input.iter().fold(0, |sum, &x| x.wrapping_add(sum)), start.addr()));
        assert!(*output == sorted);
    }
    Ok(())
}

#[kernel]
fn copy(t: Thread, from: &[u32], to: &mut [u32]) {
    let i = t.global_index();
    if i < to.len() {
        t.prefetch(|| (from[i + 1024], from[from.len() / 2]));
        to[i] = from[i];
    }
}

#[test]
fn a_launch_shows_its_ir_and_its_ptx_and_runs_nothing() -> Result<()> {
    let (device, grid) = (cpu(), Grid::new(2, 32));
    let (from, mut to) = (device.upload(&[1; 8])?, device.zeros(8)?);
    let ir = copy(&from, &mut to).ir(&device, grid)?.to_string();
    assert!(ir.starts_with("kernel \"copy\"") && ir.contains("tests/interop.rs:"), "{ir}");
    let ptx = warpsafe::ptx::emit(copy(&from, &mut to), &device, grid, (8, 7))?;
    assert!(ptx.contains(".target sm_86") && ptx.contains("prefetch.global"), "{ptx}");
    // The place that all threads share is not fetched.
    assert!(ptx.lines().all(|it| !it.contains("prefetch") || it.ends_with("+4096];")), "{ptx}");
    assert_eq!((device.usage().compilations, to.to_vec()?), (0, vec![0; 8]));

    let old = warpsafe::ptx::emit(copy(&from, &mut to), &device, grid, (6, 1)).map(drop);
    let empty = copy(&from, &mut to).ir(&device, Grid::new(1, 0)).map(drop);
    assert!([old, empty].iter().all(|it| matches!(it, Err(Error::InvalidOption { .. }))));
    Ok(())
}

#[test]
fn short_loops_and_branches_are_reshaped_except_in_the_simulator() -> Result<()> {
    #[kernel]
    fn fold(t: Thread, values: &mut [u32]) {
        let mut x = values[t.index()];
        for turn in 0..4 {
            if x > turn {
                x -= 3;
            }
        }
        values[t.index()] = x;
    }
    let ir = |device: Device| fold(&mut device.zeros(1)?).ir(&device, Grid::new(1, 1));
    let selects = |ir: &Kernel| ir.insts().filter(|it| matches!(it.op, Op::Select { .. })).count();
    let (reshaped, kept) = (ir(cpu())?, ir(Device::new(AnyBackend::new(Simulator::default())))?);
    assert_eq!(
        (reshaped.blocks.len(), selects(&reshaped), selects(&kept)),
        (1, 4, 0),
        "{reshaped}"
    );
    Ok(())
}

#[test]
fn a_block_checks_and_loads_one_place_once() -> Result<()> {
    #[kernel]
    fn scale(_t: Thread, factor: &[f32], values: &mut [[f32; 4]]) {
        for k in 0..4 {
            values[0][k] *= factor[0];
        }
    }
    let (device, grid) = (cpu(), Grid::new(1, 1));
    let ir = scale(&device.zeros(1)?, &mut device.zeros(1)?).ir(&device, grid)?;
    let checks = ir.insts().filter(|it| matches!(it.op, Op::Check { .. }));
    let of_factor = ir
        .insts()
        .filter_map(|it| it.op.address())
        .filter(|at| ir.array(at.array).name == "factor");
    assert_eq!((checks.count(), of_factor.count()), (2, 1), "{ir}");
    Ok(())
}

#[test]
fn a_timed_launch_runs_once_and_reports_its_fault() -> Result<()> {
    in_own_pool(|| {
        let (device, grid) = (cpu(), Grid::new(1, 32));
        let (from, mut to) = (device.upload(&[1; 8])?, device.zeros(8)?);
        assert!(copy(&from, &mut to).time(&device, grid)? > Duration::ZERO);
        assert_eq!(device.time(|| to.sum())?.0, 8);
        let faulted = copy(from.slice(1..), &mut to).time(&device, grid).unwrap_err();
        assert_eq!(faulted.findings()[0].kind, FindingKind::OutOfBounds);
        Ok(())
    })
}

/// With the log that other backends use, its atomics would join the two fences.
#[test]
fn printing_hides_no_race() {
    #[kernel]
    fn hand_over(t: Thread, data: &mut [u32]) {
        if t.block_index() == 0 {
            data[0] = 1;
        }
        t.fence(Ordering::SeqCst, Scope::Device);
        println!("block {}", t.block_index());
        t.fence(Ordering::SeqCst, Scope::Device);
        if t.block_index() == 1 {
            data[1] = data[0];
        }
    }
    let device = Device::new(AnyBackend::new(Simulator::default().schedules(1)));
    let (mut data, mut text) = (device.zeros(2).unwrap(), String::new());
    let launched =
        in_own_pool(|| hand_over(&mut data).print_to(&mut text).launch(&device, Grid::new(2, 1)));
    assert_eq!(launched.unwrap_err().findings()[0].kind, FindingKind::GlobalRace);
    assert_eq!(text, "block 0\nblock 1\n");
    assert!(device.backend().downcast_ref::<Simulator>().unwrap().take_output().is_empty());
    assert!(device.backend().downcast_ref::<Cpu>().is_none());
}

#[cfg(feature = "ndarray")]
#[test]
fn arrays_of_any_layout_make_the_round_trip() -> Result<()> {
    use warpsafe::ndarray::{Array, Array1, ArrayD, Ix0, IxDyn, arr0, s};

    in_own_pool(|| {
        let device = cpu();
        let cube = Array::from_shape_fn((3, 4, 5), |(i, j, k)| (i * 100 + j * 10 + k) as f32);
        let row = cube.slice(s![0, 0, ..]);
        for view in [
            cube.view().into_dyn(),
            cube.t().into_dyn(),
            cube.slice(s![..;-1, 1..;2, ..3]).into_dyn(),
            cube.slice(s![.., ..0, ..]).into_dyn(),
            row.broadcast((300_000, 5)).unwrap().into_dyn(),
        ] {
            assert!(device.upload_ndarray(&view)?.to_ndarray::<IxDyn>()? == view);
        }
        assert_eq!(device.upload_ndarray(&arr0(7u8))?.to_ndarray::<Ix0>()?, arr0(7));

        let flat: Result<Array1<f32>> = device.upload_ndarray(&cube)?.to_ndarray();
        assert!(matches!(flat, Err(Error::RankMismatch { expected: 1, found: 3, .. })));
        let deep = device.upload_ndarray(&ArrayD::<f32>::zeros(vec![1; 100]));
        assert!(matches!(deep, Err(Error::TooManyDimensions { .. })));
        let vast = device.upload_ndarray(&row.broadcast((1 << 50, 5)).unwrap());
        assert!(matches!(vast, Err(Error::OutOfMemory { .. })));
        Ok(())
    })
}

/// Vectors are copied as bytes, and compute-sanitizer reports each byte that nothing wrote.
#[test]
fn an_element_is_stored_with_zeros_for_its_padding() -> Result<()> {
    #[derive(Clone, Copy, Element)]
    #[repr(C)]
    struct Gaps {
        signed: i8,
        float: f32,
        flag: bool,
        wide: u64,
        first: u8,
        second: i8,
    }

    let (device, mut words) = (cpu(), [u64::MAX; 8]);
    let gaps = Gaps { signed: -1, float: -2.0, flag: true, wide: 3, first: 4, second: -5 };
    // SAFETY: the words are two elements long, and outlive the vector.
    let mut adopted = unsafe { device.adopt(words.as_mut_ptr().cast::<Gaps>(), 2) }?;
    in_own_pool(|| adopted.fill(gaps))?;
    drop(adopted);
    assert_eq!(words[..], [0xc000_0000_0000_00ff, 1, 3, 0xfb04].repeat(2));
    Ok(())
}

#[kernel]
fn shift_some(t: Thread, text: &mut [u8]) {
    let letter = text[t.index()];
    text[t.index()] = if letter >= 97 && letter != 127 { letter - 32 } else { letter };
}

/// A core would have to guess such a branch for each element.
#[test]
fn a_short_choice_on_two_conditions_takes_no_branch() -> Result<()> {
    let device = cpu();
    let ir = shift_some(&mut device.zeros(1)?).ir(&device, Grid::new(1, 1))?;
    assert_eq!(ir.blocks.len(), 1, "{ir}");
    Ok(())
}
