//! `fundus compare`.
