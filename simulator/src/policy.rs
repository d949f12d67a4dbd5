//! What the user wants done with findings.

use warpsafe_core::{Error, Finding, FindingKind, Result, Severity};

/// The kinds that do not by themselves stop a thread.
pub(crate) const ALLOWABLE: [FindingKind; 3] =
    [FindingKind::SharedRace, FindingKind::GlobalRace, FindingKind::UninitRead];

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) deny_warnings: bool,
    pub(crate) try_fixes: bool,
    pub(crate) allowances: Vec<Allowance>,
}

#[derive(Clone, Debug)]
pub(crate) struct Allowance {
    kind: FindingKind,
    kernel: String,
    line: u32,
    reason: String,
}

impl Allowance {
    pub(crate) fn new(kind: FindingKind, kernel: &str, line: u32, reason: &str) -> Result<Self> {
        if !ALLOWABLE.contains(&kind) {
            return Err(Error::InvalidOption {
                name: "the kind to allow",
                value: kind.name().into(),
                expected: "`shared-race`, `global-race` or `uninit-read`",
            });
        }
        if reason.trim().is_empty() {
            return Err(Error::InvalidOption {
                name: "the reason to allow a finding",
                value: reason.into(),
                expected: "some words on why it is harmless",
            });
        }
        Ok(Self { kind, kernel: kernel.into(), line, reason: reason.trim().into() })
    }

    fn covers(&self, kernel: &str, finding: &Finding) -> bool {
        let mut sites = finding.sites.iter().flat_map(|site| site.callers.iter().chain([site]));
        self.kind == finding.kind && self.kernel == kernel && sites.any(|s| s.line == self.line)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self { deny_warnings: false, try_fixes: true, allowances: Vec::new() }
    }
}

impl Policy {
    /// Gives the findings that stand, and those that are allowed.
    pub(crate) fn judge(
        &self,
        kernel: &str,
        findings: Vec<Finding>,
        complete: bool,
    ) -> [Vec<Finding>; 2] {
        let (mut standing, mut allowed) = (Vec::new(), Vec::new());
        for mut finding in findings {
            let rule = self.allowances.iter().find(|rule| rule.covers(kernel, &finding));
            // A check that fails on an undefined value ends its thread, and has no other finding.
            if rule.is_some() && finding.kind == FindingKind::UninitRead && !complete {
                finding.notes.push("this is not allowed, because some threads were stopped".into());
            } else if let Some(rule) = rule {
                finding.severity = Severity::Warning;
                finding.notes.push(format!("allowed: {}", rule.reason));
                allowed.push(finding);
                continue;
            }
            if self.deny_warnings && finding.severity == Severity::Warning {
                finding.severity = Severity::Error;
                finding.notes.push("this warning is an error because warnings are denied".into());
            }
            standing.push(finding);
        }
        [standing, allowed]
    }
}
