//! All that the command writes. Every byte passes through [`plain`].

mod findings;
mod list;
mod progress;
mod sarif;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
pub(crate) use findings::{Findings, Launched, counted};
pub(crate) use list::list;
pub(crate) use progress::{DELAY, Progress, TEMPLATE};

/// Text whose only control characters are line feeds and tabs.
fn plain(text: &str) -> String {
    warpsafe::plain_text(&text.replace("\r\n", "\n")).into_owned()
}

/// A name or a message, which could forge a line of the output with a line feed.
pub(crate) fn one_line(text: &str) -> String {
    plain(text).replace(['\n', '\t'], "\u{fffd}")
}

/// Writes to standard output. A reader that has gone, as `head` does, wants no more.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(plain(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Writes a line to standard error. With that closed, there is nobody to tell.
pub(crate) fn tell(text: &str) {
    _ = writeln!(io::stderr(), "{}", plain(text));
}
