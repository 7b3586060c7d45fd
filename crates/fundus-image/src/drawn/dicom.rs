//! Writes small DICOM files.

use std::collections::BTreeMap;

use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use image::RgbImage;

use crate::Eye;

/// `frames`, all of one size, as an uncompressed DICOM file.
pub fn dicom(frames: &[RgbImage], patient: &str, eye: Eye) -> Vec<u8> {
    let pixels: Vec<u8> = frames.iter().flat_map(|frame| frame.as_raw()).copied().collect();
    DicomFile::rgb(frames[0].dimensions())
        .with(tags::PATIENT_ID, "LO", patient)
        .with(tags::IMAGE_LATERALITY, "CS", if eye == Eye::Left { "L" } else { "R" })
        .with(tags::NUMBER_OF_FRAMES, "IS", frames.len().to_string())
        .with(tags::PIXEL_DATA, "OB", pixels)
        .bytes()
}

/// A DICOM file in explicit little-endian, built an element at a time.
#[derive(Clone, Debug)]
pub struct DicomFile(BTreeMap<Tag, Vec<u8>>);

impl DicomFile {
    /// The tags of an 8-bit RGB picture, without its pixels.
    pub fn rgb((width, height): (u32, u32)) -> Self {
        Self(BTreeMap::new())
            .with(tags::TRANSFER_SYNTAX_UID, "UI", uids::EXPLICIT_VR_LITTLE_ENDIAN)
            .with(tags::SOP_CLASS_UID, "UI", uids::OPHTHALMIC_PHOTOGRAPHY8_BIT_IMAGE_STORAGE)
            .with(tags::PHOTOMETRIC_INTERPRETATION, "CS", "RGB")
            .with_number(tags::SAMPLES_PER_PIXEL, 3)
            .with_number(tags::ROWS, height as u16)
            .with_number(tags::COLUMNS, width as u16)
            .with_number(tags::BITS_ALLOCATED, 8)
    }

    /// Sets an element.
    pub fn with(mut self, tag: Tag, representation: &str, value: impl AsRef<[u8]>) -> Self {
        let mut value = value.as_ref().to_vec();
        value
            .resize(value.len().next_multiple_of(2), if representation == "UI" { 0 } else { b' ' });
        let length = match representation {
            "OB" | "OW" | "SQ" => [&[0, 0], &(value.len() as u32).to_le_bytes()[..]].concat(),
            _ => (value.len() as u16).to_le_bytes().to_vec(),
        };
        self.0.insert(tag, [&tag_bytes(tag), representation.as_bytes(), &length, &value].concat());
        self
    }

    /// Sets an unsigned short.
    pub fn with_number(self, tag: Tag, number: u16) -> Self {
        self.with(tag, "US", number.to_le_bytes())
    }

    /// Sets compressed pixels, with an empty offset table.
    pub fn with_fragments(mut self, transfer_syntax: &str, fragments: &[&[u8]]) -> Self {
        let mut element = [&tag_bytes(tags::PIXEL_DATA)[..], b"OB\0\0", &[0xff; 4]].concat();
        let items =
            std::iter::once(&[][..]).chain(fragments.iter().copied()).map(|value| (0xe000, value));
        for (kind, value) in items.chain([(0xe0dd, &[][..])]) {
            element.extend(tag_bytes(Tag(0xfffe, kind)));
            element.extend((value.len().next_multiple_of(2) as u32).to_le_bytes());
            element.extend(value);
            element.resize(element.len().next_multiple_of(2), 0);
        }
        self.0.insert(tags::PIXEL_DATA, element);
        self.with(tags::TRANSFER_SYNTAX_UID, "UI", transfer_syntax)
    }

    /// The file.
    pub fn bytes(&self) -> Vec<u8> {
        [0; 128].iter().chain(b"DICM").chain(self.0.values().flatten()).copied().collect()
    }
}

fn tag_bytes(Tag(group, element): Tag) -> Vec<u8> {
    [group.to_le_bytes(), element.to_le_bytes()].concat()
}
