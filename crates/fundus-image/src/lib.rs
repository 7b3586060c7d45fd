//! Reads fundus photographs and prepares them for a network.
