//! Inference.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::backend::{Inputs, Instance, Program, Sharing};
use crate::plan::{View, plan_inference};
use crate::{Device, Error, Graph, Network, Picture, Weights};

/// A network's answer for one picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// One a class.
    pub logits: Vec<f32>,
    /// The width and height of a map.
    pub map_side: usize,
    /// A class activation map for each class in turn. Its mean is the class's logit.
    pub maps: Vec<f32>,
}

/// A trained network, ready to run. Many threads can use it at once.
pub struct Predictor {
    program: Box<dyn Program>,
    instructions: usize,
    maps: View,
    idle: Mutex<Vec<Box<dyn Instance>>>,
}

impl Predictor {
    /// Prepares the network for pictures sampled at `size` pixels a side.
    pub fn new(
        device: &Device,
        network: &Network,
        weights: &Weights,
        size: usize,
    ) -> Result<Self, Error> {
        Self::on_graph(device, &network.graph(size)?, weights)
    }

    pub(crate) fn on_graph(
        device: &Device,
        graph: &Graph,
        weights: &Weights,
    ) -> Result<Self, Error> {
        let (plan, maps) = plan_inference(graph, weights, device.0.capabilities())?;
        Ok(Self {
            program: device.0.compile(&plan)?,
            instructions: plan.instructions.len(),
            maps,
            idle: Mutex::default(),
        })
    }

    /// Runs each picture by itself, so that its answer cannot depend on the others.
    pub fn predict(&self, pictures: &[Picture]) -> Result<Vec<Output>, Error> {
        pictures.par_iter().map(|picture| self.predict_one(picture)).collect()
    }

    fn predict_one(&self, picture: &Picture) -> Result<Output, Error> {
        picture.check()?;
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut instance =
            spare.map_or_else(|| self.program.instantiate(Sharing::OneOfMany), Ok)?;
        instance.run(
            0..self.instructions,
            &Inputs { pictures: std::slice::from_ref(picture), ..Inputs::default() },
        )?;
        let mut by_pixel = Vec::new();
        instance.read(self.maps, &mut by_pixel)?;
        idle().push(instance);

        let (classes, pixels) = (self.maps.channels, self.maps.pixels());
        let maps: Vec<f32> = (0..classes)
            .flat_map(|class| by_pixel[class..].iter().step_by(classes).copied())
            .collect();
        let logits: Vec<f32> =
            maps.chunks(pixels).map(|map| map.iter().sum::<f32>() / pixels as f32).collect();
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err(Error::NotFinite);
        }
        Ok(Output { logits, map_side: self.maps.width, maps })
    }
}
