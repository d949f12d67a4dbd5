//! The example's matrix product beside cuBLAS, and its attention beside PyTorch's.
//!
//! It needs a GPU, and PyTorch in `python3` or in `PYTHON`. With `WARPSAFE_BACKEND=cpu` it runs small sizes
//! on the CPU.

#[path = "../../examples/tensor_cores/attention.rs"]
mod attention;
#[path = "../../examples/tensor_cores/product.rs"]
mod product;
#[path = "../../examples/tensor_cores/tiles.rs"]
mod tiles;

use std::{
    env,
    error::Error,
    fs,
    process::{Command, Stdio},
    time::Duration,
};

use warpsafe::{Launch, f16, prelude::*};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
type Vector = DeviceVec<f16>;
type Prepare =
    dyn for<'a> Fn(&'a [Vector; 3], &'a mut Vector) -> warpsafe::Result<(Launch<'a>, Grid)>;

/// Each side's time is the least of so many runs, each of so many launches.
const RUNS: u32 = 5;
const LAUNCHES: u32 = 20;

fn main() -> Result {
    let device = warpsafe::default_device()?;
    let is_gpu = device.capabilities().queues;
    if !is_gpu && env::var("WARPSAFE_BACKEND").as_deref() != Ok("cpu") {
        println!("NOT RUN: it needs a GPU");
        return Ok(());
    }
    let (n, heads) = if is_gpu { (4096, 32) } else { (256, 2) };
    println!(
        "{device:?}\n\n| Work | Peer | Theirs (TFLOP/s) | Ours (TFLOP/s) | Our speed over theirs |"
    );
    println!("|---|---|--:|--:|--:|");
    let own = device.clone();
    compare(&device, "product", [1, n, n], 2 * n.pow(3), &move |[a, b, _], c| {
        product::multiply(&own, [n; 3], a, b, c)
    })?;
    for (work, is_causal) in [("attention", false), ("causal", true)] {
        for width in [64, 128] {
            let (own, flops) =
                (device.clone(), (4 * heads * n * n * width) >> u32::from(is_causal));
            let attend = if width == 64 {
                attention::attend::<_, _, 4>
            } else {
                attention::attend::<_, _, 8>
            };
            compare(&device, work, [heads, n, width], flops, &move |inputs, output| {
                attend(&own, [heads, n], is_causal, inputs.each_ref(), output)
            })?;
        }
    }
    Ok(())
}

/// Runs both sides on the same normally distributed inputs of this shape, and prints a row if they agree.
fn compare(
    device: &Device,
    work: &str,
    shape: [usize; 3],
    flops: usize,
    prepare: &Prepare,
) -> Result {
    let (len, folder) = (shape.iter().product(), tempfile::tempdir()?);
    let input = |seed: u64| -> Result<Vector> {
        let input =
            device.random_normal::<f32>(seed, len).map(|x| x.cast::<f16>()).to_device_vec()?;
        let bytes = Vec::from_iter(input.to_vec()?.into_iter().flat_map(f16::to_le_bytes));
        fs::write(folder.path().join(seed.to_string()), bytes)?;
        Ok(input)
    };
    let (inputs, mut output) = ([input(0)?, input(1)?, input(2)?], device.scratch(len)?);
    let mut launch =
        |_| prepare(&inputs, &mut output).and_then(|(launch, grid)| launch.launch(device, grid));
    let mut ours = Duration::MAX;
    for _ in 0..=RUNS {
        ours = ours.min(device.time(|| (0..LAUNCHES).try_for_each(&mut launch))?.1 / LAUNCHES);
    }

    let python = env::var_os("PYTHON").unwrap_or("python3".into());
    let place = if device.capabilities().queues { "cuda" } else { "cpu" };
    let mut peer = Command::new(&python);
    peer.args(["-c", include_str!("torch_peer.py"), place, work]).arg(folder.path());
    peer.args([RUNS, LAUNCHES].map(|it| it.to_string())).args(shape.map(|it| it.to_string()));
    let reply = peer
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run {python:?}: {error}"))?;
    reply.status.success().then_some(()).ok_or("the peer failed; it needs PyTorch")?;
    let theirs: f64 = str::from_utf8(&reply.stdout)?.trim().parse()?;

    let (found, expected) = (output.to_vec()?, fs::read(folder.path().join("output"))?);
    let expected =
        Vec::from_iter(expected.as_chunks().0.iter().map(|it| f16::from_le_bytes(*it).to_f32()));
    let slack = expected.iter().fold(0.0, |most, it| it.abs().max(most)) / 256.0;
    if expected.len() != len
        || !found.iter().zip(expected).all(|(a, b)| (a.to_f32() - b).abs() <= slack)
    {
        return Err(format!("the results of {work} differ").into());
    }
    let [theirs, ours] = [theirs, ours.as_secs_f64()].map(|seconds| flops as f64 / seconds / 1e12);
    let peer = if work == "product" && place == "cuda" { "cuBLAS" } else { "PyTorch" };
    println!("| {work} {shape:?} | {peer} | {theirs:.3} | {ours:.3} | {:.2} |", ours / theirs);
    Ok(())
}
