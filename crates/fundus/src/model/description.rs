//! `model.json`.

use std::path::{Component, Path};

use fundus_image::{PREPARATION_VERSION, Preparation};
use fundus_nn::{Architecture, Arithmetic, Network, Normalisation};
use serde::{Deserialize, Serialize};

use super::{Calibration, Error, OperatingPoint, Source, Views};
use crate::classes::Classes;

/// The version of the model folder that this release writes, and the latest that it reads.
pub const FORMAT: u32 = 1;

/// The largest side of a prepared photograph.
const LARGEST_SIZE: usize = 4096;

/// A file of the model's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredFile {
    pub file: String,
    pub blake3: String,
}

impl StoredFile {
    pub fn of(name: &str, bytes: &[u8]) -> Self {
        Self { file: name.to_owned(), blake3: blake3::hash(bytes).to_string() }
    }

    fn has_plain_name(&self) -> bool {
        let mut parts = Path::new(&self.file).components();
        matches!((parts.next(), parts.next()), (Some(Component::Normal(_)), None))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredMember {
    pub network: Architecture,
    pub size: usize,
    pub normalisation: Normalisation,
    #[serde(flatten)]
    pub weights: StoredFile,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub format: u32,
    pub preparation_version: u32,
    #[serde(flatten)]
    pub classes: Classes,
    pub preparation: Preparation,
    pub views: Views,
    /// A model that does not say has not been checked in bf16.
    #[serde(default)]
    pub arithmetic: Arithmetic,
    pub members: Vec<StoredMember>,
    pub calibration: Calibration,
    #[serde(flatten)]
    pub operating_point: OperatingPoint,
    pub validation: StoredFile,
    pub fingerprints: StoredFile,
    pub sources: Vec<Source>,
    pub recipe: serde_json::Value,
}

impl Description {
    /// Reads the versions first: a newer format may differ in everything else.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versions {
            format: u32,
            #[serde(default)]
            preparation_version: u32,
        }
        let damaged = |problem: String| Error::Damaged { path: path.to_owned(), problem };
        let versions: Versions =
            serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        for (what, found, known) in [
            ("format", versions.format, FORMAT),
            ("preparation", versions.preparation_version, PREPARATION_VERSION),
        ] {
            if found > known {
                return Err(Error::Newer { path: path.to_owned(), what, found, known });
            }
        }
        let description: Self =
            serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        description.check().map_err(damaged)?;
        Ok(description)
    }

    /// What the rest of the program relies on.
    pub fn check(&self) -> Result<(), String> {
        if self.members.is_empty() {
            return Err("it has no members".into());
        }
        if let Some(stray) = self.files().find(|file| !file.has_plain_name()) {
            return Err(format!("{:?} is not a file in the model's folder", stray.file));
        }
        if !(2..=LARGEST_SIZE).contains(&self.preparation.size) {
            return Err(format!("photographs cannot be prepared at {} px", self.preparation.size));
        }
        for &StoredMember { network, size, normalisation, .. } in &self.members {
            let network = Network { architecture: network, outputs: 1, normalisation };
            network.graph(size).map_err(|error| error.to_string())?;
        }
        if !self.calibration.fits(&self.classes) {
            return Err("its calibration does not fit its classes".into());
        }
        if !self.operating_point.fits(&self.classes) {
            return Err("its thresholds do not fit its classes".into());
        }
        Ok(())
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("its keys are text") + "\n"
    }

    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        let weights = self.members.iter().map(|member| &member.weights);
        weights.chain([&self.validation, &self.fingerprints])
    }

    pub fn id(&self) -> String {
        let digests: String = self.members.iter().map(|m| m.weights.blake3.as_str()).collect();
        // The letter keeps a spreadsheet from reading `12e456789012` as a number.
        format!("m{}", &blake3::hash(digests.as_bytes()).to_hex()[..11])
    }
}
