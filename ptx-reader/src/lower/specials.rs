//! Special registers.

use warpsafe_core::ir::{
    Axis, BinaryOp::*, InstBuilder, Op, Operand, Special, Type, UnaryOp, WARP_SIZE,
};

use super::{
    Lowering,
    builder::{long, word},
};

/// Those of an H100.
const MULTIPROCESSORS: u32 = 132;
const WARPS: u32 = 64;
/// What a thread's clock gains at each look, so that a loop that waits for a time ends.
const TICK: u64 = 1000;

impl Lowering<'_> {
    pub(super) fn special(&mut self, name: &str) -> Option<Operand> {
        let (name, axis) = match name.strip_prefix('%')?.split_once('.') {
            Some((name, "x")) => (name, Some(Axis::X)),
            Some((name, "y")) => (name, Some(Axis::Y)),
            Some((name, "z")) => (name, Some(Axis::Z)),
            Some(_) => return None,
            None => (&name[1..], None),
        };
        let multiprocessors = word(self.setup.multiprocessors.unwrap_or(MULTIPROCESSORS));
        Some(match (name, axis) {
            ("tid", Some(axis)) => self.launch_value(Special::ThreadIndex(axis)),
            ("ntid", Some(axis)) => word(self.setup.block_size[axis as usize]),
            ("ctaid", Some(axis)) => self.launch_value(Special::BlockIndex(axis)),
            ("nctaid", Some(axis)) => self.launch_value(Special::GridSize(axis)),
            _ if name.contains("cluster") => return self.cluster_special(name, axis),
            (_, Some(_)) => return None,
            ("dynamic_smem_size", _) => self.launch_value(Special::DynamicSharedBytes),
            ("laneid", _) => self.lane(),
            ("warpid", _) => {
                let thread = self.thread();
                self.binary(Div, thread, word(WARP_SIZE))
            }
            ("nwarpid", _) => word(WARPS),
            ("smid", _) => {
                let block = self.launch_value(Special::BlockIndex(Axis::X));
                self.binary(Rem, block, multiprocessors)
            }
            ("nsmid", _) => multiprocessors,
            ("gridid", _) => long(1),
            // Where tiles of more than 32 threads meet.
            ("reserved_smem_offset_1", _) => self.reserved_shared().ok()?,
            ("envreg1" | "envreg2", _) if self.setup.has_grid_barrier => {
                let warps = self.code.kernel.threads().div_ceil(WARP_SIZE).max(2);
                self.code.kernel.cooperating_blocks =
                    self.setup.multiprocessors.unwrap_or(MULTIPROCESSORS) * (WARPS / warps);
                let index = self.code.kernel.scalars.len() as u32 - 1;
                let address = self.compute(Type::U64, |dst| Op::Argument { dst, index });
                let half = self.binary(Shr, address, word(if name == "envreg1" { 32 } else { 0 }));
                self.cast(half, Type::U32)
            }
            ("envreg1" | "envreg2", _) => word(0),
            ("lanemask_eq", _) => self.lanes_from(1),
            ("lanemask_ge", _) => self.lanes_from(u32::MAX),
            ("lanemask_gt", _) => self.lanes_from(u32::MAX << 1),
            ("lanemask_lt" | "lanemask_le", _) => {
                let others = self.lanes_from(u32::MAX << u32::from(name == "lanemask_le"));
                self.unary(UnaryOp::Not, others)
            }
            ("clock" | "clock64" | "globaltimer" | "globaltimer_lo", _) => {
                let now = self.binary(Add, self.clock.into(), long(TICK));
                self.assign(self.clock, now);
                now
            }
            _ => return None,
        })
    }

    pub(super) fn launch_value(&mut self, which: Special) -> Operand {
        self.compute(Type::U32, |dst| Op::Special { dst, which })
    }

    /// The thread's number in its block.
    pub(super) fn thread(&mut self) -> Operand {
        let (mut thread, mut step) = (self.launch_value(Special::ThreadIndex(Axis::X)), 1u32);
        for (inner, axis) in [(Axis::X, Axis::Y), (Axis::Y, Axis::Z)] {
            step = step.wrapping_mul(self.setup.block_size[inner as usize]);
            if self.setup.block_size[axis as usize] > 1 {
                let index = self.launch_value(Special::ThreadIndex(axis));
                let before = self.binary(Mul, index, word(step));
                thread = self.binary(Add, thread, before);
            }
        }
        thread
    }

    pub(super) fn lane(&mut self) -> Operand {
        let thread = self.thread();
        self.binary(And, thread, word(WARP_SIZE - 1))
    }

    /// The bits, shifted up to this lane.
    fn lanes_from(&mut self, bits: u32) -> Operand {
        let lane = self.lane();
        self.binary(Shl, word(bits), lane)
    }
}
