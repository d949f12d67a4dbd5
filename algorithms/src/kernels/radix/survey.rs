//! Looks at the keys before any moves, to [plan](super::plan) their sort.

use std::ops::Range;

use warpsafe::{
    DeviceSlice, Result,
    backend::{Capabilities, TileShape},
    prelude::*,
};

use super::{
    Sorting,
    digits::{Coding, RADIX, of_word},
    histogram,
    local::{self, repeats},
    plan::{Plan, Totals},
    status,
};
use crate::{size_of, tile::Tiling, tuning};

/// Whether the host learns the counts of `len` keys that have so many `digits`.
pub(super) fn looks<B: Backend>(
    device: &Device<B>,
    sorting: Sorting,
    (len, digits): (usize, usize),
) -> bool {
    let least = match digits > tuning::MOST_UNGUESSED_DIGITS {
        true => tuning::LONG_KEYS_WORTH_A_WAIT,
        false => tuning::WORTH_A_WAIT,
    };
    let may_look = !device.capabilities().queues || (sorting.may_wait && len >= least);
    may_look && !device.is_recording()
}

/// Whether it also draws a sample of them if it does, since a local sort may follow.
pub(super) fn samples<K: Element, V: Element>(
    device: &Capabilities,
    sorting: Sorting,
    (len, digits): (usize, usize),
) -> bool {
    // A sort that must not wait behind a queue takes the same way where there is none.
    sorting.may_wait
        && device.tile_shape == TileShape::Wide
        && digits > tuning::LEAST_SPARED_DIGITS
        && u32::try_from(len).is_ok_and(|len| len > 1)
        && !local_tilings::<K, V>(device, Coding::of::<K>(false, 0)).is_empty()
}

fn local_tilings<K: Element, V: Element>(device: &Capabilities, coding: Coding) -> Vec<Tiling> {
    local::tilings(device, size_of::<K>() + size_of::<V>(), local::has_origins::<V>(coding))
}

/// Counts these `digits` of the keys in the `status`, and plans the passes over them with this tiling.
pub(super) fn survey<K: Element, V: Element, U: Integer, B: Backend>(
    keys: DeviceSlice<'_, K, B>,
    (status, tiling): (&mut DeviceVec<u64, B>, Tiling),
    sorting: Sorting,
    (mut coding, digits): (Coding, Range<u32>),
) -> Result<Plan> {
    let (device, len) = (keys.device(), keys.checked_len()?);
    status.fill(0)?;
    let counting = histogram::tiling(device.capabilities(), size_of::<K>(), len);
    let shape = Const((coding, digits.start, counting));
    counting.launch(histogram::count_digits::<K, U>(keys, &mut *status, shape), device, len)?;
    if !looks(device, sorting, (len, digits.len())) {
        return Ok(Plan::blind(coding, digits, tiling));
    }

    let of_repeats = status::repeats::<K>();
    let is_sampled = const { size_of::<K>() > tuning::LEAST_SPARED_DIGITS }
        && samples::<K, V>(device.capabilities(), sorting, (len, digits.len()));
    if is_sampled {
        repeats::count::<K, U, B>(keys, coding, status.slice_mut(of_repeats.clone()))?;
    }
    let counts = status.slice(..of_repeats.end).to_vec()?;
    let totals = Totals { len, counts: &counts[..status::totals::<K>()] };
    coding.narrow(&totals.counts[totals.counts.len() - RADIX..]);
    let mut plan = Plan::new(coding, digits, tiling, totals);
    if is_sampled {
        let repeats = repeats::Repeats { len, counts: &counts[of_repeats] };
        let tilings = local_tilings::<K, V>(device.capabilities(), coding);
        plan.spare((totals, repeats), of_word::<K>(1) as usize, &tilings);
    }
    Ok(plan)
}
