//! Which pixels a convolution reads for each pixel that it writes.

use super::super::isa::Isa;
use super::super::memory::{Pixels, zeros};
use crate::plan::{Geometry, View};

/// A pass over a grid of points. At `(y, x)` it reads the source around `(y, x) * source_stride` and
/// writes the destination at `(y, x) * destination_stride + phase`.
#[derive(Clone)]
pub(super) struct Sweep {
    pub taps: Vec<Tap>,
    /// The elements that one tap reads.
    pub span: usize,
    /// For each row of the grid and each column, a bit for each tap that is inside the source.
    inside: [Vec<u64>; 2],
    source: View,
    source_stride: usize,
    destination: View,
    destination_stride: usize,
    phase: [usize; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Tap {
    /// Its place in the filter.
    pub plane: usize,
    /// In elements, from the point's place in the source.
    offset: isize,
}

/// A point of the grid.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    source: isize,
    inside: u64,
    /// The pixel that it writes.
    pub destination: usize,
}

impl Point {
    /// What a tap reads here. A default point reads zeros.
    #[inline(always)]
    pub fn read<I: Isa>(
        self,
        source: Pixels<I::Element>,
        index: usize,
        tap: Tap,
    ) -> *const I::Element {
        let pixel = source.at(0, 0).cast_const().wrapping_offset(self.source + tap.offset);
        std::hint::select_unpredictable(self.inside >> index & 1 == 1, pixel, zeros())
    }
}

impl Sweep {
    pub fn forward(Geometry { window, input, output }: Geometry) -> Self {
        // The picture has few channels and its own border, so a filter's whole row is one tap.
        let columns = if input.is_picture() { 1 } else { window.size[1] };
        let span = input.channels * window.size[1] / columns;
        let along = |axis: usize, count: usize| {
            (0..count).map(|tap| (tap, tap as isize - window.padding[axis] as isize)).collect()
        };
        Self::new(
            [along(0, window.size[0]), along(1, columns)],
            columns,
            span,
            (input, window.stride),
            (output, 1),
            [0, 0],
        )
    }

    /// From the output's gradient to the input's. Under a stride, each phase of the input's pixels
    /// is reached by other taps, and is a sweep of its own.
    pub fn backward(Geometry { window, input, output }: Geometry) -> Vec<Self> {
        let stride = window.stride;
        let along = |axis: usize, phase: usize| {
            let distances = (0..window.size[axis])
                .map(|tap| (tap, (phase + window.padding[axis]) as isize - tap as isize));
            distances
                .filter(|(_, distance)| distance % stride as isize == 0)
                .map(|(tap, distance)| (tap, distance / stride as isize))
                .collect()
        };
        let phases = (0..stride.min(input.height))
            .flat_map(|y| (0..stride.min(input.width)).map(move |x| [y, x]));
        phases
            .map(|[y, x]| {
                Self::new(
                    [along(0, y), along(1, x)],
                    window.size[1],
                    output.channels,
                    (output, 1),
                    (input, stride),
                    [y, x],
                )
            })
            .collect()
    }

    /// `axes` has, for rows and for columns, each tap's place in the filter and its shift in the source.
    fn new(
        axes: [Vec<(usize, isize)>; 2],
        filter_width: usize,
        span: usize,
        (source, source_stride): (View, usize),
        (destination, destination_stride): (View, usize),
        phase: [usize; 2],
    ) -> Self {
        let pairs: Vec<_> = axes[0]
            .iter()
            .flat_map(|&row| axes[1].iter().map(move |&column| [row, column]))
            .collect();
        assert!(pairs.len() <= 64, "a filter has at most 64 taps");
        let inside = [(0, source.height, destination.height), (1, source.width, destination.width)]
            .map(|(axis, limit, length)| {
                let bits = |point: usize| {
                    let is_inside = |tap: &[(usize, isize); 2]| {
                        (point * source_stride)
                            .checked_add_signed(tap[axis].1)
                            .is_some_and(|at| at < limit)
                    };
                    pairs
                        .iter()
                        .enumerate()
                        .map(|(index, tap)| u64::from(is_inside(tap)) << index)
                        .sum()
                };
                (0..(length - phase[axis]).div_ceil(destination_stride)).map(bits).collect()
            });
        let tap = |&[(row, down), (column, right)]: &[(usize, isize); 2]| Tap {
            plane: row * filter_width + column,
            offset: (down * source.width as isize + right) * source.pitch as isize,
        };
        Self {
            taps: pairs.iter().map(tap).collect(),
            span,
            inside,
            source,
            source_stride,
            destination,
            destination_stride,
            phase,
        }
    }

    pub fn len(&self) -> usize {
        self.source.batch * self.inside[0].len() * self.inside[1].len()
    }

    /// The points from number `first` on, without end.
    #[inline(always)]
    pub fn points(&self, first: usize) -> Points<'_> {
        Points {
            sweep: self,
            position: Position::new(first, self.inside[0].len(), self.inside[1].len()),
        }
    }
}

pub(super) struct Points<'a> {
    sweep: &'a Sweep,
    position: Position,
}

impl Points<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Point {
        let Sweep {
            source, source_stride, destination, destination_stride, phase, ref inside, ..
        } = *self.sweep;
        let (picture, y, x) = self.position.next();
        let row = picture * destination.height + y * destination_stride + phase[0];
        Point {
            source: (((picture * source.height + y * source_stride) * source.width
                + x * source_stride)
                * source.pitch) as isize,
            inside: inside[0][y] & inside[1][x],
            destination: row * destination.width + x * destination_stride + phase[1],
        }
    }
}

/// Counts through pictures, rows and columns without dividing.
pub(super) struct Position {
    at: (usize, usize, usize),
    height: usize,
    width: usize,
}

impl Position {
    #[inline(always)]
    pub fn new(index: usize, height: usize, width: usize) -> Self {
        Self {
            at: (index / (height * width), index / width % height, index % width),
            height,
            width,
        }
    }

    #[inline(always)]
    pub fn next(&mut self) -> (usize, usize, usize) {
        let (picture, y, x) = self.at;
        self.at = match (y + 1 == self.height, x + 1 == self.width) {
            (_, false) => (picture, y, x + 1),
            (false, true) => (picture, y + 1, 0),
            (true, true) => (picture + 1, 0, 0),
        };
        (picture, y, x)
    }
}
