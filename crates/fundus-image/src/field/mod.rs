//! The field: the part of a frame that shows the eye.

mod blob;
mod ellipse;
mod rough;

use std::f32::consts::TAU;

use fast_image_resize::FilterType;
use image::RgbImage;

use crate::Region;
use crate::resample::{difference, quantile, resize, sample};
use ellipse::{Ellipse, Point};

/// The longer side of the thumbnail in which the field is sought.
const THUMBNAIL: u32 = 160;
/// The share of the radius trimmed off, since the rim's own pixels are blends with the surround.
const TRIM: f32 = 0.015;

/// An ellipse, perhaps cut by straight lines, in fractions of the frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    ellipse: Ellipse,
    /// The cuts or the frame's edges: left and right, then top and bottom.
    limits: [[f32; 2]; 2],
}

impl Field {
    /// The field of a picture cropped so closely that no rim is left.
    pub const WHOLE_FRAME: Self =
        Self { ellipse: Ellipse { centre: [0.5; 2], radii: [1.0; 2] }, limits: [[0.0, 1.0]; 2] };

    /// The field of `picture`, if it has a rim.
    pub fn find(picture: &RgbImage) -> Option<Self> {
        let longest = picture.width().max(picture.height());
        let scaled =
            |side: u32| (u64::from(side) * u64::from(THUMBNAIL)).div_ceil(longest.into()) as u32;
        let size = (scaled(picture.width()), scaled(picture.height()));
        let rough = rough::find(&resize(picture, Region::WHOLE, size, FilterType::Box))?;
        // The last reach is a share of the field, so that neither scale nor placing moves the edge.
        let reaches = [2.5 / rough.radius_in(size), 0.025];
        let field = reaches.into_iter().fold(rough, |field, reach| field.refined(picture, reach));
        let region = field.region();
        (region.width > 0.0 && region.height > 0.0).then_some(field)
    }

    /// The bounding box, less the trimmed rim.
    pub fn region(&self) -> Region {
        let [(left, width), (top, height)] = [0, 1].map(|axis| {
            let (centre, radius) = (self.ellipse.centre[axis], self.ellipse.radii[axis]);
            let low = (centre - radius).max(self.limits[axis][0]);
            let length = (centre + radius).min(self.limits[axis][1]) - low;
            (low + length * TRIM / 2.0, length * (1.0 - TRIM))
        });
        Region { left, top, width, height }
    }

    /// For each pixel of the region at `side` by `side`, the share of it that lies in the field,
    /// after `margin` of the radius is taken off.
    pub fn coverage(&self, side: usize, margin: f32) -> Vec<f32> {
        let region = self.region();
        let radii = self.ellipse.radii;
        let radius = side as f32 * (radii[0] / region.width * radii[1] / region.height).sqrt();
        let centres = |start: f32, length: f32| -> Vec<f32> {
            (0..side).map(|index| start + length * (index as f32 + 0.5) / side as f32).collect()
        };
        let columns = centres(region.left, region.width);
        let mut coverage = Vec::with_capacity(side * side);
        for y in centres(region.top, region.height) {
            coverage.extend(columns.iter().map(|&x| {
                ((1.0 - TRIM - margin - self.ellipse.radius_of([x, y])) * radius + 0.5)
                    .clamp(0.0, 1.0)
            }));
        }
        coverage
    }

    /// The mean radius in pixels, in a picture of this size.
    fn radius_in(&self, (width, height): (u32, u32)) -> f32 {
        (self.ellipse.radii[0] * width as f32 * self.ellipse.radii[1] * height as f32).sqrt()
    }

    fn within_limits(&self, point: Point) -> bool {
        (0..2).all(|axis| (self.limits[axis][0]..=self.limits[axis][1]).contains(&point[axis]))
    }

    /// Moves the rim and the cuts onto the edges that lie within `reach` of them, a share of the
    /// radius.
    fn refined(&self, picture: &RgbImage, reach: f32) -> Self {
        let limits = [0, 1].map(|axis| {
            let [low, high] = self.limits[axis];
            let reach = reach * self.ellipse.radii[axis];
            [
                self.refined_cut(picture, axis, low, -reach),
                self.refined_cut(picture, axis, high, reach),
            ]
        });
        Self { ellipse: self.refined_rim(picture, reach).unwrap_or(self.ellipse), limits }
    }

    fn refined_rim(&self, picture: &RgbImage, reach: f32) -> Option<Ellipse> {
        let mut points: Vec<Point> = directions()
            .map(|direction| {
                [1.0 + reach, 1.0 - reach].map(|radius| self.ellipse.at(direction, radius))
            })
            .filter(|&[outer, _]| self.within_limits(outer))
            .filter_map(|[outer, inner]| edge_between(picture, outer, inner))
            .collect();
        let mut ellipse = self.ellipse;
        for _ in 0..3 {
            // Notches and shadows give stray points.
            let offset = |point: &Point| ellipse.radius_of(*point) - 1.0;
            let usual = quantile(&mut points.iter().map(offset).collect::<Vec<_>>(), 0.5);
            let miss = |point: &Point| (offset(point) - usual).abs();
            let spread = quantile(&mut points.iter().map(miss).collect::<Vec<_>>(), 0.5);
            points.retain(|point| miss(point) <= 4.0 * spread + 0.002);
            // Where no rim shows, the earlier ellipse has a faint say, which holds short arcs steady.
            let weighted = points.iter().flat_map(|&point| [point; 16]);
            let prior =
                directions().step_by(16).map(|direction| ellipse.at(direction, 1.0 + usual));
            ellipse = Ellipse::through(&weighted.chain(prior).collect::<Vec<_>>(), ellipse.centre)?;
        }
        Some(ellipse)
    }

    /// `outward` is the signed distance searched to each side of the cut at `position`.
    fn refined_cut(&self, picture: &RgbImage, axis: usize, position: f32, outward: f32) -> f32 {
        if position <= 0.0 || position >= 1.0 {
            return position;
        }
        let half = self.ellipse.half_chord(axis, position - outward);
        let mut edges: Vec<f32> = (-7..=7)
            .filter_map(|step| {
                let [outer, inner] = [position + outward, position - outward].map(|along| {
                    let mut point = [self.ellipse.centre[1 - axis] + half * step as f32 / 10.0; 2];
                    point[axis] = along.clamp(0.0, 1.0);
                    point
                });
                Some(edge_between(picture, outer, inner)?[axis])
            })
            .collect();
        if edges.is_empty() { position } else { quantile(&mut edges, 0.5) }
    }
}

/// Unit vectors all around the circle.
fn directions() -> impl Iterator<Item = Point> {
    const COUNT: usize = 128;
    (0..COUNT)
        .map(|index| (index as f32 + 0.5) * TAU / COUNT as f32)
        .map(|angle| [angle.cos(), angle.sin()])
}

/// Where the colour has gone half of the way from that at `outer` to that at `inner`.
fn edge_between(picture: &RgbImage, outer: Point, inner: Point) -> Option<Point> {
    const STEPS: usize = 24;
    let at = |step: f32| {
        [0, 1].map(|axis| outer[axis] + (inner[axis] - outer[axis]) * step / STEPS as f32)
    };
    let surround = sample(picture, outer)?;
    let half = difference(sample(picture, inner)?, surround) / 2.0;
    if half < 1.5 {
        return None;
    }
    let mut before = 0.0;
    for step in 1..=STEPS {
        let change = difference(sample(picture, at(step as f32))?, surround);
        if change >= half {
            return Some(at(step as f32 - (change - half) / (change - before)));
        }
        before = change;
    }
    None
}
