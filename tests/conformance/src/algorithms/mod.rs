//! Views, collectives and device-wide algorithms, against the standard library.

pub mod collectives;
pub mod digits;
pub mod elements;
pub mod failures;
pub mod float_order;
pub mod float_scans;
pub mod folds;
pub mod huge;
mod inputs;
pub mod large;
pub mod lazy;
pub mod local_sorts;
pub mod look_back;
pub mod narrow;
pub mod on_device;
mod operators;
pub mod orders;
pub mod outputs;
pub mod queries;
pub mod randomness;
pub mod ranks;
pub mod runs;
mod scatter_model;
pub mod scatters;
pub mod sets;
pub mod sorts;
pub mod tensors;
pub mod views;

use std::fmt::Debug;

/// Declares the tests of the algorithms, given an expression of type `Option<Subject<B>>`.
#[macro_export]
macro_rules! algorithm_tests {
    ($subject:expr) => {
        $crate::group!(
            algorithms,
            $subject,
            collectives,
            elements,
            failures,
            float_order,
            float_scans,
            folds,
            huge,
            large,
            lazy,
            look_back,
            narrow,
            on_device,
            orders,
            outputs,
            queries,
            randomness,
            ranks,
            runs,
            scatters,
            sets,
            sorts,
            tensors,
            views
        );
    };
}

/// Declares those tests in which blocks wait for each other, for a backend that can vary their
/// schedule.
#[doc(hidden)]
#[macro_export]
macro_rules! schedule_tests {
    ($name:ident, $subject:expr) => {
        $crate::group!($name, $subject, look_back);
    };
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], what: &str) {
    assert_eq!(found.len(), expected.len(), "the length of {what}");
    if found != expected {
        let at = found.iter().zip(expected).position(|(a, b)| a != b).unwrap();
        panic!("{what} has {:?} at {at}, but should have {:?}", found[at], expected[at]);
    }
}
