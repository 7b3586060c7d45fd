//! Whether two groups of readers differ.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::bootstrap::TAIL;
use crate::{Estimate, Jackknifed, Summary, macro_mean};

/// The outcome of a two-sided test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// The first group's mean less the second's, with its 95% interval.
    pub estimate: Estimate,
    /// The difference over its standard error. Its square is the F of an analysis of variance.
    pub t: f64,
    /// Infinite when readers add no variance.
    pub degrees_of_freedom: f64,
    /// The p-value.
    pub p: f64,
}

/// Tests a difference whose variance is Σ sd² / count over the groups, plus a part from the cases.
///
/// The degrees of freedom are Satterthwaite's with that part taken as known, which is Hillis's
/// (2007) formula, and Welch's when the part is zero.
fn test(difference: f64, groups: &[Summary], from_cases: f64) -> Option<Difference> {
    let (mut variance, mut uncertainty) = (from_cases.max(0.0), 0.0);
    for group in groups {
        if let Some(sd) = group.sd {
            let part = sd * sd / group.count as f64;
            variance += part;
            uncertainty += part * part / (group.count - 1) as f64;
        }
    }
    // Below this there is only rounding: figures are shares, and no study resolves 1e-12 of one.
    if variance < 1e-24 {
        return None;
    }
    let (error, degrees_of_freedom) = (variance.sqrt(), variance * variance / uncertainty);
    let t = difference / error;
    // Student's distribution loses its digits long after it has become the normal one.
    let (tail, reach) = if degrees_of_freedom > 1e6 {
        (Normal::standard().sf(t.abs()), Normal::standard().inverse_cdf(1.0 - TAIL))
    } else {
        let student = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?;
        (student.sf(t.abs()), student.inverse_cdf(1.0 - TAIL))
    };
    let estimate = Estimate {
        value: difference,
        low: Some(difference - reach * error),
        high: Some(difference + reach * error),
    };
    Some(Difference { estimate, t, degrees_of_freedom, p: 2.0 * tail })
}

/// Welch's t-test of two samples with unequal variances.
///
/// Undefined unless each has two values, and one of them varies.
pub fn welch(first: &[f64], second: &[f64]) -> Option<Difference> {
    let summary = |values: &[f64]| Summary::of(values.iter().copied()).filter(|one| one.count > 1);
    let (first, second) = (summary(first)?, summary(second)?);
    test(first.mean - second.mean, &[first, second], 0.0)
}

fn summary(readers: &[Jackknifed]) -> Option<Summary> {
    Summary::of(readers.iter().map(Jackknifed::value))
}

/// The variance that a group's mean owes to the sample of patients: the mean covariance of two
/// different readers (Cov2). A lone reader is fixed, so all of that reader's variance counts.
fn shared_variance(readers: &[Jackknifed]) -> Option<f64> {
    let mean = Jackknifed::mean(readers)?;
    let (of_mean, count) = (mean.covariance(&mean), readers.len() as f64);
    let own = macro_mean(readers.iter().map(|reader| Some(reader.covariance(reader))))?;
    // Var(mean) = (own + (count - 1) Cov2) / count.
    Some(if readers.len() == 1 { own } else { (count * of_mean - own) / (count - 1.0) })
}

/// Obuchowski and Rockette's test of two separate groups of readers on the same patients, such as a
/// model's runs and human readers. Readers and patients are both taken as random samples.
///
/// The patients' part of the variance is Cov2 of each group less twice Cov3, the covariance between
/// the groups. With one reader in a group this is the usual test of a stand-alone algorithm.
pub fn obuchowski_rockette(first: &[Jackknifed], second: &[Jackknifed]) -> Option<Difference> {
    let between = Jackknifed::mean(first)?.covariance(&Jackknifed::mean(second)?);
    let from_cases = shared_variance(first)? + shared_variance(second)? - 2.0 * between;
    let groups = [summary(first)?, summary(second)?];
    test(groups[0].mean - groups[1].mean, &groups, from_cases)
}

/// The same test where every reader read every patient in two ways: a pair for each reader.
pub fn obuchowski_rockette_paired(readers: &[(Jackknifed, Jackknifed)]) -> Option<Difference> {
    let differences: Vec<_> = readers.iter().map(|(first, second)| first.minus(second)).collect();
    let group = summary(&differences)?;
    test(group.mean, &[group], shared_variance(&differences)?)
}
