//! Labelled photographs: reading, checking and splitting.
