//! The places where a user could write a barrier between two accesses.

use warpsafe_core::{
    Finding, Help, Placement, Remedy, SourceSite,
    ir::{Block, BlockId, Foreign, Inst, Kernel, Language, Op, Operand, SiteId, Terminator, Type},
};

use super::{
    layout::{Event, Gap, Layout},
    name_line, verdict,
};

/// How many places are tried on either side of an access.
const PLACES: usize = 4;

/// Few statements have this many reads.
const LONG_STATEMENT: usize = 16;

/// One new line of source.
#[derive(Clone, Copy)]
pub(super) struct Barrier {
    placement: Placement,
    site: SiteId,
    warp: bool,
}

/// Sets of barriers that may remove a race within one block, likeliest first.
pub(super) fn within_block(
    layout: &Layout<'_>,
    race: &Finding,
    one_warp: bool,
) -> Vec<Vec<Barrier>> {
    let mut copies: Vec<_> = race.sites.iter().map(|site| layout.accesses(site)).collect();
    copies.sort_by_key(|copies| copies.first().map(|event| event.gap));
    let [earlier, later] = &copies[..] else { return Vec::new() };
    let (Some(&first), Some(&second)) = (earlier.first(), later.first()) else { return Vec::new() };
    let unrolled_together = earlier.last().is_some_and(|last| last.gap >= second.gap);

    let between = between(layout, [first, second], !unrolled_together);

    // In a loop, the second access also comes before the first of the next turn.
    let loops = layout.loops.iter().filter(|it| it.holds(first.gap) && it.holds(second.gap));
    let mut again: Vec<_> = loops.map(|it| Barrier::new(Placement::EndOfLoop, it.site)).collect();
    if unrolled_together || !again.is_empty() {
        let around = layout.surroundings(first);
        let nearest = &around[around.len().saturating_sub(PLACES - 1)..];
        let sites = lines(layout, nearest, [first, second]);
        again.extend(sites.into_iter().map(|site| Barrier::new(Placement::BeforeLine, site)));
    }
    again.truncate(PLACES);

    let mut sets = combinations(&between, &again);
    if one_warp {
        let narrow =
            |set: &Vec<Barrier>| set.iter().map(|&b| Barrier { warp: true, ..b }).collect();
        sets.extend(sets.iter().map(narrow).collect::<Vec<_>>());
    }
    sets
}

/// Sets of barriers that may remove a race between blocks, where one thread of a block releases or
/// acquires for all of them.
pub(super) fn around_atomics(layout: &Layout<'_>, race: &Finding) -> Vec<Vec<Barrier>> {
    let [earlier, later] = [0, 1].map(|n| layout.accesses(&race.sites[n]));
    let release = earlier.last().and_then(|&access| {
        Some([access, layout.atomics(Op::writes_memory).find(|it| it.gap > access.gap)?])
    });
    let acquire = later.first().and_then(|&access| {
        Some([layout.atomics(Op::reads_memory).rfind(|it| it.gap < access.gap)?, access])
    });
    let [before, after] =
        [release, acquire].map(|pair| pair.map_or(Vec::new(), |pair| between(layout, pair, true)));
    combinations(&before, &after)
}

/// Each barrier alone, and then the likeliest of one list with those of the other.
fn combinations(one: &[Barrier], other: &[Barrier]) -> Vec<Vec<Barrier>> {
    let pairs = one.iter().take(2).flat_map(|&a| other.iter().take(2).map(move |&b| vec![a, b]));
    one.iter().chain(other).map(|&barrier| vec![barrier]).chain(pairs).collect()
}

/// The barriers after one event and before another, as far out as they can stand, since there
/// they run least often. If `hoist`, that may be outside an unrolled loop.
fn between(layout: &Layout<'_>, [first, second]: [Event; 2], hoist: bool) -> Vec<Barrier> {
    let mut around = layout.surroundings(second);
    around.retain(|event| event.gap > first.gap);
    let holds_first = |site| {
        let caller = layout.site(site).caller;
        (layout.chain(first.site))
            .any(|own| layout.same_line(own, site) && layout.site(own).caller == caller)
    };
    let mut barriers = Vec::new();
    for site in lines(layout, &around, [first, second]).into_iter().filter(|&s| !holds_first(s)) {
        if hoist && is_unrolled(layout, site) {
            barriers.push(Barrier::new(Placement::BeforeUnrolledLoop, site));
        }
        barriers.push(Barrier::new(Placement::BeforeLine, site));
    }
    barriers.truncate(PLACES);
    barriers
}

/// Whether a line has several copies, though its function has just one call.
fn is_unrolled(layout: &Layout<'_>, site: SiteId) -> bool {
    let mut sites = (0..layout.kernel.sites.len() as u32).map(SiteId);
    layout.starts_of_line(site).len() > 1
        && !sites.any(|id| {
            layout.same_line(id, site) && layout.site(id).caller != layout.site(site).caller
        })
}

/// The distinct lines of some events. Those in the function where the `accesses` part ways come
/// first, since a barrier deeper down would also run for callers that need none.
fn lines(layout: &Layout<'_>, events: &[Event], accesses: [Event; 2]) -> Vec<SiteId> {
    let calls = accesses.map(|access| layout.chain(access.site).skip(1).collect::<Vec<_>>());
    let common = calls[0].iter().filter(|call| calls[1].contains(call)).count();
    let mut sites: Vec<_> = events.iter().flat_map(|event| layout.chain(event.site)).collect();
    sites.sort_by_key(|&site| (layout.chain(site).count() - 1).abs_diff(common));
    let mut lines: Vec<SiteId> = Vec::new();
    for site in sites {
        if !lines.iter().any(|&known| layout.same_line(known, site)) {
            lines.push(site);
        }
    }
    lines
}

