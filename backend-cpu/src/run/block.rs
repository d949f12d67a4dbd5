//! Runs blocks on one OS thread, and gives the threads of a block their turns.

use std::{ops::Range, sync::atomic::Ordering::Relaxed};

use warpsafe_core::{Fault, Finding, FindingKind, SourceSite, ir::SiteId};

use super::{
    CpuProgram,
    scratch::Scratch,
    stall::{Deadlock, Watcher},
    warp::LANES,
};
use crate::{
    abi::{EXITED, Launch, NO_FAILURE},
    codegen::Failure,
    plan::Wait,
};

/// The rounds after which a block that may be waiting for another yields its core.
const ROUNDS_PER_YIELD: u32 = 128;

/// Why a block did not run to its end.
pub(crate) enum Halt {
    /// Another block faulted.
    Stopped,
    Fault(Box<Finding>),
}

/// One OS thread's part in a launch.
pub(crate) struct Worker<'a> {
    pub(super) program: &'a CpuProgram,
    launch: &'a Launch<'a>,
    pub(super) scratch: &'a mut Scratch,
}

impl<'a> Worker<'a> {
    /// # Safety
    ///
    /// The launch meets the contract of [`Program::launch`] for this program, and the scratch
    /// memory is as large as the two need.
    ///
    /// [`Program::launch`]: warpsafe_core::backend::Program::launch
    pub(crate) unsafe fn new(
        program: &'a CpuProgram,
        launch: &'a Launch<'a>,
        scratch: &'a mut Scratch,
    ) -> Self {
        scratch.frame().failed = NO_FAILURE;
        Self { program, launch, scratch }
    }

    /// Runs the blocks with these row-major numbers.
    pub(crate) fn run_blocks(&mut self, mut blocks: Range<u64>) -> Result<(), Halt> {
        let width = u64::from(self.launch.grid[0]);
        while !blocks.is_empty() {
            let first = self.move_to(blocks.start);
            let end = width.min(first + (blocks.end - blocks.start));
            blocks.start += end - first;
            if self.program.code.is_over_blocks {
                self.call(0, first as usize..end as usize)?;
                continue;
            }
            for x in first..end {
                self.scratch.frame().block[0] = x as u32;
                self.run_block(None)?;
            }
        }
        Ok(())
    }

    /// Goes to the block with this row-major number, and gives its place along x.
    pub(super) fn move_to(&mut self, block: u64) -> u64 {
        let [width, height, _] = self.launch.grid.map(u64::from);
        let (row, x) = (block / width, block % width);
        self.scratch.frame().block = [x, row % height, row / height].map(|at| at as u32);
        x
    }

    #[cold]
    fn deadlock(&mut self, Deadlock { running, unstarted }: Deadlock) -> Halt {
        let cuts = &self.program.cuts;
        let states = &self.scratch.frame().states[..self.program.kernel.threads() as usize];
        let cuts = || states.iter().filter_map(|&state| cuts.get(state as usize));
        let site = cuts().min_by_key(|cut| cut.wait != Wait::Turn).map(|cut| cut.site);
        let message = match unstarted {
            0 => "every running block waits in a loop that no thread will end".into(),
            _ => format!(
                "all {running} running blocks wait in a loop, and the other {unstarted} cannot start until one ends"
            ),
        };
        self.fault(FindingKind::Deadlock, &message, Vec::from_iter(site))
    }

    /// Runs the block where the worker is. It has a watcher if it may wait for others.
    pub(super) fn run_block(&mut self, mut watcher: Option<Watcher<'_, '_>>) -> Result<(), Halt> {
        let threads = self.program.kernel.threads() as usize;
        // The cut from which every thread may go on, if there is one.
        let mut released = Some(0);
        let mut round: u32 = 0;
        loop {
            if self.launch.stopped.load(Relaxed) {
                return Err(Halt::Stopped);
            }
            let known = if let Some(cut) = released {
                self.run_piece(cut, 0..threads)?;
                self.program.cuts[cut as usize].then
            } else {
                for first in (0..threads).step_by(LANES) {
                    self.run_warp(first..threads.min(first + LANES))?;
                }
                None
            };
            if self.program.cuts.len() == 1 {
                return Ok(());
            }
            released = match known.or_else(|| common(&self.scratch.frame().states[..threads])) {
                Some(EXITED) => return Ok(()),
                Some(cut) => match self.program.wait(cut) {
                    Some(Wait::Warp(op)) if !self.release_all(op, threads) => {
                        self.scratch.frame().states[..threads].fill(cut);
                        None
                    }
                    _ => Some(cut),
                },
                None => self.check_barriers(threads).map(|()| None)?,
            };
            round = round.wrapping_add(1);
            let may_wait = || self.program.cuts.iter().any(|cut| cut.wait == Wait::Turn);
            if round.is_multiple_of(ROUNDS_PER_YIELD) && may_wait() {
                if let Some(watcher) = &mut watcher {
                    watcher.visit(|| self.scratch.hash()).map_err(|it| self.deadlock(it))?;
                }
                std::thread::yield_now();
            }
        }
    }

