//! What is compared: each kernel with its sizes, its grid and its peers.

use warpsafe::{Launch, prelude::*};

use crate::{
    ours::{self, NORM_WIDTH, SOFTMAX_WIDTH, THREADS},
    plain,
};

/// Gives our launch for a size, the floats, the indices and the output.
type Ours =
    for<'a> fn(usize, &'a DeviceVec<f32>, &'a DeviceVec<u32>, &'a mut DeviceVec<f32>) -> Launch<'a>;

#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) name: &'static str,
    /// Its name in `peer.cu`.
    #[allow(dead_code, reason = "only a GPU has that peer")]
    pub(crate) kernel: &'static str,
    /// The size `n` on a CPU and on a GPU.
    pub(crate) sizes: [usize; 2],
    /// The number of floats that it reads and writes.
    pub(crate) lens: fn(usize) -> [usize; 2],
    pub(crate) indices: fn(usize) -> Vec<u32>,
    pub(crate) grid: fn(usize) -> Grid,
    /// The most that the two outputs may differ by, over the peer's, in the Euclidean norm.
    pub(crate) tolerance: f64,
    pub(crate) ours: Ours,
    pub(crate) plain: fn(usize, &[f32], &[u32], &mut [f32]),
}

/// A row of a kernel with a thread for each element, unless its fields say otherwise.
macro_rules! row {
    ($name:literal, $kernel:ident, $sizes:expr, $ours:expr $(, $field:ident: $value:expr)*) => {
        Row {
            $($field: $value,)*
            ..Row {
                name: $name,
                kernel: stringify!($kernel),
                sizes: $sizes,
                lens: |n| [n, n],
                indices: |_| vec![0],
                grid: |n| Grid::covering(n, THREADS),
                tolerance: 1e-4,
                ours: $ours,
                plain: plain::$kernel,
            }
        }
    };
}

/// A pseudo-random number for each place.
pub(crate) fn hash(i: usize) -> u32 {
    let z = (i as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) as u32
}

/// The starts of `n` rows of 1 to 16 entries, and then their columns, within 4,096 of the diagonal.
fn sparse_matrix(n: usize) -> Vec<u32> {
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..n {
        for _ in 0..=hash(row) % 16 {
            columns.push(((row + hash(columns.len()) as usize % 4096) % n) as u32);
        }
        starts.push(columns.len() as u32);
    }
    [starts, columns].concat()
}

/// The kernels that `fast::` has something for.
pub(crate) fn of_functions<const FAST: bool>() -> Vec<Row> {
    let gravity = if FAST { "Gravity, `rsqrt`" } else { "Gravity, `1 / sqrt`" };
    vec![
        row!("64 sines", sines, [1 << 17, 1 << 22], |_, x, _, y| ours::sines::<FAST>(x, y)),
        row!("Black-Scholes", black_scholes, [1 << 21, 1 << 26],
            |n, x, _, y| ours::black_scholes::<FAST>(n, x, y), lens: |n| [3 * n, 2 * n]),
        row!("", gravity, [1 << 12, 1 << 16], |_, x, _, y| ours::gravity::<FAST>(x, y),
            name: gravity, kernel: if FAST { "gravity_rsqrt" } else { "gravity" },
            lens: |n| [4 * n, 4 * n]),
        row!("Softmax", softmax, [1 << 23, 1 << 27], |_, x, _, y| ours::softmax::<FAST>(x, y),
            grid: |n| Grid::new(n / SOFTMAX_WIDTH, THREADS)),
        row!("GELU", gelu, [1 << 22, 1 << 27], |_, x, _, y| ours::gelu::<FAST>(x, y)),
    ]
}

pub(crate) fn others() -> Vec<Row> {
    let square = |n| Grid::covering((n, n), (32, 8));
    vec![
        row!("Less `block::sum`", less_block_sum, [1 << 23, 1 << 27], |_, x, _, y| {
            ours::less_block_sum(x, y)
        }),
        row!("Layer norm by shuffles", layer_norm, [1 << 23, 1 << 27],
            |_, x, _, y| ours::layer_norm(x, y), grid: |n| Grid::covering(n / NORM_WIDTH * 32, THREADS)),
        // nvcc fuses, which changes the count of some points at the edge.
        row!("Mandelbrot", mandelbrot, [500, 8000], |n, _, _, y| ours::mandelbrot(n, y),
            lens: |n| [1, n * n], grid: square, tolerance: 0.02),
        row!("5 × 5 blur", blur, [2000, 10_000], |n, x, _, y| ours::blur(n, x, y),
            lens: |n| [(n + 4) * (n + 4), n * n], grid: square),
        row!("Sparse product", sparse_product, [500_000, 5_000_000],
            |n, x, index, y| {
                ours::sparse_product(index.slice(..=n), index.slice(n + 1..), x.slice(n..), x.slice(..n), y)
            },
            lens: |n| [17 * n, n], indices: sparse_matrix),
    ]
}
