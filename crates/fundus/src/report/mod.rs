//! Pages and figures.
