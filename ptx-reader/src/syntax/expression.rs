//! Constants, and expressions over integers.

use super::{
    MAX_NESTING, Parsed,
    lexer::{Lexer, Token},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Literal {
    Integer(u64),
    /// Its bits, which keep a NaN whole.
    Single(u32),
    Double(u64),
}

impl Literal {
    /// Its bits as an integer or a float of this many bytes.
    pub(crate) fn bits(self, is_float: bool, size: u32) -> u64 {
        match (self, is_float, size) {
            (Self::Integer(value), true, 4) => (value as i64 as f32).to_bits().into(),
            (Self::Integer(value), true, 8) => (value as i64 as f64).to_bits(),
            (Self::Single(bits), true, 8) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Double(bits), _, 4) => (f64::from_bits(bits) as f32).to_bits().into(),
            (Self::Single(bits), ..) => bits.into(),
            (Self::Integer(bits) | Self::Double(bits), ..) => bits,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_suffix(['U', 'u']).unwrap_or(text);
        let radix = |from: usize, radix| u64::from_str_radix(digits.get(from..)?, radix).ok();
        Some(match text.as_bytes() {
            [b'0', b'x' | b'X', ..] => Self::Integer(radix(2, 16)?),
            [b'0', b'b' | b'B', ..] => Self::Integer(radix(2, 2)?),
            [b'0', b'f' | b'F', ..] => Self::Single(radix(2, 16)?.try_into().ok()?),
            [b'0', b'd' | b'D', ..] => Self::Double(radix(2, 16)?),
            _ if text.contains(['.', 'e', 'E']) => {
                Self::Double(text.parse::<f64>().ok()?.to_bits())
            }
            [b'0', ..] => Self::Integer(radix(0, 8)?),
            _ => Self::Integer(radix(0, 10)?),
        })
    }
}

type Operator = fn(i64, i64) -> Option<i64>;

/// The operator that starts with a mark, and how tightly it binds, as in C.
fn operator(mark: char) -> Option<(u8, Operator)> {
    Some(match mark {
        '|' => (1, |a, b| Some(a | b)),
        '^' => (2, |a, b| Some(a ^ b)),
        '&' => (3, |a, b| Some(a & b)),
        '<' => (4, |a, b| a.checked_shl(b.try_into().ok()?)),
        '>' => (4, |a, b| a.checked_shr(b.try_into().ok()?)),
        '+' => (5, |a, b| Some(a.wrapping_add(b))),
        '-' => (5, |a, b| Some(a.wrapping_sub(b))),
        '*' => (6, |a, b| Some(a.wrapping_mul(b))),
        '/' => (6, i64::checked_div),
        '%' => (6, i64::checked_rem),
        _ => return None,
    })
}

impl Lexer<'_> {
    pub(super) fn literal(&mut self) -> Parsed<Literal> {
        self.expression(0, 0)
    }

    pub(super) fn integer(&mut self) -> Parsed<u64> {
        let literal = self.literal()?;
        self.whole(literal)
    }

    /// A bare number, as directives have them side by side.
    pub(super) fn count(&mut self) -> Parsed<u32> {
        let count = match self.token {
            Token::Number(text) if let Some(Literal::Integer(count)) = Literal::parse(text) => {
                count.try_into().ok()
            }
            _ => None,
        };
        let count = count.ok_or_else(|| self.expected("a whole number below 2^32"))?;
        self.advance();
        Ok(count)
    }

    /// What is added to a name, or 0.
    pub(super) fn displacement(&mut self) -> Parsed<u64> {
        if matches!(self.token, Token::Mark('+' | '-')) { self.integer() } else { Ok(0) }
    }

    fn whole(&self, literal: Literal) -> Parsed<u64> {
        match literal {
            Literal::Integer(value) => Ok(value),
            _ => Err(self.mistake("expected an integer, but found a float")),
        }
    }

    fn expression(&mut self, looser: u8, depth: usize) -> Parsed<Literal> {
        let mut value = self.factor(depth)?;
        while let Token::Mark(mark) = self.token
            && let Some((level, apply)) = operator(mark).filter(|it| it.0 > looser)
        {
            self.advance();
            if matches!(mark, '<' | '>') {
                self.expect(mark)?;
            }
            let right = self.expression(level, depth + 1)?;
            let result = apply(self.whole(value)? as i64, self.whole(right)? as i64);
            let result =
                result.ok_or_else(|| self.mistake("a constant expression has no value"))?;
            value = Literal::Integer(result as u64);
        }
        Ok(value)
    }

    fn factor(&mut self, depth: usize) -> Parsed<Literal> {
        if depth > MAX_NESTING {
            return Err(self.mistake(format!("an expression nests deeper than {MAX_NESTING}")));
        }
        let found = match self.token {
            Token::Number(text) => Literal::parse(text),
            Token::Word("WARP_SZ") => Some(Literal::Integer(32)),
            Token::Mark('(') => {
                self.advance();
                let value = self.expression(0, depth + 1)?;
                return self.expect(')').map(|()| value);
            }
            Token::Mark(mark @ ('+' | '-' | '~' | '!')) => {
                self.advance();
                return Ok(match (mark, self.factor(depth + 1)?) {
                    ('+', value) => value,
                    ('-', Literal::Single(bits)) => Literal::Single(bits ^ 1 << 31),
                    ('-', Literal::Double(bits)) => Literal::Double(bits ^ 1 << 63),
                    ('-', value) => Literal::Integer(self.whole(value)?.wrapping_neg()),
                    ('~', value) => Literal::Integer(!self.whole(value)?),
                    (_, value) => Literal::Integer((self.whole(value)? == 0).into()),
                });
            }
            _ => None,
        };
        let found = found.ok_or_else(|| self.expected("a number"))?;
        self.advance();
        Ok(found)
    }
}
