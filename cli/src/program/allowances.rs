//! The file of findings that a run accepts.

use std::{
    fs,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use warpsafe::FindingKind::{self, ApiError, GlobalRace, Leak, SharedRace, StreamRace, UninitRead};
use warpsafe_cuda_runtime::Allowance;

/// The kinds after which a program goes on as it would on a GPU.
const KINDS: [FindingKind; 6] = [SharedRace, GlobalRace, StreamRace, UninitRead, ApiError, Leak];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    allow: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    kind: String,
    kernel: Option<String>,
    file: Option<PathBuf>,
    line: Option<NonZeroU32>,
    reason: String,
}

pub(super) fn read(path: &Path) -> Result<Vec<Allowance>> {
    let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
    let File { allow } = toml::from_str(text.trim_start_matches('\u{feff}'))?;
    let rules = allow.into_iter().map(|Entry { kind, kernel, file, line, reason }| {
        let kinds = || {
            format!(
                "`{kind}` cannot be allowed, but only {}",
                KINDS.map(FindingKind::name).join(", ")
            )
        };
        let kind = KINDS.into_iter().find(|it| it.name() == kind).with_context(kinds)?;
        ensure!(!reason.trim().is_empty(), "an allowance of `{}` needs a reason", kind.name());
        let place = match (file, line) {
            // A path that does not lead from this file to another is the end of one that reports show.
            (Some(file), Some(line)) if file.file_name().is_some() => {
                Some((path.with_file_name(&file).canonicalize().unwrap_or(file), line.get()))
            }
            (None, None) if kernel.is_some() => None,
            _ => bail!("the allowance for \"{reason}\" needs a `kernel`, or a `file` and a `line`"),
        };
        Ok(Allowance { kind, kernel, place, reason })
    });
    rules.collect()
}
