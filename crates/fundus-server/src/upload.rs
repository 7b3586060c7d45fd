//! Reading a request's body within bounds of size, memory and time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::failure::Failure;
use crate::listener::PATIENCE;

/// Bytes a second. An upload that falls [`PATIENCE`] behind this rate is dropped.
const SLOWEST_RATE: f64 = 8192.0;
/// How many of the largest uploads fit in memory together.
const LARGEST_HELD: usize = 8;

/// The memory that all uploads share.
pub struct Uploads {
    largest: usize,
    room: Arc<Semaphore>,
}

/// A share of that memory, given back when this is dropped.
pub type Held = OwnedSemaphorePermit;

impl Uploads {
    pub fn new(largest: usize) -> Self {
        Self { largest, room: Arc::new(Semaphore::new(largest * LARGEST_HELD)) }
    }

    pub fn largest(&self) -> usize {
        self.largest
    }

    /// Room is taken as bytes arrive, so a client that promises much and sends little holds little.
    pub async fn receive(&self, body: Body) -> Result<(Bytes, Held), Failure> {
        if body.size_hint().lower() > self.largest as u64 {
            return Err(Failure::TooLarge(self.largest));
        }
        let take = |bytes: usize| {
            self.room.clone().try_acquire_many_owned(bytes as u32).or(Err(Failure::Busy))
        };
        let (mut bytes, mut held) = (Vec::new(), take(0)?);
        let (mut chunks, mut deadline) = (body.into_data_stream(), Instant::now() + PATIENCE);
        while let Some(chunk) =
            timeout_at(deadline, chunks.next()).await.or(Err(Failure::TooSlow))?
        {
            let chunk = chunk.map_err(Failure::bad_request)?;
            if bytes.len() + chunk.len() > self.largest {
                return Err(Failure::TooLarge(self.largest));
            }
            held.merge(take(chunk.len())?);
            bytes.extend_from_slice(&chunk);
            let earned = Duration::from_secs_f64(chunk.len() as f64 / SLOWEST_RATE);
            deadline = (deadline + earned).min(Instant::now() + PATIENCE);
        }
        Ok((bytes.into(), held))
    }

    pub async fn json<Value: DeserializeOwned>(&self, body: Body) -> Result<Value, Failure> {
        serde_json::from_slice(&self.receive(body).await?.0).map_err(Failure::bad_request)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;

    /// `count` chunks of `size` bytes, each after a pause, with no stated length.
    fn body(count: usize, size: usize, pause: u64) -> Body {
        Body::from_stream(stream::iter(0..count).then(move |_| async move {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            Ok::<_, std::io::Error>(vec![0; size])
        }))
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_is_refused_for_its_size_or_its_pace() {
        let cases = [
            ("at the limit", body(64, 16 << 10, 0), "1048576"),
            ("a slow line", body(64, 16 << 10, 1), "1048576"),
            ("past the limit", body(65, 16 << 10, 0), "TooLarge(1048576)"),
            ("a stall", body(2, 512 << 10, 21), "TooSlow"),
            ("a trickle", body(1000, 1, 1), "TooSlow"),
        ];
        for (name, body, expected) in cases {
            let received = Uploads::new(1 << 20).receive(body).await;
            let outcome = received.map_or_else(|it| format!("{it:?}"), |it| it.0.len().to_string());
            assert_eq!(outcome, expected, "{name}");
        }
    }

    #[tokio::test]
    async fn uploads_share_a_bounded_room() {
        let (uploads, mut kept) = (Uploads::new(100), Vec::new());
        for _ in 0..LARGEST_HELD {
            kept.push(uploads.receive(body(1, 100, 0)).await.unwrap());
        }
        std::assert_matches!(uploads.receive(body(1, 1, 0)).await, Err(Failure::Busy));
        kept.pop();
        assert!(uploads.receive(body(1, 100, 0)).await.is_ok());
    }
}
