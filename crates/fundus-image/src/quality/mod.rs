//! Whether a field shows a retina, and well enough to grade.

mod measures;
mod plane;
mod rule;

use image::RgbImage;

use crate::Ungradable;
use crate::field::{Field, Rim};
use measures::{Light, Planes};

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
            _ => Ok(()),
        }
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
