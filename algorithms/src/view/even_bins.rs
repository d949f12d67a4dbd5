//! Finds which of some equal parts of a range holds a number.

use std::ops::Range;

use warpsafe::{DeviceSliceMut, Error, Result, prelude::*};

use super::View;
use crate::kernels::{
    histogram::{self, Shape, count_tile},
    input::Input,
};

/// From this `f64` up to twice it, the low word is the fraction and the high word counts units.
const FIXED_POINT: f64 = (1 << 20) as f64;
/// The steps of that fraction in a unit.
const STEPS: f64 = (1u64 << 32) as f64;
/// In those steps, more than the rounding of a product comes to.
const DOUBT: f64 = 8.0;
/// From here on, not every integer is an `f64`.
const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Clone, Copy, Element)]
pub(super) struct EvenBins {
    bins: usize,
    start: f64,
    end: f64,
    /// A power of two that keeps the ends' products from overflowing or losing bits.
    zoom: f64,
    /// Bins for each zoomed unit.
    scale: f64,
    /// That of a bin, if every edge is an `f64` and a product is within one bin. Otherwise it is 0.
    width: f64,
    /// What a product is added to, and the greatest fraction of the sum that is not sure.
    offset: f64,
    unsure: u32,
    /// The most bins between a value's and the edge that is nearest to its product.
    slack: usize,
}

impl EvenBins {
    pub(super) fn new(bins: usize, range: Range<f64>) -> Result<Self> {
        let Range { start, end } = range;
        if !(start < end && start.is_finite() && end.is_finite()) {
            let (value, expected) = (format!("{range:?}"), "finite and not empty");
            return Err(Error::InvalidOption { name: "the histogram's range", value, expected });
        }
        let size = start.abs().max(end.abs());
        let zoom = 2f64.powi(if size > 1e200 {
            -200
        } else if size < 1e-200 {
            400
        } else {
            0
        });
        let scale = bins as f64 / (end * zoom - start * zoom);
        // An edge, or an integer, is rounded by up to one part in `EXACT` of the larger end.
        let doubt = DOUBT + (2.0 * STEPS * size * zoom * scale / EXACT).floor();
        let is_quick = (bins as f64) < FIXED_POINT && zoom == 1.0;
        let unsure = if is_quick { (2.0 * doubt) as u32 } else { u32::MAX };
        let slack = if zoom == 1.0 {
            bins.min((doubt / STEPS + 1.5 + bins as f64 * 1e-15) as usize)
        } else {
            bins
        };
        let offset = FIXED_POINT + doubt / STEPS;
        let (width, grain) = ((end - start) / bins as f64, 2f64.powi(size.log2() as i32 - 50));
        let is_exact = [start, width].iter().all(|it| (it / grain).fract() == 0.0)
            && width.mul_add(bins as f64, start) == end;
        let width = if is_exact && unsure < u32::MAX / 2 { width } else { 0.0 };
        Ok(Self { bins, start, end, zoom, scale, width, offset, unsure, slack })
    }

    /// Overwrites `counts`, which has one for each bin.
    pub(super) fn count<V: View<Item: Number>>(
        mut self,
        view: &V,
        counts: DeviceSliceMut<'_, usize, V::Backend>,
    ) -> Result<()> {
        let input @ Input { device, len, item, .. } = input!(view);
        // An integer between whole ends is on an edge, which the offset puts right, or well clear of it.
        let (is_whole, width) =
            (self.start.fract() == 0.0 && self.end.fract() == 0.0, self.end - self.start);
        if !V::Item::IS_FLOAT && is_whole && width * f64::from(self.unsure) < STEPS {
            self.unsure = 0;
        }
        if const { size_of::<V::Item>() == 1 } {
            let (even, nearest) = (self, |byte: Val<V::Item>| byte.cast::<f64>());
            let bin = |byte| op!(|x: f64| even.of((x, 0.0), false))(nearest(byte));
            // SAFETY: the bins are not said to be checked.
            return unsafe { histogram::histogram(input, (&bin, false), counts) };
        }
        let is_exact = V::Item::IS_FLOAT && self.width > 0.0;
        let (nearest, split) = (op!(|x: V::Item| x.cast::<f64>()), op!(|x: V::Item| split(x)));
        if let Some(tables) = histogram::tables(device, len, self.bins)? {
            let (even, is_float) = (self, V::Item::IS_FLOAT);
            let bin = op!(|i: usize| even.of((split)((item)(i)), is_float));
            return histogram::count_in_tables(tables, Input::stored(device, len, &bin), counts);
        }
        histogram::launch(device, len, [size_of::<V::Item>(), 0], counts, |counts, shape| {
            count_even(
                item,
                len,
                nearest,
                split,
                self,
                counts,
                Const((V::Item::IS_FLOAT, is_exact, shape)),
            )
        })
    }
}

