//! The name of a diagnosis.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Error;

const NORMAL: &str = "normal";

/// The labels whose meaning the program knows, in the order in which classes are listed.
const KNOWN: [&str; 15] = [
    NORMAL,
    "dr",
    "dr/mild",
    "dr/moderate",
    "dr/severe",
    "dr/proliferative",
    "dme",
    "glaucoma",
    "cataract",
    "amd",
    "amd/dry",
    "amd/wet",
    "hypertension",
    "myopia",
    "other",
];

/// Other names for known labels. Taken as the user's own, `healthy` would be a disease.
const ALIASES: [(&str, &str); 11] = [
    ("healthy", NORMAL),
    ("normal_fundus", NORMAL),
    ("no_disease", NORMAL),
    ("diabetic_retinopathy", "dr"),
    ("diabetic_macular_edema", "dme"),
    ("diabetic_macular_oedema", "dme"),
    ("glaucomatous", "glaucoma"),
    ("age_related_macular_degeneration", "amd"),
    ("armd", "amd"),
    ("hypertensive_retinopathy", "hypertension"),
    ("pathological_myopia", "myopia"),
];

/// Names that say only that nothing was found.
const DENIALS: [&str; 7] =
    ["no", "none", "negative", "control", "controls", "no_finding", "absent"];

/// A name such as `glaucoma`, with a slash before a finer one, as in `dr/mild`.
///
/// Parsing lowers the case and turns spaces into underscores, so `Dry Eye` is `dry_eye`. It also
/// knows the usual other names, so `Healthy` is `normal`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Label(String);

impl Label {
    /// The label of an eye that was examined and has no disease.
    pub fn normal() -> Self {
        Self(NORMAL.into())
    }

    /// The label as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `normal`, or a finer label under it.
    pub fn is_normal(&self) -> bool {
        self.0.split('/').next() == Some(NORMAL)
    }

    /// Whether the program knows the label, or it is the user's own.
    pub fn is_known(&self) -> bool {
        KNOWN.contains(&self.as_str())
    }

    /// The part before the first slash.
    pub fn top(&self) -> Self {
        Self(self.0.split('/').next().unwrap_or(&self.0).into())
    }

    /// Whether `other` is this label or a finer one.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// For a name that denies disease, such as `no_dr`, `dr/none` or `negative`: the diseases that
    /// it names.
    pub(crate) fn denied(&self) -> Option<Vec<Self>> {
        let (parent, last) = self.0.rsplit_once('/').unzip();
        let last = last.unwrap_or(&self.0).replace('-', "_");
        let rest = ["no_", "non_", "not_"].iter().find_map(|prefix| last.strip_prefix(prefix));
        let named = rest.and_then(|rest| rest.parse().ok()).filter(Self::is_known);
        (named.is_some() || DENIALS.contains(&last.as_str()))
            .then(|| named.into_iter().chain(parent.map(|_| self.top())).collect())
    }

    /// Sorts known labels in their usual order, and then the user's own by name.
    pub(crate) fn rank(&self) -> (usize, Self) {
        (KNOWN.iter().position(|known| *known == self.0).unwrap_or(KNOWN.len()), self.clone())
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.to_lowercase();
        let mut parts: Vec<String> = (lower.split(['/', '\\']))
            .map(|part| part.split_whitespace().collect::<Vec<_>>().join("_"))
            .collect();
        if let Some((_, usual)) =
            ALIASES.iter().find(|(alias, _)| *alias == parts[0].replace('-', "_"))
        {
            parts[0] = (*usual).into();
        }
        let label = parts.join("/");
        // A comma or bar is nearly always meant to divide two labels.
        let is_stray = |it: char| it.is_control() || matches!(it, ';' | ',' | '|' | '，' | '；');
        if parts.iter().any(String::is_empty) || label.contains(is_stray) {
            return Err(Error::Label(text.to_owned()));
        }
        Ok(Self(label))
    }
}

impl TryFrom<String> for Label {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Label> for String {
    fn from(label: Label) -> Self {
        label.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
