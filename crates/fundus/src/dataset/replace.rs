//! Which existing files an output may replace.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Error;
use super::manifest::{HEADER, PATH};
use crate::{FileError, sheet};

/// In bytes: how much of a file is looked at.
const START: u64 = 64 << 10;

/// What the file at `output` is, if replacing it would lose the user's work. A sheet with rows is
/// replaced only if it starts with one of the `openings` of the command's own outputs.
pub(crate) fn occupant(
    output: &Path,
    openings: &[&str],
) -> Result<Option<&'static str>, FileError> {
    let mut start = Vec::new();
    if output.is_file() {
        let read = File::open(output).and_then(|file| file.take(START).read_to_end(&mut start));
        read.map_err(FileError::on("read", output))?;
    }
    // This is what stops `-o *.jpg` from replacing the first photograph.
    if start.contains(&0) {
        return Ok(Some("not a text file"));
    }
    let text = String::from_utf8_lossy(&start);
    let text = text.trim_start_matches('\u{feff}').trim();
    let Some((header, _)) = text.split_once(['\n', '\r']) else { return Ok(None) };
    let is_list = PATH.split('|').any(|name| name == sheet::key(header));
    let is_sheet =
        !text.starts_with(['<', '[', '{']) && (is_list || text.contains([',', ';', '\t']));
    let is_own = openings.iter().any(|opening| text.starts_with(opening));
    Ok((is_sheet && !is_own).then_some("a sheet that this command did not write"))
}

/// Refuses to let a manifest replace a sheet of another kind.
pub fn check_manifest_output(output: &Path) -> Result<(), Error> {
    match occupant(output, &[&HEADER.join(",")])? {
        Some(what) => Err(Error::at(output, format!("this is {what}; write to another file"))),
        None => Ok(()),
    }
}
