//! From the names that tools and readers give to classes.

use std::collections::BTreeSet;

use crate::classes::{self, Class, Classes, Label};
use crate::dataset::Record;
use crate::recipe::Recipe;
use crate::results::words;
use crate::sheet;

/// Reads a class from the command line: a label, or `NAME=LABEL+LABEL`.
pub fn parse_class(text: &str) -> Result<Class, classes::Error> {
    let Some((name, labels)) = text.split_once('=') else { return text.parse() };
    let labels = labels.split('+').map(str::parse).collect::<Result<_, _>>()?;
    Ok(Class { name: name.parse::<Label>()?.into(), labels })
}

/// The classes that a name may mean.
pub(crate) struct Vocabulary {
    /// Those that the user listed.
    pub given: Vec<Class>,
    /// Unions defined earlier, the data's labels at every level, and then the default recipe's
    /// classes, so that a union such as `dr_referable` is known by its name.
    others: Vec<Class>,
}

impl Vocabulary {
    pub fn new<'a>(
        given: &[Class],
        defined: &[Class],
        records: impl IntoIterator<Item = &'a Record>,
    ) -> Self {
        let references = records.into_iter().map(|record| &record.reference);
        let labels: BTreeSet<&Label> =
            references.flat_map(|it| it.labels().iter().chain(it.assessed())).collect();
        let levels = labels.into_iter().flat_map(|label| [label.clone(), label.top()]);
        let usual = Recipe::built_in("screening").into_iter().flat_map(|recipe| recipe.classes);
        let others: Vec<Class> =
            defined.iter().cloned().chain(levels.map(Class::from)).chain(usual).collect();
        let resolve = |class: &Class| {
            others
                .iter()
                .find(|it| is_bare(class) && it.name == class.name)
                .unwrap_or(class)
                .clone()
        };
        Self { given: given.iter().map(resolve).collect(), others }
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

    /// The same class, made of labels that the data or the program knows.
    pub fn spell_out(&self, class: &Class) -> Result<Class, String> {
        let mut labels = Vec::new();
        for label in &class.labels {
            labels.extend(self.class(label.as_str())?.labels);
        }
        Ok(Class { name: class.name.clone(), labels })
    }

    fn find(&self, name: &str) -> Option<Class> {
        let classes = || self.given.iter().chain(&self.others);
        let labelled = |name: &str| {
            let label: Label = name.parse().ok()?;
            let listed = classes().find(|class| class.name == label.as_str()).cloned();
            listed.or_else(|| label.is_known().then(|| label.into()))
        };
        let key = sheet::key(name);
        labelled(name)
            .or_else(|| classes().find(|class| words::disease(&class.name) == key).cloned())
    }
}

/// Whether a class is just the label of its name.
pub(crate) fn is_bare(class: &Class) -> bool {
    matches!(&class.labels[..], [only] if only.as_str() == class.name)
}

/// What a source says of a photograph, for a caption.
pub(crate) fn describe(record: &Record, classes: &Classes) -> String {
    match record.reference.labels() {
        [] if classes.is_normal(&record.reference) => words::NORMAL.to_owned(),
        [] => "no finding".to_owned(),
        labels => Vec::from_iter(labels.iter().map(Label::as_str)).join(", "),
    }
}
