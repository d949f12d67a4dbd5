//! Turns what a warp ran into into findings, and decides which lanes go on.

use warpsafe_core::{
    AccessKind, Actor, Fault, Finding, FindingKind, Help, Remedy, Severity, ThreadId, ir::Space,
};

use super::{
    Stall,
    access::Target,
    turn::Turn,
    warp::{Path, Waiter},
};
use crate::{
    code::{Check, Pc, Point, Source, Step},
    findings::Sighting,
    lanes,
    launch::Launch,
};

/// The note on a race of two volatile accesses to shared memory.
pub(crate) const LOCKSTEP: &str =
    "both are volatile, which orders nothing: a warp need not run in lockstep";

/// The note on an undefined value from an array that asynchronous copies write.
const UNAWAITED: &str =
    "what `cp.async` writes is undefined until its thread has waited for the group";

/// A use that an undefined value must not be put to.
#[derive(Clone, Copy)]
pub(super) enum Use {
    Branch,
    Address,
    Mask,
    Store,
    Barrier,
    Print,
}

/// What an access does, in the words of its source, where a volatile one is not called atomic.
fn verb(point: &Point) -> AccessKind {
    match (point.volatile, point.writes()) {
        (false, _) => point.kind,
        (true, false) => AccessKind::Read,
        (true, true) => AccessKind::Write,
    }
}

