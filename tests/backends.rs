//! The conformance suite on each backend. All of them are `AnyBackend` here, so that the suite is
//! compiled once.

#![cfg(any(feature = "cpu", feature = "simulator", feature = "gpu"))]

#[cfg(feature = "cpu")]
mod queued;
#[cfg(feature = "simulator")]
mod round_trip;
mod vulkan;
#[cfg(feature = "cpu")]
mod waits;
#[cfg(feature = "simulator")]
mod watched;

use warpsafe::{AnyBackend, Device};
use warpsafe_conformance::{Subject, algorithm_tests, language_tests};

#[cfg(feature = "cpu")]
mod cpu {
    use super::*;

    fn cpu() -> Option<Subject<AnyBackend>> {
        Some(Subject::native(|| Device::new(AnyBackend::new(warpsafe::Cpu::new().unwrap()))))
    }

    language_tests!(cpu());
    algorithm_tests!(cpu());

    warpsafe_conformance::group!(of_deep_tiles, cpu(), digits);

    // Only these depend on when work runs.
    warpsafe_conformance::group!(
        behind_a_queue,
        Some(Subject::native(|| queued::Queued::device(usize::MAX))),
        failures,
        faults,
        hints,
        loans,
        printing,
        replays,
        streams,
        vectors
    );
    warpsafe_conformance::group!(
        behind_one_queue,
        Some(Subject::native(|| queued::Queued::with(usize::MAX, false))),
        faults,
        replays,
        streams
    );
}

#[cfg(feature = "simulator")]
mod simulator {
    use warpsafe::Simulator;

    use super::*;

    fn wide() -> Option<Subject<AnyBackend>> {
        Some(Subject::simulated(|| Device::new(AnyBackend::new(Simulator::default()))))
    }

    language_tests!(wide());
    algorithm_tests!(Some(Subject::simulated(
        || watched::Watched::new(Simulator::default()).device()
    )));
}

#[cfg(feature = "simulator")]
mod emitted_ptx {
    use super::*;

    language_tests!(Some(Subject::simulated(round_trip::device)));
    algorithm_tests!(Some(Subject::simulated(round_trip::device)));
    warpsafe_conformance::group!(
        of_wide_tiles,
        Some(Subject::simulated(round_trip::device)),
        local_sorts
    );
}

/// Only the algorithms depend on the shape of a tile.
#[cfg(feature = "simulator")]
mod simulator_deep {
    use warpsafe::{Simulator, backend::TileShape};

    use super::{watched::Watched, *};

    fn deep() -> Device {
        Watched::new(Simulator::default().tile_shape(TileShape::Deep)).device()
    }

    #[test]
    fn presents_the_deep_shape() {
        assert_eq!(deep().capabilities().tile_shape, TileShape::Deep);
    }

    algorithm_tests!(Some(Subject::simulated(deep)));
    warpsafe_conformance::group!(of_deep_tiles, Some(Subject::simulated(deep)), digits);
}

/// Devices that Vulkan allows: narrow warps, little shared memory, and blocks that starve.
#[cfg(feature = "simulator")]
mod simulator_small {
    use warpsafe::{FindingKind, Ordering::Relaxed, Simulator, backend::TileShape, prelude::*};
    use warpsafe_conformance::group;

    use super::{watched::Watched, *};

    fn small(lanes: u32, starves: bool, shared_bytes: u32) -> Option<Subject<AnyBackend>> {
        Some(Subject::simulated(move || {
            let simulator = Simulator::default().warp_size(lanes).starve_blocks(starves);
            let mut small = Watched::new(simulator.resident_blocks(3));
            small.capabilities.limits.shared_bytes = shared_bytes;
            small.device()
        }))
    }

    group!(
        of_4_lanes,
        small(4, true, 16 << 10),
        collectives,
        float_scans,
        look_back,
        queries,
        runs,
        scatters,
        sets,
        warps
    );
    group!(of_8_lanes, small(8, false, 32 << 10), collectives, look_back, warps);
    group!(of_16_lanes, small(16, true, 32 << 10), collectives, elements, fragments, warps);
    group!(
        deep,
        Some(Subject::simulated(|| {
            Watched::new(Simulator::default().tile_shape(TileShape::Deep).starve_blocks(true))
                .device()
        })),
        look_back
    );
    group!(of_64_lanes, small(64, true, 32 << 10), look_back);

    #[test]
    fn a_block_that_waits_for_an_earlier_one_starves_it() -> warpsafe::Result<()> {
        #[kernel]
        fn relay(t: Thread, state: &[Atomic<u32>]) {
            let ticket = state[0].fetch_add(1, Relaxed);
            while state[1].load(Relaxed) != ticket {}
            for _ in 0..10_000 {
                t.sleep(1);
            }
            state[1].store(ticket + 1, Relaxed);
        }
        let run = |starves| {
            let device = Device::new(Simulator::default().starve_blocks(starves));
            relay(&mut device.zeros(2)?).launch(&device, Grid::new(3, 1))
        };
        let error = run(true).unwrap_err();
        assert_eq!(error.findings()[0].kind, FindingKind::Deadlock, "{error}");
        run(false)
    }

