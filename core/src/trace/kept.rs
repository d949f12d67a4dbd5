//! What a `Val` stands for, in few bytes. A long kernel has some 10^5 of them, and the first touch of
//! their memory is much of the time that its trace takes.

use std::rc::Rc;

use super::Node;
use crate::ir::{Operand, Reg};

/// A [`Node`], whose common kinds are short.
pub(crate) enum Kept {
    Scalar(Operand),
    Cell(Reg),
    Record(Rc<[(&'static str, Node)]>),
    Ref(Rc<Node>),
    Receiver(Rc<(Node, Node)>),
    Never,
    Other(Box<Node>),
}

impl From<Node> for Kept {
    #[inline]
    fn from(node: Node) -> Self {
        match node {
            Node::Scalar(number) => Self::Scalar(number),
            Node::Cell(reg) => Self::Cell(reg),
            Node::Record(fields) => Self::Record(fields),
            Node::Ref(target) => Self::Ref(target),
            Node::Receiver(both) => Self::Receiver(both),
            Node::Never => Self::Never,
            other => Self::Other(other.into()),
        }
    }
}

impl Kept {
    #[inline]
    pub(crate) fn node(&self) -> Node {
        match self {
            Self::Scalar(number) => Node::Scalar(*number),
            Self::Cell(reg) => Node::Cell(*reg),
            Self::Record(fields) => Node::Record(fields.clone()),
            Self::Ref(target) => Node::Ref(target.clone()),
            Self::Receiver(both) => Node::Receiver(both.clone()),
            Self::Never => Node::Never,
            Self::Other(node) => (**node).clone(),
        }
    }
}
