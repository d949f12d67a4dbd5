//! Comparisons, and the choices that follow from them.

use warpsafe_core::ir::{BinaryOp, Comparison, InstBuilder, Operand, Type, UnaryOp};

use super::{
    Form, Lowering, Outcome, Term,
    bits::connective,
    formats::{Floats, Format},
    refuse, required, type_among,
};

/// What a comparison asks, once its operands' type is known.
#[derive(Clone, Copy)]
enum Relation {
    Plain(Comparison),
    /// Holds wherever the comparison does not, so also for a NaN.
    Not(Comparison),
    /// Whether two floats are numbers that differ.
    Apart,
    /// Whether "neither is a NaN" has this truth value.
    Ordered(bool),
}

impl Relation {
    fn named(name: &str, is_float: bool, is_signed: bool) -> Option<Self> {
        use Comparison::*;
        Some(match (name, is_float, is_signed) {
            ("ne", true, _) => Self::Apart,
            ("neu", true, _) => Self::Plain(Ne),
            ("ltu", true, _) => Self::Not(Ge),
            ("leu", true, _) => Self::Not(Gt),
            ("gtu", true, _) => Self::Not(Le),
            ("geu", true, _) => Self::Not(Lt),
            ("equ", true, _) => Self::Not(Ne),
            ("num", true, _) => Self::Ordered(true),
            ("nan", true, _) => Self::Ordered(false),
            ("lo", false, false) => Self::Plain(Lt),
            ("ls", false, false) => Self::Plain(Le),
            ("hi", false, false) => Self::Plain(Gt),
            ("hs", false, false) => Self::Plain(Ge),
            _ => Self::Plain(comparison(name)?),
        })
    }
}

pub(super) fn comparison(name: &str) -> Option<Comparison> {
    Some(match name {
        "eq" => Comparison::Eq,
        "ne" => Comparison::Ne,
        "lt" => Comparison::Lt,
        "le" => Comparison::Le,
        "gt" => Comparison::Gt,
        "ge" => Comparison::Ge,
        _ => return None,
    })
}

/// What `setp` or `set` found.
struct Verdict {
    /// For the operands, or for their low halves.
    low: Operand,
    /// For the high halves of packed operands.
    high: Option<Operand>,
    /// The predicate to combine each with.
    with: Option<(BinaryOp, Operand)>,
}

