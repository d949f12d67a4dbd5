//! A cluster: blocks that are resident together, reach each other's shared memory and have a
//! barrier. A launch without clusters has one for each block.

use std::mem::swap;

use rustc_hash::FxHashMap;
use warpsafe_core::{
    Actor, FindingKind, Help, Remedy, Result,
    ir::{Phase, RANK_SHIFT, SiteId},
};

use super::{
    Block, Machine, Missing, Status, access::Target, missing::maker, phases::Phased, races::verb,
    turn::Turn, warp::Path,
};
use crate::{
    code::{Action, Pc, Step},
    findings::Sighting,
    lanes,
    launch::{Binding, Launch},
    race::{Agent, Clock, Record},
};

/// After so many turns in which every thread only waits, none ever will do more. A loop that
/// backs off looks at the time, so its state never repeats.
const PATIENCE: u32 = 4096;

/// The note on an access that may come after the end of the block whose memory it is.
pub(crate) const OUTLIVES: &str = "a block's shared memory ends when its last thread exits";

/// Whose operations an agent carries out: a thread's, an `mbarrier`'s or a warpgroup's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Copies(usize),
    BulkReads(usize),
    BulkWrites(usize),
    Barrier(usize),
    Products(usize),
}

/// What the blocks of a cluster have in common, beside their shared memory.
#[derive(Default)]
pub(super) struct Joint {
    /// The `mbarrier`s, by their first byte.
    pub(super) barriers: FxHashMap<usize, Phased>,
    agents: FxHashMap<(usize, Role), u32>,
    time: u32,
    /// By rank and address, what the fences of each tensor map have come after.
    pub(super) maps: FxHashMap<(usize, u64), Clock>,
    /// By the rank whose memory it is, the block or agent, the point and the thread: the last access.
    visits: FxHashMap<(usize, u32, usize, usize), Record>,
    /// What the arrivals at the cluster's barrier have released, and those of its last whole phase.
    arrivals: Clock,
    met: Option<Clock>,
}

impl Joint {
    /// A time for an agent that is later than all before.
    pub(super) fn tick(&mut self) -> u32 {
        self.time = self.time.saturating_add(1).min(u32::MAX - 1);
        self.time
    }
}

#[derive(Clone, Copy)]
pub(super) enum Awaited {
    /// The `mbarrier` at this byte.
    Phase(usize),
    Cluster,
    Warpgroup,
}

/// What a warp waits for.
#[derive(Default)]
pub(super) struct Waits {
    /// The lanes whose wait has failed in its last turn, and one such wait.
    pub(super) thwarted: u32,
    last: Option<(Path, Awaited)>,
    /// The lanes that have come to the cluster's barrier, and those that may pass its wait.
    arrived: u32,
    admitted: u32,
}

/// Room for one resident cluster. It serves cluster after cluster.
pub(crate) struct Cluster<'a> {
    blocks: Vec<Block<'a>>,
    /// The ranks that have not ended.
    live: u32,
    idle: u32,
}

impl<'a> Cluster<'a> {
    pub(crate) fn new(machine: &Machine<'a>) -> Result<Self> {
        let blocks = (0..machine.launch.ranks as usize).map(|rank| Block::new(machine, rank));
        Ok(Self { blocks: blocks.collect::<Result<_>>()?, live: 0, idle: 0 })
    }

    pub(crate) fn start(&mut self, launch: &Launch<'_>, index: u32) {
        for (rank, block) in (0..).zip(&mut self.blocks) {
            block.start(launch, launch.block_of(index, rank));
        }
        (self.live, self.idle) = (u32::MAX >> (32 - launch.ranks), 0);
        if launch.code.is_pipelined {
            *self.blocks[0].common.joint = Joint::default();
        }
        if launch.ranks > 1 {
            let all = Vec::from_iter(self.blocks.iter().map(|it| it.common.index));
            self.blocks.iter_mut().for_each(|it| it.common.order.peers.clone_from(&all));
        }
    }

    /// Gives what the first block holds for all to another, or takes it back.
    fn lend(&mut self, rank: usize) {
        if let Ok([one, other]) = self.blocks.get_disjoint_mut([0, rank]) {
            let (one, other) = (&mut one.common, &mut other.common);
            swap(&mut one.joint, &mut other.joint);
            swap(&mut one.shared, &mut other.shared);
            swap(&mut one.shadow, &mut other.shadow);
            swap(&mut one.words, &mut other.words);
        }
    }

