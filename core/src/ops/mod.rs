//! What a kernel needs to use a trait of `std` on a type.
//!
//! `#[device_fn]` on an `impl Add` implements [`DeviceAdd`] beside it, and `#[derive(Element)]` does
//! the like for the comparisons that are derived with it. In device code a bound such as `T: Add`
//! asks for both traits. So you name these only in a generic function of the host's that launches
//! such code: `T: Element + Add<Output = T> + DeviceAdd<Traced = T>`. `T: Number` implies them.

mod arithmetic;
pub(crate) mod compare;
mod convert;

pub use arithmetic::*;
pub use compare::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
pub use convert::*;
