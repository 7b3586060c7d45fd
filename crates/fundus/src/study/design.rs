//! A study spelt out: every variant, and every training that they need.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use super::description::{Experiment, From};
use super::{Changes, Error, Study};
use crate::dataset::Dataset;
use crate::recipe::{Recipe, Start, layers};
use crate::sheet::key;

const MOST_RUNS: usize = 1000;

/// What is kept on one side of the split.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum SplitBy {
    #[default]
    Patient,
    Photograph,
}

/// One training.
#[derive(Debug)]
pub(super) struct Run {
    /// Its folder within the study's, with `/` between the parts.
    pub name: String,
    pub recipe: Recipe,
    pub split_by: SplitBy,
    /// The earlier run whose model it starts from.
    pub from: Option<usize>,
}

/// One set of settings in an experiment.
#[derive(Debug)]
pub(super) struct Variant {
    pub experiment: usize,
    /// Unique in its experiment, and fit for a folder.
    pub name: String,
    pub label: String,
    /// One for each repeat. Variants with equal settings share their runs.
    pub runs: Vec<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Design {
    pub variants: Vec<Variant>,
    /// A run comes after the one that it starts from.
    pub runs: Vec<Run>,
}

/// What a study is spelt out against.
pub(super) struct Setting<'a> {
    pub study: &'a Study,
    pub changes: &'a Changes,
    pub dataset: &'a Dataset,
    /// The study's folder, absolute.
    pub out: PathBuf,
}

/// The keys that a study knows beside a recipe's.
#[derive(Default)]
struct Extras {
    split_by: SplitBy,
    phrases: Vec<String>,
}

impl Design {
    pub fn of(setting: &Setting) -> Result<Self, Error> {
        let Setting { study, changes, .. } = setting;
        let names: Vec<_> =
            study.experiments.iter().map(|experiment| experiment.name.as_str()).collect();
        if let Some(unknown) = changes.only.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(study.invalid(format!(
                "there is no experiment `{unknown}`, only {}",
                names.join(", ")
            )));
        }
        let mut design = Self::default();
        for (position, name) in names.iter().enumerate() {
            let is_plain = name.chars().all(|each| matches!(each, 'a'..='z' | '0'..='9' | '-'));
            if !is_plain || *name != folder_name(name) || names[..position].contains(name) {
                let problem = "needs a name of its own, in small letters, digits and hyphens";
                return Err(study.invalid(format!("the experiment `{name}` {problem}")));
            }
            design.add_experiment(setting, position)?;
        }
        if design.runs.is_empty() {
            return Err(study.invalid("there is no [[experiment]]"));
        }
        Ok(design)
    }

    fn add_experiment(&mut self, setting: &Setting, position: usize) -> Result<(), Error> {
        let Setting { study, changes, .. } = setting;
        let experiment = &study.experiments[position];
        let invalid =
            |problem: String| study.invalid(format!("experiment `{}`: {problem}", experiment.name));
        let repeats = changes.repeats.or(experiment.repeats).unwrap_or(1);
        if repeats == 0 {
            return Err(invalid("`repeats` must be 1 or more".into()));
        }
        let base = match &changes.recipe {
            Some(recipe) => recipe.clone(),
            None => study.recipe(experiment.recipe.as_ref().unwrap_or(&study.recipe))?,
        };
        let mut tasks: Vec<_> = experiment.tasks.iter().map(Some).collect();
        tasks.resize(tasks.len().max(1), None);
        for task in tasks {
            for swept in combinations(&experiment.sweep).map_err(invalid)? {
                let values = swept.iter().map(|(_, value)| shown(value));
                let label = task.cloned().into_iter().chain(values).collect::<Vec<_>>().join(", ");
                let label = if label.is_empty() { base.name.clone() } else { label };
                let name = folder_name(&label);
                if self
                    .variants
                    .iter()
                    .any(|other| other.experiment == position && other.name == name)
                {
                    return Err(invalid(format!("two variants would both be called `{name}`")));
                }
                let (recipe, split_by) =
                    settle(setting, experiment, &base, task, &swept).map_err(invalid)?;
                let earlier = self.earlier_runs(study, experiment, task).map_err(invalid)?;
                let mut runs = Vec::new();
                for repeat in 0..repeats {
                    let from = (!earlier.is_empty()).then(|| earlier[repeat % earlier.len()]);
                    let mut recipe = recipe.clone();
                    recipe.seed += repeat as u64;
                    recipe.validation_seed += repeat as u64;
                    recipe.check().map_err(|error| invalid(error.to_string()))?;
                    if let Some(from) = from {
                        recipe.weights =
                            Start::Local(setting.out.join(&self.runs[from].name)).into();
                    }
                    let name = format!("runs/{}/{name}/{}", experiment.name, repeat + 1);
                    runs.push(self.add_run(Run { name, recipe, split_by, from }));
                    if self.runs.len() > MOST_RUNS {
                        return Err(invalid(format!("a study may have at most {MOST_RUNS} runs")));
                    }
                }
                self.variants.push(Variant { experiment: position, name, label, runs });
            }
        }
        Ok(())
    }

    fn add_run(&mut self, run: Run) -> usize {
        let same = self
            .runs
            .iter()
            .position(|other| (&other.recipe, other.split_by) == (&run.recipe, run.split_by));
        same.unwrap_or_else(|| {
            self.runs.push(run);
            self.runs.len() - 1
        })
    }

    /// The runs that a task's repeats start from, in turn.
    fn earlier_runs(
        &self,
        study: &Study,
        experiment: &Experiment,
        task: Option<&String>,
    ) -> Result<Vec<usize>, String> {
        let wanted = match &experiment.from {
            None => return Ok(Vec::new()),
            Some(From::Same(wanted)) => wanted,
            Some(From::ByTask(by_task)) => task
                .and_then(|task| by_task.get(task))
                .ok_or("`from` must name each of its tasks")?,
        };
        let full_name = |variant: &Variant| {
            format!("{}/{}", study.experiments[variant.experiment].name, variant.name)
        };
        match self.variants.iter().find(|variant| full_name(variant) == *wanted) {
            Some(variant) => Ok(variant.runs.clone()),
            None => {
                let known: Vec<_> = self.variants.iter().map(full_name).collect();
                Err(format!("`{wanted}` is not among the earlier variants ({})", known.join(", ")))
            }
        }
    }

    /// For each run, whether the experiments in `only` need it. All are needed if that is empty.
    pub fn needed(&self, study: &Study, only: &[String]) -> Vec<bool> {
        let mut needed = vec![only.is_empty(); self.runs.len()];
        for variant in &self.variants {
            if only.contains(&study.experiments[variant.experiment].name) {
                let chain =
                    |&run: &usize| std::iter::successors(Some(run), |&run| self.runs[run].from);
                variant.runs.iter().flat_map(chain).for_each(|run| needed[run] = true);
            }
        }
        needed
    }
}

