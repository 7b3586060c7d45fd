//! One photograph and what its source says of it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use fundus_image::Eye;
use serde::{Deserialize, Serialize};

use crate::classes::Reference;
use crate::sheet;

/// A side of the split. Where a patient is on two, the later one here keeps them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Learnt from.
    Train,
    /// Used to choose and to calibrate.
    Validation,
    /// Used only to score.
    Test,
}

impl Split {
    /// Every side, in order.
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];
}

impl FromStr for Split {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match sheet::key(text).trim_end_matches("set").trim_end() {
            "train" | "training" => Ok(Self::Train),
            "val" | "valid" | "validate" | "validation" => Ok(Self::Validation),
            "test" | "testing" => Ok(Self::Test),
            _ => Err("not a split; write train, validation or test"),
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
        })
    }
}

/// Where a record was read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The sheet and the row, unless the labels come from the path.
    pub(super) row: Option<(Arc<Path>, usize)>,
    /// Which of the merged sets.
    pub(super) set: usize,
    /// Whether the record's split is its publisher's, rather than the user's.
    pub(super) official: bool,
    /// What is put before a patient's ID to keep merged sets apart.
    pub(super) prefix: String,
}

impl Origin {
    /// A patient's ID among merged sets. That of an earlier merge's manifest is qualified already.
    pub(super) fn qualified(&self, id: &str, source: &str) -> String {
        let is_qualified = id.strip_prefix(source).is_some_and(|rest| rest.starts_with(':'));
        if is_qualified { id.to_owned() } else { format!("{}{id}", self.prefix) }
    }
}

/// A photograph and what its source says of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// The file, as an absolute path.
    pub path: PathBuf,
    /// What was found, and what was looked for.
    pub reference: Reference,
    /// The patient's ID; `source:ID` once sets are merged.
    pub patient: Option<String>,
    /// Which eye.
    pub eye: Option<Eye>,
    /// The name of the set that it comes from.
    pub source: String,
    /// Its side of the split.
    pub split: Option<Split>,
    /// The label in the source's own words.
    pub source_label: String,
    /// The sheet's other cells, by column.
    pub columns: BTreeMap<String, String>,
    /// Where it was read.
    pub origin: Origin,
}

impl Record {
    /// The value in any column, in any letter case. `sex` also finds `Patient Sex`.
    pub fn column(&self, name: &str) -> Option<String> {
        let name = sheet::key(name);
        let other = |name: &str| self.columns.iter().find(|(column, _)| sheet::key(column) == name);
        match name.as_str() {
            "patient" => self.patient.clone(),
            "eye" => self.eye.map(|eye| eye.to_string()),
            "source" => Some(self.source.clone()),
            "split" => self.split.map(|split| split.to_string()),
            "source label" => Some(self.source_label.clone()),
            _ => other(&name).or_else(|| other(&format!("patient {name}"))).map(|it| it.1.clone()),
        }
    }

    /// The file, with the sheet and row that name it.
    pub fn place(&self) -> String {
        match &self.origin.row {
            Some((path, row)) => format!("{} ({})", sheet::place(path, *row), self.path.display()),
            None => self.path.display().to_string(),
        }
    }
}
