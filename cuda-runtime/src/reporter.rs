//! Passes each finding on once, unless it is allowed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::mpsc::Sender,
};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use warpsafe_core::{Finding, FindingKind, Report, Severity, SourceSite};

/// Accepts the findings of one kind that have a site, or a call that led to one, on a line.
pub struct Allowance {
    /// The kind.
    pub kind: FindingKind,
    /// The end of the file's path.
    pub file: PathBuf,
    /// The line.
    pub line: u32,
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

pub(crate) struct Reporter {
    allowances: Vec<Allowance>,
    events: Sender<Event>,
    seen: Mutex<FxHashSet<(FindingKind, Severity, Vec<SourceSite>)>>,
    /// By thread, a failure that is a finding unless the thread comes to look at it.
    suspects: Mutex<BTreeMap<u64, Finding>>,
}

impl Reporter {
    pub(crate) fn new(allowances: Vec<Allowance>, events: Sender<Event>) -> Self {
        Self { allowances, events, seen: Mutex::default(), suspects: Mutex::default() }
    }

    /// Whether a finding is new and not allowed.
    pub(crate) fn admit(&self, finding: &Finding) -> bool {
        let mut sites = finding.sites.clone();
        sites.sort();
        if !self.seen.lock().insert((finding.kind, finding.severity, sites)) {
            return false;
        }
        let covers = |rule: &&Allowance| {
            let is_named = |file: &Path| {
                file.ends_with(&rule.file) || file.canonicalize().is_ok_and(|it| it == rule.file)
            };
            let mut sites = finding.sites.iter().flat_map(|it| it.callers.iter().chain([it]));
            rule.kind == finding.kind
                && sites.any(|it| it.line == rule.line && is_named(Path::new(&it.file)))
        };
        let Some(rule) = self.allowances.iter().find(covers) else { return true };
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
