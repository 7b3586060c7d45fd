//! An evaluation's files.

use fundus_stats::RESAMPLES;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::figures::Mistake;
use super::tables::{confusion_table, decimal, percent};
use super::{ByClass, Evaluation, Metrics, PREDICTIONS_FILE};
use crate::classes::{NormalRule, Task};
use crate::report::{self, Cell, Contents, Figure, Folder, ReportError};
use crate::results::{self, Columns, Format, Row, Status, words};

/// How many unanswered photographs the page lists. The CSV file has them all.
const LISTED: usize = 25;

fn refer(metrics: &Metrics) -> impl Serialize {
    ByClass(metrics.refer.0.iter().map(|(name, group)| (name.clone(), group.referred)).collect())
}

/// `metrics.json`.
fn summary(evaluation: &Evaluation) -> Value {
    let Evaluation { cohort, metrics, by_patient, subgroups, seed, .. } = evaluation;
    let mut by = Map::new();
    for group in subgroups {
        let column = by.entry(&group.column).or_insert(json!({}));
        column[&group.value] = json!(group.metrics);
        column[&group.value]["refer"] = json!({ "by_photograph": refer(&group.metrics) });
    }
    let mut summary = json!(metrics);
    summary["counts"] = json!({
        "rows": cohort.flow.rows,
        "left_out": cohort.flow.left_out,
        "photographs": metrics.total,
        "scored": metrics.scored,
        "ungradable": cohort.count(Status::Ungradable),
        "error": cohort.count(Status::Error),
        "patients": by_patient.total,
    });
    summary["refer"] = json!({ "by_photograph": refer(metrics), "by_patient": refer(by_patient) });
    summary["by_patient"] = json!(by_patient);
    summary["by"] = by.into();
    summary["task"] = json!(cohort.classes.task());
    summary["bootstrap"] = json!({ "resamples": RESAMPLES, "seed": seed });
    summary
}

/// The figures at the head of the page.
fn tiles(Evaluation { cohort, metrics, .. }: &Evaluation) -> Vec<(&'static str, Cell)> {
    let mean = &metrics.macro_mean;
    let normal = metrics.refer.get(words::NORMAL).and_then(|normal| normal.referred);
    let mut tiles = match cohort.classes.task() {
        Task::Exclusive => {
            vec![
                ("Accuracy", percent(metrics.accuracy)),
                ("Balanced accuracy", percent(metrics.balanced_accuracy)),
            ]
        }
        Task::Independent => {
            vec![
                ("Macro sensitivity", percent(mean.sensitivity)),
                ("Macro specificity", percent(mean.specificity)),
            ]
        }
    };
    tiles.extend([("Macro AUROC", decimal(mean.auroc)), ("Normal eyes referred", percent(normal))]);
    tiles.insert(0, ("Photographs scored", metrics.scored.into()));
    tiles
}

fn facts(evaluation: &Evaluation) -> Vec<(&'static str, String)> {
    let cohort = &evaluation.cohort;
    let mut facts = cohort.provenance.facts.clone();
    facts.extend(
        cohort
            .sources
            .iter()
            .map(|source| ("Data", source.credit.clone().unwrap_or(source.name.clone()))),
    );
    let normal = match cohort.classes.normal_rule() {
        NormalRule::Stated => "those that their source calls normal",
        NormalRule::NoFinding => "those in which their source found nothing that it looked for",
    };
    facts.push(("Task", cohort.classes.task().to_string()));
    facts.push(("Normal eyes", normal.to_owned()));
    facts.push((
        "Intervals",
        format!(
            "percentiles of {RESAMPLES} draws of patients, seed {}; exact for a share of 0% or 100%",
            evaluation.seed
        ),
    ));
    facts.retain(|(_, fact)| !fact.is_empty());
    facts
}

pub(super) fn write(evaluation: &Evaluation, folder: Folder) -> Result<(), ReportError> {
    let (cohort, provenance) = (&evaluation.cohort, &evaluation.cohort.provenance);
    let names = cohort.classes.names();
    let columns = Columns { classes: names.clone(), task: cohort.classes.task() };
    let [subgroups, subgroups_by_class] = evaluation.subgroup_tables();
    let mut tables = vec![
        evaluation.flow_table(),
        evaluation.vote_table(),
        evaluation.class_table(),
        evaluation.referral_table(),
        evaluation.probability_table(),
        evaluation.reliability_table(),
        evaluation.patient_table(),
        subgroups,
        subgroups_by_class,
    ];
    let mut matrices = Vec::new();
    for matrix in evaluation.matrices() {
        matrices.push(Figure::matrix(matrix.name, matrix.caption, &names, &matrix.confusion)?);
        tables.push(confusion_table(matrix.name, &names, &matrix.confusion));
    }
    let curves = evaluation.curves()?;
    let galleries = [("Diseases missed", Mistake::Missed), ("False alarms", Mistake::FalseAlarm)];
    let context = json!({
        "summary": provenance.summary,
        "looked_for": words::looked_for(&columns),
        "warnings": provenance.warnings,
        "tiles": tiles(evaluation),
        "tables": report::by_name(&tables),
        "unanswered": evaluation.unanswered_table(LISTED),
        "unanswered_count": evaluation.metrics.total - evaluation.metrics.scored,
        "matrices": matrices,
        "curves": curves,
        "galleries": galleries.map(|(title, kind)| (title, evaluation.mistakes(kind))),
        "learning_curves": provenance.learning_curves,
        "facts": facts(evaluation),
        "recipe": provenance.recipe,
    });
    tables.push(evaluation.unanswered_table(usize::MAX));

    let rows: Vec<Row> = cohort.items.iter().map(|item| item.row.clone()).collect();
    folder.write(Contents {
        summary: &summary(evaluation),
        page: report::page("Evaluation", include_str!("report.html"), &context)?,
        tables: &tables,
        figures: matrices.iter().chain(&curves).chain(&provenance.learning_curves).collect(),
        others: vec![(
            PREDICTIONS_FILE.to_owned(),
            results::to_bytes(&rows, Format::Csv, &columns),
        )],
    })?;
    Ok(())
}
