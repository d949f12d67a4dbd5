//! What the language cannot do is an error at the user's line that says what to write instead.
//!
//! These tests live in this crate because trybuild builds all of a crate's dependencies again,
//! which for `warpsafe` would take in Cranelift. `TRYBUILD=overwrite` updates the messages.

#[test]
fn each_error_names_the_line_and_the_remedy() {
    trybuild::TestCases::new().compile_fail("tests/compile_errors/*.rs");
}
