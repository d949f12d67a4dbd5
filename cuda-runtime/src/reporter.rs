//! Passes each finding on once, unless it is allowed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::mpsc::Sender,
};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use warpsafe_core::{Finding, FindingKind, Report, Severity, SourceSite};

/// Accepts some findings of one kind.
pub struct Allowance {
    /// The kind.
    pub kind: FindingKind,
    /// Only those within launches of this kernel, whose template arguments may be left out.
    pub kernel: Option<String>,
    /// Only those with a site, or a call that led to one, here: the end of a file's path, and a line.
    pub place: Option<(PathBuf, u32)>,
    /// Why they are harmless.
    pub reason: String,
}

/// What has come of the check.
pub enum Event {
    /// New findings.
    Found(Report),
    /// A new finding that is allowed, with the reason as its last note.
    Allowed(Report),
    /// Why a process was ended before it was checked to its end.
    Refused(String),
}

/// What tells findings apart. The flag says whether their kernel has an allowance of its own.
type Cause = (FindingKind, Severity, bool, Vec<SourceSite>);

pub(crate) struct Reporter {
    allowances: Vec<Allowance>,
    events: Sender<Event>,
    seen: Mutex<FxHashSet<Cause>>,
    /// By thread, a failure that is a finding unless the thread comes to look at it.
    suspects: Mutex<BTreeMap<u64, Finding>>,
}

impl Reporter {
    pub(crate) fn new(allowances: Vec<Allowance>, events: Sender<Event>) -> Self {
        Self { allowances, events, seen: Mutex::default(), suspects: Mutex::default() }
    }

    /// Whether a finding is new and not allowed.
    pub(crate) fn admit(&self, finding: &Finding) -> bool {
        self.admit_in(None, finding)
    }

    /// The same for one within a launch.
    pub(crate) fn admit_in(&self, kernel: Option<&str>, finding: &Finding) -> bool {
        let mut sites = finding.sites.clone();
        sites.sort();
        let is_kernel = |name: &str| {
            let rest = kernel.and_then(|it| it.strip_prefix(name));
            rest.is_some_and(|it| it.is_empty() || it.starts_with('<'))
        };
        let rules = self.allowances.iter().filter(|it| it.kernel.as_deref().is_none_or(is_kernel));
        let is_excepted = rules.clone().any(|it| it.kernel.is_some());
        if !self.seen.lock().insert((finding.kind, finding.severity, is_excepted, sites)) {
            return false;
        }
        let is_at = |(path, line): &(PathBuf, u32)| {
            let is_named = |file: &Path| {
                file.ends_with(path) || file.canonicalize().is_ok_and(|it| it == *path)
            };
            let mut sites = finding.sites.iter().flat_map(|it| it.callers.iter().chain([it]));
            sites.any(|it| it.line == *line && is_named(Path::new(&it.file)))
        };
        let covers =
            |it: &&Allowance| it.kind == finding.kind && it.place.as_ref().is_none_or(is_at);
        let Some(rule) = rules.clone().find(covers) else { return true };
        let mut finding = finding.clone();
        finding.notes.push(format!("allowed: {}", rule.reason));
        _ = self.events.send(Event::Allowed(Report::new("", vec![finding])));
        false
    }

    /// For findings that have been admitted.
    pub(crate) fn send(&self, report: Report) {
        _ = self.events.send(Event::Found(report));
    }

    pub(crate) fn report(&self, finding: Finding) {
        if self.admit(&finding) {
            self.send(Report::new("", vec![finding]));
        }
    }

    pub(crate) fn refuse(&self, reason: String) {
        _ = self.events.send(Event::Refused(reason));
    }

    /// A thread has a new last error, so it can no longer look at the one before.
    pub(crate) fn suspect(&self, thread: u64, finding: Option<Finding>) {
        let mut suspects = self.suspects.lock();
        suspects.remove(&thread).into_iter().for_each(|old| self.report(old));
        suspects.extend(finding.map(|it| (thread, it)));
    }

    pub(crate) fn acquit(&self, thread: u64) {
        self.suspects.lock().remove(&thread);
    }

    pub(crate) fn confirm_all(&self) {
        std::mem::take(&mut *self.suspects.lock()).into_values().for_each(|it| self.report(it));
    }
}
