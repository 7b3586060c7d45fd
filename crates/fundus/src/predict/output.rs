//! Where results go, and what they must not replace.

use std::path::Path;

use super::Error;
use crate::dataset::occupant;
use crate::files::same_file_as;
use crate::model::Model;

/// In bytes. Two such parts and an ending fit the 255 that file systems allow.
const LONGEST_PART: usize = 96;
/// How results start as a sheet, and as a table of photographs or of patients.
const OPENINGS: [&str; 3] = ["path,frame,patient,eye,status,", "PHOTOGRAPH  ", "PATIENT  "];

/// The start of a name for a file made from a photograph. It begins like the photograph's own, and
/// no other path, frame or `kind` gives the same.
pub(crate) fn derived_name(photograph: &Path, frame: Option<u32>, kind: &str) -> String {
    let plain = |text: &str| -> String {
        let kept = |letter: char| letter.is_alphanumeric() || letter == '_';
        let letters = text.char_indices().take_while(|(byte, _)| *byte < LONGEST_PART);
        letters.map(|(_, letter)| if kept(letter) { letter } else { '-' }).collect()
    };
    let stem = plain(&photograph.file_stem().unwrap_or_default().to_string_lossy());
    let frame = frame.map(|frame| format!("-frame{frame}")).unwrap_or_default();
    let whole = std::path::absolute(photograph).unwrap_or_else(|_| photograph.to_owned());
    let digest = blake3::hash(format!("{:?}", (whole, kind)).as_bytes()).to_hex();
    format!("{stem}{frame}.{}.{}", plain(kind), &digest[..10])
}

/// Refuses an output that is one of `inputs` or one of the model's files.
pub(crate) fn refuse_overwriting<'a>(
    output: &Path,
    model: &Model,
    mut inputs: impl Iterator<Item = &'a Path>,
) -> Result<(), Error> {
    let is_output = same_file_as(output);
    let what = if output.is_dir() {
        "a folder"
    } else if model.paths().any(|path| is_output(&path)) {
        "part of the model"
    } else if inputs.any(is_output) {
        "one of the inputs"
    } else {
        return Ok(());
    };
    Err(Error::Overwrite { path: output.to_owned(), what })
}

/// Refuses an output that would replace a file of the user's, rather than earlier results.
pub(super) fn refuse_replacing(output: &Path) -> Result<(), Error> {
    match occupant(output, &OPENINGS)? {
        Some(what) => Err(Error::Overwrite { path: output.to_owned(), what }),
        None => Ok(()),
    }
}
