//! Asynchronous copies.

use std::fmt::Debug;

use warpsafe::{Fault, Result, prelude::*};

use crate::Subject;

/// Reverses each tile of 32 vectors, while the next is on its way to the other of two arrays.
#[kernel]
fn reverse<T: Element, const N: usize>(t: Thread, input: &[T], skip: usize, out: &mut [T]) {
    let (mut even, mut odd) = (t.shared_slice::<T>(32 * N + 8), t.shared_slice::<T>(32 * N + 8));
    even[skip..].copy_async::<N>(t.index(), &input[skip..], t.index());
    t.commit_copies();
    for tile in 0..out.len() / (32 * N) {
        let (now, next) = if tile % 2 == 0 { (&mut even, &mut odd) } else { (&mut odd, &mut even) };
        next[skip..].copy_async_or_zero::<N>(
            t.index(),
            &input[skip..],
            32 * (tile + 1) + t.index(),
        );
        t.commit_copies();
        t.wait_copies(1);
        t.sync_block();
        out.copy_async::<N>(32 * tile + t.index(), &now[skip..], 31 - t.index());
        t.sync_block();
    }
}

fn stream<T: Element + Debug + Default + PartialEq, const N: usize, B: Backend>(
    device: &Device<B>,
    make: fn(usize) -> T,
) -> Result<()> {
    let input = Vec::from_iter((0..70 * N + 5).map(make));
    let (on_device, mut out) = (device.upload(&input)?, device.scratch(96 * N)?);
    for (offset, skip) in [(0, 0), (0, 3), (1, 0)] {
        reverse::<T, N>(on_device.slice(offset..), skip, &mut out)
            .launch(device, Grid::new(1, 32))?;
        let vectors = input[offset + skip..].as_chunks::<N>().0;
        let expected =
            (0..96).flat_map(|i| vectors.get(i ^ 31).copied().unwrap_or([T::default(); N]));
        assert_eq!(out.to_vec()?, Vec::from_iter(expected), "from {offset} + {skip}");
    }
    Ok(())
}

fn copies_move_any_element_at_any_alignment<B: Backend>(device: &Subject<B>) -> Result<()> {
    stream::<_, 8, B>(device, |i| i as u16)?;
    stream::<_, 3, B>(device, |i| i as u8)?;
    stream::<_, 6, B>(device, |i| i as f32)?;
    stream::<_, 2, B>(device, |i| (i % 3 == 0, (i % 5 > 0).then_some(i as u64)))
}

#[kernel]
fn copy_one(t: Thread, input: &[u32], [to, from]: [usize; 2], out: &mut [u32]) {
    let mut tile = t.shared::<u32, 10>();
    tile.copy_async::<4>(to, input, from);
    t.wait_copies(0);
    out[0] = tile[4 * to + 3];
}

fn both_ends_of_a_copy_are_checked<B: Backend>(device: &Subject<B>) -> Result<()> {
    let input = device.upload(&Vec::from_iter(0..15))?;
    let launch = |places, out: &mut DeviceVec<u32, B>| {
        copy_one(&input, places, out).launch(device, Grid::new(1, 1))
    };
    for (places, index, len) in [([2, 0], 2, 2), ([0, 3], 3, 3), ([0, 1 << 62], 1 << 62, 3)] {
        let report = device.report(launch(places, &mut device.zeros(1)?));
        assert_eq!(report.findings()[0].fault, Some(Fault::IndexOutOfBounds { index, len }));
    }
    let mut out = device.zeros(1)?;
    launch([1, 2], &mut out)?;
    assert_eq!(out.get(0)?, 11);
    Ok(())
}

topic!(language::copies: copies_move_any_element_at_any_alignment, both_ends_of_a_copy_are_checked);
