//! A parser of numbers that was written as plain Rust for the host, and then only annotated.

use warpsafe::{Random, prelude::*};

use crate::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Value {
    Integer(i64),
    Real(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Mistake {
    Empty,
    Unexpected { byte: u8, at: usize },
    TooLarge,
}

#[derive(Clone, Copy, Element)]
struct Overflow;

#[device_fn]
impl From<Overflow> for Mistake {
    fn from(_: Overflow) -> Self {
        Mistake::TooLarge
    }
}

#[derive(Borrowing)]
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

#[device_fn]
impl<'a> Cursor<'a> {
    fn new(text: &'a [u8]) -> Self {
        Cursor { text, at: 0 }
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn eat(&mut self, wanted: &[u8]) -> Option<u8> {
        let byte = self.peek().filter(|byte| wanted.contains(byte))?;
        self.at += 1;
        Some(byte)
    }

    fn sign(&mut self) -> i64 {
        if self.eat(b"+-") == Some(b'-') { -1 } else { 1 }
    }

    fn digits(&mut self) -> Result<&'a [u8], Mistake> {
        let start = self.at;
        while let Some(b'0'..=b'9') = self.peek() {
            self.at += 1;
        }
        match &self.text[start..self.at] {
            [] => Err(self.mistake()),
            digits => Ok(digits),
        }
    }

    fn mistake(&self) -> Mistake {
        self.peek().map_or(Mistake::Empty, |byte| Mistake::Unexpected { byte, at: self.at })
    }
}

#[device_fn]
fn whole(digits: impl Iterator<Item = u8>, base: i64) -> Result<i64, Overflow> {
    let mut value = 0i64;
    for digit in digits {
        let digit = if digit.is_ascii_digit() {
            digit - b'0'
        } else {
            digit.to_ascii_lowercase() - b'a' + 10
        };
        value =
            value.checked_mul(base).and_then(|it| it.checked_add(digit.into())).ok_or(Overflow)?;
    }
    Ok(value)
}

#[device_fn]
fn parse(word: &[u8]) -> Result<Value, Mistake> {
    match word {
        b"inf" => return Ok(Value::Real(f64::INFINITY)),
        [b'0', b'x' | b'X', digits @ ..] if !digits.is_empty() => {
            if let Some(at) = digits.iter().position(|byte| !byte.is_ascii_hexdigit()) {
                return Err(Mistake::Unexpected { byte: digits[at], at: at + 2 });
            }
            return Ok(Value::Integer(whole(digits.iter().copied(), 16)?));
        }
        _ => {}
    }
    let mut cursor = Cursor::new(word);
    let (sign, front) = (cursor.sign(), cursor.digits()?);
    let back = cursor.eat(b".").map(|_| cursor.digits()).transpose()?;
    let exponent = match cursor.eat(b"eE") {
        Some(_) => Some(cursor.sign() * whole(cursor.digits()?.iter().copied(), 10)?),
        None => None,
    };
    if cursor.peek().is_some() {
        return Err(cursor.mistake());
    }
    let fraction = back.unwrap_or(&[]);
    let value = sign * whole(front.iter().chain(fraction).copied(), 10)?;
    if back.is_none() && exponent.is_none() {
        return Ok(Value::Integer(value));
    }
    let tens =
        i8::try_from(exponent.unwrap_or_default() - fraction.len() as i64).map_err(|_| Overflow)?;
    let scale = (0..tens.unsigned_abs()).fold(1.0, |scale, _| scale * 10.0);
    Ok(Value::Real(if tens < 0 { value as f64 / scale } else { value as f64 * scale }))
}

#[derive(Borrowing)]
struct Fields<'a>(Option<&'a [u8]>);

#[device_fn]
impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<Self::Item> {
        let rest = self.0.take()?;
        let end = rest.iter().position(|&byte| byte == b',');
        self.0 = end.map(|end| &rest[end + 1..]);
        Some(rest[..end.unwrap_or(rest.len())].trim_ascii())
    }
}

/// The first fields of a line of the text.
#[device_fn]
fn row(text: &[u8], line: usize) -> [Option<Result<Value, Mistake>>; 4] {
    let mut values = [None; 4];
    let line = text.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#")).nth(line);
    for (slot, field) in values.iter_mut().zip(Fields(line)) {
        *slot = Some(parse(field));
    }
    values
}

fn text_is_parsed_as_on_the_host<B: Backend>(device: &Subject<B>) -> warpsafe::Result<()> {
    let mut text =
        b"# a comment\n1, -2.5e3 ,0x1F,9z\ninf,,+7.,1e999\n9223372036854775808,0xg,1E-2\n".to_vec();
    let (mut random, alphabet) = (Random::new(5, 0), b"0123456789012345678901234+-.exf ,,,\n");
    text.extend((0..900).map(|_| alphabet[random.below(alphabet.len() as u32) as usize]));
    let first = [
        Ok(Value::Integer(1)),
        Ok(Value::Real(-2500.0)),
        Ok(Value::Integer(31)),
        Err(Mistake::Unexpected { byte: b'z', at: 1 }),
    ];
    assert_eq!(row(&text, 0), first.map(Some));

    let (bytes, lines) = (device.upload(&text)?, Vec::from_iter(0..40));
    super::agree(device, &lines, op!(|line| row(&bytes[..], line)), |line| row(&text, line));
    Ok(())
}

topic!(language::parser: text_is_parsed_as_on_the_host);
