//! The program, run as a user runs it.

mod compare;
mod data;
mod evaluate;
mod export;
mod predict;
mod study;
mod support;
mod train;
