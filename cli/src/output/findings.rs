//! Collects the findings of a run, and writes them in the chosen format.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, IsTerminal},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use warpsafe::{Finding, FindingKind, Report, Severity, SourceSite};

use super::{one_line, plain, print, sarif, tell};
use crate::flags::{Format, Output};

#[derive(Default)]
pub(crate) struct Findings {
    output: Output,
    /// Whether standard output is a checked program's, so that text for people has to go elsewhere.
    is_guest: bool,
    /// The text so far, if a file is to have it.
    text: String,
    /// Each with the name of its kernel.
    all: Vec<(String, Finding)>,
    /// What makes a finding of another launch the same one.
    seen: BTreeSet<(String, FindingKind, Severity, Vec<SourceSite>)>,
    allowed: usize,
    pub(crate) launches: usize,
    /// The lines of the errors, each with the kernel and the kind.
    lines: BTreeSet<(String, FindingKind, String, u32)>,
}

/// All that came of one launch.
pub(crate) struct Launched<'a> {
    pub(crate) kernel: &'a str,
    /// What it gave to `printf`.
    pub(crate) printed: String,
    pub(crate) reports: Vec<Report>,
    /// The findings that the plan allows.
    pub(crate) allowed: Vec<Report>,
}

const IN_DEBUG_BUILD: &str =
    "found in a build with `-G`; in the optimised one, nvcc has folded it away";

fn lines(kernel: &str, finding: &Finding) -> Vec<(String, FindingKind, String, u32)> {
    finding.sites.iter().map(|it| (kernel.into(), finding.kind, it.file.clone(), it.line)).collect()
}

pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

impl Findings {
    /// It fails at once if the file cannot be written, and leaves no older findings there.
    pub(crate) fn new(output: Output, is_guest: bool) -> Result<Self> {
        let this = Self { output, is_guest, ..Self::default() };
        this.output.file.as_ref().map_or(Ok(()), |_| this.write("")).map(|()| this)
    }

    /// Whether standard output gets a document.
    fn has_document(&self) -> bool {
        self.output.format != Format::Human && self.output.file.is_none()
    }

