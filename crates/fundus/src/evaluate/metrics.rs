//! Every figure of a set of photographs or patients, with its interval.

use std::collections::HashMap;

use fundus_stats::{
    Areas, Confusion, Counts, Disagreement, Draw, Estimate, ForecastErrors, Forecasts, Ranking,
    Resampled, Scored, Tally, macro_mean, share,
};
use serde::{Serialize, Serializer};

use super::unit::{Unit, Vote};
use crate::classes::{Classes, Task};
use crate::results::words::NORMAL;

/// The classes of an exclusive task that form a scale, in its order.
const DR_GRADES: [&str; 5] = [NORMAL, "dr/mild", "dr/moderate", "dr/severe", "dr/proliferative"];

/// The kinds in a tally of two yes-or-no facts, such as (actual, found).
const NEITHER: usize = 0;
const SECOND: usize = 1;
const FIRST: usize = 2;
const BOTH: usize = 3;

fn two_by_two(cases: impl Iterator<Item = (usize, bool, bool)>) -> Tally {
    let kind = |first, second| FIRST * usize::from(first) + usize::from(second);
    Tally::new(4, cases.map(|(patient, first, second)| (patient, kind(first, second))))
}

/// A value for each name, in order. It serialises as an object.
#[derive(Clone, Debug)]
pub struct ByClass<Value>(pub Vec<(String, Value)>);

impl<Value> ByClass<Value> {
    /// The value under this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }
}

