//! Grids, shared memory and block barriers.

use warpsafe::{Result, prelude::*};

use crate::Subject;

type Place = ([usize; 8], [Dim3; 5]);

#[kernel]
fn locate(t: Thread, out: &mut [Place]) {
    let t = t.any_warp_size();
    let sizes = [t.block_size(), t.grid_size(), t.global_size()];
    let [threads, blocks, all] = sizes;
    out[t.global_index()] = (
        [
            t.index(),
            t.block_index(),
            t.global_index(),
            t.lane(),
            t.warp_index(),
            threads,
            blocks,
            all,
        ],
        [
            t.index_3d(),
            t.block_index_3d(),
            t.global_index_3d(),
            t.block_size_3d(),
            t.grid_size_3d(),
        ],
    );
}

fn every_thread_knows_its_place<B: Backend>(device: &Subject<B>) -> Result<()> {
    let dim = |[x, y, z]: [usize; 3]| Dim3 { x, y, z };
    let split = |i: usize, [x, y, _]: [usize; 3]| [i % x, i / x % y, i / x / y];
    let shapes = [
        ([1; 3], [1; 3]),
        ([2, 1, 1], [1024, 1, 1]),
        ([3, 2, 4], [5, 3, 7]),
        ([1, 3, 1], [1, 1, 64]),
    ];
    for (grid, block) in shapes {
        let [blocks, threads]: [usize; 2] = [grid, block].map(|size| size.iter().product());
        let mut out = device.scratch(blocks * threads)?;
        locate(&mut out).launch(device, Grid::new(grid, block))?;
        for (all, found) in out.to_vec()?.into_iter().enumerate() {
            let (b, i) = (all / threads, all % threads);
            let (inner, outer) = (split(i, block), split(b, grid));
            let global = [0, 1, 2].map(|axis| outer[axis] * block[axis] + inner[axis]);
            let flat = [
                i,
                b,
                all,
                i % device.lanes(),
                i / device.lanes(),
                threads,
                blocks,
                threads * blocks,
            ];
            assert_eq!(found, (flat, [inner, outer, global, block, grid].map(dim)));
        }
    }
    Ok(())
}

#[kernel]
fn number(t: Thread, out: &mut [usize]) {
    for i in (t.global_index()..out.len()).step_by(t.global_size()) {
        out[i] += i + 1;
    }
}

fn a_grid_stride_loop_covers_any_length<B: Backend>(device: &Subject<B>) -> Result<()> {
    for len in [0, 1, 95, 96, 97, 1000] {
        let mut out = device.zeros(len)?;
        number(&mut out).launch(device, Grid::new(3, 32))?;
        assert_eq!(out.to_vec()?, Vec::from_iter(1..=len));
    }
    Ok(())
}

fn an_empty_grid_does_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut out = device.zeros(4)?;
    for grid in [Grid::new(0, 32), Grid::new(1, 0), Grid::new((2, 0), 4), Grid::covering(0, 64)] {
        number(&mut out).launch(device, grid)?;
    }
    assert_eq!(out.to_vec()?, [0; 4]);
    Ok(())
}

#[device_fn]
fn tree_sum(t: Thread, value: u64) -> u64 {
    let mut sums = t.shared_slice::<u64>(t.block_size());
    sums[t.index()] = value;
    let mut reach = t.block_size().next_power_of_two() / 2;
    t.sync_block();
    while reach > 0 {
        if t.index() < reach && t.index() + reach < sums.len() {
            sums[t.index()] += sums[t.index() + reach];
        }
        reach /= 2;
        t.sync_block();
    }
    sums[0]
}

#[kernel]
fn sum_blocks(t: Thread, out: &mut [u64]) {
    let own = [t.global_index() as u64; 2];
    let mut sum = tree_sum(t, own[t.index() % 2]);
    if t.block_index() == 1 {
        sum += tree_sum(t, 1);
    }
    out[t.global_index()] = sum + own[t.index() % 2];
}

