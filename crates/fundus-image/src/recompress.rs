//! Imitates the losses of another camera's file, for training.

use fast_image_resize::FilterType;
use image::RgbImage;
use jpeg_encoder::{ColorType, Encoder};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;

use crate::resample::resize;
use crate::{Prepared, Region};

impl Prepared {
    /// The square that a JPEG of this `quality`, and `scale` times as many pixels across, would
    /// have given. The blanked surround stays black.
    pub fn recompressed(mut self, scale: f32, quality: u8) -> Self {
        let square = |picture: &RgbImage, side: u32| {
            resize(picture, Region::WHOLE, (side, side), FilterType::Lanczos3)
        };
        let (size, side) = (self.size as u32, ((self.size as f32 * scale) as u16).max(1));
        let original = RgbImage::from_raw(size, size, self.pixels).expect("it is a square of RGB");
        let (mut copy, mut file) = (square(&original, side.into()), Vec::new());
        (Encoder::new(&mut file, quality).encode(&copy, side, side, ColorType::Rgb))
            .expect("the picture fits its size");
        JpegDecoder::new(ZCursor::new(file)).decode_into(&mut copy).expect("the file is whole");
        let mut copy = square(&copy, size);
        for (pixel, _) in copy.pixels_mut().zip(original.pixels()).filter(|it| it.1.0 == [0; 3]) {
            pixel.0 = [0; 3];
        }
        self.pixels = copy.into_raw();
        self
    }
}

#[cfg(test)]
mod tests {
    use crate::drawn::Drawing;
    use crate::{Crop, Preparation, Survey};

    #[test]
    fn a_lower_quality_loses_more_and_the_surround_stays_black() {
        let photograph = &crate::decode(&Drawing::new(1).jpeg(), 128).unwrap()[0];
        let preparation = Preparation { size: 128, crop: Crop::Field };
        let original = Survey::new(photograph).unwrap().prepare(&preparation);
        let loss = |quality| {
            let copy = original.clone().recompressed(0.9, quality);
            let pairs = || original.pixels().chunks(3).zip(copy.pixels().chunks(3));
            assert!(pairs().all(|(before, after)| before != [0; 3] || after == [0; 3]));
            let gaps = pairs().map(|(before, after)| f64::from(before[1].abs_diff(after[1])));
            gaps.sum::<f64>() / (128.0 * 128.0)
        };
        let (good, poor) = (loss(92), loss(40));
        assert!(0.0 < good && good < poor && poor < 8.0, "{good} {poor}");
    }
}
