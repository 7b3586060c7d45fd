//! The model inside the program: an ordinary model folder, embedded.

use std::borrow::Cow;
use std::path::Path;

use super::{Error, Model};

/// Each file of the built-in model, by name.
const FILES: &[(&str, &[u8])] = &[];

impl Model {
    /// The screening model that comes with the program.
    pub fn builtin() -> Result<Self, Error> {
        Self::read(Path::new("the built-in model"), |name| {
            let file = FILES.iter().find(|(embedded, _)| *embedded == name);
            file.map(|&(_, bytes)| Cow::Borrowed(bytes)).ok_or(Error::NoBuiltIn)
        })
    }
}
