//! Runs a model's members.

use fundus_image::Prepared;
use fundus_nn::{Device, Error, Member, Output, Picture, Predictor, Tensors, Warp};
use serde::{Deserialize, Serialize};

const MIRROR: Warp = Warp([[-1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);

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
    predictor: Predictor,
    views: Views,
}

impl Ensemble {
    /// Prepares the members.
    pub fn new<W: Tensors>(
        device: &Device,
        members: &[Member<W>],
        views: Views,
    ) -> Result<Self, Error> {
        Ok(Self { predictor: Predictor::new(device, members)?, views })
    }

    /// Each member's logit for each class.
    pub fn logits(&self, prepared: &Prepared) -> Result<Vec<Vec<f32>>, Error> {
        Ok(self.outputs(prepared)?.into_iter().map(|output| output.logits).collect())
    }

    /// Each member's logits and class activation maps.
    pub fn outputs(&self, prepared: &Prepared) -> Result<Vec<Output>, Error> {
        let plain = Picture::plain(prepared.pixels(), prepared.size());
        if self.views == Views::Plain {
            return self.predictor.predict(&plain);
        }
        let mirrored = Picture { warp: MIRROR, ..plain };
        let (plain, mirrored) =
            rayon::join(|| self.predictor.predict(&plain), || self.predictor.predict(&mirrored));
        Ok(plain?.into_iter().zip(mirrored?).map(with_mirror_image).collect())
    }
}

fn with_mirror_image((mut plain, mut mirrored): (Output, Output)) -> Output {
    mirrored.maps.chunks_mut(mirrored.map_side).for_each(<[f32]>::reverse);
    let others = mirrored.logits.iter().chain(&mirrored.maps);
    for (value, other) in plain.logits.iter_mut().chain(&mut plain.maps).zip(others) {
        *value = value.midpoint(*other);
    }
    plain
}
