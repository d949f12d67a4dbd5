//! Tensor views, `gather`, the plans of a scatter, and all that they refuse.

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsafe::{Error, Result, prelude::*};
use warpsafe_algorithms::prelude::*;

use super::{
    scatter_model::{Host, named, shapes},
    scatters::vector,
};
use crate::Subject;

#[track_caller]
fn assert_says<T>(result: Result<T>, start: &str) {
    let message = result.err().expect("it is refused").to_string();
    assert!(message.starts_with(start), "{message}");
}

fn views_move_no_data<B: Backend>(device: &Subject<B>) -> Result<()> {
    let values = device.upload(&Vec::from_iter(0..24))?;
    let cube = || Tensor::new(&values, &[2, 3, 4]);
    assert_eq!(
        cube()?.narrow(-1, 1..3)?.narrow(1, 2..)?.transpose(0, 2)?.to_vec()?,
        [9, 21, 10, 22]
    );
    let column = cube()?.narrow(0, 1..)?.narrow(2, ..1)?.broadcast(&[1, 1, 3, 2])?;
    assert_eq!((column.strides(), column.offset()), (&[0, 12, 4, 0][..], 12));
    assert_eq!(column.to_vec()?, [12, 12, 16, 16, 20, 20]);
    assert_eq!(Tensor::strided(&values, &[], &[], 23)?.transpose(0, -1)?.to_vec()?, [23]);
    assert_eq!(cube()?.narrow(0, 2..)?.to_vec()?, []);
    assert_eq!(Tensor::strided(&values, &[usize::MAX, 9, 0], &[0; 3], 99)?.to_vec()?, []);

    // Element numbers on both sides of 2^32, where the division changes.
    for rows in [u32::MAX as usize / 7, 1 << 33] {
        let repeated = Tensor::new(values.slice(..7), &[7])?.broadcast(&[rows, 7])?;
        assert_eq!(repeated.elements().slice(rows * 7 - 8..).to_vec()?, [6, 0, 1, 2, 3, 4, 5, 6]);
    }

    assert_says(Tensor::new(&values, &[5, 5]), "`storage` has 24 elements, but must have 25");
    assert_says(
        Tensor::new(&values, &[1; 9]),
        "a tensor has at most 8 dimensions, but this one has 9",
    );
    assert_says(
        Tensor::new(&values, &[1 << 32, 1 << 32]),
        "the shape is `[4294967296, 4294967296]`",
    );
    assert_says(
        Tensor::strided(&values, &[2], &[], 0),
        "`strides` has 0 dimensions, but must have 1",
    );
    for (stride, offset) in [(12, 0), (1, 22), (usize::MAX, 0), (1, usize::MAX)] {
        let refused = Tensor::strided(&values, &[3], &[stride], offset);
        assert!(matches!(refused, Err(Error::TensorOutOfBounds { len: 24, .. })), "{refused:?}");
    }
    assert_says(cube()?.transpose(0, -4), "dim -4 is outside -3..3");
    assert_says(cube()?.narrow(1, 1..4), "range 1..4 is not a part of 0..3");
    assert_says(cube()?.broadcast(&[2, 6, 4]), "shape [2, 3, 4] does not broadcast to [2, 6, 4]");
    assert_says(cube()?.broadcast(&[3, 4]), "shape [2, 3, 4] does not broadcast");
    Ok(())
}

fn gather_reads_what_the_index_names<B: Backend>(device: &Subject<B>) -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(0);
    for rank in 0..=8 {
        let ([from, index, _], dim) = shapes(rng, rank);
        let buckets = from.get(dim).copied().unwrap_or(1);
        let from = Host::random(rng, &from, true, |rng| rng.random::<i32>());
        let index = Host::random(rng, &index, true, |rng| rng.random_range(0..buckets) as i64);
        let found = from.upload(device)?.gather(dim as isize, &index.upload(device)?)?;
        let expected = index.positions().into_iter().map(|at| from.at(&named(&index, dim, &at)));
        assert_eq!((found.shape(), found.to_vec()?), (&index.shape[..], expected.collect()));
    }
    let from = vector(device, &[1, 2])?;
    assert_says(
        from.gather(0, &vector(device, &[0i64, 2])?),
        "index 2 at position [1] is outside 0..2",
    );
    assert_eq!(from.gather(0, &vector::<i64, B>(device, &[])?)?.shape(), [0]);
    Ok(())
}

