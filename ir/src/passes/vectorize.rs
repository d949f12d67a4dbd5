//! Finds the scalar accesses of a block that one wide access can replace.
//!
//! Accesses gather in windows of at most 16 bytes. A window closes as soon as something comes by
//! that its members may not cross.

use rustc_hash::FxHashMap;

use super::widen::{self, Run};
use crate::{
    ArrayId, Inst, Kernel, Op, SiteId, Storage, Type,
    analysis::{
        Definitions,
        linear::{Forms, Terms},
        trailing_zeros,
    },
};

/// The oldest window closes when more are open, which keeps the time linear.
const MAX_OPEN: usize = 64;

/// The wide accesses that a consumer of the IR has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    /// Those of [`Op::Load`]. All members have one site, so a report still names the right line.
    Aligned,
    /// Any numbers that fill 16 bytes, however many and wherever they start. The result is for a
    /// processor's code generator alone, and need not pass the verifier.
    Unaligned,
}

/// Merges neighbouring loads, and neighbouring stores.
pub fn vectorize(kernel: &mut Kernel, vectors: Vectors) {
    // One kind at a time: a rising load and a sinking store could pass each other unseen.
    for stores in [false, true] {
        let definitions = Definitions::new(kernel);
        let zeros = trailing_zeros(kernel, &definitions);
        let mut forms = Forms::new(&definitions, kernel.registers.len());
        let mut found = Vec::new();
        for (id, block) in kernel.blocks.iter().enumerate() {
            forms.enter(id);
            let mut bases = FxHashMap::default();
            let mut windows =
                Windows { kernel, vectors, stores, open: Vec::new(), runs: Vec::new() };
            for (position, inst) in block.insts.iter().enumerate() {
                if let Some(mut access) = Access::new(kernel, inst, &forms, &zeros, &mut bases) {
                    if vectors == Vectors::Unaligned {
                        (access.align, access.site) = (16, block.site);
                    }
                    windows.pass(&access);
                    windows.join(&access, position);
                } else if !may_be_crossed(&inst.op) {
                    windows.close(|_| true);
                }
                forms.step(&inst.op, &kernel.registers);
            }
            windows.close(|_| true);
            found.push(windows.runs);
        }
        for (block, runs) in kernel.blocks.iter_mut().zip(found) {
            widen::apply(block, &runs, &mut kernel.registers);
        }
    }
}

fn may_be_crossed(op: &Op) -> bool {
    op.is_pure() || matches!(op, Op::Shuffle { .. } | Op::Vote { .. } | Op::Match { .. })
}

/// A plain load or store.
#[derive(Clone, Copy)]
struct Access {
    array: ArrayId,
    /// Numbers the variable part of the address, to which `offset` adds bytes.
    base: usize,
    offset: u64,
    /// A power of two, at most 16, that divides the address without `offset`.
    align: u64,
    ty: Type,
    count: usize,
    site: SiteId,
    is_store: bool,
}

impl Access {
    fn new(
        kernel: &Kernel,
        inst: &Inst,
        forms: &Forms,
        zeros: &[u32],
        bases: &mut FxHashMap<Terms, usize>,
    ) -> Option<Self> {
        let (at, first, count, is_store) = match &inst.op {
            Op::Load { dsts, at } => (at, dsts[0].into(), dsts.len(), false),
            Op::Store { at, values } => (at, values[0], values.len(), true),
            _ => return None,
        };
        let form = forms.byte(at);
        let array_zeros = match kernel.array(at.array).storage {
            Storage::Global { align, .. } => align.trailing_zeros(),
            Storage::Shared { .. } | Storage::DynamicShared => 4,
            // These are never widened.
            Storage::Local { .. } | Storage::Constant(_) => 0,
        };
        let term_zeros =
            form.terms.iter().map(|(v, k)| zeros[v.reg.0 as usize] + k.trailing_zeros());
        let align = 1 << term_zeros.fold(array_zeros, u32::min);
        let next = bases.len();
        let base = *bases.entry(form.terms).or_insert(next);
        let (array, offset, ty) = (at.array, form.constant, kernel.type_of(first));
        Some(Self { array, base, offset, align, ty, count, site: inst.site, is_store })
    }

    fn size(&self) -> u64 {
        self.ty.size().into()
    }
}

/// Scalar accesses within the `first.align` bytes from `start`.
struct Window {
    first: Access,
    start: u64,
    /// The position in the block of the access to each element.
    members: [Option<usize>; 16],
    /// A bit for each byte that has a member.
    filled: u32,
}

