//! Matrix fragments.

use std::array::from_fn;

use warpsafe::{
    Fault, FindingKind, Random, Result, bf16, f16,
    matrix::{Column, Half, Left, Right, Sums},
    prelude::*,
};

use crate::Subject;

const LEN: usize = 1024;

/// Each warp multiplies two matrices of its own: in shared memory as they are and both transposed, and in
/// global memory.
#[kernel]
fn multiply<T: Half>(t: Thread, input: &[T], start: usize, stride: usize, out: &mut [f32]) {
    let mut tile = t.shared::<T, LEN>();
    for i in (t.index()..LEN).step_by(t.block_size()) {
        tile[i] = input[i];
    }
    t.sync_block();
    let (a, b) = (start + 8 * t.warp_index(), start + 256);
    let factors = [
        (Left::load(t, &tile, a, stride), Right::load(t, &tile, b, stride)),
        (Left::load_transposed(t, &tile, a, stride), Right::load_transposed(t, &tile, b, stride)),
        (
            Left::load(t, &input[a..], 0, stride),
            Right::gather(t, input, false, |row, half| b + row * stride + 8 * (1 - half)),
        ),
    ];
    for (n, (left, right)) in factors.into_iter().enumerate() {
        let mut sums = Sums::load(t, input, 3, 17);
        sums.add_product(t, left, right);
        sums.store(t, out, (3 * t.warp_index() + n) * 256, 16);
    }
}

fn products<T: Half, B: Backend>(device: &Device<B>) -> Result<()> {
    let mut random = Random::new(1, 0);
    let input = Vec::from_iter((0..LEN).map(|_| (8.0 * random.f32() - 4.0).cast::<T>()));
    let (on_device, at) = (device.upload(&input)?, |i: usize| input[i].cast::<f64>());
    // Rows that are aligned, that are not, that differ in that, and that are all one.
    for (start, stride) in [(16, 24), (3, 40), (0, 20), (8, 0)] {
        let mut out = device.scratch(2 * 3 * 256)?;
        multiply(&on_device, start, stride, &mut out).launch(device, Grid::new(1, (16, 4)))?;
        for (place, found) in out.to_vec()?.into_iter().enumerate() {
            let (a, b, i, j) = (start + place / 768 * 8, start + 256, place / 16 % 16, place % 16);
            let terms = (0..16).map(|k| match place / 256 % 3 {
                0 => at(a + i * stride + k) * at(b + k * stride + j),
                1 => at(a + k * stride + i) * at(b + j * stride + k),
                _ => at(a + i * stride + k) * at(b + k * stride + (j ^ 8)),
            });
            let terms = Vec::from_iter(terms.chain([at(3 + 17 * i + j)]));
            let (sum, size): (f64, f64) =
                (terms.iter().sum(), terms.iter().map(|it| it.abs()).sum());
            let error = (f64::from(found) - sum).abs();
            assert!(
                error <= size * 2f64.powi(-18),
                "{found}, not {sum}, at {place} from {start} by {stride}"
            );
        }
    }
    Ok(())
}

/// Warps of fewer than 32 lanes must refuse it.
fn unless_narrow<B: Backend>(device: &Subject<B>, result: Result<()>) -> Result<()> {
    assert_eq!(matches!(result, Err(warpsafe::Error::Unsupported { .. })), device.lanes() < 32);
    if device.lanes() < 32 { Ok(()) } else { result }
}

fn products_of_f16<B: Backend>(device: &Subject<B>) -> Result<()> {
    unless_narrow(device, products::<f16, B>(device))
}

fn products_of_bf16<B: Backend>(device: &Subject<B>) -> Result<()> {
    unless_narrow(device, products::<bf16, B>(device))
}

#[kernel]
fn reshape<T: Half>(t: Thread, input: &[f32], unit: &[T], wide: &mut [f32], narrow: &mut [T]) {
    let sums = Sums::load(t, input, 0, 16);
    sums.store(t, narrow, 1, 17);
    let mut rounded = Sums::splat(0.0);
    rounded.add_product(t, sums.to_left::<T>(), Right::load(t, unit, 0, 16));
    rounded.store(t, wide, 0, 16);

    let numbered = sums.map(t, |row, column, _| (row * column % 23) as f32);
    let (most, total) = (numbered.reduce_rows(t, f32::max), numbered.reduce_rows(t, |a, b| a + b));
    let of_row =
        most.zip(total, |a, b| 1000.0 * a + b).zip(Column::splat(2.0).map(|it| -it), |a, b| a * b);
    let all = numbered.zip_rows(of_row, |a, b| b - a).zip(sums, f32::copysign);
    all.for_each(t, |row, column, value| wide[256 + 16 * row + column] = value);
}

