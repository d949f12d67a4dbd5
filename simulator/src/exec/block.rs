//! A block of threads: its memory, its turns and its barriers.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;
use warpsafe_core::{Actor, Finding, FindingKind, Result, Severity, ir::SiteId};

use super::{
    Machine,
    barriers::{self, Barriers},
    cluster::Joint,
    progress::Progress,
    registers::Origin,
    turn::Turn,
    uses::Uses,
    warp::{Path, Warp},
};
use crate::{
    code::Pc,
    findings::Sighting,
    lanes::{self, WARP},
    launch::Launch,
    memory::{self, Memory},
    race::{Order, Shadow, Words},
};

/// What a turn costs by itself, so that a tight spin reaches the step limit as soon as other loops.
const TURN_STEPS: u64 = 16;

/// The bytes that a block's history in global memory may take before any of it is packed.
const OPEN_SHADOW: usize = 1 << 18;

/// The most that a register of a thread takes, with its undefined bits.
const REGISTER_BYTES: usize = 36;

/// The steps that a block of imported code may take after a fault, which may have made its loops
/// endless.
const STEPS_AFTER_FAULT: u64 = 1 << 20;

pub(crate) const EARLY_EXIT: &str = "some threads exit while others wait at a barrier";
const DIVERGES: &str = "the threads of a block do not all reach the same barrier";
pub(super) const WAITS: &str = "waits at this barrier";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Running,
    /// It can do nothing new until another block changes memory.
    Stuck,
    Done,
}

/// Room for one resident block. It serves block after block.
pub(super) struct Block<'a> {
    pub(super) common: Common,
    pub(super) warps: Vec<Warp<'a>>,
    pub(super) barriers: Barriers,
    progress: Progress,
    steps_after_fault: u64,
    /// Whether threads have been reported for exiting before a barrier.
    warned: bool,
}

/// What the warps of a block share.
pub(super) struct Common {
    pub(super) index: u32,
    /// Its place in its cluster. The first block holds `joint`, `shared`, `shadow` and `words` for
    /// all, and lends them to each for its turn.
    pub(super) rank: usize,
    pub(super) joint: Box<Joint>,
    /// How many groups of products each warp has committed.
    pub(super) products: [u32; WARP],
    pub(super) shared: Memory,
    /// The local memory of each thread in turn.
    pub(super) local: Memory,
    /// The history of shared memory since the last barrier.
    pub(super) shadow: Shadow,
    /// The block's own history in the buffers that are not contended.
    pub(super) global_shadow: Shadow,
    pub(super) words: Words,
    /// The bytes of shared and local memory that were last given a result of arithmetic on
    /// undefined bits, each with whether it is local.
    pub(super) garbage: FxHashMap<(bool, usize), Origin>,
    /// Present in a run that looks for discarded loads.
    pub(super) uses: Option<Uses>,
    pub(super) order: Order,
    pub(super) last_barrier: Option<SiteId>,
    /// Whether a thread was ended early, so that its absence is not reported again.
    pub(super) faulted: bool,
    /// Whether a thread gave up a loop because of a fault. What lies beyond the next barrier would
    /// build on its unfinished work, so the block ends there.
    pub(super) gave_up: bool,
    /// Whether it is of a dependent launch, and none of its threads has waited for the kernel before.
    pub(super) is_early: bool,
}

