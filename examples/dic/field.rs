//! Runs the stages on a pair of images, and decides which results can be trusted.

use std::{fmt, time::Duration};

use warpsafe::{backend::TileShape, prelude::*};

use crate::{
    Result,
    picture::Picture,
    refine::{Fit, refine},
    search::search,
    spline::prefilter,
    subset::Subsets,
};

const LEAST_ZNCC: f32 = 0.9;
/// In pixels.
const MOST_UNCERTAINTY: f32 = 0.1;
const STEEPEST_GRADIENT: f32 = 0.5;
/// Unrelated speckles correlate this well with a chance of about `e^-LEAST_EVIDENCE`, at one shift.
const LEAST_EVIDENCE: f32 = 25.0;
/// A second match must leave this many times the residual of the first.
const LEAST_LEAD: f32 = 4.0;
/// A residual up to this may be the spline's, near an edge or on fine speckles.
const INTERPOLATION_RESIDUAL: f32 = 0.003;

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Settings {
    /// A subset has 2M + 1 pixels a side
    #[arg(long, value_name = "M", default_value_t = 16)]
    pub(crate) radius: u32,
    /// The pixels between neighbouring subsets
    #[arg(long, value_name = "S", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) step: u32,
    /// The largest shift to search for, in pixels
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(..=100))]
    pub(crate) search: u32,
}

pub(crate) struct Field {
    pub(crate) subsets: Subsets,
    /// Row by row. An invalid subset has no numbers.
    pub(crate) fits: Vec<Option<Fit>>,
    /// Of the search, and of Gauss-Newton.
    times: [Duration; 2],
}

impl Field {
    pub(crate) fn measure(
        device: &Device,
        pair: &[Picture; 2],
        settings: Settings,
    ) -> Result<Self> {
        let subsets = lay_out(pair, settings)?;
        let (reference, deformed) =
            (device.upload(&pair[0].pixels)?, device.upload(&pair[1].pixels)?);
        let reference_spline = prefilter(&reference, subsets.width, subsets.height)?;
        let deformed_spline = prefilter(&deformed, subsets.width, subsets.height)?;

        let count = subsets.counts().iter().product();
        let (mut starts, mut fits) = (device.scratch(count)?, device.scratch(count)?);
        // A core is fastest with a subset to itself.
        let threads = if device.capabilities().tile_shape == TileShape::Deep { 1 } else { 64 };
        let scores = (2 * settings.search as usize + 1).pow(2) * size_of::<f32>();
        let times = [
            search(&reference, &deformed, subsets, settings.search as i32, &mut starts)
                .time(device, Grid::new(count, threads).shared_bytes(scores))?,
            refine(&reference, &reference_spline, &deformed_spline, subsets, &starts, &mut fits)
                .time(device, Grid::new(2 * count, threads))?,
        ];
        Ok(Self { subsets, fits: fits.to_vec()?.into_iter().map(judge).collect(), times })
    }

    /// Each valid subset's centre and fit.
    pub(crate) fn valid(&self) -> impl Iterator<Item = ([i32; 2], Fit)> {
        self.fits
            .iter()
            .enumerate()
            .filter_map(|(number, fit)| Some((self.subsets.centre(number), (*fit)?)))
    }

    /// Over the valid subsets.
    pub(crate) fn mean(&self, of: impl Fn([i32; 2], Fit) -> f64) -> f64 {
        self.valid().map(|(centre, fit)| of(centre, fit)).sum::<f64>() / self.valid().count() as f64
    }

    pub(crate) fn csv(&self) -> String {
        let rows = self.fits.iter().enumerate().map(|(number, fit)| {
            let ([x, y], valid) = (self.subsets.centre(number), u8::from(fit.is_some()));
            let ([u, ux, uy, v, vx, vy], zncc) =
                fit.map_or(([f32::NAN; 6], f32::NAN), |it| (it.warp, it.zncc));
            format!("{x},{y},{u:.5},{v:.5},{zncc:.6},{valid},{ux:.6},{uy:.6},{vx:.6},{vy:.6}\n")
        });
        ["x,y,u,v,zncc,valid,du_dx,du_dy,dv_dx,dv_dy\n".to_owned()]
            .into_iter()
            .chain(rows)
            .collect()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, side) = (self.fits.len(), self.subsets.side());
        writeln!(
            f,
            "{} of {count} subsets of {side} by {side} pixels are valid",
            self.valid().count()
        )?;
        let mean = |of: fn(Fit) -> f32| self.mean(|_, fit| of(fit).into());
        if self.valid().next().is_some() {
            let (u, v, zncc) = (mean(|it| it.warp[0]), mean(|it| it.warp[3]), mean(|it| it.zncc));
            let iterations = mean(|it| it.iterations as f32);
            writeln!(
                f,
                "means: u {u:.4} px, v {v:.4} px, ZNCC {zncc:.4}, {iterations:.2} iterations"
            )?;
        }
        let [search, refine] = self.times.map(|time| count as f64 / time.as_secs_f64());
        write!(f, "points a second: search {search:.0}, Gauss-Newton {refine:.0}")
    }
}

fn lay_out([reference, deformed]: &[Picture; 2], settings: Settings) -> Result<Subsets> {
    let (width, height, radius) = (reference.width, reference.height, settings.radius as usize);
    if (deformed.width, deformed.height) != (width, height) {
        let other = format!("{} by {}", deformed.width, deformed.height);
        return Err(
            format!("the images differ in size: {width} by {height} pixels, and {other}").into()
        );
    }
    if (width + 4) * (height + 4) > i32::MAX as usize {
        return Err(format!("an image of {width} by {height} has 2^31 pixels or more").into());
    }
    let most = width.min(height).saturating_sub(1) / 2;
    if !(1..=most).contains(&radius) {
        let image = format!("an image of {width} by {height} pixels");
        return Err(
            format!("radius {radius} does not fit {image}: it must be from 1 to {most}").into()
        );
    }
    let step = settings.step.min(i32::MAX as u32) as i32;
    Ok(Subsets { width: width as i32, height: height as i32, radius: radius as i32, step })
}

/// The better of a subset's two fits, unless there is any doubt about it.
fn judge(mut fits: [Fit; 2]) -> Option<Fit> {
    let residual =
        |fit: Fit| if fit.iterations > 0 && fit.zncc.is_finite() { 1.0 - fit.zncc } else { 2.0 };
    fits.sort_by(|a, b| residual(*a).total_cmp(&residual(*b)));
    let [best, rival] = fits;
    let [u, ux, uy, v, vx, vy] = best.warp;
    let is_elsewhere = (rival.warp[0] - u).hypot(rival.warp[3] - v) > 0.5;
    // A rival that has not converged might still have won.
    let is_ambiguous = is_elsewhere
        && (residual(rival) < LEAST_LEAD * residual(best).max(INTERPOLATION_RESIDUAL)
            || !rival.converged && rival.zncc >= LEAST_ZNCC);
    let trusted = best.converged
        && best.zncc >= LEAST_ZNCC
        && best.uncertainty <= MOST_UNCERTAINTY
        && [ux, uy, vx, vy].iter().all(|gradient| gradient.abs() <= STEEPEST_GRADIENT)
        && -0.5 * best.speckles * (1.0 - best.zncc * best.zncc).max(1e-4).ln() >= LEAST_EVIDENCE
        && !is_ambiguous;
    trusted.then_some(best)
}
