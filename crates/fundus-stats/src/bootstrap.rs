//! 95% intervals by resampling patients.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::summary::quantile;

/// How many times the patients are drawn for an interval.
pub const RESAMPLES: usize = 1000;

/// The probability that an interval leaves out on each side.
pub(crate) const TAIL: f64 = 0.025;

/// A figure and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The figure on the data as they are.
    pub value: f64,
    /// The lower end; undefined with a single patient.
    pub low: Option<f64>,
    /// The upper end; undefined with a single patient.
    pub high: Option<f64>,
}

impl Estimate {
    /// For a share taken over `patients` people.
    ///
    /// When the share is 0 or 1 every resample repeats it, and the interval claims certainty from
    /// three cases as from a thousand. It is then replaced by Clopper and Pearson's exact interval.
    pub fn exact_at_the_ends(self, patients: usize) -> Self {
        let bound = TAIL.powf(1.0 / patients as f64);
        match self.value {
            0.0 => Self { low: Some(0.0), high: Some(1.0 - bound), ..self },
            1.0 => Self { low: Some(bound), high: Some(1.0), ..self },
            _ => self,
        }
    }
}

/// How many times each patient was drawn. Patients are numbered from 0.
#[derive(Clone, Debug)]
pub struct Draw(Vec<u32>);

impl Draw {
    /// The data as they are: every patient once.
    pub fn everyone(patients: usize) -> Self {
        Self(vec![1; patients])
    }

    fn random(patients: usize, seed: u64) -> Self {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut times = vec![0; patients];
        for _ in 0..patients {
            // Multiply and shift: the bias is patients / 2^64, and no library's choice of
            // method can move a published interval.
            times[((u128::from(generator.next_u64()) * patients as u128) >> 64) as usize] += 1;
        }
        Self(times)
    }

    #[inline]
    pub(crate) fn times(&self, patient: u32) -> u64 {
        u64::from(self.0[patient as usize])
    }
}

/// Cases sorted into kinds, to be counted under any draw.
#[derive(Clone, Debug)]
pub struct Tally {
    /// For each kind, the patient of each case, in order.
    kinds: Vec<Vec<u32>>,
}

impl Tally {
    /// From pairs of (patient, kind), with each kind below `kinds`.
    pub fn new(kinds: usize, cases: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut kinds = vec![Vec::new(); kinds];
        for (patient, kind) in cases {
            kinds[kind].push(patient as u32);
        }
        kinds.iter_mut().for_each(|patients| patients.sort_unstable());
        Self { kinds }
    }

    /// How many cases of each kind the drawn patients have.
    pub fn count(&self, draw: &Draw) -> Vec<u64> {
        let total = |patients: &Vec<u32>| patients.iter().map(|&patient| draw.times(patient)).sum();
        self.kinds.iter().map(total).collect()
    }

    /// How many different patients have a case of one of these kinds.
    pub fn patients(&self, kinds: &[usize]) -> usize {
        let mut patients: Vec<u32> =
            kinds.iter().flat_map(|&kind| &self.kinds[kind]).copied().collect();
        patients.sort();
        patients.dedup();
        patients.len()
    }
}

/// A statistic on the data as they are, and on [`RESAMPLES`] draws of their patients.
#[derive(Clone, Debug)]
pub struct Resampled<Statistic> {
    observed: Statistic,
    resamples: Vec<Statistic>,
}

impl<Statistic: Send> Resampled<Statistic> {
    /// The result depends on the seed alone, not on the number of threads.
    pub fn new(patients: usize, seed: u64, statistic: impl Fn(&Draw) -> Statistic + Sync) -> Self {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let count = if patients > 1 { RESAMPLES } else { 0 };
        let seeds: Vec<u64> = (0..count).map(|_| generator.next_u64()).collect();
        Self {
            observed: statistic(&Draw::everyone(patients)),
            resamples: seeds
                .par_iter()
                .map(|&seed| statistic(&Draw::random(patients, seed)))
                .collect(),
        }
    }

    /// The statistic on the data as they are.
    pub fn observed(&self) -> &Statistic {
        &self.observed
    }

    /// One figure of the statistic, with the percentile interval of the draws that define it.
    pub fn estimate(&self, figure: impl Fn(&Statistic) -> Option<f64>) -> Option<Estimate> {
        let value = figure(&self.observed)?;
        Some(interval(value, self.resamples.iter().filter_map(figure).collect()))
    }
}

fn interval(value: f64, mut resampled: Vec<f64>) -> Estimate {
    resampled.sort_by(f64::total_cmp);
    let end = |level| (!resampled.is_empty()).then(|| quantile(&resampled, level));
    // Resampling inflates a figure such as calibration error, so far that every draw can lie above
    // the observed value. The interval is stretched to hold it.
    Estimate {
        value,
        low: end(TAIL).map(|low| low.min(value)),
        high: end(1.0 - TAIL).map(|high| high.max(value)),
    }
}
