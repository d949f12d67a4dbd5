//! `wmma`. PTX does not say how its fragments lie, and here they do as on Hopper, in tiles of `mma`'s.

use warpsafe_core::ir::{BinaryOp::*, InstBuilder, Type};

use super::{
    Element, Form, Fragment, Home, Lowering, Outcome, Role, Space, fragment, pending, refuse,
    required, take_element, take_shape, truth, word,
};
use crate::lower::builder::long;

/// A factor of `f16` has eight registers, however few it needs.
fn padded(role: Role, element: Element, shape: [usize; 3]) -> Outcome<Fragment> {
    let plain = fragment(role, element, shape)?;
    let is_padded = role != Role::Sum && element == Element::HALF && plain.registers() < 8;
    Ok(if is_padded { Fragment { home: Home::Registers(8), ..plain } } else { plain })
}

impl<'a> Lowering<'a> {
    pub(super) fn wmma(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let ([m, n, k], is_store) = (take_shape(form)?, form.take("store"));
        // A wide product is the transpose of a tall one.
        let (shape, is_wide) = ([m.max(n), m.min(n), k], m < n);
        let [of_a, of_b] =
            if is_wide { [Role::Right, Role::Left] } else { [Role::Left, Role::Right] };
        let is_by_rows = required(form.take_any(&["row", "col"]), "a layout")? == "row";
        if form.take("mma") {
            form.take_any(&["row", "col"]);
            let (d, second) = (take_element(form)?, take_element(form)?);
            let [a, b, c] = match form.take_with(Element::named) {
                Some(b) => [second, b, take_element(form)?],
                None => [Element::HALF, Element::HALF, second],
            };
            let of = |role, element| padded(role, element, shape);
            return self.multiply(
                form,
                [of(Role::Sum, d)?, of(of_a, a)?, of(of_b, b)?, of(Role::Sum, c)?],
            );
        }
        let (role, is_turned) = match (form.take("load"), form.take_any(&["a", "b", "c", "d"])) {
            (true, Some("a")) => (of_a, false),
            (true, Some("b")) => (of_b, true),
            _ => (Role::Sum, is_wide),
        };
        let fragment = padded(role, take_element(form)?, shape)?;
        self.move_fragment(form, fragment, is_store, is_by_rows == is_turned)
    }

    fn move_fragment(
        &mut self,
        form: &mut Form<'_, 'a>,
        fragment: Fragment,
        is_store: bool,
        is_transposed: bool,
    ) -> Outcome {
        let ([first, second], stride) = form.operands_and_up_to(1)?;
        let (place, registers) = if is_store { (first, second) } else { (second, first) };
        let (space, bits) = (form.take_with(Space::named), fragment.element.bits());
        let (at, whole) = (self.address(place, space)?, fragment.element.register());
        self.check_alignment(at, 16, truth(false));
        let stride = match stride {
            [stride] => self.read(stride, Type::U32)?,
            _ => word(if is_transposed { fragment.rows } else { fragment.columns } as u32),
        };
        // Across its rows, a register's elements are not adjacent.
        let (piece, step) = match (is_transposed, bits) {
            (false, _) | (_, 32..) => (whole, fragment.element.per_register()),
            (_, 16) => (Type::U16, 1),
            (_, 8) => (Type::U8, 1),
            _ => return refuse("elements below a byte have only one layout"),
        };

        let lane = self.lane();
        let (down, across) = (self.binary(Shr, lane, word(2)), self.binary(And, lane, word(3)));
        let across = self.binary(Mul, across, word(fragment.run() as u32));
        let (start, stride) = (self.cast(at.index, Type::U64), self.cast(stride, Type::U64));
        let places = Vec::from_iter((0..fragment.share()).step_by(step).map(|index| {
            let (row, column) = fragment.place(0, index);
            let [row, column] = [(down, row), (across, column)].map(|(own, first)| {
                let sum = self.binary(Add, own, word(first as u32));
                self.cast(sum, Type::U64)
            });
            let (outer, inner) = if is_transposed { (column, row) } else { (row, column) };
            let before = self.binary(Mul, outer, stride);
            let element = self.binary(Add, before, inner);
            let bit = self.binary(Mul, element, long(bits as u64));
            let byte = self.binary(Shr, bit, word(3));
            pending(space, self.binary(Add, start, byte), at.offset as u64)
        }));
        let places = places.chunks((whole.size() / piece.size()) as usize);
        if is_store {
            for (value, places) in self.read_fragment(registers, &fragment)?.into_iter().zip(places)
            {
                for (index, &at) in (0..).zip(places) {
                    let part = self.part(value, index, piece);
                    self.store_number(at, part);
                }
            }
            return Ok(());
        }
        let values = Vec::from_iter(places.map(|places| {
            let parts = Vec::from_iter(places.iter().map(|&at| self.load_number(piece, at)));
            self.join(&parts, whole)
        }));
        self.write_all(registers, values.into_iter().cycle().take(fragment.registers()).collect())
    }
}