    fn write(&self, document: &str) -> Result<()> {
        let Some(path) = &self.output.file else { return print(document) };
        fs::write(path, plain(document)).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Writes a line for people, where it cannot spoil a document.
    pub(crate) fn say(&mut self, line: &str) -> Result<()> {
        self.text.extend(self.output.file.as_ref().map(|_| format!("{line}\n")));
        if !self.has_document() && !self.is_guest {
            return print(&format!("{line}\n"));
        }
        tell(line);
        Ok(())
    }

    fn unseen(&mut self, kernel: &str, reports: &[Report]) -> Vec<Finding> {
        let findings = reports.iter().flat_map(Report::findings);
        let key = |it: &Finding| (kernel.to_owned(), it.kind, it.severity, it.sites.clone());
        let new = Vec::from_iter(findings.filter(|it| !self.seen.contains(&key(it))).cloned());
        self.seen.extend(new.iter().map(key));
        new
    }

    fn show(&mut self, kernel: &str, new: Vec<Finding>, reports: &[Report]) -> Result<()> {
        if !self.has_document() && !new.is_empty() {
            let mut report = Report::new(kernel, new.clone());
            if let Some(replay) = reports.iter().find_map(Report::replay).cloned() {
                report = report.with_replay(replay);
            }
            // On a terminal the two streams are one, and this way has colour.
            let is_one = self.is_guest || io::stdout().is_terminal();
            match is_one && io::stderr().is_terminal() && self.output.file.is_none() {
                true => report.print(),
                false => self.say(&format!("{report}\n"))?,
            }
        }
        let errors = new.iter().filter(|it| it.severity == Severity::Error);
        self.lines.extend(errors.flat_map(|it| lines(kernel, it)));
        self.all.extend(new.into_iter().map(|finding| (kernel.to_owned(), finding)));
        Ok(())
    }

    /// Adds the errors of a launch of the debug build that are not known by their kind and a line.
    pub(crate) fn add_from_debug_build(&mut self, launched: Launched<'_>) -> Result<()> {
        let Launched { kernel, reports, .. } = launched;
        for report in &reports {
            let is_known =
                |it: &Finding| lines(kernel, it).iter().any(|it| self.lines.contains(it));
            let new = report
                .findings()
                .iter()
                .filter(|it| it.severity == Severity::Error && !is_known(it));
            let mut new = Vec::from_iter(new.cloned());
            new.iter_mut().for_each(|finding| finding.notes.push(IN_DEBUG_BUILD.into()));
            self.show(kernel, new, &reports)?;
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, launched: Launched<'_>) -> Result<()> {
        let Launched { kernel, printed, reports, allowed } = launched;
        if !printed.is_empty() {
            self.say(printed.strip_suffix('\n').unwrap_or(&printed))?;
        }
        self.launches += 1;
        let new = self.unseen(kernel, &reports);
        self.show(kernel, new, &reports)?;
        self.allow(kernel, &allowed)
    }

    /// Adds findings that are known to be new.
    pub(crate) fn add_new(&mut self, report: Report, edit: impl FnMut(&mut Finding)) -> Result<()> {
        let mut new = report.findings().to_vec();
        new.iter_mut().for_each(edit);
        self.show(report.clone().kernel(), new, &[report])
    }

    /// Adds advice on speed, which is never an error.
    pub(crate) fn advise(&mut self, reports: &[Report]) -> Result<()> {
        reports.iter().try_for_each(|report| self.add_new(report.clone(), |_| {}))
    }

    pub(crate) fn allow(&mut self, kernel: &str, allowed: &[Report]) -> Result<()> {
        for finding in self.unseen(kernel, allowed) {
            self.allowed += 1;
            let place =
                finding.sites.first().map(|site| format!(" at {}:{}", site.file, site.line));
            let reason = finding.notes.last().map_or("allowed", String::as_str);
            let kind = finding.kind.name();
            self.say(&one_line(&format!(
                "note: a {kind}{} is {reason}",
                place.unwrap_or_default()
            )))?;
        }
        Ok(())
    }

    /// Notes how many launches did not run, because an earlier one did not end.
    pub(crate) fn skipped(&mut self, launches: usize) -> Result<()> {
        let words = counted(launches, "launch was", "launches were");
        let note = format!("note: {words} not run, because threads of the last were stopped");
        if launches > 0 { self.say(&note) } else { Ok(()) }
    }

    pub(crate) fn has_error(&self) -> bool {
        self.all.iter().any(|it| it.1.severity == Severity::Error)
    }

    /// Writes the document or the summary, and says whether there is no error.
    pub(crate) fn finish(mut self) -> Result<bool> {
        let errors = self.all.iter().filter(|it| it.1.severity == Severity::Error).count();
        if !self.has_document() {
            self.say(&self.summary(errors))?;
        }
        match self.output.format {
            Format::Human => {
                self.output.file.as_ref().map_or(Ok(()), |_| self.write(&self.text))?
            }
            Format::Json => self.write(&format!("{:#}\n", self.json()))?,
            Format::Sarif => self.write(&format!("{:#}\n", sarif::log(&self.all)))?,
        }
        Ok(errors == 0)
    }

    fn summary(&self, errors: usize) -> String {
        let launches = counted(self.launches, "launch", "launches");
        let warnings = counted(self.all.len() - errors, "warning", "warnings");
        let allowed =
            if self.allowed > 0 { format!(", {} allowed", self.allowed) } else { String::new() };
        format!("checked {launches}: {}, {warnings}{allowed}", counted(errors, "error", "errors"))
    }

    fn json(&self) -> Value {
        let site = |site: &SourceSite| json!({ "file": one_line(&site.file), "line": site.line });
        let mut findings = Vec::from_iter(self.all.iter().map(|it| &it.1));
        findings.sort_by_key(|finding| finding.severity);
        let findings = findings.into_iter().map(|it| {
            let (message, sites) =
                (one_line(&it.message), Vec::from_iter(it.sites.iter().map(site)));
            json!({ "kind": it.kind, "severity": it.severity, "message": message, "sites": sites })
        });
        json!({ "findings": Vec::from_iter(findings) })
    }
}
