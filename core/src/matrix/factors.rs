//! The two factors of a product, and how they are loaded.

use super::{Half, hardware};
use crate::{Element, Number, Thread, device_fn};

macro_rules! factor {
    ($(#[$doc:meta])* $name:ident, $pairs_are_in_columns:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Element)]
        pub struct $name<T> {
            pub(super) pairs: [u32; 4],
            pub(super) of: [T; 0],
        }

        #[device_fn(builtin)]
        impl<T: Half> $name<T> {
            /// The matrix with `memory[start + i * stride + j]` in row `i` and column `j`.
            ///
            /// It is one instruction from shared memory, if each row starts on a multiple of 16 bytes.
            pub fn load(t: Thread, memory: &[T], start: usize, stride: usize) -> Self {
                Self::gather(t, memory, false, |row, half| start + row * stride + 8 * half)
            }

            /// The matrix with `memory[start + j * stride + i]` in row `i` and column `j`.
            pub fn load_transposed(t: Thread, memory: &[T], start: usize, stride: usize) -> Self {
                Self::gather(t, memory, true, |row, half| start + row * stride + 8 * half)
            }

            /// Loads rows that lie anywhere, as in a swizzled tile. `start(row, half)` gives the index of
            /// the first eight elements of a row for a `half` of 0, and of the others for 1. They become
            /// columns if `transposed`.
            pub fn gather(
                t: Thread,
                memory: &[T],
                transposed: bool,
                start: impl Fn(usize, usize) -> usize,
            ) -> Self {
                let run = |quarter: usize, row: usize| {
                    let (down, across) = (quarter % 2, quarter / 2);
                    if transposed { start(8 * across + row, down) } else { start(8 * down + row, across) }
                };
                Self { pairs: load(t, memory, transposed != $pairs_are_in_columns, run), of: [] }
            }
        }
    };
}

factor! {
    /// The left factor of a product.
    Left, false
}

factor! {
    /// The right factor of a product.
    Right, true
}

/// This lane's pair of each quarter, whose rows in memory start at `run(quarter, row)`. The two lie in
/// one row, unless they go `across_rows`.
#[device_fn]
fn load<T: Half>(
    t: Thread,
    memory: &[T],
    across_rows: bool,
    run: impl Fn(usize, usize) -> usize,
) -> [u32; 4] {
    if hardware::loads(memory) {
        let own = run(hardware::lane(t) / 8, hardware::lane(t) % 8);
        let is_aligned = hardware::check_row(memory, own);
        hardware::call_roll(t);
        if t.all(is_aligned) {
            // Even lanes that disagree must take the same instruction.
            return if t.all(across_rows) {
                hardware::load(memory, own, true)
            } else {
                hardware::load(memory, own, false)
            };
        }
    } else {
        hardware::call_roll(t);
    }
    let (line, first) = (hardware::lane(t) / 4, hardware::lane(t) % 4 * 2);
    std::array::from_fn(|quarter| {
        let [low, high] = if across_rows {
            [run(quarter, first) + line, run(quarter, first + 1) + line]
        } else {
            let at = run(quarter, line) + first;
            [at, at + 1]
        };
        join(memory[low], memory[high])
    })
}

#[device_fn]
pub(super) fn join<T: Number>(low: T, high: T) -> u32 {
    low.to_bits().cast::<u32>() | high.to_bits().cast::<u32>() << 16
}

/// The first or the second of a pair.
#[device_fn]
pub(super) fn part<T: Number>(pair: u32, which: usize) -> T {
    T::from_bits((pair >> (16 * which)).cast::<T::Bits>())
}
