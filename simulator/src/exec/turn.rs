//! One turn of a warp: the loop of the interpreter.

use warpsafe_core::ir::Special;

use super::{
    Machine,
    block::Common,
    undefined::Use,
    warp::{Path, Warp},
};
use crate::{
    code::{Action, Pc, Register, Step},
    launch::{Launch, coordinates},
};

/// The steps after which a warp's loops give way, whatever they do.
const QUANTUM: u64 = 1 << 14;

pub(super) struct Turn<'t, 'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(super) machine: &'t mut Machine<'a>,
    pub(super) block: &'t mut Common,
    pub(super) warp: &'t mut Warp<'a>,
    /// Whether the schedule has to leave this turn alone.
    fair: bool,
    /// Whether lanes looped in the last turn, so that they may be waiting for earlier ones.
    looped: bool,
    /// The machine's step count at which the turn is over.
    deadline: u64,
    /// A step since the last back edge that looks like waiting for another thread.
    pub(super) polled: Option<Pc>,
}

impl<'t, 'a> Turn<'t, 'a> {
    pub(super) fn new(
        machine: &'t mut Machine<'a>,
        block: &'t mut Common,
        warp: &'t mut Warp<'a>,
        fair: bool,
    ) -> Self {
        let (launch, deadline) = (machine.launch, machine.steps.saturating_add(QUANTUM));
        let looped = std::mem::take(&mut warp.looped);
        warp.waits.thwarted = 0;
        Self { launch, machine, block, warp, fair, looped, deadline, polled: None }
    }

    /// Runs the earliest path first, so that lanes which split meet again where the source does.
    pub(super) fn run(mut self) {
        while let Some(path) = self.warp.parked.take_earliest() {
            self.warp.ready.add(path);
        }
        while let Some(path) = self.warp.ready.take_earliest() {
            self.follow(path);
            if !self.warp.waiters.is_empty() {
                self.hold_meetings();
            }
        }
        if !self.warp.waiters.is_empty() && !self.warp.can_run() {
            self.give_up_waiting();
        }
    }

    /// Runs some lanes until they end, wait, split or overtake others.
    fn follow(&mut self, Path { mut pc, lanes: mut active }: Path) {
        let steps = &self.launch.code.steps[..];
        let mut last_branch = None;
        while active != 0 {
            self.machine.steps += 1;
            let here = Path { pc, lanes: active };
            pc += 1;
            let step = &steps[here.pc as usize];
            if let Some(uses) = &mut self.block.uses {
                uses.step(self.warp, step, active);
            }
            match step {
                Step::Compute(step) => self.warp.registers.compute(step, here),
                &Step::Argument { dst, index } => {
                    let bits = self.launch.dispatch.scalars[index as usize];
                    self.warp.registers.set_each(dst, active, |_| bits);
                }
                &Step::Special { dst, which } => self.special(dst, which, active),
                Step::Access(access) => {
                    self.launch.tally.reach(self.launch.code, here.pc);
                    if matches!(&access.action, Action::Atomic(it) if !it.follows)
                        && self.gives_way()
                    {
                        return self.warp.parked.add(here);
                    }
                    active = self.access(access, here);
                }
                Step::Check(check) => {
                    let registers = &self.warp.registers;
                    let sound = registers.holds(check.ok, active) & !registers.tainted(check.ok);
                    if sound != active {
                        active = self.fail_check(check, here);
                    }
                }
                Step::Collective(step) => {
                    self.launch.tally.reach(self.launch.code, here.pc);
                    active = self.arrive(step, here);
                }
                &Step::Fence { order, scope } => self.fence(active, order, scope),
                Step::Barrier => {
                    self.launch.tally.reach(self.launch.code, here.pc);
                    return self.warp.at_barrier.add(here);
                }
                Step::Foreign(step) => active = self.foreign(step, here),
                Step::Sleep => self.polled = self.polled.or(Some(here.pc)),
                Step::Poll if self.machine.faulted => return self.give_up(active),
                Step::Poll => {}
                &Step::Jump(to) => {
                    pc = to;
                    active = self.jump(here.pc, Path { pc, lanes: active });
                }
                &Step::Branch { condition, yes, no } => {
                    active = self.require_defined(condition, here, Use::Branch);
                    let taken = self.warp.registers.holds(condition, active);
                    last_branch = Some(here.pc);
                    if taken != 0 && taken != active {
                        self.warp.diverge(taken);
                        for (pc, lanes) in [(yes, taken), (no, active & !taken)] {
                            if matches!(steps[pc as usize], Step::Exit) {
                                self.warp.exit_branch = Some(here.pc);
                            }
                            let lanes = self.jump(here.pc, Path { pc, lanes });
                            self.warp.ready.add(Path { pc, lanes });
                        }
                        return;
                    }
                    pc = if taken == 0 { no } else { yes };
                    active = self.jump(here.pc, Path { pc, lanes: active });
                }
                Step::Exit => {
                    self.warp.live &= !active;
                    // nvcc gives all of a kernel's returns one instruction, at its closing brace.
                    let split = self.warp.exit_branch.filter(|_| self.launch.code.is_cuda());
                    let pc = last_branch.or(split).unwrap_or(here.pc);
                    self.warp.last_exit = Some(Path { pc, ..here });
                    return;
                }
            }
        }
    }

