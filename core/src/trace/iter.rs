//! Iterators. Each is a function from a counter to an item, so a loop needs just that counter.

use super::{LabelId, Node, Place, Run, Tracer};
use crate::ir::{BinaryOp, CheckKind, Comparison, InstBuilder, Operand, Type};

/// The items at the counters `0, step, 2 * step, ...` up to `last`.
///
/// Holding the last counter, not the count, lets `0..=u64::MAX` work. Holding the step spares a
/// grid-stride loop a division.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Iter {
    /// Whether there is any item. If not, `last` means nothing.
    pub(crate) any: Operand,
    pub(crate) last: Operand,
    pub(crate) step: Operand,
    item: Item,
}

#[derive(Clone, Debug, PartialEq)]
enum Item {
    /// `start + counter`, whose bits are at most the bound, and the counter that reaches it if one does.
    Number(Operand, u64, Option<Operand>),
    /// A reference to the element at the counter.
    Element(Place),
    /// A reference to so many elements from the counter on, or fewer if the run ends at the length.
    Part(Place, Operand, Option<Operand>),
    Copied(Box<Item>),
    /// The item at `counter * step`.
    Scaled(Box<Item>, Operand),
    /// The item at `last - counter`.
    Reversed(Box<Item>, Operand),
    /// The item at `counter + skipped`.
    Shifted(Box<Item>, Operand),
    Pair(Box<Item>, Box<Item>),
}

const ONE: Operand = Tracer::usize(1);

impl Iter {
    /// `start..`.
    fn counting_from(start: Operand) -> Self {
        let (any, last) = (Tracer::bool(true), Tracer::usize(u64::MAX));
        Self { any, last, step: ONE, item: Item::Number(start, u64::MAX, None) }
    }

    pub(crate) fn copied(self) -> Self {
        Self { item: Item::Copied(self.item.into()), ..self }
    }
}

impl Tracer {
    /// `start..end` or `start..=end`.
    pub(crate) fn count(&mut self, start: Operand, end: Operand, inclusive: bool) -> Iter {
        let ty = self.type_of(start);
        let any = self.compare(if inclusive { Comparison::Le } else { Comparison::Lt }, start, end);
        let excluded = u64::from(!inclusive);
        let max = if ty.is_signed() { u64::MAX } else { self.max(end).saturating_sub(excluded) };
        let distance = self.sub(end, start);
        let last = self.sub(distance, Operand::constant(ty, excluded));
        let last = self.bitcast(last, ty.unsigned());
        let last = self.cast(last, Type::U64);
        let last = self.assume(last, max);
        let ends_at_max = any == Self::bool(true) && end.bits().is_some() && !ty.is_signed();
        Iter { any, last, step: ONE, item: Item::Number(start, max, ends_at_max.then_some(last)) }
    }

    /// References to the elements of a run.
    pub(crate) fn elements(&mut self, run: Run) -> Iter {
        Iter { item: Item::Element(run.first), ..self.count(Self::usize(0), run.len, false) }
    }

    /// Parts of a run of `size` elements, which start `step` apart. The last may be short unless
    /// they are `exact`.
    pub(crate) fn parts(&mut self, run: Run, size: Operand, step: Operand, exact: bool) -> Iter {
        let positive = self.compare(Comparison::Ne, size, Self::usize(0));
        self.require(positive, CheckKind::Assertion("a chunk or window cannot be empty".into()));
        let least = if exact { size } else { ONE };
        let (any, last) = (self.compare(Comparison::Le, least, run.len), self.sub(run.len, least));
        let last = self.assume(last, self.max(run.len).saturating_sub(least.bits().unwrap_or(1)));
        Iter { any, last, step, item: Item::Part(run.first, size, (!exact).then_some(run.len)) }
    }

    /// The same items with a step of one.
    fn dense(&mut self, iter: Iter) -> Iter {
        if iter.step == ONE {
            return iter;
        }
        let last = self.binary(BinaryOp::Div, iter.last, iter.step);
        Iter { any: iter.any, last, step: ONE, item: Item::Scaled(iter.item.into(), iter.step) }
    }

    pub(crate) fn step_by(&mut self, iter: Iter, step: Operand) -> Iter {
        // Threads that start within the first of a whole number of steps all take as many turns.
        if let (&Item::Number(start, max, Some(last)), ONE) = (&iter.item, iter.step)
            && let Some(stride) = step.bits().filter(|&it| self.max(start) < it && it <= max)
            && last == iter.last
            && max % stride == stride - 1
        {
            return Iter {
                any: Self::bool(true),
                last: Self::usize(max - max % stride),
                step,
                ..iter
            };
        }
        Iter { step, ..self.dense(iter) }
    }

    pub(crate) fn rev(&mut self, iter: Iter) -> Iter {
        let iter = self.dense(iter);
        Iter { item: Item::Reversed(iter.item.into(), iter.last), ..iter }
    }

    pub(crate) fn take(&mut self, iter: Iter, count: Operand) -> Iter {
        let (iter, counted) = (self.dense(iter), self.count(Self::usize(0), count, false));
        Iter { item: iter.item.clone(), ..self.zip(iter, counted) }
    }

    pub(crate) fn skip(&mut self, iter: Iter, count: Operand) -> Iter {
        let iter = self.dense(iter);
        let some_left = self.compare(Comparison::Le, count, iter.last);
        let last = self.sub(iter.last, count);
        Iter {
            any: self.binary(BinaryOp::And, iter.any, some_left),
            last: self.assume(last, self.max(iter.last)),
            step: ONE,
            item: Item::Shifted(iter.item.into(), count),
        }
    }