impl Lowering<'_> {
    pub(super) fn set_predicate(&mut self, form: &mut Form<'_, '_>) -> Outcome {
        let Verdict { low, high, with } = self.verdict(form)?;
        let ([dst], _) = form.operands_and_up_to(3)?;
        if high.is_some() && !matches!(dst, Term::Pair(_)) {
            return refuse("a packed comparison needs two predicates");
        }
        let first = self.combined(low, with);
        self.write_pair(dst, first, |this| {
            let second = high.unwrap_or_else(|| this.unary(UnaryOp::Not, low));
            this.combined(second, with)
        })
    }

    pub(super) fn set_number(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let (name, ty) = form.take_named_type()?;
        let (floats, verdict) = (Floats::named(name), self.verdict(form)?);
        let is_packed = verdict.high.is_some();
        let fits = floats.map_or(!is_packed || ty.size() == 4, |it| it.is_packed == is_packed);
        if ty == Type::Bool || !fits {
            return refuse("its result's type does not fit its operands");
        }
        let (part, yes) = (
            if is_packed { Type::U16 } else { ty.unsigned() },
            floats.map_or(u64::MAX, |floats| floats.format.one()),
        );
        let [yes, no] = [yes, 0].map(|bits| Operand::constant(part, bits));
        let parts = Vec::from_iter([verdict.low].into_iter().chain(verdict.high).map(|holds| {
            let holds = self.combined(holds, verdict.with);
            self.select(holds, yes, no)
        }));
        Ok(self.join(&parts, ty.unsigned()))
    }

    fn combined(&mut self, holds: Operand, with: Option<(BinaryOp, Operand)>) -> Operand {
        with.map_or(holds, |(op, other)| self.binary(op, holds, other))
    }

    fn verdict(&mut self, form: &mut Form<'_, '_>) -> Outcome<Verdict> {
        let (name, ty) = form.take_named_type()?;
        if ty == Type::Bool {
            return refuse("it is not defined for a predicate");
        }
        let floats = Floats::named(name);
        let relation = form.take_with(|it| Relation::named(it, floats.is_some(), ty.is_signed()));
        let relation = required(relation, "a comparison that fits its type")?;
        let (flushes, combine) = (floats.is_some() && form.take("ftz"), form.take_with(connective));
        let ([_, a, b], other) = form.operands_and_up_to(combine.iter().len())?;
        let with = match combine {
            Some(op) => Some((op, self.read(required(other.first(), "a predicate")?, Type::Bool)?)),
            None => None,
        };
        let ty = match relation {
            Relation::Plain(Comparison::Eq | Comparison::Ne) if ty.is_signed() => ty.unsigned(),
            _ => ty,
        };
        let operands = [self.read(a, ty)?, self.read(b, ty)?];
        let is_packed = floats.is_some_and(|floats| floats.is_packed);
        let mut judge = |index| {
            let [a, b] = operands.map(|it| {
                let it = if is_packed { self.part(it, index, Type::U16) } else { it };
                floats.map_or(it, |floats| self.comparable(it, floats.format, flushes))
            });
            self.relate(relation, a, b)
        };
        Ok(Verdict { low: judge(0), high: is_packed.then(|| judge(1)), with })
    }

    /// A float as one of the IR's.
    fn comparable(&mut self, value: Operand, format: Format, flushes: bool) -> Operand {
        if format.ty().is_float() && !flushes {
            return value;
        }
        self.call_host("widen", Type::F64, &[value], move |it| {
            format.value(format.flushed(it[0], flushes)).to_bits()
        })
    }

    fn relate(&mut self, relation: Relation, a: Operand, b: Operand) -> Operand {
        let mut either = |pairs: [(Comparison, Operand, Operand); 2]| {
            let [first, second] = pairs.map(|(op, a, b)| self.compare(op, a, b));
            self.binary(BinaryOp::Or, first, second)
        };
        let opposite = match relation {
            Relation::Plain(op) => return self.compare(op, a, b),
            Relation::Apart => return either([(Comparison::Lt, a, b), (Comparison::Gt, a, b)]),
            Relation::Ordered(true) => {
                return either([(Comparison::Lt, a, b), (Comparison::Ge, a, b)]);
            }
            Relation::Ordered(false) => self.relate(Relation::Ordered(true), a, b),
            Relation::Not(Comparison::Ne) => self.relate(Relation::Apart, a, b),
            Relation::Not(op) => self.compare(op, a, b),
        };
        self.unary(UnaryOp::Not, opposite)
    }

    pub(super) fn choose(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = form.take_type()?;
        let ty = if ty.is_signed() { ty.unsigned() } else { ty };
        let by =
            if form.opcode == "selp" { Type::Bool } else { type_among(form, &["s32", "f32"])? };
        let [yes, no, mut condition] = self.sources(form, [ty, ty, by])?;
        if by.is_float() {
            condition = self.comparable(condition, Format::Single, form.take("ftz"));
        }
        if by != Type::Bool {
            let zero = Operand::constant(self.type_of(condition), 0);
            condition = self.compare(Comparison::Ge, condition, zero);
        }
        Ok(self.select(condition, yes, no))
    }

    pub(super) fn classify(&mut self, form: &mut Form<'_, '_>) -> Outcome<Operand> {
        let ty = type_among(form, &["f32", "f64"])?;
        let format = if ty == Type::F32 { Format::Single } else { Format::Double };
        let test = form.take_with(|name| -> Option<fn(f64, bool) -> bool> {
            Some(match name {
                "finite" => |value, _| value.is_finite(),
                "infinite" => |value, _| value.is_infinite(),
                "number" => |value, _| !value.is_nan(),
                "notanumber" => |value, _| value.is_nan(),
                // Zero counts as normal.
                "normal" => |value, is_subnormal| value.is_finite() && !is_subnormal,
                "subnormal" => |_, is_subnormal| is_subnormal,
                _ => return None,
            })
        });
        let (test, a) = (required(test, "a property to test")?, self.sources(form, [ty])?);
        Ok(self.call_host("testp", Type::Bool, &a, move |it| {
            test(format.value(it[0]), format.flushed(it[0], true) != it[0]).into()
        }))
    }
}
