//! Comparisons.
//!
//! A type that is compared field by field says whether one relation *holds*, which for numbers is one
//! instruction. A type with a `partial_cmp` or a `cmp` of its own gives that. Each has the other by default.

use std::cmp::Ordering;

use crate::{
    Scalar, Val,
    element::for_tuples,
    ir::{Comparison, InstBuilder, Type},
    lang::{
        enums::Variant,
        flow::{Copies, choose, label, when},
        host::Lift,
        iterators::for_each,
        places::{read, self_by_value},
        plan::settled,
        ranges::range,
        sequence::{Slice, as_slice, index},
        standard::cmp::{max, min},
    },
    number::operators::{Bitwise, relation},
    trace::with,
    val::{Untyped, lit, step},
};

/// `PartialEq`, in a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot compare `{Self}` with `{R}`",
    note = "for it and each field, derive `PartialEq` in the same list as `Element`, or put `#[device_fn]` on its `impl`"
)]
pub trait DevicePartialEq<R = Self>: Sized {
    /// Whether it is so cheap and harmless that a branch around it would be a loss.
    #[doc(hidden)]
    const IS_PLAIN: bool = false;

    #[doc(hidden)]
    fn device_fn_eq(a: Val<Self>, b: Val<R>) -> Val<bool>;

    #[doc(hidden)]
    fn device_fn_ne(a: Val<Self>, b: Val<R>) -> Val<bool> {
        !Self::device_fn_eq(a, b)
    }
}

macro_rules! relations {
    ($($twin:ident $op:ident),*) => {$(
        #[doc(hidden)]
        fn $twin(a: Val<Self>, b: Val<R>) -> Val<bool> {
            Self::holds(Comparison::$op, a, b)
        }
    )*};
}

/// `PartialOrd`, in a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot order `{Self}` and `{R}`",
    note = "derive `PartialOrd` in the same list as `Element`, or put `#[device_fn]` on its `impl`"
)]
pub trait DevicePartialOrd<R = Self>: Sized {
    #[doc(hidden)]
    const IS_PLAIN: bool = false;

    #[doc(hidden)]
    fn device_fn_partial_cmp(a: Val<Self>, b: Val<R>) -> Val<Option<Ordering>> {
        let [less, greater] = [Comparison::Lt, Comparison::Gt].map(|op| Self::holds(op, a, b));
        (less | greater | Self::holds(Comparison::Eq, a, b)).then_some(ordering(less, greater))
    }

    #[doc(hidden)]
    fn holds(op: Comparison, a: Val<Self>, b: Val<R>) -> Val<bool> {
        Self::device_fn_partial_cmp(a, b).is_some_and(|order| satisfies(op, order))
    }

    relations!(device_fn_lt Lt, device_fn_le Le, device_fn_gt Gt, device_fn_ge Ge);
}

/// `Ord`, in a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel has no total order of `{Self}`",
    note = "derive `Ord` in the same list as `Element`, or put `#[device_fn]` on its `impl`"
)]
pub trait DeviceOrd: Sized {
    #[doc(hidden)]
    const IS_PLAIN: bool = false;

    #[doc(hidden)]
    fn device_fn_cmp(a: Val<Self>, b: Val<Self>) -> Val<Ordering> {
        ordering(Self::ranks(Comparison::Lt, a, b), Self::ranks(Comparison::Gt, a, b))
    }

    #[doc(hidden)]
    fn ranks(op: Comparison, a: Val<Self>, b: Val<Self>) -> Val<bool> {
        satisfies(op, Self::device_fn_cmp(a, b))
    }
}

fn ordering(less: Val<bool>, greater: Val<bool>) -> Val<Ordering> {
    let unless_less = || choose(greater, || Ordering::Greater.lift(), || Ordering::Equal.lift());
    choose(less, || Ordering::Less.lift(), unless_less)
}

fn satisfies(op: Comparison, order: Val<Ordering>) -> Val<bool> {
    relation(op, crate::number::operators::cast::<_, i32>(order), lit(0))
}

macro_rules! methods {
    ($($name:ident $trait:ident $twin:ident $result:ty),*) => {
        #[doc(hidden)]
        #[allow(clippy::should_implement_trait, reason = "the twins of those traits' methods")]
        impl<T> Val<T> {
            $(pub fn $name<R>(self, other: Val<R>) -> Val<$result> where T: $trait<R> {
                T::$twin(self, other)
            })*

            pub fn cmp(self, other: Self) -> Val<Ordering> where T: DeviceOrd {
                T::device_fn_cmp(self, other)
            }
        }
    };
}

methods!(
    eq DevicePartialEq device_fn_eq bool, ne DevicePartialEq device_fn_ne bool,
    lt DevicePartialOrd device_fn_lt bool, le DevicePartialOrd device_fn_le bool,
    gt DevicePartialOrd device_fn_gt bool, ge DevicePartialOrd device_fn_ge bool,
    partial_cmp DevicePartialOrd device_fn_partial_cmp Option<Ordering>
);

