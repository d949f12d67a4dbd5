//! The backend's calls, checked with no GPU against a model of the driver's documented rules.
//!
//! The model's functions take the place of the driver's when this program is linked. It runs no
//! kernel, so it says nothing about them, or about what a real driver does beyond those rules.

#![cfg(feature = "cust")]

mod api;
mod model;
#[macro_use]
#[path = "../sharing/mod.rs"]
mod sharing;

use std::thread;

use model::{Model, on_the_model};
use warpsafe_core::{Device, Error};
use warpsafe_cuda::Cuda;

sharing_tests!(on_the_model);

/// A fill of unequal bytes is a kernel.
#[test]
fn nothing_is_freed_under_queued_work() {
    on_the_model(|| {
        for trims in [false, true] {
            let device = Device::new(Cuda::new().unwrap());
            let mut vector = device.upload(&vec![1u16; 5 << 20]).unwrap();
            vector.fill(0x0102).unwrap();
            drop(vector.try_clone().unwrap());
            if trims {
                device.trim();
            }
            thread::spawn(move || drop((device, vector))).join().unwrap();
        }
    });
}

#[test]
fn a_graph_runs_in_order_with_other_streams_and_outlives_its_replays() {
    on_the_model(|| {
        let device = Device::new(Cuda::new().unwrap());
        let (stream, mut host) = (device.stream().unwrap(), device.pinned::<u16>(3).unwrap());
        let mut vector = device.upload(&[1, 2, 3]).unwrap();
        let work = || {
            device.scratch::<u16>(9)?.fill(0x0102)?;
            vector.slice_mut(2..).fill(0x0707)?;
            host.download_from(.., &vector)
        };
        let mut recording = device.record(work).unwrap();
        for first in 0..100 {
            vector.set(0, first).unwrap();
            stream.run(|| recording.replay((&mut vector, &mut host))).unwrap();
        }
        assert_eq!(host.read(..).unwrap(), [99, 2, 0x0707]);
        stream.run(|| recording.replay((&mut vector, &mut host))).unwrap();
        drop((host, vector, stream, device));
    });
}

#[test]
fn the_pool_makes_room_for_a_kernels_code() {
    on_the_model(|| {
        let device = Device::new(Cuda::new().unwrap());
        let mut vector = device.zeros::<u16>(8).unwrap();
        let large = device.scratch::<u8>(1 << 20).unwrap();
        Model::with(Model::leave_no_room);
        assert!(matches!(vector.fill(0x0102), Err(Error::OutOfMemory { .. })));
        drop(large);
        vector.fill(0x0102).unwrap();
        assert_eq!(device.usage().pooled_bytes, 0);
    });
}

/// 801 leaves the context usable.
#[test]
fn a_sticky_error_is_a_lost_device_from_every_call() {
    on_the_model(|| {
        let device = Device::new(Cuda::new().unwrap());
        let mut vector = device.zeros::<u16>(8).unwrap();
        for status in [214, 700, 702, 710, 714, 715, 716, 717, 718, 719, 801] {
            Model::with(|model| model.status = status);
            for error in
                [device.synchronize().err(), vector.to_vec().err(), vector.fill(0x0102).err()]
            {
                let is_lost = matches!(error, Some(Error::DeviceLost { .. }));
                assert!(error.is_some() && is_lost == (status != 801), "{status}: {error:?}");
            }
            Model::with(|model| model.status = 0);
        }
    });
}
