//! Random kernels of accesses and barriers, judged by a detector that forgets nothing.
//!
//! A kernel full of races would hide a missed one. So each is built free of races, but for at most
//! one step.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use warpsafe_core::FindingKind::{GlobalRace, SharedRace};
use warpsafe_core::ir::{BinaryOp::*, Comparison::*, *};
use warpsafe_simulator::Simulator;

use crate::build::*;

const THREADS: u32 = 80;
const BLOCKS: u32 = 3;
const ALL: usize = (THREADS * BLOCKS) as usize;
/// The bytes of one block's part of memory.
const PART: u32 = 2048;
/// The pages of shadow memory that each thread opens in order to have the earlier ones packed.
const PAGES: u32 = 9;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    Atomic(Scope),
}

/// One line of source. Steps may share it, as the turns of a loop do.
#[derive(Clone, Copy)]
struct Line {
    number: u32,
    kind: Kind,
    size: u32,
}

/// Full vector clocks, and for each byte every access with its thread and time.
struct Reference {
    clocks: Vec<[u32; ALL]>,
    bytes: Vec<Vec<(usize, u32, Line)>>,
}

impl Reference {
    fn barrier(&mut self, threads: impl Iterator<Item = u32> + Clone) {
        let mut all = [0; ALL];
        for thread in threads.clone().map(|thread| thread as usize) {
            self.clocks[thread][thread] += 1;
            all.iter_mut().zip(&self.clocks[thread]).for_each(|(all, own)| *all = *own.max(all));
        }
        threads.for_each(|thread| self.clocks[thread as usize] = all);
    }

    fn access(&mut self, byte: usize, thread: usize, own: Line, races: &mut BTreeSet<[u32; 2]>) {
        let (clock, history) = (&self.clocks[thread], &mut self.bytes[byte]);
        for &(other, time, earlier) in history.iter() {
            let neighbours = other as u32 / THREADS == thread as u32 / THREADS;
            let harmless = match (earlier.kind, own.kind) {
                (Kind::Read, Kind::Read) => true,
                (Kind::Atomic(a), Kind::Atomic(b)) => {
                    earlier.size == own.size && (neighbours || a.min(b) > Scope::Block)
                }
                _ => false,
            };
            if other != thread && !harmless && time >= clock[other] {
                races.insert([earlier.number.min(own.number), earlier.number.max(own.number)]);
            }
        }
        history.push((thread, clock[thread], own));
    }
}

struct Case {
    k: Build,
    random: SmallRng,
    reference: Reference,
    array: ArrayId,
    shared: bool,
    /// Whether each block has a part of its own.
    divided: bool,
    /// Whether a few threads go for the same few bytes, so that a race can hang on one record.
    focused: bool,
    races: BTreeSet<[u32; 2]>,
}

impl Case {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn warp_barrier(&mut self) {
        let any = self.random.random();
        let mask = self.pick(&[FULL, FULL, 0xffff, 0x5555_5555, 0xff00_00ff, 0x0ff0, 3, 6, any]);
        let shifted = self.k.op(Shr, n(mask), self.k.thread);
        let member = self.k.op(And, shifted, n(1));
        self.k.when(member, Eq, 1, |k| _ = k.emit(Op::WarpBarrier { mask: n(mask) }));
        for (block, warp) in (0..BLOCKS).flat_map(|b| [0, 32, 64].map(|warp| (b, warp))) {
            let members = (warp..THREADS.min(warp + 32)).filter(|t| mask >> (t % 32) & 1 != 0);
            self.reference.barrier(members.map(|thread| block * THREADS + thread));
        }
    }

