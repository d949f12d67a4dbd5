//! Variables and references: declaring, reading, assigning and taking apart.

use std::rc::Rc;

use super::{Node, Run, Tracer};
use crate::{
    ir::{BlockId, InstBuilder, Op, Operand, Type},
    layout::{Field, Shape},
};

const ONE_ARRAY: &str = "a reference that is chosen at run time must always point into the same \
    array; make the candidates parts of one array and choose the index, or choose the value";

impl Tracer {
    /// `*node`. A shared or local array is its own referent.
    pub(crate) fn deref(&mut self, node: &Node) -> Node {
        match node {
            Node::Ref(target) => (**target).clone(),
            Node::RefCell(_) => {
                let reference = self.read(node);
                self.deref(&reference)
            }
            Node::Receiver(both) => both.0.clone(),
            Node::UnreadReceiver(place, ..) => (**place).clone(),
            _ => node.clone(),
        }
    }

    /// What is behind any number of references.
    pub(crate) fn referent(&mut self, node: &Node) -> Node {
        let mut node = node.clone();
        while matches!(
            node,
            Node::Ref(_) | Node::RefCell(_) | Node::Receiver(_) | Node::UnreadReceiver(..)
        ) {
            node = self.deref(&node);
        }
        node
    }

    /// The value that a place holds now.
    pub(crate) fn read(&mut self, node: &Node) -> Node {
        match node {
            Node::Cell(reg) => Node::Scalar(self.copy((*reg).into())),
            // An atomic has no value, so what was copied is a reference to it.
            Node::Memory(place) if matches!(place.layout.shape, Shape::Atomic(_)) => {
                node.clone().reference()
            }
            Node::Memory(place) => self.load(*place),
            Node::Record(_) => node.map_fields(|field| self.read(field)),
            Node::Run(Run { first, len: Operand::Const(len), is_array: true }) => {
                let (item, len) = (first.layout, len.bits as usize);
                if !self.spend(len) {
                    return Node::Never;
                }
                let items = (0..len).map(|i| self.load(first.part(i * item.size, item)));
                Node::Array(item, items.collect())
            }
            Node::RefCell(target) => self.map_operands(target, &mut Self::copy).reference(),
            Node::Receiver(both) => both.1.clone(),
            Node::UnreadReceiver(place, block, position) => {
                self.read_earlier(place, *block, *position)
            }
            Node::IterCell(iter) => Node::Iter(iter.clone()),
            Node::Unset => Node::Never,
            _ => node.clone(),
        }
    }

    /// The value that a place held at an earlier point, which every thread here has passed.
    fn read_earlier(&mut self, place: &Node, block: BlockId, position: usize) -> Node {
        let Some(open) = self.current else { return Node::Never };
        let later = self.code.blocks[block.0 as usize].insts.split_off(position);
        self.current = Some(block);
        let value = self.read(place);
        self.code.blocks[block.0 as usize].insts.extend(later);
        self.current = self.current.and(Some(open));
        value
    }

    /// The value behind any number of references, as an operator or a by-value method sees it.
    pub(crate) fn value(&mut self, node: &Node) -> Node {
        match node {
            Node::Ref(_) | Node::RefCell(_) => {
                let referent = self.referent(node);
                self.read(&referent)
            }
            _ => self.read(node),
        }
    }

    /// The number that a node stands for; any one of type `ty` in dead code.
    pub(crate) fn scalar(&mut self, node: &Node, ty: Type) -> Operand {
        match self.value(node) {
            Node::Scalar(operand) if self.alive() => operand,
            _ => {
                self.refuse("this value was never computed");
                Operand::constant(ty, 0)
            }
        }
    }

    /// Gives a value storage of its own. A place stays as it is.
    pub(crate) fn declare(&mut self, node: &Node) -> Node {
        match node {
            Node::Scalar(value) => self.copy(*value).reg().map_or(Node::Never, Node::Cell),
            Node::Record(_) => node.map_fields(|field| self.declare(field)),
            Node::Array(..) | Node::Repeat(..) => self.spill(node).map_or(Node::Never, Node::Run),
            Node::Iter(iter) => Node::IterCell(iter.clone()),
            Node::Ref(target) => {
                let target = self.canonical(target);
                Node::RefCell(Rc::new(self.map_operands(&target, &mut Self::copy)))
            }
            _ => node.clone(),
        }
    }

