//! Each call on sharded vectors, and the same on one device.

use warpsafe::{Result, bytes_of, f16, prelude::*};

use crate::{awkward, both, random};

/// Asserts that an expression has the same bits with the first of each pair as with the second.
macro_rules! same {
    ($($name:ident),+ => $($value:expr),+ $(,)?) => {
        let whole = { $(let $name = &$name.0;)+ [$($crate::compare::Bits::bits(&$value)),+] };
        let sharded = { $(let $name = &$name.1;)+ [$($crate::compare::Bits::bits(&$value)),+] };
        for ((whole, sharded), text) in whole.iter().zip(sharded).zip([$(stringify!($value)),+]) {
            assert!(*whole == sharded, "{text} differs");
        }
    };
}
pub(crate) use same;

pub(crate) trait Bits {
    fn bits(&self) -> Vec<u8>;
}

impl<T: Element> Bits for Vec<T> {
    fn bits(&self) -> Vec<u8> {
        bytes_of(self).into()
    }
}

impl<T: Element, const N: usize> Bits for [T; N] {
    fn bits(&self) -> Vec<u8> {
        bytes_of(self).into()
    }
}

/// One affine map after another, which does not commute.
#[device_fn]
fn compose(f: (u32, u32), g: (u32, u32)) -> (u32, u32) {
    (f.0.wrapping_mul(g.0), f.1.wrapping_mul(g.0).wrapping_add(g.1))
}

fn maps(len: usize) -> Vec<(u32, u32)> {
    random(1, len, |it| (it | 1, it >> 7))
}

pub(crate) fn moves(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    let values = random(2, len, |it| (it as u8, (it % 3 > 0).then_some(it)));
    let (mut v, mut n) =
        (both(ranks, &values, starts), both(ranks, &random(3, len, |it| it), starts));
    assert_eq!((v.1.len(), v.1.starts()), (len, starts));
    same!(v, n =>
        v.to_vec()?,
        v.zip(n).enumerate().slice(len / 4..len - len / 5).step_by(3).to_vec()?,
        Vec::from_iter(v.get(len / 2).ok()),
    );
    for width in [1, len / 2, usize::MAX] {
        let ((before, after), own) = (v.1.edges(width, width / 2)?, v.1.local_range());
        assert_eq!(before.to_vec()?, values[own.start.saturating_sub(width)..own.start]);
        assert_eq!(after.to_vec()?, values[own.end..len.min(own.end + width / 2)]);
    }
    let (root, gathered) = (ranks.size() - 1, v.1.gather_to(ranks.size() - 1)?);
    assert_eq!(
        gathered.map(|it| it.to_vec().unwrap()).as_ref(),
        (ranks.rank() == root).then_some(&values)
    );

    v.1 = v.1.try_clone()?;
    v.1.rebalance()?;
    assert!((len / ranks.size()..=len.div_ceil(ranks.size())).contains(&v.1.local().len()));
    n.1.rebalance_like(&v.1)?;
    let (noise, mut zeros) = (ranks.device().random::<u32>(4, len), ranks.zeros::<u32>(len)?);
    n.0.update_with(&noise, |a, b| a * 3 + b + 7)?;
    zeros.assign(ranks.split(&noise))?;
    zeros.update(|it| it + 7)?;
    n.1.update_with(&zeros, |a, b| a * 3 + b)?;
    same!(v, n => v.to_vec()?, n.to_vec()?);
    zeros.fill(5)?;
    assert_eq!(zeros.to_vec()?, vec![5; len]);
    Ok(())
}

pub(crate) fn reductions(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    let (n, m) =
        (both(ranks, &random(5, len, |it| it % 1000), starts), both(ranks, &maps(len), starts));
    let edges = ranks.device().upload(&[3, 10, 500])?;
    same!(n, m =>
        [n.sum()?, n.map(|it| it | 1).product()?, n.dot(n)?],
        [n.sum_as::<u64>()?],
        [m.reduce((3, 4), op!(|f, g| compose(f, g)))?],
        [n.count(op!(|it| it > 900))?],
        [n.position(op!(|it| it == 77))?],
        [n.find(op!(|it| it > 997))?],
        [0, 999].map(|limit| (n.any(op!(|it| it > limit)).unwrap(), n.all(op!(|it| it > limit)).unwrap())),
        n.histogram(1001)?.to_vec()?,
        n.histogram_even(2, 1.0..900.0)?.to_vec()?,
        n.histogram_by_edges(&edges)?.to_vec()?,
    );
    let mostly_nan = |it: u32| if it.is_multiple_of(5) { awkward(it >> 8 & 1) } else { f32::NAN };
    // It falls only at the middle, which is a border of some shards.
    let rising = Vec::from_iter((0..len).map(|i| if i < len / 2 { i as f32 } else { 1.0 }));
    for values in [
        random(6, len, awkward),
        random(7, len, mostly_nan),
        vec![f32::NAN; len],
        vec![-0.0; len],
        rising,
    ] {
        let (x, plain) =
            (both(ranks, &values, starts), |it: Option<f32>| it.filter(|it| !it.is_nan()));
        same!(x =>
            [plain(x.min()?), plain(x.max()?), plain(x.minmax()?.map(|it| it.0)), plain(x.minmax()?.map(|it| it.1))],
            [plain(Some(x.slice(..len.min(99)).sum()?))],
            [x.argmin()?, x.argmax()?],
            [x.is_sorted()?],
        );
    }
    Ok(())
}

