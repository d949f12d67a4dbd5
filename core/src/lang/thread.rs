//! A kernel's view of the launch: where it is, its arrays, and block-wide synchronisation.

use std::{convert::Infallible, sync::atomic::Ordering};

use super::{
    atomic::{Atomic, Stored, sealed::Stored as _},
    sequence::{Local, Sequence, Shared, Slice, on_run},
    warp::thread_of,
};
use crate::{
    Dim3, Element, Number,
    ir::{
        BinaryOp, CheckKind, Comparison, Foreign, InstBuilder, MemoryOrder, Op, Operand, Scope,
        Special, Storage, Type,
    },
    layout::Layout,
    trace::{Detour, Node, Run, Tracer, with},
    val::{Untyped, Val, step},
};

/// A GPU counts no more groups of copies. To wait for more of them than was asked is harmless.
const MOST_PENDING: u64 = 63;

/// One thread of a launch: the first parameter of every [`kernel`](crate::kernel).
///
/// It exists only on a device, so the host cannot call a function that takes one. The block's
/// size is known when a kernel is compiled, so anything computed from it is a constant.
#[derive(Clone, Copy, Debug)]
pub struct Thread(pub(super) Infallible);

/// The `Thread` of a kernel's twin, whose warp operations take in every lane.
pub fn thread<T>() -> Val<T>
where
    T: super::refusals::FirstParameter,
{
    step!([_tracer] thread_of(Operand::constant(Type::U32, u64::MAX), Tracer::bool(false)))
}

/// That of a precompiled kernel. They are the library's own, and right for warps of any size.
pub fn thread_of_library() -> Val<Thread> {
    thread::<Thread>().any_warp_size()
}

/// Declares methods of `Thread` for the original, and their twins.
macro_rules! intrinsics {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $([$($generics:tt)*])? ($this:pat $(, $arg:ident: $ty:ty)*) -> $result:ty
            = [$($parameters:tt)*] $body:expr;
    )*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "these never run")]
        impl Thread {$(
            $(#[$doc])*
            pub fn $name $(<$($generics)*>)? (self $(, $arg: $ty)*) -> $result {
                match self.0 {}
            }
        )*}

        #[doc(hidden)]
        impl Val<Thread> {$(
            pub fn $name $(<$($generics)*>)? (self $(, $arg: Val<$ty>)*) -> Val<$result> {
                let $this = self;
                $crate::val::step!([$($parameters)*] $body)
            }
        )*}
    };
}
pub(super) use intrinsics;