impl<'a> Block<'a> {
    pub(crate) fn new(machine: &Machine<'a>, rank: usize) -> Result<Self> {
        let (launch, threads) = (machine.launch, machine.launch.code.kernel.threads() as usize);
        let registers = launch.code.controls.len() * threads * REGISTER_BYTES;
        let [bytes, cells] =
            if rank == 0 { [launch.shared_bytes, launch.shared_cells] } else { [0; 2] };
        memory::reserve(registers + cells * Shadow::CELL_BYTES)?;
        let common = Common {
            index: 0,
            rank,
            joint: Box::default(),
            products: [0; WARP],
            shared: Memory::new(bytes)?,
            local: Memory::new(launch.local_bytes.saturating_mul(threads))?,
            shadow: Shadow::dense(cells),
            global_shadow: Shadow::sparse(OPEN_SHADOW),
            words: Words::default(),
            garbage: FxHashMap::default(),
            uses: machine.hindsight.tracks.then(|| Uses::new(launch.code)),
            order: Order::new(threads, launch.code.ordered),
            last_barrier: None,
            faulted: false,
            gave_up: false,
            is_early: false,
        };
        let warps = (0..threads.div_ceil(WARP)).map(|warp| Warp::new(launch.code, warp)).collect();
        let (barriers, progress) = Default::default();
        Ok(Self { common, warps, barriers, progress, steps_after_fault: 0, warned: false })
    }

    pub(crate) fn start(&mut self, launch: &Launch<'_>, index: u32) {
        let common = &mut self.common;
        (common.index, common.last_barrier, common.faulted) = (index, None, false);
        (common.gave_up, common.products, common.is_early) =
            (false, [0; WARP], launch.is_dependent);
        common.shared.forget();
        common.local.forget();
        common.shadow.clear();
        common.global_shadow.clear();
        common.words = Words::default();
        common.garbage.clear();
        common.order.start(index);
        self.warps.iter_mut().for_each(|warp| warp.start(launch.code));
        self.barriers.clear();
        (self.progress, self.steps_after_fault, self.warned) = (Progress::default(), 0, false);
    }

