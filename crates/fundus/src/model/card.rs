//! The model card.

use std::collections::{BTreeMap, BTreeSet};

use fundus_image::Crop;
use fundus_stats::{Estimate, Forecasts, Ranking, Resampled, Scored, Tally, share};
use minijinja::{Environment, context};

use super::arithmetic::Cost;
use super::operating::ENOUGH;
use super::{Case, Draft, Error, Judge, Model, Views, clinical};
use crate::classes::Task;
use crate::report::{Cell, NOTICE, Style, Table};
use crate::results::{Row, words};

/// Below these, the card calls a class weak.
const WEAK_AUROC: f64 = 0.85;
const WEAK_SENSITIVITY: f64 = 0.7;
const FEW_CASES: usize = 30;

/// A held-out case and the model's result for it.
struct Answered<'a> {
    case: &'a Case,
    /// Numbered from 0.
    patient: usize,
    row: Row,
}

/// How well one class is told.
struct Figures {
    positives: usize,
    negatives: usize,
    auroc: Option<Estimate>,
    sensitivity: Option<Estimate>,
    specificity: Option<Estimate>,
    referred: Option<Estimate>,
    calibration_error: Option<Estimate>,
}

pub fn write(
    model: &Model,
    judge: &Judge,
    draft: &Draft,
    cost: Option<Cost>,
) -> Result<String, Error> {
    let (cases, held_out) = if draft.test.is_empty() {
        (
            &draft.validation,
            "validation photographs. They also set the thresholds, which flatters them",
        )
    } else {
        (&draft.test, "test photographs, of patients that decided nothing about the model")
    };
    let mut numbers = BTreeMap::new();
    let mut answered = Vec::new();
    for (case, seed) in cases.iter().zip(0..) {
        let next = numbers.len();
        let patient = *numbers.entry(case.patient).or_insert(next);
        answered.push(Answered { case, patient, row: judge.decide(&case.logits, seed) });
    }

    let names = model.classes().names();
    let all: Vec<&Answered> = answered.iter().collect();
    let figures_of = |cases: &[&Answered]| -> Vec<Figures> {
        names.iter().enumerate().map(|(class, name)| figures(cases, class, name)).collect()
    };
    let section = |source: &str, cases: &[&Answered], figures: &[Figures]| {
        let normal = cases.iter().filter(|it| it.case.normal);
        let referred = rate(normal.map(|it| (it.patient, it.row.refer == Some(true))));
        context! {
            source => escape(source),
            classes => markdown(&results(&names, figures)),
            normal => referred.map(|it| format!("Normal eyes referred: {}.", interval(it))),
        }
    };
    let overall = figures_of(&all);
    let sources: BTreeSet<&str> = cases.iter().map(|case| case.source.as_str()).collect();
    let mut sections = Vec::new();
    if sources.len() > 1 {
        sections.push(section("All sources", &all, &overall));
    }
    for source in sources {
        let own: Vec<_> = answered.iter().filter(|it| it.case.source == source).collect();
        sections.push(section(source, &own, &figures_of(&own)));
    }

    let keys = draft.recipe.as_object().into_iter().flatten();
    let recipe: Vec<String> = keys.map(|(key, value)| format!("    {key}: {value}")).collect();
    let facts = context! {
        id => model.id(),
        notice => NOTICE,
        task => match model.classes().task() {
            Task::Exclusive => "one class, by its members' vote",
            Task::Independent => "any number of findings",
        },
        looked_for => escape(&words::looked_for(&model.columns())),
        members => members(draft),
        preparation => match draft.preparation.crop {
            Crop::Field => "cropped to their round field, with the surround blanked",
            Crop::None => "resized whole",
        },
        classes => markdown(&classes(model)),
        operating_point => operating_point(model, draft),
        arithmetic => Cost::in_words(cost),
        sources => markdown(&data(draft)),
        held_out => format!("{} {held_out}", cases.len()),
        results => sections,
        weaknesses => weaknesses(draft, &overall),
        command => draft.command.as_ref().map(|command| command.replace('\n', "\n    ")),
        recipe => recipe.join("\n"),
    };
    let card = Environment::new().render_str(include_str!("card.md"), facts);
    Ok(card.expect("the template is valid") + "\n")
}

