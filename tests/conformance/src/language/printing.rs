//! `print!` and `println!` in kernels, against the host's formatting.

use std::collections::BTreeSet;

use warpsafe::{Error, Launch, Result, prelude::*};

use super::apply;
use crate::Subject;

fn printed<B: Backend>(device: &Device<B>, launch: Launch<'_>, grid: Grid) -> Result<String> {
    let mut text = String::new();
    launch.print_to(&mut text).launch(device, grid)?;
    Ok(text)
}

#[derive(Clone, Copy, Debug, Element)]
struct Sample {
    seen: bool,
    weight: f64,
    place: [i16; 2],
}

#[allow(clippy::print_literal, reason = "a literal argument is among the cases")]
fn values_are_formatted_as_on_the_host<B: Backend>(device: &Subject<B>) -> Result<()> {
    const NAME: &str = "sample";
    #[kernel]
    fn show<T: Number>(_t: Thread, samples: &[Sample], x: T, width: usize) {
        let (mut small, sample) = (-3i8, &samples[0]);
        small -= 1;
        print!("{{{small}}} {small:#04x} {x:>width$} {0:?}", sample);
        println!(" {NAME}: {:0width$.2} {} {last}", sample.weight, "text", last = u64::MAX - 1);
        println!();
    }
    let sample = Sample { seen: true, weight: 0.125, place: [-1, 2] };
    let (samples, one) = (device.upload(&[sample])?, Grid::new(1, 1));
    let rest = format!("{sample:?} sample: 000.12 text {}\n\n", u64::MAX - 1);
    assert_eq!(
        printed(device, show(&samples, 1.5f32, 6), one)?,
        format!("{{-4}} 0xfc    1.5 {rest}")
    );
    assert_eq!(
        printed(device, show(&samples, -7i64, 6), one)?,
        format!("{{-4}} 0xfc     -7 {rest}")
    );
    Ok(())
}

fn each_thread_prints_in_its_own_order<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn count(t: Thread) {
        let i = t.global_index();
        for turn in 0..i % 4 {
            println!("{i} {turn}");
        }
    }
    let text = printed(device, count(), Grid::new(5, 40))?;
    for i in 0..200 {
        let own = text.lines().filter_map(|line| line.strip_prefix(&format!("{i} ")));
        assert!(own.eq((0..i % 4).map(|turn| turn.to_string())), "thread {i} in\n{text}");
    }
    assert_eq!(text.lines().count(), 300);
    Ok(())
}

fn a_closure_that_prints_is_compiled_once<B: Backend>(device: &Subject<B>) -> Result<()> {
    let (input, mut output) = (device.upload(&[1u32, 2])?, device.zeros(2)?);
    let table = device.upload(&[10u32, 20, 30])?;
    for round in 0..3u32 {
        let add = op!(|x| {
            let entry = table[x as usize];
            println!("{round}: {entry}");
            x + round
        });
        let text = printed(device, apply(&input, &mut output, add), Grid::new(1, 2))?;
        let expected = [format!("{round}: 20"), format!("{round}: 30")];
        assert_eq!(BTreeSet::from_iter(text.lines().map(String::from)), expected.into());
        assert_eq!(output.to_vec()?, [1 + round, 2 + round]);
    }
    assert_eq!(device.usage().compilations, 1);
    Ok(())
}

fn what_was_printed_before_a_fault_arrives<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn overrun(_t: Thread, out: &mut [u32]) {
        for i in 0..out.len() + 2 {
            println!("writing {i}");
            out[i] = 1;
        }
    }
    let (mut out, mut text) = (device.zeros(1)?, String::from("so far\n"));
    device.report(overrun(&mut out).print_to(&mut text).launch(device, Grid::new(1, 1)));
    assert_eq!(text, "so far\nwriting 0\nwriting 1\n");
    Ok(())
}

fn too_much_output_is_cut_off_and_says_so<B: Backend>(device: &Subject<B>) -> Result<()> {
    #[kernel]
    fn flood(t: Thread, row: [u64; 63]) {
        println!("{} {row:?}", t.global_index());
    }
    #[kernel]
    fn too_wide(_t: Thread, rows: &[[u8; 4097]]) {
        println!("{:?}", rows[0]);
    }
    let refused = too_wide(&device.zeros(1)?).launch(device, Grid::new(1, 1));
    assert!(matches!(refused, Err(Error::Unsupported { .. })), "{refused:?}");
    if device.is_simulated() {
        return Ok(());
    }
    let text = printed(device, flood([u64::MAX; 63]), Grid::new(200, 100))?;
    let (kept, note) = text.trim_end().rsplit_once("\n\n").unwrap();
    assert!(note.contains("cut off") && (1000..20_000).contains(&kept.lines().count()), "{note}");
    let row = format!(" {:?}", [u64::MAX; 63]);
    assert!(kept.lines().rev().skip(1).all(|line| line.ends_with(&row)));
    Ok(())
}

topic!(language::printing:
    values_are_formatted_as_on_the_host, each_thread_prints_in_its_own_order,
    a_closure_that_prints_is_compiled_once, what_was_printed_before_a_fault_arrives,
    too_much_output_is_cut_off_and_says_so,
);
