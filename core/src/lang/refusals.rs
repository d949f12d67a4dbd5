//! Traits whose errors say what to write instead.

use std::convert::Infallible;

/// A comparison in a bare closure.
#[diagnostic::on_unimplemented(
    message = "a bare closure can only do arithmetic, because Rust cannot overload comparisons",
    label = "this compares values that live on the device",
    note = "wrap the closure in `op!`: `op!(|x| x > 1)`"
)]
pub trait Compares<R> {
    /// There is no such right side.
    fn never(right: &R) -> !;
}

// With two candidates rustc accepts the operator at first, and blames this trait once it knows
// the right side. With fewer it would give its own error, which has no advice.
#[diagnostic::do_not_recommend]
impl Compares<Infallible> for () {
    fn never(right: &Infallible) -> ! {
        match *right {}
    }
}

#[diagnostic::do_not_recommend]
impl Compares<(Infallible,)> for () {
    fn never(right: &(Infallible,)) -> ! {
        match right.0 {}
    }
}

/// A call of a function that has no twin.
#[diagnostic::on_unimplemented(
    message = "a kernel can only call a `#[device_fn]`",
    label = "this function runs only on the host",
    note = "put `#[device_fn]` on it, or compute the value first and pass it in"
)]
pub trait DeviceFn {}

/// Stands in for a function that has no twin.
pub struct HostFn;

/// Makes rustc blame `DeviceFn` for the missing twin of a [`HostFn`].
pub trait NoTwin {
    /// Never applies.
    fn twin() {}
    /// Nor does this.
    fn closure() {}
}

impl<F: DeviceFn> NoTwin for F {}

/// A call of one of Rust's methods that the language lacks.
#[diagnostic::on_unimplemented(
    message = "the kernel language does not have this method or function",
    label = "not available in a kernel",
    note = "write it out with operators, `if` and `for`; docs/kernel-language.md lists the methods that exist",
    note = "for one of your own, put `#[device_fn]` on its `impl` block or its trait",
    note = "a struct that holds references or slices needs `#[derive(Borrowing)]`"
)]
pub trait KernelMethod {
    /// Keeps the result from causing more errors.
    type Output;
}

/// The type of a kernel's first parameter.
#[diagnostic::on_unimplemented(message = "a kernel's first parameter is `t: Thread`")]
pub trait FirstParameter {}

#[diagnostic::do_not_recommend]
impl FirstParameter for crate::Thread {}
