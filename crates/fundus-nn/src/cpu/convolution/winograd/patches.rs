//! The patches that cover a convolution's destination.

use std::marker::PhantomData;

use super::super::sweep::Position;
use super::Axis;
use crate::cpu::memory::{Pixels, zeros};
use crate::plan::{Geometry, View};

/// A patch's picture, row and column.
pub(super) type Patch = (usize, usize, usize);

/// A view's pixels by the patches' axes. Those are swapped for a filter of one column.
#[derive(Clone, Copy)]
struct Grid {
    extents: [usize; 2],
    steps: [usize; 2],
}

impl Grid {
    #[inline(always)]
    fn pixel(self, picture: usize, y: usize, x: usize) -> Option<usize> {
        let Self { extents: [height, width], steps: [down, right] } = self;
        (y < height && x < width).then(|| picture * height * width + y * down + x * right)
    }
}

pub(in crate::cpu) struct Patches<Y, X> {
    /// The source's.
    pub channels: usize,
    pub pictures: usize,
    source: Grid,
    destination: Grid,
    padding: [usize; 2],
    axes: PhantomData<fn() -> (Y, X)>,
}

impl<Y: Axis, X: Axis> Patches<Y, X> {
    pub fn forward(Geometry { window, input, output }: Geometry) -> Self {
        Self::new(input, output, window.size, window.padding)
    }

    /// From the output's gradient to the input's.
    pub fn backward(Geometry { window, input, output }: Geometry) -> Self {
        let padding = [0, 1].map(|axis| window.size[axis] - 1 - window.padding[axis]);
        Self::new(output, input, window.size, padding)
    }

    fn new(source: View, destination: View, size: [usize; 2], padding: [usize; 2]) -> Self {
        let order = |[y, x]: [usize; 2]| if size[0] > size[1] { [x, y] } else { [y, x] };
        let grid = |view: View| Grid {
            extents: order([view.height, view.width]),
            steps: order([view.width, 1]),
        };
        Self {
            channels: source.channels,
            pictures: source.batch,
            source: grid(source),
            destination: grid(destination),
            padding: order(padding),
            axes: PhantomData,
        }
    }

    #[inline(always)]
    fn counts(&self) -> (usize, usize) {
        let [height, width] = self.destination.extents;
        (height.div_ceil(Y::OUTPUTS), width.div_ceil(X::OUTPUTS))
    }

    pub fn len(&self) -> usize {
        self.pictures * self.counts().0 * self.counts().1
    }

    #[inline(always)]
    pub(super) fn from(&self, first: usize) -> Position {
        Position::new(first, self.counts().0, self.counts().1)
    }

    /// One of a patch's source pixels.
    #[inline(always)]
    pub(super) fn read<T>(
        &self,
        source: Pixels<T>,
        (picture, y, x): Patch,
        down: usize,
        right: usize,
    ) -> *const T {
        let y = (Y::OUTPUTS * y + down).wrapping_sub(self.padding[0]);
        let x = (X::OUTPUTS * x + right).wrapping_sub(self.padding[1]);
        match self.source.pixel(picture, y, x) {
            Some(pixel) => source.at(pixel, 0),
            None => zeros(),
        }
    }

    /// One of a patch's destination pixels, unless it is over the edge.
    #[inline(always)]
    pub(super) fn pixel(&self, (picture, y, x): Patch, down: usize, right: usize) -> Option<usize> {
        self.destination.pixel(picture, Y::OUTPUTS * y + down, X::OUTPUTS * x + right)
    }
}
