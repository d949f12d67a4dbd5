//! Checks a launch against the device's limits, in the same words for every backend.

use crate::{Error, Grid, Result, backend::Limits, ir::Kernel, runtime::Bindings};

fn check(kernel: &str, what: &'static str, requested: u64, limit: u32) -> Result<()> {
    let limit = limit.into();
    match requested <= limit {
        true => Ok(()),
        false => Err(Error::LimitExceeded { kernel: kernel.into(), what, requested, limit }),
    }
}

pub(super) fn check_grid(kernel: &str, limits: &Limits, grid: Grid) -> Result<()> {
    const THREADS: [&str; 3] = ["threads along x", "threads along y", "threads along z"];
    const BLOCKS: [&str; 3] = ["blocks along x", "blocks along y", "blocks along z"];
    let (threads, blocks) = (grid.threads.axes(), grid.blocks.axes());
    let total = threads.into_iter().fold(1, u64::saturating_mul);
    check(kernel, "threads in a block", total, limits.block_threads)?;
    (0..3).try_for_each(|axis| {
        check(kernel, THREADS[axis], threads[axis], limits.block_size[axis])?;
        check(kernel, BLOCKS[axis], blocks[axis], limits.grid_size[axis])
    })
}

pub(super) fn check_arguments(kernel: &str, limits: &Limits, bindings: &Bindings) -> Result<()> {
    let scalars: u64 = bindings.scalar_types().iter().map(|ty| u64::from(ty.size())).sum();
    let bytes = scalars + 8 * u64::from(bindings.buffer_count());
    check(kernel, "bytes of arguments", bytes, limits.argument_bytes)
}

pub(super) fn check_kernel(limits: &Limits, kernel: &Kernel) -> Result<()> {
    check_shared(&kernel.name, limits, kernel.shared_bytes(), 0)?;
    check(&kernel.name, "bytes of local arrays", kernel.local_bytes(), limits.local_bytes)
}

pub(super) fn check_shared(
    kernel: &str,
    limits: &Limits,
    fixed: u64,
    dynamic: usize,
) -> Result<()> {
    let bytes = fixed.saturating_add(dynamic as u64);
    check(kernel, "bytes of shared memory", bytes, limits.shared_bytes)
}
