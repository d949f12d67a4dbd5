//! Sets of a warp's lanes, one bit for each.

/// The number of lanes in a warp.
pub(crate) const WARP: usize = warpsafe_core::ir::WARP_SIZE as usize;

/// One value for each lane.
pub(crate) type Row = [u64; WARP];

/// The members of a set, lowest first.
#[inline(always)]
pub(crate) fn each(mut lanes: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| first(lanes))?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

/// The lowest member of a set that is not empty.
#[inline(always)]
pub(crate) fn first(lanes: u32) -> usize {
    lanes.trailing_zeros() as usize % WARP
}

/// The members for which `keep` holds.
#[inline(always)]
pub(crate) fn filter(lanes: u32, mut keep: impl FnMut(usize) -> bool) -> u32 {
    each(lanes).fold(0, |kept, lane| kept | u32::from(keep(lane)) << lane)
}
