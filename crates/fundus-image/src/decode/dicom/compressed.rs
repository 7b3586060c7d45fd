//! Compressed frames.

use dicom_dictionary_std::uids;
use jpeg2k::{DecodeParameters, Image};

use super::DICOM;
use super::samples::Layout;
use crate::ReadError;

/// The start of a JPEG 2000 code stream, and the marker of its sizes.
const CODE_STREAM: &[u8] = &[0xff, 0x4f, 0xff, 0x51];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    Rle,
    Jpeg,
    Jpeg2000,
}

impl Compression {
    pub fn of(transfer_syntax: &str) -> Option<Self> {
        match transfer_syntax {
            uids::RLE_LOSSLESS => Some(Self::Rle),
            uids::JPEG_BASELINE8_BIT
            | uids::JPEG_EXTENDED12_BIT
            | uids::JPEG_LOSSLESS
            | uids::JPEG_LOSSLESS_SV1 => Some(Self::Jpeg),
            uids::JPEG2000 | uids::JPEG2000_LOSSLESS => Some(Self::Jpeg2000),
            _ => None,
        }
    }

    /// Groups `fragments` into `count` frames, by how each starts: the offset table is optional.
    pub fn frames(self, fragments: &[Vec<u8>], count: usize) -> Result<Vec<&[Vec<u8>]>, ReadError> {
        let starts_frame = |fragment: &[u8]| match self {
            Self::Rle => true,
            Self::Jpeg => fragment.starts_with(&[0xff, 0xd8, 0xff]),
            Self::Jpeg2000 => {
                fragment.starts_with(CODE_STREAM) || fragment.starts_with(b"\0\0\0\x0cjP")
            }
        };
        let frames: Vec<_> = fragments.chunk_by(|_, next| !starts_frame(next)).collect();
        if frames.len() != count {
            return Err(
                DICOM.damaged(format!("{} frames where {count} are declared", frames.len()))
            );
        }
        Ok(frames)
    }
}

/// The planes of an RLE frame (PS3.5 annex G). After a header of offsets, each byte of each
/// channel is a PackBits segment, the most significant first.
pub(super) fn rle(frame: &[u8], layout: &Layout) -> Result<Vec<u16>, ReadError> {
    let damaged = || DICOM.damaged("an RLE segment is incomplete");
    let header = frame.get(..64).ok_or_else(damaged)?.as_chunks().0;
    let word = |index: usize| u32::from_le_bytes(header[index]) as usize;
    let segments = layout.channels() * layout.sample_bytes;
    if word(0) != segments {
        return Err(DICOM.damaged(format!("{} RLE segments where {segments} are needed", word(0))));
    }
    let mut planes = vec![0; layout.channels() * layout.pixels()];
    for segment in 0..segments {
        let end = if segment + 1 < segments { word(segment + 2) } else { frame.len() };
        let packed = frame.get(word(segment + 1)..end).ok_or_else(damaged)?;
        let bytes = unpack_bits(packed, layout.pixels()).ok_or_else(damaged)?;
        let plane =
            &mut planes[segment / layout.sample_bytes * layout.pixels()..][..layout.pixels()];
        plane
            .iter_mut()
            .zip(bytes)
            .for_each(|(sample, byte)| *sample = *sample << 8 | u16::from(byte));
    }
    Ok(planes)
}

fn unpack_bits(mut packed: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        match usize::from(*packed.split_off_first()?) {
            code @ ..128 => bytes.extend(packed.split_off(..=code)?),
            128 => {}
            code => bytes.resize(bytes.len() + 257 - code, *packed.split_off_first()?),
        }
    }
    Some(bytes)
}

/// The planes of a JPEG 2000 frame.
pub(super) fn jpeg_2000(frame: &[u8], layout: &Layout) -> Result<Vec<u16>, ReadError> {
    // Some writers wrap the stream in JP2 boxes, over which the DICOM tags rule.
    let start = frame.windows(4).position(|bytes| bytes == CODE_STREAM);
    let stream = &frame[start.ok_or_else(|| DICOM.damaged("no JPEG 2000 stream"))?..];
    // The decoder takes memory by the stream's own sizes, so they must be those that were checked.
    if !sizes_agree(stream, layout).unwrap_or(false) {
        return Err(DICOM.damaged("the JPEG 2000 stream's size is not that in the tags"));
    }
    let image = Image::from_bytes_with(stream, DecodeParameters::new().strict(true))
        .map_err(|error| DICOM.damaged(error))?;
    let mut planes = Vec::with_capacity(layout.channels() * layout.pixels());
    for component in image.components() {
        if component.data().len() != layout.pixels() {
            return Err(DICOM.unsupported("JPEG 2000 with subsampled colour"));
        }
        planes.extend(component.data().iter().map(|&sample| sample as u16));
    }
    Ok(planes)
}

/// Reads the SIZ segment (ITU-T T.800 A.5.1).
fn sizes_agree(stream: &[u8], layout: &Layout) -> Option<bool> {
    let word = |index: usize| {
        Some(u32::from_be_bytes(*stream.get(8 + 4 * index..)?.first_chunk()?) as usize)
    };
    let size = (word(0)?.checked_sub(word(2)?)?, word(1)?.checked_sub(word(3)?)?);
    Some(size == (layout.width, layout.height) && word(8)? >> 16 == layout.channels())
}
