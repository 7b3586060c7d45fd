//! Prepared photographs on disk, keyed by content and preparation.