    pub(crate) fn enumerate(&mut self, iter: Iter) -> Iter {
        let iter = self.dense(iter);
        let index = Item::Number(Self::usize(0), self.max(iter.last), None);
        Iter { item: Item::Pair(index.into(), iter.item.into()), ..iter }
    }

    pub(crate) fn zip(&mut self, left: Iter, right: Iter) -> Iter {
        let (left, right) = (self.dense(left), self.dense(right));
        Iter {
            any: self.binary(BinaryOp::And, left.any, right.any),
            last: self.binary(BinaryOp::Min, left.last, right.last),
            step: ONE,
            item: Item::Pair(left.item.into(), right.item.into()),
        }
    }

    /// The number of items.
    pub(crate) fn len(&mut self, iter: Iter) -> Operand {
        let iter = self.dense(iter);
        let len = self.add(iter.last, ONE);
        self.select(iter.any, len, Self::usize(0))
    }

    /// The same items, with what [`pull`](Self::pull) changes in new registers.
    pub(super) fn copy_iter(&mut self, iter: &Iter) -> Iter {
        let Iter { any, last, item, .. } = self.dense(iter.clone());
        let (item, skipped) = match item {
            Item::Shifted(item, skipped) => (item, skipped),
            item => (item.into(), Self::usize(0)),
        };
        let item = Item::Shifted(item, self.copy(skipped));
        Iter { any: self.copy(any), last: self.copy(last), step: ONE, item }
    }

    /// The items of an iterator or a range.
    pub(crate) fn iter_of(&mut self, node: &Node) -> Iter {
        let range = match self.value(node) {
            Node::Iter(iter) => return (*iter).clone(),
            range => range,
        };
        let start = self.scalar(range.field("start"), Type::U64);
        if *range.field("open") != Node::Never {
            return Iter::counting_from(start);
        }
        let inclusive = *range.field("last") != Node::Never;
        let end = self.scalar(range.field(if inclusive { "last" } else { "end" }), Type::U64);
        self.count(start, end, inclusive)
    }

    /// Takes the first or the last item from an iterator or a range in a variable. With none it jumps.
    pub(crate) fn pull(&mut self, variable: &Node, backwards: bool, end: LabelId) -> Node {
        let iter = self.iter_of(variable);
        self.jump_unless(end, iter.any);
        let item = self.item(&iter, if backwards { iter.last } else { Self::usize(0) });
        let more = self.compare(Comparison::Ne, iter.last, Self::usize(0));
        let cell = |operand: Operand| operand.reg().map_or(Node::Never, Node::Cell);
        match self.referent(variable) {
            Node::IterCell(cells) => {
                self.assign(&cell(cells.any), &more.into());
                self.step(&cell(cells.last), BinaryOp::Sub);
                if let (Item::Shifted(_, skipped), false) = (&cells.item, backwards) {
                    self.step(&cell(*skipped), BinaryOp::Add);
                }
            }
            Node::Choice(..) => return self.refuse(super::shapes::UNLIKE),
            range => {
                let (start, last) = (range.field("start"), range.field("last"));
                let is_inclusive = *last != Node::Never && *range.field("open") == Node::Never;
                match (backwards, is_inclusive) {
                    (false, _) => self.step(start, BinaryOp::Add),
                    (true, false) => self.step(range.field("end"), BinaryOp::Sub),
                    (true, true) => self.step(last, BinaryOp::Sub),
                }
                // A step past the type's last value would wrap, so such a range ends as `1..=0`.
                for (bound, empty) in [(start, 1), (last, 0)].into_iter().filter(|_| is_inclusive) {
                    let now = self.scalar(bound, Type::U64);
                    let next = self.select(more, now, Operand::constant(self.type_of(now), empty));
                    self.assign(bound, &next.into());
                }
            }
        }
        item
    }

    /// Changes an integer variable by one.
    fn step(&mut self, variable: &Node, op: BinaryOp) {
        let now = self.scalar(variable, Type::U64);
        let next = self.binary(op, now, Operand::constant(self.type_of(now), 1));
        self.assign(variable, &next.into());
    }

    pub(crate) fn item(&mut self, iter: &Iter, counter: Operand) -> Node {
        self.item_at(&iter.item, counter)
    }

    fn item_at(&mut self, item: &Item, counter: Operand) -> Node {
        match item {
            Item::Number(start, max, _) => {
                let counter = self.cast(counter, self.type_of(*start));
                let number = self.add(*start, counter);
                Node::Scalar(self.assume(number, *max))
            }
            Item::Element(first) => Node::Memory(self.advance(*first, counter)).reference(),
            Item::Part(first, size, end) => {
                let len = end.map_or(*size, |end| {
                    let left = self.sub(end, counter);
                    self.binary(BinaryOp::Min, *size, left)
                });
                Node::Run(Run { first: self.advance(*first, counter), len, is_array: false })
                    .reference()
            }
            Item::Copied(item) => {
                let reference = self.item_at(item, counter);
                self.value(&reference)
            }
            Item::Scaled(item, step) => {
                let counter = self.mul(counter, *step);
                self.item_at(item, counter)
            }
            Item::Reversed(item, last) => {
                let counter = self.sub(*last, counter);
                self.item_at(item, counter)
            }
            Item::Shifted(item, skipped) => {
                let counter = self.add(counter, *skipped);
                self.item_at(item, counter)
            }
            Item::Pair(left, right) => Node::record([
                ("0", self.item_at(left, counter)),
                ("1", self.item_at(right, counter)),
            ]),
        }
    }
}