fn rows_and_rounding<T: Half, B: Backend>(device: &Device<B>) -> Result<()> {
    // Ties of both types, and their neighbours.
    let input: [f32; 256] = from_fn(|i| (i as f32 - 128.0) * (1.0 + (i % 9) as f32 / 2048.0));
    let unit: [T; 256] = from_fn(|i| if i % 17 == 0 { T::ONE } else { T::ZERO });
    let (mut wide, mut narrow) = (device.scratch(512)?, device.zeros(16 * 17)?);
    reshape(&device.upload(&input)?, &device.upload(&unit)?, &mut wide, &mut narrow)
        .launch(device, Grid::new(1, 32))?;
    let (wide, narrow) = (wide.to_vec()?, narrow.to_vec()?);
    for (i, value) in input.into_iter().enumerate() {
        let rounded = value.cast::<T>().cast::<f32>();
        assert_eq!([wide[i], narrow[1 + i + i / 16].cast::<f32>()], [rounded; 2], "element {i}");
        let row: [usize; 16] = from_fn(|column| i / 16 * column % 23);
        let of_row = 1000 * row.into_iter().max().unwrap_or(0) + row.into_iter().sum::<usize>();
        assert_eq!(
            wide[256 + i],
            ((2 * of_row + row[i % 16]) as f32).copysign(value),
            "element {i}"
        );
    }
    Ok(())
}

fn sums_are_mapped_reduced_and_rounded<B: Backend>(device: &Subject<B>) -> Result<()> {
    unless_narrow(
        device,
        rows_and_rounding::<f16, B>(device).and(rows_and_rounding::<bf16, B>(device)),
    )
}

/// The lanes below `apart` take a branch of their own, and those from `alive` on return.
#[kernel]
fn square(t: Thread, (start, stride): (usize, usize), [apart, alive]: [usize; 2], out: &mut [f32]) {
    let (t, mut tile) = (t.any_warp_size(), t.shared::<f16, 256>());
    for i in (t.index()..256).step_by(t.block_size()) {
        tile[i] = f16::ONE;
    }
    t.sync_block();
    if t.index() >= alive {
        return;
    }
    let left = if t.lane() < apart {
        Left::load(t, &tile, 0, 8)
    } else {
        Left::load(t, &tile, start, stride)
    };
    let mut sums = Sums::splat(0.0);
    sums.add_product(t, left, Right::load(t, &tile, 0, 16));
    sums.store(t, out, 0, 16);
}

fn a_fragment_needs_its_memory_and_its_whole_warp<B: Backend>(device: &Subject<B>) -> Result<()> {
    if device.lanes() < 32 {
        let launched =
            square((0, 16), [32, 32], &mut device.zeros(256)?).launch(device, Grid::new(1, 32));
        return unless_narrow(device, launched);
    }
    let first_finding = |rows, lanes, threads: usize, len| {
        let launched =
            square(rows, lanes, &mut device.zeros(len)?).launch(device, Grid::new(1, threads));
        Result::<_>::Ok(device.report(launched).findings()[0].clone())
    };
    for (rows, len) in [
        ((8, 16), 256),
        ((1, 16), 256),
        ((0, 1 << 62), 256),
        ((usize::MAX - 7, 16), 256),
        ((0, 16), 255),
    ] {
        let finding = first_finding(rows, [0, 32], 32, len)?;
        assert_eq!(finding.kind, FindingKind::OutOfBounds, "{finding:?}");
        assert_eq!(finding.sites[0].file, file!());
    }
    for (threads, alive) in [(20, 32), (32, 20), (1, 1)] {
        let finding = first_finding((0, 16), [0, alive], threads, 256)?;
        assert_eq!(
            finding.fault,
            Some(Fault::MissingLanes { mask: (1 << threads.min(alive)) - 1 })
        );
    }
    assert_eq!(first_finding((0, 16), [16, 32], 32, 256)?.kind, FindingKind::WarpMask);

    let mut out = device.zeros(256)?;
    square((0, 16), [32, 32], &mut out).launch(device, Grid::new(1, 32))?;
    assert_eq!(out.to_vec()?, [16.0; 256]);
    Ok(())
}

topic!(language::fragments:
    products_of_f16, products_of_bf16, sums_are_mapped_reduced_and_rounded,
    a_fragment_needs_its_memory_and_its_whole_warp,
);
