//! An evaluation's tables.

use fundus_stats::{Confusion, Estimate};

use super::{ClassMetrics, Evaluation, Metrics, describe};
use crate::classes::Task;
use crate::report::{Cell, Style, Table};
use crate::results::{Status, words};

const MEAN: &str = "macro mean";
const CLASS_COLUMNS: [&str; 8] =
    ["Class", "With", "Without", "Sensitivity", "Specificity", "PPV", "F1", "AUROC"];

pub(super) fn percent(estimate: Option<Estimate>) -> Cell {
    Cell::interval(estimate, Style::Percent)
}

pub(super) fn decimal(estimate: Option<Estimate>) -> Cell {
    Cell::interval(estimate, Style::Decimals(3))
}

/// Each class, and their mean if there are several.
fn rows(metrics: &Metrics) -> impl Iterator<Item = (&str, &ClassMetrics)> {
    let classes = metrics.classes.0.iter().map(|(name, figures)| (name.as_str(), figures));
    classes.chain((metrics.classes.0.len() > 1).then_some((MEAN, &metrics.macro_mean)))
}

fn class_row((name, figures): (&str, &ClassMetrics)) -> Vec<Cell> {
    let sizes =
        figures.counts.map(|it| [it.positives(), it.negatives()].map(|it| (it as usize).into()));
    let shares = [figures.sensitivity, figures.specificity, figures.ppv, figures.f1].map(percent);
    let sizes = sizes.unwrap_or(["".into(), "".into()]);
    [name.into()].into_iter().chain(sizes).chain(shares).chain([decimal(figures.auroc)]).collect()
}

impl Evaluation {
    /// The few tables that a terminal shows.
    pub fn summary(&self) -> Vec<Table> {
        let tables =
            [self.flow_table(), self.vote_table(), self.class_table(), self.referral_table()];
        tables.into_iter().filter(|table| !table.is_empty()).collect()
    }

    pub(super) fn flow_table(&self) -> Table {
        self.cohort.flow.table(&[
            ("Photographs evaluated", self.metrics.total),
            ("Ungradable, counted as referred", self.cohort.count(Status::Ungradable)),
            ("Unreadable, counted as referred", self.cohort.count(Status::Error)),
            ("Photographs scored", self.metrics.scored),
            ("Patients scored", self.by_patient.scored),
        ])
    }

    pub(super) fn vote_table(&self) -> Table {
        let table = Table::new("overall", "Overall (95% interval)", ["Figure", "Value"]);
        if self.cohort.classes.task() != Task::Exclusive {
            return table;
        }
        let Metrics {
            accuracy,
            balanced_accuracy,
            agreement,
            kappa,
            weighted_kappa,
            scored,
            total,
            ..
        } = self.metrics;
        let of_all =
            accuracy.map(|it| it.value * scored as f64 / total as f64).filter(|_| scored < total);
        let rows = [
            Some(("Accuracy", percent(accuracy))),
            of_all.map(|it| {
                ("Accuracy with no answer counted as wrong", Cell::number(it, Style::Percent))
            }),
            Some(("Balanced accuracy", percent(balanced_accuracy))),
            Some(("Agreement of confidence and correctness", percent(agreement))),
            Some(("Cohen's kappa", decimal(kappa))),
            weighted_kappa.map(|it| ("Quadratic weighted kappa", decimal(Some(it)))),
        ];
        table.with_rows(rows.into_iter().flatten().map(|(name, cell)| [name.into(), cell]))
    }

    pub(super) fn class_table(&self) -> Table {
        Table::new("classes", "By class, by photograph (95% interval)", CLASS_COLUMNS)
            .with_rows(rows(&self.metrics).map(class_row))
            .with_note(
                "A photograph counts for a class only if its source assessed that class. A macro \
                 mean is over the classes for which the figure is defined. No interval is shown \
                 where every draw of patients gives the same value.",
            )
    }

    pub(super) fn patient_table(&self) -> Table {
        Table::new("patients", "By class, by patient (95% interval)", CLASS_COLUMNS)
            .with_rows(rows(&self.by_patient).map(class_row))
            .with_note(
                "A patient has a disease, or is found to, if any scored photograph does, and \
                 has the highest of its probabilities.",
            )
    }

    pub(super) fn probability_table(&self) -> Table {
        let columns =
            ["Class", "Average precision", "Balanced F1", "Brier score", "Calibration error"];
        let row = |(name, it): (&str, &ClassMetrics)| {
            [
                name.into(),
                decimal(it.average_precision),
                percent(it.balanced_f1),
                decimal(it.brier),
                decimal(it.calibration_error),
            ]
        };
        Table::new("probabilities", "Precision and calibration (95% interval)", columns)
            .with_rows(rows(&self.metrics).map(row))
            .with_note(
                "Balanced F1 is F1 as if half the photographs had the class: always finding it \
                 scores 66.7%. Calibration error is over ten equal bins.",
            )
    }

