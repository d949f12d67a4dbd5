//! What a device does the same way on every backend and for every type: it pools memory, runs
//! programs and tracks their faults.

mod allocation;
mod bindings;
mod cleared;
mod compiled;
pub(crate) mod grid_barrier;
mod ledger;
mod order;
mod pool;
pub(crate) mod print;
mod recorder;
mod script;
mod span;
mod streams;
mod submit;
mod transfer;
mod unreported;

/// What [`order`] is built from, so that its test can put loom's in their place.
mod sync {
    pub(super) use std::sync::atomic::AtomicBool;

    pub(super) use parking_lot::Mutex;
}

use std::{
    sync::{
        Arc, Once, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use allocation::Health;
pub(crate) use allocation::{Allocation, Owned};
pub(crate) use bindings::{Bindings, BufferKind, VECTOR_BYTES};
pub(crate) use compiled::Compiled;
use ledger::Ledger;
use order::Order;
use parking_lot::Mutex;
use pool::Pool;
pub(crate) use pool::Purpose;
pub(crate) use script::Script;
pub(crate) use span::Span;
pub(crate) use submit::Extent;
pub(crate) use transfer::on_host;
use unreported::Unreported;

use crate::{
    Backend, Error, Result,
    backend::{AddressSpace, Streams},
    finding::at_exit,
};

pub(crate) struct Runtime {
    pub(crate) pool: Pool,
    ledger: Mutex<Ledger>,
    order: Order<dyn Streams>,
    unreported: Unreported,
    number: u64,
    /// Whether the backend's launches return before they have run.
    queues: bool,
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
            order: Order::new(),
            number,
            queues: backend.capabilities().queues,
            backend,
        });
        if runtime.queues {
            settle_at_exit(&runtime);
        }
        runtime
    }

    /// A name that tells two devices on one backend apart.
    pub(crate) fn name(&self) -> String {
        format!("{} device #{}", self.backend.capabilities().name, self.number)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.refuse_in_recording("a wait for the device")?;
        self.finish()?;
        self.unreported.take().map_or(Ok(()), |report| Err(Error::Kernel(report.returned())))
    }

    /// Like [`wait`](Self::wait), and lets a backend that does not queue know of it too.
    fn finish(&self) -> Result<()> {
        match self.queues {
            true => self.wait(),
            false => self.backend.take_faults().map(drop),
        }
    }

    /// Waits for queued work, and leaves its faults for [`synchronize`](Self::synchronize) to report.
    pub(crate) fn wait(&self) -> Result<()> {
        match self.queues {
            true => self.ledger.lock().settle(self),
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

    /// Waits until it is known whether a fault spoiled the span, and gives that fault.
    pub(crate) fn check(&self, span: &Span) -> Result<()> {
        self.refuse_in_recording("a result that the host waits for")?;
        let health = &span.allocation.health;
        if self.order.is_counting() {
            let ledger = self.ledger.lock();
            let points = ledger.points(health.lock().pending).collect();
            drop(ledger);
            self.wait_for(points)?;
        }
        self.verdict(health)
    }

    /// Waits for the copies that the host's access to pinned memory conflicts with.
    pub(crate) fn wait_for_pinned(&self, span: &Span, writes: bool) -> Result<()> {
        self.refuse_in_recording("the host's access to pinned memory")?;
        self.wait_for(span.access(writes).conflicts())
    }

    /// The same, and gives the fault that spoiled what they brought.
    pub(crate) fn check_pinned(&self, span: &Span, writes: bool) -> Result<()> {
        self.wait_for_pinned(span, writes)?;
        self.verdict(&span.allocation.health)
    }

    /// Where work is counted, the caller has waited for the launches that matter, and other streams go
    /// on undisturbed unless one has faulted.
    fn verdict(&self, health: &Mutex<Health>) -> Result<()> {
        if health.lock().pending != 0 {
            let mut ledger = self.ledger.lock();
            let pending = health.lock().pending;
            if self.counted_streams().is_none_or(|streams| streams.has_faulted(pending)) {
                ledger.settle(self)?;
            }
        }
        health.lock().check()
    }

    /// Downloads a span unless a fault spoiled it, though nothing may have written some of it.
    pub(crate) fn bytes_of(&self, span: &Span) -> Result<Vec<u8>> {
        let (len, mut bytes) = (span.region.bytes, Vec::new());
        let no_room = |_| Error::OutOfMemory { bytes: len as u128, device: "the host".into() };
        bytes.try_reserve_exact(len).map_err(no_room)?;
        self.check(span)?;
        // SAFETY: they are as long, and a download that succeeds writes every byte.
        unsafe {
            self.download_any(span, &mut bytes.spare_capacity_mut()[..len])?;
            bytes.set_len(len);
        }
        Ok(bytes)
    }

    /// Adds the doubts about one buffer to those about another.
    fn hand_on(&self, from: &Mutex<Health>, to: &Arc<Mutex<Health>>) {
        let mut ledger = self.ledger.lock();
        let health = from.lock().clone();
        ledger.hand_on(&health, to);
    }

    /// Checks that an argument lives on this device.
    #[inline]
    pub(crate) fn check_home(&self, argument: &'static str, span: &Span) -> Result<()> {
        let home = &span.allocation.runtime;
        if home.number == self.number {
            return Ok(());
        }
        std::hint::cold_path();
        Err(Error::DeviceMismatch { argument, expected: self.name(), found: home.name() })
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
                _ = ledger.settle(&runtime);
            }
        }
    }
    HOOK.call_once(|| at_exit(settle));
    let mut live = LIVE.lock();
    live.retain(|known| known.strong_count() > 0);
    live.push(Arc::downgrade(runtime));
}
