//! Branches, checks and polls.
//!
//! What happens rarely lies after the kernel's own blocks, so that a check is one branch in the
//! hot path. A thread ends with `exit`, never with `trap`, which would destroy the context.

use std::mem::{offset_of, take};

use warpsafe_core::{
    Result,
    ir::{BlockId, Op, Operand, Terminator, Type},
};

use super::{
    Emitter, PARAMETER,
    registers::{Class, Value},
    stretches::{Position, stretches},
};
use crate::ptx::{FaultRecord, Parameters};

/// One poll in this many reads memory. It is a power of two.
const POLL_PERIOD: u32 = 512;

/// The out-of-line code that the blocks branch to, each piece named by its instruction's number.
#[derive(Default)]
pub(super) struct Faults {
    checks: Vec<(u64, Vec<Operand>)>,
    polls: Vec<u64>,
    /// How many polls the thread has passed.
    turns: Option<Value>,
}

impl Emitter<'_> {
    /// Whether the kernel runs in a graph, and where the graph's header then lies.
    pub(super) fn graph_header(&mut self) -> (Value, Value) {
        let bit = self.parameter(Parameters::SLOT_BIT);
        let in_graph = self.compute(Class::Predicate, "setp.eq.u64", format_args!("{bit}, 0"));
        (in_graph, self.pointer_parameter(Parameters::RECORD))
    }

    pub(super) fn place_in_graph(&mut self) -> Value {
        let at = format_args!("[{PARAMETER}+{}]", Parameters::PLACE);
        let place = self.compute(Class::Word, "ld.param.u32", at);
        self.compute(Class::Double, "cvt.u64.u32", place)
    }

    /// A word of the parameter that a graph has in its header.
    pub(super) fn launch_word(&mut self, offset: usize) -> Value {
        let ((in_graph, header), word) = (self.graph_header(), self.parameter(offset));
        put!(self, "@{in_graph} ld.global.u64 {word}, [{header}+{offset}]");
        word
    }

    /// Translates all of the kernel's code.
    pub(super) fn blocks(&mut self) -> Result<()> {
        if self.kernel.insts().any(|inst| inst.op == Op::Poll) {
            self.faults.turns = Some(self.compute(Class::Word, "mov.u32", 0));
        }
        let kernel = self.kernel;
        let mut firsts = vec![1];
        for block in &kernel.blocks {
            firsts.push(firsts[firsts.len() - 1] + block.insts.len() as u64);
        }
        let number = |(id, index): Position| firsts[id] + index as u64;
        let stretches = stretches(kernel, self.definitions);
        let (mut ahead, mut early) = (stretches.iter().peekable(), &[][..]);
        // A stretch runs some instructions of its later blocks early, and others in a copy.
        let mut is_inside = vec![false; kernel.blocks.len()];
        stretches.iter().for_each(|it| is_inside[it.start.0 + 1..it.end.0 + 1].fill(true));
        // From the entry on, the zeros would take registers from the code that never uses them.
        let zeros = self.definitions.latest_starts(kernel, |id| !is_inside[id]);
        // The entry may be the head of a loop.
        self.define_registers(&zeros[0]);
        for (id, block) in kernel.blocks.iter().enumerate() {
            self.label(format_args!("$block{id}"));
            if id > 0 {
                self.define_registers(&zeros[id]);
            }
            self.arrays.block = Some(id);
            for index in 0..=block.insts.len() {
                if let Some(stretch) = ahead.next_if(|stretch| stretch.start == (id, index)) {
                    self.preflight(stretch, number)?;
                    early = &stretch.early;
                }
                self.test_upstream((id, index));
                match block.insts.get(index) {
                    Some(_) if early.binary_search(&(id, index)).is_ok() => {}
                    Some(inst) => self.inst(inst, number((id, index)))?,
                    None => self.terminator(id, "$block"),
                }
            }
        }
        self.arrays.block = None;
        stretches.iter().try_for_each(|stretch| self.faulting_copy(stretch, number))?;

        self.upstream_stubs();
        self.poll_stubs();
        self.check_stubs();
        Ok(())
    }

    /// Ends a block. The labels of blocks are `prefix` and a number.
    pub(super) fn terminator(&mut self, id: usize, prefix: &str) {
        let next = BlockId(id as u32 + 1);
        self.locate(self.kernel.blocks[id].site);
        let otherwise = match self.kernel.blocks[id].terminator {
            Terminator::Exit => return put!(self, "exit"),
            Terminator::Jump(to) => to,
            Terminator::Branch { condition, yes, no } => {
                let condition = self.value(condition);
                let (not, taken, otherwise) =
                    if yes == next { ("!", no, yes) } else { ("", yes, no) };
                put!(self, "@{not}{condition} bra {prefix}{}", taken.0);
                otherwise
            }
        };
        if otherwise != next {
            put!(self, "bra {prefix}{}", otherwise.0);
        }
    }

    pub(super) fn check(&mut self, ok: Operand, values: &[Operand], number: u64) {
        let ok = self.value(ok);
        put!(self, "@!{ok} bra $check{number}");
        self.faults.checks.push((number, values.into()));
    }

    pub(super) fn poll(&mut self, number: u64) {
        let Some(turns) = self.faults.turns else { return };
        put!(self, "add.u32 {turns}, {turns}, 1");
        let phase =
            self.compute(Class::Word, "and.b32", format_args!("{turns}, {}", POLL_PERIOD - 1));
        let due = self.compute(Class::Predicate, "setp.eq.u32", format_args!("{phase}, 0"));
        put!(self, "@{due} bra $poll{number}");
        self.label(format_args!("$resume{number}"));
        self.faults.polls.push(number);
    }

    fn poll_stubs(&mut self) {
        for number in take(&mut self.faults.polls) {
            self.label(format_args!("$poll{number}"));
            let word = self.pointer_parameter(Parameters::FAULTED);
            let faulted =
                self.compute(Class::Double, "ld.relaxed.gpu.global.u64", format_args!("[{word}]"));
            // ptxas lets other lanes run only in a loop that it takes for a wait, and a counted one
            // is none. One of them may be on its way to report a fault, so here is such a loop.
            let again =
                self.compute(Class::Double, "ld.relaxed.gpu.global.u64", format_args!("[{word}]"));
            let changed =
                self.compute(Class::Predicate, "setp.ne.u64", format_args!("{faulted}, {again}"));
            put!(self, "@{changed} bra $poll{number}");
            put!(self, "nanosleep.u32 0");
            let bit = self.launch_word(Parameters::SLOT_BIT);
            self.exit_if_both_have_a_bit(faulted, bit);
            put!(self, "bra $resume{number}");
        }
    }

    fn check_stubs(&mut self) {
        if self.faults.checks.is_empty() {
            return;
        }
        let most = self.faults.checks.iter().map(|check| check.1.len()).max().unwrap_or(0);
        let instruction = self.registers.fresh(Class::Double);
        let fields = Vec::from_iter((0..most).map(|_| self.registers.fresh(Class::Double)));
        for (number, values) in take(&mut self.faults.checks) {
            self.label(format_args!("$check{number}"));
            put!(self, "mov.b64 {instruction}, {number}");
            let zeros = std::iter::repeat(Operand::constant(Type::U64, 0));
            for (field, value) in fields.iter().zip(values.into_iter().chain(zeros)) {
                let value = self.value(value);
                put!(self, "mov.b64 {field}, {value}");
            }
            put!(self, "bra $report");
        }

        self.label(format_args!("$report"));
        if self.upstream.is_late() {
            self.exit_if_spoiled();
        }
        let word = self.pointer_parameter(Parameters::FAULTED);
        let bit = self.launch_word(Parameters::SLOT_BIT);
        let claim = format_args!("[{word}], {bit}");
        let faulted = self.compute(Class::Double, "atom.relaxed.gpu.global.or.b64", claim);
        self.exit_if_both_have_a_bit(faulted, bit);
        let ((in_graph, header), place) = (self.graph_header(), self.place_in_graph());
        put!(self, "@{in_graph} st.relaxed.gpu.global.u64 [{header}], {place}");
        put!(self, "mad.lo.u64 {instruction}, {place}, {}, {instruction}", 1_u64 << 32);
        // The host trusts the record only after the kernel's end, so these stores need no order.
        let record = self.launch_word(Parameters::RECORD);
        let record = self.compute(Class::Double, "cvta.to.global.u64", record);
        let offsets = (offset_of!(FaultRecord, values)..).step_by(size_of::<u64>());
        for (offset, field) in
            offsets.zip(fields).chain([(offset_of!(FaultRecord, instruction), instruction)])
        {
            put!(self, "st.global.u64 [{record}+{offset}], {field}");
        }
        put!(self, "exit");
    }

    pub(super) fn share_a_bit(&mut self, a: Value, b: Value) -> Value {
        let common = self.compute(Class::Double, "and.b64", format_args!("{a}, {b}"));
        self.compute(Class::Predicate, "setp.ne.u64", format_args!("{common}, 0"))
    }

    pub(super) fn exit_if_both_have_a_bit(&mut self, a: Value, b: Value) {
        let any = self.share_a_bit(a, b);
        put!(self, "@{any} exit");
    }
}