/// The other methods of `Ord`. A number has its own.
#[allow(missing_docs, reason = "the twins of `std`'s methods")]
pub trait Extremes: Sized {
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn clamp(self, low: Self, high: Self) -> Self;
}

impl<T: DeviceOrd> Extremes for Val<T> {
    fn min(self, other: Self) -> Self {
        min(settled(self), other)
    }

    fn max(self, other: Self) -> Self {
        max(settled(self), other)
    }

    fn clamp(self, low: Self, high: Self) -> Self {
        crate::lang::assert::assert(
            T::ranks(Comparison::Le, low, high),
            "`clamp` needs a lower bound that is at most the upper one",
        );
        min(max(low, settled(self)), high)
    }
}

/// How a type answers whether a relation holds, without the type.
#[derive(Clone, Copy)]
pub struct Relation {
    holds: fn(Comparison, Untyped, Untyped) -> Val<bool>,
    /// See [`DevicePartialEq::IS_PLAIN`].
    pub is_plain: bool,
}

#[allow(missing_docs, reason = "each is that of the trait in its bound")]
impl Relation {
    pub const fn partial_eq<T: DevicePartialEq>() -> Self {
        Self { holds: |_, a, b| T::device_fn_eq(a.retyped(), b.retyped()), is_plain: T::IS_PLAIN }
    }

    pub const fn partial_ord<T: DevicePartialOrd>() -> Self {
        Self { holds: |op, a, b| T::holds(op, a.retyped(), b.retyped()), is_plain: T::IS_PLAIN }
    }

    pub const fn ord<T: DeviceOrd>() -> Self {
        Self { holds: |op, a, b| T::ranks(op, a.retyped(), b.retyped()), is_plain: T::IS_PLAIN }
    }
}

/// The relation of the first of some parts that differ.
fn lexical(op: Comparison, is_plain: bool, parts: &[(Relation, Untyped, Untyped)]) -> Val<bool> {
    let Some((&(Relation { holds, .. }, a, b), rest)) = parts.split_first() else {
        return lit(matches!(op, Comparison::Eq | Comparison::Le | Comparison::Ge));
    };
    if rest.is_empty() {
        return holds(op, a, b);
    }
    let same = holds(Comparison::Eq, a, b);
    let differing = || if op == Comparison::Eq { lit(false) } else { holds(op, a, b) };
    if !is_plain {
        return choose(same, || lexical(op, false, rest), differing);
    }
    step!([tracer, same, yes = lexical(op, true, rest), no = differing()] {
        let [same, yes, no] = [same, yes, no].map(|it| it.scalar(tracer, Type::Bool));
        tracer.select(same, yes, no)
    })
}

