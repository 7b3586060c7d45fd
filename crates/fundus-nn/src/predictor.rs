//! Inference.

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::backend::{Inputs, Instance, Program, Sharing};
use crate::plan::{View, plan_inference};
use crate::{Batch, Device, Error, Graph, Network, Node, Operation, Picture, Tensors, Weights};

/// One network of an ensemble.
#[derive(Clone)]
pub struct Member<W = Weights> {
    /// Its layers.
    pub network: Network,
    /// The side at which it samples a picture.
    pub size: usize,
    /// Its weights.
    pub weights: W,
}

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

/// Trained networks, ready to run. Many threads can use it at once.
pub struct Predictor {
    families: Vec<Family>,
    /// For each member, its family and its place there.
    places: Vec<(usize, usize)>,
}

impl Predictor {
    /// Prepares the members. Stages that they have in common, having been frozen, are run once.
    pub fn new<W: Tensors>(device: &Device, members: &[Member<W>]) -> Result<Self, Error> {
        Self::in_batches(device, members, NonZeroUsize::MIN)
    }

    /// The same, to run so many pictures at a time, which keeps a card busier. Answers may round
    /// differently with another `batch`.
    pub fn in_batches<W: Tensors>(
        device: &Device,
        members: &[Member<W>],
        batch: NonZeroUsize,
    ) -> Result<Self, Error> {
        let mut families: Vec<(&Member<W>, Graph, Vec<Relative>)> = Vec::new();
        let mut places = Vec::new();
        for member in members {
            let mut common = 0;
            let family = families.iter().position(|(first, graph, _)| {
                let is_alike = (first.network, first.size) == (member.network, member.size);
                common = if is_alike { common_stages(graph, first, member) } else { 0 };
                common > 0
            });
            let family = family.unwrap_or(families.len());
            if family == families.len() {
                families.push((member, member.network.graph(member.size)?, Vec::new()));
            }
            let (.., relatives) = &mut families[family];
            places.push((family, relatives.len()));
            relatives.push((&member.weights, common));
        }
        let families =
            families.iter().map(|(_, graph, all)| Family::new(device, graph, all, batch.get()));
        Ok(Self { families: families.collect::<Result<_, _>>()?, places })
    }

    #[cfg(test)]
    pub(crate) fn on_graph(device: &Device, graph: &Graph, weights: &Weights) -> Self {
        let family = Family::new(device, graph, &[(weights, 0)], 1).unwrap();
        Self { families: vec![family], places: vec![(0, 0)] }
    }

    /// Each member's answer. A picture runs by itself, so its answer cannot depend on any other.
    pub fn predict(&self, picture: &Picture) -> Result<Vec<Output>, Error> {
        Ok(self.predict_all(std::slice::from_ref(picture))?.swap_remove(0))
    }

    /// For each picture, each member's answer. The batches run one after another.
    pub fn predict_all(&self, pictures: &[Picture]) -> Result<Vec<Vec<Output>>, Error> {
        pictures.iter().try_for_each(Picture::check)?;
        let outputs = self.families.par_iter().map(|family| family.predict(pictures));
        let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        let answers = |picture: usize| {
            self.places
                .iter()
                .map(|&(family, place)| outputs[family][place][picture].clone())
                .collect()
        };
        Ok((0..pictures.len()).map(answers).collect())
    }
}

/// How many stages, from the input, have equal tensors in both.
fn common_stages<W: Tensors>(graph: &Graph, one: &Member<W>, other: &Member<W>) -> usize {
    let is_equal = |name: &String| matches!((one.weights.tensor(name), other.weights.tensor(name)), (Ok(a), Ok(b)) if a == b);
    let differs = |node: &&Node| match &node.operation {
        Operation::Convolution(layer) => {
            !(layer.norm_names().iter().all(is_equal) && is_equal(&layer.filter_name()))
        }
        _ => false,
    };
    graph.nodes.iter().find(differs).map_or(usize::MAX, |node| node.stage)
}

/// A member's weights, and the stages that it has in common with its family's first.
type Relative<'a> = (&'a dyn Tensors, usize);

/// Members that begin alike, as one program.
struct Family {
    program: Box<dyn Program>,
    instructions: usize,
    maps: Vec<View>,
    idle: Mutex<Vec<Box<dyn Instance>>>,
}

impl Family {
    fn new(
        device: &Device,
        graph: &Graph,
        relatives: &[Relative],
        batch: usize,
    ) -> Result<Self, Error> {
        let (plan, maps) = plan_inference(graph, relatives, batch, device.0.capabilities())?;
        let members: Vec<_> = relatives.iter().map(|&(weights, _)| weights).collect();
        let program = device.0.compile(&plan, &members)?;
        Ok(Self { program, instructions: plan.instructions.len(), maps, idle: Mutex::default() })
    }

    /// For each relative, each picture's answer.
    fn predict(&self, pictures: &[Picture]) -> Result<Vec<Vec<Output>>, Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut instance =
            spare.map_or_else(|| self.program.instantiate(Sharing::OneOfMany), Ok)?;
        let (size, mut values) = (self.maps[0].batch, Vec::new());
        let mut outputs = Vec::from_iter(self.maps.iter().map(|_| Vec::new()));
        for some in pictures.chunks(size) {
            let filled = Vec::from_iter(some.iter().copied().cycle().take(size));
            let batch = Batch { pictures: &filled, ..Batch::default() };
            instance.run(0..self.instructions, &Inputs { batch, ..Inputs::default() })?;
            for (&view, outputs) in self.maps.iter().zip(&mut outputs) {
                instance.read(view, &mut values)?;
                let each = values.chunks(view.len() / size).take(some.len());
                outputs.extend(each.map(|by_pixel| Output::new(view, by_pixel)));
            }
        }
        idle().push(instance);
        outputs.into_iter().map(|all| all.into_iter().collect()).collect()
    }
}

impl Output {
    fn new(view: View, by_pixel: &[f32]) -> Result<Self, Error> {
        let (classes, pixels) = (view.channels, view.height * view.width);
        let maps: Vec<f32> = (0..classes)
            .flat_map(|class| by_pixel[class..].iter().step_by(classes).copied())
            .collect();
        let logits: Vec<f32> =
            maps.chunks(pixels).map(|map| map.iter().sum::<f32>() / pixels as f32).collect();
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err(Error::NotFinite);
        }
        Ok(Self { logits, map_side: view.width, maps })
    }
}
