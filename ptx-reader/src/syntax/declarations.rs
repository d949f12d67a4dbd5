//! Declarations of registers, parameters and memory.

use warpsafe_core::ir::Type;

use super::{
    Parsed,
    lexer::{Lexer, Token},
};

/// One of PTX's state spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Register,
    Parameter,
    Local,
    Shared,
    Constant,
    Global,
}

impl Space {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            "local" => Self::Local,
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "const" => Self::Constant,
            "global" => Self::Global,
            _ => return None,
        })
    }
}

/// One of PTX's types, as the IR holds it. Bits, and floats that the IR lacks, are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar(pub(crate) Type);

impl Scalar {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(Self(match name {
            "pred" => Type::Bool,
            "b8" | "u8" => Type::U8,
            "b16" | "u16" | "f16" | "bf16" => Type::U16,
            "b32" | "u32" | "f16x2" | "bf16x2" => Type::U32,
            "b64" | "u64" => Type::U64,
            "s8" => Type::I8,
            "s16" => Type::I16,
            "s32" => Type::I32,
            "s64" => Type::I64,
            "f32" => Type::F32,
            "f64" => Type::F64,
            _ => return None,
        }))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) space: Space,
    pub(crate) ty: Type,
    pub(crate) align: u64,
    /// It is 0 for an array of no stated size.
    pub(crate) bytes: u64,
    pub(crate) is_array: bool,
    /// Whether its type is one like `.b32`, which may hold an integer or a float.
    pub(crate) is_bits: bool,
    /// The `N` of `name<N>`, which declares that many registers.
    pub(crate) family: Option<u32>,
}

impl Declaration {
    /// An array of bytes.
    pub(crate) fn bytes(name: &str, space: Space, bytes: u64) -> Self {
        Self {
            name: name.into(),
            space,
            ty: Type::U8,
            align: 16,
            bytes,
            is_array: true,
            is_bits: true,
            family: None,
        }
    }
}

/// What the names of one declaration share.
#[derive(Clone, Copy)]
pub(super) struct Head {
    space: Space,
    ty: Type,
    align: u64,
    lanes: u64,
    is_bits: bool,
}

impl Lexer<'_> {
    /// From the state space up to the first name.
    pub(super) fn head(&mut self) -> Parsed<Head> {
        let space = match self.token {
            Token::Directive(name) => Space::named(name),
            _ => None,
        };
        let space = space.ok_or_else(|| self.expected("a declaration"))?;
        self.advance();
        let (mut ty, mut align, mut lanes, mut is_pointer) = (None, 1, 1, false);
        let mut is_bits = false;
        while let Token::Directive(name) = self.token {
            let unknown = self.mistake(format!("`.{name:.60}` is not supported in a declaration"));
            self.advance();
            match name {
                // After `.ptr`, these describe what it points to.
                "align" if is_pointer => drop(self.count()?),
                _ if is_pointer && Space::named(name).is_some() => {}
                "ptr" => is_pointer = true,
                "align" => align = self.count()?.into(),
                "v2" if space != Space::Register => lanes = 2,
                "v4" if space != Space::Register => lanes = 4,
                "attribute" => while !matches!(self.advance(), Token::Mark(')') | Token::End) {},
                _ => {
                    (ty, is_bits) =
                        (Some(Scalar::named(name).ok_or(unknown)?.0), name.starts_with('b'))
                }
            }
        }
        let ty = ty.ok_or_else(|| self.expected("a type"))?;
        Ok(Head { space, ty, align: align.max(lanes * u64::from(ty.size())), lanes, is_bits })
    }

    /// One name, with its sizes.
    pub(super) fn declaration(&mut self, head: Head) -> Parsed<Declaration> {
        const MAX_BYTES: u64 = 1 << 38;
        let Head { space, ty, align, lanes, is_bits } = head;
        let (name, mut family) = (self.word()?.to_owned(), None);
        if self.eat('<') {
            family = Some(self.count()?);
            self.expect('>')?;
        }
        let (mut bytes, mut is_array) = (lanes * u64::from(ty.size()), lanes > 1);
        while self.eat('[') {
            let len = if self.token == Token::Mark(']') { 0 } else { self.integer()? };
            (bytes, is_array) = (bytes.saturating_mul(len), true);
            self.expect(']')?;
        }
        if bytes > MAX_BYTES {
            return Err(self.mistake(format!("`{name:.60}` has more than 2^38 bytes")));
        }
        Ok(Declaration { name, space, ty, align, bytes, is_array, is_bits, family })
    }

    /// A list of parameters in parentheses, if one is next.
    pub(super) fn parameters(&mut self) -> Parsed<Vec<Declaration>> {
        /// What a kernel's parameters may take in all.
        const MAX_BYTES: u64 = 32_764;
        if !self.eat('(') {
            return Ok(Vec::new());
        }
        let all = self.list(')', |lexer| lexer.head().and_then(|head| lexer.declaration(head)))?;
        match all.iter().try_fold(0, |end: u64, it| {
            Some(end.next_multiple_of(it.align) + it.bytes).filter(|&end| end <= MAX_BYTES)
        }) {
            Some(_) => Ok(all),
            None => Err(self.mistake(format!("the parameters take more than {MAX_BYTES} bytes"))),
        }
    }
}
