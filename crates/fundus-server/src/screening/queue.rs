//! The way from a request to the threads that compute, and back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Semaphore, oneshot};

use crate::failure::Failure;

/// One job running and one ready for each thread: no thread idles, and few pictures are decoded.
const JOBS_A_THREAD: usize = 2;

pub struct Queue {
    places: Semaphore,
    turns: Arc<Semaphore>,
    width: usize,
}

impl Queue {
    pub fn new(places: usize) -> Self {
        let width = JOBS_A_THREAD * rayon::current_num_threads();
        Self { places: Semaphore::new(places), turns: Arc::new(Semaphore::new(width)), width }
    }

    /// Does one request's jobs in parallel, and gives their results in order. Requests take turns,
    /// so a large one does not hold up a small one, and dropping this drops the jobs not begun.
    pub async fn run<Done: Send + 'static>(
        &self,
        jobs: Vec<impl FnOnce() -> Done + Send + 'static>,
    ) -> Result<Vec<Done>, Failure> {
        let _place = self.places.try_acquire().or(Err(Failure::Busy))?;
        let jobs: Vec<_> = jobs.into_iter().map(|job| self.take_turn(job)).collect();
        stream::iter(jobs).buffered(self.width).try_collect().await
    }

    async fn take_turn<Done: Send + 'static>(
        &self,
        job: impl FnOnce() -> Done + Send + 'static,
    ) -> Result<Done, Failure> {
        let turn = self.turns.clone().acquire_owned().await;
        let (sender, receiver) = oneshot::channel();
        rayon::spawn_fifo(move || {
            // A panic on one of the pool's threads would end the whole process.
            let _ = sender.send(catch_unwind(AssertUnwindSafe(job)).ok());
            drop(turn);
        });
        receiver.await.ok().flatten().ok_or_else(|| Failure::internal("a diagnosis panicked"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_until_a_request_is_done() {
        let queue = Queue::new(1);
        let (release, held) = std::sync::mpsc::channel();
        let (first, second) = tokio::join!(biased; queue.run(vec![move || held.recv().unwrap()]), async {
            let refused = queue.run(vec![|| 2]).await;
            release.send(1).unwrap();
            refused
        });
        assert_eq!(first.unwrap(), [1]);
        std::assert_matches!(second, Err(Failure::Busy));
        assert_eq!(queue.run(vec![|| 3]).await.unwrap(), [3]);
    }

    #[tokio::test]
    async fn a_panic_fails_only_its_own_request() {
        let queue = Queue::new(1);
        let jobs = |count| (0..count).map(|it| move || assert_ne!(it, 1)).collect::<Vec<_>>();
        std::assert_matches!(queue.run(jobs(2)).await, Err(Failure::Internal));
        assert!(queue.run(jobs(1)).await.is_ok());
    }
}