    /// `place = value`.
    pub(crate) fn assign(&mut self, place: &Node, value: &Node) {
        match (place, value) {
            _ if !self.alive() => {}
            (Node::Cell(dst), Node::Scalar(src)) => self.emit(Op::Move { dst: *dst, src: *src }),
            (Node::Memory(place), _) => self.store(*place, value),
            (Node::Record(fields), _) => {
                fields.iter().for_each(|(name, field)| self.assign(field, value.field(name)));
            }
            (Node::Run(run), _) if run.is_array => self.store_array(run.first, value),
            (Node::RefCell(cells), Node::Ref(target)) => {
                let target = self.canonical(target);
                let (shape, sources) = self.take_apart(&target);
                let (own_shape, cells) = self.take_apart(cells);
                if shape != own_shape {
                    self.refuse(ONE_ARRAY);
                }
                for (dst, src) in cells.iter().filter_map(|cell| cell.reg()).zip(sources) {
                    self.emit(Op::Move { dst, src });
                }
            }
            (Node::Run(_), _) => drop(self.refuse(ONE_ARRAY)),
            _ => drop(self.refuse("this cannot change at run time; keep a temporary in a `let mut`, and bind each iterator or ordering with a `let` of its own")),
        }
    }

    /// `node.name`, as a place if `node` is one.
    pub(crate) fn field(&mut self, node: &Node, name: &str) -> Node {
        match self.referent(node) {
            Node::Memory(place) => {
                let Shape::Record(fields) = place.layout.shape else { return Node::Never };
                (fields.iter().find(|field| field.0 == name))
                    .map_or(Node::Never, |&Field(_, at, field)| Node::Memory(place.part(at, field)))
            }
            record => record.field(name).clone(),
        }
    }

    /// One value for several that reach the same point. `choose` gets the candidates for each
    /// number in which they differ.
    pub(crate) fn merge(
        &mut self,
        candidates: &[Node],
        mut choose: impl FnMut(&mut Self, &[Operand]) -> Operand,
    ) -> Node {
        let parts: Vec<_> = candidates.iter().map(|node| self.take_apart(node)).collect();
        let Some(((shape, _), others)) = parts.split_first() else { return Node::Never };
        if others.iter().any(|other| other.0 != *shape) {
            let references = candidates.iter().any(|node| matches!(node, Node::Ref(_)));
            return self.refuse(match references {
                true => ONE_ARRAY,
                false => {
                    "only numbers, tuples, arrays, structs and references into one array \
                    can be chosen at run time; move the use of this value into each branch"
                }
            });
        }
        let mut position = 0;
        self.map_operands(shape, &mut |tracer, _| {
            let column: Vec<_> = parts.iter().map(|part| part.1[position]).collect();
            position += 1;
            if column.iter().all(|operand| *operand == column[0]) {
                column[0]
            } else {
                choose(tracer, &column)
            }
        })
    }

    /// A form in which two values of one type differ only in their operands.
    pub(crate) fn canonical(&mut self, node: &Node) -> Node {
        match node {
            Node::Record(fields) => {
                let mut fields: Vec<_> =
                    fields.iter().map(|(name, field)| (*name, self.canonical(field))).collect();
                fields.sort_by_key(|field| field.0);
                Node::Record(fields.into())
            }
            Node::Array(item, items) => {
                Node::Array(item, items.iter().map(|item| self.canonical(item)).collect())
            }
            Node::Repeat(item, value, len) if self.spend(*len) => {
                Node::Array(item, vec![self.canonical(value); *len].into())
            }
            Node::Memory(place) => Node::Memory(self.in_bytes(*place)),
            Node::Run(run) => Node::Run(Run { first: self.in_bytes(run.first), ..*run }),
            Node::Ref(target) => self.canonical(target).reference(),
            _ => node.clone(),
        }
    }

    /// The operands of a node, and the node with zeros in their place.
    fn take_apart(&mut self, node: &Node) -> (Node, Vec<Operand>) {
        let mut operands = Vec::new();
        let shape = self.map_operands(node, &mut |tracer, operand| {
            operands.push(operand);
            Operand::constant(tracer.type_of(operand), 0)
        });
        (shape, operands)
    }

    fn map_operands(
        &mut self,
        node: &Node,
        map: &mut impl FnMut(&mut Self, Operand) -> Operand,
    ) -> Node {
        let mut node = node.clone();
        match &mut node {
            Node::Scalar(operand) => *operand = map(self, *operand),
            Node::Record(_) => return node.map_fields(|field| self.map_operands(field, map)),
            Node::Array(_, items) => {
                *items = items.iter().map(|item| self.map_operands(item, map)).collect();
            }
            Node::Memory(place) => place.at.index = map(self, place.at.index),
            Node::Run(run) => {
                run.first.at.index = map(self, run.first.at.index);
                if !run.is_array {
                    run.len = map(self, run.len);
                }
            }
            Node::Ref(target) => *target = Rc::new(self.map_operands(target, map)),
            _ => {}
        }
        node
    }
}
