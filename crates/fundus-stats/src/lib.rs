//! Metrics, intervals, tests and calibration for diagnostic models.
//!
//! Everything here is a pure function of its arguments. A figure that the data do not define, such
//! as the sensitivity of a test set without disease, is `None`.
//!
//! Photographs of one patient are not independent, so intervals come from resampling patients.
//! [`Tally`], [`Ranking`] and [`Forecasts`] arrange their cases once, and then score any [`Draw`]
//! of patients in one pass:
//!
//! ```
//! use fundus_stats::{Ranking, Resampled, Scored};
//!
//! let cases = [(0, 0.9, true), (0, 0.7, true), (1, 0.8, false), (2, 0.1, false)];
//! let ranking =
//!     Ranking::new(cases.map(|(patient, score, positive)| Scored { patient, score, positive }));
//! let resampled = Resampled::new(3, 0, |draw| ranking.areas(draw));
//! assert_eq!(resampled.estimate(|areas| areas.auroc).unwrap().value, 0.75);
//! ```

mod bootstrap;
mod calibration;
mod confusion;
mod forecasts;
mod jackknife;
mod kappa;
mod ranking;
mod significance;
mod summary;

pub use bootstrap::{Draw, Estimate, RESAMPLES, Resampled, Tally};
pub use calibration::{Platt, conformal_quantile, fit_temperature, sigmoid, softmax};
pub use confusion::{Confusion, Counts};
pub use forecasts::{Bin, ForecastErrors, Forecasts};
pub use jackknife::Jackknifed;
pub use kappa::{Disagreement, fleiss_kappa};
pub use ranking::{Areas, Ranking, Scored, auroc};
pub use significance::{Difference, obuchowski_rockette, obuchowski_rockette_paired, welch};
pub use summary::{Spread, Summary, macro_mean, share};
