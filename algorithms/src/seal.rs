//! Keeps other crates from implementing this one's traits, and from calling their plumbing.

/// The last argument of a hidden method. It cannot be named outside, and so cannot be made.
#[derive(Clone, Copy, Debug)]
pub struct Private;
