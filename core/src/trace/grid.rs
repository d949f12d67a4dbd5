//! Where a thread is in its warp, its block and the grid.

use super::{Access, Node, Place, Run, Tracer};
use crate::{
    Atomic,
    ir::{
        Array, AtomicOp, Axis, BinaryOp, Block, BlockId, Comparison, Inst, InstBuilder,
        MemoryOrder, Op, Operand, Scope, Special, Storage, Terminator, Type,
    },
    lang::atomic::sealed::Stored,
    runtime::grid_barrier::WORDS,
};

/// The buffer of the grid's barrier, until the trace ends and its place among the others is known.
pub(super) const GRID_WORDS: Storage =
    Storage::Global { argument: u32::MAX - 1, align: 16, read_only: false };

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

impl Tracer {
    /// Emits a barrier, unless there is nobody to wait for.
    pub(crate) fn synchronize(&mut self, barrier: Op) -> Node {
        if self.threads() != Self::usize(1) {
            self.emit(barrier);
        }
        Node::unit()
    }

    pub(crate) fn grid_words(&mut self) -> Run {
        let array =
            self.array(Array { name: "sync_grid".into(), element_size: 4, storage: GRID_WORDS });
        let first = Place::start_of(array, Atomic::<u32>::STORED);
        Run { first, len: Self::usize(WORDS as u64), is_array: false }
    }

    /// Wherever a kernel with a barrier of the grid returns, tells those who wait that a block has.
    pub(super) fn leave_grid(&mut self) {
        if self.code.arrays.iter().any(|array| array.storage == GRID_WORDS) {
            let end = self.label();
            for id in 0..self.code.blocks.len() {
                let Block { insts, terminator, .. } = &self.code.blocks[id];
                let fails = matches!(insts.last(), Some(Inst { op: Op::Check { ok, .. }, .. }) if ok.bits() == Some(0));
                if *terminator == Terminator::Exit && !fails {
                    self.current = Some(BlockId(id as u32));
                    self.jump(end, Node::unit());
                }
            }
            self.arrive(end);
            let (at, thread) = (self.grid_words().first.at, self.thread_number());
            let access = Access { at, order: MemoryOrder::Relaxed, scope: Scope::Device };
            let is_first = self.compare(Comparison::Eq, thread, Self::usize(0));
            let one = Operand::constant(Type::U32, 1);
            self.either(is_first, |it| _ = it.atomic_update(access, AtomicOp::Or, one), |_| {});
        }
    }

    pub(crate) fn block_shape(&self) -> [Operand; 3] {
        self.target.block_size.map(|size| Self::usize(size.into()))
    }

    pub(crate) fn threads(&self) -> Operand {
        Self::usize(self.target.block_size.iter().map(|&size| u64::from(size)).product())
    }

    pub(crate) fn thread_place(&mut self) -> [Operand; 3] {
        let size = self.target.block_size;
        AXES.map(|axis| self.special(Special::ThreadIndex(axis), size[axis as usize] - 1))
    }

    /// A value of the grid for each axis, or `flat` for the axes that a flat grid lacks.
    fn per_grid_axis(&mut self, which: fn(Axis) -> Special, flat: u64) -> [Operand; 3] {
        AXES.map(|axis| match axis != Axis::X && self.target.flat_grid {
            true => Self::usize(flat),
            false => self.special(which(axis), u32::MAX),
        })
    }

    pub(crate) fn block_place(&mut self) -> [Operand; 3] {
        self.per_grid_axis(Special::BlockIndex, 0)
    }

    pub(crate) fn grid_shape(&mut self) -> [Operand; 3] {
        self.per_grid_axis(Special::GridSize, 1)
    }

    pub(crate) fn blocks(&mut self) -> Operand {
        let [x, y, z] = self.grid_shape();
        let layer = self.mul(x, y);
        self.mul(layer, z)
    }

    fn row_major(&mut self, [x, y, z]: [Operand; 3], size: [Operand; 3]) -> Operand {
        let rows = self.mul(z, size[1]);
        let row = self.add(rows, y);
        let before = self.mul(row, size[0]);
        self.add(before, x)
    }

    pub(crate) fn thread_number(&mut self) -> Operand {
        let place = self.thread_place();
        self.row_major(place, self.block_shape())
    }

    pub(crate) fn block_number(&mut self) -> Operand {
        let (place, shape) = (self.block_place(), self.grid_shape());
        self.row_major(place, shape)
    }

    pub(crate) fn per_warp(&mut self, op: BinaryOp) -> Operand {
        let thread = self.thread_number();
        self.binary(op, thread, Self::usize(self.target.warp_size.into()))
    }
}