    /// Behind a queue, its blocks wait for those that check the indices.
    #[test]
    fn a_scatter_waits_for_every_check() -> warpsafe::Result<()> {
        for (starves, wrong) in [false, true].into_iter().flat_map(|it| [(it, 0), (it, 9000)]) {
            let simulator = Simulator::default().starve_blocks(starves).resident_blocks(3);
            let mut queued = Watched::new(simulator.schedules(3));
            queued.capabilities.queues = true;
            let device = queued.device();
            let (mut values, mut indices) = (device.zeros(9001)?, Vec::from_iter(0..9001u32));
            values.scatter(&device.upload(&indices)?, device.counting(0, 9001))?;
            indices[wrong] = 9001;
            let refused = values.scatter(&device.upload(&indices)?, device.constant(7, 9001));
            assert!(matches!(refused, Err(warpsafe::Error::IndexOutOfBounds { index: 9001, .. })));
            assert!(values.to_vec()?.into_iter().eq(0..9001u32));
        }
        Ok(())
    }

    /// So the tests above would fail, if the library took such a device for one that lets all go on.
    #[test]
    fn a_look_back_starves_too() {
        let mut posing = Watched::new(Simulator::default().starve_blocks(true));
        posing.capabilities.starves_blocks = false;
        let error = posing.device().counting(0u32, 30_000).inclusive_scan(Sum).unwrap_err();
        assert_eq!(error.findings()[0].kind, FindingKind::Deadlock, "{error}");
    }
}

/// The smallest GPUs have 64 KiB for a block.
#[cfg(feature = "simulator")]
#[test]
fn tiles_shrink_to_fit_shared_memory() -> warpsafe::Result<()> {
    use warpsafe::prelude::*;

    let mut small = watched::Watched::new(warpsafe::Simulator::default());
    small.capabilities.limits.shared_bytes = 64 << 10;
    let (device, len) = (small.device(), 20_000);
    let rising = device.counting(0u32, len).to_device_vec()?;
    let [mut keys, mut values, mut merged] =
        [(); 3].map(|()| rising.rev().to_device_vec().unwrap());
    keys.sort_by_key(&mut values)?;
    merged.sort_by(op!(|a, b| a < b))?;
    let (_, totals) = keys.reduce_by_key(&values, Sum)?;
    assert!(merged.equal(&rising)? && totals.filter(op!(|x| x < 50_000))?.equal(&rising)?);

    let mut large = device.upload(&[3, 1, 2, 1, 0].map(|x| [x as u64; 250]))?;
    large.sort_by(op!(|a, b| a[0] < b[0]))?;
    assert_eq!(large.to_vec()?, [0, 1, 1, 2, 3].map(|x| [x; 250]));
    let firsts = large.map(op!(|x| [x[0]; 64])).chunks(2).reduce([9; 64], |_, last| last)?;
    assert_eq!(firsts.to_vec()?, [1, 2, 3].map(|x| [x; 64]));
    Ok(())
}

/// The library's kernels get one schedule unless they are asked for more, as they are here.
#[cfg(feature = "simulator")]
mod simulator_schedules {
    use warpsafe::{
        Severity, Simulator,
        backend::TileShape::{self, Deep, Wide},
        prelude::*,
    };
    use warpsafe_conformance::schedule_tests;

    use super::{watched::Watched, *};

    /// Ascending, descending and two random schedules. The residents decide whose result is checked.
    fn open(shape: TileShape, resident: u32) -> Device {
        let simulator = Simulator::default().tile_shape(shape).resident_blocks(resident);
        let simulator = simulator.schedules(4).keep_schedule(resident % 4);
        Watched::new(simulator.seed(resident.into())).device()
    }

    schedule_tests!(wide_1_resident, Some(Subject::simulated(|| open(Wide, 1))));
    schedule_tests!(wide_2_resident, Some(Subject::simulated(|| open(Wide, 2))));
    schedule_tests!(wide_7_resident, Some(Subject::simulated(|| open(Wide, 7))));
    warpsafe_conformance::group!(
        of_wide_tiles,
        Some(Subject::simulated(|| open(Wide, 7))),
        local_sorts
    );
    schedule_tests!(deep_1_resident, Some(Subject::simulated(|| open(Deep, 1))));
    schedule_tests!(deep_2_resident, Some(Subject::simulated(|| open(Deep, 2))));
    schedule_tests!(deep_7_resident, Some(Subject::simulated(|| open(Deep, 7))));

    #[test]
    fn a_warning_fails_these_tests() -> warpsafe::Result<()> {
        #[kernel]
        fn write_alike(_t: Thread, flag: &mut [u32]) {
            flag[0] = 1;
        }
        let device = open(Wide, 1);
        let mut flag = device.zeros::<u32>(1)?;
        write_alike(&mut flag).launch(&device, Grid::new(1, 2))?;
        assert_eq!(flag.to_vec().unwrap_err().findings()[0].severity, Severity::Warning);
        Ok(())
    }
}

/// Without a GPU each test says that it did not run, or fails if `WARPSAFE_BACKEND` is `cuda`.
#[cfg(feature = "gpu")]
mod cuda {
    use warpsafe::Cuda;

    use super::*;

    fn gpu() -> Option<Subject<AnyBackend>> {
        warpsafe_test_tools::gpu(Cuda::new())?;
        let open = || Device::new(AnyBackend::new(Cuda::new().unwrap()));
        // Under `warpsafe run`, the driver is a stand-in.
        let is_stand_in = open().capabilities().name.contains("warpsafe simulator");
        Some(if is_stand_in { Subject::emulated(open) } else { Subject::native(open) })
    }

    language_tests!(gpu());
    algorithm_tests!(gpu());
    warpsafe_conformance::group!(of_wide_tiles, gpu(), local_sorts);
}
