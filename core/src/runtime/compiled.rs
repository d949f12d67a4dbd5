//! A program, with what each of its launches needs to know of the kernel.

use std::sync::Arc;

use super::Runtime;
use crate::{
    Result,
    backend::Program,
    ir::{Kernel, Op},
};

pub(crate) struct Compiled {
    pub(crate) program: Box<dyn Program>,
    pub(crate) shared_bytes: u64,
    /// For each buffer, whether the kernel reads it.
    pub(crate) reads: Vec<bool>,
    /// For each buffer, whether the kernel reads it with atomics that may be wider than its elements.
    pub(crate) reads_words: Vec<bool>,
    /// Whether it has a `println!`.
    pub(crate) prints: bool,
    /// Its name, if it has a barrier of the grid.
    pub(crate) syncs_grid: Option<String>,
    pub(crate) can_fault: bool,
}

impl Compiled {
    pub(crate) fn new(runtime: &Runtime, kernel: Kernel, prints: bool) -> Result<Self> {
        let reads = kernel.buffers_where(Op::reads_memory);
        let reads_words = kernel.buffers_where(|op| matches!(op, Op::AtomicLoad { .. }));
        let shared_bytes = kernel.shared_bytes();
        let (backend, kernel) = (&*runtime.backend, Arc::new(kernel));
        let program = runtime.pool.making_room(backend, || backend.compile(kernel.clone()))?;
        Ok(Self {
            can_fault: program.can_fault(),
            syncs_grid: kernel.syncs_grid.then(|| kernel.name.to_string()),
            program,
            shared_bytes,
            reads,
            reads_words,
            prints,
        })
    }
}
