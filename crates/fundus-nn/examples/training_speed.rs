//! Times training steps, augmentation included, and prints each step's seconds.
//!
//! `training_speed NETWORK SIZE BATCH STEPS [DEVICE MEMBERS]`; `scripts/bench_training.py` runs it
//! beside PyTorch. Several members train at once, and the time is that of a step of them all. A card
//! keeps the pictures, and its steps are timed in groups.

use std::sync::Arc;
use std::time::Instant;

use fundus_nn::{
    Batch, ColourMap, Device, Loss, Network, Normalisation, Optimiser, Picture, Trainer, Training,
    Warp,
};
use rand::{RngExt, SeedableRng};

const CLASSES: usize = 4;
const GROUP_ON_CARD: u32 = 10;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.len() == 4 {
        arguments.extend(["cpu".into(), "1".into()]);
    }
    let [network, size, batch, steps, device, members] = &arguments[..] else {
        return Err("usage: training_speed NETWORK SIZE BATCH STEPS [DEVICE MEMBERS]".into());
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
    let device = Device::open(device.parse()?)?;
    let trainer = |seed| Trainer::new(&device, &network, &network.random_weights(seed), &training);
    let mut trainers = (0..members.parse()?).map(trainer).collect::<Result<Vec<_>, _>>()?;

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let noise = |_| Arc::new(Vec::<u8>::from_iter((0..size * size * 3).map(|_| random.random())));
    let pixels = Vec::from_iter((0..batch).map(noise));
    let _kept = pixels.iter().map(|it| device.keep(it.clone())).collect::<Result<Vec<_>, _>>()?;
    let group = if device.is_card() { GROUP_ON_CARD } else { 1 };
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
        let pictures: Vec<Picture> = pixels.iter().map(|it| &it[..]).map(augment).collect();
        let batch = Batch { pictures: &pictures, targets: &targets, shifts: &shifts };
        std::thread::scope(|scope| {
            for trainer in &mut trainers {
                scope.spawn(move || {
                    (0..group).for_each(|_| _ = trainer.step(batch, 1e-4).expect("a step"))
                });
            }
        });
        println!("{}", (start.elapsed() / group).as_secs_f64());
    }
    Ok(())
}
