//! The CUDA backend of warpsafe.
