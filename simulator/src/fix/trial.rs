//! Runs changed kernels from a launch's first memory, within a budget.

use std::sync::Arc;

use warpsafe_core::{Finding, FindingKind, ir::Kernel};

use crate::{
    code::Code,
    exec::EARLY_EXIT,
    findings::{Identity, identity, is_race},
    launch::Launch,
    memory::{Buffers, Snapshot},
    run,
    schedule::Schedule,
};

/// The steps that the trials of a launch may take in all...
const STEPS: u64 = 1 << 26;
/// ...though any launch gets the first number of trials, and none more than the second.
const TRIALS: (u64, u64) = (4, 64);

/// What a changed kernel has.
pub(super) struct Outcome {
    pub(super) remaining: Vec<Identity>,
    /// Whether threads exit before a barrier, which they did not before the change.
    pub(super) exits_early: bool,
}

fn is_early_exit(finding: &Finding) -> bool {
    finding.kind == FindingKind::BarrierDivergence && finding.message == EARLY_EXIT
}

pub(super) struct Trials<'a> {
    launch: &'a Launch<'a>,
    before: &'a Snapshot<'a>,
    buffers: &'a Buffers,
    /// What the kernel as written has.
    known: Vec<Identity>,
    /// Whether its threads exit before a barrier, as CUDA allows.
    exits_early: bool,
    left: u64,
    ran_out: bool,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        launch: &'a Launch<'a>,
        before: &'a Snapshot<'a>,
        buffers: &'a Buffers,
        findings: &[Finding],
    ) -> Self {
        // Decoding a kernel costs about as much as this many steps for each instruction.
        let decoding = 32 * launch.code.steps.len() as u64;
        let left = (STEPS / (launch.tally.steps() + decoding).max(1)).clamp(TRIALS.0, TRIALS.1);
        let known = findings.iter().map(identity).collect();
        let exits_early = findings.iter().any(is_early_exit);
        Self { launch, before, buffers, known, exits_early, left, ran_out: false }
    }

    /// Whether a trial has been refused.
    pub(super) fn ran_out(&self) -> bool {
        self.ran_out
    }

    /// What a changed kernel has, if it is rid of `race` and none the worse for it.
    pub(super) fn run(
        &mut self,
        race: &Finding,
        schedules: u32,
        change: impl FnOnce() -> Kernel,
    ) -> Option<Outcome> {
        self.ran_out = self.left == 0;
        self.left = self.left.checked_sub(1)?;
        let mut options = self.launch.options;
        // A change that makes a loop endless must not cost the user's whole step limit.
        options.step_limit = options.step_limit.min(16 * self.launch.tally.steps() + (1 << 20));
        let code = Code::new(Arc::new(change())).ok()?;
        let mut launch = Launch::new(&code, &self.launch.dispatch, options, self.buffers).ok()?;
        launch.listener = self.launch.listener;
        let (race, mut remaining, mut exits_early) = (identity(race), Vec::new(), false);
        for number in 0..schedules {
            self.before.restore();
            let schedule = Schedule::new(number, options.seed, launch.blocks);
            let found = run::run(&launch, schedule, self.before).ok()?.findings.into_sorted();
            for finding in &found {
                let bug = identity(finding);
                if is_early_exit(finding) {
                    exits_early = !self.exits_early;
                } else if bug == race || self.spoils(&bug) {
                    return None;
                }
                remaining.push(bug);
            }
        }
        Some(Outcome { remaining, exits_early })
    }

    /// Whether a finding is the change's doing, or ends so many threads that the race could hide.
    fn spoils(&self, bug: &Identity) -> bool {
        match bug.0 {
            FindingKind::BarrierDivergence | FindingKind::WarpMask | FindingKind::Deadlock => true,
            kind if is_race(kind) || kind == FindingKind::UninitRead => false,
            _ => !self.known.contains(bug),
        }
    }
}
