//! Everything that decides what a training produces, as one TOML document.

mod check;
pub(crate) mod layers;
mod options;
mod start;

use std::path::Path;

use fundus_image::{Crop, Preparation};
use fundus_nn::{Architecture, Optimiser, Storage};
use serde::{Deserialize, Serialize};

pub use layers::Difference;
pub use options::{
    Augmentation, Balance, ClassList, Flip, HeldOut, Logging, Sample, Schedule, Sources,
};
pub use start::{PerMember, Start};

use crate::FileError;
use crate::classes::{Class, Label, NormalRule, Task};
use crate::dataset::SplitPlan;
use crate::model::{NORMAL_REFERRED, Views};

const BUILT_IN: [(&str, &str); 4] = [
    ("screening", include_str!("../../recipes/screening.toml")),
    ("quick", include_str!("../../recipes/quick.toml")),
    ("inception-ensemble", include_str!("../../recipes/inception-ensemble.toml")),
    ("resnet-single", include_str!("../../recipes/resnet-single.toml")),
];

/// Why there is no recipe.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name is neither a built-in recipe nor a file.
    #[error("`{0}` is neither a file nor a built-in recipe ({names})", names = Recipe::built_in_names().join(", "))]
    Unknown(String),
    /// The file could not be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// A key or a value is wrong.
    #[error("{place}: {problem}")]
    Invalid {
        /// The file, or `--set`.
        place: String,
        /// The key, and what it should hold.
        problem: String,
    },
}

/// How to train a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// What reports call the recipe.
    pub name: String,
    /// One class a photograph, or any number of findings.
    pub task: Task,
    /// What the model tells apart. Empty: the data's top-level labels.
    pub classes: Vec<Class>,
    /// Whether `classes` bends to the data.
    pub class_list: ClassList,
    /// Labels that an adapted list takes up only if they mostly come without any of its classes.
    pub secondary_labels: Vec<Label>,
    /// Which eyes count as normal.
    pub normal: NormalRule,
    /// If not empty, only photographs whose whole `source_label` is one of these are used.
    pub source_labels: Vec<String>,
    /// The members' networks.
    pub network: PerMember<Architecture>,
    /// Where the members' weights start from.
    pub weights: PerMember<Start>,
    /// The number of networks in the ensemble.
    pub members: usize,
    /// The side, in pixels, of the square that the networks see.
    pub size: usize,
    /// Fractions of `size`, each used for an equal share of the epochs.
    pub growth: Vec<f64>,
    /// Whether the round field is cut out first.
    pub crop: Crop,
    /// Passes over the training photographs.
    pub epochs: usize,
    /// Photographs in a step.
    pub batch: usize,
    /// The update rule.
    pub optimiser: Optimiser,
    /// The highest learning rate.
    pub learning_rate: f64,
    /// As PyTorch defines it for the optimiser.
    pub weight_decay: f64,
    /// The learning rate after the warm-up.
    pub schedule: Schedule,
    /// The share of the steps over which the learning rate rises from nothing.
    pub warm_up: f64,
    /// Which photographs a member trains on.
    pub sample: Sample,
    /// What is done about rare classes.
    pub balance: Balance,
    /// What is done about a disease being commoner in one source than in another.
    pub sources: Sources,
    /// The decay of a moving average of the weights, which becomes the member. 0: none.
    pub averaging: f64,
    /// Stages, from the input, that keep their starting weights.
    pub frozen_stages: usize,
    /// Decides the new weights, the samples, their order and the augmentation, but not the split.
    pub seed: u64,
    /// If not 0, the validation patients are drawn afresh with this seed; the test patients stay.
    pub validation_seed: u64,
    /// How the model's weights are stored.
    pub storage: Storage,
    /// The views of a photograph that the model averages.
    pub test_views: Views,
    /// The share of normal eyes that the thresholds refer.
    pub normal_referred: f64,
    /// Random changes to the training photographs.
    pub augmentation: Augmentation,
    /// How patients are divided, where the data does not say.
    pub split: SplitPlan,
    /// What is measured during training.
    pub log: Logging,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            name: "custom".into(),
            task: Task::Independent,
            classes: Vec::new(),
            class_list: ClassList::Fixed,
            secondary_labels: Vec::new(),
            normal: NormalRule::Stated,
            source_labels: Vec::new(),
            network: Architecture::ResNet18.into(),
            weights: Start::ImageNet.into(),
            members: 1,
            size: 224,
            growth: vec![1.0],
            crop: Crop::Field,
            epochs: 10,
            batch: 32,
            optimiser: Optimiser::AdamW,
            learning_rate: 0.0005,
            weight_decay: 0.0,
            schedule: Schedule::Cosine,
            warm_up: 0.1,
            sample: Sample::All,
            balance: Balance::None,
            sources: Sources::Pooled,
            averaging: 0.0,
            frozen_stages: 0,
            seed: 0,
            validation_seed: 0,
            storage: Storage::F32,
            test_views: Views::Plain,
            normal_referred: NORMAL_REFERRED,
            augmentation: Augmentation::default(),
            split: SplitPlan::default(),
            log: Logging::default(),
        }
    }
}

