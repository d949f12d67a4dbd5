//! A compiled kernel, and the runs that make up one launch of it.

use std::{
    sync::{Arc, PoisonError},
    thread,
};

use parking_lot::Mutex;
use warpsafe_core::{
    Error, Finding, Replay, Report, Result, Severity,
    backend::{Dispatch, Outcome, Program},
};

use crate::{
    advice,
    backend::State,
    code::Code,
    coverage::Coverage,
    environment, fix,
    launch::Launch,
    memory::Snapshot,
    meter::Listener,
    options::Options,
    policy::Policy,
    run::{self, Run},
    schedule::Schedule,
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
    fn schedules(&self) -> u32 {
        let usual = if self.code.kernel.schedule_tested { 1 } else { 2 };
        let least = self.options.kept_schedule.saturating_add(1);
        if self.code.schedule_dependent {
            self.options.schedules.unwrap_or(usual).max(least)
        } else {
            1
        }
    }

    /// Runs every schedule from the same memory, and leaves the result of the one to keep.
    fn explore(&self, launch: &Launch<'_>, before: &Snapshot<'_>) -> Result<Run> {
        let run = |number| {
            run::run(launch, Schedule::new(number, self.options.seed, launch.blocks), before)
        };
        let mut all = run(0)?;
        if all.complete && self.schedules() > 1 {
            let mut after = launch.snapshot();
            for number in 1..self.schedules() {
                before.restore();
                let next = run(number)?;
                all.findings.add_new(next.findings);
                all.complete = next.complete;
                if !all.complete {
                    break;
                }
                if number == self.options.kept_schedule {
                    (after, all.output) = (launch.snapshot(), next.output);
                }
            }
            after.restore();
        }
        Ok(all)
    }

    fn report(&self, dispatch: &Dispatch<'_>, findings: Vec<Finding>, complete: bool) -> Report {
        let kernel = &self.code.kernel;
        let settings = environment::replay(self.options, self.schedules(), self.code.is_cuda());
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
        let mut launch = Launch::new(&self.code, dispatch, self.options, &self.state.buffers)?;
        launch.listener = self.listener.as_ref();
        let before = launch.snapshot();
        let Run { findings, output, complete } =
            self.explore(&launch, &before).inspect_err(|_| before.restore())?;
        match dispatch.output {
            Some(text) => {
                output.append_to(&mut text.lock().unwrap_or_else(PoisonError::into_inner))
            }
            None => output.append_to(&mut self.state.output.lock()),
        }
        if self.options.coverage && !kernel.schedule_tested {
            self.coverage.lock().add(kernel, &launch.tally);
        }

        let [mut findings, allowed] =
            self.policy.judge(&kernel.name, findings.into_sorted(), complete);
        if self.policy.try_fixes {
            fix::search(&launch, &before, &self.state.buffers, self.schedules(), &mut findings);
        }
        advice::add(kernel, &mut findings);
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
