//! Scaling and sampling of RGB pictures.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

use crate::Region;

/// Red, green and blue, from 0 to 255.
pub(crate) type Colour = [f32; 3];

/// `region` of `source`, stretched to `width` by `height`.
pub(crate) fn resize(
    source: &RgbImage,
    region: Region,
    (width, height): (u32, u32),
    filter: FilterType,
) -> RgbImage {
    // The resizer refuses a box that rounding has pushed past the edge.
    let span = |start: f32, length: f32, pixels: u32| {
        let pixels = f64::from(pixels);
        let start = (f64::from(start) * pixels).clamp(0.0, pixels);
        (start, (f64::from(length) * pixels).min(pixels - start))
    };
    let (left, crop_width) = span(region.left, region.width, source.width());
    let (top, crop_height) = span(region.top, region.height, source.height());
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter)).crop(
        left,
        top,
        crop_width,
        crop_height,
    );
    let mut resized = RgbImage::new(width, height);
    // The typed call compiles the filters for one kind of pixel, the untyped one for thirteen.
    let source = TypedImageRef::<U8x3>::from_buffer(source.width(), source.height(), source)
        .expect("three bytes a pixel");
    let mut target =
        TypedImage::<U8x3>::from_buffer(width, height, &mut resized).expect("three bytes a pixel");
    Resizer::new()
        .resize_typed(&source, &mut target, &options)
        .expect("the box lies in the picture");
    resized
}

/// The bilinear sample at fractions of the width and height, or `None` outside the picture.
pub(crate) fn sample(picture: &RgbImage, [x, y]: [f32; 2]) -> Option<Colour> {
    let neighbours = |fraction: f32, pixels: u32| {
        let position = (fraction * pixels as f32 - 0.5).max(0.0);
        let first = (position as u32).min(pixels - 1);
        let share = position.fract();
        (0.0..=1.0)
            .contains(&fraction)
            .then_some([(first, 1.0 - share), ((first + 1).min(pixels - 1), share)])
    };
    let columns = neighbours(x, picture.width())?;
    let mut colour = [0.0; 3];
    for (row, row_share) in neighbours(y, picture.height())? {
        for (column, column_share) in columns {
            for (sum, value) in colour.iter_mut().zip(picture.get_pixel(column, row).0) {
                *sum += f32::from(value) * row_share * column_share;
            }
        }
    }
    Some(colour)
}

/// The largest difference in any channel.
pub(crate) fn difference(first: Colour, second: Colour) -> f32 {
    (0..3).map(|channel| (first[channel] - second[channel]).abs()).fold(0.0, f32::max)
}

/// The brightest channel.
pub(crate) fn brightness(colour: Colour) -> f32 {
    difference(colour, [0.0; 3])
}

/// The value that `share` of `values` lie below; 0 if there are none. Reorders them.
pub(crate) fn quantile(values: &mut [f32], share: f32) -> f32 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((last as f32 * share).round() as usize, f32::total_cmp).1
}
