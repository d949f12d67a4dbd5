//! Warp barriers, shuffles, votes, matches and reductions.

use smallvec::SmallVec;
use warpsafe_core::{
    Fault,
    ir::{BinaryOp, ShuffleMode, Type, VoteMode, eval},
};

use super::{
    registers::Origin,
    turn::Turn,
    undefined::Use,
    warp::{Path, Waiter},
};
use crate::{
    code::{Collective, Form, Meeting, Pc, Source, Step},
    lanes::{self, Row, WARP},
    memory::Value,
};

const UNDEFINED: u64 = u32::MAX as u64;

/// What the lanes of a meeting have brought.
#[derive(Default)]
struct Inputs {
    present: u32,
    bits: Row,
    /// The lanes whose value is not wholly defined.
    tainted: u32,
    /// For each of those in turn, the undefined bits and their origin.
    taints: Vec<(usize, u64, Option<Origin>)>,
}

impl Inputs {
    /// The undefined bits of a lane's value, and their origin.
    fn taint(&self, lane: usize) -> (u64, Option<Origin>) {
        let taint = self.taints.iter().find(|taint| taint.0 == lane);
        taint.map_or((0, None), |&(_, undefined, origin)| (undefined, origin))
    }

    fn vote(&self, mode: VoteMode) -> Value {
        let yes = lanes::filter(self.present, |lane| self.bits[lane] != 0);
        // One defined voice can settle the matter, whatever the undefined ones say.
        let (result, settled_by) = match mode {
            VoteMode::Ballot => return Value { bits: yes.into(), undefined: self.tainted.into() },
            VoteMode::Any => (yes != 0, yes),
            VoteMode::All => (yes == self.present, self.present & !yes),
        };
        let open = self.tainted != 0 && settled_by & !self.tainted == 0;
        Value { bits: result.into(), undefined: open.into() }
    }

    fn reduce(&self, op: BinaryOp, ty: Type) -> Value {
        let values = lanes::each(self.present).map(|lane| self.bits[lane]);
        let bits = values.reduce(|a, b| eval::binary(op, ty, a, b)).unwrap_or(0);
        Value { bits, undefined: if self.tainted == 0 { 0 } else { UNDEFINED } }
    }

    fn matches(&self, lane: usize) -> Value {
        let equal = lanes::filter(self.present, |other| self.bits[other] == self.bits[lane]);
        let open = if self.tainted >> lane & 1 == 0 { self.tainted } else { self.present };
        Value { bits: equal.into(), undefined: (open & !(1 << lane)).into() }
    }
}

fn shuffle_source(mode: ShuffleMode, lane: usize, operand: u64) -> usize {
    let n = operand as usize % WARP;
    match mode {
        ShuffleMode::Index => n,
        ShuffleMode::Up => lane.checked_sub(n).unwrap_or(lane),
        ShuffleMode::Down if lane + n < WARP => lane + n,
        ShuffleMode::Down => lane,
        ShuffleMode::Xor => lane ^ n,
    }
}

