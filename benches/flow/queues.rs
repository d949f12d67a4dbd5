//! The cost of a queued launch, and a pipeline of copies and kernels.

use warpsafe::{PinnedVec, prelude::*};

use crate::common::{Result, Sample, time};

const LAUNCHES: usize = 1000;
/// The elements of one copy.
const CHUNK: usize = 1 << 24;
const STREAMS: usize = 4;

#[kernel]
fn add(t: Thread, x: &mut [u32], y: &[u32]) {
    let i = t.global_index();
    if i < x.len() {
        x[i] += y[i];
    }
}

/// Variant 0 is a kernel, and 1 an algorithm with a closure.
pub(crate) fn launches(
    device: &Device,
    len: usize,
    variant: usize,
    iterations: u64,
) -> Result<Sample> {
    let (mut x, y) = (device.zeros(len)?, device.upload(&vec![1; len])?);
    let start = |x: &mut DeviceVec<u32>| Ok(x.fill(0).and(device.synchronize())?);
    let time = time(iterations, &mut x, start, |x| {
        (0..LAUNCHES).try_for_each(|_| match variant {
            0 => add(&mut *x, &y).launch(device, Grid::covering(len, 256)),
            _ => x.update_with(&y, |x, y| x + y),
        })?;
        Ok(device.synchronize()?)
    })?;
    Ok(Sample { time, checksum: x.get(len - 1)?.into() })
}

/// Sends whole chunks through a kernel, each on the next stream.
pub(crate) fn through(device: &Device, len: usize, _: usize, iterations: u64) -> Result<Sample> {
    let (mut from, to) = (device.pinned::<u32>(len)?, device.pinned(len)?);
    from.write(..)?.fill(3);
    let lanes = (0..STREAMS).map(|_| Ok((device.stream()?, device.scratch(CHUNK)?)));
    let mut state = (lanes.collect::<warpsafe::Result<Vec<_>>>()?, to);
    let work = |(lanes, to): &mut (Vec<(warpsafe::Stream, DeviceVec<u32>)>, PinnedVec<u32>)| {
        for (turn, start) in (0..len).step_by(CHUNK).enumerate() {
            let (stream, chunk) = &mut lanes[turn % STREAMS];
            stream.run(|| {
                from.upload_to(start..start + CHUNK, &mut *chunk)?;
                chunk.update(|x| x * 2 + 1)?;
                to.download_from(start..start + CHUNK, &*chunk)
            })?;
        }
        Ok(device.synchronize()?)
    };
    let time = time(iterations, &mut state, |_| Ok(()), work)?;
    let back = state.1.read(..)?;
    Ok(Sample {
        time,
        checksum: if back.iter().all(|&it| it == back[0]) { back[0].into() } else { 0 },
    })
}
