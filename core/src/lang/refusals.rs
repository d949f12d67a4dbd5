//! Traits that nothing implements, whose errors say what to write instead.

use std::{convert::Infallible, marker::PhantomData};

/// A comparison in a bare closure.
#[diagnostic::on_unimplemented(
    message = "a bare closure can only do arithmetic, because Rust cannot overload comparisons",
    label = "this compares values that live on the device",
    note = "wrap the closure in `op!`: `op!(|x| x > 1)`"
)]
pub trait Compares {
    /// There is none.
    const NEVER: Infallible;
}

/// A call of a function that has no twin.
#[diagnostic::on_unimplemented(
    message = "a kernel can only call a `#[device_fn]`",
    label = "this function runs only on the host",
    note = "put `#[device_fn]` on it, or compute the value first and pass it in"
)]
pub trait DeviceFn {}

/// Stands in for a function that has no twin.
pub type HostFn = Callee<()>;

/// See [`HostFn`].
pub struct Callee<F>(PhantomData<F>);

impl<F: DeviceFn> Callee<F> {
    /// Never applies.
    pub fn twin() {}
}

/// A call of one of Rust's methods that the language lacks.
#[diagnostic::on_unimplemented(
    message = "the kernel language does not have this method",
    label = "not available in a kernel",
    note = "write it out with operators, `if` and `for`; docs/kernel-language.md lists the methods that exist",
    note = "for a method of your own, put `#[device_fn]` on its `impl` block"
)]
pub trait KernelMethod {}
