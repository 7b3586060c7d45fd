//! Knowing a file by its first bytes.

use image::ImageFormat;

/// A kind of file that can be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Jpeg,
    Png,
    Tiff,
    Ppm,
    Bmp,
    WebP,
}

impl Format {
    /// How much of a file [`Format::of`] looks at.
    pub const SIGNATURE_BYTES: u64 = 132;

    pub fn of(bytes: &[u8]) -> Option<Self> {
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
        }
    }
}
