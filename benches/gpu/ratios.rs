//! Times both sides of each row in turns, checks that they agree, and prints their ratio.

use std::{
    thread,
    time::{Duration, Instant},
};

use warpsafe::Device;

use crate::{
    common::{Result, Sample, ours::Ours},
    cub,
    peer::Peer,
    rows::{Role, Row},
};

const SAMPLES: usize = 7;
/// A row that has taken longer than this makes do with three samples.
const PATIENCE: Duration = Duration::from_millis(900);
/// A sample is the mean of as many calls as take about this many seconds.
const SAMPLE_SECONDS: f64 = 0.01;
/// The wait before each side's turn, so that nothing that the other left behind runs beside it.
const PAUSE: Duration = Duration::from_millis(20);
const TRANSFER_CALLS: u64 = 3;

/// Prints each row as soon as it is known, and gives their number. A row that fails says why, and
/// the others still run.
pub(crate) fn print(device: &Device, rows: &[Row]) -> Result<usize> {
    if rows.is_empty() {
        return Ok(0);
    }
    let (mut peer, mut bandwidth, mut failures) = (cub::start(cub::ROWS)?, None, 0);
    println!("\n| Work | Peer | Peer (µs) | warpsafe (µs) | Ratio | Target | Share of bandwidth |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for row in rows {
        match measure(row, device, &mut peer) {
            Ok([theirs, ours]) => {
                if row.role == Role::Ceiling {
                    bandwidth = row.bytes.map(|bytes| bytes / theirs);
                }
                println!("{}", line(row, theirs, ours, bandwidth));
            }
            Err(error) => {
                eprintln!("error: {}: {error}", row.name);
                failures += 1;
            }
        }
        device.trim();
    }
    match failures {
        0 => Ok(rows.len()),
        _ => Err(format!("{failures} of {} rows failed", rows.len()).into()),
    }
}

fn line(row: &Row, theirs: f64, ours: f64, bandwidth: Option<f64>) -> String {
    let micros = |seconds: f64| format!("{:.*}", usize::from(seconds < 1e-3), seconds * 1e6);
    let target = row.target.map(|target| format!("{target:?}×"));
    let share = row.bytes.zip(bandwidth).map(|(bytes, most)| bytes / ours / most);
    let cells = [
        row.name.clone(),
        row.peer.into(),
        micros(theirs),
        micros(ours),
        format!("{:.2}×", theirs / ours),
        target.unwrap_or_default(),
        share.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default(),
    ];
    format!("| {} |", cells.join(" | "))
}

/// The median seconds of a call of the peer, and of ours.
fn measure(row: &Row, device: &Device, peer: &mut Peer) -> Result<[f64; 2]> {
    let ours = Ours { device: device.clone(), len: row.len };
    let request = format!("{}:{}", row.request.0, row.request.1);
    let mut sample = |calls: [u64; 2]| -> Result<[f64; 2]> {
        thread::sleep(PAUSE);
        let theirs = peer.ask(&request, row.len, calls[0])?;
        thread::sleep(PAUSE);
        let ours = (row.ours)(&ours, calls[1])?;
        if theirs.checksum != ours.checksum {
            let (ours, theirs) = (ours.checksum, theirs.checksum);
            return Err(format!("our checksum is {ours}, and the peer's {theirs}").into());
        }
        let mean = |sample: Sample, calls| sample.time.as_secs_f64() / calls as f64;
        Ok([mean(theirs, calls[0]), mean(ours, calls[1])])
    };
    if row.role == Role::Transfer {
        return sample([TRANSFER_CALLS; 2]);
    }
    let calls = sample([1, 1])?.map(|seconds| (SAMPLE_SECONDS / seconds).ceil() as u64);
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < if start.elapsed() < PATIENCE { SAMPLES } else { 3 } {
        samples.push(sample(calls)?);
    }
    Ok([0, 1].map(|side| {
        samples.sort_by(|a, b| a[side].total_cmp(&b[side]));
        (samples[(samples.len() - 1) / 2][side] + samples[samples.len() / 2][side]) / 2.0
    }))
}
