//! Shows accesses to the race detector, and puts its races into words.

use warpsafe_core::{
    AccessKind, Actor, Finding, FindingKind, Help, Remedy, Severity,
    ir::{Array, Scope, Space},
};

use super::{
    access::Target,
    missing::{Missing, maker},
    registers::Registers,
    turn::Turn,
};
use crate::{
    code::{Point, Unit},
    findings::{SAME_VALUE, Sighting},
    lanes::{self, WARP},
    launch::Binding,
    race::{Lack, Probe, Race, Reach, Shadow},
};

/// Finding and counting a race costs about as much as this many steps.
const RACE_COST: u64 = 8;

const LOOKS_BACK: &str = "this kernel of the toolkit waits for the blocks before it, which is enough for an\n\
                          algorithm that is documented to work in place, and for no other";

/// What an access does, in the words of its source, where a volatile one is not called atomic.
pub(super) fn verb(point: &Point) -> AccessKind {
    match (point.volatile, point.writes()) {
        (false, _) => point.kind,
        (true, false) => AccessKind::Read,
        (true, true) => AccessKind::Write,
    }
}

/// A race between two points, and whether it is lockstep code.
struct Pair<'a> {
    points: [&'a Point; 2],
    race: Race,
    lockstep: bool,
    cuda: bool,
    shared: bool,
}

impl Pair<'_> {
    fn either(&self, holds: fn(&Point) -> bool) -> bool {
        self.points.iter().any(|point| holds(point))
    }

    fn missing(&self) -> Option<Missing> {
        let copy = self.either(|it| it.asynchronous).then_some(Missing::CopyWait);
        self.race.lack.map(Missing::Order).or(Missing::after(self.points[0])).or(copy)
    }

    /// Why it is a race, where that is not plain to see.
    fn remark(&self) -> Option<&'static str> {
        let [one, other] = self.points;
        Some(match (one.scope, other.scope) {
            _ if self.either(|it| it.read_only) => {
                "`__ldg` and `const __restrict__` promise that the launch does not write what they\n\
                 read: no barrier or fence keeps the read-only cache up to date"
            }
            _ if self.race.same_value => SAME_VALUE,
            _ if self.lockstep => {
                "both are volatile, which orders nothing: a warp need not run in lockstep"
            }
            _ if let Some(missing) = self.missing() => missing.note(),
            _ if self.either(|it| it.unit == Unit::Barrier) => {
                "nothing orders the use of an `mbarrier` with its initialisation, or with the end of its life"
            }
            (Some(_), Some(_)) if one.size != other.size => {
                "atomics of different sizes are not atomic to each other"
            }
            _ if self.either(|it| it.volatile && it.kind != AccessKind::Read) => {
                "`volatile` neither orders accesses nor makes an update atomic"
            }
            (Some(a), Some(b)) if a.min(b) == Scope::Cluster => {
                "an atomic of cluster scope does not cover other clusters"
            }
            (Some(_), Some(_)) => "an atomic of block scope does not cover other blocks",
            (None, None) => return None,
            _ => "only one of the two is atomic",
        })
    }

    /// What helps however far apart the threads are, up to the reach of this occurrence.
    fn advice(&self, one_line: bool) -> &'static str {
        let [one, other] = self.points;
        let say = |rust, cuda| if self.cuda { cuda } else { rust };
        if self.either(|it| it.read_only) {
            "read it with a plain load, through a pointer that is not `__restrict__`"
        } else if let Some(missing) = self.missing()
            && (self.race.reach < Reach::Grid || self.shared || self.race.lack.is_some())
        {
            missing.advice()
        } else if self.shared && self.race.reach == Reach::Grid {
            "the two need a `cluster.sync()` between them, or an arrival at an `mbarrier` and its wait"
        } else if other.unit == Unit::Attached && !one.writes() {
            "start the copy only after a barrier at which the readers of its buffer have arrived"
        } else if self.lockstep {
            "put a `__syncwarp()` between the accesses"
        } else if !self.either(|it| it.scope.is_none() || it.volatile) {
            "give both atomics the same size, and a scope that covers both threads"
        } else if !self.either(|it| !it.stores()) {
            say(
                "let one thread write each element, or make the elements `Atomic`",
                "let one thread write each element, or use `atomicExch`",
            )
        } else if self.race.reach == Reach::Grid {
            say(
                "no block barrier orders two blocks: use another buffer, two launches or `t.sync_grid()`,\n\
                 or publish through an atomic with `Release` and `Acquire`",
                "no barrier orders two blocks: write to another buffer, use two launches,\n\
                 or publish through an atomic with a `__threadfence()` on both sides",
            )
        } else if one_line {
            say(
                "split the statement: read into a variable, call `t.sync_block()`, and then write",
                "split the statement: read into a variable, call `__syncthreads()`, and then write",
            )
        } else {
            say(
                "the two need a barrier between them that every thread of the block reaches",
                "the two need a `__syncthreads()` between them that every thread of the block reaches",
            )
        }
    }
}

