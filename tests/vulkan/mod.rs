//! The conformance suite on Vulkan, and what only that backend has to do.

use std::{
    env,
    fmt::Display,
    io::{self, Write},
    process::{Command, Stdio},
};

use warpsafe::{Error, Result, prelude::*};
use warpsafe_conformance::group;
use warpsafe_vulkan::{
    Vulkan,
    spirv::{self, Floats, Target},
};

use super::*;

/// What the test needs. Without it the test did not run, or fails if it `must`.
fn needed<T>(found: Result<T, impl Display>, must: bool) -> Option<T> {
    let line = format!(
        "NOT RUN: a test of Vulkan: {}\n",
        match found {
            Ok(found) => return Some(found),
            Err(why) => why,
        }
    );
    assert!(!must, "{line}");
    // The harness would hide `eprintln!`.
    _ = io::stderr().write_all(line.as_bytes());
    None
}

/// Has `$SPIRV_VAL`, or `spirv-val` from the path if there is one, accept a module.
fn validate_spirv(words: &[u32]) {
    let named = env::var_os("SPIRV_VAL");
    let mut command = Command::new(named.as_deref().unwrap_or("spirv-val".as_ref()));
    let started = command.args(["--target-env", "vulkan1.3", "-"]).stdin(Stdio::piped()).spawn();
    let started = started.map_err(|error| format!("it needs spirv-val ({error})"));
    let Some(mut child) = needed(started, named.is_some()) else { return };
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()));
    child.stdin.take().unwrap().write_all(&bytes).unwrap();
    assert!(child.wait().unwrap().success(), "spirv-val refuses the module");
}

/// The device, as one that can do less. It is a driver in software only if `WARPSAFE_BACKEND` is `vulkan`.
fn posing(change: fn(&mut Target)) -> Option<Subject<AnyBackend>> {
    let is_asked_for = env::var("WARPSAFE_BACKEND").as_deref() == Ok("vulkan");
    let found = if is_asked_for { Vulkan::new() } else { Vulkan::in_hardware() };
    let is_software = needed(found, is_asked_for)?.is_software();
    // SAFETY: no test here gives the device anything that it lacks.
    let open = move || Device::new(AnyBackend::new(unsafe { Vulkan::posing(change) }.unwrap()));
    Some(
        if is_software { Subject::emulated(open) } else { Subject::native(open) }
            .compiling_slowly(),
    )
}

language_tests!(posing(|_| ()));
algorithm_tests!(posing(|_| ()));
group!(of_wide_tiles, posing(|_| ()), local_sorts);

// As hardware of 64 lanes has two warps in a subgroup, and most has fewer push constants.
group!(
    in_half_subgroups,
    posing(|it| (it.warp, it.pushed_words) = ((it.warp / 2).max(4), 32)),
    collectives,
    warps
);
// The way and the tiles that NVIDIA's GPUs take. Mesa's software driver runs each block to its end.
group!(
    in_one_pass,
    posing(|it| {
        it.starves_blocks &= !it.is_lavapipe;
        (it.held_bytes, it.is_nvidia) = (usize::MAX, true);
    }),
    look_back
);
// What keeps clear of that driver's faults.
group!(as_for_nvidia, posing(|it| it.is_nvidia = true), data, math, functions);
group!(hiding_values, posing(|it| (it.is_nvidia, it.hides_values) = (true, true)), functions);

#[test]
fn threads_open_and_close_devices_at_once() {
    let work = |own: u32| {
        for _ in 0..3 {
            let Some(device) = posing(|_| ()) else { return };
            let counted = device.counting(own, 2).to_device_vec().unwrap();
            assert_eq!(counted.to_vec().unwrap(), [own, own + 1]);
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|own| _ = scope.spawn(move || work(own))));
}

#[test]
fn a_missing_capability_is_named() -> Result<()> {
    let Some(device) = posing(|it| (it.double, it.wide_atomics) = (None, [false; 2])) else {
        return Ok(());
    };
    let named = |result: Result<()>| match result {
        Err(Error::MissingCapability { capability, .. }) => capability,
        other => panic!("{other:?}"),
    };
    let mut values = device.upload(&[2.5f64, -1.0, 1e-320])?;
    assert_eq!(named(values.sum().map(drop)), "arithmetic on `f64`");
    assert_eq!(named(device.counting(0u32, 9).inclusive_scan(Sum).map(drop)), "64-bit atomics");
    // To move and compare them takes none.
    values.sort()?;
    assert_eq!(values.to_vec()?, [-1.0, 1e-320, 2.5]);
    Ok(())
}

/// Vulkan may take only 65535 blocks along x at once, and 128 bytes of arguments.
#[test]
fn long_grids_and_many_arguments() -> Result<()> {
    #[kernel]
    fn look_up(t: Thread, out: &mut [u64], table: [u64; 99], last: u8) {
        out[t.block_index()] = table[t.block_index() % 99] + last as u64 + t.grid_size() as u64;
    }
    let Some(device) = posing(|it| it.pushed_words = 32) else { return Ok(()) };
    let (mut out, table) = (device.zeros(140_000)?, std::array::from_fn(|i| (i as u64) << 30));
    look_up(&mut out, table, 7).launch(&device, Grid::new((70_000, 2), 1))?;
    assert!(out.to_vec()?.into_iter().eq((0..140_000).map(|i| table[i % 99] + 140_007)));
    Ok(())
}

/// Mesa's software driver cuts it short without a word.
#[test]
fn a_long_loop_is_whole_or_an_error() -> Result<()> {
    let Some(device) = posing(|_| ()) else { return Ok(()) };
    let hash = |turns: u32| (0..turns).fold(1u32, |x, i| x.wrapping_mul(31) ^ i);
    let on_device = |turns| {
        let hash = op!(|turns: u32| (0..turns).fold(1u32, |x, i| x.wrapping_mul(31) ^ i));
        device.upload(&[turns])?.map(hash).to_device_vec()?.get(0)
    };
    match on_device(1_000_000) {
        Ok(found) => assert_eq!(found, hash(1_000_000)),
        Err(error) => assert!(error.to_string().contains("after 65535 turns"), "{error}"),
    }
    assert_eq!(on_device(60_000)?, hash(60_000));
    Ok(())
}

/// The validation layers see only what the device at hand gets.
#[cfg(feature = "simulator")]
#[test]
fn code_for_other_devices_is_valid() -> Result<()> {
    let floats =
        Floats { keeps_subnormals: true, keeps_specials: true, rounds_to_even: true, fuses: true };
    for subgroup in [32, 64, 128] {
        let (mut target, simulator) = (Target::new("", subgroup), warpsafe::Simulator::default());
        (target.single, target.double, target.wide_atomics) = (floats, Some(floats), [true; 2]);
        (target.starves_blocks, target.is_nvidia, target.has_clock) =
            (subgroup > 32, subgroup == 32, true);
        let mut backend = watched::Watched::new(simulator);
        backend.capabilities = target.capabilities();
        backend.capabilities.limits.shared_bytes = 48 << 10;
        backend.edit =
            Box::new(move |kernel| validate_spirv(&spirv::emit(kernel, &target).unwrap().words));
        let device = backend.device();
        let roots = device
            .counting(0u32, 5000)
            .rev()
            .map(op!(|i| (i as f64).mul_add(i as f64, 0.0).sqrt()));
        let mut keys = roots.to_device_vec()?;
        keys.sort()?;
        assert_eq!(keys.inclusive_scan(Sum)?.max()?, Some(12_497_500.0));
    }
    Ok(())
}
