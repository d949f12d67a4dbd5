//! What the user wants done with findings.

use std::path::{Path, PathBuf};

use warpsafe_core::{Error, Finding, FindingKind, Result, Severity, SourceSite, ir::Kernel};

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
    pub(crate) kind: FindingKind,
    pub(crate) kernel: String,
    /// `None` for the kernel's own.
    pub(crate) file: Option<PathBuf>,
    pub(crate) line: u32,
    pub(crate) reason: String,
}

impl Allowance {
    pub(crate) fn checked(self) -> Result<Self> {
        let (name, value, expected) = if !ALLOWABLE.contains(&self.kind) {
            let kinds = "`shared-race`, `global-race` or `uninit-read`";
            ("the kind to allow", self.kind.name().into(), kinds)
        } else if self.reason.is_empty() {
            ("the reason to allow a finding", self.reason, "some words on why it is harmless")
        } else if self.file.as_ref().is_some_and(|file| file.file_name().is_none()) {
            let file = self.file.unwrap_or_default().display().to_string();
            ("the file of an allowance", file, "the path of a source file, or the end of it")
        } else {
            return Ok(self);
        };
        Err(Error::InvalidOption { name, value, expected })
    }

    fn covers(&self, kernel: &Kernel, finding: &Finding) -> bool {
        // The tracer's `<kernel entry>` is no file.
        let own = kernel.sites.iter().find(|site| !site.file.starts_with('<'));
        let is_here = |site: &SourceSite| {
            site.line == self.line
                && match &self.file {
                    Some(file) => names(file, Path::new(&site.file)),
                    // A library's kernel has no file that is the user's, but for those of its closures.
                    None => kernel.of_library || own.is_some_and(|own| own.file == site.file),
                }
        };
        let mut sites = finding.sites.iter().flat_map(|site| site.callers.iter().chain([site]));
        self.kind == finding.kind && self.kernel == kernel.name && sites.any(is_here)
    }
}

/// Whether a path is the end of the one that a compiler gave, or leads to the same file.
fn names(given: &Path, compiled: &Path) -> bool {
    compiled.ends_with(given)
        || given.canonicalize().is_ok_and(|given| compiled.canonicalize().ok() == Some(given))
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
        kernel: &Kernel,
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