pub(crate) fn scans(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    let (n, m) = (both(ranks, &random(8, len, |it| it), starts), both(ranks, &maps(len), starts));
    same!(n, m =>
        m.inclusive_scan(op!(|f, g| compose(f, g)))?.to_vec()?,
        m.exclusive_scan((3, 4), op!(|f, g| compose(f, g)))?.to_vec()?,
        n.adjacent_difference()?.to_vec()?,
    );
    let terms = random(9, len, |it| if it % 2 == 0 { 0.0 } else { 1.1f32.powi(it as i32 % 99) });
    let sums = both(ranks, &terms, starts).1.inclusive_scan(Sum)?.to_vec()?;
    assert!((1..len).all(|i| if terms[i] == 0.0 {
        sums[i] == sums[i - 1]
    } else {
        sums[i] >= sums[i - 1]
    }));
    Ok(())
}

pub(crate) fn runs(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    let long = Vec::from_iter(
        (0..len as u32).map(|i| awkward(if i * 4 < len as u32 * 3 { 2 + i % 2 } else { i % 2 })),
    );
    let (m, op) = (both(ranks, &maps(len), starts), op!(|f, g| compose(f, g)));
    for keys in [random(10, len, awkward), long, vec![1.0; len]] {
        let k = both(ranks, &keys, starts);
        same!(k, m =>
            k.unique()?.to_vec()?,
            k.reduce_by_key(m, &op).and_then(|(keys, totals)| keys.zip(&totals).to_vec())?,
            k.run_lengths()?.1.to_vec()?,
            k.inclusive_scan_by_key(m, &op)?.to_vec()?,
            k.exclusive_scan_by_key(m, (3, 4), &op)?.to_vec()?,
            k.filter(op!(|it| it > 0.0))?.to_vec()?,
            k.remove_if(op!(|it| it > 0.0))?.to_vec()?,
            m.select(k.map(op!(|it| it == 0.0)))?.to_vec()?,
        );
    }
    Ok(())
}

pub(crate) fn reproducible(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    let x =
        both(ranks, &random(11, len, |it| (it as i32 as f32) * 1.3f32.powi(it as i32 % 9)), starts);
    let n = both(ranks, &random(12, len, |it| it), starts);
    // It is not associative, so any other grouping or order shows.
    let op = |a: Val<u32>, b: Val<u32>| a * 31 + b * 17;
    same!(x, n =>
        [x.reproducible().sum()?],
        [n.reproducible().reduce(5, op)?, n.slice(..len & !255).reproducible().reduce(5, op)?],
        n.reproducible().inclusive_scan(op)?.to_vec()?,
        n.reproducible().exclusive_scan(5, op)?.to_vec()?,
    );
    Ok(())
}

fn scatter<T: Number>(
    ranks: &Ranks,
    starts: &[usize],
    values: &[T],
    all: &[Scatter],
) -> Result<()> {
    let (len, src) = (values.len(), both(ranks, values, starts));
    // Few buckets, a few hot ones among many, and many.
    for (buckets, step) in [(3, 1), (2 * len + 1, len / 3 + 1), (2 * len + 1, 1)] {
        let index = both(
            ranks,
            &random(13, len, |it| (it as usize % buckets / step * step) as i32),
            starts,
        );
        let (old, shards) = (
            random(14, buckets, |it| (it % 7).cast::<T>()),
            crate::shardings(buckets, ranks.size()),
        );
        for (case, &options) in all.iter().enumerate() {
            let (whole, mut sharded) = both(ranks, &old, &shards[case % shards.len()]);
            let mut whole = Tensor::new(whole, &[buckets])?;
            whole.scatter_reduce(
                0,
                &Tensor::new(&index.0, &[len])?,
                &Tensor::new(&src.0, &[len])?,
                options,
            )?;
            sharded.scatter_reduce(&index.1, &src.1, options)?;
            assert!(whole.to_vec()?.bits() == sharded.to_vec()?.bits(), "{options:?} on {buckets}");
        }
    }
    Ok(())
}

pub(crate) fn scatters(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    let [sum, max, mean, last] =
        [Reduction::Sum, Reduction::Max, Reduction::Mean, Reduction::Replace].map(Scatter::new);
    let integers =
        [sum, sum.include_self(false), max.include_self(false), mean, last.deterministic(true)];
    scatter(ranks, starts, &random(15, len, |it| it as i32), &integers)?;
    scatter(
        ranks,
        starts,
        &random(16, len, |it| f16::from_f32((it % 999) as f32 / 7e2)),
        &[sum.deterministic(true)],
    )
}
