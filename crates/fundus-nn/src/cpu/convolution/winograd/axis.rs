//! Winograd's transforms along one axis.
//!
//! F(m, r) takes `m` outputs of `r` taps from `m + r - 1` products, by evaluating polynomials at as
//! many points: zero, pairs `+-p`, and infinity, in that order. Every matrix follows from the pairs.

use fearless_simd::prelude::*;

use crate::cpu::isa::{Isa, Vector};

const MOST_PAIRS: usize = 3;
pub(super) const MOST_POINTS: usize = 2 * MOST_PAIRS + 2;

/// Values along an axis. Only the first so many mean anything.
pub(super) type Line<I> = [Vector<I>; MOST_POINTS];

/// `[f(0), f(1), ...]` for the first `$count` places of a [`Line`], certain to be unrolled.
macro_rules! line {
    ($index:ident < $count:expr => $body:expr, else $rest:expr) => {
        line!([0, 1, 2, 3, 4, 5, 6, 7], $index, $count, $body, $rest)
    };
    ([$($value:literal),*], $index:ident, $count:expr, $body:expr, $rest:expr) => {
        [$(if const { $value < $count } { let $index: usize = $value; $body } else { $rest }),*]
    };
}
pub(super) use line;

/// F(`OUTPUTS`, `TAPS`). F(1, 1) changes nothing, and is the other axis of a filter of one row.
pub(in crate::cpu) struct F<const OUTPUTS: usize, const TAPS: usize>;

impl<const OUTPUTS: usize, const TAPS: usize> Axis for F<OUTPUTS, TAPS> {
    const OUTPUTS: usize = OUTPUTS;
    const TAPS: usize = TAPS;
}

pub(in crate::cpu) trait Axis: 'static {
    const OUTPUTS: usize;
    const TAPS: usize;
    const POINTS: usize = Self::OUTPUTS + Self::TAPS - 1;
    const PAIRS: usize = Self::POINTS.saturating_sub(2) / 2;
    const TABLES: Tables = Tables::new(Self::PAIRS);

    /// `B' d`.
    #[inline(always)]
    fn spread_input<I: Isa>(isa: I, d: Line<I>) -> Line<I> {
        let (mut spread, Tables { radii, all, others, .. }) = (d, Self::TABLES);
        if Self::POINTS > 1 {
            spread[0] = alternate(isa, &d, 0, all, Self::PAIRS);
            spread[Self::POINTS - 1] = alternate(isa, &d, 1, all, Self::PAIRS);
        }
        for pair in 0..Self::PAIRS {
            let even = alternate(isa, &d, 2, others[pair], Self::PAIRS - 1);
            let odd = alternate(isa, &d, 1, others[pair], Self::PAIRS - 1);
            spread[2 * pair + 1] = odd.mul_add(isa.splat(radii[pair]), even);
            spread[2 * pair + 2] = odd.mul_add(isa.splat(-radii[pair]), even);
        }
        spread
    }

    /// `G g`.
    #[inline(always)]
    fn spread_filter<I: Isa>(isa: I, g: Line<I>) -> Line<I> {
        Self::scale::<I>(Self::evaluate(isa, g, Self::TAPS))
    }

    /// `G' u`.
    #[inline(always)]
    fn gather_filter<I: Isa>(isa: I, u: Line<I>) -> Line<I> {
        Self::evaluate_transposed(isa, Self::scale::<I>(u), Self::TAPS)
    }

    /// `A e`.
    #[inline(always)]
    fn spread_output<I: Isa>(isa: I, e: Line<I>) -> Line<I> {
        Self::evaluate(isa, e, Self::OUTPUTS)
    }

    /// `A' m`.
    #[inline(always)]
    fn gather_output<I: Isa>(isa: I, m: Line<I>) -> Line<I> {
        Self::evaluate_transposed(isa, m, Self::OUTPUTS)
    }

    #[inline(always)]
    fn scale<I: Isa>(mut values: Line<I>) -> Line<I> {
        for (value, scale) in values[..Self::POINTS].iter_mut().zip(Self::TABLES.scales) {
            *value *= scale;
        }
        values
    }

    /// At each point, the polynomial with `count` coefficients. At infinity that is the last one.
    #[inline(always)]
    fn evaluate<I: Isa>(isa: I, coefficients: Line<I>, count: usize) -> Line<I> {
        let mut values = coefficients;
        values[Self::POINTS - 1] = coefficients[count - 1];
        for pair in 0..Self::PAIRS {
            let (radius, mut parts) =
                (Self::TABLES.radii[pair], [coefficients[0], coefficients[1]]);
            for power in 2..count {
                let factor = isa.splat(Self::TABLES.powers[pair][power & !1]);
                parts[power % 2] = coefficients[power].mul_add(factor, parts[power % 2]);
            }
            values[2 * pair + 1] = parts[1].mul_add(isa.splat(radius), parts[0]);
            values[2 * pair + 2] = parts[1].mul_add(isa.splat(-radius), parts[0]);
        }
        values
    }

    #[inline(always)]
    fn evaluate_transposed<I: Isa>(isa: I, values: Line<I>, count: usize) -> Line<I> {
        // Adding to minus zero changes nothing, so the compiler leaves it out.
        let mut sums = [isa.splat(-0.0); MOST_POINTS];
        sums[count - 1] = values[Self::POINTS - 1];
        sums[0] = values[0];
        for pair in 0..Self::PAIRS {
            let (plus, minus) = (values[2 * pair + 1], values[2 * pair + 2]);
            let parts = [plus + minus, plus - minus];
            for power in 0..count {
                let factor = isa.splat(Self::TABLES.powers[pair][power]);
                sums[power] = parts[power % 2].mul_add(factor, sums[power]);
            }
        }
        sums
    }
}

