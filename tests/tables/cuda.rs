//! Each expected value is what CUDA's guide says of the feature in the row's first cell.

use warpsafe::{
    Ordering::{Relaxed, SeqCst},
    Result, f16,
    matrix::{Left, Right, Sums},
    prelude::*,
};

use crate::Row;

/// A row whose body is a kernel of `t`, with an atomic word `cell` that starts as 0. Each thread
/// gives a number, which must be that of the closure for its place in the grid.
macro_rules! each {
    ($start:literal, $grid:expr, |$t:ident, $cell:pat_param| $body:expr, $expected:expr) => {
        ($start, |device| {
            #[kernel]
            fn row($t: Thread, cells: &[Atomic<usize>], out: &mut [usize]) {
                let $cell = &cells[0];
                out[$t.block_index() * $t.block_size() + $t.index()] = $body;
            }
            let (mut cell, mut out) = (device.zeros(1)?, device.zeros(THREADS)?);
            row(&mut cell, &mut out).launch(device, $grid)?;
            assert_eq!(out.to_vec()?, Vec::from_iter((0..THREADS).map($expected)), $start);
            Ok(())
        })
    };
    ($start:literal, |$t:ident, $cell:pat_param| $body:expr, $expected:expr) => {
        each!($start, Grid::new(2, 64), |$t, $cell| $body, $expected)
    };
}

const THREADS: usize = 128;
const SQUARES: [usize; 4] = [0, 1, 4, 9];

#[device_fn]
fn twice(x: usize) -> usize {
    2 * x
}

/// The index of the thread at the other end of the block, passed through `tile`.
#[device_fn]
fn mirror(t: Thread, tile: &mut [usize]) -> usize {
    tile[t.index()] = t.index();
    t.sync_block();
    tile[63 - t.index()]
}

/// How many threads of the block have added 1 after all have.
#[device_fn]
fn count(t: Thread, counter: &Atomic<usize>) -> usize {
    counter.scope(Scope::Block).fetch_add(1, Relaxed);
    t.sync_block();
    counter.scope(Scope::Block).load(Relaxed)
}

#[kernel]
fn number(t: Thread, out: &mut [u32]) {
    for i in (t.global_index()..out.len()).step_by(t.global_size()) {
        out[i] += i as u32;
    }
}

#[kernel]
fn copy_fours(t: Thread, from: &[f32], to: &mut [f32]) {
    to.store_vector(t.index(), from.load_vector::<4>(t.index()));
}

#[kernel]
fn stage_fours(t: Thread, from: &[f32], to: &mut [f32]) {
    let mut tile = t.shared::<f32, 8>();
    tile.copy_async::<4>(t.index(), from, t.index());
    t.commit_copies();
    t.wait_copies(0);
    to.store_vector(t.index(), tile.load_vector::<4>(t.index()));
}

fn squares_a_diagonal(device: &Device) -> Result<()> {
    #[kernel]
    fn square(t: Thread, a: &[f16], out: &mut [f32]) {
        let mut sums = Sums::splat(0.0);
        sums.add_product(t, Left::load(t, a, 0, 16), Right::load(t, a, 0, 16));
        sums.store(t, out, 0, 16);
    }
    let diagonal: [f32; 256] = std::array::from_fn(|i| if i % 17 == 0 { i as f32 } else { 0.0 });
    let mut out = device.zeros(256)?;
    square(&device.upload(&diagonal.map(f16::from_f32))?, &mut out)
        .launch(device, Grid::new(1, 32))?;
    assert_eq!(out.to_vec()?, diagonal.map(|it| it * it));
    Ok(())
}

#[kernel]
fn say(t: Thread) {
    print!("{} ", t.index());
    println!("{:.1}", 0.25f32 + 1.0);
}

/// Two blocks each set a flag of their own, and then read the other's.
#[kernel]
fn store_then_load(t: Thread, flags: &[Atomic<u32>], seen: &mut [u32]) {
    for turn in 0..flags.len() / 2 {
        let own = 2 * turn + t.block_index();
        flags[own].store(1, Relaxed);
        t.fence(SeqCst, Scope::Device);
        seen[own] = flags[own ^ 1].load(Relaxed);
    }
}

fn one_sees_the_other(device: &Device) -> Result<()> {
    let turns = if device.capabilities().name == "simulator" { 10 } else { 600_000 };
    let (mut flags, mut seen) = (device.zeros(2 * turns)?, device.zeros(2 * turns)?);
    store_then_load(&mut flags, &mut seen).launch(device, Grid::new(2, 1))?;
    assert!(seen.to_vec()?.chunks(2).all(|pair| pair != [0, 0]));
    Ok(())
}

fn numbered(device: &Device, mut out: DeviceVec<u32>, blocks: u32) -> Result<()> {
    number(&mut out).occupancy(blocks).launch(device, Grid::new(2, 3))?;
    assert_eq!(out.to_vec()?, Vec::from_iter(0..out.len() as u32));
    Ok(())
}

