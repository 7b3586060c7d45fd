//! Convolutions and their gradients. This file chooses the method; all methods end in one tile.

mod direct;
mod finish;
mod gradient;
mod narrow;
mod pack;
mod sweep;
mod tile;
mod winograd;

use super::context::{Context, Kernel, add_partials};
use super::isa::{Isa, Word};
use super::memory::{Block, MOST_CHANNELS, Pixels, Pointer};
use crate::Error;
use crate::backend::{Inputs, Sharing};
use crate::plan::{Constants, FoldedConvolve, Geometry, View, Write};
use direct::Direct;
use finish::Finish;
use narrow::{is_whole, narrowed};
use pack::{Direction, Packing};
use sweep::Sweep;
use winograd::{F, Form, Patches, Winograd, with_axes};

/// What a pass does with the filter.
#[derive(Clone, Copy)]
enum Filter {
    Fixed,
    /// It is packed again at every step.
    Trained,
    /// Likewise, to take a gradient back through it.
    Reversed,
    /// The pass gives its gradient.
    Sought,
}

/// Winograd's form, where its savings outweigh its larger filter.
fn form<I: Isa>(geometry: Geometry, filter: Filter) -> Option<Form> {
    assert!(geometry.input.channels.max(geometry.output.channels) <= MOST_CHANNELS / 2);
    // Products in bf16 are so quick that a trip to memory is worth many more of them. In f32, only
    // a gradient makes that trip: a large filter is transformed in cache, as it is used.
    let cost = match (I::PAIR, filter) {
        (1, Filter::Sought) => 45,
        (1, _) => 6,
        (_, Filter::Fixed) => 70,
        _ => 180,
    };
    let (inputs, outputs) = (geometry.input.channels, geometry.output.channels);
    // The products that a transformed value takes part in.
    let uses = inputs * outputs / (inputs + outputs);
    // In bf16 the larger forms are off by about 1%. That would hide faint lesions from a forward
    // pass, but is little beside the noise that a batch's gradient has anyway.
    Form::best(geometry, cost, |form| match (I::PAIR, filter) {
        (1, _) | (_, Filter::Reversed) => true,
        (_, Filter::Trained) => form.is_gentle(),
        // The narrow layers near the picture gain least, and would double the error of the logits.
        (_, Filter::Fixed) => form.is_gentle() && inputs > 64,
        // With few channels, transforming both sides costs more than it saves.
        (_, Filter::Sought) => uses > if form == Form::Four { 32 } else { 24 },
    })
}

/// What a pass multiplies.
#[derive(Clone, Copy)]
struct Operands<I: Isa> {
    source: Pixels<I::Element>,
    packed: Pointer<Word>,
    /// Whether each word of `packed` is stored as one signed byte.
    is_narrow: bool,
}

trait Pass<I: Isa>: Send + Sync {
    /// The blocks of pixels that have partial sums of their own.
    fn blocks(&self) -> usize;

    unsafe fn run(&self, isa: I, context: &Context, operands: Operands<I>, finish: Finish<I>);
}

/// A convolution in one direction.
struct Convolution<I> {
    source: View,
    destination: View,
    packing: Packing,
    is_narrow: bool,
    passes: Vec<Box<dyn Pass<I>>>,
}

impl<I: Isa> Convolution<I> {
    fn forward(geometry: Geometry, filter: Filter) -> Self {
        let Geometry { input: source, output: destination, .. } = geometry;
        let (sweep, form) = (Sweep::forward(geometry), form::<I>(geometry, filter));
        let shape = [sweep.taps.len(), sweep.span, destination.channels];
        let packing = Packing::new::<I>(shape, Direction::Forward, form);
        let pass: Box<dyn Pass<I>> = match form {
            None => Box::new(Direct::new(sweep, packing)),
            Some(form) => with_axes!(form, |Y, X| {
                Box::new(Winograd::new(Patches::<Y, X>::forward(geometry), packing))
            }),
        };
        Self { source, destination, packing, is_narrow: false, passes: vec![pass] }
    }

    fn backward(geometry: Geometry, write: Write) -> Self {
        let Geometry { window, input: destination, output: source } = geometry;
        let form = form::<I>(geometry, Filter::Reversed);
        let shape = [window.taps(), destination.channels, source.channels];
        let packing = Packing::new::<I>(shape, Direction::Backward, form);
        let passes: Vec<Box<dyn Pass<I>>> = match form {
            None => Sweep::backward(geometry)
                .into_iter()
                .filter(|sweep| write == Write::Replace || !sweep.taps.is_empty())
                .map(|sweep| Box::new(Direct::new(sweep, packing)) as _)
                .collect(),
            Some(form) => with_axes!(form, |Y, X| {
                vec![Box::new(Winograd::new(Patches::<Y, X>::backward(geometry), packing))]
            }),
        };
        Self { source, destination, packing, is_narrow: false, passes }
    }

    fn finish(&self, context: &Context) -> Finish<I> {
        Finish::plain(context.pixels(self.destination), self.destination.channels)
    }

    unsafe fn run(&self, isa: I, context: &Context, packed: Pointer<Word>, finish: Finish<I>) {
        let operands =
            Operands { source: context.pixels(self.source), packed, is_narrow: self.is_narrow };
        self.passes.iter().for_each(|pass| pass.run(isa, context, operands, finish));
    }
}

pub(super) fn folded<I: Isa>(
    isa: I,
    instruction: &FoldedConvolve,
    Constants { filter, factors, bias }: Constants,
) -> Result<Kernel, Error> {
    let FoldedConvolve { geometry, shortcut, activation, .. } = *instruction;
    let mut convolution = Convolution::forward(geometry, Filter::Fixed);
    let mut packed = Block::new(convolution.packing.words() * size_of::<Word>())?;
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
    // A filter that is transformed as it is used can wait in a quarter of the memory, if it was int8.
    let is_transformed_late = form::<I>(geometry, Filter::Fixed) != convolution.packing.form;
    if is_transformed_late && filter.iter().fold(true, |all, &value| all & is_whole(value)) {
        packed = narrowed(&packed, convolution.packing.words())?;
        convolution.is_narrow = true;
    }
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
    let convolution = Convolution::forward(geometry, Filter::Trained);
    let (words, blocks) = (convolution.packing.words(), convolution.passes[0].blocks());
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
    let convolution = Convolution::backward(geometry, write);
    // SAFETY: see the back end's notes; the scratch holds the packed filter.
    Kernel::new(convolution.packing.words(), move |context| unsafe {
        let finish = convolution.finish(context);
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
    match form::<I>(geometry, Filter::Sought) {
        None => gradient::kernel(isa, geometry, gradient),
        Some(form) => with_axes!(form, |Y, X| {
            winograd::gradient::kernel::<I, Y, X>(isa, geometry, gradient)
        }),
    }
}
