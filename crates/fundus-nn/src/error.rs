//! What can go wrong in the engine.

use crate::Architecture;

/// A failure of the engine.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name that is not one of [`Architecture::ALL`].
    #[error("unknown network `{0}`: use one of {names}", names = Architecture::ALL.map(Architecture::name).join(", "))]
    UnknownArchitecture(String),
    /// A device that is misspelt or cannot be used.
    #[error("{0}")]
    Device(String),
    /// An argument that does not fit the network or the other arguments.
    #[error("{what}: expected {expected}, found {found}")]
    Mismatch {
        /// The argument or tensor.
        what: String,
        /// What would fit.
        expected: String,
        /// What was given.
        found: String,
    },
    /// Weights of another network.
    #[error("the weights have no tensor `{0}`: they belong to another network")]
    MissingTensor(String),
    /// Weights of a deeper network of the same family.
    #[error(
        "the weights have a layer `{0}` that this network lacks: they belong to a deeper network"
    )]
    ExtraLayer(String),
    /// A damaged weights file.
    #[error("not a readable safetensors file: {0}")]
    Safetensors(String),
    /// The plan's memory could not be had.
    #[error("cannot get {} MB of memory: lower the batch or the size", .0 >> 20)]
    OutOfMemory(usize),
    /// A training step does not fit on the card.
    #[error("the card has {} MB free, too little for a batch of {batch}: {}", .free >> 20, match .fitting {
        0 | 1 => "lower the size".into(),
        fitting => format!("one of about {fitting} would fit"),
    })]
    BatchTooLarge {
        /// Bytes.
        free: usize,
        /// The batch that was asked for.
        batch: usize,
        /// The largest that would fit.
        fitting: usize,
    },
    /// The loss or an output is infinite or not a number.
    #[error("the network's output is not finite")]
    NotFinite,
}

impl Error {
    pub(crate) fn mismatch(
        what: impl Into<String>,
        expected: impl ToString,
        found: impl ToString,
    ) -> Self {
        Self::Mismatch {
            what: what.into(),
            expected: expected.to_string(),
            found: found.to_string(),
        }
    }

    /// An error unless there are `expected` of `what`.
    pub(crate) fn check_count(what: &str, expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::mismatch(what, expected, found)) }
    }
}
