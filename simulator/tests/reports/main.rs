//! The simulator as its users meet it: kernels in Rust, and the reports about them.

// The macros expand to paths under `::warpsafe`.
extern crate warpsafe_core as warpsafe;

mod corpus;
mod options;
mod processes;
mod text;

use warpsafe::{Error, Report, Result, prelude::*};
use warpsafe_simulator::Simulator;

trait Inputs {
    /// The numbers from 0 up.
    fn iota(&self, len: u32) -> DeviceVec<u32, Simulator>;
}

impl Inputs for Device<Simulator> {
    fn iota(&self, len: u32) -> DeviceVec<u32, Simulator> {
        self.upload(&Vec::from_iter(0..len)).unwrap()
    }
}

#[track_caller]
fn report_of(launched: Result<()>) -> Report {
    match launched {
        Err(Error::Kernel(report)) => report,
        other => panic!("expected findings, but got {other:?}"),
    }
}

/// Swaps neighbours with no barrier.
#[kernel]
fn racy(t: Thread, data: &mut [u32]) {
    let other = data[t.index() ^ 1];
    data[t.index()] = other;
}

/// The line of the write in [`racy`].
const RACY_WRITE: u32 = line!() - 4;

/// Has every thread write the same value, which is a warning.
#[kernel]
fn all_set(_t: Thread, flag: &mut [u32]) {
    flag[0] = 1;
}

/// Has a barrier and two accesses that only a large `limit` reaches.
#[kernel]
fn guarded(t: Thread, data: &mut [u32], limit: u32) {
    data[t.index()] = limit;
    if limit > 100 {
        t.sync_block();
        data[t.index()] = 0;
    }
}

#[device_fn]
fn write_first(t: Thread, data: &mut [u32]) {
    data[0] = t.index() as u32;
}

/// The line of the write in [`write_first`].
const HELPER_WRITE: u32 = line!() - 4;
