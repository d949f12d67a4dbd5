//! NVIDIA's assembler accepts every kernel of the library, traced as for a GPU.
//!
//! It runs `$PTXAS`, or `ptxas` from the path. Without one, each test says that it did not run, or
//! fails if `WARPSAFE_REQUIRE_PTXAS` is set.

#![cfg(feature = "simulator")]

mod watched;

use std::{
    path::Path,
    sync::{Arc, Mutex},
    thread,
};

use warpsafe::{
    Result, Simulator,
    backend::{Dispatch, Outcome, Program},
    ir::Kernel,
    prelude::*,
};
use warpsafe_cuda::ptx::{Target, capabilities, emit};
use watched::Watched;

/// Enough for the large tiles.
const LONG: usize = 20_000;

/// The source of a kernel that failed stays in its file.
fn assemble(kernel: &Kernel, test: &str) {
    let target = *Target::ALL.last().unwrap();
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{test}.ptx"));
    warpsafe_test_tools::assemble(&source, &emit(kernel, target).unwrap().text, target.sm());
}

/// Assembles each kernel that `work` launches.
fn assemble_all(work: fn(&Device) -> Result<()>) {
    let mut gpu = Watched::new(Simulator::default());
    gpu.capabilities = capabilities("simulator");
    gpu.edit = Box::new(|kernel| assemble(kernel, thread::current().name().unwrap()));
    let device = gpu.device();
    work(&device).and_then(|()| device.synchronize()).unwrap();
    assert!(device.usage().compilations > 0);
}

#[kernel]
fn collectives<T: Number>(t: Thread, values: &mut [T]) {
    let value = warp::sum(t, values[t.index()]);
    let value = warp::exclusive_scan(t, warp::inclusive_scan(t, value, Max), T::ONE, Sum);
    let value = block::exclusive_scan(t, block::inclusive_scan(t, value, Min), T::ONE, Product);
    values[t.index()] = block::sum(t, value);
}

fn of_numbers<T: Number>(device: &Device) -> Result<()> {
    let (mut keys, mut values) = (device.zeros::<T>(100)?, device.zeros::<u32>(100)?);
    keys.fill(T::ONE)?;
    keys.sum()?;
    keys.inclusive_scan(Sum)?;
    keys.exclusive_scan(T::ONE, Max)?;
    keys.map(|x| x * x).to_device_vec()?;
    keys.filter(op!(|x| x > T::ZERO))?;
    keys.sort()?;
    keys.sort_by_key_descending(&mut values)?;
    device.counting(T::ZERO, LONG).to_device_vec()?.sort()?;
    collectives(&mut keys).launch(device, Grid::new(1, 100))
}

fn of_elements<T: Element>(device: &Device, value: T) -> Result<()> {
    let (mut keys, mut values) = (device.zeros::<u32>(100)?, device.zeros::<T>(100)?);
    values.fill(value)?;
    values.reduce(value, |_, last| last)?;
    values.inclusive_scan(|first, _| first)?;
    values.exclusive_scan(value, |_, last| last)?;
    keys.sort_by_key(&mut values)?;
    device.counting(0u8, LONG).to_device_vec()?.sort_by_key(device.zeros::<T>(LONG)?)
}

macro_rules! numbers {
    ($($name:ident: $number:ty),*) => {$(
        #[test]
        fn $name() {
            assemble_all(of_numbers::<$number>);
        }
    )*};
}

// `usize` and `isize` give the same IR as `u64` and `i64`.
numbers!(of_u8: u8, of_u16: u16, of_u32: u32, of_u64: u64, of_f32: f32);
numbers!(of_i8: i8, of_i16: i16, of_i32: i32, of_i64: i64, of_f64: f64);

