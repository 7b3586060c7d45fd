//! Labels, which sources give, and classes, which a model tells apart.

mod label;
mod reference;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

pub use label::Label;
pub use reference::{Presence, Reference};
use serde::{Deserialize, Serialize};

/// The most classes that a model may have.
pub const MAX_CLASSES: usize = 256;

/// Labels or classes that make no sense.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is not a label.
    #[error(
        "{0:?} is not a label; write a name such as `glaucoma` or `dr/mild`, with `;` between two"
    )]
    Label(String),
    /// A photograph is labelled both normal and diseased.
    #[error("an eye cannot be both `normal` and `{0}`; remove one")]
    NormalAndDiseased(Label),
    /// A class is listed twice.
    #[error("the class `{0}` is listed twice")]
    Repeated(String),
    /// A class has no labels.
    #[error("the class `{0}` has no labels")]
    Empty(String),
    /// A class of an independent task has `normal` among its labels.
    #[error(
        "the class `{0}` includes `normal`, which in an independent task is the lack of findings"
    )]
    NormalAsFinding(String),
    /// Two classes of an exclusive task share a label.
    #[error("the classes `{0}` and `{1}` overlap, so the task cannot be exclusive")]
    Overlap(String, String),
    /// There is nothing to tell apart.
    #[error("there is only one class, `{0}`; a model needs photographs of two or more")]
    OneClass(String),
    /// There are no classes.
    #[error("there is no class to learn; label some photographs with a disease")]
    NoClass,
    /// There are more than [`MAX_CLASSES`].
    #[error("{0} classes are more than the limit of {MAX_CLASSES}; is that the column of labels?")]
    TooMany(usize),
    /// No photograph has the class.
    #[error("no training photograph has the class `{0}`; add some, or leave it out of `classes`")]
    NeverPresent(String),
    /// No photograph is known to lack the class.
    #[error(
        "no training photograph is known to be without `{0}`, so it is the only class of its \
         kind; add some that were assessed for it, or leave it out of `classes`"
    )]
    NeverAbsent(String),
}

/// How many classes a photograph may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// One class a photograph.
    Exclusive,
    /// Any number of findings.
    Independent,
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Exclusive => "exclusive",
            Self::Independent => "independent",
        })
    }
}

/// Which photographs count as normal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NormalRule {
    /// Those that their source calls normal.
    #[default]
    Stated,
    /// Also those without the one disease that their source looked for, such as "no DR".
    NoFinding,
}

/// Why a photograph says nothing that a task can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Misfit {
    /// It is not known to have a class or, in an independent task, to lack one.
    #[error("fits none of the classes")]
    None,
    /// It has, or may have, more than one class of an exclusive task.
    #[error("fits several classes")]
    Several,
}

/// A union of labels under a name. It is written as a bare label where that is all it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "WrittenClass", into = "WrittenClass")]
pub struct Class {
    /// What results call it.
    pub name: String,
    /// A photograph with any of these, or with a finer label, has the class.
    pub labels: Vec<Label>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a label, or { name = ..., labels = [...] }")]
enum WrittenClass {
    Label(String),
    Union { name: String, labels: Vec<String> },
}

impl TryFrom<WrittenClass> for Class {
    type Error = Error;

    fn try_from(written: WrittenClass) -> Result<Self, Error> {
        match written {
            WrittenClass::Label(label) => label.parse(),
            WrittenClass::Union { name, labels } => Ok(Self {
                name: name.parse::<Label>()?.into(),
                labels: labels.iter().map(|label| label.parse()).collect::<Result<_, _>>()?,
            }),
        }
    }
}

impl From<Class> for WrittenClass {
    fn from(Class { name, labels }: Class) -> Self {
        let labels: Vec<String> = labels.into_iter().map(String::from).collect();
        if labels == [name.as_str()] { Self::Label(name) } else { Self::Union { name, labels } }
    }
}

impl From<Label> for Class {
    fn from(label: Label) -> Self {
        Self { name: label.to_string(), labels: vec![label] }
    }
}

impl FromStr for Class {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse::<Label>().map(Self::from)
    }
}

impl Class {
    /// Whether everything that `inner` stands for is part of this class.
    pub(crate) fn covers(&self, inner: &Self) -> bool {
        inner.labels.iter().all(|label| self.labels.iter().any(|wider| wider.covers(label)))
    }

    /// Present if any label is, absent if all are, and otherwise unknown.
    pub fn presence(&self, reference: &Reference) -> Presence {
        let each = || self.labels.iter().map(|label| reference.presence(label));
        [Presence::Present, Presence::Unknown]
            .into_iter()
            .find(|wanted| each().any(|presence| presence == *wanted))
            .unwrap_or(Presence::Absent)
    }

    fn takes_normal(&self) -> bool {
        self.labels.contains(&Label::normal())
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.labels.iter().any(|a| other.labels.iter().any(|b| a.covers(b) || b.covers(a)))
    }
}

/// A model's classes, in the order of its outputs, and how photographs are fitted to them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "WrittenClasses")]
pub struct Classes {
    task: Task,
    classes: Vec<Class>,
    normal: NormalRule,
}

#[derive(Deserialize)]
struct WrittenClasses {
    task: Task,
    classes: Vec<Class>,
    #[serde(default)]
    normal: NormalRule,
}

impl TryFrom<WrittenClasses> for Classes {
    type Error = Error;

    fn try_from(written: WrittenClasses) -> Result<Self, Error> {
        Self::new(written.task, written.classes, written.normal)
    }
}

