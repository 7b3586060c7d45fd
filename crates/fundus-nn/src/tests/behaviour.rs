//! What the public types promise.

use std::sync::Arc;

use super::cases::{self, CLASSES, Task};
use super::relative_error;
use crate::plan::plan_training;
use crate::*;

const SIZE: usize = 48;
const BATCH: usize = 4;
const NETWORK: Network = Network {
    architecture: Architecture::ResNet18,
    outputs: CLASSES,
    normalisation: Normalisation::IMAGENET,
};

fn training() -> Training {
    Training { averaging: Some(0.9), ..Task::Sigmoid.training(SIZE, BATCH) }
}

fn predictor<W: Tensors>(device: &Device, members: impl IntoIterator<Item = W>) -> Predictor {
    let member = |weights| Member { network: NETWORK, size: SIZE, weights };
    Predictor::new(device, &Vec::from_iter(members.into_iter().map(member))).unwrap()
}

fn train(trainer: &mut Trainer, steps: std::ops::Range<usize>) {
    for step in steps {
        let pixels = cases::pixels(step, BATCH, SIZE);
        trainer
            .step(Task::Sigmoid.labels(step, BATCH).with(&cases::pictures(&pixels, SIZE)), 1e-3)
            .unwrap();
    }
}

fn neither_resuming_nor_the_thread_count_changes_a_bit(device: &Device) {
    let start = NETWORK.random_weights(1);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let mut straight = Trainer::new(device, &NETWORK, &start, &training()).unwrap();
    pool(1).install(|| train(&mut straight, 0..2));
    let stored = Weights::from_safetensors(&straight.state().to_safetensors(Storage::F32)).unwrap();
    pool(1).install(|| train(&mut straight, 2..4));
    let mut resumed = Trainer::new(device, &NETWORK, &stored, &training()).unwrap();
    pool(3).install(|| train(&mut resumed, 2..4));
    assert!(straight.state() == resumed.state());
    assert!(straight.weights() != start);
}

fn frozen_stages_keep_their_weights_and_can_thaw(device: &Device) {
    let start = cases::weights(&NETWORK.graph(SIZE).unwrap());
    let changed = |weights: &Weights, name: &str| weights.get(name) != start.get(name);
    for (frozen_stages, last_frozen, first_trained) in [
        (2, "layer1.1.bn2.running_mean", "layer2.0.conv1.weight"),
        (5, "layer4.1.conv2.weight", "fc.bias"),
    ] {
        let mut trainer =
            Trainer::new(device, &NETWORK, &start, &Training { frozen_stages, ..training() })
                .unwrap();
        train(&mut trainer, 0..1);
        let weights = trainer.weights();
        assert!(!changed(&weights, last_frozen) && changed(&weights, first_trained));
        let mut thawed =
            Trainer::new(device, &NETWORK, &trainer.state(), &Training { size: 40, ..training() })
                .unwrap();
        train(&mut thawed, 1..2);
        assert!(changed(&thawed.weights(), last_frozen));
    }
}

fn a_diverged_network_is_an_error(device: &Device) {
    let pixels = cases::pixels(0, BATCH, SIZE);
    let mut weights = cases::weights(&NETWORK.graph(SIZE).unwrap());
    weights.get_mut("conv1.weight").unwrap().values[0] = f32::NAN;
    let pictures = cases::pictures(&pixels, SIZE);
    let mut trainer = Trainer::new(device, &NETWORK, &weights, &training()).unwrap();
    std::assert_matches!(
        trainer.step(Task::Sigmoid.labels(0, BATCH).with(&pictures), 1e-3),
        Err(Error::NotFinite)
    );
    std::assert_matches!(predictor(device, [weights]).predict(&pictures[0]), Err(Error::NotFinite));
}

fn an_answer_does_not_depend_on_the_one_before_and_survives_int8_storage(device: &Device) {
    let pixels = cases::pixels(0, 2, SIZE);
    let (weights, pictures) =
        (cases::weights(&NETWORK.graph(SIZE).unwrap()), cases::pictures(&pixels, SIZE));
    let bytes = weights.to_safetensors(Storage::Int8);
    let exact = predictor(device, [weights]);
    let [first, other, again] = [0, 1, 0].map(|at| exact.predict(&pictures[at]).unwrap());
    assert!(first == again && first != other);

    assert!(bytes.len() < 11_400_000);
    let rounded =
        predictor(device, [WeightsFile::open(&bytes).unwrap()]).predict(&pictures[0]).unwrap();
    assert!(relative_error(&rounded[0].logits, &first[0].logits) < 0.05);
}

fn int8_filters_give_the_answer_of_the_same_filters_in_f32(device: &Device) {
    let (size, pixels) = (160, cases::pixels(0, 1, 160));
    let stored = cases::weights(&NETWORK.graph(size).unwrap()).to_safetensors(Storage::Int8);
    let whole = Weights::from_safetensors(&stored).unwrap();
    // One value between levels keeps a filter from being held as bytes.
    let mut broken = whole.clone();
    for (name, _) in whole.iter().filter(|(_, tensor)| tensor.shape.len() == 4) {
        broken.get_mut(name).unwrap().values[0] += 1e-6;
    }
    let [whole, broken] = [whole, broken].map(|weights| {
        let predictor = Predictor::new(device, &[Member { network: NETWORK, size, weights }]);
        predictor.unwrap().predict(&Picture::plain(&pixels, size)).unwrap().remove(0).maps
    });
    assert!(relative_error(&whole, &broken) < if super::is_bf16(device) { 2e-2 } else { 1e-5 });
}

