//! The kernels under every device-wide algorithm. They read and write through closures, and know no view.

pub(crate) mod atomic_scatter;
pub(crate) mod binned_scatter;
pub(crate) mod bisect;
pub(crate) mod bucket_trees;
pub(crate) mod by_key;
pub(crate) mod counting_sort;
pub(crate) mod edge_bins;
pub(crate) mod extreme;
pub(crate) mod find;
pub(crate) mod fixed_tree;
pub(crate) mod histogram;
pub(crate) mod input;
mod look_back;
pub(crate) mod merge;
mod prefix;
pub(crate) mod private_scatter;
pub(crate) mod radix;
pub(crate) mod reduce;
pub(crate) mod restarting;
pub(crate) mod run_tree;
pub(crate) mod sample;
pub(crate) mod scan;
pub(crate) mod segmented;
pub(crate) mod select;
pub(crate) mod transfer;
