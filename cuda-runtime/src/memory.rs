//! The allocations of a process.
//!
//! Device memory has addresses that the host cannot follow. Pinned and managed memory is the
//! program's own, and the simulator has a copy that is brought up to date around each launch.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
    sync::Arc,
};

use warpsafe_core::backend::{BUFFER_ALIGN, Buffer, Region};
use warpsafe_ptx_reader::addresses;
use warpsafe_simulator::direct::{ByteSet, Held};

use crate::{
    call::Call,
    errors::{Code, Outcome, Stop, fail, require},
    history::History,
    link::{Link, Service, words},
    stacks::Stack,
};

/// How far outside memory on the host a pointer is still taken to be meant for it.
const GUARD: u64 = 1 << 16;

/// How many freed allocations are remembered, on the device and on the host.
const REMEMBERED: [usize; 2] = [4096, 64];

/// The bytes that are moved or compared at once.
pub(crate) const CHUNK: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    /// From `cudaMallocAsync`.
    Pooled,
    /// From a graph's node. It is never forgotten, since a launch may make it anew.
    Graph,
    Variable,
    Managed,
    Pinned,
    Registered,
}

impl Kind {
    pub(crate) fn is_on_host(self) -> bool {
        matches!(self, Self::Managed | Self::Pinned | Self::Registered)
    }

    pub(crate) fn is_pinned(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Device | Self::Pooled | Self::Graph | Self::Variable => "device memory",
            Self::Managed => "managed memory",
            Self::Pinned | Self::Registered => "pinned memory",
        }
    }
}

pub(crate) struct Allocation {
    pub(crate) start: u64,
    pub(crate) bytes: u64,
    pub(crate) kind: Kind,
    pub(crate) flags: u64,
    pub(crate) is_variable: bool,
    /// Whether the host has written it.
    pub(crate) is_set: bool,
    /// The driver's context, if it was made in one that can be destroyed.
    pub(crate) context: Option<u64>,
    pub(crate) made: Arc<Stack>,
    pub(crate) freed: Option<Arc<Stack>>,
    pub(crate) history: History,
    /// The simulator's bytes, which start at an aligned address. It has none once they are freed.
    pub(crate) held: Held,
    /// For memory on the host that a kernel has reached: what the simulator's copy holds.
    mirror: Vec<u8>,
    /// What its whole words have started as, if that is poison.
    pub(crate) poison: Option<[u8; 4]>,
    /// The allocations that it has held a pointer to, and the bytes that may hold a new one.
    pointees: BTreeSet<u64>,
    unscanned: Option<Range<usize>>,
}

impl Allocation {
    /// How many of the simulator's bytes lie before its start.
    pub(crate) fn skew(&self) -> usize {
        self.start as usize % BUFFER_ALIGN
    }

    /// The simulator's byte for an address.
    pub(crate) fn offset(&self, address: u64) -> usize {
        (address - self.start) as usize + self.skew()
    }

    pub(crate) fn end(&self) -> u64 {
        self.start + self.bytes
    }

    pub(crate) fn all_bytes(&self) -> ByteSet {
        ByteSet::from_iter(Some(self.skew()..self.offset(self.end())))
    }

    pub(crate) fn needs_free(&self) -> bool {
        !self.is_variable && self.kind != Kind::Registered
    }

    /// What a kernel may touch.
    pub(crate) fn region(&self) -> Region {
        match self.freed {
            Some(_) => Region { buffer: Buffer(0), offset: 0, bytes: 0 },
            None => self.held.region(self.skew(), self.bytes as usize),
        }
    }

    /// The addresses that are taken to mean it.
    pub(crate) fn window(&self) -> Range<u64> {
        match self.kind {
            Kind::Registered => self.start..self.end(),
            Kind::Managed | Kind::Pinned => self.start - GUARD..self.end() + GUARD,
            _ => addresses::window(self.start),
        }
    }

    /// Gives a variable its first bytes, and zeros after them.
    pub(crate) fn initialise(&mut self, first: &[u8]) -> Outcome {
        self.held.fill(0..self.bytes as usize, 0)?;
        self.note_write(0..first.len());
        Ok(self.held.write(0, first)?)
    }

    pub(crate) fn note_write(&mut self, bytes: Range<usize>) {
        let old = self.unscanned.take().unwrap_or(bytes.clone());
        self.unscanned = Some(old.start.min(bytes.start)..old.end.max(bytes.end));
    }

