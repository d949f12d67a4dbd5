//! Streams, events, pinned memory, and copies between devices.

use warpsafe::{Error, Result, prelude::*};

use crate::Subject;

#[kernel]
fn step(t: Thread, from: &[u32], to: &mut [u32]) {
    let i = t.global_index();
    if i < to.len() {
        to[i] = from[i] + 1;
    }
}

fn uses_are_ordered_across_streams<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = if device.is_simulated() { 64 } else { 1 << 20 };
    let (mut from, grid) = (device.zeros(len)?, Grid::covering(len, 64));
    let streams = [device.stream()?, device.stream()?, device.stream()?];
    for turn in 0..100 {
        // The old vector goes back to the pool while another stream still reads it.
        from = streams[turn % 3].run(|| {
            let mut to = device.scratch(len)?;
            step(&from, &mut to).launch(device, grid).map(|()| to)
        })?;
    }
    let copy = streams[0].run(|| from.try_clone())?;
    streams[1].run(|| from.fill(0))?;
    assert!(copy.to_vec()? == vec![100; len] && from.to_vec()? == vec![0; len]);
    Ok(())
}

fn chunks_go_through_pinned_memory_in_place<B: Backend>(device: &Subject<B>) -> Result<()> {
    let chunk = if device.is_simulated() { 33 } else { 100_003 };
    let (mut host, streams) =
        (device.pinned::<u32>(5 * chunk)?, [device.stream()?, device.stream()?]);
    let [mut from, mut to] = [device.scratch(2 * chunk)?, device.scratch(2 * chunk)?];
    (0..).zip(host.write(..)?).for_each(|(i, it)| *it = i);
    for turn in 0..10 {
        let [part, own] = [turn % 5, turn % 2].map(|it| it * chunk..(it + 1) * chunk);
        streams[turn % 2].run(|| {
            host.upload_to(part.clone(), from.slice_mut(own.clone()))?;
            step(from.slice(own.clone()), to.slice_mut(own.clone()))
                .launch(device, Grid::covering(chunk, 64))?;
            host.download_from(part, to.slice(own))
        })?;
    }
    assert!(host.read(..)?.iter().copied().eq(2..5 * chunk as u32 + 2));

    host.upload_to(..1, from.slice_mut(..1))?;
    host.write(..1)?[0] = 9;
    assert_eq!(from.get(0)?, 2);
    let mut back = device.record(|| {
        host.upload_to(..1, to.slice_mut(..1)).and(host.download_from(1..2, to.slice(..1)))
    })?;
    back.replay((&mut host, &mut to))?;
    assert_eq!(host.read(..3)?, [9, 9, 4]);
    Ok(())
}

fn pinned_memory_takes_any_element_and_refuses_what_does_not_fit<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    let (mut host, mut values) = (device.pinned::<(bool, u32)>(3)?, device.zeros(2)?);
    host.write(..2)?.copy_from_slice(&[(true, 1), (false, 2)]);
    host.upload_to(..2, &mut values)?;
    host.download_from(1.., &values)?;
    assert_eq!(host.read(..)?, [(true, 1), (true, 1), (false, 2)]);

    assert!(matches!(host.upload_to(.., &mut values), Err(Error::LengthMismatch { .. })));
    assert!(matches!(host.read(2..4), Err(Error::RangeOutOfBounds { .. })));
    assert!(matches!(
        host.download_from(.., &device.another().zeros(3)?),
        Err(Error::DeviceMismatch { .. })
    ));
    assert!(matches!(device.pinned::<u64>(usize::MAX / 9), Err(Error::OutOfMemory { .. })));
    assert!(device.pinned::<u8>(0)?.read(..)?.is_empty());
    Ok(())
}

fn a_fault_follows_its_data_across_streams_and_to_the_host<B: Backend>(
    device: &Subject<B>,
) -> Result<()> {
    let (first, second, grid) = (device.stream()?, device.stream()?, Grid::new(1, 2));
    let (mut bad, mut good, mut host) = (device.zeros(2)?, device.zeros(2)?, device.pinned(2)?);
    let launched = first.run(|| step(&device.zeros(1)?, &mut bad).launch(device, grid));
    // The fault is long past by the time that anything asks.
    for _ in 0..200 {
        second.run(|| step(&good.try_clone()?, &mut good).launch(device, grid))?;
    }
    second.run(|| host.download_from(.., &bad))?;
    assert!(matches!(host.read(..), Err(Error::Kernel(_))));
    assert!(matches!(bad.to_device(&device.another()), Err(Error::Kernel(_))));
    host.download_from(.., &good)?;
    assert_eq!(host.read(..)?, [200; 2]);
    device.assert_returned(launched.inspect_err(|it| _ = it.findings()));
    Ok(())
}

fn an_event_is_done_once_it_was_waited_for<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (stream, other, mut values) = (device.stream()?, device.another(), device.zeros::<u32>(9)?);
    let event = stream.run(|| values.fill(3).and(device.event()))?;
    device.follow(&event)?;
    other.follow(&event)?;
    other.event()?.wait()?;
    assert!(event.is_done()?);
    Ok(())
}

fn a_vector_is_copied_to_another_device<B: Backend>(device: &Subject<B>) -> Result<()> {
    let len = if device.is_simulated() { 100 } else { 9 << 20 };
    let (other, values) = (device.another(), Vec::from_iter(0..len));
    let mut here = device.upload(&values)?;
    let mut there = here.to_device(&other)?;
    there.slice_mut(..2).copy_from_device(here.slice(5..7))?;
    here.fill(0)?;
    assert!(there.slice(2..).to_vec()? == values[2..]);
    assert_eq!(there.to_device(device)?.slice(..3).to_vec()?, [5u32, 6, 2]);
    assert!(matches!(
        there.slice_mut(1..).copy_from_device(here.slice(..)),
        Err(Error::LengthMismatch { .. })
    ));
    Ok(())
}

topic!(language::streams:
    uses_are_ordered_across_streams,
    chunks_go_through_pinned_memory_in_place,
    pinned_memory_takes_any_element_and_refuses_what_does_not_fit,
    a_fault_follows_its_data_across_streams_and_to_the_host,
    an_event_is_done_once_it_was_waited_for,
    a_vector_is_copied_to_another_device,
);
