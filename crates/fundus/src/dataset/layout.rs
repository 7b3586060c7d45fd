//! A data set's layout, described as data. `docs/data.md` gives the keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::rule::Rule;
use super::{Error, Split};
use crate::FileError;

/// The newest format of layout that this release reads.
const FORMAT: u32 = 1;

/// In the order in which they are tried.
pub(super) static BUILT_IN: LazyLock<Vec<Layout>> = LazyLock::new(|| {
    macro_rules! texts {
        ($($name:literal)*) => { [$(include_str!(concat!("../../layouts/", $name, ".toml"))),*] };
    }
    let texts = texts!("odir" "eyepacs" "idrid" "drishti" "messidor-2" "aptos" "rfmid" "origa"
        "messidor" "ddr" "stare" "jsiec" "diaretdb1" "refuge" "adam" "fives" "hrf");
    let parse = |text| Layout::parse(text).expect("the built-in layouts are valid");
    texts.into_iter().map(parse).collect()
});

fn any_case(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).case_insensitive(true).build()
}

/// A path as layouts spell it on every system.
pub(super) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

/// Names joined by `|`, in which `*` stands for anything. They match the end of a path.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Wildcards(Regex);

impl TryFrom<String> for Wildcards {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        let names = regex::escape(&text).replace(r"\*", "[^/]*").replace(r"\|", "|");
        any_case(&format!("(^|/)({names})$")).map(Self)
    }
}

impl Wildcards {
    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.0.is_match(&with_slashes(path.as_ref()))
    }
}

/// A regular expression whose named groups stand in for columns.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        any_case(&text).map(Self)
    }
}

/// The columns of a text that has no header.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    pub columns: Vec<String>,
    pub separator: char,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Layout {
    #[serde(default, rename = "format")]
    _format: u32,
    pub name: String,
    pub credit: Option<String>,
    pub sheets: Option<Wildcards>,
    pub header: Option<Header>,
    pub photograph: Option<String>,
    pub only: Option<String>,
    pub patient: Option<String>,
    pub eye: Option<String>,
    pub split: Option<String>,
    pub pattern: Option<Pattern>,
    pub pairs: Option<[String; 2]>,
    #[serde(default)]
    pub splits: BTreeMap<Split, Wildcards>,
    #[serde(default)]
    pub folders: Vec<Wildcards>,
    pub skip: Option<Wildcards>,
    #[serde(default)]
    pub least_share: f64,
    pub lacks: Option<String>,
    #[serde(default)]
    pub labels: Vec<Rule>,
    /// Where a user's layout was read.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Layout {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).map_err(FileError::on("read", path))?;
        let layout = Self::parse(&text).map_err(|problem| Error::at(path, problem))?;
        Ok(Self { file: Some(path.to_owned()), ..layout })
    }

    /// Whether this is a public set, whose faults the user cannot be asked to mend.
    pub fn is_published(&self) -> bool {
        self.file.is_none()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let table: toml::Table = toml::from_str(text).map_err(|error| error.to_string())?;
        let format = table.get("format").and_then(toml::Value::as_integer);
        if let Some(format) = format.filter(|format| *format > FORMAT.into()) {
            return Err(format!("this layout has format {format}; update fundus to read it"));
        }
        let layout: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        if layout.labels.is_empty() && layout.lacks.is_none() {
            return Err("the layout gives no labels; add a [[labels]] table".into());
        }
        if layout.header.as_ref().is_some_and(|header| !header.separator.is_ascii()) {
            return Err("the separator must be an ASCII character".into());
        }
        let mut columns = layout.labels.iter().flat_map(Rule::columns);
        if layout.photograph.is_none()
            && let Some(column) = columns.find(|column| !layout.has_group(column))
        {
            return Err(format!(
                "name the sheet's column of file names with `photograph`, or give a `pattern` \
                 with the group (?<{column}>...)"
            ));
        }
        Ok(layout)
    }

    /// Whether the pattern has a group of this name.
    pub fn has_group(&self, name: &str) -> bool {
        self.pattern.iter().any(|it| it.0.capture_names().flatten().any(|group| group == name))
    }

    /// The split that a sheet's or a folder's name stands for.
    pub fn split_named(&self, name: impl AsRef<Path>) -> Option<Split> {
        self.splits.iter().find(|(_, names)| names.matches(&name)).map(|(split, _)| *split)
    }
}
