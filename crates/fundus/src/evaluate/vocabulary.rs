//! From the names that tools and readers give to classes.

use std::collections::BTreeSet;

use crate::classes::{self, Class, Classes, Label};
use crate::dataset::Record;
use crate::recipe::Recipe;
use crate::results::words;
use crate::sheet;

/// What people call a class, beside its label and the words that results use for it.
const ALIASES: [(&str, &str); 5] = [
    ("healthy", "normal"),
    ("normal fundus", "normal"),
    ("age related macular degeneration", "amd"),
    ("armd", "amd"),
    ("glaucomatous", "glaucoma"),
];

/// Reads a class from the command line: a label, or `NAME=LABEL+LABEL`.
pub fn parse_class(text: &str) -> Result<Class, classes::Error> {
    let Some((name, labels)) = text.split_once('=') else {
        let class: Class = text.parse()?;
        return Ok(usual_classes().into_iter().find(|it| it.name == class.name).unwrap_or(class));
    };
    let labels = labels.split('+').map(str::parse).collect::<Result<_, _>>()?;
    Ok(Class { name: name.parse::<Label>()?.into(), labels })
}

/// The default recipe's classes, whose unions, such as `dr_referable`, are known by name.
fn usual_classes() -> Vec<Class> {
    Recipe::built_in("screening").map(|recipe| recipe.classes).unwrap_or_default()
}

/// The classes that a name may mean.
pub(crate) struct Vocabulary(Vec<Class>);

impl Vocabulary {
    /// The classes that were `given`, the usual ones, and the data's labels at every level.
    pub fn new<'a>(given: &[Class], records: impl Iterator<Item = &'a Record>) -> Self {
        let references = records.map(|record| &record.reference);
        let labels: BTreeSet<&Label> =
            references.flat_map(|it| it.labels().iter().chain(it.assessed())).collect();
        let levels = labels.into_iter().flat_map(|label| [label.clone(), label.top()]);
        Self(given.iter().cloned().chain(usual_classes()).chain(levels.map(Class::from)).collect())
    }

    /// The class that is called `name`, or why there is none. A name that neither the data nor the
    /// program knows is a misspelling: as a class it would be absent everywhere.
    pub fn class(&self, name: &str) -> Result<Class, String> {
        // `Diabetic retinopathy (DR)` is known by either part.
        let mut spellings = std::iter::once(name).chain(name.split(['(', ')']));
        spellings.find_map(|spelling| self.find(spelling)).ok_or_else(|| {
            format!(
                "{name:?} is not a label of the data; rename it, or say what it means with \
                 --classes NAME=LABEL+LABEL,..."
            )
        })
    }

    fn find(&self, name: &str) -> Option<Class> {
        let key = sheet::key(name);
        let name = ALIASES.iter().find(|(alias, _)| *alias == key).map_or(name, |(_, label)| label);
        let label: Label = name.parse().ok()?;
        let named = self.0.iter().find(|class| class.name == label.as_str()).cloned();
        let spoken = || self.0.iter().find(|class| words::disease(&class.name) == key).cloned();
        named.or_else(|| label.is_known().then(|| label.into())).or_else(spoken)
    }
}

/// Whether everything that `inner` stands for is part of `outer`.
pub(crate) fn covering(outer: &Class, inner: &Class) -> bool {
    inner.labels.iter().all(|label| outer.labels.iter().any(|wider| wider.covers(label)))
}

/// What a source says of a photograph, for a caption.
pub(crate) fn describe(record: &Record, classes: &Classes) -> String {
    match record.reference.labels() {
        [] if classes.is_normal(&record.reference) => words::NORMAL.to_owned(),
        [] => "no finding".to_owned(),
        labels => Vec::from_iter(labels.iter().map(Label::as_str)).join(", "),
    }
}
