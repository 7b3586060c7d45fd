//! Draws where a finding comes from.
//!
//! A network's logit is the mean of its class activation map, so the map is the decision itself,
//! split up by place. It is coarse: a cell is about 32 pixels of the prepared square.

use std::io::ErrorKind;
use std::path::Path;

use fundus_image::{Prepared, RgbImage};
use fundus_nn::Output;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, Pixel};

use crate::classes::Task;
use crate::{FileError, write_atomically};

/// What ends a heat map's name, so that a later run does not take it for a photograph.
const ENDING: &str = ".heatmap.jpg";
/// The longer side of a heat map, at most.
const LONGEST_SIDE: u32 = 1600;
/// Evidence under this share of the strongest is not drawn.
const FAINTEST: f32 = 0.25;
/// The tint lets the lesions show through.
const OPACITY: f32 = 0.5;
/// From weak to strong evidence. A retina is red and its lesions yellow, so these are neither.
const TINTS: [[f32; 3]; 2] = [[40.0, 80.0, 255.0], [0.0, 255.0, 190.0]];

/// A photograph, tinted where the evidence for a class lies.
pub struct Heatmap {
    /// The class.
    pub class: String,
    /// The picture.
    pub pixels: RgbImage,
}

/// Writes a photograph's maps into `folder`, and removes its earlier ones of the other `classes`.
pub(super) fn save(
    heatmaps: &[Heatmap],
    classes: &[String],
    photograph: &Path,
    frame: Option<u32>,
    folder: &Path,
) -> Result<(), FileError> {
    for class in classes {
        let path = folder.join(super::derived_name(photograph, frame, class) + ENDING);
        match heatmaps.iter().find(|heatmap| heatmap.class == *class) {
            Some(heatmap) => write_atomically(&path, &jpeg(&heatmap.pixels))?,
            None => match std::fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.map_err(FileError::on("remove", &path))?,
            },
        }
    }
    Ok(())
}

/// Whether a file is named as a heat map. Folders are searched without these.
pub fn is_heatmap(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(ENDING.as_bytes())
}

/// A photograph or heat map as a file that any viewer or browser shows.
pub fn jpeg(pixels: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    let encoded = JpegEncoder::new_with_quality(&mut bytes, 90).encode_image(&reduced(pixels));
    encoded.expect("a reduced picture is within JPEG's limits");
    bytes
}

fn reduced(pixels: &RgbImage) -> RgbImage {
    if pixels.width().max(pixels.height()) <= LONGEST_SIDE {
        return pixels.clone();
    }
    DynamicImage::from(pixels.clone()).thumbnail(LONGEST_SIDE, LONGEST_SIDE).into_rgb8()
}

/// A square of values that covers the prepared picture.
struct Grid {
    side: usize,
    values: Vec<f32>,
}

impl Grid {
    /// Bilinear between the cells' centres, at fractions of the square.
    fn at(&self, x: f32, y: f32) -> f32 {
        let neighbours = |fraction: f32| {
            let position = (fraction * self.side as f32 - 0.5).clamp(0.0, (self.side - 1) as f32);
            (position as usize, position.ceil() as usize, position.fract())
        };
        let ((left, right, across), (top, bottom, down)) = (neighbours(x), neighbours(y));
        let row = |y: usize| {
            mix(self.values[y * self.side + left], self.values[y * self.side + right], across)
        };
        mix(row(top), row(bottom), down)
    }
}

fn mix(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

/// The members' maps for one photograph.
pub(super) struct Evidence {
    pub outputs: Vec<Output>,
    pub prepared: Prepared,
    pub task: Task,
}

impl Evidence {
    fn member_map(&self, output: &Output, class: usize) -> Grid {
        let (side, cells) = (output.map_side, output.map_side * output.map_side);
        let value = |cell: usize| {
            // Under a softmax, only a class's lead over the others counts.
            let common = match self.task {
                Task::Independent => 0.0,
                Task::Exclusive => {
                    output.maps[cell..].iter().step_by(cells).sum::<f32>()
                        / output.logits.len() as f32
                }
            };
            output.maps[class * cells + cell] - common
        };
        Grid { side, values: (0..cells).map(value).collect() }
    }

    /// The members' summed map on the finest member's grid, scaled so that its peak is 1.
    fn map(&self, class: usize) -> Grid {
        let members: Vec<Grid> = self.outputs.iter().map(|it| self.member_map(it, class)).collect();
        let side = members.iter().map(|grid| grid.side).max().unwrap_or(1);
        let centre = |cell: usize| (cell as f32 + 0.5) / side as f32;
        let sum =
            |cell| members.iter().map(|it| it.at(centre(cell % side), centre(cell / side))).sum();
        let values: Vec<f32> = (0..side * side).map(sum).collect();
        // A rare finding passes its threshold while its logit is still negative, so strength is
        // measured from the map's mean where that is below zero.
        let peak = values.iter().copied().fold(f32::MIN, f32::max);
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        let base = mean.min(0.0).min(peak - f32::EPSILON.max(peak.abs() * 1e-3));
        Grid { side, values: values.iter().map(|value| (value - base) / (peak - base)).collect() }
    }

    pub fn draw(&self, class: usize, photograph: &RgbImage) -> RgbImage {
        let (map, region, mut picture) =
            (self.map(class), self.prepared.region(), reduced(photograph));
        let (width, height) = (picture.width() as f32, picture.height() as f32);
        for (x, y, pixel) in picture.enumerate_pixels_mut() {
            let (x, y) = region.to_square((x as f32 + 0.5) / width, (y as f32 + 0.5) / height);
            if !(0.0..1.0).contains(&x) || !(0.0..1.0).contains(&y) {
                continue;
            }
            let strength = (map.at(x, y) - FAINTEST) / (1.0 - FAINTEST);
            if strength > 0.0 {
                // The tint fades with the red channel, which leaves the black surround black.
                let opacity = OPACITY * strength.sqrt() * (f32::from(pixel[0]) / 32.0).min(1.0);
                for (channel, value) in pixel.channels_mut().iter_mut().enumerate() {
                    let tint = mix(TINTS[0][channel], TINTS[1][channel], strength);
                    *value = mix(f32::from(*value), tint, opacity) as u8;
                }
            }
        }
        picture
    }
}
