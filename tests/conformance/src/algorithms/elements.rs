//! Elements that a device does not hold as the host does.

use warpsafe::{Result, f16, prelude::*};
use warpsafe_algorithms::prelude::*;

use crate::Subject;

fn algorithms_take_enums_and_narrow_floats<B: Backend>(device: &Subject<B>) -> Result<()> {
    // On a device these are twice as large as on the host.
    let flags =
        Vec::from_iter((0..9000).map(|i: usize| [i.is_multiple_of(7).then_some(i % 3 == 1); 3]));
    let mut vector = device.upload(&flags)?;
    let latest = vector.inclusive_scan(op!(|a, b| if b[0].is_some() { b } else { a }))?;
    assert_eq!(latest.to_vec()?, Vec::from_iter((0..9000).map(|i| flags[i / 7 * 7])));
    assert_eq!(vector.filter(op!(|it| it[1] == Some(true)))?.len(), 429);
    vector.sort_by(op!(|a, b| a < b))?;
    assert!(vector.to_vec()?.is_sorted());

    let halves = Vec::from_iter((0..5000u16).map(|i| f16::from_bits(i.wrapping_mul(40_503))));
    let mut expected = Vec::from_iter(halves.iter().map(|&x| (x, 1u8)));
    let (mut keys, mut pairs) = (device.upload(&halves)?, device.upload(&expected)?);
    expected.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(a.0.is_nan().cmp(&b.0.is_nan())));
    let expected = Vec::from_iter(expected.iter().map(|it| it.0.to_bits()));
    keys.sort()?;
    pairs.sort()?;
    assert_eq!(Vec::from_iter(keys.to_vec()?.iter().map(|it| it.to_bits())), expected);
    assert_eq!(Vec::from_iter(pairs.to_vec()?.iter().map(|it| it.0.to_bits())), expected);
    let (ones, mut dot) = (device.constant(f16::ONE, 5000), device.zeros(1)?);
    (&ones).dot_into(&ones, &mut dot)?;
    assert_eq!([(&ones).dot(&ones)?, dot.get(0)?], [f16::from_f32(5000.0); 2]);
    assert!(keys.is_sorted()? && keys.max()? > Some(f16::ONE));
    Ok(())
}

/// rustc orders a tuple's fields as it likes, and such a kernel is compiled without knowing them.
fn a_precompiled_kernel_finds_the_fields_of_tuples<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel(precompiled)]
    fn swap<X: Element, Y: Element>(t: Thread, from: &[(X, Y, u8)], to: &mut [[(Y, X); 2]]) {
        let mut staged = t.shared::<(X, Y, u8), 1>();
        staged.copy_async::<1>(0, from, 0);
        t.wait_copies(0);
        to[0] = [(from[0].1, from.load_vector::<1>(0)[0].0), (staged[0].1, staged[0].0)];
    }
    fn swapped<X: Element, Y: Element, B: Backend>(
        device: &Device<B>,
        (x, y): (X, Y),
    ) -> Result<[(Y, X); 2]> {
        let mut to = device.zeros(1)?;
        swap(&device.upload(&[(x, y, 9)])?, &mut to).launch(device, Grid::new(1, 1))?;
        to.get(0)
    }
    assert_eq!(swapped(device, ([1u8, 2, 3, 4], 500u16))?, [(500, [1, 2, 3, 4]); 2]);
    assert_eq!(swapped(device, (7u32, true))?, [(true, 7); 2]);
    assert_eq!(swapped(device, (true, [3u16; 3]))?, [([3; 3], true); 2]);
    assert_eq!(swapped(device, (5u8, 6u64))?, [(6, 5); 2]);
    Ok(())
}

topic!(algorithms::elements:
    algorithms_take_enums_and_narrow_floats, a_precompiled_kernel_finds_the_fields_of_tuples,
);
