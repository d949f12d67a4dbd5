//! Digital image correlation: how a speckled surface has moved between two images.
//!
//! ```text
//! cargo run --release --example dic -- reference.tif deformed.tif --csv field.csv --png field.png
//! cargo run --release --example dic     # on a pair that it draws, against the truth
//! ```
//!
//! One block measures one subset of pixels: `search` finds its shift in whole pixels, `refine` fits
//! an affine map by Gauss-Newton, and `field` judges the result. On bad input it exits with 2.

mod field;
mod picture;
mod plot;
mod refine;
mod search;
mod speckle;
mod spline;
mod subset;
#[cfg(test)]
mod tests;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use field::{Field, Settings};
use picture::Picture;
use speckle::Motion;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures the displacement of each subset of REFERENCE in DEFORMED.
///
/// The images are TIFF, PNG or BMP, of 8 or 16 bits, grey or colour. With none, it draws a pair
/// and prints its error against the truth.
#[derive(Parser)]
#[command(name = "dic")]
struct Arguments {
    /// The surface before
    #[arg(requires = "deformed")]
    reference: Option<PathBuf>,
    /// The surface after
    deformed: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// Write x, y, u, v, zncc, valid and the four gradients of each subset
    #[arg(long, value_name = "OUT")]
    csv: Option<PathBuf>,
    /// Draw u, v and the correlation
    #[arg(long, value_name = "OUT")]
    png: Option<PathBuf>,
}

fn main() -> ExitCode {
    match run(&Arguments::parse(), &mut io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(arguments: &Arguments, out: &mut impl Write) -> Result {
    let device = warpsafe::default_device()?;
    let (pair, truth) = match (&arguments.reference, &arguments.deformed) {
        (Some(reference), Some(deformed)) => {
            ([Picture::open(reference)?, Picture::open(deformed)?], None)
        }
        _ => {
            let is_slow =
                cfg!(debug_assertions) || device.capabilities().name.starts_with("simulator");
            let (side, motion) = (if is_slow { 72 } else { 1024 }, Motion::DEMONSTRATION);
            (
                [Motion::NONE, motion].map(|motion| speckle::draw(side, 0, motion)),
                Some((side, motion)),
            )
        }
    };
    let field = Field::measure(&device, &pair, arguments.settings)?;
    if let Some(path) = &arguments.csv {
        save(path, field.csv().as_bytes())?;
    }
    if let Some(path) = &arguments.png {
        save(path, &plot::png(&field)?)?;
    }
    writeln!(out, "device: {}\n{field}", device.capabilities().name)?;
    if let Some((side, motion)) = truth {
        let error = motion.rms_error(side, &field);
        writeln!(out, "RMS error against the truth: {error:.4} px")?;
    }
    Ok(())
}

fn save(path: &Path, bytes: &[u8]) -> Result {
    Ok(fs::write(path, bytes)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}
