//! What a closure's instructions say about the kernel that suits it.
//!
//! A core takes adjacent threads as the lanes of vectors whatever they compute. A thread that is alone has less
//! to do for each element, but gets vectors only for plain code.

use warpsafe::{
    Launch, Result,
    backend::TileShape,
    ir::{BinaryOp, Op, Type},
    prelude::*,
};

use super::input::{Input, Operator};
use crate::tuning::{HEAVY_INSTRUCTIONS, WORTH_WEIGHING};

/// Whether an element and its operator take longer to compute than to read.
pub(super) fn is_heavy<T: Element, B: Backend>(
    input: &Input<'_, T, B>,
    op: Operator<'_, T>,
) -> Result<bool> {
    Ok(weigh(input, || item_and_operator(input.item, op), |_, _| true)? >= HEAVY_INSTRUCTIONS)
}

/// Whether an element alone does.
pub(super) fn has_heavy_items<T: Element, B: Backend>(input: &Input<'_, T, B>) -> Result<bool> {
    Ok(weigh(input, || item_alone(input.item), |_, _| true)? >= HEAVY_INSTRUCTIONS)
}

/// Whether narrow elements are computed by division, or by way of 32-bit integers or floats.
pub(super) fn widens<T: Element, B: Backend>(input: &Input<'_, T, B>) -> Result<bool> {
    let is_wide = |op: &Op, ty: Option<Type>| {
        matches!(ty, Some(Type::U32 | Type::I32 | Type::F32 | Type::F64))
            || matches!(op, Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, .. })
    };
    Ok(weigh(input, || item_alone(input.item), is_wide)? > 0)
}

/// Whether an operator is one instruction on integers whose order and grouping cannot show.
pub(crate) fn is_exact<T: Element, B: Backend>(
    device: &Device<B>,
    op: Operator<'_, T>,
) -> Result<bool> {
    use BinaryOp::{Add, And, Max, Min, Mul, Or, Xor};
    Ok(!T::LAYOUT.has_floats
        && matches!(
            operator_alone(op).operation(device)?,
            Some(Add | Mul | Min | Max | And | Or | Xor)
        ))
}

/// Whether threads are alone, and the input is long.
pub(super) fn is_worth_weighing<T, B: Backend>(input: &Input<'_, T, B>) -> bool {
    input.device.capabilities().tile_shape == TileShape::Deep && input.len >= WORTH_WEIGHING
}

/// It is 0 where that is not worth it.
fn weigh<'a, T, B: Backend>(
    input: &Input<'_, T, B>,
    closures: impl FnOnce() -> Launch<'a>,
    count: fn(&Op, Option<Type>) -> bool,
) -> Result<usize> {
    if is_worth_weighing(input) { closures().weigh(input.device, count) } else { Ok(0) }
}

#[kernel(precompiled)]
fn item_alone<T: Element>(_t: Thread, _item: impl Fn(usize) -> T) {}

#[kernel(precompiled)]
fn operator_alone<T: Element>(_t: Thread, _op: impl Fn(T, T) -> T) {}

#[kernel(precompiled)]
fn item_and_operator<T: Element>(_t: Thread, _item: impl Fn(usize) -> T, _op: impl Fn(T, T) -> T) {}
