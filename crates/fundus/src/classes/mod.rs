//! Labels, and the classes that a model tells apart.
