//! A reader study.
