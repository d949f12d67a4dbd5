//! Speckle images of one analytic pattern, so that the truth owes nothing to interpolation.

use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::{field::Field, picture::Picture};

/// A Gaussian spot's standard deviation, and the pixels that there are for each spot.
const SPOT: f64 = 1.5;
const AREA: usize = 16;
/// The pattern goes on this far beyond the image.
const BORDER: f64 = 40.0;

/// An affine map about the image's middle, and a change of light.
#[derive(Clone, Copy)]
pub(crate) struct Motion {
    pub(crate) shift: [f64; 2],
    /// The derivatives of u and of v by x and y.
    pub(crate) gradients: [[f64; 2]; 2],
    pub(crate) gain: f64,
    pub(crate) offset: f64,
}

impl Motion {
    pub(crate) const NONE: Self =
        Self { shift: [0.0; 2], gradients: [[0.0; 2]; 2], gain: 1.0, offset: 0.0 };
    pub(crate) const DEMONSTRATION: Self = Self {
        shift: [3.4, -2.7],
        gradients: [[0.006, -0.004], [0.003, -0.005]],
        gain: 0.8,
        offset: 0.15,
    };

    /// Of a point of the reference, in a square image.
    pub(crate) fn displacement(&self, side: usize, point: [f64; 2]) -> [f64; 2] {
        let [x, y] = point.map(|along| along - side as f64 / 2.0);
        [0, 1].map(|i| self.shift[i] + self.gradients[i][0] * x + self.gradients[i][1] * y)
    }

    /// The distance from the truth, over the valid subsets.
    pub(crate) fn rms_error(&self, side: usize, field: &Field) -> f64 {
        let squared = field.mean(|centre, fit| {
            let [u, v] = self.displacement(side, centre.map(f64::from));
            (f64::from(fit.warp[0]) - u).powi(2) + (f64::from(fit.warp[3]) - v).powi(2)
        });
        squared.sqrt()
    }
}

/// The pattern of a seed after a motion. Each pixel is the pattern's value where it came from.
pub(crate) fn draw(side: usize, seed: u64, motion: Motion) -> Picture {
    let [[ux, uy], [vx, vy]] = motion.gradients;
    let scale = 1.0 / ((1.0 + ux) * (1.0 + vy) - uy * vx);
    let (mut rng, extent) = (SmallRng::seed_from_u64(seed), side as f64 + BORDER);
    let mut pixels = vec![0.0; side * side];
    for _ in 0..(side + 2 * BORDER as usize).pow(2) / AREA {
        let spot = [(); 2].map(|()| rng.random_range(-BORDER..extent));
        let (strength, [u, v]) = (rng.random_range(0.1..0.3), motion.displacement(side, spot));
        let near = |centre: f64| {
            (centre - 6.0 * SPOT) as usize..((centre + 6.0 * SPOT + 1.0) as usize).min(side)
        };
        for y in near(spot[1] + v) {
            for x in near(spot[0] + u) {
                let (dx, dy) = (x as f64 - spot[0] - u, y as f64 - spot[1] - v);
                let before =
                    [((1.0 + vy) * dx - uy * dy) * scale, ((1.0 + ux) * dy - vx * dx) * scale];
                pixels[y * side + x] += strength
                    * (-(before[0].powi(2) + before[1].powi(2)) / (2.0 * SPOT * SPOT)).exp();
            }
        }
    }
    let lit = |value: f64| (motion.gain * value + motion.offset) as f32;
    Picture { width: side, height: side, pixels: pixels.into_iter().map(lit).collect() }
}
