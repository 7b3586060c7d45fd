//! Knowing a file by its first bytes.

use image::ImageFormat;

/// How much of the start of a file tells its format.
pub const SIGNATURE_BYTES: usize = 132;

/// A kind of file that can be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Jpeg,
    Png,
    Tiff,
    Ppm,
    Bmp,
    WebP,
    Dicom,
}

impl Format {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        // First, because a DICOM preamble may hold a TIFF header.
        if super::dicom::recognise(bytes) {
            return Some(Self::Dicom);
        }
        match image::guess_format(bytes).ok()? {
            ImageFormat::Jpeg => Some(Self::Jpeg),
            ImageFormat::Png => Some(Self::Png),
            ImageFormat::Tiff => Some(Self::Tiff),
            ImageFormat::WebP => Some(Self::WebP),
            // These signatures are two letters, with which a sheet may well begin ("BMI", "P1,").
            ImageFormat::Pnm if bytes.get(2)?.is_ascii_whitespace() => Some(Self::Ppm),
            ImageFormat::Bmp if bytes.get(15..18)? == [0; 3] => Some(Self::Bmp),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Jpeg => "JPEG",
            Self::Png => "PNG",
            Self::Tiff => "TIFF",
            Self::Ppm => "PPM",
            Self::Bmp => "BMP",
            Self::WebP => "WebP",
            Self::Dicom => "DICOM",
        }
    }
}

/// What a file that is in none of the formats seems to be.
pub(super) fn describe_other(bytes: &[u8]) -> &'static str {
    match bytes.trim_ascii_start() {
        [b'<', ..] => "a web page, not a picture, as when a download fails",
        [b'%', b'P', b'D', b'F', ..] => "a PDF document",
        [b'I', b'I', 43, 0, ..] | [b'M', b'M', 0, 43, ..] => "a BigTIFF picture",
        [b'G', b'I', b'F', b'8', ..] => "a GIF picture",
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => "a HEIC or AVIF picture, or a video",
        _ => "not a picture in a known format",
    }
}
