//! What the blocks on one host thread share.

use warpsafe_core::{Actor, Finding, FindingKind, ThreadId, ir::SiteId};

use super::{Block, diagnose::describe_stall};
use crate::{
    findings::{Findings, Sighting},
    launch::Launch,
    memory::CopyOnWrite,
    output::Output,
    race::{Owners, Race, Releases, Shadow},
    schedule::Schedule,
};

/// The bytes that the history of contended buffers may take before any of it is packed.
const OPEN_SHADOW: usize = 1 << 20;

pub(crate) struct Machine<'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(crate) schedule: Schedule,
    pub(crate) findings: Findings,
    pub(crate) output: Output,
    /// The history of the buffers that are contended.
    pub(super) shadow: Shadow,
    pub(super) releases: Releases,
    pub(super) owners: &'a Owners,
    /// One for each buffer.
    pub(super) copy_on_write: Vec<CopyOnWrite<'a>>,
    /// The races of the access at hand.
    pub(super) races: Vec<Race>,
    /// How many stores have changed memory.
    pub(crate) changes: u64,
    /// How many of them were to an array that can decide what a thread does.
    pub(super) control_writes: u64,
    /// The steps since a block last finished.
    pub(crate) steps: u64,
    /// Whether a thread was ended early, so that others may miss what it would have done.
    pub(crate) faulted: bool,
}

/// Why a run cannot go on.
#[derive(Clone, Copy)]
pub(crate) enum Stall {
    Deadlock { unstarted: u32 },
    StepLimit,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(launch: &'a Launch<'a>, schedule: Schedule, owners: &'a Owners) -> Self {
        Self {
            launch,
            schedule,
            findings: Findings::default(),
            output: Output::default(),
            shadow: Shadow::sparse(OPEN_SHADOW),
            releases: Releases::default(),
            owners,
            copy_on_write: launch.buffers.iter().map(|memory| CopyOnWrite::new(memory)).collect(),
            races: Vec::new(),
            changes: 0,
            control_writes: 0,
            steps: 0,
            faulted: false,
        }
    }

    /// Forgets the blocks that ran before, so that `block` runs the same on any host thread.
    pub(crate) fn isolate(&mut self, block: u32) {
        self.schedule.isolate(block);
        (self.steps, self.faulted) = (0, false);
    }

    /// Counts a sighting. `describe` completes a finding that has its kind and both its sites.
    pub(super) fn report(
        &mut self,
        sighting: Sighting,
        block: u32,
        describe: impl FnOnce(&mut Finding),
    ) {
        let (code, schedule) = (self.launch.code, self.schedule.number);
        self.findings.add(sighting, block, || {
            let sites = sighting.sites.map(|site| code.source(site));
            let mut finding = Finding::new(sighting.kind, "", sites.into());
            finding.schedule = schedule;
            describe(&mut finding);
            finding
        });
    }

    /// Reports the loops that the resident blocks are caught in, unless a fault explains them.
    pub(crate) fn stall(&mut self, stall: Stall, resident: &[Block<'_>]) {
        if std::mem::replace(&mut self.faulted, true) {
            return;
        }
        let launch = self.launch;
        let mut loops: Vec<(SiteId, u32, ThreadId)> = Vec::new();
        for (block, thread, pc) in resident.iter().flat_map(Block::loopers) {
            let site = launch.code.site(pc);
            if loops.iter().all(|&(known, ..)| known != site) {
                loops.push((site, block, launch.thread_id(block, thread)));
            }
        }
        let Some(&(site, block, _)) = loops.first() else { return };
        self.report(Sighting::error(FindingKind::Deadlock, [site; 2], 1), block, |finding| {
            finding.sites = loops.iter().map(|&(site, ..)| launch.code.source(site)).collect();
            finding.actors = loops.iter().map(|&(.., thread)| Actor::new(thread, None)).collect();
            describe_stall(finding, stall, resident.len(), launch);
        });
    }
}
