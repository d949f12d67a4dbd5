//! What the blocks on one host thread share.

use warpsafe_core::{Actor, Error, Finding, FindingKind, Help, Remedy, ThreadId, ir::SiteId};

use super::Cluster;
use crate::{
    code::Pc,
    findings::{Findings, STALE, Sighting},
    hindsight::Hindsight,
    launch::Launch,
    memory::{self, CopyOnWrite},
    output::Output,
    race::{Agent, Clock, Owners, Place, Race, Shadow, Words, take_joined},
    schedule::Schedule,
    trace::Trace,
};

/// The bytes that the history of contended buffers may take before any of it is packed.
const OPEN_SHADOW: usize = 1 << 20;

/// After so many steps the host is asked again for so many bytes, which is more than they take.
const RESERVE: (u64, usize) = (1 << 18, 64 << 20);

pub(crate) struct Machine<'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(crate) schedule: Schedule,
    pub(crate) findings: Findings,
    pub(crate) output: Output,
    pub(crate) trace: Trace,
    /// The history of the buffers that are contended.
    pub(super) shadow: Shadow,
    pub(super) words: Words,
    /// All that happens before the `SeqCst` fences of the device's scope so far.
    pub(super) fenced: Clock,
    /// What earlier runs under this schedule have shown, and what this one has.
    pub(super) hindsight: &'a Hindsight,
    pub(crate) learnt: Hindsight,
    /// The place of the first atomic, whether another has had a different one, and whether one
    /// was a load that may lag. On one place alone, every result is that of some interleaving.
    atomics: (Option<Place>, bool, bool),
    /// A hash of what each atomic has read, in whatever order.
    pub(crate) outcome: u64,
    /// The first load that gave an overwritten value.
    pub(super) stale: Option<Pc>,
    /// The first `activemask` of lanes that had diverged.
    pub(crate) split: Option<Pc>,
    pub(super) owners: &'a Owners,
    /// One for each buffer.
    pub(super) copy_on_write: Vec<CopyOnWrite<'a>>,
    /// The block of each [`Agent`].
    pub(super) agents: Vec<u32>,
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
    /// All its steps, and those together with the work on clocks and races.
    pub(crate) work: u64,
    pub(crate) cost: u64,
    /// Why it cannot go on, if the kernel is not to blame.
    pub(crate) failure: Option<Error>,
}

