//! Barriers of a block and of a warp.

use warpsafe_core::ir::{Comparison, Foreign, InstBuilder, Op, Type, UnaryOp};

use super::{Form, Lowering, Outcome, builder::word, refuse};

impl<'a> Lowering<'a> {
    pub(super) fn barrier(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        if form.take("warp") && form.take("sync") {
            let [mask] = form.operands()?;
            let mask = self.read(mask, Type::U32)?;
            self.emit(Op::WarpBarrier { mask });
            return Ok(());
        }
        form.take("cta");
        let aligned = form.take("aligned") || form.opcode == "bar";
        let kind = form.take_any(&["sync", "arrive", "red"]).unwrap_or("sync");
        let (place, reduction) = match (kind, form.all_operands()?) {
            ("red", [result, place @ .., holds]) => (place, Some((result, holds))),
            (_, place) => (place, None),
        };
        let (number, threads) = match place {
            [number] => (self.read(number, Type::U32)?, None),
            [number, threads] => {
                (self.read(number, Type::U32)?, Some(self.read(threads, Type::U32)?))
            }
            _ => return refuse("it needs a barrier's number"),
        };
        let waits = kind != "arrive";
        let Some((result, holds)) = reduction else {
            match (number, threads) == (word(0), None) && aligned && waits {
                true => self.emit(Op::BlockBarrier),
                false => self
                    .emit(Foreign::Barrier { number, threads, aligned, waits, count: None }.into()),
            }
            return Ok(());
        };

        let (operator, _) = (form.take_any(&["popc", "and", "or"]), form.take_type()?);
        let mut holds = self.read(holds, Type::Bool)?;
        if operator == Some("and") {
            holds = self.unary(UnaryOp::Not, holds);
        }
        let count = self.compute(Type::U32, |dst| {
            Foreign::Barrier { number, threads, aligned, waits, count: Some((dst, holds)) }.into()
        });
        let value = match operator {
            Some("and") => self.compare(Comparison::Eq, count, word(0)),
            Some("or") => self.compare(Comparison::Ne, count, word(0)),
            _ => count,
        };
        self.write(result, value)
    }
}
