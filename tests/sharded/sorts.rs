//! Sorts beside those of one device, and what they cost.

use std::sync::atomic::Ordering::Relaxed;

use warpsafe::{Comparable, Result, prelude::*};

use crate::{awkward, both, capped, compare::same, random};

/// Makes a call on a pair, and asserts that the shards keep their lengths.
macro_rules! on_both {
    ($pair:ident.$method:ident($($argument:expr)?) $(with $values:ident)?) => {
        let starts = $pair.1.starts().to_vec();
        $pair.0.$method($($argument)? $(&mut $values.0)?)?;
        $pair.1.$method($($argument)? $(&mut $values.1)?)?;
        assert_eq!($pair.1.local().len(), $pair.1.local_range().len());
        assert_eq!($pair.1.starts(), starts);
    };
}

pub(crate) fn pairs(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    let falling = Vec::from_iter((0..len).rev().map(|it| it as f32));
    for keys in [random(20, len, awkward), random(21, len, f32::from_bits), vec![1.0; len], falling]
    {
        let (mut k, mut v) =
            (both(ranks, &keys, starts), both(ranks, &Vec::from_iter(0..len), starts));
        same!(k => k.arg_top_k(len / 2 + 1)?.to_vec()?, k.arg_bottom_k(3)?.to_vec()?);
        on_both!(k.sort_by_key() with v);
        same!(k, v => k.to_vec()?, v.to_vec()?);
    }
    Ok(())
}

pub(crate) fn sorts(ranks: &Ranks, starts: &[usize], len: usize) -> Result<()> {
    pairs(ranks, starts, len)?;
    let mut x = both(ranks, &random(22, len, awkward), starts);
    same!(x => x.top_k(5)?.to_vec()?, x.bottom_k(len + 1)?.to_vec()?, x.top_k(0)?.to_vec()?);
    on_both!(x.sort_descending());
    same!(x => x.to_vec()?);

    // Runs of keys of one byte are sorted again, not merged.
    let mut bytes = both(ranks, &random(23, len, |it| (it & it >> 8 & it >> 16) as u8), starts);
    on_both!(bytes.sort());
    let mut wide = both(ranks, &random(24, len, |it| (awkward(it), u64::from(it >> 30))), starts);
    let mut v = both(ranks, &random(25, len, |it| it), starts);
    on_both!(wide.sort_by_key_descending() with v);
    same!(bytes, wide, v => bytes.to_vec()?, wide.to_vec()?, v.to_vec()?);

    on_both!(v.sort_by(op!(|a, b| a % 5 > b % 5)));
    same!(v => v.to_vec()?);
    on_both!(v.sort_on(op!(|it| it as u8)));
    same!(v => v.to_vec()?);

    // A comparator that is no order loses nothing.
    v.1.sort_by(op!(|a: u32, b: u32| (a ^ (b >> 1)) & 4 == 0))?;
    let [mut before, mut after] = [v.0.to_vec()?, v.1.to_vec()?];
    before.sort();
    after.sort();
    assert_eq!(before, after);
    Ok(())
}

/// A sort sends no element twice, and little else, and fits in 2.5 times its shard.
pub(crate) fn costs() {
    fn cost<K: Comparable, V: Element>(key: impl Fn(u32) -> K, value: V) {
        let (len, (ranks, room)) = (100_000, capped::ranks());
        let bytes = len * (size_of::<K>() + size_of::<V>());
        room.store(bytes as isize * 5 / 2, Relaxed);
        let mut keys = ranks.upload(&random(ranks.rank() as u64, len, key)).unwrap();
        let mut values = ranks.upload(&vec![value; len]).unwrap();
        keys.sort_by_key(&mut values).unwrap();
        let (traffic, leaving) = (ranks.traffic(), bytes - bytes / ranks.size());
        assert!((traffic.vector_bytes as usize).abs_diff(leaving) < bytes / 50, "{traffic:?}");
        assert!((traffic.summary_bytes as usize) < bytes / 20, "{traffic:?}");
        assert!(keys.is_sorted().unwrap());
    }
    cost(|it| it, ());
    cost(|it| (it as f32, u64::from(it)), 0u32);
}
