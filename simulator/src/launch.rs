//! A kernel's arrays, bound to the memory of one launch.

use std::{ops::Range, sync::Arc};

use warpsafe_core::{
    Error, Location, Result, ThreadId,
    backend::Dispatch,
    ir::{ArrayId, Space, Storage},
};

use crate::{
    code::Code,
    memory::{Buffers, Memory, Snapshot},
    meter::Listener,
    options::Options,
    tally::Tally,
};

/// Where one array lies.
pub(crate) struct Binding {
    pub(crate) space: Space,
    /// For a global or constant array, an index into [`Launch::buffers`].
    pub(crate) buffer: usize,
    /// Its first byte in that buffer, in shared memory, or in a thread's local memory.
    pub(crate) start: usize,
    pub(crate) bytes: usize,
    /// Whether threads can race on it, which takes a write to some of its bytes.
    pub(crate) watched: bool,
    /// A shadow cell stands for `1 << granule` bytes, of which an access takes all or none.
    pub(crate) granule: u32,
    /// What to add to `byte >> granule`, wrapping, to get the byte's shadow cell.
    pub(crate) cells: usize,
}

impl Binding {
    fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    fn overlaps(&self, other: &Self) -> bool {
        (self.space, other.space, self.buffer) == (Space::Global, Space::Global, other.buffer)
            && self.start.max(other.start) < self.range().end.min(other.range().end)
    }
}

/// All that the blocks of a launch have in common.
pub(crate) struct Launch<'a> {
    pub(crate) code: &'a Code,
    pub(crate) dispatch: Dispatch<'a>,
    pub(crate) options: Options,
    pub(crate) listener: Option<&'a Listener>,
    pub(crate) blocks: u32,
    pub(crate) arrays: Vec<Binding>,
    pub(crate) buffers: Vec<Arc<Memory>>,
    pub(crate) shared_bytes: usize,
    /// The local memory of one thread.
    pub(crate) local_bytes: usize,
    pub(crate) shared_cells: usize,
    pub(crate) global_cells: usize,
    pub(crate) tally: Tally,
    /// Whether a write to one array can change another, against what [`Code::usage`] assumes.
    pub(crate) aliased: bool,
}

/// The place of an item in a box of this size, with x varying fastest.
#[inline]
pub(crate) fn coordinates(index: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    if index < x { [index, 0, 0] } else { [index % x, index / x % y, index / x / y] }
}

impl<'a> Launch<'a> {
    pub(crate) fn new(
        code: &'a Code,
        dispatch: &Dispatch<'a>,
        options: Options,
        buffers: &Buffers,
    ) -> Result<Self> {
        let kernel = &*code.kernel;
        let blocks = dispatch.grid.iter().fold(1, |all: u64, &n| all.saturating_mul(n.into()));
        let blocks = u32::try_from(blocks).map_err(|_| Error::LimitExceeded {
            kernel: kernel.name.to_string(),
            what: "blocks",
            requested: blocks,
            limit: u32::MAX.into(),
        })?;
        let layout = kernel.shared_layout();
        let dynamic_bytes = dispatch.dynamic_shared_bytes as usize;
        let mut launch = Self {
            code,
            dispatch: *dispatch,
            options,
            listener: None,
            blocks,
            arrays: Vec::new(),
            buffers: Vec::new(),
            shared_bytes: layout.static_bytes as usize + dynamic_bytes,
            local_bytes: 0,
            shared_cells: 0,
            global_cells: 0,
            tally: Tally::new(kernel, options.coverage),
            aliased: false,
        };
        for (id, array) in kernel.arrays.iter().enumerate() {
            let (buffer, start, bytes) = match array.storage {
                Storage::Global { argument, .. } => {
                    let region = dispatch.buffers[argument as usize];
                    (launch.buffer(buffers.get(region)?), region.offset, region.bytes)
                }
                Storage::Shared { bytes } => (0, layout.offsets[id] as usize, bytes as usize),
                Storage::DynamicShared => (0, layout.offsets[id] as usize, dynamic_bytes),
                Storage::Local { bytes } => {
                    let start = launch.local_bytes;
                    launch.local_bytes += (bytes as usize).next_multiple_of(16);
                    (0, start, bytes as usize)
                }
                Storage::Constant(ref table) => {
                    (launch.buffer(code.tables[&id].clone()), 0, table.len())
                }
            };
            let (space, granule) = (array.storage.space(), code.usage[id].narrowest.ilog2());
            let binding =
                Binding { space, buffer, start, bytes, watched: false, granule, cells: 0 };
            launch.arrays.push(binding);
        }
        launch.watch_shared();
        launch.watch_global();
        let aliased = launch.written().any(|array| {
            launch.arrays.iter().any(|other| !std::ptr::eq(array, other) && array.overlaps(other))
        });
        launch.aliased = aliased;
        Ok(launch)
    }

