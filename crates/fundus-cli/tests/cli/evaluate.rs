//! `fundus evaluate`.
