//! Answers and lengths that stay on the device.

use warpsafe::{Error, FindingKind, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::Subject;

/// What a call writes to one element. It is recorded, which shows that it does not wait.
fn answer<T: Element, B: Backend>(
    device: &Device<B>,
    call: impl FnOnce(&mut DeviceVec<T, B>) -> Result<()>,
) -> Result<T> {
    let mut out = device.scratch(1)?;
    device.record(|| call(&mut out))?.replay(&mut out)?;
    out.get(0)
}

fn each_answer_is_that_of_the_call_that_waits<B: Backend>(device: &Subject<B>) -> Result<()> {
    let long = if device.is_simulated() { 9000 } else { 3_000_001 };
    for len in [0, 1, long] {
        let it = &device.generate(len, op!(|i| (i as i32 * 7919 + 500) % 1013 - 400));
        let (test, never) = (op!(|x: i32| x > 600), op!(|x: i32| x == i32::MIN));
        assert_eq!(answer(device, |out| it.sum_into(out))?, it.sum()?);
        assert_eq!(answer(device, |out| it.dot_into(it, out))?, it.dot(it)?);
        assert_eq!(
            answer(device, |out| it.reduce_into(out, 5, |_, b| b))?,
            it.reduce(5, |_, b| b)?
        );
        assert_eq!(answer(device, |out| it.min_into(out))?, it.min()?.unwrap_or(i32::MAX));
        assert_eq!(
            answer(device, |out| it.minmax_into(out))?,
            it.minmax()?.unwrap_or((i32::MAX, i32::MIN))
        );
        assert_eq!(answer(device, |out| it.argmax_into(out))?, it.argmax()?.unwrap_or(0));
        assert_eq!(
            answer(device, |out| it.position_into(out, test))?,
            it.position(test)?.unwrap_or(len)
        );
        assert_eq!(
            answer(device, |out| it.find_into(out, -1, test))?,
            it.find(test)?.unwrap_or(-1)
        );
        assert_eq!(answer(device, |out| it.is_sorted_into(out))?, len < 2);
        assert!(!answer(device, |out| it.any_into(out, never))?);
        assert_eq!(answer(device, |out| it.equal_into(device.constant(100, 1), out))?, len == 1);
        let thirds = || it.map(|x| x.cast::<f32>() / 3.0).reproducible();
        assert_eq!(
            answer(device, |out| thirds().sum_into(out))?.to_bits(),
            thirds().sum()?.to_bits()
        );
    }
    Ok(())
}

fn extremes_ignore_nan_and_an_answer_has_one_place<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values = device.upload(&[f32::NAN, 0.0, -0.0, f32::NAN])?;
    let (mut floats, mut index) = (device.upload(&[5.0f32; 4])?, device.zeros(1)?);
    values.min_into(floats.slice_mut(..1))?;
    values.max_into(floats.slice_mut(1..3).step_by_mut(2))?;
    values.slice(..0).max_into(floats.slice_mut(3..))?;
    values.argmin_into(&mut index)?;
    assert_eq!(format!("{:?} {}", floats.to_vec()?, index.get(0)?), "[-0.0, 0.0, 5.0, NaN] 2");

    let refused = values.sum_into(&mut floats);
    assert!(matches!(
        refused,
        Err(Error::LengthMismatch { argument: "out", expected: 1, found: 4 })
    ));
    let refused = values.slice(..0).sum_into(&mut device.another().zeros(1)?);
    assert!(matches!(refused, Err(Error::DeviceMismatch { .. })));
    Ok(())
}

fn filter_sort_and_reduce_do_not_wait<B: Backend>(device: &Subject<B>) -> Result<()> {
    let room = if device.is_simulated() { 3000 } else { 300_000 };
    let all = Vec::from_iter((0..room as u32).map(|i| i.wrapping_mul(2_654_435_761) % 1000));
    let (values, mut bound) = (device.upload(&all)?, device.zeros::<u32>(1)?);
    let [mut kept, mut distinct] = [device.scratch(room)?, device.scratch(room)?];
    let [mut len, mut distinct_len] = [device.scratch(1)?, device.scratch(1)?];
    let mut answers = device.scratch::<u32>(3)?;
    let mut work = device.record(|| {
        values.filter_counted(&mut kept, &mut len, op!(|x| x < bound[0]))?;
        kept.take_mut(&len).sort()?;
        kept.take(&len).unique_counted(&mut distinct, &mut distinct_len)?;
        kept.take(&len).sum_into(answers.slice_mut(..1))?;
        kept.take(&len).max_into(answers.slice_mut(1..2))?;
        distinct.take(&distinct_len).reduce_into(answers.slice_mut(2..), 77, |_, b| b)
    })?;
    for limit in [300, 0, 1000] {
        bound.set(0, limit)?;
        work.replay((
            &values,
            &bound,
            [&mut kept, &mut distinct, &mut answers],
            [&mut len, &mut distinct_len],
        ))?;
        let mut expected = Vec::from_iter(all.iter().copied().filter(|&x| x < limit));
        expected.sort();
        assert!(kept.take(&len).to_vec()? == expected);
        let (sum, last) = (expected.iter().sum(), expected.last().copied());
        assert_eq!(answers.to_vec()?, [sum, last.unwrap_or(0), last.unwrap_or(77)]);
        expected.dedup();
        assert!(distinct.take(&distinct_len).to_vec()? == expected);
    }
    Ok(())
}

fn real_keys_come_before_the_padding<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut keys = device.upload(&[-f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1.0, 0.0])?;
    let (mut values, len) = (device.upload(b"abcde")?, device.upload(&[3])?);
    keys.take_mut(&len).sort_by_key(&mut values)?;
    assert_eq!(
        (values.to_vec()?, keys.get(2)?.to_bits()),
        (b"cbade".into(), (-f32::NAN).to_bits())
    );
    keys.take_mut(&len).sort_descending()?;
    assert_eq!(format!("{:?}", keys.take(&len).to_vec()?), "[NaN, inf, -inf]");
    Ok(())
}

fn a_kernels_slice_has_the_devices_length<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn number(t: Thread, from: &[u32], to: &mut [u32]) {
        if t.index() < to.len() {
            to[t.index()] = from[t.index()] + from.len() as u32;
        }
    }
    let (from, lens, grid) =
        (device.upload(&[10, 20, 30])?, device.upload(&[2, usize::MAX])?, Grid::new(1, 4));
    let (two, all, mut to) = (lens.slice(..1), lens.slice(1..), device.zeros(3)?);
    number(from.take(all), to.take_mut(two)).launch(device, grid)?;
    assert_eq!(to.to_vec()?, [13, 23, 0]);
    let refused = number(from.take(&lens), &mut to).launch(device, grid);
    assert!(matches!(refused, Err(Error::LengthMismatch { argument: "len", .. })));
    let report = device.report(number(from.take(two), &mut to).launch(device, grid));
    assert_eq!(report.findings()[0].kind, FindingKind::OutOfBounds);
    Ok(())
}

topic!(algorithms::on_device:
    each_answer_is_that_of_the_call_that_waits,
    extremes_ignore_nan_and_an_answer_has_one_place,
    filter_sort_and_reduce_do_not_wait,
    real_keys_come_before_the_padding,
    a_kernels_slice_has_the_devices_length,
);
