//! Frames that hold more than one field, or only a part of one.

use image::RgbImage;

use super::{Field, Rim, SIDES};
use crate::Ungradable;

/// A second field counts from this share of the first's width and height. Logos are smaller.
const COMPARABLE: f32 = 0.5;
/// A box this much longer than it is broad may be two fields that touch.
const ELONGATED: f32 = 1.6;
/// In radii, across and down: how much deeper a cut may be than the one opposite. A camera cuts
/// both sides alike. A file's lost end takes rows, while a shadow at one side can pass for a cut.
const UNEVEN: [f32; 2] = [0.7, 0.25];

impl Field {
    /// Refuses a `picture` of which this field is not the one whole eye.
    pub fn check(&self, picture: &RgbImage) -> Result<(), Ungradable> {
        if self.has_companion(picture) || self.is_a_pair(picture) {
            Err(Ungradable::SeveralFields)
        } else if (0..2).any(|axis| self.unevenness(axis) > UNEVEN[axis]) {
            Err(Ungradable::CutOff)
        } else {
            Ok(())
        }
    }

    /// The start and end of the region on each axis.
    fn bounds(&self) -> [[f32; 2]; 2] {
        let region = self.region();
        [[region.left, region.left + region.width], [region.top, region.top + region.height]]
    }

    /// Whether there is another field in the rest of the frame, on any side that has room for one.
    fn has_companion(&self, picture: &RgbImage) -> bool {
        let bounds = self.bounds();
        SIDES.into_iter().any(|(axis, end)| {
            let [low, high] = bounds[axis];
            let rest = [[0.0, low], [high, 1.0]][end];
            rest[1] - rest[0] >= COMPARABLE * (high - low)
                && Self::in_band(picture, axis, rest).is_some_and(|other| self.is_beside(&other))
        })
    }

    /// Whether each half of this field's box holds a field of its own.
    fn is_a_pair(&self, picture: &RgbImage) -> bool {
        let (bounds, size) = (self.bounds(), [picture.width(), picture.height()]);
        let length = |axis: usize| (bounds[axis][1] - bounds[axis][0]) * size[axis] as f32;
        (0..2).filter(|&axis| length(axis) > ELONGATED * length(1 - axis)).any(|axis| {
            let middle = (bounds[axis][0] + bounds[axis][1]) / 2.0;
            let [first, second] =
                [[0.0, middle], [middle, 1.0]].map(|half| Self::in_band(picture, axis, half));
            first.zip(second).is_some_and(|(first, second)| first.is_beside(&second))
        })
    }

    /// The round field, if any, between two positions on `axis`.
    fn in_band(picture: &RgbImage, axis: usize, band: [f32; 2]) -> Option<Self> {
        let mut limits = [[0.0, 1.0]; 2];
        limits[axis] = band;
        Self::rectangle(limits).inner(picture, 1).filter(|field| field.rim == Rim::Seen)
    }

    /// Whether `other` is of comparable size, and is not this field or a part of it.
    fn is_beside(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.region(), other.region());
        let is_comparable =
            theirs.width >= COMPARABLE * ours.width && theirs.height >= COMPARABLE * ours.height;
        let is_apart =
            self.rim == Rim::Missing || self.ellipse.radius_of(other.ellipse.centre) > 1.2;
        is_comparable && is_apart
    }

    /// The difference between the depths of the two cuts across `axis`, in radii.
    fn unevenness(&self, axis: usize) -> f32 {
        let (centre, radius) = (self.ellipse.centre[axis], self.ellipse.radii[axis]);
        let [low, high] = self.limits[axis];
        let [before, after] = [centre - low, high - centre].map(|kept| (kept / radius).min(1.0));
        (before - after).abs()
    }
}
