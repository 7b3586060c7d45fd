//! Each variant's runs against the readers.

use serde::Serialize;

use super::Prepared;
use super::design::SplitBy;
use crate::compare::{Error, Sides, compare};
use crate::report::Table;

/// What a study's report shows of one comparison.
#[derive(Serialize)]
pub(super) struct Compared {
    pub experiment: usize,
    label: String,
    folder: String,
    lead: String,
    tables: Vec<Table>,
}

impl Prepared<'_> {
    /// The comparisons and, if not one could be made, why. Readers may well have answered the
    /// photographs of only some variants.
    pub(super) fn compare(&self) -> (Vec<Compared>, Option<Error>) {
        let (mut compared, mut failures) = (Vec::new(), Vec::new());
        for variant in &self.design.variants {
            let predictions = |run: usize| {
                self.out.join(self.evaluation(&self.design.runs[run])).join("predictions.csv")
            };
            let runs: Vec<_> = self.possible(variant).into_iter().map(predictions).collect();
            if runs.is_empty() || self.readers.is_empty() {
                continue;
            }
            let classes = self.design.runs[variant.runs[0]].recipe.classes.clone();
            let sides = Sides { runs, readers: self.readers.to_vec(), classes };
            let folder = format!(
                "comparisons/{}/{}",
                self.study.experiments[variant.experiment].name, variant.name
            );
            match compare(
                self.datasets[&SplitBy::Patient].clone(),
                &sides,
                &self.out.join(&folder),
                self.progress,
            ) {
                Ok(comparison) => compared.push(Compared {
                    experiment: variant.experiment,
                    label: variant.label.clone(),
                    folder,
                    lead: comparison.lead(),
                    tables: comparison.summary(),
                }),
                Err(error) => failures.push((folder, error)),
            }
        }
        if compared.is_empty() {
            return (compared, failures.into_iter().next().map(|(_, error)| error));
        }
        for (folder, error) in failures {
            self.progress.note(&format!("{folder} is not made: {error}"));
        }
        (compared, None)
    }
}
