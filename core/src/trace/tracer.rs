//! The state of one trace, and the thread-local through which the twin reaches it.

use std::{
    cell::{Cell, RefCell},
    hash::{Hash, Hasher},
    mem::ManuallyDrop,
};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Kept, Loc, Node,
    flow::Edge,
    outline::{Mode, Outline},
    sites::Origin,
    variables::Variable,
};
use crate::{
    Error, SourceSite,
    backend::{Capabilities, TileShape},
    ir::{
        Array, ArrayId, AtomicOp, Block, BlockId, Half, Inst, InstBuilder, Op, Operand, Reg,
        SiteId, Special, Terminator, Type, analysis::ranges, passes::ShortLoop,
    },
    layout::Layout,
    runtime::Bindings,
};

/// Tracing stops with an error beyond this many steps, long before memory runs out.
const MOST_STEPS: usize = 4_000_000;

/// What a trace is specialised for.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) block_size: [u32; 3],
    /// Whether the grid has one dimension.
    pub(crate) flat_grid: bool,
    pub(crate) warp_size: u32,
    pub(crate) prefetches: bool,
    pub(crate) approximates: bool,
    pub(crate) heeds_rarity: bool,
    pub(crate) takes_turns: bool,
    pub(crate) prints: bool,
    pub(crate) reshapes: bool,
    pub(crate) sees_exits: bool,
    pub(crate) flushes_atomic_sums: bool,
    pub(crate) matrix_types: &'static [Half],
    pub(crate) narrowest_async_copy: Option<u32>,
    pub(crate) narrowest_atomic: u32,
    pub(crate) native_atomic: fn(AtomicOp, Type) -> bool,
}

impl Target {
    pub(crate) fn new(capabilities: &Capabilities, block_size: [u32; 3], flat_grid: bool) -> Self {
        Self {
            block_size,
            flat_grid,
            warp_size: capabilities.warp_size,
            prefetches: capabilities.prefetches,
            approximates: capabilities.approximates,
            heeds_rarity: capabilities.heeds_rarity,
            takes_turns: capabilities.takes_turns,
            prints: capabilities.prints,
            reshapes: capabilities.reshapes,
            sees_exits: capabilities.sees_exits,
            flushes_atomic_sums: capabilities.flushes_atomic_sums,
            matrix_types: capabilities.matrix_types,
            narrowest_async_copy: capabilities.narrowest_async_copy,
            narrowest_atomic: capabilities.narrowest_atomic,
            native_atomic: capabilities.native_atomic,
        }
    }
}

/// Each outline has all of it, so it takes few words.
impl Hash for Target {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self {
            block_size: [x, y, z],
            flat_grid,
            warp_size,
            prefetches,
            approximates,
            heeds_rarity,
            takes_turns,
            prints,
            reshapes,
            sees_exits,
            flushes_atomic_sums,
            // These need a `Thread` or shared memory, which a closure of the host's never has.
            matrix_types: _,
            narrowest_async_copy: _,
            narrowest_atomic,
            native_atomic,
        } = *self;
        let flags = [
            flat_grid,
            prefetches,
            approximates,
            heeds_rarity,
            takes_turns,
            prints,
            reshapes,
            sees_exits,
            flushes_atomic_sums,
        ];
        let flags = flags.into_iter().fold(warp_size, |all, flag| all << 1 | u32::from(flag));
        (x, y, z, flags, narrowest_atomic, native_atomic).hash(state);
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::new(&Capabilities::new("", TileShape::Wide), [1; 3], true)
    }
}

/// A value of the launch. Each is read once, at the kernel's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Argument(u32),
    Special(Special),
}

/// The IR so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) registers: Vec<Type>,
    pub(crate) arrays: Vec<Array>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) sites: Vec<Origin>,
    pub(crate) inputs: Vec<(Input, Reg)>,
    pub(crate) short_loops: Vec<ShortLoop>,
}

