//! A whole experiment: repeats, sweeps and transfer.
