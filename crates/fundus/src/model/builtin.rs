//! The model inside the program: an ordinary model folder, embedded.

use std::borrow::Cow;
use std::path::Path;

use super::{Error, Model};

/// Each file of the built-in model, by name.
#[cfg(feature = "builtin")]
static FILES: &[(&str, &[u8])] = {
    macro_rules! embed {
        ($($name:literal),*) => { &[$(($name, include_bytes!(concat!("../../builtin/", $name)))),*] };
    }
    embed!(
        "model.json",
        "validation.json",
        "fingerprints.bin",
        "member-1.safetensors",
        "member-2.safetensors",
        "member-3.safetensors"
    )
};
#[cfg(not(feature = "builtin"))]
static FILES: &[(&str, &[u8])] = &[];

impl Model {
    /// The screening model that comes with the program.
    pub fn builtin() -> Result<Self, Error> {
        Self::read(Path::new("the built-in model"), |name| {
            let file = FILES.iter().find(|(embedded, _)| *embedded == name);
            file.map(|&(_, bytes)| Cow::Borrowed(bytes)).ok_or(Error::NoBuiltIn)
        })
    }
}
