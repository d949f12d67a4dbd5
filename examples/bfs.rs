//! Breadth-first search, in which each level pushes the next one's frontier to a list that grows.
use std::collections::VecDeque;

use warpsafe::{Error, prelude::*};

const VERTICES: usize = 2000;
/// The edges of vertex `v` lead to `targets[v * DEGREE..][..DEGREE]`.
const DEGREE: usize = 3;
const UNSEEN: u32 = u32::MAX;

#[kernel]
fn expand(
    t: Thread,
    targets: &[usize],
    frontier: &[usize],
    depth: u32,
    depths: &[Atomic<u32>],
    push: impl Fn(usize),
) {
    if t.global_index() >= frontier.len() {
        return;
    }
    let first = frontier[t.global_index()] * DEGREE;
    for &target in &targets[first..first + DEGREE] {
        // Of the threads that reach a new vertex, only the first pushes it.
        if depths[target].fetch_min(depth, Ordering::Relaxed) == UNSEEN {
            push(target);
        }
    }
}

fn main() -> warpsafe::Result<()> {
    let device = warpsafe::default_device()?;
    let targets =
        device.random::<usize>(1, VERTICES * DEGREE).map(|x| x % VERTICES).to_device_vec()?;

    let mut depths = device.constant(UNSEEN, VERTICES).to_device_vec()?;
    depths.set(0, 0)?;
    let mut frontier = device.upload(&[0])?;
    let mut next = AppendVec::with_capacity(&device, 16)?;
    let (mut depth, mut overflows) = (1, 0);
    while !frontier.is_empty() {
        let grid = Grid::covering(frontier.len(), 128);
        expand(&targets, &frontier, depth, &mut depths, next.pusher()).launch(&device, grid)?;
        match next.view() {
            Ok(found) => {
                frontier = found.to_device_vec()?;
                next.clear()?;
                depth += 1;
            }
            // Vertices that found no room are marked as seen all the same, so undo the level.
            Err(Error::CapacityExceeded { needed, .. }) => {
                depths.replace(depth, UNSEEN)?;
                next.clear()?;
                next.reserve_total(2 * needed)?;
                overflows += 1;
            }
            Err(error) => return Err(error),
        }
    }

    assert_eq!(depths.to_vec()?, search_on_host(&targets.to_vec()?));
    assert!(overflows > 0, "the list starts too small for this graph");
    let reached = depths.count(op!(|depth| depth != UNSEEN))?;
    println!("reached {reached} of {VERTICES} vertices; the list grew {overflows} times");
    Ok(())
}

fn search_on_host(targets: &[usize]) -> Vec<u32> {
    let mut depths = vec![UNSEEN; VERTICES];
    depths[0] = 0;
    let mut queue = VecDeque::from([0]);
    while let Some(vertex) = queue.pop_front() {
        for &target in &targets[vertex * DEGREE..][..DEGREE] {
            if depths[target] == UNSEEN {
                depths[target] = depths[vertex] + 1;
                queue.push_back(target);
            }
        }
    }
    depths
}