    /// Fails if some thread waits at a block barrier that another can no longer reach.
    fn check_barriers(&mut self, threads: usize) -> Result<(), Halt> {
        let states = &self.scratch.frame().states[..threads];
        let is_parked = |state: u32| self.program.wait(state).is_none_or(|it| it == Wait::Block);
        let Some(one) = states.iter().position(|&state| is_parked(state)) else { return Ok(()) };
        let differs = |&state: &u32| state != states[one] && is_parked(state);
        let Some(other) = states.iter().position(differs) else { return Ok(()) };

        let (one, other) = if states[one] == EXITED { (other, one) } else { (one, other) };
        let message = match states[other] {
            EXITED => format!("thread {one} waits at a barrier, but thread {other} has exited"),
            _ => format!("threads {one} and {other} wait at different barriers"),
        };
        let sites = self.sites_of([one, other]);
        Err(self.fault(FindingKind::BarrierDivergence, &message, sites))
    }

    /// Runs some threads from `cut` to their next, in groups where that works.
    pub(super) fn run_piece(&mut self, cut: u32, threads: Range<usize>) -> Result<(), Halt> {
        let Some((groups, width)) = self.program.code.pieces[cut as usize].groups else {
            return self.call(cut, threads);
        };
        let whole = |thread: usize| thread & !(width - 1);
        let (mut done, mut next, end) =
            (threads.start, whole(threads.start + width - 1), whole(threads.end));
        // Each group that gives up straight after the last doubles the threads that do not try.
        let mut skipped = width;
        while next < end {
            self.call(cut, done..next)?;
            // SAFETY: as in `call`.
            done = unsafe { groups(self.launch, self.scratch.start(), next as u64, end as u64) }
                as usize;
            if done > next {
                skipped = width;
            }
            (next, skipped) = (done + skipped, 2 * skipped);
        }
        self.call(cut, done..threads.end)
    }

    /// Calls the piece that starts at `cut`; see [`Entry`](crate::abi::Entry) for the range.
    fn call(&mut self, cut: u32, range: Range<usize>) -> Result<(), Halt> {
        if range.is_empty() {
            return Ok(());
        }
        let piece = self.program.code.pieces[cut as usize].entry;
        let (first, end) = (range.start as u64, range.end as u64);
        // SAFETY: `new` was promised valid arguments and enough scratch memory. A thread is only
        // resumed at the cut where it stopped, so it runs the kernel's own code, checks and all.
        match unsafe { piece(self.launch, self.scratch.start(), first, end) } {
            0 => Err(self.halt()),
            _ => Ok(()),
        }
    }

    #[cold]
    fn halt(&mut self) -> Halt {
        let frame = self.scratch.frame();
        let values = frame.failed_values;
        match self.program.code.failures.get(frame.failed as usize) {
            None => Halt::Stopped,
            Some(Failure::Check(site, kind)) => {
                let fault = Fault::of_check(kind, values);
                Halt::Fault(Finding::of_fault(&self.program.kernel, *site, fault).into())
            }
            Some(&Failure::OutsideMask(site)) => self.outside_mask(0, values[0] as u32, site),
        }
    }

    #[cold]
    pub(super) fn outside_mask(&mut self, thread: usize, mask: u32, site: SiteId) -> Halt {
        let lane = thread % LANES;
        let message = format!("thread {thread} is lane {lane}, outside its own mask {mask:#010x}");
        self.fault(FindingKind::WarpMask, &message, vec![site])
    }

    /// The different places at which these threads wait.
    pub(super) fn sites_of(&mut self, threads: [usize; 2]) -> Vec<SiteId> {
        let states = threads.map(|thread| self.scratch.frame().states[thread] as usize);
        let cuts = states.iter().filter_map(|&state| self.program.cuts.get(state));
        let mut sites: Vec<SiteId> = cuts.map(|cut| cut.site).collect();
        sites.dedup();
        sites
    }

    #[cold]
    pub(super) fn fault(&self, kind: FindingKind, message: &str, sites: Vec<SiteId>) -> Halt {
        let resolve = |site| SourceSite::resolve(&self.program.kernel.sites, site);
        Halt::Fault(Finding::new(kind, message, sites.into_iter().map(resolve).collect()).into())
    }
}

/// The value that all have, if they do. It has no early exit, so that it is vectorised.
#[inline(always)]
pub(super) fn common(values: &[u32]) -> Option<u32> {
    let first = *values.first()?;
    (values.iter().fold(0, |differences, value| differences | (value ^ first)) == 0)
        .then_some(first)
}
