//! Drawn pictures that pass for fundus photographs, for tests.

mod dicom;

use std::f32::consts::{PI, TAU};

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{Rgb, RgbImage};

use crate::Photograph;
use crate::random::Random;
use crate::resample::Colour;
pub use dicom::{DicomFile, dicom};

/// The field's radius as a share of the side.
const RADIUS: f32 = 0.47;

/// A sign of disease plain enough for a tiny network to learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lesion {
    /// A healthy eye.
    None,
    /// Large yellow patches.
    Bright,
    /// Large dark blots.
    Dark,
    /// Patches and blots.
    Both,
}

/// A gradable picture. Different seeds give different eyes.
#[derive(Clone, Copy, Debug)]
pub struct Drawing {
    /// Which eye.
    pub seed: u64,
    /// The width and height.
    pub side: u32,
    /// What is wrong with it.
    pub lesion: Lesion,
}

impl Drawing {
    /// A healthy eye, 128 pixels wide.
    pub fn new(seed: u64) -> Self {
        Self { seed, side: 128, lesion: Lesion::None }
    }

    /// The same eye with a lesion.
    pub fn with(self, lesion: Lesion) -> Self {
        Self { lesion, ..self }
    }

    /// The same eye at another size.
    pub fn sized(self, side: u32) -> Self {
        Self { side, ..self }
    }

    /// The picture.
    pub fn pixels(&self) -> RgbImage {
        let mut random = Random(self.seed);
        let mut canvas = Canvas::retina(self.side, &mut random);
        let nasal = if random.below(2) == 0 { -1.0 } else { 1.0 };
        let disc = [nasal * random.between(0.4, 0.6), random.between(-0.12, 0.12)];
        canvas.dab([disc[0] - nasal * 0.62, disc[1] + 0.05], 0.2, [110.0, 42.0, 22.0], 0.6);
        canvas.dab(disc, 0.15, [252.0, 215.0, 140.0], 2.5);
        for index in 0..8 {
            let heading = (index as f32 + random.between(0.2, 0.8)) * TAU / 8.0;
            let start = [disc[0] + 0.06 * heading.cos(), disc[1] + 0.06 * heading.sin()];
            let bend = nasal * heading.sin() * 0.02;
            canvas.vessel(Vessel { start, heading, bend, width: 0.026 }, &mut random);
        }
        for (lesion, colour) in
            [(Lesion::Bright, [250.0, 235.0, 90.0]), (Lesion::Dark, [70.0, 8.0, 8.0])]
        {
            for _ in 0..5 {
                let (angle, distance) = (random.between(0.0, TAU), random.between(0.1, 0.7));
                if self.lesion == lesion || self.lesion == Lesion::Both {
                    canvas.dab([distance * angle.cos(), distance * angle.sin()], 0.17, colour, 3.0);
                }
            }
        }
        canvas.finish()
    }

    /// The picture as a PNG file.
    pub fn png(&self) -> Vec<u8> {
        png(&self.pixels())
    }

    /// The picture as a JPEG file.
    pub fn jpeg(&self) -> Vec<u8> {
        jpeg(&self.pixels())
    }

    /// The picture as if decoded.
    pub fn photograph(&self) -> Photograph {
        Photograph::new(self.pixels())
    }
}

/// A frame whose flash did not fire.
pub fn blank() -> RgbImage {
    RgbImage::new(128, 128)
}

/// An eye so hazy that no vessel shows.
pub fn blurred(seed: u64) -> RgbImage {
    let mut canvas = Canvas::retina(128, &mut Random(seed));
    canvas.dab([0.5, 0.0], 0.35, [240.0, 180.0, 110.0], 0.6);
    canvas.finish()
}

/// `pixels` as a PNG file.
pub fn png(pixels: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    pixels.write_with_encoder(PngEncoder::new(&mut bytes)).expect("PNG holds any RGB picture");
    bytes
}