fn barriers_in_loops_branches_and_functions<B: Backend>(device: &Subject<B>) -> Result<()> {
    for threads in [1u64, 2, 33, 256, 1024] {
        let mut out = device.zeros(3 * threads as usize)?;
        sum_blocks(&mut out).launch(device, Grid::new(3, threads))?;
        let expected = (0..3 * threads).map(|i| {
            let block = i / threads;
            let extra = if block == 1 { threads } else { 0 };
            (block * threads..(block + 1) * threads).sum::<u64>() + extra + i
        });
        assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    }
    Ok(())
}

#[kernel]
fn transpose(t: Thread, input: &[u16], output: &mut [u16], width: usize) {
    let mut tile = t.shared::<[u16; 9], 8>();
    let (Dim3 { x, y, .. }, block) = (t.index_3d(), t.block_index_3d());
    tile[y][x] = input[t.global_index_3d().y * width + t.global_index_3d().x];
    t.sync_block();
    output[(block.x * 8 + y) * (input.len() / width) + block.y * 8 + x] = tile[x][y];
}

fn a_tiled_transpose<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (input, mut output) = (device.upload(&Vec::from_iter(0..24 * 16))?, device.zeros(24 * 16)?);
    transpose(&input, &mut output, 24).launch(device, Grid::covering((24, 16), (8, 8)))?;
    assert_eq!(output.to_vec()?, Vec::from_iter((0..24 * 16).map(|i| i % 16 * 24 + i / 16)));
    Ok(())
}

/// Fills the static and the dynamic array, and sums what other threads wrote.
#[kernel]
fn fill_shared<const N: usize>(t: Thread, out: &mut [(u64, u64, usize)]) {
    let (mut odd, mut fixed) = (t.shared::<u8, 3>(), t.shared::<u32, N>());
    let mut dynamic = t.dynamic_shared::<u64>();
    if t.index() < 3 {
        odd[t.index()] = 1;
    }
    for i in (t.index()..N).step_by(64) {
        fixed[i] = (i + t.block_index()) as u32;
    }
    for i in (t.index()..dynamic.len()).step_by(64) {
        dynamic[i] = 3 * i as u64;
    }
    t.sync_block();
    let mut sums = (odd[2] as u64, 0, dynamic.len());
    for &value in fixed[63 - t.index()..].iter().step_by(64) {
        sums.0 += value as u64;
    }
    for i in (63 - t.index()..dynamic.len()).step_by(64) {
        sums.1 += dynamic[i];
    }
    out[t.global_index()] = sums;
}

fn shared<const N: usize, B: Backend>(device: &Device<B>, bytes: usize) -> Result<()> {
    let mut out = device.scratch(128)?;
    fill_shared::<N>(&mut out).launch(device, Grid::new(2, 64).shared_bytes(bytes))?;
    for (i, found) in out.to_vec()?.into_iter().enumerate() {
        let own = |len: usize| (63 - i as u64 % 64..len as u64).step_by(64);
        let fixed: u64 = own(N).map(|at| at + i as u64 / 64).sum();
        assert_eq!(found, (fixed + 1, 3 * own(bytes / 8).sum::<u64>(), bytes / 8));
    }
    Ok(())
}

fn shared_memory_above_48_kb<B: Backend>(device: &Subject<B>) -> Result<()> {
    let most = device.capabilities().limits.shared_bytes as usize;
    for bytes in [0, 1001, (most - 272).min(60_000), 8] {
        shared::<64, B>(device, bytes)?;
    }
    if most < 1 << 16 {
        return shared::<4000, B>(device, most - 16_016);
    }
    shared::<15_000, B>(device, 0)?;
    shared::<15_000, B>(device, most - 60_064)
}

topic!(language::blocks:
    every_thread_knows_its_place, a_grid_stride_loop_covers_any_length, an_empty_grid_does_nothing,
    barriers_in_loops_branches_and_functions, a_tiled_transpose, shared_memory_above_48_kb,
);