impl<Value: Serialize> Serialize for ByClass<Value> {
    fn serialize<Output: Serializer>(&self, output: Output) -> Result<Output::Ok, Output::Error> {
        output.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// One class against the rest, or the mean over the classes that define each figure.
#[derive(Clone, Debug, Serialize)]
pub struct ClassMetrics {
    /// The harmonic mean of PPV and sensitivity.
    pub f1: Option<Estimate>,
    /// The share of findings that are true.
    pub ppv: Option<Estimate>,
    /// The share of cases that are found.
    pub sensitivity: Option<Estimate>,
    /// The share of the others that are let pass.
    pub specificity: Option<Estimate>,
    /// The area under the ROC curve.
    pub auroc: Option<Estimate>,
    /// The area under the precision-recall curve.
    pub average_precision: Option<Estimate>,
    /// F1 as if half the photographs had the class.
    pub balanced_f1: Option<Estimate>,
    /// The mean squared error of the probability. Only for the whole cohort, by photograph.
    pub brier: Option<Estimate>,
    /// The mean gap between probability and frequency. Likewise.
    pub calibration_error: Option<Estimate>,
    /// The answers; `None` for the mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
}

/// The share of a group that is referred.
#[derive(Clone, Debug)]
pub struct Population {
    /// How many the group has.
    pub size: usize,
    /// The share referred, counting those that got no answer.
    pub referred: Option<Estimate>,
}

/// Confidence against correctness, as shares of the votes.
#[derive(Clone, Debug, Serialize)]
pub struct Reliability {
    /// Confident and right.
    pub confident_right: Option<Estimate>,
    /// Confident but wrong.
    pub confident_wrong: Option<Estimate>,
    /// Right but not confident.
    pub unsure_right: Option<Estimate>,
    /// Wrong and not confident.
    pub unsure_wrong: Option<Estimate>,
    /// The share of votes that no class won outright.
    pub tied: Option<f64>,
}

/// The figures of a set of photographs or patients. `None` is undefined.
#[derive(Clone, Debug, Serialize)]
pub struct Metrics {
    /// The share of votes that are right.
    pub accuracy: Option<Estimate>,
    /// The mean sensitivity of the classes that occur.
    pub balanced_accuracy: Option<Estimate>,
    /// The share of votes that are confident and right, or neither.
    pub agreement: Option<Estimate>,
    /// Cohen's kappa.
    pub kappa: Option<Estimate>,
    /// Kappa with quadratic weights, where the classes are grades of diabetic retinopathy.
    pub weighted_kappa: Option<Estimate>,
    /// The means over classes.
    #[serde(rename = "macro")]
    pub macro_mean: ClassMetrics,
    /// Each class against the rest.
    pub classes: ByClass<ClassMetrics>,
    /// Where every vote says whether it is confident.
    pub reliability: Option<Reliability>,
    /// How many photographs or patients there are.
    pub total: usize,
    /// How many of them have an answer.
    pub scored: usize,
    /// Each disease, `normal`, and `no finding` where that is not the same.
    #[serde(skip)]
    pub refer: ByClass<Population>,
}

/// Whether the probabilities' calibration is measured, which takes as long again as the rest.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Full,
    Brief,
}

/// The cases that have a reference for one class; none unless all of them have a probability.
pub(super) fn scores<'a>(
    units: impl Iterator<Item = (usize, &'a Unit)>,
    class: usize,
) -> Vec<Scored> {
    let findings =
        units.filter_map(|(patient, unit)| Some((patient, unit.findings.as_ref()?[class])));
    let scored = findings.filter_map(|(patient, finding)| {
        let positive = finding.actual?;
        Some(finding.probability.map(|score| Scored { patient, score, positive }))
    });
    scored.collect::<Option<_>>().unwrap_or_default()
}

struct ClassCases {
    answers: Tally,
    ranking: Ranking,
    forecasts: Forecasts,
}

/// The units, arranged once for all draws.
struct Cases {
    classes: Vec<ClassCases>,
    /// By actual × classes + answer.
    votes: Tally,
    /// Right and confident.
    confidence: Tally,
    /// The place of each class among the grades of DR, if all have one.
    grades: Option<Vec<usize>>,
    /// Not referred, and referred.
    groups: Vec<(String, Tally)>,
}

struct ClassDraw {
    counts: Counts,
    areas: Areas,
    errors: ForecastErrors,
}

/// What one draw of patients gives.
struct Drawn {
    classes: Vec<ClassDraw>,
    /// Accuracy, balanced accuracy, kappa and weighted kappa.
    votes: [Option<f64>; 4],
    confidence: Vec<u64>,
    groups: Vec<Vec<u64>>,
}

impl Cases {
    fn new(units: &[(usize, &Unit)], classes: &Classes, depth: Depth) -> Self {
        let class_cases = |class: usize| {
            let scores = scores(units.iter().copied(), class);
            ClassCases {
                answers: two_by_two(units.iter().filter_map(|&(patient, unit)| {
                    let finding = unit.findings.as_ref()?[class];
                    Some((patient, finding.actual?, finding.found))
                })),
                forecasts: Forecasts::new(scores.iter().copied().filter(|_| depth == Depth::Full)),
                ranking: Ranking::new(scores),
            }
        };
        let votes = || units.iter().filter_map(|&(patient, unit)| Some((patient, unit.vote?)));
        let stated = |(patient, vote): (usize, Vote)| {
            Some((patient, vote.actual == vote.answer, vote.confident?))
        };
        let stated = votes().map(stated).collect::<Option<Vec<_>>>().unwrap_or_default();
        let side = if classes.task() == Task::Exclusive { classes.len() } else { 0 };

        let group = |name: &str, is_member: &dyn Fn(&Unit) -> bool| {
            let members = units.iter().filter(|(_, unit)| is_member(unit));
            (
                name.to_owned(),
                Tally::new(2, members.map(|(patient, unit)| (*patient, unit.referred.into()))),
            )
        };
        let diseases = classes.iter().enumerate().filter(|(_, class)| class.name != NORMAL);
        let mut groups: Vec<_> =
            diseases.map(|(at, class)| group(&class.name, &|it| it.has[at])).collect();
        groups.push(group(NORMAL, &|unit| unit.normal));
        if units.iter().any(|(_, unit)| unit.no_finding && !unit.normal) {
            groups.push(group("no finding", &|unit| unit.no_finding));
        }
        Self {
            classes: (0..classes.len()).map(class_cases).collect(),
            votes: Tally::new(
                side * side,
                votes().map(|(patient, it)| (patient, it.actual * side + it.answer)),
            ),
            confidence: two_by_two(stated.into_iter()),
            grades: classes
                .iter()
                .map(|it| DR_GRADES.iter().position(|grade| *grade == it.name))
                .collect(),
            groups,
        }
    }

