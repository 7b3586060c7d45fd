//! Convolutions: cuDNN, between kernels of ours that give it the layouts that it is fast in.

use std::sync::Arc;

use super::compile::{GROUP, SQUARE};
use super::cudnn::{FILTER, INPUT, Method, OUTPUT, Pass, Problem};
use super::descriptor::Address;
use super::launch::{Activations, Context, Step, groups};
use super::memory::{ALIGNMENT, Memory};
use super::steps::Builder;
use crate::plan::{Constants, FoldedConvolve, Geometry, View, Write};
use crate::{Activation, Error};

/// A convolution as cuDNN sees it.
///
/// Tensor cores want channels in eights, and a picture has three or six. So for the first layer, the values
/// under each row of the filter are gathered into one pixel, and the filter becomes one column.
struct Convolution {
    geometry: Geometry,
    problem: Problem,
    method: Arc<Method>,
    /// The values that a tap reads, without the zeros that fill up its last eight.
    span: usize,
    /// For the first layer, the offset of the gathered rows.
    rows: Option<usize>,
}

impl Convolution {
    /// `Filter` of convolution.cu, and the blocks that move it.
    fn filter(&self) -> ([u32; 4], usize) {
        let [outputs, height, width, channels] = self.problem.shapes[FILTER];
        let blocks = (height * width * channels).div_ceil(SQUARE) * outputs.div_ceil(SQUARE);
        ([height * width, self.span, channels, outputs].map(|count| count as u32), blocks)
    }

    fn gather(&self, context: &Context) -> Result<(), Error> {
        let Some(offset) = self.rows else { return Ok(()) };
        let (Geometry { window, input, .. }, [_, _, width, channels]) =
            (self.geometry, self.problem.shapes[INPUT]);
        let view = View { width, channels, ..input };
        let rows = Activations::packed(context.memory.at(offset), view);
        context.launch(
            "gather_rows",
            groups(view),
            (context.view(input), rows, window.stride as u32, self.span as u32),
        )
    }

    /// The scratch memory that follows the workspace.
    fn spare(&self, context: &Context) -> Address {
        context.scratch + self.method.workspace.next_multiple_of(ALIGNMENT) as Address
    }

    fn run(&self, context: &Context, filter: Address, output: Address) -> Result<(), Error> {
        let input =
            self.rows.map_or(context.address(self.geometry.input), |at| context.memory.at(at));
        // SAFETY: see the back end's notes; the scratch memory starts with room for the workspace.
        unsafe {
            context.cudnn.run(
                &self.method,
                context.stream,
                [input, filter, output],
                context.scratch,
            )
        }
    }
}

impl Builder<'_> {
    /// With spare scratch memory for one of the input, the filter and the output, if that is asked.
    fn convolution(
        &mut self,
        geometry: Geometry,
        pass: Pass,
        spare: Option<usize>,
    ) -> Result<Convolution, Error> {
        let Geometry { window, input, output } = geometry;
        assert_eq!(input.pitch, input.channels, "only a concatenation reads its parts");
        let is_first = input.is_picture();
        let (width, columns, span, step) = match is_first {
            true => (output.width, 1, input.channels * window.size[1], 1),
            false => (input.width, window.size[1], input.channels, window.stride),
        };
        let channels = span.next_multiple_of(GROUP);
        let shapes = [
            [input.batch, input.height, width, channels],
            [output.channels, window.size[0], columns, channels],
            [output.batch, output.height, output.width, output.channels],
        ];
        let (arithmetic, stride) = (self.cuda.arithmetic, [window.stride, step]);
        let problem = Problem { pass, arithmetic, shapes, stride, padding: window.padding };
        let method = self.tuner.method(problem)?;
        let spare = spare.map_or(0, |which| problem.bytes()[which]);
        self.need_scratch(method.workspace.next_multiple_of(ALIGNMENT) + spare);
        let rows = is_first.then(|| self.copy_of(input, problem.bytes()[INPUT]));
        Ok(Convolution { geometry, problem, method, span, rows })
    }

    /// Where the forward pass leaves its copy of a view.
    fn copy_of(&mut self, view: View, bytes: usize) -> usize {
        let offset = self.copies.get(&view.buffer).copied().unwrap_or_else(|| self.reserve(bytes));
        self.copies.insert(view.buffer, offset);
        offset
    }

    pub(super) fn folded(&mut self, instruction: &FoldedConvolve) -> Result<Step, Error> {
        let FoldedConvolve { geometry, shortcut, activation, .. } = *instruction;
        let convolution = self.convolution(geometry, Pass::Forward, Some(OUTPUT))?;
        let Constants { filter, factors, bias } =
            self.constants.pop_front().expect("each layer has its constants");
        let (plain, packed) = (
            self.constant(&filter)?,
            Memory::new(self.stream, convolution.problem.bytes()[FILTER])?,
        );
        let (shape, blocks) = convolution.filter();
        self.cuda.launch(self.stream, "pack_filter", blocks, (shape, plain.start, packed.start))?;
        let constants = [packed, self.constant(&factors)?, self.constant(&bias)?];
        Ok(Box::new(move |context| {
            let [filter, factors, bias] = constants.each_ref().map(|memory| memory.start);
            let sums = Activations::packed(convolution.spare(context), geometry.output);
            convolution.gather(context)?;
            convolution.run(context, filter, sums.start)?;
            let (shortcut, relu) =
                (context.optional(shortcut), u32::from(activation == Activation::Relu));
            let arguments = (sums, factors, bias, shortcut, relu, context.view(geometry.output));
            context.launch("finish", groups(geometry.output), arguments)
        }))
    }

    pub(super) fn forward(&mut self, geometry: Geometry, filter: View) -> Result<Step, Error> {
        let convolution = self.convolution(geometry, Pass::Forward, None)?;
        let packed = self.copy_of(filter, convolution.problem.bytes()[FILTER]);
        Ok(Box::new(move |context| {
            let ((shape, blocks), packed) = (convolution.filter(), context.memory.at(packed));
            context.launch("pack_filter", blocks, (shape, context.address(filter), packed))?;
            convolution.gather(context)?;
            convolution.run(context, packed, context.address(geometry.output))
        }))
    }

    pub(super) fn backward(
        &mut self,
        geometry: Geometry,
        filter: View,
        write: Write,
    ) -> Result<Step, Error> {
        let pass = if write == Write::Add { Pass::BackwardAdding } else { Pass::Backward };
        let (convolution, packed) =
            (self.convolution(geometry, pass, None)?, self.copies[&filter.buffer]);
        Ok(Box::new(move |context| {
            convolution.run(context, context.memory.at(packed), context.address(geometry.output))
        }))
    }

    pub(super) fn filter_gradient(
        &mut self,
        geometry: Geometry,
        gradient: View,
    ) -> Result<Step, Error> {
        let convolution = self.convolution(geometry, Pass::FilterGradient, Some(FILTER))?;
        Ok(Box::new(move |context| {
            let ((shape, blocks), packed) = (convolution.filter(), convolution.spare(context));
            convolution.run(context, packed, context.address(geometry.output))?;
            context.launch("unpack_filter", blocks, (shape, context.address(gradient), packed))
        }))
    }
}