impl Classes {
    /// Checks a list of classes. In an independent task `normal` is no class, and is dropped.
    pub fn new(task: Task, mut classes: Vec<Class>, normal: NormalRule) -> Result<Self, Error> {
        match &classes[..] {
            [only] if task == Task::Exclusive || only.takes_normal() => {
                return Err(Error::OneClass(only.name.clone()));
            }
            many if many.len() > MAX_CLASSES => return Err(Error::TooMany(many.len())),
            _ => {}
        }
        if task == Task::Independent {
            classes.retain(|class| class.labels != [Label::normal()]);
        }
        for (position, class) in classes.iter().enumerate() {
            let name = class.name.clone();
            let earlier = &classes[..position];
            if class.labels.is_empty() {
                return Err(Error::Empty(name));
            }
            if earlier.iter().any(|other| other.name == name) {
                return Err(Error::Repeated(name));
            }
            match (task, earlier.iter().find(|other| other.overlaps(class))) {
                (Task::Independent, _) if class.takes_normal() || name == "normal" => {
                    return Err(Error::NormalAsFinding(name));
                }
                (Task::Exclusive, Some(other)) => {
                    return Err(Error::Overlap(other.name.clone(), name));
                }
                _ => {}
            }
        }
        if classes.is_empty() { Err(Error::NoClass) } else { Ok(Self { task, classes, normal }) }
    }

    /// The data's top-level labels as classes.
    pub fn of_data<'a>(
        task: Task,
        normal: NormalRule,
        references: impl IntoIterator<Item = &'a Reference>,
    ) -> Result<Self, Error> {
        let mut labels = BTreeSet::new();
        for reference in references {
            labels.extend(reference.labels().iter().map(|label| label.top().rank()));
            if normal == NormalRule::NoFinding && reference.has_no_finding() {
                labels.insert(Label::normal().rank());
            }
        }
        Self::new(task, labels.into_iter().map(|(_, label)| label.into()).collect(), normal)
    }

    /// Whether the classes exclude each other.
    pub fn task(&self) -> Task {
        self.task
    }

    /// Which photographs count as normal.
    pub fn normal_rule(&self) -> NormalRule {
        self.normal
    }

    /// How many classes there are.
    #[expect(clippy::len_without_is_empty, reason = "there is always one")]
    pub fn len(&self) -> usize {
        self.classes.len()
    }

    /// The classes, in order.
    pub fn iter(&self) -> std::slice::Iter<'_, Class> {
        self.classes.iter()
    }

    /// Their names, in order.
    pub fn names(&self) -> Vec<String> {
        self.iter().map(|class| class.name.clone()).collect()
    }

    /// Where the class of this name is, in any letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let name: Label = name.parse().ok()?;
        self.iter().position(|class| class.name == name.as_str())
    }

    /// Whether the photograph counts as a normal eye.
    pub fn is_normal(&self, reference: &Reference) -> bool {
        if self.normal == NormalRule::NoFinding && reference.has_no_finding() {
            return true;
        }
        // `normal` from a source that looked only for DR is still just "no DR".
        let excluded =
            |class: &Class| class.takes_normal() || class.presence(reference) == Presence::Absent;
        reference.is_normal() && (reference.is_general() || self.iter().all(excluded))
    }

    /// The one class that a photograph has.
    pub fn fit(&self, reference: &Reference) -> Result<usize, Misfit> {
        let has = |class: &Class| {
            if class.takes_normal() && (reference.is_normal() || reference.has_no_finding()) {
                self.is_normal(reference)
            } else {
                class.presence(reference) == Presence::Present
            }
        };
        let position = self.iter().position(has).ok_or(Misfit::None)?;
        let may_have = |class: &Class| {
            has(class) || class.labels.iter().any(|label| reference.is_ungraded(label))
        };
        if self.iter().filter(|class| may_have(class)).count() > 1 {
            return Err(Misfit::Several);
        }
        Ok(position)
    }

    /// What is known of each class in a photograph.
    pub fn presences(&self, reference: &Reference) -> Result<Vec<Presence>, Misfit> {
        let presences: Vec<Presence> = match self.task {
            Task::Exclusive => {
                let mut presences = vec![Presence::Absent; self.len()];
                presences[self.fit(reference)?] = Presence::Present;
                presences
            }
            Task::Independent => self.iter().map(|class| class.presence(reference)).collect(),
        };
        let says_something = presences.iter().any(|presence| *presence != Presence::Unknown);
        if says_something { Ok(presences) } else { Err(Misfit::None) }
    }

    /// [`Classes::presences`] as a loss takes them: 1, 0, or NaN for unknown.
    pub fn targets(&self, reference: &Reference) -> Result<Vec<f32>, Misfit> {
        let target = |presence: Presence| presence.known().map_or(f32::NAN, f32::from);
        Ok(self.presences(reference)?.into_iter().map(target).collect())
    }

    /// Refuses data in which some class is never present or never absent.
    pub fn check_trainable<'a>(
        &self,
        references: impl IntoIterator<Item = &'a Reference>,
    ) -> Result<(), Error> {
        let rows: Vec<_> =
            references.into_iter().filter_map(|it| self.presences(it).ok()).collect();
        let never = |wanted| {
            let position = (0..self.len()).find(|&at| rows.iter().all(|row| row[at] != wanted))?;
            Some(self.classes[position].name.clone())
        };
        let error = never(Presence::Present).map(Error::NeverPresent);
        error.or_else(|| never(Presence::Absent).map(Error::NeverAbsent)).map_or(Ok(()), Err)
    }
}
