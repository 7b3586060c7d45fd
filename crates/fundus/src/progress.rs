//! How a long job talks to whoever started it.

/// Follows a long job. Every method has a default that does nothing.
pub trait Progress: Sync {
    /// A stage of `total` photographs begins, and the one before it is over.
    fn begin(&self, _stage: &str, _total: u64) {}

    /// `count` more photographs of this stage are done.
    fn advance(&self, _count: u64) {}

    /// A line that the user should read.
    fn note(&self, _message: &str) {}

    /// Whether the job should stop at the next point from which it can resume.
    fn should_stop(&self) -> bool {
        false
    }
}

/// Follows nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Progress for Silent {}
