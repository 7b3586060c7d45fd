//! Photographs to results.