intrinsics! {
    /// This thread's place in its block, in row-major order: `threadIdx.x` in one dimension.
    fn index(_) -> usize = [tracer] tracer.thread_number();

    /// The block's place in the grid, in row-major order.
    fn block_index(_) -> usize = [tracer] tracer.block_number();

    /// `block_index() * block_size() + index()`.
    fn global_index(_) -> usize = [tracer] {
        let (block, thread) = (tracer.block_number(), tracer.thread_number());
        let before = tracer.mul(block, tracer.threads());
        Node::Scalar(tracer.add(before, thread))
    };

    /// The number of threads in a block.
    fn block_size(_) -> usize = [tracer] tracer.threads();

    /// The number of blocks.
    fn grid_size(_) -> usize = [tracer] tracer.blocks();

    /// The number of threads in the launch.
    fn global_size(_) -> usize = [tracer] {
        let blocks = tracer.blocks();
        Node::Scalar(tracer.mul(blocks, tracer.threads()))
    };

    /// `threadIdx`.
    fn index_3d(_) -> Dim3 = [tracer] dim3(tracer.thread_place());

    /// `blockIdx`.
    fn block_index_3d(_) -> Dim3 = [tracer] dim3(tracer.block_place());

    /// `blockIdx * blockDim + threadIdx`.
    fn global_index_3d(_) -> Dim3 = [tracer] {
        let (block, size, thread) = (tracer.block_place(), tracer.block_shape(), tracer.thread_place());
        dim3([0, 1, 2].map(|axis| {
            let before = tracer.mul(block[axis], size[axis]);
            tracer.add(before, thread[axis])
        }))
    };

    /// `blockDim`.
    fn block_size_3d(_) -> Dim3 = [tracer] dim3(tracer.block_shape());

    /// `gridDim`.
    fn grid_size_3d(_) -> Dim3 = [tracer] dim3(tracer.grid_shape());

    /// `N` elements that the block shares, with unspecified contents.
    fn shared[T: Stored, const N: usize](_) -> Shared<T> = [tracer; item: &'static Layout = T::STORED, len: usize = N] {
        new_shared(tracer, item, len as u64)
    };

    /// Like [`shared`](Self::shared), with a length that is computed from constants, such as
    /// [`block_size`](Self::block_size).
    fn shared_slice[T: Stored](_, len: usize) -> Shared<T> = [tracer, len; item: &'static Layout = T::STORED] {
        known_len(tracer, len).map_or(Node::Never, |len| new_shared(tracer, item, len))
    };

    /// The shared memory that [`Grid::shared_bytes`](crate::Grid::shared_bytes) asked for. Every
    /// call gives the same bytes.
    fn dynamic_shared[T: Stored](_) -> Shared<T> = [tracer; item: &'static Layout = T::STORED] {
        let item = tracer.resolved(item);
        let bytes = tracer.special(Special::DynamicSharedBytes, u32::MAX);
        let len = tracer.binary(BinaryOp::Div, bytes, Tracer::usize(item.size.max(1) as u64));
        Node::Run(tracer.new_run(Storage::DynamicShared, item, len))
    };

    /// An array of this thread with unspecified contents, whose length is computed from constants.
    /// Like any array, it lives in registers if every index into it is a constant.
    fn local[T: Element](_, len: usize) -> Local<T> = [tracer, len; item: &'static Layout = T::LAYOUT] {
        let item = tracer.resolved(item);
        known_len(tracer, len).map_or(Node::Never, |len| Node::Run(tracer.new_local(item, len as usize)))
    };

    /// Waits for every thread of the block, and orders their accesses: `__syncthreads()`.
    ///
    /// Every thread must reach this very call.
    fn sync_block(_) -> () = [tracer] tracer.synchronize(Op::BlockBarrier);

    /// Like [`sync_block`](Self::sync_block), and a fault on every backend if a thread has exited.
    #[doc(hidden)]
    fn sync_whole_block(_) -> () = [tracer] {
        if tracer.target.sees_exits || tracer.threads() == Tracer::usize(1) {
            return tracer.synchronize(Op::BlockBarrier);
        }
        let count = tracer.compute(Type::U32, |dst| Op::CountingBarrier { dst });
        let values = [tracer.cast(count, Type::U64), tracer.threads()];
        let is_whole = tracer.compare(Comparison::Eq, values[0], values[1]);
        tracer.check(is_whole, CheckKind::WholeBlock, values);
    };

    /// Makes a group, which may be empty, of this thread's [copies](crate::Vectors::copy_async) that are
    /// in none yet.
    fn commit_copies(_) -> () = [tracer] tracer.pace_copies(Foreign::AsyncCommit);

    /// Waits for this thread's groups of copies, all but the latest `pending`, which must be a constant.
    /// With 0 it waits for those in no group too. Other threads see them only after a barrier.
    fn wait_copies(_, pending: usize) -> () = [tracer, pending] match pending.scalar(tracer, Type::U64).bits() {
        Some(pending) => {
            if pending == 0 {
                tracer.pace_copies(Foreign::AsyncCommit);
            }
            tracer.pace_copies(Foreign::AsyncWait { pending: pending.min(MOST_PENDING) as u32 });
            Node::unit()
        }
        None => tracer.refuse("the count of `wait_copies` must be known before the launch"),
    };

    /// Whether collectives should be loops over [`slots`](Self::slots).
    #[doc(hidden)]
    fn takes_turns(_) -> bool = [tracer] {
        Tracer::bool(tracer.target.takes_turns && tracer.threads() != Tracer::usize(1))
    };

    /// A [`shared_slice`](Self::shared_slice) that counts towards no limit, if threads take turns.
    #[doc(hidden)]
    fn slots[T: Stored](_, len: usize) -> Shared<T> = [tracer, len; item: &'static Layout = T::STORED] {
        let len = known_len(tracer, len).unwrap_or(0);
        if tracer.target.takes_turns {
            tracer.exempt_shared_bytes += (len * tracer.resolved(item).size as u64).next_multiple_of(16);
        }
        new_shared(tracer, item, len)
    };

    /// Whether a `T` holds floats, so that the grouping of its operations may show.
    #[doc(hidden)]
    fn has_floats[T: Element](_) -> bool = [tracer; layout: &'static Layout = T::LAYOUT] {
        Tracer::bool(tracer.resolved(layout).has_floats)
    };

    /// A fence among the threads of `scope`: `__threadfence()` is `SeqCst` at `Scope::Device`.
    fn fence(_, order: Ordering, scope: Scope) -> () = [tracer, order, scope] {
        let order = order.node(tracer);
        match (tracer.order(&order), scope.value(tracer)) {
            (MemoryOrder::Relaxed, _) => tracer.refuse("a fence cannot be `Relaxed`; use `AcqRel`"),
            (order, Node::Scope(scope)) => {
                tracer.emit(Op::Fence { order, scope });
                Node::unit()
            }
            _ => Node::Never,
        }
    };

    /// Pauses for about this long, to back off in a spin loop. The time must be a constant.
    fn sleep(_, nanoseconds: u32) -> () = [tracer, nanoseconds] match nanoseconds.scalar(tracer, Type::U32).bits() {
        Some(time) => {
            tracer.emit(Op::Sleep { nanoseconds: time as u32 });
            Node::unit()
        }
        None => tracer.refuse("the time of `sleep` must be known before the launch"),
    };

    /// Says that threads seldom come here, so that a CPU keeps this path out of the way.
    #[doc(hidden)]
    fn rarely(_) -> () = [tracer] tracer.note_rarity();

    /// The bits of a number whose type a precompiled kernel does not know. A tuple or an array gives
    /// an integer that orders as its first 64 bits do.
    #[doc(hidden)]
    fn bits[T: Element](_, value: T) -> u64 = [tracer, value; layout: &'static Layout = T::LAYOUT] {
        let layout = tracer.resolved(layout);
        match value.operands(tracer, layout)[..] {
            [number] if layout.scalar_type().is_some() => tracer.bits_as(number, Type::U64),
            ref numbers => tracer.code_of_tuple(numbers, layout, 0),
        }
    };

    /// The same for its next 64 bits, or 0 if it has none.
    #[doc(hidden)]
    fn later_bits[T: Element](_, value: T) -> u64 = [tracer, value; layout: &'static Layout = T::LAYOUT] {
        let layout = tracer.resolved(layout);
        let numbers = value.operands(tracer, layout);
        tracer.code_of_tuple(&numbers, layout, 1)
    };

    /// Whether a sort takes a key for equal to one with other bits, as it does −0 and a NaN.
    #[doc(hidden)]
    fn is_alias[T: Element](_, key: T) -> bool = [tracer, key; layout: &'static Layout = T::LAYOUT] {
        let layout = tracer.resolved(layout);
        let numbers = key.operands(tracer, layout);
        tracer.has_alias(&numbers, layout)
    };

    /// The bytes of a value as `T::DEVICE_SIZE.div_ceil(4)` words, with zeros for padding, so that
    /// atomics can carry any element.
    fn to_words[T: Element](_, value: T) -> Local<u32> = [tracer, value; layout: &'static Layout = T::LAYOUT] {
        let (value, layout) = (value.node(tracer), tracer.resolved(layout));
        let words = tracer.split_words(&value, layout).into_iter().map(Node::Scalar).collect();
        let run = tracer.spill(&Node::Array(u32::LAYOUT, words));
        run.map_or(Node::Never, |run| Node::Run(Run { is_array: false, ..run }))
    };
}

