//! Runs a grid once: its blocks side by side on host threads, or taking turns on one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use warpsafe_core::Result;

use crate::{
    exec::{Block, Machine, Stall, Status},
    findings::Findings,
    launch::Launch,
    race::Owners,
    schedule::Schedule,
};

/// Another block starts after this many rounds in which memory did not change...
const IDLE_ROUNDS: u32 = 4;
/// ...or this many in all, since a block that waits may well write as it spins.
const BUSY_ROUNDS: u32 = 256;

pub(crate) struct Run {
    pub(crate) findings: Findings,
    /// Whether every thread ran to its end.
    pub(crate) complete: bool,
}

/// Runs each block alone. Gives `None`, with memory in any state, if blocks touch each other's
/// data or one does not end: what happens then depends on their order.
pub(crate) fn in_parallel(launch: &Launch<'_>, schedule: Schedule) -> Result<Option<Run>> {
    let owners = Owners::new(launch.global_cells)?;
    let tickets = AtomicU64::new(0);
    let work = |_| {
        let mut machine = Machine::new(launch, schedule, Some(&owners));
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
                    Status::Done => break,
                    Status::Running if !machine.exhausted() && !owners.abandoned() => {}
                    _ => break owners.abandon(),
                }
            }
            complete &= !machine.faulted;
        }
        Ok(Run { findings: machine.findings, complete })
    };
    let workers = rayon::current_num_threads().min(launch.blocks as usize);
    let runs: Vec<Run> = (0..workers).into_par_iter().map(work).collect::<Result<_>>()?;
    let all = runs.into_iter().reduce(|mut all, run| {
        all.findings.merge(run.findings);
        all.complete &= run.complete;
        all
    });
    Ok(all.filter(|_| !owners.abandoned()))
}

/// Gives the resident blocks a turn each, round after round.
///
/// Blocks start as late as they can, so that usually just one is resident and stays in cache.
pub(crate) fn serially(launch: &Launch<'_>, schedule: Schedule) -> Result<Run> {
    let mut machine = Machine::new(launch, schedule, None);
    let (mut resident, mut spare) = (Vec::<Block<'_>>::new(), Vec::new());
    let (mut started, mut idle, mut busy) = (0, 0, 0);
    while started < launch.blocks || !resident.is_empty() {
        let room = |started, resident: &[Block<'_>]| {
            started < launch.blocks && resident.len() < launch.options.resident_blocks as usize
        };
        let due = resident.is_empty() || idle >= IDLE_ROUNDS || busy >= BUSY_ROUNDS;
        if room(started, &resident) && (due || machine.schedule.toss()) {
            let mut block = spare.pop().map_or_else(|| Block::new(launch), Ok)?;
            block.start(launch, schedule.block(started));
            resident.push(block);
            (started, idle, busy) = (started + 1, 0, 0);
        }

        let changes = machine.changes;
        let mut stuck = true;
        spare.extend(resident.extract_if(.., |block| {
            let status = block.turn(&mut machine);
            stuck &= status == Status::Stuck;
            if status == Status::Done {
                machine.steps = 0;
            }
            status == Status::Done
        }));
        idle = if machine.changes == changes { idle.saturating_add(1) } else { 0 };
        busy = busy.saturating_add(1);

        let stall = if stuck && !room(started, &resident) {
            Stall::Deadlock { unstarted: launch.blocks - started }
        } else if machine.exhausted() && !resident.is_empty() {
            Stall::StepLimit
        } else {
            continue;
        };
        machine.stall(stall, &resident);
        break;
    }
    Ok(Run { findings: machine.findings, complete: !machine.faulted })
}
