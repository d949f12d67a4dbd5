//! The video instructions, which work on bytes and halves of words.
//!
//! Some scalar forms are refused, because an sm_90 GPU does not compute what the ISA describes:
//! a second operation of `.min` or `.max`, a result in `.h1`, most uses of `.sat`, and a `vmad`
//! that scales.

use warpsafe_core::ir::{BinaryOp, InstBuilder, Operand, Type, eval};

use super::{
    Form, Lowering, Outcome, Term, compare::comparison, integer::saturated, refuse, required,
    source_terms, type_among, unsupported,
};
use crate::lower::builder::word;

type Primary = Box<dyn Fn(i64, i64) -> i128 + Send + Sync>;

/// A register without its selector, and that selector's width and digits: `r.b20` has bytes 2, 0.
fn selected<'a>(term: &Term<'a>) -> (Term<'a>, Option<(u32, Vec<u32>)>) {
    let split = match *term {
        Term::Name(name) | Term::Negated(name) => name.rsplit_once('.'),
        _ => None,
    };
    let found = split.and_then(|(name, selector)| {
        let (kind, digits) = selector.split_at_checked(1)?;
        let width = [("b", 8), ("h", 16)].into_iter().find(|it| it.0 == kind)?.1;
        Some((name, (width, digits.chars().map(|it| it.to_digit(8)).collect::<Option<_>>()?)))
    });
    match (found, term) {
        (Some((name, selector)), _) => (Term::Name(name), Some(selector)),
        (None, &Term::Negated(name)) => (Term::Name(name), None),
        (None, _) => (term.clone(), None),
    }
}

/// The width and the index of the part that a scalar instruction's operand selects.
fn one_part<'a>(term: &Term<'a>) -> Outcome<(Term<'a>, u32, u32)> {
    match selected(term) {
        (term, None) => Ok((term, 32, 0)),
        (term, Some((width, digits))) => match digits[..] {
            [index] if index < 32 / width => Ok((term, width, index)),
            _ => refuse("a selector does not fit"),
        },
    }
}

fn part_type(width: u32, is_signed: bool) -> Type {
    let ty = [Type::I8, Type::I16, Type::I32][width as usize / 16];
    if is_signed { ty } else { ty.unsigned() }
}

fn take_sign(form: &mut Form<'_, '_>) -> Outcome<bool> {
    Ok(type_among(form, &["u32", "s32"])?.is_signed())
}

/// The operation on one pair of numbers. `stem` is the opcode without its count of lanes.
fn primary(form: &mut Form<'_, '_>, stem: &str, is_scalar: bool) -> Outcome<Primary> {
    Ok(match (stem, is_scalar) {
        ("vadd", _) => Box::new(|a, b| (a + b).into()),
        ("vsub", _) => Box::new(|a, b| (a - b).into()),
        ("vabsdiff", _) => Box::new(|a, b| a.abs_diff(b).into()),
        ("vmin", _) => Box::new(|a, b| a.min(b).into()),
        ("vmax", _) => Box::new(|a, b| a.max(b).into()),
        ("vavrg", false) => Box::new(|a, b| ((a + b + i64::from(a + b >= 0)) >> 1).into()),
        ("vset", _) => {
            let op = required(form.take_with(comparison), "a comparison")?;
            Box::new(move |a, b| eval::compare(op, Type::I64, a as u64, b as u64).into())
        }
        ("vshl" | "vshr", true) => {
            let mode = required(form.take_any(&["clamp", "wrap"]), "`.clamp` or `.wrap`")?;
            let (wraps, goes_left) = (mode == "wrap", stem == "vshl");
            Box::new(move |a, b| {
                let count = if wraps { b & 31 } else { b.clamp(0, 32) };
                if goes_left { i128::from(a) << count } else { i128::from(a) >> count }
            })
        }
        _ => return unsupported(),
    })
}

