//! A photograph with nothing left of it but the retina.
//!
//! Sources often hold one disease each, so a camera's frame, a file's tags and a caption in a
//! corner can all give the answer away. Every picture is therefore drawn afresh: the field alone,
//! in its true proportions, on a black square of one size.

use fundus_image::{Crop, Preparation, RgbImage};
use image::DynamicImage;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;

use super::Error;
use super::protocol::Case;
use crate::dataset::Digest;

/// High enough to keep a microaneurysm.
const QUALITY: u8 = 95;

/// The JPEG that a reader sees.
pub(super) fn draw(case: &Case, side: u32) -> Result<Vec<u8>, Error> {
    let failed = |cause: &dyn std::fmt::Display| Error::at(&case.path, cause);
    let bytes = fundus_image::read_bytes(&case.path).map_err(|it| failed(&it))?;
    if Digest::of(&bytes) != case.digest {
        return Err(failed(&"it has changed since the study began; put the original back"));
    }
    let size = side as usize;
    let photograph = fundus_image::decode(&bytes, size).map_err(|it| failed(&it))?.swap_remove(0);
    let prepared = fundus_image::prepare(&photograph, &Preparation { size, crop: Crop::Field })
        .map_err(|it| failed(&it))?;

    // Preparation stretches a field that the camera has cut, which would distort the optic cup.
    let (region, (width, height)) = (prepared.region(), photograph.pixels.dimensions());
    let extent = [region.width * width as f32, region.height * height as f32];
    let longer = extent[0].max(extent[1]);
    let [width, height] = extent.map(|it| ((side as f32 * it / longer).round() as u32).max(1));
    let square = RgbImage::from_raw(side, side, prepared.into_pixels()).expect("it is that square");
    let field = DynamicImage::from(square).resize_exact(width, height, FilterType::Lanczos3);

    let mut picture = RgbImage::new(side, side);
    let [left, top] = [width, height].map(|length| i64::from((side - length) / 2));
    image::imageops::replace(&mut picture, &field.into_rgb8(), left, top);
    let mut jpeg = Vec::new();
    let encoded = JpegEncoder::new_with_quality(&mut jpeg, QUALITY).encode_image(&picture);
    encoded.map_err(|it| failed(&it))?;
    Ok(jpeg)
}