    /// Runs each warp until it waits, spins or has had its share of steps.
    pub(crate) fn turn(&mut self, machine: &mut Machine<'a>) -> Status {
        if self.progress.is_stuck(machine.control_writes) {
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
                let before = machine.steps;
                Turn::new(machine, &mut self.common, warp, fair).run();
                if !machine.pay_for(machine.steps - before, &self.common.global_shadow) {
                    return Status::Running;
                }
                if !warp.tickets.is_empty() && !warp.can_run() && !self.common.gave_up {
                    self.arrive(machine, position ^ order);
                }
            }
        }
        if machine.faulted && machine.launch.code.is_cuda() {
            self.steps_after_fault += machine.steps - start;
        }
        let waiting = !self.warps.iter().any(Warp::can_run);
        let abandoned =
            waiting && self.common.gave_up || self.steps_after_fault > STEPS_AFTER_FAULT;
        if waiting && !abandoned {
            self.pass_barrier(machine);
        }
        if abandoned || self.warps.iter().all(|warp| warp.live == 0) {
            self.finish(machine);
            return Status::Done;
        }
        if self.common.order.is_worn_out() {
            machine.steps = machine.steps.max(machine.launch.options.step_limit);
        }
        self.progress.note(machine.control_writes, machine.steps - start, || {
            let mut hasher = DefaultHasher::new();
            self.warps.iter().for_each(|warp| warp.hash(machine.launch, &mut hasher));
            self.barriers.hash(&mut hasher);
            hasher.finish()
        });
        Status::Running
    }

    fn finish(&mut self, machine: &mut Machine<'a>) {
        let Common { index, shadow, global_shadow, uses, faulted, .. } = &mut self.common;
        [shadow, global_shadow, &mut machine.shadow].into_iter().for_each(|it| it.abandon(*index));
        if let Some(uses) = uses {
            // A thread that was stopped might have used what it had loaded.
            uses.finish(*index, (!*faulted).then_some(&mut machine.learnt.discards));
        }
    }

    /// Every live thread waits at a block barrier.
    fn pass_barrier(&mut self, machine: &mut Machine<'a>) {
        let mut waiting = (self.warps.iter())
            .flat_map(|warp| warp.at_barrier.iter().map(move |path| warp.leader(path)));
        let Some(first) = waiting.next() else {
            drop(waiting);
            return self.pass_numbered(machine);
        };
        let elsewhere = waiting.find(|other| other.1 != first.1);
        drop(waiting);
        if let Some(other) = elsewhere {
            return self.part_ways(machine, [first, other]);
        }
        self.miss_exited(machine, first, u32::MAX);
        for warp in &mut self.warps {
            if let Some(path) = warp.at_barrier.take_earliest() {
                warp.ready.add(Path { pc: path.pc + 1, ..path });
                warp.converge(path.lanes);
            }
        }
        self.order_all(machine, first.1);
    }

    /// Puts all that the block has done before all that it will do.
    pub(super) fn order_all(&mut self, machine: &Machine<'_>, barrier: Pc) {
        self.common.order.block_barrier();
        if !machine.launch.code.is_pipelined {
            self.common.shadow.clear();
        }
        self.common.last_barrier = Some(machine.launch.code.site(barrier));
    }

    /// Reports a thread of some `warps` that has exited, although `waiter` is at a barrier for it.
    pub(super) fn miss_exited(
        &mut self,
        machine: &mut Machine<'_>,
        waiter: (usize, Pc),
        warps: u32,
    ) {
        let mut warps = lanes::each(warps).map_while(|warp| self.warps.get(warp));
        let Some(gone) = warps.find_map(|warp| Some(warp.leader(warp.last_exit?))) else { return };
        drop(warps);
        let (pair, does) = ([waiter, gone], [WAITS, "exits here without reaching it"]);
        if !machine.launch.code.is_cuda() {
            self.diverge(machine, pair, DIVERGES, does);
        } else if !std::mem::replace(&mut self.warned, true) && !self.common.faulted {
            self.report(machine, Severity::Warning, pair, does, |finding| {
                finding.message = EARLY_EXIT.into();
                let note =
                    "NVIDIA GPUs let the barrier complete, so an exit counts as an arrival here";
                finding.notes.push(note.into());
            });
        }
    }

    /// Ends the block, two of whose threads wait at different barriers.
    #[cold]
    pub(super) fn part_ways(&mut self, machine: &mut Machine<'_>, pair: [(usize, Pc); 2]) {
        self.break_up(machine, pair, DIVERGES, [WAITS, "waits at this one instead"]);
    }

    /// Ends the block for what two threads do at barriers.
    #[cold]
    pub(super) fn break_up(
        &mut self,
        machine: &mut Machine<'_>,
        pair: [(usize, Pc); 2],
        message: &str,
        does: [&str; 2],
    ) {
        self.diverge(machine, pair, message, does);
        self.warps.iter_mut().for_each(Warp::end);
    }

    #[cold]
    fn diverge(
        &mut self,
        machine: &mut Machine<'_>,
        pair: [(usize, Pc); 2],
        message: &str,
        does: [&str; 2],
    ) {
        machine.faulted = true;
        if !std::mem::replace(&mut self.common.faulted, true) {
            self.report(machine, Severity::Error, pair, does, |finding| {
                finding.message = message.into();
                finding.help.extend((message != DIVERGES).then(barriers::rules));
            });
        }
    }

    /// Reports what two threads do. If they are one thread doing one thing, it is shown once.
    #[cold]
    fn report(
        &self,
        machine: &mut Machine<'_>,
        severity: Severity,
        pair: [(usize, Pc); 2],
        does: [&str; 2],
        describe: impl FnOnce(&mut Finding),
    ) {
        let (launch, block) = (machine.launch, self.common.index);
        let sites = pair.map(|(_, pc)| launch.code.site(pc));
        let threads = pair.map(|(thread, _)| launch.thread_id(block, thread));
        let sighting =
            Sighting { severity, ..Sighting::error(FindingKind::BarrierDivergence, sites, 1) };
        let shown = if (pair[0], does[0]) == (pair[1], does[1]) { 1 } else { 2 };
        machine.report(sighting, block, |finding| {
            finding.sites.truncate(shown);
            finding.labels = (0..shown).map(|n| format!("{} {}", threads[n], does[n])).collect();
            finding.actors = (0..shown).map(|n| Actor::new(threads[n], None)).collect();
            describe(finding);
        });
    }
}
