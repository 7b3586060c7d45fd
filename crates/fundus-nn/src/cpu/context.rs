//! What a kernel is given, and how it spreads its work over the cores.

use std::cell::RefCell;
use std::ops::Range;

use rayon::prelude::*;

use super::isa::Isa;
use super::memory::{Block, Pixels, Pointer};
use crate::backend::{Inputs, Sharing};
use crate::plan::View;

/// Work is cut into at most this many tasks. The cut depends on shapes alone, never on the number
/// of threads, so sums are always taken in the same order.
pub(super) const MOST_TASKS: usize = 128;

/// The f32 values of scratch memory that a task may use.
pub(super) const TASK_SCRATCH: usize = 2 << 20;

/// One instruction, ready to run.
pub(super) struct Kernel {
    /// The f32 values that it needs in [`Context::scratch`].
    pub scratch: usize,
    pub run: Box<dyn Fn(&Context) + Send + Sync>,
}

impl Kernel {
    pub fn new(scratch: usize, run: impl Fn(&Context) + Send + Sync + 'static) -> Self {
        Self { scratch, run: Box::new(run) }
    }
}

pub(super) struct Context<'a> {
    pub memory: Pointer<u8>,
    pub buffers: &'a [Range<usize>],
    /// Shared by a kernel's tasks; it keeps nothing from one kernel to the next.
    pub scratch: Pointer<f32>,
    pub inputs: &'a Inputs<'a>,
    pub sharing: Sharing,
}

impl Context<'_> {
    /// `T` is the type of the view's elements.
    pub fn pixels<T>(&self, view: View) -> Pixels<T> {
        let buffer = &self.buffers[view.buffer];
        assert!(view.pixels() * view.pitch * size_of::<T>() <= buffer.len());
        Pixels {
            start: Pointer(
                self.memory.at(buffer.start).cast::<T>().wrapping_add(view.first_channel),
            ),
            pitch: view.pitch,
        }
    }

    pub fn floats(&self, view: View) -> Pointer<f32> {
        self.pixels(view).start
    }

    /// f32 values that lie end to end, which nothing else may touch while the slice lives.
    pub unsafe fn slice<'a>(&self, view: View) -> &'a mut [f32] {
        std::slice::from_raw_parts_mut(self.floats(view).0, view.len())
    }

    /// Calls `task` with each number below `count` and its thread's [`TASK_SCRATCH`]. Mark the
    /// closure `#[inline(always)]`, or it is compiled without the instruction set.
    #[inline(always)]
    pub fn parallel<I: Isa>(&self, isa: I, count: usize, task: impl Fn(usize, *mut f32) + Sync) {
        spread(self.sharing, count, &|index, scratch| {
            isa.enable(
                #[inline(always)]
                || task(index, scratch),
            );
        });
    }
}

fn spread(sharing: Sharing, count: usize, task: &(dyn Fn(usize, *mut f32) + Sync)) {
    thread_local! {
        static SCRATCH: RefCell<Block> = RefCell::new(Block::new(TASK_SCRATCH * 4).expect("a few megabytes"));
    }
    let run = |index| SCRATCH.with_borrow_mut(|scratch| task(index, scratch.start().0));
    if count == 1 || sharing == Sharing::OneOfMany {
        (0..count).for_each(run);
    } else {
        (0..count).into_par_iter().with_max_len(1).for_each(run);
    }
}

/// `0..total` cut into nearly equal ranges that start on multiples of a unit.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub count: usize,
    total: usize,
    unit: usize,
}

impl Cut {
    /// Into `count` ranges, or as many as there are units.
    pub fn into(total: usize, unit: usize, count: usize) -> Self {
        Self { count: count.clamp(1, total.div_ceil(unit).max(1)), total, unit }
    }

    /// Into ranges of `most` or fewer, which is a multiple of the unit.
    pub fn at_most(total: usize, unit: usize, most: usize) -> Self {
        Self::into(total, unit, total.div_ceil(most))
    }

    /// Into tasks of a pass over memory, for items of `values` values each.
    pub fn for_memory(total: usize, values: usize) -> Self {
        Self::into(total, 1, (total * values / 32_768).min(MOST_TASKS))
    }

    #[inline(always)]
    pub fn range(self, index: usize) -> Range<usize> {
        let edge = |index: usize| {
            (self.total.div_ceil(self.unit) * index / self.count * self.unit).min(self.total)
        };
        edge(index)..edge(index + 1)
    }
}

/// Adds up `count` rows of partial sums into `totals`.
pub(super) unsafe fn add_partials(partials: Pointer<f32>, count: usize, totals: &mut [f32]) {
    totals.fill(0.0);
    for row in
        std::slice::from_raw_parts(partials.0, count * totals.len()).chunks_exact(totals.len())
    {
        totals.iter_mut().zip(row).for_each(|(total, part)| *total += part);
    }
}
