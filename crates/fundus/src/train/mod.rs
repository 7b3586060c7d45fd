//! Trains an ensemble into a run's folder.