/// `pixels` as a JPEG file.
pub fn jpeg(pixels: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    let encoder = JpegEncoder::new_with_quality(&mut bytes, 92);
    pixels.write_with_encoder(encoder).expect("the picture is small enough for JPEG");
    bytes
}

/// Positions are in radii of the field, from its centre.
struct Canvas {
    side: u32,
    colours: Vec<Colour>,
}

#[derive(Clone, Copy)]
struct Vessel {
    start: [f32; 2],
    heading: f32,
    bend: f32,
    width: f32,
}

impl Canvas {
    /// A mottled orange ground that darkens toward the rim.
    fn retina(side: u32, random: &mut Random) -> Self {
        let tint =
            [random.between(185.0, 215.0), random.between(95.0, 115.0), random.between(40.0, 60.0)];
        let mut canvas = Self { side, colours: Vec::new() };
        canvas.colours = (0..side * side)
            .map(|at| {
                tint.map(|value| {
                    value * (1.0 - 0.2 * canvas.distance(at % side, at / side, [0.0; 2]).powi(2))
                })
            })
            .collect();
        for _ in 0..40 {
            let (centre, shade) =
                ([(); 2].map(|()| random.between(-0.9, 0.9)), random.between(0.75, 1.1));
            canvas.dab(centre, 0.25, tint.map(|value| value * shade), 0.2);
        }
        canvas
    }

    fn distance(&self, x: u32, y: u32, from: [f32; 2]) -> f32 {
        let [x, y] = [x, y].map(|index| ((index as f32 + 0.5) / self.side as f32 - 0.5) / RADIUS);
        ((x - from[0]).powi(2) + (y - from[1]).powi(2)).sqrt()
    }

    /// A soft round spot. A `strength` above 1 makes its middle opaque.
    fn dab(&mut self, centre: [f32; 2], radius: f32, colour: Colour, strength: f32) {
        let side = self.side;
        let pixel =
            |position: f32| (((position * RADIUS + 0.5) * side as f32) as u32).min(side - 1);
        let [columns, rows] = centre.map(|middle| pixel(middle - radius)..=pixel(middle + radius));
        for y in rows {
            for x in columns.clone() {
                let falloff = (1.0 - (self.distance(x, y, centre) / radius).powi(2)).max(0.0);
                let opacity = (strength * falloff * falloff).min(1.0);
                for (value, paint) in self.colours[(y * side + x) as usize].iter_mut().zip(colour) {
                    *value += (paint - *value) * opacity;
                }
            }
        }
    }

    /// A wandering line that thins and branches.
    fn vessel(&mut self, mut vessel: Vessel, random: &mut Random) {
        const STEP: f32 = 0.012;
        while vessel.width > 0.012 && vessel.start[0].hypot(vessel.start[1]) < 1.0 {
            self.dab(vessel.start, vessel.width, [135.0, 40.0, 25.0], 0.4);
            vessel.start[0] += STEP * vessel.heading.cos();
            vessel.start[1] += STEP * vessel.heading.sin();
            vessel.heading += vessel.bend + random.between(-0.1, 0.1);
            vessel.bend *= 0.99;
            vessel.width *= 0.995;
            if random.below(30) == 0 {
                let heading = vessel.heading + PI * if random.below(2) == 0 { -0.25 } else { 0.25 };
                self.vessel(
                    Vessel { heading, bend: 0.0, width: 0.75 * vessel.width, ..vessel },
                    random,
                );
            }
        }
    }

    fn finish(&self) -> RgbImage {
        RgbImage::from_fn(self.side, self.side, |x, y| {
            let inside = (1.0 - self.distance(x, y, [0.0; 2])) * RADIUS * self.side as f32 + 0.5;
            Rgb(self.colours[(y * self.side + x) as usize]
                .map(|value| (value * inside.clamp(0.0, 1.0)).round() as u8))
        })
    }
}
