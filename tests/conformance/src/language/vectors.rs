//! `DeviceVec`, the pool, and devices among threads.

use warpsafe::{DeviceSlice, DeviceSliceMut, Error, Result, prelude::*};

use super::map;
use crate::Subject;

fn transfers_of_any_length<B: Backend>(device: &Subject<B>) -> Result<()> {
    let longest = if device.is_simulated() { 70_001 } else { (9 << 20) + 1 };
    for len in [0, 1, 255, 4097, longest] {
        let values: Vec<u8> = (0..len).map(|i| (i % 251) as u8).collect();
        let vector = device.upload(&values)?;
        assert_eq!((vector.len(), vector.is_empty()), (len, len == 0));
        assert!(vector.clone().to_vec()? == values, "length {len}");
        assert!(vector.slice(len / 3..).to_vec()? == values[len / 3..], "length {len}");
        drop(vector);
        assert!(device.zeros::<u8>(len)?.to_vec()? == vec![0; len], "length {len}");
    }
    Ok(())
}

fn edits_match_a_vec<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut expected = vec![(1u32, true), (2, false), (3, true)];
    let mut vector = device.upload(&expected)?;
    let untouched = vector.clone();
    for (step, len) in [5, 2, 4, 1000, 999, 0, 3].into_iter().enumerate() {
        let value = (step as u32 * 0x0101_0101, step % 3 == 1);
        vector.resize(len, value)?;
        expected.resize(len, value);
        if len > 1 {
            expected[len - 2] = (77, true);
            vector.set(len - 2, (77, true))?;
            assert_eq!(vector.get(len - 1)?, expected[len - 1]);
        }
        assert_eq!(vector.to_vec()?, expected);
    }
    vector.truncate(9);
    vector.slice_mut(1..).copy_from(untouched.slice(..2))?;
    assert_eq!(vector.to_vec()?, [expected[0], (1, true), (2, false)]);
    vector.truncate(1);
    assert_eq!(vector.to_vec()?, expected[..1]);
    Ok(())
}

fn bad_positions_are_errors<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut vector = device.upload(&[1u32, 2, 3])?;
    assert!(matches!(vector.get(3), Err(Error::IndexOutOfBounds { index: 3, len: 3 })));
    assert!(matches!(vector.set(usize::MAX, 0), Err(Error::IndexOutOfBounds { len: 3, .. })));
    let error = vector.slice(1..).slice(1..3).slice(..).to_vec();
    assert!(matches!(error, Err(Error::RangeOutOfBounds { start: 1, end: 3, len: 2 })));
    let error = vector.slice_mut(..=usize::MAX).fill(0);
    assert!(matches!(error, Err(Error::RangeOutOfBounds { len: 3, .. })));
    let error = vector.copy_from_host(&[0; 4]);
    assert!(matches!(error, Err(Error::LengthMismatch { expected: 3, found: 4, .. })));
    assert_eq!(vector.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn repeated_calls_allocate_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    let double = || map(device, &[7u64; 500], |x| x + x);
    double()?;
    let first = device.usage();
    for _ in 0..100 {
        assert_eq!(double()?, [14; 500]);
    }
    assert_eq!(device.usage(), first);
    assert!(first.live_bytes == 0 && first.pooled_bytes >= 8000, "{first:?}");
    device.trim();
    assert_eq!(device.usage().pooled_bytes, 0);
    Ok(())
}

fn threads_share_a_device_and_its_vectors<B: Backend>(device: &Subject<B>) -> Result<()> {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Device<B>, DeviceVec<u8, B>, DeviceSlice<u8, B>, DeviceSliceMut<u8, B>, Error)>();

    let table = &device.upload(&[10u32, 20, 30])?;
    let work = |own: u32| -> Result<DeviceVec<u32, B>> {
        for round in 0..25 {
            let found = map(device, &[2usize, 0], op!(|i| table[i] + own * round))?;
            assert_eq!(found, [30 + own * round, 10 + own * round]);
        }
        device.upload(&[own])
    };
    std::thread::scope(|scope| {
        let workers = [0, 1, 2, 3].map(|own| (own, scope.spawn(move || work(own))));
        workers.into_iter().try_for_each(|(own, worker)| {
            assert_eq!(worker.join().unwrap()?.to_vec()?, [own]);
            Ok(())
        })
    })
}

fn a_vector_keeps_its_device_alive<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut vector = device.another().upload(&[1u16, 2])?;
    vector.resize(3, 0x0102)?;
    assert_eq!(vector.to_vec()?, [1, 2, 0x0102]);
    Ok(())
}

topic!(language::vectors:
    transfers_of_any_length, edits_match_a_vec, bad_positions_are_errors,
    repeated_calls_allocate_nothing, threads_share_a_device_and_its_vectors,
    a_vector_keeps_its_device_alive,
);
