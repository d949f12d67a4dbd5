//! Keeps text from a kernel or a file from acting on a terminal.

use std::borrow::Cow;

use super::{Finding, SourceSite};

/// Whether a terminal or an editor may act on a character, or reorder the text around it.
fn is_active(c: char) -> bool {
    let reorders = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    reorders || c.is_control()
}

fn replace(text: &str, unwanted: impl Fn(char) -> bool + Copy) -> Cow<'_, str> {
    match text.contains(unwanted) {
        true => text.replace(unwanted, "\u{fffd}").into(),
        false => text.into(),
    }
}

/// The text with U+FFFD for each control character and each mark of direction, so that it is safe
/// to show. Line feeds and tabs stay.
///
/// ```
/// assert_eq!(warpsafe_core::plain_text("a\u{1b}[2J\tb\n"), "a\u{fffd}[2J\tb\n");
/// ```
#[doc(hidden)]
pub fn plain_text(text: &str) -> Cow<'_, str> {
    replace(text, |c| is_active(c) && !matches!(c, '\n' | '\t'))
}

/// Like [`plain_text`], for a name, which could forge a line of a report with a line feed.
pub(super) fn plain_line(text: &str) -> Cow<'_, str> {
    replace(text, is_active)
}

fn clean_site(site: &mut SourceSite) {
    site.file = plain_line(&site.file).into_owned();
    site.callers.iter_mut().for_each(clean_site);
}

impl Finding {
    /// A copy in which all the text that a report shows is plain.
    pub(super) fn plain(&self) -> Self {
        let mut plain = self.clone();
        let Self { message, sites, labels, last_barrier, notes, help, .. } = &mut plain;
        for line in labels.iter_mut().chain([message]) {
            *line = plain_line(line).into_owned();
        }
        for text in notes.iter_mut().chain(help.iter_mut().map(|help| &mut help.message)) {
            *text = plain_text(text).into_owned();
        }
        let placed = help.iter_mut().filter_map(|help| help.site.as_mut());
        sites.iter_mut().chain(last_barrier).chain(placed).for_each(clean_site);
        plain
    }
}
