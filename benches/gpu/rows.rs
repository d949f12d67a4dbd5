//! What is compared with what, and the ratio that each row aims for.

use crate::{
    common::{
        Result, Sample,
        ours::{Keys, Ours},
        users,
    },
    size, work,
};

type Work = Box<dyn Fn(&Ours, u64) -> Result<Sample>>;

pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) len: usize,
    pub(crate) ours: Work,
    pub(crate) peer: &'static str,
    /// The work and its variant, as `cub/main.cu` names them.
    pub(crate) request: (&'static str, usize),
    pub(crate) target: Option<f64>,
    /// For work that memory bandwidth bounds, the fewest bytes that it must read and write.
    pub(crate) bytes: Option<f64>,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Plain,
    /// Its peer shows what memory bandwidth allows.
    Ceiling,
    /// Its setup takes seconds, so it is sampled once.
    Transfer,
}

impl Row {
    fn variant(&mut self, variant: usize) -> &mut Self {
        self.request.1 = variant;
        self
    }

    fn peer(&mut self, peer: &'static str) -> &mut Self {
        self.peer = peer;
        self
    }

    fn target(&mut self, target: f64) -> &mut Self {
        self.target = Some(target);
        self
    }

    fn moves(&mut self, bytes_per_element: f64) -> &mut Self {
        self.bytes = Some(bytes_per_element * self.len as f64);
        self
    }
}

struct Rows {
    rows: Vec<Row>,
    /// The length of the rows that are added next, which their names give for a `#`.
    len: usize,
}

impl Rows {
    fn add(
        &mut self,
        name: &str,
        request: &'static str,
        ours: impl Fn(&Ours, u64) -> Result<Sample> + 'static,
    ) -> &mut Row {
        self.rows.push_mut(Row {
            name: name.replace('#', &size(self.len)),
            len: self.len,
            ours: Box::new(ours),
            peer: "CUB",
            request: (request, 0),
            target: None,
            bytes: None,
            role: Role::Plain,
        })
    }
}

pub(crate) fn all(len: usize) -> Vec<Row> {
    let mut rows = Rows { rows: Vec::new(), len };
    for group in [streams, sorts, short_inputs, counts, segments, kernels, transfers] {
        rows.len = len;
        group(&mut rows);
    }
    rows.rows
}

fn streams(rows: &mut Rows) {
    let memcpy = "`cudaMemcpyAsync`";
    rows.add("Copy, # u32", "copy", work::copy).peer(memcpy).moves(8.0).role = Role::Ceiling;
    rows.add("Transform, # u32", "copy", work::transform).peer(memcpy).moves(8.0);
    rows.add("Sum, # u32", "sum", Ours::sum).target(1.0).moves(4.0);
    rows.add("Sum, # f32", "sum_f32", work::sum_floats).target(1.0).moves(4.0);
    rows.add("Zip, map and sum, # u32", "thrust_dot", work::dot).peer("Thrust").moves(8.0);
    rows.add("Scan, # u32", "scan", Ours::scan).target(1.1).moves(8.0);
    rows.add("Scan, # f32", "scan_f32", work::scan_floats::<f32>).target(1.0).moves(8.0);
    rows.add("Scan, # f64", "scan_f64", work::scan_floats::<f64>).target(1.0).moves(16.0);
    rows.add("Filter half, # u32", "filter", work::filter).target(1.1).moves(6.0);
}

fn sorts(rows: &mut Rows) {
    let target = |keys| if matches!(keys, Keys::Uniform) { 1.5 } else { 1.15 };
    let spreads = Keys::SPREADS.map(|keys| (keys, keys.name(), target(keys)));
    for (keys, name, target) in spreads.into_iter().chain([(Keys::Small, "below 2^16", 1.5)]) {
        let sort = move |ours: &Ours, n| ours.sort_spread(keys, n);
        rows.add(&format!("Sort, # u32, {name}"), "sort", sort)
            .variant(keys as usize)
            .target(target);
    }
    rows.add("Sort, # u32 pairs", "sort_pairs", work::sort_pairs).target(1.25);
    rows.add("Sort, # u64", "sort_u64", Ours::sort::<u64>).target(1.25);
    rows.add("Merge sort, # u32", "merge_sort", work::merge_sort).target(1.0);
}

