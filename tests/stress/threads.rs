//! Sixteen threads share a device, and each keeps a model of its vector on the host.

use std::thread;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe::{Error, Fault, Result, prelude::*};

use crate::{assert_flat, devices, is_long, resident};

const THREADS: u32 = 16;
const ROUNDS: usize = 5;

/// One thread writes out of bounds, at an index that names the host's thread.
#[kernel]
fn spoil(t: Thread, values: &mut [u32], owner: u32) {
    let i = t.global_index();
    values[if i == 0 { 1_000_000 + owner as usize } else { i % values.len() }] = 0xbad;
}

struct Worker<'a> {
    number: u32,
    random: SmallRng,
    /// Every thread reads it.
    table: &'a DeviceVec<u32>,
    vector: DeviceVec<u32>,
    model: Vec<u32>,
    faults: u32,
}

impl Worker<'_> {
    #[track_caller]
    fn assert_own_fault<T>(&self, result: Result<T>) {
        let Err(error) = result else { panic!("bad data was read as good") };
        let Some(Fault::IndexOutOfBounds { index, .. }) = error.findings()[0].fault else {
            panic!("{error}");
        };
        assert_eq!(index, 1_000_000 + u64::from(self.number), "another thread's fault");
    }

    /// Makes one call and those that check it. Any error is wrong, whatever other threads do.
    fn step(&mut self) -> Result<()> {
        let Self { random, vector, model, .. } = self;
        let (table, x) = (self.table, random.random::<u32>());
        let device = table.device();
        match random.random_range(0..12) {
            0 => {
                *model = Vec::from_iter((0..random.random_range(1..1500)).map(|_| random.random()));
                *vector = device.upload(model)?;
            }
            1 => {
                vector.sort()?;
                model.sort();
            }
            2 => assert_eq!(vector.sum()?, model.iter().fold(0, |sum, &x| x.wrapping_add(sum))),
            3 => {
                *vector = vector.inclusive_scan(Sum)?;
                (1..model.len()).for_each(|i| model[i] = model[i].wrapping_add(model[i - 1]));
            }
            4 => {
                vector.update(op!(|value| (value ^ x) + table[value as usize % 256]))?;
                model.iter_mut().for_each(|value| *value = (*value ^ x).wrapping_add(*value % 256));
            }
            5 => {
                let kept = vector.filter(op!(|value| value < x))?.to_vec()?;
                assert!(kept.iter().eq(model.iter().filter(|&&value| value < x)));
            }
            6 => *vector = vector.try_clone()?,
            7 => {
                let at = x as usize % model.len();
                vector.set(at, x)?;
                model[at] = x;
            }
            8 => {
                let mut copy = vec![0; model.len()];
                device
                    .with_loans(|loans| loans.borrow_mut(&mut copy)?.copy_from(vector.slice(..)))?;
                assert_eq!(copy, *model);
            }
            9 if x % 64 == 0 => device.trim(),
            // It reports any thread's fault, and must not hide one from the vector that it marks.
            9 => assert!(matches!(device.synchronize(), Ok(()) | Err(Error::Kernel(_)))),
            10 if x % 4 == 0 => self.fault()?,
            _ => assert_eq!(vector.to_vec()?, *model),
        }
        Ok(())
    }

    /// Spoils the vector, and tries to read it through whatever can be made from it.
    fn fault(&mut self) -> Result<()> {
        let (way, launch) = (self.random.random_range(0..4), spoil(&mut self.vector, self.number));
        // The simulator reports from the launch.
        if let Err(error) = launch.launch(self.table.device(), Grid::new(1, 2)) {
            self.assert_own_fault::<()>(Err(error));
        }
        let vector = &self.vector;
        self.assert_own_fault(match way {
            0 => vector.get(0),
            1 => vector.sum(),
            2 => vector.try_clone().and_then(|copy| copy.get(0)),
            _ => vector.inclusive_scan(Sum).and_then(|sums| sums.sum()),
        });
        self.faults += 1;
        self.vector.copy_from_host(&self.model)
    }
}

#[test]
fn sixteen_threads_make_mixed_calls_and_faults() -> Result<()> {
    let calls = if is_long() { 1_000_000 } else { 4000 };
    for device in devices() {
        let table = device.upload(&Vec::from_iter(0..256))?;
        let start = |number: u32| {
            let (random, vector) = (SmallRng::seed_from_u64(number.into()), device.zeros(1)?);
            Ok(Worker { number, random, table: &table, vector, model: vec![0], faults: 0 })
        };
        let mut workers = (0..THREADS).map(start).collect::<Result<Vec<_>>>()?;
        let (mut marks, mut compilations) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            thread::scope(|scope| {
                for worker in &mut workers {
                    let steps = calls / ROUNDS / THREADS as usize;
                    scope.spawn(move || (0..steps).try_for_each(|_| worker.step()).unwrap());
                }
            });
            let usage = device.usage();
            assert!(usage.live_bytes + usage.pooled_bytes < 16 << 20, "{usage:?}");
            marks.push(resident());
            compilations.push(usage.compilations);
        }
        let faults: u32 = workers.iter().map(|worker| worker.faults).sum();
        assert!(faults > 0);
        for worker in workers {
            assert_eq!(worker.vector.to_vec()?, worker.model);
        }
        drop(table);
        assert_eq!(device.usage().live_bytes, 0);
        let what = format!("{device:?}: {calls} calls, {faults} faults, compiled {compilations:?}");
        assert_flat(&what, &marks);
    }
    Ok(())
}
