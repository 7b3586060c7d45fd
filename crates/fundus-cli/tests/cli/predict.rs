//! `fundus predict`.
