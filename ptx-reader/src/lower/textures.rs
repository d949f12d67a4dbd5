//! Texture and surface objects. A fetch is loads of read-only memory, and a surface is plain memory.

use warpsafe_core::ir::{
    BinaryOp::*, CheckKind, Comparison, Duration, Foreign, InstBuilder, Op, Operand, Reg,
    Terminator, Type,
};

use super::{
    Form, Lowering, Outcome,
    arithmetic::required,
    builder::{long, truth},
    elements,
    memory::{pending, take_cache_hints, take_vector},
    refuse,
};
use crate::{
    syntax::{Space, Term},
    texture::Sampling,
};

const GLOBAL: Option<Space> = Some(Space::Global);

/// In place of an index: the border.
const OUTSIDE: u64 = u64::MAX;

/// What an object points to.
struct Image {
    object: Operand,
    start: Operand,
    pitch: Operand,
    sizes: [Operand; 3],
    sampling: Operand,
}

/// A coordinate for each axis that an instruction has, and whether it is the number of a layer.
type Coordinates<'t, 'a> = Vec<(usize, &'t Term<'a>, bool)>;

impl<'a> Lowering<'a> {
    pub(super) fn texture(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let [first, second] = form.operands()?;
        let (place, values) = if form.opcode == "sust" { (first, second) } else { (second, first) };
        let Term::Indexed(object, coordinates) = place else {
            let (name, _) = (
                required(
                    form.take_any(&["width", "height", "depth"]),
                    "a query that is supported",
                )?,
                form.take_type()?,
            );
            let size = self.image(place)?.sizes
                [usize::from(name == "height") + 2 * usize::from(name == "depth")];
            return self.write(values, size);
        };
        let geometry = required(
            form.take_any(&["1d", "2d", "3d", "a1d", "a2d"]),
            "a geometry that is supported",
        )?;
        let axes: &[usize] = match geometry {
            "1d" => &[0],
            "2d" => &[0, 1],
            "3d" => &[0, 1, 2],
            "a1d" => &[2, 0],
            _ => &[2, 0, 1],
        };
        let (image, terms) = (self.image(object)?, elements(coordinates));
        if terms.len() < axes.len() {
            return refuse("it has too few coordinates");
        }
        let coordinates = axes
            .iter()
            .zip(terms)
            .map(|(&axis, term)| (axis, term, axis == 2 && geometry != "3d"))
            .collect();
        match form.opcode {
            "tex" => self.fetch(form, &image, coordinates, values),
            _ => self.surface(form, &image, coordinates, values),
        }
    }

    fn image(&mut self, term: &Term<'_>) -> Outcome<Image> {
        let object = self.address(term, GLOBAL)?.index;
        let object = self.copy(object);
        let [start, pitch, x, y, z, sampling] = [0, 8, 16, 24, 32, 40]
            .map(|at| self.load_number(Type::U64, pending(GLOBAL, object, at)));
        Ok(Image { object, start, pitch, sizes: [x, y, z], sampling })
    }

    /// The address of so many bytes into a row of a layer.
    fn texel(&mut self, image: &Image, [bytes, y, z]: [Operand; 3]) -> Operand {
        let before = self.binary(Mul, z, image.sizes[1]);
        let row = self.binary(Add, before, y);
        let offset = self.binary(Mul, row, image.pitch);
        let offset = self.binary(Add, offset, bytes);
        self.binary(Add, image.start, offset)
    }

    fn sampled(
        &mut self,
        image: &Image,
        ty: Type,
        field: impl Fn(Sampling) -> u64 + Send + Sync + 'static,
    ) -> Operand {
        self.call_host("sampling", ty, &[image.sampling], move |it| field(Sampling::of(it[0])))
    }

    fn fetch(
        &mut self,
        form: &mut Form<'_, 'a>,
        image: &Image,
        coordinates: Coordinates<'_, '_>,
        values: &Term<'_>,
    ) -> Outcome {
        let (results, ty, index_type) =
            (take_vector(form, values)?, form.take_type()?, form.take_type()?);
        if ty.size() != 4 || results.len() != 4 {
            return refuse("it must give four numbers of 32 bits");
        }
        let blended = coordinates.iter().filter(|it| !it.2 && index_type.is_float()).count();
        let taps =
            self.sampled(image, Type::U64, move |it| if it.is_linear { 1 << blended } else { 1 });
        let sums = [(); 4].map(|()| self.register(Type::U32));
        sums.iter().for_each(|&sum| self.assign(sum, Operand::constant(Type::U32, 0)));
        self.repeat(taps, |this, tap| {
            let (mut indices, mut weight, mut inside) =
                ([long(0); 3], Operand::constant(Type::F32, 1f32.to_bits().into()), truth(true));
            // The last byte of the sampling is free.
            let tap = this.binary(Mul, tap, long(1 << 56));
            let sampling = this.binary(Or, image.sampling, tap);
            for &(axis, term, is_layer) in &coordinates {
                let is_float = index_type.is_float() && !is_layer;
                let operands = [
                    sampling,
                    image.sizes[axis],
                    this.read(term, if is_float { Type::F32 } else { Type::U32 })?,
                ];
                let tap = move |it: &[u64]| match (is_float, is_layer) {
                    (true, _) => Sampling::of(it[0]).tap(
                        axis,
                        it[1],
                        f32::from_bits(it[2] as u32),
                        it[0] >> (56 + axis) & 1 != 0,
                    ),
                    (_, true) => (Some(it[2].min(it[1].saturating_sub(1))), 1.0),
                    _ => (Some(it[2]).filter(|&index| index < it[1]), 1.0),
                };
                indices[axis] = this.call_host("texel", Type::U64, &operands, move |it| {
                    tap(it).0.unwrap_or(OUTSIDE)
                });
                let share = this.call_host("weight", Type::F32, &operands, move |it| {
                    tap(it).1.to_bits().into()
                });
                let is_there = this.compare(Comparison::Ne, indices[axis], long(OUTSIDE));
                (weight, inside) =
                    (this.binary(Mul, weight, share), this.binary(And, inside, is_there));
            }
            let size = this.sampled(image, Type::U64, Sampling::texel_bytes);
            indices[0] = this.binary(Mul, indices[0], size);
            let start = this.texel(image, indices);
            // A neighbour with no weight may be one that nothing has written.
            let counts = this.compare(Comparison::Ne, weight, Operand::constant(Type::F32, 0));
            this.when(counts, |this| {
                (0..).zip(sums).try_for_each(|(channel, sum)| {
                    this.add_channel(image, [start, inside, weight], channel, sum)
                })
            })
        })?;
        results.iter().zip(sums).try_for_each(|(term, sum)| self.write(term, sum.into()))
    }

