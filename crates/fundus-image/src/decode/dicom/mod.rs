//! DICOM: uncompressed, RLE, JPEG and JPEG 2000.

mod compressed;
mod elements;
mod samples;

use dicom_dictionary_std::tags;

use super::jpeg::{self, Unmarked};
use super::{Format, ReadError, check_frames, check_pixels};
use crate::Photograph;
use compressed::Compression;
use elements::Elements;
use samples::Layout;

const DICOM: Format = Format::Dicom;

/// Whether `start` opens a DICOM file: with the magic word or, in old exports, with an element of
/// the first groups.
pub(super) fn recognise(start: &[u8]) -> bool {
    let bare = matches!(
        start,
        [2 | 8, 0, 0..=0x20, 0, b'A'..=b'Z', b'A'..=b'Z', ..] | [8, 0, 0..=0x20, 0, _, 0, 0, 0, ..]
    );
    bare || after_magic(start).is_some()
}

fn after_magic(file: &[u8]) -> Option<&[u8]> {
    [128, 0].into_iter().find_map(|preamble| file.get(preamble..)?.strip_prefix(b"DICM"))
}

pub(super) fn decode(file: &[u8], side: usize) -> Result<Vec<Photograph>, ReadError> {
    let elements = Elements::parse(file)?;
    if elements.value(tags::ROWS).is_none() {
        return Err(ReadError::NotPhotograph(
            "DICOM without a picture (a report, an index, or a file cut off early)",
        ));
    }
    let layout = Layout::of(&elements)?;
    let count = elements.number(tags::NUMBER_OF_FRAMES).unwrap_or(1).max(1);
    check_frames(count)?;
    check_pixels(layout.pixels() as u64 * count as u64)?;

    let mut photographs = match elements.value(tags::PIXEL_DATA) {
        Some(data) => {
            let data = data.to_bytes();
            let frames = data.chunks_exact(layout.frame_bytes()).take(count);
            if frames.len() < count {
                return Err(DICOM.damaged("too few pixels"));
            }
            frames.map(|frame| Photograph::new(layout.uncompressed(frame))).collect()
        }
        None if elements.fragments.is_empty() => {
            return Err(DICOM.damaged("the pixels are missing"));
        }
        None => decompress(&elements, &layout, count, side)?,
    };
    let eye = [tags::IMAGE_LATERALITY, tags::LATERALITY]
        .into_iter()
        .find_map(|tag| elements.text(tag)?.parse().ok());
    for photograph in &mut photographs {
        photograph.patient = elements.text(tags::PATIENT_ID);
        photograph.eye = eye;
    }
    Ok(photographs)
}

fn decompress(
    elements: &Elements,
    layout: &Layout,
    count: usize,
    side: usize,
) -> Result<Vec<Photograph>, ReadError> {
    let compression =
        Compression::of(elements.syntax).ok_or_else(|| DICOM.unsupported(elements.syntax_name))?;
    let frames = compression.frames(&elements.fragments, count)?;
    let mut pixels = 0;
    let decode_frame = |fragments: &[Vec<u8>]| {
        let frame = fragments.concat();
        let photograph = match compression {
            Compression::Jpeg => {
                let unmarked = if layout.is_rgb() { Unmarked::Rgb } else { Unmarked::YCbCr };
                jpeg::decode(&frame, side, unmarked)?
            }
            Compression::Jpeg2000 => {
                Photograph::new(layout.planes(&compressed::jpeg_2000(&frame, layout)?))
            }
            Compression::Rle => Photograph::new(layout.planes(&compressed::rle(&frame, layout)?)),
        };
        // A JPEG frame states its own size, which may not be the one in the tags.
        pixels += u64::from(photograph.original_size.0) * u64::from(photograph.original_size.1);
        check_pixels(pixels)?;
        Ok(photograph)
    };
    frames.into_iter().map(decode_frame).collect()
}
