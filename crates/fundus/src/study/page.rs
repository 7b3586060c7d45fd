//! A study's report.

use fundus_stats::{Estimate, Summary};
use serde::Serialize;
use serde_json::json;

use super::design::Variant;
use super::readers::Compared;
use super::result::Scores;
use super::{Error, Prepared, Standing};
use crate::recipe::Recipe;
use crate::report::{self, Axis, Cell, Contents, Figure, Folder, Series, Style, Table};
use crate::train::{Entry, Period, read_log};

/// A variant with those of its runs that are finished. There is at least one.
struct Measured<'a> {
    variant: &'a Variant,
    runs: Vec<usize>,
    scores: Vec<Scores>,
}

impl Measured<'_> {
    /// One run's figure with its interval, or the mean and deviation of several runs'.
    fn cell(&self, keys: &[&str], style: Style) -> Cell {
        let estimates = self.scores.iter().map(|scores| scores.estimate(keys));
        if self.variant.runs.len() == 1 {
            return Cell::interval(estimates.flatten().next(), style);
        }
        // A mean over the runs that define a figure would hide those that failed worst.
        let all: Option<Vec<Estimate>> = estimates.collect();
        Cell::mean_sd(all.and_then(|all| Summary::of(all.iter().map(|each| each.value))), style)
    }

    /// The classes that get a row. Of two, `normal` only mirrors the other.
    fn classes(&self) -> Vec<&str> {
        let mut classes: Vec<_> = self.scores[0].classes().collect();
        if classes.len() == 2 {
            classes.retain(|class| *class != "normal");
        }
        classes
    }
}

#[derive(Serialize)]
struct Section<'a> {
    title: &'a str,
    about: &'a str,
    tables: Vec<Table>,
    figures: Vec<Figure>,
    not_run: Vec<(&'a str, &'a str)>,
    comparisons: Vec<&'a Compared>,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    evaluation: String,
    changes: String,
}

/// Writes the report, and returns its tables of F1.
pub(super) fn write(
    prepared: &Prepared,
    compared: &[Compared],
    folder: Folder,
) -> Result<Vec<Table>, Error> {
    let Prepared { study, design, standings, .. } = prepared;
    let (mut sections, mut results) = (Vec::new(), Vec::new());
    for (position, experiment) in study.experiments.iter().enumerate() {
        let variants = || design.variants.iter().filter(|variant| variant.experiment == position);
        let title = experiment.title.as_ref().unwrap_or(&experiment.name);
        let measured = measure(prepared, variants())?;
        let mut not_run: Vec<_> = variants()
            .flat_map(|variant| variant.runs.iter().map(move |&run| (variant, &standings[run])))
            .filter_map(|(variant, standing)| match standing {
                Standing::Possible(_) => None,
                Standing::Passed => Some((variant.label.as_str(), "it was not asked for")),
                Standing::Impossible(reason) => Some((variant.label.as_str(), reason.as_str())),
            })
            .collect();
        not_run.dedup();
        let mut tables = vec![
            f1_table(&experiment.name, title, &measured),
            answer_table(&experiment.name, &measured),
            overall_table(&experiment.name, &measured),
        ];
        tables.retain(|table| !table.is_empty());
        let figures = curves(prepared, &experiment.name, &measured)?;
        for Measured { variant, runs, scores } in measured {
            results.extend(runs.iter().zip(scores).map(|(&run, scores)| {
                let run = &design.runs[run].name;
                json!({ "experiment": experiment.name, "variant": variant.name, "run": run, "metrics": scores.into_json() })
            }));
        }
        let comparisons = compared.iter().filter(|each| each.experiment == position).collect();
        sections.push(Section {
            title,
            about: &experiment.about,
            tables,
            figures,
            not_run,
            comparisons,
        });
    }

    let finished = design
        .runs
        .iter()
        .zip(standings)
        .filter(|(_, standing)| matches!(standing, Standing::Possible(_)));
    let finished: Vec<_> = finished.map(|(run, _)| run).collect();
    let first = finished[0].recipe.public();
    let runs: Vec<_> = (finished.iter())
        .map(|run| Listed {
            name: &run.name,
            evaluation: prepared.evaluation(run),
            changes: changes(&first, &run.recipe),
        })
        .collect();
    let context = json!({
        "about": study.about,
        "quality_check": study.quality_check,
        "sections": sections,
        "runs": runs,
        "recipe": first.to_toml(),
    });
    folder.write(Contents {
        summary: &json!({ "title": study.title, "runs": results }),
        page: report::page(&study.title, include_str!("report.html"), &context)?,
        tables: &Vec::from_iter(sections.iter().flat_map(|section| section.tables.clone())),
        figures: sections.iter().flat_map(|section| &section.figures).collect(),
        others: Vec::new(),
    })?;
    Ok(sections.into_iter().filter_map(|section| section.tables.into_iter().next()).collect())
}

fn measure<'a>(
    prepared: &Prepared,
    variants: impl Iterator<Item = &'a Variant>,
) -> Result<Vec<Measured<'a>>, Error> {
    let mut measured = Vec::new();
    for variant in variants {
        let runs = prepared.possible(variant);
        let read = |&run: &usize| {
            Scores::read(&prepared.out.join(prepared.evaluation(&prepared.design.runs[run])))
        };
        let scores: Vec<_> = runs.iter().map(read).collect::<Result<_, _>>()?;
        measured.extend((!runs.is_empty()).then_some(Measured { variant, runs, scores }));
    }
    Ok(measured)
}

