//! The collectives of a warp and of a block, in blocks of every kind of size.

use warpsafe::{FindingKind, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
    inputs::random,
    operators::{Interval, join},
};
use crate::Subject;

const BLOCKS: usize = 2;
/// A collective is called this often in a loop, and then twice more.
const TURNS: usize = 3;
const CALLS: usize = TURNS + 2;

/// The number of a block's first thread in a call. No two calls share a number.
#[device_fn]
fn base(call: usize, block: usize) -> u32 {
    (1 + (call * BLOCKS + block) * 1024) as u32
}

/// Stores what `collective` gives for this thread's number, in each call.
#[device_fn]
fn repeat(t: Thread, turns: usize, out: &mut [Interval], collective: impl Fn(u32) -> Interval) {
    let mut call = |call: usize| {
        let at = (call * BLOCKS + t.block_index()) * t.block_size() + t.index();
        out[at] = collective(base(call, t.block_index()) + t.index() as u32);
    };
    for turn in 0..turns {
        call(turn);
    }
    call(turns);
    call(turns + 1);
}

#[kernel]
fn of_blocks(t: Thread, turns: usize, out: &mut [Interval]) {
    let (len, place) = (out.len() / 4, t.index() as u32);
    repeat(t, turns, &mut out[..len], |i| block::reduce(t, (i, i + 1), join));
    repeat(t, turns, &mut out[len..], |i| block::inclusive_scan(t, (i, i + 1), join));
    repeat(t, turns, &mut out[2 * len..], |i| {
        block::exclusive_scan(t, (i, i + 1), (0, i - place), join)
    });
    repeat(t, turns, &mut out[3 * len..], |i| (i, block::sum(t, i)));
}

#[kernel]
fn of_warps(t: Thread, turns: usize, out: &mut [Interval]) {
    let t = t.any_warp_size();
    let (len, place) = (out.len() / 4, t.lane() as u32);
    repeat(t, turns, &mut out[..len], |i| warp::reduce(t, (i, i + 1), join));
    repeat(t, turns, &mut out[len..], |i| warp::inclusive_scan(t, (i, i + 1), join));
    repeat(t, turns, &mut out[2 * len..], |i| {
        warp::exclusive_scan(t, (i, i + 1), (0, i - place), join)
    });
    repeat(t, turns, &mut out[3 * len..], |i| (i, warp::sum(t, i)));
}

/// What those kernels write, where each `group` of consecutive threads works together.
fn expected(threads: u32, group: u32) -> Vec<Interval> {
    let mut results = [const { Vec::new() }; 4];
    for base in (0..CALLS).flat_map(|call| (0..BLOCKS).map(move |block| base(call, block))) {
        for thread in 0..threads {
            let (i, first) = (base + thread, base + thread / group * group);
            let end = (first + group).min(base + threads);
            let own = [(first, end), (first, i + 1), (0, i), (i, (first..end).sum())];
            results.iter_mut().zip(own).for_each(|(results, result)| results.push(result));
        }
    }
    results.concat()
}

const SHAPES: [(usize, usize); 8] =
    [(1, 1), (5, 1), (32, 1), (33, 1), (100, 1), (1024, 1), (16, 16), (7, 9)];

fn block_collectives<B: Backend>(subject: &Subject<B>) -> Result<()> {
    // Each call has shared memory for each warp.
    for (x, y) in SHAPES.into_iter().filter(|(x, y)| x * y <= 128 * subject.lanes()) {
        let expected = expected((x * y) as u32, 1024);
        let mut out = subject.scratch(expected.len())?;
        of_blocks(TURNS, &mut out).launch(subject, Grid::new(BLOCKS, (x, y)))?;
        assert_same(&out.to_vec()?, &expected, &format!("the output of {x} × {y} threads"));
    }
    Ok(())
}

fn warp_collectives<B: Backend>(subject: &Subject<B>) -> Result<()> {
    for (x, y) in SHAPES {
        let expected = expected((x * y) as u32, subject.lanes() as u32);
        let mut out = subject.scratch(expected.len())?;
        of_warps(TURNS, &mut out).launch(subject, Grid::new(BLOCKS, (x, y)))?;
        assert_same(&out.to_vec()?, &expected, &format!("the output of {x} × {y} threads"));
    }
    Ok(())
}

/// Each backend has its own way to the same tree, and the CPU's arrays count towards no limit.
fn float_sums_are_pairwise_and_need_little_shared_memory<B: Backend>(
    subject: &Subject<B>,
) -> Result<()> {
    #[kernel]
    fn sums(t: Thread, values: &mut [(f32, f32)]) {
        let t = t.any_warp_size();
        let own = values[t.index()].0;
        values[t.index()] = (block::sum(t, own), warp::sum(t, own));
    }
    fn pairwise(values: &[(f32, f32)]) -> f32 {
        let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
        if left.is_empty() { right[0].0 } else { pairwise(left) + pairwise(right) }
    }
    for threads in [7, 64, 224, 256, 352, 1024] {
        let values = Vec::from_iter((0..threads).map(|i| (random(i) as i32 as f32, 0.0)));
        let mut found = subject.upload(&values)?;
        let nearly_all =
            subject.capabilities().limits.shared_bytes as usize - 256 * 32 / subject.lanes();
        sums(&mut found).launch(subject, Grid::new(1, threads).shared_bytes(nearly_all))?;
        let of_warp = |warp: &[_]| vec![(pairwise(&values), pairwise(warp)); warp.len()];
        assert_eq!(
            found.to_vec()?,
            Vec::from_iter(values.chunks(subject.lanes()).flat_map(of_warp))
        );
    }
    Ok(())
}

