//! A model's runs against human readers.
