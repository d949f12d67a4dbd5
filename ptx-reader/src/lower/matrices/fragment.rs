//! Which element of a matrix each lane holds, and the arithmetic of a product.
//!
//! Nearly every shape is tiles of 8 rows, in which four neighbouring lanes share a row.

use warpsafe_core::ir::{HostFunction, Type};

use crate::lower::arithmetic::{Format, Round};

const LANES: usize = 32;

/// The numbers that one register takes in the input or the output of a function of the warp.
pub(super) const ROWS: usize = 2 * LANES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Float(Format),
    Tf32,
    /// With so many bits.
    Signed(usize),
    Unsigned(usize),
}

impl Element {
    pub(super) const HALF: Self = Self::Float(Format::Half);
    const DOUBLE: Self = Self::Float(Format::Double);

    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "e4m3" => Self::Float(Format::E4M3),
            "e5m2" => Self::Float(Format::E5M2),
            "f16" => Self::HALF,
            "bf16" => Self::Float(Format::Brain),
            "f32" => Self::Float(Format::Single),
            "f64" => Self::DOUBLE,
            "tf32" => Self::Tf32,
            "s4" | "s8" | "s32" => Self::Signed(name[1..].parse().ok()?),
            "b1" | "u4" | "u8" => Self::Unsigned(name[1..].parse().ok()?),
            _ => return None,
        })
    }

    pub(super) fn bits(self) -> usize {
        match self {
            Self::Float(format) => format.ty().bits() as usize,
            Self::Tf32 => 32,
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
        }
    }

    /// What holds some of them.
    pub(super) fn register(self) -> Type {
        if self == Self::DOUBLE { Type::U64 } else { Type::U32 }
    }

    pub(super) fn per_register(self) -> usize {
        (32 / self.bits()).max(1)
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    fn value(self, bits: u64) -> f64 {
        match self {
            Self::Float(format) => format.value(bits),
            Self::Tf32 => Format::Single.value(bits & !0x1fff),
            Self::Signed(size) => ((bits << (64 - size)) as i64 >> (64 - size)) as f64,
            Self::Unsigned(_) => bits as f64,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Left,
    /// It is taken as its transpose, so that its columns too run along the sum.
    Right,
    Sum,
}

/// Where a warp has one matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// In so many registers of each lane. Those that the matrix does not need repeat the others.
    Registers(usize),
    /// The same for `m8n8k4` of `f16`, which is four products. They lie along the diagonal of one.
    Quads { registers: usize, is_transposed: bool },
    /// In a stage, row by row or else column by column.
    Stage { is_transposed: bool },
}

#[derive(Clone, Copy)]
pub(super) struct Fragment {
    pub(super) role: Role,
    pub(super) element: Element,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) home: Home,
}

impl Fragment {
    /// One of the matrices of a product of some shape, in as few registers as it needs.
    pub(super) fn new(role: Role, element: Element, [m, n, k]: [usize; 3]) -> Option<Self> {
        let (rows, columns, width) = match role {
            Role::Left => (m, k, 4 * element.per_register()),
            Role::Right => (n, k, 4 * element.per_register()),
            Role::Sum => (m, n, 8),
        };
        let home = Home::Registers(rows * columns / LANES / element.per_register());
        (rows.is_multiple_of(8)
            && columns.is_multiple_of(width)
            && (role != Role::Sum || element.bits() >= 16))
            .then_some(Self { role, element, rows, columns, home })
    }

    /// How many adjacent elements of a row a lane has.
    pub(super) fn run(&self) -> usize {
        if self.role == Role::Sum { 2 } else { self.element.per_register() }
    }

    /// How many different elements a lane has.
    pub(super) fn share(&self) -> usize {
        match self.home {
            Home::Quads { registers, .. } => registers * self.element.per_register(),
            _ => self.rows * self.columns / LANES,
        }
    }

    pub(super) fn registers(&self) -> usize {
        match self.home {
            Home::Registers(registers) | Home::Quads { registers, .. } => registers,
            Home::Stage { .. } => 0,
        }
    }

    /// The row and the column of a lane's element with an index.
    pub(super) fn place(&self, lane: usize, index: usize) -> (usize, usize) {
        if let Home::Quads { is_transposed, .. } = self.home {
            let (first, upper) = (lane / 4 % 4 * 8, lane / 16 * 4);
            return match self.role {
                Role::Sum if self.element == Element::HALF => {
                    (first + upper + lane % 4, first + index)
                }
                Role::Sum => {
                    (first + upper + (lane & 1) + (index & 2), first + (index & 5) + (lane & 2))
                }
                _ if is_transposed => (first + upper + index, lane % 4),
                _ => (first + upper + lane % 4, index),
            };
        }
        let (run, tile) = (self.run(), index % self.share() / self.run());
        // The tiles of so many rows go down first, and then across.
        let high = if self.role == Role::Right { 1 } else { self.rows.min(16) / 8 };
        let wide = self.columns / (4 * run);
        let (down, across) = (tile / (high * wide) * high + tile % high, tile / high % wide);
        (down * 8 + lane / 4, (across * 4 + lane % 4) * run + index % run)
    }

    /// How many numbers of a function's input it takes.
    fn len(&self) -> usize {
        match self.home {
            Home::Stage { .. } => self.rows * self.columns * self.element.bits() / 32,
            _ => self.registers() * ROWS,
        }
    }

