//! Times training steps, augmentation included, and prints each step's seconds.
//!
//! `training_speed NETWORK SIZE BATCH STEPS`; `scripts/bench_training.py` runs it beside PyTorch.

use std::time::Instant;

use fundus_nn::{
    Batch, ColourMap, Device, DeviceChoice, Loss, Network, Normalisation, Optimiser, Picture,
    Trainer, Training, Warp,
};
use rand::{RngExt, SeedableRng};

const CLASSES: usize = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [network, size, batch, steps] = &arguments[..] else {
        return Err("usage: training_speed NETWORK SIZE BATCH STEPS".into());
    };
    let (size, batch): (usize, usize) = (size.parse()?, batch.parse()?);
    let network = Network {
        architecture: network.parse()?,
        outputs: CLASSES,
        normalisation: Normalisation::IMAGENET,
    };
    let loss = Loss::Softmax { class_weights: vec![1.0; CLASSES] };
    let training = Training {
        size,
        batch,
        optimiser: Optimiser::Adam,
        weight_decay: 0.0,
        loss,
        frozen_stages: 0,
        averaging: None,
    };
    let mut trainer = Trainer::new(
        &Device::open(DeviceChoice::Cpu)?,
        &network,
        &network.random_weights(0),
        &training,
    )?;

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let pixels: Vec<u8> = (0..batch * size * size * 3).map(|_| random.random()).collect();
    let targets: Vec<f32> =
        (0..batch * CLASSES).map(|at| f32::from(at % CLASSES == at / CLASSES % CLASSES)).collect();
    let shifts = vec![0.0; targets.len()];
    for _ in 0..steps.parse()? {
        let start = Instant::now();
        let augment = |pixels| {
            let (sine, cosine) = random.random_range(-0.5f32..0.5).sin_cos();
            let colour = ColourMap { gamma: random.random_range(0.8..1.25), ..ColourMap::IDENTITY };
            Picture {
                pixels,
                side: size,
                warp: Warp([[cosine, -sine, 0.0], [sine, cosine, 0.0]]),
                colour,
            }
        };
        let pictures: Vec<Picture> = pixels.chunks(size * size * 3).map(augment).collect();
        trainer.step(Batch { pictures: &pictures, targets: &targets, shifts: &shifts }, 1e-4)?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
