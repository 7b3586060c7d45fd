//! JPEG, decoded strictly and no larger than is needed.

use image::RgbImage;
use image::metadata::Orientation;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::{Format, ReadError, check_pixels, upright};
use crate::Photograph;
use crate::field::Field;
use crate::survey::VIEW;

pub(super) fn decode(bytes: &[u8], side: usize) -> Result<Photograph, ReadError> {
    // Without strict mode, the missing part of a cut-off file comes back grey.
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::from(u16::MAX))
        .set_max_height(usize::from(u16::MAX))
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(explain)?;
    let (width, height) = decoder.dimensions().ok_or_else(|| Format::Jpeg.damaged("no size"))?;
    check_pixels(width as u64 * height as u64)?;
    let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));

    // The reduced transform is a poorer filter than the resizer's, so leave that a quarter to take.
    let wanted = (1.25 * side as f32).max(2.0 * VIEW as f32);
    let mut field_side = width.min(height) as f32;
    let mut reduced = None;
    for scale in [JpegScale::Eighth, JpegScale::Quarter, JpegScale::Half] {
        let enough = |field_side: f32| field_side >= wanted * scale.denominator() as f32;
        let Some(size) = decoder.scaled_dimensions(scale).filter(|_| enough(field_side)) else {
            continue;
        };
        let mut pixels = RgbImage::new(size.0 as u32, size.1 as u32);
        decoder.decode_scaled_into(scale, &mut pixels).map_err(explain)?;
        // A small field in a large frame needs a second, larger decoding.
        let region = Field::find(&pixels).region();
        field_side = (region.width * width as f32).min(region.height * height as f32);
        if enough(field_side) {
            reduced = Some(pixels);
            break;
        }
    }
    let size = (width as u32, height as u32);
    let pixels = match reduced {
        Some(pixels) => pixels,
        None => RgbImage::from_raw(size.0, size.1, decoder.decode().map_err(explain)?)
            .ok_or_else(|| Format::Jpeg.damaged("too few pixels"))?,
    };
    Ok(upright(pixels, size, orientation.unwrap_or(Orientation::NoTransforms)))
}

fn explain(error: DecodeErrors) -> ReadError {
    match error {
        DecodeErrors::Unsupported(_) => Format::Jpeg.unsupported(error),
        _ => Format::Jpeg.damaged(error),
    }
}