    /// Whether lanes that have come to an atomic let others go first.
    fn gives_way(&mut self) -> bool {
        let overtaken = !self.looped && self.warp.ready.earliest().is_some();
        let schedule = &mut self.machine.schedule;
        !self.fair && (schedule.descends() && overtaken || schedule.toss())
    }

    /// Gives the lanes that go straight on: all of them, or none if others should run first.
    #[inline(always)]
    fn jump(&mut self, from: Pc, to: Path) -> u32 {
        if !self.warp.detours.is_empty() {
            self.end_detours(to);
        }
        if to.pc <= from {
            let polled = self.polled.take();
            self.warp.last_loop = Some(Path { pc: polled.unwrap_or(from), ..to });
            if polled.is_some() || self.machine.steps >= self.deadline {
                if polled.is_some() && self.machine.faulted && self.launch.code.is_cuda() {
                    // Imported code has no `Poll`, and may be waiting for a thread that is gone.
                    self.give_up(to.lanes);
                    return 0;
                }
                self.warp.looped = true;
                self.warp.parked.add(to);
                return 0;
            }
        }
        if self.warp.ready.earliest().is_some_and(|other| other.pc <= to.pc) {
            self.warp.ready.add(to);
            return 0;
        }
        to.lanes
    }

    fn special(&mut self, dst: Register, which: Special, active: u32) {
        let (dispatch, first) = (&self.launch.dispatch, self.warp.thread(0));
        let uniform = match which {
            Special::ThreadIndex(axis) => {
                let size = self.launch.code.kernel.block_size;
                return self.warp.registers.set_each(dst, active, |lane| {
                    coordinates((first + lane) as u32, size)[axis as usize].into()
                });
            }
            Special::BlockIndex(axis) => {
                coordinates(self.block.index, dispatch.grid)[axis as usize]
            }
            Special::GridSize(axis) => dispatch.grid[axis as usize],
            Special::DynamicSharedBytes => dispatch.dynamic_shared_bytes,
        };
        self.warp.registers.set_each(dst, active, |_| uniform.into());
    }

    /// Ends some lanes in a loop that a fault may have made endless.
    #[cold]
    pub(super) fn give_up(&mut self, lanes: u32) {
        self.block.gave_up = true;
        self.kill(lanes);
    }

    /// Ends some running lanes early.
    pub(super) fn kill(&mut self, lanes: u32) {
        self.warp.live &= !lanes;
        self.block.faulted = true;
        // Blocks that spin have to run again, to see the fault at their next poll.
        self.machine.changes += u64::from(!self.machine.faulted);
        self.machine.control_writes += u64::from(!self.machine.faulted);
        self.machine.faulted = true;
    }
}
