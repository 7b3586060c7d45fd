//! The program, run as a user runs it.

#[cfg(feature = "builtin")]
mod builtin;
mod compare;
mod data;
mod evaluate;
mod export;
mod predict;
mod study;
mod support;
mod train;
