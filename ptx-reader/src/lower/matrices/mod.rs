//! Tensor cores. A product is a function of the whole warp, and a fragment's loads and stores are
//! plain ones of the lanes that hold it.

mod fragment;
mod wgmma;
mod wmma;

use warpsafe_core::ir::{
    BinaryOp::*, Comparison, Foreign, HostFunction, InstBuilder, Op, Operand, ShuffleMode, Type,
    VoteMode, Warpwide,
};

use self::fragment::{Element, Fragment, Home, Product, Role, transposition};
use super::{
    Form, Lowering, Outcome,
    arithmetic::required,
    builder::{truth, word},
    elements,
    memory::pending,
    refuse,
};
use crate::syntax::{Space, Term};

const ALL_LANES: Operand = word(u32::MAX);

/// Takes a modifier such as `m16n8k16`.
fn take_shape(form: &mut Form<'_, '_>) -> Outcome<[usize; 3]> {
    let shape = form.take_with(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        let size = |text: &str| text.parse().ok().filter(|it| (1..=256).contains(it));
        Some([size(m)?, size(n)?, size(k)?])
    });
    required(shape, "a shape")
}

fn take_element(form: &mut Form<'_, '_>) -> Outcome<Element> {
    required(form.take_with(Element::named), "a type that is supported")
}

fn fragment(role: Role, element: Element, shape: [usize; 3]) -> Outcome<Fragment> {
    Fragment::new(role, element, shape)
        .map_or_else(|| refuse("its shape does not fit its types"), Ok)
}

/// Takes the modifiers that say how a product is summed.
fn product(form: &mut Form<'_, '_>, [result, left, right, sum]: [Fragment; 4]) -> Product {
    let is_integer = matches!(result.element, Element::Signed(_));
    let (saturates, _) = (is_integer && form.take("satfinite"), form.take("rn"));
    let is_xor = form.take("popc") && form.take_any(&["xor", "and"]) == Some("xor");
    Product { left, right, sum, result, is_negated: false, saturates, is_xor }
}

impl<'a> Lowering<'a> {
    pub(super) fn matrix(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let _ = (form.take("sync"), form.take("aligned"));
        // The lanes wait for each other, which orders no memory.
        self.compute(Type::Bool, |dst| Op::Vote {
            dst,
            mode: VoteMode::All,
            mask: ALL_LANES,
            value: truth(true),
        });
        match form.opcode {
            "mma" => self.mma(form),
            "wmma" => self.wmma(form),
            "wgmma" => self.wgmma(form),
            "movmatrix" => {
                let ([dst, src], _) =
                    (form.operands()?, ["m8n8", "trans", "b16"].map(|it| form.take(it)));
                let value = self.read(src, Type::U32)?;
                let moved = self.transposed(vec![value]);
                self.write(dst, moved[0])
            }
            _ => self.move_matrices(form),
        }
    }

    fn warpwide(
        &mut self,
        function: HostFunction<Vec<u64>>,
        operands: Vec<Operand>,
        (count, ty): (usize, Type),
        is_queued: bool,
    ) -> Vec<Operand> {
        let dsts = Vec::from_iter((0..count).map(|_| self.register(ty)));
        let results = dsts.iter().map(|&dst| dst.into()).collect();
        self.emit(Foreign::Warpwide(Warpwide { dsts, function, operands, is_queued }).into());
        results
    }

    fn transposed(&mut self, words: Vec<Operand>) -> Vec<Operand> {
        let count = words.len();
        self.warpwide(transposition(), words, (count, Type::U32), false)
    }

    fn read_fragment(&mut self, term: &Term<'_>, fragment: &Fragment) -> Outcome<Vec<Operand>> {
        let terms = registers_of(term, fragment.registers())?;
        terms.iter().map(|term| self.read(term, fragment.element.register())).collect()
    }

    fn write_all(&mut self, term: &Term<'_>, values: Vec<Operand>) -> Outcome {
        registers_of(term, values.len())?
            .iter()
            .zip(values)
            .try_for_each(|(term, value)| self.write(term, value))
    }

