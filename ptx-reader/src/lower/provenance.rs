//! Which objects each register may point into, whatever path a thread takes.

use smallvec::SmallVec;
use warpsafe_core::ir::{BinaryOp, Foreign, Kernel, Op, Operand, Reg, Type};

/// More origins than this are not worth telling apart.
const MOST: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Origins {
    /// The objects whose addresses went into the value.
    pub(super) objects: SmallVec<[usize; 2]>,
    /// Whether it may also be some other pointer, such as one from memory.
    pub(super) open: bool,
}

impl Origins {
    /// Gives whether anything was new.
    fn absorb(&mut self, other: &Self, keeps_open: bool) -> bool {
        let before = (self.objects.len(), self.open);
        for &object in &other.objects {
            if !self.objects.contains(&object) {
                match self.objects.len() < MOST {
                    true => self.objects.push(object),
                    false => self.open = true,
                }
            }
        }
        self.open |= other.open && (keeps_open || other.objects.len() == MOST);
        before != (self.objects.len(), self.open)
    }
}

/// `seeds` are the registers that hold an object's address.
pub(super) fn find(kernel: &Kernel, seeds: &[(Reg, usize)]) -> Vec<Origins> {
    let mut origins = vec![Origins::default(); kernel.registers.len()];
    seeds.iter().for_each(|&(register, object)| origins[register.0 as usize].objects.push(object));
    let mut flows: Vec<SmallVec<[(Reg, bool); 2]>> = vec![SmallVec::new(); origins.len()];
    for op in kernel.insts().map(|inst| &inst.op) {
        // A pointer that is put together from halves may be any pointer.
        if let Op::Binary { dst, op: BinaryOp::Shl, rhs, .. } = *op {
            origins[dst.0 as usize].open |= rhs.bits() == Some(32);
        }
        let (sources, keeps_open) = match *op {
            Op::Move { src, .. } | Op::Bitcast { src, .. } | Op::Unary { src, .. } => {
                ([src; 2], true)
            }
            Op::Select { yes, no, .. } => ([yes, no], true),
            // A number from memory that is scaled or cut is an index.
            Op::Binary {
                op: BinaryOp::Mul | BinaryOp::Shl | BinaryOp::Div | BinaryOp::Rem,
                lhs,
                rhs,
                ..
            } => ([lhs, rhs], false),
            Op::Cast { src, .. } | Op::Shuffle { value: src, .. } => ([src; 2], false),
            Op::Binary { lhs, rhs, .. } => ([lhs, rhs], true),
            _ if let Some(&Foreign::Quotient { src, .. }) = op.foreign() => ([src; 2], false),
            _ if let Some(&Foreign::Cancel { total, own, .. }) = op.foreign() => {
                ([total, own], true)
            }
            _ => {
                let loaded = op.results().iter().filter(|_| op.reads_memory());
                loaded.for_each(|dst| {
                    origins[dst.0 as usize].open |= kernel.type_of((*dst).into()) == Type::U64
                });
                continue;
            }
        };
        for source in sources.into_iter().filter_map(Operand::reg) {
            flows[source.0 as usize].extend(op.results().iter().map(|&dst| (dst, keeps_open)));
        }
    }
    let mut pending =
        Vec::from_iter((0..origins.len()).filter(|&at| origins[at] != Origins::default()));
    while let Some(source) = pending.pop() {
        let known = origins[source].clone();
        for &(dst, keeps_open) in &flows[source] {
            if origins[dst.0 as usize].absorb(&known, keeps_open) {
                pending.push(dst.0 as usize);
            }
        }
    }
    origins
}
