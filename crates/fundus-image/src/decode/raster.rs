//! PNG, PPM, BMP, WebP and one page of a TIFF.

use std::io::Cursor;

use image::codecs::{
    bmp::BmpDecoder, png::PngDecoder, pnm::PnmDecoder, tiff::TiffDecoder, webp::WebPDecoder,
};
use image::{DynamicImage, ImageDecoder, ImageError, ImageResult, Limits, RgbImage};

use super::{Format, MAX_PIXELS, ReadError, check_pixels, colour, upright};
use crate::Photograph;

pub(super) fn decode(bytes: &[u8], format: Format) -> Result<Photograph, ReadError> {
    let explain = |error: ImageError| match error {
        ImageError::Unsupported(_) => format.unsupported(error),
        _ => format.damaged(error),
    };
    let mut decoder = open(bytes, format).map_err(explain)?;
    let (width, height) = decoder.dimensions();
    check_pixels(u64::from(width) * u64::from(height))?;
    let orientation = decoder.orientation().map_err(explain)?;
    let picture = DynamicImage::from_decoder(decoder).map_err(explain)?;
    Ok(upright(over_black(picture), (width, height), orientation))
}

fn open(bytes: &[u8], format: Format) -> ImageResult<Box<dyn ImageDecoder + '_>> {
    let mut limits = Limits::default();
    // Four 16-bit samples a pixel, and as much again for the decoder's own use.
    limits.max_alloc = Some(16 * MAX_PIXELS);
    let bytes = Cursor::new(bytes);
    let mut decoder: Box<dyn ImageDecoder> = match format {
        Format::Png => Box::new(PngDecoder::with_limits(bytes, limits.clone())?),
        Format::Tiff => Box::new(TiffDecoder::new(bytes)?),
        Format::Ppm => Box::new(PnmDecoder::new(bytes)?),
        Format::Bmp => Box::new(BmpDecoder::new(bytes)?),
        Format::WebP => Box::new(WebPDecoder::new(bytes)?),
        Format::Jpeg | Format::Dicom => unreachable!("these have decoders of their own"),
    };
    decoder.set_limits(limits)?;
    Ok(decoder)
}

/// The picture in 8-bit RGB, with what is transparent black.
fn over_black(picture: DynamicImage) -> RgbImage {
    let (width, height, kind) = (picture.width(), picture.height(), picture.color());
    let alpha = kind.has_alpha().then(|| picture.to_rgba8());
    let mut pixels = match kind.bytes_per_pixel() / kind.channel_count() {
        2 => RgbImage::from_raw(width, height, colour::to_bytes(&picture.into_rgb16()))
            .expect("a byte a sample"),
        _ => picture.into_rgb8(),
    };
    // Programs that do not use the fourth channel leave it all zero.
    if let Some(alpha) = alpha.filter(|alpha| alpha.pixels().any(|pixel| pixel[3] > 0)) {
        for (pixel, opacity) in
            pixels.pixels_mut().zip(alpha.pixels().map(|pixel| u16::from(pixel[3])))
        {
            pixel.0 = pixel.0.map(|value| ((u16::from(value) * opacity + 127) / 255) as u8);
        }
    }
    pixels
}
