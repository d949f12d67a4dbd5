//! Random kernels of accesses and barriers, judged by a detector that forgets nothing.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe_core::ir::{BinaryOp::*, Comparison::*, *};

use crate::build::*;

const CASES: usize = 500;
const THREADS: u32 = 80;
const BLOCKS: u32 = 3;
const ALL: usize = (THREADS * BLOCKS) as usize;
const CELLS: u32 = 256;

/// Full vector clocks, and a list of every access with its thread, time, site and whether it writes.
struct Reference {
    clocks: Vec<[u32; ALL]>,
    accesses: Vec<Vec<(usize, u32, u32, bool)>>,
    races: BTreeSet<[u32; 2]>,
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

    fn access(&mut self, cell: u32, thread: usize, site: u32, writes: bool) {
        let (clock, history) = (&self.clocks[thread], &mut self.accesses[cell as usize]);
        for &(other, time, earlier, wrote) in history.iter() {
            if other != thread && (writes || wrote) && time >= clock[other] {
                self.races.insert([earlier, site]);
            }
        }
        history.push((thread, clock[thread], site, writes));
    }
}

/// Gives the pairs of sites that race, having checked that the simulator finds just these.
fn compare(mut below: impl FnMut(u32) -> u32) -> BTreeSet<[u32; 2]> {
    let mut k = Build::new(THREADS);
    let shared = below(2) == 0;
    let (global, tile, index) = (k.global(), k.shared(CELLS.into()), k.index());
    let accesses = vec![Vec::new(); (CELLS * BLOCKS) as usize];
    let mut reference = Reference { clocks: vec![[0; ALL]; ALL], accesses, races: BTreeSet::new() };
    let block_cells = if shared || below(2) == 0 { CELLS } else { 0 };
    if below(2) == 0 {
        // A fence and an atomic that orders nothing, so that threads have clocks.
        let unused = k.shared(1);
        k.atomic(AtomicOp::Add, at(unused, n(0)), n(1));
        k.fence(Scope::Device);
    }
    for site in 1000..1010 {
        match below(6) {
            0 => {
                k.emit(Op::BlockBarrier);
                (0..BLOCKS).for_each(|b| reference.barrier(b * THREADS..(b + 1) * THREADS));
            }
            1 | 2 => {
                let mask =
                    [FULL, FULL, 0xffff, 0x5555_5555, 0xff00_00ff, 0x0ff0][below(6) as usize];
                let shifted = k.op(Shr, n(mask), k.thread);
                let member = k.op(And, shifted, n(1));
                k.when(member, Eq, 1, |k| _ = k.emit(Op::WarpBarrier { mask: n(mask) }));
                for (block, warp) in (0..BLOCKS).flat_map(|b| [0, 32, 64].map(|warp| (b, warp))) {
                    let members =
                        (warp..THREADS.min(warp + 32)).filter(|t| mask >> (t % 32) & 1 != 0);
                    reference.barrier(members.map(|thread| block * THREADS + thread));
                }
            }
            action => {
                let (writes, users) = (action == 3, [1, 2, 16, 40, THREADS][below(5) as usize]);
                let flip = [0, 0, 1, 2, 8, 32][below(6) as usize];
                let shift =
                    if writes && below(8) != 0 { 0 } else { [0, 0, 1, 5, 7][below(5) as usize] };
                k.when(k.thread, Lt, users, |k| {
                    let flipped = k.op(Xor, k.thread, n(flip));
                    let cell = k.op(Shr, flipped, n(shift));
                    let start = k.op(Mul, k.block, n(if shared { 0 } else { block_cells }));
                    let (array, cell) =
                        (if shared { tile } else { global }, k.op(Add, start, cell));
                    match writes {
                        true => _ = k.store(array, cell, index),
                        false => _ = k.load(array, cell),
                    }
                    let own = Site { line: site, ..k.kernel.sites[0].clone() };
                    k.kernel.sites.push(own);
                    let access = k.kernel.blocks.last_mut().unwrap().insts.last_mut().unwrap();
                    access.site = SiteId(k.kernel.sites.len() as u32 - 1);
                });
                for (block, thread) in (0..BLOCKS).flat_map(|b| (0..users).map(move |t| (b, t))) {
                    let cell = block * block_cells + ((thread ^ flip) >> shift);
                    reference.access(cell, (block * THREADS + thread) as usize, site, writes);
                }
            }
        }
    }
    let ran = k.run(BLOCKS, &[&[0; (CELLS * BLOCKS) as usize]]);
    let found: BTreeSet<_> = (ran.report.findings().iter())
        .map(|race| [race.sites[0].line, race.sites[1].line])
        .map(|[a, b]| [a.min(b), a.max(b)])
        .collect();
    assert_eq!(found, reference.races);
    found
}

#[test]
fn agrees_with_full_vector_clocks() {
    let mut random = SmallRng::seed_from_u64(1);
    let racy = (0..CASES).filter(|_| !compare(|bound| random.random_range(0..bound)).is_empty());
    assert!((CASES / 10..CASES * 9 / 10).contains(&racy.count()));
}