/// A variant's recipe. Later keys override earlier ones: the study's, the experiment's, the
/// task's, the user's and the sweep's.
fn settle(
    Setting { study, changes, dataset, .. }: &Setting,
    experiment: &Experiment,
    base: &Recipe,
    task: Option<&String>,
    swept: &[(String, Value)],
) -> Result<(Recipe, SplitBy), String> {
    let of_task = task
        .map(|task| study.tasks.get(task).ok_or(format!("there is no [task.{task}]")))
        .transpose()?;
    let mut written =
        [&study.set, &experiment.set].into_iter().chain(of_task).fold(Table::new(), layers::merged);

    let swept = swept.iter().map(|(key, value)| layers::nested(key, value.clone()));
    let swept = swept.fold(Table::new(), |all, layer| layers::merged(all, &layer));
    written = layers::merged(written, &swept);
    let typed = layers::from_settings(&changes.settings)?;
    let swept = layers::flattened(&swept);
    let typed = (layers::flattened(&typed).into_iter())
        .filter(|(key, _)| !swept.contains_key(key))
        .fold(Table::new(), |all, (key, value)| {
            layers::merged(all, &layers::nested(&key, value.clone()))
        });

    let mut extras = Extras::default();
    let mut recipe = base.clone();
    for (mut layer, folder) in [(written, study.folder.as_path()), (typed, Path::new(""))] {
        if let Some(value) = layer.remove("split_by") {
            extras.split_by =
                value.try_into().map_err(|_| "`split_by` is patient or photograph")?;
        }
        if let Some(value) = layer.remove("phrases") {
            extras.phrases = value.try_into().map_err(|_| "`phrases` takes a list of texts")?;
        }
        recipe = layers::apply(&recipe, layer, folder)?;
    }
    if recipe.source_labels.is_empty() && speaks(dataset, &extras.phrases) {
        recipe.source_labels = extras.phrases;
    }
    Ok((recipe, extras.split_by))
}

/// Whether every source labels its photographs in these words.
fn speaks(dataset: &Dataset, phrases: &[String]) -> bool {
    let mut labels = BTreeMap::<&str, HashSet<&str>>::new();
    for record in &dataset.records {
        labels.entry(&record.source).or_default().insert(&record.source_label);
    }
    let has = |labels: &HashSet<&str>, phrase: &String| {
        labels.iter().any(|label| key(label) == key(phrase))
    };
    labels.values().all(|labels| phrases.iter().all(|phrase| has(labels, phrase)))
}

/// Every way to take one value for each dotted key of a sweep.
fn combinations(sweep: &Table) -> Result<Vec<Vec<(String, Value)>>, String> {
    let mut all = vec![Vec::new()];
    for (key, values) in layers::flattened(sweep) {
        let values = values.as_array().filter(|values| !values.is_empty());
        let values = values.ok_or(format!("`sweep.{key}` takes a list of values"))?;
        if all.len() * values.len() > MOST_RUNS {
            return Err(format!("a study may have at most {MOST_RUNS} runs"));
        }
        let key = &key;
        all = (all.iter())
            .flat_map(|before| {
                values
                    .iter()
                    .map(move |value| [&before[..], &[(key.clone(), value.clone())]].concat())
            })
            .collect();
    }
    Ok(all)
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn folder_name(label: &str) -> String {
    let label = label.to_lowercase();
    let words = label.split(|each: char| !each.is_alphanumeric() && !"._".contains(each));
    let words: Vec<_> =
        words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "run".into() } else { words.join("-") }
}
