//! A compiled kernel, and the runs that make up one launch of it.

use std::{
    sync::{Arc, PoisonError},
    thread,
};

use parking_lot::Mutex;
use warpsafe_core::{
    Error, Finding, FindingKind, Replay, Report, Result, Severity,
    backend::{Dispatch, Outcome, Program},
};

use crate::{
    advice, backend::State, causes, code::Code, coincidence, coverage::Coverage, environment,
    explore::explore, findings::is_race, fix, launch::Launch, memory::Snapshot, meter::Listener,
    options::Options, policy::Policy, run::Run,
};

pub(crate) struct Simulation {
    pub(crate) code: Code,
    pub(crate) options: Options,
    pub(crate) policy: Policy,
    pub(crate) listener: Option<Listener>,
    pub(crate) coverage: Arc<Mutex<Coverage>>,
    pub(crate) state: Arc<State>,
}

/// Says which test a report belongs to, since the harness names each test's thread after it.
fn postscript(what: &str) -> String {
    match thread::current().name() {
        Some(name) => format!("note: nothing looked at this {what}, from a launch in `{name}`"),
        None => format!("note: nothing looked at this {what}"),
    }
}

impl Simulation {
    /// The schedules that a launch gets at least, if it is to show these findings.
    fn schedules<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) -> u32 {
        let usual = if self.code.kernel.of_library { 1 } else { 2 };
        let last =
            findings.into_iter().fold(self.options.kept_schedule, |last, it| last.max(it.schedule));
        let least = last.saturating_add(1);
        if self.code.schedule_dependent {
            self.options.schedules.unwrap_or(usual).max(least)
        } else {
            1
        }
    }

    /// Runs the launch, and gives the findings that stand, those that are allowed, and the run.
    pub(crate) fn check(
        &self,
        launch: &Launch<'_>,
        before: &Snapshot<'_>,
        admit: &dyn Fn(&Finding) -> bool,
    ) -> Result<([Vec<Finding>; 2], Run)> {
        let mut run = explore(launch, before, self.schedules([]), |_| false)?;
        let mut findings = std::mem::take(&mut run.findings);
        let (kernel, schedules) = (&self.code.kernel, self.schedules(findings.iter()));
        if run.limit.is_none() {
            coincidence::expose(launch, before, (schedules, run.steps), &mut findings)?;
        }
        if launch.options.speed_advice && !kernel.of_library && !kernel.of_toolkit {
            self.state.speed.lock().add(&self.code, &run.trace.traffic);
        }
        let stoppers =
            findings.iter().filter(|it| !is_race(it.kind) && it.severity == Severity::Error);
        let first = stoppers.map(|it| it.kind).min().unwrap_or(FindingKind::Deadlock);
        run.stopped_by = (!run.complete).then_some(first);
        let mut findings = findings.into_sorted();
        findings.retain(admit);
        let [mut findings, allowed] = self.policy.judge(kernel, findings, run.complete);
        if let Some(limit) = run.limit.take() {
            let error = findings.iter_mut().find(|finding| finding.severity == Severity::Error);
            error.ok_or(limit)?.notes.push("later, the launch ran into the step limit".into());
        } else if self.policy.try_fixes {
            fix::search(launch, before, &self.state.buffers, (schedules, &run), &mut findings);
        }
        advice::add(kernel, &mut findings);
        Ok(([causes::group(findings), allowed], run))
    }

    pub(crate) fn report(
        &self,
        dispatch: &Dispatch<'_>,
        findings: Vec<Finding>,
        complete: bool,
    ) -> Report {
        let kernel = &self.code.kernel;
        let settings =
            environment::replay(self.options, self.schedules(&findings), self.code.is_cuda());
        let replay =
            Replay::new(dispatch.grid, kernel.block_size, settings).in_language(kernel.language);
        let report = Report::new(&kernel.name, findings).with_replay(replay);
        if complete { report.completed() } else { report }
    }
}

impl Program for Simulation {
    fn resident_blocks(&self, _dynamic_shared_bytes: u32) -> Result<u64> {
        Ok(self.options.resident_blocks.into())
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let kernel = &self.code.kernel;
        let mut launch = Launch::new(&self.code, dispatch, &[], self.options, &self.state.buffers)?;
        launch.listener = self.listener.as_ref();
        let before = launch.snapshot();
        let ([findings, allowed], Run { output, complete, .. }) =
            self.check(&launch, &before, &|_| true).inspect_err(|_| before.restore())?;
        match dispatch.output {
            Some(text) => {
                output.append_to(&mut text.lock().unwrap_or_else(PoisonError::into_inner))
            }
            None => output.append_to(&mut self.state.output.lock()),
        }
        if self.options.coverage && !kernel.of_library {
            self.coverage.lock().add(kernel, &launch.tally);
        }

        let report = |findings| self.report(dispatch, findings, complete);
        self.state.allowed.keep(&kernel.name, allowed, report);
        if findings.iter().any(|finding| finding.severity == Severity::Error) {
            return Err(Error::Kernel(report(findings).printed_if_ignored(&postscript("error"))));
        }
        self.state.warnings.keep(&kernel.name, findings, |findings| {
            report(findings).printed_if_ignored(&postscript("warning"))
        });
        Ok(Outcome::Finished)
    }
}
