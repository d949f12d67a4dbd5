//! Loads and stores. Which array an access goes to is settled last, in `pointers`.

use smallvec::SmallVec;
use warpsafe_core::ir::{
    Address, ArrayId, BinaryOp, CheckKind, Comparison, Duration, Foreign, InstBuilder, MemoryOrder,
    Op, Operand, RANK_SHIFT, Scope, Type,
};

use super::{
    Form, Lowering, Outcome,
    atomics::take_order,
    builder::{long, truth},
    elements,
    operands::Bound,
    refuse,
};
use crate::{
    addresses,
    syntax::{Space, Term},
};

/// The state spaces that an access can name, where `None` is the generic one.
const SPACES: [Option<Space>; 5] =
    [None, Some(Space::Global), Some(Space::Shared), Some(Space::Local), Some(Space::Constant)];

/// An access whose array stands for a state space, and whose index is an address.
pub(super) fn pending(space: Option<Space>, address: Operand, offset: u64) -> Address {
    let number = SPACES.iter().position(|&it| it == space).unwrap_or(0) as u32;
    Address { array: ArrayId(u32::MAX - number), index: address, stride: 1, offset: offset as i64 }
}

/// The state space of an access that is [`pending`].
pub(super) fn pending_space(at: &Address) -> Option<Option<Space>> {
    SPACES.get((u32::MAX - at.array.0) as usize).copied()
}

/// Takes the hints for caches, and gives the number of operands that they add.
pub(super) fn take_cache_hints(form: &mut Form<'_, '_>) -> usize {
    let has_policy = form.take("L2::cache_hint");
    form.take_any(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
    while form
        .take_with(|it| (it.starts_with("L1::") || it.starts_with("L2::")).then_some(()))
        .is_some()
    {}
    has_policy.into()
}

/// Takes `.v2` or `.v4`, and checks the operand against it.
pub(super) fn take_vector<'t, 'a>(
    form: &mut Form<'_, '_>,
    term: &'t Term<'a>,
) -> Outcome<&'t [Term<'a>]> {
    let lanes =
        form.take_any(&["v2", "v4", "v8"]).and_then(|name| name[1..].parse().ok()).unwrap_or(1);
    match elements(term) {
        all if all.len() == lanes => Ok(all),
        all => refuse(format!("a vector of {} is not supported here", all.len())),
    }
}

/// How an access takes part in ordering.
#[derive(Clone, Copy)]
enum Strength {
    Weak,
    /// Nothing writes what it reads during the launch.
    ReadOnly,
    Volatile,
    Atomic(MemoryOrder, Scope),
}

impl<'a> Lowering<'a> {
    pub(super) fn address(&mut self, term: &Term<'_>, space: Option<Space>) -> Outcome<Address> {
        let Term::Memory(base, offset) = *term else {
            return refuse("it needs an address in brackets");
        };
        let (base, offset) = match base {
            Some(name) if let Some(local) = self.local(name, offset)? => local,
            Some(name) => (self.value_of(name)?, offset),
            None => (long(0), offset),
        };
        let base = self
            .converted(base, if self.type_of(base).size() == 8 { Type::U64 } else { Type::U32 })?;
        if self.type_of(base) == Type::U32 && matches!(space, Some(Space::Global | Space::Constant))
        {
            return refuse("an address in global or constant memory must have 64 bits");
        }
        // The address of a parameter is that of a local copy.
        Ok(pending(
            if space == Some(Space::Parameter) { Some(Space::Local) } else { space },
            base,
            offset,
        ))
    }

    pub(super) fn load_or_store(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let (is_store, policies) = (form.opcode == "st", take_cache_hints(form));
        let ([first, second], _) = form.operands_and_up_to(policies)?;
        let (place, values) = if is_store { (first, second) } else { (second, first) };
        let (space, values, ty) =
            (form.take_with(Space::named), take_vector(form, values)?, form.take_type()?);
        if ty == Type::Bool || values.len() * ty.size() as usize > 32 {
            return refuse("it moves a predicate, or more than 32 bytes");
        }
        form.take("weak");
        let strength = match take_order(form) {
            (Some(order), scope) => Strength::Atomic(order, scope),
            _ if form.take("volatile") => Strength::Volatile,
            _ if !is_store && form.take("nc") => Strength::ReadOnly,
            _ => Strength::Weak,
        };

        if let (Some(Space::Parameter), &Term::Memory(Some(name), start)) = (space, place)
            && let parameter @ (Bound::Words(..) | Bound::Argument(_)) = self.lookup(name)?
        {
            return (0..).zip(values).try_for_each(|(n, term)| {
                let offset = start.wrapping_add(n * u64::from(ty.size()));
                if is_store {
                    let value = self.read(term, ty)?;
                    return self.store_parameter(&parameter, offset, value);
                }
                let value = self.load_parameter(&parameter, offset, ty)?;
                self.write(term, value)
            });
        }
        let (at, ty) = (self.address(place, space)?, self.cheapest_type(values, ty));
        // The IR moves at most four numbers and 16 bytes at once.
        let most = (16 / ty.size() as usize).min(4);
        if values.len()
            > if matches!(strength, Strength::Volatile | Strength::Atomic(..)) { 1 } else { most }
        {
            self.check_alignment(at, values.len() as u32 * ty.size(), truth(false));
        }
        // A result may be the address's own register.
        let at =
            if values.len() > most { Address { index: self.copy(at.index), ..at } } else { at };
        for (first, values) in (0..).step_by(most).zip(values.chunks(most)) {
            let at = element(at, first, ty);
            if is_store {
                self.store(at, values, ty, strength)
            } else {
                self.load(at, values, ty, strength)
            }?;
        }
        Ok(())
    }