/// The threads whose bit of `stay` is clear leave first.
#[kernel]
fn of_remaining_lanes(t: Thread, stay: u32, out: &mut [[u32; 4]]) {
    let t = t.any_warp_size();
    if stay >> t.lane() & 1 == 0 {
        return;
    }
    let own = t.index() as u32 + 1;
    let scans = (warp::inclusive_scan(t, own, Sum), warp::exclusive_scan(t, own, 7, Sum));
    out[t.index()] = [warp::sum(t, own), warp::reduce(t, own, |_, last| last), scans.0, scans.1];
}

fn warp_collectives_cover_the_lanes_that_remain<B: Backend>(subject: &Subject<B>) -> Result<()> {
    let masks = [0xff, 1, 1 << 31, !1, 0xaaaa_aaaa].into_iter();
    for stay in masks.chain((0..20).map(|i| random(i) as u32)) {
        let mut out = subject.zeros(50)?;
        of_remaining_lanes(stay, &mut out).launch(subject, Grid::new(1, 50))?;
        let lanes = subject.lanes() as u32;
        let stays = |i: u32| i < 50 && stay >> (i % lanes) & 1 == 1;
        let expected = (0..50).map(|i| {
            let from_first = |end| (i - i % lanes..end).filter(|&j| stays(j)).map(|j| j + 1);
            let (warp, before) = (from_first(i - i % lanes + lanes), from_first(i).sum::<u32>());
            let results = [warp.clone().sum(), warp.max().unwrap_or(0), before + i + 1, before + 7];
            if stays(i) { results } else { [0; 4] }
        });
        assert_same(&out.to_vec()?, &Vec::from_iter(expected), &format!("the lanes {stay:#x}"));
    }
    Ok(())
}

#[kernel]
fn sum_of_remaining_threads(t: Thread, stay: usize, out: &mut [u32]) {
    if t.index() < stay {
        out[t.index()] = block::sum(t, 1);
    }
}

fn a_block_collective_is_right_or_faults<B: Backend>(subject: &Subject<B>) -> Result<()> {
    for (threads, stay) in [(128, 128), (128, 127), (128, 64), (128, 1), (32, 20), (5, 3)] {
        let mut out = subject.zeros(threads)?;
        let launched =
            sum_of_remaining_threads(stay, &mut out).launch(subject, Grid::new(1, threads));
        if stay == threads || threads <= subject.lanes() {
            assert_eq!(
                launched.and_then(|()| out.slice(..stay).to_vec())?,
                vec![stay as u32; stay]
            );
        } else {
            let report = subject.report(launched);
            let finding = &report.findings()[0];
            assert_eq!(finding.kind, FindingKind::BarrierDivergence, "{report}");
            assert_eq!(&*finding.sites[0].file, file!());
        }
    }
    Ok(())
}

/// Each lane that stays reads its right-hand neighbour, and those below `used` store that.
#[kernel]
fn shuffle_beside_a_gap(t: Thread, stay: usize, used: usize, out: &mut [u32]) {
    let t = t.any_warp_size();
    if t.index() >= stay {
        return;
    }
    let next = t.shuffle_down(t.index() as u32, 1) + 100;
    if t.index() < used {
        out[t.index()] = next;
    }
}

fn a_shuffle_from_an_absent_lane_may_only_be_discarded<B: Backend>(
    subject: &Subject<B>,
) -> Result<()> {
    for (threads, stay) in [(32, 10), (10, 10), (64, 43)] {
        let (mut out, grid) = (subject.zeros(stay)?, Grid::new(1, threads));
        shuffle_beside_a_gap(stay, stay - 1, &mut out).launch(subject, grid)?;
        assert_eq!(out.slice(stay - 2..).to_vec()?, [99 + stay as u32, 0]);
        let launched = shuffle_beside_a_gap(stay, stay, &mut out).launch(subject, grid);
        let error = launched.and_then(|()| out.to_vec()).unwrap_err();
        assert_eq!(error.findings()[0].kind, FindingKind::UninitRead, "{error}");
        assert_eq!(&*error.findings()[0].sites[0].file, file!());
    }
    Ok(())
}

topic!(algorithms::collectives:
    block_collectives, warp_collectives, warp_collectives_cover_the_lanes_that_remain,
    float_sums_are_pairwise_and_need_little_shared_memory,
    a_block_collective_is_right_or_faults, a_shuffle_from_an_absent_lane_may_only_be_discarded,
);
