//! A compiled kernel, and the runs that make up one launch of it.

use std::sync::Arc;

use warpsafe_core::{
    Error, Report, Result, Severity,
    backend::{Dispatch, Outcome, Program},
    ir::Kernel,
};

use crate::{
    code::Code,
    launch::Launch,
    run::{self, Run},
    schedule::Schedule,
    simulator::{Options, State},
};

pub(crate) struct Simulation {
    code: Code,
    options: Options,
    state: Arc<State>,
}

impl Simulation {
    pub(crate) fn new(kernel: Arc<Kernel>, options: Options, state: Arc<State>) -> Result<Self> {
        Ok(Self { code: Code::new(kernel)?, options, state })
    }

    fn schedules(&self) -> u32 {
        let usual = if self.code.kernel.schedule_tested { 1 } else { 2 };
        if self.code.steered { self.options.schedules.unwrap_or(usual) } else { 1 }
    }

    /// Runs every schedule from the same memory, and leaves the result of the first.
    fn explore(&self, launch: &Launch<'_>) -> Result<Run> {
        let before = launch.snapshot()?;
        let run = |number| {
            run::run(launch, Schedule::new(number, self.options.seed, launch.blocks), &before)
        };
        let mut all = run(0).inspect_err(|_| before.restore())?;
        if all.complete && self.schedules() > 1 {
            let after = launch.snapshot().inspect_err(|_| before.restore())?;
            for number in 1..self.schedules() {
                before.restore();
                let next = run(number).inspect_err(|_| before.restore())?;
                all.findings.add_new(next.findings);
                all.complete = next.complete;
                if !all.complete {
                    break;
                }
            }
            after.restore();
        }
        Ok(all)
    }
}

impl Program for Simulation {
    fn resident_blocks(&self, _dynamic_shared_bytes: u32) -> Result<u64> {
        Ok(self.options.resident_blocks.into())
    }

    unsafe fn launch(&self, dispatch: &Dispatch<'_>) -> Result<Outcome> {
        let launch = Launch::new(&self.code, dispatch, self.options, &self.state)?;
        let Run { findings, complete } = self.explore(&launch)?;
        let report = Report::new(&self.code.kernel.name, findings.into_sorted());
        let report = if complete { report.completed() } else { report };
        match report.findings().first().map(|finding| finding.severity) {
            Some(Severity::Error) => return Err(Error::Kernel(report)),
            Some(_) => self.state.warn(report),
            None => {}
        }
        Ok(Outcome::Finished)
    }
}
