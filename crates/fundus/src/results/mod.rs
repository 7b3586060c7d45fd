//! A result, and its table, CSV and JSON forms.
