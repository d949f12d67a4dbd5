//! One test suite for every warpsafe backend.
//!
//! A test is a function that is generic over the backend and takes a [`Subject`]. A file of tests
//! ends with `topic!`, which lists them, and each group of topics has a macro that makes every
//! test a `#[test]` of the crate that calls it:
//!
//! ```text
//! warpsafe_conformance::language_tests!(Some(Subject::native(|| Device::new(MyBackend::new()))));
//! ```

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

pub mod algorithms;
pub mod language;
mod subject;

pub use subject::Subject;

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
