//! Means, deviations and quantiles.

use serde::Serialize;

/// `part / whole`, which is undefined for an empty whole.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The mean of those values that are defined.
pub fn macro_mean(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    Summary::of(values.into_iter().flatten()).map(|summary| summary.mean)
}

/// The quantile of sorted values, by linear interpolation (Hyndman and Fan's type 7).
pub(crate) fn quantile(sorted: &[f64], level: f64) -> f64 {
    let position = level * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

/// A sample's mean and standard deviation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// The mean.
    pub mean: f64,
    /// The deviation with `count - 1` in the denominator; undefined for a single value.
    pub sd: Option<f64>,
    /// How many values there were.
    pub count: usize,
}

impl Summary {
    /// Undefined for no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        // Welford's update, under which equal values have a deviation of exactly zero.
        let (mut count, mut mean, mut squares) = (0, 0.0, 0.0);
        for value in values {
            count += 1;
            let step = value - mean;
            mean += step / count as f64;
            squares += step * (value - mean);
        }
        let sd = (count > 1).then(|| (squares / (count - 1) as f64).sqrt());
        (count > 0).then_some(Self { mean, sd, count })
    }
}

/// What a box plot shows of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    /// The least value.
    pub least: f64,
    /// The 25th percentile.
    pub lower_quartile: f64,
    /// The 50th percentile.
    pub median: f64,
    /// The 75th percentile.
    pub upper_quartile: f64,
    /// The greatest value.
    pub greatest: f64,
    /// The mean.
    pub mean: f64,
}

impl Spread {
    /// Undefined for no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<f64> = values.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let mean = Summary::of(sorted.iter().copied())?.mean;
        let [least, lower_quartile, median, upper_quartile, greatest] =
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|level| quantile(&sorted, level));
        Some(Self { least, lower_quartile, median, upper_quartile, greatest, mean })
    }
}
