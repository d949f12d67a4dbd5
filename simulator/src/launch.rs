//! A kernel's arrays, bound to the memory of one launch.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsafe_core::{
    Error, Location, Result, ThreadId,
    backend::Dispatch,
    ir::{ArrayId, Space, Storage},
};

use crate::{
    code::{Code, Usage},
    memory::{Buffers, Memory, Snapshot},
    meter::Listener,
    options::Options,
    tally::Tally,
};

/// Where one array lies.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub(crate) space: Space,
    /// For a global or constant array, an index into [`Launch::buffers`].
    pub(crate) buffer: usize,
    /// Its first byte in that buffer, in shared memory, or in a thread's local memory.
    pub(crate) start: usize,
    pub(crate) bytes: usize,
    /// In shared memory, how far apart its copies for the blocks of a cluster lie.
    pub(crate) pitch: usize,
    /// What to take from the offset of an access, which may be a whole address.
    pub(crate) base: u64,
    /// Whether threads can race on it, which takes a write to some of its bytes.
    pub(crate) watched: bool,
    /// A shadow cell stands for `1 << granule` bytes, of which an access takes all or none.
    pub(crate) granule: u32,
    /// What to add to `byte >> granule`, wrapping, to get the byte's shadow cell.
    pub(crate) cells: usize,
    /// As in its [`Usage`](crate::code::Usage), or in that of any array that overlaps it.
    pub(crate) controls: bool,
    pub(crate) atomic: bool,
    pub(crate) volatile: bool,
    pub(crate) asynchronous: bool,
    pub(crate) lags: bool,
}

impl Binding {
    pub(crate) fn is_global(&self) -> bool {
        self.space == Space::Global
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.start.max(other.start) < self.range().end.min(other.range().end)
    }
}

