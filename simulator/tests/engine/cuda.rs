//! What is said of a CUDA kernel, and how it ends after a fault.

use std::sync::{Arc, Barrier, Mutex};

use warpsafe_core::{
    Finding,
    FindingKind::{self, *},
    Severity,
    ir::{BinaryOp::*, Comparison::*, *},
};
use warpsafe_simulator::Simulator;

use crate::build::*;

impl Build {
    pub(crate) fn cuda(threads: u32) -> Self {
        let mut k = Self::new(threads);
        k.kernel.language = Language::Cuda;
        k
    }

    /// All the findings of a launch, warnings included.
    pub(crate) fn check(&self, blocks: u32, buffers: &[&[u32]]) -> Vec<Finding> {
        self.kernel.verify().unwrap();
        let simulator = Simulator::default();
        let mut reports = vec![self.run_on(&simulator, blocks, buffers).report];
        reports.extend(simulator.take_warnings());
        reports.iter().flat_map(|report| report.findings().to_vec()).collect()
    }

    pub(crate) fn verdict(&self, blocks: u32, buffers: &[&[u32]]) -> Vec<(Severity, FindingKind)> {
        self.check(blocks, buffers).iter().map(|it| (it.severity, it.kind)).collect()
    }

    /// The buffers of a launch that must have no finding at all.
    #[track_caller]
    pub(crate) fn spotless(&self, blocks: u32, buffers: &[&[u32]]) -> Vec<Vec<u32>> {
        assert_eq!(self.check(blocks, buffers), []);
        self.run(blocks, buffers).clean()
    }

    /// Ends the threads from `first` on.
    #[track_caller]
    pub(crate) fn exit_from(&mut self, first: u32) {
        self.when(self.thread, Ge, first, |_| {});
        let inside = self.kernel.blocks.len() - 2;
        self.kernel.blocks[inside].terminator = Terminator::Exit;
    }
}

fn tried(finding: &Finding) -> Vec<&str> {
    finding.help.iter().filter(|help| help.tried).map(|help| &*help.message).collect()
}

#[test]
fn a_report_speaks_cuda() {
    let mut k = Build::cuda(64);
    let (tile, other) = (k.shared(64), k.op(Xor, k.thread, n(32)));
    k.store(tile, k.thread, n(1));
    let line = k.store(tile, other, n(2));
    let text = k.run(2, &[]).report.to_string();
    assert!(text.contains(&format!("a `__syncthreads()` before line {line} removes")), "{text}");
    assert!(text.ends_with("`<<<2, 64>>>`; seed: 0, schedules: 1, resident blocks: 64"), "{text}");
}

#[test]
fn a_lost_update_wants_atomic_add() {
    let mut k = Build::cuda(64);
    let data = k.global();
    let old = k.load(data, n(0));
    let new = k.op(Add, old, k.thread);
    k.store(data, n(0), new);
    let help = &k.check(1, &[&[0]])[0].help[0].message;
    assert!(help.ends_with("update `data` with `atomicAdd`"), "{help}");
}

#[test]
fn no_barrier_is_tried_inside_a_statement() {
    let mut k = Build::cuda(64);
    let (tile, other) = (k.shared(64), k.op(Xor, k.thread, n(32)));
    k.store(tile, k.thread, n(1));
    k.emit(Op::BlockBarrier);
    let [a, b] = [other, k.thread].map(|index| k.load(tile, index));
    k.store(tile, k.thread, a);
    let insts = &mut k.kernel.blocks[0].insts;
    let [.., read, _, write] = &mut insts[..] else { panic!("{a} {b}") };
    write.site = read.site;
    let race = &k.check(1, &[])[0];
    assert_eq!(tried(race), [""; 0]);
    assert!(race.help[0].message.contains("read into a variable, call `__syncthreads()`"));
}

#[test]
fn a_barrier_after_an_exit_is_offered_with_a_caution() {
    let mut k = Build::cuda(96);
    let (tile, other) = (k.shared(64), k.op(Xor, k.thread, n(32)));
    k.exit_from(64);
    k.store(tile, k.thread, n(1));
    k.store(tile, other, n(2));
    let findings = k.check(1, &[]);
    assert!(tried(&findings[0])[0].contains("removes this race\nsome threads exit before it"));
}

