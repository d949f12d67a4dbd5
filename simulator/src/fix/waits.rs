//! The fences and waits of asynchronous operations, and a cluster's barrier.

use warpsafe_core::{
    Finding, FindingKind, Help, Remedy, SourceSite,
    ir::{Duration, Foreign, Inst, Kernel, Op, Phase, Proxy, Queue, Signal, SiteId, Terminator},
};

use super::name_line;
use crate::{
    exec::{Missing, OUTLIVES},
    race::Lack,
};

/// How many of the barriers before an access are tried as places.
const BARRIERS: usize = 3;

#[derive(Clone)]
enum Place {
    Before(SourceSite),
    After(SourceSite),
    End,
}

/// Some new instructions, what a user writes for them, and where.
pub(super) struct Addition {
    ops: Vec<Op>,
    text: String,
    place: Place,
}

fn signals(signals: &[Signal]) -> Vec<Op> {
    signals.iter().map(|&it| Foreign::Signal(it).into()).collect()
}

fn remedy(missing: Option<Missing>) -> Option<(Vec<Op>, &'static str)> {
    let wait = |queue| signals(&[Signal::Commit(queue), Signal::Wait(queue, 0)]);
    let fence = |proxy| signals(&[Signal::ProxyFence(proxy)]);
    Some(match missing {
        Some(Missing::Order(Lack::Fence(proxy))) => match proxy {
            Proxy::Shared => (fence(proxy), "a `fence.proxy.async.shared::cta`"),
            Proxy::Global => (fence(proxy), "a `fence.proxy.async.global`"),
            Proxy::ReleasedMap => (fence(proxy), "a `fence.proxy.tensormap::generic.release`"),
            // `apply` gives it the address of each map that is read.
            Proxy::TensorMap => (Vec::new(), "a `fence.proxy.tensormap::generic.acquire`"),
        },
        Some(Missing::CopyWait) => (
            vec![Foreign::AsyncCommit.into(), Foreign::AsyncWait { pending: 0 }.into()],
            "a `cp.async.wait_all`",
        ),
        Some(Missing::BulkWait) => {
            (wait(Queue::Bulk), "a commit and a `cp.async.bulk.wait_group 0`")
        }
        Some(Missing::ProductWait) => {
            (wait(Queue::Products), "a commit and a `wgmma.wait_group 0`")
        }
        // Which phase to wait for is the program's own business.
        Some(Missing::PhaseWait | Missing::Order(Lack::Scope)) => return None,
        None => (
            signals(&[Signal::ClusterArrive { releases: true }, Signal::ClusterWait]),
            "a `cluster.sync()`",
        ),
    })
}

fn is_barrier(op: &Op) -> bool {
    matches!(op, Op::BlockBarrier | Op::WarpBarrier { .. })
        || matches!(
            op.foreign(),
            Some(
                Foreign::Barrier { .. }
                    | Foreign::Signal(Signal::ClusterArrive { .. })
                    | Foreign::Phase { action: Phase::Arrive { .. }, .. }
            )
        )
}

/// Whether an instruction is the last of an operation that a fence or a wait could follow.
fn ends_operation(op: &Op) -> bool {
    matches!(op.foreign(), Some(Foreign::Warpwide(it)) if it.is_queued) || op.writes_memory()
}

/// For each site of a kernel, whether it is this one.
fn sites_at(kernel: &Kernel, site: &SourceSite) -> Vec<bool> {
    let is_here = |(id, own): (u32, &warpsafe_core::ir::Site)| {
        own.line == site.line && SourceSite::resolve(&kernel.sites, SiteId(id)) == *site
    };
    (0..).zip(&kernel.sites).map(is_here).collect()
}

