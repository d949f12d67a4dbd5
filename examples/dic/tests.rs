//! Accuracy against the truth, what must be invalid, and bad input.

use image::{DynamicImage, ImageBuffer, Luma};
use warpsafe::{Device, default_device};

use super::*;
use crate::speckle::draw;

const SIDE: usize = 128;

fn measure_on(device: &Device, pair: &[Picture; 2], radius: u32, step: u32) -> Field {
    Field::measure(device, pair, Settings { radius, step, search: 10 }).unwrap()
}

fn measure(pair: &[Picture; 2], radius: u32) -> Field {
    thread_local!(static DEVICE: Device = default_device().unwrap());
    DEVICE.with(|device| measure_on(device, pair, radius, 9))
}

fn pair(side: usize, motion: Motion) -> [Picture; 2] {
    [Motion::NONE, motion].map(|motion| draw(side, 1, motion))
}

fn pattern(value: impl Fn(f32, f32) -> f32) -> Picture {
    let pixels = (0..SIDE * SIDE).map(|i| value((i % SIDE) as f32, (i / SIDE) as f32)).collect();
    Picture { width: SIDE, height: SIDE, pixels }
}

#[test]
fn affine_maps_are_found_to_a_hundredth_of_a_pixel() {
    for (radius, shift, gradients, gain, offset) in [
        (16, [0.25, -0.5], [[0.0; 2]; 2], 1.0, 0.0),
        (16, [6.3, -7.6], [[0.02, 0.01], [-0.015, -0.01]], 0.6, 0.3),
        (10, [-4.5, 3.2], [[0.0, -0.05], [0.05, 0.0]], 1.7, -0.1),
        (45, [2.7, 5.1], [[-0.01, 0.0], [0.02, 0.01]], 0.01, 0.5),
    ] {
        let motion = Motion { shift, gradients, gain, offset };
        let field = measure(&pair(SIDE, motion), radius);
        assert!(
            motion.rms_error(SIDE, &field) < 0.01,
            "{shift:?}: {}",
            motion.rms_error(SIDE, &field)
        );
        for (number, fit) in field.fits.iter().enumerate() {
            // How far the subset's farthest corner stays from the image's edge.
            let [x, y] = field.subsets.centre(number).map(f64::from);
            let corners = [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]];
            let clearance = corners.iter().flat_map(|[i, j]| {
                let corner = [x + i * f64::from(radius), y + j * f64::from(radius)];
                let moved = motion.displacement(SIDE, corner);
                [0, 1].map(|k| (corner[k] + moved[k]).min(SIDE as f64 - 1.0 - corner[k] - moved[k]))
            });
            let clearance = clearance.fold(f64::MAX, f64::min);
            assert!(
                if fit.is_some() { clearance > -0.1 } else { clearance < 1.0 },
                "{shift:?} at {x}, {y}"
            );
            let found = fit.iter().flat_map(|fit| [1, 2, 4, 5].map(|i| f64::from(fit.warp[i])));
            assert!(
                found
                    .zip(gradients.as_flattened())
                    .all(|(found, truth)| (found - truth).abs() < 0.003)
            );
        }
    }
}

#[test]
fn what_cannot_be_measured_is_invalid() {
    let noise = |seed: f32| {
        pattern(move |x, y| ((x * 12.9898 + y * 78.233 + seed).sin() * 43_758.547).fract())
    };
    let stripes = |shift: f32| {
        pattern(move |x, y| {
            (0.5 * (x - shift) + 0.2 * y).sin() + (0.13 * (x - shift) + 0.052 * y).sin()
        })
    };
    let lattice = |shift: f32| pattern(move |x, y| (0.9 * (x - shift)).sin() * (0.8 * y).sin());
    let far = Motion { shift: [17.0, -15.0], ..Motion::NONE };
    for (name, pair) in [
        ("flat", [pattern(|_, _| 0.3), pattern(|_, _| 0.3)]),
        ("flat afterwards", [draw(SIDE, 1, Motion::NONE), pattern(|_, _| 0.3)]),
        ("noise", [noise(0.0), noise(1.0)]),
        ("unrelated", [draw(SIDE, 1, Motion::NONE), draw(SIDE, 2, Motion::NONE)]),
        ("beyond the search", pair(SIDE, far)),
        ("stripes", [stripes(0.0), stripes(1.3)]),
        ("a lattice", [lattice(0.0), lattice(2.2)]),
    ] {
        for radius in [1, 2, 3, 5, 8, 16] {
            let field = measure(&pair, radius);
            assert_eq!(field.valid().count(), 0, "{name}, radius {radius}");
            assert!(field.csv().lines().skip(1).all(|row| row.contains(",NaN,NaN,NaN,0,")));
        }
    }
}