#[test]
fn a_barrier_is_found_for_a_read_that_nvcc_has_moved_into_a_branch() {
    let mut k = Build::cuda(64);
    let (tile, other) = (k.shared(64), k.op(Xor, k.thread, n(32)));
    let (mut lines, values) = (Vec::new(), [(); 2].map(|()| k.variable(n(0))));
    let mut read = |k: &mut Build, index| {
        let dst = values[lines.len()].reg().unwrap();
        lines.push(k.emit(Op::Load { dsts: [dst][..].into(), at: at(tile, index) }));
    };
    k.when(k.thread, Lt, 32, |k| {
        k.store(tile, k.thread, n(1));
        read(k, other);
    });
    read(&mut k, n(5));
    values.into_iter().for_each(|value| k.keep(value));
    let expected = format!("a `__syncthreads()` before line {} removes this race", lines[0]);
    assert_eq!(tried(&k.check(1, &[])[0]), [expected]);
}

#[test]
fn missing_fences_are_named() {
    let mut k = Build::cuda(1);
    let (data, counter) = (k.global(), k.global());
    k.store(data, k.block, n(1));
    let ticket = k.atomic(AtomicOp::Add, at(counter, n(0)), n(1));
    k.when(ticket, Eq, 1, |k| {
        let other = k.op(Xor, k.block, n(1));
        k.read(data, other);
    });
    let findings = k.check(2, &[&[0; 2], &[0]]);
    let [release, acquire] = tried(&findings[0])[..] else { panic!("{findings:?}") };
    assert!(release.contains("a `__threadfence()` before the write"), "{release}");
    assert!(acquire.contains("a `__threadfence()` after the read"), "{acquire}");
}

#[test]
fn a_wild_address_is_out_of_bounds() {
    for (address, null) in [(8, true), (1 << 20, false)] {
        let mut k = Build::cuda(1);
        let values = [Operand::constant(Type::U64, address); 2];
        k.emit(Op::Check {
            ok: Operand::constant(Type::Bool, 0),
            kind: CheckKind::Address,
            values,
        });
        let [finding] = &k.check(1, &[])[..] else { panic!() };
        assert_eq!(finding.kind, OutOfBounds);
        assert!(finding.message.starts_with(&format!("address {address:#x} lies in no buffer")));
        assert_eq!(finding.message.contains("null pointer"), null);
    }
}

#[test]
fn loops_without_polls_end_after_a_fault() {
    for volatile in [true, false] {
        let mut k = Build::cuda(64);
        let (flag, turns) = (k.global(), k.variable(n(0)));
        k.when(k.thread, Eq, 0, |k| _ = k.store(flag, n(9), n(1)));
        k.repeat(|k| {
            k.assign(turns, Add, n(2));
            let seen = match volatile {
                true => k.value(Type::U32, |dst| {
                    Foreign::VolatileLoad { dst, at: at(flag, n(0)) }.into()
                }),
                false => k.load(flag, n(0)),
            };
            k.is(seen, Ne, turns)
        });
        // The state never repeats, and there is no step limit to end the run.
        let ran = k.run_on(&Simulator::default().step_limit(u64::MAX), 2, &[&[1]]);
        assert_eq!(ran.kinds(), [OutOfBounds]);
    }
}

#[test]
fn a_listener_may_use_rayon() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let simulator = Simulator::default().on_progress(move |done, _| {
        log.lock().unwrap().push(done);
        // The pool's other thread is busy, so this one takes up the launch's second worker.
        if done == 1 {
            rayon::yield_local();
        }
    });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let [started, ended] = [(); 2].map(|()| Barrier::new(2));
    pool.broadcast(|thread| {
        started.wait();
        if thread.index() == 0 {
            Build::cuda(32).run_on(&simulator, 9, &[]).clean();
        }
        ended.wait();
    });
    assert_eq!(*calls.lock().unwrap(), Vec::from_iter(0..=9));
}

#[test]
fn progress_counts_each_block() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let simulator =
        Simulator::default().on_progress(move |done, all| log.lock().unwrap().push((done, all)));
    Build::cuda(32).run_on(&simulator, 9, &[]).clean();
    assert_eq!(*calls.lock().unwrap(), Vec::from_iter((0..=9).map(|done| (done, 9))));
}
