//! Enums and `?`, as the twin writes them.

use super::{
    flow::Label,
    places::{destructured, read},
    records::Takes,
};
use crate::{
    ir::{Comparison, Operand, Type},
    ops::DeviceFrom,
    trace::{Node, Tracer, with},
    val::{Val, step},
};

/// An enum that a kernel can hold.
#[diagnostic::on_unimplemented(
    message = "a kernel does not know the variants of `{Self}`",
    note = "put `#[derive(Element)]` on the enum, or `#[derive(Borrowing)]` if it holds references"
)]
pub trait Enum: Sized {
    /// The name and the discriminant of each variant.
    const VARIANTS: &'static [(&'static str, i128)];

    /// The position of this value's.
    fn variant(&self) -> usize;

    /// The variant of this name. The value only gives the type.
    fn named(_: Val<Self>, name: &'static str) -> Variant {
        position(Self::VARIANTS, name)
    }
}

/// A variant's position and their number, or nothing for a struct.
#[derive(Clone, Copy)]
pub struct Variant(pub(super) Option<(usize, usize)>);

#[inline(never)]
fn position(all: &[(&str, i128)], name: &str) -> Variant {
    let position = all.iter().position(|known| known.0 == name);
    if position.is_none() {
        with(|it| it.refuse("a kernel knows a variant by its name; import it without `as`"));
    }
    Variant(position.map(|position| (position, all.len())))
}

impl Variant {
    pub(crate) const fn at(number: usize, count: usize) -> Self {
        Self(Some((number, count)))
    }

    /// The value whose fields are those of a record.
    pub fn holding<T>(self, fields: Val<T>) -> Val<T> {
        step!([tracer, fields; variant: Variant = self] match (variant.0, fields.node(tracer)) {
            (Some((number, count)), fields) => Node::variant(number, count, fields),
            (None, fields) => fields,
        })
    }

    /// Whether a value is of this variant.
    pub fn holds<T>(self, whole: Val<T>) -> Val<bool> {
        step!([tracer, whole; variant: Variant = self] match variant.0 {
            Some((number, _)) => {
                let value = whole.value(tracer);
                tracer.is_variant(&value, number)
            }
            None => Tracer::bool(true),
        })
    }

    /// The fields of a value that is, as a pattern sees them.
    pub fn fields<T>(self, whole: Val<T>) -> Val<T> {
        let Some((number, _)) = self.0 else { return whole };
        destructured(
            whole,
            step!([tracer, whole; number: usize = number] {
                let node = whole.node(tracer);
                tracer.payload(&node, number)
            }),
        )
    }

    /// The only field of one of `std`'s variants.
    fn payload<T, U>(self, whole: Val<T>) -> Val<U> {
        let fields = self.fields(whole);
        destructured(fields, fields.member("0"))
    }

    fn of<T, U>(self, payload: Val<T>) -> Val<U> {
        self.holding(step!([tracer, payload] Node::record([("0", payload.node(tracer))])))
    }
}

const FIRST: Variant = Variant::at(0, 2);
const SECOND: Variant = Variant::at(1, 2);

/// `None`.
pub fn none<T>() -> Val<Option<T>> {
    FIRST.holding(super::places::unit().retyped())
}

/// `Some`.
pub fn some<T>(value: Val<T>) -> Val<Option<T>> {
    SECOND.of(value)
}

/// `Ok`.
pub fn ok<T, E>(value: Val<T>) -> Val<Result<T, E>> {
    FIRST.of(value)
}

/// `Err`.
pub fn err<T, E>(error: Val<E>) -> Val<Result<T, E>> {
    SECOND.of(error)
}

#[doc(hidden)]
impl Val<bool> {
    /// It takes no branch.
    pub fn then_some<T>(self, value: Val<T>) -> Val<Option<T>> {
        step!([tracer, holds = self, value] {
            let holds = holds.scalar(tracer, Type::Bool);
            Node::either(holds, [Node::unit(), Node::record([("0", value.node(tracer))])])
        })
    }
}

#[doc(hidden)]
impl<T> Val<Option<T>> {
    pub fn is_some(self) -> Val<bool> {
        SECOND.holds(self)
    }

    pub fn is_none(self) -> Val<bool> {
        FIRST.holds(self)
    }

    pub fn expect(self, message: &'static str) -> Val<T> {
        super::assert::assert(self.is_some(), message);
        Try::output(self)
    }

