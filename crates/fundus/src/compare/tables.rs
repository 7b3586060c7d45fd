//! A comparison's tables.

use fundus_stats::{Difference, Disagreement, Summary, macro_mean, share};

use super::analysis::{confusion, right};
use super::panel::{Answer, Panel};
use super::{Analysis, Comparison, Contrast, Measures};
use crate::report::{Cell, Style, Table};

const SIDES: [&str; 3] = ["Model", "Readers", "p (Welch)"];
const SAMPLED: [&str; 2] = ["Difference (95% interval)", "p (Obuchowski-Rockette)"];

fn p_value(test: Option<Difference>) -> Cell {
    Cell::number(test.map(|test| test.p), Style::PValue)
}

/// The cells under [`SIDES`].
fn sides(contrast: &Contrast, style: Style) -> [Cell; 3] {
    [
        Cell::mean_sd(contrast.model, style),
        Cell::mean_sd(contrast.readers, style),
        p_value(contrast.welch),
    ]
}

/// The cells under [`SIDES`] and [`SAMPLED`].
fn both_tests(contrast: &Contrast, style: Style) -> impl Iterator<Item = Cell> + use<> {
    let test = contrast.obuchowski_rockette;
    sides(contrast, style)
        .into_iter()
        .chain([Cell::interval(test.map(|it| it.estimate), style), p_value(test)])
}

fn named(name: &str, cells: impl IntoIterator<Item = Cell>) -> impl Iterator<Item = Cell> {
    [Cell::from(name)].into_iter().chain(cells)
}

impl Measures {
    /// The paper's four.
    pub(super) fn counted(&self) -> [(&'static str, &Contrast); 4] {
        [
            ("F1", &self.f1),
            ("PPV", &self.ppv),
            ("Sensitivity", &self.sensitivity),
            ("Specificity", &self.specificity),
        ]
    }
}

impl Analysis {
    /// Accuracy and the macro means.
    pub(super) fn overall(&self) -> impl Iterator<Item = (&'static str, &Contrast)> {
        [("Accuracy", &self.accuracy)].into_iter().chain(self.macro_mean.counted())
    }

    pub(super) fn overall_table(&self, name: &str) -> Table {
        let caption =
            format!("On {} photographs: mean (SD) over runs and over readers", self.photographs);
        Table::new(name, &caption, ["Figure"].into_iter().chain(SIDES))
            .with_rows(self.overall().map(|(name, contrast)| named(name, sides(contrast, Style::Percent))))
            .with_note("All but accuracy are means over the classes. Welch's test needs two runs and two readers.")
    }

    pub(super) fn class_table(&self) -> Table {
        let mut table = Table::new("classes", "By class: mean (SD)", ["Class", "Figure"].into_iter().chain(SIDES))
            .with_note("A run or reader for whom a figure is undefined is left out of its mean. No p-value is corrected for the number of tests.");
        for (class, measures) in &self.classes.0 {
            for (name, contrast) in measures.counted() {
                table.push(named(class, named(name, sides(contrast, Style::Percent))));
            }
        }
        table
    }

    pub(super) fn sampled_table(&self) -> Table {
        let columns = ["Figure"].into_iter().chain(SIDES).chain(SAMPLED);
        let mut table = Table::new("significance", "With the patients taken as a sample", columns).with_note(
            "Welch's test treats these photographs as the only ones; Obuchowski and Rockette's allows \
             for other patients too. A reader's ROC curve has at most three points, which understates \
             its area beside a run's, so the answers alone are compared as well.",
        );
        table.push(named("Accuracy", both_tests(&self.accuracy, Style::Percent)));
        let mean = &self.macro_mean;
        let areas =
            [("Macro AUROC", &mean.auroc), ("Macro AUROC, answers alone", &mean.auroc_of_answers)];
        let areas = areas.map(|(name, contrast)| (name.to_owned(), contrast)).into_iter();
        // With two classes, each one's area is the mean.
        let classes = self.classes.0.iter().filter(|_| self.classes.0.len() > 2);
        for (name, contrast) in
            areas.chain(classes.map(|(class, it)| (format!("AUROC, {class}"), &it.auroc)))
        {
            table.push(named(&name, both_tests(contrast, Style::Decimals(3))));
        }
        table
    }

