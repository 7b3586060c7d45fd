//! Logits, gradients and training steps against PyTorch's in f64. Beside each group of values
//! stands PyTorch's own error in f32 and under bf16 autocast.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cases::{self, Body, Task};
use super::{is_bf16, relative_error};
use crate::{
    Architecture, Device, Network, Normalisation, Optimiser, Predictor, Trainer, Training, Weights,
};

/// What f32 gradients can be off by when rounding switches a single ReLU or maximum, as it does in
/// PyTorch too. Otherwise they are off by about 1e-5.
const SWITCHED: f32 = 1e-2;

#[derive(Deserialize)]
struct Reference {
    logits: Vec<LogitsCase>,
    pretrained: Vec<PretrainedCase>,
    gradients: Vec<TrainingCase>,
    steps: Vec<TrainingCase>,
}

/// Values by name; of a long tensor, an even sample.
#[derive(Deserialize)]
struct Expected {
    values: BTreeMap<String, Vec<f32>>,
    f32_error: f32,
    bf16_error: f32,
}

#[derive(Deserialize)]
struct LogitsCase {
    network: Body,
    size: usize,
    logits: Expected,
}

#[derive(Deserialize)]
struct PretrainedCase {
    repository: String,
    network: Architecture,
    normalisation: Normalisation,
    size: usize,
    logits: Expected,
}

#[derive(Deserialize)]
pub struct TrainingCase {
    pub network: Body,
    pub size: usize,
    pub batch: usize,
    pub task: Task,
    optimiser: Optimiser,
    learning_rate: f32,
    weight_decay: f32,
    expected: BTreeMap<String, Expected>,
}

fn reference() -> Reference {
    serde_json::from_str(include_str!("pytorch.json")).unwrap()
}

/// Small networks that between them have every kind of layer.
pub fn small_networks() -> impl Iterator<Item = TrainingCase> {
    reference().gradients.into_iter().filter(|case| matches!(case.network, Body::Layers(_)))
}

impl Expected {
    /// The root mean square of the tensors' relative errors must be under `floor`, or within twice
    /// PyTorch's own at the device's precision.
    #[track_caller]
    fn check(&self, device: &Device, what: &str, floor: f32, found: impl Fn(&str) -> Vec<f32>) {
        let error = |(name, expected): (&String, &Vec<f32>)| {
            let found = found(name);
            let sample: Vec<f32> = (0..expected.len())
                .map(|index| found[index * (found.len() - 1) / (expected.len() - 1).max(1)])
                .collect();
            relative_error(&sample, expected).powi(2)
        };
        let error = (self.values.iter().map(error).sum::<f32>() / self.values.len() as f32).sqrt();
        let own = if is_bf16(device) { self.bf16_error } else { self.f32_error };
        println!("{device}: {what}: error {error:.1e}, PyTorch's own {own:.1e}");
        assert!(own < 0.4, "{what} is too ill-conditioned to test anything");
        assert!(
            error < (2.0 * own).max(floor),
            "{device}: {what}: error {error}, PyTorch's own {own}"
        );
    }

    fn check_logits(&self, device: &Device, what: &str, predictor: &Predictor, size: usize) {
        let pixels = cases::pixels(0, 2, size);
        let logits = |picture: &_| predictor.predict(picture).unwrap().remove(0).logits;
        let logits: Vec<f32> = cases::pictures(&pixels, size).iter().flat_map(logits).collect();
        self.check(device, what, 1e-3, |_| logits.clone());
    }
}

impl TrainingCase {
    /// The losses, and the trainer's state at the start and at the end.
    fn run(&self, device: &Device, steps: usize) -> (Vec<f32>, Weights, Weights) {
        let graph = self.network.graph(self.size);
        let start = cases::weights(&graph);
        let training = Training {
            optimiser: self.optimiser,
            weight_decay: self.weight_decay,
            ..self.task.training(self.size, self.batch)
        };
        let mut trainer = Trainer::on_graph(device, &graph, &start, &training).unwrap();
        let step = |step| {
            let (pixels, labels) =
                (cases::pixels(step, self.batch, self.size), self.task.labels(step, self.batch));
            trainer
                .step(labels.with(&cases::pictures(&pixels, self.size)), self.learning_rate)
                .unwrap()
                .loss
        };
        ((0..steps).map(step).collect(), start, trainer.state())
    }
}

fn logits_of_every_architecture(device: &Device) {
    for (index, case) in reference().logits.iter().enumerate() {
        let graph = case.network.graph(case.size);
        let weights = cases::weights(&graph);
        let predictor = Predictor::on_graph(device, &graph, &weights);
        case.logits.check_logits(device, &format!("logits {index}"), &predictor, case.size);
    }
}

fn logits_of_pretrained_networks(device: &Device) {
    for case in reference().pretrained {
        let (owner, name) = case.repository.split_once('/').unwrap();
        let file = hf_hub::HFClientSync::new()
            .unwrap()
            .model(owner, name)
            .download_file()
            .filename("model.safetensors")
            .send()
            .unwrap();
        let weights = Weights::from_safetensors(&std::fs::read(file).unwrap()).unwrap();
        let network = Network {
            architecture: case.network,
            outputs: 1000,
            normalisation: case.normalisation,
        };
        let predictor = Predictor::on_graph(device, &network.graph(case.size).unwrap(), &weights);
        case.logits.check_logits(device, &case.repository, &predictor, case.size);
    }
}

fn gradients(device: &Device) {
    for (index, case) in reference().gradients.iter().enumerate() {
        let (_, _, state) = case.run(device, 1);
        // After one step, Adam's first moment is a tenth of the gradient.
        let gradient = |name: &str| {
            state
                .get(&format!("first_moment/{name}"))
                .unwrap()
                .values
                .iter()
                .map(|m| 10.0 * m)
                .collect()
        };
        case.expected["gradients"].check(device, &format!("gradients {index}"), SWITCHED, gradient);
    }
}

fn ten_steps_of_each_optimiser(device: &Device) {
    for (index, case) in reference().steps.iter().enumerate() {
        let (losses, start, end) = case.run(device, 10);
        let change = |name: &str| {
            end.get(name)
                .unwrap()
                .values
                .iter()
                .zip(&start.get(name).unwrap().values)
                .map(|(end, start)| end - start)
                .collect()
        };
        let what = |group: &str| format!("{group} {index}, {:?}", case.optimiser);
        case.expected["losses"].check(device, &what("losses"), 1e-3, |_| losses.clone());
        for group in ["weight changes", "running statistics changes"] {
            case.expected[group].check(device, &what(group), SWITCHED, change);
        }
    }
}

on_every_back_end!(
    logits_of_every_architecture,
    #[ignore = "downloads weights"]
    logits_of_pretrained_networks,
    gradients,
    ten_steps_of_each_optimiser,
);
