//! Which value in a source's column means which label.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::locate::name_key;
use crate::classes::{self, Label, Reference};
use crate::sheet;

/// What one value says.
#[derive(Clone, Debug, PartialEq)]
enum Meaning {
    Found(Label),
    /// Neither present nor absent.
    Suspected(Label),
    Nothing,
    /// The photograph is too poor to rule anything out.
    Ungradable,
}

impl Meaning {
    fn parse(text: &str) -> Result<Self, classes::Error> {
        Ok(match (text, text.strip_suffix('?')) {
            ("none", _) => Self::Nothing,
            ("ungradable", _) => Self::Ungradable,
            (_, Some(label)) => Self::Suspected(label.parse()?),
            (label, None) => Self::Found(label.parse()?),
        })
    }
}

/// How the cells of several columns are taken together.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Combine {
    /// Each adds what it finds.
    #[default]
    Any,
    /// Each is a grader's answer.
    Majority,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    column: toml::Value,
    values: BTreeMap<String, toml::Value>,
    otherwise: Option<String>,
    assessed: Option<Vec<Label>>,
    #[serde(default)]
    separators: String,
    #[serde(default)]
    combine: Combine,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    corrections: BTreeMap<String, toml::Value>,
}

/// One `[[labels]]` table of a layout.
#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenRule")]
pub(super) struct Rule {
    columns: Vec<String>,
    values: HashMap<String, Meaning>,
    otherwise: Option<Meaning>,
    assessed: Vec<Label>,
    separators: Vec<char>,
    combine: Combine,
    corrections: HashMap<String, String>,
    pub optional: bool,
}

/// One value or a list of them, as text.
fn texts(value: &toml::Value) -> Vec<String> {
    match value {
        toml::Value::Array(values) => values.iter().flat_map(texts).collect(),
        toml::Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

/// The form in which values are compared, in which `2.0` is `2`.
pub(super) fn value_key(text: &str) -> String {
    let number = text.trim().replace(',', ".");
    let whole = number.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|it| it == b'0'));
    let whole = whole.map_or(&*number, |(whole, _)| whole).parse::<i128>();
    whole.map_or_else(|_| sheet::key(text), |whole| whole.to_string())
}

impl TryFrom<WrittenRule> for Rule {
    type Error = String;

    fn try_from(written: WrittenRule) -> Result<Self, String> {
        let parse = |text: &str| Meaning::parse(text).map_err(|error| error.to_string());
        let mut values = HashMap::new();
        for (meaning, cells) in &written.values {
            for cell in texts(cells) {
                let meaning = parse(meaning)?;
                if values.insert(value_key(&cell), meaning.clone()).is_some_and(|it| it != meaning)
                {
                    return Err(format!("the value {cell:?} has two meanings; remove one"));
                }
            }
        }
        let otherwise = written.otherwise.as_deref().map(parse).transpose()?;
        let findable = values.values().chain(&otherwise).filter_map(|meaning| match meaning {
            Meaning::Found(label) => Some(label.top()),
            _ => None,
        });
        let assessed = written.assessed.unwrap_or_else(|| findable.collect());
        let corrections = written.corrections.iter();
        Ok(Self {
            columns: texts(&written.column),
            values,
            otherwise,
            assessed,
            separators: written.separators.chars().collect(),
            combine: written.combine,
            corrections: corrections
                .map(|(name, to)| (name_key(name), texts(to).concat()))
                .collect(),
            optional: written.optional,
        })
    }
}

impl Rule {
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Whether the value is one that the rule lists.
    pub fn lists(&self, value: &str) -> bool {
        self.values.contains_key(&value_key(value))
    }

    /// Adds what the rule's `cells` say of the photograph `name` to `reading`.
    pub fn read(&self, name: &str, cells: &[&str], reading: &mut Reading) {
        let corrected = self.corrections.get(&name_key(name)).map(|cell| [cell.as_str()]);
        let cells = corrected.as_ref().map_or(cells, |cell| cell);
        let mut meanings = Vec::new();
        let mut all_answered = !cells.is_empty();
        for cell in cells {
            let before = meanings.len();
            // An empty cell says nothing, unless the rule lists it.
            let values = cell.split(&self.separators[..]).map(str::trim);
            for value in values.filter(|value| !value.is_empty() || cell.is_empty()) {
                let listed = self.values.get(&value_key(value));
                if listed.is_none() && sheet::has_no_value(value) {
                    continue;
                }
                meanings.push(listed.or(self.otherwise.as_ref()).unwrap_or_else(|| {
                    reading.unknown.push(value.to_owned());
                    &Meaning::Ungradable
                }));
            }
            all_answered &= meanings.len() > before;
        }
        if let Combine::Majority = self.combine {
            meanings.retain(|meaning| **meaning != Meaning::Ungradable);
            let votes =
                |meaning: &Meaning| meanings.iter().filter(|other| **other == meaning).count();
            let winner = meanings.iter().copied().find(|it| 2 * votes(it) > meanings.len());
            (all_answered, meanings) = (winner.is_some(), winner.into_iter().collect());
        }
        if all_answered {
            reading.assessed.extend_from_slice(&self.assessed);
        }
        reading.meanings.extend(meanings.into_iter().cloned());
    }
}

/// What a layout's rules say of one photograph.
#[derive(Default)]
pub(super) struct Reading {
    meanings: Vec<Meaning>,
    assessed: Vec<Label>,
    /// Values that no rule lists. They may name any disease, so nothing is absent beside them.
    pub unknown: Vec<String>,
}

impl Reading {
    pub fn reference(&self) -> Reference {
        let mut assessed = self.assessed.clone();
        let mut labels = Vec::new();
        let mut may_be_normal = true;
        for meaning in &self.meanings {
            match meaning {
                Meaning::Found(label) => {
                    may_be_normal &= label.is_normal();
                    labels.push(label.clone());
                }
                Meaning::Suspected(label) => {
                    may_be_normal = false;
                    assessed.retain(|other| !other.covers(label) && !label.covers(other));
                }
                Meaning::Ungradable => {
                    may_be_normal = false;
                    assessed.clear();
                }
                Meaning::Nothing => {}
            }
        }
        labels.retain(|label| may_be_normal || !label.is_normal());
        if labels.is_empty() && assessed.iter().all(Label::is_normal) {
            return Reference::default();
        }
        Reference::new(labels, assessed).expect("`normal` is left only where it stands alone")
    }
}
