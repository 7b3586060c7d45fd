//! Runs plans an instruction at a time, and checks all that each one writes.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cases::{self, Body, Layer, Task};
use super::{against_pytorch, is_bf16, plain, relative_error};
use crate::backend::{Capabilities, Inputs, Instance, Sharing};
use crate::plan::{Instruction, Plan, Variable, plan_inference, plan_training};
use crate::{
    Arithmetic, ColourMap, Device, Graph, Optimiser, Picture, Predictor, Training, Warp, Weights,
    trainer,
};

fn instance(
    device: &Device,
    plan: &Plan,
    variables: &[Variable],
    weights: &Weights,
) -> Box<dyn Instance> {
    let mut instance =
        device.0.compile(plan, &[weights]).unwrap().instantiate(Sharing::Alone).unwrap();
    if !variables.is_empty() {
        trainer::load(&mut *instance, variables, weights).unwrap();
    }
    instance
}

fn check_plan(
    device: &Device,
    plan: &Plan,
    variables: &[Variable],
    weights: &Weights,
    inputs: &Inputs,
) {
    let instance = &mut *instance(device, plan, variables, weights);
    let read = |instance: &dyn Instance, view| {
        let mut values = Vec::new();
        instance.read(view, &mut values).unwrap();
        plain::widen(&values)
    };
    for (index, instruction) in plan.instructions.iter().enumerate() {
        let tolerance = match instruction {
            _ if !is_bf16(device) => 1e-4,
            // Only these may use Winograd's larger forms in bf16.
            Instruction::ConvolveBackward { .. } | Instruction::FilterGradient { .. } => 5e-2,
            _ => 1.5e-2,
        };
        let expected = plain::expected(instruction, inputs, weights, &|view| read(instance, view));
        instance.run(index..index + 1, inputs).unwrap();
        for (view, expected) in expected {
            // Some gradients cancel to nothing but rounding.
            let limit = tolerance
                * expected.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()))
                + 1e-6;
            for (at, (found, expected)) in
                read(instance, view).into_iter().zip(expected).enumerate()
            {
                assert!(
                    (found - expected).abs() <= limit,
                    "{device}: {found} for {expected} at {at} of {view:?}, in instruction {index}"
                );
            }
        }
    }
}

fn check_graph(
    device: &Device,
    graph: &Graph,
    training: &Training,
    task: Task,
    pictures: &[Picture],
    is_fused: bool,
) {
    let (mut weights, mut labels) = (cases::weights(graph), task.labels(0, training.batch));
    // Behind such scales, a max pool takes its input's least value and its first.
    weights.get_mut("bn1.weight").unwrap().values[..2].copy_from_slice(&[-0.5, 0.0]);
    labels.shifts = cases::noise("shifts", labels.shifts.len());
    let inputs = Inputs {
        batch: labels.with(pictures),
        coefficients: Optimiser::AdamW.coefficients(3, 0.01, 0.1, 0.9),
    };
    let own = device.0.capabilities();
    let pooling_norm = is_fused && own.pooling_norm;
    let capabilities = Capabilities { convolution_sums: is_fused, pooling_norm, ..own };
    let step = plan_training(graph, training, capabilities);
    check_plan(device, &step.plan, &step.variables, &weights, &inputs);
    let (plan, _) = plan_inference(graph, &[(&weights, 0)], 1, capabilities).unwrap();
    check_plan(
        device,
        &plan,
        &[],
        &weights,
        &Inputs { batch: labels.with(&pictures[..1]), ..inputs },
    );
}

fn layer(
    input: usize,
    size: [usize; 2],
    stride: usize,
    padding: [usize; 2],
    channels: usize,
) -> Layer {
    Layer::Convolution { input, size, stride, padding, channels, shortcut: None, relu: true }
}

fn check_layers(device: &Device, layers: Vec<Layer>, size: usize, batch: usize) {
    let pixels = cases::pixels(0, batch, size);
    let training = Task::Softmax.training(size, batch);
    check_graph(
        device,
        &Body::Layers(layers).graph(size),
        &training,
        Task::Softmax,
        &cases::pictures(&pixels, size),
        true,
    );
}

fn convolutions_of_any_geometry(device: &Device) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..40 {
        let [inputs, outputs] = [(); 2].map(|()| *[16, 32, 48, 80].choose(&mut random).unwrap());
        let size =
            *[[1, 1], [3, 3], [3, 3], [5, 5], [1, 7], [7, 1], [2, 3]].choose(&mut random).unwrap();
        let padding = size.map(|length| random.random_range(0..=length / 2));
        let tested = layer(1, size, random.random_range(1..=3), padding, outputs);
        check_layers(
            device,
            vec![layer(0, [3, 3], 1, [1, 1], inputs), tested],
            random.random_range(7..=13),
            random.random_range(2..=3),
        );
    }
}

/// Large enough for Winograd's form, several slices, several blocks and several groups of panels.
fn convolutions_that_are_cut_into_many_tasks(device: &Device) {
    for (size, batch, inputs, filter, padding, outputs) in [
        (47, 3, 32, [3, 3], [1, 1], 48),
        (16, 5, 160, [3, 3], [0, 0], 208),
        (6, 3, 320, [1, 3], [0, 1], 272),
        (33, 3, 16, [5, 5], [2, 2], 32),
        (15, 3, 48, [5, 5], [2, 1], 64),
        (17, 4, 160, [7, 1], [3, 0], 176),
        (17, 3, 32, [1, 7], [0, 2], 48),
        (31, 4, 32, [3, 1], [1, 0], 32),
    ] {
        check_layers(
            device,
            vec![layer(0, [3, 3], 1, [1, 1], inputs), layer(1, filter, 1, padding, outputs)],
            size,
            batch,
        );
    }
}

