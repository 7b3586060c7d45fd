//! A photograph whose field has been found.

use fast_image_resize::FilterType;
use image::RgbImage;

use crate::field::Field;
use crate::quality::Appearance;
use crate::resample::resize;
use crate::{Crop, Fingerprint, Photograph, Preparation, Prepared, Region, Ungradable};

/// The side of the view of the field from which quality and fingerprint are taken.
pub(crate) const VIEW: usize = 256;
/// In pixels. Below this the measures see only the pixels themselves, which can pass for vessels.
const SMALLEST_FIELD: f32 = 56.0;

/// A colour photograph of a fundus, with its field found.
pub struct Survey<'a> {
    photograph: &'a Photograph,
    field: Field,
    view: RgbImage,
    appearance: Appearance,
}

impl<'a> Survey<'a> {
    /// Finds the field, and refuses what can never be trained on or diagnosed.
    pub fn new(photograph: &'a Photograph) -> Result<Self, Ungradable> {
        if photograph.pixels.is_empty() {
            return Err(Ungradable::Blank);
        }
        let survey = Self::unchecked(photograph);
        survey.field.check(&photograph.pixels)?;
        survey.appearance.check_subject()?;
        Ok(survey)
    }

    /// The survey of any picture that has pixels, for fitting the rules.
    #[doc(hidden)]
    pub fn unchecked(photograph: &'a Photograph) -> Self {
        let field = Field::find(&photograph.pixels);
        let size = (VIEW as u32, VIEW as u32);
        let view = resize(&photograph.pixels, field.region(), size, FilterType::CatmullRom);
        Self { photograph, field, appearance: Appearance::of(&view, &field), view }
    }

    /// What the rules are fitted to.
    #[doc(hidden)]
    pub fn measures(&self) -> &[f32] {
        &self.appearance.measures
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
            for (pixel, share) in
                pixels.as_chunks_mut::<3>().0.iter_mut().zip(self.field.coverage(size, 0.0))
            {
                if share < 1.0 {
                    pixel.iter_mut().for_each(|value| *value = (f32::from(*value) * share) as u8);
                }
            }
        }
        Prepared { size, pixels, region }
    }

    /// Refuses a photograph too poor to grade.
    pub fn quality(&self) -> Result<(), Ungradable> {
        let (region, (width, height)) = (self.field.region(), self.photograph.original_size);
        if (region.width * width as f32).min(region.height * height as f32) < SMALLEST_FIELD {
            return Err(Ungradable::TooSmall);
        }
        self.appearance.check_quality()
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