fn figures(cases: &[&Answered], class: usize, name: &str) -> Figures {
    let known: Vec<(&Answered, bool)> =
        cases.iter().filter_map(|&it| Some((it, it.case.has(class)?))).collect();
    let side = |wanted: bool| known.iter().filter(move |it| it.1 == wanted).map(|it| it.0);
    let says = |it: &Answered| it.row.prediction.iter().chain(it.row.diseases()).any(|c| c == name);
    let scored = known.iter().map(|&(it, positive)| Scored {
        patient: it.patient,
        score: it.row.probabilities[class].1,
        positive,
    });
    let (ranking, forecasts) = (Ranking::new(scored.clone()), Forecasts::new(scored));
    let patients = known.iter().map(|it| it.0.patient + 1).max().unwrap_or(0);
    let drawn = Resampled::new(patients, 0, |draw| (ranking.areas(draw), forecasts.errors(draw)));
    Figures {
        positives: side(true).count(),
        negatives: side(false).count(),
        auroc: drawn.estimate(|(areas, _)| areas.auroc),
        sensitivity: rate(side(true).map(|it| (it.patient, says(it)))),
        specificity: rate(side(false).map(|it| (it.patient, !says(it)))),
        referred: rate(side(true).map(|it| (it.patient, it.row.refer == Some(true)))),
        calibration_error: drawn.estimate(|(_, errors)| errors.calibration_error),
    }
}

/// The share of (patient, outcome) pairs whose outcome is true.
fn rate(outcomes: impl Iterator<Item = (usize, bool)> + Clone) -> Option<Estimate> {
    let patients = outcomes.clone().map(|(patient, _)| patient + 1).max()?;
    let tally = Tally::new(2, outcomes.map(|(patient, outcome)| (patient, usize::from(outcome))));
    let drawn = Resampled::new(patients, 0, |draw| tally.count(draw));
    let estimate = drawn.estimate(|counts| share(counts[1], counts[0] + counts[1]))?;
    Some(estimate.exact_at_the_ends(tally.patients(&[0, 1])))
}

fn interval(estimate: Estimate) -> String {
    let table =
        Table::new("", "", [""]).with_rows([[Cell::interval(Some(estimate), Style::Percent)]]);
    table.text_rows().concat().concat()
}

fn results(names: &[String], figures: &[Figures]) -> Table {
    let columns = "Class,With,Without,AUROC,Sensitivity,Specificity,Referred,Calibration error";
    let assessed = names.iter().zip(figures).filter(|(_, it)| it.positives + it.negatives > 0);
    Table::new("", "", columns.split(',')).with_rows(assessed.map(|(name, it)| {
        [
            name.as_str().into(),
            it.positives.into(),
            it.negatives.into(),
            Cell::interval(it.auroc, Style::Decimals(3)),
            Cell::interval(it.sensitivity, Style::Percent),
            Cell::interval(it.specificity, Style::Percent),
            Cell::interval(it.referred, Style::Percent),
            Cell::interval(it.calibration_error, Style::Decimals(3)),
        ]
    }))
}

fn classes(model: &Model) -> Table {
    let point = model.operating_point();
    let (title, limits) = match model.classes().task() {
        Task::Independent => ("A finding from", &point.thresholds),
        Task::Exclusive => ("Possible from", &point.possible_from),
    };
    let nesting = super::Nesting::of(model.classes());
    let names = model.classes().names();
    let rows = model.classes().iter().enumerate().map(|(at, class)| {
        let labels: Vec<&str> = class.labels.iter().map(|label| label.as_str()).collect();
        let refers = nesting.around(at).any(|outer| point.refer_on.contains(&names[outer]));
        [
            class.name.as_str().into(),
            labels.join(", ").into(),
            Cell::number(limits[&class.name], Style::Percent),
            if refers { "yes" } else { "no" }.into(),
        ]
    });
    Table::new("", "", ["Class", "Labels", title, "Refers"]).with_rows(rows)
}

