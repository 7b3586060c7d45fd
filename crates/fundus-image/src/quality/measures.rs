//! The numbers by which a field is judged: its light and colour, how clearly and how widely its
//! vessels show, and whether anything looks like a disc or a macula.
//!
//! Brightness is taken in logarithms, so contrast does not depend on exposure. Changing a measure
//! means fitting the rules again with `scripts/fit_quality.py`.

use image::RgbImage;

use super::plane::{Axis, Plane};
use crate::field::Field;
use crate::survey::VIEW;

/// The side of the planes in which light, colour and landmarks are measured.
const COARSE: usize = 32;
/// Added before a logarithm, so that noise in the shadows is not taken for contrast.
const BLACK: f32 = 12.0;

/// A field's colours at a coarse scale, from 0 to 255.
pub(super) struct Light {
    pub channels: [Plane; 3],
    pub luma: Plane,
    /// The share of each pixel that is in the field.
    pub inside: Plane,
}

/// The channels of the view, and the share of each pixel that is in the field.
pub(super) struct Planes {
    channels: [Plane; 3],
    inside: Plane,
}

impl Planes {
    pub fn new(view: &RgbImage, field: &Field) -> Self {
        let inside = Plane { side: VIEW, values: field.coverage(VIEW, 0.02) };
        let channels = [0, 1, 2].map(|channel| {
            let values = view.as_chunks::<3>().0.iter().zip(&inside.values);
            Plane {
                side: VIEW,
                values: values.map(|(pixel, share)| f32::from(pixel[channel]) * share).collect(),
            }
        });
        Self { channels, inside }
    }

    pub fn light(&self) -> Light {
        let inside = self.inside.shrunk(COARSE);
        let channels = self
            .channels
            .each_ref()
            .map(|channel| channel.shrunk(COARSE).zip(&inside, |sum, share| sum / share.max(1e-3)));
        let [red, green, blue] = &channels;
        let luma = red
            .zip(green, |red, green| 0.3 * red + 0.59 * green)
            .zip(blue, |sum, blue| sum + 0.11 * blue);
        Light { channels, luma, inside }
    }

    /// Every measure, in the order that the rules expect.
    pub fn measures(&self, light: &Light, field: &Field) -> Vec<f32> {
        let mut measures = light.measures();
        let [red, green] =
            [0, 1].map(|channel| self.channels[channel].map(|level| (level + BLACK).ln()));
        // Far enough from the rim that no filter reaches it.
        let core = |side| Plane { side, values: field.coverage(side, 0.03 + 7.0 / side as f32) };

        let [fine, middle, coarse] =
            [1, 2, 4].map(|step| Lines::of(&green.shrunk(VIEW / step), core(VIEW / step)));
        for lines in [&fine, &middle, &coarse] {
            measures.extend(lines.measures());
        }
        // Blood is dark in green light and faint in red; seams, cracks and lashes are dark in both.
        let in_red = Lines::of(&red.shrunk(VIEW / 2), middle.core.clone());
        measures.extend(
            [&in_red.dark, &in_red.roughness, &in_red.slope]
                .map(|plane| faint(plane.mean(&in_red.core))),
        );
        let on_vessels = middle.dark.zip(&middle.core, |line, weight| line * line * weight);
        measures.push(faint(in_red.dark.mean(&on_vessels)) - faint(middle.dark.mean(&on_vessels)));
        measures.extend(light.landmarks(&middle));
        measures
    }
}

/// The logarithm of a contrast, with a floor near the least that 8 bits can show.
fn faint(contrast: f32) -> f32 {
    (contrast + 1e-4).ln()
}

/// 1 between two distances from the middle of the square, in half sides, and 0 elsewhere.
fn ring(side: usize, from: f32, to: f32) -> Plane {
    Plane::from_fn(side, |x, y| {
        let [x, y] = [x, y].map(|index| (2 * index + 1) as f32 / side as f32 - 1.0);
        f32::from((from * from..to * to).contains(&(x * x + y * y)))
    })
}

impl Light {
    fn logarithm(plane: &Plane) -> Plane {
        plane.map(|level| (level + BLACK).ln())
    }

    /// A blur that takes nothing from outside the field.
    fn blurred(&self, plane: &Plane, passes: usize) -> Plane {
        let sums = plane.zip(&self.inside, |value, share| value * share).blurred(passes);
        sums.zip(&self.inside.blurred(passes), |sum, weight| sum / weight.max(1e-6))
    }

