//! An evaluation's curves, matrices and pictures.

use std::collections::HashSet;

use fundus_stats::{Confusion, Forecasts, Ranking, Scored};

use super::metrics::scores;
use super::unit::Unit;
use super::{ClassMetrics, Evaluation, Item, describe};
use crate::classes::Task;
use crate::report::{Axis, Figure, Picture, ReportError, Series};
use crate::results::words;

/// The most pictures in a gallery.
const PICTURES: usize = 12;
/// A bin of fewer photographs says too little to be drawn.
const LEAST_BIN: usize = 5;

/// A confusion matrix, with the name of its files and its caption.
pub(super) struct Matrix {
    pub name: &'static str,
    pub caption: &'static str,
    pub confusion: Confusion,
}

impl Evaluation {
    /// ROC curves, precision-recall curves and the reliability diagram, given probabilities.
    pub(super) fn curves(&self) -> Result<Vec<Figure>, ReportError> {
        let (mut roc, mut precision, mut reliability) = (Vec::new(), Vec::new(), Vec::new());
        for (class, (name, figures)) in self.metrics.classes.0.iter().enumerate() {
            let ClassMetrics { auroc: Some(auroc), average_precision: Some(average), .. } = figures
            else {
                continue;
            };
            let cases: Vec<Scored> = scores(self.units.iter().map(|unit| (0, unit)), class);
            let ranking = Ranking::new(cases.iter().copied());
            roc.push(Series { name: format!("{name} {:.3}", auroc.value), points: ranking.roc() });
            let points = ranking.precision_recall();
            precision.push(Series { name: format!("{name} {:.3}", average.value), points });
            let bins =
                Forecasts::new(cases).bins().into_iter().filter(|bin| bin.cases >= LEAST_BIN);
            let points = bins.map(|bin| (bin.probability, bin.observed)).collect();
            reliability.push(Series { name: name.clone(), points });
        }
        if roc.is_empty() {
            return Ok(Vec::new());
        }
        let unit = |title| Axis::fixed(title, 0.0..1.0);
        let diagram = format!(
            "Reliability diagram: a calibrated model lies on the diagonal. Bins of under \
             {LEAST_BIN} photographs are not drawn."
        );
        let about_precision = "Precision-recall curves, with average precision.";
        Ok(vec![
            Figure::against_diagonal(
                "roc",
                "ROC curves, with AUROC.",
                ["1 − specificity", "Sensitivity"],
                &roc,
            )?,
            Figure::lines(
                "precision-recall",
                about_precision,
                unit("Sensitivity"),
                unit("PPV"),
                &precision,
            )?,
            Figure::against_diagonal(
                "calibration",
                &diagram,
                ["Probability given", "Share with the class"],
                &reliability,
            )?,
        ])
    }

    /// The votes, and the confident ones alone.
    pub(super) fn matrices(&self) -> Vec<Matrix> {
        if self.cohort.classes.task() != Task::Exclusive {
            return Vec::new();
        }
        let votes = || self.units.iter().filter_map(|unit| unit.vote);
        let count = self.cohort.classes.len();
        let all = Confusion::of(count, votes().map(|vote| (vote.actual, vote.answer)));
        let confident = votes().filter(|vote| vote.confident == Some(true));
        let confident = Confusion::of(count, confident.map(|vote| (vote.actual, vote.answer)));
        let mut matrices =
            vec![Matrix { name: "confusion", caption: "Confusion matrix.", confusion: all }];
        matrices.extend(self.metrics.reliability.as_ref().map(|_| Matrix {
            name: "confusion-confident",
            caption: "Confusion matrix of the confident answers only.",
            confusion: confident,
        }));
        matrices
    }

    /// The diseases that were missed, or found where there is none, with the most conviction.
    /// Classes take turns, so that a common one does not fill the gallery.
    pub(super) fn mistakes(&self, kind: Mistake) -> Vec<Picture> {
        let classes = &self.cohort.classes;
        let mut turns = Vec::new();
        for (class, name) in
            classes.names().into_iter().enumerate().filter(|it| it.1 != words::NORMAL)
        {
            let mistaken = |(position, unit): (usize, &Unit)| {
                let finding = unit.findings.as_ref()?[class];
                let is_missed = kind == Mistake::Missed;
                let is_wrong = finding.actual == Some(is_missed) && finding.found != is_missed;
                is_wrong.then_some((position, finding.probability))
            };
            let mut worst: Vec<_> = self.units.iter().enumerate().filter_map(mistaken).collect();
            let sign = if kind == Mistake::Missed { 1.0 } else { -1.0 };
            let doubt = |probability: Option<f64>| sign * probability.unwrap_or_default();
            worst.sort_by(|first, second| doubt(first.1).total_cmp(&doubt(second.1)));
            turns.extend(
                worst
                    .into_iter()
                    .take(PICTURES)
                    .enumerate()
                    .map(|(turn, it)| (turn, name.clone(), it)),
            );
        }
        turns.sort_by_key(|(turn, ..)| *turn);
        let mut shown = HashSet::new();
        turns.retain(|(.., (position, _))| shown.insert(*position));

        let picture =
            |(_, class, (position, probability)): (usize, String, (usize, Option<f64>))| {
                let Item { record, row, .. } = &self.cohort.items[position];
                let answer = if row.diseases().is_empty() {
                    words::NORMAL.to_owned()
                } else {
                    row.diseases().join(", ")
                };
                let mut lines = vec![
                    format!("Reference: {}", describe(record, classes)),
                    format!("Answer: {answer}"),
                ];
                lines.extend(
                    probability.map(|it| format!("Chance of {class}: {}", words::percent(it))),
                );
                Picture::of_file(&record.path, lines)
            };
        turns.into_iter().take(PICTURES).map(picture).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mistake {
    Missed,
    FalseAlarm,
}