pub(crate) const ROWS: &[Row] = &[
    each!("__global__", |t, _| twice(t.index()), |i| 2 * (i % 64)),
    each!(
        "k<<<",
        Grid::new(2, 64).shared_bytes(40),
        |t, _| t.dynamic_shared::<u32>().len(),
        |_| 10
    ),
    each!("dim3", Grid::new((1, 2), (2, 4, 8)), |t, _| t.block_size_3d().z, |_| 8),
    each!(
        "threadIdx.x",
        Grid::new((2, 2), (8, 4)),
        |t, _| t.block_index() * 100 + t.index_3d().y * 8 + t.index_3d().x,
        |i| i / 32 * 100 + i % 32
    ),
    each!("blockDim.x", |t, _| t.block_size() * 100 + t.grid_size(), |_| 6402),
    each!("blockIdx.x *", |t, _| t.global_index(), |i| i),
    each!("threadIdx.y", Grid::new((1, 2), (16, 4)), |t, _| t.global_index_3d().y, |i| i / 16),
    ("A grid-stride loop", |device| numbered(device, device.zeros(20)?, 0)),
    each!("__shared__", |t, _| mirror(t, &mut t.shared::<usize, 64>()), |i| 63 - i % 64),
    each!(
        "extern __shared__",
        Grid::new(2, 64).shared_bytes(60_000),
        |t, _| mirror(t, &mut t.dynamic_shared::<usize>()[7400..]),
        |i| 63 - i % 64
    ),
    each!("__constant__", |t, _| SQUARES[t.index() % 4], |i| (i % 4).pow(2)),
    each!(
        "__syncthreads()",
        |t, _| {
            let mut tile = t.shared_slice::<usize>(t.block_size());
            tile[t.index()] = t.lane();
            t.sync_warp();
            tile[t.index() ^ 1]
        },
        |i| (i % 32) ^ 1
    ),
    each!(
        "this_grid()",
        |t, cell| {
            cell.fetch_add(1, Relaxed);
            t.sync_grid();
            cell.load(Relaxed)
        },
        |_| THREADS
    ),
    each!(
        "__shfl_sync",
        |t, _| {
            let own = t.lane();
            let (up, down) = (t.shuffle_up(own, 2), t.shuffle_down(own, 2));
            t.shuffle(own, 37) << 24 | up << 16 | down << 8 | t.shuffle_xor(own, 3)
        },
        |i| {
            let own = i % 32;
            let (up, down) =
                (own.checked_sub(2).unwrap_or(own), own + if own < 30 { 2 } else { 0 });
            5 << 24 | up << 16 | down << 8 | own ^ 3
        }
    ),
    each!(
        "__ballot_sync",
        |t, _| {
            let low = t.lane() < 3;
            let votes = t.ballot(low) << 2 | (t.any(low) as u32) << 1 | t.all(low) as u32;
            (votes as usize) << 32 | t.match_any(t.lane() / 16) as usize
        },
        |i| 0b11110 << 32 | 0xffff << (i & 16)
    ),
    each!("warpSize", |t, _| t.warp_size(), |_| 32),
    each!(
        "A warp operation's mask",
        |t, _| if t.lane() < 4 { t.with_mask(0xf).ballot(t.lane() > 0) as usize } else { 0 },
        |i| if i % 32 < 4 { 0xe } else { 0 }
    ),
    each!(
        "atomicAdd(",
        |t, cell| if t.global_index() == 9 {
            cell.fetch_add(5, Relaxed) + cell.load(Relaxed)
        } else {
            5
        },
        |_| 5
    ),
    each!("atomicAdd_block", Grid::new(1, 128), |t, cell| count(t, cell), |_| 128),
    each!(
        "atomicCAS",
        Grid::new(1, 128),
        |t, cell| block::sum(t, cell.compare_and_swap(0, 2, Relaxed)),
        |_| 2 * 127
    ),
    each!(
        "Atomics on shared memory",
        |t, _| {
            let mut tile = t.shared::<usize, 64>();
            mirror(t, &mut tile);
            t.sync_block();
            count(t, &t.as_atomic(&mut tile)[1])
        },
        |_| 65
    ),
    ("__threadfence()", one_sees_the_other),
    each!(
        "__nanosleep",
        |t, _| {
            t.sleep(100);
            t.lane()
        },
        |i| i % 32
    ),
    each!(
        "prefetch",
        |t, _| {
            t.prefetch(|| SQUARES[t.index() + 4]);
            t.lane()
        },
        |i| i % 32
    ),
    ("A result in mapped", |device| {
        let mut out = device.mailbox(2)?;
        out.fill(0).and_then(|()| numbered(device, out, 0))
    }),
    ("cudaMemsetAsync", |device| (0..3).try_for_each(|_| numbered(device, device.counters(4)?, 0))),
    ("((float4*)", |device| {
        let (from, mut to) = (device.counting(0.0, 9).to_device_vec()?, device.zeros(8)?);
        copy_fours(from.slice(1..), &mut to).launch(device, Grid::new(1, 2))?;
        assert!(to.equal(from.slice(1..))?);
        Ok(())
    }),
    ("__pipeline_memcpy_async", |device| {
        let (from, mut to) = (device.counting(0.0, 8).to_device_vec()?, device.zeros(8)?);
        stage_fours(&from, &mut to).launch(device, Grid::new(1, 2))?;
        assert!(to.equal(&from)?);
        Ok(())
    }),
    ("wmma::fragment", squares_a_diagonal),
    ("load_matrix_sync", squares_a_diagonal),
    ("printf", |device| {
        let mut text = String::new();
        say().print_to(&mut text).launch(device, Grid::new(1, 1))?;
        assert_eq!(text, "0 1.2\n");
        Ok(())
    }),
    ("cudaEventElapsedTime", |device| {
        let mut out = device.zeros(3)?;
        assert!(!number(&mut out).time(device, Grid::new(1, 3))?.is_zero());
        assert_eq!(device.time(|| out.sum())?.0, 3);
        Ok(())
    }),
    each!(
        "#pragma unroll",
        |t, _| {
            let mut sum = t.lane();
            #[unroll]
            for k in 0..4 {
                sum += SQUARES[k];
            }
            sum
        },
        |i| i % 32 + 14
    ),
    ("__launch_bounds__", |device| numbered(device, device.zeros(9)?, 4)),
];
