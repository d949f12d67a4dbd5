//! All that a launch has to say.

use std::{fmt, sync::Arc};

use serde::Serialize;

use super::{Finding, Severity};

/// The findings of one launch. Cloning it is cheap.
#[derive(Clone, Serialize)]
pub struct Report {
    kernel: Arc<str>,
    findings: Arc<[Finding]>,
    #[serde(skip)]
    complete: bool,
}

impl Report {
    /// The findings of a launch in which some thread did not run to its end.
    pub fn new(kernel: &str, findings: Vec<Finding>) -> Self {
        Self { kernel: kernel.into(), findings: findings.into(), complete: false }
    }

    /// Says that every thread ran to its end, so that the launch's outputs may be read.
    #[must_use]
    pub fn completed(self) -> Self {
        Self { complete: true, ..self }
    }

    /// Whether every thread ran to its end, as it does despite a race.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// The findings, errors first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, finding) in self.findings().iter().enumerate() {
            let separator = if position == 0 { "" } else { "\n" };
            let label = if finding.severity == Severity::Warning { "warning: " } else { "" };
            write!(f, "{separator}{label}kernel `{}`: {}", self.kernel, finding.message)?;
            if finding.count > 1 {
                write!(f, " ({} times)", finding.count)?;
            }
            finding.sites.iter().try_for_each(|site| write!(f, "\n  at {site}"))?;
        }
        Ok(())
    }
}

/// `unwrap` and a `main` that returns an error print this, so it is the text for people.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}