    /// For an access that is lowered in pieces, none of which is as large as the whole.
    pub(super) fn check_alignment(&mut self, at: Address, size: u32, is_skipped: Operand) {
        let base = self.cast(at.index, Type::U64);
        let address = self.binary(BinaryOp::Add, base, long(at.offset as u64));
        let excess = self.binary(BinaryOp::And, address, long(u64::from(size) - 1));
        let is_aligned = self.compare(Comparison::Eq, excess, long(0));
        let ok = self.select(is_skipped, truth(true), is_aligned);
        self.emit(Op::Check {
            ok,
            kind: CheckKind::Alignment,
            values: [excess, long(size.into())],
        });
    }

    /// Memory holds bits, so the registers' own type serves if it has the size.
    fn cheapest_type(&mut self, values: &[Term<'_>], ty: Type) -> Type {
        let own = values.iter().map(|term| Some(self.destination(term).ok()?.0 as usize));
        let own = Vec::from_iter(own)
            .into_iter()
            .map(|register| Some(self.code.kernel.registers[register?]));
        let common = own.reduce(|a, b| a.filter(|_| a == b)).flatten();
        common.filter(|own| own.bits() == ty.bits()).unwrap_or(ty)
    }

    fn load(&mut self, at: Address, terms: &[Term<'_>], ty: Type, strength: Strength) -> Outcome {
        let dsts: SmallVec<_> = terms.iter().map(|_| self.register(ty)).collect();
        for (n, &dst) in dsts.iter().enumerate() {
            match (strength, element(at, n, ty)) {
                (Strength::Weak | Strength::ReadOnly, _) if n > 0 => {}
                (Strength::Weak, at) => self.emit(Op::Load { dsts: dsts.clone(), at }),
                (Strength::ReadOnly, at) => self.emit(
                    Foreign::Load { dsts: dsts.clone(), at, constant: Duration::Launch }.into(),
                ),
                (Strength::Volatile, at) => self.emit(Foreign::VolatileLoad { dst, at }.into()),
                (Strength::Atomic(order, scope), at) => {
                    self.emit(Op::AtomicLoad { dst, at, order, scope })
                }
            }
        }
        terms.iter().zip(dsts).try_for_each(|(term, value)| self.write(term, value.into()))
    }

    fn store(&mut self, at: Address, terms: &[Term<'_>], ty: Type, strength: Strength) -> Outcome {
        let mut values: SmallVec<[_; 1]> =
            terms.iter().map(|term| self.read(term, ty)).collect::<Outcome<_>>()?;
        // The last tile of a toolkit's scan publishes garbage, which nothing reads.
        if self.entry.from_toolkit && matches!(strength, Strength::Atomic(..)) {
            values.iter_mut().for_each(|value| *value = self.trusted(*value));
        }
        for (n, &value) in values.iter().enumerate() {
            match (strength, element(at, n, ty)) {
                (Strength::Weak | Strength::ReadOnly, _) if n > 0 => {}
                (Strength::Weak | Strength::ReadOnly, at) => {
                    self.emit(Op::Store { at, values: values.clone() })
                }
                (Strength::Volatile, at) => self.emit(Foreign::VolatileStore { at, value }.into()),
                (Strength::Atomic(order, scope), at) => {
                    self.emit(Op::AtomicStore { at, value, order, scope })
                }
            }
        }
        Ok(())
    }

    pub(super) fn address_space(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let reaches_cluster = form.take("shared::cluster");
        let ([dst, address], space) = (form.operands()?, form.take_with(Space::named));
        let address = self.read(address, Type::U64)?;
        if form.opcode == "cvta" {
            let _ = (form.take("to"), form.take_type()?);
            return self.write(dst, address);
        }
        let range = match space {
            _ if reaches_cluster => addresses::SHARED,
            Some(Space::Shared) if self.ranks() > 1 => addresses::SHARED.start..1 << RANK_SHIFT,
            Some(Space::Shared) => addresses::SHARED,
            Some(Space::Global) => addresses::GLOBAL,
            Some(Space::Local) => addresses::LOCAL,
            _ => return refuse("only global, shared and local addresses can be told apart"),
        };
        let inside = self.lies_in(address, range);
        self.write(dst, inside)
    }

    /// Whether a `U64` is in a range, which may wrap.
    pub(super) fn lies_in(&mut self, address: Operand, range: std::ops::Range<u64>) -> Operand {
        let past = self.binary(BinaryOp::Sub, address, long(range.start));
        self.compare(Comparison::Lt, past, long(range.end.wrapping_sub(range.start)))
    }
}

/// The place of a vector's element, which ordered accesses take one by one.
pub(super) fn element(at: Address, number: usize, ty: Type) -> Address {
    Address { offset: at.offset.wrapping_add(number as i64 * i64::from(ty.size())), ..at }
}
