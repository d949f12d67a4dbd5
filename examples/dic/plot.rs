//! Maps of u, v and the correlation, each with a labelled colour scale.

use std::{convert::Infallible, io::Cursor};

use colorous::{Gradient, MAGMA, VIRIDIS};
use embedded_graphics::{
    mono_font::{MonoTextStyle, ascii::FONT_9X18},
    pixelcolor::Rgb888,
    prelude::*,
    text::{Alignment, Text},
};
use image::{ImageFormat, Rgb, RgbImage};

use crate::{Result, field::Field, refine::Fit};

/// The longer side of a map, the space around it, and the height of its scale.
const SIDE: u32 = 360;
const GAP: u32 = 36;
const BAR: u32 = 14;
const INVALID: Rgb<u8> = Rgb([200; 3]);

type Quantity = (&'static str, fn(&Fit) -> f32, Gradient);

const QUANTITIES: [Quantity; 3] = [
    ("u (px)", |fit| fit.warp[0], VIRIDIS),
    ("v (px)", |fit| fit.warp[3], VIRIDIS),
    ("ZNCC", |fit| fit.zncc, MAGMA),
];

pub(crate) fn png(field: &Field) -> Result<Vec<u8>> {
    let counts = field.subsets.counts();
    let [width, height] =
        counts.map(|count| (count * SIDE as usize / counts[0].max(counts[1])).max(1) as u32);
    let mut canvas = Canvas(RgbImage::from_pixel(
        3 * (SIDE + GAP) + GAP,
        height + BAR + 3 * GAP + 10,
        Rgb([255; 3]),
    ));
    for (left, (title, of, gradient)) in (GAP..).step_by((SIDE + GAP) as usize).zip(QUANTITIES) {
        let values = || field.fits.iter().flatten().map(of);
        let (least, most) = (values().fold(f32::NAN, f32::min), values().fold(f32::NAN, f32::max));
        let range = (most - least).max(1e-6);
        let colour = |share: f32| Rgb(gradient.eval_continuous(share.into()).as_array());

        canvas.label(title, left + SIDE / 2, GAP - 12, Alignment::Center);
        canvas.fill([left + (SIDE - width) / 2, GAP], [width, height], |x, y| {
            let [column, row] =
                [x as usize * counts[0] / width as usize, y as usize * counts[1] / height as usize];
            field.fits[row * counts[0] + column]
                .map_or(INVALID, |fit| colour((of(&fit) - least) / range))
        });
        let (top, digits) = (GAP + height + 12, (2.0 - range.log10()).clamp(1.0, 7.0) as usize);
        canvas.fill([left, top], [SIDE, BAR], |x, _| colour(x as f32 / (SIDE - 1) as f32));
        for (share, alignment) in
            [(0.0, Alignment::Left), (0.5, Alignment::Center), (1.0, Alignment::Right)]
        {
            let x = left + (share * (SIDE - 1) as f32) as u32;
            canvas.fill([x, top + BAR], [1, 4], |_, _| Rgb([0; 3]));
            canvas.label(
                &format!("{:.digits$}", least + share * range),
                x,
                top + BAR + 20,
                alignment,
            );
        }
    }
    let ([left, top], [right, bottom]) =
        (field.subsets.centre(0), field.subsets.centre(field.fits.len() - 1));
    let caption = format!(
        "x from {left} to {right} px rightwards, y from {top} to {bottom} px downwards. Grey subsets are invalid."
    );
    canvas.label(&caption, canvas.0.width() / 2, canvas.0.height() - 14, Alignment::Center);

    let mut bytes = Cursor::new(Vec::new());
    canvas.0.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

struct Canvas(RgbImage);

impl Canvas {
    fn fill(
        &mut self,
        [left, top]: [u32; 2],
        [width, height]: [u32; 2],
        colour: impl Fn(u32, u32) -> Rgb<u8>,
    ) {
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            self.0.put_pixel(left + x, top + y, colour(x, y));
        }
    }

    fn label(&mut self, text: &str, x: u32, y: u32, alignment: Alignment) {
        let (at, style) =
            (Point::new(x as i32, y as i32), MonoTextStyle::new(&FONT_9X18, Rgb888::BLACK));
        let Ok(_) = Text::with_alignment(text, at, style, alignment).draw(self);
    }
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        self.0.dimensions().into()
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> std::result::Result<(), Infallible> {
        for Pixel(at, colour) in pixels {
            if let Some(pixel) = self.0.get_pixel_mut_checked(at.x as u32, at.y as u32) {
                *pixel = Rgb([colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}
