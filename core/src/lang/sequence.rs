//! Slices, arrays, and the arrays of a block or a thread.

use std::{
    convert::Infallible,
    marker::PhantomData,
    ops::{Deref, DerefMut, Range, RangeInclusive},
};

use super::{
    iterators::{Chain, elements},
    places,
    plan::Plan,
};
use crate::{
    Element,
    element::{Erased, Sealed},
    ir::{BinaryOp, CheckKind, Comparison, Type},
    layout::Layout,
    trace::{Node, Place, Run, Tracer, with},
    val::{Untyped, Val, step},
};

/// Like [`step!`], with the elements of a sequence as `$run`.
macro_rules! on_run {
    ($sequence:expr, [$tracer:ident, $run:ident $($arguments:tt)*] $body:expr) => {
        $crate::val::step!([$tracer, sequence = $sequence $($arguments)*] {
            let node = sequence.node($tracer);
            $tracer.run(&node).map_or(Node::Never, |$run| $body)
        })
    };
}
pub(crate) use on_run;

/// `[T]` in the twin, where every type is sized.
pub struct Slice<T>(PhantomData<T>);

type Halves<T> = (Slice<T>, Slice<T>);

/// What the twin can index.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot index `{Self}`",
    note = "index a slice, an array, or a shared or local array",
    note = "a struct that holds references or slices needs `#[derive(Borrowing)]`"
)]
pub trait Sequence {
    /// The elements.
    type Item;
}

#[diagnostic::do_not_recommend]
impl<T> Sequence for Slice<T> {
    type Item = T;
}

#[diagnostic::do_not_recommend]
impl<T, const N: usize> Sequence for [T; N] {
    type Item = T;
}

macro_rules! kernel_array {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T>(Infallible, PhantomData<T>);

        impl<T> Deref for $name<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                match self.0 {}
            }
        }

        impl<T> DerefMut for $name<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                match self.0 {}
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T> Sequence for $name<T> {
            type Item = T;
        }
    };
}

kernel_array! {
    /// An array that a block's threads share, from [`Thread::shared`](crate::Thread::shared).
    /// It acts as a slice.
    Shared
}

kernel_array! {
    /// An array of one thread, from [`Thread::local`](crate::Thread::local). It acts as a slice.
    Local
}

impl<T: Element> Shared<T> {
    /// The same bytes as elements of another type, to use one array in two phases.
    pub fn reinterpret<U: Element>(&mut self) -> &mut [U] {
        match self.0 {}
    }
}

#[doc(hidden)]
impl<T: Element> Val<Shared<T>> {
    pub fn reinterpret<U: Element>(self) -> Val<Slice<U>> {
        on_run!(self, [tracer, run; item: &'static Layout = U::LAYOUT] {
            let item = tracer.resolved(item);
            let bytes = tracer.mul(run.len, Tracer::usize(run.first.layout.size as u64));
            let len = tracer.binary(BinaryOp::Div, bytes, Tracer::usize(item.size.max(1) as u64));
            Node::Run(Run { first: run.first.part(0, item), len, is_array: false }).reference()
        })
    }
}

/// Reads and writes `N` adjacent elements at once.
///
/// On a GPU these are accesses of up to 16 bytes, wherever the slice is known to start on such a
/// boundary. Elsewhere they are slower but just as right. This trait is sealed.
pub trait Vectors<T>: Sealed {
    /// The elements from `index * N` on.
    fn load_vector<const N: usize>(&self, index: usize) -> [T; N];

    /// Writes the elements from `index * N` on.
    fn store_vector<const N: usize>(&mut self, index: usize, values: [T; N]);

    /// Starts to copy the vector `from` of `source` to the vector `index` here.
    ///
    /// From global to shared memory, the copy may touch both at any time until this thread has
    /// [waited](crate::Thread::wait_copies) for it. Any other copy is made at once.
    fn copy_async<const N: usize>(&mut self, index: usize, source: &[T], from: usize);

    /// Like [`copy_async`](Self::copy_async), and writes zero bytes if `source` has no such vector.
    fn copy_async_or_zero<const N: usize>(&mut self, index: usize, source: &[T], from: usize);
}