fn members_that_begin_alike_answer_as_each_would_alone(device: &Device) {
    let pixels = cases::pixels(0, 1, SIZE);
    let (start, picture) =
        (cases::weights(&NETWORK.graph(SIZE).unwrap()), Picture::plain(&pixels, SIZE));
    let changed = ["layer4.1.bn2.bias", "conv1.weight", "layer1.1.conv2.weight", "fc.bias"];
    let members = changed.map(|name| {
        let mut weights = start.clone();
        weights.get_mut(name).unwrap().values[0] += 1.0;
        weights
    });
    let members = [&members[..], &members[..1]].concat();
    let alone = |weights: &Weights| predictor(device, [weights.clone()]).predict(&picture).unwrap();
    let expected: Vec<Output> = members.iter().flat_map(alone).collect();
    assert!((1..4).all(|member| expected[member] != expected[0]));
    assert!(predictor(device, members).predict(&picture).unwrap() == expected);
}

fn batches_give_each_picture_its_own_answer(device: &Device) {
    let pixels = cases::pixels(0, 5, SIZE);
    let weights = cases::weights(&NETWORK.graph(SIZE).unwrap());
    let (members, pictures) =
        ([Member { network: NETWORK, size: SIZE, weights }], cases::pictures(&pixels, SIZE));
    let [alone, together] = [1, 3].map(|batch| {
        let predictor = Predictor::in_batches(device, &members, batch.try_into().unwrap());
        predictor.unwrap().predict_all(&pictures).unwrap().concat()
    });
    assert_eq!(together.len(), 5);
    let rounding = if super::is_bf16(device) { 2e-2 } else { 1e-4 };
    for (one, found) in together.iter().enumerate() {
        let errors = Vec::from_iter(alone.iter().map(|it| relative_error(&found.maps, &it.maps)));
        assert!(errors[one] < rounding && errors.iter().all(|&error| error >= errors[one]));
    }
}

fn pictures_that_are_kept_train_as_those_that_are_sent(device: &Device) {
    let [sent, kept] = [0, BATCH / 2].map(|keep| {
        let mut trainer =
            Trainer::new(device, &NETWORK, &NETWORK.random_weights(1), &training()).unwrap();
        for step in 0..3 {
            let all = cases::pixels(step, BATCH, SIZE);
            let each = Vec::from_iter(all.chunks(3 * SIZE * SIZE).map(|it| Arc::new(it.to_vec())));
            let _kept =
                Vec::from_iter(each[..keep].iter().map(|it| device.keep(it.clone()).unwrap()));
            let pictures = Vec::from_iter(each.iter().map(|it| Picture::plain(it, SIZE)));
            trainer.step(Task::Sigmoid.labels(step, BATCH).with(&pictures), 1e-3).unwrap();
        }
        trainer.weights()
    });
    assert!(sent == kept);
}

fn what_does_not_fit_is_refused(device: &Device) {
    let weights = NETWORK.random_weights(0);
    let other = |architecture| Network { architecture, ..NETWORK };
    let predictor = predictor(device, [weights.clone()]);
    let failures = [
        (
            other(Architecture::ResNet34).with_new_head(&weights, 0).err(),
            "no tensor `layer1.2.conv1.weight`",
        ),
        (
            NETWORK.with_new_head(&other(Architecture::ResNet34).random_weights(0), 0).err(),
            "a deeper network",
        ),
        (
            other(Architecture::ResNet50).with_new_head(&weights, 0).err(),
            "no tensor `layer1.0.downsample.0.weight`",
        ),
        (other(Architecture::InceptionV3).graph(64).err(), "expected 75 to 2048 pixels, found 64"),
        (predictor.predict(&Picture::plain(&[0; 11], 2)).err(), "expected 12, found 11"),
        (
            Trainer::new(device, &NETWORK, &weights, &Training { batch: 0, ..training() }).err(),
            "the batch",
        ),
        (Weights::from_safetensors(b"not weights").err(), "not a readable safetensors file"),
        ("vgg".parse::<Architecture>().err(), "resnet18, resnet34"),
        ("gpu".parse::<DeviceChoice>().err(), "auto, cpu, cuda or cuda:N"),
    ];
    for (error, expected) in failures {
        let message = error.expect(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn inception_at_the_papers_batch_plans_under_four_gigabytes_in_bf16() {
    let network = Network { architecture: Architecture::InceptionV3, ..NETWORK };
    let capabilities = backend::Capabilities {
        arithmetic: Arithmetic::Bf16,
        convolution_sums: true,
        pooling_norm: false,
        linger: 0,
    };
    let step =
        plan_training(&network.graph(299).unwrap(), &Task::Softmax.training(299, 68), capabilities);
    assert!(step.plan.bytes < 4_000_000_000);
}

on_every_back_end!(
    neither_resuming_nor_the_thread_count_changes_a_bit,
    frozen_stages_keep_their_weights_and_can_thaw,
    a_diverged_network_is_an_error,
    an_answer_does_not_depend_on_the_one_before_and_survives_int8_storage,
    int8_filters_give_the_answer_of_the_same_filters_in_f32,
    members_that_begin_alike_answer_as_each_would_alone,
    batches_give_each_picture_its_own_answer,
    pictures_that_are_kept_train_as_those_that_are_sent,
    what_does_not_fit_is_refused,
);
