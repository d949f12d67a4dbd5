//! Finds which of some equal parts of a range holds a number.

use std::ops::Range;

use warpsafe::{DeviceSliceMut, Error, Result, prelude::*};

use super::histogram::histogram;
use crate::view::View;

/// From this `f64` up to twice it, the low word is the fraction and the high word counts units.
const FIXED_POINT: f64 = (1 << 20) as f64;

/// In steps of that fraction, more than a product can differ from the quotient that it stands for.
const DOUBT: u32 = 8;

#[derive(Clone, Copy, Element)]
pub(crate) struct EvenBins {
    bins: usize,
    start: f64,
    end: f64,
    /// Bins for each unit.
    scale: f64,
    /// The greatest fraction of which a product is not sure.
    unsure: u32,
}

impl EvenBins {
    pub(crate) fn new(bins: usize, range: Range<f64>) -> Result<Self> {
        let width = range.end - range.start;
        if !(width > 0.0 && (width * bins as f64).is_finite()) {
            let (value, expected) = (format!("{range:?}"), "finite and not empty");
            return Err(Error::InvalidOption { name: "the histogram's range", value, expected });
        }
        let scale = bins as f64 / width;
        let unsure =
            if (bins as f64) < FIXED_POINT && scale.is_finite() { 2 * DOUBT } else { u32::MAX };
        Ok(Self { bins, start: range.start, end: range.end, scale, unsure })
    }

    /// Overwrites `counts`, which has one for each bin.
    pub(crate) fn count<V: View<Item: Number>>(
        self,
        view: &V,
        counts: DeviceSliceMut<'_, usize, V::Backend>,
    ) -> Result<()> {
        let even = self;
        let guess = op!(|x: V::Item| even.by_product(x.cast()));
        histogram(view, guess, op!(|x: V::Item| even.by_quotient(x.cast())), false, counts)
    }
}

#[device_fn]
impl EvenBins {
    /// The bin, or one that does not exist.
    fn by_quotient(self, x: f64) -> usize {
        if !(self.start <= x && x < self.end) {
            return self.bins;
        }
        let bin = (x - self.start) * self.bins as f64 / (self.end - self.start);
        // Rounding may carry a value just below the end into a bin that does not exist.
        (bin as usize).min(self.bins.saturating_sub(1))
    }

    /// The same with no division and no conversion to an integer, which are both slow, and whether
    /// it is sure. It is not next to an edge.
    fn by_product(self, x: f64) -> (u32, bool) {
        let offset = FIXED_POINT + DOUBT as f64 / 4_294_967_296.0;
        let fixed = (x - self.start).mul_add(self.scale, offset).to_bits();
        let zero = (FIXED_POINT.to_bits() >> 32) as u32;
        (((fixed >> 32) as u32).wrapping_sub(zero), fixed as u32 > self.unsure)
    }
}