fn short_inputs(rows: &mut Rows) {
    let longest = rows.len;
    for len in [10, 16, 20, 24].map(|power| 1 << power).into_iter().filter(|&len| len < longest) {
        rows.len = len;
        rows.add("Sum, # u32", "sum", Ours::sum).target(1.0);
        rows.add("Scan, # u32", "scan", Ours::scan).target(1.0);
        rows.add("Scan, # f32", "scan_f32", work::scan_floats::<f32>).target(1.0);
        rows.add("Sort, # u32", "sort", Ours::sort::<u32>).target(1.0);
    }
    rows.len = 1_000_000;
    rows.add("Sum, # u32", "thrust_sum", Ours::sum).peer("Thrust").target(2.0);
    rows.add("Scan, # u32", "thrust_scan", Ours::scan).peer("Thrust").target(2.0);
    rows.add("Sort, # u32", "thrust_sort", Ours::sort::<u32>).peer("Thrust").target(2.0);
}

fn counts(rows: &mut Rows) {
    rows.add("Histogram, # u32", "histogram_u32", work::histogram::<u32>).target(1.0).moves(4.0);
    rows.add("Histogram, # u8", "histogram_u8", work::histogram::<u8>).target(1.0).moves(1.0);
    rows.add("Histogram, # f32", "histogram_f32", work::histogram_even).target(1.0).moves(4.0);
    for mean in [10, 1000] {
        let name = format!("Reduce by key, # u32, runs of about {mean}");
        let row =
            rows.add(&name, "reduce_by_key", move |ours, n| work::reduce_by_key(ours, mean, n));
        row.variant(mean).target(1.0).moves(8.0 + 8.0 / mean as f64);
    }
}

fn segments(rows: &mut Rows) {
    let lengths = |length| match length {
        work::PARETO => "Pareto lengths".into(),
        _ => format!("length {}", size(length)),
    };
    rows.len = rows.len.div_ceil(4);
    for length in [10, 100, 10_000, work::PARETO] {
        let name = format!("Segmented sort, # u32, {}", lengths(length));
        let sort = move |ours: &Ours, n| work::segmented_sort(ours, length, n);
        rows.add(&name, "segmented_sort", sort).variant(length).target(1.0);
    }
    rows.add("Sum, # f32", "sum_f32", work::sum_floats).moves(4.0);
    for length in [10, 100, 10_000, 1 << 22, work::PARETO] {
        let name = format!("Segmented sum, # f32, {}", lengths(length));
        let sum = move |ours: &Ours, n| work::segmented_sum(ours, length, n);
        let row = rows.add(&name, "segmented_sum", sum).variant(length);
        if length != work::PARETO {
            row.moves(4.0 + 8.0 / length as f64);
        }
    }
}

fn kernels(rows: &mut Rows) {
    let square = |name: &str, side: usize| format!("Kernel: {name}, {side} × {side} f32");
    let (side, first) = (users::side(rows.len), rows.rows.len());
    rows.add("Kernel: saxpy, # f32", "saxpy", Ours::saxpy).moves(12.0);
    rows.add(&square("transpose", side), "transpose", Ours::transpose).moves(8.0);
    rows.add(&square("stencil", side), "stencil", Ours::stencil).moves(8.0);
    let product = square("matrix product", users::product_side(rows.len));
    rows.add(&product, "matrix_product", Ours::matrix_product);
    for row in &mut rows.rows[first..] {
        row.peer("nvcc -O3").target(0.9);
    }
}

fn transfers(rows: &mut Rows) {
    let memcpy = "pageable `cudaMemcpy`";
    let upload = rows.add("Upload from a `Vec`, # u32", "upload", work::upload);
    upload.peer(memcpy).target(2.0).role = Role::Transfer;
    let download = rows.add("Download to a new `Vec`, # u32", "download", work::download);
    download.peer(memcpy).target(2.0).role = Role::Transfer;
}
