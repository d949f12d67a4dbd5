//! Threads share a device's streams, replay recordings on them and fault, each against a model.

use std::thread;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe::{Error, Fault, PinnedVec, Recording, Result, Stream, prelude::*};

use crate::{devices, is_long, queued::Queued};

const THREADS: u32 = 8;
const LEN: usize = 600;

/// Faults at `stride[0]`, if that is past the table.
#[kernel]
fn mix(t: Thread, values: &mut [u32], table: &[u32], stride: &[u32]) {
    let i = t.global_index();
    if i < values.len() {
        values[i] = values[i] * 3 + table[stride[0] as usize];
    }
}

struct Worker<'a> {
    /// The index that this thread's faults have.
    bad: u32,
    table: &'a DeviceVec<u32>,
    values: DeviceVec<u32>,
    stride: DeviceVec<u32>,
    host: PinnedVec<u32>,
    /// Mixes, and takes running sums.
    recording: Recording,
    model: Vec<u32>,
    host_model: Vec<u32>,
}

impl<'a> Worker<'a> {
    fn new(number: u32, table: &'a DeviceVec<u32>) -> Result<Self> {
        let device = table.device();
        let (mut values, stride, host) =
            (device.zeros(LEN)?, device.zeros(1)?, device.pinned(LEN)?);
        let recording = device.record(|| {
            mix(&mut values, table, &stride).launch(device, Grid::covering(LEN, 64))?;
            let sums = values.inclusive_scan(Sum)?;
            values.copy_from(sums.slice(..))
        })?;
        let (model, host_model) = (vec![0; LEN], vec![0; LEN]);
        Ok(Self { bad: 1000 + number, table, values, stride, host, recording, model, host_model })
    }

    fn replay(&mut self, stride: u32) -> Result<()> {
        self.stride.fill(stride)?;
        self.recording.replay((&mut self.values, self.table, &self.stride))
    }

    fn step(&mut self, random: &mut SmallRng, streams: &[Stream]) -> Result<()> {
        let (x, start) = (random.random_range(0..256), random.random_range(0..LEN));
        let (part, device) = (start..random.random_range(start..=LEN), self.table.device());
        let [stream, other] = [(); 2].map(|()| &streams[random.random_range(0..streams.len())]);
        match random.random_range(0..10) {
            0 | 1 => {
                stream.run(|| self.replay(x))?;
                self.model.iter_mut().fold(0, |sum: u32, it| {
                    *it = sum.wrapping_add(it.wrapping_mul(3).wrapping_add(x));
                    *it
                });
            }
            2 | 3 => {
                stream.run(|| self.values.slice_mut(part.clone()).update(|it| it ^ x))?;
                self.model[part].iter_mut().for_each(|it| *it ^= x);
            }
            4 => {
                stream.run(|| {
                    self.host.download_from(part.clone(), self.values.slice(part.clone()))
                })?;
                self.host_model[part.clone()].copy_from_slice(&self.model[part]);
            }
            5 => {
                stream.run(|| {
                    self.host.upload_to(..part.len(), self.values.slice_mut(part.clone()))
                })?;
                self.model[part.clone()].copy_from_slice(&self.host_model[..part.len()]);
            }
            6 => {
                assert_eq!(self.host.read(part.clone())?, &self.host_model[part]);
                (self.host.write(start..=start)?[0], self.host_model[start]) = (x, x);
            }
            7 => {
                let copy = stream.run(|| self.values.try_clone())?;
                other.run(|| self.values.rev_mut().assign(&copy))?;
                self.model.reverse();
            }
            8 if x < 32 => self.fault(stream, other)?,
            8 if x < 36 => device.trim(),
            8 => device.follow(&device.stream()?.run(|| device.event())?)?,
            _ if x < 64 => assert_eq!(self.values.to_vec()?, self.model),
            _ => {}
        }
        Ok(())
    }

    fn fault(&mut self, stream: &Stream, other: &Stream) -> Result<()> {
        // A backend that knows of the fault by then reports it from these calls.
        _ = stream.run(|| self.replay(self.bad)).inspect_err(|it| _ = it.findings());
        _ = other.run(|| self.replay(0)).inspect_err(|it| _ = it.findings());
        stream.run(|| self.host.download_from(.., &self.values))?;
        let error = self.host.read(..).expect_err("bad data was read as good");
        let Some(Fault::IndexOutOfBounds { index, .. }) = error.findings()[0].fault else {
            panic!("{error}");
        };
        assert_eq!(index, self.bad.into(), "another thread's fault");
        self.values.copy_from_host(&self.model)?;
        self.host_model.clone_from(&self.model);
        other.run(|| self.host.download_from(.., &self.values))
    }
}

#[test]
fn threads_mix_streams_replays_and_faults() -> Result<()> {
    let steps = if is_long() { 20_000 } else { 300 };
    for device in devices() {
        let table = device.upload(&Vec::from_iter(0..256))?;
        let work = |number: u32, streams: &[Stream]| {
            let (mut worker, mut random) =
                (Worker::new(number, &table)?, SmallRng::seed_from_u64(number.into()));
            (0..steps).try_for_each(|_| worker.step(&mut random, streams))?;
            assert_eq!(worker.values.to_vec()?, worker.model);
            Ok::<_, Error>(())
        };
        let streams = [device.stream()?, device.stream()?, device.stream()?];
        thread::scope(|scope| {
            let (work, streams) = (&work, &streams);
            (0..THREADS).for_each(|number| _ = scope.spawn(move || work(number, streams).unwrap()));
        });
        device.synchronize()?;
        drop(table);
        assert_eq!(device.usage().live_bytes, 0);
    }
    Ok(())
}

/// The queue runs only what the host waits for, so work that is not done shows that it did not wait.
#[test]
fn the_host_waits_for_no_more_than_it_needs() -> Result<()> {
    let device = Queued::device(usize::MAX);
    let (table, stride) = (device.zeros(1)?, device.zeros(1)?);
    let (mut values, mut host) = (device.zeros(2)?, device.pinned(2)?);
    for turn in 0..500 {
        let before = device.event()?;
        mix(&mut values, &table, &stride).launch(&device, Grid::new(1, 1))?;
        assert!(!device.event()?.is_done()? && (turn == 0 || !before.is_done()?));
    }

    let (first, second) = (device.stream()?, device.stream()?);
    let mut copy = |stream: &Stream, part: std::ops::Range<usize>| {
        stream.run(|| {
            values.slice_mut(part.clone()).fill(0x0102)?;
            host.download_from(part.clone(), values.slice(part)).and(device.event())
        })
    };
    let (unneeded, needed) = (copy(&first, 0..1)?, copy(&second, 1..2)?);
    assert_eq!(host.read(1..)?, [0x0102]);
    assert!(needed.is_done()? && !unneeded.is_done()?);
    Ok(())
}
