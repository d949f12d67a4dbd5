//! `warpsafe run`.

use std::{process::Command, sync::mpsc, time::Duration};

use anyhow::{Context, Result, bail};
use warpsafe::{FindingKind, Severity};
use warpsafe_cuda_runtime::{Event, Options, Runtime};

use super::{allowances, progress::Progress};
use crate::{
    flags::Run,
    interrupt::Interrupts,
    output::{Findings, counted},
};

/// How often it looks whether the program has ended.
const TICK: Duration = Duration::from_millis(10);

/// How many ticks a program has to end by itself after a signal.
const GRACE: u32 = 200;

/// Says whether the program has no error, and has succeeded.
pub(crate) fn run(flags: Run) -> Result<bool> {
    let Run { kernels, launches, allow, settings, memory_limit, output, program } = flags;
    let allowances =
        allow.map(|path| allowances::read(&path).with_context(|| path.display().to_string()));
    let allowances = allowances.transpose()?.unwrap_or_default();
    let (mut findings, has_choice) = (Findings::new(output, true)?, !kernels.is_empty());
    let options =
        Options { kernels, launches, memory_bytes: u64::from(memory_limit) << 20, allowances };
    let ((mut progress, simulator), (sender, events)) =
        (Progress::new(settings.simulator()), mpsc::channel());
    let runtime = Runtime::start(simulator, options, sender).context(super::NO_LIBRARY)?;

    let (mut command, name) = (Command::new(&program[0]), program[0].display());
    runtime.attach(command.args(&program[1..]));
    let interrupts = Interrupts::catch();
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;

    let (mut refusals, mut ticks_left) = (Vec::new(), GRACE);
    let mut take = |event| match event {
        Event::Found(report) => findings.add_new(report, |finding| {
            // The simulator has seen to its own.
            if settings.deny_warnings && finding.kind == FindingKind::Leak {
                finding.severity = Severity::Error;
            }
        }),
        Event::Allowed(report) => findings.allow("", &[report]),
        Event::Refused(reason) => {
            refusals.extend((!refusals.contains(&reason)).then_some(reason));
            Ok(())
        }
    };
    let status = loop {
        if let Ok(event) = events.recv_timeout(TICK) {
            progress.hide();
            take(event)?;
        } else if let Some(status) = child.try_wait()?
            && (runtime.status().left_behind == 0 || interrupts.signal().is_some())
        {
            break status;
        } else if let Some(signal) = interrupts.signal() {
            ticks_left = ticks_left.saturating_sub(1);
            // A terminal has told the program already, but whoever ends us by our id has not.
            if ticks_left == GRACE / 10 * 9 {
                // SAFETY: it only sends a signal to our child, which has not been waited for.
                unsafe { libc::kill(child.id() as i32, signal) };
            } else if ticks_left == 0 {
                child.kill()?;
            }
        } else {
            progress.show(runtime.status());
        }
    };
    progress.hide();
    runtime.finish();
    events.try_iter().try_for_each(&mut take)?;

    let counts = runtime.status();
    findings.advise(&runtime.simulator().slow_accesses())?;
    findings.launches = counts.checked as usize;
    if counts.unchecked > 0 {
        findings.say(&format!(
            "note: {} without a check for races",
            counted(counts.unchecked as usize, "launch ran", "launches ran")
        ))?;
    }
    if interrupts.signal().is_some() {
        refusals.push("interrupted before the program had ended".into());
    } else if refusals.is_empty() && !status.success() {
        findings.say(&format!("error: {name} has failed, with {status}"))?;
    } else if counts.processes == 0 {
        refusals.push(format!(
            "{name} never called CUDA, so nothing was checked; build it with `warpsafe nvcc`"
        ));
    } else if refusals.is_empty() && has_choice && counts.checked == 0 {
        refusals.push("no kernel that was launched has a name that `--kernel` gives".into());
    }
    let passed = findings.finish()?;
    if !refusals.is_empty() {
        bail!("{}", refusals.join("\nerror: "));
    }
    Ok(passed && status.success())
}
