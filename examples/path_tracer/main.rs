//! Renders a scene with a path tracer, and checks the picture against the same code on the host.
//!
//! `cargo run --release --example path_tracer -- picture.ppm` saves a large one.

mod scene;

use std::{env, error::Error, fs};

use scene::{SKY, Scene, SceneArg};
use warpsafe::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().skip(1).find(|argument| argument.ends_with(".ppm"));
    let (width, samples) = if path.is_some() { (960, 256) } else { (48, 2) };
    let (device, len) = (warpsafe::default_device()?, width * width / 2);

    let (shapes, materials) = scene::objects();
    let on_device = SceneArg {
        shapes: &device.upload(&shapes)?,
        materials: &device.upload(&materials)?,
        sky: SKY,
    };
    let mut pixels = device.scratch(len)?;
    let time = scene::render(on_device, width, samples, &mut pixels)
        .time(&device, Grid::covering(len, 128))?;
    let pixels = pixels.to_vec()?;
    println!("{} paths in {time:?} on {device:?}", len * samples as usize);

    // The host has the sine of `std`, whose last bit may differ, and now and then send a path elsewhere.
    let on_host = Scene { shapes: &shapes, materials: &materials, sky: SKY };
    let checked = (0..len).step_by(len / 500);
    let differing = checked.filter(|&i| on_host.pixel(i, width, samples) != pixels[i]).count();
    assert!(differing < 25, "{differing} pixels differ from the host's");

    if let Some(path) = path {
        let header = format!("P6 {width} {} 255\n", width / 2);
        fs::write(path, [header.as_bytes(), pixels.as_flattened()].concat())?;
    }
    Ok(())
}
