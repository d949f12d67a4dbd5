//! Turns `println!` into an instruction, or into stores to [the log](crate::print).

use std::iter;

use super::{Access, Node, Place, Tracer};
use crate::{
    Element,
    ir::{
        Array, AtomicOp, Comparison, Foreign, InstBuilder, MemoryOrder, Operand, Scope, Storage,
        Type,
    },
    runtime::print::{Format, LOG_WORDS, MOST_VALUES},
};

/// The log is the last buffer, and a closure is traced before their number is known.
pub(super) const LOG: Storage = Storage::Global { argument: u32::MAX, align: 16, read_only: false };

impl Tracer {
    pub(crate) fn print(&mut self, format: Format, values: Vec<Operand>) {
        if values.len() > MOST_VALUES {
            self.refuse("this prints more than 4096 numbers at once; print them in a loop");
        }
        if !self.alive() {
            return;
        }
        if self.target.prints {
            return self.emit(Foreign::Print { format: format.text, values }.into());
        }
        let log = self.array(Array { name: "output".into(), element_size: 8, storage: LOG });
        let count = Place::start_of(log, u64::LAYOUT);
        let access = Access { at: count.at, order: MemoryOrder::Relaxed, scope: Scope::Device };
        let start = self.atomic_update(access, AtomicOp::Add, Self::usize(1 + values.len() as u64));
        let (end, record) = (self.label(), self.advance(count, start));
        let fits = self.compare(Comparison::Lt, start, Self::usize(LOG_WORDS as u64));
        self.jump_unless(end, fits);
        for (word, value) in (1..).zip(iter::once(Self::usize(format.number as u64)).chain(values))
        {
            let bits = self.bits_as(value, Type::U64);
            self.store(record.part(8 * word, u64::LAYOUT), &Node::Scalar(bits));
        }
        self.arrive(end);
    }

    /// Whether the trace has a `println!`.
    pub(crate) fn prints(&self) -> bool {
        let mut insts = self.code.blocks.iter().flat_map(|block| &block.insts);
        self.code.arrays.iter().any(|array| array.storage == LOG)
            || insts.any(|inst| matches!(inst.op.foreign(), Some(Foreign::Print { .. })))
    }
}
