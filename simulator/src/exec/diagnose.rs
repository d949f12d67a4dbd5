//! Turns what a warp ran into into findings, and decides which lanes go on.

use warpsafe_core::{Actor, Fault, Finding, FindingKind, Severity, ThreadId, ir::Space};

use super::{
    access::Target,
    turn::Turn,
    warp::{Path, Waiter},
};
use crate::{
    code::{Check, Pc, Point, Source, Step},
    findings::Sighting,
    lanes,
};

/// A use that an undefined value must not be put to.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Branch,
    Address,
    Mask,
    Store,
}

impl Turn<'_, '_> {
    fn thread_id(&self, lane: usize) -> ThreadId {
        self.launch.thread_id(self.block.index, self.warp.thread(lane))
    }

    /// Reports an error of some lanes at one site, and ends them.
    fn fault(&mut self, kind: FindingKind, here: Path, describe: impl FnOnce(&mut Finding)) {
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

    /// Reports the lanes in which `source` is undefined, and gives those that go on.
    #[inline(always)]
    pub(super) fn require_defined(&mut self, source: Source, here: Path, usage: Use) -> u32 {
        let tainted = self.warp.registers.tainted(source) & here.lanes;
        if tainted == 0 {
            return here.lanes;
        }
        for lane in lanes::each(tainted) {
            let origin = self.warp.registers.origin(source, lane);
            self.use_undefined(origin, Path { lanes: 1 << lane, ..here }, usage);
        }
        here.lanes & self.warp.live
    }

    /// Says whether the lanes have been ended.
    #[cold]
    pub(super) fn use_undefined(&mut self, origin: Option<Pc>, here: Path, usage: Use) -> bool {
        if self.machine.faulted {
            // The value may be one that a dead thread owed. All that followed from it would be noise.
            self.kill(here.lanes);
            return true;
        }
        let (code, thread) = (self.launch.code, self.thread_id(lanes::first(here.lanes)));
        let sites = [origin.unwrap_or(here.pc), here.pc].map(|pc| code.site(pc));
        let sighting = Sighting::error(FindingKind::UninitRead, sites, here.lanes.count_ones());
        self.machine.report(sighting, self.block.index, |finding| {
            let value = match origin.map(|pc| &code.steps[pc as usize]) {
                Some(Step::Access(access)) => {
                    let array = code.kernel.array(code.points[access.point as usize].array);
                    format!("an uninitialised value read from `{}`", array.name)
                }
                Some(_) => "a value shuffled from a lane that took no part".into(),
                None => "a variable that was never set".into(),
            };
            let effect = match usage {
                Use::Branch => "decides a branch",
                Use::Address => "decides an address",
                Use::Mask => "decides a warp mask",
                Use::Store => "reaches global memory",
            };
            finding.message = format!("in {thread}, {value} {effect}");
            finding.sites.dedup();
            finding.actors = vec![Actor::new(thread, None); finding.sites.len()];
        });
        false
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
            let values = check.values.map(|value| registers.bits(value, lanes::first(certain)));
            let (fault, launch) = (Fault::of_check(&check.kind, values), self.launch);
            self.fault(fault.kind(), Path { lanes: certain, ..here }, |finding| {
                let thread = finding.actors[0].thread;
                finding.message = format!("{fault}, in {thread}");
                if let Some((id, access)) = check.guards {
                    let array = launch.code.kernel.array(id);
                    finding.message = format!("{fault}, where {thread} {access} `{}`", array.name);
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

    #[cold]
    pub(super) fn bad_address(&mut self, point: &Point, lane: usize, offset: u64, inside: bool) {
        let launch = self.launch;
        let kind = if inside { FindingKind::Misaligned } else { FindingKind::OutOfBounds };
        self.end_with(Sighting::error(kind, [point.site; 2], 1), 1 << lane, |finding| {
            let location = launch.location(point.array, offset);
            let (thread, size) = (finding.actors[0].thread, point.size);
            let problem = match inside {
                true => format!("whose address is not a multiple of {size}"),
                false => {
                    format!("but it has {} bytes", launch.arrays[point.array.0 as usize].bytes)
                }
            };
            finding.message = format!(
                "{thread} {} {location}: {size} bytes at byte {} of the array, {problem}",
                point.kind, location.byte
            );
            finding.actors[0].access = Some(point.kind);
            finding.location = Some(location);
        });
    }

    #[cold]
    pub(super) fn outside_mask(&mut self, here: Path, mask: u32) {
        self.fault(FindingKind::WarpMask, here, |finding| {
            finding.message = format!(
                "{} is lane {}, which is not in its own mask {mask:#010x}",
                finding.actors[0].thread,
                lanes::first(here.lanes)
            );
        });
    }

    /// Reports that `waiter` waits for lanes which themselves wait elsewhere.
    #[cold]
    pub(super) fn never_arrives(&mut self, waiter: Waiter, missing: u32) {
        let absent = lanes::first(missing);
        let holds_absent = |path: &Path| path.lanes >> absent & 1 != 0;
        let rival = self.warp.waiters.iter().find(|other| holds_absent(&other.path)).copied();
        let elsewhere =
            rival.map(|rival| rival.path).or(self.warp.at_barrier.iter().find(holds_absent));
        let Some(elsewhere) = elsewhere.filter(|_| !self.block.wounded) else { return };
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
            finding.message = format!(
                "{} waits for the lanes of the mask {:#010x}, but lane {absent} {instead}",
                threads[0], waiter.mask
            );
            finding.actors = threads.map(|thread| Actor::new(thread, None)).into();
        });
    }

    /// Reports the races that the detector has just found for `target`.
    #[cold]
    pub(super) fn report_races(&mut self, target: Target<'_>) {
        let (launch, block, own) = (self.launch, &*self.block, target.point);
        let thread = self.warp.thread(target.lane);
        let (kind, space) = match target.array.space {
            Space::Shared => (FindingKind::SharedRace, "shared"),
            _ => (FindingKind::GlobalRace, "global"),
        };
        while let Some(race) = self.machine.races.pop() {
            let earlier = &launch.code.points[race.point];
            let severity = if race.same_value { Severity::Warning } else { Severity::Error };
            let sighting = Sighting { kind, severity, sites: [earlier.site, own.site], count: 1 };
            self.machine.report(sighting, block.index, |finding| {
                let location =
                    launch.location(own.array, (target.byte - target.array.start) as u64);
                let first = launch.thread_id(race.block, race.thread);
                let second = launch.thread_id(block.index, thread);
                let remark = match (earlier.scope, own.scope) {
                    _ if race.same_value => "; both write the same value",
                    (Some(_), Some(_)) if earlier.size != own.size => {
                        "; the atomics differ in size"
                    }
                    (Some(_), Some(_)) => "; an atomic of block scope does not cover other blocks",
                    _ => "",
                };
                finding.message = format!(
                    "race on {location} in {space} memory: {first} {} it and {second} {} it, \
                     and nothing orders the two{remark}",
                    earlier.kind, own.kind
                );
                finding.actors =
                    vec![Actor::new(first, Some(earlier.kind)), Actor::new(second, Some(own.kind))];
                finding.location = Some(location);
                let barrier = block.last_barrier.filter(|_| race.block == block.index);
                finding.last_barrier = barrier.map(|site| launch.code.source(site));
            });
        }
    }
}