impl Recipe {
    /// The names of the built-in recipes. The first is the default.
    pub fn built_in_names() -> [&'static str; 4] {
        BUILT_IN.map(|(name, _)| name)
    }

    /// The built-in recipe of that name.
    pub fn built_in(name: &str) -> Option<Self> {
        let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
        Some(Self::parse(text, Path::new("")).expect("the built-in recipes are valid"))
    }

    /// A built-in recipe or a TOML file, changed by `KEY=VALUE` settings.
    pub fn load(name_or_file: &str, settings: &[String]) -> Result<Self, Error> {
        let invalid = |place: &str, problem| Error::Invalid { place: place.into(), problem };
        let path = Path::new(name_or_file);
        let recipe = match Self::built_in(name_or_file) {
            Some(recipe) => recipe,
            None if path.is_file() => {
                let text = std::fs::read_to_string(path).map_err(FileError::on("read", path))?;
                Self::parse(&text, path.parent().unwrap_or(path))
                    .map_err(|problem| invalid(name_or_file, problem))?
            }
            None => return Err(Error::Unknown(name_or_file.into())),
        };
        layers::from_settings(settings)
            .and_then(|layer| layers::apply(&recipe, layer, Path::new("")))
            .map_err(|problem| invalid("--set", problem))
    }

    /// Checks the values. A recipe from [`Self::load`] is checked already.
    pub fn check(&self) -> Result<(), Error> {
        check::values(self)
            .map_err(|problem| Error::Invalid { place: format!("recipe {}", self.name), problem })
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let mut layer: toml::Table = toml::from_str(text).map_err(|error| error.to_string())?;
        let base = match layer.remove("extends") {
            None => Self::default(),
            Some(name) => name.as_str().and_then(Self::built_in).ok_or_else(|| {
                format!("`extends` is {name}; use one of {}", Self::built_in_names().join(", "))
            })?,
        };
        layers::apply(&base, layer, folder)
    }

    /// How photographs are prepared for the model.
    pub fn preparation(&self) -> Preparation {
        Preparation { size: self.size, crop: self.crop }
    }

    /// The side at which a member trains in an epoch, both counted from 0.
    pub fn size_in(&self, member: usize, epoch: usize) -> usize {
        // Counted from the end, so that however few the epochs, the last is at full size.
        let from_end = (self.epochs - 1 - epoch) * self.growth.len() / self.epochs;
        let fraction = self.growth[self.growth.len() - 1 - from_end];
        if fraction == 1.0 {
            return self.size;
        }
        let rounded = (self.size as f64 * fraction / 16.0).round() as usize * 16;
        rounded.clamp(self.network.of(member).smallest_size(), self.size)
    }

    /// The recipe as a model may carry it: with no path in it.
    pub fn public(&self) -> Self {
        let weights = self.weights.map(|start| match start {
            Start::Local(_) => Start::Local("LOCAL-WEIGHTS".into()),
            other => other.clone(),
        });
        Self { weights, ..self.clone() }
    }

    /// A recipe file with every key.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a checked recipe has only TOML values")
    }

    /// The keys whose values differ in `other`.
    pub fn differences(&self, other: &Self) -> Vec<Difference> {
        layers::differences(self, other)
    }

    /// The options of `fundus train` that give this recipe, if it stems from a built-in one.
    pub fn as_options(&self) -> Option<String> {
        let settings = Self::built_in(&self.name)?.differences(self).into_iter().map(|change| {
            format!(" --set '{}={}'", change.key, change.after.replace('\'', r"'\''"))
        });
        Some(format!("--recipe {}{}", self.name, settings.collect::<String>()))
    }
}

#[cfg(test)]
mod tests;
