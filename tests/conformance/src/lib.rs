//! One test suite for every warpsafe backend.
