//! Stronger orderings and wider scopes for the atomics and fences that a kernel has.

use rustc_hash::FxHashSet;
use warpsafe_core::{
    Finding, Help, Remedy, SourceSite,
    ir::{Foreign, Inst, Kernel, Language, MemoryOrder, Op, Scope},
};

use super::{name_line, verdict};
use crate::{code::is_atomic, findings::place};

/// One change to one place in the source, through whichever calls it is reached.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Strengthening {
    remedy: Remedy,
    place: SourceSite,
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
        Remedy::DeviceScope if *scope < Scope::Device => *scope = Scope::Device,
        _ => return false,
    }
    true
}

/// Makes a change to an instruction in the way of CUDA, whose atomics are relaxed and take a fence
/// on either side. Says whether that did anything.
fn fence_in(insts: &mut Vec<Inst>, position: usize, remedy: Remedy) -> bool {
    let Inst { op, site } = &mut insts[position];
    let offset = match remedy {
        Remedy::Release if is_atomic(op) && op.writes_memory() => 0,
        Remedy::Acquire if is_atomic(op) && !op.results().is_empty() => 1,
        Remedy::Fence if is_atomic(op) && !op.writes_memory() => 0,
        Remedy::DeviceScope => {
            if let Op::Foreign(foreign) = op
                && let Foreign::Update { scope: scope @ (Scope::Block | Scope::Cluster), .. } =
                    &mut **foreign
            {
                *scope = Scope::Device;
                return true;
            }
            return strengthen(op, remedy);
        }
        _ => return false,
    };
    let fence =
        Inst { op: Op::Fence { order: MemoryOrder::SeqCst, scope: Scope::Device }, site: *site };
    insts.insert(position + offset, fence);
    true
}

/// Makes a change to one of some instructions, and says whether that did anything.
fn change(language: Language, insts: &mut Vec<Inst>, position: usize, remedy: Remedy) -> bool {
    match language {
        _ if remedy == Remedy::Fence => fence_in(insts, position, remedy),
        Language::Cuda => fence_in(insts, position, remedy),
        _ => strengthen(&mut insts[position].op, remedy),
    }
}

impl Strengthening {
    /// Every change that can be made. Scopes come first, and so are the last to be taken back: a
    /// fence that is too narrow is to blame before the relaxed atomic beside it. Only a `stale` read
    /// needs a fence before it.
    pub(super) fn all(kernel: &Kernel, stale: bool) -> Vec<Self> {
        let (mut steps, mut known, fence) =
            (Vec::new(), FxHashSet::default(), stale.then_some(Remedy::Fence));
        for remedy in
            [Remedy::DeviceScope].into_iter().chain(fence).chain([Remedy::Release, Remedy::Acquire])
        {
            let applies =
                |&inst: &&Inst| change(kernel.language, &mut vec![inst.clone()], 0, remedy);
            for inst in kernel.insts().filter(|inst| !inst.op.is_pure()).filter(applies) {
                let step = Self { remedy, place: place(kernel, inst.site) };
                if known.insert(step.clone()) {
                    steps.push(step);
                }
            }
        }
        steps
    }

    pub(super) fn apply(kernel: &Kernel, steps: &[Self]) -> Kernel {
        let mut changed = kernel.clone();
        let steps = FxHashSet::from_iter(steps);
        for insts in changed.blocks.iter_mut().map(|block| &mut block.insts) {
            for inst in std::mem::take(insts) {
                let place = (!inst.op.is_pure()).then(|| place(kernel, inst.site));
                let mut made = vec![inst];
                for remedy in [Remedy::DeviceScope, Remedy::Acquire, Remedy::Release, Remedy::Fence]
                {
                    if place.clone().is_some_and(|place| steps.contains(&Self { remedy, place })) {
                        let own = made.iter().position(|it| is_atomic(&it.op)).unwrap_or(0);
                        change(kernel.language, &mut made, own, remedy);
                    }
                }
                insts.append(&mut made);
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
            let cuda = kernel.language == Language::Cuda;
            let change = match (step.remedy, order) {
                (Remedy::Fence, _) => {
                    let fence =
                        if cuda { "__threadfence()" } else { "t.fence(SeqCst, Scope::Device)" };
                    format!("the read may be stale: a `{fence}` before the read")
                }
                (Remedy::Release, _) if cuda => {
                    "the release is missing: a `__threadfence()` before the write".into()
                }
                (Remedy::Acquire, _) if cuda => {
                    "the acquire is missing: a `__threadfence()` after the read".into()
                }
                _ if kernel.cluster_size != [1; 3] => {
                    "the scope does not cover both threads: `.gpu`".into()
                }
                _ if cuda => {
                    "the scope does not cover both threads: the form without `_block`".into()
                }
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
