//! The operator of each reduction, and the exact mean of integers.

use warpsafe::prelude::*;

use super::Reduction;
use crate::view::reduce::empty_sum;

/// The reduction of two values, in their order. For a mean it is the sum.
pub(super) fn combine<T: Number>(reduction: Reduction, a: Val<T>, b: Val<T>) -> Val<T> {
    match reduction {
        Reduction::Replace => b,
        Reduction::Sum | Reduction::Mean => a + b,
        Reduction::Product => a * b,
        Reduction::Max => op!(|a: T, b: T| unless_nan(a, b, a.max(b)))(a, b),
        Reduction::Min => op!(|a: T, b: T| unless_nan(a, b, a.min(b)))(a, b),
    }
}

/// The same for a core, which chooses between floats by a branch, and between their bits without one.
pub(super) fn combine_alone<T: Number>(reduction: Reduction, a: Val<T>, b: Val<T>) -> Val<T> {
    let whole = |a, b| combine(reduction, a, b);
    let (low, high) = match reduction {
        Reduction::Max if T::IS_FLOAT => (a, b),
        Reduction::Min if T::IS_FLOAT => (b, a),
        _ => return whole(a, b),
    };
    op!(|a: T, b: T, low: T, high: T| {
        let (first, second) = (a.to_bits(), b.to_bits());
        let chosen = T::from_bits(if low < high { second } else { first });
        // One comparison leaves out NaNs and zeros of both signs.
        if (a - b).abs() > T::ZERO { chosen } else { (whole)(a, b) }
    })(a, b, low, high)
}

/// What the total of so many values leaves in their bucket, with the same bits everywhere.
pub(super) fn result<T: Number>(reduction: Reduction, total: Val<T>, count: Val<usize>) -> Val<T> {
    match reduction {
        Reduction::Replace | Reduction::Max | Reduction::Min => total,
        Reduction::Sum | Reduction::Product => one_nan(total),
        Reduction::Mean => one_nan(total / count.cast::<T>()),
    }
}

/// The value that [`combine`] can start from with no change to the result.
pub(super) fn identity<T: Number>(reduction: Reduction) -> T {
    match reduction {
        Reduction::Replace | Reduction::Sum | Reduction::Mean => empty_sum(),
        Reduction::Product => T::ONE,
        Reduction::Max => f64::NEG_INFINITY.cast(),
        Reduction::Min => f64::INFINITY.cast(),
    }
}

#[device_fn]
pub(super) fn same_bits<T: Number>(a: T, b: T) -> bool {
    a.to_bits() == b.to_bits()
}

/// Processors differ in the NaN that arithmetic gives, so this replaces each by the same one.
fn one_nan<T: Number>(value: Val<T>) -> Val<T> {
    let nan: T = f32::NAN.cast();
    op!(|value: T| if is_nan(value) { nan } else { value })(value)
}

#[device_fn]
#[allow(clippy::eq_op, reason = "only NaN differs from itself")]
fn is_nan<T: Number>(value: T) -> bool {
    value != value
}

/// Of two NaNs it takes the one with the greater bits, so that their order cannot show.
#[device_fn]
fn unless_nan<T: Number>(a: T, b: T, result: T) -> T {
    match (is_nan(a), is_nan(b)) {
        (true, true) if b.to_bits() > a.to_bits() => b,
        (true, _) => a,
        (_, true) => b,
        _ => result,
    }
}

/// The high and the low half of a sum of integers, each counted from its type's minimum. So no
/// term is negative, and 2^64 of them fit.
pub(super) type WideSum = (u64, u64);

#[device_fn]
pub(super) fn wide_term<T: Number>(value: T) -> WideSum {
    (0, value.cast::<u64>().wrapping_sub(T::MIN.cast()))
}

#[device_fn]
pub(super) fn wide_add(a: WideSum, b: WideSum) -> WideSum {
    let (low, carry) = a.1.overflowing_add(b.1);
    (a.0 + b.0 + carry as u64, low)
}

/// The mean of `count` terms, rounded down.
#[device_fn]
pub(super) fn wide_mean<T: Number>(sum: WideSum, count: usize) -> T {
    let ((mut rest, mut quotient), count) = (sum, count as u64);
    if rest == 0 {
        quotient /= count;
    } else {
        // Long division: the low half is shifted out as the quotient is shifted in.
        for _ in 0..u64::BITS {
            let overflows = rest >> 63 == 1;
            (rest, quotient) = (rest << 1 | quotient >> 63, quotient << 1);
            if overflows || rest >= count {
                (rest, quotient) = (rest.wrapping_sub(count), quotient | 1);
            }
        }
    }
    quotient.wrapping_add(T::MIN.cast()).cast()
}
