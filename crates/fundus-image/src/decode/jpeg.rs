//! JPEG, decoded strictly and no larger than is needed.

use image::RgbImage;
use image::metadata::Orientation;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale, SampleRatios};

use super::{Format, ReadError, check_pixels, upright, whole};
use crate::Photograph;
use crate::field::Field;
use crate::survey::VIEW;

/// What the three components are if the stream does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unmarked {
    YCbCr,
    Rgb,
}

pub(super) fn decode(
    bytes: &[u8],
    side: usize,
    unmarked: Unmarked,
) -> Result<Photograph, ReadError> {
    let options = DecoderOptions::default()
        .set_max_width(usize::from(u16::MAX))
        .set_max_height(usize::from(u16::MAX));
    // Stray bytes between headers are common and harmless. The pixels are read strictly, or the
    // missing part of a cut-off file would come back grey.
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
    decoder.decode_headers().map_err(explain)?;
    // Asking for the YCbCr that the decoder believes it has turns its conversion off.
    let is_rgb = unmarked == Unmarked::Rgb && is_unmarked(bytes, &decoder);
    let output = if is_rgb { ColorSpace::YCbCr } else { ColorSpace::RGB };
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(output));
    let (width, height) = decoder.dimensions().ok_or_else(|| Format::Jpeg.damaged("no size"))?;
    check_pixels(width as u64 * height as u64)?;
    if whole::lacks_scans(bytes) {
        return Err(Format::Jpeg.damaged("its last scans are missing"));
    }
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

/// Whether YCbCr is only the decoder's guess. Cameras tag ordinary YCbCr JPEGs as RGB in DICOM;
/// those have a JFIF, Exif or Adobe marker, or subsampled colour.
fn is_unmarked(bytes: &[u8], decoder: &JpegDecoder<ZCursor<&[u8]>>) -> bool {
    let Some(info) = decoder.info() else { return false };
    let marked = matches!(bytes.get(2..4), Some([0xff, 0xe0 | 0xe1 | 0xee]));
    decoder.input_colorspace() == Some(ColorSpace::YCbCr)
        && info.sample_ratio == SampleRatios::None
        && (info.sof.is_lossless() || !marked)
}

fn explain(error: DecodeErrors) -> ReadError {
    match error {
        DecodeErrors::Unsupported(_) => Format::Jpeg.unsupported(error),
        DecodeErrors::FormatStatic(detail) if detail.contains("not supported") => {
            Format::Jpeg.unsupported(detail)
        }
        _ => Format::Jpeg.damaged(error),
    }
}