impl Turn<'_, '_> {
    /// Calls `visit` on each cell of the accesses of some lanes, but not on those whose bytes are
    /// all `unused`. `of_lane` gives a lane's first byte, and what it has written.
    #[inline(always)]
    fn each_cell_of(
        &mut self,
        target: Target<'_>,
        (mut rest, unused, size): (u32, u32, usize),
        of_lane: impl Fn(&Registers<'_>, usize) -> (usize, u128),
        visit: impl Fn(&mut Shadow, usize, &mut Probe<'_>),
    ) {
        let Target {
            array: &Binding { watched, buffer, cells, granule, space, volatile, start, pitch, .. },
            point,
            ..
        } = target;
        let (shared, bits, count) = (space == Space::Shared, 8 << granule, size >> granule);
        let is_distributed = pitch != 0 && self.launch.ranks > 1;
        while watched && rest != 0 {
            let polled = volatile && point.scope.is_some() && self.is_polled(target);
            let claims = !shared && !self.machine.owners.is_contended(buffer);
            let shadow = match (shared, claims) {
                (true, _) => &mut self.block.shadow,
                (_, true) => &mut self.block.global_shadow,
                _ => &mut self.machine.shadow,
            };
            let mut probe = Probe::new(
                (&self.launch.code.points, target.access.point),
                (&self.block.order, self.warp.thread(0)),
                (shared, polled),
                &mut self.machine.races,
            );
            let racy = lanes::each(rest).find_map(
                #[inline(always)]
                |lane| {
                    let (byte, mut written) = of_lane(&self.warp.registers, lane);
                    let first = cells.wrapping_add(byte >> granule);
                    if is_distributed {
                        probe.owner = (byte - start) / pitch;
                    }
                    for n in 0..count {
                        if unused != 0 && (unused >> (n << granule)).trailing_ones() >= bits / 8 {
                            continue;
                        }
                        if claims {
                            let block = self.block.index;
                            self.machine.owners.claim(buffer, first + n, block, point.writes());
                        }
                        probe.aim(lane, n << granule, written as u32 & u32::MAX >> (32 - bits));
                        written >>= bits;
                        visit(shadow, first + n, &mut probe);
                    }
                    probe.has_races().then_some(Target { lane, byte, ..target })
                },
            );
            let Some(racy) = racy else { return };
            self.report_races(racy);
            rest &= !1 << racy.lane;
        }
    }

    /// The same for one lane.
    #[inline(always)]
    pub(super) fn each_cell(
        &mut self,
        target: Target<'_>,
        (written, unused): (u128, u32),
        visit: impl Fn(&mut Shadow, usize, &mut Probe<'_>),
    ) {
        self.each_cell_of(
            target,
            (1 << target.lane, unused, target.point.size),
            |_, _| (target.byte, written),
            visit,
        );
    }

    /// Checks the accesses of some lanes against the history of their cells, and adds them.
    #[inline(always)]
    pub(super) fn watch_each(
        &mut self,
        target: Target<'_>,
        (lanes, unused): (u32, u32),
        of_lane: impl Fn(&Registers<'_>, usize) -> (usize, u128),
    ) {
        self.each_cell_of(
            target,
            (lanes, unused, target.point.size),
            of_lane,
            #[inline(always)]
            |shadow, cell, probe| shadow.visit(cell, target.array.granule, probe),
        );
    }

    /// The same for one lane.
    pub(super) fn watch(&mut self, target: Target<'_>, written: u128, unused: u32) {
        self.watch_each(target, (1 << target.lane, unused), |_, _| (target.byte, written));
    }

    /// The same for the cells that lie wholly within so many bytes of a bulk operation.
    pub(super) fn watch_run(&mut self, target: Target<'_>, bytes: usize) {
        let Binding { granule, asynchronous, .. } = *target.array;
        let first = target.byte.next_multiple_of(1 << granule);
        let size = (target.byte + bytes).saturating_sub(first);
        self.each_cell_of(
            target,
            (1 << target.lane, 0, size),
            |_, _| (first, 0),
            |shadow, cell, probe| {
                shadow.visit(cell, granule, probe);
                if asynchronous {
                    shadow.visit_pending(cell, probe);
                }
            },
        );
    }

    /// Checks an access against the copies that are under way, and adds it if it `starts` one.
    pub(super) fn watch_pending(
        &mut self,
        target: Target<'_>,
        written: u128,
        unused: u32,
        starts: bool,
    ) {
        self.each_cell(target, (written, unused), |shadow, cell, probe| {
            shadow.visit_pending(cell, probe);
            if starts {
                shadow.start(cell, probe);
            }
        });
    }

    fn is_polled(&mut self, target: Target<'_>) -> bool {
        let (place, known) = (target.place(), &self.machine.hindsight.polled);
        known.contains(&(place.buffer.is_none().then_some(self.block.index), place))
            || target.words(&mut self.block.words, &mut self.machine.words).polled.contains(&place)
    }

    /// Whether volatile lanes of one warp would be right if they ran in lockstep. They are not if
    /// they overwrite each other in one step.
    fn is_lockstep(&self, target: Target<'_>, race: Race) -> bool {
        let (other, index) =
            (race.thread % WARP, |lane| self.warp.registers.bits(target.access.index, lane));
        let collides = race.point == target.access.point as usize
            && target.lanes >> other & 1 != 0
            && index(other) == index(target.lane)
            && (target.point.writes_back || !race.same_value);
        race.reach == Reach::Warp && !collides
    }

    /// Reports the races that the detector has just found for `target`.
    #[cold]
    fn report_races(&mut self, target: Target<'_>) {
        let (launch, own) = (self.launch, target.point);
        if self.machine.faulted && (launch.code.kernel.of_library || launch.code.is_pipelined) {
            // A library's places and a pipeline's roles may be wrong once a thread has stopped, and
            // the fault is the cause.
            return self.machine.races.clear();
        }
        if launch.code.kernel.array(own.array).name == Array::OF_LARGE_TILES {
            // Only the toolkit uses it, and that counts on the lanes of a warp being in step.
            return self.machine.races.clear();
        }
        let (kind, space) = match target.array.space {
            Space::Shared => (FindingKind::SharedRace, "shared"),
            _ => (FindingKind::GlobalRace, "global"),
        };
        self.machine.cost += RACE_COST * self.machine.races.len() as u64;
        while let Some(mut race) = self.machine.races.pop() {
            let earlier = &launch.code.points[race.point];
            let block = self.machine.principal(race.block);
            if block != race.block || self.block.order.acting.is_some() {
                let reach = if block == self.block.index { Reach::Block } else { Reach::Grid };
                race = Race { block, reach, same_value: false, ..race };
            }
            race.same_value &= own.unit != Unit::Barrier && earlier.unit != Unit::Barrier;
            let volatile = earlier.volatile && own.volatile;
            let lockstep = volatile && self.is_lockstep(target, race);
            // Two updates that give the same value have lost one.
            race.same_value &= !(earlier.writes_back && own.writes_back);
            // A store agrees with a copy only by chance.
            race.same_value &= earlier.asynchronous == own.asynchronous;
            if earlier.scope.is_some() && own.scope.is_some() && target.array.volatile {
                let words = target.words(&mut self.block.words, &mut self.machine.words);
                words.raced.insert(target.place());
            }
            // The toolkit's kernels scatter the items that they drop to one spare element.
            let is_spare = launch.code.kernel.of_toolkit
                && (kind, race.reach) == (FindingKind::SharedRace, Reach::Warp)
                && race.point == target.access.point as usize;
            let looks_back = launch.code.looks_back
                && kind == FindingKind::GlobalRace
                && !earlier.writes()
                && race.block <= self.block.index
                && (race.reach == Reach::Grid || earlier.read_only);
            let is_mild = race.same_value || lockstep || is_spare || looks_back;
            let severity = if is_mild { Severity::Warning } else { Severity::Error };
            let reads = [race.point, target.access.point as usize].into_iter();
            let reads = reads.filter(|&it| {
                severity == Severity::Error
                    && !launch.code.points[it].writes()
                    && launch.code.points[it].unit == Unit::Thread
            });
            self.machine.learnt.suspects.extend(reads);

            let pair = Pair {
                points: [earlier, own],
                race,
                lockstep,
                cuda: launch.code.is_cuda(),
                shared: kind == FindingKind::SharedRace,
            };
            let sites = [earlier.site, own.site];
            let sighting =
                Sighting { severity, reach: race.reach, ..Sighting::error(kind, sites, 1) };
            let (block, thread) = (&*self.block, self.warp.thread(target.lane));
            self.machine.report(sighting, block.index, |finding: &mut Finding| {
                let byte = target.byte + race.offset;
                let threads = [(race.block, race.thread), (block.index, thread)];
                let threads = threads.map(|(block, thread)| launch.thread_id(block, thread));
                // Through another name, the same bytes have another index.
                let [there, location] = pair.points.map(|it| launch.location_at(it.array, byte));
                finding.message = if pair.either(|it| it.read_only) {
                    format!("{location} is read as read-only, and written in the same launch")
                } else if let Some(Lack::Fence(_)) = race.lack {
                    format!("no proxy fence follows the write of {location} in {space} memory")
                } else if threads[0] == threads[1] {
                    let what =
                        if pair.either(|it| it.unit == Unit::Product) { "`wgmma`" } else { "copy" };
                    format!("a thread races with its own {what} on {location} in {space} memory")
                } else {
                    format!("two threads race on {location} in {space} memory")
                };
                for ((point, thread), at) in
                    pair.points.iter().zip(threads).zip([&there, &location])
                {
                    finding.labels.push(format!("{}{thread} {} {at}", maker(point), verb(point)));
                    finding.actors.push(Actor::new(thread, Some(point.kind)));
                }
                finding.notes.extend(pair.remark().map(String::from));
                finding.notes.extend(looks_back.then(|| LOOKS_BACK.into()));
                let element = launch.code.kernel.array(own.array).element_size;
                if element > own.size as u64 && own.unit == Unit::Thread {
                    let within = location.byte as u64 % element;
                    finding
                        .notes
                        .push(format!("they meet at byte {within} of the element's {element}"));
                }
                let [one, other] = [0, 1].map(|n| (&finding.sites[n].file, finding.sites[n].line));
                finding.help.push(Help::new(Remedy::Other, pair.advice(one == other), None));
                finding.location = Some(location);
                let unordered = !pair.either(|it| it.read_only) && pair.missing().is_none();
                let barrier = block.last_barrier.filter(|_| race.reach < Reach::Grid && unordered);
                finding.last_barrier = barrier.map(|site| launch.code.source(site));
            });
        }
    }
}
