//! Lengths and data.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::tile_sizes;

use crate::Subject;

/// The bits of element `i`, by splitmix64. Unoptimised, it is far quicker than `rand`.
pub(super) fn random(i: usize) -> u64 {
    let z = (i as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// Nothing, one element, and each edge of a thread, a warp and a tile with its two neighbours.
pub(super) fn around_edges<T>(device: &Device<impl Backend>) -> Vec<usize> {
    let edges = tile_sizes(device, size_of::<T>()).into_iter().chain([1]);
    let mut lengths: Vec<_> = edges.flat_map(|edge| [edge - 1, edge, edge + 1]).collect();
    lengths.sort_unstable();
    lengths.dedup();
    lengths
}

/// A length at which every algorithm has a whole tile and a partial one.
pub(super) fn several_tiles<T>(device: &Device<impl Backend>) -> usize {
    tile_sizes(device, size_of::<T>()).last().unwrap() + 77
}

/// Lengths for a type that differs little from one that is tested around every edge.
pub(super) fn few<T>(device: &Device<impl Backend>) -> Vec<usize> {
    vec![0, 1, 2, 33, 1001, several_tiles::<T>(device)]
}

/// 2^24 + 1, or what a simulator can afford.
pub(super) fn long(subject: &Subject<impl Backend>) -> usize {
    if subject.is_simulated() { (1 << 19) + 1 } else { (1 << 24) + 1 }
}

/// The elements that follow a slice under test.
pub(super) const AFTER: usize = 5;

/// `values` from `offset` on, with `neighbour` on both sides.
pub(super) fn surrounded<T: Copy>(values: &[T], offset: usize, neighbour: T) -> Vec<T> {
    [&vec![neighbour; offset], values, &[neighbour; AFTER]].concat()
}

/// A vector of `make` of each index.
pub(super) fn tabulate<T: Element, B: Backend>(
    device: &Device<B>,
    len: usize,
    make: impl Fn(usize) -> T,
) -> Result<(Vec<T>, DeviceVec<T, B>)> {
    let values: Vec<T> = (0..len).map(make).collect();
    device.upload(&values).map(|vector| (values, vector))
}

/// Lengths for an algorithm that is built on others: a few short ones, and several tiles of a scan.
pub(super) fn lengths(subject: &Subject<impl Backend>) -> Vec<usize> {
    let long = several_tiles::<u32>(subject);
    vec![0, 1, 2, 33, 1001, if subject.is_simulated() { long / 3 } else { long }]
}
