//! Each form of the matrix instructions, on raw registers and shared memory.
//!
//! On a Hopper GPU the simulator's results for random inputs must be the GPU's: exactly for integers
//! and for movements, and within [`Form::bound`] for floats.

use warpsafe::{
    Device, Grid, Simulator,
    ptx::{Arg, Module, PtxBackend},
};

use crate::values::Values;

const THREADS: usize = 128;
/// The bytes that each thread has of an operand, and those of shared memory.
const OWN: usize = 64;
const SHARED: usize = 16 << 10;

struct Form {
    /// It has registers from `a0`, `b0` and `c0`, and leaves its results in the last. Shared memory
    /// starts at `base`, and has factors too. `row` lies in it, and differs from thread to thread.
    code: String,
    factors: &'static str,
    sums: &'static str,
    /// The length of a product's sum, or 0 for a movement.
    depth: usize,
    results: usize,
}

fn bits(ty: &str) -> usize {
    if ty.starts_with('e') {
        8
    } else {
        ty.trim_start_matches(char::is_alphabetic).parse().unwrap()
    }
}

/// The registers of a lane that hold its part of so many elements.
fn registers(name: char, elements: usize, ty: &str) -> String {
    let count = elements * bits(ty) / 32 / bits(ty).max(32);
    format!("{{{}}}", Vec::from_iter((0..count).map(|n| format!("{name}{n}"))).join(", "))
}

fn forms() -> Vec<Form> {
    let mut all = Vec::new();
    for (factors, sums, shapes) in [
        ("f16", "f16", &[[16, 8], [16, 16]][..]),
        ("f16", "f32", &[[16, 8], [16, 16]]),
        ("bf16", "f32", &[[16, 8], [16, 16]]),
        ("tf32", "f32", &[[16, 4], [16, 8]]),
        ("e4m3", "f32", &[[16, 32]]),
        ("e5m2", "f32", &[[16, 32]]),
        ("f64", "f64", &[[8, 4], [16, 4], [16, 8], [16, 16]]),
        ("s8", "s32", &[[8, 16], [16, 16], [16, 32]]),
        ("u8", "s32", &[[8, 16], [16, 32]]),
        ("s4", "s32", &[[8, 32], [16, 32], [16, 64]]),
        ("b1", "s32", &[[8, 128], [16, 128], [16, 256]]),
    ] {
        let (count, clamp) = (
            if factors == "b1" { ".and.popc" } else { "" },
            if factors == "u8" { ".satfinite" } else { "" },
        );
        for &[m, k] in shapes {
            let (a, b, c) = (
                registers('a', m * k, factors),
                registers('b', 8 * k, factors),
                registers('c', m * 8, sums),
            );
            let code = format!(
                "mma.sync.aligned.m{m}n8k{k}.row.col{clamp}.{sums}.{factors}.{factors}.{sums}{count} {c}, {a}, {b}, {c};"
            );
            all.push(Form { code, factors, sums, depth: k, results: m / 4 });
        }
        if matches!(factors, "f64" | "s4" | "b1") {
            continue;
        }
        let (depth, sum, left) = (
            256 / bits(factors),
            registers('c', 16 * 32, sums),
            registers('a', 128 * 32 / bits(factors), factors),
        );
        let turns: &[[&str; 2]] =
            if depth == 16 { &[[", 0", ", 0"], [", 1", ", 1"]] } else { &[["", ""]] };
        let signs = if sums == "s32" { "" } else { ", -1, -1" };
        for (swizzle, [first, second]) in
            (0..4u64).flat_map(|it| turns.iter().map(move |&turn| (it, turn)))
        {
            for (a, first) in [("left", first), (&*left, "")] {
                let layout = swizzle << 62 | 64 << 32 | 16 << 16;
                let code = format!(
                    "bfe.u32 row, base, 4, 14; cvt.u64.u32 left, row; or.b64 left, left, {layout}; add.u64 right, left, 512;
                     wgmma.fence.sync.aligned;
                     wgmma.mma_async.sync.aligned.m64n32k{depth}.{sums}.{factors}.{factors} {sum}, {a}, right, 1{signs}{first}{second};
                     wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                );
                all.push(Form { code, factors, sums, depth, results: 16 });
            }
        }
    }
    let movement = |code| Form { code, factors: "u8", sums: "s32", depth: 0, results: 4 };
    all.push(movement("movmatrix.sync.aligned.m8n8.trans.b16 c0, a0;".into()));
    for (count, turn) in [1, 2, 4].into_iter().flat_map(|it| [(it, ""), (it, ".trans")]) {
        let (shape, [a, c]) = (
            format!("sync.aligned.m8n8.x{count}{turn}.shared.b16"),
            ['a', 'c'].map(|it| registers(it, 32 * count, "b32")),
        );
        all.push(movement(format!("ldmatrix.{shape} {c}, [row];")));
        all.push(movement(format!(
            "stmatrix.{shape} [row], {a}; bar.sync 0; ld.shared.v4.b32 {{c0, c1, c2, c3}}, [row];"
        )));
    }
    all
}

