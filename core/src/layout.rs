//! The description of an element's bytes, which is all that the tracer knows of a type.

use std::ptr;

use parking_lot::Mutex;

use crate::ir::{Type, eval};

/// Where the numbers of a type lie in its bytes on a device.
///
/// That is where they lie on the host, unless the type has an enum, whose layout Rust keeps to itself.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) shape: Shape,
    /// Whether a float of any width is among its numbers.
    pub has_floats: bool,
    /// Which float of 16 bits it is, if any. A register holds one as a `U16`.
    pub(crate) narrow: Option<Narrow>,
    /// Whether it differs from the host's, so that a transfer converts each element.
    pub(crate) has_enums: bool,
    /// Whether it has a [`Shape::Parameter`], so that its size and offsets are not known yet.
    pub(crate) is_generic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Scalar(Type),
    Atomic(Type),
    Record(&'static [Field]),
    Array(&'static Layout, usize),
    /// A record for each variant, all at the start, and the offset of the byte that says which holds.
    /// Its numbers are the words that cover its bytes, so a copy never looks inside.
    Enum(&'static [Field], usize),
    /// The type argument of this number, in a precompiled kernel.
    Parameter(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Narrow {
    F16,
    Bf16,
}

/// A field's name, offset and layout.
#[derive(Debug, PartialEq, Eq)]
pub struct Field(pub &'static str, pub usize, pub &'static Layout);

impl Layout {
    /// The layout of the struct or tuple `T`, whose fields have been [placed](Self::placed).
    pub const fn record<T>(fields: &'static [Field]) -> Self {
        match Self::packed(fields) {
            packed if packed.has_enums => packed,
            packed => Self { size: size_of::<T>(), align: align_of::<T>(), ..packed },
        }
    }

    /// A record with padding only at its end, which is as large as rustc makes one.
    pub const fn packed(fields: &'static [Field]) -> Self {
        let mut all = Self { size: 0, shape: Shape::Record(fields), ..Self::scalar(Type::U8) };
        let mut rest = fields;
        while let [Field(_, _, field), others @ ..] = rest {
            all.size += field.size;
            all.align = if field.align > all.align { field.align } else { all.align };
            all.has_floats |= field.has_floats;
            all.has_enums |= field.has_enums;
            all.is_generic |= field.is_generic;
            rest = others;
        }
        Self { size: all.size.next_multiple_of(all.align), ..all }
    }

    /// The fields with their offsets on a device. They keep the host's unless there is an enum among
    /// them, or they are those of a `variant`.
    pub const fn placed<const N: usize>(mut fields: [Field; N], variant: bool) -> [Field; N] {
        let (mut moves, mut i) = (variant, 0);
        while i < N {
            (moves, i) = (moves | fields[i].2.has_enums, i + 1);
        }
        if moves {
            pack(&mut fields);
        }
        fields
    }

    /// An enum of [packed](Self::packed) variants. Its tag follows the last field of any.
    pub const fn enumeration(variants: &'static [Field]) -> Self {
        let (all, mut tag, mut rest) = (Self::packed(variants), 0, variants);
        while let [Field(_, _, variant), others @ ..] = rest {
            let mut fields = variant.fields();
            while let [Field(_, offset, field), later @ ..] = fields {
                tag = if *offset + field.size > tag { *offset + field.size } else { tag };
                fields = later;
            }
            rest = others;
        }
        let size = (tag + 1).next_multiple_of(all.align);
        Self { size, shape: Shape::Enum(variants, tag), has_enums: true, ..all }
    }

    /// The fields of a record, or the variants of an enum.
    pub const fn fields(&self) -> &'static [Field] {
        match self.shape {
            Shape::Record(fields) | Shape::Enum(fields, _) => fields,
            _ => &[],
        }
    }

    /// The offset of an enum's tag.
    pub const fn tag(&self) -> usize {
        if let Shape::Enum(_, tag) = self.shape { tag } else { 0 }
    }

    /// The type of the words that cover an enum.
    pub(crate) fn word(&self) -> Type {
        match self.align {
            1 => Type::U8,
            2 => Type::U16,
            _ => Type::U32,
        }
    }

    pub(crate) const fn scalar(ty: Type) -> Self {
        let (size, shape, has_floats) = (ty.size() as usize, Shape::Scalar(ty), ty.is_float());
        Self {
            size,
            align: size,
            shape,
            has_floats,
            narrow: None,
            has_enums: false,
            is_generic: false,
        }
    }

    pub(crate) const fn array(item: &'static Self, len: usize) -> Self {
        Self { size: item.size * len, shape: Shape::Array(item, len), narrow: None, ..*item }
    }

    /// This layout with `types` in place of its parameters.
    #[inline]
    pub(crate) fn with(&'static self, types: &[&'static Self]) -> &'static Self {
        if self.is_generic { self.substituted(types) } else { self }
    }

    fn substituted(&'static self, types: &[&'static Self]) -> &'static Self {
        type Made = (&'static Layout, Vec<&'static Layout>, &'static Layout);
        /// At most one for each type in the program's code.
        static MADE: Mutex<Vec<Made>> = Mutex::new(Vec::new());
        if let Shape::Parameter(number) = self.shape {
            return types.get(number).copied().unwrap_or(self);
        }
        if let Some(made) = MADE.lock().iter().find(|it| ptr::eq(it.0, self) && it.1 == types) {
            return made.2;
        }
        let with_types = |fields: &[Field]| {
            Vec::from_iter(fields.iter().map(|it| Field(it.0, 0, it.2.with(types)))).leak()
        };
        let made = Box::leak(Box::new(match self.shape {
            Shape::Array(item, len) => Self::array(item.with(types), len),
            Shape::Record(fields) => {
                let fields = with_types(fields);
                pack(fields);
                Self::packed(fields)
            }
            Shape::Enum(variants, _) => Self::enumeration(with_types(variants)),
            _ => return self,
        }));
        MADE.lock().push((self, types.into(), made));
        made
    }

    /// Calls `visit` with the offset and type of each number, in the order of declaration.
    pub(crate) fn visit(&self, base: usize, visit: &mut impl FnMut(usize, Type)) {
        match self.shape {
            _ if self.size == 0 => {}
            Shape::Parameter(_) => {}
            Shape::Scalar(ty) | Shape::Atomic(ty) => visit(base, ty),
            Shape::Record(fields) => {
                fields.iter().for_each(|Field(_, offset, field)| field.visit(base + offset, visit));
            }
            Shape::Enum(..) => {
                let word = self.word();
                (0..self.size).step_by(word.size() as usize).for_each(|at| visit(base + at, word));
            }
            Shape::Array(item, len) => {
                (0..len).for_each(|i| item.visit(base + i * item.size, visit))
            }
        }
    }

    /// The type of a plain number or a `bool`.
    pub fn scalar_type(&self) -> Option<Type> {
        if let Shape::Scalar(ty) = self.shape { Some(ty) } else { None }
    }

    /// The bits of infinity, if it is a float.
    pub fn infinity(&self) -> Option<u64> {
        match (self.narrow, self.scalar_type()?) {
            (Some(narrow), _) => Some(narrow.bits_of(f32::INFINITY)),
            (_, Type::F32) => Some(f32::INFINITY.to_bits().into()),
            (_, Type::F64) => Some(f64::INFINITY.to_bits()),
            _ => None,
        }
    }

    /// The bytes that are not padding.
    pub fn used_bytes(&self) -> usize {
        let mut used = 0;
        self.visit(0, &mut |_, ty| used += ty.size() as usize);
        used
    }

    /// The offset and type of each number.
    pub(crate) fn leaves(&self) -> Vec<(usize, Type)> {
        let mut leaves = Vec::new();
        self.visit(0, &mut |offset, ty| leaves.push((offset, ty)));
        leaves
    }

    /// A value as `Debug` shows numbers, tuples, arrays and variants, given its bytes.
    pub(crate) fn text(&self, bytes: &[u8]) -> String {
        let list = |parts: &mut dyn Iterator<Item = (usize, &Self)>| {
            Vec::from_iter(parts.map(|(at, part)| part.text(&bytes[at..]))).join(", ")
        };
        match self.shape {
            Shape::Record(fields) => {
                format!("({})", list(&mut fields.iter().map(|it| (it.1, it.2))))
            }
            Shape::Array(item, len) => {
                format!("[{}]", list(&mut (0..len).map(|i| (i * item.size, item))))
            }
            Shape::Enum(variants, tag) => match &variants[bytes[tag] as usize] {
                Field(name, _, variant) if variant.fields().is_empty() => (*name).into(),
                Field(name, _, variant) => format!("{name}{}", variant.text(bytes)),
            },
            Shape::Parameter(_) => String::new(),
            Shape::Scalar(ty) | Shape::Atomic(ty) => match (ty, read_bits(bytes, ty)) {
                (_, bits) if let Some(narrow) = self.narrow => format!("{:?}", narrow.to_f32(bits)),
                (Type::Bool, bits) => (bits != 0).to_string(),
                (Type::F32, bits) => format!("{:?}", f32::from_bits(bits as u32)),
                (Type::F64, bits) => format!("{:?}", f64::from_bits(bits)),
                (ty, bits) if ty.is_signed() => eval::signed(ty, bits).to_string(),
                (_, bits) => bits.to_string(),
            },
        }
    }

    /// For each number of a type with no enums, which float of 16 bits it is.
    pub(crate) fn narrow_leaves(&self) -> Vec<Option<Narrow>> {
        match self.shape {
            Shape::Record(fields) => fields.iter().flat_map(|it| it.2.narrow_leaves()).collect(),
            Shape::Array(item, len) => item.narrow_leaves().repeat(len),
            _ => vec![self.narrow],
        }
    }

    pub(crate) fn has_bools(&self) -> bool {
        let mut found = false;
        self.visit(0, &mut |_, ty| found |= ty == Type::Bool);
        found
    }

    pub(crate) fn is_padded(&self) -> bool {
        self.used_bytes() < self.size
    }
}

/// The bits of the number that the bytes start with.
pub(crate) fn read_bits(bytes: &[u8], ty: Type) -> u64 {
    bytes[..ty.size() as usize].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Gives the fields offsets that leave no gaps: the most aligned come first.
const fn pack(fields: &mut [Field]) {
    let mut i = 0;
    while i < fields.len() {
        let (mut offset, mut j) = (0, 0);
        while j < fields.len() {
            let (own, other) = (fields[i].2, fields[j].2);
            if other.align > own.align || (other.align == own.align && j < i) {
                offset += other.size;
            }
            j += 1;
        }
        (fields[i].1, i) = (offset, i + 1);
    }
}
