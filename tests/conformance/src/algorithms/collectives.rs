//! The collectives of a warp and of a block, in blocks of every kind of size.

use warpsafe::{Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    assert_same,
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
    for (x, y) in SHAPES {
        let expected = expected((x * y) as u32, 1024);
        let mut out = subject.scratch(expected.len())?;
        of_blocks(TURNS, &mut out).launch(subject, Grid::new(BLOCKS, (x, y)))?;
        assert_same(&out.to_vec()?, &expected, &format!("the output of {x} × {y} threads"));
    }
    Ok(())
}

fn warp_collectives<B: Backend>(subject: &Subject<B>) -> Result<()> {
    for (x, y) in SHAPES {
        let expected = expected((x * y) as u32, 32);
        let mut out = subject.scratch(expected.len())?;
        of_warps(TURNS, &mut out).launch(subject, Grid::new(BLOCKS, (x, y)))?;
        assert_same(&out.to_vec()?, &expected, &format!("the output of {x} × {y} threads"));
    }
    Ok(())
}

topic!(algorithms::collectives: block_collectives, warp_collectives);
