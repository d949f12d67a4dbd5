//! Runs changed kernels from a launch's first memory, within a budget.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use warpsafe_core::{Finding, FindingKind, Severity, ir::Kernel};

use crate::{
    code::Code,
    exec::EARLY_EXIT,
    explore::explore,
    findings::{Findings, Identity, identity, is_race},
    launch::Launch,
    memory::{Buffers, Snapshot},
    run::Run,
};

/// The search may take so many times the cost of the check itself, and so many more steps.
const BUDGET: (u64, u64) = (3, 1 << 22);

/// Changing and decoding a kernel costs about as much as this many steps for each instruction.
const DECODING: u64 = 24;

/// What a changed kernel has.
pub(super) struct Outcome {
    pub(super) remaining: FxHashSet<Identity>,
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
    known: FxHashSet<Identity>,
    /// Whether its threads exit before a barrier, as CUDA allows.
    exits_early: bool,
    has_discards: bool,
    /// The steps and the cost of the check itself, and what is left of the budget.
    steps: u64,
    cost: u64,
    left: u64,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        launch: &'a Launch<'a>,
        before: &'a Snapshot<'a>,
        buffers: &'a Buffers,
        run: &Run,
        findings: &[Finding],
    ) -> Self {
        let known = findings.iter().map(identity).collect();
        let exits_early = findings.iter().any(is_early_exit);
        let Run { steps, cost, has_discards, .. } = *run;
        let left = BUDGET.0 * (cost + DECODING * launch.code.steps.len() as u64) + BUDGET.1;
        Self { launch, before, buffers, known, exits_early, has_discards, steps, cost, left }
    }

    pub(super) fn ran_out(&self) -> bool {
        self.left == 0
    }

    /// Counts some steps for each instruction of the kernel, and says whether any are left.
    pub(super) fn spend(&mut self, steps: u64) -> bool {
        self.left = self.left.saturating_sub(steps * self.launch.code.steps.len() as u64);
        !self.ran_out()
    }

    /// What a changed kernel has, if it is rid of `race` and none the worse for it.
    pub(super) fn run(
        &mut self,
        race: &Finding,
        schedules: u32,
        change: impl FnOnce() -> Kernel,
    ) -> Option<Outcome> {
        self.spend(DECODING).then_some(())?;
        let (code, race) = (Code::new(Arc::new(change())).ok()?, identity(race));
        let (dispatch, options) = (&self.launch.dispatch, self.launch.options);
        let mut launch = Launch::new(&code, dispatch, self.launch.bases, options, self.buffers)
            .ok()?
            .within(self.steps);
        (launch.listener, launch.tracks_discards) = (self.launch.listener, self.has_discards);
        // A trial that has started gets at least as much as the check had.
        launch.budget = self.left + self.cost;
        let fails = |findings: &Findings| {
            findings
                .iter()
                .filter(|it| !is_early_exit(it))
                .any(|it| self.spoils(&identity(it), it.severity == Severity::Error, &race))
        };
        self.before.restore();
        let run = explore(&launch, self.before, schedules, fails).ok()?;
        let failed = run.limit.is_some() || run.cost > launch.budget || fails(&run.findings);
        // Each finding is looked at, too.
        self.left = self.left.saturating_sub(run.cost + 256 * run.findings.iter().count() as u64);
        let exits_early = !self.exits_early && run.findings.iter().any(is_early_exit);
        (!failed).then(|| Outcome {
            remaining: run.findings.iter().map(identity).collect(),
            exits_early,
        })
    }

    /// Whether a finding is the race or the change's doing, or ends so many threads that the race
    /// could hide.
    fn spoils(&self, bug: &Identity, is_error: bool, race: &Identity) -> bool {
        match bug.0 {
            FindingKind::BarrierDivergence | FindingKind::WarpMask | FindingKind::Deadlock => true,
            _ if bug == race => true,
            // To order two places is no fix while one of them races with itself.
            kind if is_race(kind) && bug.1[0] == bug.1[1] && race.1.contains(&bug.1[0]) => is_error,
            kind if is_race(kind) || kind == FindingKind::UninitRead => false,
            _ => !self.known.contains(bug),
        }
    }
}
