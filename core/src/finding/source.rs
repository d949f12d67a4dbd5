//! Finds source files, and the text of a site in them.

use std::{
    env,
    fs::{self, File},
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use super::{SourceSite, plain_text};

/// A larger file is not somebody's source.
const MOST_BYTES: u64 = 16 << 20;

pub(super) struct Source {
    pub(super) text: String,
    /// Whether it is C++ or PTX, where a site stands for a whole statement.
    foreign: bool,
}

/// The folders that a compiler's relative path may start from, likeliest first.
///
/// Cargo compiles in the workspace's root, which has the lock file, but runs a member's tests in
/// the member's folder.
fn roots() -> Vec<PathBuf> {
    let manifest = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
    let starts = [manifest, env::current_dir().ok(), env::current_exe().ok()];
    let mut roots: Vec<_> =
        starts.iter().flatten().flat_map(|start| start.ancestors()).map(Path::to_owned).collect();
    roots.sort_by_cached_key(|root| !root.join("Cargo.lock").is_file());
    roots
}

/// The plain text of a regular file of bounded size, whatever its encoding and its line endings.
fn read(path: &Path) -> Option<String> {
    // Opening a FIFO would wait. A file of `/proc` claims to be empty, and reading it may wait too.
    let len = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    if !(1..=MOST_BYTES).contains(&len) {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(len).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text).replace("\r\n", "\n");
    Some(plain_text(&text).into_owned())
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// The length of the name, with its indices, calls and fields, that `text` starts with.
fn operand_len(text: &str) -> usize {
    let mut depth = 0u32;
    for (at, c) in text.char_indices() {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' if depth > 0 => depth -= 1,
            _ if depth > 0 || c.is_alphanumeric() || c == '_' => {}
            '*' | '&' | '!' if at == 0 => {}
            '!' if text[at..].starts_with("!(") => {}
            '.' if !text[at..].starts_with("..") => {}
            ':' | '>' if text[at..].starts_with("::") || text[..at].ends_with(':') => {}
            '<' if text[..at].ends_with("::") => {
                return text[at..]
                    .find('(')
                    .map_or(at, |open| at + open + operand_len(&text[at + open..]));
            }
            _ => return at,
        }
    }
    text.len()
}

impl Source {
    /// The file of these sites, unless it is missing or has changed so that one points at nothing.
    pub(super) fn of(file: &str, sites: &[&SourceSite]) -> Option<Self> {
        roots().iter().map(|root| root.join(file)).find_map(|path| {
            let source = Self { text: read(&path)?, foreign: !file.ends_with(".rs") };
            sites.iter().all(|site| source.span(site, true).is_some()).then_some(source)
        })
    }

    /// Each line, without its ending, after the offset of its start.
    fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.text.split_inclusive('\n').scan(0, |next, line| {
            Some((std::mem::replace(next, *next + line.len()), line.trim_end()))
        })
    }

    fn line(&self, number: u32) -> Option<(usize, &str)> {
        self.lines().nth(number.checked_sub(1)? as usize)
    }

    /// The bytes to underline. A site has only a start, so the end is read off the text: that of
    /// an `operand`, or else of the condition that starts there.
    pub(super) fn span(&self, site: &SourceSite, operand: bool) -> Option<Range<usize>> {
        let (start, line) = self.line(site.line)?;
        let column = line.char_indices().nth(site.column.saturating_sub(1) as usize);
        // nvcc may count columns in bytes, or in the line after its macros are expanded.
        let column = column.map(|(at, _)| at).or(self.foreign.then_some(0))?;
        let (before, rest) = line.split_at(column.max(indent(line).len()));
        let in_condition = ["if ", "while ", "&& ", "|| "].iter().any(|end| before.ends_with(end));
        let len = match operand_len(rest) {
            _ if self.foreign => match rest.split("//").next().unwrap_or_default().trim_end() {
                "" => rest.len(),
                code => code.len(),
            },
            _ if site.column <= 1 => rest.len(),
            _ if in_condition && !operand => rest.find(" {").unwrap_or(rest.len()),
            0 => rest.find(char::is_whitespace).unwrap_or(rest.len()),
            len => len,
        };
        let start = start + before.len();
        (len > 0).then_some(start..start + len)
    }

    /// The line before a line's start and that line itself: the number of the first, and the bytes.
    pub(super) fn lines_around(&self, offset: usize) -> (usize, Range<usize>) {
        let above = self.lines().enumerate().take_while(|(_, line)| line.0 < offset).last();
        let (index, (start, _)) = above.unwrap_or_default();
        let rest = self.text[offset..].lines().next().unwrap_or_default();
        (index + 1, start..offset + rest.len())
    }

    /// The offset and indentation for a statement before this line, if one starts there.
    pub(super) fn before_statement(&self, number: u32) -> Option<(usize, String)> {
        let (mut start, line) = self.line(number)?;
        let above: Vec<_> = self.lines().take(number as usize - 1).collect();
        for &(offset, text) in above.iter().rev() {
            let code = text.split("//").next().unwrap_or_default().trim();
            if code.starts_with("#[") || code.starts_with("#pragma") {
                start = offset;
            } else if !code.is_empty() && !code.starts_with('#') {
                let starts = code.ends_with([';', '{', '}'])
                    && !line.trim_start().starts_with(['}', '.'])
                    && !line.trim_start().starts_with("else ")
                    && !line.contains("=>");
                return starts.then(|| (start, indent(line).into()));
            }
        }
        None
    }

    /// The offset and indentation for a last statement in the block that opens at this line.
    pub(super) fn end_of_block(&self, number: u32) -> Option<(usize, String)> {
        let outer = indent(self.line(number)?.1);
        let directive = |line: &str| self.foreign && line.trim_start().starts_with('#');
        let rest = self.lines().skip(number as usize);
        let mut rest = rest.filter(|line| !line.1.is_empty() && !directive(line.1));
        let inner = indent(rest.next()?.1);
        let (offset, line) = rest.find(|line| indent(line.1).len() <= outer.len())?;
        (inner.len() > outer.len() && line.trim_start().starts_with('}'))
            .then(|| (offset, inner.into()))
    }
}

impl SourceSite {
    /// The columns that a report underlines, in UTF-16 units from 1, if the file is at hand.
    #[doc(hidden)]
    pub fn columns(&self) -> Option<Range<usize>> {
        let source = Source::of(&self.file, &[self])?;
        let (span, (start, _)) = (source.span(self, true)?, source.line(self.line)?);
        let column = |end: usize| source.text[start..end].encode_utf16().count() + 1;
        Some(column(span.start)..column(span.end))
    }
}
