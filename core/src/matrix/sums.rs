//! Sums of products, and what can be done with their elements and their rows.

use super::{
    Half, Left, Right,
    factors::{join, part},
    hardware,
};
use crate::{Element, Float, Number, Thread, device_fn};

/// A fragment of `f32`, to which products are added.
#[derive(Clone, Copy, Debug, Element)]
pub struct Sums([f32; 8]);

/// An `f32` for each row of [`Sums`].
#[derive(Clone, Copy, Debug, Element)]
pub struct Column([f32; 2]);

/// The row and the column of one of this lane's elements.
#[device_fn]
fn place(t: Thread, i: usize) -> (usize, usize) {
    (hardware::lane(t) / 4 + i / 2 % 2 * 8, hardware::lane(t) % 4 * 2 + i / 4 * 8 + i % 2)
}

#[device_fn]
impl Sums {
    /// This value everywhere.
    pub fn splat(value: f32) -> Self {
        Self([value; 8])
    }

    /// `f(row, column, element)` of each element.
    pub fn map(self, t: Thread, f: impl Fn(usize, usize, f32) -> f32) -> Self {
        Self(std::array::from_fn(|i| f(place(t, i).0, place(t, i).1, self.0[i])))
    }

    /// Calls `f(row, column, element)` for each element, in the lane that has it.
    pub fn for_each(self, t: Thread, mut f: impl FnMut(usize, usize, f32)) {
        #[unroll]
        for i in 0..8 {
            f(place(t, i).0, place(t, i).1, self.0[i]);
        }
    }

    /// `f` of each element and the other's in the same place.
    pub fn zip(self, other: Self, f: impl Fn(f32, f32) -> f32) -> Self {
        Self(std::array::from_fn(|i| f(self.0[i], other.0[i])))
    }

    /// `f` of each element and the value for its row.
    pub fn zip_rows(self, column: Column, f: impl Fn(f32, f32) -> f32) -> Self {
        Self(std::array::from_fn(|i| f(self.0[i], column.0[i / 2 % 2])))
    }
}

#[device_fn(builtin)]
impl Sums {
    /// The matrix with `memory[start + i * stride + j]` in row `i` and column `j`.
    pub fn load<T: Float>(t: Thread, memory: &[T], start: usize, stride: usize) -> Self {
        hardware::call_roll(t);
        Self::splat(0.0)
            .map(t, |row, column, _| memory[start + row * stride + column].cast::<f32>())
    }

    /// The inverse of [`load`](Self::load). It rounds to nearest.
    pub fn store<T: Float>(self, t: Thread, memory: &mut [T], start: usize, stride: usize) {
        hardware::call_roll(t);
        #[unroll]
        for i in (0..8).step_by(2) {
            let (at, pair) =
                (start + place(t, i).0 * stride + place(t, i).1, [self.0[i], self.0[i + 1]]);
            let [first, second] = if T::BITS == 16 {
                let rounded = round::<T>(pair[0], pair[1]);
                [part::<T>(rounded, 0), part::<T>(rounded, 1)]
            } else {
                pair.map(|it| it.cast::<T>())
            };
            memory[at] = first;
            memory[at + 1] = second;
        }
    }

    /// Adds `left × right`. The order and the rounding of the additions are the device's own.
    pub fn add_product<T: Half>(&mut self, t: Thread, left: Left<T>, right: Right<T>) {
        hardware::call_roll(t);
        self.0 = if hardware::takes::<T>() {
            hardware::multiply::<T>(left.pairs, right.pairs, self.0)
        } else {
            multiply::<T>(t, [left.pairs, right.pairs], self.0)
        };
    }

    /// The elements rounded to nearest, as a factor of a further product.
    pub fn to_left<T: Half>(self) -> Left<T> {
        Left {
            pairs: std::array::from_fn(|i| round::<T>(self.0[2 * i], self.0[2 * i + 1])),
            of: [],
        }
    }

    /// Each row's elements combined. The operator must be associative and commutative.
    pub fn reduce_rows(self, t: Thread, op: impl Fn(f32, f32) -> f32) -> Column {
        hardware::call_roll(t);
        Column(std::array::from_fn(|row| {
            let pair = |i: usize| op(self.0[2 * row + i], self.0[2 * row + i + 1]);
            let own = op(pair(0), pair(4));
            let of_two = op(own, t.shuffle_xor(own, 1));
            op(of_two, t.shuffle_xor(of_two, 2))
        }))
    }
}

#[device_fn]
impl Column {
    /// This value for every row.
    pub fn splat(value: f32) -> Self {
        Self([value; 2])
    }

    /// `f` of each value.
    pub fn map(self, f: impl Fn(f32) -> f32) -> Self {
        Self([f(self.0[0]), f(self.0[1])])
    }

    /// `f` of each value and the other's for the same row.
    pub fn zip(self, other: Self, f: impl Fn(f32, f32) -> f32) -> Self {
        Self([f(self.0[0], other.0[0]), f(self.0[1], other.0[1])])
    }
}

#[device_fn]
fn round<T: Float>(low: f32, high: f32) -> u32 {
    if hardware::takes::<T>() {
        hardware::round::<T>(low, high)
    } else {
        join(low.cast::<T>(), high.cast::<T>())
    }
}

/// The product in plain code. Each of four turns takes a quarter of the depth: what one lane has of this
/// lane's rows, and what two others have of its columns.
#[device_fn]
fn multiply<T: Half>(t: Thread, factors: [[u32; 4]; 2], mut sums: [f32; 8]) -> [f32; 8] {
    let own: [f32; 16] =
        std::array::from_fn(|i| part::<T>(factors[i / 8][i / 2 % 4], i % 2).cast::<f32>());
    let (mut slots, first) = (hardware::slots(t), t.warp_index() * 32);
    if t.takes_turns() {
        slots[t.index()] = own;
        // Orders those writes before the other lanes' reads.
        t.sync_warp();
    }
    let eight = |lane: usize, from: usize| -> [f32; 8] {
        std::array::from_fn(|i| {
            if t.takes_turns() {
                slots[first + lane][from + i]
            } else {
                t.shuffle(own[from + i], lane)
            }
        })
    };
    #[unroll(1)]
    for turn in 0..4 {
        let left = eight(hardware::lane(t) / 4 * 4 + turn, 0);
        let right = [0, 4].map(|column| eight(hardware::lane(t) % 4 * 8 + column + turn, 8));
        #[unroll]
        for i in 0..8 {
            #[unroll]
            for k in 0..4 {
                sums[i] += left[k / 2 * 4 + i / 2 % 2 * 2 + k % 2] * right[i % 2][i / 4 * 4 + k];
            }
        }
    }
    if t.takes_turns() {
        // Orders those reads before the next product's writes.
        t.sync_warp();
    }
    sums
}
