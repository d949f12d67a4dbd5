//! PTX's numbered barriers.
//!
//! They count warps. A lane first waits for the live lanes of its warp to come to the same number,
//! even if it only arrives. Then the warp counts as 32 threads.

use std::hash::{Hash, Hasher};

use warpsafe_core::{FindingKind, Help, Remedy};

use super::{
    Block, Machine,
    block::WAITS,
    registers::Origin,
    turn::Turn,
    undefined::Use,
    warp::{Path, Warp},
};
use crate::{
    code::{Code, Foreign, Form, Numbered, Pc, Step},
    lanes::{self, WARP},
    memory::Value,
    race::Knowledge,
};

const BARRIERS: usize = 16;

/// The help for a numbered barrier that is misused.
pub(super) fn rules() -> Help {
    let message = "give each use of a barrier one number below 16, one count and one operation,\n\
                   and let just that many threads come to it, in whole warps";
    Help::new(Remedy::Other, message, None)
}

/// Lanes that are at one instruction and ask for the same barrier.
#[derive(Clone, Copy, Hash)]
pub(super) struct Ticket {
    pub(super) path: Path,
    number: usize,
    /// The warps that it is for, or `None` for all that have not exited.
    warps: Option<u32>,
}

/// The barriers that have begun to fill.
#[derive(Default)]
pub(super) struct Barriers([Option<Filling>; BARRIERS]);

struct Filling {
    /// The first to come, with which all others have to agree.
    first: (usize, Ticket),
    /// The first thread whose instruction all that are aligned have to share.
    aligned: Option<(usize, Pc)>,
    /// The warps that have come, one bit for each.
    warps: u32,
    arrivals: Knowledge,
}

impl Barriers {
    pub(super) fn clear(&mut self) {
        self.0.fill_with(|| None);
    }
}

impl Hash for Barriers {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.iter().for_each(|it| it.as_ref().map(|it| (it.first, it.warps)).hash(hasher));
    }
}

impl Ticket {
    fn step(self, code: &Code) -> &Numbered {
        match &code.steps[self.path.pc as usize] {
            Step::Foreign(step) => match &**step {
                Foreign::Barrier(barrier) => Some(barrier),
                _ => None,
            },
            _ => None,
        }
        .expect("lanes take tickets only at numbered barriers")
    }
}

impl Warp<'_> {
    /// Sends on the lanes whose tickets are `done`.
    fn hand_in(&mut self, done: impl Fn(Ticket) -> bool) {
        for Ticket { path, .. } in self.tickets.extract_if(.., |&mut ticket| done(ticket)) {
            self.ready.add(Path { pc: path.pc + 1, ..path });
        }
        self.converge(self.live);
        self.arrived &= !self.tickets.is_empty();
    }
}

impl Turn<'_, '_> {
    /// Makes some lanes wait at a barrier, or ends them if there is no such barrier.
    pub(super) fn take_tickets(&mut self, step: &Numbered, here: Path) {
        let mut rest = here.lanes;
        for source in [step.number].into_iter().chain(step.threads) {
            rest = self.require_defined(source, Path { lanes: rest, ..here }, Use::Barrier);
        }
        let most = u64::from(self.launch.code.kernel.threads()).next_multiple_of(WARP as u64);
        while rest != 0 {
            let registers = &self.warp.registers;
            let asks = |lane| {
                let threads = step.threads.map(|threads| registers.bits(threads, lane));
                // Only `arrive` needs a count that is not 0.
                (registers.bits(step.number, lane), threads.filter(|&n| n != 0 || !step.waits))
            };
            let (number, threads) = asks(lanes::first(rest));
            let path =
                Path { lanes: lanes::filter(rest, |lane| asks(lane) == (number, threads)), ..here };
            rest &= !path.lanes;
            let message = match threads {
                _ if number >= BARRIERS as u64 => {
                    format!("barrier {number} is outside 0..{BARRIERS}")
                }
                Some(n) if n == 0 || n > most || n % WARP as u64 != 0 => format!(
                    "barrier {number} is for {n} threads, which is not a multiple of {WARP} from {WARP} to {most}"
                ),
                _ => {
                    let warps = threads.map(|threads| threads as u32 / WARP as u32);
                    self.warp.tickets.push(Ticket { path, number: number as usize, warps });
                    continue;
                }
            };
            self.fault(FindingKind::BarrierDivergence, path, |finding| {
                finding.message = message;
                finding.help.push(rules());
                finding.labels = vec![format!("{} stops here", finding.actors[0].thread)];
            });
        }
    }
}

