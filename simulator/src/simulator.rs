//! The simulator's options, and what it gathers for the user.

use std::{fmt, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use warpsafe_core::{
    FindingKind, Report, Result, SourceSite,
    backend::{Capabilities, TileShape},
};

use crate::{
    backend::State,
    coverage::Coverage,
    memory::NAME,
    meter::Listener,
    options::Options,
    policy::{Allowance, Policy},
};

/// A backend that runs kernels on the host and reports their races and other bugs.
///
/// A launch that has an error fails with [`Error::Kernel`](warpsafe_core::Error::Kernel). The same launch gives the same report
/// on every run. A report that the program never looks at is printed to standard error.
///
/// ```
/// # extern crate warpsafe_core as warpsafe;
/// # use warpsafe_simulator::Simulator;
/// use warpsafe::{FindingKind, prelude::*};
///
/// #[kernel]
/// fn swap_neighbours(t: Thread, data: &mut [u32]) {
///     data[t.index()] = data[t.index() ^ 1];
/// }
///
/// let device = Device::new(Simulator::default().schedules(20).seed(7));
/// let mut data = device.upload(&[1, 2])?;
/// let error = swap_neighbours(&mut data).launch(&device, Grid::new(1, 2)).unwrap_err();
/// assert_eq!(error.findings()[0].kind, FindingKind::GlobalRace);
/// # Ok::<(), warpsafe::Error>(())
/// ```
///
/// Options are set before the simulator goes into a device. What it has gathered is asked of
/// `device.backend()`, as in [`take_warnings`](Self::take_warnings).
pub struct Simulator {
    pub(crate) capabilities: Capabilities,
    pub(crate) options: Options,
    pub(crate) policy: Policy,
    pub(crate) listener: Option<Listener>,
    pub(crate) coverage: Arc<Mutex<Coverage>>,
    pub(crate) state: Arc<State>,
}

impl Default for Simulator {
    fn default() -> Self {
        let mut capabilities = Capabilities::new(NAME, TileShape::Wide);
        capabilities.native_atomic = |_, _| true;
        capabilities.reshapes = false;
        capabilities.prints = true;
        capabilities.narrowest_async_copy = Some(1);
        let (options, policy, listener, coverage, state) = Default::default();
        Self { capabilities, options, policy, listener, coverage, state }
    }
}

impl Simulator {
    /// The shape of block that device-wide algorithms use. The default is a GPU's,
    /// [`TileShape::Wide`].
    #[must_use]
    pub fn tile_shape(mut self, shape: TileShape) -> Self {
        self.capabilities.tile_shape = shape;
        self
    }

    /// The lanes of a warp: 32 by default. Like a device of Vulkan's, it takes the greatest of 4, 8, 16
    /// and 32 that it can, so hardware of 64 lanes has warps of 32. PTX always has 32.
    #[must_use]
    pub fn warp_size(mut self, lanes: u32) -> Self {
        self.options.warp_size = 1 << lanes.clamp(4, 32).ilog2();
        self.capabilities.warp_size = self.options.warp_size;
        self
    }

    /// Whether only the block that started last makes progress, as Vulkan allows. One that waits for
    /// another then deadlocks.
    #[must_use]
    pub fn starve_blocks(mut self, starve: bool) -> Self {
        (self.capabilities.starves_blocks, self.options.starves_blocks) = (starve, starve);
        self
    }

    /// How many blocks can run at once: 64 by default, and at least 1. A kernel that needs more
    /// to make progress deadlocks.
    #[must_use]
    pub fn resident_blocks(mut self, blocks: u32) -> Self {
        self.options.resident_blocks = blocks.max(1);
        self
    }

    /// The seed of the random [`schedules`](Self::schedules), 0 by default.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Runs each kernel in which the order of atomics matters under this many schedules, and at
    /// least 1: ascending, descending, then random ones. Memory keeps the result of the first, or
    /// of [another](Self::keep_schedule).
    ///
    /// By default the library's kernels get one, and yours two, or more while a launch is tiny.
    #[must_use]
    pub fn schedules(mut self, schedules: u32) -> Self {
        self.options.schedules = Some(schedules.max(1));
        self
    }

    /// Makes memory keep the result of this one of the [`schedules`](Self::schedules), counted from
    /// 0, so that a test can check its output under another order. At least so many are run.
    ///
    /// ```
    /// # extern crate warpsafe_core as warpsafe;
    /// # use warpsafe::prelude::*;
    /// # use warpsafe_simulator::Simulator;
    /// #[kernel]
    /// fn queue_up(t: Thread, next: &[Atomic<u32>], places: &mut [u32]) {
    ///     places[t.block_index()] = next[0].fetch_add(1, Ordering::Relaxed);
    /// }
    ///
    /// let descending = Device::new(Simulator::default().keep_schedule(1));
    /// let (mut next, mut places) = (descending.zeros(1)?, descending.zeros(3)?);
    /// queue_up(&mut next, &mut places).launch(&descending, Grid::new(3, 1))?;
    /// assert_eq!(places.to_vec()?, [2, 1, 0]);
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    #[must_use]
    pub fn keep_schedule(mut self, number: u32) -> Self {
        self.options.kept_schedule = number;
        self
    }

    /// Gives up, with [`Error::StepLimit`](warpsafe_core::Error::StepLimit), after this many steps
    /// in which no block finishes; 10⁹ by default. A step is one instruction of a warp, or one
    /// access of a thread.
    #[must_use]
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.options.step_limit = steps;
        self
    }

    /// The size of the largest buffer, 16 GiB by default. The host needs twice a buffer's size.
    /// A larger one is an [`Error::OutOfMemory`](warpsafe_core::Error::OutOfMemory).
    #[must_use]
    pub fn buffer_limit(mut self, bytes: u64) -> Self {
        self.options.buffer_limit = bytes;
        self
    }

    /// For the command's check of a debug build, which leaves to that of the optimised one the
    /// unwritten memory that both read.
    #[doc(hidden)]
    pub fn second_build(mut self, is_second: bool) -> Self {
        self.options.is_second_build = is_second;
        self
    }

    /// Makes a warning fail its launch. By default it is only [kept](Self::take_warnings).
    #[must_use]
    pub fn deny_warnings(mut self, deny: bool) -> Self {
        self.policy.deny_warnings = deny;
        self
    }

    /// Whether a launch with a race runs again with barriers or orderings added, to find a fix
    /// that works. It does by default.
    #[must_use]
    pub fn try_fixes(mut self, try_fixes: bool) -> Self {
        self.policy.try_fixes = try_fixes;
        self
    }

    /// Accepts the findings of one kind, in the kernel of this name, that have an access or a
    /// call that led to it on `line` of the kernel's own file.
    ///
    /// ```
    /// # extern crate warpsafe_core as warpsafe;
    /// # use warpsafe_simulator::Simulator;
    /// use warpsafe::FindingKind::GlobalRace;
    ///
    /// let simulator = Simulator::default().allow(GlobalRace, "search", 42, "any match will do")?;
    /// assert!(simulator.take_allowed().is_empty());
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidOption`](warpsafe_core::Error::InvalidOption) if the reason is blank, or if the kind is neither a race nor an
    /// uninitialised read: the others stop threads, so the launch has no result to accept.
    pub fn allow(self, kind: FindingKind, kernel: &str, line: u32, reason: &str) -> Result<Self> {
        self.add_allowance(kind, kernel, (None, line), reason)
    }

    /// Like [`allow`](Self::allow), for a line of another file, such as a helper's or a closure's.
    /// `file` is its path, or the end of the path that reports show.
    ///
    /// # Errors
    ///
    /// As for [`allow`](Self::allow), or if `file` names no file.
    pub fn allow_in(
        self,
        kind: FindingKind,
        kernel: &str,
        file: impl Into<PathBuf>,
        line: u32,
        reason: &str,
    ) -> Result<Self> {
        self.add_allowance(kind, kernel, (Some(file.into()), line), reason)
    }

    pub(crate) fn add_allowance(
        mut self,
        kind: FindingKind,
        kernel: &str,
        (file, line): (Option<PathBuf>, u32),
        reason: &str,
    ) -> Result<Self> {
        let (kernel, reason) = (kernel.into(), reason.trim().into());
        self.policy.allowances.push(Allowance { kind, kernel, file, line, reason }.checked()?);
        Ok(self)
    }

    /// Keeps track of the barriers and accesses that no thread reaches, for
    /// [`unreached`](Self::unreached). They are printed in the end if nothing asks. It is off by
    /// default, and takes some memory for each kernel in the source that is launched.
    #[must_use]
    pub fn coverage(mut self, coverage: bool) -> Self {
        self.options.coverage = coverage;
        self
    }

    /// Counts bank conflicts and uncoalesced accesses, for [`slow_accesses`](Self::slow_accesses).
    /// They are printed in the end if nothing asks. It is off by default.
    #[must_use]
    pub fn speed_advice(mut self, advise: bool) -> Self {
        self.options.speed_advice = advise;
        self
    }

    /// Calls `listener` with the finished and the total blocks: with 0 as a run starts, and then
    /// after each block. A launch has a run for each schedule and for each fix that it tries.
    ///
    /// The calls of a run come one at a time, in order and from any thread, and hold that thread up.
    #[must_use]
    pub fn on_progress(mut self, listener: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listener));
        self
    }

    /// What imported kernels have printed since the last call: launch by launch, then block by
    /// block, and only from the run whose memory is kept.
    ///
    /// Control characters become U+FFFD. Beyond 16 MiB it is cut off, with a last line that says so.
    pub fn take_output(&self) -> String {
        std::mem::take(&mut self.state.output.lock())
    }

    /// With [`coverage`](Self::coverage) on, a report for each kernel with barriers or accesses
    /// that none of its launches has reached. The library's own kernels are left out.
    ///
    /// ```
    /// # extern crate warpsafe_core as warpsafe;
    /// # use warpsafe::prelude::*;
    /// # use warpsafe_simulator::Simulator;
    /// #[kernel]
    /// fn clamp(t: Thread, data: &mut [u32]) {
    ///     if data[t.index()] > 9 {
    ///         data[t.index()] = 9;
    ///     }
    /// }
    ///
    /// let device = Device::new(Simulator::default().coverage(true));
    /// clamp(&mut device.upload(&[5])?).launch(&device, Grid::new(1, 1))?;
    /// assert_eq!(device.backend().unreached()[0].kernel(), "clamp");
    /// clamp(&mut device.upload(&[50])?).launch(&device, Grid::new(1, 1))?;
    /// assert!(device.backend().unreached().is_empty());
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    pub fn unreached(&self) -> Vec<Report> {
        self.coverage.lock().reports()
    }

    /// With [`speed_advice`](Self::speed_advice) on, a report for each kernel with lines whose
    /// accesses would cost an NVIDIA GPU more than they need. It sums all launches, and the worst
    /// come first. The library's own kernels are left out.
    ///
    /// ```
    /// # extern crate warpsafe_core as warpsafe;
    /// # use warpsafe::prelude::*;
    /// # use warpsafe_simulator::Simulator;
    /// #[kernel]
    /// fn first_column(t: Thread, rows: &mut [u32]) {
    ///     rows[t.index() * 8] = 1;
    /// }
    ///
    /// let device = Device::new(Simulator::default().speed_advice(true));
    /// first_column(&mut device.zeros(256)?).launch(&device, Grid::new(1, 32))?;
    /// let advice = device.backend().slow_accesses();
    /// assert_eq!(advice[0].findings()[0].message, "writes of `rows` take 32 sectors where 4 would do");
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    pub fn slow_accesses(&self) -> Vec<Report> {
        self.state.speed.lock().reports()
    }

    /// With [`coverage`](Self::coverage) on, whether a thread has made an access on a line.
    #[doc(hidden)]
    pub fn has_reached(&self, line: &SourceSite) -> bool {
        self.coverage.lock().has_reached(line)
    }

    /// The reports, since the last call, of launches that had warnings but no error. Repeats of
    /// a report are left out. The latest 1024 are kept, and an older one goes to standard error.
    ///
    /// ```
    /// # extern crate warpsafe_core as warpsafe;
    /// # use warpsafe::{Severity, prelude::*};
    /// # use warpsafe_simulator::Simulator;
    /// #[kernel]
    /// fn all_set(_t: Thread, flag: &mut [u32]) {
    ///     flag[0] = 1;
    /// }
    ///
    /// let device = Device::new(Simulator::default());
    /// all_set(&mut device.zeros(1)?).launch(&device, Grid::new(1, 2))?;
    /// assert_eq!(device.backend().take_warnings()[0].findings()[0].severity, Severity::Warning);
    /// assert!(device.backend().take_warnings().is_empty());
    /// # Ok::<(), warpsafe::Error>(())
    /// ```
    pub fn take_warnings(&self) -> Vec<Report> {
        self.state.warnings.take()
    }

    /// The findings that were [allowed](Self::allow) since the last call, each with its reason as
    /// a note. Repeats of a report are left out, and the latest 1024 are kept.
    pub fn take_allowed(&self) -> Vec<Report> {
        self.state.allowed.take()
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator")
            .field("tile_shape", &self.capabilities.tile_shape)
            .field("options", &self.options)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
