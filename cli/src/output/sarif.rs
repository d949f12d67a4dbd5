//! Findings as SARIF 2.1.0, from which GitHub annotates a pull request.

use std::{
    env, fs,
    ops::Range,
    path::{self, Component, Path, PathBuf},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use warpsafe::{Finding, FindingKind, SourceSite};

use super::one_line;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub shows no more places of one result.
const MOST_PLACES: usize = 100;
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
    let [short, full, help] = meaning(kind).map(|text| json!({ "text": text }));
    json!({ "id": kind.name(), "shortDescription": short, "fullDescription": full, "help": help })
}

/// In short, in full, and what to do.
fn meaning(kind: FindingKind) -> [&'static str; 3] {
    const RACE: &str = "Two accesses touch the same bytes, one of them writes, and nothing orders them. The result depends on timing.";
    match kind {
        FindingKind::SharedRace => [
            "Two threads race on shared memory.",
            RACE,
            "Put a `__syncthreads()` or a `__syncwarp()` between the accesses, or use an atomic.",
        ],
        FindingKind::GlobalRace => [
            "Two threads race on global memory.",
            RACE,
            "Write to another buffer, use two launches, or publish through an atomic with a `__threadfence()` on both sides.",
        ],
        FindingKind::BarrierDivergence => [
            "The threads of a block do not all reach the same barrier.",
            "Some threads wait at a barrier that others skip, so the block may hang or go on too soon.",
            "Move the barrier out of the branch or loop, and let idle threads skip only the work.",
        ],
        FindingKind::WarpMask => [
            "The lanes of a warp operation do not match its mask.",
            "A shuffle, a vote or a `__syncwarp` names lanes that do not make the call, or leaves out one that does.",
            "Name just the lanes that make the call. `__ballot_sync` finds them before they diverge.",
        ],
        FindingKind::OutOfBounds => [
            "An access lies outside its array.",
            "A thread reads or writes outside its buffer or array, or through a pointer that leads to none.",
            "Test the index against the length, or make the array larger.",
        ],
        FindingKind::Misaligned => [
            "An access is not aligned to its size.",
            "The address of a load, a store or an atomic is no multiple of its size, which crashes a GPU.",
            "Align the data, or use narrower accesses.",
        ],
        FindingKind::UninitRead => [
            "A value that nothing wrote is used.",
            "An uninitialised value decides a branch or an address, is printed, or reaches global memory.",
            "Write the memory or the variable on every path before it is read.",
        ],
        FindingKind::Deadlock => [
            "No thread can make progress.",
            "Every thread that has not ended waits at a barrier, or repeats a loop in which nothing changes.",
            "Wait only for what a thread that has started will do.",
        ],
        FindingKind::StreamRace => [
            "Nothing orders a copy, a memset, a free or the host against other work.",
            "The two touch the same bytes, one of them writes, and no stream, event or wait puts one before the other.",
            "Use one stream, have one stream wait for an event of the other, or wait on the host.",
        ],
        FindingKind::UseAfterFree => [
            "Memory is used after it was freed.",
            "A kernel, a call of CUDA's or the host uses an allocation that has been freed, or frees it again.",
            "Free the memory after its last use, and once.",
        ],
        FindingKind::ApiError => [
            "A call of CUDA's fails unnoticed.",
            "A call or a launch fails, and the program looks neither at its result nor at the last error.",
            "Mend the call, and check its result. After a launch, call `cudaGetLastError()`.",
        ],
        FindingKind::Leak => [
            "Memory is never freed.",
            "An allocation of CUDA's is still live when the program ends.",
            "Free it.",
        ],
        FindingKind::BankConflict => [
            "The lanes of a warp take turns at a bank of shared memory.",
            "Lanes touch different words of one bank, so the access takes several wavefronts.",
            "Give the lanes of a warp different banks, as by padding each row with one element.",
        ],
        FindingKind::Uncoalesced => [
            "The lanes of a warp touch more sectors of global memory than they need.",
            "Global memory is moved in sectors of 32 bytes, and the access uses only a part of those that it touches.",
            "Let neighbouring lanes touch neighbouring elements, from a multiple of 32 bytes.",
        ],
        _ => [
            "An assertion fails, or an operation has no result.",
            "A thread fails an assertion, traps, divides by zero or overflows its stack.",
            "Check the values that the thread has at that line.",
        ],
    }
}

fn result(kernel: &str, finding: &Finding, root: &Path) -> Value {
    let context = (!kernel.is_empty()).then(|| format!(" (in kernel `{kernel}`)"));
    let mut lines = vec![plain(&(finding.message.clone() + &context.unwrap_or_default()))];
    let labels = finding.labels.iter().cloned().chain(std::iter::repeat(String::new()));
    let sites = finding.sites.iter().map(Some).zip(labels).take(MOST_PLACES);
    let help = finding.help.iter().map(|it| (it.site.as_ref(), format!("help: {}", it.message)));
    let mut places = Vec::new();
    for (site, label) in sites.chain(help) {
        let (id, mut text) = (places.len(), plain(&label));
        if let Some(site) = site {
            places.push(json!({ "id": id, "physicalLocation": location(site, root) }));
            if !text.is_empty() {
                places[id]["message"] = json!({ "text": text });
            }
            // GitHub annotates only the first place, and shows another only if the text links to it.
            text.extend((id > 0).then(|| format!(", at [line {}]({id})", site.line)));
        }
        lines.extend((!text.is_empty()).then_some(text));
    }
    let related = places.split_off(places.len().min(1));
    json!({
        "ruleId": finding.kind.name(),
        "level": finding.severity,
        "message": { "text": lines.join("\n") },
        "locations": places,
        "relatedLocations": related,
    })
}

/// Even SARIF's plain text has `{0}` for a placeholder and `[text](target)` for a link.
fn plain(text: &str) -> String {
    one_line(&text.replace('\n', " ")).replace('{', "{{").replace('}', "}}").replace("](", "] (")
}

fn location(site: &SourceSite, root: &Path) -> Value {
    let (line, column) = (site.line.max(1), site.column.max(1) as usize);
    let Range { start, end } = site.columns().unwrap_or(column..column + 1);
    json!({
        "artifactLocation": { "uri": uri(Path::new(&site.file), root) },
        "region": { "startLine": line, "startColumn": start, "endLine": line, "endColumn": end },
    })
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
        let text = plain("`a[3]` [click](https://example.com) {0}\x1b");
        assert_eq!(text, "`a[3]` [click] (https://example.com) {{0}}\u{fffd}");
    }
}
