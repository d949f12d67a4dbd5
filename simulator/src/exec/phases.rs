//! `mbarrier`s. A phase completes when it has had all its arrivals and all its bytes, and a wait
//! that finds it so acquires what they have released.
//!
//! A copy's bytes count as soon as it starts. Its accesses are an agent's, whose time only the
//! phase makes known.

use warpsafe_core::ir::{Phase, Restriction};

use super::{
    access::Target,
    cluster::{Awaited, Role},
    turn::Turn,
    undefined::Use,
    warp::Path,
};
use crate::{
    code::{Access, Register, Source},
    lanes::{self, WARP},
    memory::Value,
    race::{Agent, Clock},
};

/// The greatest count of arrivals or of bytes.
const MOST: i64 = (1 << 20) - 1;

/// What the memory of a live barrier holds, so that a write over it ends it.
const LIVE: Value = Value { bits: u64::from_le_bytes(*b"mbarrier"), undefined: 0 };

#[derive(Default)]
pub(super) struct Phased {
    /// The number of the phase that is under way.
    phase: u32,
    /// The arrivals that a phase takes, and those that this one lacks.
    count: i64,
    pending: i64,
    /// The bytes that are expected, less those that have come.
    bytes: i64,
    /// What all arrivals have released, and those of the phases that are over: first from its own
    /// block, and then from others.
    arrivals: [Clock; 2],
    completed: [Clock; 2],
}

impl Phased {
    pub(super) fn describe(&self) -> String {
        let Self { phase, count, pending, bytes, .. } = self;
        let bytes = match bytes {
            ..0 => format!("has had {} bytes more than it expects", -bytes),
            _ => format!("{bytes} bytes"),
        };
        format!(
            "waits for phase {phase} of an `mbarrier`, which lacks {pending} of {count} arrivals and {bytes}"
        )
    }

    /// Changes the counts, or says why they cannot be changed so.
    fn count(&mut self, arrivals: i64, bytes: i64) -> Result<(), String> {
        if arrivals > self.pending {
            let Self { phase, pending, count, .. } = self;
            return Err(format!(
                "phase {phase} of an `mbarrier` gets {arrivals} more arrivals, but lacks only {pending} of its {count}"
            ));
        }
        (self.pending, self.bytes) = (self.pending - arrivals, self.bytes + bytes);
        if self.bytes.abs() > MOST {
            return Err(format!(
                "an `mbarrier` counts {} bytes, which is beyond {MOST}",
                self.bytes
            ));
        }
        if (self.pending, self.bytes) == (0, 0) {
            (self.phase, self.pending) = (self.phase.wrapping_add(1), self.count);
            self.completed = self.arrivals.clone();
        }
        Ok(())
    }
}

impl<'a> Turn<'_, 'a> {
    #[inline(never)]
    pub(super) fn phases(
        &mut self,
        access: &'a Access,
        (action, dst, value): (Phase, Option<Register>, Source),
        here: Path,
    ) {
        let here = Path { lanes: self.require_defined(value, here, Use::Barrier), ..here };
        let ((any, good, bytes), mut results) = (self.locate(access, here), [0; WARP]);
        let (mut rest, mut passed) = (good, 0);
        while rest != 0 {
            let (lane, bits) = (lanes::first(rest), |lane| self.warp.registers.bits(value, lane));
            let (target, value) = (Target { lane, byte: bytes[lane], ..any }, bits(lane));
            // Lanes that ask the same get the same answer.
            let alike = match action {
                Phase::Test { .. } => {
                    lanes::filter(rest, |it| (bytes[it], bits(it)) == (target.byte, value))
                }
                _ => 1 << lane,
            };
            rest &= !alike;
            let path = Path { lanes: alike, ..here };
            match self.phase(action, target, value, path) {
                Ok(result) => {
                    lanes::each(alike).for_each(|lane| results[lane] = result);
                    passed |= alike;
                }
                Err(message) => self.misuse(message, path),
            }
        }
        dst.into_iter()
            .for_each(|dst| self.warp.registers.set_each(dst, passed, |lane| results[lane]));
    }

    fn phase(
        &mut self,
        action: Phase,
        target: Target<'a>,
        value: u64,
        here: Path,
    ) -> Result<u64, String> {
        let (byte, number) = (target.byte, i64::from(value as u32));
        if let Phase::Invalidate { .. } = action {
            self.write(target, 1, |_, _| Value::defined(0));
            self.machine.note_progress();
            return Ok(0);
        }
        if action == Phase::Init {
            if !(1..=MOST).contains(&number) {
                return Err(format!(
                    "the count of an `mbarrier` is {number}, which is outside 1..={MOST}"
                ));
            }
            self.write(target, 1, |_, _| LIVE);
            self.block
                .joint
                .barriers
                .insert(byte, Phased { count: number, pending: number, ..Phased::default() });
            self.machine.note_progress();
            return Ok(0);
        }
        let is_live = self.block.shared.load(byte, 8) == LIVE;
        let Some(&Phased { phase, pending, .. }) =
            self.block.joint.barriers.get(&byte).filter(|_| is_live)
        else {
            self.watch(target, 0, 0);
            return Err("an `mbarrier` is used that is not initialised".into());
        };
        if let Phase::Test { parity, acquires, wide } = action {
            let is_over = if parity {
                (phase ^ value as u32) & 1 != 0
            } else {
                phase != (value >> 32) as u32
            };
            if is_over {
                self.watch_each(target, (here.lanes, 0), |_, _| (byte, 0));
                let (block, who) = (&mut *self.block, (self.warp.index, here.lanes));
                let [mut all, far] = block.joint.barriers[&byte].completed.clone();
                if acquires && wide {
                    all.join(&far);
                } else if !far.is_empty() {
                    // `cuda::barrier` waits in this way, and only global memory has a stale cache.
                    all.join(&far.restricted(Restriction::Shared));
                    block.order.hear(who, &far);
                }
                block.order.learn(who, &all, acquires);
            } else {
                self.polled = Some(here.pc);
                self.thwart(here, Awaited::Phase(byte));
            }
            return Ok(is_over.into());
        }

        self.watch(target, 0, 0);
        let mut released = Clock::default();
        let (arrivals, bytes) = match action {
            Phase::Expect => (0, number),
            Phase::Arrive { .. } => (number, 0),
            Phase::AfterCopies { adds } => {
                self.hand_over_copies(target.lane, &mut released);
                (i64::from(!adds), 0)
            }
            Phase::Attach => {
                let agent =
                    Agent { id: self.agent(Role::Barrier(byte)), time: self.block.joint.tick() };
                self.copies(target.lane).attached = agent;
                released.complete(Agent { time: agent.time + 1, ..agent });
                (0, -number)
            }
            _ => (0, -number),
        };
        let (thread, releases) = (self.warp.thread(target.lane), !target.point.is_unheard);
        let is_remote = (byte - target.array.start) / target.array.pitch != self.block.rank;
        let (order, wide) =
            (&mut self.block.order, matches!(action, Phase::Arrive { wide: true, .. }));
        let offered = match is_remote {
            true => order.offer_peers(thread, releases, wide),
            false => order.offer(thread, releases),
        };
        self.machine.note_progress();
        let barrier = self.block.joint.barriers.entry(byte).or_default();
        barrier.arrivals[0].join(&released);
        barrier.arrivals[usize::from(is_remote)].join(&offered);
        barrier.count -=
            if matches!(action, Phase::Arrive { drops: true, .. }) { number } else { 0 };
        barrier.count(arrivals, bytes).map(|()| u64::from(phase) << 32 | pending as u64)
    }
}
