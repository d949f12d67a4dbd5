//! Brings values that meet, at a label or in a variable, to one shape, so that they differ only in
//! their operands.
//!
//! Values of one type can differ in more: an enum has only the variants that it may be, and a
//! reference names its variable or array. The common shape has the variants and the places of all.

use std::rc::Rc;

use super::{
    Node, Place, Run, Tracer,
    node::{Cases, map_cases},
};
use crate::ir::{ArrayId, InstBuilder, Operand, Type};

pub(super) const UNLIKE: &str = "this cannot be chosen at run time; move its use into each branch";

fn number(value: usize) -> Operand {
    Operand::constant(Type::U32, value as u64)
}

/// The position of an item in a list, to which it is added if it is new.
fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Tracer {
    /// The form that [`widened`](Self::widened) needs. Places whose addresses have different strides
    /// or offsets need it `in_bytes`.
    pub(super) fn canonical(&mut self, node: &Node, in_bytes: bool) -> Node {
        match node {
            _ if node.is_variable() => node.clone(),
            Node::Record(fields) => {
                let mut fields = fields.to_vec();
                fields.sort_by_key(|field| field.0);
                Node::Record(fields.into()).map_fields(|field| self.canonical(field, in_bytes))
            }
            Node::Repeat(item, value, len) if self.spend(*len) => {
                Node::Array(item, vec![self.canonical(value, in_bytes); *len].into())
            }
            Node::Memory(place) if let Some(run) = place.as_array() => {
                self.canonical(&Node::Run(run), in_bytes)
            }
            Node::Memory(place) if in_bytes => Node::Memory(self.in_bytes(*place)),
            Node::Run(run) if in_bytes => {
                Node::Run(Run { first: self.in_bytes(run.first), ..*run })
            }
            _ => map_parts(node, |part| self.canonical(part, in_bytes)),
        }
    }

    /// All of the values in their common shape, if they have one.
    pub(super) fn alike(&mut self, values: &[Node]) -> Option<Vec<Node>> {
        let (first, others) = values.split_first()?;
        let shape = others.iter().try_fold(first.clone(), |all, one| self.widened(&all, one))?;
        values.iter().map(|value| self.widened(value, &shape)).collect()
    }

    /// `own`, with zeros for the parts that only `other` has. It takes no instruction.
    pub(super) fn widened(&mut self, own: &Node, other: &Node) -> Option<Node> {
        Some(match (own, other) {
            _ if own == other => own.clone(),
            (Node::Scalar(_), Node::Scalar(_)) => own.clone(),
            (Node::Record(fields), Node::Record(_)) => {
                let widen = |(name, field): &(&'static str, Node)| {
                    Some((*name, self.widened(field, other.field(name))?))
                };
                Node::Record(fields.iter().map(widen).collect::<Option<_>>()?)
            }
            (Node::Array(item, a), Node::Array(_, b)) if a.len() == b.len() => {
                let items = a.iter().zip(b.iter()).map(|(a, b)| self.widened(a, b));
                Node::Array(item, items.collect::<Option<_>>()?)
            }
            (Node::Enum(tag, a), Node::Enum(_, b)) => Node::Enum(*tag, self.widened_cases(a, b)?),
            (Node::Ref(a), Node::Ref(b)) => {
                let ((which, a), (_, b)) = (self.as_choice(a), self.as_choice(b));
                match self.widened_cases(&a, &b)? {
                    one if one.len() == 1 => one[0].1.clone().reference(),
                    several => Node::Choice(which, several).reference(),
                }
            }
            (Node::Memory(a), Node::Memory(b)) => Node::Memory(self.widened_place(*a, *b)?),
            (Node::Run(a), Node::Run(b)) => {
                let is_array = a.is_array && b.is_array && a.len == b.len;
                Node::Run(Run {
                    first: self.widened_place(a.first, b.first)?,
                    len: a.len,
                    is_array,
                })
            }
            _ => return None,
        })
    }

    fn widened_cases(&mut self, own: &Cases, others: &Cases) -> Option<Cases> {
        let mut all = own.to_vec();
        for (number, other) in others.iter() {
            match all.binary_search_by_key(number, |it| it.0) {
                Ok(at) => all[at].1 = self.widened(&all[at].1, other)?,
                Err(at) => all.insert(at, (*number, self.zeroed(other))),
            }
        }
        Some(all.into())
    }

    /// What a reference points to, as a choice among a value, memory, and each variable.
    fn as_choice(&mut self, target: &Node) -> (Operand, Cases) {
        let which = match target {
            Node::Choice(which, cases) => return (*which, cases.clone()),
            _ if target.is_variable() => 2 + intern(&mut self.referents, target.clone()),
            _ => usize::from(target.is_place()),
        };
        (number(which), [(which, target.clone())].into())
    }

    fn widened_place(&mut self, own: Place, other: Place) -> Option<Place> {
        let form = |it: Place| (it.at.stride, it.at.offset, it.scope, it.layout);
        if form(own) != form(other) {
            return None;
        }
        let mut arrays = [self.arrays_of(own), self.arrays_of(other)].concat();
        arrays.sort();
        arrays.dedup();
        let (mut place, which) =
            (own, own.chosen.map_or(number(own.at.array.0 as usize), |it| it.0));
        place.at.array = arrays[0];
        place.chosen = (arrays.len() > 1).then(|| (which, intern(&mut self.choices, arrays)));
        Some(place)
    }

    fn arrays_of(&self, place: Place) -> Vec<ArrayId> {
        place.chosen.map_or_else(|| vec![place.at.array], |(_, among)| self.choices[among].clone())
    }

    /// One value for several of one shape. `choose` gets the candidates for each number in which
    /// they differ.
    pub(super) fn merge(
        &mut self,
        candidates: &[Node],
        mut choose: impl FnMut(&mut Self, &[Operand]) -> Operand,
    ) -> Node {
        let mut rows = Vec::from_iter(candidates.iter().map(|it| self.operands_in(it).into_iter()));
        self.map_operands(&candidates[0], &mut |tracer, first| {
            let column = Vec::from_iter(rows.iter_mut().filter_map(Iterator::next));
            if column.iter().all(|it| *it == first) { first } else { choose(tracer, &column) }
        })
    }

    pub(super) fn zeroed(&mut self, node: &Node) -> Node {
        self.map_operands(node, &mut |tracer, it| Operand::constant(tracer.type_of(it), 0))
    }

    pub(super) fn operands_in(&mut self, node: &Node) -> Vec<Operand> {
        let mut operands = Vec::new();
        self.map_operands(node, &mut |_, operand| {
            operands.push(operand);
            operand
        });
        operands
    }

    /// Changes each operand that is no part of the shape.
    pub(super) fn map_operands(
        &mut self,
        node: &Node,
        map: &mut dyn FnMut(&mut Self, Operand) -> Operand,
    ) -> Node {
        if node.is_variable() {
            return node.clone();
        }
        let mut node = map_parts(node, |part| self.map_operands(part, map));
        let (own, place) = match &mut node {
            Node::Scalar(it) | Node::Enum(it, _) | Node::Choice(it, _) => (Some(it), None),
            Node::Memory(place) => (None, Some(place)),
            Node::Run(Run { first, len, is_array }) => ((!*is_array).then_some(len), Some(first)),
            _ => (None, None),
        };
        let (index, chosen) = place.map(|it| (&mut it.at.index, &mut it.chosen)).unzip();
        let which = chosen.and_then(Option::as_mut).map(|it| &mut it.0);
        [own, index, which].into_iter().flatten().for_each(|it| *it = map(self, *it));
        node
    }

    /// Traces `work` for each array that a place may be in, and gives the result of the right one.
    pub(crate) fn in_each_array(
        &mut self,
        place: Place,
        mut work: impl FnMut(&mut Self, Place) -> Node,
    ) -> Node {
        let Some((which, _)) = place.chosen else { return work(self, place) };
        let cases = self.arrays_of(place).into_iter().map(|array| {
            let mut one = Place { chosen: None, ..place };
            one.at.array = array;
            (array.0 as usize, Node::Memory(one))
        });
        self.in_each_case(which, &cases.collect(), &mut |tracer, one| match one {
            Node::Memory(place) => work(tracer, *place),
            _ => Node::Never,
        })
    }

    /// Traces `work` for each case under a branch, and gives the result of the right one.
    pub(super) fn in_each_case(
        &mut self,
        which: Operand,
        cases: &Cases,
        work: &mut dyn FnMut(&mut Self, &Node) -> Node,
    ) -> Node {
        let (done, next) = (self.label(), self.label());
        for (position, (number, node)) in cases.iter().enumerate() {
            let is_last = position + 1 == cases.len();
            let holds = if is_last { Self::bool(true) } else { self.is_case(which, *number) };
            if self.jump_unless(next, holds) {
                let result = work(self, node);
                self.jump(done, result);
            }
            self.arrive(next);
        }
        self.arrive(done)
    }

    /// A part of whichever place is chosen.
    pub(super) fn project(
        &mut self,
        choice: &Node,
        mut part: impl FnMut(&mut Self, &Node) -> Node,
    ) -> Node {
        let Node::Choice(which, cases) = choice else { return Node::Never };
        let reference = self.in_each_case(*which, cases, &mut |it, one| part(it, one).reference());
        self.deref(&reference)
    }
}

/// A node with each node inside it changed.
fn map_parts(node: &Node, mut change: impl FnMut(&Node) -> Node) -> Node {
    match node {
        Node::Record(_) => node.map_fields(change),
        Node::Array(item, items) => Node::Array(item, items.iter().map(change).collect()),
        Node::Enum(tag, cases) => Node::Enum(*tag, map_cases(cases, change)),
        Node::Choice(which, cases) => Node::Choice(*which, map_cases(cases, change)),
        Node::Ref(target) => Node::Ref(Rc::new(change(target))),
        _ => node.clone(),
    }
}
