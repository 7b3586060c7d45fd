//! The square that a network sees.

use serde::{Deserialize, Serialize};

/// Changes whenever the same file would give other prepared pixels or another fingerprint, so it
/// belongs in cache keys and models.
pub const PREPARATION_VERSION: u32 = 1;

/// How a photograph becomes a square.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Preparation {
    /// The square's side in pixels.
    pub size: usize,
    /// What the square shows.
    pub crop: Crop,
}

/// What part of a photograph is stretched to the square.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Crop {
    /// The field's bounding box, with everything outside the field black.
    Field,
    /// The whole frame, untouched.
    None,
}

/// A rectangle in fractions of the upright photograph's width and height.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// The left edge.
    pub left: f32,
    /// The top edge.
    pub top: f32,
    /// The width.
    pub width: f32,
    /// The height.
    pub height: f32,
}

impl Region {
    /// The whole photograph.
    pub const WHOLE: Self = Self { left: 0.0, top: 0.0, width: 1.0, height: 1.0 };

    /// Maps fractions of the photograph to fractions of this region.
    pub fn to_square(&self, x: f32, y: f32) -> (f32, f32) {
        ((x - self.left) / self.width, (y - self.top) / self.height)
    }
}

/// A square of 8-bit RGB, ready for a network.
#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    pub(crate) size: usize,
    pub(crate) pixels: Vec<u8>,
    pub(crate) region: Region,
}

impl Prepared {
    /// Rebuilds a square that a cache kept. `None` if `pixels` is not `size` by `size` RGB.
    pub fn from_parts(size: usize, pixels: Vec<u8>, region: Region) -> Option<Self> {
        let length = size.checked_mul(size)?.checked_mul(3)?;
        (pixels.len() == length).then_some(Self { size, pixels, region })
    }

    /// The side in pixels.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The pixels, row by row.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// The pixels, row by row.
    pub fn into_pixels(self) -> Vec<u8> {
        self.pixels
    }

    /// The part of the photograph that the square shows.
    pub fn region(&self) -> Region {
        self.region
    }
}

impl AsRef<[u8]> for Prepared {
    fn as_ref(&self) -> &[u8] {
        self.pixels()
    }
}
