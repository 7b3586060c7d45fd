//! A decoded picture, and what its file says about it.

use std::fmt;
use std::str::FromStr;

use image::RgbImage;
use serde::{Deserialize, Serialize};

/// One frame of a file, upright, in 8-bit RGB.
#[derive(Clone, Debug)]
pub struct Photograph {
    /// The pixels. A large JPEG is decoded smaller than `original_size`.
    pub pixels: RgbImage,
    /// The upright width and height at full scale.
    pub original_size: (u32, u32),
    /// The frame's number, from 1, in a file of several frames.
    pub frame: Option<u32>,
    /// The patient's ID, from DICOM tags.
    pub patient: Option<String>,
    /// The eye, from DICOM tags.
    pub eye: Option<Eye>,
}

impl Photograph {
    /// A photograph of which only the pixels are known.
    pub fn new(pixels: RgbImage) -> Self {
        Self { original_size: pixels.dimensions(), pixels, frame: None, patient: None, eye: None }
    }
}

/// One of a patient's eyes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Eye {
    /// The left eye (OS).
    Left,
    /// The right eye (OD).
    Right,
}

/// Text that names neither eye.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an eye: write left, right, L, R, OS or OD")]
pub struct UnknownEye(String);

impl FromStr for Eye {
    type Err = UnknownEye;

    fn from_str(text: &str) -> Result<Self, UnknownEye> {
        match text.trim().to_lowercase().as_str() {
            "left" | "l" | "os" => Ok(Self::Left),
            "right" | "r" | "od" => Ok(Self::Right),
            _ => Err(UnknownEye(text.to_owned())),
        }
    }
}

impl fmt::Display for Eye {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Left => "left",
            Self::Right => "right",
        })
    }
}
