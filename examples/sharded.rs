//! Sorts, groups and sums generated sales on many ranks, and checks the results on the host.
//!
//! ```sh
//! cargo build --release --features mpi --example sharded
//! mpirun -n 3 target/release/examples/sharded 1000000
//! ```
use warpsafe::prelude::*;

const SHOPS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Sale {
    number: usize,
    shop: u32,
    cents: u32,
}

/// The same on the host and on a device. The shops with low numbers sell most.
#[device_fn]
fn sale(number: usize) -> Sale {
    let bits = (number as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bits = (bits ^ (bits >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let (a, b) = ((bits >> 44) as usize % SHOPS, (bits >> 24) as usize % SHOPS);
    Sale { number, shop: (a * b / SHOPS) as u32, cents: bits as u32 % 10_000 }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ranks = warpsafe::default_ranks()?;
    let default = if ranks.device().capabilities().is_checker() { 5_000 } else { 1_000_000 };
    let len = std::env::args().nth(1).map_or(Ok(default), |len| len.parse())?;

    // Each rank computes only its own part.
    let mut sales = ranks.split(ranks.device().generate(len, op!(|i| sale(i)))).to_sharded_vec()?;
    let mut shops = sales.map(op!(|sale| sale.shop)).to_sharded_vec()?;
    shops.sort_by_key(&mut sales)?;
    let cents = sales.map(op!(|sale| sale.cents as u64));
    let (shops, takings) = shops.reduce_by_key(&cents, Sum)?;
    let (total, best) = (cents.sum()?, takings.argmax()?);

    let mut expected = std::collections::BTreeMap::new();
    (0..len).map(sale).for_each(|it| *expected.entry(it.shop).or_default() += u64::from(it.cents));
    assert_eq!(shops.zip(&takings).to_vec()?, Vec::from_iter(expected.clone()));
    assert_eq!(total, expected.values().sum());
    assert!(sales.map(op!(|sale| (sale.shop, sale.number))).is_sorted()?, "the sort is stable");
    assert!(sales.local().to_vec()?.iter().all(|it| *it == sale(it.number)));
    assert!(sales.local().len().abs_diff(len / ranks.size()) <= 1, "the sort is balanced");

    let best =
        best.map(|at| shops.get(at).and_then(|shop| Ok((shop, takings.get(at)?)))).transpose()?;
    assert_eq!(best.map(|it| it.1), expected.values().copied().max());
    if ranks.rank() == 0 {
        let transport = if ranks.uses_nccl() { "NCCL" } else { "MPI" };
        println!("{ranks:?}, through {transport}");
        println!("{len} sales in {} shops, for {total} cents", shops.len());
        best.inspect(|(shop, cents)| println!("shop {shop} took the most, {cents} cents"));
        println!("this rank sent {} bytes of vectors", ranks.traffic().vector_bytes);
    }
    Ok(())
}