impl<'a> Turn<'_, 'a> {
    /// Gives the lanes that go straight on: all of them if nobody else is expected, or none.
    pub(super) fn arrive(&mut self, step: &Collective, here: Path) -> u32 {
        let mut rest = self.require_defined(step.mask, here, Use::Mask);
        while rest != 0 {
            let registers = &self.warp.registers;
            let mask = registers.bits(step.mask, lanes::first(rest)) as u32;
            let agreeing = match step.mask {
                Source::Constant(_) => rest,
                Source::Register(_) => {
                    lanes::filter(rest, |lane| registers.bits(step.mask, lane) == mask.into())
                }
            };
            rest &= !agreeing;
            if agreeing & !mask != 0 {
                let (lanes, lane) = (agreeing & !mask, lanes::first(agreeing & !mask) as u32);
                self.stop(Fault::OutsideMask { lane, mask }, Path { lanes, ..here });
            }
            let path = Path { lanes: agreeing & mask, ..here };
            if path.lanes == here.lanes && path.lanes == mask & self.warp.live {
                self.meet(step.kind, mask, &[path]);
                return path.lanes;
            }
            if path.lanes != 0 {
                self.warp.waiters.push(Waiter { path, kind: step.kind, mask });
            }
        }
        0
    }

    /// The live lanes that `waiter` still waits for.
    fn missing(&self, waiter: Waiter) -> u32 {
        let company = self.warp.waiters.iter();
        company
            .filter(|other| (other.kind, other.mask) == (waiter.kind, waiter.mask))
            .fold(waiter.mask & self.warp.live, |missing, other| missing & !other.path.lanes)
    }

    /// Completes each operation for which all the live lanes of the mask have arrived.
    pub(super) fn hold_meetings(&mut self) {
        while let Some(&Waiter { kind, mask, .. }) =
            self.warp.waiters.iter().find(|&&waiter| self.missing(waiter) == 0)
        {
            let company = self.warp.waiters.extract_if(.., |w| (w.kind, w.mask) == (kind, mask));
            let paths: SmallVec<[Path; 4]> = company.map(|waiter| waiter.path).collect();
            self.meet(kind, mask, &paths);
            for path in paths {
                self.warp.ready.add(Path { pc: path.pc + 1, ..path });
            }
        }
    }

    /// No lane of the warp can run, so the lanes that the first waiter misses will never come.
    pub(super) fn give_up_waiting(mut self) {
        let waiter = self.warp.waiters[0];
        self.never_arrives(waiter, self.missing(waiter));
        let stranded = self.warp.waiters.drain(..).fold(0, |all, waiter| all | waiter.path.lanes);
        self.kill(stranded);
    }

    fn collective(&self, pc: Pc) -> &'a Collective {
        match &self.launch.code.steps[pc as usize] {
            Step::Collective(step) => step,
            _ => unreachable!("lanes wait for their mask only at warp operations"),
        }
    }

    /// A shuffle hands on what its values depend on. The other operations have used theirs.
    #[cold]
    fn track_meeting(&mut self, kind: Meeting, paths: &[Path]) {
        let steps = paths.iter().map(|path| (path.lanes, self.collective(path.pc)));
        let members = Vec::from_iter(
            steps.flat_map(|(set, step)| lanes::each(set).map(move |it| (it, step))),
        );
        let (Some(uses), warp, mut given) = (&mut self.block.uses, &*self.warp, [0; WARP]) else {
            return;
        };
        members
            .iter()
            .for_each(|&(lane, step)| given[lane] = uses.get(warp.thread(lane), step.value));
        for (lane, step) in members {
            let id = match kind {
                Meeting::Shuffle(mode) => {
                    given[shuffle_source(mode, lane, warp.registers.bits(step.lane, lane))]
                }
                _ => 0,
            };
            uses.set(warp.thread(lane), step.dst, id);
        }
    }

    fn meet(&mut self, kind: Meeting, mask: u32, paths: &[Path]) {
        self.warp.converge(mask);
        if kind == Meeting::Barrier {
            // A lane that has exited takes no part. One that a fault has ended would have come.
            let present = if self.block.faulted { self.warp.lanes } else { self.warp.live };
            let members = mask & present;
            let whole = members == self.warp.lanes;
            return self.block.order.warp_barrier(self.warp.index, members, whole);
        }
        let mut inputs = Inputs::default();
        for path in paths {
            let (value, registers) = (self.collective(path.pc).value, &self.warp.registers);
            lanes::each(path.lanes)
                .for_each(|lane| inputs.bits[lane] = registers.bits(value, lane));
            let tainted = registers.tainted(value) & path.lanes;
            inputs.taints.extend(lanes::each(tainted).map(|lane| {
                (lane, registers.value(value, lane).undefined, registers.origin(value, lane))
            }));
            inputs.present |= path.lanes;
            inputs.tainted |= tainted;
        }
        let origins = inputs.taints.iter().filter_map(|taint| taint.2);
        let any_origin = Origin::of(origins, Form::Computed, paths[0].pc);
        if self.block.uses.is_some() {
            self.track_meeting(kind, paths);
        }
        for path in paths {
            let (step, registers) = (self.collective(path.pc), &mut self.warp.registers);
            let members = lanes::each(path.lanes);
            match kind {
                Meeting::Shuffle(mode) => members.for_each(|lane| {
                    let operand = registers.value(step.lane, lane);
                    let from = shuffle_source(mode, lane, operand.bits);
                    let (undefined, origin) = if operand.undefined % WARP as u64 != 0 {
                        (UNDEFINED, registers.origin(step.lane, lane))
                    } else if inputs.present >> from & 1 == 0 {
                        (UNDEFINED, Some(Origin::at(path.pc)))
                    } else {
                        inputs.taint(from)
                    };
                    let value = Value { bits: inputs.bits[from], undefined };
                    registers.set(step.dst, lane, value, origin.unwrap_or_default());
                }),
                Meeting::Vote(mode) => match inputs.vote(mode) {
                    Value { bits, undefined: 0 } => {
                        registers.set_each(step.dst, path.lanes, |_| bits)
                    }
                    value => {
                        members.for_each(|lane| registers.set(step.dst, lane, value, any_origin))
                    }
                },
                Meeting::Match => members.for_each(|lane| {
                    registers.set(step.dst, lane, inputs.matches(lane), any_origin);
                }),
                Meeting::Reduce(op, ty) => {
                    let value = inputs.reduce(op, ty);
                    members.for_each(|lane| registers.set(step.dst, lane, value, any_origin));
                }
                Meeting::Barrier => {}
            }
        }
    }
}
