//! Metrics, intervals, tests and calibration for diagnostic models.