impl<'a> Block<'a> {
    /// All the live lanes of a warp have tickets. If those are for one barrier, it counts the warp.
    pub(super) fn arrive(&mut self, machine: &mut Machine<'a>, index: usize) {
        let (code, warp, all) = (machine.launch.code, &self.warps[index], self.warps.len() as u32);
        let first = warp.tickets[0];
        let (number, leader) = (first.number, warp.leader(first.path));
        if let Some(other) = warp.tickets.iter().find(|other| other.number != number) {
            return self.part_ways(machine, [leader, warp.leader(other.path)]);
        }
        let filling = self.barriers.0[number].get_or_insert_with(|| Filling {
            first: (leader.0, first),
            aligned: None,
            warps: 0,
            arrivals: Knowledge::default(),
        });
        let (thread, model) = filling.first;
        if filling.warps >> index & 1 != 0 {
            let message = format!("a warp comes to barrier {number} twice before it completes");
            let does = ["is the first to arrive", "comes again with its warp"];
            return self.break_up(machine, [(thread, model.path.pc), leader], &message, does);
        }
        let mut in_warp = None;
        for &ticket in &warp.tickets {
            let (step, own) = (ticket.step(code), warp.leader(ticket.path));
            let pair = [(thread, model.path.pc), own];
            let counts = [model, ticket].map(|it| it.warps.unwrap_or(all) * WARP as u32);
            if counts[0] != counts[1] {
                let message = format!("threads disagree on how many barrier {number} is for");
                let [one, other] = counts.map(|count| format!("expects {count} threads"));
                return self.break_up(machine, pair, &message, [&one, &other]);
            }
            if step.count.is_some() != model.step(code).count.is_some() {
                let message = format!("only some threads take a vote at barrier {number}");
                return self.break_up(machine, pair, &message, [WAITS, "comes to it here"]);
            }
            let whole = ticket.warps.is_none() && step.waits;
            let peer = if whole { &mut filling.aligned } else { &mut in_warp };
            if step.aligned && peer.get_or_insert(own).1 != own.1 {
                let pair = [peer.unwrap_or(own), own];
                return self.part_ways(machine, pair);
            }
        }
        filling.warps |= 1 << index;
        self.common.order.arrive(index, &mut filling.arrivals);
        let full = filling.warps.count_ones() == model.warps.unwrap_or(all);
        self.miss_exited(machine, leader, 1 << index);
        self.warps[index].arrived = true;
        self.warps[index].hand_in(|ticket| !ticket.step(code).waits);
        if full {
            self.complete(machine, number);
        } else {
            self.pass_without_exited(machine);
        }
    }

    /// Completes a barrier of the whole block if only warps that have ended are missing from it.
    fn pass_without_exited(&mut self, machine: &mut Machine<'a>) -> bool {
        let live =
            lanes::filter(u32::MAX, |n| self.warps.get(n).is_some_and(|warp| warp.live != 0));
        let is_due = |it: &Filling| it.first.1.warps.is_none() && live & !it.warps == 0;
        let due = self.barriers.0.iter().position(|it| it.as_ref().is_some_and(is_due));
        due.map(|number| self.complete(machine, number)).is_some()
    }

