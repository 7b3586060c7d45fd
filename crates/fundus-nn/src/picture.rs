//! A network's input, and the augmentation that the engine applies to it.

use serde::{Deserialize, Serialize};

use crate::Error;

/// `(value - mean) / deviation` for red, green and blue in 0 to 1. It belongs to the weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Normalisation {
    /// Subtracted first.
    pub mean: [f32; 3],
    /// Divided by next.
    pub deviation: [f32; 3],
}

impl Normalisation {
    /// ImageNet's own statistics.
    pub const IMAGENET: Self =
        Self { mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };
}

/// An affine map from a point `[x, y, 1]` of the network's input to the point of the picture that
/// it shows. Both run from -1 to 1, edge to edge, and whatever is outside the picture is black.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Warp(pub [[f32; 3]; 2]);

impl Warp {
    /// The whole picture as it is.
    pub const IDENTITY: Self = Self([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
}

/// `clamp(matrix * rgb^gamma + offset)` on values in 0 to 1. Pure black stays black, so that a
/// blanked surround looks the same in training as in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColourMap {
    /// The power, taken first.
    pub gamma: f32,
    /// A row an output channel.
    pub matrix: [[f32; 3]; 3],
    /// Added last.
    pub offset: [f32; 3],
}

impl ColourMap {
    /// The colours as they are.
    pub const IDENTITY: Self = Self {
        gamma: 1.0,
        matrix: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        offset: [0.0; 3],
    };
}

/// A square picture of any side, and how to sample it at the network's size.
#[derive(Clone, Copy, Debug)]
pub struct Picture<'a> {
    /// Rows of red, green and blue bytes.
    pub pixels: &'a [u8],
    /// Its width and height.
    pub side: usize,
    /// Sampled bilinearly.
    pub warp: Warp,
    /// Applied to each sample.
    pub colour: ColourMap,
}

impl<'a> Picture<'a> {
    /// The picture without augmentation.
    pub fn plain(pixels: &'a [u8], side: usize) -> Self {
        Self { pixels, side, warp: Warp::IDENTITY, colour: ColourMap::IDENTITY }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if !(2..=16_384).contains(&self.side) {
            return Err(Error::mismatch("a picture's side", "2 to 16384 pixels", self.side));
        }
        Error::check_count("the bytes of a picture", self.side * self.side * 3, self.pixels.len())
    }

    /// How many samples along each axis make one of `size` pixels. Shrinking by bilinear samples
    /// alone would skip pixels, and with them the smallest lesions.
    pub(crate) fn samples(&self, size: usize) -> usize {
        ((self.side + size / 2) / size).max(1)
    }
}
