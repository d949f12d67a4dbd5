//! More than 2^32 elements. It takes 10 GB on the device, so it runs only if `WARPSAFE_TEST_HUGE`
//! is set, and otherwise says that it did not.

use std::io::Write;

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::Subject;

/// A multiple of 256, so that each byte is equally common.
const LEN: usize = (1 << 32) + (1 << 26);

fn no_count_or_offset_wraps<B: Backend>(device: &Subject<B>) -> Result<()> {
    if std::env::var_os("WARPSAFE_TEST_HUGE").is_none() || device.is_simulated() {
        // The harness would hide `eprintln!`.
        let _ = std::io::stderr()
            .write_all(b"NOT RUN: 2^32 elements need WARPSAFE_TEST_HUGE and no simulator\n");
        return Ok(());
    }
    // The period is no power of two, so an index that wrapped would read another value.
    let pattern = || device.generate(LEN, |i| (i % 251).cast::<u8>());
    let (keys, totals) = pattern().reduce_by_key(pattern(), Sum)?;
    assert!(keys.equal(pattern())? && totals.equal(pattern())?);
    drop((keys, totals));

    let mut bytes = pattern().to_device_vec()?;
    let sum_below = |end: usize| end / 251 * (250 * 251 / 2) + (0..end % 251).sum::<usize>();
    assert_eq!(bytes.sum_as::<usize>()?, sum_below(LEN));

    bytes.inclusive_scan_in_place(Sum)?;
    let expected = op!(|i: usize| (i / 251 * (250 * 251 / 2) + i % 251 * (i % 251 + 1) / 2) as u8);
    assert!(bytes.equal(device.generate(LEN, expected))?);

    bytes.assign(pattern())?;
    let kept = bytes.filter(op!(|x| x != 0))?;
    assert_eq!(kept.len(), LEN - LEN.div_ceil(251));
    assert!(
        kept.len() > 1 << 32
            && kept.equal(device.generate(kept.len(), |i| (i % 250 + 1).cast::<u8>()))?
    );
    drop(kept);

    bytes.assign(device.generate(LEN, |i| (i * 37).cast::<u8>()))?;
    bytes.sort()?;
    assert!(bytes.equal(device.generate(LEN, |i| (i / (LEN / 256)).cast::<u8>()))?);

    bytes.fill(1)?;
    let index = Tensor::new(device.upload(&[5, (1i64 << 32) + 5, (1 << 32) + 5])?, &[3])?;
    let src = Tensor::new(device.upload(&[2, 3, 4])?, &[3])?;
    for reduction in [Reduction::Sum, Reduction::Product] {
        Tensor::new(&mut bytes, &[LEN])?.scatter_reduce(0, &index, &src, reduction)?;
    }
    assert_eq!((bytes.get(5)?, bytes.get((1 << 32) + 5)?), (6, 96));
    Ok(())
}

topic!(algorithms::huge: no_count_or_offset_wraps);
