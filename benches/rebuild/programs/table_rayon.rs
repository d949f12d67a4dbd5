use rayon::prelude::*;

fn main() {
    let ids = Vec::from_iter((0..100_000u64).map(|i| i * 2_654_435_761 % 1000));
    let mut rows: Vec<(u64, f64)> = ids.par_iter().map(|&id| (id, (id % 97) as f64)).collect();
    let mut days: Vec<i16> = ids.par_iter().map(|id| (id % 31) as i16).collect();

    let mut order = Vec::from_iter(0..days.len());
    order.par_sort_by_key(|&i| days[i]);
    println!("{}", order[..100].par_iter().map(|&i| ids[i]).sum::<u64>());
    rows.par_sort_by_key(|row| row.0);
    let total = |run: &[(u64, f64)]| (run[0].0, run.iter().map(|row| row.1).sum::<f64>());
    let (groups, totals): (Vec<u64>, Vec<f64>) =
        rows.par_chunk_by(|a, b| a.0 == b.0).map(total).unzip();
    let least = totals.par_iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1));
    let most = totals.par_iter().copied().reduce_with(f64::max);
    println!("{} {most:?} {:?}", groups.len(), least.map(|it| it.0));
    let (dear, cheap): (Vec<f64>, Vec<f64>) = totals.par_iter().partition(|&&it| it > 4000.0);
    println!("{} {}", dear.par_iter().sum::<f64>(), cheap.len());
    let count = |bin| days.par_iter().filter(|&&day| day == bin).count();
    println!("{:?}", Vec::from_iter((0..31).map(count)));
    days.par_sort_by_key(|day| day % 7);
    let early = days.par_iter().filter(|&&day| day < 9).count();
    println!("{} {early}", days.par_chunk_by(|a, b| a == b).count());
    let wanted = [5, 500, 5000];
    let bounds = wanted.map(|id| rows.partition_point(|row| row.0 < id));
    println!("{bounds:?} {}", groups.par_iter().filter(|id| wanted.contains(id)).count());
    println!("{}", rows[..1000].iter().map(|row| row.1).sum::<f64>());
}
