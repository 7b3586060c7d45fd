//! A reader's figure with each patient left out in turn.

use crate::{Scored, auroc};

/// A figure, and what it becomes without each patient.
#[derive(Clone, Debug, PartialEq)]
pub struct Jackknifed {
    value: f64,
    without: Vec<f64>,
}

impl Jackknifed {
    /// From each patient's part in a numerator and a denominator.
    fn ratio(whole: (f64, f64), parts: impl Iterator<Item = (f64, f64)>) -> Option<Self> {
        let divide = |above: f64, below: f64| (below > 0.0).then(|| above / below);
        let without = parts.map(|(above, below)| divide(whole.0 - above, whole.1 - below));
        Some(Self { value: divide(whole.0, whole.1)?, without: without.collect::<Option<_>>()? })
    }

    /// The share of right answers among pairs of (patient, right).
    ///
    /// Undefined unless at least two patients have an answer.
    pub fn accuracy(
        patients: usize,
        answers: impl IntoIterator<Item = (usize, bool)>,
    ) -> Option<Self> {
        let mut parts = vec![(0.0, 0.0); patients];
        let mut whole = (0.0, 0.0);
        for (patient, right) in answers {
            for sums in [&mut parts[patient], &mut whole] {
                *sums = (sums.0 + f64::from(right), sums.1 + 1.0);
            }
        }
        Self::ratio(whole, parts.into_iter())
    }

    /// The empirical AUROC. Undefined unless positives and negatives each come from two patients.
    pub fn auroc(patients: usize, cases: &[Scored]) -> Option<Self> {
        let sorted = |positive| {
            let kind = cases.iter().filter(|case| case.positive == positive);
            let mut scores: Vec<f64> = kind.map(|case| case.score).collect();
            scores.sort_by(f64::total_cmp);
            scores
        };
        let (positives, negatives) = (sorted(true), sorted(false));
        let below = |scores: &[f64], score: f64| {
            let under = scores.partition_point(|&other| other < score);
            (under + scores.partition_point(|&other| other <= score)) as f64 / 2.0
        };
        // The pairs that a case is in: how many are well ordered, and how many there are.
        let pairs = |case: &Scored| {
            if case.positive {
                (below(&negatives, case.score), negatives.len() as f64)
            } else {
                (positives.len() as f64 - below(&positives, case.score), positives.len() as f64)
            }
        };
        let add = |sum: (f64, f64), part: (f64, f64)| (sum.0 + part.0, sum.1 + part.1);

        let mut by_patient = vec![Vec::new(); patients];
        cases.iter().for_each(|case| by_patient[case.patient].push(case));
        let parts = by_patient.iter().map(|own| {
            // Pairs within the patient are reached from both ends, so they are taken off once.
            let own_positives = own.iter().filter(|case| case.positive).count();
            let within = (own_positives * (own.len() - own_positives)) as f64;
            let ordered = auroc(own.iter().map(|case| (case.score, case.positive))).unwrap_or(0.0);
            own.iter().copied().map(pairs).fold((-ordered * within, -within), add)
        });
        let whole = cases.iter().filter(|case| case.positive).map(pairs).fold((0.0, 0.0), add);
        Self::ratio(whole, parts)
    }

    /// The mean of several figures on the same patients, such as the AUROC of each class.
    pub fn mean(figures: &[Self]) -> Option<Self> {
        let count = figures.len() as f64;
        let patients = figures.first()?.without.len();
        let without = |patient| figures.iter().map(|one| one.without[patient]).sum::<f64>() / count;
        Some(Self {
            value: figures.iter().map(|figure| figure.value).sum::<f64>() / count,
            without: (0..patients).map(without).collect(),
        })
    }

    /// The figure with every patient in.
    pub fn value(&self) -> f64 {
        self.value
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        let without = self.without.iter().zip(&other.without).map(|(own, other)| own - other);
        Self { value: self.value - other.value, without: without.collect() }
    }

    /// The jackknife's estimate of how the two figures vary together over samples of patients.
    pub(crate) fn covariance(&self, other: &Self) -> f64 {
        let patients = self.without.len() as f64;
        let centre = |figure: &Self| figure.without.iter().sum::<f64>() / patients;
        let (own_centre, other_centre) = (centre(self), centre(other));
        let products = self.without.iter().zip(&other.without);
        let sum: f64 =
            products.map(|(own, other)| (own - own_centre) * (other - other_centre)).sum();
        sum * (patients - 1.0) / patients
    }
}
