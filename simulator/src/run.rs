//! Runs a grid once: its blocks side by side on host threads, or taking turns on one.

use std::{
    num::NonZeroUsize,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use rayon::prelude::*;
use warpsafe_core::{Error, FindingKind, Result};

use crate::{
    code::Pc,
    exec::{Cluster, Machine, Stall, Status},
    findings::Findings,
    hindsight::Hindsight,
    launch::Launch,
    memory::{self, Snapshot},
    meter::Meter,
    output::Output,
    race::Owners,
    schedule::Schedule,
    trace::Trace,
};

/// If blocks may wait for each other, another starts after so many rounds that change no memory...
const IDLE_ROUNDS: u32 = 4;
/// ...or this many in all, since a block that waits may well write as it spins.
const BUSY_ROUNDS: u32 = 256;

/// Starting a run costs about as much as this many steps.
const SETUP: u64 = 256;

/// Whether there is memory for the stacks of rayon's threads, without which it would panic.
static HAS_THREADS: LazyLock<bool> = LazyLock::new(|| {
    memory::reserve(thread::available_parallelism().map_or(1, NonZeroUsize::get) << 22).is_ok()
});

#[derive(Default)]
pub(crate) struct Run {
    pub(crate) findings: Findings,
    pub(crate) output: Output,
    /// Whether every thread ran to its end, and the error if the step limit was in the way.
    pub(crate) complete: bool,
    pub(crate) limit: Option<Error>,
    pub(crate) steps: u64,
    /// The steps, and the work on clocks and races.
    pub(crate) cost: u64,
    pub(crate) may_be_weaker: bool,
    /// A hash of what its atomics have read.
    pub(crate) outcome: u64,
    /// The first `activemask` of lanes that had diverged.
    pub(crate) split: Option<Pc>,
    /// Whether a load that raced was at times discarded.
    pub(crate) has_discards: bool,
    pub(crate) trace: Trace,
    /// The kind of finding that has kept it from being complete, once all its findings are known.
    pub(crate) stopped_by: Option<FindingKind>,
    learnt: Hindsight,
}

impl Run {
    fn of(mut machine: Machine<'_>, complete: bool) -> Result<Self> {
        machine.collect_flags();
        let (may_be_weaker, outcome) = (machine.may_be_weaker(), machine.outcome);
        let Machine { findings, output, work: steps, cost, split, learnt, trace, failure, .. } =
            machine;
        let limit = match failure {
            limit @ (None | Some(Error::StepLimit { .. })) => limit,
            Some(error) => return Err(error),
        };
        let run = Self { findings, output, complete, limit, steps, cost, ..Self::default() };
        Ok(Self { may_be_weaker, outcome, split, learnt, trace, ..run })
    }

    /// With other blocks of the same run.
    fn merged(mut self, other: Self) -> Self {
        self.findings.merge(other.findings);
        self.output.merge(other.output);
        self.learnt.merge(other.learnt);
        self.trace.merge(other.trace);
        self.complete &= other.complete;
        (self.steps, self.cost) = (self.steps + other.steps, self.cost + other.cost);
        self.may_be_weaker |= other.may_be_weaker;
        Self { split: self.split.into_iter().chain(other.split).min(), ..self }
    }
}

/// What the host threads of one attempt at a run share.
struct Attempt<'a> {
    launch: &'a Launch<'a>,
    schedule: Schedule,
    owners: Owners,
    hindsight: Hindsight,
}

/// Runs the grid from the memory `before`, which it holds at the call.
///
/// An attempt is given up when blocks turn out to meet in a buffer, and the next keeps that buffer's
/// whole history. One is also made again if [hindsight](Hindsight) may clear some of its races.
pub(crate) fn run(launch: &Launch<'_>, schedule: Schedule, before: &Snapshot<'_>) -> Result<Run> {
    let mut contended = launch.atomic_buffers();
    contended.iter_mut().for_each(|it| *it |= launch.blocks > Owners::BLOCKS);
    let mut parallel = launch.clusters() > 1 && !contended.contains(&true) && *HAS_THREADS;
    let owners = Owners::new(launch.global_cells, contended.into_iter());
    let mut attempt = Attempt { launch, schedule, owners, hindsight: Hindsight::default() };
    let (mut steps, mut cost) = (0, 0);
    loop {
        let meter = Meter::start(launch.listener, launch.blocks);
        let run =
            if parallel { in_parallel(&attempt, &meter) } else { serially(&attempt, &meter) }?;
        if attempt.owners.abandoned() {
            parallel = false;
        } else {
            (steps, cost) = (steps + run.steps + SETUP, cost + run.cost + SETUP);
            let (mut run, known) = (run, &mut attempt.hindsight);
            let tracks = launch.tracks_discards && run.limit.is_none();
            if !known.learn(std::mem::take(&mut run.learnt), tracks) {
                return Ok(Run { steps, cost, has_discards: !known.discards.is_empty(), ..run });
            }
        }
        before.restore();
        attempt.owners = attempt.owners.renew();
    }
}