    /// No thread can run. Unless an exit has just completed a barrier, none ever will.
    pub(super) fn pass_numbered(&mut self, machine: &mut Machine<'a>) {
        if self.warps.iter().all(|warp| warp.tickets.is_empty())
            || self.pass_without_exited(machine)
        {
            return;
        }
        let mut waiting = (self.warps.iter())
            .flat_map(|warp| warp.tickets.iter().map(move |it| (warp.leader(it.path), *it)));
        let Some((leader, Ticket { number, warps, .. })) = waiting.next() else { return };
        let elsewhere = waiting.find(|other| other.1.number != number);
        drop(waiting);
        let come = self.barriers.0[number].as_ref().map_or(0, |it| it.warps.count_ones());
        let [come, expected] =
            [come, warps.unwrap_or(self.warps.len() as u32)].map(|n| n * WARP as u32);
        let message =
            format!("barrier {number} waits for {expected} threads, but only {come} can come");
        let gone = self.warps.iter().find_map(|warp| Some(warp.leader(warp.last_exit?)));
        let (other, does) = match (elsewhere, gone) {
            (Some((other, ticket)), _) => {
                (other, format!("waits at barrier {} instead", ticket.number))
            }
            (None, Some(gone)) => (gone, "exits here".into()),
            (None, None) => (leader, WAITS.into()),
        };
        self.break_up(machine, [leader, other], &message, [WAITS, &does]);
    }

    /// Sends on the lanes that wait at a barrier, and makes it ready for its next use.
    fn complete(&mut self, machine: &mut Machine<'a>, number: usize) {
        let Some(Filling { first: (thread, first), warps, mut arrivals, .. }) =
            self.barriers.0[number].take()
        else {
            return;
        };
        let code = machine.launch.code;
        if first.warps.is_none() {
            self.miss_exited(machine, (thread, first.path.pc), !warps);
        }
        let waits = |warp: &Warp<'_>| warp.arrived && warp.tickets[0].number == number;
        let waiting = lanes::filter(warps, |index| waits(&self.warps[index]));
        if first.step(code).count.is_some() {
            self.count_votes(code, waiting);
        }
        let held = |warp: &Warp<'_>| warp.tickets.iter().fold(0, |all, it| all | it.path.lanes);
        let whole = self.warps.iter().all(|warp| match waiting >> warp.index & 1 {
            0 => warp.live == 0 && first.warps.is_none() && warps >> warp.index & 1 == 0,
            _ => held(warp) == warp.live,
        });
        if whole {
            self.order_all(machine, first.path.pc);
        } else if first.warps.is_none() {
            // Those that have exited count as having arrived.
            for warp in self.warps.iter().filter(|warp| warps >> warp.index & 1 == 0) {
                self.common.order.arrive(warp.index, &mut arrivals);
            }
        }
        if !whole {
            self.acquire(waiting, &arrivals);
        }
        lanes::each(waiting).for_each(|index| self.warps[index].hand_in(|_| true));
    }

    fn acquire(&mut self, waiting: u32, arrivals: &Knowledge) {
        for index in lanes::each(waiting) {
            for ticket in &self.warps[index].tickets {
                self.common.order.leave(index, ticket.path.lanes, arrivals);
            }
        }
    }

    /// Tells the lanes of some warps how many of them say yes.
    fn count_votes(&mut self, code: &Code, warps: u32) {
        let (mut total, mut origin) = (Value::default(), None);
        for Warp { tickets, registers, .. } in lanes::each(warps).map(|index| &self.warps[index]) {
            for ticket in tickets {
                let Some((_, holds)) = ticket.step(code).count else { continue };
                total.bits += u64::from(registers.holds(holds, ticket.path.lanes).count_ones());
                if let Some(lane) = lanes::each(registers.tainted(holds) & ticket.path.lanes).next()
                {
                    total.undefined = u32::MAX.into();
                    origin = origin.or(registers.origin(holds, lane));
                }
            }
        }
        let origin = Origin { form: Form::Computed, ..origin.unwrap_or_default() };
        for index in lanes::each(warps) {
            let Warp { tickets, registers, .. } = &mut self.warps[index];
            for ticket in tickets {
                let Some((dst, _)) = ticket.step(code).count else { continue };
                lanes::each(ticket.path.lanes)
                    .for_each(|lane| registers.set(dst, lane, total, origin));
            }
        }
    }
}
