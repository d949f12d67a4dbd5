//! The macros of warpsafe's kernel language.