    /// Adds a step of some threads of some blocks, unless it races and may not.
    fn access(&mut self, line: Line, may_race: bool) {
        let (first, count) = match self.focused {
            true => (self.pick(&[0, 1, 32, 33]), self.pick(&[1, 1, 1, 2])),
            false => (self.pick(&[0, 0, 0, 1, 2, 31, 32, 64]), self.pick(&[1, 2, 16, 40, THREADS])),
        };
        let threads = first..THREADS.min(first + count);
        let first = if self.focused && self.divided { 0 } else { self.pick(&[0, 0, 1, 2]) };
        let blocks = first..BLOCKS.min(first + self.pick(&[1, BLOCKS]));
        let (flip, shift) = (self.pick(&[0, 0, 1, 2, 8, 32]), self.pick(&[0, 0, 0, 1, 5, 7]));
        let (shift, spacing) = if self.focused { (7, 1) } else { (shift, self.pick(&[1, 4, 16])) };
        let stride = line.size.max(spacing);
        let offset = self.random.random_range(0..stride / line.size) * line.size;
        let part = if self.divided { PART } else { 0 };

        let (mut races, mut touched) = (BTreeSet::new(), Vec::new());
        for (block, thread) in blocks.clone().flat_map(|b| threads.clone().map(move |t| (b, t))) {
            let start = block * part + ((thread ^ flip) >> shift) * stride + offset;
            for byte in (start..start + line.size).map(|byte| byte as usize) {
                self.reference.access(byte, (block * THREADS + thread) as usize, line, &mut races);
                touched.push(byte);
            }
        }
        if !races.is_empty() && !may_race {
            return touched.into_iter().for_each(|byte| _ = self.reference.bytes[byte].pop());
        }
        self.races.extend(races);

        let (k, array, part) = (&mut self.k, self.array, if self.shared { 0 } else { part });
        let block = k.op(Sub, k.block, n(blocks.start));
        let thread = k.op(Sub, k.thread, n(threads.start));
        k.when(block, Lt, blocks.len() as u32, |k| {
            k.when(thread, Lt, threads.len() as u32, |k| {
                let flipped = k.op(Xor, k.thread, n(flip));
                let element = k.op(Shr, flipped, n(shift));
                let (within, start) = (k.op(Mul, element, n(stride)), k.op(Mul, k.block, n(part)));
                let index = k.op(Add, start, within);
                emit(k, line, Address { array, index, stride: 1, offset: offset.into() });
            });
        });
    }
}

fn emit(k: &mut Build, line: Line, at: Address) {
    let ty = [Type::U8, Type::U16, Type::U32, Type::U64, Type::U32][line.size.ilog2() as usize];
    let numbers = 0..line.size / ty.size();
    let (value, mut loaded) = (Operand::constant(ty, 1), Vec::new());
    match line.kind {
        Kind::Read => {
            loaded.extend(numbers.map(|_| k.variable(value).reg().unwrap()));
            k.emit(Op::Load { dsts: loaded[..].into(), at });
        }
        Kind::Write => _ = k.emit(Op::Store { at, values: numbers.map(|_| value).collect() }),
        Kind::Atomic(scope) => {
            let (op, order) = (AtomicOp::Add, MemoryOrder::Relaxed);
            k.value(ty, |dst| Op::AtomicUpdate { dst, op, at, value, order, scope });
        }
    }
    let sites = &mut k.kernel.sites;
    let site = sites.iter().position(|site| site.line == line.number).unwrap_or_else(|| {
        sites.push(Site { line: line.number, ..sites[0].clone() });
        sites.len() - 1
    });
    k.kernel.blocks.last_mut().unwrap().insts.last_mut().unwrap().site = SiteId(site as u32);
    loaded.into_iter().for_each(|register| k.keep(register.into()));
}