/// Compares two structs or tuples as a derived `impl` does.
pub fn by_fields(
    op: Comparison,
    [a, b]: [Untyped; 2],
    fields: &[(&'static str, Relation)],
) -> Val<bool> {
    let [a, b] = [a, b].map(settled);
    let parts = Vec::from_iter(
        fields.iter().map(|&(name, how)| (how, read(a.member(name)), read(b.member(name)))),
    );
    lexical(op, fields.iter().all(|field| field.1.is_plain), &parts)
}

/// The same for two enums, given the discriminant and the fields of each variant.
pub fn by_variants(
    op: Comparison,
    sides: [Untyped; 2],
    all: &[(&'static str, i128)],
    fields: &[&[(&'static str, Relation)]],
) -> Val<bool> {
    let rank = |own: i128| all.iter().filter(|other| other.1 < own).count() as i128;
    let ranks = Vec::from_iter(all.iter().map(|&(name, own)| (name, rank(own))));
    let sides = sides.map(self_by_value);
    let [a, b]: [Val<u32>; 2] = sides.map(|side| {
        step!([tracer, side; ranks: &[(&str, i128)] = &ranks] {
            let side = side.node(tracer);
            tracer.discriminant(&side, ranks, Type::U32)
        })
    });
    let done = label();
    for (number, fields) in fields.iter().enumerate().filter(|it| !it.1.is_empty()) {
        let variant = Variant::at(number, all.len());
        when(variant.holds(sides[0]) & variant.holds(sides[1]), || {
            done.jump(by_fields(op, sides.map(|side| variant.fields(side)), fields));
        });
    }
    done.jump(relation(op, a, b));
    done.arrive()
}

/// Compares two arrays or slices.
fn by_items(op: Comparison, how: Relation, a: Val<Slice<()>>, b: Val<Slice<()>>) -> Val<bool> {
    const FEW: u64 = 32;
    let lengths = [a.len(), b.len()];
    let part = |a, b, i| (how, read(index(a, i)), read(index(b, i)));
    let [first, second] = lengths.map(|len| with(|tracer| len.operand(tracer).bits()));
    if let Some(len) = first.filter(|&len| len <= FEW && first == second) {
        return lexical(
            op,
            how.is_plain,
            &Vec::from_iter((0..len).map(|i| part(a, b, lit(i as usize)))),
        );
    }
    let (done, [a, b]) = (label(), [a, b].map(as_slice));
    if op == Comparison::Eq {
        when(lengths[0].ne(lengths[1]), || done.jump(lit(false)));
    }
    for_each(Copies::AllIfFew, range(lit(0), lengths[0].min(lengths[1])), &mut |i| {
        let (_, a, b) = part(a, b, i);
        let differing = || if op == Comparison::Eq { lit(false) } else { (how.holds)(op, a, b) };
        when(!(how.holds)(Comparison::Eq, a, b), || done.jump(differing()));
    });
    done.jump(relation(op, lengths[0], lengths[1]));
    done.arrive()
}

/// Implements the three traits, given whether `$op` holds for `$a` and `$b`. `$how` is the function
/// of [`Relation`] for the parts, whose types are in the brackets.
macro_rules! compared {
    ([$($part:ident),*] [$($generics:tt)*] $left:ty, $right:ty, plain: $plain:expr, |$op:ident, $a:ident, $b:ident, $how:ident| $body:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$($part: DevicePartialEq,)* $($generics)*> DevicePartialEq<$right> for $left {
            const IS_PLAIN: bool = $plain $(&& $part::IS_PLAIN)*;

            fn device_fn_eq($a: Val<Self>, $b: Val<$right>) -> Val<bool> {
                let ($op, $how) = (Comparison::Eq, [$(Relation::partial_eq::<$part>()),*]);
                $body
            }
        }
    };
    (ordered [$($part:ident),*] [$($generics:tt)*] $ty:ty, plain: $plain:expr, |$op:ident, $a:ident, $b:ident, $how:ident| $body:expr) => {
        compared!([$($part),*] [$($generics)*] $ty, $ty, plain: $plain, |$op, $a, $b, $how| $body);

        #[diagnostic::do_not_recommend]
        impl<$($part: DevicePartialOrd,)* $($generics)*> DevicePartialOrd for $ty {
            const IS_PLAIN: bool = $plain $(&& $part::IS_PLAIN)*;

            fn holds($op: Comparison, $a: Val<Self>, $b: Val<Self>) -> Val<bool> {
                let $how = [$(Relation::partial_ord::<$part>()),*];
                $body
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($part: DeviceOrd,)* $($generics)*> DeviceOrd for $ty {
            const IS_PLAIN: bool = $plain $(&& $part::IS_PLAIN)*;

            fn ranks($op: Comparison, $a: Val<Self>, $b: Val<Self>) -> Val<bool> {
                let $how = [$(Relation::ord::<$part>()),*];
                $body
            }
        }
    };
}

compared!(ordered [T] [] Slice<T>, plain: false, |op, a, b, how| by_items(op, how[0], a.retyped(), b.retyped()));
compared!(ordered [T] [const N: usize] [T; N], plain: N <= 32, |op, a, b, how| by_items(op, how[0], a.retyped(), b.retyped()));
compared!([T] [const N: usize] Slice<T>, [T; N], plain: false, |op, a, b, how| by_items(op, how[0], a.retyped(), b.retyped()));
compared!([T] [const N: usize] [T; N], Slice<T>, plain: false, |op, a, b, how| by_items(op, how[0], a.retyped(), b.retyped()));

macro_rules! tuple {
    ($($name:ident $index:tt),*) => {
        compared!(ordered [$($name),*] [] ($($name,)*), plain: true, |op, a, b, how| {
            let _: &[Relation] = &how;
            by_fields(op, [a.retyped(), b.retyped()], &[$((stringify!($index), how[$index])),*])
        });
    };
}

for_tuples!(tuple);

#[diagnostic::do_not_recommend]
impl<T: Scalar> DevicePartialEq for T {
    const IS_PLAIN: bool = true;

    fn device_fn_eq(a: Val<T>, b: Val<T>) -> Val<bool> {
        relation(Comparison::Eq, a, b)
    }

    fn device_fn_ne(a: Val<T>, b: Val<T>) -> Val<bool> {
        relation(Comparison::Ne, a, b)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> DevicePartialOrd for T {
    const IS_PLAIN: bool = true;

    fn holds(op: Comparison, a: Val<T>, b: Val<T>) -> Val<bool> {
        relation(op, a, b)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Bitwise> DeviceOrd for T {
    const IS_PLAIN: bool = true;

    fn ranks(op: Comparison, a: Val<T>, b: Val<T>) -> Val<bool> {
        relation(op, a, b)
    }
}