#[test]
fn of_views() {
    assemble_all(|device| {
        let (mut keys, mut list) =
            (device.zeros::<u32>(100)?, AppendVec::with_capacity(device, 100)?);
        keys.step_by_mut(2).update(|x| x + 1)?;
        keys.sort_by(op!(|a, b| a < b))?;
        let mut long = device.counting(0u32, LONG).to_device_vec()?;
        long.sort_by(op!(|a, b| a > b))?;
        long.filter(op!(|x| x > 0))?.inclusive_scan(Sum)?.sum()?;
        keys.chunks(7).sorted()?;
        keys.chunks(50).sorted()?;
        keys.histogram(10)?;
        keys.histogram(10_000)?;
        keys.partition(op!(|x| x > 0))?;
        keys.run_lengths()?;
        keys.chunks(7).sum()?;
        let zeros = Tensor::new(device.zeros::<u32>(100)?, &[10, 10])?.transpose(0, 1)?;
        for reduction in [Reduction::Max, Reduction::Mean] {
            zeros.scatter_reduced(0, &zeros, &zeros, reduction)?;
        }
        keys.for_each(list.pusher())
    });
}

#[test]
fn of_narrow_elements() {
    assemble_all(|device| of_elements(device, true).and(of_elements(device, [1u8, 2, 3])));
}

#[test]
fn of_wide_elements() {
    assemble_all(|device| of_elements(device, (true, 2.0f64)).and(of_elements(device, [1u64; 9])));
}

#[test]
fn of_slices_at_odd_offsets() {
    assemble_all(|device| {
        let mut keys = device.zeros::<u32>(100)?;
        keys.slice(1..).sum()?;
        keys.slice(1..).inclusive_scan(Sum)?;
        keys.slice_mut(1..).sort_descending()
    });
}

/// A program that notes its kernel and its dynamic shared memory at each launch.
struct Noted(Arc<Kernel>, Box<dyn Program>);

static LAUNCHED: Mutex<Vec<(Arc<Kernel>, u32)>> = Mutex::new(Vec::new());

impl Program for Noted {
    fn resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64> {
        self.1.resident_blocks(dynamic_shared_bytes)
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        LAUNCHED.lock().unwrap().push((self.0.clone(), dispatch.dynamic_shared_bytes));
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.1.launch(dispatch) }
    }
}

/// ptxas keeps a kernel's registers to what its two blocks may have, so shared memory decides.
#[test]
fn a_sort_keeps_sixteen_warps_on_a_multiprocessor_of_a_smaller_gpu() -> Result<()> {
    // The KiB of shared memory for a block, and those that are set aside beside them.
    for (sms, kibibytes, reserved) in [(&[75][..], 64, 0), (&[86, 89, 120], 99, 1)] {
        let mut gpu = Watched::new(Simulator::default());
        gpu.capabilities = capabilities("simulator");
        gpu.capabilities.limits.shared_bytes = kibibytes << 10;
        gpu.compile = |inner, kernel| Ok(Box::new(Noted(kernel.clone(), inner.compile(kernel)?)));
        let device = gpu.device();
        let shuffled = device.generate(LONG, op!(|i| (i * 7919 % LONG) as u32));
        let [mut keys, mut values, mut alone] =
            [(); 3].map(|()| (&shuffled).to_device_vec().unwrap());
        let mut long = (&shuffled).map(|it| it.cast::<u64>()).to_device_vec()?;
        keys.sort_by_key(&mut values).and(alone.sort()).and(long.sort())?;
        assert!(
            [keys, values, alone].iter().all(|it| it
                .to_vec()
                .unwrap()
                .into_iter()
                .eq(0..LONG as u32))
        );
        assert!(long.to_vec()?.into_iter().eq(0..LONG as u64));

        let mut passes = std::mem::take(&mut *LAUNCHED.lock().unwrap());
        passes.retain(|it| it.0.name == "sort_pass");
        passes.dedup_by_key(|it| Arc::as_ptr(&it.0));
        assert!(passes.len() >= 3);
        for (number, (kernel, dynamic)) in passes.into_iter().enumerate() {
            let each = kernel.shared_layout().static_bytes as u32 + dynamic + (reserved << 10);
            let blocks = (((kibibytes + reserved) << 10) / each).min(kernel.occupancy);
            assert!(
                blocks * kernel.threads() >= 512,
                "{blocks} blocks of {} threads",
                kernel.threads()
            );
            let sm = sms[number % sms.len()];
            let ptx = emit(&kernel, Target::new(sm / 10, sm % 10).unwrap())?;
            let source =
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sort_{number}_{sm}.ptx"));
            warpsafe_test_tools::assemble(&source, &ptx.text, sm);
        }
    }
    Ok(())
}
