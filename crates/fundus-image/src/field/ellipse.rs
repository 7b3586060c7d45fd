//! Upright ellipses, and fitting them to points.

use crate::random::Random;

/// A position: across, then down.
pub(super) type Point = [f32; 2];

/// An ellipse whose axes are the picture's. A camera's field is a circle, but copies get stretched.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ellipse {
    pub centre: Point,
    pub radii: [f32; 2],
}

impl Ellipse {
    /// The distance from the centre, where the rim is at 1.
    pub fn radius_of(&self, point: Point) -> f32 {
        let [x, y] = [0, 1].map(|axis| (point[axis] - self.centre[axis]) / self.radii[axis]);
        (x * x + y * y).sqrt()
    }

    /// The point in `direction` (a unit vector) at `radius`, where the rim is at 1.
    pub fn at(&self, direction: Point, radius: f32) -> Point {
        [0, 1].map(|axis| self.centre[axis] + direction[axis] * radius * self.radii[axis])
    }

    /// Half the length of the chord that crosses `axis` at `position`.
    pub fn half_chord(&self, axis: usize, position: f32) -> f32 {
        let offset = (position - self.centre[axis]) / self.radii[axis];
        self.radii[1 - axis] * (1.0 - offset * offset).max(0.0).sqrt()
    }

    /// The ellipse that best explains an outline, in square pixels.
    ///
    /// A point of `rim` counts for an ellipse that passes within `tolerance` of it, and against one
    /// that leaves it outside. Inside it counts neither way, because shadows and straight cuts eat
    /// into a field. `enclosed` points, where the frame ends the outline, can only count against.
    pub fn consensus(rim: &[Point], enclosed: &[Point], tolerance: f32) -> Option<Self> {
        const TRIALS: usize = 120;
        if rim.len() < 8 {
            return None;
        }
        let all = || rim.iter().chain(enclosed);
        let origin = [0, 1].map(|axis| all().map(|p| p[axis]).sum::<f32>() / all().count() as f32);
        let miss = |ellipse: &Self, point: Point| {
            (ellipse.radius_of(point) - 1.0) * (ellipse.radii[0] * ellipse.radii[1]).sqrt()
                / tolerance
        };
        let merit = |ellipse: &Self| {
            let support: f32 = rim.iter().map(|&p| (1.0 - miss(ellipse, p).powi(2)).max(0.0)).sum();
            support - all().filter(|&&point| miss(ellipse, point) > 1.5).count() as f32
        };
        let mut random = Random(0);
        let (_, best) = (0..TRIALS)
            .filter_map(|trial| {
                let points: [Point; 4] = std::array::from_fn(|_| rim[random.below(rim.len())]);
                // Short arcs leave the shape open, and a circle is then the better guess.
                let (ellipse, preference) = match trial % 3 {
                    0 => (Self::circle_through(&points[..3], origin)?, 1.1),
                    _ => (Self::through(&points, origin)?, 1.0),
                };
                let plausible = (0.45..2.2).contains(&(ellipse.radii[0] / ellipse.radii[1]));
                plausible.then(|| (merit(&ellipse) * preference, ellipse))
            })
            .max_by(|first, second| first.0.total_cmp(&second.0))?;
        Some(best)
    }

    /// Least squares on `a x² + b y² + c x + d y = 1`, with `origin` a point inside.
    pub fn through(points: &[Point], origin: Point) -> Option<Self> {
        Self::from_conic(least_squares(points, origin, |x, y| [x * x, y * y, x, y])?, origin)
    }

    fn circle_through(points: &[Point], origin: Point) -> Option<Self> {
        let [a, c, d] = least_squares(points, origin, |x, y| [x * x + y * y, x, y])?;
        Self::from_conic([a, a, c, d], origin)
    }

    fn from_conic([a, b, c, d]: [f64; 4], origin: Point) -> Option<Self> {
        let level = 1.0 + c * c / (4.0 * a) + d * d / (4.0 * b);
        (a > 0.0 && b > 0.0 && level.is_finite()).then(|| Self {
            centre: [origin[0] - (c / (2.0 * a)) as f32, origin[1] - (d / (2.0 * b)) as f32],
            radii: [(level / a).sqrt() as f32, (level / b).sqrt() as f32],
        })
    }
}

/// The weights that bring the sum of each point's `terms` nearest to 1, by Gauss-Jordan elimination
/// on the normal equations. They are positive definite, so no pivoting is needed.
fn least_squares<const N: usize>(
    points: &[Point],
    origin: Point,
    terms: impl Fn(f64, f64) -> [f64; N],
) -> Option<[f64; N]> {
    let mut rows = [([0.0; N], 0.0); N];
    for point in points {
        let terms = terms(f64::from(point[0] - origin[0]), f64::from(point[1] - origin[1]));
        for ((row, sum), term) in rows.iter_mut().zip(terms) {
            row.iter_mut().zip(terms).for_each(|(cell, other)| *cell += term * other);
            *sum += term;
        }
    }
    let diagonal: [f64; N] = std::array::from_fn(|index| rows[index].0[index]);
    for pivot in 0..N {
        let (pivot_row, pivot_sum) = rows[pivot];
        if pivot_row[pivot] <= 1e-10 * diagonal[pivot] {
            return None;
        }
        for (_, (row, sum)) in rows.iter_mut().enumerate().filter(|(index, _)| *index != pivot) {
            let factor = row[pivot] / pivot_row[pivot];
            row.iter_mut().zip(pivot_row).for_each(|(cell, other)| *cell -= factor * other);
            *sum -= factor * pivot_sum;
        }
    }
    Some(std::array::from_fn(|index| rows[index].1 / rows[index].0[index]))
}
