//! Runs a model's members.

use fundus_image::Prepared;
use fundus_nn::{Device, Error, Network, Output, Picture, Predictor, Warp, Weights};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const MIRROR: Warp = Warp([[-1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);

/// One network of an ensemble.
#[derive(Clone)]
pub struct Member {
    /// Its layers.
    pub network: Network,
    /// The side at which it sees a prepared photograph.
    pub size: usize,
    /// Its weights.
    pub weights: Weights,
}

/// The views of a photograph over which each member's logits are averaged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Views {
    /// The photograph as it is.
    #[default]
    Plain,
    /// The photograph and its left-to-right mirror image, in twice the time.
    Mirrored,
}

/// Members ready to run. Many threads can use it at once.
pub struct Ensemble {
    predictors: Vec<Predictor>,
    views: Views,
}

impl Ensemble {
    /// Prepares the members, in parallel.
    pub fn new(device: &Device, members: &[Member], views: Views) -> Result<Self, Error> {
        let prepare = |it: &Member| Predictor::new(device, &it.network, &it.weights, it.size);
        Ok(Self { predictors: members.par_iter().map(prepare).collect::<Result<_, _>>()?, views })
    }

    /// Each member's logit for each class.
    pub fn logits(&self, prepared: &Prepared) -> Result<Vec<Vec<f32>>, Error> {
        Ok(self.outputs(prepared)?.into_iter().map(|output| output.logits).collect())
    }

    /// Each member's logits and class activation maps.
    pub fn outputs(&self, prepared: &Prepared) -> Result<Vec<Output>, Error> {
        let plain = Picture::plain(prepared.pixels(), prepared.size());
        let pictures = match self.views {
            Views::Plain => &[plain][..],
            Views::Mirrored => &[plain, Picture { warp: MIRROR, ..plain }],
        };
        let run = |predictor: &Predictor| {
            let outputs = predictor.predict(pictures)?.into_iter();
            Ok(outputs.reduce(with_mirror_image).expect("there is an output for each view"))
        };
        self.predictors.par_iter().map(run).collect()
    }
}

fn with_mirror_image(mut plain: Output, mut mirrored: Output) -> Output {
    mirrored.maps.chunks_mut(mirrored.map_side).for_each(<[f32]>::reverse);
    let others = mirrored.logits.iter().chain(&mirrored.maps);
    for (value, other) in plain.logits.iter_mut().chain(&mut plain.maps).zip(others) {
        *value = value.midpoint(*other);
    }
    plain
}
