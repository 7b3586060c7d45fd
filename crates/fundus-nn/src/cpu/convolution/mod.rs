//! Convolutions and their gradients. This file chooses the method; all methods end in one tile.

mod direct;
mod finish;
mod gradient;
mod pack;
mod sweep;
mod tile;
mod winograd;
mod winograd_gradient;

use super::context::{Context, Kernel, add_partials};
use super::isa::{Isa, Word};
use super::memory::{Block, MOST_CHANNELS, Pointer};
use crate::Error;
use crate::backend::{Inputs, Sharing};
use crate::plan::{Constants, FoldedConvolve, Geometry, View, Write};
use direct::Direct;
use finish::Finish;
use pack::{Direction, Method, Packing};
use sweep::Sweep;
use winograd::{Patches, Winograd};

/// Winograd's form pays when its savings outweigh a filter 16/9 the size, and in training the cost
/// of transforming that filter at every step.
fn method(geometry: Geometry, fewest_pixels: usize) -> Method {
    let Geometry { window, input, output } = geometry;
    assert!(input.channels.max(output.channels) <= MOST_CHANNELS / 2);
    let fits = window.size == [3, 3] && window.stride == 1 && input.channels >= 32;
    if fits && output.pixels() >= fewest_pixels { Method::Winograd } else { Method::Direct }
}

/// The fewest output pixels for Winograd's form, with a filter that is fixed and with one that is trained.
const FEWEST_FIXED: usize = 100;
const FEWEST_TRAINED: usize = 300;

enum Pass {
    Direct(Direct),
    Winograd(Winograd),
}

/// A convolution in one direction.
struct Convolution {
    source: View,
    destination: View,
    packing: Packing,
    passes: Vec<Pass>,
}

impl Convolution {
    fn forward<I: Isa>(geometry: Geometry, method: Method) -> Self {
        let Geometry { window, input: source, output: destination } = geometry;
        let sweep = Sweep::forward(geometry);
        let packing = Packing::new::<I>(
            [sweep.taps.len(), sweep.span, destination.channels],
            Direction::Forward,
            method,
        );
        let pass = match method {
            Method::Direct => Pass::Direct(Direct::new(sweep, packing)),
            Method::Winograd => Pass::Winograd(Winograd::new(
                Patches { source, destination, padding: window.padding },
                packing,
            )),
        };
        Self { source, destination, packing, passes: vec![pass] }
    }

    fn backward<I: Isa>(geometry: Geometry, method: Method, write: Write) -> Self {
        let Geometry { window, input: destination, output: source } = geometry;
        let packing = Packing::new::<I>(
            [window.taps(), destination.channels, source.channels],
            Direction::Backward,
            method,
        );
        let passes = match method {
            Method::Direct => Sweep::backward(geometry)
                .into_iter()
                .filter(|sweep| write == Write::Replace || !sweep.taps.is_empty())
                .map(|sweep| Pass::Direct(Direct::new(sweep, packing)))
                .collect(),
            Method::Winograd => {
                let padding = window.padding.map(|padding| 2 - padding);
                vec![Pass::Winograd(Winograd::new(
                    Patches { source, destination, padding },
                    packing,
                ))]
            }
        };
        Self { source, destination, packing, passes }
    }

    /// The blocks of pixels that have partial sums of their own.
    fn blocks(&self) -> usize {
        match &self.passes[0] {
            Pass::Direct(pass) => pass.blocks.count,
            Pass::Winograd(pass) => pass.blocks.count,
        }
    }

    fn finish<I: Isa>(&self, context: &Context) -> Finish<I> {
        Finish::plain(context.pixels(self.destination), self.destination.channels)
    }

    unsafe fn run<I: Isa>(
        &self,
        isa: I,
        context: &Context,
        packed: Pointer<Word>,
        finish: Finish<I>,
    ) {
        let source = context.pixels(self.source);
        for pass in &self.passes {
            match pass {
                Pass::Direct(pass) => pass.run(isa, context, source, packed, finish),
                Pass::Winograd(pass) => pass.run(isa, context, source, packed, finish),
            }
        }
    }
}

pub(super) fn folded<I: Isa>(
    isa: I,
    instruction: &FoldedConvolve,
    Constants { filter, factors, bias }: Constants,
) -> Result<Kernel, Error> {
    let FoldedConvolve { geometry, shortcut, activation, .. } = *instruction;
    let convolution = Convolution::forward::<I>(geometry, method(geometry, FEWEST_FIXED));
    let packed = Block::new(convolution.packing.words() * size_of::<Word>())?;
    let context = Context {
        memory: packed.start(),
        buffers: &[],
        scratch: packed.start(),
        inputs: &Inputs::default(),
        sharing: Sharing::OneOfMany,
    };
    // SAFETY: the filter has the geometry's shape and is only read; the block has the packing's size.
    unsafe {
        convolution.packing.pack(isa, &context, Pointer(filter.as_ptr().cast_mut()), packed.start())
    };
    Ok(Kernel::new(0, move |context| {
        let line = Some([&factors, &bias].map(|values| Pointer(values.as_ptr().cast_mut())));
        let addend = shortcut.map(|view| context.pixels(view));
        // SAFETY: see the back end's notes; the line is only read.
        unsafe {
            convolution.run(
                isa,
                context,
                packed.start(),
                Finish { line, addend, activation, ..convolution.finish(context) },
            )
        };
    }))
}

pub(super) fn forward<I: Isa>(
    isa: I,
    geometry: Geometry,
    filter: View,
    sums: Option<View>,
) -> Kernel {
    let convolution = Convolution::forward::<I>(geometry, method(geometry, FEWEST_TRAINED));
    let (words, blocks) = (convolution.packing.words(), convolution.blocks());
    let partial_values = blocks * 2 * geometry.output.channels;
    // SAFETY: see the back end's notes; the scratch holds the packed filter, then the partial sums.
    Kernel::new(words + partial_values, move |context| unsafe {
        let partials = Pointer(context.scratch.at(words));
        partials.0.write_bytes(0, partial_values);
        convolution.packing.pack(isa, context, context.floats(filter), context.scratch);
        convolution.run(
            isa,
            context,
            context.scratch,
            Finish { partials: sums.map(|_| partials), ..convolution.finish(context) },
        );
        if let Some(sums) = sums {
            add_partials(partials, blocks, context.slice(sums));
        }
    })
}

pub(super) fn backward<I: Isa>(isa: I, geometry: Geometry, filter: View, write: Write) -> Kernel {
    let convolution = Convolution::backward::<I>(geometry, method(geometry, FEWEST_TRAINED), write);
    // SAFETY: see the back end's notes; the scratch holds the packed filter.
    Kernel::new(convolution.packing.words(), move |context| unsafe {
        let finish = convolution.finish::<I>(context);
        convolution.packing.pack(isa, context, context.floats(filter), context.scratch);
        convolution.run(
            isa,
            context,
            context.scratch,
            Finish { addend: (write == Write::Add).then_some(finish.output), ..finish },
        );
    })
}

pub(super) fn filter_gradient<I: Isa>(isa: I, geometry: Geometry, gradient: View) -> Kernel {
    match method(geometry, FEWEST_TRAINED) {
        Method::Direct => gradient::kernel(isa, geometry, gradient),
        Method::Winograd => winograd_gradient::kernel(isa, geometry, gradient),
    }
}
