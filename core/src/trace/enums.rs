//! Values of enums. A tag is the variant's position, and for up to two variants a `Bool`.

use super::{Node, Tracer, node::case};
use crate::ir::{BinaryOp, Comparison, InstBuilder, Operand, Terminator, Type, UnaryOp};

impl Node {
    /// One of `count` variants, with its fields.
    pub(crate) fn variant(number: usize, count: usize, fields: Self) -> Self {
        let ty = if count > 2 { Type::U32 } else { Type::Bool };
        Self::Enum(Operand::constant(ty, number as u64), [(number, fields)].into())
    }

    /// The second of two variants if the condition holds, and else the first.
    pub(crate) fn either(condition: Operand, fields: [Self; 2]) -> Self {
        let is_possible =
            |it: &(usize, Self)| condition.bits().is_none_or(|bits| bits == it.0 as u64);
        Self::Enum(condition, fields.into_iter().enumerate().filter(is_possible).collect())
    }
}

impl Tracer {
    /// The tag that a byte stands for. As on the host, a stray one means the last variant.
    pub(super) fn tag_from(&mut self, byte: Operand, count: usize) -> Operand {
        match count {
            ..=1 => Self::bool(false),
            2 => self.bitcast(byte, Type::Bool),
            _ => {
                let wide = self.cast(byte, Type::U32);
                self.binary(BinaryOp::Min, wide, Operand::constant(Type::U32, count as u64 - 1))
            }
        }
    }

    /// Whether a value is of the variant with this number.
    pub(crate) fn is_variant(&mut self, value: &Node, number: usize) -> Operand {
        match value {
            Node::Enum(_, cases) if case(cases, number).is_none() => Self::bool(false),
            Node::Enum(_, cases) if cases.len() == 1 => Self::bool(true),
            Node::Enum(tag, _) => self.is_case(*tag, number),
            _ => Self::bool(false),
        }
    }

    pub(super) fn is_case(&mut self, tag: Operand, number: usize) -> Operand {
        match (self.type_of(tag), number) {
            (Type::Bool, 0) => self.unary(UnaryOp::Not, tag),
            (Type::Bool, _) => tag,
            (ty, _) => self.compare(Comparison::Eq, tag, Operand::constant(ty, number as u64)),
        }
    }

    /// The fields of an enum that is known to be of this variant, as a place if it is one.
    pub(crate) fn payload(&mut self, node: &Node, number: usize) -> Node {
        let cases = match self.referent(node) {
            Node::Memory(place) => {
                let variant = place.layout.fields().get(number);
                return variant.map_or(Node::Never, |it| Node::Memory(place.part(0, it.2)));
            }
            choice @ Node::Choice(..) => {
                return self.project(&choice, |it, one| it.payload(one, number));
            }
            Node::EnumCell(id) => self.variables[id].cells.clone(),
            value => value,
        };
        if let Node::Enum(_, cases) = &cases
            && let Some(fields) = case(cases, number)
        {
            return fields.clone();
        }
        // No value of that variant comes this way, so no thread does.
        self.close_block(Terminator::Exit);
        Node::Never
    }

    /// The variant's number among `all`, as an integer of this type.
    pub(crate) fn discriminant(&mut self, value: &Node, all: &[(&str, i128)], ty: Type) -> Operand {
        let constant = |number: usize| Operand::constant(ty, all[number].1 as u64);
        let Node::Enum(tag, cases) = value else { return constant(0) };
        if all.windows(2).all(|two| two[1].1 == two[0].1 + 1) {
            let position = self.cast(*tag, ty);
            return self.add(position, constant(0));
        }
        cases.iter().fold(constant(0), |others, &(number, _)| {
            let holds = self.is_variant(value, number);
            self.select(holds, constant(number), others)
        })
    }
}