#[cfg(feature = "simulator")]
#[test]
fn the_simulator_finds_no_bug_and_agrees_with_the_default_device() {
    let simulator = warpsafe::Simulator::default().deny_warnings(true);
    let pair = pair(60, Motion::DEMONSTRATION);
    let devices = [Device::new(warpsafe::AnyBackend::new(simulator)), default_device().unwrap()];
    let [simulated, native] = devices.map(|device| measure_on(&device, &pair, 12, 7));
    assert!((1..simulated.fits.len()).contains(&simulated.valid().count()));
    for (a, b) in simulated.fits.iter().zip(&native.fits) {
        assert_eq!(a.is_some(), b.is_some());
        assert!(
            a.zip(*b).is_none_or(|(a, b)| (0..6).all(|i| (a.warp[i] - b.warp[i]).abs() < 2e-4))
        );
    }
}

/// Runs the command in a folder, and gives what it prints or its error.
fn dic(folder: &Path, line: &str) -> std::result::Result<String, String> {
    let word = |word: &str| if word.contains('.') { folder.join(word) } else { word.into() };
    let arguments =
        Arguments::try_parse_from(line.split(' ').map(word)).map_err(|error| error.to_string())?;
    let mut out = Vec::new();
    run(&arguments, &mut out)
        .map(|()| String::from_utf8(out).unwrap())
        .map_err(|error| error.to_string())
}

/// The pattern with this many grey levels, from the middle of 16 bits up.
fn sixteen_bits(picture: &Picture, levels: f32) -> DynamicImage {
    let level = |x, y| {
        Luma([(32_768.0 + levels * picture.pixels[y as usize * picture.width + x as usize]) as u16])
    };
    ImageBuffer::from_fn(picture.width as u32, picture.height as u32, level).into()
}

#[test]
fn every_format_is_read_with_all_its_bits() {
    type Convert = fn(&Picture) -> DynamicImage;
    // In 16 bits the pattern is so faint that the high byte alone is flat.
    let formats: [(&str, Convert); 6] = [
        ("tif", |it| sixteen_bits(it, 120.0)),
        ("png", |it| sixteen_bits(it, 120.0)),
        ("png", |it| sixteen_bits(it, 120.0).to_rgba16().into()),
        ("tif", |it| sixteen_bits(it, 25_000.0).to_rgb8().into()),
        ("bmp", |it| sixteen_bits(it, 25_000.0).to_luma8().into()),
        ("bmp", |it| sixteen_bits(it, 25_000.0).to_rgb8().into()),
    ];
    let (folder, pair) =
        (tempfile::tempdir().unwrap(), pair(50, Motion { shift: [1.3, -0.6], ..Motion::NONE }));
    for (extension, convert) in formats {
        for (name, picture) in ["a", "b"].iter().zip(&pair) {
            convert(picture).save(folder.path().join(format!("{name}.{extension}"))).unwrap();
        }
        dic(
            folder.path(),
            &format!("dic a.{extension} b.{extension} --step 99 --csv o.csv --png o.png"),
        )
        .unwrap();
        let csv = fs::read_to_string(folder.path().join("o.csv")).unwrap();
        let (header, row) = csv.trim_end().split_once('\n').unwrap();
        assert_eq!(header, "x,y,u,v,zncc,valid,du_dx,du_dy,dv_dx,dv_dy");
        let found = row.split(',').map(|field| field.parse::<f32>().unwrap());
        let expected = [24.0, 24.0, 1.3, -0.6, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0];
        assert!(
            found.zip(expected).all(|(found, expected)| (found - expected).abs() < 0.02),
            "{extension}: {row}"
        );
        assert!(image::open(folder.path().join("o.png")).unwrap().width() > 1000);
    }
}

#[test]
fn bad_input_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    for (name, side) in [("a.png", 40), ("b.tif", 41)] {
        sixteen_bits(&draw(side, 0, Motion::NONE), 9000.0).save(folder.path().join(name)).unwrap();
        let bytes = fs::read(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(format!("cut-{name}")), &bytes[..bytes.len() / 2]).unwrap();
    }
    for (line, part) in [
        ("dic a.png b.tif", "differ in size: 40 by 40 pixels, and 41 by 41"),
        ("dic a.png cut-a.png", "cut-a.png"),
        ("dic cut-b.tif b.tif", "cut-b.tif"),
        ("dic a.png none.png", "none.png"),
        (
            "dic a.png a.png --radius 20",
            "radius 20 does not fit an image of 40 by 40 pixels: it must be from 1 to 19",
        ),
        ("dic a.png a.png --radius 0", "radius 0 does not fit"),
        ("dic a.png a.png --step 0", "--step"),
        ("dic a.png", "DEFORMED"),
        ("dic a.png a.png --csv no/o.csv", "cannot write"),
    ] {
        let message = dic(folder.path(), line).unwrap_err();
        assert!(message.contains(part), "{line}: {message}");
    }
    assert!(dic(folder.path(), "dic b.tif b.tif --radius 20").unwrap().contains("1 of 1 subsets"));
}
