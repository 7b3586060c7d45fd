//! Photographs inside a page.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::error::{ParameterError, ParameterErrorKind};
use image::{ExtendedColorType, ImageEncoder, ImageError, RgbImage, imageops};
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
        let mut image = image.ok_or(ImageError::Parameter(mismatch))?;
        if width.max(height) > Self::SIDE {
            let scaled = |side: u32| (side * Self::SIDE).div_ceil(width.max(height));
            image = imageops::thumbnail(&image, scaled(width), scaled(height));
        }
        let mut jpeg = Vec::new();
        let encoder = JpegEncoder::new_with_quality(&mut jpeg, 85);
        encoder.write_image(&image, image.width(), image.height(), ExtendedColorType::Rgb8)?;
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

impl Picture {
    /// A file as it is, under its name.
    pub fn of_file(path: &Path, lines: Vec<String>) -> Self {
        let frames = fundus_image::read(path, Thumbnail::SIDE as usize).ok();
        let pixels = frames.as_ref().map(|frames| &frames[0].pixels);
        let image = pixels.and_then(|it| Thumbnail::from_rgb(it.width(), it.height(), it).ok());
        Self { image, title: path.file_name().unwrap_or_default().to_string_lossy().into(), lines }
    }
}
