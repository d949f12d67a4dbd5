use warpsafe::prelude::*;

fn main() -> warpsafe::Result<()> {
    let device = warpsafe::default_device()?;
    let host = Vec::from_iter((0..100_000u32).map(|i| i.wrapping_mul(2_654_435_761) % 1000));
    let mut keys = device.upload(&host)?;
    keys.sort()?;
    let sums = keys.inclusive_scan(Sum)?;
    let even = sums.filter(op!(|x| x % 2 == 0))?;
    println!("{} {:?}", even.len(), even.to_vec()?.last());
    Ok(())
}
