//! Spreads instructions over streams, so that branches and gradients run side by side.

/// The streams of an instance.
pub(super) const LANES: usize = 6;

/// Where an instruction runs.
#[derive(Debug)]
pub(super) struct Slot {
    pub lane: usize,
    /// The instructions on other lanes that it must wait for.
    pub waits: Vec<usize>,
}

/// For each lane, its last instruction that is certain to be over.
type Clock = [Option<usize>; LANES];

fn later(one: Clock, other: Clock) -> Clock {
    std::array::from_fn(|lane| one[lane].max(other[lane]))
}

/// `dependencies` has, for each instruction, the earlier ones that it needs.
pub(super) fn schedule(dependencies: &[Vec<usize>]) -> Vec<Slot> {
    let (mut slots, mut clocks) = (Vec::new(), Vec::<Clock>::new());
    let mut tails = Clock::default();
    for (index, needs) in dependencies.iter().enumerate() {
        let needed = needs.iter().map(|&earlier| clocks[earlier]).fold(Clock::default(), later);
        // Following what it must follow anyway costs nothing. Failing that, the idlest lane.
        let free = (0..LANES).filter(|&lane| needed[lane] == tails[lane]);
        let lane = free.max_by_key(|&lane| tails[lane]);
        let lane = lane.or((0..LANES).min_by_key(|&lane| tails[lane])).expect("there are lanes");
        let mut clock = tails[lane].map_or(Clock::default(), |tail| clocks[tail]);
        let mut waits = Vec::new();
        while let Some(latest) = (0..LANES)
            .filter(|&lane| needed[lane] > clock[lane])
            .filter_map(|lane| needed[lane])
            .max()
        {
            waits.push(latest);
            clock = later(clock, clocks[latest]);
        }
        (clock[lane], tails[lane]) = (Some(index), Some(index));
        clocks.push(clock);
        slots.push(Slot { lane, waits });
    }
    slots
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};

    use super::*;

    /// For each instruction, all that the streams make it follow.
    fn followed(slots: &[Slot]) -> Vec<BTreeSet<usize>> {
        let mut all: Vec<BTreeSet<usize>> = Vec::new();
        for (index, slot) in slots.iter().enumerate() {
            let before = slots[..index].iter().rposition(|other| other.lane == slot.lane);
            let direct = slot.waits.iter().copied().chain(before);
            all.push(direct.flat_map(|other| all[other].iter().copied().chain([other])).collect());
        }
        all
    }

    #[test]
    fn every_dependency_is_kept() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for density in [0.01, 0.05, 0.3] {
            let needs = |index| (0..index).filter(|_| random.random_bool(density)).collect();
            let dependencies: Vec<Vec<usize>> = (0..120).map(needs).collect();
            for (needs, followed) in dependencies.iter().zip(followed(&schedule(&dependencies))) {
                assert!(needs.iter().all(|need| followed.contains(need)));
            }
        }
    }

    #[test]
    fn branches_do_not_wait_for_each_other() {
        let dependencies = [vec![], vec![0], vec![1], vec![0], vec![3], vec![0], vec![2, 4, 5]];
        let followed = followed(&schedule(&dependencies));
        assert_eq!(followed[4], [0, 3].into());
        assert_eq!(followed[5], [0].into());
    }
}
