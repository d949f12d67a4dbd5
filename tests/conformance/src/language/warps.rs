//! Shuffles, votes, match and warp barriers, in whole and partial warps.

use std::fmt::Debug;

use warpsafe::{Error, Result, prelude::*};

use crate::Subject;

#[kernel]
fn shuffle_all<T: Element>(t: Thread, input: &[T], out: &mut [[T; 5]], by: usize) {
    let t = t.any_warp_size();
    let own = input[t.index()];
    out[t.index()] = [
        t.shuffle(own, by),
        t.shuffle(own, t.lane() * 5 + by),
        t.shuffle_up(own, by),
        t.shuffle_down(own, by),
        t.shuffle_xor(own, by),
    ];
}

fn shuffle<T: Element + Debug + PartialEq, B: Backend>(
    device: &Subject<B>,
    make: fn(usize) -> T,
) -> Result<()> {
    let input = device.upload(&Vec::from_iter((0..64).map(make)))?;
    for by in [0, 1, 7, 31, 32, 35] {
        let mut out = device.scratch(64)?;
        shuffle_all(&input, &mut out, by).launch(device, Grid::new(1, (8, 4, 2)))?;
        for (i, found) in out.to_vec()?.into_iter().enumerate() {
            let lanes = device.lanes();
            let (lane, n) = (i % lanes, by % lanes);
            let down = if lane + n < lanes { lane + n } else { lane };
            let from =
                [n, (lane * 5 + n) % lanes, lane.checked_sub(n).unwrap_or(lane), down, lane ^ n];
            assert_eq!(found, from.map(|from| make(i - lane + from)), "thread {i}, by {by}");
        }
    }
    Ok(())
}

fn shuffles_move_any_element<B: Backend>(device: &Subject<B>) -> Result<()> {
    shuffle(device, |i| i as u32)?;
    shuffle(device, |i| -(i as i8))?;
    shuffle(device, |i| i as f64 / -3.0)?;
    shuffle(device, |i| (i % 3 == 0, [-(i as i16); 3], i as f32, u64::MAX / (i as u64 + 1)))
}

type Votes = (u32, [bool; 4], [u32; 3]);

/// Each lane votes with the lanes of its mask. Threads from `alive` on leave first.
#[kernel]
fn vote(t: Thread, out: &mut [Votes], masks: &[u32], alive: usize) {
    let t = t.any_warp_size();
    let i = t.index();
    if i >= alive {
        return;
    }
    let group = t.with_mask(masks[t.lane() % masks.len()]);
    out[i] = (
        group.ballot(i % 5 < 2),
        [group.any(i == 34), group.any(false), group.all(i != 3), group.all(true)],
        [
            group.match_any(i as u8 % 3),
            group.match_any((i as u64 % 4) << 40),
            group.match_any((i < 9, i as f32 * 0.0)),
        ],
    );
}

fn votes_and_match<B: Backend>(device: &Subject<B>) -> Result<()> {
    for (threads, alive, groups) in [(64, 64, 1), (45, 45, 1), (64, 37, 1), (1, 1, 1), (45, 40, 3)]
    {
        let size = device.lanes();
        let mask = |group| (group..32).step_by(groups).map(|lane| 1 << lane).sum::<u32>();
        let masks = device.upload(&Vec::from_iter((0..groups).map(mask)))?;
        let mut out = device.scratch(alive)?;
        vote(&mut out, &masks, alive).launch(device, Grid::new(1, threads))?;
        for (i, found) in out.to_vec()?.into_iter().enumerate() {
            let lanes = |test: &dyn Fn(usize) -> bool| -> u32 {
                let peers = (0..alive)
                    .filter(|j| j / size == i / size && j % size % groups == i % size % groups);
                peers.filter(|&j| test(j)).map(|j| 1 << (j % size)).sum()
            };
            let expected = (
                lanes(&|j| j % 5 < 2),
                [lanes(&|j| j == 34) != 0, false, lanes(&|j| j == 3) == 0, true],
                [
                    lanes(&|j| j % 3 == i % 3),
                    lanes(&|j| j % 4 == i % 4),
                    lanes(&|j| (j < 9) == (i < 9)),
                ],
            );
            assert_eq!(found, expected, "thread {i} of {alive} in {threads}");
        }
    }
    Ok(())
}

