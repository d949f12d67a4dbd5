//! Thread block clusters: their special registers, their barrier and their addresses.

use warpsafe_core::ir::{
    Axis, BinaryOp::*, Comparison, InstBuilder, Operand, RANK_SHIFT, Signal, Special, Type,
};

use super::{
    Form, Lowering, Outcome,
    builder::{truth, word},
};
use crate::{
    addresses::{DESCRIBED, RANK_BITS},
    syntax::Space,
};

impl<'a> Lowering<'a> {
    pub(super) fn ranks(&self) -> u32 {
        self.code.kernel.cluster_size.iter().product()
    }

    pub(super) fn cluster_special(&mut self, name: &str, axis: Option<Axis>) -> Option<Operand> {
        let size = axis.map(|axis| word(self.code.kernel.cluster_size[axis as usize]));
        let (op, which) = match name {
            "cluster_nctaid" => return size,
            "cluster_nctarank" => return Some(word(self.ranks())),
            "cluster_ctarank" => return Some(self.rank()),
            "is_explicit_cluster" => {
                return Some(truth(self.entry.cluster_size.or(self.setup.cluster_size).is_some()));
            }
            "cluster_ctaid" => (Rem, Special::BlockIndex(axis?)),
            "clusterid" => (Div, Special::BlockIndex(axis?)),
            "nclusterid" => (Div, Special::GridSize(axis?)),
            _ => return None,
        };
        let blocks = self.launch_value(which);
        Some(self.binary(op, blocks, size?))
    }

    /// The block's number in its cluster.
    fn rank(&mut self) -> Operand {
        [Axis::Z, Axis::Y, Axis::X].into_iter().fold(word(0), |outer, axis| {
            let (size, block) = (
                word(self.code.kernel.cluster_size[axis as usize]),
                self.launch_value(Special::BlockIndex(axis)),
            );
            let (before, within) = (self.binary(Mul, outer, size), self.binary(Rem, block, size));
            self.binary(Add, before, within)
        })
    }

    pub(super) fn cluster_barrier(&mut self, form: &mut Form<'_, 'a>) -> Outcome {
        let ([], order) = (form.operands()?, form.take_any(&["release", "relaxed", "acquire"]));
        let _ = (form.take("cluster"), form.take("aligned"));
        self.signal(match form.take_any(&["arrive", "wait"]) {
            Some("wait") => Signal::ClusterWait,
            _ => Signal::ClusterArrive { releases: order != Some("relaxed") },
        })
    }

    /// The same place of shared memory in the block's own.
    pub(super) fn unmapped(&mut self, address: Operand) -> Operand {
        if self.ranks() == 1 {
            address
        } else {
            self.with_constant(And, address, !RANK_BITS & self.type_of(address).mask())
        }
    }

    /// The same place in the block of some rank. If there is no such block, it is out of bounds.
    pub(super) fn mapped(&mut self, address: Operand, rank: Operand) -> Operand {
        let (own, number) = (self.rank(), self.binary(Add, rank, word(1)));
        let (is_own, exists) = (
            self.compare(Comparison::Eq, rank, own),
            self.compare(Comparison::Lt, rank, word(self.ranks())),
        );
        let far = self.binary(Shl, number, word(RANK_SHIFT));
        let far = self.select(exists, far, word(DESCRIBED as u32));
        let shift = self.select(is_own, word(0), far);
        let (near, shift) = (self.unmapped(address), self.cast(shift, self.type_of(address)));
        self.binary(Add, near, shift)
    }

    /// `mapa` and `getctarank`.
    pub(super) fn map_address(&mut self, form: &mut Form<'_, 'a>) -> Outcome<Operand> {
        let (([_, address], rank), _) = (form.operands_and_up_to(1)?, form.take_with(Space::named));
        let ty = if form.take_type()?.size() == 8 { Type::U64 } else { Type::U32 };
        let address = self.read(address, ty)?;
        if let [rank] = rank {
            let rank = self.read(rank, Type::U32)?;
            return Ok(self.mapped(address, rank));
        }
        let (low, own) = (self.cast(address, Type::U32), self.rank());
        let number = self.binary(Shr, low, word(RANK_SHIFT));
        let (is_own, other) =
            (self.compare(Comparison::Eq, number, word(0)), self.binary(Sub, number, word(1)));
        Ok(self.select(is_own, own, other))
    }
}
