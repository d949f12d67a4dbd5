//! What the device may have, as functions that the kernel language can call.

#![allow(non_camel_case_types, reason = "a function's twin is found by its name")]
#![allow(clippy::extra_unused_type_parameters, reason = "only the twins use them")]

use crate::{
    Element, Shared, Thread, Val,
    ir::{
        Array, ArrayId, CheckKind, Comparison, Half, InstBuilder, Op, Operand, Space, Storage,
        Type, WARP_SIZE,
    },
    lang::{
        sequence::{Sequence, on_run},
        warp::mask_of,
    },
    layout::{Layout, Narrow},
    trace::{Node, Place, Run, Tracer},
    val::step,
};

/// Declares functions that the host never runs, and their twins.
macro_rules! twins {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $(<$T:ident>)? ($($arg:ident: $ty:ty as $traced:ty),*) -> $result:ty $body:block
    )*) => {$(
        $(#[$doc])*
        pub(super) fn $name $(<$T: Element>)? ($(_: $ty),*) -> $result {
            unreachable!("the host has no warps")
        }

        pub(super) struct $name {}

        impl $name {
            pub(super) fn twin $(<$T: Element>)? ($($arg: Val<$traced>),*) -> Val<$result> $body
        }
    )*};
}

fn half(layout: &Layout) -> Option<Half> {
    layout.narrow.map(|narrow| if narrow == Narrow::F16 { Half::F16 } else { Half::Bf16 })
}

/// Whether it has instructions that multiply a `T`, and that round to one. The host has none.
pub(super) fn takes<T: Element>() -> bool {
    false
}

pub(super) struct takes {}

impl takes {
    pub(super) fn twin<T: Element>() -> Val<bool> {
        step!([tracer; of: Option<Half> = half(T::LAYOUT)] {
            Tracer::bool(of.is_some_and(|it| tracer.target.matrix_types.contains(&it)))
        })
    }
}

/// Fragments are laid out for 32 lanes, whatever a kernel says of itself.
fn refuse_narrow_warps(tracer: &mut Tracer) {
    if tracer.target.warp_size != WARP_SIZE {
        tracer.refuse("matrix fragments need warps of 32 lanes, which this device lacks");
    }
}

twins! {
    /// `t.lane()`, in a warp of 32.
    fn lane(_t: Thread as Thread) -> usize {
        step!([tracer] {
            refuse_narrow_warps(tracer);
            Node::Scalar(tracer.per_warp(crate::ir::BinaryOp::Rem))
        })
    }

    /// Faults unless all lanes of a whole warp make this very call together.
    fn call_roll(t: Thread as Thread) -> () {
        step!([tracer, t] {
            refuse_narrow_warps(tracer);
            let (mask, all) = (mask_of(tracer, t), Operand::constant(Type::U32, u64::MAX));
            // No other call gets this number.
            let value = Operand::constant(Type::U32, tracer.code.registers.len() as u64);
            let present = tracer.compute(Type::U32, |dst| Op::Match { dst, mask, value });
            // A checker would report that a lane which has faulted is missing too.
            if !tracer.target.reshapes {
                tracer.emit(Op::Poll);
            }
            let (is_whole, present) =
                (tracer.compare(Comparison::Eq, present, all), tracer.cast(present, Type::U64));
            tracer.check(is_whole, CheckKind::WholeWarp, [present, Tracer::usize(0)]);
        })
    }

    /// Whether [`load`] can read this memory.
    fn loads<T>(memory: &[T] as impl Sequence<Item = T>) -> bool {
        on_run!(memory, [tracer, run] {
            let is_shared = tracer.storage(run.first).map(Storage::space) == Some(Space::Shared);
            let is_known = run.first.chosen.is_none();
            Tracer::bool(is_shared && is_known && !tracer.target.matrix_types.is_empty()).into()
        })
    }

    /// Faults unless there are eight elements from `start` on, and says whether they are aligned.
    fn check_row<T>(memory: &[T] as impl Sequence<Item = T>, start: usize as usize) -> bool {
        on_run!(memory, [tracer, run, start] {
            let start = start.scalar(tracer, Type::U64);
            let last = tracer.add(start, Tracer::usize(7));
            [start, last].into_iter().for_each(|index| tracer.check_index(index, run.len));
            let place = tracer.advance(run.first, start);
            tracer.is_aligned(place, 16).into()
        })
    }

    /// Each lane's row has been checked, and is aligned. `transposed` is a constant.
    fn load<T>(memory: &[T] as impl Sequence<Item = T>, start: usize as usize, transposed: bool as bool) -> [u32; 4] {
        on_run!(memory, [tracer, run, start, transposed] {
            let transposed = transposed.scalar(tracer, Type::Bool) == Tracer::bool(true);
            let start = start.scalar(tracer, Type::U64);
            let (at, dsts) = (tracer.advance(run.first, start).at, [Type::U32; 4].map(|ty| tracer.register(ty)));
            tracer.emit(Op::LoadMatrices { dsts, at, transposed });
            tracer.value_of(<[u32; 4]>::LAYOUT, &dsts.map(Operand::Reg))
        })
    }

    fn multiply<T>(left: [u32; 4] as [u32; 4], right: [u32; 4] as [u32; 4], sums: [f32; 8] as [f32; 8]) -> [f32; 8] {
        step!([tracer, left, right, sums; of: Option<Half> = half(T::LAYOUT)] {
            let [left, right] = [left, right].map(|it| it.operands(tracer, <[u32; 4]>::LAYOUT));
            let (sums, mut results) = (sums.operands(tracer, <[f32; 8]>::LAYOUT), Vec::new());
            for (right, sums) in right.chunks(2).zip(sums.chunks(4)) {
                if let (Some(of), Ok(operands)) = (of, [&left, right, sums].concat().try_into()) {
                    let dsts = [Type::F32; 4].map(|ty| tracer.register(ty));
                    tracer.emit(Op::MatrixProduct { dsts, of, operands });
                    results.extend(dsts.map(Operand::Reg));
                }
            }
            tracer.value_of(<[f32; 8]>::LAYOUT, &results)
        })
    }

    fn round<T>(low: f32 as f32, high: f32 as f32) -> u32 {
        step!([tracer, low, high; to: Option<Half> = half(T::LAYOUT)] {
            let pair = [low, high].map(|it| it.scalar(tracer, Type::F32));
            to.map_or(Node::Never, |to| tracer.compute(Type::U32, |dst| Op::RoundPair { dst, to, pair }).into())
        })
    }

    /// Room for each thread's part of both factors, if threads take turns. All products share it, and it
    /// counts towards no limit.
    fn slots(_t: Thread as Thread) -> Shared<[f32; 16]> {
        step!([tracer] {
            const NAME: &str = "the factors of a product";
            let threads = tracer.threads().bits().filter(|_| tracer.target.takes_turns);
            let (item, len) = (<[f32; 16]>::LAYOUT, threads.unwrap_or(0).next_multiple_of(WARP_SIZE.into()));
            let known = tracer.code.arrays.iter().position(|array| array.name == NAME);
            let array = known.map(|it| ArrayId(it as u32)).unwrap_or_else(|| {
                let (element_size, bytes) = (item.size as u64, item.size as u64 * len);
                tracer.exempt_shared_bytes += bytes;
                tracer.array(Array { name: NAME.into(), element_size, storage: Storage::Shared { bytes } })
            });
            Node::Run(Run { first: Place::start_of(array, item), len: Tracer::usize(len), is_array: false })
        })
    }
}
