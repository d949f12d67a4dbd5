//! Combines values into places with atomics.
//!
//! Atomics on one place run one after the other, so a block first gathers what it can in a table in
//! shared memory. The first place to come to a row of the table keeps it, and a hot place is likely
//! to come first. Other places go straight to global memory.

use warpsafe::{DeviceSlice, DeviceSliceMut, Result, prelude::*};

use super::input::{Input, Operator};
use crate::{
    tile::Tiling,
    tuning::{self, CELLS, MOST_COLUMNS},
};

/// The place of a row that none has come to.
const FREE: usize = usize::MAX;

/// How a value gets into its place.
#[derive(Clone, Copy, PartialEq, Eq, Element)]
pub(crate) enum Update {
    /// It overwrites what is there.
    Store,
    /// The operator is addition, which has an instruction.
    Add,
    /// By compare-and-swap, and only if that would change something.
    Retry,
}

/// Combines each value into the place beside it, in any order. `op` is commutative too.
///
/// A sum of floats skips its zeros if `negative_zeros` has a count, and that is 0.
pub(crate) fn atomic_scatter<T: Number, B: Backend>(
    Input { device, len, item, .. }: Input<'_, (usize, T), B>,
    mut out: DeviceSliceMut<'_, T, B>,
    update: Update,
    identity: T,
    op: Operator<'_, T>,
    negative_zeros: DeviceSlice<'_, usize, B>,
) -> Result<()> {
    let tiling = tuning::SCATTER.tiling(device.capabilities(), size_of::<T>());
    let size = table_size::<T>(tiling);
    let places = out.slice(..).checked_len()?.clamp(1, size).next_power_of_two();
    let columns = match update {
        Update::Store => 1,
        _ => (size / places).min(MOST_COLUMNS).min(tiling.threads),
    };
    let spread = columns.ilog2();
    let launch = scatter_tiles(
        item,
        len,
        &mut out,
        identity,
        op,
        negative_zeros,
        spread,
        Const((update, tiling)),
    );
    tiling.launch(launch, device, len)
}

/// The cells of the table, each of which may have an owner.
#[device_fn]
fn table_size<T: Number>(tiling: Tiling) -> usize {
    tiling.table(CELLS, size_of::<usize>() + size_of::<T>(), 0)
}

/// A row has `2^spread` cells.
#[kernel(precompiled(T = [u8, u16, u32, u64, i8, i16, i32, i64, f32, f64]))]
fn scatter_tiles<T: Number>(
    t: Thread,
    item: impl Fn(usize) -> (usize, T),
    len: usize,
    out: &[Atomic<T>],
    identity: T,
    op: impl Fn(T, T) -> T,
    negative_zeros: &[usize],
    spread: u32,
    Const((update, tiling)): Const<(Update, Tiling)>,
) {
    let size = table_size::<T>(tiling);
    let (mut owners, mut cells) = (t.shared_slice::<usize>(size), t.shared_slice::<T>(size));
    for i in (t.index()..size).step_by(t.block_size()) {
        (owners[i], cells[i]) = (FREE, identity);
    }
    // Orders the empty table before its use.
    t.sync_block();

    let (rows, columns) = (size >> spread, 1usize << spread);
    let (shared_owners, shared_cells) = (t.as_atomic(&mut owners), t.as_atomic(&mut cells));
    let is_sum = T::IS_FLOAT && update == Update::Add;
    let skips_zeros = is_sum && !negative_zeros.is_empty() && negative_zeros[0] == 0;
    let combine = |_, (place, value): (usize, T)| match row_for(place, shared_owners, rows) {
        _ if is_sum && skips_zeros & (value == T::ZERO) => {}
        Some(row) => {
            let cell = (row << spread) + (t.index() & (columns - 1));
            apply(&shared_cells[cell % size], value, update, &op);
        }
        None => apply(&out[place], value, update, &op),
    };
    tiling.specialized(tiling.tile(t.block_index(), len), |tiling, tile| {
        tiling.each_round(t, tile, |round| {
            tiling.store(t, tile, round, &tiling.load(t, tile, round, &item), combine);
        });
    });
    // Orders the updates of the table before its reads.
    t.sync_block();

    for row in (t.index()..rows).step_by(t.block_size()) {
        if owners[row] != FREE {
            // Each thread starts in another bank.
            let cell = |k: usize| cells[(row << spread) + ((row + k) & (columns - 1))];
            let total = (1..columns).fold(cell(0), |total, k| op(total, cell(k)));
            apply(&out[owners[row]], total, update, &op);
        }
    }
}

/// A place's row of the table, which it takes if that is free, unless another place has it.
#[device_fn]
fn row_for(place: usize, owners: &[Atomic<usize>], rows: usize) -> Option<usize> {
    // Places that are a power of two apart should not share a row.
    let size = owners.len();
    let row = (place + place / size + place / (size * size)) & (rows - 1);
    let mut owner = owners[row % size].load(Ordering::Relaxed);
    if owner == FREE {
        owner = owners[row % size].compare_and_swap(FREE, place, Ordering::Relaxed);
    }
    (owner == FREE || owner == place).then_some(row)
}

#[device_fn]
pub(super) fn apply<T: Number>(
    place: &Atomic<T>,
    value: T,
    update: Update,
    op: impl Fn(T, T) -> T,
) {
    match update {
        Update::Store => place.store(value, Ordering::Relaxed),
        Update::Add => _ = place.fetch_add(value, Ordering::Relaxed),
        Update::Retry => {
            let (mut old, order) = (place.load(Ordering::Relaxed), Ordering::Relaxed);
            while op(old, value).to_bits() != old.to_bits()
                && let Err(found) = place.compare_exchange(old, op(old, value), order, order)
            {
                old = found;
            }
        }
    }
}