/// Says whether the kernel races, having checked that the simulator finds just its pairs of lines.
fn compare(seed: u64) -> bool {
    let (mut random, mut k) = (SmallRng::seed_from_u64(seed), Build::new(THREADS));
    let shared = random.random_ratio(1, 3);
    let (divided, focused) = (shared || random.random(), random.random());
    let (global, scratch, tile) = (k.global(), k.global(), k.shared((PART / 4).into()));
    let bytes = vec![Vec::new(); (PART * BLOCKS) as usize];
    let reference = Reference { clocks: vec![[0; ALL]; ALL], bytes };
    let array = if shared { tile } else { global };
    let mut case =
        Case { k, random, reference, array, shared, divided, focused, races: BTreeSet::new() };
    if case.random.random() {
        // A fence and an atomic that orders nothing, so that threads have clocks.
        let unused = case.k.shared(1);
        case.k.emit(Op::AtomicStore {
            at: at(unused, n(0)),
            value: n(1),
            order: MemoryOrder::Relaxed,
            scope: Scope::Block,
        });
        case.k.fence(Scope::Device);
    }
    let (atomics, crowded) = (case.random.random_ratio(1, 3), case.random.random_ratio(1, 4));
    let sizes = case.pick(&[&[4][..], &[4, 8, 16], &[1, 2, 4, 8, 16]]);
    let lines: Vec<Line> = (1000..case.pick(&[1002, 1003, 1006]))
        .map(|number| {
            let atomic = Kind::Atomic(case.pick(&[Scope::Block, Scope::Device]));
            let kind =
                case.pick(&[Kind::Read, Kind::Write, if atomics { atomic } else { Kind::Read }]);
            let kind = if number == 1000 { Kind::Write } else { kind };
            Line { number, kind, size: case.pick(sizes).min(if kind == atomic { 8 } else { 16 }) }
        })
        .collect();
    let careless = case.random.random_range(0..80);
    for step in 0..50 {
        match case.random.random_range(0..if focused { 8 } else { 12 }) {
            0 => {
                case.k.emit(Op::BlockBarrier);
                (0..BLOCKS).for_each(|b| case.reference.barrier(b * THREADS..(b + 1) * THREADS));
            }
            1 | 2 => case.warp_barrier(),
            3 if crowded => {
                let (index, k) = (case.k.index(), &mut case.k);
                for page in 0..PAGES {
                    let (stride, offset) = (u64::from(PAGES) * 128, i64::from(page) * 128);
                    let at = Address { array: scratch, index, stride, offset };
                    let kind = if divided { Kind::Write } else { Kind::Atomic(Scope::Device) };
                    emit(k, Line { number: 2000, kind, size: 4 }, at);
                }
            }
            _ => {
                let line = case.pick(&lines);
                case.access(line, step >= careless && case.races.is_empty());
            }
        }
    }

    // Races that are allowed stay apart, each with its pair of lines.
    let rules =
        lines.iter().flat_map(|line| [SharedRace, GlobalRace].map(|kind| (kind, line.number)));
    let simulator = rules.fold(Simulator::default(), |it, (kind, line)| {
        it.allow(kind, "test", line, "test").unwrap()
    });
    let buffers =
        [PART * BLOCKS / 4, ALL as u32 * PAGES * 32].map(|len| allocate(&simulator, len as usize));
    for buffer in buffers {
        // SAFETY: the region is live.
        unsafe { warpsafe_core::Backend::fill(&simulator, buffer, 0) }.unwrap();
    }
    case.k.launch(&simulator, BLOCKS, &buffers).clean();
    let found: BTreeSet<_> = simulator
        .take_allowed()
        .iter()
        .flat_map(|report| report.findings())
        .map(|race| [race.sites[0].line, race.sites[1].line])
        .map(|[a, b]| [a.min(b), a.max(b)])
        .collect();
    assert_eq!(found, case.races, "seed {seed}");
    !found.is_empty()
}

#[test]
fn agrees_with_full_vector_clocks() {
    let count = crate::programs(1000);
    let racy = (0..count).filter(|&seed| compare(seed)).count() as u64;
    println!("{count} kernels with barriers: {racy} racy, {} clean", count - racy);
    assert!((count / 4..=count * 3 / 4).contains(&racy));
}

/// Too rare for the random kernels: it takes three warps, and a history that has spilled.
#[test]
fn a_read_from_before_a_barrier_cannot_stand_for_one_after_it() {
    let mut k = Build::new(96);
    let data = k.global();
    k.when(k.thread, Eq, 0, |k| _ = k.store(data, n(0), n(1)));
    for readers in [[0, 32], [32, 64]] {
        k.emit(Op::BlockBarrier);
        for reader in readers {
            k.when(k.thread, Eq, reader, |k| k.read(data, n(0)));
        }
    }
    // Gives way, so that the last warp reads first.
    let turns = k.variable(n(0));
    k.repeat(|k| {
        k.emit(Op::Sleep { nanoseconds: 1 });
        k.assign(turns, Add, n(1));
        k.is(turns, Lt, n(2))
    });
    k.when(k.thread, Eq, 32, |k| _ = k.store(data, n(0), n(2)));
    assert_eq!(k.run(1, &[&[0]]).kinds(), [warpsafe_core::FindingKind::GlobalRace]);
}
