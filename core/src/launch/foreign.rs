//! Runs programs that the tracer did not build, for `warpsafe::ptx`. It is no part of the API.

use std::sync::{Arc, Weak};

use super::limits;
use crate::{
    Backend, Device, DeviceSlice, Element, Grid, Result,
    backend::{Limits, Program, Region, StreamId},
    element,
    ir::{Kernel, Op, Type},
    layout::Shape,
    runtime::{Allocation, Bindings, Compiled, Span},
};

/// Some bytes of a vector, which this keeps allocated.
#[derive(Clone)]
pub struct Memory(Span);

/// Tells a vector's memory from all other, without keeping it allocated.
pub struct Identity(Weak<Allocation>);

impl Identity {
    /// Whether the memory is still allocated.
    pub fn is_live(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// A number that no other vector has while this lives.
    pub fn key(&self) -> usize {
        self.0.as_ptr().addr()
    }
}

impl Memory {
    /// The bytes of a slice.
    pub fn of<T: Element, B: Backend>(slice: DeviceSlice<'_, T, B>) -> Result<Self> {
        slice.to_span().map(Self)
    }

    /// Where they lie.
    pub fn region(&self) -> Region {
        self.0.region
    }

    /// The size of the vector's elements.
    pub fn element_size(&self) -> usize {
        self.0.element_size
    }

    /// The vector's identity.
    pub fn identity(&self) -> Identity {
        Identity(Arc::downgrade(&self.0.allocation))
    }

    /// Downloads them unless a fault spoiled them, though nothing may have written some.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.0.allocation.runtime.bytes_of(&self.0)
    }

    /// Checks that they live on this device.
    pub fn check_home<B: Backend>(&self, device: &Device<B>) -> Result<()> {
        device.runtime().check_home("buffer", &self.0)
    }

    /// If `other` is of the same vector, grows to hold it and all between, and says so.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let same = Arc::ptr_eq(&self.0.allocation, &other.0.allocation);
        if same {
            let (region, other) = (&mut self.0.region, other.0.region);
            let end = (region.offset + region.bytes).max(other.offset + other.bytes);
            region.offset = region.offset.min(other.offset);
            region.bytes = end - region.offset;
            self.0.len = region.bytes / self.0.element_size.max(1);
        }
        same
    }
}

/// A grid that is within a device's limits, and not empty.
#[derive(Clone, Copy, Debug)]
pub struct CheckedGrid(Grid);

impl CheckedGrid {
    /// Checks a grid, and gives `None` for an empty one.
    pub fn new(kernel: &str, limits: &Limits, grid: Grid) -> Result<Option<Self>> {
        if grid.is_empty() {
            return Ok(None);
        }
        limits::check_grid(kernel, limits, grid).map(|()| Some(Self(grid)))
    }

    /// The threads of a block along x, y and z.
    pub fn block_size(self) -> [u32; 3] {
        self.0.block_size()
    }
}

/// A compiled kernel, and which of its buffers it may write.
pub struct Runnable {
    name: String,
    compiled: Arc<Compiled>,
    writes: Vec<bool>,
}

impl Runnable {
    /// Verifies and compiles IR.
    pub fn compile<B: Backend>(device: &Device<B>, kernel: Kernel) -> Result<Self> {
        kernel.verify()?;
        limits::check_kernel(&device.capabilities().limits, &kernel)?;
        let writes = kernel.buffers_where(Op::writes_memory);
        let name = kernel.name.to_string();
        Ok(Self { name, compiled: Compiled::new(device.runtime(), kernel, false)?.into(), writes })
    }

    /// A program with this much static shared memory, which may read and write all its buffers.
    pub fn opaque(name: &str, program: Box<dyn Program>, shared: u64, buffers: usize) -> Self {
        let (reads, reads_words) = (vec![true; buffers], vec![false; buffers]);
        let compiled = Compiled {
            program,
            shared_bytes: shared,
            reads,
            reads_words,
            prints: false,
            syncs_grid: None,
            can_fault: false,
        };
        Self { name: name.into(), compiled: compiled.into(), writes: vec![true; buffers] }
    }

    /// Launches it, with fault marks as for any other kernel.
    ///
    /// # Safety
    ///
    /// It was made for this device, block size, and number of scalars and buffers. The buffers
    /// live on the device. Unless the backend checks every access and allows races, the caller
    /// owes all that [`Program::launch`] asks.
    pub unsafe fn run<B: Backend>(
        &self,
        device: &Device<B>,
        grid: CheckedGrid,
        scalars: Vec<u64>,
        buffers: Vec<Memory>,
    ) -> Result<()> {
        let (runtime, limits) = (device.runtime(), &device.capabilities().limits);
        runtime.refuse_in_recording("a kernel of PTX, whose launch waits")?;
        limits::check_shared(&self.name, limits, self.compiled.shared_bytes, grid.0.shared_bytes)?;
        for buffer in &buffers {
            // Foreign code does not look for the faults of queued launches, so they must be known.
            _ = runtime.check(&buffer.0);
        }
        let buffers = buffers.into_iter().map(|buffer| buffer.0).zip(self.writes.iter().copied());
        let bindings = Bindings::foreign(scalars, buffers);
        // A module's variables are written on the main stream.
        runtime.on_stream(StreamId::MAIN, || {
            runtime.run(&self.compiled, &bindings, grid.0.extent(), None)
        })
    }
}

/// The bytes of some elements, with zeros for padding.
pub fn bytes_of<T: Element>(values: &[T]) -> Vec<u8> {
    element::bytes_of(values).into_owned()
}

/// As many elements as the bytes hold.
pub fn elements_of<T: Element>(bytes: Vec<u8>) -> Vec<T> {
    element::decoded(&bytes, bytes.len().checked_div(T::DEVICE_SIZE).unwrap_or(0)).collect()
}

/// The type of an element that is one number.
pub fn scalar_type<T: Element>() -> Option<Type> {
    match T::LAYOUT.shape {
        Shape::Scalar(ty) => Some(ty),
        _ => None,
    }
}
