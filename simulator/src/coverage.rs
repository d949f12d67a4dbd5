//! The barriers and accesses that no thread has reached, over many launches.

use std::collections::BTreeMap;

use warpsafe_core::{
    Finding, FindingKind, Report, Severity, SourceSite,
    ir::{Kernel, Op, SiteId},
};

use crate::{findings::place, tally::Tally};

/// By a kernel's name and where it starts, so that its variants count as one.
#[derive(Default)]
pub(crate) struct Coverage(BTreeMap<(String, SourceSite), Covered>);

#[derive(Default)]
struct Covered {
    /// What stands at each place, or `None` once a thread has been there through any call.
    places: BTreeMap<SourceSite, Option<String>>,
    report: Option<Report>,
}

fn describe(kernel: &Kernel, op: &Op) -> Option<String> {
    match op {
        Op::BlockBarrier | Op::WarpBarrier { .. } => Some("this barrier".into()),
        _ => op.address().map(|at| format!("this access to `{}`", kernel.array(at.array).name)),
    }
}

impl Coverage {
    pub(crate) fn add(&mut self, kernel: &Kernel, tally: &Tally) {
        let key = (kernel.name.to_string(), place(kernel, SiteId(0)));
        let covered = self.0.entry(key).or_default();
        let before = covered.places.clone();
        for inst in kernel.insts() {
            let Some(what) = describe(kernel, &inst.op) else { continue };
            let site = place(kernel, inst.site);
            let unreached = covered.places.entry(site).or_insert(Some(what));
            unreached.take_if(|_| tally.has_reached(inst.site));
        }
        if covered.places != before {
            covered.renew_report(&kernel.name);
        }
    }

    pub(crate) fn has_reached(&self, line: &SourceSite) -> bool {
        let mut places = self.0.values().flat_map(|covered| &covered.places);
        places.any(|(it, what)| what.is_none() && (&it.file, it.line) == (&line.file, line.line))
    }

    pub(crate) fn reports(&self) -> Vec<Report> {
        self.0.values().filter_map(|covered| covered.report.clone()).collect()
    }
}

impl Covered {
    fn renew_report(&mut self, kernel: &str) {
        if let Some(outdated) = self.report.take() {
            // Reading it keeps it from being printed.
            outdated.findings();
        }
        let (sites, labels): (Vec<_>, Vec<_>) = (self.places.iter())
            .filter_map(|(site, what)| Some((site.clone(), what.as_ref()?)))
            .map(|(site, what)| (site, format!("{what} was never checked")))
            .unzip();
        if sites.is_empty() {
            return;
        }
        let (some, all) = (sites.len(), self.places.len());
        let message = format!("no thread reached {some} of {all} barriers and accesses");
        let mut finding = Finding::new(FindingKind::Unreached, message, sites);
        (finding.severity, finding.labels) = (Severity::Warning, labels);
        self.report = Some(Report::new(kernel, vec![finding]).completed().printed_if_ignored(""));
    }
}
