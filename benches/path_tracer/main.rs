//! What enums, traits, operators and iterators cost: the example's path tracer on the default device,
//! beside the same functions under rayon, or on a GPU beside the same program in CUDA C++.
//!
//! A GPU needs nvcc, on the path or in `NVCC`.

#[path = "../../examples/path_tracer/scene.rs"]
mod scene;

use std::{
    env,
    error::Error,
    fs,
    process::Command,
    time::{Duration, Instant},
};

use rayon::prelude::*;
use scene::{Material, SKY, Scene, SceneArg, Shape, Vec3};
use warpsafe::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each side's time is the least of so many.
const RUNS: usize = 5;
const WIDTH: usize = 960;
const PIXELS: usize = WIDTH * WIDTH / 2;

fn main() -> Result<()> {
    let (device, (shapes, materials)) = (warpsafe::default_device()?, scene::objects());
    let is_gpu = device.capabilities().queues;
    let (samples, grid) = (if is_gpu { 64 } else { 2 }, Grid::covering(PIXELS, 128));
    let on_device = SceneArg {
        shapes: &device.upload(&shapes)?,
        materials: &device.upload(&materials)?,
        sky: SKY,
    };
    let (mut pixels, mut ours) = (device.scratch(PIXELS)?, Duration::MAX);
    for _ in 0..RUNS {
        ours = ours.min(scene::render(on_device, WIDTH, samples, &mut pixels).time(&device, grid)?);
    }
    let pixels = pixels.to_vec()?;
    println!("{} paths on {device:?}: {ours:.2?}", PIXELS * samples as usize);

    let compare = |name: &str, (time, theirs): (Duration, Vec<u8>)| {
        let distances =
            pixels.as_flattened().iter().zip(&theirs).map(|(a, b)| f64::from(a.abs_diff(*b)));
        let distance = distances.sum::<f64>() / theirs.len() as f64;
        assert!(theirs.len() == 3 * PIXELS && distance < 0.5, "the pictures differ by {distance}");
        println!("{name}: {time:.2?}; ours takes {:.2} times that", ours.div_duration_f64(time));
    };
    let scene = Scene { shapes: &shapes, materials: &materials, sky: SKY };
    if !is_gpu {
        compare("rayon", with_rayon(&scene, samples));
        return Ok(());
    }
    for flag in ["-fmad=false", "-fmad=true"] {
        compare(&format!("CUDA C++ with {flag}"), with_cuda(&scene, samples, flag)?);
    }
    Ok(())
}

fn with_rayon(scene: &Scene<'_>, samples: u32) -> (Duration, Vec<u8>) {
    let (mut pixels, mut least) = (vec![[0; 3]; PIXELS], Duration::MAX);
    for _ in 0..RUNS {
        let start = Instant::now();
        pixels.par_iter_mut().enumerate().for_each(|(i, it)| *it = scene.pixel(i, WIDTH, samples));
        least = least.min(start.elapsed());
    }
    (least, pixels.into_flattened())
}

fn with_cuda(scene: &Scene<'_>, samples: u32, flag: &str) -> Result<(Duration, Vec<u8>)> {
    let folder = tempfile::tempdir()?;
    let [source, program, picture] =
        ["peer.cu", "peer", "picture"].map(|name| folder.path().join(name));
    fs::write(&source, include_str!("peer.cu"))?;
    let nvcc = env::var_os("NVCC").unwrap_or("nvcc".into());
    let status = Command::new(nvcc)
        .args(["-O3", "-arch=native", flag, "-o"])
        .args([&program, &source])
        .status()?;
    status.success().then_some(()).ok_or("nvcc failed on the peer")?;

    let (zero, Vec3(red, green, blue)) = (Vec3::default(), scene.sky);
    let mut numbers = vec![RUNS as f32, WIDTH as f32, samples as f32, red, green, blue];
    for (shape, material) in scene.shapes.iter().zip(scene.materials) {
        let shape = match *shape {
            Shape::Sphere { centre, radius } => (0.0, centre, radius),
            Shape::Floor => (1.0, zero, 0.0),
        };
        let material = match *material {
            Material::Matte(colour) => (0.0, colour, 0.0),
            Material::Metal { colour, roughness } => (1.0, colour, roughness),
            Material::Glass { index } => (2.0, zero, index),
            Material::Lamp(glow) => (3.0, glow, 0.0),
        };
        numbers.extend(
            [shape, material].iter().flat_map(|&(kind, it, last)| [kind, it.0, it.1, it.2, last]),
        );
    }
    let output =
        Command::new(program).arg(&picture).args(numbers.iter().map(f32::to_string)).output()?;
    let milliseconds: f64 = str::from_utf8(&output.stdout)?.trim().parse()?;
    Ok((Duration::from_secs_f64(milliseconds / 1e3), fs::read(picture)?))
}
