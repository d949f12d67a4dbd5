//! Runs a grid once: its blocks side by side on host threads, or taking turns on one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use warpsafe_core::Result;

use crate::{
    exec::{Block, Machine, Stall, Status},
    findings::Findings,
    launch::Launch,
    memory::Snapshot,
    meter::Meter,
    output::Output,
    race::Owners,
    schedule::Schedule,
};

/// If blocks may wait for each other, another starts after so many rounds that change no memory...
const IDLE_ROUNDS: u32 = 4;
/// ...or this many in all, since a block that waits may well write as it spins.
const BUSY_ROUNDS: u32 = 256;

pub(crate) struct Run {
    pub(crate) findings: Findings,
    pub(crate) output: Output,
    /// Whether every thread ran to its end.
    pub(crate) complete: bool,
}

/// Runs the grid from the memory `before`, which it holds at the call.
///
/// An attempt is given up when blocks turn out to meet in a buffer. The next keeps that buffer's
/// whole history, so there is at most one more attempt for each buffer.
pub(crate) fn run(launch: &Launch<'_>, schedule: Schedule, before: &Snapshot<'_>) -> Result<Run> {
    let countless = launch.blocks > Owners::BLOCKS;
    let contended = || launch.atomic_buffers().map(|atomic| atomic || countless);
    let mut parallel = launch.blocks > 1 && !contended().any(|contended| contended);
    let mut owners = Owners::new(launch.global_cells, contended());
    loop {
        let attempt = if parallel { in_parallel } else { serially };
        launch.tally.restart();
        let run =
            attempt(launch, schedule, &owners, &Meter::start(launch.listener, launch.blocks))?;
        if !owners.abandoned() {
            return Ok(run);
        }
        before.restore();
        (owners, parallel) = (owners.renew(), false);
    }
}

/// Runs each block alone. Gives up if one does not end, since it may be waiting for another.
fn in_parallel(
    launch: &Launch<'_>,
    schedule: Schedule,
    owners: &Owners,
    meter: &Meter<'_>,
) -> Result<Run> {
    // Giving up early keeps an endless loop from using up the step limit twice.
    let patience = launch.options.step_limit / 8;
    let tickets = AtomicU64::new(0);
    let work = |_| {
        let mut machine = Machine::new(launch, schedule, owners);
        let mut block = Block::new(launch)?;
        let mut complete = true;
        while let Ok(index) = u32::try_from(tickets.fetch_add(1, Relaxed))
            && index < launch.blocks
            && !owners.abandoned()
        {
            machine.isolate(index);
            block.start(launch, index);
            loop {
                match block.turn(&mut machine) {
                    Status::Done => break meter.finish_block(),
                    Status::Running if machine.steps < patience && !owners.abandoned() => {}
                    _ => break owners.abandon(),
                }
            }
            complete &= !machine.faulted;
        }
        Ok(Run { findings: machine.findings, output: machine.output, complete })
    };
    let workers = rayon::current_num_threads().min(launch.blocks as usize);
    let runs: Vec<Run> = (0..workers).into_par_iter().map(work).collect::<Result<_>>()?;
    let mut all = Run { findings: Findings::default(), output: Output::default(), complete: true };
    for run in runs {
        all.findings.merge(run.findings);
        all.output.merge(run.output);
        all.complete &= run.complete;
    }
    Ok(all)
}

/// Gives the resident blocks a turn each, round after round.
///
/// Blocks start as late as they can, so that usually just one is resident and stays in cache.
fn serially(
    launch: &Launch<'_>,
    schedule: Schedule,
    owners: &Owners,
    meter: &Meter<'_>,
) -> Result<Run> {
    let mut machine = Machine::new(launch, schedule, owners);
    let (mut resident, mut spare) = (Vec::<Block<'_>>::new(), Vec::new());
    let (mut started, mut idle, mut busy) = (0, 0, 0);
    let mut stuck = false;
    while (started < launch.blocks || !resident.is_empty()) && !owners.abandoned() {
        let room = |started, resident: &[Block<'_>]| {
            started < launch.blocks && resident.len() < launch.options.resident_blocks as usize
        };
        let may_wait =
            launch.code.schedule_dependent && (idle >= IDLE_ROUNDS || busy >= BUSY_ROUNDS);
        let due = resident.is_empty() || stuck || may_wait;
        if room(started, &resident) && (due || machine.schedule.toss()) {
            let mut block = spare.pop().map_or_else(|| Block::new(launch), Ok)?;
            block.start(launch, schedule.block(started));
            resident.push(block);
            (started, idle, busy) = (started + 1, 0, 0);
        }

        let changes = machine.changes;
        stuck = true;
        spare.extend(resident.extract_if(.., |block| {
            let status = block.turn(&mut machine);
            stuck &= status == Status::Stuck;
            if status == Status::Done {
                (machine.steps, busy) = (0, 0);
                meter.finish_block();
            }
            status == Status::Done
        }));
        idle = if machine.changes == changes { idle.saturating_add(1) } else { 0 };
        busy = busy.saturating_add(1);

        let stall = if stuck && !room(started, &resident) {
            Stall::Deadlock { unstarted: launch.blocks - started }
        } else if machine.steps >= launch.options.step_limit && !resident.is_empty() {
            Stall::StepLimit
        } else {
            continue;
        };
        machine.stall(stall, &resident);
        break;
    }
    Ok(Run { findings: machine.findings, output: machine.output, complete: !machine.faulted })
}