    /// Gives each block a turn.
    pub(crate) fn turn(&mut self, machine: &mut Machine<'a>) -> Status {
        if !machine.launch.code.is_pipelined {
            return self.blocks[0].turn(machine);
        }
        let (changes, order, live) = (machine.changes, machine.schedule.order(), self.live);
        let mut is_stuck = true;
        for rank in (0..32).map(|n| n ^ order).filter(|rank| live >> rank & 1 != 0) {
            self.lend(rank);
            let status = self.blocks[rank].turn(machine);
            self.lend(rank);
            is_stuck &= status == Status::Stuck;
            self.live &= !(u32::from(status == Status::Done) << rank);
        }
        if self.live == 0 {
            self.check_visits(machine);
            return Status::Done;
        }
        is_stuck &= !self.pass_barrier(machine);
        let mut warps = self.blocks.iter().flat_map(|block| &block.warps);
        let only_waits = warps.all(|warp| {
            warp.ready
                .iter()
                .chain(warp.parked.iter())
                .all(|it| it.lanes & !warp.waits.thwarted == 0)
        });
        self.idle = if only_waits && changes == machine.changes { self.idle + 1 } else { 0 };
        if is_stuck || self.idle > PATIENCE { Status::Stuck } else { Status::Running }
    }

    /// Completes the cluster's barrier if all that have not exited have come, and says whether it has.
    fn pass_barrier(&mut self, machine: &mut Machine<'a>) -> bool {
        let warps = || self.blocks.iter().flat_map(|block| &block.warps);
        let is_due = warps().any(|it| it.waits.arrived != 0)
            && warps().all(|it| it.live & !it.waits.arrived == 0);
        if is_due {
            for warp in self.blocks.iter_mut().flat_map(|block| &mut block.warps) {
                warp.waits.admitted = std::mem::take(&mut warp.waits.arrived);
            }
            let joint = &mut self.blocks[0].common.joint;
            joint.met = Some(joint.arrivals.clone());
            machine.note_progress();
        }
        is_due
    }

    /// Reports the accesses of agents and of other blocks that need not come before a block's end.
    fn check_visits(&self, machine: &mut Machine<'a>) {
        let (launch, visits) = (machine.launch, &self.blocks[0].common.joint.visits);
        if machine.faulted || !launch.is_checked || visits.is_empty() {
            return;
        }
        let ends = Vec::from_iter(self.blocks.iter().map(|it| it.common.order.outlasts()));
        let mut late = Vec::from_iter(visits.iter().filter(|(key, visit)| !ends[key.0](visit)));
        late.sort_unstable_by_key(|it| it.0);
        let exit = launch.code.steps.iter().rposition(|it| matches!(it, Step::Exit));
        let exit = exit.map_or(SiteId(0), |pc| launch.code.site(pc as Pc));
        for (&(rank, ..), visit) in late {
            let (point, owner) =
                (&launch.code.points[visit.point()], self.blocks[rank].common.index);
            let threads = [(machine.principal(visit.block), visit.thread()), (owner, 0)];
            let [visitor, last] = threads.map(|(block, thread)| launch.thread_id(block, thread));
            let sighting = Sighting::error(FindingKind::SharedRace, [point.site, exit], 1);
            machine.report(sighting, owner, |finding| {
                let (name, missing) = (&launch.code.kernel.array(point.array).name, Missing::after(point));
                finding.message = format!("a block may exit while its `{name}` is still in use");
                finding.labels = vec![
                    format!("{}{visitor} {} `{name}`", maker(point), verb(point)),
                    format!("{last} and the rest of its block exit without waiting for that"),
                ];
                finding.actors = vec![Actor::new(visitor, Some(point.kind)), Actor::new(last, None)];
                finding.notes.extend([OUTLIVES].into_iter().chain(missing.map(Missing::note)).map(String::from));
                let advice = match missing {
                    Some(_) => "one of the block's threads has to wait for the operation before it exits",
                    None => "end the kernel with a `cluster.sync()`, or wait for the other block's arrival",
                };
                finding.help.push(Help::new(Remedy::Other, advice, None));
            });
        }
    }

    /// For each warp that is still going: its block, a thread, the loop that this is in, and what it
    /// waits for if that is known.
    pub(super) fn loopers(&self) -> impl Iterator<Item = (u32, usize, Pc, Option<String>)> {
        let warps = self
            .blocks
            .iter()
            .flat_map(|block| block.warps.iter().map(|warp| (block.common.index, warp)));
        warps.filter(|it| it.1.can_run()).filter_map(|(block, warp)| {
            let wait = warp.waits.last.filter(|_| warp.waits.thwarted != 0);
            let path = wait
                .map(|it| it.0)
                .or(warp.last_loop)
                .or(warp.parked.earliest())
                .or(warp.ready.earliest())?;
            let awaited = wait.and_then(|it| match it.1 {
                Awaited::Phase(byte) => {
                    self.blocks[0].common.joint.barriers.get(&byte).map(Phased::describe)
                }
                Awaited::Cluster => Some("waits for the rest of its cluster to arrive".into()),
                Awaited::Warpgroup => Some("waits for the rest of its warpgroup to commit".into()),
            });
            Some((block, warp.thread(lanes::first(path.lanes)), path.pc, awaited))
        })
    }
}

