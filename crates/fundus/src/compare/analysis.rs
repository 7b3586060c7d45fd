//! Each rater's figures, and whether runs and readers differ in them.

use fundus_stats::{
    Confusion, Counts, Difference, Jackknifed, Scored, Summary, fleiss_kappa, macro_mean,
    obuchowski_rockette, share, welch,
};
use serde::Serialize;

use super::panel::{Answer, Panel, Rater};
use crate::evaluate::ByClass;

/// One figure for the runs and for the readers. A rater for whom it is undefined is left out.
#[derive(Clone, Debug, Serialize)]
pub struct Contrast {
    /// Over the runs.
    pub model: Option<Summary>,
    /// Over the readers.
    pub readers: Option<Summary>,
    /// Model less readers, with the photographs taken as fixed.
    pub welch: Option<Difference>,
    /// Model less readers, with the patients taken as a sample. Only for accuracy and AUROC.
    pub obuchowski_rockette: Option<Difference>,
    /// Each run's figure, and each reader's.
    pub values: [Vec<f64>; 2],
}

impl Contrast {
    fn of(panel: &Panel, figure: impl Fn(&Rater) -> Option<f64>) -> Self {
        let values =
            panel.sides().map(|(_, raters)| Vec::from_iter(raters.iter().filter_map(&figure)));
        let [model, readers] = [0, 1].map(|side| Summary::of(values[side].iter().copied()));
        Self {
            model,
            readers,
            welch: welch(&values[0], &values[1]),
            obuchowski_rockette: None,
            values,
        }
    }

    /// The same with the second test, if every rater's figure can be jackknifed.
    fn jackknifed(self, panel: &Panel, figure: impl Fn(&Rater) -> Option<Jackknifed>) -> Self {
        let [runs, readers] =
            panel.sides().map(|(_, it)| it.iter().map(&figure).collect::<Option<Vec<_>>>());
        let test =
            runs.zip(readers).and_then(|(runs, readers)| obuchowski_rockette(&runs, &readers));
        Self { obuchowski_rockette: test, ..self }
    }
}

/// The figures of one class against the rest, or their means over classes.
#[derive(Clone, Debug, Serialize)]
pub struct Measures {
    /// The harmonic mean of PPV and sensitivity.
    pub f1: Contrast,
    /// The share of answers that are true.
    pub ppv: Contrast,
    /// The share of cases that are found.
    pub sensitivity: Contrast,
    /// The share of the others that are let pass.
    pub specificity: Contrast,
    /// From a run's probabilities, and from a reader's answers and confidence.
    pub auroc: Contrast,
    /// From the answers alone, for both sides: the mean of sensitivity and specificity.
    pub auroc_of_answers: Contrast,
}

/// Runs against readers on one set of photographs.
#[derive(Clone, Debug, Serialize)]
pub struct Analysis {
    /// How many photographs.
    pub photographs: usize,
    /// How many patients.
    pub patients: usize,
    /// The share of answers that are right.
    pub accuracy: Contrast,
    /// The same, with a photograph that got no answer counted as wrong.
    pub accuracy_of_all: Contrast,
    /// The means over classes.
    #[serde(rename = "macro")]
    pub macro_mean: Measures,
    /// Each class against the rest.
    pub classes: ByClass<Measures>,
    /// The share of answers that are confident and right, or neither.
    pub agreement: Contrast,
    /// Confident and right.
    pub confident_right: Contrast,
    /// Confident but wrong.
    pub confident_wrong: Contrast,
    /// Right but not confident.
    pub unsure_right: Contrast,
    /// Wrong and not confident.
    pub unsure_wrong: Contrast,
    /// The share of a run's votes that no class won outright.
    pub tied: Option<Summary>,
    /// Fleiss' kappa among the runs, and among the readers.
    pub fleiss_kappa: [Option<f64>; 2],
}

/// A rater's answers against the reference, of those that `counts`.
pub(super) fn confusion(panel: &Panel, rater: &Rater, counts: fn(&Answer) -> bool) -> Confusion {
    let answers = panel.answers(rater).filter(|(_, answer)| counts(answer));
    Confusion::of(
        panel.classes.len(),
        answers.map(|(photograph, answer)| (photograph.actual, answer.class)),
    )
}

pub(super) fn right(panel: &Panel, rater: &Rater) -> usize {
    panel.answers(rater).filter(|(photograph, answer)| photograph.actual == answer.class).count()
}

/// How strongly an answer speaks for a class.
type Rating = fn(&Answer, usize) -> f64;

