//! Training an ensemble.

mod shard;

pub use shard::{Shard, ShardError};
