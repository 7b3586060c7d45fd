//! One module a command.

pub mod cache;
pub mod compare;
pub mod data;
pub mod evaluate;
pub mod export;
pub mod grade;
pub mod predict;
pub mod serve;
pub mod study;
pub mod train;
