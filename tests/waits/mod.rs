//! How often each algorithm makes the host wait for a queue, which is what the manual's table says.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use warpsafe::{Result, backend::TileShape, prelude::*};

use crate::queued::Queued;

/// From so many keys on, a sort waits to learn their digits.
const LONG_SORT: usize = 1 << 25;

struct Counted(Device, Arc<AtomicUsize>);

impl Counted {
    fn new(shape: TileShape) -> Self {
        let waits = Arc::default();
        Self(Queued::counting(usize::MAX, true, shape, Arc::clone(&waits)), waits)
    }

    fn waits<R>(&self, call: impl FnOnce() -> Result<R>) -> Result<usize> {
        self.0.synchronize()?;
        self.1.store(0, Relaxed);
        let _made = call()?;
        Ok(self.1.load(Relaxed))
    }
}

macro_rules! assert_waits {
    ($counted:ident, $len:ident; $($waits:literal: $($call:expr),+;)+) => {$($(
        assert_eq!($counted.waits(|| $call)?, $waits, "{} of {}", stringify!($call), $len);
    )+)+};
}

/// The kernels of a GPU, at lengths on both sides of where a call changes its way.
fn at_each_length(check: fn(&Counted, DeviceVec<u32>, usize) -> Result<()>) -> Result<()> {
    let counted = Counted::new(TileShape::Wide);
    [1_000, 300_000].into_iter().try_for_each(|len| {
        check(&counted, counted.0.random::<u32>(1, len).map(|x| x % 5_000).to_device_vec()?, len)
    })
}

#[test]
fn of_answers_and_selections() -> Result<()> {
    at_each_length(|counted, mut a, len| {
        let (odd, edges) = (op!(|x: u32| x % 2 == 1), counted.0.upload(&[0u32, 9, 99])?);
        let (places, ones) = (counted.0.counting(0u32, len), counted.0.constant(1u32, len));
        assert_waits! { counted, len;
            0: a.histogram(5_000), a.inclusive_scan(Sum), a.inclusive_scan_by_key(&a, Sum),
                a.chunks(7).sum(), a.shuffle(1), a.lower_bound(&a), (&places).merge(&places);
            1: a.sum(), a.minmax(), a.argmax(), a.position(odd), a.histogram_by_edges(&edges),
                a.filter(odd), a.partition3(odd, odd), a.unique(), (&places).union(&places),
                a.reduce_by_key(&a, Sum), a.run_lengths(), a.gather_ranges(&places, &ones),
                a.scatter(&places, &ones);
        }
        Ok(())
    })
}

#[test]
fn of_sorts() -> Result<()> {
    at_each_length(|counted, mut a, len| {
        let mut wide = a.map(op!(|x| (x as u64, 1u64))).to_device_vec()?;
        let (halves, places) = (counted.0.upload(&[0, len / 2, len])?, counted.0.counting(0, len));
        assert_waits! { counted, len;
            0: a.argsort(), wide.sort(), wide.argsort();
            1: a.sort_by(op!(|a, b| a > b)), a.chunks(7).sorted(), a.segments(&halves).sorted(),
                a.segments(&halves).sum(), a.gather_mut(&places).sort(), a.gather_mut(&places).shuffle(1);
        }
        let sampled = [counted.waits(|| a.top_k(9))?, counted.waits(|| wide.top_k(len / 9))?];
        assert_eq!(sampled, [usize::from(len > 1_000); 2]);
        Ok(())
    })
}

#[test]
fn of_scatters() -> Result<()> {
    at_each_length(|counted, a, len| {
        let src = Tensor::new(a.map(|x| x.cast::<f32>()).to_device_vec()?, &[len])?;
        let (index, mut to) =
            (Tensor::new(a, &[len])?, Tensor::new(counted.0.zeros(5_000)?, &[5_000])?);
        let mut plan = SortedScatterPlan::new(&to, 0, &index, &src, Reduction::Sum)?;
        assert_waits! { counted, len;
            0: plan.run(&mut to, &src);
            1: to.scatter_add(0, &index, &src), to.scatter_reduce(0, &index, &src, Reduction::Mean),
                to.scatter_reduce(0, &index, &src, Reduction::Product), to.gather(0, &index),
                SortedScatterPlan::new(&to, 0, &index, &src, Reduction::Sum);
        }
        Ok(())
    })
}

/// A long sort waits by itself, but not inside a call that has waited.
#[test]
fn of_calls_with_a_long_sort_inside() -> Result<()> {
    let (counted, len) = (Counted::new(TileShape::Deep), LONG_SORT);
    let mut a = counted.0.constant(7u16, len).to_device_vec()?;
    let halves = counted.0.upload(&[0, len / 2, len])?;
    let (mut to, one) =
        (Tensor::new(counted.0.zeros::<u32>(len)?, &[len])?, counted.0.upload(&[1u32])?);
    let index = Tensor::new(counted.0.counting(0u32, len).rev().to_device_vec()?, &[len])?;
    let src = Tensor::new(one, &[1])?.broadcast(&[len])?;
    assert_waits! { counted, len;
        1: a.sort(), a.top_k(9), a.segments(&halves).sorted(),
            SortedScatterPlan::new(&to, 0, &index, &src, Reduction::Sum),
            to.scatter_reduce(0, &index, &src, Reduction::Product);
    }
    Ok(())
}

/// Keys of more than four bytes wait sooner, and go on by radix or by merging with no second wait.
#[test]
fn of_sorts_of_long_keys() -> Result<()> {
    let (counted, len) = (Counted::new(TileShape::Wide), 1 << 22);
    let mut a = counted.0.constant(7u64, len).to_device_vec()?;
    let mut wide = counted.0.constant((7u64, 7u8), len).to_device_vec()?;
    assert_waits! { counted, len;
        0: a.slice_mut(1..).sort();
        1: a.sort(), wide.sort();
    }
    Ok(())
}

/// These take another way behind a queue than where the host can look at once.
#[test]
fn a_call_that_spares_a_wait_is_still_right() -> Result<()> {
    let (Counted(device, _), len) = (Counted::new(TileShape::Wide), 300_000);
    let keys = device.random::<u32>(1, len).to_device_vec()?;
    let host = keys.to_vec()?;

    let (odd, lengths) = keys.map(|key| key % 2).run_lengths()?;
    let runs = host.chunk_by(|a, b| a % 2 == b % 2).map(|run| (run[0] % 2, run.len()));
    assert!(odd.zip(&lengths).to_vec()?.into_iter().eq(runs));

    // The segments' numbers have one, two and three digits, and the last segment is long.
    for count in [255, 256, 257, 65_535, 65_536, 65_537] {
        let offsets = Vec::from_iter((0..count).map(|i| 2 * i).chain([len]));
        let mut expected = host.clone();
        offsets.windows(2).for_each(|ends| expected[ends[0]..ends[1]].sort());
        assert!(
            keys.segments(&device.upload(&offsets)?).sorted()?.to_vec()? == expected,
            "{count}"
        );
    }

    let mut wide = keys.map(op!(|key| (key as u64 % 9, key as u64))).to_device_vec()?;
    let mut expected = wide.to_vec()?;
    device.record(|| wide.sort())?.replay(&mut wide)?;
    expected.sort();
    assert!(wide.to_vec()? == expected);
    Ok(())
}
