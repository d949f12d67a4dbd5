//! Fills, numbers and transforms a part of a vector, and copies scattered blocks into one.
use warpsafe::prelude::*;

fn main() -> warpsafe::Result<()> {
    let device = warpsafe::default_device()?;
    let mut host = Vec::from_iter(0..1000);
    let mut values = device.upload(&host)?;

    values.slice_mut(100..600).fill(42)?;
    host[100..600].fill(42);
    assert_eq!(values.to_vec()?, host);

    values.slice_mut(100..600).sequence(10)?;
    host.splice(100..600, 10..510);
    assert_eq!(values.to_vec()?, host);

    values.slice_mut(100..600).update(|x| x * 2 + 1)?;
    host[100..600].iter_mut().for_each(|x| *x = *x * 2 + 1);
    assert_eq!(values.to_vec()?, host);

    let starts = device.upload(&[0, 200, 500])?;
    let blocks = values.gather_ranges(&starts, device.constant(100, 3))?;
    assert_eq!(blocks.to_vec()?, [&host[0..100], &host[200..300], &host[500..600]].concat());
    Ok(())
}
