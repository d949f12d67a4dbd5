//! Fragments: matrices of 16 × 16 that a warp holds together, and multiplies on tensor cores.
//!
//! A [`Left`] times a [`Right`], both of `f16` or both of `bf16`, is added to [`Sums`] of `f32`. Each lane
//! has eight elements of each. Devices without such cores run plain code.
//!
//! All 32 lanes of a warp make each call that takes the [`Thread`] together, with the same arguments. If
//! one is missing from a load, a product or a reduction, the others fault.
//!
//! ```
//! # extern crate warpsafe_core as warpsafe;
//! use warpsafe::{f16, matrix::{Left, Right, Sums}, prelude::*};
//!
//! /// A matrix of 16 × `depth` times one of `depth` × 16.
//! #[kernel]
//! fn multiply(t: Thread, a: &[f16], b: &[f16], depth: usize, product: &mut [f32]) {
//!     let mut sums = Sums::splat(0.0);
//!     for k in (0..depth).step_by(16) {
//!         sums.add_product(t, Left::load(t, a, k, depth), Right::load(t, b, k * 16, 16));
//!     }
//!     sums.store(t, product, 0, 16);
//! }
//! ```

// Lane `4 * g + c` has four pairs of neighbours, one in each quarter of 8 × 8, as PTX's `mma` has it. In a
// `Left` and in `Sums` a pair lies in row `g` and columns `2 * c` and the next. In a `Right` it lies in
// column `g` and those rows. In all three, the quarters go down first and then across.

mod factors;
mod hardware;
mod sums;

pub use factors::{Left, Right};
pub use sums::{Column, Sums};

#[cfg(doc)]
use crate::Thread;
use crate::{Float, bf16, f16};

/// What a product takes: [`f16`](struct@f16) or [`bf16`]. This trait is sealed.
#[diagnostic::on_unimplemented(message = "a factor holds `f16` or `bf16`, not `{Self}`")]
pub trait Half: Float {}

impl Half for f16 {}
impl Half for bf16 {}
