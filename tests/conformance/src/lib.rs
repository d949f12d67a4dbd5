//! One test suite for every warpsafe backend.
//!
//! In a test file of your backend's crate, this declares the whole suite as `#[test]`s:
//!
//! ```
//! # fn my_backend() -> warpsafe_core::AnyBackend { panic!() }
//! # use warpsafe_core::Device;
//! use warpsafe_conformance::{Subject, conformance_tests};
//!
//! conformance_tests!(Some(Subject::native(|| Device::new(my_backend()))));
//! # fn main() {}
//! ```
//!
//! The expression is evaluated for each test. If it is `None` the test does not run, and you should
//! say so on standard error. A later release may have more tests.

// A test is a function that is generic over the backend and takes a `Subject`. A file of tests ends
// with `topic!`, which lists them.

extern crate warpsafe_core as warpsafe;

/// Lists the tests of the module `group::name`, and exports a macro `name!` that declares them.
///
/// The tests themselves are private, so one that is not listed is dead code, which rustc reports.
macro_rules! topic {
    ($group:ident::$name:ident: $($test:ident),* $(,)?) => {
        #[doc(hidden)]
        pub mod tests {$(
            pub fn $test<B: warpsafe::Backend>(subject: &$crate::Subject<B>) -> warpsafe::Result<()> {
                super::$test(subject)
            }
        )*}

        #[doc(hidden)]
        #[macro_export]
        macro_rules! $name {
            () => {
                mod $name {$(
                    #[test]
                    fn $test() {
                        if let Some(subject) = super::subject() {
                            $crate::$group::$name::tests::$test(&subject).unwrap();
                        }
                    }
                )*}
            };
        }
    };
}

#[doc(hidden)]
pub mod algorithms;
#[doc(hidden)]
pub mod language;
mod subject;

pub use subject::Subject;

/// Declares every test, given an expression of type `Option<Subject<B>>`.
#[macro_export]
macro_rules! conformance_tests {
    ($subject:expr) => {
        $crate::language_tests!($subject);
        $crate::algorithm_tests!($subject);
    };
}

/// Declares a module `group` with the tests of some topics. `subject` is evaluated for each test,
/// which does not run if it is `None`.
#[doc(hidden)]
#[macro_export]
macro_rules! group {
    ($group:ident, $subject:expr, $($topic:ident),*) => {
        mod $group {
            use super::*;

            fn subject() -> Option<$crate::Subject<impl $crate::Backend>> {
                $subject
            }

            $($crate::$topic!();)*
        }
    };
}

#[doc(hidden)]
pub use warpsafe::Backend;
