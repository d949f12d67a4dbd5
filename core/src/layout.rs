//! The description of an element's bytes, which is all that the tracer knows of a type.

use std::{cmp::Reverse, ptr};

use parking_lot::Mutex;

use crate::ir::{Type, eval};

/// Where the numbers of a type lie in its bytes.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) shape: Shape,
    /// Whether a float of any width is among its numbers.
    pub has_floats: bool,
    /// Whether it has a [`Shape::Parameter`], so that its size and offsets are not known yet.
    pub(crate) is_generic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Scalar(Type),
    Atomic(Type),
    Record(&'static [Field]),
    Array(&'static Layout, usize),
    /// The type argument of this number, in a precompiled kernel.
    Parameter(usize),
}

/// A field's name, offset and layout.
#[derive(Debug, PartialEq, Eq)]
pub struct Field(pub &'static str, pub usize, pub &'static Layout);

impl Layout {
    /// The layout of the struct or tuple `T`.
    pub const fn record<T>(fields: &'static [Field]) -> Self {
        let (mut has_floats, mut is_generic, mut rest) = (false, false, fields);
        while let [Field(_, _, field), others @ ..] = rest {
            (has_floats, is_generic) =
                (has_floats | field.has_floats, is_generic | field.is_generic);
            rest = others;
        }
        Self {
            size: size_of::<T>(),
            align: align_of::<T>(),
            shape: Shape::Record(fields),
            has_floats,
            is_generic,
        }
    }

    pub(crate) const fn scalar(ty: Type) -> Self {
        let (size, has_floats) = (ty.size() as usize, ty.is_float());
        Self { size, align: size, shape: Shape::Scalar(ty), has_floats, is_generic: false }
    }

    pub(crate) const fn array(item: &'static Self, len: usize) -> Self {
        Self { size: item.size * len, shape: Shape::Array(item, len), ..*item }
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
        let made = Box::leak(Box::new(match self.shape {
            Shape::Array(item, len) => Self::array(item.with(types), len),
            Shape::Record(fields) => {
                Self::packed(fields.iter().map(|it| Field(it.0, 0, it.2.with(types))).collect())
            }
            _ => return self,
        }));
        MADE.lock().push((self, types.into(), made));
        made
    }

    /// A record of the size that rustc gives it, with the most aligned fields first.
    fn packed(mut fields: Vec<Field>) -> Self {
        let (mut by_alignment, mut size, mut align) = (Vec::from_iter(&mut fields), 0, 1);
        by_alignment.sort_by_key(|field| Reverse(field.2.align));
        for Field(_, offset, field) in by_alignment {
            (*offset, size, align) = (size, size + field.size, align.max(field.align));
        }
        Self {
            size: usize::next_multiple_of(size, align),
            align,
            ..Self::record::<()>(fields.leak())
        }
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
            Shape::Array(item, len) => {
                (0..len).for_each(|i| item.visit(base + i * item.size, visit))
            }
        }
    }

    /// The type of a plain number or a `bool`.
    pub fn scalar_type(&self) -> Option<Type> {
        if let Shape::Scalar(ty) = self.shape { Some(ty) } else { None }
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

    /// A value as `Debug` shows numbers, tuples and arrays, given the bits of each number.
    pub(crate) fn text(&self, bits: &mut dyn Iterator<Item = u64>) -> String {
        let mut list =
            |parts: Vec<&Self>| Vec::from_iter(parts.iter().map(|it| it.text(bits))).join(", ");
        match self.shape {
            Shape::Record(fields) => format!("({})", list(fields.iter().map(|it| it.2).collect())),
            Shape::Array(item, len) => format!("[{}]", list(vec![item; len])),
            Shape::Parameter(_) => String::new(),
            Shape::Scalar(ty) | Shape::Atomic(ty) => match (ty, bits.next().unwrap_or(0)) {
                (Type::Bool, bits) => (bits != 0).to_string(),
                (Type::F32, bits) => format!("{:?}", f32::from_bits(bits as u32)),
                (Type::F64, bits) => format!("{:?}", f64::from_bits(bits)),
                (ty, bits) if ty.is_signed() => eval::signed(ty, bits).to_string(),
                (_, bits) => bits.to_string(),
            },
        }
    }

    pub(crate) fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Scalar(_))
    }

    pub(crate) fn is_record(&self) -> bool {
        matches!(self.shape, Shape::Record(_))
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
