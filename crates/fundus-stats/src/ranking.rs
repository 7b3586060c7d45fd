//! How well scores put the positive cases above the negative ones.

use crate::Draw;

/// A case with a score that should be higher when the case is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored {
    /// The patient's number, from 0.
    pub patient: usize,
    /// A probability, a logit or a rating.
    pub score: f64,
    /// Whether the class is present.
    pub positive: bool,
}

/// The area under the ROC curve of pairs of (score, positive). A tie counts as half.
pub fn auroc(cases: impl IntoIterator<Item = (f64, bool)>) -> Option<f64> {
    let cases = cases.into_iter().map(|(score, positive)| Scored { patient: 0, score, positive });
    Ranking::new(cases).areas(&Draw::everyone(1)).auroc
}

/// The areas under a ranking's two curves.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Areas {
    /// Under the ROC curve; undefined unless there are both positives and negatives.
    pub auroc: Option<f64>,
    /// The mean, over the positives, of the precision at their score; undefined without positives.
    pub average_precision: Option<f64>,
}

/// A score that at least one positive case has.
#[derive(Clone, Copy, Debug)]
struct Step {
    positives_reached: u32,
    negatives_above: u32,
    negatives_reached: u32,
}

/// Cases sorted by falling score, to be scored under any draw without sorting again.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// The patient of each case.
    positives: Vec<u32>,
    negatives: Vec<u32>,
    steps: Vec<Step>,
}

impl Ranking {
    /// Sorts the cases.
    pub fn new(cases: impl IntoIterator<Item = Scored>) -> Self {
        Self::sort(cases.into_iter().collect())
    }

    fn sort(mut cases: Vec<Scored>) -> Self {
        cases.sort_unstable_by(|first, second| second.score.total_cmp(&first.score));
        let (mut positives, mut negatives, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for tied in cases.chunk_by(|first, second| first.score == second.score) {
            let negatives_above = negatives.len() as u32;
            for case in tied {
                if case.positive { &mut positives } else { &mut negatives }
                    .push(case.patient as u32);
            }
            if tied.iter().any(|case| case.positive) {
                steps.push(Step {
                    positives_reached: positives.len() as u32,
                    negatives_above,
                    negatives_reached: negatives.len() as u32,
                });
            }
        }
        Self { positives, negatives, steps }
    }

    /// Both areas, for the drawn patients.
    pub fn areas(&self, draw: &Draw) -> Areas {
        let (positives, negatives) =
            (running(&self.positives, draw), running(&self.negatives, draw));
        let (mut found, mut twice_misordered, mut precisions) = (0, 0, 0.0);
        for step in &self.steps {
            let reached = positives[step.positives_reached as usize];
            let false_alarms = negatives[step.negatives_reached as usize];
            let here = reached - found;
            twice_misordered += here * (negatives[step.negatives_above as usize] + false_alarms);
            precisions += (here * reached) as f64 / (reached + false_alarms).max(1) as f64;
            found = reached;
        }
        let twice_pairs = 2 * found * negatives[self.negatives.len()];
        Areas {
            auroc: crate::share(twice_pairs - twice_misordered, twice_pairs),
            average_precision: (found > 0).then(|| precisions / found as f64),
        }
    }

    /// The corners of the ROC curve, as (1 - specificity, sensitivity). Empty where undefined.
    pub fn roc(&self) -> Vec<(f64, f64)> {
        if self.positives.is_empty() || self.negatives.is_empty() {
            return Vec::new();
        }
        let mut points = vec![(0.0, 0.0)];
        let mut sensitivity = 0.0;
        for step in &self.steps {
            points
                .push((f64::from(step.negatives_above) / self.negatives.len() as f64, sensitivity));
            sensitivity = f64::from(step.positives_reached) / self.positives.len() as f64;
            points.push((
                f64::from(step.negatives_reached) / self.negatives.len() as f64,
                sensitivity,
            ));
        }
        points.push((1.0, 1.0));
        points.dedup();
        points
    }

    /// The steps whose area is the average precision, as (sensitivity, PPV).
    pub fn precision_recall(&self) -> Vec<(f64, f64)> {
        let mut points = Vec::new();
        let mut sensitivity = 0.0;
        for step in &self.steps {
            let reached = f64::from(step.positives_reached);
            let ppv = reached / (reached + f64::from(step.negatives_reached));
            points.push((sensitivity, ppv));
            sensitivity = reached / self.positives.len() as f64;
            points.push((sensitivity, ppv));
        }
        points
    }
}

/// How many drawn cases there are among the first 0, 1, 2... of these.
fn running(patients: &[u32], draw: &Draw) -> Vec<u64> {
    let mut totals = Vec::with_capacity(patients.len() + 1);
    let mut total = 0;
    totals.push(total);
    totals.extend(patients.iter().map(|&patient| {
        total += draw.times(patient);
        total
    }));
    totals
}