    /// Adds its share of one channel of a texel to a sum.
    fn add_channel(
        &mut self,
        image: &Image,
        [start, inside, weight]: [Operand; 3],
        channel: u64,
        sum: Reg,
    ) -> Outcome {
        let exists =
            self.sampled(image, Type::Bool, move |it| (channel < it.channels.into()).into());
        self.when(exists, |this| {
            let (value, after) = (this.register(Type::U32), this.code.new_block());
            for ty in [Type::U32, Type::U16, Type::U8] {
                let has_size = this.sampled(image, Type::Bool, move |it| {
                    (u32::from(it.bytes) == ty.size()).into()
                });
                let (is_due, at) = (
                    this.binary(And, inside, has_size),
                    pending(GLOBAL, start, channel * u64::from(ty.size())),
                );
                this.case(is_due, after, |this| {
                    let bits = this.compute(ty, |dst| {
                        Foreign::Load { dsts: [dst][..].into(), at, constant: Duration::Launch }
                            .into()
                    });
                    let read =
                        this.call_host("channel", Type::U32, &[image.sampling, bits], |it| {
                            Sampling::of(it[0]).convert(it[1]).into()
                        });
                    this.assign(value, read);
                    Ok(())
                })?;
            }
            let border =
                this.load_number(Type::U32, pending(GLOBAL, image.object, 48 + 4 * channel));
            this.assign(value, border);
            this.end_and_enter(Terminator::Jump(after), after);
            // A texel that stands alone may be an integer.
            let total =
                this.call_host("blend", Type::U32, &[weight, value.into(), sum.into()], |it| {
                    let [weight, value, sum] = [0, 1, 2].map(|n| f32::from_bits(it[n] as u32));
                    if weight == 1.0 { it[1] } else { weight.mul_add(value, sum).to_bits().into() }
                });
            this.assign(sum, total);
            Ok(())
        })
    }

    /// `suld.b` and `sust.b`, whose x counts bytes.
    fn surface(
        &mut self,
        form: &mut Form<'_, 'a>,
        image: &Image,
        coordinates: Coordinates<'_, '_>,
        values: &Term<'_>,
    ) -> Outcome {
        let (values, ty, edge) = (
            take_vector(form, values)?,
            form.take_type()?,
            form.take_any(&["trap", "clamp", "zero"]),
        );
        let (bytes, _) = (u64::from(ty.size()) * values.len() as u64, take_cache_hints(form));
        if !form.take("b") || bytes > 16 || values.len() > 4 || ty == Type::Bool {
            return refuse("it must move at most 16 bytes, unformatted");
        }
        let (mut indices, mut inside) = ([long(0); 3], truth(true));
        for (axis, term, _) in coordinates {
            let unit = if axis == 0 {
                self.sampled(image, Type::U64, Sampling::texel_bytes)
            } else {
                long(1)
            };
            let (end, index) =
                (self.binary(Mul, image.sizes[axis], unit), self.read(term, Type::I32)?);
            let (last, index) = (
                self.binary(Sub, end, long(if axis == 0 { bytes } else { 1 })),
                self.cast(index, Type::I64),
            );
            let (last, above) = (
                self.bitcast(last, Type::I64),
                self.binary(Max, index, Operand::constant(Type::I64, 0)),
            );
            let nearest = self.binary(Min, above, last);
            let is_there = self.compare(Comparison::Eq, nearest, index);
            (indices[axis], inside) =
                (self.bitcast(nearest, Type::U64), self.binary(And, inside, is_there));
        }
        if edge == Some("trap") {
            self.check(
                inside,
                CheckKind::Assertion("a coordinate lies outside its surface".into()),
                long(0),
            );
        }
        let (at, is_due) = (
            pending(GLOBAL, self.texel(image, indices), 0),
            if edge == Some("zero") { inside } else { truth(true) },
        );
        if form.opcode == "sust" {
            let values = values.iter().map(|it| self.read(it, ty)).collect::<Outcome<_>>()?;
            return self.when(is_due, |this| {
                this.emit(Op::Store { at, values });
                Ok(())
            });
        }
        let dsts = Vec::from_iter(values.iter().map(|_| self.register(ty)));
        dsts.iter().for_each(|&dst| self.assign(dst, Operand::constant(ty, 0)));
        self.when(is_due, |this| {
            this.emit(Op::Load { dsts: dsts[..].into(), at });
            Ok(())
        })?;
        values.iter().zip(dsts).try_for_each(|(term, dst)| self.write(term, dst.into()))
    }
}