fn by_answer(answer: &Answer, class: usize) -> f64 {
    f64::from(answer.class == class)
}

/// A probability or, failing that, one of four steps from a confident no to a confident yes.
fn by_conviction(answer: &Answer, class: usize) -> f64 {
    let step = if answer.confident == Some(false) { 0.25 } else { 0.5 };
    let rating = if answer.class == class { 0.5 + step } else { 0.5 - step };
    answer.probabilities.as_ref().map_or(rating, |probabilities| probabilities[class])
}

/// One class's measures or, for `None`, their means.
fn measures(panel: &Panel, class: Option<usize>) -> Measures {
    let classes = class.map_or(0..panel.classes.len(), |class| class..class + 1);
    let counted = |figure: fn(&Counts) -> Option<f64>| {
        Contrast::of(panel, |rater| {
            let confusion = confusion(panel, rater, |_| true);
            macro_mean(classes.clone().map(|class| figure(&confusion.class(class))))
        })
    };
    let ranked = |rating: Rating| {
        let cases = |rater: &Rater, class| {
            Vec::from_iter(panel.answers(rater).map(|(photograph, answer)| Scored {
                patient: photograph.patient,
                score: rating(answer, class),
                positive: photograph.actual == class,
            }))
        };
        let auroc = |rater: &Rater, class| {
            fundus_stats::auroc(cases(rater, class).iter().map(|it| (it.score, it.positive)))
        };
        let contrast = Contrast::of(panel, |rater| {
            macro_mean(classes.clone().map(|class| auroc(rater, class)))
        });
        contrast.jackknifed(panel, |rater| {
            let defined = classes.clone().filter(|&class| auroc(rater, class).is_some());
            let each =
                defined.map(|class| Jackknifed::auroc(panel.patients(), &cases(rater, class)));
            Jackknifed::mean(&each.collect::<Option<Vec<_>>>()?)
        })
    };
    Measures {
        f1: counted(Counts::f1),
        ppv: counted(Counts::ppv),
        sensitivity: counted(Counts::sensitivity),
        specificity: counted(Counts::specificity),
        auroc: ranked(by_conviction),
        auroc_of_answers: ranked(by_answer),
    }
}

impl Analysis {
    pub(super) fn of(panel: &Panel) -> Self {
        let (photographs, patients) = (panel.photographs.len(), panel.patients());
        let accuracy =
            Contrast::of(panel, |rater| share(right(panel, rater) as u64, rater.answered() as u64));
        let accuracy = accuracy.jackknifed(panel, |rater| {
            Jackknifed::accuracy(
                patients,
                panel.answers(rater).map(|(it, answer)| (it.patient, it.actual == answer.class)),
            )
        });
        let of_all =
            Contrast::of(panel, |rater| share(right(panel, rater) as u64, photographs as u64));
        let accuracy_of_all = of_all.jackknifed(panel, |rater| {
            let answers = panel.photographs.iter().zip(&rater.answers);
            let answers = answers.map(|(it, answer)| {
                (it.patient, answer.as_ref().is_some_and(|own| own.class == it.actual))
            });
            Jackknifed::accuracy(patients, answers)
        });
        // The share for which (confident, right) holds, of the answers that say how confident they are.
        let reliability = |holds: fn(bool, bool) -> bool| {
            Contrast::of(panel, |rater| {
                let each = panel.answers(rater);
                macro_mean(each.map(|(it, answer)| {
                    Some(holds(answer.confident?, it.actual == answer.class).into())
                }))
            })
        };
        let ties = |run: &Rater| {
            macro_mean(run.answers.iter().flatten().map(|it| Some(f64::from(!it.majority?))))
        };
        let each = (0..panel.classes.len()).map(|class| measures(panel, Some(class)));
        Self {
            photographs,
            patients,
            accuracy,
            accuracy_of_all,
            macro_mean: measures(panel, None),
            classes: ByClass(panel.classes.names().into_iter().zip(each).collect()),
            agreement: reliability(|confident, right| confident == right),
            confident_right: reliability(|confident, right| confident && right),
            confident_wrong: reliability(|confident, right| confident && !right),
            unsure_right: reliability(|confident, right| !confident && right),
            unsure_wrong: reliability(|confident, right| !confident && !right),
            tied: Summary::of(panel.runs.iter().filter_map(ties)),
            fleiss_kappa: panel.sides().map(|(_, raters)| {
                fleiss_kappa(&Vec::from_iter((0..photographs).map(|it| panel.votes(raters, it))))
            }),
        }
    }
}
