//! Reads and writes sheets as people save them.
