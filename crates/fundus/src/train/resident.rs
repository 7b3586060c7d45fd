//! The photographs that stay on a card through a training.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use fundus_image::Prepared;
use fundus_nn::{Device, Kept};

use super::Error;
use super::photographs::Photographs;
use crate::dataset::Digest;

/// The host holds each of them too, so this bounds its memory.
const MOST_BYTES: usize = 4_000_000_000;
/// They take at most one part in so many of the card's free memory.
const SHARE_OF_CARD: usize = 10;

/// Keeps the first photographs that are asked for, and reads the rest from the cache each time.
pub(super) struct Resident<'a> {
    photographs: &'a Photographs<'a>,
    device: &'a Device,
    bytes: usize,
    kept: Mutex<HashMap<Digest, (Arc<Prepared>, Kept)>>,
}

impl<'a> Resident<'a> {
    pub fn new(photographs: &'a Photographs<'a>, device: &'a Device) -> Result<Self, Error> {
        let bytes = (device.free_bytes()?.unwrap_or(0) / SHARE_OF_CARD).min(MOST_BYTES);
        Ok(Self { photographs, device, bytes, kept: Mutex::default() })
    }

    pub fn prepared(&self, digest: Digest) -> Result<Arc<Prepared>, Error> {
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((prepared, _)) = kept().get(&digest) {
            return Ok(prepared.clone());
        }
        let prepared = Arc::new(self.photographs.prepared(digest)?);
        if (kept().len() + 1) * prepared.pixels().len() <= self.bytes {
            match self.device.keep(prepared.clone()) {
                Ok(place) => drop(kept().insert(digest, (prepared.clone(), place))),
                Err(fundus_nn::Error::OutOfMemory(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(prepared)
    }
}
