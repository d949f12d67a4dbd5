//! The reports of launches that did not fail, until the user asks for them.

use std::collections::VecDeque;

use parking_lot::Mutex;
use warpsafe_core::{Finding, Report};

use crate::findings::{Identity, identity};

/// Beyond this many, the oldest report is dropped, which prints it if it is a warning.
const MOST_REPORTS: usize = 1024;

#[derive(Default)]
pub(crate) struct Kept(Mutex<VecDeque<(Vec<Identity>, Report)>>);

impl Kept {
    /// Keeps a report of the findings, unless there are none or the same are kept already.
    pub(crate) fn keep(
        &self,
        kernel: &str,
        findings: Vec<Finding>,
        report: impl FnOnce(Vec<Finding>) -> Report,
    ) {
        if findings.is_empty() {
            return;
        }
        let bugs: Vec<_> = findings.iter().map(identity).collect();
        let mut kept = self.0.lock();
        if kept.iter().any(|(known, old)| old.kernel() == kernel && *known == bugs) {
            return;
        }
        if kept.len() == MOST_REPORTS {
            kept.pop_front();
        }
        kept.push_back((bugs, report(findings)));
    }

    pub(crate) fn take(&self) -> Vec<Report> {
        self.0.lock().drain(..).map(|(_, report)| report).collect()
    }
}

#[cfg(test)]
mod tests {
    use warpsafe_core::FindingKind;

    use super::*;

    #[test]
    fn only_the_latest_distinct_reports_stay() {
        let (kept, names) = (Kept::default(), Vec::from_iter((0..1500).map(|n| n.to_string())));
        for name in names.iter().flat_map(|name| [name; 2]) {
            let finding = Finding::new(FindingKind::GlobalRace, "", Vec::new());
            kept.keep(name, vec![finding], |findings| Report::new(name, findings));
        }
        let left = Vec::from_iter(kept.take().iter().map(|report| report.kernel().to_owned()));
        assert_eq!(left, names[names.len() - MOST_REPORTS..]);
    }
}
