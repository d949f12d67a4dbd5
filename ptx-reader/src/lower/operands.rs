//! Reads and writes an instruction's operands.

use std::rc::Rc;

use warpsafe_core::ir::{BinaryOp, BlockId, InstBuilder, Operand, Reg, Type, UnaryOp};

use super::{Lowering, Outcome, builder::long, refuse};
use crate::{
    addresses,
    syntax::{Global, Item, Literal, Space, Term},
};

/// What a name stands for in one inlined copy of a function.
#[derive(Clone)]
pub(super) enum Bound {
    Register(Reg),
    /// A parameter of a call, as `U64` words, and its index in the body's items.
    Words(Rc<[Reg]>, usize),
    /// The kernel's parameter with this index.
    Argument(usize),
    /// An index into the objects.
    Object(usize),
    /// A local array, by its index in the body's items.
    Local(usize),
    Function(usize),
    Label(BlockId),
}

impl Lowering<'_> {
    pub(super) fn lookup(&mut self, name: &str) -> Outcome<Bound> {
        if let Some(key) = self.frame().body.find(self.scope, name) {
            return self.bind(key);
        }
        let syntax = &self.module.syntax;
        match syntax.lookup(syntax.functions[self.frame().function].unit, name) {
            Some(Global::Function(index)) => Ok(Bound::Function(index)),
            Some(Global::Data(index)) => Ok(Bound::Object(index)),
            Some(Global::Shared(index)) => self
                .declared_object((None, index), &self.module.syntax.shared[index])
                .map(Bound::Object),
            None => {
                refuse(format!("`{name:.60}` is not declared in this module, or not supported"))
            }
        }
    }

    /// An item of the function at hand, and which of its family.
    pub(super) fn bind(&mut self, key @ (item, _): (usize, u32)) -> Outcome<Bound> {
        if let Some(bound) = self.frame().bound.get(&key) {
            return Ok(bound.clone());
        }
        let (body, function) = (self.frame().body.clone(), self.frame().function);
        let bound = match &body.items[item] {
            Item::Label => Bound::Label(self.code.new_block()),
            Item::Targets(_) => return refuse("a list of labels is no operand here"),
            Item::Declared(declaration) => match declaration.space {
                Space::Register if !declaration.is_array => {
                    // Most instructions want an integer with no sign.
                    let ty = declaration.ty;
                    Bound::Register(self.lasting_register(if ty.is_signed() {
                        ty.unsigned()
                    } else {
                        ty
                    }))
                }
                Space::Parameter
                    if self.frames.len() == 1 && item < self.entry.parameters.len() =>
                {
                    Bound::Argument(item)
                }
                Space::Parameter => {
                    let words = declaration.bytes.div_ceil(8);
                    self.spend(words as usize)?;
                    Bound::Words(
                        (0..words).map(|_| self.lasting_register(Type::U64)).collect(),
                        item,
                    )
                }
                Space::Local => Bound::Local(item),
                Space::Shared => {
                    Bound::Object(self.declared_object((Some(function), item), declaration)?)
                }
                _ => {
                    return refuse(format!(
                        "`{:.60}` cannot be declared in a function",
                        declaration.name
                    ));
                }
            },
        };
        self.frame_mut().bound.insert(key, bound.clone());
        Ok(bound)
    }

    pub(super) fn lasting_register(&mut self, ty: Type) -> Reg {
        let register = self.register(ty);
        self.lasting.push(register);
        self.toolkit_registers.extend(self.frame().locals.is_toolkits.then_some(register));
        register
    }

    /// The value of a register or a special register, or the address of anything else.
    pub(super) fn value_of(&mut self, name: &str) -> Outcome<Operand> {
        if self.frame().body.find(self.scope, name).is_none()
            && let Some(special) = self.special(name)
        {
            return Ok(special);
        }
        match self.lookup(name)? {
            Bound::Register(register) => Ok(register.into()),
            Bound::Object(object) => Ok(self.address_of(object)),
            Bound::Local(item) => self.address_of_item(item),
            Bound::Function(index) => Ok(long(addresses::function(index))),
            parameter @ (Bound::Words(..) | Bound::Argument(_)) => self.spill(&parameter),
            Bound::Label(_) => refuse("a label has no value"),
        }
    }

    /// An operand as a value of this type. Of a wider register it is the low bits.
    ///
    /// It may be the operand's own register, so read all operands before writing any.
    pub(super) fn read(&mut self, term: &Term<'_>, ty: Type) -> Outcome<Operand> {
        let value = match *term {
            Term::Literal(Literal::Integer(value)) if ty == Type::Bool => {
                Operand::constant(ty, (value != 0).into())
            }
            Term::Literal(literal) => Operand::constant(ty, literal.bits(ty.is_float(), ty.size())),
            Term::Name(name) => self.value_of(name)?,
            Term::Displaced(name, offset) => {
                let start = self.read(&Term::Name(name), Type::U64)?;
                self.binary(BinaryOp::Add, start, long(offset))
            }
            Term::Not(name) if ty == Type::Bool => {
                let holds = self.read(&Term::Name(name), ty)?;
                self.unary(UnaryOp::Not, holds)
            }
            Term::Negated(name) if ty != Type::Bool => {
                let value = self.read(&Term::Name(name), ty)?;
                self.unary(UnaryOp::Neg, value)
            }
            _ => return refuse("an operand has a form that does not fit here"),
        };
        self.converted(value, ty)
    }

    /// Writes a result. A wider register gets it extended, as the value's own sign says.
    pub(super) fn write(&mut self, term: &Term<'_>, value: Operand) -> Outcome {
        if !matches!(term, Term::Sink) {
            let register = self.destination(term)?;
            let value = self.converted(value, self.type_of(register.into()))?;
            self.assign(register, value);
        }
        Ok(())
    }

    /// Writes `d` or `d|p`. The second value is made only if it is wanted.
    pub(super) fn write_pair(
        &mut self,
        term: &Term<'_>,
        first: Operand,
        second: impl FnOnce(&mut Self) -> Operand,
    ) -> Outcome {
        let Term::Pair(pair) = term else { return self.write(term, first) };
        let second = second(self);
        let second = self.copy(second);
        // The first result may be the guard's own register.
        self.guard = self.guard.map(|guard| self.copy(guard));
        self.write(&pair[0], first)?;
        self.write(&pair[1], second)
    }

    pub(super) fn destination(&mut self, term: &Term<'_>) -> Outcome<Reg> {
        match *term {
            Term::Name(name) if let Bound::Register(register) = self.lookup(name)? => Ok(register),
            _ => refuse("a result must go to a register"),
        }
    }

    pub(super) fn converted(&mut self, value: Operand, to: Type) -> Outcome<Operand> {
        match (self.type_of(value) == Type::Bool) == (to == Type::Bool) {
            true => Ok(self.resize(value, to)),
            false => refuse("it mixes a predicate with a number"),
        }
    }

    /// An operand that must be a constant.
    pub(super) fn immediate(&mut self, term: &Term<'_>) -> Outcome<u32> {
        let bits = self.read(term, Type::U32)?.bits();
        bits.map_or_else(|| refuse("an operand must be a constant"), |bits| Ok(bits as u32))
    }
}