fn every_other_kernel_fused_and_not(device: &Device) {
    let colour = ColourMap {
        gamma: 1.3,
        matrix: [[1.1, 0.2, 0.0], [-0.1, 0.9, 0.1], [0.0, 0.3, 0.8]],
        offset: [0.05, -0.05, 0.1],
    };
    let warps =
        [[[0.91, -0.43, 0.13], [0.37, 1.07, -0.21]], [[-1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]].map(Warp);
    for (index, case) in against_pytorch::small_networks().enumerate() {
        let side = [case.size + 9, 2 * case.size][index % 2];
        let pixels = cases::pixels(0, case.batch, side);
        let mut pictures = cases::pictures(&pixels, side);
        pictures
            .iter_mut()
            .zip(warps)
            .for_each(|(picture, warp)| *picture = Picture { warp, colour, ..*picture });
        let training =
            Training { averaging: Some(0.9), ..case.task.training(case.size, case.batch) };
        check_graph(
            device,
            &case.network.graph(case.size),
            &training,
            case.task,
            &pictures,
            index % 2 == 0,
        );
    }
}

fn siblings_and_pools_that_run_together(device: &Device) {
    let point = |input, channels| layer(input, [1, 1], 1, [0, 0], channels);
    for (size, padding) in [(12, 0), (13, 0), (12, 1), (13, 1)] {
        let layers = vec![
            layer(0, [3, 3], 1, [1, 1], 48),
            Layer::MaxPool { input: 1, padding },
            point(2, 16),
            point(2, 48),
            layer(4, [3, 3], 1, [1, 1], 32),
            Layer::AveragePool { input: 2 },
            point(6, 32),
            Layer::AveragePool { input: 2 },
            Layer::Concatenate { parts: vec![3, 5, 7, 8] },
        ];
        check_layers(device, layers, size, 3);
    }
}

fn inference_does_not_round_the_picture(device: &Device) {
    let (size, pixels) = (20, cases::pixels(0, 1, 20));
    let graph = Body::Layers(vec![layer(0, [3, 3], 1, [1, 1], 16)]).graph(size);
    let mut weights = cases::weights(&graph);
    // A checkerboard filter cancels all but a flat picture's faint detail, which rounding would drown.
    let faint: Vec<u8> = pixels.iter().map(|level| 240 + level % 2).collect();
    let (stem, _) = graph.convolutions().next().unwrap();
    let filter = &mut weights.get_mut(&stem.filter_name()).unwrap().values;
    for (value, sign) in filter.iter_mut().zip([1, -1, 1, -1, 0, -1, 1, -1, 1].iter().cycle()) {
        *value = 100.0 * *sign as f32;
    }
    let [found, exact] = [device, &device.held_to(Arithmetic::F32).unwrap()].map(|device| {
        let predictor = Predictor::on_graph(device, &graph, &weights);
        predictor.predict(&Picture::plain(&faint, size)).unwrap().remove(0).maps
    });
    let inner = |maps: &[f32]| maps[5 * size + 1..6 * size - 1].to_vec();
    let error = relative_error(&inner(&found), &inner(&exact));
    assert!(error < 0.02, "{device}: {error}");
}

fn any_order_that_keeps_the_dependencies_gives_the_same_weights(device: &Device) {
    for case in against_pytorch::small_networks() {
        let graph = case.network.graph(case.size);
        let (weights, pixels) = (cases::weights(&graph), cases::pixels(0, case.batch, case.size));
        let step = plan_training(
            &graph,
            &case.task.training(case.size, case.batch),
            device.0.capabilities(),
        );
        let (pictures, labels) =
            (cases::pictures(&pixels, case.size), case.task.labels(0, case.batch));
        let inputs = Inputs {
            batch: labels.with(&pictures),
            coefficients: Optimiser::Adam.coefficients(1, 0.01, 0.0, 0.0),
        };
        let (dependencies, mut latest_first) = (step.plan.dependencies(), Vec::new());
        while let Some(next) = (0..dependencies.len()).rfind(|index| {
            !latest_first.contains(index)
                && dependencies[*index].iter().all(|earlier| latest_first.contains(earlier))
        }) {
            latest_first.push(next);
        }
        assert!(!latest_first.is_sorted());
        let [planned, shuffled] = [(0..dependencies.len()).collect(), latest_first].map(|order| {
            let mut instance = instance(device, &step.plan, &step.variables, &weights);
            order.into_iter().for_each(|index| instance.run(index..index + 1, &inputs).unwrap());
            let mut values = vec![Vec::new(); step.variables.len()];
            step.variables
                .iter()
                .zip(&mut values)
                .for_each(|(variable, values)| instance.read(variable.values, values).unwrap());
            values
        });
        assert!(planned == shuffled);
    }
}

on_every_back_end!(
    convolutions_of_any_geometry,
    convolutions_that_are_cut_into_many_tasks,
    every_other_kernel_fused_and_not,
    siblings_and_pools_that_run_together,
    inference_does_not_round_the_picture,
    any_order_that_keeps_the_dependencies_gives_the_same_weights,
);
