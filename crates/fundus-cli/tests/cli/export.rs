//! `fundus export`.
