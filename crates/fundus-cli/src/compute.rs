//! The `--device` and `--threads` options.
