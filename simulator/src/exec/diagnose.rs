//! Turns what a warp ran into into findings, and decides which lanes go on.

use warpsafe_core::{
    Actor, Fault, Finding, FindingKind, ThreadId,
    ir::{ArrayId, CheckKind},
};

use super::{
    races::verb,
    turn::Turn,
    undefined::Use,
    warp::{Path, Waiter},
};
use crate::{
    code::{Check, Point},
    findings::Sighting,
    lanes,
};

impl Turn<'_, '_> {
    pub(super) fn thread_id(&self, lane: usize) -> ThreadId {
        self.launch.thread_id(self.block.index, self.warp.thread(lane))
    }

    /// Reports an error of some lanes at one site, and ends them.
    pub(super) fn fault(
        &mut self,
        kind: FindingKind,
        here: Path,
        describe: impl FnOnce(&mut Finding),
    ) {
        let sites = [self.launch.code.site(here.pc); 2];
        self.end_with(Sighting::error(kind, sites, here.lanes.count_ones()), here.lanes, describe);
    }

    fn end_with(&mut self, sighting: Sighting, lanes: u32, describe: impl FnOnce(&mut Finding)) {
        let actor = Actor::new(self.thread_id(lanes::first(lanes)), None);
        self.machine.report(sighting, self.block.index, |finding| {
            finding.sites.truncate(1);
            finding.actors.push(actor);
            describe(finding);
        });
        self.kill(lanes);
    }

    /// Some lanes fail a check or have an undefined verdict. Gives those that go on.
    #[cold]
    pub(super) fn fail_check(&mut self, check: &Check, here: Path) -> u32 {
        let active = self.require_defined(check.ok, here, Use::Branch);
        let registers = &self.warp.registers;
        let failed = active & !registers.holds(check.ok, active);
        // A verdict on an undefined value has just been reported as that.
        let (moot, certain) =
            (failed & registers.tainted(check.ok), failed & !registers.tainted(check.ok));
        if certain != 0 {
            let bits = |&value| registers.bits(value, lanes::first(certain));
            let values = Vec::from_iter(check.values.iter().map(bits));
            let (fault, launch) = (Fault::of_check(&check.kind, &values), self.launch);
            self.fault(fault.kind(), Path { lanes: certain, ..here }, |finding| {
                let thread = finding.actors[0].thread;
                finding.message = fault.to_string();
                finding.labels = vec![format!("{thread} stops here")];
                if let Some((id, access)) = check.guards {
                    let array = launch.code.kernel.array(id);
                    finding.labels = vec![format!("{thread} {access} outside `{}`", array.name)];
                    finding.actors[0].access = Some(access);
                    finding.location =
                        Some(launch.location(id, values[0].wrapping_mul(array.element_size)));
                }
                finding.fault = Some(fault);
            });
        }
        if moot != 0 {
            self.kill(moot);
        }
        active & !failed
    }

    /// Reports the access of a lane at an offset in an array, and ends some lanes for it.
    #[cold]
    pub(super) fn bad_address(
        &mut self,
        point: &Point,
        lane: usize,
        (array, offset): (ArrayId, u64),
        ended: u32,
    ) {
        let (launch, thread, size) = (self.launch, self.thread_id(lane), point.size);
        let bytes = launch.arrays[array.0 as usize].bytes;
        let inside = offset.saturating_add(size as u64) <= bytes as u64;
        let kind = if inside { FindingKind::Misaligned } else { FindingKind::OutOfBounds };
        self.end_with(Sighting::error(kind, [point.site; 2], 1), ended, |finding| {
            let location = launch.location(array, offset);
            let (name, byte) = (&location.array, location.byte);
            finding.message = match inside {
                true => {
                    format!("{size} bytes at byte {byte} of `{name}` are not aligned to {size}")
                }
                false => {
                    format!("an access at byte {byte} is not within the {bytes} bytes of `{name}`")
                }
            };
            finding.labels = vec![format!("{thread} {} {location}", verb(point))];
            finding.actors[0] = Actor::new(thread, Some(point.kind));
            finding.location = Some(location);
        });
    }

    #[cold]
    pub(super) fn stop(&mut self, fault: Fault, here: Path) {
        self.fault(fault.kind(), here, |finding| {
            finding.message = fault.to_string();
            finding.labels = vec![format!("{} stops here", finding.actors[0].thread)];
            finding.fault = Some(fault);
        });
    }

    /// Ends some lanes for breaking a rule of their instruction, unless an earlier fault explains it.
    #[cold]
    pub(super) fn misuse(&mut self, message: String, here: Path) {
        if self.machine.faulted {
            return self.kill(here.lanes);
        }
        self.stop(Fault::of_check(&CheckKind::Assertion(message.into()), [0, 0]), here);
    }

    /// Reports that `waiter` waits for lanes which themselves wait elsewhere.
    #[cold]
    pub(super) fn never_arrives(&mut self, waiter: Waiter, missing: u32) {
        let absent = lanes::first(missing);
        let holds_absent = |path: &Path| path.lanes >> absent & 1 != 0;
        let rival = self.warp.waiters.iter().find(|other| holds_absent(&other.path)).copied();
        let tickets = self.warp.tickets.iter().map(|ticket| ticket.path);
        let at_barrier = self.warp.at_barrier.iter().chain(tickets).find(holds_absent);
        let elsewhere = rival.map(|rival| rival.path).or(at_barrier);
        let Some(elsewhere) = elsewhere.filter(|_| !self.block.faulted) else { return };
        let sites = [waiter.path.pc, elsewhere.pc].map(|pc| self.launch.code.site(pc));
        let threads = [lanes::first(waiter.path.lanes), absent].map(|lane| self.thread_id(lane));
        let sighting = Sighting::error(FindingKind::WarpMask, sites, 1);
        self.machine.report(sighting, self.block.index, |finding| {
            let instead = match rival {
                Some(rival) if rival.kind == waiter.kind => {
                    format!("gives the mask {:#010x}", rival.mask)
                }
                Some(_) => "waits at another kind of warp operation".into(),
                None => "waits at a block barrier".into(),
            };
            finding.message = format!("lane {absent} never joins a warp operation that needs it");
            finding.labels = vec![
                format!("{} waits for the lanes of the mask {:#010x}", threads[0], waiter.mask),
                format!("{} {instead}", threads[1]),
            ];
            finding.actors = threads.map(|thread| Actor::new(thread, None)).into();
        });
    }
}
