//! Variables and references: declaring, reading, assigning and taking apart.

use super::{Node, Run, Tracer, shapes::UNLIKE};
use crate::{
    ir::{BlockId, InstBuilder, Op, Operand, Type},
    layout::{Field, Shape},
};

impl Tracer {
    /// `*node`. A shared or local array is its own referent.
    pub(crate) fn deref(&mut self, node: &Node) -> Node {
        match node {
            Node::Ref(target) => (**target).clone(),
            Node::RefCell(_) | Node::Choice(..) if node.is_borrowed() => {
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
        while node.is_borrowed() || matches!(node, Node::Receiver(_) | Node::UnreadReceiver(..)) {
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
            Node::Record(fields)
                if !fields.iter().all(|it| matches!(it.1, Node::Scalar(_) | Node::Enum(..))) =>
            {
                node.map_fields(|field| self.read(field))
            }
            Node::Run(Run { first, len: Operand::Const(len), is_array: true }) => {
                let (item, len) = (first.layout, len.bits as usize);
                if !self.spend(len) {
                    return Node::Never;
                }
                let items = (0..len).map(|i| self.load(first.part(i * item.size, item)));
                Node::Array(item, items.collect())
            }
            Node::RefCell(id) | Node::EnumCell(id) => self.read_growing(*id),
            Node::Choice(which, places) => self.in_each_case(*which, places, &mut Self::read),
            Node::Receiver(both) => both.1.clone(),
            Node::UnreadReceiver(place, block, position) => {
                self.read_earlier(place, *block, *position)
            }
            Node::IterCell(iter) => Node::Iter(self.copy_iter(iter).into()),
            Node::Unset(_) => Node::Never,
            _ => node.clone(),
        }
    }

    /// The value that a place held at an earlier point, which every thread here has passed.
    fn read_earlier(&mut self, place: &Node, block: BlockId, position: usize) -> Node {
        let later = self.code.blocks[block.0 as usize].insts.split_off(position);
        let value = self.in_block(block, |tracer| tracer.value(place));
        self.code.blocks[block.0 as usize].insts.extend(later);
        value
    }

    /// The value behind any number of references, as an operator or a by-value method sees it.
    pub(crate) fn value(&mut self, node: &Node) -> Node {
        match node {
            Node::Ref(_) | Node::RefCell(_) | Node::Choice(..) => {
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
            Node::Iter(iter) => Node::IterCell(self.copy_iter(iter).into()),
            Node::Ref(_) | Node::Enum(..) => self.declare_growing(node),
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
            (Node::RefCell(id), Node::Ref(_)) => self.assign_reference(*id, value),
// The `min` of two references to numbers is traced as a number.
(Node::RefCell(id), _) => self.assign_reference(*id, &value.clone().reference()),
(Node::EnumCell(id), _) => self.assign_enum(*id, value),
(Node::Choice(which, places), _) => {
self.in_each_case(*which, places, &mut |tracer, one| { tracer.assign(one, value); Node::unit() });
}
(Node::Run(_), _) => drop(self.refuse(UNLIKE)),
_ => drop(self.refuse("this cannot change at run time; keep a temporary in a `let mut`, and bind each iterator or ordering with a `let` of its own")),
        }
    }

    /// `node.name`, as a place if `node` is one.
    pub(crate) fn field(&mut self, node: &Node, name: &str) -> Node {
        match self.referent(node) {
            Node::Memory(place) => (place.layout.fields().iter().find(|field| field.0 == name))
                .map_or(Node::Never, |&Field(_, at, field)| Node::Memory(place.part(at, field))),
            choice @ Node::Choice(..) => self.project(&choice, |it, one| it.field(one, name)),
            record => record.field(name).clone(),
        }
    }
}
