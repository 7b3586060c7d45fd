//! A photograph whose field has been found.

use fast_image_resize::FilterType;
use image::RgbImage;

use crate::field::{Field, Rim};
use crate::resample::{brightness, quantile, resize};
use crate::{Crop, Fingerprint, Photograph, Preparation, Prepared, Region, Ungradable};

/// The side of the view of the field from which quality and fingerprint are taken.
pub(crate) const VIEW: usize = 256;

/// A colour photograph of a fundus, with its field found.
pub struct Survey<'a> {
    photograph: &'a Photograph,
    field: Field,
    view: RgbImage,
}

impl<'a> Survey<'a> {
    /// Finds the field, and refuses what can never be trained on or diagnosed.
    pub fn new(photograph: &'a Photograph) -> Result<Self, Ungradable> {
        if photograph.pixels.is_empty() {
            return Err(Ungradable::Blank);
        }
        let field = Field::find(&photograph.pixels);
        let size = (VIEW as u32, VIEW as u32);
        let view = resize(&photograph.pixels, field.region(), size, FilterType::CatmullRom);
        let inside: Vec<_> = view
            .pixels()
            .zip(field.coverage(VIEW, 0.05))
            .filter(|(_, share)| *share == 1.0)
            .map(|(pixel, _)| pixel.0.map(f32::from))
            .collect();
        let mut levels: Vec<f32> = inside.iter().copied().map(brightness).collect();
        if quantile(&mut levels, 0.99) < 10.0 {
            return Err(Ungradable::Blank);
        }
        let mean =
            |of: fn(&[f32; 3]) -> f32| inside.iter().map(of).sum::<f32>() / inside.len() as f32;
        if field.rim() == Rim::Missing && mean(|[red, _, blue]| red - blue) < 5.0 {
            return Err(Ungradable::NoField);
        }
        if mean(|[red, green, blue]| (red - green).abs() + (green - blue).abs()) < 1.0 {
            return Err(Ungradable::Grey);
        }
        Ok(Self { photograph, field, view })
    }

    /// The square that a network sees.
    pub fn prepare(&self, preparation: &Preparation) -> Prepared {
        let Preparation { size, crop } = *preparation;
        let region = match crop {
            Crop::Field => self.field.region(),
            Crop::None => Region::WHOLE,
        };
        let square = (size as u32, size as u32);
        let mut pixels =
            resize(&self.photograph.pixels, region, square, FilterType::Lanczos3).into_raw();
        if crop == Crop::Field {
            for (pixel, share) in pixels.chunks_exact_mut(3).zip(self.field.coverage(size, 0.0)) {
                if share < 1.0 {
                    pixel.iter_mut().for_each(|value| *value = (f32::from(*value) * share) as u8);
                }
            }
        }
        Prepared { size, pixels, region }
    }

    /// Refuses a photograph too poor to grade.
    pub fn quality(&self) -> Result<(), Ungradable> {
        let mut levels: Vec<f32> =
            self.view.pixels().map(|pixel| brightness(pixel.0.map(f32::from))).collect();
        if quantile(&mut levels, 0.6) < 25.0 { Err(Ungradable::TooDark) } else { Ok(()) }
    }

    /// What this photograph shares with its copies.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.view)
    }
}

/// [`Survey::new`], then [`Survey::prepare`].
pub fn prepare(photograph: &Photograph, preparation: &Preparation) -> Result<Prepared, Ungradable> {
    Ok(Survey::new(photograph)?.prepare(preparation))
}
