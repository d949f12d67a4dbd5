use rayon::prelude::*;

fn main() {
    let mut keys = Vec::from_iter((0..100_000u32).map(|i| i.wrapping_mul(2_654_435_761) % 1000));
    keys.par_sort_unstable();
    let add = |total: &mut u32, key: &u32| {
        *total += key;
        Some(*total)
    };
    let sums = Vec::from_iter(keys.iter().scan(0, add));
    let even: Vec<u32> = sums.into_par_iter().filter(|x| x % 2 == 0).collect();
    println!("{} {:?}", even.len(), even.last());
}
