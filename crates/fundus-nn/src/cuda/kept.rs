//! Pictures that stay on the card. They are known by where their bytes lie on the host.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::CudaStream;

use super::memory::Memory;
use crate::Error;

/// The address and length of bytes on the host.
type Key = (usize, usize);

fn key(pixels: &[u8]) -> Key {
    (pixels.as_ptr().addr(), pixels.len())
}

pub(super) struct Pictures {
    stream: Arc<CudaStream>,
    copies: Mutex<HashMap<Key, Arc<Memory>>>,
}

/// Holds the host's bytes, so that no others can take their place while they have a copy.
pub(super) struct Place {
    pictures: Arc<Pictures>,
    key: Key,
    _pixels: Arc<dyn AsRef<[u8]> + Send + Sync>,
}

impl Pictures {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream, copies: Mutex::default() }
    }

    fn copies(&self) -> MutexGuard<'_, HashMap<Key, Arc<Memory>>> {
        self.copies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(
        self: &Arc<Self>,
        pixels: Arc<dyn AsRef<[u8]> + Send + Sync>,
    ) -> Result<Place, Error> {
        let bytes = (*pixels).as_ref();
        let (key, copy) = (key(bytes), Memory::new(&self.stream, bytes.len())?);
        copy.upload(0, bytes)?;
        self.stream.synchronize()?;
        self.copies().insert(key, Arc::new(copy));
        Ok(Place { pictures: self.clone(), key, _pixels: pixels })
    }

    pub fn find(&self, pixels: &[u8]) -> Option<Arc<Memory>> {
        self.copies().get(&key(pixels)).cloned()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.pictures.copies().remove(&self.key);
    }
}