#[kernel]
fn halves(t: Thread, out: &mut [u32]) {
    let t = t.any_warp_size();
    let (mut value, mut mail) = (t.index() as u32, t.shared::<u32, 64>());
    let half = t.warp_size() / 2;
    if t.lane() < half {
        let low = t.with_mask((1 << half) - 1);
        for step in 0..half.ilog2() {
            value += low.shuffle_xor(value, 1 << step);
        }
    } else {
        mail[t.index()] = value * 2;
        t.with_mask(u32::MAX << half).sync_warp();
        value = mail[t.index() ^ (half - 1)];
    }
    t.sync_warp();
    mail[t.index()] = value;
    t.sync_warp();
    out[t.index()] = mail[t.index() ^ half];
}

fn parts_of_a_warp_take_their_own_paths<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut out = device.zeros(64)?;
    halves(&mut out).launch(device, Grid::new(1, 64))?;
    let lanes = device.lanes() as u32;
    let of_lower_half = |i: u32| (i - i % lanes..).take(lanes as usize / 2).sum();
    let expected = (0..64)
        .map(|i| if i & (lanes / 2) == 0 { (i ^ (lanes - 1)) * 2 } else { of_lower_half(i) });
    assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

#[kernel]
fn drop_out(t: Thread, out: &mut [u32]) {
    let t = t.any_warp_size();
    let mut left = t.ballot(true);
    for round in 0.. {
        let stays = round < t.index() % 6;
        out[t.index()] += left.count_ones();
        left = t.with_mask(left).ballot(stays);
        if !stays {
            break;
        }
    }
}

fn a_mask_shrinks_in_a_loop<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut out = device.zeros(20)?;
    drop_out(&mut out).launch(device, Grid::new(1, 20))?;
    let warp = |i: usize| i / device.lanes();
    let left = |i, round| (0..20).filter(|&j| warp(j) == warp(i) && j % 6 >= round).count() as u32;
    let expected = (0..20).map(|i| (0..=i % 6).map(|round| left(i, round)).sum::<u32>());
    assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

fn code_for_32_lanes_is_refused_on_fewer<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn assume(t: Thread, Const(how): Const<u32>, out: &mut [usize]) {
        out[t.index()] = match how {
            0 => t.lane() + t.warp_index() * 32,
            1 => t.shuffle_xor(t.index() ^ 16, 16),
            2 => t.index() + t.with_mask(u32::MAX).ballot(true).count_zeros() as usize,
            _ => t.index() + t.warp_size() - t.any_warp_size().ballot(true).count_ones() as usize,
        };
    }
    for how in 0..4 {
        let mut out = device.zeros(64)?;
        match assume(Const(how), &mut out).launch(device, Grid::new(1, 64)) {
            Err(Error::Unsupported { message, site }) if how < 3 && device.lanes() < 32 => {
                assert!(message.contains("any_warp_size") && &*site.file == file!(), "{message}");
            }
            launched => assert_eq!(launched.and_then(|()| out.to_vec())?, Vec::from_iter(0..64)),
        }
    }
    Ok(())
}

/// Lanes and warps that leave a lock at different times meet again for what follows.
fn collectives_wait_for_lanes_that_spin<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn in_turn(t: Thread, turn: &[Atomic<u32>], out: &mut [(u32, u32)]) {
        let (t, last) = (t.any_warp_size(), t.block_size() - 1);
        let mut mail = t.shared::<u32, 40>();
        for round in 0..2 {
            // The last thread goes first.
            let own = (round * t.block_size() + last - t.index()) as u32;
            while turn[0].load(Ordering::Acquire) != own {}
            turn[0].store(own + 1, Ordering::Release);
            mail[t.index()] = t.shuffle_xor(own, 1);
            t.sync_block();
            out[t.index()] = (mail[last - t.index()], t.ballot(true).count_ones());
            t.sync_block();
        }
    }
    let (mut turn, mut out) = (device.zeros(1)?, device.zeros(40)?);
    in_turn(&mut turn, &mut out).launch(device, Grid::new(1, 40))?;
    let lanes = device.lanes() as u32;
    let expected = (0..40).map(|i| (40 + (i ^ 1), lanes.min(40 - i / lanes * lanes)));
    assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    Ok(())
}

topic!(language::warps:
    shuffles_move_any_element, votes_and_match, parts_of_a_warp_take_their_own_paths,
    a_mask_shrinks_in_a_loop, code_for_32_lanes_is_refused_on_fewer,
    collectives_wait_for_lanes_that_spin,
);
