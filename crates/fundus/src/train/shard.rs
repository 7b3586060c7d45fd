//! One process's share of a job.

use std::fmt;
use std::str::FromStr;

/// Share `I` of `N`, written `I/N`, with `I` from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

/// Text that is not a shard.
#[derive(Debug, thiserror::Error)]
#[error("write I/N with I from 1 to N, as in 2/5")]
pub struct ShardError;

impl Shard {
    /// Whether the piece of work at `position`, counted from 0, belongs to this share.
    pub fn takes(self, position: usize) -> bool {
        position % self.count == self.index - 1
    }

    /// The same share of the work that follows the first `pieces`, counted from 0 again.
    pub fn after(self, pieces: usize) -> Self {
        Self { index: (self.index - 1 + self.count - pieces % self.count) % self.count + 1, ..self }
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (index, count) = text.split_once('/').ok_or(ShardError)?;
        match (index.parse(), count.parse()) {
            (Ok(index), Ok(count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err(ShardError),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_position_has_one_shard() {
        let shards = ["1/3", "2/3", "3/3"].map(|text| text.parse::<Shard>().unwrap());
        for position in 0..7 {
            assert_eq!(shards.iter().filter(|shard| shard.takes(position)).count(), 1);
            assert!(
                shards
                    .iter()
                    .all(|shard| shard.after(5).takes(position) == shard.takes(5 + position))
            );
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["0/3", "4/3", "1/0", "1", "a/b", "-1/2"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