/// `nearest` gives an element as an `f64`, and `split` the rest too.
#[kernel(precompiled)]
fn count_even<T: Element>(
    t: Thread,
    item: impl Fn(usize) -> T,
    len: usize,
    nearest: impl Fn(T) -> f64,
    split: impl Fn(T) -> (f64, f64),
    even: EvenBins,
    counts: &[Atomic<usize>],
    Const((is_float, is_exact, shape)): Const<(bool, bool, Shape)>,
) {
    let guess = |x: T| match is_exact {
        true => (even.by_exact_edge(nearest(x)), true),
        false => even.by_product(nearest(x)),
    };
    let bin = |x: T| even.by_edges(split(x), is_float);
    // SAFETY: the guesses are not said to be checked.
    unsafe { count_tile(t, (shape, false), len, item, guess, bin, counts) }
}

#[device_fn]
impl EvenBins {
    /// The bin, with no division and no conversion to an integer, which are both slow, and whether it
    /// is sure. It is not next to an edge.
    fn by_product(self, x: f64) -> (usize, bool) {
        let fixed = (x - self.start).mul_add(self.scale, self.offset).to_bits();
        let zero = (FIXED_POINT.to_bits() >> 32) as u32;
        (((fixed >> 32) as u32).wrapping_sub(zero) as usize, fixed as u32 > self.unsure)
    }

    /// The bin of a [split] number, or one that does not exist.
    #[allow(dead_code, reason = "the host has no use for it")]
    fn of(self, x: (f64, f64), is_float: bool) -> usize {
        match self.by_product(x.0) {
            (bin, true) => bin,
            _ => self.by_edges(x, is_float),
        }
    }

    /// The bin where they have a `width`. The offset makes the product's bin right or one too high.
    fn by_exact_edge(self, x: f64) -> usize {
        let whole = (x - self.start).mul_add(self.scale, self.offset).to_bits() >> 32;
        let edge = (f64::from_bits(whole << 32) - FIXED_POINT).mul_add(self.width, self.start);
        (whole as u32).wrapping_sub((FIXED_POINT.to_bits() >> 32) as u32 + (x < edge) as u32)
            as usize
    }

    /// The bin, or one that does not exist.
    fn by_edges(self, x: (f64, f64), is_float: bool) -> usize {
        if !(x >= (self.start, 0.0) && x < (self.end, 0.0)) {
            return self.bins;
        }
        let estimate = (x.0 - self.start + x.1) * self.scale;
        let nearest = ((estimate + 0.5) as usize).min(self.bins);
        let (mut low, mut high) =
            (nearest.saturating_sub(self.slack), self.bins.min(nearest + self.slack));
        while low + 1 < high {
            let probe = low + (high - low) / 2;
            let is_reached = self.reaches(x, !is_float && x.0.abs() >= EXACT, probe);
            (low, high) = if is_reached { (probe, high) } else { (low, probe) };
        }
        low
    }

    /// Whether a number reaches the start of a bin: its `exact` place, or else the nearest `f64`, and
    /// the lower of two. Both sides are multiplied by the number of bins.
    fn reaches(self, (x, rest_of_x): (f64, f64), exact: bool, bin: usize) -> bool {
        let (all, after) = (self.bins as f64, bin as f64);
        let first = product(self.start * self.zoom, all - after);
        let second = product(self.end * self.zoom, after);
        let (most, carry) = sum(first.0, second.0);
        let (most, rest) = sum(most, carry + (first.1 + second.1));
        let next = f64::from_bits(if x < 0.0 { x.to_bits() - 1 } else { x.abs().to_bits() + 1 });
        let reach = if exact { rest_of_x * self.zoom } else { (next - x) * self.zoom * 0.5 };
        // Zooming out could lose the sign of a tiny number.
        if most == 0.0 {
            x >= 0.0
        } else {
            (-x * self.zoom).mul_add(all, most) + rest <= reach * all
        }
    }
}

/// A number as the nearest `f64`, and the rest.
#[device_fn]
fn split<T: Number>(x: T) -> (f64, f64) {
    if T::IS_FLOAT || T::BITS < 64 {
        return (x.cast(), 0.0);
    }
    let low = x.cast::<u32>();
    sum((x - low.cast::<T>()).cast(), low as f64)
}

/// The rounded sum, and its error.
#[device_fn]
fn sum(a: f64, b: f64) -> (f64, f64) {
    let total = a + b;
    let of_b = total - a;
    (total, (a - (total - of_b)) + (b - of_b))
}

/// The rounded product, and its error.
#[device_fn]
fn product(a: f64, b: f64) -> (f64, f64) {
    (a * b, a.mul_add(b, -(a * b)))
}
