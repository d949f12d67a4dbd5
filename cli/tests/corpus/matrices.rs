//! Each form of the matrix instructions, on raw registers and shared memory.
//!
//! On a Hopper GPU the simulator's results for random inputs must be the GPU's: exactly for integers
//! and for movements, and within [`Form::bound`] for floats. With [`coarse`] floats every sum is exact,
//! and `gpu/matrices.txt` has a hash of an H200's results for each form.

use warpsafe::{
    Device, Grid, Simulator,
    ptx::{Arg, Module, PtxBackend},
};

use crate::{results::hash, values::Values};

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

/// The bits to keep of a random float, and those to set, for one of ±0.5, ±0.75, ±1 and ±1.5.
fn coarse(ty: &str) -> [u64; 2] {
    match ty {
        "e4m3" => [0x8c, 0x30],
        "e5m2" => [0x86, 0x38],
        "f16" => [0x8600, 0x3800],
        "bf16" => [0x80c0, 0x3f00],
        // A product ignores the last 13 bits.
        "tf32" => [0x80c0_1fff, 0x3f00_0000],
        "f32" => [0x80c0_0000, 0x3f00_0000],
        "f64" => [0x8018 << 48, 0x3fe0 << 48],
        _ => [u64::MAX, 0],
    }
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
        ("u4", "s32", &[[16, 64]]),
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
        if matches!(factors, "f64" | "s4" | "u4" | "b1") {
            continue;
        }
        let (depth, sum, left) = (
            256 / bits(factors),
            registers('c', 16 * 32, sums),
            registers('a', 128 * 32 / bits(factors), factors),
        );
        let turns: &[[&str; 2]] =
            if depth == 16 { &[[", 0", ", 0"], [", 1", ", 1"]] } else { &[["", ""]] };
        for (swizzle, [first, second]) in
            (0..4u64).flat_map(|it| turns.iter().map(move |&turn| (it, turn)))
        {
            for (a, first) in [("left", first), (&*left, "")] {
                let signs = [", 1, 1", ", -1, 1", ", 1, -1", ", -1, -1"][swizzle as usize];
                let (signs, adds) =
                    (if sums == "s32" { "" } else { signs }, u8::from(swizzle != 2));
                let layout = swizzle << 62 | 64 << 32 | 16 << 16;
                let code = format!(
                    "bfe.u32 row, base, 4, 14; cvt.u64.u32 left, row; or.b64 left, left, {layout}; add.u64 right, left, 512;
                     wgmma.fence.sync.aligned;
                     wgmma.mma_async.sync.aligned.m64n32k{depth}.{sums}.{factors}.{factors} {sum}, {a}, right, {adds}{signs}{first}{second};
                     wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                );
                all.push(Form { code, factors, sums, depth, results: 16 });
            }
        }
    }
    for layouts in ["row.row", "row.col", "col.row", "col.col"] {
        for sums in ["f16", "f32"] {
            let c = registers('c', 256, sums);
            let code = format!(
                "mma.sync.aligned.m8n8k4.{layouts}.{sums}.f16.f16.{sums} {c}, {{a0, a1}}, {{b0, b1}}, {c};"
            );
            all.push(Form { code, factors: "f16", sums, depth: 4, results: 8 });
        }
    }
    let code = "mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 {c0, c1}, {a0}, {b0}, {c0, c1};";
    all.push(Form { code: code.into(), factors: "s8", sums: "s32", depth: 16, results: 2 });

    let movement = |code| Form { code, factors: "u8", sums: "s32", depth: 0, results: 8 };
    // PTX does not say how a `wmma` fragment lies, but programs count on it.
    for (types, shapes) in [
        (&["f16", "bf16", "s8"][..], &[[16, 16, 16], [32, 8, 16], [8, 32, 16]][..]),
        (&["tf32"], &[[16, 16, 8]]),
    ] {
        for (&ty, &[m, n, k]) in types.iter().flat_map(|ty| shapes.iter().map(move |it| (ty, it))) {
            let sum = match ty {
                "f16" => ty,
                "s8" => "s32",
                _ => "f32",
            };
            let [a, b] = if ty == "f16" { [512; 2] } else { [m * k, k * n] };
            for (role, elements, ty) in [('a', a, ty), ('b', b, ty), ('c', m * n, sum)] {
                let c = registers('c', elements, ty);
                all.extend(["row", "col"].map(|layout| {
                    movement(format!(
                        "wmma.load.{role}.sync.aligned.{layout}.m{m}n{n}k{k}.shared.{ty} {c}, [base], 32;"
                    ))
                }));
            }
        }
    }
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

    /// Random factors and sums whose products are exact.
    fn coarse_inputs(&self) -> [Values; 2] {
        [(self.factors, SHARED), (self.sums, THREADS * OWN)].map(|(ty, bytes)| {
            let mut all = Values::parse(&format!("u8[{bytes}]=0..256"), &mut (bytes as u64));
            let [kept, set] = coarse(ty).map(u64::to_le_bytes);
            for (at, byte) in all.bytes.iter_mut().enumerate() {
                let at = at % bits(ty).div_ceil(8);
                *byte = *byte & kept[at] | set[at];
            }
            Values { ty: ty.into(), ..all }
        })
    }

    /// Floats within ±1, or sums of integers that overflow.
    #[cfg(feature = "cuda")]
    fn fine_inputs(&self) -> [Values; 2] {
        [(self.factors, SHARED), (self.sums, THREADS * OWN)].map(|(ty, bytes)| {
            let (ty, fill) = match ty {
                "tf32" => ("f32", "-1..1"),
                "s32" => ("i32", "2147000000..2147483647"),
                "e4m3" | "e5m2" => ("u8", "0..57"),
                _ if bits(ty) <= 8 => ("u8", "0..256"),
                _ => (ty, "-1..1"),
            };
            Values::parse(&format!("{ty}[{}]={fill}", bytes * 8 / bits(ty)), &mut (bytes as u64))
        })
    }

    /// A line of `gpu/matrices.txt`.
    fn digest<B: PtxBackend>(&self, device: &Device<B>) -> String {
        // PTX leaves the sign of a zero open.
        let results = self.run(device, self.coarse_inputs()).into_iter().map(|it| it + 0.0);
        hash(&Vec::from_iter(results.flat_map(f64::to_le_bytes))) + "\n"
    }

    /// Each thread's results.
    fn run<B: PtxBackend>(&self, device: &Device<B>, [factors, sums]: [Values; 2]) -> Vec<f64> {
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
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "it takes a GPU to compare"))]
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
fn each_form_gives_what_an_h200_did() {
    let (device, mut recorded) =
        (Device::new(Simulator::default()), include_str!("gpu/matrices.txt").split_inclusive('\n'));
    let odd = forms().into_iter().filter(|form| Some(&*form.digest(&device)) != recorded.next());
    assert_eq!(Vec::from_iter(odd.map(|form| form.code)), [""; 0]);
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
    if std::env::var_os("WARPSAFE_RECORD").is_some() {
        let lines = String::from_iter(forms().iter().map(|form| form.digest(&gpu)));
        std::fs::write(crate::path("gpu/matrices.txt"), lines).unwrap();
    }
    for form in forms() {
        let ours = form.run(&simulator, form.fine_inputs());
        let theirs = form.run(&gpu, form.fine_inputs());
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
