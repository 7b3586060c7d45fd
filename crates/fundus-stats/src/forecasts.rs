//! Whether probabilities mean what they say.

use crate::{Draw, Scored};

const BINS: usize = 10;

/// The cases whose probability lies in one tenth of the scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bin {
    /// Their mean probability.
    pub probability: f64,
    /// The share of them that was positive.
    pub observed: f64,
    /// How many they are.
    pub cases: usize,
}

/// How far probabilities lie from what happened. Both are undefined without cases.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ForecastErrors {
    /// Expected calibration error: the gap between probability and frequency in each of ten equal
    /// bins, weighted by the bin's cases.
    pub calibration_error: Option<f64>,
    /// The mean of (probability - outcome)².
    pub brier: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
struct Forecast {
    patient: u32,
    positive: bool,
    /// Probability - outcome.
    error: f64,
}

/// Probabilities with their outcomes, in bins, to be scored under any draw.
#[derive(Clone, Debug)]
pub struct Forecasts([Vec<Forecast>; BINS]);

impl Forecasts {
    /// From cases whose scores are probabilities. A bin holds its upper edge, as in scikit-learn.
    pub fn new(cases: impl IntoIterator<Item = Scored>) -> Self {
        let mut bins: [Vec<Forecast>; BINS] = Default::default();
        for Scored { patient, score, positive } in cases {
            let bin = ((score * BINS as f64).ceil() as usize).clamp(1, BINS) - 1;
            let error = score - f64::from(positive);
            bins[bin].push(Forecast { patient: patient as u32, positive, error });
        }
        Self(bins)
    }

    /// The errors, for the drawn patients.
    pub fn errors(&self, draw: &Draw) -> ForecastErrors {
        let (mut cases, mut gaps, mut squares) = (0, 0.0, 0.0);
        for bin in &self.0 {
            let mut gap = 0.0;
            for forecast in bin {
                let times = draw.times(forecast.patient);
                let weighted = times as f64 * forecast.error;
                cases += times;
                gap += weighted;
                squares += weighted * forecast.error;
            }
            gaps += f64::abs(gap);
        }
        let mean = |sum: f64| (cases > 0).then(|| sum / cases as f64);
        ForecastErrors { calibration_error: mean(gaps), brier: mean(squares) }
    }

    /// The points of a reliability diagram: the bins that hold any case.
    pub fn bins(&self) -> Vec<Bin> {
        let summarise = |bin: &Vec<Forecast>| {
            let cases = bin.len();
            let observed = bin.iter().filter(|case| case.positive).count() as f64 / cases as f64;
            let error = bin.iter().map(|case| case.error).sum::<f64>() / cases as f64;
            Bin { probability: observed + error, observed, cases }
        };
        self.0.iter().filter(|bin| !bin.is_empty()).map(summarise).collect()
    }
}