    /// Brings the simulator's copy of memory on the host up to date.
    pub(crate) fn fetch(&mut self, link: &Link) -> Outcome {
        if !self.kind.is_on_host() || self.freed.is_some() {
            return Ok(());
        }
        let (is_new, len, skew) = (self.mirror.is_empty(), self.bytes as usize, self.skew());
        self.mirror.resize(len, 0);
        let mut chunk = vec![0; CHUNK.min(len)];
        for first in (0..len).step_by(CHUNK) {
            let chunk = &mut chunk[..CHUNK.min(len - first)];
            link.read_into(self.start + first as u64, chunk)?;
            let old = &mut self.mirror[first..][..chunk.len()];
            if !is_new && old == chunk {
                continue;
            }
            let is_written = |at: usize| {
                let word = at..chunk.len().min(at + 4);
                match is_new {
                    true => self.poison.is_none_or(|it| chunk[word] != it),
                    false => chunk[word.clone()] != old[word],
                }
            };
            let mut run = 0;
            for at in (0..chunk.len()).step_by(4).filter(|&at| !is_written(at)).chain([chunk.len()])
            {
                if run < at {
                    self.held.write(skew + first + run, &chunk[run..at])?;
                }
                run = at + 4;
            }
            old.copy_from_slice(chunk);
            self.note_write(skew + first..skew + first + chunk.len());
        }
        Ok(())
    }

    /// Takes in what a kernel has written, and passes it on if the memory is the host's.
    pub(crate) fn flush(&mut self, link: &Link, written: &ByteSet) -> Outcome {
        written.hull().into_iter().for_each(|hull| self.note_write(hull));
        if !self.kind.is_on_host() {
            return Ok(());
        }
        let skew = self.skew();
        let runs =
            Vec::from_iter(written.runs().into_iter().map(|it| it.start - skew..it.end - skew));
        runs.iter().for_each(|run| self.held.read(run.start + skew, &mut self.mirror[run.clone()]));
        link.write_parts(self.start, &self.mirror, &runs)
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    /// By their starts. Some have been freed.
    pub(crate) all: BTreeMap<u64, Allocation>,
    /// Those that have a history.
    pub(crate) busy: BTreeSet<u64>,
    /// Those that are freed, on the device and on the host, oldest first.
    pub(crate) freed: [VecDeque<u64>; 2],
    /// The device's bytes that are taken.
    pub(crate) used: u64,
    /// How many allocations on the device there have been.
    count: usize,
}

impl Memory {
    /// The allocation that is known to start here.
    pub(crate) fn get(&mut self, start: u64) -> &mut Allocation {
        self.all.get_mut(&start).expect("an allocation is forgotten only between calls")
    }

    /// Whether any that is remembered lies in the program's own memory.
    pub(crate) fn has_any_on_host(&self) -> bool {
        self.all.range(..1 << 47).any(|it| it.1.kind.is_on_host())
    }

    /// The allocation that a pointer is meant for, though it may lie outside.
    pub(crate) fn meant(&self, address: u64) -> Option<&Allocation> {
        let (below, mut above) =
            (self.all.range(..=address).next_back(), self.all.range(address..));
        let fits = |it: &&Allocation| it.window().contains(&address) || it.end() == address;
        below.map(|it| it.1).filter(fits).or_else(|| above.next().map(|it| it.1).filter(fits))
    }

    /// The live allocation that holds an address.
    pub(crate) fn holding(&self, address: u64) -> Option<&Allocation> {
        self.meant(address)
            .filter(|it| it.freed.is_none() && (it.start..it.end()).contains(&address))
    }

    /// The allocations that one may hold a pointer to.
    pub(crate) fn pointees(&mut self, start: u64) -> Vec<u64> {
        let mut found = std::mem::take(&mut self.get(start).pointees);
        if let Some(bytes) = self.get(start).unscanned.take() {
            let (own, mut chunk) = (&self.all[&start], vec![0; CHUNK.min(bytes.len() + 16)]);
            let hosts = self.all.first_key_value().map_or(0, |it| it.1.window().start)..1 << 47;
            let end = bytes.end.next_multiple_of(8).min(own.offset(own.end()));
            for first in (bytes.start / 8 * 8..end).step_by(CHUNK) {
                let chunk = &mut chunk[..CHUNK.min(end - first)];
                own.held.read(first, chunk);
                let pointers =
                    words(chunk).filter(|it| hosts.contains(it) || addresses::DEVICE.contains(it));
                found.extend(pointers.filter_map(|it| Some(self.meant(it)?.start)));
            }
        }
        found.retain(|it| self.all.contains_key(it));
        self.get(start).pointees = found.clone();
        found.into_iter().collect()
    }
}

impl Call<'_> {
    /// Makes an allocation at an address that is settled.
    pub(crate) fn adopt(&mut self, start: u64, bytes: u64, kind: Kind) -> Outcome {
        let held = self.session.simulator.hold(start as usize % BUFFER_ALIGN + bytes as usize);
        let held = held.map_err(|error| Stop::Error(Code::OUT_OF_MEMORY, error.to_string()))?;
        let (history, mirror, poison, pointees, unscanned, freed) = Default::default();
        let context =
            self.thread.contexts.last().copied().filter(|it| self.device.contexts.contains(it));
        let (made, is_variable, flags, is_set) = (self.stack(), kind == Kind::Variable, 0, false);
        let new = Allocation {
            start,
            bytes,
            kind,
            flags,
            is_variable,
            is_set,
            context,
            made,
            freed,
            history,
            held,
            mirror,
            poison,
            pointees,
            unscanned,
        };
        self.device.memory.used += if kind.is_pinned() { 0 } else { bytes };
        self.device.memory.all.insert(start, new);
        Ok(())
    }

