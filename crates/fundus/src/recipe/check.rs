//! The values that a recipe's keys may hold.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{Balance, ClassList, Recipe};
use crate::classes::{Classes, Task};

const LARGEST_SIZE: usize = 2048;

fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), String> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(format!("`{key}` is {value}; it must be from {} to {}", range.start(), range.end()))
}

pub(super) fn values(recipe: &Recipe) -> Result<(), String> {
    within("members", recipe.members, 1..=100)?;
    within("epochs", recipe.epochs, 1..=10_000)?;
    // Batch norm needs two photographs to take a variance from.
    within("batch", recipe.batch, 2..=4096)?;
    within("learning_rate", recipe.learning_rate, 1e-12..=1e12)?;
    within("weight_decay", recipe.weight_decay, 0.0..=10.0)?;
    within("warm_up", recipe.warm_up, 0.0..=1.0)?;
    within("averaging", recipe.averaging, 0.0..=0.99999)?;
    within("normal_referred", recipe.normal_referred, 0.001..=0.999)?;
    within("log.steps", recipe.log.steps, 1..=1_000_000)?;
    // TOML's integers are signed.
    within("seed", recipe.seed, 0..=i64::MAX as u64)?;
    within("split.seed", recipe.split.seed, 0..=i64::MAX as u64)?;
    within("validation_seed", recipe.validation_seed, 0..=i64::MAX as u64)?;
    recipe.split.validate().map_err(|error| format!("`split`: {error}"))?;

    for network in recipe.network.values() {
        within("size", recipe.size, network.smallest_size()..=LARGEST_SIZE)
            .and(within("frozen_stages", recipe.frozen_stages, 0..=network.stages()))
            .map_err(|problem| format!("{problem} for {network}"))?;
    }
    for &fraction in &recipe.growth {
        within("growth", fraction, 0.1..=1.0)?;
    }
    if recipe.growth.last() != Some(&1.0) {
        return Err("`growth` must end in 1, since the model predicts at its full `size`".into());
    }

    if !recipe.classes.is_empty() {
        Classes::new(recipe.task, recipe.classes.clone(), recipe.normal)
            .map_err(|error| format!("`classes`: {error}"))?;
    }
    if recipe.task == Task::Exclusive && recipe.class_list == ClassList::Adapted {
        return Err("`class_list` can be adapted only in an independent task".into());
    }
    if recipe.task == Task::Independent && recipe.balance == Balance::PriorShift {
        return Err("`balance` can be prior-shift only in an exclusive task".into());
    }

    let augmentation = &recipe.augmentation;
    let [least_zoom, greatest_zoom] = augmentation.zoom;
    within("augmentation.zoom", least_zoom, 0.25..=4.0)?;
    within("augmentation.zoom", greatest_zoom, least_zoom..=4.0)?;
    [
        ("rotation", augmentation.rotation, 180.0),
        ("shift", augmentation.shift, 0.5),
        ("stretch", augmentation.stretch, 1.0),
        ("brightness", augmentation.brightness, 1.0),
        ("contrast", augmentation.contrast, 1.0),
        ("saturation", augmentation.saturation, 1.0),
        ("gamma", augmentation.gamma, 1.0),
        ("colour_cast", augmentation.colour_cast, 1.0),
        ("recompressed", augmentation.recompressed, 1.0),
    ]
    .into_iter()
    .try_for_each(|(key, value, most)| within(&format!("augmentation.{key}"), value, 0.0..=most))
}
