//! TIFF, page by page: an export may hold both eyes.
//!
//! The image crate reads only the page that the header points to, and refuses palettes and YCbCr.
//! So it is given a copy in which those two fields are rewritten.

use std::io::Cursor;

use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, CompressionMethod, PhotometricInterpretation as Photometric, Tag};
use tiff::{TiffError, TiffResult};

use super::{Format, ReadError, check_frames, check_pixels, colour, raster};
use crate::Photograph;

struct Page {
    /// Where its directory is.
    offset: usize,
    pixels: u64,
    colours: Colours,
}

enum Colours {
    /// Left to the image crate.
    Plain,
    Palette(Vec<[u8; 3]>),
    /// As a JPEG-compressed page has them.
    YCbCr,
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Photograph>, ReadError> {
    let explain = |error: TiffError| match error {
        TiffError::UnsupportedError(_) => Format::Tiff.unsupported(error),
        _ => Format::Tiff.damaged(error),
    };
    let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(explain)?;
    let mut pages = Vec::new();
    for seen in 1.. {
        check_frames(seen)?;
        pages.extend(Page::current(&mut decoder).map_err(explain)?);
        check_pixels(pages.iter().fold(0, |sum, page: &Page| page.pixels.saturating_add(sum)))?;
        if !decoder.more_images() {
            break;
        }
        decoder.next_image().map_err(explain)?;
    }
    if pages.is_empty() {
        return Err(Format::Tiff.unsupported("only a preview, as in a camera's raw file"));
    }
    let mut file = bytes.to_vec();
    pages.iter().map(|page| page.decode(&mut file, decoder.byte_order())).collect()
}

impl Page {
    /// `None` for a preview.
    fn current(decoder: &mut Decoder<Cursor<&[u8]>>) -> TiffResult<Option<Self>> {
        let mut number = |tag| decoder.find_tag_unsigned::<u32>(tag).map(Option::unwrap_or_default);
        if number(Tag::NewSubfileType)? & 1 == 1 {
            return Ok(None);
        }
        let is_jpeg = number(Tag::Compression)? == CompressionMethod::ModernJPEG.to_u16().into();
        let colours = match Photometric::from_u16(number(Tag::PhotometricInterpretation)? as u16) {
            Some(Photometric::YCbCr) if is_jpeg => Colours::YCbCr,
            Some(Photometric::RGBPalette) if number(Tag::BitsPerSample)? == 8 => {
                Colours::Palette(colour::palette(&decoder.get_tag_u16_vec(Tag::ColorMap)?))
            }
            _ => Colours::Plain,
        };
        let (width, height) = decoder.dimensions()?;
        let pixels = u64::from(width) * u64::from(height);
        Ok(decoder.ifd_pointer().map(|pointer| Self {
            offset: pointer.0 as usize,
            pixels,
            colours,
        }))
    }

    fn decode(&self, file: &mut [u8], order: ByteOrder) -> Result<Photograph, ReadError> {
        let encode = |number: usize, length: usize| {
            let mut bytes = number.to_le_bytes()[..length].to_vec();
            if order == ByteOrder::BigEndian {
                bytes.reverse();
            }
            bytes
        };
        file[4..8].copy_from_slice(&encode(self.offset, 4));
        let stand_in = match self.colours {
            Colours::Plain => return raster::decode(file, Format::Tiff),
            Colours::Palette(_) => Photometric::BlackIsZero,
            Colours::YCbCr => Photometric::RGB,
        };
        // A directory is a count and 12-byte entries: tag, type, count, value.
        let tag = encode(Tag::PhotometricInterpretation.to_u16().into(), 2);
        if let Some(entry) = file[self.offset + 2..]
            .as_chunks_mut::<12>()
            .0
            .iter_mut()
            .find(|entry| entry.starts_with(&tag))
        {
            entry[8..10].copy_from_slice(&encode(stand_in.to_u16().into(), 2));
        }
        let mut photograph = raster::decode(file, Format::Tiff)?;
        for pixel in photograph.pixels.pixels_mut() {
            pixel.0 = match &self.colours {
                Colours::Palette(table) => *table
                    .get(usize::from(pixel[0]))
                    .ok_or_else(|| Format::Tiff.damaged("a short palette"))?,
                _ => colour::from_ycbcr(pixel.0),
            };
        }
        Ok(photograph)
    }
}
