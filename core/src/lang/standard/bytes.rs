//! Bytes as ASCII text.

use crate::{device_fn, lang::sequence::Sequence};

#[device_fn(std)]
impl u8 {
    fn is_ascii(self) -> bool {
        self < 128
    }

    fn is_ascii_digit(self) -> bool {
        self - b'0' < 10
    }

    fn is_ascii_hexdigit(self) -> bool {
        self.is_ascii_digit() | ((self | 32) - b'a' < 6)
    }

    fn is_ascii_lowercase(self) -> bool {
        self - b'a' < 26
    }

    fn is_ascii_uppercase(self) -> bool {
        self - b'A' < 26
    }

    fn is_ascii_alphabetic(self) -> bool {
        (self | 32).is_ascii_lowercase()
    }

    fn is_ascii_alphanumeric(self) -> bool {
        self.is_ascii_alphabetic() | self.is_ascii_digit()
    }

    fn is_ascii_graphic(self) -> bool {
        matches!(self, b'!'..=b'~')
    }

    fn is_ascii_punctuation(self) -> bool {
        self.is_ascii_graphic() & !self.is_ascii_alphanumeric()
    }

    fn is_ascii_whitespace(self) -> bool {
        matches!(self, b' ' | b'\t' | b'\n' | b'\x0c' | b'\r')
    }

    fn to_ascii_lowercase(self) -> u8 {
        self | ((self.is_ascii_uppercase() as u8) << 5)
    }

    fn to_ascii_uppercase(self) -> u8 {
        self ^ ((self.is_ascii_lowercase() as u8) << 5)
    }

    fn eq_ignore_ascii_case(self, other: &u8) -> bool {
        self.to_ascii_lowercase() == other.to_ascii_lowercase()
    }
}

#[device_fn(std)]
impl<S: Sequence<Item = u8>> S {
    fn trim_ascii_start(&self) -> &[u8] {
        &self[self.iter().take_while(|byte| byte.is_ascii_whitespace()).count()..]
    }

    fn trim_ascii_end(&self) -> &[u8] {
        &self[..self.iter().rposition(|byte| !byte.is_ascii_whitespace()).map_or(0, |at| at + 1)]
    }

    fn trim_ascii(&self) -> &[u8] {
        self.trim_ascii_start().trim_ascii_end()
    }
}
