//! One request of a thread: from its arguments to its result, and what becomes of a failure.

use std::{io, sync::Arc};

use warpsafe_core::{Finding, FindingKind, Help, Remedy};

use crate::{
    device::Device,
    errors::{Code, Outcome, Stop},
    ignored::is_ignored,
    link::{self, EXPORTS, Link, Request, Service},
    server::Session,
    stacks::Stack,
};

/// What CUDA keeps for each thread of the host.
#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) number: u64,
    pub(crate) last_error: Option<Code>,
    /// Its own default stream, once it has used that.
    pub(crate) stream: Option<u64>,
    /// The driver's stack of contexts.
    pub(crate) contexts: Vec<u64>,
    pub(crate) capture_mode: u64,
    /// Whether its present request [has its reply](Call::reply_early).
    pub(crate) has_gone_on: bool,
}

impl Thread {
    pub(crate) fn new(number: u64) -> Self {
        Self { number, ..Self::default() }
    }
}

/// The process's device is locked for as long as this lives. Each file adds the methods for its job.
pub(crate) struct Call<'a> {
    pub(crate) session: &'a Session,
    pub(crate) device: &'a mut Device,
    pub(crate) link: &'a mut Link,
    pub(crate) thread: &'a mut Thread,
    pub(crate) request: Request,
    /// The function, as the user writes it, and what follows that in its symbol, such as `v2_ptsz`.
    pub(crate) name: &'static str,
    pub(crate) suffix: &'static str,
    /// What to return in place of success.
    pub(crate) result: u64,
}

pub(crate) fn help(finding: &mut Finding, message: &str) {
    finding.help.push(Help::new(Remedy::Other, message, None));
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        session: &'a Session,
        device: &'a mut Device,
        link: &'a mut Link,
        thread: &'a mut Thread,
        request: Request,
    ) -> Self {
        let symbol = EXPORTS.get(request.number).map_or("", |it| it.trim_start_matches('_'));
        let (name, suffix) = symbol.split_once('_').unwrap_or((symbol, ""));
        Self { session, device, link, thread, request, name, suffix, result: 0 }
    }

    pub(crate) fn in_driver(&self) -> bool {
        !self.name.starts_with("cuda")
    }

    pub(crate) fn stack(&mut self) -> Arc<Stack> {
        self.device.stacks.get(self.link.process, &self.request.frames)
    }

    /// Lets the thread go on while its work runs, unless that may need the program's memory. Its next
    /// call waits for the device's lock, so nothing can tell.
    pub(crate) fn reply_early(&mut self) -> Outcome {
        if self.device.memory.has_any_on_host() {
            return Ok(());
        }
        self.publish()?;
        self.session.status.lock().left_behind += 1;
        self.thread.has_gone_on = true;
        // A program that has ended meanwhile has made this launch all the same.
        _ = self.link.reply([0; 2]);
        Ok(())
    }

    /// Carries out the request and replies. It fails if the thread is gone.
    pub(crate) fn answer(mut self) -> io::Result<()> {
        if self.device.is_refused {
            self.quit();
            return Ok(());
        }
        let outcome = match self.request.number {
            link::ACCESS => self.host_access(),
            link::EXIT => self.exit().map(|()| [0; 2]),
            _ => self.dispatch().map(|()| [self.result, 0]),
        };
        let outcome = match outcome {
            Err(Stop::Error(code, reason)) if !self.thread.has_gone_on => {
                self.failed(code, reason);
                Ok([code.0.into(), 0])
            }
            other => other,
        };
        match outcome.and_then(|values| self.publish().map(|()| values)) {
            Ok(_) if self.thread.has_gone_on => Ok(()),
            Ok(values) => self.link.reply(values),
            Err(Stop::Refusal(reason) | Stop::Error(_, reason)) => {
                let site = self.stack().site();
                let place =
                    (site.line > 0).then(|| format!("\n  called at {}:{}", site.file, site.line));
                self.session.reporter.refuse(reason + &place.unwrap_or_default());
                self.device.is_refused = true;
                if !self.thread.has_gone_on {
                    self.quit();
                }
                Ok(())
            }
            Err(Stop::Gone) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// Ends the program.
    fn quit(&mut self) {
        _ = self.print();
        _ = self.link.serve(Service::Quit, 0, 0);
    }

    fn failed(&mut self, code: Code, reason: String) {
        // The launch that has spoiled the device is a finding already.
        let returns = self.device.stacks.outside(self.link.process, &self.request.frames);
        let is_lost =
            self.device.sticky.is_none() && !reason.is_empty() && is_ignored(self.link, returns);
        let finding = is_lost.then(|| {
            let [error, _] = code.words(self.in_driver()).unwrap_or_default();
            let call = if self.name == "cudaLaunchKernel" {
                "a launch".into()
            } else {
                format!("`{}`", self.name)
            };
            let message = format!("{call} fails with `{error}`, and nothing looks at that");
            let mut finding =
                Finding::new(FindingKind::ApiError, message, vec![self.stack().site()]);
            finding.labels.push(reason);
            help(
                &mut finding,
                match self.name {
                    "cudaLaunchKernel" => {
                        "the kernel does not run, and only `cudaGetLastError()` says so"
                    }
                    _ => "the call has no effect; check what it returns",
                },
            );
            finding
        });
        let reporter = &self.session.reporter;
        if self.in_driver() {
            finding.into_iter().for_each(|finding| reporter.report(finding));
        } else if self.device.sticky.is_none() {
            self.thread.last_error = Some(code);
            reporter.suspect(self.thread.number, finding);
        } else {
            self.thread.last_error = Some(code);
        }
    }

    /// Passes on what kernels have printed, as CUDA does whenever the host waits.
    pub(crate) fn print(&mut self) -> Outcome {
        let text = std::mem::take(&mut self.device.printed);
        if !text.is_empty() {
            let start = self.link.place(text.as_bytes())?;
            self.link.serve(Service::Print, start, text.len() as u64)?;
        }
        Ok(())
    }

    fn exit(&mut self) -> Outcome {
        if self.device.sticky.is_none() {
            self.report_leaks();
        }
        self.print()
    }
}