#[derive(Default)]
pub(crate) struct Tracer {
    pub(crate) target: Target,
    pub(crate) code: Code,
    /// The launch's arguments. Tracing a closure adds what it captures.
    /// In a box, since a launch lends them to each of its closures.
    pub(crate) bindings: Box<Bindings>,
    /// The type arguments of a precompiled kernel.
    pub(crate) types: Vec<&'static Layout>,
    /// Whether a host value becomes an argument, as in a closure, and not a constant.
    pub(crate) captures: bool,
    /// The open block, or none where no thread can get.
    pub(crate) current: Option<BlockId>,
    pub(crate) error: Option<Error>,
    pub(crate) outline: Outline,
    /// Tells this trace's values from those that a closure kept from another.
    pub(crate) id: u32,
    /// What each `Val` stands for, unless it has expired.
    pub(crate) values: Vec<Option<Kept>>,
    /// For each register, a bound on its bits.
    pub(crate) maxima: Vec<u64>,
    pub(crate) labels: Vec<SmallVec<[(Edge, Node); 1]>>,
    pub(super) variables: Vec<Variable>,
    /// The block that declared the variable, for each time that one has grown.
    pub(super) grown: Vec<BlockId>,
    /// The variables, and the sets of arrays, among which references choose at run time.
    pub(super) referents: Vec<Node>,
    pub(super) choices: Vec<Vec<ArrayId>>,
    /// The condition of every branch so far.
    pub(crate) conditions: Vec<Reg>,
    /// Each block that ends in a poll, with the conditions that decide whether its loop ends.
    pub(crate) polls: Vec<super::loops::Poll>,
    pub(crate) loc: Option<Loc>,
    /// For each open call, where it was made.
    pub(crate) calls: Vec<(Option<Loc>, Option<SiteId>)>,
    /// Set inside a built-in method, whose faults belong to the user's line.
    pub(crate) pinned: bool,
    /// Set inside [`fused`](crate::fast::fused()).
    pub(crate) fuses: bool,
    /// See [`Kernel::exempt_shared_bytes`](crate::ir::Kernel::exempt_shared_bytes).
    pub(crate) exempt_shared_bytes: u64,
    /// The sites of the user's own shuffles, which may read a lane that takes no part.
    pub(crate) raw_shuffles: Vec<SiteId>,
    pub(super) site_ids: FxHashMap<Origin, SiteId>,
    /// Empty lists from an earlier trace, for new blocks.
    spare_insts: Vec<Vec<Inst>>,
    steps: usize,
}

/// An id for a trace. No value leaves its thread.
#[inline]
fn next_id() -> u32 {
    thread_local!(static LAST: Cell<u32> = const { Cell::new(0) });
    LAST.set(LAST.get().wrapping_add(1));
    LAST.get()
}

