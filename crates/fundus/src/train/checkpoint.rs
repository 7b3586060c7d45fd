//! All that a member needs to go on, in one file: a line of JSON, then safetensors.

use std::path::Path;

use fundus_nn::{Storage, Weights};
use serde::{Deserialize, Serialize};

use super::folder::{damaged, json_line, read};
use super::scores::Tally;
use super::{Entry, Error};
use crate::{FileError, write_atomically};

/// How far a member is.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// The steps taken.
    pub step: usize,
    /// The steps whose lines are in `log`: one fewer, if a stop came during a validation.
    pub logged: usize,
    pub log: Vec<Entry>,
    pub since_last_line: Tally,
    pub this_epoch: Tally,
}

pub(super) fn save(path: &Path, position: &Position, state: &Weights) -> Result<(), FileError> {
    let mut bytes = state.to_safetensors(Storage::F32);
    bytes.splice(..0, json_line(position));
    write_atomically(path, &bytes)
}

pub(super) fn load(path: &Path) -> Result<(Position, Weights), Error> {
    let bytes = read(path)?;
    let line = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let position = serde_json::from_slice(&bytes[..line]).map_err(damaged(path))?;
    Ok((position, Weights::from_safetensors(&bytes[line..]).map_err(damaged(path))?))
}
