//! A sharded sort beside a plain MPI sample sort, with a fixed share for each rank, and one rank beside
//! no MPI. It starts itself under `mpirun`, on each number of ranks in its arguments. By default those are
//! the powers of two up to the number of cores.

use std::{env, process::Command, thread, time::Instant};

use warpsafe::{
    Result,
    distributed::mpi::{
        datatype::{Partition, PartitionMut},
        topology::SimpleCommunicator,
        traits::*,
    },
    prelude::*,
};

const INSIDE: &str = "WARPSAFE_BENCH_IS_RANK";
const SHARE: usize = 1 << 22;
const SAMPLES: usize = 5;

/// Sorting by regular sampling: a sort, one exchange, and a merge, for which `sort` finds the runs.
fn sample_sort(world: &SimpleCommunicator, mut keys: Vec<u32>) -> Vec<u32> {
    let ranks = world.size() as usize;
    keys.sort_unstable();
    if ranks == 1 {
        return keys;
    }
    let own = Vec::from_iter((0..ranks).map(|it| keys[it * keys.len() / ranks]));
    let mut samples = vec![0; ranks * ranks];
    world.all_gather_into(&own[..], &mut samples[..]);
    samples.sort_unstable();
    let cut = |rank: usize| keys.partition_point(|&key| key < samples[rank * ranks + ranks / 2]);
    let cuts = Vec::from_iter(
        [0].into_iter().chain((1..ranks).map(cut)).chain([keys.len()]).map(|it| it as i32),
    );
    let (sent, mut counts) =
        (Vec::from_iter(cuts.windows(2).map(|it| it[1] - it[0])), vec![0; ranks]);
    world.all_to_all_into(&sent[..], &mut counts[..]);
    let starts = Vec::from_iter((0..ranks).map(|rank| counts[..rank].iter().sum::<i32>()));
    let mut received = vec![0; counts.iter().sum::<i32>() as usize];
    world.all_to_all_varcount_into(
        &Partition::new(&keys[..], sent, &cuts[..ranks]),
        &mut PartitionMut::new(&mut received[..], counts, starts),
    );
    received.sort();
    received
}

/// Milliseconds until every rank is done.
fn time<R>(ranks: &Ranks, work: impl FnOnce() -> Result<R>) -> Result<(R, f64)> {
    ranks.together(|| Ok(()))?;
    let start = Instant::now();
    let result = work()?;
    ranks.together(|| Ok(()))?;
    Ok((result, start.elapsed().as_secs_f64() * 1e3))
}

/// The median of each of two times, which are taken in turns after a warm-up.
fn medians(mut both: impl FnMut() -> Result<[f64; 2]>) -> Result<[f64; 2]> {
    let samples = (0..=SAMPLES).map(|_| both()).collect::<Result<Vec<_>>>()?;
    Ok([0, 1].map(|side| {
        let mut times = Vec::from_iter(samples[1..].iter().map(|it| it[side]));
        times.sort_by(f64::total_cmp);
        times[SAMPLES / 2]
    }))
}

fn sorts(ranks: &Ranks) -> Result<()> {
    let (world, device) = (SimpleCommunicator::world(), ranks.device());
    let input = ranks.split(device.random::<u32>(1, SHARE * ranks.size()));
    let (mut keys, unsorted) = ((&input).to_sharded_vec()?, input.local().to_vec()?);
    let (before, ()) = (ranks.traffic(), device.trim());
    keys.sort()?;
    let (after, usage, mut sorted) = (ranks.traffic(), device.usage(), Vec::new());
    let [peer, ours] = medians(|| {
        let copy = unsorted.clone();
        let peer;
        (sorted, peer) = time(ranks, || Ok(sample_sort(&world, copy)))?;
        keys.assign(&input)?;
        Ok([peer, time(ranks, || keys.sort())?.1])
    })?;
    let mut sorted = ranks.upload(&sorted)?;
    sorted.rebalance_like(&keys)?;
    assert!(keys.zip(&sorted).all(op!(|(ours, peer)| ours == peer))?);
    if ranks.rank() == 0 {
        let shards = |bytes: u64| bytes as f64 / (SHARE * size_of::<u32>()) as f64;
        println!(
            "| {} | {peer:.0} | {ours:.0} | {:.2}× | {:.3} | {} | {} | {:.2} |",
            ranks.size(),
            peer / ours,
            shards(after.vector_bytes - before.vector_bytes),
            after.summary_bytes - before.summary_bytes,
            after.collectives - before.collectives,
            shards((usage.live_bytes + usage.pooled_bytes) as u64),
        );
    }
    Ok(())
}

fn overheads(ranks: &Ranks) -> Result<()> {
    let input = ranks.split(ranks.device().random::<u32>(1, SHARE)).to_sharded_vec()?;
    let mut keys = input.to_sharded_vec()?;
    macro_rules! rows {
        ($($name:literal: $plain:expr, $sharded:expr;)*) => {$(
            let [plain, sharded] = medians(|| {
                keys.assign(&input)?;
                let plain = time(ranks, || $plain)?.1;
                keys.assign(&input)?;
                Ok([plain, time(ranks, || $sharded)?.1])
            })?;
            println!("| {} | {plain:.3} | {sharded:.3} | {:+.1}% |", $name, (sharded / plain - 1.0) * 100.0);
        )*};
    }
    let is_odd = op!(|key: u32| key & 1 == 1);
    rows! {
        "`sum` of one element": keys.local().slice(..1).sum(), keys.slice(..1).sum();
        "`sum`": keys.local().sum(), keys.sum();
        "`inclusive_scan`": keys.local().inclusive_scan(Sum), keys.inclusive_scan(Sum);
        "`filter`": keys.local().filter(is_odd), keys.filter(is_odd);
        "`reduce_by_key`": keys.local().reduce_by_key(input.local(), Sum), keys.reduce_by_key(&input, Sum);
        "`sort`": keys.local_mut().sort(), keys.sort();
    }
    Ok(())
}

fn main() -> Result<()> {
    match env::var(INSIDE).as_deref() {
        Ok("sorts") => return sorts(&warpsafe::default_ranks()?),
        Ok(_) => return overheads(&warpsafe::default_ranks()?),
        Err(_) => {}
    }
    let mut counts = Vec::from_iter(env::args().filter_map(|it| it.parse::<usize>().ok()));
    if counts.is_empty() {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        counts.extend((0..=cores.ilog2()).map(|power| 1 << power));
    }
    let launch = |table: &str, ranks: usize| {
        let mut job = Command::new("mpirun");
        job.args(["-n", &ranks.to_string()]).arg(env::current_exe().expect("this program"));
        // The peer has one thread in each rank.
        let status = job.envs([(INSIDE, table), ("RAYON_NUM_THREADS", "1")]).status();
        assert!(status.expect("mpirun").success());
    };
    println!(
        "| Ranks | Sample sort (ms) | warpsafe (ms) | Our speed | Shards sent | Other bytes | Collectives | Peak memory (shards) |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    counts.into_iter().for_each(|ranks| launch("sorts", ranks));
    println!("\n| Call | No MPI (ms) | One rank (ms) | Cost |\n|---|--:|--:|--:|");
    launch("overheads", 1);
    Ok(())
}