impl Barrier {
    fn new(placement: Placement, site: SiteId) -> Self {
        Self { placement, site, warp: false }
    }

    fn gaps(self, layout: &Layout<'_>) -> Vec<Gap> {
        match self.placement {
            Placement::EndOfLoop => layout.ends_of_loop(self.site),
            Placement::BeforeUnrolledLoop => {
                layout.starts_of_line(self.site).into_iter().take(1).collect()
            }
            _ => layout.starts_of_line(self.site),
        }
    }

    fn inst(self) -> Inst {
        let mask = Operand::constant(Type::U32, u32::MAX.into());
        let op = if self.warp { Op::WarpBarrier { mask } } else { Op::BlockBarrier };
        Inst { op, site: self.site }
    }

    /// One of the copies of a barrier in the arms of a branch, which meet each other.
    fn arm(self) -> Inst {
        let number = Operand::constant(Type::U32, 15);
        let loose =
            Foreign::Barrier { number, threads: None, aligned: false, waits: true, count: None };
        if self.warp { self.inst() } else { Inst { op: loose.into(), site: self.site } }
    }

    pub(super) fn insert(layout: &Layout<'_>, barriers: &[Self]) -> Kernel {
        let (mut kernel, mut gaps) = (layout.kernel.clone(), Vec::new());
        for barrier in barriers {
            let mut starts = barrier.gaps(layout);
            let joins = starts.iter().filter(|_| barrier.placement == Placement::BeforeLine);
            let mut joins: Vec<_> =
                joins.filter_map(|&start| layout.join_after(start, barrier.site)).collect();
            joins.dedup();
            for join in joins {
                starts.retain(|start| start.block != join);
                for (from, gap) in layout.ways_into(join, barrier.site) {
                    starts.retain(|&start| Some(start) != gap);
                    match gap {
                        Some(gap) => gaps.push((gap, barrier.arm())),
                        None => insert_on_edge(&mut kernel.blocks, [from, join], barrier.arm()),
                    }
                }
            }
            gaps.extend(starts.into_iter().map(|gap| (gap, barrier.inst())));
        }
        gaps.sort_by_key(|&(gap, _)| gap);
        // From the end, so that the gaps still to be filled stay where they are.
        for (gap, inst) in gaps.into_iter().rev() {
            match gap.before {
                Some(position) => kernel.blocks[gap.block].insts.insert(position, inst),
                None => insert_before_loop(&mut kernel.blocks, gap.block, inst),
            }
        }
        kernel
    }

    pub(super) fn help(layout: &Layout<'_>, barriers: &[Self], race: &Finding) -> Vec<Help> {
        let help = barriers.iter().enumerate().map(|(n, &Self { placement, site, warp })| {
            // The turns of a loop that only reads cannot be told from one long statement.
            let is_cuda = layout.kernel.language == Language::Cuda;
            let maybe_unrolled = is_cuda
                && layout.reads_on_line(site) >= LONG_STATEMENT
                && layout.starts_of_line(site).len() == 1;
            // All of a call of the toolkit's has one site, and so may look like copies of a line.
            let is_call = is_cuda && layout.is_collective_call(site);
            let site = SourceSite::resolve(&layout.kernel.sites, site);
            let (call, remedy) = match warp {
                true => (layout.kernel.language.warp_barrier(), Remedy::WarpBarrier(placement)),
                false => (layout.kernel.language.block_barrier(), Remedy::BlockBarrier(placement)),
            };
            let place = match placement {
                Placement::EndOfLoop => "at the end of the loop on",
                Placement::BeforeUnrolledLoop if is_call => "before",
                Placement::BeforeUnrolledLoop => "before the unrolled loop around",
                _ if maybe_unrolled => "before the statement or the unrolled loop that holds",
                _ => "before",
            };
            let (line, verdict) = (name_line(&site, race), verdict(n, barriers.len()));
            Help::new(remedy, format!("a `{call}` {place} {line} {verdict}"), Some(site))
        });
        help.collect()
    }
}

/// Gives `inst` a last block of its own, which threads pass when a branch takes them to a block.
fn insert_on_edge(blocks: &mut Vec<Block>, [from, to]: [usize; 2], inst: Inst) {
    let (to, new) = (BlockId(to as u32), BlockId(blocks.len() as u32));
    blocks[from].terminator.retarget(|old| if old == to { new } else { old });
    blocks.push(Block { site: inst.site, insts: vec![inst], terminator: Terminator::Jump(to) });
}

/// Gives `inst` a block of its own, which threads pass on their way into a loop but not round it.
fn insert_before_loop(blocks: &mut Vec<Block>, header: usize, inst: Inst) {
    for (id, block) in blocks.iter_mut().enumerate() {
        let moves = |to: usize| to > header || to == header && id >= header;
        block.terminator.retarget(|to| BlockId(to.0 + u32::from(moves(to.0 as usize))));
    }
    let terminator = Terminator::Jump(BlockId(header as u32 + 1));
    blocks.insert(header, Block { site: inst.site, insts: vec![inst], terminator });
}
