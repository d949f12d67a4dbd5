//! The CPU behind a queue, like a GPU's, whose streams run nothing until they have to. So a missing
//! wait shows every time.
//!
//! Its memory has a limit, and all of it must be freed in the end. A download fails
//! if it has eight bytes that nothing wrote since they were allocated.

mod streams;

use std::{
    collections::{HashMap, VecDeque},
    mem::{self, MaybeUninit},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use warpsafe::{
    AnyBackend, Backend, Cpu, Device, Error, Result,
    backend::{
        AddressSpace, Buffer, Capabilities, Dispatch, LateFault, Outcome, Program, Region, Slot,
        StreamId, Streams, TileShape,
    },
    ir::Kernel,
};

type Task = Box<dyn FnOnce(&Cpu, &mut Vec<LateFault>) + Send>;

enum Job {
    Run(Task),
    /// Waits until so many jobs of a stream have run.
    After(StreamId, usize),
}

#[derive(Default)]
struct Stream {
    jobs: VecDeque<Job>,
    done: usize,
}

impl Stream {
    fn end(&self) -> usize {
        self.done + self.jobs.len()
    }
}

/// What a new buffer holds, up to so many bytes.
const UNWRITTEN: u8 = 0xd7;
const MARKED_BYTES: usize = 16 << 20;

pub(crate) struct Queued(Arc<Shared>);

struct Shared {
    cpu: Cpu,
    capabilities: Capabilities,
    memory_limit: usize,
    has_streams: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    streams: Vec<Stream>,
    faults: Vec<LateFault>,
    buffers: HashMap<Buffer, usize>,
    /// How often the host has waited for work that had not run.
    waits: Arc<AtomicUsize>,
}

impl Queued {
    pub(crate) fn device(memory_limit: usize) -> Device {
        Self::with(memory_limit, true)
    }

    pub(crate) fn with(memory_limit: usize, has_streams: bool) -> Device {
        Self::counting(memory_limit, has_streams, TileShape::Deep, Arc::default())
    }

    pub(crate) fn counting(
        memory_limit: usize,
        has_streams: bool,
        tile_shape: TileShape,
        waits: Arc<AtomicUsize>,
    ) -> Device {
        let cpu = Cpu::new().unwrap();
        let mut capabilities = cpu.capabilities().clone();
        (capabilities.queues, capabilities.tile_shape) = (true, tile_shape);
        let state =
            Mutex::new(State { streams: vec![Stream::default()], waits, ..State::default() });
        let shared = Shared { cpu, capabilities, memory_limit, has_streams, state };
        Device::new(AnyBackend::new(Self(Arc::new(shared))))
    }
}

impl State {
    /// The host's wait for a place in a stream.
    fn wait(&mut self, cpu: &Cpu, id: StreamId, end: usize) {
        self.waits.fetch_add(usize::from(self.streams[id.0].done < end), Relaxed);
        self.run(cpu, id, end);
    }

    /// Runs a stream up to a place, and of the others only what that needs.
    fn run(&mut self, cpu: &Cpu, id: StreamId, end: usize) {
        while let Some(stream) = self.streams.get_mut(id.0).filter(|it| it.done < end) {
            stream.done += 1;
            match stream.jobs.pop_front().unwrap() {
                Job::Run(task) => task(cpu, &mut self.faults),
                Job::After(other, end) => self.run(cpu, other, end),
            }
        }
    }
}

impl Shared {
    fn queue(
        &self,
        stream: StreamId,
        job: impl FnOnce(&Cpu, &mut Vec<LateFault>) + Send + 'static,
    ) -> Result<()> {
        self.state.lock().unwrap().streams[stream.0].jobs.push_back(Job::Run(Box::new(job)));
        Ok(())
    }

    fn after_all<R>(&self, then: impl FnOnce(&mut State) -> R) -> R {
        let state = &mut *self.state.lock().unwrap();
        for id in (0..state.streams.len()).rev() {
            state.wait(&self.cpu, StreamId(id), state.streams[id].end());
        }
        then(state)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let leaked = self.after_all(|state| state.buffers.len());
        assert!(leaked == 0 || std::thread::panicking(), "{leaked} buffers were never freed");
    }
}

// SAFETY: the CPU does all the work, in the order of the calls, and before any of it is freed.
unsafe impl Backend for Queued {
    fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        let buffers = &mut self.0.state.lock().unwrap().buffers;
        if bytes > self.0.memory_limit - buffers.values().sum::<usize>() {
            return Err(Error::OutOfMemory { bytes: bytes as u128, device: "the queue".into() });
        }
        let buffer = self.0.cpu.allocate(bytes)?;
        buffers.insert(buffer, bytes);
        let start = Region { buffer, offset: 0, bytes: bytes.min(MARKED_BYTES) };
        // SAFETY: the buffer is new, and long enough.
        unsafe { self.0.cpu.fill(start, UNWRITTEN) }.map(|()| buffer)
    }

    unsafe fn free(&self, buffer: Buffer, bytes: usize) {
        assert_eq!(self.0.after_all(|state| state.buffers.remove(&buffer)), Some(bytes));
        // SAFETY: earlier work is done, and the caller owes the rest.
        unsafe { self.0.cpu.free(buffer, bytes) }
    }

    fn address_space(&self) -> Option<AddressSpace> {
        self.0.cpu.address_space()
    }

    unsafe fn upload(&self, to: Region, from: &[u8]) -> Result<()> {
        let from = from.to_vec();
        // SAFETY: the caller owes what the inner method asks.
        self.0.queue(StreamId::MAIN, move |cpu, _| unsafe { cpu.upload(to, &from) }.unwrap())
    }

    unsafe fn download(&self, from: Region, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.event(StreamId::MAIN)?.wait()?;
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.0.cpu.download(from, to) }?;
        // SAFETY: the download wrote them.
        let (words, _) = unsafe { to.assume_init_ref() }.as_chunks::<8>();
        assert!(!words.contains(&[UNWRITTEN; 8]), "nothing wrote all of {from:?}");
        Ok(())
    }

    unsafe fn copy(&self, from: Region, to: Region) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.copy_on(StreamId::MAIN, from, to) }
    }

    unsafe fn fill(&self, to: Region, byte: u8) -> Result<()> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe { self.fill_on(StreamId::MAIN, to, byte) }
    }

    fn compile(&self, kernel: Arc<Kernel>) -> Result<Box<dyn Program>> {
        Ok(Box::new(QueuedProgram(self.0.cpu.compile(kernel)?.into(), self.0.clone())))
    }

    fn take_faults(&self) -> Result<Vec<LateFault>> {
        Ok(self.0.after_all(|state| mem::take(&mut state.faults)))
    }

    fn streams(&self) -> Option<&(dyn Streams + 'static)> {
        self.0.has_streams.then_some(self)
    }
}

