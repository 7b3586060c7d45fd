//! The weights that members start from.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use fundus_image::Fingerprint;
use fundus_nn::{Architecture, Network, Normalisation, Weights};
use serde::{Deserialize, Serialize};

use super::Error;
use super::folder::read;
use crate::Progress;
use crate::model::{Member, Model};
use crate::recipe::{Recipe, Start};

/// What a member takes from its starting weights, besides the weights.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Heritage {
    pub normalisation: Normalisation,
    /// The photographs that went into an earlier model.
    pub seen: Vec<Fingerprint>,
}

pub(super) struct Origin {
    pub heritage: Heritage,
    weights: Option<Weights>,
}

impl Origin {
    fn new(normalisation: Normalisation, weights: Option<Weights>) -> Self {
        Self { heritage: Heritage { normalisation, seen: Vec::new() }, weights }
    }

    pub fn starting_weights(
        &self,
        network: &Network,
        seed: u64,
    ) -> Result<Weights, fundus_nn::Error> {
        match &self.weights {
            Some(weights) => network.with_new_head(weights, seed),
            None => Ok(network.random_weights(seed)),
        }
    }
}

/// The origins of some members, all fetched and checked before any is trained.
pub(super) struct Origins(HashMap<usize, Arc<Origin>>);

impl Origins {
    pub fn fetch(
        recipe: &Recipe,
        members: impl Iterator<Item = usize>,
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        let mut fetched = HashMap::new();
        let mut origins = HashMap::new();
        for member in members {
            let (architecture, start) = (*recipe.network.of(member), recipe.weights.of(member));
            let key = format!("{architecture} {start}");
            if !fetched.contains_key(&key) {
                let choices = fetch(architecture, start, progress)?;
                fetched.insert(key.clone(), choices.into_iter().map(Arc::new).collect::<Vec<_>>());
            }
            let choices = &fetched[&key];
            origins.insert(member, Arc::clone(&choices[member % choices.len()]));
        }
        Ok(Self(origins))
    }

    pub fn of(&self, member: usize) -> Option<Arc<Origin>> {
        self.0.get(&member).cloned()
    }
}

/// Checks that every member's starting weights can be had, and fit its network.
pub fn check_weights(recipe: &Recipe, progress: &dyn Progress) -> Result<(), Error> {
    Origins::fetch(recipe, 0..recipe.members, progress).map(drop)
}

/// One origin or, from an ensemble, one for each of its members with this network.
fn fetch(
    architecture: Architecture,
    start: &Start,
    progress: &dyn Progress,
) -> Result<Vec<Origin>, Error> {
    let name = match start {
        Start::ImageNet => imagenet_name(architecture).to_owned(),
        other => other.to_string(),
    };
    let missing = |problem| Error::NoWeights { name: name.clone(), problem };
    let wrong =
        |problem| Error::WrongWeights { name: name.clone(), network: architecture, problem };
    let from_model = |folder: Option<&Path>| {
        let model = Model::open_or_builtin(folder).map_err(|error| missing(error.to_string()))?;
        let mut members = model.members()?;
        let first = members[0].network.architecture;
        members.retain(|member| member.network.architecture == architecture);
        if members.is_empty() {
            return Err(wrong(format!("its first member is a {first}")));
        }
        let origin = |Member { network, weights, .. }| Origin {
            heritage: Heritage { normalisation: network.normalisation, seen: model.seen() },
            weights: Some(weights),
        };
        Ok(members.into_iter().map(origin).collect())
    };
    let origin = match start {
        Start::Random => return Ok(vec![Origin::new(Normalisation::IMAGENET, None)]),
        Start::BuiltIn => return from_model(None),
        Start::Local(path) if path.is_dir() => return from_model(Some(path)),
        Start::Local(path) => {
            // A member's file alone would lose the record of what it has seen.
            let folder = path.parent().filter(|folder| folder.join("model.json").exists());
            let mut origin =
                from_file(path, &path.with_file_name("config.json")).map_err(missing)?;
            if folder.is_some() {
                origin.heritage = from_model(folder)?.swap_remove(0).heritage;
            }
            origin
        }
        Start::ImageNet | Start::Hub(_) => from_hub(&name, progress).map_err(missing)?,
    };
    let trial = Network { architecture, outputs: 1, normalisation: origin.heritage.normalisation };
    origin.starting_weights(&trial, 0).map_err(|error| wrong(error.to_string()))?;
    Ok(vec![origin])
}

fn imagenet_name(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::ResNet18 => "timm/resnet18.tv_in1k",
        Architecture::ResNet34 => "timm/resnet34.a1_in1k",
        Architecture::ResNet50 => "timm/resnet50.a1_in1k",
        Architecture::ResNet101 => "timm/resnet101.a1_in1k",
        Architecture::ResNet152 => "timm/resnet152.a1_in1k",
        Architecture::InceptionV3 => "timm/inception_v3.tv_in1k",
    }
}

fn text(error: impl Display) -> String {
    error.to_string()
}

fn from_hub(name: &str, progress: &dyn Progress) -> Result<Origin, String> {
    let is_offline = std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()));
    let (owner, repository) = hf_hub::split_id(name);
    let repository = hf_hub::HFClientSync::new().map_err(text)?.model(owner, repository);
    let download = |file: &str| {
        let request = || repository.download_file().filename(file);
        // The cached copy comes first, so that the members of a run start from the same revision
        // and a machine with no network does not wait for one.
        request().local_files_only(true).send().or_else(|_| {
            if is_offline {
                return Err(format!(
                    "HF_HUB_OFFLINE is set, and the hub's cache has no {file} of theirs"
                ));
            }
            progress.note(&format!("Downloading {file} of {name}."));
            request().send().map_err(text)
        })
    };
    let config = download("config.json")?;
    from_file(&download("model.safetensors")?, &config)
}

/// The mean and deviation come from timm's `config.json`, or are ImageNet's if there is none.
fn from_file(weights: &Path, config: &Path) -> Result<Origin, String> {
    #[derive(Deserialize)]
    struct Config {
        pretrained_cfg: Option<Pretrained>,
    }
    #[derive(Deserialize)]
    struct Pretrained {
        mean: [f32; 3],
        std: [f32; 3],
    }
    let weights = Weights::from_safetensors(&read(weights).map_err(text)?).map_err(text)?;
    let mut normalisation = Normalisation::IMAGENET;
    if config.exists() {
        let Config { pretrained_cfg } = serde_json::from_slice(&read(config).map_err(text)?)
            .map_err(|error| format!("{}: {error}", config.display()))?;
        if let Some(Pretrained { mean, std }) = pretrained_cfg {
            normalisation = Normalisation { mean, deviation: std };
        }
    }
    Ok(Origin::new(normalisation, Some(weights)))
}
