//! Photographs inside a page.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::error::{ParameterError, ParameterErrorKind};
use image::{DynamicImage, ImageError, RgbImage};
use serde::Serialize;

use super::ReportError;

/// A small JPEG, which serialises as a data URL.
#[derive(Clone, Debug, Serialize)]
pub struct Thumbnail(String);

impl Thumbnail {
    /// The longer side, at most, in pixels.
    pub const SIDE: u32 = 224;

    /// From rows of 8-bit red, green and blue.
    pub fn from_rgb(width: u32, height: u32, pixels: &[u8]) -> Result<Self, ReportError> {
        let mismatch = ParameterError::from_kind(ParameterErrorKind::DimensionMismatch);
        let image = RgbImage::from_raw(width, height, pixels.to_vec());
        let mut image = DynamicImage::from(image.ok_or(ImageError::Parameter(mismatch))?);
        if width.max(height) > Self::SIDE {
            image = image.thumbnail(Self::SIDE, Self::SIDE);
        }
        let mut jpeg = Vec::new();
        image.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 85))?;
        Ok(Self(format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg))))
    }
}

/// A photograph in a gallery.
#[derive(Clone, Debug, Serialize)]
pub struct Picture {
    /// `None` where the file cannot be shown.
    pub image: Option<Thumbnail>,
    /// The first line under it, in bold.
    pub title: String,
    /// Further lines.
    pub lines: Vec<String>,
}