    pub(super) fn referral_table(&self) -> Table {
        let columns =
            ["Reference", "Photographs", "Photographs referred", "Patients", "Patients referred"];
        let mut table = Table::new("referral", "Referred (95% interval)", columns).with_note(
            "Ungradable and unreadable photographs count as referred. A patient is referred if any \
             photograph is, and is normal if all are.",
        );
        for (name, photographs) in &self.metrics.refer.0 {
            let patients =
                self.by_patient.refer.get(name).or(self.by_patient.refer.get(words::NORMAL));
            let groups = [Some(photographs), patients].into_iter().flatten();
            let cells = groups.flat_map(|group| [group.size.into(), percent(group.referred)]);
            table.push([name.as_str().into()].into_iter().chain(cells));
        }
        table
    }

    pub(super) fn reliability_table(&self) -> Table {
        let columns = ["Answer", "Right", "Wrong"];
        let table =
            Table::new("reliability", "Confidence against correctness (95% interval)", columns);
        let Some(it) = &self.metrics.reliability else { return table };
        let tied = Cell::number(it.tied, Style::Percent);
        table.with_note(&format!("Share of votes that were tied: {tied}.")).with_rows([
            ["Confident".into(), percent(it.confident_right), percent(it.confident_wrong)],
            ["Not confident".into(), percent(it.unsure_right), percent(it.unsure_wrong)],
        ])
    }

    /// An overview of the subgroups, and each one's classes. Both are empty if there is but one.
    pub(super) fn subgroup_tables(&self) -> [Table; 2] {
        let is_exclusive = self.cohort.classes.task() == Task::Exclusive;
        let main = if is_exclusive { "Accuracy" } else { "Macro F1" };
        let columns = [
            "Column",
            "Value",
            "Photographs",
            "No answer",
            main,
            "Macro AUROC",
            "Normal eyes referred",
        ];
        let mut overview = Table::new("subgroups", "By subgroup (95% interval)", columns).with_note(
            "Subgroups may hold different classes, and their macro means then differ for that reason.",
        );
        let columns = ["Column", "Value"].into_iter().chain(CLASS_COLUMNS);
        let mut detail =
            Table::new("subgroups-by-class", "By subgroup and class (95% interval)", columns);
        let is_part = |metrics: &Metrics, column: &str| {
            column != "source" || metrics.total < self.metrics.total
        };
        for group in self.subgroups.iter().filter(|group| is_part(&group.metrics, &group.column)) {
            let (metrics, name) =
                (&group.metrics, [group.column.clone(), group.value.clone()].map(Cell::from));
            overview.push(name.clone().into_iter().chain([
                metrics.total.into(),
                (metrics.total - metrics.scored).into(),
                percent(if is_exclusive { metrics.accuracy } else { metrics.macro_mean.f1 }),
                decimal(metrics.macro_mean.auroc),
                percent(metrics.refer.get(words::NORMAL).and_then(|normal| normal.referred)),
            ]));
            for row in
                rows(metrics).filter(|(_, it)| it.counts.is_some_and(|it| it.accuracy().is_some()))
            {
                detail.push(name.clone().into_iter().chain(class_row(row)));
            }
        }
        [overview, detail]
    }

    /// The first `most` of the photographs that got no answer.
    pub(super) fn unanswered_table(&self, most: usize) -> Table {
        let items = self.cohort.items.iter().filter(|item| item.row.status != Status::Ok);
        let rows = items.take(most).map(|item| {
            let status = if item.row.status == Status::Error { "error" } else { "ungradable" };
            let reference = describe(&item.record, &self.cohort.classes);
            let reason = item.row.reason.clone().unwrap_or_default();
            [words::name(&item.row), reference, status.to_owned(), reason].map(Cell::from)
        });
        let columns = ["Photograph", "Reference", "Status", "Reason"];
        Table::new("unanswered", "Photographs without an answer", columns).with_rows(rows)
    }
}

/// A confusion matrix's counts.
pub(super) fn confusion_table(name: &str, classes: &[String], confusion: &Confusion) -> Table {
    let columns = ["Reference"].into_iter().chain(classes.iter().map(String::as_str));
    Table::new(name, "", columns).with_rows(classes.iter().enumerate().map(|(actual, class)| {
        let counts = confusion.row(actual).iter().map(|&count| Cell::from(count as usize));
        [class.as_str().into()].into_iter().chain(counts)
    }))
}