thread_local! {
    /// Empty outside a [`Recording`]. It has no destructor, so those of other thread-locals can trace.
    static ACTIVE: ManuallyDrop<RefCell<Option<Box<Tracer>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// `LocalKey::with` around a long closure is not inlined, and then reaches the variable through a call.
#[inline(always)]
fn with_active<R>(work: impl FnOnce(&RefCell<Option<Box<Tracer>>>) -> R) -> R {
    let active = ACTIVE.with(|active| std::ptr::from_ref(&**active));
    // SAFETY: it is this thread's, and has no destructor.
    work(unsafe { &*active })
}

/// Works on this thread's trace. With none, the step is taken in a dead one and has no effect.
///
/// `step` must not run the user's code, which would come back here.
#[inline]
pub(crate) fn with<R>(step: impl FnOnce(&mut Tracer) -> R) -> R {
    with_notes(|tracer| {
        tracer.outline.is_spoiled |= tracer.outline.is_open;
        step(tracer)
    })
}

/// Like [`with`], for a step that notes itself in the closure's [outline](super::outline).
#[inline]
pub(crate) fn with_notes<R>(step: impl FnOnce(&mut Tracer) -> R) -> R {
    with_active(|active| {
        let (mut active, mut dead) = (active.borrow_mut(), None);
        let tracer = match &mut *active {
            Some(tracer) => tracer,
            None => dead.insert(dead_tracer()),
        };
        let result = step(tracer);
        // Dropping the `Option` itself would be a call at every step.
        if let Some(dead) = dead {
            drop(dead);
        }
        result
    })
}

#[cold]
fn dead_tracer() -> Box<Tracer> {
    Box::default()
}

#[inline]
fn activate(tracer: Option<Box<Tracer>>) -> Option<Box<Tracer>> {
    with_active(|active| active.replace(tracer))
}

/// Keeps a tracer active. A trace may start inside another, and the twin may panic.
pub(crate) struct Recording {
    outer: Option<Box<Tracer>>,
}

impl Recording {
    pub(crate) fn start(tracer: Box<Tracer>) -> Self {
        Self { outer: activate(Some(tracer)) }
    }

    pub(crate) fn stop(self) -> Box<Tracer> {
        activate(None).unwrap_or_else(dead_tracer)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        activate(self.outer.take());
    }
}

impl Tracer {
    pub(crate) fn new(
        target: Target,
        bindings: Box<Bindings>,
        types: Vec<&'static Layout>,
    ) -> Box<Self> {
        let mut tracer = Box::new(Self { bindings, types, ..Self::default() });
        tracer.restart(target);
        tracer
    }

    /// Begins a new trace in the storage of the last. Only the arguments stay.
    pub(super) fn restart(&mut self, new_target: Target) {
        // Every field is named, so that a new one cannot carry over from trace to trace unnoticed.
        let Self {
            target,
            code: Code { registers, arrays, blocks, sites, inputs, short_loops },
            bindings: _,
            types: _,
            captures,
            current: _,
            error,
            outline,
            id,
            values,
            maxima,
            labels,
            variables,
            grown,
            referents,
            choices,
            conditions,
            polls,
            loc,
            calls,
            pinned,
            fuses,
            exempt_shared_bytes,
            raw_shuffles,
            site_ids,
            spare_insts,
            steps,
        } = self;
        (*target, *id) = (new_target, next_id());
        (*captures, *pinned, *loc, *steps) = (false, false, None, 0);
        (*error, *fuses, *exempt_shared_bytes) = (None, false, 0);
        outline.restart(Mode::Plain);
        while let Some(Block { mut insts, .. }) = blocks.pop() {
            insts.clear();
            spare_insts.push(insts);
        }
        registers.clear();
        arrays.clear();
        sites.clear();
        inputs.clear();
        short_loops.clear();
        values.clear();
        maxima.clear();
        labels.clear();
        variables.clear();
        grown.clear();
        referents.clear();
        choices.clear();
        conditions.clear();
        polls.clear();
        calls.clear();
        raw_shuffles.clear();
        site_ids.clear();
        self.open_block();
    }

    /// Begins a skim: a dead trace, in which a body that has to run does next to nothing. It makes no
    /// code, so what is left of the last trace does not matter.
    pub(crate) fn start_skim(&mut self) {
        (self.id, self.captures, self.current) = (next_id(), true, None);
        self.error = None;
        self.outline.restart(Mode::Skimming);
        self.values.clear();
        self.labels.clear();
        self.calls.clear();
    }

    /// The layout of a type of the twin, which may name the kernel's type parameters.
    pub(crate) fn resolved(&self, layout: &'static Layout) -> &'static Layout {
        layout.with(&self.types)
    }

    pub(crate) fn alive(&self) -> bool {
        self.current.is_some()
    }

    /// Ends the trace with an error, unless it has one.
    pub(crate) fn abort(&mut self, error: Error) -> Node {
        self.error.get_or_insert(error);
        self.current = None;
        Node::Never
    }

    /// Refuses what the user wrote at the current line, if a thread can get there.
    pub(crate) fn refuse(&mut self, message: &str) -> Node {
        if self.alive() { self.abandon(message) } else { Node::Never }
    }

    /// Ends the trace with an error at the current line.
    pub(crate) fn abandon(&mut self, message: &str) -> Node {
        let site = self.site();
        let site = SourceSite::resolve(&self.sites(), site);
        self.abort(Error::Unsupported { message: message.into(), site })
    }

    /// Counts work towards the limit, and says whether the trace goes on.
    pub(crate) fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MOST_STEPS {
            self.refuse("the kernel is too large; unroll less, and pass large arrays by reference");
        }
        self.alive()
    }

    pub(crate) fn emit_in(&mut self, block: BlockId, op: Op) {
        let site = self.site();
        self.code.blocks[block.0 as usize].insts.push(Inst { op, site });
    }

    pub(crate) fn open_block(&mut self) -> BlockId {
        let id = BlockId(self.code.blocks.len() as u32);
        let (site, insts) = (self.site(), self.spare_insts.pop().unwrap_or_default());
        self.code.blocks.push(Block { insts, terminator: Terminator::Exit, site });
        self.current = Some(id);
        id
    }

    /// Ends the open block, and gives it.
    pub(crate) fn close_block(&mut self, terminator: Terminator) -> Option<BlockId> {
        let id = self.current.take()?;
        let site = self.site();
        let block = &mut self.code.blocks[id.0 as usize];
        (block.terminator, block.site) = (terminator, site);
        Some(id)
    }

    pub(crate) fn input(&mut self, input: Input, ty: Type) -> Reg {
        if let Some(known) = self.code.inputs.iter().find(|known| known.0 == input) {
            return known.1;
        }
        let reg = self.register(ty);
        self.code.inputs.push((input, reg));
        reg
    }

    pub(crate) fn argument(&mut self, index: u32, ty: Type) -> Operand {
        self.input(Input::Argument(index), ty).into()
    }

    /// The value whose numbers are the scalar arguments from `first` on.
    pub(crate) fn arguments(&mut self, first: u32, layout: &'static Layout) -> Node {
        let mut next = first;
        self.build(layout, 0, &mut |tracer, _, ty| {
            next += 1;
            tracer.argument(next - 1, ty)
        })
    }

    /// A value of the launch that is at most `max`, as a `usize`.
    pub(crate) fn special(&mut self, which: Special, max: u32) -> Operand {
        if max == 0 {
            return Operand::constant(Type::U64, 0);
        }
        let reg = self.input(Input::Special(which), Type::U32);
        self.maxima[reg.0 as usize] = max.into();
        self.cast(reg.into(), Type::U64)
    }
}

impl InstBuilder for Tracer {
    fn register(&mut self, ty: Type) -> Reg {
        self.code.registers.push(ty);
        self.maxima.push(ty.mask());
        Reg(self.code.registers.len() as u32 - 1)
    }

    fn type_of(&self, operand: Operand) -> Type {
        operand.ty(&self.code.registers)
    }

    fn emit(&mut self, op: Op) {
        self.spend(1);
        if let Some(block) = self.current {
            self.emit_in(block, op);
        }
    }

    fn arithmetic(&mut self, ty: Type, op: impl Fn(Reg) -> Op) -> Operand {
        let max = ranges::of_result(&op(Reg(0)), ty, &self.code.registers, &self.maxima);
        let known = self.maxima.len();
        let result = self.folded(ty, op);
        self.maxima[known..].fill(max);
        result
    }
}