    fn draw(&self, draw: &Draw) -> Drawn {
        let class = |cases: &ClassCases| {
            let answers = cases.answers.count(draw);
            let counts = Counts {
                true_positives: answers[BOTH],
                false_positives: answers[SECOND],
                false_negatives: answers[FIRST],
                true_negatives: answers[NEITHER],
            };
            ClassDraw {
                counts,
                areas: cases.ranking.areas(draw),
                errors: cases.forecasts.errors(draw),
            }
        };
        let cells = self.votes.count(draw);
        let side = cells.len().isqrt();
        let (mut votes, mut graded) = (Confusion::new(side), Confusion::new(DR_GRADES.len()));
        for (cell, &times) in cells.iter().enumerate() {
            votes.add(cell / side, cell % side, times);
            if let Some(grades) = &self.grades {
                graded.add(grades[cell / side], grades[cell % side], times);
            }
        }
        Drawn {
            classes: self.classes.iter().map(class).collect(),
            votes: [
                votes.accuracy(),
                votes.balanced_accuracy(),
                votes.kappa(Disagreement::Equal),
                graded.kappa(Disagreement::Quadratic),
            ],
            confidence: self.confidence.count(draw),
            groups: self.groups.iter().map(|(_, tally)| tally.count(draw)).collect(),
        }
    }
}

/// The share of the kinds in `part` among those in `whole`.
fn proportion(counts: &[u64], part: &[usize], whole: &[usize]) -> Option<f64> {
    let sum = |kinds: &[usize]| kinds.iter().map(|&kind| counts[kind]).sum();
    share(sum(part), sum(whole))
}

/// One class's figures or, for `None`, their means.
fn class_metrics(
    cases: &Cases,
    resampled: &Resampled<Drawn>,
    class: Option<usize>,
) -> ClassMetrics {
    let estimate = |figure: fn(&ClassDraw) -> Option<f64>| {
        resampled.estimate(|drawn| match class {
            Some(class) => figure(&drawn.classes[class]),
            None => macro_mean(drawn.classes.iter().map(figure)),
        })
    };
    let share_of = |figure, whole: [usize; 2]| match class {
        Some(class) => {
            Some(estimate(figure)?.exact_at_the_ends(cases.classes[class].answers.patients(&whole)))
        }
        None => estimate(figure),
    };
    ClassMetrics {
        f1: estimate(|it| it.counts.f1()),
        ppv: share_of(|it| it.counts.ppv(), [BOTH, SECOND]),
        sensitivity: share_of(|it| it.counts.sensitivity(), [BOTH, FIRST]),
        specificity: share_of(|it| it.counts.specificity(), [NEITHER, SECOND]),
        auroc: estimate(|it| it.areas.auroc),
        average_precision: estimate(|it| it.areas.average_precision),
        balanced_f1: estimate(|it| it.counts.balanced_f1()),
        brier: estimate(|it| it.errors.brier),
        calibration_error: estimate(|it| it.errors.calibration_error),
        counts: class.map(|class| resampled.observed().classes[class].counts),
    }
}

impl Metrics {
    pub(super) fn of(units: &[&Unit], classes: &Classes, depth: Depth, seed: u64) -> Self {
        let mut numbers = HashMap::new();
        let number = |&unit: &&'_ Unit| {
            let next = numbers.len();
            *numbers.entry(unit.patient).or_insert(next)
        };
        let numbered: Vec<(usize, &Unit)> =
            units.iter().map(number).zip(units.iter().copied()).collect();
        let cases = Cases::new(&numbered, classes, depth);
        let resampled = Resampled::new(numbers.len(), seed, |draw| cases.draw(draw));

        let [accuracy, balanced_accuracy, kappa, weighted_kappa] =
            [0, 1, 2, 3].map(|figure| resampled.estimate(|drawn| drawn.votes[figure]));
        let voters = || cases.votes.patients(&Vec::from_iter(0..classes.len().pow(2)));
        let confidence = |part: &[usize]| {
            let all = [NEITHER, SECOND, FIRST, BOTH];
            let estimate = resampled.estimate(|drawn| proportion(&drawn.confidence, part, &all))?;
            Some(estimate.exact_at_the_ends(voters()))
        };
        let agreement = confidence(&[BOTH, NEITHER]);
        let ties = units.iter().filter_map(|unit| Some(Some(f64::from(!unit.vote?.majority?))));
        let population = |(group, (name, tally)): (usize, &(String, Tally))| {
            let referred =
                resampled.estimate(|drawn| proportion(&drawn.groups[group], &[1], &[0, 1]));
            let size = resampled.observed().groups[group].iter().sum::<u64>() as usize;
            let referred = referred.map(|it| it.exact_at_the_ends(tally.patients(&[0, 1])));
            (name.clone(), Population { size, referred })
        };
        let each = (0..classes.len()).map(|class| class_metrics(&cases, &resampled, Some(class)));
        Self {
            accuracy: accuracy.map(|it| it.exact_at_the_ends(voters())),
            balanced_accuracy,
            agreement,
            kappa,
            weighted_kappa,
            macro_mean: class_metrics(&cases, &resampled, None),
            classes: ByClass(classes.names().into_iter().zip(each).collect()),
            reliability: agreement.map(|_| Reliability {
                confident_right: confidence(&[BOTH]),
                confident_wrong: confidence(&[SECOND]),
                unsure_right: confidence(&[FIRST]),
                unsure_wrong: confidence(&[NEITHER]),
                tied: macro_mean(ties),
            }),
            total: units.len(),
            scored: units.iter().filter(|unit| unit.findings.is_some()).count(),
            refer: ByClass(cases.groups.iter().enumerate().map(population).collect()),
        }
    }
}