/// Completes a finding whose actors loop at its sites.
pub(super) fn describe_stall(
    finding: &mut Finding,
    stall: Stall,
    resident: usize,
    launch: &Launch<'_>,
) {
    let (limit, cuda) = (launch.options.step_limit, launch.code.is_cuda());
    let (message, verb, advice) = match stall {
        Stall::Deadlock { unstarted: 0 } => (
            "a loop waits for something that no thread will do".into(),
            "loops for ever",
            "check that every path which should end the wait does, and needs nothing of the waiter",
        ),
        Stall::Deadlock { unstarted } => {
            finding.notes.push(format!(
                "{unstarted} more of the grid's blocks cannot start while {resident} are resident"
            ));
            (
                "a loop waits for something that no resident thread will do".into(),
                "loops for ever",
                match cuda {
                    true => {
                        "wait only for blocks that have started, or launch no more than can be resident"
                    }
                    false => {
                        "wait only for blocks that have started, or launch at most `resident_blocks`"
                    }
                },
            )
        }
        Stall::StepLimit => (
            format!("no block finished within the step limit of {limit}"),
            "still loops",
            match cuda {
                true => "if the loop does end, raise the step limit or check a smaller input",
                false => {
                    "if the loop does end, raise `WARPSAFE_SIM_STEP_LIMIT` or `Simulator::step_limit`"
                }
            },
        ),
    };
    finding.message = message;
    finding.labels = finding.actors.iter().map(|a| format!("{} {verb} here", a.thread)).collect();
    finding.help.push(Help::new(Remedy::Other, advice, None));
}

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
            let (value, source, access) = match origin.map(|pc| &code.steps[pc as usize]) {
                Some(Step::Access(access)) => {
                    let point = &code.points[access.point as usize];
                    let name = &code.kernel.array(point.array).name;
                    finding.notes.extend(code.copies_to(point.array).then(|| UNAWAITED.into()));
                    let source = format!("{thread} uses a part of `{name}` that nothing wrote");
                    (format!("an uninitialised value from `{name}`"), source, Some(point.kind))
                }
                Some(_) => (
                    "a value shuffled from an absent lane".into(),
                    format!("{thread} gets a value from a lane that takes no part"),
                    None,
                ),
                None => ("a variable that was never set".into(), format!("in {thread}"), None),
            };
            let effect = match usage {
                Use::Branch => "decides a branch",
                Use::Address => "decides an address",
                Use::Mask => "decides a warp mask",
                Use::Store => "reaches global memory",
                Use::Barrier => "decides a barrier",
                Use::Print => "is printed",
            };
            finding.message = format!("{value} {effect}");
            finding.sites.dedup();
            finding.labels = vec![source, format!("the value {effect} here")];
            finding.labels.truncate(finding.sites.len());
            finding.actors = vec![Actor::new(thread, access), Actor::new(thread, None)];
            finding.actors.truncate(finding.sites.len());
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

    #[cold]
    pub(super) fn bad_address(&mut self, point: &Point, lane: usize, offset: u64, inside: bool) {
        let launch = self.launch;
        let kind = if inside { FindingKind::Misaligned } else { FindingKind::OutOfBounds };
        self.end_with(Sighting::error(kind, [point.site; 2], 1), 1 << lane, |finding| {
            let location = launch.location(point.array, offset);
            let (thread, size) = (finding.actors[0].thread, point.size);
            let (name, byte) = (&location.array, location.byte);
            let bytes = launch.arrays[point.array.0 as usize].bytes;
            finding.message = match inside {
                true => {
                    format!("{size} bytes at byte {byte} of `{name}` are not aligned to {size}")
                }
                false => {
                    format!("an access at byte {byte} is not within the {bytes} bytes of `{name}`")
                }
            };
            finding.labels = vec![format!("{thread} {} {location}", verb(point))];
            finding.actors[0].access = Some(point.kind);
            finding.location = Some(location);
        });
    }

    #[cold]
    pub(super) fn outside_mask(&mut self, here: Path, mask: u32) {
        self.fault(FindingKind::WarpMask, here, |finding| {
            let fault = Fault::OutsideMask { lane: lanes::first(here.lanes) as u32, mask };
            finding.message = fault.to_string();
            finding.labels = vec![format!("{} stops here", finding.actors[0].thread)];
            finding.fault = Some(fault);
        });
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

    /// Reports the races that the detector has just found for `target`.
    #[cold]
    pub(super) fn report_races(&mut self, target: Target<'_>) {
        if self.machine.faulted && self.launch.code.kernel.schedule_tested {
            // A library's places may be wrong once a thread has stopped, and the fault is the cause.
            return self.machine.races.clear();
        }
        let (launch, block, own) = (self.launch, &*self.block, target.point);
        let thread = self.warp.thread(target.lane);
        let (kind, space) = match target.array.space {
            Space::Shared => (FindingKind::SharedRace, "shared"),
            _ => (FindingKind::GlobalRace, "global"),
        };
        while let Some(race) = self.machine.races.pop() {
            let earlier = &launch.code.points[race.point];
            let lockstep = earlier.lockstep && own.lockstep;
            let severity =
                if race.same_value || lockstep { Severity::Warning } else { Severity::Error };
            let sighting = Sighting { kind, severity, sites: [earlier.site, own.site], count: 1 };
            self.machine.report(sighting, block.index, |finding| {
                let byte = target.byte + race.offset;
                let location = launch.location(own.array, (byte - target.array.start) as u64);
                let first = launch.thread_id(race.block, race.thread);
                let second = launch.thread_id(block.index, thread);
                let remark = match (earlier.scope, own.scope) {
                    _ if lockstep => Some(LOCKSTEP),
                    _ if race.same_value => Some("both write the same value"),
                    (Some(_), Some(_)) if earlier.size != own.size => {
                        Some("atomics of different sizes are not atomic to each other")
                    }
                    (Some(_), Some(_)) => {
                        Some("an atomic of block scope does not cover other blocks")
                    }
                    (Some(_), None) | (None, Some(_)) if launch.code.is_cuda() => {
                        Some("only one of the two is atomic or volatile")
                    }
                    (Some(_), None) | (None, Some(_)) => Some("only one of the two is atomic"),
                    (None, None) => None,
                };
                finding.notes.extend(remark.map(String::from));
                let element = launch.code.kernel.array(own.array).element_size;
                if element > own.size as u64 {
                    let within = location.byte as u64 % element;
                    finding
                        .notes
                        .push(format!("they meet at byte {within} of the element's {element}"));
                }
                finding.message = format!("two threads race on {location} in {space} memory");
                // Through another name, the same bytes have another index.
                let start = launch.arrays[earlier.array.0 as usize].start;
                let offset = byte.saturating_sub(start) as u64;
                finding.labels = vec![
                    format!("{first} {} {}", verb(earlier), launch.location(earlier.array, offset)),
                    format!("{second} {} {location}", verb(own)),
                ];
                finding.actors =
                    vec![Actor::new(first, Some(earlier.kind)), Actor::new(second, Some(own.kind))];
                finding.location = Some(location);
                let barrier = block.last_barrier.filter(|_| race.block == block.index);
                finding.last_barrier = barrier.map(|site| launch.code.source(site));
            });
        }
    }
}
