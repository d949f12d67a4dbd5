//! What a traced value is made of.

use std::{rc::Rc, sync::atomic::Ordering};

use super::Iter;
use crate::{
    ir::{Address, ArrayId, BlockId, Operand, Reg, Scope, Type},
    layout::{Layout, Shape},
};

/// A value, or a place that holds one. Reading a place gives a value that never changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    /// What an expression gives where no thread can get.
    Never,
    /// A variable that has not been assigned yet, and the block that declared it.
    Unset(Option<BlockId>),
    Scalar(Operand),
    /// A struct or tuple of values, or of places if it is a variable.
    Record(Rc<[(&'static str, Node)]>),
    /// An array of values, with the layout of one.
    Array(&'static Layout, Rc<[Node]>),
    /// `[value; len]`, kept short so that a large array is filled by a loop.
    Repeat(&'static Layout, Rc<Node>, usize),
    /// A value of an enum: its tag, and a record for each variant that it may be.
    Enum(Operand, Cases),
    /// One of several places, which only a reference can point to. The number says which.
    Choice(Operand, Cases),
    /// A [variable](super::variables) that holds an enum.
    EnumCell(usize),
    /// A scalar variable.
    Cell(Reg),
    /// One element in memory.
    Memory(Place),
    /// Adjacent elements in memory.
    Run(Run),
    /// A reference to a place, or to a value.
    Ref(Rc<Node>),
    /// A [variable](super::variables) that holds a reference.
    RefCell(usize),
    /// A method's receiver: its place, and its value before the arguments were evaluated.
    Receiver(Rc<(Node, Node)>),
    /// A receiver that takes loads to read, which only a by-value method should pay for: its
    /// place, and the block and position where those loads belong.
    UnreadReceiver(Rc<Node>, BlockId, usize),
    Iter(Rc<Iter>),
    /// A variable that holds an iterator. The operands that say how far it is are registers.
    IterCell(Rc<Iter>),
    Ordering(Ordering),
    Scope(Scope),
}

/// Nodes by number, in ascending order.
pub(crate) type Cases = Rc<[(usize, Node)]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    pub(crate) at: Address,
    pub(crate) layout: &'static Layout,
    /// For atomics.
    pub(crate) scope: Scope,
    /// If the array is chosen at run time: its id, and the position of the candidates in the tracer.
    pub(crate) chosen: Option<(Operand, usize)>,
}

impl Place {
    pub(crate) fn start_of(array: ArrayId, layout: &'static Layout) -> Self {
        let at = Address { array, index: Operand::constant(Type::U64, 0), stride: 0, offset: 0 };
        Self { at, layout, scope: Scope::Device, chosen: None }
    }

    /// Its items, if it is an array.
    pub(crate) fn as_array(self) -> Option<Run> {
        let Shape::Array(item, len) = self.layout.shape else { return None };
        let len = Operand::constant(Type::U64, len as u64);
        Some(Run { first: self.part(0, item), len, is_array: true })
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

    /// Whether this is a variable, or a part of one that is not just an array.
    pub(crate) fn is_variable(&self) -> bool {
        match self {
            Self::Record(fields) => fields.iter().any(|(_, field)| {
                field.is_variable() || matches!(field, Self::Run(run) if run.is_array)
            }),
            _ => matches!(
                self,
                Self::Cell(_) | Self::EnumCell(_) | Self::RefCell(_) | Self::IterCell(_)
            ),
        }
    }

    /// Whether this has storage.
    pub(crate) fn is_place(&self) -> bool {
        self.is_variable() || matches!(self, Self::Memory(_) | Self::Run(_) | Self::Choice(..))
    }

    /// Whether this or any of its fields passes a test.
    pub(crate) fn holds(&self, test: fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Record(fields) => fields.iter().any(|field| field.1.holds(test)),
                Self::Enum(_, variants) => variants.iter().any(|variant| variant.1.holds(test)),
                _ => false,
            }
    }

    /// Whether this is a reference, or a receiver that was named through one.
    pub(crate) fn is_borrowed(&self) -> bool {
        match self {
            Self::Receiver(both) => both.0.is_borrowed(),
            Self::UnreadReceiver(place, ..) => place.is_borrowed(),
            Self::Choice(_, places) => places[0].1.is_borrowed(),
            _ => matches!(self, Self::Ref(_) | Self::RefCell(_)),
        }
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

/// The case of this number.
pub(crate) fn case(cases: &Cases, number: usize) -> Option<&Node> {
    cases.iter().find(|case| case.0 == number).map(|case| &case.1)
}

/// Cases with each node changed.
pub(crate) fn map_cases(cases: &Cases, mut change: impl FnMut(&Node) -> Node) -> Cases {
    cases.iter().map(|(number, node)| (*number, change(node))).collect()
}
