//! Asynchronous copies from global to shared memory. Where a backend has none, they are made at once.

use smallvec::SmallVec;

use super::{Node, Place, Tracer};
use crate::{
    ir::{
        BinaryOp, Comparison, Duration, Foreign, InstBuilder, Op, Operand, Reg, Space, Storage,
        Type,
    },
    runtime::VECTOR_BYTES,
};

#[derive(Clone, Copy)]
struct Ends {
    to: Place,
    from: Place,
    exists: Operand,
}

impl Tracer {
    /// Emits a commit or a wait, if there are copies to wait for.
    pub(crate) fn pace_copies(&mut self, step: Foreign) {
        if self.target.narrowest_async_copy.is_some() {
            self.emit(step.into());
        }
    }

    pub(crate) fn storage(&self, place: Place) -> Option<&Storage> {
        self.code.arrays.get(place.at.array.0 as usize).map(|array| &array.storage)
    }

    /// Whether a place is a multiple of so many bytes into its array. A pass settles most of these.
    pub(crate) fn is_aligned(&mut self, place: Place, bytes: usize) -> Operand {
        let byte = self.in_bytes(place).at.index;
        let excess = self.binary(BinaryOp::Rem, byte, Self::usize(bytes as u64));
        self.compare(Comparison::Eq, excess, Self::usize(0))
    }

    /// Copies `from` if it `exists`, and else zeros.
    pub(crate) fn copy_async(&mut self, to: Place, from: Place, exists: Operand) -> Node {
        self.in_each_array(to, |tracer, to| {
            tracer.in_each_array(from, |tracer, from| {
                tracer.copy_between_arrays(Ends { to, from, exists })
            })
        })
    }

    fn copy_between_arrays(&mut self, copy @ Ends { to, from, .. }: Ends) -> Node {
        let (Some(Space::Shared), Some(&Storage::Global { align, .. })) =
            (self.storage(to).map(Storage::space), self.storage(from))
        else {
            return self.copy_in_pieces(copy, 0);
        };
        let widest = 1 << (to.layout.size | align as usize | VECTOR_BYTES).trailing_zeros();
        let sure = widest.min(to.layout.align);
        if widest == sure || !self.has_copies_of(widest) {
            return self.copy_in_pieces(copy, sure);
        }
        let [to, from] = [to, from].map(|place| self.is_aligned(place, widest));
        let aligned = self.binary(BinaryOp::And, to, from);
        self.either(
            aligned,
            |it| _ = it.copy_in_pieces(copy, widest),
            |it| _ = it.copy_in_pieces(copy, sure),
        )
    }

    fn has_copies_of(&self, bytes: usize) -> bool {
        self.target.narrowest_async_copy.is_some_and(|least| least.max(1) as usize <= bytes)
    }

    /// Copies so many bytes at a time if the backend can do that asynchronously, and else all at once.
    fn copy_in_pieces(&mut self, Ends { to, from, exists }: Ends, bytes: usize) -> Node {
        // A precompiled kernel may order the fields in its own arrays otherwise than its caller does.
        if !self.has_copies_of(bytes) || to.layout != from.layout {
            let copy = |tracer: &mut Self| {
                let value = tracer.load(from);
                tracer.store(to, &value);
            };
            return self.either(exists, copy, |tracer| {
                let zeros = tracer.value_of(to.layout, &[]);
                tracer.store(to, &zeros);
            });
        }
        let ty = match bytes {
            1 => Type::U8,
            2 => Type::U16,
            _ => Type::U32,
        };
        for start in (0..to.layout.size).step_by(bytes) {
            if !self.spend(1) {
                break;
            }
            let dsts = SmallVec::from_iter((0..bytes.div_ceil(4)).map(|_| self.register(ty)));
            let [to, at] = [to, from].map(|place| place.part(start, place.layout).at);
            let store = |value: &dyn Fn(Reg) -> Operand| {
                Op::from(Foreign::AsyncStore {
                    at: to,
                    values: dsts.iter().map(|&it| value(it)).collect(),
                })
            };
            let (loaded, zeros) = (store(&Operand::Reg), store(&|_| Operand::constant(ty, 0)));
            if self.target.reshapes {
                self.emit(Op::LoadForCopy { dsts, at, condition: exists });
                self.emit(loaded);
            } else {
                let load = Foreign::Load { dsts, at, constant: Duration::Copy }.into();
                self.either(
                    exists,
                    |it| [load, loaded].into_iter().for_each(|op| it.emit(op)),
                    |it| it.emit(zeros),
                );
            }
        }
        Node::unit()
    }
}