/// Runs each block alone. Gives up if one does not end, since it may be waiting for another.
fn in_parallel(attempt: &Attempt<'_>, meter: &Meter<'_>) -> Result<Run> {
    let &Attempt { launch, schedule, ref owners, ref hindsight } = attempt;
    // Giving up early keeps an endless loop from using up the step limit twice.
    let patience = launch.options.step_limit / 8;
    let tickets = AtomicU64::new(0);
    let work = |_| {
        let mut machine = Machine::new(launch, schedule, owners, hindsight);
        let mut block = Cluster::new(&machine)?;
        let mut complete = true;
        while let Ok(index) = u32::try_from(tickets.fetch_add(1, Relaxed))
            && index < launch.clusters()
            && !owners.abandoned()
        {
            machine.isolate(index);
            block.start(launch, index);
            loop {
                match block.turn(&mut machine) {
                    Status::Done => break (0..launch.ranks).for_each(|_| meter.finish_block()),
                    Status::Running
                        if machine.steps < patience
                            && machine.failure.is_none()
                            && !owners.abandoned() => {}
                    _ => break owners.abandon(),
                }
            }
            complete &= !machine.faulted;
        }
        Run::of(machine, complete)
    };
    let workers = rayon::current_num_threads().min(launch.clusters() as usize);
    let runs: Vec<Run> = (0..workers).into_par_iter().map(work).collect::<Result<_>>()?;
    Ok(runs.into_iter().reduce(Run::merged).expect("there is a block, and so a worker"))
}

/// Gives the resident blocks a turn each, round after round.
///
/// Blocks start as late as they can, so that usually just one is resident and stays in cache.
fn serially(attempt: &Attempt<'_>, meter: &Meter<'_>) -> Result<Run> {
    let &Attempt { launch, schedule, ref owners, ref hindsight } = attempt;
    let mut machine = Machine::new(launch, schedule, owners, hindsight);
    let (mut resident, mut spare) = (Vec::<Cluster<'_>>::new(), Vec::new());
    let (mut started, mut idle, mut busy) = (0, 0, 0);
    let mut stuck = false;
    let blocks = launch.options.resident_blocks.max(launch.code.kernel.cooperating_blocks);
    let (clusters, most) = (launch.clusters(), (blocks / launch.ranks).max(1) as usize);
    while (started < clusters || !resident.is_empty())
        && !owners.abandoned()
        && machine.failure.is_none()
    {
        let room = |started, resident: &[Cluster<'_>]| started < clusters && resident.len() < most;
        let may_wait =
            launch.code.schedule_dependent && (idle >= IDLE_ROUNDS || busy >= BUSY_ROUNDS);
        let starves = launch.options.starves_blocks && launch.code.schedule_dependent;
        let due = resident.is_empty() || stuck || may_wait || starves;
        if room(started, &resident) && (due || machine.schedule.toss()) {
            let mut block = spare.pop().map_or_else(|| Cluster::new(&machine), Ok)?;
            // The toolkit knows that its GPUs start blocks in order, which CUDA promises no one else.
            let index = if launch.code.looks_back { started } else { schedule.block(started) };
            block.start(launch, index);
            resident.push(block);
            (started, idle, busy) = (started + 1, 0, 0);
        }

        let changes = machine.changes;
        stuck = true;
        let starved = if starves { resident.len() - 1 } else { 0 };
        spare.extend(resident.extract_if(starved.., |block| {
            let status = block.turn(&mut machine);
            stuck &= status == Status::Stuck;
            if status == Status::Done {
                (machine.steps, busy) = (0, 0);
                (0..launch.ranks).for_each(|_| meter.finish_block());
            }
            status == Status::Done
        }));
        idle = if machine.changes == changes { idle.saturating_add(1) } else { 0 };
        busy = busy.saturating_add(1);

        let stall = if stuck && !room(started, &resident) {
            Stall::Deadlock { unstarted: (clusters - started) * launch.ranks }
        } else if machine.steps >= launch.options.step_limit && !resident.is_empty() {
            Stall::StepLimit
        } else {
            continue;
        };
        machine.stall(stall, &resident);
        break;
    }
    let complete = !machine.faulted;
    Run::of(machine, complete)
}