/// What may remove a finding, the likeliest first.
pub(super) fn candidates(kernel: &Kernel, finding: &Finding) -> Vec<Addition> {
    let (missing, [first, .., second]) = (Missing::of(finding), &finding.sites[..]) else {
        return Vec::new();
    };
    let is_across = kernel.cluster_size != [1; 3]
        && finding.actors[0].thread.block != finding.actors[1].thread.block;
    let Some((ops, text)) = remedy(missing).filter(|_| missing.is_some() || is_across) else {
        return Vec::new();
    };
    let at = |place| Addition { ops: ops.clone(), text: text.into(), place };
    let (before, after) = (Place::Before(second.clone()), Place::After(first.clone()));
    if finding.notes.iter().any(|note| note == OUTLIVES) {
        return vec![at(Place::End)];
    } else if ops.is_empty() {
        return vec![at(before)];
    } else if missing.is_none() || finding.kind == FindingKind::UninitRead {
        return vec![at(before), at(after)];
    }

    // The barriers before the later access, the nearest first, and then those of a loop's last turn.
    let (insts, is_later) = (Vec::from_iter(kernel.insts()), sites_at(kernel, second));
    let later =
        insts.iter().position(|it| is_later[it.site.0 as usize] && !it.op.is_pure()).unwrap_or(0);
    let barriers = insts[..later]
        .iter()
        .rev()
        .chain(insts[later..].iter().rev())
        .filter(|it| is_barrier(&it.op));
    let mut barriers = Vec::from_iter(barriers.map(|it| it.site));
    barriers.dedup();
    let barriers = barriers
        .into_iter()
        .take(BARRIERS)
        .map(|it| Place::Before(SourceSite::resolve(&kernel.sites, it)));
    let is_own = finding.actors[0].thread == finding.actors[1].thread;
    let mut all = Vec::from_iter(
        is_own
            .then(|| before.clone())
            .into_iter()
            .chain(barriers)
            .chain([after, before.clone()])
            .map(at),
    );
    let (ops, text) =
        ([ops, vec![Op::BlockBarrier]].concat(), format!("{text} and then a `__syncthreads()`"));
    all.push(Addition { ops, text, place: before });
    all
}

impl Addition {
    pub(super) fn apply(&self, kernel: &Kernel) -> Kernel {
        let (mut changed, made) =
            (kernel.clone(), |site| self.ops.iter().map(move |op| Inst { op: op.clone(), site }));
        let is_here = match &self.place {
            Place::Before(site) | Place::After(site) => sites_at(kernel, site),
            Place::End => vec![false; kernel.sites.len()],
        };
        for block in &mut changed.blocks {
            // Whether the last instruction with an effect was the line's too.
            let mut is_inside = false;
            for inst in std::mem::take(&mut block.insts) {
                let (site, is_own) =
                    (inst.site, is_here[inst.site.0 as usize] && !inst.op.is_pure());
                if is_own && !is_inside && matches!(self.place, Place::Before(_)) {
                    block.insts.extend(made(site));
                }
                if let Some(Foreign::Load { at, constant: Duration::TensorMap, .. }) =
                    inst.op.foreign()
                    && is_own
                    && self.ops.is_empty()
                {
                    block
                        .insts
                        .push(Inst { op: Foreign::AcquireMap { address: at.index }.into(), site });
                }
                is_inside = is_own || is_inside && inst.op.is_pure();
                let follows =
                    is_own && ends_operation(&inst.op) && matches!(self.place, Place::After(_));
                block.insts.extend([inst].into_iter().chain(made(site).filter(|_| follows)));
            }
            if matches!((&self.place, block.terminator), (Place::End, Terminator::Exit)) {
                block.insts.extend(made(block.site));
            }
        }
        changed
    }

    pub(super) fn help(&self, finding: &Finding) -> Help {
        let (place, site) = match &self.place {
            Place::Before(site) => (format!("before {}", name_line(site, finding)), site),
            Place::After(site) => (format!("after {}", name_line(site, finding)), site),
            Place::End => ("before each thread exits".into(), &finding.sites[1]),
        };
        let what = if finding.kind == FindingKind::UninitRead { "error" } else { "race" };
        Help::new(
            Remedy::Other,
            format!("{} {place} removes this {what}", self.text),
            Some(site.clone()),
        )
    }
}
