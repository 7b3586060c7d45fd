//! `fundus data`.
