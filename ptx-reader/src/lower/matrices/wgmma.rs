//! `wgmma`. Each warp of the four reads its 16 rows of the left factor and all of the right one.

use warpsafe_core::ir::{
    BinaryOp::*, Bulk, Foreign, HostFunction, InstBuilder, Operand, Queue, Run, Shape, Signal,
    Type, Way,
};

use super::{
    Form, Fragment, Home, Lowering, Outcome, Product, Role, Space, Term, fragment, pending,
    product, refuse, take_element, take_shape, word,
};
use crate::{addresses::DESCRIBED, tensor_map::swizzled};

/// The bytes of a row along the sum, and of the pieces that lie together in every layout.
const DEPTH: u64 = 32;
const PIECE: u64 = 16;

/// Where a matrix descriptor has some `rows` from the `first`.
fn shape(descriptor: u64, first: u64, rows: u64, is_transposed: bool) -> Shape {
    let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift << 4) % DESCRIBED);
    let (width, base) =
        ([16, 128, 64, 32][(descriptor >> 62) as usize], (descriptor >> 49 & 7) << 7);
    let runs = (0..rows * DEPTH / PIECE).map(|piece| {
        let offset = if is_transposed {
            // A piece is 8 rows at one depth.
            let (depth, across, each) =
                (piece / (rows / 8), piece % (rows / 8) + first / 8, width / PIECE);
            let [next_rows, next_depths] =
                if width == PIECE { [stride, leading] } else { [leading, stride] };
            across % each * PIECE
                + across / each * next_rows
                + depth % 8 * width
                + depth / 8 * next_depths
        } else {
            let (row, deeper) = (first + piece / 2, if width == PIECE { leading } else { PIECE });
            row / 8 * stride + row % 8 * width + piece % 2 * deeper
        };
        let address = swizzled((start + offset).wrapping_sub(base), width).wrapping_add(base);
        Run {
            offset: address.wrapping_sub(start),
            staged: (piece * PIECE) as usize,
            bytes: PIECE as usize,
        }
    });
    Shape { stage: vec![0; (rows * DEPTH) as usize], runs: runs.collect(), update: None }
}

impl<'a> Lowering<'a> {
    pub(super) fn wgmma(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let signal = match form.take_any(&["fence", "commit_group", "wait_group", "mma_async"]) {
            Some("fence") => Signal::ProductFence,
            Some("commit_group") => Signal::Commit(Queue::Products),
            Some("wait_group") => {
                Signal::Wait(Queue::Products, self.immediate(&form.operands::<1>()?[0])?)
            }
            _ => return self.start_product(form),
        };
        self.signal(signal)
    }

    fn start_product(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let ([m, n, k], [d, a, b]) =
            (take_shape(form)?, [take_element(form)?, take_element(form)?, take_element(form)?]);
        let ([sums, left, right, adds], options) = form.operands_and_up_to(4)?;
        let options = options.iter().map(|it| self.immediate(it)).collect::<Outcome<Vec<_>>>()?;
        let (signs, transposes) = options.split_at(options.len().min(2));
        if m != 64
            || [a, b].iter().any(|it| it.bits() * k != 8 * DEPTH as usize)
            || a.bits() != 16 && !transposes.is_empty()
        {
            return refuse("its shape does not fit its types");
        }
        let staged = |role, element, flag: Option<&u32>| {
            let home = Home::Stage { is_transposed: flag.is_some_and(|&it| it != 0) };
            fragment(role, element, [16, n, k]).map(|it| Fragment { home, ..it })
        };
        let sum = fragment(Role::Sum, d, [16, n, k])?;
        let factors = match left {
            Term::Vector(_) => {
                [fragment(Role::Left, a, [16, n, k])?, staged(Role::Right, b, transposes.first())?]
            }
            _ => [
                staged(Role::Left, a, transposes.first())?,
                staged(Role::Right, b, transposes.get(1))?,
            ],
        };

        let mut operands = self.read_fragment(sums, &sum)?;
        operands.push(self.read(adds, Type::Bool)?);
        for (term, factor) in [left, right].into_iter().zip(&factors) {
            match factor.home {
                Home::Stage { is_transposed } => self.stage(term, factor, is_transposed)?,
                _ => operands.extend(self.read_fragment(term, factor)?),
            }
        }
        let is_negated = signs.first() != signs.get(1);
        let product = Product { is_negated, ..product(form, [sum, factors[0], factors[1], sum]) };
        let values = self.warpwide(
            product.function("wgmma"),
            operands,
            (sum.registers(), d.register()),
            true,
        );
        self.write_all(sums, values)
    }

    /// Reads a factor from shared memory.
    fn stage(&mut self, descriptor: &Term<'_>, factor: &Fragment, is_transposed: bool) -> Outcome {
        let (descriptor, thread) = (self.read(descriptor, Type::U64)?, self.thread());
        let (rows, first) = (factor.rows as u64, if factor.role == Role::Left { 16 } else { 0 });
        let low = self.cast(descriptor, Type::U32);
        let start = self.binary(Shl, low, word(4));
        let start: Operand = self.with_constant(And, start, DESCRIBED - 1);
        let shape = HostFunction::new("matrix descriptor", move |bits| {
            Ok(shape(bits[0], bits[1] / 32 % 4 * first, rows, is_transposed))
        });
        let (at, operands) = (pending(Some(Space::Shared), start, 0), vec![descriptor, thread]);
        self.emit(
            Foreign::Bulk(Bulk {
                at,
                way: Way::Read,
                queue: Some(Queue::Products),
                is_proxied: true,
                shape,
                operands,
            })
            .into(),
        );
        Ok(())
    }
}
