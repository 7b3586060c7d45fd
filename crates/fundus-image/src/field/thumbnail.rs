//! Finds the field in a thumbnail, to the nearest pixel or so.
//!
//! No one threshold parts field from surround: a dark photograph's field is dimmer than another
//! camera's surround. So each of several gives an ellipse, and the one with most of a rim wins.

use image::RgbImage;

use super::blob::Blob;
use super::ellipse::Ellipse;
use super::{Crossing, Field, Rim, SIDES};
use crate::resample::{Colour, brightness, difference, quantile, sample};

/// The levels tried, above the darkest part of the frame.
const THRESHOLDS: [f32; 5] = [2.5, 6.0, 14.0, 28.0, 56.0];
/// How far a pixel of a flat surround may stray from its colour.
const FLAT: f32 = 12.0;
/// How many pixels to each side of a rim its contrast is measured.
const REACH: f32 = 2.0;
/// The brightest surround that thresholds alone deal with.
const DARK: f32 = 32.0;
/// In pixels of the thumbnail.
const SMALLEST_RADIUS: f32 = 6.0;

pub(super) struct Thumbnail {
    pixels: RgbImage,
    size: [usize; 2],
    /// Each pixel's brightness above the darkest part of the frame.
    levels: Vec<f32>,
    /// A light surround's colour, and where it is.
    backdrop: Option<(Colour, Vec<bool>)>,
}

impl Thumbnail {
    pub fn new(pixels: RgbImage) -> Self {
        let size = [pixels.width() as usize, pixels.height() as usize];
        let colours: Vec<Colour> = pixels.pixels().map(|pixel| pixel.0.map(f32::from)).collect();
        let mut levels: Vec<f32> = colours.iter().copied().map(brightness).collect();
        let floor = quantile(&mut levels.clone(), 0.005).min(DARK);
        levels.iter_mut().for_each(|level| *level -= floor);
        let backdrop =
            light_backdrop(&colours, size).map(|colour| (colour, extent(&colours, size, colour)));
        Self { pixels, size, levels, backdrop }
    }

    /// The limits of a rectangular picture that lies on a plain page or between bars.
    pub fn mounted_picture(&self) -> Option<[[f32; 2]; 2]> {
        let mask: Vec<bool> = match &self.backdrop {
            Some((_, extent)) => extent.iter().map(|is_backdrop| !is_backdrop).collect(),
            None => self.levels.iter().map(|&level| level > FLAT).collect(),
        };
        let bounds = Blob::largest(&mask, self.size)?.as_rectangle()?;
        let large = bounds.iter().all(|[low, high]| (high - low) as f32 >= 2.0 * SMALLEST_RADIUS);
        (large && bounds != self.size.map(|length| [0, length]))
            .then(|| [0, 1].map(|axis| bounds[axis].map(|at| at as f32 / self.size[axis] as f32)))
    }

    /// The field, if it has a rim.
    pub fn field(&self) -> Option<Field> {
        let mut candidates = Vec::new();
        for backdrop in std::iter::once(None).chain(self.backdrop.as_ref().map(Some)) {
            for threshold in THRESHOLDS {
                let mut mask: Vec<bool> =
                    self.levels.iter().map(|&level| level > threshold).collect();
                if let Some((_, extent)) = backdrop {
                    mask.iter_mut().zip(extent).for_each(|(lit, is_backdrop)| *lit &= !is_backdrop);
                }
                let field = Blob::largest(&mask, self.size).and_then(|blob| fit(&blob, self.size));
                let backdrop = backdrop.map(|(colour, _)| *colour);
                candidates.extend(field.and_then(|field| weigh(&self.pixels, field, backdrop)));
            }
        }
        candidates
            .into_iter()
            .max_by(|first, second| first.0.total_cmp(&second.0))
            .map(|(_, field)| field)
    }
}

/// The colour of a surround that is not dark: a corner's, if much of the frame's edge shares it.
fn light_backdrop(colours: &[Colour], [width, height]: [usize; 2]) -> Option<Colour> {
    let last_row = (height - 1) * width;
    let rows = (0..width).flat_map(|x| [x, last_row + x]);
    let edge = rows.chain((0..height).flat_map(|y| [y * width, y * width + width - 1]));
    [0, width - 1, last_row, last_row + width - 1]
        .into_iter()
        .map(|corner| colours[corner])
        .filter(|&colour| brightness(colour) > DARK)
        .map(|colour| {
            (
                edge.clone().filter(|&at| difference(colours[at], colour) < FLAT / 2.0).count(),
                colour,
            )
        })
        .filter(|&(count, _)| count > (width + height) / 3)
        .max_by_key(|&(count, _)| count)
        .map(|(_, colour)| colour)
}