fn a_refused_scatter_changes_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    let ones =
        |shape: &[usize]| Tensor::new(device.upload(&vec![1; shape.iter().product()])?, shape);
    let zeros = |shape: &[usize]| Tensor::new(device.zeros::<i64>(shape.iter().product())?, shape);
    let (mut target, src) = (ones(&[2, 5])?, ones(&[2, 4])?);
    for options in [Reduction::Sum, Reduction::Mean].map(|it| Scatter::new(it).include_self(false))
    {
        let mut scatter = |dim, index, src: &_| target.scatter_reduce(dim, &index, src, options);
        for bad in [5, 7, -1, 1 << 32, i64::MIN] {
            let index = Tensor::new(device.upload(&[0, 1, 2, 3, 4, 0, bad, 9])?, &[2, 4])?;
            let message = format!("index {bad} at position [1, 2] is outside 0..5 along dim 1");
            assert_says(scatter(-1, index, &src), &message);
        }
        let index = Tensor::new(device.upload(&[0, 2])?, &[2, 1])?.broadcast(&[2, 4])?;
        assert_says(
            scatter(0, index, &src),
            "index 2 at position [1, 0] is outside 0..2 along dim 0",
        );
        assert_says(scatter(2, zeros(&[2, 4])?, &src), "dim 2 is outside -2..2");
        assert_says(scatter(0, zeros(&[2])?, &src), "`index` has 1 dimensions, but must have 2");
        assert_says(scatter(0, zeros(&[1, 1])?, &ones(&[1])?), "`src` has 1 dimensions");
        assert_says(
            scatter(1, zeros(&[2, 5])?, &src),
            "`index` has size 5 along dim 1, but `src` has only 4",
        );
        let too_tall = scatter(1, zeros(&[3, 1])?, &ones(&[3, 1])?);
        assert_says(too_tall, "`index` has size 3 along dim 0, but `self` has only 2");
        let foreign = Tensor::new(device.another().zeros(8)?, &[2, 4])?;
        assert_says(scatter(1, zeros(&[2, 4])?, &foreign), "`src` lives on");
        scatter(1, zeros(&[9, 0])?, &src)?;
    }
    assert_eq!(target.to_vec()?, [1; 10]);
    assert_says(
        ones(&[0])?.scatter(0, &zeros(&[1])?, &ones(&[1])?),
        "index 0 at position [0] is outside 0..0",
    );
    device.synchronize()
}

fn only_a_target_that_truly_overlaps_is_refused<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut memory = device.zeros::<i32>(20)?;
    let index = Tensor::new(device.upload(&[0i64, 1, 2, 0, 1, 2])?, &[2, 3])?;
    let src = Tensor::new(device.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?;
    for strides in [[0, 1], [1, 1], [2, 1], [6, 3]] {
        let refused = Tensor::strided(&mut memory, &[2, 3], &strides, 0)?.scatter(1, &index, &src);
        assert!(matches!(refused, Err(Error::TensorOverlaps { .. })), "{strides:?}");
    }
    Tensor::strided(&mut memory, &[2, 3], &[3, 2], 0)?.scatter(1, &index, &src)?;
    assert_eq!(memory.slice(..9).to_vec()?, [1, 0, 2, 4, 3, 5, 0, 6, 0]);
    Ok(())
}

fn a_plan_runs_again_and_allocates_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    let index = vector(device, &Vec::from_iter((0..3000).map(|i| i64::from(i % 3 == 0))))?;
    let (ones, twos) = (vector(device, &[1f32; 3000])?, vector(device, &[2f32; 3000])?);
    let mut target = vector(device, &[0.0; 300])?;
    for deterministic in [false, true] {
        let (options, before) =
            (Scatter::new(Reduction::Sum).deterministic(deterministic), device.usage());
        let mut plan = ScatterPlan::new(&target, 0, &index, &ones, options)?;
        let mut kept = SortedScatterPlan::new(&target, 0, &index, &ones, options)?;
        device.trim();
        let (usage, told) = (device.usage(), plan.workspace_bytes() + kept.workspace_bytes());
        // The pool rounds each buffer up.
        assert!((told..told + told / 16 + 8192).contains(&(usage.live_bytes - before.live_bytes)));
        for src in [&ones, &twos] {
            plan.run(&mut target, &index, src)?;
            kept.run(&mut target, src)?;
        }
        assert_eq!(device.usage().allocations, usage.allocations);

        let (short, bad) = (vector(device, &[0.0; 2])?, vector(device, &[300i64; 3000])?);
        assert_says(
            kept.run(&mut target, &short),
            "the plan was made for [3000] as the shape of `src`, not [2]",
        );
        assert_says(plan.run(&mut target, &bad, &ones), "index 300 at position [0]");
        assert_says(SortedScatterPlan::new(&target, 0, &bad, &ones, options), "index 300");

        // A source that a fault has spoiled spoils the target, but not the plan.
        let mut spoiled = device.zeros::<f32>(3000)?;
        device
            .report(spoiled.update(op!(|x| if x == 0.0 { panic!("spoiled") } else { x })))
            .findings();
        let (spoiled, mut other) = (Tensor::new(spoiled, &[3000])?, target.to_contiguous()?);
        assert!(plan.run(&mut other, &index, &spoiled).and_then(|()| other.to_vec()).is_err());
        assert!(kept.run(&mut other, &spoiled).and_then(|()| other.to_vec()).is_err());
        let _ = device.synchronize();
        plan.run(&mut target, &index, &ones)?;
        kept.run(&mut target, &ones)?;
    }
    assert_eq!(target.narrow(0, ..3)?.to_vec()?, [32_000.0, 16_000.0, 0.0]);
    Ok(())
}

topic!(algorithms::tensors:
    views_move_no_data, gather_reads_what_the_index_names, a_refused_scatter_changes_nothing,
    only_a_target_that_truly_overlaps_is_refused, a_plan_runs_again_and_allocates_nothing,
);
