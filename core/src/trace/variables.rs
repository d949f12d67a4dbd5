//! Variables that hold an enum or a reference, and so have a [shape](super::shapes) that can grow.
//!
//! Such a variable starts with registers for its first value. A value with another variant, or one
//! that points elsewhere, adds more, which get their first values where the variable was declared.
//! Code that was traced before cannot see that value, except by way of a loop. So a loop in which an
//! older variable has grown is [traced again](super::Turns).

use super::{
    Node, Tracer,
    node::{case, map_cases},
    shapes::UNLIKE,
};
use crate::ir::{BlockId, InstBuilder, Op, Operand};

pub(crate) struct Variable {
    declared: BlockId,
    /// A reference whose operands are all registers, or an enum whose variants are variables.
    pub(super) cells: Node,
}

impl Tracer {
    pub(super) fn declare_growing(&mut self, value: &Node) -> Node {
        let Some(declared) = self.current else { return Node::Never };
        let (cells, variable): (_, fn(usize) -> Node) = match value {
            Node::Enum(tag, cases) => {
                let cases = map_cases(cases, |fields| self.declare(fields));
                (Node::Enum(self.copy(*tag), cases), Node::EnumCell)
            }
            _ => {
                let value = self.canonical(value, true);
                (self.map_operands(&value, &mut Self::copy), Node::RefCell)
            }
        };
        self.variables.push(Variable { declared, cells });
        variable(self.variables.len() - 1)
    }

    /// A variable for values like this one, which is zero from the end of an earlier block on.
    pub(crate) fn declare_in(&mut self, block: BlockId, like: &Node) -> Node {
        let like = self.canonical(like, true);
        let zeros = self.zeroed(&like);
        self.in_block(block, |tracer| tracer.declare(&zeros))
    }

    /// Adds code with no branches to the end of a block.
    pub(super) fn in_block(
        &mut self,
        block: BlockId,
        code: impl FnOnce(&mut Self) -> Node,
    ) -> Node {
        let Some(open) = self.current else { return Node::Never };
        self.current = Some(block);
        let result = code(self);
        self.current = self.current.and(Some(open));
        result
    }

    pub(super) fn read_growing(&mut self, id: usize) -> Node {
        match self.variables[id].cells.clone() {
            Node::Enum(tag, cases) => {
                Node::Enum(self.copy(tag), map_cases(&cases, |it| self.read(it)))
            }
            reference => self.map_operands(&reference, &mut Self::copy),
        }
    }

    pub(super) fn assign_enum(&mut self, id: usize, value: &Node) {
        let Variable { declared, cells } = &self.variables[id];
        let (Node::Enum(Operand::Reg(dst), own), Node::Enum(src, given)) = (cells.clone(), value)
        else {
            return;
        };
        let (declared, mut all) = (*declared, own.to_vec());
        for (number, fields) in given.iter() {
            let place = case(&own, *number).cloned().unwrap_or_else(|| {
                let place = self.declare_in(declared, fields);
                all.push((*number, place.clone()));
                self.grown.push(declared);
                place
            });
            self.assign(&place, fields);
        }
        self.emit(Op::Move { dst, src: *src });
        all.sort_by_key(|it| it.0);
        self.variables[id].cells = Node::Enum(dst.into(), all.into());
    }

    pub(super) fn assign_reference(&mut self, id: usize, value: &Node) {
        let value = self.canonical(value, true);
        let (declared, old) = (self.variables[id].declared, self.variables[id].cells.clone());
        let Some([mut cells, value]) =
            self.alike(&[old.clone(), value]).and_then(|it| <[_; 2]>::try_from(it).ok())
        else {
            return drop(self.refuse(UNLIKE));
        };
        if cells != old {
            let mut in_register = |tracer: &mut Self, it: Operand| {
                it.reg().map_or_else(|| tracer.copy(it), Operand::Reg)
            };
            cells = self.in_block(declared, |tracer| tracer.map_operands(&cells, &mut in_register));
            self.variables[id].cells = cells.clone();
            self.grown.push(declared);
        }
        let (cells, sources) = (self.operands_in(&cells), self.operands_in(&value));
        for (dst, src) in cells.iter().filter_map(|cell| cell.reg()).zip(sources) {
            self.emit(Op::Move { dst, src });
        }
    }
}
