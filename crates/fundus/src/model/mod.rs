//! A trained ensemble and its folder.
