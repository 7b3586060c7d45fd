//! Diagnoses retinal diseases from colour fundus photographs, and trains and proves such models.
//!
//! A photograph travels one way: file, [`photograph::Photograph`], [`photograph::Prepared`],
//! logits, [`results::Row`], table or report. The default feature `builtin` embeds a screening
//! model. It is for research and decision support, and is not a medical device.
//!
//! # Predicting
//!
//! ```no_run
#![doc = include_str!("../examples/predict.rs")]
//! ```
//!
//! # Training
//!
//! ```no_run
#![doc = include_str!("../examples/train.rs")]
//! ```

pub mod cache;
pub mod classes;
pub mod compare;
pub mod dataset;
pub mod evaluate;
pub mod export;
mod files;
pub mod grading;
pub mod model;
pub mod predict;
mod progress;
pub mod recipe;
pub mod report;
pub mod results;
pub mod sheet;
pub mod study;
pub mod train;

pub use files::{FileError, write_atomically};
pub use fundus_image as photograph;
pub use fundus_nn as nn;
pub use progress::{Progress, Silent};
