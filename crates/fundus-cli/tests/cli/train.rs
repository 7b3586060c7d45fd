//! `fundus train`.
