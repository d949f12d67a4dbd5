//! Memory and launches with no `Device` in between, for the stand-in of CUDA's runtime.

use std::{mem::MaybeUninit, ops::Range, sync::Arc};

use warpsafe_core::{
    Finding, FindingKind, Report, Result,
    backend::{Backend, Buffer, Dispatch, Region},
    ir::{Kernel, Scope, SiteId, Storage},
};

use crate::{Simulator, backend::State, launch::Launch, memory::Memory, program::Simulation};
pub use crate::{
    bytes::{ByteSet, PAGE, Page},
    race::{Flags, MOST_FLAGGED},
};

/// A buffer, which is freed when this is dropped.
pub struct Held {
    buffer: Buffer,
    memory: Arc<Memory>,
    state: Arc<State>,
}

/// A kernel that is ready to run.
pub struct Prepared(Simulation);

/// How a launch is made, beside its [`Dispatch`].
pub struct Terms<'a> {
    /// For each buffer, what to take from the offset of every access to it.
    pub bases: &'a [u64],
    /// For each buffer that the host can address, its id in [`Flags`]. Empty if those are not wanted.
    pub host_ids: &'a [Option<u64>],
    /// Whether races are looked for, under all schedules.
    pub is_checked: bool,
    /// Whether it may start before the kernel before it has ended.
    pub is_dependent: bool,
    /// Whether a finding is to be reported. Only those are searched for a fix.
    pub admit: &'a dyn Fn(&Finding) -> bool,
}

/// What one line of a kernel has done to one buffer.
pub struct Touch {
    /// The buffer's position in the [`Dispatch`].
    pub argument: usize,
    /// The line.
    pub site: SiteId,
    /// Whether it changes them.
    pub writes: bool,
    /// Whether it is of a dependent launch, in a block that has yet to wait for the kernel before.
    pub is_early: bool,
    /// That of an atomic access. A volatile one counts as the system's.
    pub scope: Option<Scope>,
    /// They count from the buffer's start, and not from its region's.
    pub bytes: ByteSet,
}

/// What has come of a launch.
pub struct Launched {
    /// The findings that were admitted, if any.
    pub report: Option<Report>,
    /// Why not every thread ran to its end.
    pub stopped_by: Option<FindingKind>,
    /// What it gave to `printf`.
    pub printed: String,
    /// Its accesses to global memory.
    pub touched: Vec<Touch>,
    /// What it has released to the host.
    pub flags: Flags,
}

impl Simulator {
    /// A buffer of unwritten bytes.
    #[doc(hidden)]
    pub fn hold(&self, bytes: usize) -> Result<Held> {
        let (buffer, state) = (self.allocate(bytes)?, self.state.clone());
        Ok(Held { memory: state.buffers.get(Region { buffer, offset: 0, bytes })?, buffer, state })
    }

    /// Decodes a kernel.
    #[doc(hidden)]
    pub fn prepare(&self, kernel: Kernel) -> Result<Prepared> {
        self.simulation(Arc::new(kernel)).map(Prepared)
    }
}

#[allow(missing_docs, reason = "each is `Memory`'s, and panics outside the buffer")]
impl Held {
    pub fn region(&self, offset: usize, bytes: usize) -> Region {
        Region { buffer: self.buffer, offset, bytes }
    }

    pub fn write(&self, start: usize, from: &[u8]) -> Result<()> {
        self.memory.write(start, from)
    }

    pub fn read(&self, start: usize, to: &mut [u8]) {
        // SAFETY: the two lie alike, and only initialised bytes are written.
        let to = unsafe { &mut *(std::ptr::from_mut(to) as *mut [MaybeUninit<u8>]) };
        // So few need no room of their own.
        (start..)
            .step_by(1 << 16)
            .zip(to.chunks_mut(1 << 16))
            .for_each(|(at, to)| _ = self.memory.read(at, to));
    }

    pub fn fill(&self, bytes: Range<usize>, byte: u8) -> Result<()> {
        self.memory.fill(bytes, byte)
    }

    pub fn copy(&self, start: usize, from: &Self, bytes: Range<usize>) -> Result<()> {
        self.memory.copy(start, &from.memory, bytes)
    }

    /// Those of so many words of four bytes that are wholly unwritten.
    pub fn unwritten_words(&self, start: usize, words: usize) -> Vec<usize> {
        self.memory.unwritten(start..start + 4 * words, 4).collect()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.state.buffers.free(self.buffer);
    }
}

impl Prepared {
    /// Its IR.
    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.0.code.kernel
    }

    /// The line of a point that [`Flags`] names, and whether it writes.
    pub fn point(&self, index: usize) -> (SiteId, bool) {
        let point = &self.0.code.points[index];
        (point.site, point.writes())
    }

    /// Runs it, and leaves its results in memory whatever it finds.
    pub fn launch(&self, dispatch: &Dispatch<'_>, terms: &Terms<'_>) -> Result<Launched> {
        let Self(it) = self;
        let mut launch =
            Launch::new(&it.code, dispatch, terms.bases, it.options, &it.state.buffers)?;
        (launch.listener, launch.notes_bytes) = (it.listener.as_ref(), true);
        launch.is_dependent = terms.is_dependent;
        let mut host_ids =
            vec![None; if terms.host_ids.is_empty() { 0 } else { launch.buffers.len() }];
        for (array, binding) in it.code.kernel.arrays.iter().zip(&launch.arrays) {
            if let Storage::Global { argument, .. } = array.storage
                && let Some(&Some(id)) = terms.host_ids.get(argument as usize)
            {
                host_ids[binding.buffer] = Some(id);
            }
        }
        launch.host_ids = &host_ids;
        if !terms.is_checked {
            launch.leave_unchecked();
        }
        let ([findings, _], run) = it.check(&launch, &launch.snapshot(), terms.admit)?;
        let mut printed = String::new();
        run.output.append_to(&mut printed);
        let points = it.code.points.iter().flat_map(|point| [(point, false), (point, true)]);
        let touched = points.zip(run.trace.bytes.into_iter().flatten()).filter_map(
            |((point, is_early), bytes)| {
                let Storage::Global { argument, .. } = it.code.kernel.array(point.array).storage
                else {
                    return None;
                };
                let is_touched = bytes.pages().next().is_some();
                is_touched.then_some(Touch {
                    argument: argument as usize,
                    site: point.site,
                    writes: point.writes(),
                    is_early,
                    scope: point.scope,
                    bytes,
                })
            },
        );
        let report = (!findings.is_empty()).then(|| it.report(dispatch, findings, run.complete));
        let (touched, flags) = (touched.collect(), run.trace.flags);
        Ok(Launched { report, stopped_by: run.stopped_by, printed, touched, flags })
    }
}