fn changes(first: &Recipe, recipe: &Recipe) -> String {
    let changes = first.differences(&recipe.public());
    changes
        .iter()
        .map(|change| format!("{} = {}", change.key, change.after))
        .collect::<Vec<_>>()
        .join("; ")
}

/// A row for each class of each variant.
fn by_class(
    name: String,
    caption: &str,
    columns: &[&str],
    measured: &[Measured],
    cells: impl Fn(&Measured, &str) -> Vec<Cell>,
) -> Table {
    let mut table = Table::new(&name, caption, ["Variant", "Class"].iter().chain(columns).copied());
    for each in measured {
        for class in each.classes() {
            table.push(
                [each.variant.label.as_str().into(), class.into()]
                    .into_iter()
                    .chain(cells(each, class)),
            );
        }
    }
    table
}

fn f1_table(experiment: &str, title: &str, measured: &[Measured]) -> Table {
    let columns = ["With", "Without", "Balanced F1", "F1", "F1 floor", "AUROC"];
    by_class(
        format!("{experiment}-f1"),
        &format!("{title}: F1 and AUROC"),
        &columns,
        measured,
        |each, class| {
            let answers = each.scores[0].answers(class);
            vec![
                (answers.positives() as usize).into(),
                (answers.negatives() as usize).into(),
                each.cell(&["classes", class, "balanced_f1"], Style::Percent),
                each.cell(&["classes", class, "f1"], Style::Percent),
                Cell::number(each.scores[0].f1_floor(class), Style::Percent),
                each.cell(&["classes", class, "auroc"], Style::Decimals(3)),
            ]
        },
    )
}

fn answer_table(experiment: &str, measured: &[Measured]) -> Table {
    let columns = ["Sensitivity", "Specificity", "PPV"];
    by_class(
        format!("{experiment}-answers"),
        "The answers behind F1",
        &columns,
        measured,
        |each, class| {
            columns
                .map(|column| {
                    each.cell(&["classes", class, &column.to_lowercase()], Style::Percent)
                })
                .into()
        },
    )
}

/// A row for each figure, a column for each variant. Where that would only repeat the other
/// tables, it is empty.
fn overall_table(experiment: &str, measured: &[Measured]) -> Table {
    const FIGURES: [(&str, &[&str], Style); 8] = [
        ("Accuracy", &["accuracy"], Style::Percent),
        ("Balanced accuracy", &["balanced_accuracy"], Style::Percent),
        ("Macro F1", &["macro", "f1"], Style::Percent),
        ("Macro PPV", &["macro", "ppv"], Style::Percent),
        ("Macro sensitivity", &["macro", "sensitivity"], Style::Percent),
        ("Macro specificity", &["macro", "specificity"], Style::Percent),
        ("Macro AUROC", &["macro", "auroc"], Style::Decimals(3)),
        ("Confidence agrees with being right", &["agreement"], Style::Percent),
    ];
    let header =
        ["Figure"].into_iter().chain(measured.iter().map(|each| each.variant.label.as_str()));
    let mut table = Table::new(&format!("{experiment}-overall"), "Over all classes", header);
    let unanswered =
        |each: &Measured| each.scores[0].count("photographs") - each.scores[0].count("scored");
    if measured.iter().all(|each| each.classes().len() == 1 && unanswered(each) == 0) {
        return table;
    }
    let mut row = |name: &str, cell: &dyn Fn(&Measured) -> Cell| {
        table.push([name.into()].into_iter().chain(measured.iter().map(cell)))
    };
    row("Runs", &|each| each.runs.len().into());
    row("Photographs scored", &|each| each.scores[0].count("scored").into());
    row("Ungradable or unreadable", &|each| unanswered(each).into());
    for (name, keys, style) in FIGURES {
        row(name, &|each| each.cell(keys, style));
    }
    table
}

/// F1 by step, of each variant's first network.
fn curves(
    prepared: &Prepared,
    experiment: &str,
    measured: &[Measured],
) -> Result<Vec<Figure>, Error> {
    let log =
        |each: &Measured| read_log(&prepared.out.join(&prepared.design.runs[each.runs[0]].name));
    let logs: Vec<_> = measured.iter().map(log).collect::<Result<_, _>>()?;
    type Measure = fn(&Entry) -> Option<f64>;
    let measures: [(&str, &str, Measure); 2] = [
        ("training", "F1 on the training batches", |entry| {
            entry.f1.filter(|_| entry.period == Period::Steps)
        }),
        ("held-out", "Balanced F1 on held-out photographs", |entry| {
            entry.validation.as_ref()?.balanced_f1
        }),
    ];
    let mut figures = Vec::new();
    for (name, caption, measure) in measures {
        let series = measured.iter().zip(&logs).map(|(each, log)| {
            let first = log.iter().filter(|entry| entry.member == 1);
            let points =
                first.filter_map(|entry| Some((entry.step as f64, measure(entry)?))).collect();
            Series { name: each.variant.label.clone(), points }
        });
        let series: Vec<_> = series.filter(|series| !series.points.is_empty()).collect();
        if !series.is_empty() {
            let name = format!("{experiment}-{name}-f1");
            figures.push(Figure::lines(
                &name,
                caption,
                Axis::fitted("Step"),
                Axis::fixed("F1", 0.0..1.0),
                &series,
            )?);
        }
    }
    Ok(figures)
}
