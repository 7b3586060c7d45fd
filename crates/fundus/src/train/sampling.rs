//! Which photographs a member sees, and in what order.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::plan::Example;
use crate::recipe::{Balance, Recipe, Sample};

/// What random numbers are drawn for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Weights,
    Bootstrap,
    Order { epoch: usize },
    Augmentation { epoch: usize, position: usize },
    Compression { epoch: usize, position: usize },
}

/// A generator of its own for each purpose, so that no random state has to be saved.
pub(super) fn generator(recipe: &Recipe, member: usize, purpose: Purpose) -> ChaCha8Rng {
    let (stream, epoch, position) = match purpose {
        Purpose::Weights => (0, 0, 0),
        Purpose::Bootstrap => (1, 0, 0),
        Purpose::Order { epoch } => (2, epoch, 0),
        Purpose::Augmentation { epoch, position } => (3, epoch, position),
        Purpose::Compression { epoch, position } => (4, epoch, position),
    };
    let words = [recipe.seed, member as u64, epoch as u64, position as u64].map(u64::to_le_bytes);
    let mut generator =
        ChaCha8Rng::from_seed(words.as_flattened().try_into().expect("4 x 8 bytes"));
    generator.set_stream(stream);
    generator
}

pub(super) struct Sampler<'a> {
    recipe: &'a Recipe,
    member: usize,
    /// The places in a batch go to these in turn.
    groups: Vec<Vec<&'a Example>>,
    /// The recipe's batch, or the whole training set if that is smaller.
    pub batch: usize,
    pub steps_per_epoch: usize,
}

impl<'a> Sampler<'a> {
    pub fn new(recipe: &'a Recipe, member: usize, training: Vec<&'a Example>) -> Self {
        let count = training.len();
        let sample = match recipe.sample {
            Sample::All => training,
            Sample::Bootstrap => {
                let mut random = generator(recipe, member, Purpose::Bootstrap);
                (0..count).map(|_| training[random.random_range(0..count)]).collect()
            }
        };
        let groups =
            if recipe.balance == Balance::Batches { by_class(&sample) } else { vec![sample] };
        let batch = recipe.batch.min(count);
        Self { recipe, member, groups, batch, steps_per_epoch: count.div_ceil(batch) }
    }

    /// An epoch's batches, end to end. A group that runs out is shuffled and dealt again.
    pub fn epoch(&self, epoch: usize) -> Vec<&'a Example> {
        let mut random = generator(self.recipe, self.member, Purpose::Order { epoch });
        let mut decks = vec![Vec::new(); self.groups.len()];
        (0..self.steps_per_epoch * self.batch)
            .filter_map(|position| {
                let group = position % self.groups.len();
                if decks[group].is_empty() {
                    decks[group].clone_from(&self.groups[group]);
                    decks[group].shuffle(&mut random);
                }
                decks[group].pop()
            })
            .collect()
    }
}

/// The examples of each class that has any, and those of no class.
fn by_class<'a>(examples: &[&'a Example]) -> Vec<Vec<&'a Example>> {
    let those = |test: &dyn Fn(&Example) -> bool| -> Vec<_> {
        examples.iter().copied().filter(|example| test(example)).collect()
    };
    (0..examples[0].truth.len())
        .map(|class| those(&|example| example.truth[class] == Some(true)))
        .chain([those(&|example| !example.truth.contains(&Some(true)))])
        .filter(|group| !group.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::train::tests::examples;

    fn patients(examples: &[&Example]) -> Vec<usize> {
        examples.iter().map(|example| example.patient).collect()
    }

    fn distinct(examples: &[&Example]) -> BTreeSet<usize> {
        patients(examples).into_iter().collect()
    }

    #[test]
    fn an_epoch_has_every_photograph_in_whole_batches_and_a_new_order() {
        let recipe = Recipe { batch: 8, ..Recipe::default() };
        for (count, length) in [(20, 24), (16, 16), (3, 3)] {
            let examples = examples(&[count - 1, 1]);
            let sampler = Sampler::new(&recipe, 0, examples.iter().collect());
            let epoch = sampler.epoch(0);
            assert_eq!((epoch.len(), distinct(&epoch).len()), (length, count));
            assert_eq!(patients(&epoch), patients(&sampler.epoch(0)));
            assert!((1..4).any(|later| patients(&epoch) != patients(&sampler.epoch(later))));
        }
    }

    #[test]
    fn a_bootstrap_sample_is_drawn_once_for_each_member() {
        let recipe = Recipe { sample: Sample::Bootstrap, ..Recipe::default() };
        let examples = examples(&[900, 100]);
        let seen = |member, epoch| {
            distinct(&Sampler::new(&recipe, member, examples.iter().collect()).epoch(epoch))
        };
        // A share of 1 - 1/e is drawn at least once.
        assert!((590..675).contains(&seen(0, 0).len()));
        assert_eq!(seen(0, 0), seen(0, 1));
        assert_ne!(seen(0, 0), seen(1, 0));
    }

    #[test]
    fn balanced_batches_hold_the_classes_equally() {
        let recipe = Recipe { batch: 8, balance: Balance::Batches, ..Recipe::default() };
        let examples = examples(&[61, 3]);
        let epoch = Sampler::new(&recipe, 0, examples.iter().collect()).epoch(0);
        assert_eq!(epoch.len(), 64);
        for batch in epoch.chunks(8) {
            assert_eq!(batch.iter().filter(|example| example.truth[1] == Some(true)).count(), 4);
        }
    }
}
