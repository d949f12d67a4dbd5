//! A TOML file that names buffers once and runs several launches on them.

mod format;
mod resolve;

use std::{
    ffi::OsString,
    fs::File,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};

use crate::{
    flags::Settings,
    job::Origin,
    limits::{PLAN_BYTES, PLAN_LAUNCHES},
    source::Source,
};

/// The starts of the flags that a plan may give nvcc. Others could make it run any program.
const NVCC_FLAGS: [&str; 13] = [
    "-D",
    "-U",
    "-I",
    "-O",
    "-std=",
    "-arch=",
    "-fmad=",
    "-ftz=",
    "-prec-div=",
    "-prec-sqrt=",
    "--use_fast_math",
    "--expt-relaxed-constexpr",
    "--extended-lambda",
];

pub(crate) struct Plan {
    file: format::File,
    lines: Lines,
    /// What its paths are relative to.
    folder: PathBuf,
}

/// Turns an offset in a file into a line.
struct Lines {
    file: String,
    breaks: Vec<usize>,
}

impl Lines {
    fn origin(&self, span: Range<usize>) -> Origin {
        let line = self.breaks.partition_point(|&at| at < span.start) + 1;
        Origin(Some(format!("{}:{line}", self.file)))
    }
}

impl Plan {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let (name, mut bytes) = (path.display(), Vec::new());
        let read = |file: File| file.take(PLAN_BYTES + 1).read_to_end(&mut bytes);
        let size =
            File::open(path).and_then(read).with_context(|| format!("cannot read {name}"))?;
        ensure!(size as u64 <= PLAN_BYTES, "{name}: a plan has at most {} MiB", PLAN_BYTES >> 20);
        Self::parse(path, &String::from_utf8_lossy(&bytes))
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let breaks = text.match_indices('\n').map(|(at, _)| at).collect();
        let lines = Lines { file: path.display().to_string(), breaks };
        let file: format::File = toml::from_str(text).or_else(|error| {
            lines
                .origin(error.span().unwrap_or_default())
                .blame(Err(anyhow!("{}", error.message())))
        })?;
        let repeats = file.launch.iter().map(|it| it.get_ref().repeat.map_or(1, u32::from));
        let launches: u64 = repeats.map(u64::from).sum();
        ensure!(launches > 0, "{}: the plan has no `[[launch]]`", lines.file);
        ensure!(
            launches <= PLAN_LAUNCHES,
            "{}: the plan has {launches} launches, but the limit is {PLAN_LAUNCHES}",
            lines.file
        );
        Ok(Self { file, lines, folder: path.parent().unwrap_or(Path::new("")).into() })
    }

    pub(crate) fn settings(&self) -> Settings {
        let format::File { resident_blocks, schedules, seed, step_limit, deny_warnings, .. } =
            self.file;
        Settings { resident_blocks, schedules, seed, step_limit, deny_warnings, speed: false }
    }

    /// Opens the plan's source, with the flags of the command line after its own.
    pub(crate) fn source(&self, more_flags: &[OsString], with_debug: bool) -> Result<Source> {
        let flags = self.file.nvcc_flags.iter();
        let flags =
            flags.map(|it| self.lines.origin(it.span()).blame(self.nvcc_flag(it.get_ref())));
        let flags = flags.chain(more_flags.iter().cloned().map(Ok)).collect::<Result<Vec<_>>>()?;
        let kernels = self.file.launch.iter().filter_map(|it| it.get_ref().kernel.as_deref());
        Source::open(
            &self.folder.join(&self.file.source),
            &Vec::from_iter(kernels),
            &flags,
            with_debug,
        )
    }

    fn nvcc_flag(&self, flag: &str) -> Result<OsString> {
        let fits = |start: &&str| match start.starts_with("--") {
            true => flag == *start,
            // Without its value, a flag would take the next one for it.
            false => flag.starts_with(start) && flag != *start,
        };
        ensure!(
            NVCC_FLAGS.iter().any(fits),
            "a plan may give nvcc only {}, each with its value attached; put `{flag}` after `--` \
             on the command line",
            NVCC_FLAGS.join(" ")
        );
        let (flag, more) = match flag.strip_prefix("-I") {
            Some(folder) => (format!("-I{}", self.folder.join(folder).display()), " @"),
            None => (flag.to_owned(), ""),
        };
        // nvcc hands its flags to a shell.
        let is_inert = |c: char| c.is_alphanumeric() || "_-+=./:".contains(c) || more.contains(c);
        let active = flag.chars().find(|&c| !is_inert(c));
        active.map_or(Ok(flag.as_str().into()), |c| {
            Err(anyhow!("a flag in a plan cannot hold {c:?}, as `{flag}` does"))
        })
    }
}