    /// The index of a buffer, which is the same for all arguments that lie in it.
    fn buffer(&mut self, memory: Arc<Memory>) -> usize {
        self.buffers.iter().position(|known| Arc::ptr_eq(known, &memory)).unwrap_or_else(|| {
            self.buffers.push(memory);
            self.buffers.len() - 1
        })
    }

    fn watch_shared(&mut self) {
        let shared = self.arrays.iter_mut().filter(|array| array.space == Space::Shared);
        for array in shared.filter(|_| self.code.kernel.threads() > 1) {
            array.watched = true;
            array.cells = self.shared_cells.wrapping_sub(array.start >> array.granule);
            self.shared_cells += array.bytes >> array.granule;
        }
    }

    /// Gives the arrays of one buffer the same cells, so that a race through two names is seen.
    fn watch_global(&mut self) {
        let watched: Vec<bool> = (self.arrays.iter())
            .map(|array| self.written().any(|other| array.overlaps(other)))
            .collect();
        for buffer in 0..self.buffers.len() {
            let group = self.arrays.iter_mut().zip(&watched);
            let group: Vec<_> = group
                .filter_map(|(array, &watched)| {
                    (watched && array.buffer == buffer).then_some(array)
                })
                .collect();
            let Some((granule, start, end)) = (group.iter())
                .map(|array| (array.granule, array.start, array.range().end))
                .reduce(|a, b| (a.0.min(b.0), a.1.min(b.1), a.2.max(b.2)))
            else {
                continue;
            };
            for array in group {
                array.watched = true;
                array.granule = granule;
                array.cells = self.global_cells.wrapping_sub(start >> granule);
            }
            self.global_cells += (end >> granule) - (start >> granule);
        }
    }

    fn written(&self) -> impl Iterator<Item = &Binding> {
        let arrays = self.arrays.iter().zip(&self.code.usage);
        arrays.filter_map(|(array, usage)| {
            (usage.written && array.space == Space::Global).then_some(array)
        })
    }

    /// For each buffer, whether an atomic touches it.
    pub(crate) fn atomic_buffers(&self) -> impl Iterator<Item = bool> {
        (0..self.buffers.len()).map(|buffer| {
            self.arrays.iter().zip(&self.code.usage).any(|(array, usage)| {
                usage.atomic && array.space == Space::Global && array.buffer == buffer
            })
        })
    }

    /// All the global memory that the launch may write, as it is now.
    pub(crate) fn snapshot(&self) -> Snapshot<'_> {
        let mut snapshot = Snapshot::default();
        for (buffer, memory) in self.buffers.iter().enumerate() {
            let arrays = self.written().filter(|array| array.buffer == buffer);
            let ranges: Vec<_> = arrays.map(Binding::range).collect();
            if !ranges.is_empty() {
                snapshot.add(memory, ranges);
            }
        }
        snapshot
    }

    pub(crate) fn thread_id(&self, block: u32, thread: usize) -> ThreadId {
        ThreadId {
            block: coordinates(block, self.dispatch.grid),
            thread: coordinates(thread as u32, self.code.kernel.block_size),
        }
    }

    /// The element at an offset from an array's start.
    pub(crate) fn location(&self, array: ArrayId, offset: u64) -> Location {
        Location::new(self.code.kernel.array(array), offset as i64)
    }
}
