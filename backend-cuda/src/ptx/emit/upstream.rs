//! Ends the threads of a launch whose inputs come from one that faulted.
//!
//! Those launches have ended, so all threads agree. The word of faulted slots is read only while their
//! faults are unknown to the host. That read takes as long as a kernel's own first loads, so a
//! library's kernel makes those meanwhile, and tests the word before it does anything with them. A
//! user's kernel tests it first, which takes fewer instructions, since its threads may be short.

use warpsafe_core::ir::{Kernel, Op, Operand, Space, Terminator, analysis};

use super::{
    Emitter,
    registers::{Class, Value},
    stretches::Position,
};
use crate::ptx::Parameters;

/// A kernel that would need more tests than this has one at its start.
const MOST_TESTS: usize = 4;

/// For each block that a thread may enter before the test, the position there that needs it, if any.
#[derive(Default)]
pub(super) struct Upstream {
    untested: Vec<Option<usize>>,
    word: Option<Value>,
}

const NOWHERE: usize = usize::MAX;

impl Upstream {
    pub(super) fn new(kernel: &Kernel) -> Self {
        if !kernel.of_library {
            return Self::default();
        }
        let loaded = analysis::loaded(&kernel.blocks, kernel.registers.len(), std::iter::empty());
        let is_loaded = |it: Operand| it.reg().is_some_and(|reg| loaded[reg.0 as usize]);
        // Spoiled inputs may hold anything, so they must not choose an address or a branch.
        let is_harmless = |op: &Op| match *op {
            Op::Load { at, .. } => {
                kernel.array(at.array).storage.space() == Space::Global && !is_loaded(at.index)
            }
            Op::Check { .. } | Op::Prefetch { .. } => true,
            _ => op.is_pure(),
        };
        let graph = analysis::FlowGraph::of(&kernel.blocks);
        let starts_loop = |id: usize| graph.predecessors(id).iter().any(|&from| from >= id);
        let mut untested = Vec::<Option<usize>>::new();
        for (id, block) in kernel.blocks.iter().enumerate() {
            let passes_on = |&from: &usize| untested.get(from) == Some(&Some(NOWHERE));
            let chooses = matches!(block.terminator, Terminator::Branch { condition, .. } if is_loaded(condition));
            let loops = block.terminator.successors().iter().any(|to| starts_loop(to.0 as usize));
            let first = block.insts.iter().position(|inst| !is_harmless(&inst.op));
            let first =
                first.or((chooses || loops).then_some(block.insts.len())).unwrap_or(NOWHERE);
            untested
                .push((id == 0 || graph.predecessors(id).iter().any(passes_on)).then_some(first));
        }
        let late = Self { untested, word: None };
        if starts_loop(0) || late.tests().count() > MOST_TESTS { Self::default() } else { late }
    }

    fn tests(&self) -> impl Iterator<Item = usize> {
        (0..self.untested.len()).filter(|&id| self.untested[id].is_some_and(|at| at != NOWHERE))
    }

    pub(super) fn is_late(&self) -> bool {
        !self.untested.is_empty()
    }

    /// Whether a thread may get here before the test.
    pub(super) fn precedes_test(&self, (id, index): Position) -> bool {
        self.untested.get(id).copied().flatten().is_some_and(|test| index <= test)
    }
}

impl Emitter<'_> {
    /// Comes first in the kernel.
    pub(super) fn heed_upstream(&mut self) {
        let upstream = self.parameter(Parameters::UPSTREAM);
        let none = self.compute(Class::Predicate, "setp.eq.u64", format_args!("{upstream}, 0"));
        if !self.upstream.is_late() {
            put!(self, "@{none} bra $start");
        }
        let (at, word) = (
            self.pointer_parameter(Parameters::FAULTED),
            self.compute(Class::Double, "mov.u64", 0),
        );
        // A block's scope lets the nearest cache answer; with the GPU's, every warp would queue at
        // one word. This launch's own fault may race with the load, but PTX gives a race of one size
        // some written value, and all of those have the same upstream bits.
        put!(self, "@!{none} ld.relaxed.cta.global.u64 {word}, [{at}]");
        self.upstream.word = Some(word);
        if !self.upstream.is_late() {
            let any = self.share_a_bit(word, upstream);
            // One load serves a whole warp here, so its lanes agree.
            put!(self, "@!{any} bra.uni $start");
            self.exit_if_spoiled();
        }
        self.label(format_args!("$start"));
    }

    /// Makes the test, if it belongs before this position.
    pub(super) fn test_upstream(&mut self, (id, index): Position) {
        if let (Some(word), true) =
            (self.upstream.word, self.upstream.untested.get(id) == Some(&Some(index)))
        {
            let upstream = self.parameter(Parameters::UPSTREAM);
            let any = self.share_a_bit(word, upstream);
            put!(self, "@{any} bra.uni $upstream{id}");
            self.label(format_args!("$unspoiled{id}"));
        }
    }

    pub(super) fn upstream_stubs(&mut self) {
        for id in Vec::from_iter(self.upstream.tests()) {
            self.label(format_args!("$upstream{id}"));
            self.exit_if_spoiled();
            put!(self, "bra.uni $unspoiled{id}");
        }
    }

    /// The whole test. In a graph, a fault matters if it is upstream of the graph or in an earlier
    /// kernel. One of this kernel must not, since its blocks would start with threads missing.
    pub(super) fn exit_if_spoiled(&mut self) {
        let at = self.pointer_parameter(Parameters::FAULTED);
        let word = self.compute(Class::Double, "ld.relaxed.gpu.global.u64", format_args!("[{at}]"));
        let upstream = self.launch_word(Parameters::UPSTREAM);
        self.exit_if_both_have_a_bit(word, upstream);
        let ((in_graph, header), place) = (self.graph_header(), self.place_in_graph());
        let first = self.compute(Class::Double, "mov.u64", place);
        put!(self, "@{in_graph} ld.relaxed.gpu.global.u64 {first}, [{header}]");
        let earlier =
            self.compute(Class::Predicate, "setp.lt.u64", format_args!("{first}, {place}"));
        put!(self, "@{earlier} exit");
    }
}
