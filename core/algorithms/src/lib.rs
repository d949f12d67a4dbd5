//! Views and warp, block and device-wide algorithms for warpsafe.