    pub(crate) fn check_room(&self, bytes: u64, kind: Kind) -> Outcome {
        let (memory, total) = (&self.device.memory, self.session.options.memory_bytes);
        let free = total.saturating_sub(if kind.is_pinned() { 0 } else { memory.used });
        require(
            bytes <= free
                && bytes < addresses::LARGEST
                && memory.all.len() < addresses::ALLOCATIONS,
            Code::OUT_OF_MEMORY,
            || format!("it asks for {bytes} bytes, and `--memory-limit` leaves {free}"),
        )
    }

    /// Gives the start of a new allocation, or null for one of no bytes.
    pub(crate) fn allocate(&mut self, bytes: u64, kind: Kind) -> Outcome<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        self.check_room(bytes, kind)?;
        let memory = &mut self.device.memory;
        let start = if kind.is_on_host() {
            let start = self.link.serve(Service::Map, 0, bytes + 2 * GUARD)?;
            require(start != u64::MAX, Code::OUT_OF_MEMORY, || "the host has no room".into())?;
            start + GUARD
        } else {
            loop {
                memory.count += 1;
                let start = addresses::allocation(memory.count);
                if !memory.all.contains_key(&start) {
                    break start;
                }
            }
        };
        self.adopt(start, bytes, kind).map(|()| start)
    }

    /// The kind of the live allocation that starts here, which must be one that the call can free.
    pub(crate) fn freeable(&mut self, start: u64, kinds: &[Kind]) -> Outcome<Kind> {
        self.refuse_freed(start)?;
        match self.device.memory.meant(start) {
            Some(it) if it.start == start && kinds.contains(&it.kind) && !it.is_variable => {
                Ok(it.kind)
            }
            Some(it) if it.start == start => {
                fail(Code::INVALID_VALUE, format!("it cannot free {}", it.describe()))
            }
            Some(it) => fail(
                Code::INVALID_VALUE,
                format!("the pointer is not the start of {}", it.describe()),
            ),
            None => fail(Code::INVALID_VALUE, format!("{start:#x} was not allocated by CUDA")),
        }
    }

    /// Reports and fails a call that is given freed memory.
    pub(crate) fn refuse_freed(&mut self, address: u64) -> Outcome {
        if self.device.memory.meant(address).is_none_or(|it| it.freed.is_none()) {
            return Ok(());
        }
        let (site, subject) = (self.stack().site(), format!("`{}`", self.name));
        if let Some(it @ Allocation { freed: Some(free), .. }) = self.device.memory.meant(address) {
            self.session.reporter.report(it.use_after(free, &subject, site));
        }
        fail(Code::INVALID_VALUE, "")
    }

    /// Ends an allocation. Its addresses are not used again while it is remembered.
    pub(crate) fn release(&mut self, start: u64) -> Outcome {
        let (stack, memory) = (self.stack(), &mut self.device.memory);
        let it = memory.get(start);
        (it.freed, it.held) = (Some(stack), self.session.simulator.hold(0)?);
        (it.mirror, it.pointees, it.unscanned) = Default::default();
        // A graph's next launch may race with the free.
        if it.kind != Kind::Graph {
            it.history = History::default();
        }
        let (kind, bytes) = (it.kind, it.bytes);
        memory.used -= if kind.is_pinned() { 0 } else { bytes };
        self.device.watch.is_stale |= kind.is_on_host();
        if matches!(kind, Kind::Registered | Kind::Variable) {
            memory.all.remove(&start);
            return Ok(());
        } else if kind == Kind::Graph {
            return Ok(());
        }
        let side = usize::from(kind.is_on_host());
        memory.freed[side].push_back(start);
        let is_full = memory.freed[side].len() > REMEMBERED[side];
        let oldest =
            memory.freed[side].pop_front_if(|_| is_full).and_then(|it| memory.all.remove(&it));
        if kind.is_on_host() {
            self.link.serve(Service::Discard, start, bytes)?;
            if let Some(it) = oldest {
                self.link.serve(Service::Unmap, it.start - GUARD, it.bytes + 2 * GUARD)?;
            }
        }
        Ok(())
    }

    /// Ends the live allocations that are `due`.
    pub(crate) fn release_all(&mut self, due: impl Fn(&Allocation) -> bool) -> Outcome {
        let all = self.device.memory.all.values().filter(|it| it.freed.is_none() && due(it));
        Vec::from_iter(all.map(|it| it.start)).into_iter().try_for_each(|start| self.release(start))
    }
}
