//! The simulator on hand-built IR, which can say things that the kernel language refuses.

mod barriers;
mod build;
mod cuda;
mod execution;
mod faults;
mod foreign;
mod memory;
mod ordering;
mod races;
mod sources;