/// The pixels of the backdrop's colour, and their neighbours, which are blends of it.
fn extent(colours: &[Colour], [width, height]: [usize; 2], backdrop: Colour) -> Vec<bool> {
    let mut extent = vec![false; colours.len()];
    for at in (0..colours.len()).filter(|&at| difference(colours[at], backdrop) < FLAT) {
        let (x, y) = (at % width, at / width);
        for row in y.saturating_sub(1)..(y + 2).min(height) {
            extent[row * width..][x.saturating_sub(1)..(x + 2).min(width)].fill(true);
        }
    }
    extent
}

/// The ellipse around `blob`, with the straight cuts that it shows.
fn fit(blob: &Blob, size: [usize; 2]) -> Option<Field> {
    let (rim, enclosed) = blob.outline();
    let ellipse = Ellipse::consensus(&rim, &enclosed, 1.0)?;
    let longest = size[0].max(size[1]) as f32;
    if !ellipse.radii.iter().all(|radius| (SMALLEST_RADIUS..1.2 * longest).contains(radius)) {
        return None;
    }
    let limits = [0, 1].map(|axis| {
        let length = size[axis];
        let low = cut(blob, &ellipse, size, axis, 0..length).unwrap_or(0);
        let high = cut(blob, &ellipse, size, axis, (0..length).rev()).map_or(length, |at| at + 1);
        [low, high].map(|at| at as f32 / length as f32)
    });
    let fractions = |point: [f32; 2]| [0, 1].map(|axis| point[axis] / size[axis] as f32);
    let ellipse = Ellipse { centre: fractions(ellipse.centre), radii: fractions(ellipse.radii) };
    Some(Field { ellipse, limits, rim: Rim::Seen })
}

/// The first of `lines` in the field, if the field starts there all at once. A shadow fades in
/// instead, and belongs to the field.
fn cut(
    blob: &Blob,
    ellipse: &Ellipse,
    size: [usize; 2],
    axis: usize,
    lines: impl Iterator<Item = usize>,
) -> Option<usize> {
    let mut filled_before = Vec::new();
    for line in lines {
        let (middle, half) =
            (ellipse.centre[1 - axis], ellipse.half_chord(axis, line as f32 + 0.5));
        let chord = (middle - half) as usize..((middle + half) as usize).min(size[1 - axis]);
        if chord.is_empty() {
            continue;
        }
        let filled = chord.clone().filter(|&across| blob.has(axis, line, across)).count();
        // A camera's notch may stand out beyond the cut, and must not pass for the field.
        if filled as f32 > (0.4 * chord.len() as f32).max(0.3 * ellipse.radii[1 - axis]) {
            let sudden =
                filled_before.iter().rev().nth(1).is_none_or(|&before| before * 3 < filled);
            return sudden.then_some(line);
        }
        filled_before.push(filled);
    }
    None
}

/// The length of the rim and the cuts, weighted by the root of their contrast, and the field less
/// the cuts that show none. `None` if too little of the rim shows.
fn weigh(thumbnail: &RgbImage, mut field: Field, backdrop: Option<Colour>) -> Option<(f32, Field)> {
    let strength = |[outer, inner]: Crossing| {
        let (outside, inside) = (sample(thumbnail, outer)?, sample(thumbnail, inner)?);
        let contrast = difference(inside, outside);
        let on_dark = brightness(outside) < (0.6 * brightness(inside) - 1.0).min(2.0 * DARK);
        let on_light =
            backdrop.is_some_and(|colour| difference(outside, colour) < FLAT && contrast > DARK);
        Some(if on_dark || on_light { contrast.sqrt() } else { 0.0 })
    };
    let shown = |strengths: &[f32]| {
        let seen = strengths.iter().filter(|&&strength| strength > 0.0).count();
        (seen >= 4 && seen * 3 >= strengths.len()).then(|| strengths.iter().sum::<f32>())
    };
    let radius = field.radius_in(thumbnail.dimensions());
    let mut total = 0.0;
    for (axis, end) in SIDES {
        let cut: Vec<f32> = field
            .cut_crossings((axis, end), REACH / radius)
            .into_iter()
            .filter_map(strength)
            .collect();
        match shown(&cut) {
            Some(strength) => total += strength,
            None => field.limits[axis][end] = end as f32,
        }
    }
    let rim: Vec<f32> = field.rim_crossings(REACH / radius).filter_map(strength).collect();
    Some((radius * (total + shown(&rim)?), field))
}
