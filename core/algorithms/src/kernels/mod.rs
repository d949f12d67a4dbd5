//! The kernels under every device-wide algorithm. They read views and write through closures.

pub(crate) mod atomic_scatter;
pub(crate) mod binned_scatter;
pub(crate) mod bisect;
pub(crate) mod by_key;
pub(crate) mod even_bins;
pub(crate) mod histogram;
mod look_back;
pub(crate) mod merge;
pub(crate) mod radix;
pub(crate) mod reduce;
pub(crate) mod run_tree;
pub(crate) mod scan;
pub(crate) mod segmented;
pub(crate) mod select;
pub(crate) mod transfer;
