//! The top-level elements of a DICOM file.
//!
//! They are gathered from the parser's tokens, because its object reader sets aside whatever
//! memory a damaged length asks for, and recurses as deep as a file nests.

use std::collections::HashMap;

use dicom_core::{PrimitiveValue, Tag};
use dicom_dictionary_std::{tags, uids};
use dicom_encoding::Decode;
use dicom_encoding::TransferSyntaxIndex;
use dicom_encoding::decode::explicit_le::ExplicitVRLittleEndianDecoder;

use dicom_parser::dataset::{DataSetReader, DataToken};
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;
use dicom_transfer_syntax_registry::entries::IMPLICIT_VR_LITTLE_ENDIAN;

use super::DICOM;
use crate::ReadError;

pub(super) struct Elements {
    /// The transfer syntax's UID.
    pub syntax: &'static str,
    pub syntax_name: &'static str,
    values: HashMap<Tag, PrimitiveValue>,
    /// The pieces of compressed pixel data.
    pub fragments: Vec<Vec<u8>>,
}

impl Elements {
    pub fn parse(file: &[u8]) -> Result<Self, ReadError> {
        let mut rest = super::after_magic(file).unwrap_or(file);
        let uid = take_transfer_syntax(&mut rest)?;
        let syntax = TransferSyntaxRegistry
            .get(&uid)
            .ok_or_else(|| DICOM.unsupported(format!("transfer syntax {uid}")))?;
        if syntax.is_unsupported() {
            return Err(DICOM.unsupported(syntax.name()));
        }
        // Old exports leave out value representations without saying so.
        let explicit =
            rest.get(4..6).is_some_and(|letters| letters.iter().all(u8::is_ascii_uppercase));
        let implicit = IMPLICIT_VR_LITTLE_ENDIAN.erased();
        let tokens = DataSetReader::new_with_ts(rest, if explicit { syntax } else { &implicit })
            .map_err(|error| DICOM.damaged(error))?;

        let mut elements = Self {
            syntax: syntax.uid(),
            syntax_name: syntax.name(),
            values: HashMap::new(),
            fragments: Vec::new(),
        };
        let cut_off = || DICOM.damaged("an element runs past the end");
        let (mut depth, mut tag, mut length) = (0_usize, Tag(0, 0), 0);
        for token in tokens {
            match token.map_err(|error| DICOM.damaged(error))? {
                DataToken::ElementHeader(header) => {
                    (tag, length) = (header.tag, header.len.0 as usize)
                }
                DataToken::ItemStart { len } => length = len.get().unwrap_or(0) as usize,
                DataToken::SequenceStart { .. } | DataToken::PixelSequenceStart => depth += 1,
                DataToken::SequenceEnd => {
                    depth = depth.saturating_sub(1);
                    if !elements.fragments.is_empty() {
                        break;
                    }
                }
                // Nested ones describe something else, such as an icon or another hospital's ID.
                DataToken::PrimitiveValue(value) if depth == 0 => {
                    elements.values.insert(tag, value);
                    if tag == tags::PIXEL_DATA {
                        break;
                    }
                }
                DataToken::ItemValue(fragment) if fragment.len() < length => return Err(cut_off()),
                DataToken::ItemValue(fragment) if depth == 1 => elements.fragments.push(fragment),
                _ => {}
            }
            if length > rest.len() {
                return Err(cut_off());
            }
        }
        Ok(elements)
    }

    pub fn value(&self, tag: Tag) -> Option<&PrimitiveValue> {
        self.values.get(&tag)
    }

    pub fn number(&self, tag: Tag) -> Option<usize> {
        self.value(tag)?.to_int::<u32>().ok().map(|number| number as usize)
    }

    /// The text without its padding, unless there is none.
    pub fn text(&self, tag: Tag) -> Option<String> {
        let text = self.value(tag)?.to_str().trim_matches([' ', '\0']).to_owned();
        (!text.is_empty()).then_some(text)
    }
}

/// Reads past the file meta group. Old exports have none, and are little-endian.
fn take_transfer_syntax(rest: &mut &[u8]) -> Result<String, ReadError> {
    let mut syntax = None;
    while rest.starts_with(&[2, 0]) {
        let (header, _) = ExplicitVRLittleEndianDecoder::default()
            .decode_header(rest)
            .map_err(|error| DICOM.damaged(error))?;
        let value = rest
            .split_off(..header.len.0 as usize)
            .ok_or_else(|| DICOM.damaged("the header is incomplete"))?;
        if header.tag == tags::TRANSFER_SYNTAX_UID {
            syntax = Some(String::from_utf8_lossy(value).trim_matches([' ', '\0']).to_owned());
        }
    }

    Ok(syntax.unwrap_or_else(|| uids::EXPLICIT_VR_LITTLE_ENDIAN.to_owned()))
}
