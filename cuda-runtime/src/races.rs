//! Checks work against the history of its memory, and puts what it finds into words.

use std::sync::Arc;

use warpsafe_core::{Finding, FindingKind, Report, Severity, SourceSite};
use warpsafe_simulator::direct::ByteSet;

use crate::{
    call::{Call, help},
    history::{Access, Agent},
    memory::Allocation,
    order::{Clock, Moment},
    stacks::Stack,
};

/// When some work runs, and all that is before it.
pub(crate) struct Turn {
    pub(crate) now: Moment,
    /// The time of the work before it on its stream, unless the host has waited for that.
    pub(crate) previous: Option<u64>,
    /// The times of the nodes from which it has a programmatic edge.
    pub(crate) overlaps: Vec<u64>,
    pub(crate) clock: Clock,
}

impl Access {
    /// The user's line in a kernel.
    fn device_site(&self) -> Option<SourceSite> {
        let Agent::Kernel(kernel, site) = &self.agent else { return None };
        Some(SourceSite::resolve(&kernel.sites, *site)).filter(is_users)
    }

    fn site(&self) -> SourceSite {
        self.device_site().unwrap_or_else(|| self.stack.site())
    }

    fn subject(&self) -> String {
        match &self.agent {
            Agent::Host => "the host".into(),
            Agent::Call(name) => format!("`{name}`"),
            Agent::Kernel(kernel, _) => format!("kernel `{}`", short(&kernel.name)),
        }
    }

    fn label(&self) -> String {
        let verb = match self.agent {
            Agent::Call(name) if name.contains("Free") => "frees",
            Agent::Call(name) if name.contains("lloc") => "allocates",
            _ if self.effect.writes => "writes",
            _ => "reads",
        };
        format!("{} {verb} it", self.subject())
    }
}

/// Whether a kernel's site is a line of the user's, and not of the toolkit's or of the PTX.
pub(crate) fn is_users(site: &SourceSite) -> bool {
    !warpsafe_ptx_reader::is_toolkit(&site.file) && site.file != "the program's PTX"
}

/// A kernel's name without template arguments that would fill a screen.
pub(crate) fn short(name: &str) -> String {
    match name.split_once('<') {
        Some((template, _)) if name.len() > 80 => format!("{template}<…>"),
        _ => name.into(),
    }
}

pub(crate) fn line(stack: &Stack) -> String {
    let site = stack.site();
    format!("{}:{}", site.file, site.line)
}

impl Allocation {
    /// Such as "the 64 bytes of pinned memory from a.cu:7".
    pub(crate) fn describe(&self) -> String {
        match self.is_variable {
            true => format!("a variable of {} bytes", self.bytes),
            false => format!(
                "the {} bytes of {} from {}",
                self.bytes,
                self.kind.name(),
                line(&self.made)
            ),
        }
    }

    /// The finding for a use of it after `free`.
    pub(crate) fn use_after(&self, free: &Stack, subject: &str, site: SourceSite) -> Finding {
        let message = format!("{subject} uses {} that has been freed", self.kind.name());
        let mut finding = Finding::new(FindingKind::UseAfterFree, message, vec![site, free.site()]);
        finding.labels = vec!["it is used here".into(), "it was freed here".into()];
        finding.notes.push(format!("it is {}", self.describe()));
        finding
    }
}

