//! Conjugate gradient on a chain of springs, whose right side is all ones.

use std::{cell::RefCell, mem};

use rayon::prelude::*;
use warpsafe::prelude::*;

use crate::common::{Result, Sample, time};

pub(crate) const TURNS: usize = 200;
/// So near to 2 that the residual is far from vanishing after all the turns.
const DIAGONAL: f32 = 2.01;

#[kernel]
fn apply(t: Thread, x: &[f32], out: &mut [f32]) {
    let i = t.global_index();
    if i < x.len() {
        let left = if i > 0 { x[i - 1] } else { 0.0 };
        let right = if i + 1 < x.len() { x[i + 1] } else { 0.0 };
        out[i] = DIAGONAL * x[i] - left - right;
    }
}

/// The solution's first and middle unknowns, as far as they agree between groupings of the sums.
fn checksum(first: f32, middle: f32) -> u64 {
    middle.round() as u64 * 1000 + (first * 4.0).round() as u64
}

/// `x`, `r`, `p`, `q`, and the three scalars.
type State = [DeviceVec<f32>; 7];

fn turns([x, r, p, q, rr, next, pq]: &mut State, count: usize) -> warpsafe::Result<()> {
    for _ in 0..count {
        apply(&*p, &mut *q).launch(x.device(), Grid::covering(x.len(), 256))?;
        (&*p).dot_into(&*q, &mut *pq)?;
        x.update_with(&*p, op!(|x, p| x + rr[0] / pq[0] * p))?;
        r.update_with(&*q, op!(|r, q| r - rr[0] / pq[0] * q))?;
        (&*r).dot_into(&*r, &mut *next)?;
        p.update_with(&*r, op!(|p, r| r + next[0] / rr[0] * p))?;
        mem::swap(rr, next);
    }
    Ok(())
}

/// A replay has `recorded` turns, an even number. With 0 there is no recording.
pub(crate) fn ours(
    device: &Device,
    len: usize,
    recorded: usize,
    iterations: u64,
) -> Result<Sample> {
    let vectors = [len, len, len, len, 1, 1, 1].into_iter().map(|len| device.zeros(len));
    let mut state: State = vectors.collect::<warpsafe::Result<Vec<_>>>()?.try_into().unwrap();
    let recording = RefCell::new(device.record(|| turns(&mut state, recorded))?);
    let start = |[x, r, p, _, rr, ..]: &mut State| {
        x.fill(0.0).and(r.fill(1.0)).and(p.fill(1.0))?;
        Ok((&*r).dot_into(&*r, rr).and(device.synchronize())?)
    };
    let time = time(iterations, &mut state, start, |state| {
        match TURNS.checked_div(recorded) {
            Some(count) => {
                (0..count).try_for_each(|_| recording.borrow_mut().replay(state.each_mut()))?
            }
            None => turns(state, TURNS)?,
        }
        Ok(device.synchronize()?)
    })?;
    Ok(Sample { time, checksum: checksum(state[0].get(0)?, state[0].get(len / 2)?) })
}

pub(crate) fn with_rayon(len: usize, iterations: u64) -> Result<Sample> {
    let dot = |a: &[f32], b: &[f32]| a.par_iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let mut state = [(); 4].map(|()| vec![0.0; len]);
    let start = |[x, r, p, _]: &mut [Vec<f32>; 4]| {
        [(x, 0.0), (r, 1.0), (p, 1.0)].into_iter().for_each(|(vector, value)| vector.fill(value));
        Ok(())
    };
    let time = time(iterations, &mut state, start, |[x, r, p, q]| {
        let mut rr = len as f32;
        for _ in 0..TURNS {
            q.par_iter_mut().enumerate().for_each(|(i, q)| {
                let left = if i > 0 { p[i - 1] } else { 0.0 };
                *q = DIAGONAL * p[i] - left - p.get(i + 1).unwrap_or(&0.0);
            });
            let step = rr / dot(p, q);
            x.par_iter_mut().zip(&*p).for_each(|(x, p)| *x += step * p);
            r.par_iter_mut().zip(&*q).for_each(|(r, q)| *r -= step * q);
            let next = dot(r, r);
            let share = next / mem::replace(&mut rr, next);
            p.par_iter_mut().zip(&*r).for_each(|(p, r)| *p = r + share * *p);
        }
        Ok(())
    })?;
    Ok(Sample { time, checksum: checksum(state[0][0], state[0][len / 2]) })
}
