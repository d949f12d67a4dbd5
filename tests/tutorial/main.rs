//! Holds `docs/tutorial.md` to its kernels and to what the simulator says of them. Each module is
//! the kernel at one step.

#![cfg(feature = "simulator")]

mod clean;
#[allow(unused_assignments, reason = "it is one of the draft's faults")]
mod draft;
mod inside;
#[allow(unused_assignments, reason = "it is one of the draft's faults")]
mod ordered;

use warpsafe::{FindingKind::*, Result, Simulator, prelude::*};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

const WIDTH: usize = 16;
const SIDE: usize = 7;
const PIXELS: usize = SIDE * SIDE;

#[device_fn]
fn bilinear(image: &[f32], x: f32, y: f32) -> f32 {
    let at = y as usize * WIDTH + x as usize;
    let along = |at: usize| image[at] + x.fract() * (image[at + 1] - image[at]);
    along(at) + y.fract() * (along(at + WIDTH) - along(at))
}

/// Leaves two partial sums at the front.
#[device_fn]
fn tree_sum(t: Thread, values: &mut [[f32; 3]]) {
    let (i, mut half) = (t.index(), values.len() / 2);
    t.sync_block();
    while half > 1 {
        if i < half {
            values[i] = std::array::from_fn(|k| values[i][k] + values[i + half][k]);
        }
        t.sync_block();
        half /= 2;
    }
}

const NEAR: [f32; 6] = [2.3, 0.01, 0.0, 1.6, 0.0, -0.02];
/// It takes the subset's last row off the image.
const FAR: [f32; 6] = [2.3, 0.0, 0.0, 9.5, 0.0, 0.0];

/// The reference, and then the deformed image.
fn images() -> Vec<f32> {
    Vec::from_iter((0..2 * WIDTH * WIDTH).map(|i| (i as f32 * 0.9).sin() + (i as f32 * 0.37).cos()))
}

macro_rules! run {
    ($step:ident, $warp:expr) => {
        (|| {
            let device = Device::new(Simulator::default().deny_warnings(true));
            let (images, warp) = (device.upload(&images())?, device.upload(&$warp)?);
            let mut zncc = device.zeros(1)?;
            $step::correlate(&images, &warp, &mut zncc).launch(&device, Grid::new(1, PIXELS))?;
            zncc.get(0)
        })()
    };
}

fn on_the_host(warp: [f32; 6]) -> f32 {
    let images = images();
    let pairs = Vec::from_iter((0..PIXELS).map(|i| {
        let (column, row) = ((i % SIDE) as f32, (i / SIDE) as f32);
        let [x, y] = [(column, &warp[..3]), (row, &warp[3..])]
            .map(|(own, w)| own + w[0] + w[1] * column + w[2] * row);
        let g = if y < (WIDTH - 1) as f32 { bilinear(&images[WIDTH * WIDTH..], x, y) } else { 0.0 };
        [images[i / SIDE * WIDTH + i % SIDE], g]
    }));
    let means = [0, 1].map(|k| pairs.iter().map(|pair| pair[k]).sum::<f32>() / PIXELS as f32);
    let moment = |a: usize, b: usize| {
        pairs.iter().map(|it| (it[a] - means[a]) * (it[b] - means[b])).sum::<f32>()
    };
    moment(0, 1) / (moment(0, 0) * moment(1, 1)).sqrt()
}

fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = TUTORIAL.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_reports_are_the_simulators() {
    let errors = [run!(draft, NEAR), run!(ordered, FAR)].map(Result::unwrap_err);
    let [races, outside] =
        errors.each_ref().map(|error| Vec::from_iter(error.findings().iter().map(|it| it.kind)));
    let printed = errors.map(|error| format!("{error}\n")).concat();
    println!("{printed}");
    assert!(races.contains(&SharedRace) && outside.iter().all(|&kind| kind == OutOfBounds));
    assert!(run!(ordered, NEAR).and(run!(inside, FAR)).is_ok());
    assert_eq!(blocks("text").len(), 3);
    for report in blocks("text") {
        assert!(printed.contains(report), "the simulator does not say:\n{report}");
    }
}

#[test]
fn the_code_is_that_of_the_steps() {
    let steps = [include_str!("draft.rs"), include_str!("ordered.rs"), include_str!("inside.rs")];
    let sources = [steps[0], include_str!("clean.rs"), include_str!("main.rs")].concat();
    assert_eq!(blocks("rust").len(), 4);
    for code in blocks("rust") {
        assert!(sources.contains(code), "no step has:\n{code}");
    }
    assert_eq!(blocks("diff").len(), steps.len() - 1);
    for (diff, pair) in blocks("diff").into_iter().zip(steps.windows(2)) {
        let side = |hunk: &str, other: char| {
            String::from_iter(
                hunk.split_inclusive('\n')
                    .filter(|line| !line.starts_with(other))
                    .map(|line| &line[1..]),
            )
        };
        let apply = |code: String, hunk| code.replacen(&side(hunk, '+'), &side(hunk, '-'), 1);
        assert_eq!(diff.split("@@\n").fold(pair[0].to_owned(), apply), pair[1]);
    }
}

#[test]
fn the_tree_sum_is_wrong_though_it_does_not_race() -> Result<()> {
    let (found, expected) = (run!(inside, NEAR)?, on_the_host(NEAR));
    println!("gives {found:.4} where the host has {expected:.4}");
    assert!((found - expected).abs() > 0.001);
    assert!(TUTORIAL.contains(&format!("gives {found:.4} where the host has {expected:.4}")));
    Ok(())
}

#[test]
fn agrees_with_a_plain_loop() -> Result<()> {
    for warp in [NEAR, FAR] {
        let (found, expected) = (run!(clean, warp)?, on_the_host(warp));
        assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
    }
    Ok(())
}