fn operating_point(model: &Model, draft: &Draft) -> String {
    let (point, count) = (model.operating_point(), draft.validation.len());
    let aim = match model.classes().task() {
        Task::Independent => format!(
            "the thresholds were set together, to refer up to {} of gradable normal eyes",
            words::percent(point.normal_referred)
        ),
        Task::Exclusive => format!(
            "`possible` was set to hold the truth {} of the time",
            words::percent(point.coverage)
        ),
    };
    if count == 0 {
        return "There were no validation photographs, so nothing was calibrated or tuned.".into();
    }
    format!("On {count} validation photographs the probabilities were calibrated, and {aim}.")
}

fn members(draft: &Draft) -> String {
    let each =
        draft.members.iter().map(|it| format!("{} at {} px", it.network.architecture, it.size));
    let views = match draft.views {
        Views::Plain => "",
        Views::Mirrored => ", each averaged over a mirror image",
    };
    format!("Its members: {}{views}", each.collect::<Vec<_>>().join(", "))
}

fn data(draft: &Draft) -> Table {
    let rows = draft.sources.iter().map(|source| {
        let credit = source.credit.as_deref().unwrap_or("not stated");
        [
            source.name.as_str().into(),
            source.training.into(),
            source.validation.into(),
            credit.into(),
        ]
    });
    Table::new("", "", ["Source", "Training", "Validation", "Credit and terms"]).with_rows(rows)
}

fn weaknesses(draft: &Draft, figures: &[Figures]) -> Vec<String> {
    let mut all = Vec::new();
    for ((at, class), figures) in draft.classes.iter().enumerate().zip(figures) {
        let positives = || draft.validation.iter().filter(|case| case.has(at) == Some(true));
        let sources: BTreeSet<&str> = positives().map(|case| case.source.as_str()).collect();
        let below = |estimate: Option<Estimate>, limit| estimate.filter(|it| it.value < limit);
        let mut faults = Vec::new();
        if let Some(auroc) = below(figures.auroc, WEAK_AUROC) {
            faults.push(format!("its AUROC is only {:.2}", auroc.value));
        }
        if let Some(found) = below(figures.sensitivity, WEAK_SENSITIVITY) {
            faults.push(format!("{:.0}% of its cases are missed", 100.0 * (1.0 - found.value)));
        }
        match positives().count() {
            0 => faults.push("no validation photograph had it, so it is not calibrated".into()),
            count @ 1..ENOUGH => faults.push(format!("only {count} validation photographs had it")),
            _ if figures.positives < FEW_CASES => {
                faults.push(format!("its results rest on only {} cases", figures.positives));
            }
            _ => {}
        }
        if let ([only], 2..) = (&Vec::from_iter(sources)[..], draft.sources.len())
            && clinical::is_disease(class)
        {
            faults.push(format!("all its validation cases are from {only}"));
        }
        if !faults.is_empty() {
            all.push(escape(&format!("{}: {}.", class.name, faults.join("; "))));
        }
    }
    all
}

fn markdown(table: &Table) -> String {
    let line = |cells: &[String]| {
        format!("| {} |\n", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    };
    let header = table.header();
    let rule = vec!["---".to_owned(); header.len()];
    [header, rule].iter().chain(&table.text_rows()).map(|cells| line(cells)).collect()
}

/// Keeps a user's text from becoming markup, a link or a new cell.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in crate::report::terminal_text(text).chars() {
        match letter {
            '<' => escaped += "&lt;",
            '\\' | '|' | '[' | '*' | '`' | '&' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}
