//! The lines of Rust that instructions come from, which profilers and compute-sanitizer show.

use std::fmt::{self, Write};

use warpsafe_core::ir::SiteId;

use super::Emitter;

/// The files so far, and the last line that was named. It displays as the files' declarations.
#[derive(Default)]
pub(super) struct Lines<'a> {
    files: Vec<&'a str>,
    last: Option<(usize, u32, u32)>,
}

impl Emitter<'_> {
    /// Says where the next instructions come from.
    pub(super) fn locate(&mut self, site: SiteId) {
        let Some(site) = self.kernel.sites.get(site.0 as usize) else { return };
        let files = &mut self.lines.files;
        let file = files.iter().position(|&known| known == &*site.file).unwrap_or_else(|| {
            files.push(&site.file);
            files.len() - 1
        });
        let here = (file + 1, site.line, site.column);
        if self.lines.last.replace(here) != Some(here) {
            _ = writeln!(self.code, "\t.loc {} {} {}", here.0, here.1, here.2);
        }
    }
}

impl fmt::Display for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // PTX is ASCII, and its strings have no escapes.
        let plain = |c| match c {
            '\\' => '/',
            ' '..='~' if c != '"' => c,
            _ => '_',
        };
        (1..).zip(&self.files).try_for_each(|(number, file)| {
            writeln!(f, ".file {number} \"{}\"", String::from_iter(file.chars().map(plain)))
        })
    }
}
