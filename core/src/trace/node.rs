//! What a traced value is made of.

use std::{rc::Rc, sync::atomic::Ordering};

use super::Iter;
use crate::{
    ir::{Address, ArrayId, BlockId, Operand, Reg, Scope, Type},
    layout::{Field, Layout, Shape},
};

/// A value, or a place that holds one. Reading a place gives a value that never changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    /// What an expression gives where no thread can get.
    Never,
    /// A variable that has not been assigned yet.
    Unset,
    Scalar(Operand),
    /// A struct or tuple of values, or of places if it is a variable.
    Record(Rc<[(&'static str, Node)]>),
    /// An array of values, with the layout of one.
    Array(&'static Layout, Rc<[Node]>),
    /// `[value; len]`, kept short so that a large array is filled by a loop.
    Repeat(&'static Layout, Rc<Node>, usize),
    /// A scalar variable.
    Cell(Reg),
    /// One element in memory.
    Memory(Place),
    /// Adjacent elements in memory.
    Run(Run),
    /// A reference to a place, or to a value.
    Ref(Rc<Node>),
    /// A variable that holds a reference. The operands inside are registers that it overwrites.
    RefCell(Rc<Node>),
    /// A method's receiver: its place, and its value before the arguments were evaluated.
    Receiver(Rc<(Node, Node)>),
    /// A receiver that takes loads to read, which only a by-value method should pay for: its
    /// place, and the block and position where those loads belong.
    UnreadReceiver(Rc<Node>, BlockId, usize),
    Iter(Rc<Iter>),
    /// A variable that holds an iterator, which cannot be advanced in place.
    IterCell(Rc<Iter>),
    Ordering(Ordering),
    Scope(Scope),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    pub(crate) at: Address,
    pub(crate) layout: &'static Layout,
    /// For atomics.
    pub(crate) scope: Scope,
}

impl Place {
    pub(crate) fn start_of(array: ArrayId, layout: &'static Layout) -> Self {
        let at = Address { array, index: Operand::constant(Type::U64, 0), stride: 0, offset: 0 };
        Self { at, layout, scope: Scope::Device }
    }

    /// The part that starts `bytes` further on.
    pub(crate) fn part(self, bytes: usize, layout: &'static Layout) -> Self {
        let offset = self.at.offset.wrapping_add(bytes as i64);
        Self { at: Address { offset, ..self.at }, layout, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    pub(crate) first: Place,
    /// A `U64`.
    pub(crate) len: Operand,
    /// Whether this is a `[T; N]`, which a read copies. A slice or a shared array stays put.
    pub(crate) is_array: bool,
}

impl From<Operand> for Node {
    fn from(number: Operand) -> Self {
        Self::Scalar(number)
    }
}

impl From<()> for Node {
    fn from((): ()) -> Self {
        Self::unit()
    }
}

impl Node {
    pub(crate) fn unit() -> Self {
        thread_local! {
            /// Shared, because even an empty `Rc` allocates, and most statements give one.
            static NO_FIELDS: Rc<[(&'static str, Node)]> = Rc::default();
        }
        Self::Record(NO_FIELDS.try_with(Rc::clone).unwrap_or_default())
    }

    pub(crate) fn reference(self) -> Self {
        Self::Ref(Rc::new(self))
    }

    pub(crate) fn record<const N: usize>(fields: [(&'static str, Self); N]) -> Self {
        Self::Record(fields.into())
    }

    /// Builds a value from its numbers, which `leaf` gives in the order of [`Layout::visit`].
    pub(crate) fn build(
        layout: &'static Layout,
        base: usize,
        leaf: &mut impl FnMut(usize, Type) -> Operand,
    ) -> Self {
        match layout.shape {
            Shape::Scalar(ty) | Shape::Atomic(ty) => Self::Scalar(leaf(base, ty)),
            Shape::Record([]) | Shape::Parameter(_) => Self::unit(),
            Shape::Record(fields) => Self::Record(
                (fields.iter())
                    .map(|&Field(name, at, field)| (name, Self::build(field, base + at, leaf)))
                    .collect(),
            ),
            Shape::Array(item, len) => Self::Array(
                item,
                (0..len).map(|i| Self::build(item, base + i * item.size, leaf)).collect(),
            ),
        }
    }

    /// The inverse of [`operands`](Self::operands).
    pub(crate) fn from_leaves(layout: &'static Layout, leaves: &[Operand]) -> Self {
        let mut leaves = leaves.iter().copied();
        Self::build(layout, 0, &mut |_, ty| leaves.next().unwrap_or(Operand::constant(ty, 0)))
    }

    /// The numbers of a value, in the order of [`Layout::visit`].
    pub(crate) fn operands(&self, layout: &Layout) -> Vec<Operand> {
        self.leaves(layout).into_iter().map(|leaf| leaf.1).collect()
    }

    /// The numbers of a value with their offsets, in the order of [`Layout::visit`].
    pub(crate) fn leaves(&self, layout: &Layout) -> Vec<(usize, Operand)> {
        let mut leaves = Vec::new();
        self.each_leaf(layout, 0, &mut |offset, operand| leaves.push((offset, operand)));
        leaves
    }

    /// Calls `visit` with each of the [`leaves`](Self::leaves).
    pub(crate) fn each_leaf(
        &self,
        layout: &Layout,
        base: usize,
        visit: &mut impl FnMut(usize, Operand),
    ) {
        match (self, &layout.shape) {
            (Self::Scalar(operand), _) => visit(base, *operand),
            (Self::Record(_), Shape::Record(fields)) => {
                for Field(name, offset, field) in *fields {
                    self.field(name).each_leaf(field, base + offset, visit);
                }
            }
            (_, &Shape::Array(item, len)) => {
                (0..len).for_each(|i| self.item(i).each_leaf(item, base + i * item.size, visit));
            }
            _ => {}
        }
    }

    /// Whether reading this variable would load from memory.
    pub(crate) fn holds_arrays(&self) -> bool {
        match self {
            Self::Record(fields) => fields.iter().any(|field| field.1.holds_arrays()),
            _ => matches!(self, Self::Run(_)),
        }
    }

    /// Whether this value is a reference or has one among its fields.
    pub(crate) fn holds_references(&self) -> bool {
        match self {
            Self::Record(fields) => fields.iter().any(|field| field.1.holds_references()),
            _ => matches!(self, Self::Ref(_) | Self::RefCell(_)),
        }
    }

    /// Whether this is a reference, or a receiver that was named through one.
    pub(crate) fn is_borrowed(&self) -> bool {
        match self {
            Self::Receiver(both) => both.0.is_borrowed(),
            _ => matches!(self, Self::Ref(_) | Self::RefCell(_)),
        }
    }

    /// Whether this is a variable that holds an iterator or a range.
    pub(crate) fn is_iterator_variable(&self) -> bool {
        matches!(self, Self::IterCell(_)) || matches!(self.field("start"), Self::Cell(_))
    }

    /// A field of a record.
    pub(crate) fn field(&self, name: &str) -> &Self {
        let Self::Record(fields) = self else { return &Self::Never };
        fields.iter().find(|field| field.0 == name).map_or(&Self::Never, |field| &field.1)
    }

    /// A record with each field changed.
    pub(crate) fn map_fields(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        let Self::Record(fields) = self else { return Self::Never };
        Self::Record(fields.iter().map(|(name, field)| (*name, change(field))).collect())
    }

    /// An item of an array value.
    pub(crate) fn item(&self, index: usize) -> &Self {
        match self {
            Self::Array(_, items) => items.get(index).unwrap_or(&Self::Never),
            Self::Repeat(_, item, _) => item,
            _ => &Self::Never,
        }
    }

    /// The layout of an array value's items, and their number.
    pub(crate) fn array_shape(&self) -> Option<(&'static Layout, usize)> {
        match self {
            Self::Array(layout, items) => Some((layout, items.len())),
            Self::Repeat(layout, _, len) => Some((layout, *len)),
            _ => None,
        }
    }
}