impl<T> Sealed for [T] {}

impl<T: Element> Vectors<T> for [T] {
    fn load_vector<const N: usize>(&self, index: usize) -> [T; N] {
        self.as_chunks().0[index]
    }

    fn store_vector<const N: usize>(&mut self, index: usize, values: [T; N]) {
        self.as_chunks_mut().0[index] = values;
    }

    fn copy_async<const N: usize>(&mut self, index: usize, source: &[T], from: usize) {
        self.store_vector::<N>(index, source.load_vector(from));
    }

    fn copy_async_or_zero<const N: usize>(&mut self, index: usize, source: &[T], from: usize) {
        let zeros = || [T::read_from_device(&vec![0; T::DEVICE_SIZE]); N];
        self.store_vector(index, source.as_chunks().0.get(from).copied().unwrap_or_else(zeros));
    }
}

/// `sequence[index]`, as a place.
pub fn index<S: Sequence>(sequence: Val<S>, index: Val<usize>) -> Val<S::Item> {
    sequence.element(index, true)
}

/// What picks a part of a sequence of `T`: an index or a range.
#[diagnostic::on_unimplemented(
    message = "a slice in a kernel takes a `usize` or a range of them, not `{Self}`"
)]
pub trait Picks<T>: Sized {
    /// The part.
    type Part;

    /// The part as a place. It faults if it is not inside.
    fn part(sequence: Val<impl Sequence<Item = T>>, this: Val<Self>) -> Val<Self::Part>;

    /// A reference to it, if it is inside.
    fn get(sequence: Val<impl Sequence<Item = T>>, this: Val<Self>) -> Val<Option<Self::Part>>;
}

#[diagnostic::do_not_recommend]
impl<T> Picks<T> for usize {
    type Part = T;

    fn part(sequence: Val<impl Sequence<Item = T>>, this: Val<Self>) -> Val<T> {
        index(sequence, this)
    }

    fn get(sequence: Val<impl Sequence<Item = T>>, this: Val<Self>) -> Val<Option<T>> {
        let all = as_slice(sequence);
        this.lt(all.len()).then_some(places::borrow(all.element(this, false)))
    }
}

macro_rules! picks_by_range {
    ($($range:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Picks<T> for $range<usize> {
            type Part = Slice<T>;

            fn part(sequence: Val<impl Sequence<Item = T>>, this: Val<Self>) -> Val<Slice<T>> {
                slice(sequence, Some(this.member("start")), Some(end_of(this.retyped(), sequence.len())))
            }

            fn get(sequence: Val<impl Sequence<Item = T>>, this: Val<Self>) -> Val<Option<Slice<T>>> {
                let (start, end) = (this.member::<usize>("start"), end_of(this.retyped(), sequence.len()));
                let is_inside = start.le(end) & end.le(sequence.len());
                is_inside.then(|| places::borrow(slice(sequence, Some(start), Some(end))))
            }
        }
    )*};
}

picks_by_range!(Range RangeInclusive);

fn end_of(range: Untyped, len: Val<usize>) -> Val<usize> {
    let has = |name| with(|tracer| *range.value(tracer).field(name) != Node::Never);
    match (has("open"), has("last")) {
        (true, _) => len,
        (false, true) => past(range.member("last")),
        (false, false) => range.member("end"),
    }
}

/// `sequence[start..end]`, as a place.
pub fn slice<S: Sequence>(
    sequence: Val<S>,
    start: Option<Val<usize>>,
    end: Option<Val<usize>>,
) -> Val<Slice<S::Item>> {
    on_run!(sequence, [tracer, run; start: Option<Val<usize>> = start, end: Option<Val<usize>> = end] {
        let start = start.map_or(Tracer::usize(0), |start| start.operand(tracer));
        let end = end.map_or(run.len, |end| end.operand(tracer));
        Node::Run(tracer.sub_run(run, start, end))
    })
}

/// The end of `..=last`. It saturates, so that `..=usize::MAX` is out of bounds.
pub fn past(last: Val<usize>) -> Val<usize> {
    last.saturating_add(1)
}