impl Lowering<'_> {
    pub(super) fn video(&mut self, form: &mut Form<'_, '_>) -> Outcome {
        let stem = form.opcode.trim_end_matches(['2', '4']);
        if form.opcode == "vmad" {
            return self.video_product(form);
        }
        let width = match &form.opcode[stem.len()..] {
            "" => 32,
            "2" => 16,
            "4" => 8,
            _ => return unsupported(),
        };
        let primary = std::sync::Arc::new(primary(form, stem, width == 32)?);
        if form.all_operands()?.iter().any(|term| matches!(term, Term::Negated(_))) {
            return refuse("an operand cannot be negated here");
        }
        let is_signed = stem != "vset" && take_sign(form)?;
        let signs = [take_sign(form)?, take_sign(form)?];
        let saturates = (width < 32 || (is_signed && stem != "vshl")) && form.take("sat");
        let lane = |this: &mut Self, operands: [Operand; 2]| {
            let (primary, operands) =
                (primary.clone(), operands.map(|it| this.cast(it, Type::I64)));
            this.call_host(stem, Type::U32, &operands, move |it| {
                let exact = primary(it[0] as i64, it[1] as i64);
                (if saturates { saturated(exact, width, is_signed) } else { exact }) as u64
            })
        };
        match width {
            32 => self.scalar_video(form, saturates, signs, lane),
            _ => self.packed_video(form, width, signs, lane),
        }
    }

    fn read_part(&mut self, term: &Term<'_>, is_signed: bool) -> Outcome<Operand> {
        let (term, width, index) = one_part(term)?;
        let whole = self.read(&term, Type::U32)?;
        Ok(self.part(whole, index, part_type(width, is_signed)))
    }

    fn scalar_video(
        &mut self,
        form: &mut Form<'_, '_>,
        saturates: bool,
        signs: [bool; 2],
        lane: impl Fn(&mut Self, [Operand; 2]) -> Operand,
    ) -> Outcome {
        let ([dst], _) = form.operands_and_up_to(3)?;
        let (dst, width, index) = one_part(dst)?;
        if (width, index) == (16, 1) || (saturates && width < 32) {
            return refuse("this part of a register cannot take its result");
        }
        let adds = width == 32 && form.take("add");
        let terms = source_terms(form, if adds || width < 32 { 3 } else { 2 })?;
        let operands = [self.read_part(&terms[0], signs[0])?, self.read_part(&terms[1], signs[1])?];
        let mut result = lane(self, operands);
        if let Some(c) = terms.get(2) {
            let c = self.read(c, Type::U32)?;
            result = self.gather(c, result, adds, width, index);
        }
        self.write(&dst, result)
    }

    fn packed_video(
        &mut self,
        form: &mut Form<'_, '_>,
        width: u32,
        signs: [bool; 2],
        lane: impl Fn(&mut Self, [Operand; 2]) -> Operand,
    ) -> Outcome {
        let ([dst, a, b, c], lanes, adds) = (form.operands()?, 32 / width, form.take("add"));
        // Selectors name the highest lane first, and count the parts of `a` and then those of `b`.
        let parts = |term, first: u32, bound: u32| match selected(term) {
            (term, None) => Ok((term, Vec::from_iter(first..first + lanes))),
            (term, Some((own, digits))) if own == width && digits.iter().all(|&it| it < bound) => {
                Ok((term, digits.into_iter().rev().collect()))
            }
            _ => refuse("a selector does not fit"),
        };
        let (dst, written) = parts(dst, 0, lanes)?;
        let ((a, left), (b, right)) = (parts(a, 0, 2 * lanes)?, parts(b, lanes, 2 * lanes)?);
        if [&left, &right].iter().any(|it| it.len() != lanes as usize) {
            return refuse("a selector does not fit");
        }
        let words = [self.read(&a, Type::U32)?, self.read(&b, Type::U32)?];
        let mut result = self.read(c, Type::U32)?;
        for index in (0..lanes).filter(|index| written.contains(index)) {
            let operands = [(&left, signs[0]), (&right, signs[1])].map(|(parts, is_signed)| {
                let at = parts[index as usize];
                self.part(words[(at / lanes) as usize], at % lanes, part_type(width, is_signed))
            });
            let value = lane(self, operands);
            result = self.gather(result, value, adds, width, index);
        }
        self.write(&dst, result)
    }

    /// Adds a value to a word, or puts it in the place of one part.
    fn gather(
        &mut self,
        whole: Operand,
        value: Operand,
        adds: bool,
        width: u32,
        index: u32,
    ) -> Operand {
        match adds {
            true => self.binary(BinaryOp::Add, whole, value),
            false => self.insert(whole, value, word(index * width), word(width)),
        }
    }

    fn video_product(&mut self, form: &mut Form<'_, '_>) -> Outcome {
        // The result's sign makes no difference to its bits.
        let (_, left, right) = (take_sign(form)?, take_sign(form)?, take_sign(form)?);
        let ([dst, a, b, c], plus_one) = (form.operands()?, form.take("po"));
        let [minus_a, minus_b, subtracts] = [a, b, c].map(|it| matches!(it, Term::Negated(_)));
        let negates = minus_a != minus_b;
        if u8::from(plus_one) + u8::from(negates) + u8::from(subtracts) > 1 {
            return refuse("it may negate its product, negate its last operand, or add one");
        }
        let operands =
            [self.read_part(a, left)?, self.read_part(b, right)?, self.read_part(c, false)?];
        let [a, b, c] = operands.map(|it| self.cast(it, Type::U32));
        let product = self.binary(BinaryOp::Mul, a, b);
        let result = match (negates, subtracts) {
            (true, _) => self.binary(BinaryOp::Sub, c, product),
            (_, true) => self.binary(BinaryOp::Sub, product, c),
            _ => self.binary(BinaryOp::Add, product, c),
        };
        let result = self.with_constant(BinaryOp::Add, result, plus_one.into());
        self.write(dst, result)
    }
}