    /// The paper's Table 3.
    pub(super) fn reliability_table(&self) -> Table {
        let rows = [
            ("Confident and right", &self.confident_right),
            ("Not confident and wrong", &self.unsure_wrong),
            ("Agreement (their sum)", &self.agreement),
            ("Not confident but right", &self.unsure_right),
            ("Confident but wrong", &self.confident_wrong),
        ];
        Table::new(
            "reliability",
            "Confidence against correctness: mean (SD)",
            ["Answers"].into_iter().chain(SIDES),
        )
        .with_rows(rows.map(|(name, contrast)| named(name, sides(contrast, Style::Percent))))
        .with_note(&format!(
            "Share of a run's votes that were tied: {}.",
            Cell::mean_sd(self.tied, Style::Percent)
        ))
    }
}

/// The paper's Tables 2 and 4: where each class's photographs went, of the answers that `counts`.
pub(super) fn confusion_table(
    panel: &Panel,
    name: &str,
    caption: &str,
    counts: fn(&Answer) -> bool,
) -> Table {
    let names = panel.classes.names();
    let answered = names.iter().map(|name| format!("Answered {name}"));
    let mut table = Table::new(
        name,
        caption,
        ["Who".to_owned(), "Reference".to_owned()].into_iter().chain(answered),
    );
    for (side, raters) in panel.sides() {
        let matrices: Vec<_> = raters.iter().map(|rater| confusion(panel, rater, counts)).collect();
        for (actual, class) in names.iter().enumerate() {
            let cell = |answer: usize| {
                let shares = matrices
                    .iter()
                    .filter_map(|it| share(it.row(actual)[answer], it.row(actual).iter().sum()));
                Cell::mean_sd(Summary::of(shares), Style::Percent)
            };
            table.push(named(side, named(class, (0..names.len()).map(cell))));
        }
    }
    table
}

impl Comparison {
    /// Who was compared on what, as a sentence.
    pub fn lead(&self) -> String {
        let count = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        format!(
            "{} against {}, on the same {} of {}. The classes are {}.",
            count(self.common.runs.len(), "run"),
            count(self.common.readers.len(), "reader"),
            count(self.main.photographs, "photograph"),
            count(self.main.patients, "patient"),
            self.common.classes.names().join(", ")
        )
    }

    /// The few tables that a terminal shows.
    pub fn summary(&self) -> Vec<Table> {
        vec![
            self.flow_table(),
            self.rater_table(),
            self.main.overall_table("overall"),
            self.main.sampled_table(),
        ]
    }

    pub(super) fn flow_table(&self) -> Table {
        self.flow.table(&[
            ("Photographs compared", self.main.photographs),
            ("Patients", self.main.patients),
        ])
    }

    pub(super) fn rater_table(&self) -> Table {
        let (panel, asked) = (&self.shown, self.shown.photographs.len());
        let columns = [
            "Who",
            "Name",
            "Answered",
            "Skipped",
            "Right",
            "Accuracy",
            "Cohen's kappa",
            "Confident",
        ];
        let [runs, readers] =
            self.main.fleiss_kappa.map(|kappa| Cell::number(kappa, Style::Decimals(3)));
        let caption = format!("Each run and reader, on all {asked} photographs shown");
        let mut table = Table::new("raters", &caption, columns).with_note(&format!(
            "A run skips what it finds ungradable. Fleiss' kappa on the photographs compared is \
             {readers} among the readers and {runs} among the runs."
        ));
        for (who, (_, raters)) in ["Run", "Reader"].into_iter().zip(panel.sides()) {
            for rater in raters {
                let confusion = confusion(panel, rater, |_| true);
                let confident = macro_mean(
                    rater.answers.iter().flatten().map(|it| it.confident.map(f64::from)),
                );
                let counts = [rater.answered(), asked - rater.answered(), right(panel, rater)]
                    .map(Cell::from);
                let figures = [
                    Cell::number(confusion.accuracy(), Style::Percent),
                    Cell::number(confusion.kappa(Disagreement::Equal), Style::Decimals(3)),
                    Cell::number(confident, Style::Percent),
                ];
                table.push(named(who, named(&rater.name, counts.into_iter().chain(figures))));
            }
        }
        table
    }

    /// Accuracy under each way of choosing photographs.
    pub(super) fn robustness_table(&self) -> Table {
        let (main, every, undisputed) = (&self.main, &self.every_answer, &self.undisputed);
        let mut rows = vec![
            ("Answered by everyone", main, &main.accuracy),
            ("Without the disputed", undisputed, &undisputed.accuracy),
        ];
        if every.photographs > main.photographs {
            rows.push(("All, each scored on what they answered", every, &every.accuracy));
            rows.push(("All, with a skip counted as wrong", every, &every.accuracy_of_all));
        }
        let columns = ["Photographs", "Count"].into_iter().chain(SIDES).chain(SAMPLED);
        Table::new("robustness", "Accuracy on other choices of photographs", columns).with_rows(
            rows.into_iter().map(|(name, analysis, accuracy)| {
                named(
                    name,
                    [analysis.photographs.into()]
                        .into_iter()
                        .chain(both_tests(accuracy, Style::Percent)),
                )
            }),
        )
    }
}