struct QueuedProgram(Arc<dyn Program>, Arc<Shared>);

impl Program for QueuedProgram {
    fn resident_blocks(&self, dynamic_shared_bytes: u32) -> Result<u64> {
        self.0.resident_blocks(dynamic_shared_bytes)
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        // SAFETY: the caller owes what the inner method asks.
        unsafe {
            Call::new(self, dispatch).queue(
                &self.1,
                dispatch.stream,
                dispatch.slot,
                dispatch.upstream,
            )
        }?;
        Ok(Outcome::Queued)
    }
}

/// A launch that owns its arguments.
#[derive(Clone)]
struct Call {
    program: Arc<dyn Program>,
    extent: ([u32; 3], u32),
    scalars: Vec<u64>,
    buffers: Vec<Region>,
}

impl Call {
    fn new(program: &QueuedProgram, it: &Dispatch<'_>) -> Self {
        let (program, extent) = (program.0.clone(), (it.grid, it.dynamic_shared_bytes));
        Self { program, extent, scalars: it.scalars.into(), buffers: it.buffers.into() }
    }

    unsafe fn queue(
        self,
        shared: &Shared,
        stream: StreamId,
        slot: Slot,
        upstream: u64,
    ) -> Result<()> {
        shared.queue(stream, move |_, faults| {
            if faults.iter().any(|fault| upstream & fault.slot.bit() != 0) {
                return;
            }
            let mut dispatch = Dispatch::new(self.extent.0, &self.scalars, &self.buffers);
            dispatch.dynamic_shared_bytes = self.extent.1;
            // SAFETY: the caller owes what the inner method asks.
            if let Outcome::Faulted(report) = unsafe { self.program.launch(&dispatch) }.unwrap() {
                faults.push(LateFault::new(slot, report));
            }
        })
    }
}
