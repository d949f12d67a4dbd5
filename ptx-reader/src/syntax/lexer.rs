//! Cuts PTX into tokens.

use std::fmt;

use super::{Mistake, Parsed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name, or an opcode with its modifiers.
    Word(&'a str),
    /// Without its dot.
    Directive(&'a str),
    Number(&'a str),
    /// Without its quotes, and with its escapes as they are.
    Text(&'a str),
    Mark(char),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Number(text) => write!(f, "`{text:.60}`"),
            Self::Directive(text) => write!(f, "`.{text:.60}`"),
            Self::Text(_) => f.write_str("a string"),
            Self::Mark(mark) => write!(f, "`{}`", mark.escape_default()),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

/// A place in the text, at a token.
#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    pub(super) token: Token<'a>,
    /// Where the token starts, and its line.
    pub(super) start: usize,
    pub(super) line: u32,
    end: usize,
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Lexer<'a> {
    /// At the first token from byte `start`, which is on `line`.
    pub(super) fn new(text: &'a str, start: usize, line: u32) -> Self {
        let mut lexer = Self { text, token: Token::End, start, line, end: start };
        lexer.advance();
        lexer
    }

    /// Gives the token, and moves to the next.
    pub(super) fn advance(&mut self) -> Token<'a> {
        self.skip_blanks();
        let (rest, token) = (&self.text[self.end..], self.token);
        let bytes = rest.as_bytes();
        let name_end = |dots: bool| {
            let mut end = 1;
            loop {
                match bytes[end..] {
                    [byte, ..] if is_name(byte) || dots && byte == b'.' => end += 1,
                    [b':', b':', ..] => end += 2,
                    _ => return end,
                }
            }
        };
        let len;
        (len, self.token) = match *bytes {
            [] => (0, Token::End),
            [b'.', next, ..] if is_name(next) => {
                let end = name_end(false);
                (end, Token::Directive(&rest[1..end]))
            }
            [b'0'..=b'9', ..] => {
                let end = number_end(bytes);
                (end, Token::Number(&rest[..end]))
            }
            [first, ..] if is_name(first) || first == b'%' => {
                let end = name_end(true);
                (
                    end,
                    if &rest[..end] == "%" { Token::Mark('%') } else { Token::Word(&rest[..end]) },
                )
            }
            [b'"', ..] if let Some(end) = closing_quote(bytes) => {
                (end + 1, Token::Text(&rest[1..end]))
            }
            _ => rest.chars().next().map_or((0, Token::End), |c| (c.len_utf8(), Token::Mark(c))),
        };
        (self.start, self.end) = (self.end, self.end + len);
        token
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest = &self.text[self.end..];
            let len = match rest.as_bytes() {
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |at| at + 4),
                // nvcc ends its text with a zero.
                [byte, ..] if byte.is_ascii_whitespace() || *byte == 0 => 1,
                _ => return,
            };
            self.line += rest[..len].bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.end += len;
        }
    }

    pub(super) fn peek(&self) -> Token<'a> {
        let mut ahead = self.clone();
        ahead.advance();
        ahead.token
    }

    /// Moves past the mark, if it is next.
    pub(super) fn eat(&mut self, mark: char) -> bool {
        let found = self.token == Token::Mark(mark);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, mark: char) -> Parsed {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    pub(super) fn word(&mut self) -> Parsed<&'a str> {
        let Token::Word(word) = self.token else { return Err(self.expected("a name")) };
        self.advance();
        Ok(word)
    }

    /// Moves past the next `;`.
    pub(super) fn skip_statement(&mut self) -> Parsed {
        while !matches!(self.token, Token::Mark(';') | Token::End) {
            self.advance();
        }
        self.expect(';')
    }

    /// Moves past a `{` and its `}`, and shows `visit` each token between.
    pub(super) fn skip_braces(&mut self, mut visit: impl FnMut(&Self)) -> Parsed {
        self.expect('{')?;
        let mut depth = 1usize;
        while depth > 0 {
            visit(self);
            match self.token {
                Token::Mark('{') => depth += 1,
                Token::Mark('}') => depth -= 1,
                Token::End => return Err(self.expected("`}`")),
                _ => {}
            }
            self.advance();
        }
        Ok(())
    }

    /// Items between commas, up to the mark that closes them.
    pub(super) fn list<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn expected(&self, what: &str) -> Mistake {
        self.mistake(format!("expected {what}, but found {}", self.token))
    }

    pub(super) fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { line: self.line, message: message.into() }
    }
}

fn number_end(bytes: &[u8]) -> usize {
    let is_decimal = !matches!(bytes.get(1), Some(b'x' | b'X' | b'f' | b'F' | b'd' | b'D'));
    let continues = |&at: &usize| match bytes[at] {
        b'+' | b'-' => is_decimal && matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.',
    };
    (1..bytes.len()).find(|at| !continues(at)).unwrap_or(bytes.len())
}

/// A string is short and on one line, so that a stray quote costs little.
fn closing_quote(bytes: &[u8]) -> Option<usize> {
    const LONGEST: usize = 8192;
    let mut at = 1;
    while at < LONGEST {
        match bytes.get(at)? {
            b'"' => return Some(at),
            b'\n' => return None,
            b'\\' if matches!(bytes.get(at + 1), Some(b'"' | b'\\')) => at += 2,
            _ => at += 1,
        }
    }
    None
}
