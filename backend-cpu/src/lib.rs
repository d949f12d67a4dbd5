//! The CPU backend of warpsafe: native code through Cranelift, threads through rayon.