    pub fn unwrap_or<D>(self, default: Val<D>) -> Val<T>
    where
        T: Takes<D>,
    {
        let default = T::taken(default).retyped();
        self.unwrap_or_else(|| default)
    }

    /// What is inside one that is known to be `Some`.
    pub(crate) fn payload(self) -> Val<T> {
        SECOND.payload(self)
    }
}

#[doc(hidden)]
impl<T, E> Val<Result<T, E>> {
    pub fn is_ok(self) -> Val<bool> {
        FIRST.holds(self)
    }

    pub fn is_err(self) -> Val<bool> {
        SECOND.holds(self)
    }

    pub fn expect(self, message: &'static str) -> Val<T> {
        self.ok().expect(message)
    }

    pub fn unwrap_or<D>(self, default: Val<D>) -> Val<T>
    where
        T: Takes<D>,
    {
        self.ok().unwrap_or(default)
    }
}

/// Whether a value matches the constant or the variant that a pattern names.
pub fn is_like<T>(whole: Val<T>, constant: Val<T>) -> Val<bool> {
    fn same(tracer: &mut Tracer, node: &Node, constant: &Node) -> Operand {
        let node = tracer.value(node);
        let (mut all, parts): (_, Vec<(Node, &Node)>) = match (&node, constant) {
            (Node::Scalar(a), Node::Scalar(b)) => return tracer.compare(Comparison::Eq, *a, *b),
            (Node::Enum(_, own), Node::Enum(tag, cases)) => {
                let number = tag.bits().unwrap_or(0) as usize;
                let [own, cases] = [own, cases].map(|all| all.iter().find(|it| it.0 == number));
                let parts = own.zip(cases).map(|(own, case)| (own.1.clone(), &case.1));
                (tracer.is_variant(&node, number), parts.into_iter().collect())
            }
            (_, Node::Record(fields)) => (
                Tracer::bool(true),
                fields.iter().map(|it| (node.field(it.0).clone(), &it.1)).collect(),
            ),
            (_, Node::Array(_, items)) => (
                Tracer::bool(true),
                (0..).map(|i| node.item(i).clone()).zip(items.iter()).collect(),
            ),
            _ => {
                tracer.refuse("a kernel cannot match this constant; compare with it in a guard");
                return Tracer::bool(false);
            }
        };
        for (part, constant) in parts {
            let same = same(tracer, &part, constant);
            all = tracer.binary(crate::ir::BinaryOp::And, all, same);
        }
        all
    }
    step!([tracer, whole, constant] {
        let (whole, constant) = (whole.node(tracer), constant.node(tracer));
        same(tracer, &whole, &constant)
    })
}

/// What `?` works on.
#[diagnostic::on_unimplemented(
    message = "in a kernel `?` needs an `Option` or a `Result`, not `{Self}`"
)]
pub trait Try: Sized {
    /// The value of the `?`.
    type Output;
    /// The variant that has it.
    const SUCCESS: Variant;

    /// The value, of one that has it.
    fn output(this: Val<Self>) -> Val<Self::Output> {
        Self::SUCCESS.payload(super::places::self_by_value(this))
    }

    /// Whether the `?` returns.
    fn fails(this: Val<Self>) -> Val<bool> {
        !Self::SUCCESS.holds(this)
    }
}

impl<T> Try for Option<T> {
    type Output = T;
    const SUCCESS: Variant = SECOND;
}

impl<T, E> Try for Result<T, E> {
    type Output = T;
    const SUCCESS: Variant = FIRST;
}

/// A failure, and the label of the `return` that takes it. The inherent methods win unless an error
/// needs [converting](Converted).
pub struct Failure<T, R>(pub Val<T>, pub Label<R>);

impl<T, U> Failure<Option<T>, Option<U>> {
    /// Returns.
    pub fn propagate(self) {
        self.1.jump(none());
    }
}

impl<T, U, E> Failure<Result<T, E>, Result<U, E>> {
    /// Returns.
    pub fn propagate(self) {
        self.1.jump(err(SECOND.payload(read(self.0))));
    }
}

/// See [`Failure`].
pub trait Converted<E, F> {
    /// Returns.
    fn propagate(self)
    where
        F: DeviceFrom<E>;
}

impl<T, U, E, F> Converted<E, F> for Failure<Result<T, E>, Result<U, F>> {
    fn propagate(self)
    where
        F: DeviceFrom<E>,
    {
        self.1.jump(err(F::device_fn_from(SECOND.payload(read(self.0)))));
    }
}
