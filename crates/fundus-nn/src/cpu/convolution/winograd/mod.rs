//! Winograd's convolutions (Lavin and Gray, "Fast algorithms for convolutional neural networks").
//!
//! A patch of outputs is `A' [(G g G') . (B' d B)] A`, for a filter `g` and inputs `d`. Summed over
//! channels, each plane of that is a matrix product, `[patches, inputs] x [inputs, outputs]`.

mod axis;
pub(super) mod gradient;
mod pass;
mod patches;

pub(super) use axis::{Axis, F};
use axis::{Line, MOST_POINTS, line};
pub(super) use pass::Winograd;
pub(super) use patches::Patches;

use super::pack::Direction;
use super::tile::ROWS;
use crate::cpu::isa::{Isa, Vector};
use crate::plan::Geometry;

/// A patch's shape, and its products against the direct sum's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// 2 x 2 outputs of 3 x 3 taps: 16 for 36.
    Two,
    /// 4 x 4 of 3 x 3: 36 for 144.
    Four,
    /// 2 x 2 of 5 x 5: 36 for 100.
    FiveTaps,
    /// 4 of a row or column of 3: 6 for 12.
    LineOfThree,
    /// 2 of a row or column of 7: 8 for 14.
    LineOfSeven,
}

/// Evaluates `$body` with `$y` and `$x` as the form's axes.
macro_rules! with_axes {
    ($form:expr, |$y:ident, $x:ident| $body:expr) => {
        with_axes!($form, $y, $x, $body, [
            Two => (2, 3) (2, 3),
            Four => (4, 3) (4, 3),
            FiveTaps => (2, 5) (2, 5),
            LineOfThree => (1, 1) (4, 3),
            LineOfSeven => (1, 1) (2, 7)
        ])
    };
    ($form:expr, $y:ident, $x:ident, $body:expr,
     [$($name:ident => ($m:literal, $r:literal) ($n:literal, $s:literal)),*]) => {
        match $form {
            $(Form::$name => {
                type $y = F<$m, $r>;
                type $x = F<$n, $s>;
                $body
            }),*
        }
    };
}
pub(super) use with_axes;

impl Form {
    /// Whether it magnifies its operands' rounding less than twice. The others do up to six times.
    pub fn is_gentle(self) -> bool {
        self == Self::Two
    }

    /// The form with the least work, if any beats the direct sum. `filter_cost` is what it takes to
    /// transform or fetch a plane of the filter, in patches that could be multiplied meanwhile.
    pub fn best(
        geometry: Geometry,
        filter_cost: usize,
        is_allowed: impl Fn(Self) -> bool,
    ) -> Option<Self> {
        let Geometry { window, input, output } = geometry;
        let forms: &[Self] = match window.size {
            _ if window.stride > 1 || input.channels < 32 => &[],
            [3, 3] => &[Self::Two, Self::Four],
            [5, 5] => &[Self::FiveTaps],
            [1, 3] | [3, 1] => &[Self::LineOfThree],
            [1, 7] | [7, 1] => &[Self::LineOfSeven],
            _ => &[],
        };
        let work =
            |planes: usize, rows: usize| planes * (rows.next_multiple_of(ROWS) + filter_cost);
        let of_form = |form: &Self| {
            with_axes!(form, |Y, X| {
                work(Y::POINTS * X::POINTS, Patches::<Y, X>::forward(geometry).len())
            })
        };
        let best = forms.iter().copied().filter(|&form| is_allowed(form)).min_by_key(of_form)?;
        (of_form(&best) < work(window.taps(), output.pixels())).then_some(best)
    }
}

/// Gives each plane of `G g G'` to `take`. The taps lie `pitch` apart; the backward pass turns them
/// round.
#[inline(always)]
pub(super) unsafe fn transform_filter<I: Isa, Y: Axis, X: Axis>(
    isa: I,
    taps: *const f32,
    pitch: usize,
    direction: Direction,
    mut take: impl FnMut(usize, Vector<I>),
) {
    let (first, pitch) = match direction {
        Direction::Forward => (taps, pitch as isize),
        Direction::Backward => (taps.add((Y::TAPS * X::TAPS - 1) * pitch), -(pitch as isize)),
    };
    let (zero, zeros) = (isa.zero(), [isa.zero(); MOST_POINTS]);
    let rows: [Line<I>; MOST_POINTS] = line!(y < Y::TAPS => {
        let row = first.offset((y * X::TAPS) as isize * pitch);
        X::spread_filter(isa, line!(x < X::TAPS => isa.load_f32(row.offset(x as isize * pitch)), else zero))
    }, else zeros);
    line!(x < X::POINTS => {
        let column = Y::spread_filter(isa, line!(y < Y::TAPS => rows[y][x], else zero));
        line!(y < Y::POINTS => take(y * X::POINTS + x, column[y]), else ());
    }, else ());
}
