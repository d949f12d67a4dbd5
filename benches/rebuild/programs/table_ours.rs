use warpsafe::prelude::*;

fn main() -> warpsafe::Result<()> {
    let device = warpsafe::default_device()?;
    let ids = Vec::from_iter((0..100_000u64).map(|i| i * 2_654_435_761 % 1000));
    let mut ids = device.upload(&ids)?;
    let mut prices = ids.map(|id| (id % 97).cast::<f64>()).to_device_vec()?;
    let mut days = ids.map(|id| (id % 31).cast::<i16>()).to_device_vec()?;

    let order = days.argsort()?;
    println!("{}", ids.gather(&order).slice(..100).sum()?);
    ids.sort_by_key(&mut prices)?;
    let (groups, totals) = ids.reduce_by_key(&prices, Sum)?;
    println!("{} {:?} {:?}", groups.len(), totals.max()?, totals.argmin()?);
    let (dear, cheap) = totals.partition(op!(|total| total > 4000.0))?;
    println!("{} {}", dear.sum()?, cheap.len());
    println!("{:?}", days.histogram(31)?.to_vec()?);
    days.sort_by(op!(|a, b| a % 7 < b % 7))?;
    println!("{} {}", days.unique()?.len(), days.count(op!(|day| day < 9))?);
    let wanted = device.upload(&[5, 500, 5000])?;
    println!("{:?} {}", ids.lower_bound(&wanted)?.to_vec()?, groups.intersection(&wanted)?.len());
    println!("{}", prices.inclusive_scan(Sum)?.get(999)?);
    Ok(())
}
