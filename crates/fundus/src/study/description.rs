//! A study as it is written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Table;

use super::Error;
use crate::FileError;
use crate::recipe::Recipe;

const BUILT_IN: [(&str, &str); 2] = [
    ("inception-ensemble", include_str!("../../studies/inception-ensemble.toml")),
    ("seven-diseases", include_str!("../../studies/seven-diseases.toml")),
];

/// Experiments that are run together and reported together.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Study {
    pub(super) title: String,
    #[serde(default)]
    pub(super) about: String,
    pub(super) recipe: String,
    #[serde(default = "yes")]
    pub(super) quality_check: bool,
    #[serde(default)]
    pub(super) set: Table,
    #[serde(default, rename = "task")]
    pub(super) tasks: BTreeMap<String, Table>,
    #[serde(rename = "experiment")]
    pub(super) experiments: Vec<Experiment>,
    /// The name or the file that it came from.
    #[serde(skip)]
    pub(super) name: String,
    /// What its paths are relative to.
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

fn yes() -> bool {
    true
}

/// One table of a study: a variant for each task and each combination of the swept values.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Experiment {
    pub name: String,
    pub title: Option<String>,
    #[serde(default)]
    pub about: String,
    pub recipe: Option<String>,
    #[serde(default)]
    pub set: Table,
    #[serde(default)]
    pub tasks: Vec<String>,
    #[serde(default)]
    pub sweep: Table,
    pub repeats: Option<usize>,
    pub from: Option<From>,
}

/// The earlier variant, as `experiment/variant`, whose models an experiment starts from.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "`from` takes \"experiment/variant\", or a table of them by task")]
pub(super) enum From {
    Same(String),
    ByTask(BTreeMap<String, String>),
}

impl Study {
    /// The names of the built-in studies.
    pub fn built_in_names() -> [&'static str; 2] {
        BUILT_IN.map(|(name, _)| name)
    }

    /// The TOML of a built-in study or of a file.
    pub fn text(name_or_file: &str) -> Result<String, Error> {
        let path = Path::new(name_or_file);
        match BUILT_IN.iter().find(|(name, _)| *name == name_or_file) {
            Some(&(_, text)) => Ok(text.to_owned()),
            None if path.is_file() => {
                Ok(std::fs::read_to_string(path).map_err(FileError::on("read", path))?)
            }
            None => Err(Error::Unknown(name_or_file.into())),
        }
    }

    /// A built-in study or a TOML file.
    pub fn load(name_or_file: &str) -> Result<Self, Error> {
        let study: Self = toml::from_str(&Self::text(name_or_file)?).map_err(|error| {
            Error::Invalid { study: name_or_file.into(), problem: error.to_string() }
        })?;
        let folder = Path::new(name_or_file).parent().unwrap_or(Path::new("")).to_owned();
        Ok(Self { name: name_or_file.into(), folder, ..study })
    }

    /// What the report is called.
    pub fn title(&self) -> &str {
        &self.title
    }

    pub(super) fn invalid(&self, problem: impl ToString) -> Error {
        Error::Invalid { study: self.name.clone(), problem: problem.to_string() }
    }

    /// A recipe that the study names.
    pub(super) fn recipe(&self, name: &str) -> Result<Recipe, Error> {
        let file = || Recipe::load(&self.folder.join(name).to_string_lossy(), &[]);
        Recipe::built_in(name).map_or_else(file, Ok).map_err(|error| self.invalid(error))
    }
}
