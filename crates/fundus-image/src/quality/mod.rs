//! Whether a field shows a retina, and well enough to grade.

mod measures;
mod plane;
mod rule;

use image::RgbImage;

use crate::Ungradable;
use crate::field::{Field, Rim};
use crate::resample::{difference, quantile};
use measures::{Light, Planes};

/// In levels of 255: how far rounding sets apart the colours of a tint's equally bright spots.
const ROUNDING: f32 = 0.5;
/// The same for JPEG.
const COMPRESSION: f32 = 2.8;

/// A field that has been measured.
pub(crate) struct Appearance {
    light: Light,
    rim: Rim,
    pub measures: Vec<f32>,
}

impl Appearance {
    pub fn of(view: &RgbImage, field: &Field) -> Self {
        let planes = Planes::new(view, field);
        let light = planes.light();
        Self { measures: planes.measures(&light, field), light, rim: field.rim() }
    }

    /// Refuses what is no colour photograph of a retina.
    pub fn check_subject(&self) -> Result<(), Ungradable> {
        let Light { channels: [red, green, blue], luma, inside } = &self.light;
        let [darkest, brightest] = luma.quantiles(inside, [0.0, 1.0]);
        let even = brightest - darkest < 4.0;
        if brightest < 8.0 || darkest > 250.0 || (even && self.rim == Rim::Missing) {
            return Err(Ungradable::Blank);
        }
        let colourfulness: f32 = [red, blue]
            .iter()
            .map(|other| green.zip(other, |a, b| (a - b).abs()).mean(inside))
            .sum();
        let grey = colourfulness < 2.0 || red.mean(inside) < 0.1 * green.mean(inside);
        match self.rim {
            Rim::Seen if grey => Err(Ungradable::Grey),
            Rim::Seen if rule::FOREIGN.holds(&self.measures) => Err(Ungradable::NotFundus),
            Rim::Missing if grey || rule::FOREIGN.holds(&self.measures) => Err(Ungradable::NoField),
            _ if self.is_tinted() => Err(Ungradable::Grey),
            _ => Ok(()),
        }
    }

    /// Whether each channel is a function of the brightness, as in a sepia print.
    fn is_tinted(&self) -> bool {
        let Light { channels, luma, inside } = &self.light;
        let spots = (0..luma.values.len()).filter(|&at| inside.values[at] > 0.99);
        let mut spots: Vec<usize> = spots.collect();
        spots.sort_by(|&first, &second| luma.values[first].total_cmp(&luma.values[second]));
        let hue = |at: usize| channels.each_ref().map(|it| it.values[at] - luma.values[at]);
        let mut steps: Vec<f32> =
            spots.windows(2).map(|pair| difference(hue(pair[0]), hue(pair[1]))).collect();
        // Haze and darkness leave a real eye little colour, so only an exact tint counts there.
        let most = if rule::POOR.holds(&self.measures) { ROUNDING } else { COMPRESSION };
        quantile(&mut steps, 0.9) < most
    }

    /// Refuses a photograph of a retina that is too poor to grade.
    pub fn check_quality(&self) -> Result<(), Ungradable> {
        // Haze comes first: a cataract hides the landmarks too, and only haze may be overridden.
        if rule::POOR.holds(&self.measures) {
            Err(self.likeliest_fault())
        } else if rule::PERIPHERAL.holds(&self.measures) {
            Err(Ungradable::NoLandmarks)
        } else {
            Ok(())
        }
    }

    fn likeliest_fault(&self) -> Ungradable {
        let Light { channels: [red, ..], luma, inside } = &self.light;
        let [shadows, usual, highlights] = luma.quantiles(inside, [0.1, 0.5, 0.9]);
        let burnt_out = red.quantiles(inside, [0.5])[0] > 250.0;
        if usual < 30.0 || shadows < 0.4 * usual {
            Ungradable::TooDark
        } else if burnt_out || highlights > 235.0 {
            Ungradable::TooBright
        } else if self.rim == Rim::Missing {
            // With neither rim nor vessels, nothing says that this is an eye.
            Ungradable::NoField
        } else {
            Ungradable::Blurred
        }
    }
}