impl Thread {
    /// The inverse of [`to_words`](Self::to_words).
    pub fn read_words<T: Element>(self, _words: &[u32]) -> T {
        match self.0 {}
    }

    /// Asks the device to bring into its cache what `read` would begin by reading from global memory,
    /// as in `t.prefetch(|| values[i + 4096])`. It changes no result.
    ///
    /// The closure does not run, and cannot fault. What it reads after a branch, or at a place that
    /// depends on memory or only on the arguments, is not fetched.
    pub fn prefetch<R>(self, _read: impl Fn() -> R) {
        match self.0 {}
    }

    /// Global or shared memory as atomics, for a phase in which threads update it together.
    pub fn as_atomic<T: Number>(self, _values: &mut [T]) -> &[Atomic<T>] {
        match self.0 {}
    }
}

#[doc(hidden)]
impl Val<Thread> {
    pub fn read_words<T: Element>(self, words: Val<impl Sequence<Item = u32>>) -> Val<T> {
        step!([tracer, words; layout: &'static Layout = T::LAYOUT] {
            let (all, layout) = (words.node(tracer), tracer.resolved(layout));
            let words: Vec<_> = (0..layout.size.div_ceil(4) as u64)
                .map(|index| {
                    let word = tracer.index(&all, Tracer::usize(index), true);
                    tracer.scalar(&word, Type::U32)
                })
                .collect();
            tracer.join_words(&words, layout)
        })
    }

    pub fn prefetch<R>(self, read: impl Fn() -> Val<R>) -> Val<()> {
        #[inline(never)]
        fn leave() -> Option<Detour> {
            with(Tracer::detour)
        }
        let detour = leave().inspect(|_| _ = read());
        step!([tracer; detour: Option<Detour> = detour] if let Some(detour) = detour {
            tracer.prefetch(detour);
        })
    }

    pub fn as_atomic<T: Number>(
        self,
        values: Val<impl Sequence<Item = T>>,
    ) -> Val<Slice<Atomic<T>>> {
        on_run!(values, [tracer, run; item: &'static Layout = Atomic::<T>::STORED] {
            let first = run.first.part(0, item);
            Node::Run(Run { first, is_array: false, ..run }).reference()
        })
    }
}

fn known_len(tracer: &mut Tracer, len: Untyped) -> Option<u64> {
    let len = len.scalar(tracer, Type::U64).bits();
    if len.is_none() {
        tracer.refuse(
            "this length must be known before the launch; compute it from constants and a \
             `Const` parameter without `let mut`, or use `dynamic_shared`",
        );
    }
    len
}

fn dim3(axes: [Operand; 3]) -> Node {
    let [x, y, z] = axes.map(Node::Scalar);
    Node::record([("x", x), ("y", y), ("z", z)])
}

fn new_shared(tracer: &mut Tracer, item: &'static Layout, len: u64) -> Node {
    let item = tracer.resolved(item);
    let bytes = len.saturating_mul(item.size as u64);
    Node::Run(tracer.new_run(Storage::Shared { bytes }, item, Tracer::usize(len)))
}
