//! The loss that a member descends, and the rate at which it does.

use std::f64::consts::PI;

use fundus_nn::Loss;

use super::plan::Plan;
use crate::classes::Task;
use crate::dataset::Split;
use crate::recipe::{Balance, Recipe, Schedule};

/// For each class, the training photographs with it and without it. A plan has some of both.
pub(super) fn counts(plan: &Plan) -> impl Iterator<Item = [f32; 2]> {
    (0..plan.classes.len())
        .map(|class| [true, false].map(|present| plan.count(Split::Train, class, present) as f32))
}

/// The power of one over a class's count by which its loss is weighted.
fn power(balance: Balance) -> f32 {
    match balance {
        Balance::InverseCount => 1.0,
        Balance::InverseRoot => 0.5,
        Balance::None | Balance::PriorShift | Balance::Batches => 0.0,
    }
}

pub(super) fn loss(balance: Balance, plan: &Plan) -> Loss {
    let power = power(balance);
    match plan.classes.task() {
        Task::Independent => Loss::Sigmoid {
            positive_weights: counts(plan)
                .map(|[with, without]| (without / with).powf(power))
                .collect(),
        },
        Task::Exclusive => {
            let shares: Vec<_> =
                counts(plan).map(|[with, without]| with / (with + without)).collect();
            // Scaled so that the mean weight of a photograph is 1.
            let mean: f32 = shares.iter().map(|share| share.powf(1.0 - power)).sum();
            Loss::Softmax {
                class_weights: shares.iter().map(|share| share.powf(-power) / mean).collect(),
            }
        }
    }
}

/// The biases at which a head that knows nothing has the least loss: each finding's weighted log
/// odds. From zero, the first steps would bend the pretrained layers to learn that disease is rare.
pub(super) fn starting_biases(balance: Balance, plan: &Plan) -> Option<Vec<f32>> {
    (plan.classes.task() == Task::Independent && balance != Balance::Batches).then(|| {
        counts(plan).map(|[with, without]| (1.0 - power(balance)) * (with / without).ln()).collect()
    })
}

/// The rate of step `step`, counted from 0, of `steps`.
pub(super) fn learning_rate(recipe: &Recipe, step: usize, steps: usize) -> f32 {
    let (step, steps) = (step as f64, steps as f64);
    let warm_up = (recipe.warm_up * steps).floor();
    let share = match recipe.schedule {
        _ if step < warm_up => (step + 1.0) / warm_up,
        Schedule::Constant => 1.0,
        Schedule::Cosine => (1.0 + (PI * (step - warm_up) / (steps - warm_up)).cos()) / 2.0,
    };
    (recipe.learning_rate * share) as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::tests::{assert_close, plan};

    #[test]
    fn the_rate_warms_up_and_follows_the_schedule() {
        let cases = [
            (Schedule::Cosine, 0.4, [0.5, 1.0, 1.0, 0.75, 0.25]),
            (Schedule::Constant, 0.4, [0.5, 1.0, 1.0, 1.0, 1.0]),
            (Schedule::Constant, 0.0, [1.0; 5]),
            (Schedule::Cosine, 1.0, [0.2, 0.4, 0.6, 0.8, 1.0]),
        ];
        for (schedule, warm_up, expected) in cases {
            let recipe = Recipe { schedule, warm_up, learning_rate: 1.0, ..Recipe::default() };
            assert_close(&[0, 1, 2, 3, 4].map(|step| learning_rate(&recipe, step, 5)), &expected);
        }
    }

    #[test]
    fn rare_classes_are_weighted() {
        let cases = [
            (Balance::None, [1.0, 1.0]),
            (Balance::InverseCount, [0.625, 2.5]),
            (Balance::InverseRoot, [1.0 / 1.2, 2.0 / 1.2]),
            (Balance::PriorShift, [1.0, 1.0]),
        ];
        for (balance, expected) in cases {
            let Loss::Softmax { class_weights } = loss(balance, &plan(Task::Exclusive, &[8, 2]))
            else {
                panic!("an exclusive task has a softmax");
            };
            assert_close(&class_weights, &expected);
        }
    }

    #[test]
    fn a_finding_that_was_not_assessed_counts_for_neither_side() {
        let mut plan = plan(Task::Independent, &[8, 2]);
        plan.examples[..4].iter_mut().for_each(|example| example.truth[1] = None);
        let Loss::Sigmoid { positive_weights } = loss(Balance::InverseCount, &plan) else {
            panic!("an independent task has sigmoids");
        };
        assert_close(&positive_weights, &[0.25, 2.0]);
        assert_close(
            &starting_biases(Balance::None, &plan).unwrap(),
            &[4.0_f32.ln(), 0.5_f32.ln()],
        );
    }
}
