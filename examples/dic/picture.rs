//! A grey image.

use std::path::Path;

use image::{ImageReader, ImageResult};

use crate::Result;

/// Row by row. Any scale serves, and an `f32` holds all of 16 bits.
pub(crate) struct Picture {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) pixels: Vec<f32>,
}

impl Picture {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let decode =
            || -> ImageResult<_> { ImageReader::open(path)?.with_guessed_format()?.decode() };
        let image = decode().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        // Rec. 709's weights.
        let grey =
            |pixel: &image::Rgb<f32>| 0.2126 * pixel[0] + 0.7152 * pixel[1] + 0.0722 * pixel[2];
        let pixels = image.to_rgb32f().pixels().map(grey).collect();
        Ok(Self { width: image.width() as usize, height: image.height() as usize, pixels })
    }
}