impl Form {
    fn module(&self) -> Module {
        let size = if self.sums == "f64" { 8 } else { 4 };
        let each = |line: &dyn Fn(usize, usize) -> String| {
            String::from_iter((0..OWN / size).map(|n| line(n, n * size)))
        };
        let ty = format!("b{}", 8 * size);
        let loads = each(&|n, at| {
            format!(
                "ld.{ty} a{n}, [own+{at}]; ld.{ty} b{n}, [own+{}]; ld.{ty} c{n}, [out+{at}];\n",
                at + OWN
            )
        });
        let stores = each(&|n, at| format!("st.{ty} [out+{at}], c{n};\n"));
        let fills = String::from_iter(
            (0..2 * OWN)
                .step_by(4)
                .map(|at| format!("ld.b32 word, [own+{at}]; st.shared.b32 [row+{at}], word;\n")),
        );
        let text = format!(
            ".version 8.4\n.target sm_90a\n.address_size 64
            .visible .entry k(.param .u64 factors, .param .u64 sums) {{
                .shared .align 1024 .b8 tile[{SHARED}];
                .reg .{ty} a<16>, b<16>, c<16>; .reg .b32 t, base, row, word; .reg .b64 own, out, left, right;
                mov.u32 t, %tid.x; mov.u32 base, tile; mad.lo.u32 row, t, 2 * {OWN}, base;
                ld.param.u64 own, [factors]; mad.wide.u32 own, t, 2 * {OWN}, own;
                ld.param.u64 out, [sums]; mad.wide.u32 out, t, {OWN}, out;
                {loads}{fills}fence.proxy.async; bar.sync 0;\n{}\n{stores}}}",
            self.code
        );
        Module::parse("form.ptx", text).unwrap()
    }

    /// Each thread's results, from factors and sums that are filled so.
    fn run<B: PtxBackend>(&self, device: &Device<B>, [factors, sums]: [&str; 2]) -> Vec<f64> {
        let values = |ty: &str, bytes, fill| {
            let ty = match ty {
                "tf32" => "f32",
                "s32" => "i32",
                _ => {
                    if bits(ty) <= 8 {
                        "u8"
                    } else {
                        ty
                    }
                }
            };
            Values::parse(&format!("{ty}[{}]={fill}", bytes * 8 / bits(ty)), &mut (bytes as u64))
        };
        let (factors, sums) =
            (values(self.factors, SHARED, factors), values(self.sums, THREADS * OWN, sums));
        let buffers = [&factors, &sums].map(|it| device.upload(&it.bytes).unwrap());
        let (mut loaded, arguments) =
            (self.module().load(device).unwrap(), buffers.each_ref().map(Arg::buffer));
        // SAFETY: only kernels that the simulator finds clean on these inputs go to a GPU.
        let outcome = unsafe { loaded.launch_unchecked("k", Grid::new(1, THREADS), &arguments) };
        outcome.unwrap_or_else(|error| panic!("{}: {error}", self.code));
        let results = Values { bytes: buffers[1].to_vec().unwrap(), ..sums };
        let integers = || {
            results.bytes.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into()).collect()
        };
        let all = results.floats().unwrap_or_else(integers);
        all.chunks(all.len() / THREADS).flat_map(|own| &own[..self.results]).copied().collect()
    }

    /// How far a float may be from the GPU's, where no factor and no first sum is beyond ±1. A GPU
    /// cuts the terms of a sum, and keeps fewer of their bits with factors of 8 bits.
    #[cfg(feature = "cuda")]
    fn bound(&self) -> f64 {
        let precision = match self.sums {
            "s32" => return 0.0,
            "f64" => -50,
            _ if self.sums == "f16" || bits(self.factors) == 8 => -9,
            _ => -19,
        };
        (self.depth + 1) as f64 * 2f64.powi(precision)
    }
}

#[test]
fn a_product_of_ones_counts_its_terms() {
    let device = Device::new(Simulator::default());
    for form in forms() {
        let one = [("e4m3", "56"), ("e5m2", "60"), ("s4", "17"), ("b1", "255")]
            .into_iter()
            .find(|it| it.0 == form.factors);
        let results = form.run(&device, [one.map_or("1", |it| it.1), "3"]);
        // A movement leaves some of the sums as they were.
        let is_right = |&it: &f64| {
            it == (form.depth + 3) as f64 || form.depth == 0 && it == f64::from(0x0101_0101)
        };
        assert!(results.iter().all(is_right), "{}: {results:?}", form.code);
    }
}

#[test]
fn ptxas_takes_each_form() {
    let file = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("forms.ptx");
    let texts = forms().into_iter().enumerate().map(|(n, form)| {
        let (module, name) = (form.module(), format!("entry k{n}"));
        let (head, kernel) = module.text().split_once(".visible").unwrap();
        format!("{}.visible{}\n", if n == 0 { head } else { "" }, kernel.replace("entry k", &name))
    });
    warpsafe_test_tools::assemble_for(&file, &String::from_iter(texts), "sm_90a");
}

#[test]
#[cfg(feature = "cuda")]
fn each_form_gives_what_a_hopper_gpu_does() {
    let Some(cuda) = warpsafe_test_tools::gpu(warpsafe::Cuda::new()) else { return };
    let (gpu, simulator, mut complaints) =
        (Device::new(cuda), Device::new(Simulator::default()), Vec::new());
    for form in forms() {
        let fills = match (form.sums, bits(form.factors)) {
            ("s32", _) => ["0..256", "2147000000..2147483647"],
            (_, 8) => ["0..57", "-1..1"],
            _ => ["-1..1"; 2],
        };
        let (ours, theirs) = (form.run(&simulator, fills), form.run(&gpu, fills));
        let odd = ours
            .iter()
            .zip(&theirs)
            .position(|(a, b)| (a - b).abs() > form.bound() || a.is_nan() || b.is_nan());
        complaints.extend(odd.map(|at| {
            format!("{}: result {at} is {}, but {} on the GPU", form.code, ours[at], theirs[at])
        }));
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}
