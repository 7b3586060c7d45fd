//! The field: the part of a frame that shows the eye.

mod blob;
mod ellipse;
mod faults;
mod thumbnail;

use std::f32::consts::TAU;

use fast_image_resize::FilterType;
use image::RgbImage;
use image::imageops::crop_imm;

use crate::Region;
use crate::resample::{difference, quantile, resize, sample};
use ellipse::{Ellipse, Point};
use thumbnail::Thumbnail;

/// The longer side of the thumbnail in which the field is sought.
const THUMBNAIL: u64 = 160;
/// The share of the radius trimmed off, since the rim's own pixels are blends with the surround.
const TRIM: f32 = 0.015;

/// At how many places the rim is looked at.
const DIRECTIONS: usize = 128;
/// Left, right, top and bottom, as indices into a field's limits.
const SIDES: [(usize, usize); 4] = [(0, 0), (0, 1), (1, 0), (1, 1)];

/// A short line across a field's edge, from outside to inside.
type Crossing = [Point; 2];

/// An ellipse, perhaps cut by straight lines, in fractions of the frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    ellipse: Ellipse,
    /// The cuts or the frame's edges: left and right, then top and bottom.
    limits: [[f32; 2]; 2],
    rim: Rim,
}

/// Whether the camera's round edge shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rim {
    Seen,
    /// The picture is cropped inside the field, or is no fundus photograph.
    Missing,
}

impl Field {
    /// The field of `picture`; without a rim, that is the whole of it.
    pub fn find(picture: &RgbImage) -> Self {
        // Two mounts: a photograph on a page, in a screenshot.
        Self::find_within_mounts(picture, 2)
    }

    fn find_within_mounts(picture: &RgbImage, mounts: usize) -> Self {
        let longest = u64::from(picture.width().max(picture.height()));
        let scaled = |side: u32| (u64::from(side) * THUMBNAIL).div_ceil(longest) as u32;
        let size = (scaled(picture.width()), scaled(picture.height()));
        let thumbnail = Thumbnail::new(resize(picture, Region::WHOLE, size, FilterType::Box));
        let rough_reach = |field: &Self| 2.5 / field.radius_in(size);

        if mounts > 0
            && let Some(mounted) = thumbnail.mounted_picture().map(Self::rectangle)
            && let Some(field) =
                mounted.refined(picture, rough_reach(&mounted)).inner(picture, mounts - 1)
        {
            return field;
        }
        // The last reach is a share of the field, so that neither scale nor placing moves the edge.
        thumbnail
            .field()
            .map(|rough| rough.refined(picture, rough_reach(&rough)).refined(picture, 0.025))
            .filter(|field| field.region().width > 0.0 && field.region().height > 0.0)
            .unwrap_or(Self::rectangle([[0.0, 1.0]; 2]))
    }

    /// All that lies within `limits`: the ellipse is twice as large, so it blanks nothing.
    fn rectangle(limits: [[f32; 2]; 2]) -> Self {
        let ellipse = Ellipse {
            centre: limits.map(|[low, high]| (low + high) / 2.0),
            radii: limits.map(|[low, high]| high - low),
        };
        Self { ellipse, limits, rim: Rim::Missing }
    }

    /// The field of the part of `picture` within these limits, in fractions of the whole.
    fn inner(&self, picture: &RgbImage, mounts: usize) -> Option<Self> {
        let size = [picture.width() as f32, picture.height() as f32];
        let start = [0, 1].map(|axis| (self.limits[axis][0] * size[axis]).round());
        let length = [0, 1].map(|axis| (self.limits[axis][1] * size[axis]).round() - start[axis]);
        let part =
            crop_imm(picture, start[0] as u32, start[1] as u32, length[0] as u32, length[1] as u32)
                .to_image();
        let field = (!part.is_empty()).then(|| Self::find_within_mounts(&part, mounts))?;
        let outer = |axis: usize, at: f32| (start[axis] + at * length[axis]) / size[axis];
        let ellipse = Ellipse {
            centre: [0, 1].map(|axis| outer(axis, field.ellipse.centre[axis])),
            radii: [0, 1].map(|axis| field.ellipse.radii[axis] * length[axis] / size[axis]),
        };
        let limits = [0, 1].map(|axis| field.limits[axis].map(|at| outer(axis, at)));
        Some(Self { ellipse, limits, rim: field.rim })
    }

    pub fn rim(&self) -> Rim {
        self.rim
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

    /// Crossings of the uncut rim that go `reach` to each side of it, a share of the radius.
    fn rim_crossings(&self, reach: f32) -> impl Iterator<Item = Crossing> {
        directions()
            .map(move |direction| {
                [1.0 + reach, 1.0 - reach].map(|radius| self.ellipse.at(direction, radius))
            })
            .filter(|&[outer, _]| self.within_limits(outer))
    }

    /// The same for the cut on one side, as closely spaced; none if that side is the frame's edge.
    fn cut_crossings(&self, (axis, end): (usize, usize), reach: f32) -> Vec<Crossing> {
        let position = self.limits[axis][end];
        if position == end as f32 {
            return Vec::new();
        }
        let outward = [-reach, reach][end] * self.ellipse.radii[axis];
        let (middle, half) =
            (self.ellipse.centre[1 - axis], self.ellipse.half_chord(axis, position));
        let [low, high] = self.limits[1 - axis];
        let (low, high) = (low.max(middle - half), high.min(middle + half));
        let count =
            ((high - low) / self.ellipse.radii[1 - axis] * DIRECTIONS as f32 / TAU) as usize;
        (1..count)
            .map(|step| {
                [position + outward, position - outward].map(|along| {
                    let mut point = [low + (high - low) * step as f32 / count as f32; 2];
                    point[axis] = along.clamp(0.0, 1.0);
                    point
                })
            })
            .collect()
    }

    /// Moves the rim and the cuts onto the edges that lie within `reach` of them.
    fn refined(&self, picture: &RgbImage, reach: f32) -> Self {
        let mut field =
            Self { ellipse: self.refined_rim(picture, reach).unwrap_or(self.ellipse), ..*self };
        for (axis, end) in SIDES {
            let crossings = field.cut_crossings((axis, end), reach);
            let edges: Vec<Point> =
                crossings.into_iter().filter_map(|crossing| edge(picture, crossing)).collect();
            let middle = |of: &dyn Fn(Point) -> f32| {
                quantile(&mut edges.iter().copied().map(of).collect::<Vec<_>>(), 0.5)
            };
            // In a thumbnail, the top of the rim is as flat as a cut.
            let is_cut = !edges.is_empty() && middle(&|edge| field.ellipse.radius_of(edge)) < 0.995;
            field.limits[axis][end] = if is_cut { middle(&|edge| edge[axis]) } else { end as f32 };
        }
        field
    }

    fn refined_rim(&self, picture: &RgbImage, reach: f32) -> Option<Ellipse> {
        let mut points: Vec<Point> =
            self.rim_crossings(reach).filter_map(|crossing| edge(picture, crossing)).collect();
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
}

/// Unit vectors all around the circle.
fn directions() -> impl Iterator<Item = Point> {
    (0..DIRECTIONS)
        .map(|index| (index as f32 + 0.5) * TAU / DIRECTIONS as f32)
        .map(|angle| [angle.cos(), angle.sin()])
}

/// Where the colour has gone half of the way from that at `outer` to that at `inner`.
fn edge(picture: &RgbImage, [outer, inner]: Crossing) -> Option<Point> {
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
