//! Operations among the lanes of a warp.

use super::thread::{Thread, intrinsics};
use crate::{
    Element,
    ir::{
        BinaryOp, CheckKind, Comparison, InstBuilder, Op, Operand, ShuffleMode, Type, VoteMode,
        WARP_SIZE,
    },
    layout::Layout,
    trace::{Node, Tracer},
    val::{Untyped, Val},
};

intrinsics! {
    /// This thread, for code that is right whatever [`warp_size`](Self::warp_size) is. Without it, what
    /// depends on that size is refused on a device where it is not 32.
    fn any_warp_size(this) -> Thread = [tracer, this] thread_of(field(tracer, this, "mask", Type::U32), Tracer::bool(true));

    /// The lanes of a warp, which is a constant: 32, or on some devices 4, 8 or 16.
    fn warp_size(_) -> usize = [tracer] Tracer::usize(tracer.target.warp_size.into());

    /// `index() % warp_size()`.
    fn lane(this) -> usize = [tracer, this] {
        check_warp_size(tracer, this);
        Node::Scalar(tracer.per_warp(BinaryOp::Rem))
    };

    /// `index() / warp_size()`.
    fn warp_index(this) -> usize = [tracer, this] {
        check_warp_size(tracer, this);
        Node::Scalar(tracer.per_warp(BinaryOp::Div))
    };

    /// This thread, with warp operations that involve only the lanes in `mask`. By default they
    /// involve every lane that exists and has not returned.
    ///
    /// Each lane of the mask must make the same call with the same mask, and a lane that is not
    /// in its own mask faults.
    fn with_mask(this, mask: u32) -> Thread
        = [tracer, this, mask] thread_of(mask.scalar(tracer, Type::U32), field(tracer, this, ANY_SIZE, Type::Bool));

    /// Waits for the lanes of the warp, and orders their accesses: `__syncwarp()`.
    fn sync_warp(this) -> () = [tracer, this] {
        let mask = mask_of(tracer, this);
        tracer.synchronize(Op::WarpBarrier { mask })
    };

    /// The `value` of lane `lane % warp_size()`. Shuffles and votes order no memory.
    ///
    /// A lane that has returned, does not exist or is outside the mask has no value. What any shuffle
    /// gives for it may be discarded, and to use it is a fault.
    fn shuffle[T: Element](this, value: T, lane: usize) -> T
        = [tracer, this, value, lane; layout: &'static Layout = T::LAYOUT]
        shuffle(tracer, this, ShuffleMode::Index, value, layout, lane);

    /// The `value` of the lane `delta % warp_size()` below, or this lane's own if that would be below 0.
    fn shuffle_up[T: Element](this, value: T, delta: usize) -> T
        = [tracer, this, value, delta; layout: &'static Layout = T::LAYOUT]
        shuffle(tracer, this, ShuffleMode::Up, value, layout, delta);

    /// The `value` of the lane `delta % warp_size()` above, or this lane's own if that is past the last.
    fn shuffle_down[T: Element](this, value: T, delta: usize) -> T
        = [tracer, this, value, delta; layout: &'static Layout = T::LAYOUT]
        shuffle(tracer, this, ShuffleMode::Down, value, layout, delta);

    /// The `value` of lane `(lane() ^ bits) % warp_size()`.
    fn shuffle_xor[T: Element](this, value: T, bits: usize) -> T
        = [tracer, this, value, bits; layout: &'static Layout = T::LAYOUT]
        shuffle(tracer, this, ShuffleMode::Xor, value, layout, bits);

    /// A bit for each lane whose `vote` is true.
    fn ballot(this, vote: bool) -> u32 = [tracer, this, vote] poll(tracer, this, VoteMode::Ballot, vote);

    /// Whether any lane's `vote` is true.
    fn any(this, vote: bool) -> bool = [tracer, this, vote] poll(tracer, this, VoteMode::Any, vote);

    /// Whether every lane's `vote` is true.
    fn all(this, vote: bool) -> bool = [tracer, this, vote] poll(tracer, this, VoteMode::All, vote);

    /// A bit for each lane whose `value` has the same bits as this lane's.
    fn match_any[T: Element](this, value: T) -> u32 = [tracer, this, value; layout: &'static Layout = T::LAYOUT] {
        let (mask, value, layout) = (mask_of(tracer, this), value.node(tracer), tracer.resolved(layout));
        let mut words = tracer.split_words(&value, layout);
        words.resize(words.len().max(1), Operand::constant(Type::U32, 0));
        Node::Scalar(words.into_iter().fold(Operand::constant(Type::U32, u64::MAX), |peers, value| {
            let same = tracer.compute(Type::U32, |dst| Op::Match { dst, mask, value });
            tracer.binary(BinaryOp::And, peers, same)
        }))
    };
}

const ANY_SIZE: &str = "any_warp_size";

pub(super) fn thread_of(mask: Operand, any_size: impl Into<Node>) -> Node {
    Node::record([("mask", mask.into()), (ANY_SIZE, any_size.into())])
}

fn field(tracer: &mut Tracer, thread: Untyped, name: &'static str, ty: Type) -> Operand {
    let thread = thread.value(tracer);
    tracer.scalar(thread.field(name), ty)
}

fn check_warp_size(tracer: &mut Tracer, thread: Untyped) {
    let lanes = tracer.target.warp_size;
    if lanes != WARP_SIZE && field(tracer, thread, ANY_SIZE, Type::Bool).bits() != Some(1) {
        tracer.refuse(&format!(
            "this device has warps of {lanes} lanes, and this code may assume 32; if it is right for \
             any `t.warp_size()`, begin with `let t = t.any_warp_size();`"
        ));
    }
}

/// The mask of a warp operation. On a GPU, one that lacks its caller is undefined, so it faults.
pub(crate) fn mask_of(tracer: &mut Tracer, thread: Untyped) -> Operand {
    check_warp_size(tracer, thread);
    let mask = field(tracer, thread, "mask", Type::U32);
    if mask.bits() != Some(u32::MAX.into()) {
        let lane = tracer.per_warp(BinaryOp::Rem);
        let count = tracer.cast(lane, Type::U32);
        let from_own = tracer.binary(BinaryOp::Shr, mask, count);
        let own = tracer.binary(BinaryOp::And, from_own, Operand::constant(Type::U32, 1));
        let inside = tracer.compare(Comparison::Ne, own, Operand::constant(Type::U32, 0));
        let wide = tracer.cast(mask, Type::U64);
        tracer.check(inside, CheckKind::WarpMask, [lane, wide]);
    }
    mask
}

fn shuffle(
    tracer: &mut Tracer,
    thread: Untyped,
    mode: ShuffleMode,
    value: Untyped,
    layout: &'static Layout,
    lane: Untyped,
) -> Node {
    let (mask, value, lane) =
        (mask_of(tracer, thread), value.node(tracer), lane.scalar(tracer, Type::U64));
    let (layout, site) = (tracer.resolved(layout), tracer.site());
    if is_alone(tracer) && (mode == ShuffleMode::Up || lane.bits() == Some(0)) {
        let value = tracer.value(&value);
        let numbers = tracer.operands(&value, layout);
        return tracer.value_of(layout, &numbers);
    }
    if !tracer.pinned {
        tracer.raw_shuffles.push(site);
    }
    let lane = tracer.cast(lane, Type::U32);
    let words: Vec<_> = (tracer.split_words(&value, layout).into_iter())
        .map(|value| tracer.compute(Type::U32, |dst| Op::Shuffle { dst, mode, mask, value, lane }))
        .collect();
    tracer.join_words(&words, layout)
}

fn poll(tracer: &mut Tracer, thread: Untyped, mode: VoteMode, vote: Untyped) -> Node {
    let (mask, value) = (mask_of(tracer, thread), vote.scalar(tracer, Type::Bool));
    let ty = if mode == VoteMode::Ballot { Type::U32 } else { Type::Bool };
    Node::Scalar(match is_alone(tracer) {
        true => tracer.cast(value, ty),
        false => tracer.compute(ty, |dst| Op::Vote { dst, mode, mask, value }),
    })
}

/// Whether a lane has only itself to ask, and no checker wants to see it do so.
fn is_alone(tracer: &Tracer) -> bool {
    tracer.target.reshapes && tracer.target.block_size == [1; 3]
}
