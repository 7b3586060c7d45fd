//! A trained ensemble and its folder.
//!
//! A [`Model`] is what is stored: weights, calibration and thresholds. An [`Ensemble`] runs its
//! members, and a [`Judge`] turns their logits into a result.

mod arithmetic;
mod builtin;
mod calibration;
mod card;
mod clinical;
mod description;
mod draft;
mod ensemble;
mod folder;
mod judge;
mod operating;
#[cfg(test)]
pub(crate) mod tests;
mod validation;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use calibration::{Calibration, Nesting};
use description::{Description, StoredFile};
pub use draft::{Case, Draft, Source};
pub use ensemble::{Ensemble, Views};
use fundus_image::{Fingerprint, Preparation};
pub use fundus_nn::Member;
use fundus_nn::{Arithmetic, Device, Network, Weights, WeightsFile};
pub use judge::Judge;
pub use operating::{Adjustment, COVERAGE, NORMAL_REFERRED, OperatingPoint};
use rayon::prelude::*;

use crate::FileError;
use crate::classes::Classes;
use crate::results::Columns;

/// A model that cannot be made, opened or adjusted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of its files cannot be read or written.
    #[error(transparent)]
    File(#[from] FileError),
    /// Its weights do not fit their network.
    #[error("the model's weights: {0}")]
    Network(#[from] fundus_nn::Error),
    /// The folder holds no model.
    #[error(
        "there is no model in {}: name a folder that holds model.json, or a finished run",
        .0.display()
    )]
    NoModel(PathBuf),
    /// The program was built without a model of its own.
    #[error("this build has no built-in model: name one with --model")]
    NoBuiltIn,
    /// A later release made the model.
    #[error(
        "{} was made by a newer release ({what} {found}; this one knows {known}): upgrade fundus",
        path.display()
    )]
    Newer {
        /// Its `model.json`.
        path: PathBuf,
        /// What has a version.
        what: &'static str,
        /// The model's version.
        found: u32,
        /// The latest that this release reads.
        known: u32,
    },
    /// A file is not what it should be.
    #[error("{} is damaged ({problem}): copy the model again", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The parts of a [`Draft`] do not fit each other.
    #[error("cannot make a model: {0}")]
    Draft(String),
    /// A class to refer on is not the model's.
    #[error("cannot refer on {name:?}: this model's findings are {}", known.join(", "))]
    UnknownClass {
        /// What was asked for.
        name: String,
        /// What could have been.
        known: Vec<String>,
    },
    /// An [`Adjustment`] makes no sense for this model.
    #[error("{0}")]
    Adjustment(String),
}

/// An ensemble with its calibration and thresholds. It names no patient and no path.
pub struct Model {
    description: Description,
    id: String,
    /// The files that the description lists, checked against their digests.
    files: BTreeMap<String, Cow<'static, [u8]>>,
    /// The model card, until it is saved. An opened model leaves its card on disk.
    card: Option<String>,
    folder: Option<PathBuf>,
}

impl Model {
    /// The model in `folder`, or the built-in one.
    pub fn open_or_builtin(folder: Option<&Path>) -> Result<Self, Error> {
        folder.map_or_else(Self::builtin, Self::open)
    }

    /// Identifies the weights: the `model` of a result.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it tells apart.
    pub fn classes(&self) -> &Classes {
        &self.description.classes
    }

    /// The columns of its results.
    pub fn columns(&self) -> Columns {
        Columns { classes: self.classes().names(), task: self.classes().task() }
    }

    /// How photographs are prepared for it.
    pub fn preparation(&self) -> &Preparation {
        &self.description.preparation
    }

    /// The views of a photograph that it averages.
    pub fn views(&self) -> Views {
        self.description.views
    }

    /// The recipe that trained it.
    pub fn recipe(&self) -> &serde_json::Value {
        &self.description.recipe
    }

    /// The data that trained it.
    pub fn sources(&self) -> &[Source] {
        &self.description.sources
    }

    /// The thresholds that it uses unless they are adjusted.
    pub fn operating_point(&self) -> &OperatingPoint {
        &self.description.operating_point
    }

    /// The folder that holds its files, if it was opened from one.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Changes with anything that could change a result, thresholds included.
    pub(crate) fn digest(&self) -> blake3::Hash {
        blake3::hash(self.description.to_json().as_bytes())
    }

    /// The fingerprint of every photograph that it was trained, validated or calibrated on.
    pub fn seen(&self) -> Vec<Fingerprint> {
        let (fingerprints, _) = self.bytes(&self.description.fingerprints).as_chunks();
        fingerprints.iter().map(|&bytes| Fingerprint::from_bytes(bytes)).collect()
    }

    /// The coarsest arithmetic that was shown not to change its answers.
    pub fn arithmetic(&self) -> Arithmetic {
        self.description.arithmetic
    }

    /// Its networks, ready to run in its [`arithmetic`](Self::arithmetic) or a finer one.
    pub fn ensemble(&self, device: &Device) -> Result<Ensemble, Error> {
        let members = self.members_as(WeightsFile::open)?;
        Ok(Ensemble::new(&device.held_to(self.arithmetic())?, &members, self.views())?)
    }

    /// Decodes its networks.
    pub fn members(&self) -> Result<Vec<Member>, Error> {
        self.members_as(Weights::from_safetensors)
    }

    fn members_as<'a, W: Send>(
        &'a self,
        read: impl Fn(&'a [u8]) -> Result<W, fundus_nn::Error> + Sync,
    ) -> Result<Vec<Member<W>>, Error> {
        let outputs = self.classes().len();
        (self.description.members.par_iter())
            .map(|stored| {
                let (architecture, normalisation) = (stored.network, stored.normalisation);
                Ok(Member {
                    network: Network { architecture, outputs, normalisation },
                    size: stored.size,
                    weights: read(self.bytes(&stored.weights))?,
                })
            })
            .collect()
    }

    pub(crate) fn calibration(&self) -> &Calibration {
        &self.description.calibration
    }

    fn bytes(&self, file: &StoredFile) -> &[u8] {
        &self.files[&file.file]
    }
}