/// Every second value from `first` on, weighted by a polynomial whose leading coefficient is 1.
#[inline(always)]
fn alternate<I: Isa>(
    isa: I,
    values: &Line<I>,
    first: usize,
    polynomial: Polynomial,
    degree: usize,
) -> Vector<I> {
    let mut sum = values[first + 2 * degree];
    for power in 0..degree {
        sum = values[first + 2 * power].mul_add(isa.splat(polynomial[power]), sum);
    }
    sum
}

/// In `t = x * x`, with the lowest power first.
type Polynomial = [f32; MOST_PAIRS + 1];

pub(in crate::cpu) struct Tables {
    radii: [f32; MOST_PAIRS],
    powers: [[f32; MOST_POINTS]; MOST_PAIRS],
    /// The product of `t - p * p` over the pairs.
    all: Polynomial,
    /// The same without each pair in turn.
    others: [Polynomial; MOST_PAIRS],
    /// The reciprocal of Lagrange's denominator at each point.
    scales: [f32; MOST_POINTS],
}

impl Tables {
    const fn new(pairs: usize) -> Self {
        // Points on both sides of 1 keep the matrices well conditioned.
        let radii = if pairs == 2 { [0.75, 1.5, 0.0] } else { [1.0, 0.5, 2.0] };
        let all = product(radii, pairs, pairs);
        let (mut others, mut scales) = ([all; MOST_PAIRS], [1.0; MOST_POINTS]);
        let mut powers = [[1.0; MOST_POINTS]; MOST_PAIRS];
        scales[0] = 1.0 / all[0];
        let mut pair = 0;
        while pair < pairs {
            let mut power = 1;
            while power < MOST_POINTS {
                powers[pair][power] = powers[pair][power - 1] * radii[pair];
                power += 1;
            }
            others[pair] = product(radii, pairs, pair);
            let ([a, b, c, _], t) = (others[pair], powers[pair][2]);
            scales[2 * pair + 1] = 0.5 / (t * (a + t * (b + t * c)));
            scales[2 * pair + 2] = scales[2 * pair + 1];
            pair += 1;
        }
        Self { radii, powers, all, others, scales }
    }
}

const fn product(radii: [f32; MOST_PAIRS], pairs: usize, left_out: usize) -> Polynomial {
    let (mut product, mut pair) = ([1.0, 0.0, 0.0, 0.0], 0);
    while pair < pairs {
        if pair != left_out {
            let ([a, b, c, d], root) = (product, radii[pair] * radii[pair]);
            product = [-root * a, a - root * b, b - root * c, c - root * d];
        }
        pair += 1;
    }
    product
}
