//! Help for the findings that have no tried fix.

use warpsafe_core::{
    AccessKind, Finding, FindingKind, Help, Remedy, Severity, SourceSite,
    ir::{BinaryOp, Inst, Kernel, Language, Op, Operand},
};

use crate::{exec::LOCKSTEP, findings::is_race};

/// A plain read of an element and a later write of it, which two threads make at once.
struct LostUpdate {
    write: SourceSite,
    /// The atomic that does the same, in Rust and in CUDA, if the arithmetic shows it.
    atomic: Option<[&'static str; 2]>,
}

pub(crate) fn add(kernel: &Kernel, findings: &mut [Finding]) {
    let lost: Vec<_> = findings.iter().filter_map(|finding| lost_update(kernel, finding)).collect();
    for finding in findings {
        let update = lost.iter().find(|update| finding.sites.contains(&update.write));
        let update = update.filter(|_| is_race(finding.kind));
        // A barrier between a lost update and another access would mend only a symptom.
        if update.is_none() && !finding.help.is_empty() {
            continue;
        }
        let help = match update {
            Some(LostUpdate { write, atomic }) => {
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
                Some(Help::new(Remedy::Atomic, message, Some(write.clone())))
            }
            None => general(finding, kernel.language)
                .map(|message| Help::new(Remedy::Other, message, None)),
        };
        finding.help = Vec::from_iter(help);
    }
}

/// A write that races with itself, where the thread has read the same address before.
fn lost_update(kernel: &Kernel, finding: &Finding) -> Option<LostUpdate> {
    let [write, other] = &finding.sites[..] else { return None };
    if !is_race(finding.kind) || write != other || !finding.help.is_empty() {
        return None;
    }
    let insts: Vec<&Inst> = kernel.insts().collect();
    let position = insts.iter().position(|inst| {
        matches!(inst.op, Op::Store { .. })
            && SourceSite::resolve(&kernel.sites, inst.site) == *write
    })?;
    let Op::Store { at, values } = &insts[position].op else { return None };
    let mut earlier = insts[..position].iter().rev().map(|inst| &inst.op);
    let read = earlier.clone().find(|op| matches!(op, Op::Load { at: from, .. } if from == at))?;
    // nvcc gives a statement one site, so the race may be with its read of another element.
    let statement = insts[..position].iter().rev().take_while(|inst| !inst.op.writes_memory());
    let mut reads = statement.filter(|inst| inst.site == insts[position].site);
    if kernel.language == Language::Cuda
        && reads
            .any(|inst| inst.op.address().is_some_and(|from| from.array == at.array && from != at))
    {
        return None;
    }
    let old = Operand::from(*read.results().first()?);
    let maker = earlier.find(|op| op.results().iter().any(|&reg| values[0] == reg.into()));
    let atomic = match maker {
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
    };
    Some(LostUpdate { write: write.clone(), atomic })
}

fn general(finding: &Finding, language: Language) -> Option<&'static str> {
    let say = |rust, cuda| if language == Language::Cuda { cuda } else { rust };
    Some(match (finding.kind, &finding.actors[..], &finding.sites[..]) {
        (kind, [one, other], [here, there]) if is_race(kind) => {
            let both = |access| one.access == Some(access) && other.access == Some(access);
            if finding.notes.iter().any(|note| note == LOCKSTEP) {
                "put a `__syncwarp()` between the accesses, or a `__syncthreads()` if they are of two warps"
            } else if both(AccessKind::Write) || finding.severity == Severity::Warning {
                say(
                    "let one thread write each element, or make the elements `Atomic`",
                    "let one thread write each element, or use `atomicExch`",
                )
            } else if one.thread.block != other.thread.block {
                say(
                    "no barrier orders two blocks: write to another buffer, use two launches,\n\
                     or publish through an atomic with `Release` and `Acquire`",
                    "no barrier orders two blocks: write to another buffer, use two launches,\n\
                     or publish through an atomic with a `__threadfence()` on both sides",
                )
            } else if (&here.file, here.line) == (&there.file, there.line) {
                say(
                    "split the statement: read into a variable, call `t.sync_block()`, and then write",
                    "split the statement: read into a variable, call `__syncthreads()`, and then write",
                )
            } else {
                say(
                    "the two need a barrier between them that every thread of the block reaches",
                    "the two need a `__syncthreads()` between them that every thread of the block reaches",
                )
            }
        }
        (FindingKind::BarrierDivergence, ..) => {
            "move the barrier out of the branch or loop, and let idle threads skip only the work"
        }
        (FindingKind::WarpMask, ..) => {
            "the lanes of a mask must all make the call, with that same mask, and no others may"
        }
        _ => return None,
    })
}
