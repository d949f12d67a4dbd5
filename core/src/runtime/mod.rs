//! What a device does the same way on every backend and for every type: it pools memory, runs
//! programs and tracks their faults.

mod allocation;
mod bindings;
mod cleared;
mod compiled;
mod ledger;
mod pool;
pub(crate) mod print;
mod unreported;

use std::{
    mem::MaybeUninit,
    sync::{
        Arc, Once, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use allocation::Health;
pub(crate) use allocation::{Allocation, Span};
pub(crate) use bindings::Bindings;
pub(crate) use compiled::Compiled;
use ledger::Ledger;
use parking_lot::Mutex;
use pool::Pool;
pub(crate) use pool::Purpose;
use smallvec::SmallVec;
use unreported::{Launcher, Unreported};

use crate::{
    Backend, Error, Result,
    backend::{AddressSpace, Dispatch, Outcome, Region, Slot},
    finding::at_exit,
};

/// The blocks of a launch, and the dynamic shared memory of each.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) blocks: [u32; 3],
    pub(crate) shared_bytes: u32,
}

pub(crate) struct Runtime {
    pub(crate) pool: Pool,
    ledger: Mutex<Ledger>,
    unreported: Unreported,
    number: u64,
    pub(crate) backend: Arc<dyn Backend>,
}

impl Runtime {
    pub(crate) fn new(backend: Arc<dyn Backend>) -> Arc<Self> {
        static DEVICES: AtomicU64 = AtomicU64::new(0);
        let number = DEVICES.fetch_add(1, Ordering::Relaxed);
        let runtime = Arc::new(Self {
            unreported: Unreported::default(),
            pool: Pool::default(),
            ledger: Mutex::default(),
            number,
            backend,
        });
        if runtime.backend.capabilities().queues {
            settle_at_exit(&runtime);
        }
        runtime
    }

    /// A name that tells two devices on one backend apart.
    pub(crate) fn name(&self) -> String {
        format!("{} device #{}", self.backend.capabilities().name, self.number)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.finish()?;
        self.unreported.take().map_or(Ok(()), |report| Err(Error::Kernel(report.returned())))
    }

    /// Like [`wait`](Self::wait), and lets a backend that does not queue know of it too.
    fn finish(&self) -> Result<()> {
        match self.backend.capabilities().queues {
            true => self.wait(),
            false => self.backend.take_faults().map(drop),
        }
    }

    /// Waits for queued work, and leaves its faults for [`synchronize`](Self::synchronize) to report.
    pub(crate) fn wait(&self) -> Result<()> {
        match self.backend.capabilities().queues {
            true => self.ledger.lock().settle(&*self.backend, &self.unreported),
            false => Ok(()),
        }
    }

    /// The time from an idle device, through `work`, to an idle device.
    pub(crate) fn time<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<(R, Duration)> {
        self.synchronize()?;
        let start = Instant::now();
        let result = work()?;
        self.finish()?;
        let time = start.elapsed();
        self.synchronize()?;
        Ok((result, time))
    }

    pub(crate) fn address_space(&self) -> Result<AddressSpace> {
        self.backend.address_space().ok_or_else(|| Error::NoPointers { device: self.name() })
    }

    /// Launches a program, and hands the health of its inputs and its own on to its outputs.
    pub(crate) fn run(
        &self,
        compiled: &Compiled,
        bindings: &Bindings,
        extent: Extent,
        output: Option<&std::sync::Mutex<String>>,
    ) -> Result<()> {
        let spans = || bindings.buffers.iter().map(|buffer| &buffer.span);
        let mut loans = SmallVec::<[_; 4]>::new();
        for span in spans() {
            loans.extend(span.allocation.hold()?);
        }
        // Slots must be taken in the order of the queue. A backend that runs the launch at once
        // may call rayon, so there the lock is taken only afterwards.
        let mut ledger = self.backend.capabilities().queues.then(|| self.ledger.lock());
        let slot = match &mut ledger {
            Some(ledger) => ledger.take_slot(&*self.backend, &self.unreported)?,
            None => Slot::default(),
        };
        let mut health = Health::default();
        for (input, _) in spans().zip(&compiled.reads).filter(|(_, read)| **read) {
            health.inherit(&input.allocation.health.lock());
        }

        let mut result = health.check();
        if result.is_ok() {
            for (span, _) in spans().zip(&compiled.reads_words).filter(|(_, words)| **words) {
                self.clear_slack(span)?;
            }
            let regions: SmallVec<[Region; 8]> = spans().map(|span| span.region).collect();
            let mut dispatch = Dispatch::new(extent.blocks, &bindings.scalars, &regions);
            dispatch.dynamic_shared_bytes = extent.shared_bytes;
            (dispatch.slot, dispatch.upstream) = (slot, health.pending);
            dispatch.output = output;
            // SAFETY: the program was traced for these arguments with its accesses checked, the
            // limits hold, and the `Launch` borrowed each buffer as the kernel uses it.
            let launch = || unsafe { compiled.program.launch(&dispatch) };
            match self.pool.making_room(&*self.backend, launch) {
                Ok(Outcome::Finished) => {}
                Ok(Outcome::Queued) => health.pending |= slot.bit(),
                Ok(Outcome::Faulted(report)) => {
                    health.mark = Some(self.unreported.note(report, Launcher::current()))
                }
                Err(Error::Kernel(report)) => {
                    health.mark = (!report.is_complete()).then(|| report.clone());
                    result = Err(Error::Kernel(report));
                }
                Err(error) => return Err(error),
            }
        }
        if health.pending != 0 || health.mark.is_some() {
            let mut ledger = ledger.unwrap_or_else(|| self.ledger.lock());
            for output in bindings.buffers.iter().filter(|buffer| buffer.writable) {
                ledger.hand_on(&health, &output.span.allocation.health);
            }
        }
        result
    }

    /// A narrow atomic goes through the word that holds it. This writes the bytes of that word
    /// past the vector's end, so that a checker such as compute-sanitizer has nothing to report.
    fn clear_slack(&self, span: &Span) -> Result<()> {
        match span.slack(self.backend.capabilities().narrowest_atomic.max(1) as usize) {
            // SAFETY: they lie in a live buffer, and belong to no element.
            Some(slack) => unsafe { self.backend.fill(slack, 0) },
            None => Ok(()),
        }
    }

    /// Waits until it is known whether a fault spoiled the span, and gives that fault.
    pub(crate) fn check(&self, span: &Span) -> Result<()> {
        if span.allocation.health.lock().pending != 0 {
            self.wait()?;
        }
        span.allocation.health.lock().check()
    }

    /// Copies a span to the host, unless a fault spoiled it.
    ///
    /// # Safety
    ///
    /// `to` is as long as the span, which no other thread writes.
    pub(crate) unsafe fn download(&self, from: &Span, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.check(from)?;
        if !to.is_empty() {
            self.backend.check_written(from.region, from.element_size)?;
            // SAFETY: a span lies in a live buffer, and the caller owes the rest.
            unsafe { self.backend.download(from.region, to)? };
        }
        Ok(())
    }

    /// Copies a span, with its health.
    ///
    /// # Safety
    ///
    /// The spans are of this device, equally long and in different buffers. No other thread
    /// writes `from` or uses `to`.
    pub(crate) unsafe fn copy(&self, from: &Span, to: &Span) -> Result<()> {
        if from.region.bytes > 0 {
            // SAFETY: spans lie in live buffers, and the caller owes the rest.
            unsafe { self.backend.copy(from.region, to.region)? };
        }
        self.hand_on(&from.allocation.health, &to.allocation.health);
        Ok(())
    }

    /// Adds the doubts about one buffer to those about another.
    pub(crate) fn hand_on(&self, from: &Mutex<Health>, to: &Arc<Mutex<Health>>) {
        let mut ledger = self.ledger.lock();
        let health = from.lock().clone();
        ledger.hand_on(&health, to);
    }

    /// Declares a span's buffer healthy, and gives a record that carries its doubts on.
    pub(crate) fn set_health_aside(&self, span: &Span) -> Arc<Mutex<Health>> {
        let aside = Arc::default();
        self.hand_on(&span.allocation.health, &aside);
        *span.allocation.health.lock() = Health::default();
        aside
    }

    /// Checks that an argument lives on this device.
    pub(crate) fn check_home(&self, argument: &'static str, span: &Span) -> Result<()> {
        let home = &span.allocation.runtime;
        match home.number == self.number {
            true => Ok(()),
            false => {
                Err(Error::DeviceMismatch { argument, expected: self.name(), found: home.name() })
            }
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // So that a fault which nothing asked for fails the process.
        _ = self.wait();
        self.pool.trim(&*self.backend);
    }
}

/// A device in a static, or one that is leaked, may have faults that nothing has collected.
fn settle_at_exit(runtime: &Arc<Runtime>) {
    static LIVE: Mutex<Vec<Weak<Runtime>>> = Mutex::new(Vec::new());
    static HOOK: Once = Once::new();
    fn settle() {
        let live = std::mem::take(&mut *LIVE.lock());
        for runtime in live.iter().filter_map(Weak::upgrade) {
            // Another thread may be in the middle of a launch, and is about to be cut short.
            if let Some(mut ledger) = runtime.ledger.try_lock_for(Duration::from_secs(1)) {
                _ = ledger.settle(&*runtime.backend, &runtime.unreported);
            }
        }
    }
    HOOK.call_once(|| at_exit(settle));
    let mut live = LIVE.lock();
    live.retain(|known| known.strong_count() > 0);
    live.push(Arc::downgrade(runtime));
}