/// Coerces a reference to an array into a slice.
pub fn as_slice<S: Sequence>(sequence: Val<S>) -> Val<Slice<S::Item>> {
    on_run!(sequence, [tracer, run] Node::Run(Run { is_array: false, ..run }).reference())
}

#[doc(hidden)]
impl<S: Sequence> Val<S> {
    fn element(self, index: Val<usize>, checked: bool) -> Val<S::Item> {
        step!([tracer, sequence = self, index; checked: bool = checked] {
            let (sequence, index) = (sequence.node(tracer), index.scalar(tracer, Type::U64));
            tracer.index(&sequence, index, checked)
        })
    }

    pub fn len(self) -> Val<usize> {
        step!([tracer, sequence = self] {
            let node = sequence.node(tracer);
            match tracer.referent(&node).array_shape() {
                Some((_, len)) => Tracer::usize(len as u64),
                None => tracer.run(&node).map_or(Tracer::usize(0), |run| run.len),
            }
        })
    }

    pub fn get<I: Picks<S::Item>>(self, index: Val<I>) -> Val<Option<I::Part>> {
        I::get(self, index)
    }

    pub fn get_mut<I: Picks<S::Item>>(self, index: Val<I>) -> Val<Option<I::Part>> {
        I::get(places::self_by_mut(self), index)
    }

    pub fn is_empty(self) -> Val<bool> {
        crate::number::operators::eq(self.len(), crate::val::lit(0))
    }

    pub fn as_slice(self) -> Val<Slice<S::Item>> {
        as_slice(self)
    }

    pub fn as_mut_slice(self) -> Val<Slice<S::Item>> {
        as_slice(places::self_by_mut(self))
    }

    pub fn iter<'a>(self) -> Chain<'a, S::Item> {
        elements(as_slice(self).retyped()).typed()
    }

    pub fn iter_mut<'a>(self) -> Chain<'a, S::Item> {
        places::self_by_mut(self).iter()
    }

    fn parts<'a>(
        self,
        size: Val<usize>,
        step: Val<usize>,
        exact: bool,
    ) -> Chain<'a, Slice<S::Item>> {
        let parts = on_run!(self, [tracer, run, size, step; exact: bool = exact] {
            let (size, step) = (size.scalar(tracer, Type::U64), step.scalar(tracer, Type::U64));
            Node::Iter(tracer.parts(run, size, step, exact).into())
        });
        Plan::source(parts).typed()
    }

    pub fn chunks<'a>(self, size: Val<usize>) -> Chain<'a, Slice<S::Item>> {
        self.parts(size, size, false)
    }

    pub fn chunks_mut<'a>(self, size: Val<usize>) -> Chain<'a, Slice<S::Item>> {
        places::self_by_mut(self).chunks(size)
    }

    pub fn chunks_exact<'a>(self, size: Val<usize>) -> Chain<'a, Slice<S::Item>> {
        self.parts(size, size, true)
    }

    pub fn chunks_exact_mut<'a>(self, size: Val<usize>) -> Chain<'a, Slice<S::Item>> {
        places::self_by_mut(self).chunks_exact(size)
    }

    pub fn windows<'a>(self, size: Val<usize>) -> Chain<'a, Slice<S::Item>> {
        self.parts(size, crate::val::lit(1), true)
    }

    /// # Safety
    ///
    /// As for the slice's method.
    pub unsafe fn get_unchecked(self, index: Val<usize>) -> Val<S::Item> {
        places::borrow(self.element(index, false))
    }

    /// # Safety
    ///
    /// As for the slice's method.
    pub unsafe fn get_unchecked_mut(self, index: Val<usize>) -> Val<S::Item> {
        places::borrow(self.element(index, false))
    }

    pub fn split_at(self, middle: Val<usize>) -> Val<Halves<S::Item>> {
        let (left, right) = (slice(self, None, Some(middle)), slice(self, Some(middle), None));
        places::pair(places::borrow(left), places::borrow(right))
    }

    pub fn split_at_mut(self, middle: Val<usize>) -> Val<Halves<S::Item>> {
        places::self_by_mut(self).split_at(middle)
    }

    pub fn swap(self, a: Val<usize>, b: Val<usize>) -> Val<()> {
        let (a, b) = (index(self, a), index(self, b));
        let (old_a, old_b) = (places::read(a), places::read(b));
        places::assign(old_b, a);
        places::assign(old_a, b)
    }

    pub fn fill(self, value: Val<S::Item>) -> Val<()> {
        on_run!(self, [tracer, run, value] {
            let value = value.value(tracer);
            tracer.fill(run, &value);
            Node::unit()
        })
    }

    pub fn copy_from_slice(self, source: Val<impl Sequence<Item = S::Item>>) -> Val<()> {
        on_run!(self, [tracer, to, source] {
            let source = source.node(tracer);
            let Some(from) = tracer.run(&source) else { return Node::Never };
            let same = tracer.compare(Comparison::Eq, from.len, to.len);
            tracer.require(
                same,
                CheckKind::Assertion("`copy_from_slice` needs equal lengths".into()),
            );
            tracer.for_each_index(to.len, |tracer, index| {
                let (from, to) =
                    (tracer.advance(from.first, index), tracer.advance(to.first, index));
                let value = tracer.load(from);
                tracer.store(to, &value);
            });
            Node::unit()
        })
    }
}

