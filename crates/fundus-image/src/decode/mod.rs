//! From a file to its photographs.

mod colour;
mod contain;
mod dicom;
mod format;
mod jpeg;
mod raster;
mod tiff;
mod whole;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use crate::Photograph;
pub(crate) use format::Format;
pub use format::SIGNATURE_BYTES;

/// The largest file that is read: 512 MiB.
pub const MAX_BYTES: u64 = 512 << 20;
/// The most pixels in a file, over all its frames.
pub const MAX_PIXELS: u64 = 120_000_000;

/// The most frames in a file.
pub const MAX_FRAMES: usize = 1_000;

/// Why a file gives no photograph. The messages leave the file's name to the caller.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system would not give the file's bytes.
    #[error("cannot read the file: {0}")]
    Io(io::Error),
    /// The file has no bytes.
    #[error("the file is empty: copy or export it again")]
    Empty,
    /// The file is something else.
    #[error("the file is {0}: give a JPEG, PNG, TIFF, PPM, BMP, WebP or DICOM photograph")]
    NotPhotograph(&'static str),
    /// The file is cut off or corrupt.
    #[error("the {format} file is cut off or damaged ({detail}): copy or export it again")]
    Damaged {
        /// The format's name.
        format: &'static str,
        /// What the decoder met.
        detail: String,
    },
    /// The file is sound, but uses a part of its format that is not implemented.
    #[error(
        "this kind of {format} file cannot be read ({detail}): export it as an ordinary JPEG or PNG"
    )]
    Unsupported {
        /// The format's name.
        format: &'static str,
        /// The part in question.
        detail: String,
    },
    /// The file is past [`MAX_BYTES`].
    #[error("the file is larger than the limit of {} MiB: export a smaller copy", MAX_BYTES >> 20)]
    TooManyBytes,
    /// The file is past [`MAX_PIXELS`].
    #[error(
        "the file has {} megapixels, past the limit of {}: export a smaller copy",
        .0.div_ceil(1_000_000), MAX_PIXELS / 1_000_000
    )]
    TooManyPixels(u64),
    /// The file is past [`MAX_FRAMES`].
    #[error("the file has more than the limit of {MAX_FRAMES} frames: export single photographs")]
    TooManyFrames,
}

impl Format {
    fn damaged(self, detail: impl Display) -> ReadError {
        ReadError::Damaged { format: self.name(), detail: one_line(detail) }
    }

    fn unsupported(self, detail: impl Display) -> ReadError {
        ReadError::Unsupported { format: self.name(), detail: one_line(detail) }
    }
}

/// A decoder's message, which may quote the file, made fit for a cell of a table.
fn one_line(detail: impl Display) -> String {
    let detail = detail.to_string();
    let words = detail.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").chars().take(160).collect()
}

/// [`read_bytes`], then [`decode`].
pub fn read(path: &Path, side: usize) -> Result<Vec<Photograph>, ReadError> {
    decode(&read_bytes(path)?, side)
}

/// The bytes of a file, unless there are more than [`MAX_BYTES`].
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, ReadError> {
    let file = File::open(path).map_err(ReadError::Io)?;
    let length = file.metadata().map_err(ReadError::Io)?.len();
    check_bytes(length)?;
    let mut bytes = Vec::with_capacity(length as usize);
    // A pipe or a device states no length.
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(ReadError::Io)?;
    check_bytes(bytes.len() as u64)?;
    Ok(bytes)
}

/// The photographs in a file, one a frame and at least one. The format is known by content.
///
/// `side` is the size at which they will be prepared. A JPEG whose field is far larger than that
/// is decoded at reduced scale.
pub fn decode(bytes: &[u8], side: usize) -> Result<Vec<Photograph>, ReadError> {
    check_bytes(bytes.len() as u64)?;
    if bytes.is_empty() {
        return Err(ReadError::Empty);
    }
    let format =
        Format::of(bytes).ok_or_else(|| ReadError::NotPhotograph(format::describe_other(bytes)))?;
    let decoded = contain::contain(|| match format {
        Format::Dicom => dicom::decode(bytes, side),
        Format::Tiff => tiff::decode(bytes),
        Format::Jpeg => Ok(vec![jpeg::decode(bytes, side, jpeg::Unmarked::YCbCr)?]),
        Format::WebP if whole::ends_in_zeros(bytes) => Err(format.damaged("its end is zeros")),
        Format::Png | Format::Ppm | Format::Bmp | Format::WebP => {
            Ok(vec![raster::decode(bytes, format)?])
        }
    });
    let mut photographs = decoded.ok_or_else(|| format.damaged("the decoder gave up"))??;
    if photographs.len() > 1 {
        photographs
            .iter_mut()
            .zip(1..)
            .for_each(|(photograph, frame)| photograph.frame = Some(frame));
    }
    Ok(photographs)
}

fn check_frames(count: usize) -> Result<(), ReadError> {
    if count > MAX_FRAMES { Err(ReadError::TooManyFrames) } else { Ok(()) }
}

fn check_bytes(length: u64) -> Result<(), ReadError> {
    if length > MAX_BYTES { Err(ReadError::TooManyBytes) } else { Ok(()) }
}

fn check_pixels(pixels: u64) -> Result<(), ReadError> {
    if pixels > MAX_PIXELS { Err(ReadError::TooManyPixels(pixels)) } else { Ok(()) }
}

/// `pixels` turned upright; `stored_size` is their full size before turning.
fn upright(pixels: RgbImage, stored_size: (u32, u32), orientation: Orientation) -> Photograph {
    let width = pixels.width();
    let mut picture = DynamicImage::from(pixels);
    picture.apply_orientation(orientation);
    let original_size =
        if picture.width() == width { stored_size } else { (stored_size.1, stored_size.0) };
    Photograph { original_size, ..Photograph::new(picture.into_rgb8()) }
}
