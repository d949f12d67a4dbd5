//! Takes down a thread's work on a device, in place of running it.

use std::{
    cell::Cell,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use rustc_hash::FxHashMap;

use super::{
    Allocation, Bindings, Compiled, Extent, Purpose, Runtime, Script, Span, allocation::Health,
    pool::Class, transfer::Transfer,
};
use crate::{
    Error, Result,
    backend::{BUFFER_ALIGN, Buffer, Region},
};

/// Counters are cut from buffers of this size, so that one fill serves many.
const ZEROS_BYTES: usize = 64 << 10;

thread_local! {
    /// The number of the device that this thread records.
    static DEVICE: Cell<Option<u64>> = const { Cell::new(None) };
    static RECORDER: Cell<Option<Box<Recorder>>> = const { Cell::new(None) };
}

pub(super) enum Step {
    Launch {
        compiled: Arc<Compiled>,
        scalars: Vec<u64>,
        regions: Vec<Region>,
        extent: Extent,
    },
    Transfer(Transfer),
    /// A buffer starts a new life.
    Recycle(Buffer),
}

/// An allocation that the steps use.
pub(super) struct Operand {
    pub(super) allocation: Arc<Allocation>,
    /// Its elements and what a step called it, for errors.
    pub(super) label: (usize, &'static str),
    /// Whether a step reads what it held before the replay.
    pub(super) is_input: bool,
    pub(super) is_output: bool,
    /// Whether its earlier faults do not matter after the replay.
    pub(super) is_renewed: bool,
    /// Whether it was allocated in the recording.
    pub(super) is_new: bool,
}

#[derive(Default)]
pub(super) struct Recorder {
    pub(super) steps: Vec<Step>,
    pub(super) operands: Vec<Operand>,
    places: FxHashMap<usize, usize>,
    /// The places of the new operands that came from the pool.
    pooled: FxHashMap<Class, Vec<usize>>,
    /// The buffer that counters are cut from, and how many of its bytes are gone.
    zeros: Option<(Arc<Allocation>, usize)>,
}

impl Runtime {
    pub(crate) fn is_recording(&self) -> bool {
        DEVICE.get() == Some(self.number)
    }

    pub(crate) fn refuse_in_recording(&self, what: &'static str) -> Result<()> {
        if self.is_recording() { Err(Error::NotRecordable { what }) } else { Ok(()) }
    }

    /// Calls `step` if this thread records this device. What `step` itself does is not recorded.
    pub(super) fn with_recorder<R>(&self, step: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
        if !self.is_recording() {
            return None;
        }
        let mut recorder = RECORDER.take()?;
        DEVICE.set(None);
        let result = step(&mut recorder);
        DEVICE.set(Some(self.number));
        RECORDER.set(Some(recorder));
        Some(result)
    }

    pub(crate) fn record(self: &Arc<Self>, work: impl FnOnce() -> Result<()>) -> Result<Script> {
        struct Stop;
        impl Drop for Stop {
            fn drop(&mut self) {
                DEVICE.set(None);
                RECORDER.take();
            }
        }
        if DEVICE.get().is_some() {
            return Err(Error::NotRecordable { what: "another recording" });
        }
        let too_late = || Error::NotRecordable { what: "the end of its thread" };
        RECORDER.try_with(|it| it.set(Some(Box::default()))).map_err(|_| too_late())?;
        DEVICE.set(Some(self.number));
        let stop = Stop;
        work()?;
        let Recorder { steps, operands, .. } = *RECORDER.take().ok_or_else(too_late)?;
        drop(stop);
        Script::new(self, steps, operands)
    }

    /// Declares an allocation healthy, now or in each replay.
    pub(crate) fn clear_fault(&self, allocation: &Arc<Allocation>) {
        let renew = |it: &mut Recorder| it.operand(allocation).map(|it| it.is_renewed = true);
        if self.with_recorder(renew).is_none() {
            *allocation.health.lock() = Health::default();
        }
    }
}

impl Recorder {
    fn operand(&mut self, allocation: &Arc<Allocation>) -> Option<&mut Operand> {
        if allocation.region.bytes == 0 {
            return None;
        }
        let place = *self.places.entry(Arc::as_ptr(allocation).addr()).or_insert_with(|| {
            allocation.is_recorded.store(true, Relaxed);
            self.operands.push(Operand {
                allocation: allocation.clone(),
                label: (0, ""),
                is_input: false,
                is_output: false,
                is_renewed: false,
                is_new: false,
            });
            self.operands.len() - 1
        });
        Some(&mut self.operands[place])
    }

    fn note(&mut self, span: &Span, name: &'static str, reads: bool, writes: bool) {
        let Some(operand) = self.operand(&span.allocation) else { return };
        if operand.label.1.is_empty() {
            operand.label = (span.vector_bytes / span.element_size.max(1), name);
        }
        operand.is_input |= reads && !operand.is_renewed;
        operand.is_output |= writes;
    }

    pub(super) fn launch(&mut self, compiled: &Arc<Compiled>, bindings: &Bindings, extent: Extent) {
        for (buffer, &reads) in bindings.buffers.iter().zip(&compiled.reads) {
            self.note(&buffer.span, buffer.name, reads, buffer.writable);
        }
        let regions = bindings.buffers.iter().map(|buffer| buffer.span.region).collect();
        let (compiled, scalars) = (compiled.clone(), bindings.scalars.clone());
        self.steps.push(Step::Launch { compiled, scalars, regions, extent });
    }

    pub(super) fn transfer(&mut self, transfer: Transfer, from: Option<&Span>, to: &Span) {
        from.inspect(|from| self.note(from, "source", true, false));
        self.note(to, "self", false, true);
        self.steps.extend((to.region.bytes > 0).then_some(Step::Transfer(transfer)));
    }

    /// Its contents exist only once a replay has run.
    fn adopt_new(&mut self, allocation: &Arc<Allocation>) {
        allocation.health.lock().awaits_replay = true;
        if let Some(operand) = self.operand(allocation) {
            (operand.is_new, operand.is_renewed, operand.is_output) = (true, true, true);
        }
    }

    /// Memory for a new vector, which may be that of one that the recording has dropped.
    pub(super) fn allocate(
        &mut self,
        runtime: &Arc<Runtime>,
        class: Class,
    ) -> Result<Arc<Allocation>> {
        let known = self.pooled.get(&class).into_iter().flatten();
        let mut known = known.map(|&place| &self.operands[place].allocation);
        let allocation = match known.rfind(|it| Arc::strong_count(it) == 1) {
            Some(dropped) => dropped.clone(),
            None => {
                let allocation = Allocation::pooled(runtime, class)?;
                self.pooled.entry(class).or_default().push(self.operands.len());
                self.adopt_new(&allocation);
                allocation
            }
        };
        self.steps.push(Step::Recycle(allocation.region.buffer));
        Ok(allocation)
    }

    /// A few bytes that are zero here in each replay.
    pub(super) fn cleared(
        &mut self,
        runtime: &Arc<Runtime>,
        bytes: usize,
    ) -> Option<Arc<Allocation>> {
        let bytes =
            (1..=ZEROS_BYTES / 3).contains(&bytes).then(|| bytes.next_multiple_of(BUFFER_ALIGN))?;
        let (zeros, offset) = match self.zeros.take() {
            Some((zeros, gone)) if gone + bytes <= ZEROS_BYTES => (zeros, gone),
            _ => {
                let class = Class::new(ZEROS_BYTES, Purpose::Data, runtime.stream());
                let zeros = self.allocate(runtime, class).ok()?;
                self.steps.push(Step::Transfer(Transfer::Fill(zeros.region, 0)));
                (zeros, 0)
            }
        };
        let part = Allocation::part(&zeros, offset, bytes);
        self.adopt_new(&part);
        self.zeros = Some((zeros, offset + bytes));
        Some(part)
    }
}