/// Why a run cannot go on.
#[derive(Clone, Copy)]
pub(crate) enum Stall {
    Deadlock { unstarted: u32 },
    StepLimit,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(
        launch: &'a Launch<'a>,
        schedule: Schedule,
        owners: &'a Owners,
        hindsight: &'a Hindsight,
    ) -> Self {
        take_joined();
        let is_first = schedule.number == 0 && !schedule.weak;
        Self {
            launch,
            schedule,
            findings: Findings::default(),
            output: Output::default(),
            trace: if is_first { Trace::new(launch) } else { Trace::default() },
            shadow: Shadow::sparse(OPEN_SHADOW),
            words: Words::default(),
            fenced: Clock::default(),
            hindsight,
            learnt: Hindsight::default(),
            atomics: (None, false, false),
            outcome: 0,
            stale: None,
            split: None,
            work: 0,
            cost: 0,
            failure: None,
            owners,
            copy_on_write: launch.buffers.iter().map(|memory| CopyOnWrite::new(memory)).collect(),
            agents: Vec::new(),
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
        (self.steps, self.faulted, self.stale) = (0, false, None);
    }

    /// Counts some steps, and says whether the host has memory and the launch a budget for more.
    pub(super) fn pay_for(&mut self, steps: u64, own: &Shadow) -> bool {
        let (period, bytes) = RESERVE;
        let is_due = (self.work + steps) / period > self.work / period;
        self.work += steps;
        self.cost += steps + take_joined();
        if self.cost > self.launch.budget {
            self.run_out(SiteId(0));
        }
        if is_due
            && let Err(error) =
                memory::reserve(bytes + self.shadow.table_bytes() + own.table_bytes())
        {
            self.failure = Some(error);
        }
        self.failure.is_none()
    }

    fn run_out(&mut self, site: SiteId) {
        let Launch { code, options, .. } = self.launch;
        let (kernel, limit) = (code.kernel.name.to_string(), options.step_limit);
        self.failure = Some(Error::StepLimit { kernel, limit, site: code.source(site) });
    }

    /// The block of a record: its own, or that for which its agent works.
    pub(super) fn principal(&self, block: u32) -> u32 {
        self.agents.get(block.wrapping_sub(Agent::FIRST) as usize).copied().unwrap_or(block)
    }

    /// Notes a change that is not in memory, and that a thread may be waiting for.
    pub(super) fn note_progress(&mut self) {
        (self.changes, self.control_writes) = (self.changes + 1, self.control_writes + 1);
    }

    pub(super) fn note_atomic(&mut self, place: Place, lags: bool) {
        let (first, elsewhere, lagging) = &mut self.atomics;
        *elsewhere |= *first.get_or_insert(place) != place;
        *lagging |= lags;
    }

    /// Notes what the run, which has ended, has released to the host.
    pub(crate) fn collect_flags(&mut self) {
        if !self.launch.host_ids.is_empty() {
            self.trace.flags.collect(&self.words.releases, self.launch.host_ids);
        }
    }

    /// Whether a weak run under the same schedule could differ from this one.
    pub(crate) fn may_be_weaker(&self) -> bool {
        self.split.is_some() || self.atomics.1 && self.atomics.2
    }

    /// Counts a sighting. `describe` completes a finding that has its kind and both its sites.
    pub(super) fn report(
        &mut self,
        sighting: Sighting,
        block: u32,
        describe: impl FnOnce(&mut Finding),
    ) {
        let (code, schedule) = (self.launch.code, self.schedule.number);
        let (stale, split) = (self.stale, self.split.filter(|_| self.schedule.weak));
        self.findings.add(sighting, block, || {
            let sites = sighting.sites.map(|site| code.source(site));
            let mut finding = Finding::new(sighting.kind, "", sites.into());
            finding.schedule = schedule;
            describe(&mut finding);
            finding.notes.extend(stale.map(|pc| {
                format!("{STALE}, as that on line {} did", code.source(code.site(pc)).line)
            }));
            finding.notes.extend(split.map(|pc| {
                let line = code.source(code.site(pc)).line;
                format!("it shows if lanes that have diverged are still apart at the `__activemask()` on line {line}")
            }));
            finding
        });
    }

    /// Reports the loops that the resident blocks are caught in, unless a fault explains them.
    pub(crate) fn stall(&mut self, stall: Stall, resident: &[Cluster<'_>]) {
        if std::mem::replace(&mut self.faulted, true) {
            return;
        }
        let launch = self.launch;
        let mut loops: Vec<(SiteId, u32, ThreadId, Option<String>)> = Vec::new();
        for (block, thread, pc, awaited) in resident.iter().flat_map(Cluster::loopers) {
            let site = launch.code.site(pc);
            if loops.iter().all(|&(known, ..)| known != site) {
                loops.push((site, block, launch.thread_id(block, thread), awaited));
            }
        }
        let Some(&(site, block, ..)) = loops.first() else { return };
        let Stall::Deadlock { unstarted } = stall else {
            return self.run_out(site);
        };
        self.report(Sighting::error(FindingKind::Deadlock, [site; 2], 1), block, |finding| {
            finding.sites = loops.iter().map(|&(site, ..)| launch.code.source(site)).collect();
            finding.actors = loops.iter().map(|it| Actor::new(it.2, None)).collect();
            let does = |it: &Option<String>| it.clone().unwrap_or("loops for ever here".into());
            finding.labels = loops.iter().map(|it| format!("{} {}", it.2, does(&it.3))).collect();
            // Only a cluster's own threads can end such waits.
            if loops.iter().all(|it| it.3.is_some()) {
                finding.message = "a wait can never end".into();
                let advice = "each phase needs just as many arrivals as its barrier's count, and just as many\n\
                              bytes as are expected; a wait's parity flips with each phase";
                return finding.help.push(Help::new(Remedy::Other, advice, None));
            }
            let (which, advice) = match (unstarted, launch.code.is_cuda()) {
                _ if launch.options.starves_blocks && resident.len() > 1 => ("running ", "blocks starve here, so let none wait for another: end the launch, and go on in a second"),
                (0, _) => ("", "check that every path which should end the wait does, and needs nothing of the waiter"),
                (_, true) => ("resident ", "wait only for blocks that have started, or launch no more than can be resident"),
                _ => ("resident ", "wait only for blocks that have started, or launch at most `resident_blocks`"),
            };
            finding.message = format!("a loop waits for something that no {which}thread will do");
            finding.notes.extend((unstarted > 0).then(|| {
                format!("{unstarted} more of the grid's blocks cannot start while {} are resident", resident.len() * launch.ranks as usize)
            }));
            finding.help.push(Help::new(Remedy::Other, advice, None));
        });
    }
}
