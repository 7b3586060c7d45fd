//! Square pictures of one channel.

/// Values row by row.
#[derive(Clone)]
pub(super) struct Plane {
    pub side: usize,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn from_fn(side: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        let mut values = Vec::with_capacity(side * side);
        (0..side).for_each(|y| values.extend((0..side).map(|x| value(x, y))));
        Self { side, values }
    }

    pub fn map(&self, change: impl Fn(f32) -> f32) -> Self {
        Self { side: self.side, values: self.values.iter().copied().map(change).collect() }
    }

    pub fn zip(&self, other: &Self, join: impl Fn(f32, f32) -> f32) -> Self {
        let values =
            self.values.iter().zip(&other.values).map(|(&ours, &theirs)| join(ours, theirs));
        Self { side: self.side, values: values.collect() }
    }

    /// Means of blocks; `side` divides this plane's.
    pub fn shrunk(&self, side: usize) -> Self {
        let block = self.side / side;
        let mut values = vec![0.0; side * side];
        for (y, row) in self.values.chunks(self.side).enumerate() {
            for (sum, part) in values[y / block * side..].iter_mut().zip(row.chunks_exact(block)) {
                *sum += part.iter().sum::<f32>() / (block * block) as f32;
            }
        }
        Self { side, values }
    }

    /// `passes` of the filter 1, 2, 1 each way: near a Gaussian of variance `passes / 2`.
    pub fn blurred(&self, passes: usize) -> Self {
        (0..passes).fold(self.clone(), |plane, _| {
            let smooth = |before, here, after| 0.25 * (before + after) + 0.5 * here;
            plane.along(Axis::Across, smooth).along(Axis::Down, smooth)
        })
    }

    /// `join` of each value with the one before and the one after it. Edges are repeated.
    pub fn along(&self, axis: Axis, join: impl Fn(f32, f32, f32) -> f32) -> Self {
        let (step, line) = match axis {
            Axis::Across => (1, self.side),
            Axis::Down => (self.side, self.values.len()),
        };
        let mut values = Vec::with_capacity(self.values.len());
        for line in self.values.chunks(line) {
            let mut add = |before: &[f32], here: &[f32], after: &[f32]| {
                values
                    .extend(before.iter().zip(here).zip(after).map(|((&a, &b), &c)| join(a, b, c)));
            };
            let last = line.len() - step;
            add(&line[..step], line, &line[step..]);
            add(line, &line[step..], &line[2 * step..]);
            add(&line[last - step..], &line[last..], &line[last..]);
        }
        Self { side: self.side, values }
    }

    /// The mean under `weights`; 0 if they are all 0.
    pub fn mean(&self, weights: &Self) -> f32 {
        let sum: f32 =
            self.values.iter().zip(&weights.values).map(|(value, weight)| value * weight).sum();
        sum / weights.values.iter().sum::<f32>().max(f32::MIN_POSITIVE)
    }

    /// Quantiles of the values whose weight is over a half.
    pub fn quantiles<const N: usize>(&self, weights: &Self, shares: [f32; N]) -> [f32; N] {
        let kept = self.values.iter().zip(&weights.values).filter(|(_, weight)| **weight > 0.5);
        let mut values: Vec<f32> = kept.map(|(value, _)| *value).collect();
        shares.map(|share| crate::resample::quantile(&mut values, share))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Axis {
    Across,
    Down,
}
