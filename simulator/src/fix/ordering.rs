//! Stronger orderings and wider scopes for the atomics and fences that a kernel has.

use warpsafe_core::{
    Finding, Help, Remedy, SourceSite,
    ir::{Kernel, MemoryOrder, Op, Scope, SiteId},
};

use super::{name_line, verdict};

/// One change to one place in the source, through whichever calls it is reached.
#[derive(PartialEq)]
pub(super) struct Strengthening {
    remedy: Remedy,
    place: SourceSite,
}

fn place(kernel: &Kernel, site: SiteId) -> SourceSite {
    let site = &kernel.sites[site.0 as usize];
    SourceSite::new(&*site.file, site.line, site.column)
}

/// Makes a change to an instruction, and says whether that did anything.
fn strengthen(op: &mut Op, remedy: Remedy) -> bool {
    let (reads, writes) = (op.reads_memory(), op.writes_memory());
    let (Op::AtomicLoad { order, scope, .. }
    | Op::AtomicStore { order, scope, .. }
    | Op::AtomicUpdate { order, scope, .. }
    | Op::CompareExchange { order, scope, .. }
    | Op::Fence { order, scope }) = op
    else {
        return false;
    };
    let relaxed = *order == MemoryOrder::Relaxed;
    match remedy {
        Remedy::Release if writes && !order.releases() => {
            *order = if relaxed { MemoryOrder::Release } else { MemoryOrder::AcqRel };
        }
        Remedy::Acquire if reads && !order.acquires() => {
            *order = if relaxed { MemoryOrder::Acquire } else { MemoryOrder::AcqRel };
        }
        Remedy::DeviceScope if *scope == Scope::Block => *scope = Scope::Device,
        _ => return false,
    }
    true
}

impl Strengthening {
    /// Every change that can be made. Scopes come first, and so are the last to be taken back: a
    /// fence that is too narrow is to blame before the relaxed atomic beside it.
    pub(super) fn all(kernel: &Kernel) -> Vec<Self> {
        let mut steps = Vec::new();
        for remedy in [Remedy::DeviceScope, Remedy::Release, Remedy::Acquire] {
            for inst in kernel.insts().filter(|inst| strengthen(&mut inst.op.clone(), remedy)) {
                let step = Self { remedy, place: place(kernel, inst.site) };
                if !steps.contains(&step) {
                    steps.push(step);
                }
            }
        }
        steps
    }

    pub(super) fn apply(kernel: &Kernel, steps: &[Self]) -> Kernel {
        let mut changed = kernel.clone();
        let insts = changed.blocks.iter_mut().flat_map(|block| &mut block.insts);
        for inst in insts.filter(|inst| !inst.op.is_pure()) {
            let here = place(kernel, inst.site);
            for step in steps.iter().filter(|step| step.place == here) {
                strengthen(&mut inst.op, step.remedy);
            }
        }
        changed
    }

    pub(super) fn help(kernel: &Kernel, steps: &[Self], race: &Finding) -> Vec<Help> {
        let changed = Self::apply(kernel, steps);
        let help = steps.iter().enumerate().map(|(n, step)| {
            let order = changed.insts().find_map(|inst| match inst.op {
                Op::AtomicLoad { order, .. }
                | Op::AtomicStore { order, .. }
                | Op::AtomicUpdate { order, .. }
                | Op::CompareExchange { order, .. } => {
                    (place(kernel, inst.site) == step.place).then_some(order)
                }
                _ => None,
            });
            let change = match (step.remedy, order) {
                (Remedy::Release, Some(order)) => {
                    format!("the release is missing: `Ordering::{order:?}`")
                }
                (Remedy::Acquire, Some(order)) => {
                    format!("the acquire is missing: `Ordering::{order:?}`")
                }
                _ => "the scope does not cover both threads: `Scope::Device`".into(),
            };
            let (line, verdict) = (name_line(&step.place, race), verdict(n, steps.len()));
            Help::new(
                step.remedy,
                format!("{change} on {line} {verdict}"),
                Some(step.place.clone()),
            )
        });
        help.collect()
    }
}