/// All that the blocks of a launch have in common.
pub(crate) struct Launch<'a> {
    pub(crate) code: &'a Code,
    pub(crate) dispatch: Dispatch<'a>,
    /// For each buffer argument, the [`Binding::base`] of its arrays, unless they are all 0.
    pub(crate) bases: &'a [u64],
    pub(crate) options: Options,
    pub(crate) listener: Option<&'a Listener>,
    pub(crate) blocks: u32,
    /// The blocks of a cluster, all of whose shared memory is one.
    pub(crate) ranks: u32,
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
    /// Whether a race with a load counts only if the load's value is used.
    pub(crate) tracks_discards: bool,
    /// Whether the bytes that it touches are wanted, and whether its races are.
    pub(crate) notes_bytes: bool,
    pub(crate) is_checked: bool,
    /// For each buffer, its id in [`Flags`](crate::race::Flags) if it has one. Empty if none has.
    pub(crate) host_ids: &'a [Option<u64>],
    /// Whether it may start before the kernel before it has ended.
    pub(crate) is_dependent: bool,
    /// The most that a run may cost.
    pub(crate) budget: u64,
    /// For each buffer, the global arrays that lie in it.
    members: Vec<SmallVec<[usize; 2]>>,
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
        bases: &'a [u64],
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
        let (cluster, ranks) = (kernel.cluster_size, kernel.cluster_size.iter().product::<u32>());
        if dispatch.grid.iter().zip(cluster).any(|(blocks, size)| !blocks.is_multiple_of(size)) {
            let value = format!("{:?} for clusters of {cluster:?}", dispatch.grid);
            return Err(Error::InvalidOption {
                name: "the grid",
                value,
                expected: "a whole number of clusters",
            });
        }
        let layout = kernel.shared_layout();
        let dynamic_bytes = dispatch.dynamic_shared_bytes as usize;
        let mut launch = Self {
            code,
            dispatch: *dispatch,
            bases,
            options,
            listener: None,
            blocks,
            ranks,
            arrays: Vec::new(),
            buffers: Vec::new(),
            shared_bytes: (layout.static_bytes as usize + dynamic_bytes.next_multiple_of(16))
                * ranks as usize,
            local_bytes: 0,
            shared_cells: 0,
            global_cells: 0,
            tally: Tally::new(kernel, options.coverage),
            aliased: false,
            tracks_discards: true,
            notes_bytes: false,
            is_checked: true,
            host_ids: &[],
            is_dependent: false,
            budget: u64::MAX,
            members: Vec::new(),
        };
        let mut indices = FxHashMap::default();
        // The arguments that lie in one buffer get the same index.
        let mut index = |all: &mut Vec<_>, memory: Arc<Memory>| {
            *indices.entry(Arc::as_ptr(&memory)).or_insert_with(|| {
                all.push(memory);
                all.len() - 1
            })
        };
        for (id, array) in kernel.arrays.iter().enumerate() {
            let mut base = 0;
            let (buffer, start, bytes) = match array.storage {
                Storage::Global { argument, .. } => {
                    base = bases.get(argument as usize).copied().unwrap_or(0);
                    let region = dispatch.buffers[argument as usize];
                    (index(&mut launch.buffers, buffers.get(region)?), region.offset, region.bytes)
                }
                Storage::Shared { bytes } => (0, layout.offsets[id] as usize, bytes as usize),
                Storage::DynamicShared => (0, layout.offsets[id] as usize, dynamic_bytes),
                Storage::Local { bytes } => {
                    let start = launch.local_bytes;
                    launch.local_bytes += (bytes as usize).next_multiple_of(16);
                    (0, start, bytes as usize)
                }
                Storage::Constant(ref table) => {
                    (index(&mut launch.buffers, code.tables[&id].clone()), 0, table.len())
                }
            };
            let Usage { narrowest, controls, atomic, volatile, asynchronous, lags, .. } =
                code.usage[id];
            let (space, granule, watched, cells) =
                (array.storage.space(), narrowest.ilog2(), false, 0);
            let (start, pitch) = match space {
                Space::Shared => (start * ranks as usize, bytes.next_multiple_of(16)),
                _ => (start, 0),
            };
            launch.arrays.push(Binding {
                pitch,
                space,
                buffer,
                start,
                bytes,
                base,
                watched,
                granule,
                cells,
                controls,
                atomic,
                volatile,
                asynchronous,
                lags,
            });
            launch.members.resize_with(launch.buffers.len(), SmallVec::new);
            if space == Space::Global {
                launch.members[buffer].push(id);
            }
        }
        launch.watch_shared();
        (0..launch.buffers.len()).for_each(|buffer| launch.watch_global(buffer));
        launch.arrays.iter_mut().for_each(|array| array.controls |= launch.aliased);
        Ok(launch)
    }

    /// The same launch, for an experiment that should take about as many steps as it did.
    pub(crate) fn within(&self, steps: u64) -> Self {
        let step_limit = self.options.step_limit.min(4 * steps + (1 << 18));
        Self {
            options: Options { step_limit, kept_schedule: 0, speed_advice: false, ..self.options },
            arrays: self.arrays.clone(),
            buffers: self.buffers.clone(),
            members: self.members.clone(),
            tally: Tally::new(&self.code.kernel, false),
            tracks_discards: false,
            notes_bytes: false,
            host_ids: &[],
            ..*self
        }
    }

    /// Has it run once, with no history of its accesses.
    pub(crate) fn leave_unchecked(&mut self) {
        (self.is_checked, self.options.speed_advice) = (false, false);
        self.arrays.iter_mut().for_each(|array| array.watched = false);
        self.shared_cells = 0;
    }

    fn watch_shared(&mut self) {
        let shared = self.arrays.iter_mut().filter(|array| array.space == Space::Shared);
        let has_rivals = self.code.kernel.threads() > 1 || self.code.is_pipelined;
        for array in shared.filter(|array| has_rivals || array.asynchronous) {
            array.watched = true;
            array.cells = self.shared_cells.wrapping_sub(array.start >> array.granule);
            self.shared_cells += (array.pitch * self.ranks as usize) >> array.granule;
        }
    }

    /// Gives the arrays of one buffer the same cells, so that a race through two names is seen.
    fn watch_global(&mut self, buffer: usize) {
        let mut watched = SmallVec::<[usize; 2]>::new();
        for &id in &self.members[buffer] {
            let mut writers =
                self.written(buffer).filter(|&it| self.arrays[id].overlaps(&self.arrays[it]));
            watched.extend(writers.clone().next().map(|_| id));
            let aliased = writers.any(|it| it != id);
            drop(writers);
            self.aliased |= aliased;
        }
        let Some(all) = watched.iter().map(|&id| self.arrays[id]).reduce(|a, b| Binding {
            start: a.start.min(b.start),
            bytes: a.range().end.max(b.range().end) - a.start.min(b.start),
            granule: a.granule.min(b.granule),
            atomic: a.atomic || b.atomic,
            volatile: a.volatile || b.volatile,
            asynchronous: a.asynchronous || b.asynchronous,
            lags: a.lags || b.lags,
            ..a
        }) else {
            return;
        };
        let cells = self.global_cells.wrapping_sub(all.start >> all.granule);
        for id in watched {
            let Binding { start, bytes, base, controls, .. } = self.arrays[id];
            self.arrays[id] = Binding { start, bytes, base, controls, watched: true, cells, ..all };
        }
        self.global_cells += (all.range().end >> all.granule) - (all.start >> all.granule);
    }

    /// The arrays in a buffer that the kernel writes.
    fn written(&self, buffer: usize) -> impl Iterator<Item = usize> + Clone {
        self.members[buffer].iter().copied().filter(|&id| self.code.usage[id].written)
    }

    /// For each buffer, whether an atomic touches it.
    pub(crate) fn atomic_buffers(&self) -> Vec<bool> {
        self.members.iter().map(|ids| ids.iter().any(|&id| self.code.usage[id].atomic)).collect()
    }

    /// All the global memory that the launch may write, as it is now.
    pub(crate) fn snapshot(&self) -> Snapshot<'_> {
        let mut snapshot = Snapshot::default();
        for (buffer, memory) in self.buffers.iter().enumerate() {
            let ranges = Vec::from_iter(self.written(buffer).map(|id| self.arrays[id].range()));
            if !ranges.is_empty() {
                snapshot.add(memory, ranges);
            }
        }
        snapshot
    }

    /// The block of some rank in the cluster with an index.
    pub(crate) fn block_of(&self, cluster: u32, rank: u32) -> u32 {
        if self.ranks == 1 {
            return cluster;
        }
        let (size, grid) = (self.code.kernel.cluster_size, self.dispatch.grid);
        let outer = coordinates(cluster, [0, 1, 2].map(|axis| grid[axis] / size[axis]));
        let [x, y, z] =
            [0, 1, 2].map(|axis| outer[axis] * size[axis] + coordinates(rank, size)[axis]);
        (z * grid[1] + y) * grid[0] + x
    }

    pub(crate) fn clusters(&self) -> u32 {
        self.blocks / self.ranks
    }

    /// The element of an array at a byte of the memory that holds it.
    pub(crate) fn location_at(&self, array: ArrayId, byte: usize) -> Location {
        let Binding { start, pitch, .. } = self.arrays[array.0 as usize];
        let offset = byte.saturating_sub(start);
        self.location(array, offset.checked_rem(pitch).unwrap_or(offset) as u64)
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
