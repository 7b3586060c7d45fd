//! PNG, TIFF, PPM, BMP and WebP.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Rgb, RgbImage};

use super::{Format, ReadError, check_pixels, upright};
use crate::Photograph;

pub(super) fn decode(bytes: &[u8], format: Format) -> Result<Photograph, ReadError> {
    let explain = |error: ImageError| match error {
        ImageError::Unsupported(_) => format.unsupported(error),
        _ => format.damaged(error),
    };
    let reader =
        ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(ReadError::Io)?;
    let mut decoder = reader.into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    check_pixels(u64::from(width) * u64::from(height))?;
    let orientation = decoder.orientation().map_err(explain)?;
    let picture = DynamicImage::from_decoder(decoder).map_err(explain)?;
    Ok(upright(over_black(picture), (width, height), orientation))
}

fn over_black(picture: DynamicImage) -> RgbImage {
    if !picture.color().has_alpha() {
        return picture.into_rgb8();
    }
    let picture = picture.into_rgba8();
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|value| ((value * alpha + 127) / 255) as u8))
    })
}