    fn measures(&self) -> Vec<f32> {
        let luma = Self::logarithm(&self.luma);
        let [darkest, dark, usual, bright, brightest] =
            luma.quantiles(&self.inside, [0.02, 0.15, 0.5, 0.85, 0.995]);
        let mut measures =
            vec![usual, darkest - usual, dark - usual, bright - usual, brightest - usual];
        let zones = [(0.0, 0.5), (0.75, 1.5)]
            .map(|(from, to)| ring(COARSE, from, to).zip(&self.inside, f32::min));
        for zone in &zones {
            measures.extend(luma.quantiles(zone, [0.1, 0.9]).map(|level| level - usual));
        }
        let [red, green, blue] = self.channels.each_ref().map(Self::logarithm);
        for hue in [
            red.zip(&green, |red, green| red - green),
            green.zip(&blue, |green, blue| green - blue),
        ] {
            let [low, usual, high] = hue.quantiles(&self.inside, [0.05, 0.5, 0.95]);
            measures.extend([
                usual,
                low - usual,
                high - usual,
                hue.mean(&zones[0]) - hue.mean(&zones[1]),
            ]);
        }
        measures
            .push(self.channels[1].map(|green| f32::from(green > 225.0)).mean(&self.inside).sqrt());
        measures
    }

    /// A disc is a bright spot where vessels crowd, and a macula a dark spot that they avoid.
    fn landmarks(&self, lines: &Lines) -> [f32; 6] {
        let luma = Self::logarithm(&self.luma);
        let spots = self.blurred(&luma, 2).zip(&self.blurred(&luma, 24), |near, far| near - far);
        let vessels = self
            .blurred(&lines.dark.zip(&lines.core, |line, weight| line * weight).shrunk(COARSE), 4);
        let usual = vessels.mean(&self.inside) + 1e-4;
        let disc = spots.zip(&vessels, |spot, vessels| spot * vessels / usual);
        let macula = spots.zip(&vessels, |spot, vessels| -spot * usual / (vessels + usual));
        let peak = |plane: &Plane, zone: &Plane| plane.quantiles(zone, [1.0])[0].max(0.0);
        let middle = ring(COARSE, 0.0, 0.7);
        [
            peak(&spots, &self.inside),
            peak(&disc, &self.inside),
            peak(&vessels, &self.inside) / usual,
            peak(&macula, &middle),
            peak(&macula, &ring(COARSE, 0.0, 0.3)),
            spots.map(f32::abs).mean(&middle),
        ]
        .map(|strength| (strength + 0.005).ln())
    }
}

/// The line structure of one plane, from its second derivatives.
struct Lines {
    dark: Plane,
    bright: Plane,
    roughness: Plane,
    slope: Plane,
    /// How far all lines run one way, from 0 to 1, as they do in the periphery.
    alignment: f32,
    core: Plane,
}

impl Lines {
    fn of(plane: &Plane, core: Plane) -> Self {
        let plane = plane.blurred(1);
        let axes = [Axis::Across, Axis::Down];
        let [across, down] =
            axes.map(|axis| plane.along(axis, |before, _, after| (after - before) / 2.0));
        let [xx, yy] =
            axes.map(|axis| plane.along(axis, |before, here, after| before + after - 2.0 * here));
        let curvature = xx.zip(&yy, |xx, yy| xx + yy);
        // The Hessian's direction, as a vector at twice the angle. Averaging keeps it along a line
        // and cancels it in noise and around a spot.
        let straight = xx.zip(&yy, |xx, yy| xx - yy).blurred(2);
        let diagonal = across.along(Axis::Down, |before, _, after| after - before).blurred(2);
        let length = |x: f32, y: f32| (x * x + y * y).sqrt();
        let line = straight.zip(&diagonal, length);
        let signed =
            curvature.blurred(1).zip(&line, |curvature, line| curvature.min(line).max(-line));
        Self {
            dark: signed.map(|line| line.max(0.0)),
            bright: signed.map(|line| (-line).max(0.0)),
            roughness: curvature.map(f32::abs),
            slope: across.zip(&down, length),
            alignment: {
                let tensor = [
                    across.zip(&down, |x, y| x * x - y * y),
                    across.zip(&down, |x, y| 2.0 * x * y),
                ];
                let energy = across.zip(&down, |x, y| x * x + y * y).mean(&core);
                length(tensor[0].mean(&core), tensor[1].mean(&core)) / (energy + 1e-8)
            },
            core,
        }
    }

    fn measures(&self) -> Vec<f32> {
        const CELLS: usize = 8;
        let weights = self.core.shrunk(CELLS);
        // The root of the mean square favours a few clear vessels over even noise.
        let cells = |plane: &Plane| {
            let squares =
                plane.zip(&self.core, |value, weight| value * value * weight).shrunk(CELLS);
            squares.zip(&weights, |sum, weight| faint((sum / weight.max(1e-3)).sqrt()))
        };
        let (dark, bright, roughness) =
            (cells(&self.dark), cells(&self.bright), cells(&self.roughness));
        let clarity = dark.zip(&roughness, |dark, roughness| dark - roughness);
        let polarity = dark.zip(&bright, |dark, bright| dark - bright);
        let middle = ring(CELLS, 0.0, 0.45);
        let mut measures = dark.quantiles(&weights, [0.15, 0.5, 0.9]).to_vec();
        measures.extend(clarity.quantiles(&weights, [0.2, 0.8]));
        measures.extend(polarity.quantiles(&weights, [0.2, 0.8]));
        measures.extend([dark.mean(&middle), polarity.mean(&middle), self.alignment]);
        measures.extend(cells(&self.slope).quantiles(&weights, [0.5, 1.0]));
        measures
    }
}
