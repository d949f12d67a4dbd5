//! The text that kernels print.

use warpsafe_core::plain_text;

/// The most text that a run keeps, and that a simulator holds until it is taken.
const MOST_BYTES: usize = 1 << 24;

const CUT: &str = "\n[the output was cut off at 16 MiB]\n";

/// What the blocks of one run have printed.
#[derive(Default)]
pub(crate) struct Output {
    /// Each with its block, in the order of printing.
    pieces: Vec<(u32, String)>,
    bytes: usize,
}

impl Output {
    /// Calls `text` unless there is too much already.
    pub(crate) fn add(&mut self, block: u32, text: impl FnOnce() -> String) {
        if self.bytes > MOST_BYTES {
            return;
        }
        let text = text();
        self.bytes += text.len();
        match self.pieces.last_mut() {
            Some((last, piece)) if *last == block => piece.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.pieces.push((block, text)),
        }
    }

    /// Takes in the text of other blocks. Each host thread runs its blocks in ascending order, so
    /// what stays does not depend on how they were spread.
    pub(crate) fn merge(&mut self, other: Self) {
        self.pieces.extend(other.pieces);
    }

    /// Adds the text to `all`, block by block.
    pub(crate) fn append_to(mut self, all: &mut String) {
        self.pieces.sort_by_key(|&(block, _)| block);
        for (_, piece) in self.pieces {
            if all.len() > MOST_BYTES {
                return;
            }
            all.push_str(&plain_text(&piece));
            if all.len() > MOST_BYTES {
                all.truncate(all.floor_char_boundary(MOST_BYTES));
                all.push_str(CUT);
            }
        }
    }
}
