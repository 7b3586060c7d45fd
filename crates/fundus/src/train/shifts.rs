//! What is added to a photograph's logits in training, so that the network need not learn it.
//!
//! Where one source is mostly diseased, its camera predicts disease, and a network will use that.
//! Given the source's own odds for nothing, it gains nothing by telling cameras apart.

use std::collections::HashMap;

use super::objective;
use super::plan::{Example, Plan};
use crate::classes::Task;
use crate::dataset::Split;
use crate::recipe::{Balance, Recipe, Sources};

/// A source is levelled for a class only if it has so many photographs with it and so many without.
/// In a source of one class the shift would explain every label, and leave nothing to learn.
const ENOUGH: usize = 5;

/// For each source, a shift for each class.
pub(super) struct Shifts<'a>(HashMap<&'a str, Vec<f32>>);

impl<'a> Shifts<'a> {
    pub fn new(recipe: &Recipe, plan: &'a Plan) -> Self {
        let classes = plan.classes.len();
        let mut counts = HashMap::<&str, Vec<[usize; 2]>>::new();
        for example in plan.side(Split::Train) {
            let counts = counts.entry(&example.source).or_insert_with(|| vec![[0; 2]; classes]);
            for (counts, truth) in counts.iter_mut().zip(&example.truth) {
                if let Some(present) = truth {
                    counts[usize::from(!present)] += 1;
                }
            }
        }
        // The logit at which a network that saw nothing else would have the least loss.
        let prior = |[with, without]: [f32; 2]| match plan.classes.task() {
            Task::Independent => (with / without).ln(),
            Task::Exclusive => (with / (with + without)).ln(),
        };
        let pooled: Vec<f32> = objective::counts(plan).map(prior).collect();
        let shift = |(own, pooled): (&[usize; 2], &f32)| {
            let is_levelled = recipe.sources == Sources::Levelled && own[0].min(own[1]) >= ENOUGH;
            let of_source =
                if is_levelled { prior(own.map(|count| count as f32)) - pooled } else { 0.0 };
            of_source + if recipe.balance == Balance::PriorShift { *pooled } else { 0.0 }
        };
        let of_source = |(source, counts): (_, Vec<_>)| {
            (source, counts.iter().zip(&pooled).map(shift).collect())
        };
        Self(counts.into_iter().map(of_source).collect())
    }

    /// `example` is one of the training side.
    pub fn of(&self, example: &Example) -> &[f32] {
        &self.0[example.source.as_str()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::tests::{assert_close, examples, plan};

    /// The shifts of each source, given its photographs of each of two classes.
    fn shifts(recipe: &Recipe, task: Task, sources: &[[usize; 2]]) -> Vec<Vec<f32>> {
        let mut plan = plan(task, &[0, 0]);
        for (number, counts) in sources.iter().enumerate() {
            let named = |example| Example { source: number.to_string(), ..example };
            plan.examples.extend(examples(counts).into_iter().map(named));
        }
        let shifts = Shifts::new(recipe, &plan);
        (0..sources.len()).map(|number| shifts.0[number.to_string().as_str()].clone()).collect()
    }

    #[test]
    fn a_source_is_shifted_by_its_odds_against_everyones() {
        let levelled = Recipe { sources: Sources::Levelled, ..Recipe::default() };
        let sources = [[40, 10], [10, 30], [0, 10]];
        let found = shifts(&levelled, Task::Independent, &sources);
        assert_close(&found[0], &[4.0_f32.ln(), -4.0_f32.ln()]);
        assert_close(&found[1], &[-3.0_f32.ln(), 3.0_f32.ln()]);
        assert_close(&found[2], &[0.0, 0.0]);
        assert_close(&shifts(&levelled, Task::Independent, &sources[..1])[0], &[0.0, 0.0]);
        assert_close(&shifts(&Recipe::default(), Task::Independent, &sources).concat(), &[0.0; 6]);
    }

    #[test]
    fn the_prior_shift_is_the_log_of_each_class_share() {
        let pooled = Recipe { balance: Balance::PriorShift, ..Recipe::default() };
        let sources = [[70, 10], [10, 10]];
        let found = shifts(&pooled, Task::Exclusive, &sources);
        assert_close(&found[1], &[0.8_f32.ln(), 0.2_f32.ln()]);
        let found =
            shifts(&Recipe { sources: Sources::Levelled, ..pooled }, Task::Exclusive, &sources);
        assert_close(&found[1], &[0.5_f32.ln(); 2]);
    }
}
