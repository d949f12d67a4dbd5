//! Sums chunks of 100, directly and as sums of sums of 10, and times both through lazy views. Then
//! times a loop of `set` against one `fill`.
//!
//! `cargo run --release --example chunk_sums -- [elements to sum] [elements to set]`

use std::error::Error;

use warpsafe::{Result, prelude::*};

fn direct<V: View<Item = u32>>(view: V) -> Result<DeviceVec<u32, V::Backend>> {
    view.chunks(100).sum()
}

fn nested<V: View<Item = u32>>(view: V) -> Result<DeviceVec<u32, V::Backend>> {
    view.chunks(10).sum()?.chunks(10).sum()
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let device = warpsafe::default_device()?;

    let values = device.upload(&Vec::from_iter(0..1000))?;
    let sums = Vec::from_iter((0..10).map(|chunk| chunk * 10_000 + 4950));
    assert_eq!(direct(&values)?.to_vec()?, sums);
    assert_eq!(nested(&values)?.to_vec()?, sums);

    let name = &device.capabilities().name;
    let is_slow = cfg!(debug_assertions) || name.starts_with("simulator");
    let [to_sum, to_set] = if is_slow { [10_000, 1000] } else { [10_000_000, 1_000_000] };
    let (to_sum, to_set) = (size(1, to_sum)?, size(2, to_set)?);
    println!("device: {name}");
    time_sums(&device, to_sum)?;
    Ok(time_fills(&device, to_set)?)
}

fn size(position: usize, default: u32) -> std::result::Result<u32, String> {
    let Some(text) = std::env::args().nth(position) else { return Ok(default) };
    text.parse().map_err(|_| format!("a size is a whole number below 2^32, and `{text}` is not"))
}

fn time_sums(device: &Device, len: u32) -> Result<()> {
    let host = Vec::from_iter(0..len);
    let backwards = Vec::from_iter((0..len).rev());
    let (values, indices) = (device.upload(&host)?, device.upload(&backwards)?);
    let padded = device.upload(&[&[7], &host[..], &[7]].concat())?;
    let odd = Vec::from_iter(host.iter().map(|x| x | 1));

    println!("\nsums of chunks of 100 in {len} elements");
    println!("{:<12}{:>14}{:>14}", "", "direct", "nested");
    time_view("vector", &values, &host)?;
    time_view("slice", padded.slice(1..=host.len()), &host)?;
    time_view("map", values.map(|x| x | 1), &odd)?;
    time_view("counting", device.counting(0, host.len()), &host)?;
    time_view("gather", values.gather(&indices), &backwards)
}

/// Times both sums of a view, and checks them against its elements on the `host`.
fn time_view(name: &str, view: impl View<Item = u32>, host: &[u32]) -> Result<()> {
    let sum = |chunk: &[u32]| chunk.iter().copied().fold(0, u32::wrapping_add);
    let expected = Vec::from_iter(host.chunks(100).map(sum));
    print!("{name:<12}");
    for sums in [direct, nested] {
        // This first call also compiles the kernels.
        assert_eq!(sums(&view)?.to_vec()?, expected);
        print!("{:>11.3} ms", milliseconds(view.device(), || sums(&view))?);
    }
    println!();
    Ok(())
}

fn time_fills(device: &Device, len: u32) -> Result<()> {
    let mut values = device.zeros::<u32>(len as usize)?;
    // Neither timing should pay for the first touch of the memory, or for compiling.
    values.fill(1)?;

    let set = milliseconds(device, || (0..values.len()).try_for_each(|i| values.set(i, 7)))?;
    assert_eq!(values.to_vec()?, vec![7; values.len()]);
    let fill = milliseconds(device, || values.fill(42))?;
    assert_eq!(values.to_vec()?, vec![42; values.len()]);

    println!("\nsetting {len} elements");
    println!("{:<12}{set:>11.3} ms\n{:<12}{fill:>11.3} ms", "loop of set", "one fill");
    Ok(())
}

fn milliseconds<B: Backend, T>(
    device: &Device<B>,
    work: impl FnOnce() -> Result<T>,
) -> Result<f64> {
    Ok(device.time(work)?.1.as_secs_f64() * 1e3)
}
