//! Findings as SARIF 2.1.0, from which GitHub annotates a pull request.

use std::{
    env, fs,
    path::{self, Component, Path, PathBuf},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use warpsafe::{Finding, FindingKind, SourceSite};

use super::one_line;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The log of some findings, each with the name of its kernel.
pub(super) fn log(findings: &[(String, Finding)]) -> Value {
    let mut kinds = Vec::from_iter(findings.iter().map(|(_, finding)| finding.kind));
    kinds.sort_unstable();
    kinds.dedup();
    let root = repository();
    let results = findings.iter().map(|(kernel, finding)| result(kernel, finding, &root));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "warpsafe",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(kinds.into_iter().map(rule)),
            } },
            "results": Vec::from_iter(results),
        }],
    })
}

fn rule(kind: FindingKind) -> Value {
    json!({ "id": kind.name(), "shortDescription": { "text": meaning(kind) } })
}

fn meaning(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::SharedRace => "Two threads race on shared memory.",
        FindingKind::GlobalRace => "Two threads race on global memory.",
        FindingKind::BarrierDivergence => {
            "The threads of a block do not all reach the same barrier."
        }
        FindingKind::WarpMask => "The lanes of a warp operation do not match its mask.",
        FindingKind::OutOfBounds => "An access lies outside its array.",
        FindingKind::Misaligned => "An access is not aligned to its size.",
        FindingKind::UninitRead => "A value that nothing wrote is used.",
        FindingKind::Deadlock => "No thread can make progress.",
        FindingKind::Fault => "An assertion fails, or an operation has no result.",
        _ => kind.name(),
    }
}

fn result(kernel: &str, finding: &Finding, root: &Path) -> Value {
    let mut lines = vec![format!("{} (in kernel `{kernel}`)", finding.message)];
    lines.extend(finding.help.iter().map(|help| match &help.site {
        Some(site) => format!("help, at line {}: {}", site.line, help.message),
        None => format!("help: {}", help.message),
    }));
    let mut places = finding.sites.iter().enumerate().map(|(id, site)| {
        let mut place = json!({ "id": id, "physicalLocation": location(site, root) });
        if let Some(label) = finding.labels.get(id).filter(|label| !label.is_empty()) {
            place["message"] = message(std::slice::from_ref(label));
        }
        place
    });
    // GitHub annotates only the first location, and links to the related ones.
    let first = Vec::from_iter(places.next());
    json!({
        "ruleId": finding.kind.name(),
        "level": finding.severity,
        "message": message(&lines),
        "locations": first,
        "relatedLocations": Vec::from_iter(places),
    })
}

/// Even SARIF's plain text has `{0}` for a placeholder and `[text](target)` for a link.
fn message(lines: &[String]) -> Value {
    let text = Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n");
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

fn location(site: &SourceSite, root: &Path) -> Value {
    let mut location = json!({ "artifactLocation": { "uri": uri(Path::new(&site.file), root) } });
    if site.line > 0 {
        location["region"] = json!({ "startLine": site.line });
    }
    location
}

/// The root of the Git repository that the command runs in, or else the current folder.
fn repository() -> PathBuf {
    let here = env::current_dir().and_then(fs::canonicalize).unwrap_or_default();
    here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).into()
}

/// Relative to the root for a file under it, and absolute for any other.
fn uri(file: &Path, root: &Path) -> String {
    let file =
        fs::canonicalize(file).or_else(|_| path::absolute(file)).unwrap_or_else(|_| file.into());
    let (scheme, path) =
        file.strip_prefix(root).map_or(("file:///", &*file), |inside| ("", inside));
    let parts = path.components().filter(|part| *part != Component::RootDir);
    let parts =
        parts.map(|part| percent_encode(part.as_os_str().as_encoded_bytes(), RESERVED).to_string());
    format!("{scheme}{}", Vec::from_iter(parts).join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_holds_no_link_and_no_placeholder() {
        let text = &message(&["`a[3]` [click](https://example.com) {0}\x1b".into()])["text"];
        assert_eq!(text, "`a[3]` [click] (https://example.com) {{0}}\u{fffd}");
    }
}
