//! The scalars and buffers of one launch.

use std::sync::Arc;

use super::{Runtime, Span};
use crate::{
    Result,
    element::AnyElement,
    ir::{Array, Storage, Type},
};

/// The widest access that a kernel makes.
pub(crate) const VECTOR_BYTES: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Bindings {
    /// The device on which buffers must live.
    pub(crate) runtime: Option<Arc<Runtime>>,
    types: Vec<Type>,
    pub(crate) scalars: Vec<u64>,
    pub(crate) buffers: Vec<BoundBuffer>,
    /// The name, address and first scalar of each captured value.
    captured: Vec<(&'static str, usize, u32)>,
}

#[derive(Clone)]
pub(crate) struct BoundBuffer {
    pub(crate) span: Span,
    pub(super) name: &'static str,
    pub(crate) writable: bool,
    /// The scalar that holds its length.
    len: u32,
}

/// What a kernel's code depends on of a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BufferKind {
    element_size: usize,
    align: u32,
    read_only: bool,
    /// How far into a 32-bit word a writable one starts, which narrow atomics must know.
    skew: u8,
}

impl Bindings {
    pub(crate) fn clear(&mut self) {
        let Self { runtime, types, scalars, buffers, captured } = self;
        types.clear();
        scalars.clear();
        buffers.clear();
        captured.clear();
        *runtime = None;
    }

    /// How many scalars, buffers and captured values there are.
    pub(crate) fn counts(&self) -> (usize, usize, usize) {
        (self.scalars.len(), self.buffers.len(), self.captured.len())
    }

    /// Drops what was added since there were so many.
    pub(crate) fn truncate(&mut self, (scalars, buffers, captured): (usize, usize, usize)) {
        self.types.truncate(scalars);
        self.scalars.truncate(scalars);
        self.buffers.truncate(buffers);
        self.captured.truncate(captured);
    }

    /// The arguments of a kernel that was not traced, with whether it may write each buffer.
    pub(crate) fn foreign(scalars: Vec<u64>, buffers: impl Iterator<Item = (Span, bool)>) -> Self {
        let buffers =
            buffers.map(|(span, writable)| BoundBuffer { span, name: "", writable, len: 0 });
        Self { scalars, buffers: buffers.collect(), ..Self::default() }
    }

    pub(crate) fn scalar_types(&self) -> &[Type] {
        &self.types
    }

    pub(crate) fn buffer_count(&self) -> u32 {
        self.buffers.len() as u32
    }

    /// For each buffer, the scalar that holds its length.
    pub(crate) fn lengths(&self) -> Vec<u32> {
        self.buffers.iter().map(|buffer| buffer.len).collect()
    }

    /// Adds the numbers of a value, and gives the index of the first.
    pub(crate) fn push_value(&mut self, value: AnyElement<'_>) -> u32 {
        let first = self.scalars.len() as u32;
        value.visit_bits(|ty, bits| {
            self.types.push(ty);
            self.scalars.push(bits);
        });
        first
    }

    /// Like `push_value`, but a variable that an unrolled loop reads is passed just once.
    pub(crate) fn capture_value(&mut self, name: &'static str, value: AnyElement<'_>) -> u32 {
        let address = value.address();
        let first = self.push_value(value);
        let new = first as usize..self.scalars.len();
        let known = self.captured.iter().find(|&&(known_name, known_address, start)| {
            let old = start as usize..start as usize + new.len();
            (known_name, known_address) == (name, address)
                && old.end <= new.start
                && self.types[old.clone()] == self.types[new.clone()]
                && self.scalars[old] == self.scalars[new.clone()]
        });
        if let Some(&(_, _, start)) = known {
            self.types.truncate(new.start);
            self.scalars.truncate(new.start);
            return start;
        }
        self.captured.push((name, address, first));
        first
    }

    /// Adds a buffer, and gives its index and that of the scalar with its length.
    #[inline(always)]
    pub(crate) fn push_span(
        &mut self,
        name: &'static str,
        span: Span,
        writable: bool,
    ) -> Result<(u32, u32)> {
        if let Some(runtime) = &self.runtime {
            runtime.check_home(name, &span)?;
        }
        // Two names stay two buffers even if they are equal today, or that would be a new kernel.
        let known =
            self.buffers.iter().position(|known| known.span.is(&span) && known.name == name);
        if let Some(index) = known {
            self.buffers[index].writable |= writable;
            return Ok((index as u32, self.buffers[index].len));
        }
        let (index, len) = (self.buffer_count(), self.scalars.len() as u32);
        self.types.push(Type::U64);
        self.scalars.push(span.len as u64);
        // So the buffer is made in its place, and not copied there.
        self.buffers.reserve(1);
        self.buffers.push(BoundBuffer { span, name, writable, len });
        Ok((index, len))
    }

    /// Adds a buffer to write, after the kernel was traced.
    pub(crate) fn push_hidden(&mut self, span: Span) {
        self.buffers.push(BoundBuffer { span, name: "", writable: true, len: 0 });
    }

    /// A slice is aligned for vectors or just for its elements, so that the many offsets of a slice
    /// need only two programs.
    #[inline]
    pub(crate) fn kind(&self, BoundBuffer { span, writable, .. }: &BoundBuffer) -> BufferKind {
        let aligned = span.region.offset.is_multiple_of(VECTOR_BYTES);
        let align =
            if aligned { VECTOR_BYTES } else { span.element_align.min(VECTOR_BYTES) } as u32;
        let read_only = !(self.buffers.iter())
            .any(|other| other.writable && Arc::ptr_eq(&other.span.allocation, &span.allocation));
        let skew = if *writable { span.region.offset as u8 % 4 } else { 0 };
        BufferKind { element_size: span.element_size, align, read_only, skew }
    }

    /// A buffer as the IR sees it.
    pub(crate) fn array(&self, argument: u32) -> Option<Array> {
        let buffer = self.buffers.get(argument as usize)?;
        let BufferKind { element_size, align, read_only, .. } = self.kind(buffer);
        let storage = Storage::Global { argument, align, read_only };
        Some(Array { name: buffer.name.into(), element_size: element_size as u64, storage })
    }

    pub(crate) fn skew(&self, argument: u32) -> u64 {
        self.buffers.get(argument as usize).map_or(0, |buffer| self.kind(buffer).skew.into())
    }
}
