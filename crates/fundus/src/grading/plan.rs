//! Which photographs are shown, and which classes are offered.

use std::collections::HashSet;
use std::str::FromStr;

use super::Error;
use super::protocol::Case;
use crate::Progress;
use crate::classes::{Class, Classes, NormalRule, Task};
use crate::dataset::{Checked, Split};
use crate::evaluate::{Vocabulary, is_bare};

/// The part of the data that readers see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// The test side if the data has one, and otherwise everything.
    #[default]
    Automatic,
    /// Everything.
    All,
    /// One side of the split.
    Side(Split),
}

impl FromStr for Selection {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Automatic),
            "all" => Ok(Self::All),
            side => {
                side.parse().map(Self::Side).or(Err("write auto, all, train, validation or test"))
            }
        }
    }
}

/// The photographs and classes of a study. It holds no labels.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) classes: Vec<String>,
    pub(super) unions: Vec<Class>,
    pub(super) cases: Vec<Case>,
    pub(super) side: u32,
}

impl Plan {
    /// The side of the square that readers see, in pixels, unless another is asked for.
    pub const SIDE: u32 = 2048;

    /// Takes the photographs that have exactly one of `classes`. Without any, the classes are the
    /// data's top-level labels. "No DR" counts as normal, as in the study that this follows.
    pub fn new(
        data: &Checked,
        selection: Selection,
        classes: Vec<Class>,
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        let side = match selection {
            Selection::Automatic => data.side(Split::Test).next().map(|_| Split::Test),
            Selection::All => None,
            Selection::Side(side) => Some(side),
        };
        let (task, normal) = (Task::Exclusive, NormalRule::NoFinding);
        // The whole data's classes, so that the choices do not tell which of them the side lacks.
        let classes = match classes.is_empty() {
            true => {
                Classes::of_data(task, normal, data.cases.iter().map(|it| &it.record.reference))
            }
            false => {
                let vocabulary = Vocabulary::new(&[], &[], data.cases.iter().map(|it| &it.record));
                let classes: Result<_, _> =
                    classes.iter().map(|it| vocabulary.spell_out(it)).collect();
                Classes::new(task, classes.map_err(Error::UnknownClass)?, normal)
            }
        }?;
        let chosen = data.cases.iter().filter(|case| side.is_none() || case.record.split == side);
        let (mut fitting, misfits): (Vec<_>, Vec<_>) =
            chosen.partition(|case| classes.fit(&case.record.reference).is_ok());
        let mut paths = HashSet::new();
        fitting.retain(|case| paths.insert(&case.record.path));
        if fitting.is_empty() {
            return Err(Error::NoPhotographs(classes.names().join(", ")));
        }
        if let Some(side) = side {
            progress.note(&format!("Only the {side} side is shown; --split all shows everything."));
        }
        if !misfits.is_empty() {
            let count = misfits.len();
            progress.note(&format!("Left out {count} that fit none or several of the classes."));
        }
        let cases =
            fitting.iter().map(|it| Case { path: it.record.path.clone(), digest: it.digest });
        let unions = classes.iter().filter(|class| !is_bare(class)).cloned().collect();
        Ok(Self { classes: classes.names(), unions, cases: cases.collect(), side: Self::SIDE })
    }

    /// Shows the photographs on a square of `side` pixels.
    pub fn with_side(self, side: u32) -> Self {
        Self { side, ..self }
    }
}
