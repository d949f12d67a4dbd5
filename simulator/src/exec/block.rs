//! A block of threads: its memory, its turns and its barriers.

use std::hash::{DefaultHasher, Hasher};

use warpsafe_core::{Actor, FindingKind, Result, ir::SiteId};

use super::{
    Machine,
    progress::Progress,
    turn::Turn,
    warp::{Path, Warp},
};
use crate::{
    code::Pc,
    findings::Sighting,
    lanes::{self, WARP},
    launch::Launch,
    memory::Memory,
    race::{Order, Releases, Shadow},
};

/// What a turn costs by itself, so that a tight spin reaches the step limit as soon as other loops.
const TURN_STEPS: u64 = 16;

/// The bytes that a block's history in global memory may take before any of it is packed.
const OPEN_SHADOW: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Running,
    /// It can do nothing new until another block changes memory.
    Stuck,
    Done,
}

/// Room for one resident block. It serves block after block.
pub(crate) struct Block<'a> {
    common: Common,
    warps: Vec<Warp<'a>>,
    progress: Progress,
}

/// What the warps of a block share.
pub(super) struct Common {
    pub(super) index: u32,
    pub(super) shared: Memory,
    /// The local memory of each thread in turn.
    pub(super) local: Memory,
    /// The history of shared memory since the last barrier.
    pub(super) shadow: Shadow,
    /// The block's own history in the buffers that are not contended.
    pub(super) global_shadow: Shadow,
    pub(super) releases: Releases,
    pub(super) order: Order,
    pub(super) last_barrier: Option<SiteId>,
    /// Whether a thread was ended early, so that its absence is no news.
    pub(super) wounded: bool,
    /// Whether a thread gave up a loop because of a fault. What lies beyond the next barrier would
    /// build on its unfinished work, so the block ends there.
    pub(super) gave_up: bool,
}

impl<'a> Block<'a> {
    pub(crate) fn new(launch: &Launch<'a>) -> Result<Self> {
        let threads = launch.code.kernel.threads() as usize;
        let common = Common {
            index: 0,
            shared: Memory::new(launch.shared_bytes)?,
            local: Memory::new(launch.local_bytes.saturating_mul(threads))?,
            shadow: Shadow::dense(launch.shared_cells),
            global_shadow: Shadow::sparse(OPEN_SHADOW),
            releases: Releases::default(),
            order: Order::new(threads, launch.code.ordered),
            last_barrier: None,
            wounded: false,
            gave_up: false,
        };
        let warps = (0..threads.div_ceil(WARP)).map(|warp| Warp::new(launch.code, warp)).collect();
        Ok(Self { common, warps, progress: Progress::default() })
    }

    pub(crate) fn start(&mut self, launch: &Launch<'_>, index: u32) {
        let common = &mut self.common;
        (common.index, common.last_barrier, common.wounded) = (index, None, false);
        common.gave_up = false;
        common.shared.forget();
        common.local.forget();
        common.shadow.clear();
        common.global_shadow.clear();
        common.releases.clear();
        common.order.start(index);
        self.warps.iter_mut().for_each(|warp| warp.start(launch.code));
        self.progress = Progress::default();
    }

    /// Runs each warp until it waits, spins or has had its share of steps.
    pub(crate) fn turn(&mut self, machine: &mut Machine<'a>) -> Status {
        if self.progress.is_stuck(machine.news) {
            return Status::Stuck;
        }
        let start = machine.steps;
        machine.steps += TURN_STEPS;
        let fair = self.progress.is_watching();
        let order = machine.schedule.order();
        for position in 0..WARP {
            if let Some(warp) = self.warps.get_mut(position ^ order)
                && warp.can_run()
                && (fair || !machine.schedule.toss())
            {
                Turn::new(machine, &mut self.common, warp, fair).run();
            }
        }
        let waiting = !self.warps.iter().any(Warp::can_run);
        let abandoned = waiting && self.common.gave_up;
        if waiting && !abandoned {
            self.pass_barrier(machine);
        }
        if abandoned || self.warps.iter().all(|warp| warp.live == 0) {
            machine.launch.tally.add_steps(machine.steps);
            return Status::Done;
        }
        if self.common.order.is_worn_out() {
            machine.steps = machine.steps.max(machine.launch.options.step_limit);
        }
        self.progress.note(machine.news, machine.steps - start, || {
            let mut hasher = DefaultHasher::new();
            self.warps.iter().for_each(|warp| warp.hash(machine.launch, &mut hasher));
            hasher.finish()
        });
        Status::Running
    }

    /// For each warp that is still going, its block, a thread and the loop that this is in.
    pub(super) fn loopers(&self) -> impl Iterator<Item = (u32, usize, Pc)> {
        let running = self.warps.iter().filter(|warp| warp.can_run());
        running.filter_map(|warp| {
            let path = warp.last_loop.or(warp.parked.earliest()).or(warp.ready.earliest())?;
            Some((self.common.index, warp.thread(lanes::first(path.lanes)), path.pc))
        })
    }

    /// Every live thread waits at a block barrier.
    fn pass_barrier(&mut self, machine: &mut Machine<'_>) {
        let leader = |warp: &Warp<'_>, path: Path| (warp.thread(lanes::first(path.lanes)), path.pc);
        let mut waiting = (self.warps.iter())
            .flat_map(|warp| warp.at_barrier.iter().map(move |path| leader(warp, path)));
        let Some(first) = waiting.next() else { return };
        let elsewhere = waiting.find(|other| other.1 != first.1);
        drop(waiting);
        if let Some(other) = elsewhere {
            self.diverge(machine, [first, other], "waits at this one instead");
            return self.warps.iter_mut().for_each(Warp::end);
        }
        if let Some(gone) = self.warps.iter().find_map(|warp| Some(leader(warp, warp.last_exit?))) {
            self.diverge(machine, [first, gone], "exits here without reaching it");
        }
        for warp in &mut self.warps {
            if let Some(path) = warp.at_barrier.take_earliest() {
                warp.ready.add(Path { pc: path.pc + 1, ..path });
            }
        }
        self.common.order.block_barrier();
        self.common.shadow.clear();
        self.common.last_barrier = Some(machine.launch.code.site(first.1));
    }

    #[cold]
    fn diverge(&mut self, machine: &mut Machine<'_>, pair: [(usize, Pc); 2], other_does: &str) {
        machine.faulted = true;
        if std::mem::replace(&mut self.common.wounded, true) {
            return;
        }
        let (launch, block) = (machine.launch, self.common.index);
        let sites = pair.map(|(_, pc)| launch.code.site(pc));
        let threads @ [one, other] = pair.map(|(thread, _)| launch.thread_id(block, thread));
        machine.report(
            Sighting::error(FindingKind::BarrierDivergence, sites, 1),
            block,
            |finding| {
                finding.message = "the threads of a block do not all reach the same barrier".into();
                finding.labels =
                    vec![format!("{one} waits at this barrier"), format!("{other} {other_does}")];
                finding.actors = threads.map(|thread| Actor::new(thread, None)).into();
            },
        );
    }
}
