//! Lets the loads of a block overlap where a check of a loaded index stands between them, as in the
//! turns of `sum += x[columns[i]]`.
//!
//! Once a block has read a buffer that nothing writes, that is known to have a last element. So its later
//! loads can be made at once, with their indices cut to that element. Every check stays in its place, and
//! where it passes, the cut has changed nothing.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Expansion, simplify};
use crate::{
    Address, Array, ArrayId, BinaryOp, Inst, InstBuilder, Kernel, Op, Operand, Reg, Storage, Type,
    analysis::Definitions,
};

/// Each early load takes registers until its use, so no more than this many follow one that leads.
const MOST_EARLY: usize = 8;
/// The levels of arithmetic behind an index.
const DEPTH: u32 = 12;

/// `lengths` has, for each buffer, the scalar argument that holds its number of elements.
pub fn overlap_gathers(kernel: &mut Kernel, lengths: &[u32]) {
    simplify(kernel);
    let definitions = Definitions::new(kernel);
    let Kernel { arrays, blocks, registers, .. } = kernel;
    let length_of = |at: Address| match &arrays[at.array.0 as usize] {
        Array {
            storage: Storage::Global { argument, read_only: true, .. }, element_size, ..
        } if at.stride == *element_size && (0..at.stride as i64).contains(&at.offset) => {
            lengths.get(*argument as usize).copied()
        }
        _ => None,
    };
    for block in blocks {
        let mut walk = Walk::new(&definitions, registers);
        for inst in std::mem::take(&mut block.insts) {
            let length = inst.op.address().and_then(|&at| length_of(at));
            walk.pass(inst, length);
        }
        block.insts = walk.finish();
    }
}

/// The first load of a buffer, and what comes straight after it.
struct Lead {
    position: usize,
    early: Vec<Inst>,
    /// The results that have been computed there, by their positions, and the indices that have been cut.
    known: FxHashMap<usize, Operand>,
    cut: FxHashMap<Operand, Operand>,
}

struct Walk<'a> {
    definitions: &'a Definitions,
    code: Expansion<'a>,
    /// Each with the positions at which its operands were written.
    insts: Vec<(Inst, SmallVec<[Option<usize>; 3]>)>,
    leads: FxHashMap<ArrayId, Lead>,
    /// Where each register was last written. One that is loaded early has the position of its lead.
    written: FxHashMap<Reg, usize>,
    /// The registers that depend on a load of this block, and where the last check of one is.
    loaded: FxHashSet<Reg>,
    last_wait: Option<usize>,
}

impl<'a> Walk<'a> {
    fn new(definitions: &'a Definitions, registers: &'a mut Vec<Type>) -> Self {
        let (insts, leads, written, loaded, last_wait) = Default::default();
        let code = Expansion::new(registers);
        Self { definitions, code, insts, leads, written, loaded, last_wait }
    }

    fn pass(&mut self, inst: Inst, length: Option<u32>) {
        let (position, mut is_loaded) = (self.insts.len(), inst.op.reads_memory());
        inst.op.visit_reads(|reg| is_loaded |= self.loaded.contains(&reg));
        self.loaded.extend(inst.op.results().iter().filter(|_| is_loaded));
        match (&inst.op, length) {
            (&Op::Check { ok: Operand::Reg(ok), .. }, _) if self.loaded.contains(&ok) => {
                self.last_wait = Some(position);
            }
            (&Op::Load { at, .. }, Some(length)) => {
                let (early, known, cut) = Default::default();
                let mut lead =
                    self.leads.remove(&at.array).unwrap_or(Lead { position, early, known, cut });
                let has_moved = self.follow(&mut lead, &inst, (at, length)).is_some();
                self.leads.insert(at.array, lead);
                if has_moved {
                    return;
                }
            }
            _ => {}
        }
        let sources = inst.op.operands().into_iter().map(|it| self.source(it)).collect();
        self.written.extend(inst.op.results().iter().map(|&reg| (reg, position)));
        self.insts.push((inst, sources));
    }

    fn source(&self, operand: Operand) -> Option<usize> {
        self.written.get(&operand.reg()?).copied()
    }

    /// Puts a load after its lead, if it would have to wait and can go there.
    fn follow(&mut self, lead: &mut Lead, load: &Inst, (at, length): (Address, u32)) -> Option<()> {
        let results = load.op.results();
        if self.last_wait <= Some(lead.position)
            || lead.cut.len() == MOST_EARLY
            || !results.iter().all(|&reg| self.definitions.is_stable(reg))
        {
            return None;
        }
        // An index that was widened is cut in its own width.
        let index = match self
            .source(at.index)
            .filter(|&it| it > lead.position)
            .map(|it| &self.insts[it])
        {
            Some((Inst { op: Op::Cast { src, .. }, .. }, sources))
                if self.code.type_of(*src) == Type::U32 =>
            {
                (*src, sources[0])
            }
            _ => (at.index, self.source(at.index)),
        };
        let index = self.early(lead, index, DEPTH)?;
        let index = *lead.cut.entry(index).or_insert_with(|| {
            let len = self.code.compute(Type::U64, |dst| Op::Argument { dst, index: length });
            let last = self.code.binary(BinaryOp::Sub, len, Operand::constant(Type::U64, 1));
            let ty = self.code.type_of(index);
            let last =
                self.code.binary(BinaryOp::Min, last, Operand::constant(Type::U64, ty.mask()));
            let last = self.code.cast(last, ty);
            self.code.binary(BinaryOp::Min, index, last)
        });
        self.code.emit(Op::Load { dsts: results.into(), at: Address { index, ..at } });
        lead.early.extend(self.code.take(load.site));
        self.written.extend(results.iter().map(|&reg| (reg, lead.position)));
        Some(())
    }

    /// The value that an operand got at its `source`, if it can be had just after a lead.
    fn early(
        &mut self,
        lead: &mut Lead,
        (operand, source): (Operand, Option<usize>),
        depth: u32,
    ) -> Option<Operand> {
        let Some(position) = source.filter(|&it| it > lead.position) else { return Some(operand) };
        if let Some(&known) = lead.known.get(&position) {
            return Some(known);
        }
        let (Inst { mut op, site }, sources) = self.insts[position].clone();
        // A division may be undefined without its check.
        let divides = matches!(op, Op::Binary { op: BinaryOp::Div | BinaryOp::Rem, .. });
        if depth == 0 || !op.is_pure() || divides {
            return None;
        }
        let (mut sources, mut is_known) = (sources.into_iter(), true);
        op.visit_operands_mut(|operand| {
            let source = sources.next().flatten();
            match is_known.then(|| self.early(lead, (*operand, source), depth - 1)).flatten() {
                Some(early) => *operand = early,
                None => is_known = false,
            }
        });
        let copy = is_known.then(|| self.code.register(self.code.type_of(operand)))?;
        op.results_mut()[0] = copy;
        lead.early.push(Inst { op, site });
        Some(*lead.known.entry(position).or_insert(copy.into()))
    }

    fn finish(self) -> Vec<Inst> {
        let mut early: FxHashMap<_, _> =
            self.leads.into_values().map(|lead| (lead.position, lead.early)).collect();
        let with_early = |(position, (inst, _)): (usize, (Inst, _))| {
            [inst].into_iter().chain(early.remove(&position).into_iter().flatten())
        };
        self.insts.into_iter().enumerate().flat_map(with_early).collect()
    }
}
