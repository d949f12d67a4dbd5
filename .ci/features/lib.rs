//! Cargo builds a crate again whenever a feature of one of its dependencies differs. Selecting this
//! package beside others keeps those features the same, so that CI builds Cranelift once.
