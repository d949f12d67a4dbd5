//! Help for the findings that have no tried fix.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsafe_core::{
    Finding, FindingKind, Help, Remedy, SourceSite,
    ir::{BinaryOp, Foreign, Inst, Kernel, Language, Op, Operand},
};

use crate::{exec::Missing, findings::is_race};

/// How many instructions before the write of an update its read may stand.
const REACH: usize = 256;

/// What advice on asynchronous copies names, in CUDA and in Rust.
const COPIES: [[&str; 2]; 3] = [
    ["`cp.async`", "`copy_async`"],
    ["`cp.async.wait_all`", "`t.wait_copies(0)`"],
    [Language::Cuda.block_barrier(), Language::Rust.block_barrier()],
];

/// The atomic that does what an update does, in Rust and in CUDA, if the arithmetic shows it.
type Atomic = Option<[&'static str; 2]>;

pub(crate) fn add(kernel: &Kernel, findings: &mut [Finding]) {
    let mut suspects = FxHashSet::default();
    for finding in findings.iter().filter(|it| is_race(it.kind) && !it.help[0].tried) {
        suspects.extend(finding.sites.first().filter(|&it| *it == finding.sites[1]).cloned());
    }
    let lost = lost_updates(kernel, suspects);
    for finding in findings {
        if kernel.language == Language::Rust && Missing::of(finding) == Some(Missing::CopyWait) {
            let helps = finding.help.iter_mut().map(|help| &mut help.message);
            for text in finding.notes.iter_mut().chain(helps) {
                COPIES.iter().for_each(|[cuda, rust]| *text = text.replace(cuda, rust));
            }
        }
        let update = finding.sites.iter().find_map(|site| lost.get_key_value(site));
        let general = match finding.kind {
            // A barrier between a lost update and another access would mend only a symptom.
            kind if is_race(kind)
                && let Some((write, atomic)) = update =>
            {
                let array = finding.location.as_ref().map_or("", |location| &location.array);
                let [rust, cuda] = atomic.unwrap_or([
                    "`fetch_max`, `compare_and_swap` or the like",
                    "`atomicAdd`, `atomicCAS` or the like",
                ]);
                let remedy = match kernel.language {
                    Language::Cuda => format!("update `{array}` with {cuda}"),
                    _ => format!("make the elements of `{array}` `Atomic`, and use {rust}"),
                };
                let message = format!(
                    "the write on line {} can lose another thread's update\n{remedy}",
                    write.line
                );
                finding.help = vec![Help::new(Remedy::Atomic, message, Some(write.clone()))];
                continue;
            }
            _ if !finding.help.is_empty() => continue,
            FindingKind::BarrierDivergence => {
                "move the barrier out of the branch or loop, and let idle threads skip only the work"
            }
            FindingKind::WarpMask => {
                "the lanes of a mask must all make the call, with that same mask, and no others may"
            }
            _ => continue,
        };
        finding.help.push(Help::new(Remedy::Other, general, None));
    }
}

/// Those of some sites that race with themselves, where the thread has read the same address before.
fn lost_updates(
    kernel: &Kernel,
    mut sites: FxHashSet<SourceSite>,
) -> FxHashMap<SourceSite, Atomic> {
    let insts = Vec::from_iter(kernel.insts().take_while(|_| !sites.is_empty()));
    let writes = insts.iter().enumerate().filter(|(_, inst)| inst.op.writes_memory());
    let lost = writes.filter_map(|(position, write)| {
        let site = sites.take(&SourceSite::resolve(&kernel.sites, write.site))?;
        Some((site, update(kernel, &insts[position.saturating_sub(REACH)..position], write)?))
    });
    lost.collect()
}

fn update(kernel: &Kernel, before: &[&Inst], write: &Inst) -> Option<Atomic> {
    let (at, value) = match (&write.op, write.op.foreign()) {
        (Op::Store { at, values }, _) => (at, values[0]),
        (_, Some(Foreign::VolatileStore { at, value })) => (at, *value),
        _ => return None,
    };
    let mut earlier = before.iter().rev().map(|inst| &inst.op);
    let read = earlier.clone().find(|op| !op.writes_memory() && op.address() == Some(at))?;
    // nvcc gives a statement one site, so the race may be with its read of another element.
    let statement = before.iter().rev().take_while(|inst| !inst.op.writes_memory());
    let mut reads = statement.filter(|inst| inst.site == write.site);
    if kernel.language == Language::Cuda
        && reads
            .any(|inst| inst.op.address().is_some_and(|from| from.array == at.array && from != at))
    {
        return None;
    }
    let old = Operand::from(*read.results().first()?);
    let maker = earlier.find(|op| op.results().iter().any(|&reg| value == reg.into()));
    Some(match maker {
        Some(&Op::Binary { op, lhs, rhs, .. }) if lhs == old || rhs == old => match op {
            BinaryOp::Add => Some(["`fetch_add`", "`atomicAdd`"]),
            BinaryOp::Sub if lhs == old => Some(["`fetch_sub`", "`atomicSub`"]),
            BinaryOp::Min => Some(["`fetch_min`", "`atomicMin`"]),
            BinaryOp::Max => Some(["`fetch_max`", "`atomicMax`"]),
            BinaryOp::And => Some(["`fetch_and`", "`atomicAnd`"]),
            BinaryOp::Or => Some(["`fetch_or`", "`atomicOr`"]),
            BinaryOp::Xor => Some(["`fetch_xor`", "`atomicXor`"]),
            _ => Some(["a loop of `compare_and_swap`", "a loop of `atomicCAS`"]),
        },
        _ => None,
    })
}
