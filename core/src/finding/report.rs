//! All that a launch has to say.

use std::{
    env, fmt,
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use annotate_snippets::Renderer;
use serde::{Serialize, Serializer};

use super::{Finding, place::point, render::render, unread::Unread};
use crate::ir::Language;

/// The findings of one launch. Cloning it is cheap.
///
/// `Display` and `Debug` give the text for people, with snippets of the source where that is at
/// hand. They cannot know where the text goes, so only [`print`](Self::print) adds colour.
#[derive(Clone)]
pub struct Report {
    contents: Arc<Contents>,
    complete: bool,
    unread: Option<Arc<Unread>>,
    /// Whether being some call's error counts as being read.
    is_late: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct Contents {
    pub(super) kernel: String,
    pub(super) findings: Vec<Finding>,
    replay: Option<Replay>,
}

/// What decides a simulated launch, beside its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The blocks along x, y and z.
    pub grid: [u32; 3],
    /// The threads of a block along x, y and z.
    pub block: [u32; 3],
    /// The environment variables, with their values, that give the same report again. For a CUDA
    /// kernel they are the simulator's options, by names such as `seed`.
    pub environment: Vec<(String, String)>,
    /// The words in which the launch, and a statement that a fix adds, are written.
    #[serde(skip)]
    pub language: Language,
}

impl Replay {
    /// A launch and its settings.
    pub fn new(grid: [u32; 3], block: [u32; 3], environment: Vec<(String, String)>) -> Self {
        Self { grid, block, environment, language: Language::Rust }
    }

    /// The same for a kernel in this language.
    #[doc(hidden)]
    #[must_use]
    pub fn in_language(self, language: Language) -> Self {
        Self { language, ..self }
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (grid, block) = (point(self.grid, 1), point(self.block, 1));
        if self.language == Language::Cuda {
            let dim3 = |size: &str| if size.starts_with('(') { "dim3" } else { "" };
            write!(f, "the launch was `<<<{}{grid}, {}{block}>>>`", dim3(&grid), dim3(&block))?;
            return self.environment.iter().enumerate().try_for_each(|(n, (name, value))| {
                write!(f, "{} {name}: {value}", if n == 0 { ';' } else { ',' })
            });
        }
        write!(f, "the launch was `Grid::new({grid}, {block})`; replay it with")?;
        self.environment.iter().enumerate().try_for_each(|(n, (name, value))| {
            write!(f, "{}{name}={value}", if n == 0 { '\n' } else { ' ' })
        })
    }
}

impl Contents {
    /// The kernel, and the kind and sites of each finding.
    pub(super) fn places(&self) -> String {
        let places: Vec<_> = self.findings.iter().map(|f| (f.kind, f.severity, &f.sites)).collect();
        format!("{} {places:?}", self.kernel)
    }

    fn render(&self, renderer: &Renderer) -> String {
        render(renderer, &self.kernel, &self.findings, self.replay.as_ref())
    }

    /// Writes to the stream itself, which the test harness does not capture.
    pub(super) fn print(&self, postscript: &str) {
        let unset = |name| env::var_os(name).is_none_or(|value| value.is_empty());
        let dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
        let colour = io::stderr().is_terminal() && unset("NO_COLOR") && !dumb;
        let text = self.render(&if colour { Renderer::styled() } else { Renderer::plain() });
        // With standard error closed, there is nobody to tell.
        _ = io::stderr().write_all(format!("\n{text}\n{postscript}\n").as_bytes());
    }
}

impl Report {
    /// The findings of a launch in which some thread did not run to its end.
    pub fn new(kernel: &str, findings: Vec<Finding>) -> Self {
        let contents = Contents { kernel: kernel.into(), findings, replay: None };
        Self { contents: Arc::new(contents), complete: false, unread: None, is_late: false }
    }

    /// Says that every thread ran to its end, so that the launch's outputs may be read.
    #[must_use]
    pub fn completed(self) -> Self {
        Self { complete: true, ..self }
    }

    /// Says how to get the same report again.
    #[must_use]
    pub fn with_replay(mut self, replay: Replay) -> Self {
        Arc::make_mut(&mut self.contents).replay = Some(replay);
        self
    }

    /// Has the report printed, with a line of `postscript`, if nothing reads its findings or its
    /// text before its last clone is dropped or the process ends. A process prints the same
    /// findings once.
    #[doc(hidden)]
    #[must_use]
    pub fn printed_if_ignored(self, postscript: &str) -> Self {
        Self { unread: Some(Unread::new(self.contents.clone(), postscript, false)), ..self }
    }

    /// For a fault that its launch did not give: fails the process unless a later call does.
    pub(crate) fn late(self) -> Self {
        let postscript = "note: no call returned this error, so the process will exit with code 101; `device.synchronize()?` would have returned it";
        let unread = Some(Unread::new(self.contents.clone(), postscript, true));
        Self { is_late: true, unread, ..self }
    }

    /// Whether it is [late](Self::late), and no call has returned it.
    pub(crate) fn is_due(&self) -> bool {
        self.unread.as_ref().is_some_and(|unread| unread.is_due())
    }

    /// Counts it as returned, and says whether it was still due.
    pub(crate) fn dismiss(&self) -> bool {
        self.unread.as_ref().is_some_and(|unread| unread.dismiss())
    }

    pub(crate) fn is_only_copy(&self) -> bool {
        self.unread.as_ref().is_some_and(|unread| Arc::strong_count(unread) == 1)
    }

    pub(crate) fn places(&self) -> String {
        self.contents.places()
    }

    pub(crate) fn says_the_same(&self, other: &Self) -> bool {
        (self.kernel(), &self.contents.findings) == (other.kernel(), &other.contents.findings)
    }

    /// The report of so many launches that each gave this one.
    pub(crate) fn repeated(mut self, launches: u64) -> Self {
        Arc::make_mut(&mut self.contents).findings.iter_mut().for_each(|it| it.count *= launches);
        self
    }

    /// Notes that a call returns it.
    pub(crate) fn returned(self) -> Self {
        if self.is_late {
            self.read();
        }
        self
    }

    /// Whether every thread ran to its end, as it does despite a race.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.contents.kernel
    }

    /// The findings, errors first.
    pub fn findings(&self) -> &[Finding] {
        &self.read().findings
    }

    /// How to get the same report again, if it is the simulator's.
    pub fn replay(&self) -> Option<&Replay> {
        self.contents.replay.as_ref()
    }

    /// Writes the text to standard error: in colour if that is a terminal and `NO_COLOR` is not set.
    pub fn print(&self) {
        self.read().print("");
    }

    fn read(&self) -> &Contents {
        self.dismiss();
        &self.contents
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.read().serialize(serializer)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.read().render(&Renderer::plain()))
    }
}

/// `unwrap` and a `main` that returns an error print this, so it is the text for people.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}