    /// The bits of a lane's element with an index, and whether any are undefined.
    fn get(&self, input: &[u64], lane: usize, index: usize) -> (u64, bool) {
        let (each, mask) = (self.element.per_register(), self.element.mask());
        let (at, shift) = (index / each * ROWS + lane, index % each * self.element.bits());
        (input[at] >> shift & mask, input[at + LANES] >> shift & mask != 0)
    }

    /// Its numbers row by row, and for each row whether any of it is undefined.
    fn gather(&self, input: &[u64]) -> (Vec<f64>, Vec<bool>) {
        let Self { element, rows, columns, .. } = *self;
        let (mut values, mut spoilt) = (vec![0.0; rows * columns], vec![false; rows]);
        let mut put = |(row, column): (usize, usize), (bits, is_undefined): (u64, bool)| {
            values[row * columns + column] = element.value(bits);
            spoilt[row] |= is_undefined;
        };
        if let Home::Stage { is_transposed } = self.home {
            let (size, mask) = (element.bits(), element.mask());
            for at in 0..rows * columns {
                let word = input[at * size / 32] >> (at * size % 32);
                let place = if is_transposed {
                    (at % rows, at / rows)
                } else {
                    (at / columns, at % columns)
                };
                put(place, (word & mask, word >> 32 & mask != 0));
            }
        } else {
            for index in 0..self.share() {
                (0..LANES)
                    .for_each(|lane| put(self.place(lane, index), self.get(input, lane, index)));
            }
        }
        (values, spoilt)
    }
}

/// `result = left × right + sum`.
pub(super) struct Product {
    pub(super) left: Fragment,
    pub(super) right: Fragment,
    pub(super) sum: Fragment,
    pub(super) result: Fragment,
    pub(super) is_negated: bool,
    pub(super) saturates: bool,
    /// Whether it counts the bits that differ, rather than those that are both set.
    pub(super) is_xor: bool,
}

impl Product {
    /// Its input is the sum, whether to add that, and the two factors.
    ///
    /// PTX leaves the order and the precision of a sum open. Here one of `f64` is a chain of fused
    /// steps, and any other is made in `f64` and rounded once.
    pub(super) fn function(self, name: &str) -> HostFunction<Vec<u64>> {
        HostFunction::new(name, move |input| self.apply(input).unwrap_or_default())
    }

    fn apply(&self, input: &[u64]) -> Option<Vec<u64>> {
        let Self { left, right, sum, result, .. } = self;
        let (sums, rest) = input.split_at_checked(sum.len())?;
        let (adds, rest) = rest.split_at_checked(ROWS)?;
        let (a, b) = rest.split_at_checked(left.len()).filter(|it| it.1.len() == right.len())?;
        let ((a, spoilt_rows), (b, spoilt_columns)) = (left.gather(a), right.gather(b));
        let (depth, element) = (left.columns, result.element);
        // The two may differ in type, and then in `m8n8k4` also in their layout.
        let mut starts = vec![(0.0, false); sum.rows * sum.columns];
        for index in 0..sum.share() {
            for lane in (0..LANES).filter(|&lane| adds[lane] != 0) {
                let ((row, column), (bits, is_undefined)) =
                    (sum.place(lane, index), sum.get(sums, lane, index));
                starts[row * sum.columns + column] = (sum.element.value(bits), is_undefined);
            }
        }

        let mut output = vec![0; result.len()];
        for index in 0..result.share() {
            for lane in 0..LANES {
                let (row, column) = result.place(lane, index);
                let (start, is_undefined) = starts[row * sum.columns + column];
                let total =
                    self.dot(&a[row * depth..][..depth], &b[column * depth..][..depth], start);
                let bits = match element {
                    Element::Float(format) => format.rounded(total, Round::NearestTiesToEven),
                    _ if self.saturates => (total as i32 as u32).into(),
                    _ => (total as i64 as u32).into(),
                };
                let each = element.per_register();
                let (at, shift) = (index / each * ROWS + lane, index % each * element.bits());
                output[at] |= bits << shift;
                if is_undefined
                    || spoilt_rows[row]
                    || spoilt_columns[column]
                    || adds[LANES + lane] != 0
                {
                    output[at + LANES] |= element.mask() << shift;
                }
            }
        }
        Some(output)
    }

    fn dot(&self, a: &[f64], b: &[f64], start: f64) -> f64 {
        let (mut total, sign) = (start, if self.is_negated { -1.0 } else { 1.0 });
        let is_fused = self.result.element == Element::DOUBLE;
        for (&a, &b) in a.iter().zip(b) {
            total = match (is_fused, self.is_xor) {
                (true, _) => a.mul_add(b, total),
                (_, true) => total + (a - b).abs(),
                _ => total + sign * a * b,
            };
        }
        total
    }
}

/// Transposes each register as an 8 × 8 matrix of 16-bit numbers.
pub(super) fn transposition() -> HostFunction<Vec<u64>> {
    HostFunction::new("transpose", |input| {
        let rows = input.chunks_exact(LANES).flat_map(|row| {
            let half = move |lane: usize, upper: usize| {
                row[(lane % 4 * 2 + upper) * 4 + lane / 8] >> (lane / 4 % 2 * 16) & 0xffff
            };
            (0..LANES).map(move |lane| half(lane, 0) | half(lane, 1) << 16)
        });
        rows.collect()
    })
}
