//! `fundus study`.