impl Call<'_> {
    /// Checks an access that some work makes to an allocation, and adds it to the history.
    pub(crate) fn touch(&mut self, start: u64, access: &Access, bytes: &ByteSet, turn: &Turn) {
        let (allocation, waited) = (self.device.memory.get(start), &self.device.order.waited);
        let ordered = |moment| waited.covers(moment) || turn.clock.covers(moment);
        let races = allocation.history.races(access.effect, bytes, ordered);
        allocation.history.add(access, turn.now, bytes);
        self.device.watch.is_stale |= allocation.kind.is_on_host();
        self.device.memory.busy.insert(start);
        races.iter().for_each(|(earlier, byte)| self.report_race(start, [earlier, access], *byte));
    }

    /// Checks an access that a dependent launch makes before its wait against what the kernel before
    /// it has written.
    pub(crate) fn overtake(&mut self, start: u64, access: &Access, bytes: &ByteSet, turn: &Turn) {
        let overtaken =
            if turn.overlaps.is_empty() { turn.previous.as_slice() } else { &turn.overlaps };
        let history = &self.device.memory.get(start).history;
        let races = history.races(access.effect, bytes, |it| !overtaken.contains(&it.time));
        let advice = "the launch allows programmatic stream serialization, so its kernel needs a\n\
                      `cudaGridDependencySynchronize()` before this access";
        for (earlier, byte) in
            races.iter().filter(|it| it.0.effect.writes && matches!(it.0.agent, Agent::Kernel(..)))
        {
            self.advise_on_race(start, [earlier, access], *byte, advice);
        }
    }

    pub(crate) fn report_race(&mut self, start: u64, pair: [&Access; 2], byte: usize) {
        let advice = match pair[1].agent {
            Agent::Host => "wait first, with `cudaStreamSynchronize` or `cudaEventSynchronize`",
            _ => {
                "use one stream for both, or record an event after the first and have the second's\nstream wait for it"
            }
        };
        self.advise_on_race(start, pair, byte, advice);
    }

    fn advise_on_race(&mut self, start: u64, pair: [&Access; 2], byte: usize, advice: &str) {
        let [earlier, later] = pair.map(Access::subject);
        let is_kernel = pair.map(|it| matches!(it.agent, Agent::Kernel(..)));
        let kind =
            if is_kernel == [true; 2] { FindingKind::GlobalRace } else { FindingKind::StreamRace };
        let message =
            format!("nothing orders {later} after {earlier}, and they touch the same memory");
        let mut finding = Finding::new(kind, message, pair.map(Access::site).into());
        if !self.session.reporter.admit(&finding) {
            return;
        }
        finding.labels = pair.map(Access::label).into();
        for access in pair.into_iter().filter(|it| it.device_site().is_some()) {
            finding.sites.push(access.stack.site());
            finding.labels.push(format!("{} is launched here", access.subject()));
        }
        let allocation = self.device.memory.get(start);
        finding.notes.push(format!(
            "they meet at byte {} of {}",
            byte - allocation.skew(),
            allocation.describe()
        ));
        if let Agent::Call(name) = pair[0].agent
            && !name.contains("Async")
        {
            finding.notes.push(format!("`{name}` may return before the device has done its part"));
        }
        help(&mut finding, advice);
        self.session.reporter.send(Report::new("", vec![finding]));
    }

    /// A copy races with itself from that byte of its destination.
    pub(crate) fn report_overlap(&mut self, name: &str, stack: &Stack, byte: u64) {
        let message = format!("the source and the destination of `{name}` overlap");
        let mut finding = Finding::new(FindingKind::StreamRace, message, vec![stack.site()]);
        finding.labels.push(format!("it reads byte {byte} of its destination"));
        help(&mut finding, "a copy has no order, so go through a third buffer");
        self.session.reporter.report(finding);
    }

    /// Drops the history of all that the host has waited for.
    pub(crate) fn forget_history(&mut self) {
        let device = &mut *self.device;
        device.flags.forget(&device.order.waited);
        for start in std::mem::take(&mut device.memory.busy) {
            let Some(allocation) = device.memory.all.get_mut(&start) else { continue };
            allocation.history.forget(|moment| device.order.waited.covers(moment));
            if allocation.history.is_empty() {
                device.watch.is_stale |= allocation.kind.is_on_host();
            } else {
                device.memory.busy.insert(start);
            }
        }
    }

    pub(crate) fn report_leaks(&mut self) {
        let mut leaks = Vec::<(&Allocation, u64, u64)>::new();
        for it in self.device.memory.all.values().filter(|it| it.freed.is_none() && it.needs_free())
        {
            match leaks.iter_mut().find(|known| Arc::ptr_eq(&known.0.made, &it.made)) {
                Some((_, count, bytes)) => (*count, *bytes) = (*count + 1, *bytes + it.bytes),
                None => leaks.push((it, 1, it.bytes)),
            }
        }
        for (first, count, bytes) in leaks {
            let message = format!("{bytes} bytes of {} are never freed", first.kind.name());
            let mut finding = Finding::new(FindingKind::Leak, message, vec![first.made.site()]);
            finding.severity = Severity::Warning;
            finding.labels.push(match count {
                1 => "they are allocated here".into(),
                _ => format!("they are allocated here, in {count} calls"),
            });
            self.session.reporter.report(finding);
        }
    }
}
