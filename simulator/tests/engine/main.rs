//! The simulator on hand-built IR, which can say things that the kernel language refuses.

mod build;
mod execution;
mod faults;
mod memory;
mod ordering;
mod races;
