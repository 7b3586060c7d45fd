//! What `fundus data` tells of a set: counts and problems, as text and as a page.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use rayon::prelude::*;
use serde_json::json;

use super::problems::{Problem, caption};
use super::{Checked, Dataset, Error, Record, SplitPlan};
use crate::Progress;
use crate::cache::Cache;
use crate::report::{self, Picture, ReportError, Table, terminal_text};

/// How many instances of a problem the terminal shows.
const PRINTED: usize = 10;
/// How many of a problem's photographs the page shows. It lists the rest by name.
const SHOWN: usize = 60;
/// How many photographs of each class the page shows.
const EXAMPLES: usize = 4;

/// A set that was checked and split as far as it could be.
pub struct Summary {
    /// What the check found.
    pub checked: Checked,
    /// Why the set cannot be used as it is, if it cannot.
    pub refusal: Option<Error>,
}

impl Summary {
    /// Checks and splits a set as training would. A set that would be refused is still described.
    pub fn of(
        set: Dataset,
        plan: &SplitPlan,
        cache: &Cache,
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        plan.validate()?;
        if let Err(refusal) = set.require_photographs() {
            return Ok(Self { checked: set.sort_out(Vec::new()), refusal: Some(refusal) });
        }
        let mut checked = set.check(cache, None, progress)?;
        let refusal = checked.split(plan, None).err();
        Ok(Self { checked, refusal })
    }

    /// The counts by source, and by class, split and source.
    pub fn tables(&self) -> [Table; 2] {
        [self.checked.by_source(), self.checked.by_label()]
    }

    /// Each kind of problem with its first instances, safe for a terminal.
    pub fn problems(&self) -> String {
        let mut text = String::new();
        for Problem { title, entries } in self.checked.problems() {
            let _ = writeln!(text, "\n{title}: {}", entries.len());
            for entry in entries.iter().take(PRINTED) {
                let _ = writeln!(text, "  {}", terminal_text(&entry.text));
            }
            if entries.len() > PRINTED {
                let _ = writeln!(text, "  and {} more", entries.len() - PRINTED);
            }
        }
        text
    }

    /// One HTML file with the tables, every instance of every problem, and thumbnails.
    pub fn page(&self) -> Result<String, ReportError> {
        let section = |Problem { title, entries }: &Problem| {
            let photographs = entries.iter().flat_map(|entry| &entry.photographs).take(SHOWN);
            let pictures = pictures(photographs.map(|(path, line)| (&**path, line.clone())));
            let entries: Vec<&str> = entries.iter().map(|entry| entry.text.as_str()).collect();
            json!({ "title": title, "entries": entries, "pictures": pictures })
        };
        let mut examples = BTreeMap::<_, Vec<_>>::new();
        for record in self.checked.cases.iter().map(|case| &case.record) {
            let labels = record.reference.labels();
            if labels.len() <= 1 {
                let class = labels.first().map(|label| label.top().rank());
                examples.entry((class, &record.source)).or_default().push(record);
            }
        }
        let examples = examples.values().flat_map(|records| records.iter().take(EXAMPLES));
        let example = |it: &Record| format!("{}, {}", caption(it), it.source);
        let context = json!({
            "refusal": self.refusal.as_ref().map(ToString::to_string),
            "tables": self.tables(),
            "problems": self.checked.problems().iter().map(section).collect::<Vec<_>>(),
            "examples": pictures(examples.take(2 * SHOWN).map(|it| (&*it.path, example(it)))),
            "credits": self.checked.sources.iter().flat_map(|it| &it.credit).collect::<Vec<_>>(),
        });
        report::page("Data check", include_str!("summary.html"), &context)
    }
}

/// The files as they are, not as prepared, so that a fault can be seen.
fn pictures<'a>(photographs: impl Iterator<Item = (&'a Path, String)>) -> Vec<Picture> {
    let picture = |(path, line): (&Path, String)| {
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        Picture::of_file(path, vec![folder.to_string_lossy().into(), line])
    };
    photographs.collect::<Vec<_>>().into_par_iter().map(picture).collect()
}