#[doc(hidden)]
impl<T: Element, S: Sequence<Item = T>> Val<S> {
    fn vector<const N: usize>(self, index: Val<usize>) -> Val<[T; N]> {
        const { assert!(N > 0, "a vector has at least one element") };
        on_run!(self, [tracer, run, index; layout: &'static Layout = <[Erased<0>; N]>::LAYOUT, len: usize = N] {
            let vectors = tracer.binary(BinaryOp::Div, run.len, Tracer::usize(len as u64));
            let (index, layout) = (index.scalar(tracer, Type::U64), layout.with(&[run.first.layout]));
            tracer.check_index(index, vectors);
            Node::Memory(tracer.advance(Place { layout, ..run.first }, index))
        })
    }

    pub fn load_vector<const N: usize>(self, index: Val<usize>) -> Val<[T; N]> {
        places::read(self.vector(index))
    }

    pub fn store_vector<const N: usize>(self, index: Val<usize>, values: Val<[T; N]>) -> Val<()> {
        places::assign(values, self.vector(index))
    }

    pub fn copy_async<const N: usize>(
        self,
        index: Val<usize>,
        source: Val<impl Sequence<Item = T>>,
        from: Val<usize>,
    ) -> Val<()> {
        step!([tracer, from = source.vector::<N>(from), to = self.vector::<N>(index)] {
            if let (Node::Memory(to), Node::Memory(from)) = (to.node(tracer), from.node(tracer)) {
                tracer.copy_async(to, from, Tracer::bool(true));
            }
        })
    }

    pub fn copy_async_or_zero<const N: usize>(
        self,
        index: Val<usize>,
        source: Val<impl Sequence<Item = T>>,
        from: Val<usize>,
    ) -> Val<()> {
        on_run!(source, [tracer, run, from, to = self.vector::<N>(index); layout: &'static Layout = <[Erased<0>; N]>::LAYOUT, len: usize = N] {
            let Node::Memory(to) = to.node(tracer) else { return Node::Never };
            let vectors = tracer.binary(BinaryOp::Div, run.len, Tracer::usize(len as u64));
            let from = from.scalar(tracer, Type::U64);
            let inside = tracer.compare(Comparison::Lt, from, vectors);
            let from = tracer.advance(Place { layout: layout.with(&[run.first.layout]), ..run.first }, from);
            tracer.copy_async(to, from, inside)
        })
    }
}

#[doc(hidden)]
impl<T: Element, const N: usize> Val<[T; N]> {
    pub fn map<U: Element>(self, mut f: impl FnMut(Val<T>) -> Val<U>) -> Val<[U; N]> {
        let whole = places::self_by_value(self);
        places::array(std::array::from_fn(|i| f(index(whole, crate::val::lit(i)))))
    }
}
