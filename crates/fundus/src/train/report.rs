//! A run's `report.html`.

use fundus_stats::macro_mean;
use serde::Serialize;

use super::scores::class_aurocs;
use super::scoring::Logits;
use super::{Error, Job, learning_curves, read_log};
use crate::dataset::Split;
use crate::model::Case;
use crate::report::{self, Cell, Figure, Style, Table};

const SIDES: [&str; 3] = ["Training", "Validation", "Test"];

#[derive(Serialize)]
struct Context<'a> {
    summary: String,
    notes: &'a [String],
    validation: Option<Table>,
    curves: Vec<Figure>,
    counts: [Table; 2],
    recipe: String,
}

pub(super) fn page(job: &Job, validation: &[Case]) -> Result<String, Error> {
    let context = Context {
        summary: job.plan.summary(),
        notes: &job.plan.notes,
        validation: (!validation.is_empty()).then(|| validation_table(job, validation)),
        curves: learning_curves(&read_log(job.folder.path())?)?,
        counts: [class_counts(job), source_counts(job)],
        recipe: job.recipe.public().to_toml(),
    };
    Ok(report::page("Training report", include_str!("report.html"), &context)?)
}

fn count_row(name: &str, count: impl Fn(Split) -> usize) -> Vec<Cell> {
    [Cell::from(name)].into_iter().chain(Split::ALL.map(|split| count(split).into())).collect()
}

fn class_counts(Job { plan, .. }: &Job) -> Table {
    let classes = plan.classes.iter().enumerate();
    let rows = classes
        .map(|(position, class)| count_row(&class.name, |split| plan.count(split, position, true)));
    let none =
        |split| plan.side(split).filter(|example| !example.truth.contains(&Some(true))).count();
    let has_none = Split::ALL.into_iter().any(|split| none(split) > 0);
    Table::new("classes", "Photographs by class", ["Class"].into_iter().chain(SIDES))
        .with_rows(rows.chain(has_none.then(|| count_row("none of these", none))))
}

fn source_counts(Job { plan, .. }: &Job) -> Table {
    let rows = plan.credits.keys().map(|source| {
        count_row(source, |split| {
            plan.side(split).filter(|example| example.source == *source).count()
        })
    });
    Table::new("sources", "Photographs by source", ["Source"].into_iter().chain(SIDES))
        .with_rows(rows)
}

fn validation_table(Job { recipe, plan, .. }: &Job, cases: &[Case]) -> Table {
    let mean_logits = |case: &Case| {
        let sum = |class: usize| case.logits.iter().map(|member| member[class]).sum::<f32>();
        (0..plan.classes.len()).map(|class| sum(class) / case.logits.len() as f32).collect()
    };
    let mut columns: Vec<(String, Logits)> =
        vec![("Model".into(), cases.iter().map(mean_logits).collect())];
    if recipe.members > 1 {
        columns.extend((0..recipe.members).map(|member| {
            (
                format!("Member {}", member + 1),
                cases.iter().map(|case| case.logits[member].clone()).collect(),
            )
        }));
    }
    let examples: Vec<_> = plan.side(Split::Validation).collect();
    let aurocs: Vec<_> =
        columns.iter().map(|(_, logits)| class_aurocs(&plan.classes, &examples, logits)).collect();
    let row = |name: &str, value: &dyn Fn(&[Option<f64>]) -> Option<f64>| -> Vec<Cell> {
        let values = aurocs.iter().map(|column| Cell::number(value(column), Style::Decimals(3)));
        [Cell::from(name)].into_iter().chain(values).collect()
    };
    let rows = (plan.classes.iter().enumerate())
        .map(|(position, class)| row(&class.name, &|column| column[position]))
        .chain([row("mean", &|column| macro_mean(column.iter().copied()))]);
    let header = ["Class"].into_iter().chain(columns.iter().map(|(name, _)| name.as_str()));
    Table::new("validation", "AUROC on the validation photographs", header)
        .with_rows(rows)
        .with_note("With the weights as the model stores them. The model's score is from its members' mean logits.")
}