impl Window {
    fn all_bytes(&self) -> u32 {
        (1 << self.first.align) - 1
    }

    /// A bit for each byte of the window that the access may touch.
    fn touched(&self, access: &Access, kernel: &Kernel) -> u32 {
        let writable =
            |array| matches!(kernel.array(array).storage, Storage::Global { read_only: false, .. });
        if access.array != self.first.array {
            let may_alias = writable(access.array) && writable(self.first.array);
            return if may_alias { self.all_bytes() } else { 0 };
        }
        let bytes: u32 = (1 << (access.size() * access.count as u64)) - 1;
        match access.offset.wrapping_sub(self.start) as i64 {
            _ if access.base != self.first.base => self.all_bytes(),
            distance @ 0..16 => (bytes << distance) & self.all_bytes(),
            distance @ -15..0 => (bytes >> -distance) & self.all_bytes(),
            _ => 0,
        }
    }

    fn suits(&self, access: &Access) -> bool {
        let first = &self.first;
        let byte = access.offset.wrapping_sub(self.start);
        byte < first.align
            && byte.is_multiple_of(access.size())
            && (first.array, first.base) == (access.array, access.base)
            && (first.ty, first.site) == (access.ty, access.site)
    }
}

/// The windows of one block, for its loads or for its stores.
struct Windows<'a> {
    kernel: &'a Kernel,
    vectors: Vectors,
    stores: bool,
    open: Vec<Window>,
    runs: Vec<Run>,
}

impl Windows<'_> {
    /// Closes the windows whose members could not move across the access.
    fn pass(&mut self, access: &Access) {
        let kernel = self.kernel;
        if self.stores {
            // The stores so far would sink past it.
            self.close(|window| window.touched(access, kernel) & window.filled != 0);
        } else if access.is_store {
            // The loads yet to come would rise past it.
            self.close(|window| window.touched(access, kernel) & !window.filled != 0);
        }
    }

    fn join(&mut self, access: &Access, position: usize) {
        let size = access.size();
        let fits = access.count == 1 && access.align > size && access.offset.is_multiple_of(size);
        // Packing would hide narrow numbers from the processor that runs a block of one thread.
        let is_left = self.vectors == Vectors::Aligned && size < 4 && self.kernel.threads() == 1;
        if access.is_store != self.stores || !fits || is_left {
            return;
        }
        let byte_in = |window: &Window| access.offset.wrapping_sub(window.start);
        let bytes_in = |window: &Window| ((1 << size) - 1) << byte_in(window);
        self.close(|window| window.suits(access) && window.filled & bytes_in(window) != 0);
        let index =
            self.open.iter().rposition(|window| window.suits(access)).unwrap_or_else(|| {
                let start = match self.vectors {
                    Vectors::Aligned => access.offset - access.offset % access.align,
                    Vectors::Unaligned => access.offset,
                };
                self.open.push(Window { first: *access, start, members: [None; 16], filled: 0 });
                self.open.len() - 1
            });
        let window = &mut self.open[index];
        window.members[(byte_in(window) / size) as usize] = Some(position);
        window.filled |= bytes_in(window);
        if window.filled == window.all_bytes() {
            harvest(&self.open.remove(index), self.vectors, &mut self.runs);
        } else if self.open.len() > MAX_OPEN {
            harvest(&self.open.remove(0), self.vectors, &mut self.runs);
        }
    }

    fn close(&mut self, mut which: impl FnMut(&Window) -> bool) {
        for window in self.open.extract_if(.., |window| which(window)) {
            harvest(&window, self.vectors, &mut self.runs);
        }
    }
}

fn harvest(window: &Window, vectors: Vectors, runs: &mut Vec<Run>) {
    let Access { align, ty, .. } = window.first;
    let members = &window.members[..(align / window.first.size()) as usize];
    if vectors == Vectors::Aligned {
        split(members, ty, runs);
    } else if let Some(positions) = members.iter().copied().collect() {
        runs.push(Run { ty, positions, is_packed: false });
    }
}

/// Takes the members whole if none is missing, and otherwise tries each half.
fn split(members: &[Option<usize>], ty: Type, runs: &mut Vec<Run>) {
    if members.len() < 2 {
        return;
    }
    match members.iter().copied().collect() {
        Some(positions) => runs.push(Run { ty, positions, is_packed: members.len() > 4 }),
        None => members.chunks(members.len() / 2).for_each(|half| split(half, ty, runs)),
    }
}