impl Turn<'_, '_> {
    /// The id of one of the block's agents.
    pub(super) fn agent(&mut self, role: Role) -> u32 {
        let (block, all) = (&mut *self.block, &mut self.machine.agents);
        *block.joint.agents.entry((block.rank, role)).or_insert_with(|| {
            all.push(block.index);
            Agent::FIRST | (all.len() as u32 - 1)
        })
    }

    /// The same if it has had any work.
    pub(super) fn known_agent(&self, role: Role) -> Option<u32> {
        self.block.joint.agents.get(&(self.block.rank, role)).copied()
    }

    /// Some lanes learn that an agent has done all that is before its time.
    pub(super) fn await_agent(&mut self, active: u32, agent: Agent) {
        let mut done = Clock::default();
        done.complete(agent);
        self.block.order.learn((self.warp.index, active), &done, true);
    }

    /// Notes that some lanes have found a wait not over.
    pub(super) fn thwart(&mut self, here: Path, awaited: Awaited) {
        self.warp.waits.thwarted |= here.lanes;
        self.warp.waits.last = Some((here, awaited));
    }

    /// Has some lanes take their step again in the warp's next turn.
    pub(super) fn retry(&mut self, here: Path, awaited: Awaited) {
        if self.machine.faulted {
            return self.give_up(here.lanes);
        }
        self.thwart(here, awaited);
        self.warp.parked.add(here);
    }

    /// The block whose memory an offset from an array means, and the offset in that.
    pub(super) fn rank_of(&self, array: &Binding, offset: u64) -> (usize, u64) {
        let above = offset.wrapping_add(1 << (RANK_SHIFT - 1)) >> RANK_SHIFT;
        match array.pitch != 0
            && self.launch.ranks > 1
            && (1..=self.launch.ranks.into()).contains(&above)
        {
            true => (above as usize - 1, offset.wrapping_sub(above << RANK_SHIFT)),
            false => (self.block.rank, offset),
        }
    }

    /// Notes an access that the block of some rank has to outlast, and says whether it may be made.
    pub(super) fn visit(
        &mut self,
        Target { access, point, lane, .. }: Target<'_>,
        rank: usize,
        pc: Pc,
    ) -> bool {
        let (thread, block) = (self.warp.thread(lane), &mut *self.block);
        let (here, is_remote) = (Path { pc, lanes: 1 << lane }, rank != block.rank);
        if is_remote
            && block.joint.met.is_none()
            && !block.order.has_heard_of(thread, block.order.peers[rank])
        {
            let message = format!(
                "block {rank} of the cluster need not have started: a `cluster.sync()` has to come before any use of its shared memory"
            );
            self.misuse(message, here);
            return false;
        }
        let is_private = matches!(
            access.action,
            Action::Phase(Phase::Init | Phase::Invalidate { .. } | Phase::Test { .. }, ..)
        );
        if is_remote && is_private {
            self.misuse("only its own block can make, wait for or end an `mbarrier`".into(), here);
            return false;
        } else if !point.is_unheard {
            let record = block.order.record(access.point, thread);
            block.joint.visits.insert((rank, record.block, record.point(), thread), record);
        }
        true
    }

    pub(super) fn arrive_in_cluster(&mut self, releases: bool, here: Path) -> u32 {
        if here.lanes & (self.warp.waits.arrived | self.warp.waits.admitted) != 0 {
            self.misuse(
                "a thread arrives at its cluster's barrier twice, with no wait between".into(),
                here,
            );
            return 0;
        }
        self.warp.waits.arrived |= here.lanes;
        for lane in lanes::each(here.lanes) {
            let released = self.block.order.offer_peers(self.warp.thread(lane), releases, true);
            self.block.joint.arrivals.join(&released);
        }
        here.lanes
    }

    pub(super) fn wait_in_cluster(&mut self, here: Path) -> u32 {
        let passing = here.lanes & self.warp.waits.admitted;
        self.warp.waits.admitted &= !passing;
        if let Some(met) = &self.block.joint.met {
            self.block.order.learn((self.warp.index, passing), met, true);
        }
        if passing != here.lanes {
            self.retry(Path { lanes: here.lanes & !passing, ..here }, Awaited::Cluster);
        }
        passing
    }
}