    /// The product of an instruction whose four operands are fragments in registers.
    fn multiply(&mut self, form: &mut Form<'_, 'a>, mut fragments: [Fragment; 4]) -> Outcome {
        let mut terms = form.operands()?.each_ref();
        if fragments[1].role == Role::Right {
            terms.swap(1, 2);
            fragments.swap(1, 2);
        }
        let ([result, left, right, sum], product) = (terms, product(form, fragments));
        let operands = [
            self.read_fragment(sum, &product.sum)?,
            vec![truth(true)],
            self.read_fragment(left, &product.left)?,
            self.read_fragment(right, &product.right)?,
        ];
        let results = (product.result.registers(), product.result.element.register());
        let values =
            self.warpwide(product.function(form.opcode), operands.concat(), results, false);
        self.write_all(result, values)
    }

    fn mma(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let (shape, layouts) =
            (take_shape(form)?, [(); 2].map(|()| form.take_any(&["row", "col"])));
        let [d, a, b, c] =
            [take_element(form)?, take_element(form)?, take_element(form)?, take_element(form)?];
        if (shape, a, b) == ([8, 8, 4], Element::HALF, Element::HALF)
            && [c, d].iter().all(|it| matches!(it.bits(), 16 | 32))
        {
            let quads = |role, element: Element, is_transposed| {
                let (columns, share) = if role == Role::Sum { (32, 8) } else { (4, 4) };
                let home = Home::Quads { registers: share / element.per_register(), is_transposed };
                Fragment { role, element, rows: 32, columns, home }
            };
            let (left, right) = (
                quads(Role::Left, a, layouts[0] == Some("col")),
                quads(Role::Right, b, layouts[1] == Some("row")),
            );
            return self.multiply(
                form,
                [quads(Role::Sum, d, false), left, right, quads(Role::Sum, c, false)],
            );
        }
        if layouts != [Some("row"), Some("col")] {
            return refuse("its layouts must be `.row.col`");
        }
        let of = |role, element| fragment(role, element, shape);
        self.multiply(
            form,
            [of(Role::Sum, d)?, of(Role::Left, a)?, of(Role::Right, b)?, of(Role::Sum, c)?],
        )
    }

    /// `ldmatrix` and `stmatrix`. Each of eight lanes names a row, which four lanes share.
    fn move_matrices(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let ([first, second], is_store) = (form.operands()?, form.opcode == "stmatrix");
        let (place, registers) = if is_store { (first, second) } else { (second, first) };
        let count =
            required(form.take_any(&["x1", "x2", "x4"]), "a count")?[1..].parse().unwrap_or(1);
        let (is_transposed, _) = (
            form.take("trans"),
            (form.take("m8n8"), form.take("b16"), form.take_with(Space::named)),
        );
        let (at, lane) = (self.address(place, Some(Space::Shared))?, self.lane());
        let (own, is_idle) =
            (self.cast(at.index, Type::U32), self.compare(Comparison::Ge, lane, word(8 * count)));
        // What an idle lane names may be undefined.
        let index = self.select(is_idle, word(at.offset.wrapping_neg() as u32), own);
        self.check_alignment(pending(None, index, at.offset as u64), 16, truth(false));

        let (row, column) = (self.binary(Shr, lane, word(2)), self.binary(And, lane, word(3)));
        let column = self.binary(Shl, column, word(2));
        let places = Vec::from_iter((0..count).map(|matrix| {
            let lane = self.binary(Add, row, word(8 * matrix));
            let start = self.compute(Type::U32, |dst| Op::Shuffle {
                dst,
                mode: ShuffleMode::Index,
                mask: ALL_LANES,
                value: own,
                lane,
            });
            pending(Some(Space::Shared), self.binary(Add, start, column), at.offset as u64)
        }));
        let words = match is_store {
            true => registers_of(registers, places.len())?
                .iter()
                .map(|it| self.read(it, Type::U32))
                .collect::<Outcome<_>>()?,
            false => places.iter().map(|&at| self.load_number(Type::U32, at)).collect(),
        };
        let words = if is_transposed { self.transposed(words) } else { words };
        if !is_store {
            return self.write_all(registers, words);
        }
        places.into_iter().zip(words).for_each(|(at, value)| self.store_number(at, value));
        Ok(())
    }
}

fn registers_of<'t, 'a>(term: &'t Term<'a>, count: usize) -> Outcome<&'t [Term<'a>]> {
    match elements(term) {
        all if all.len() == count => Ok(all),
        all => refuse(format!("a fragment has {} registers, not {count}", all.len())),
    }
}
