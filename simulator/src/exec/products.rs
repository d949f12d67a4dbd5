//! Instructions of a whole warp, and the asynchronous products of a warpgroup.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use warpsafe_core::{FindingKind, ir::Signal};

use super::{
    cluster::{Awaited, Role},
    registers::Origin,
    turn::Turn,
    warp::Path,
};
use crate::{
    code::{Form, Warpwide},
    lanes::{self, WARP},
    memory::Value,
    race::Agent,
};

/// The warps of a warpgroup.
const GROUP: usize = 4;

/// Whether a warp's registers are ready for a product.
#[derive(Default)]
pub(super) struct Products {
    /// Whether a `wgmma.fence` has come since the start and since the last wait that completed anything.
    is_fenced: bool,
    /// How many groups have been waited for.
    awaited: u32,
    /// Hashes of the fragments that products have taken or given since that fence. They need no other.
    fragments: FxHashSet<u64>,
}

impl Turn<'_, '_> {
    /// Says whether all 32 lanes are here, and ends those that are if not.
    fn is_whole(&mut self, here: Path) -> bool {
        if here.lanes != u32::MAX && self.block.faulted {
            self.kill(here.lanes);
        } else if here.lanes != u32::MAX {
            self.fault(FindingKind::WarpMask, here, |finding| {
                finding.message = format!(
                    "a matrix instruction needs all 32 lanes, but has only {:#010x}",
                    here.lanes
                );
                finding.labels = vec![format!("{} stops here", finding.actors[0].thread)];
            });
        }
        here.lanes == u32::MAX
    }

    /// Gives the lanes that go on.
    pub(super) fn warpwide(&mut self, step: &Warpwide, here: Path) -> u32 {
        if !self.is_whole(here) {
            return 0;
        }
        let (registers, mut input, mut origin) = (&self.warp.registers, Vec::new(), None);
        let accumulators = if step.is_queued { step.dsts.len() } else { 0 };
        for (position, &source) in step.operands.iter().enumerate() {
            input.extend((0..WARP).map(|lane| registers.bits(source, lane)));
            let masks = input.len();
            input.resize(masks + WARP, 0);
            for lane in lanes::each(registers.tainted(source)) {
                let own = registers
                    .origin(source, lane)
                    .filter(|it| it.form != Form::Pending || position >= accumulators);
                input[masks + lane] = own.map_or(0, |_| registers.value(source, lane).undefined);
                origin = own.or(origin);
            }
        }
        if step.is_queued {
            if !self.is_ready(&input, accumulators) {
                self.misuse(
                    "a `wgmma` uses registers that no `wgmma.fence` has ordered".into(),
                    here,
                );
                return 0;
            }
            for (stage, pc) in std::mem::take(&mut self.copies(0).stages) {
                for Value { bits, undefined } in
                    (0..stage.len()).step_by(4).map(|byte| stage.load(byte, 4))
                {
                    origin = origin
                        .filter(|_| undefined == 0)
                        .or((undefined != 0).then(|| Origin::at(pc)));
                    input.push(bits | undefined << 32);
                }
            }
        }
        self.machine.steps += input.len() as u64 / 4;
        let (output, origin) =
            (step.function.call(&input), Origin::of(origin.into_iter(), Form::Computed, here.pc));
        let pending = Origin {
            form: Form::Pending,
            lane: self.block.products[self.warp.index] as u8,
            pc: Some(here.pc),
        };
        for (&(dst, ty), rows) in step.dsts.iter().zip(output.chunks_exact(2 * WARP)) {
            for (lane, (&bits, &undefined)) in rows.iter().zip(&rows[WARP..]).enumerate() {
                let (undefined, origin) = if step.is_queued && undefined == 0 {
                    (u64::MAX, pending)
                } else {
                    (undefined, origin)
                };
                let value = Value { bits: bits & ty.mask(), undefined: undefined & ty.mask() };
                self.warp.registers.set(dst, lane, value, origin);
            }
        }
        if step.is_queued {
            self.warp.products.fragments.insert(hash(&output));
        }
        here.lanes
    }

    /// Whether a product may take some operands: the accumulators, whether to add them, and a fragment.
    fn is_ready(&mut self, input: &[u64], accumulators: usize) -> bool {
        let (sums, rest) = input.split_at(input.len().min(2 * WARP * accumulators));
        let (adds, left) = rest.split_at(rest.len().min(2 * WARP));
        let Products { is_fenced, fragments, .. } = &mut self.warp.products;
        let has_sums =
            !fragments.is_empty() && (adds.first() == Some(&0) || fragments.contains(&hash(sums)));
        let has_left = left.is_empty() || !fragments.insert(hash(left));
        *is_fenced || has_sums && has_left
    }

    /// Gives the lanes that go straight on.
    pub(super) fn signal_products(&mut self, signal: Signal, here: Path) -> u32 {
        let (warp, first) = (self.warp.index, self.warp.index / GROUP * GROUP);
        if !self.is_whole(here) {
            return 0;
        }
        if (first + GROUP) * WARP > self.launch.code.kernel.threads() as usize {
            self.misuse("a `wgmma` needs a whole warpgroup of 128 threads".into(), here);
            return 0;
        }
        match signal {
            Signal::Wait(_, latest) => {
                // The product is the warpgroup's, so each of its warps has to have made its part.
                let (committed, all) =
                    (self.block.products[warp], &self.block.products[first..first + GROUP]);
                let time = committed.saturating_sub(latest);
                if all.iter().any(|&it| it < time) {
                    self.retry(here, Awaited::Warpgroup);
                    return 0;
                }
                let id = self.agent(Role::Products(warp / GROUP));
                self.await_agent(here.lanes, Agent { id, time });
                self.warp
                    .registers
                    .settle(|group| u32::from((committed as u8).wrapping_sub(group)) > latest);
                self.warp.products.is_fenced &= time == self.warp.products.awaited;
                self.warp.products.awaited = time;
            }
            Signal::Commit(_) => {
                self.block.products[warp] += 1;
                self.machine.note_progress();
            }
            _ => {
                self.warp.products.is_fenced = true;
                self.warp.products.fragments.clear();
            }
        }
        here.lanes
    }
}

/// Of the bits of some registers, whether or not they are defined.
fn hash(registers: &[u64]) -> u64 {
    registers.chunks(2 * WARP).fold(0, |all, rows| FxBuildHasher.hash_one((all, &rows[..WARP])))
}
