//! Whole programs: `warpsafe nvcc` builds them, and `warpsafe run` checks them.

mod allowances;
mod build;
mod progress;
mod run;

pub(crate) use build::build;
pub(crate) use run::run;

const NO_LIBRARY: &str = "cannot set up the stand-in for CUDA's runtime";
