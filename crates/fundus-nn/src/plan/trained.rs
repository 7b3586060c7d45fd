//! Lowers the forward pass of a convolution that is trained.
//!
//! 1 x 1 convolutions of one source run as one, with their filters side by side. The source is then
//! read once, and its gradient written once.

use super::forward::{Lowering, Record, Variable};
use super::memory::Lifetime;
use super::{Geometry, Instruction, Normalise, Pooling, View, Write};
use crate::{Convolution, Operation, Shape, Value};

/// One product of a source and a filter, which may serve several nodes.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub source: Value,
    pub geometry: Geometry,
    pub filter: View,
}

/// A node's channels of a [`Product`].
#[derive(Clone, Copy)]
pub(super) struct Share {
    product: Product,
    first_channel: usize,
}

/// The tensors of all batch norms, end to end, so that one instruction updates them.
#[derive(Clone, Copy)]
pub(super) struct Norms {
    /// Scales and shifts.
    pub learned: View,
    /// Running means and variances.
    pub running: View,
    taken: usize,
}

impl Lowering<'_> {
    pub(super) fn trained_convolution(&mut self, value: Value, convolution: &Convolution) {
        let is_first = self.shares[value].is_none();
        let sums = if is_first { self.product(value, convolution) } else { None };
        let Share { product, first_channel } = self.shares[value].expect("its product is lowered");
        let channels = self.graph.shape(value).channels;
        let [filter, share] =
            [product.filter, product.geometry.output].map(|all| all.part(first_channel, channels));
        let [height, width] = convolution.window.size;
        let shape = vec![channels, product.geometry.input.channels, height, width];
        self.variables.push(Variable::new(convolution.filter_name(), shape, filter));

        let unpooled = (product.source != convolution.input).then_some(share);
        let input = unpooled.map_or(share, |input| {
            let output = self.draft.like(input);
            self.draft.push(Instruction::AveragePool { input, output, write: Write::Replace });
            output
        });
        let sums = sums.unwrap_or_else(|| {
            let sums = self.draft.floats(2, channels, Lifetime::Brief);
            self.draft.push(Instruction::Sum { input, sums });
            sums
        });
        let (end, norm) = self.normalise(value, convolution, input, sums);
        self.draft.push(Instruction::Normalise(norm));
        let (norm, product) = (Box::new(norm), is_first.then_some(product));
        let shortcut = convolution.shortcut;
        self.records.push((end, Record::Convolution { shortcut, norm, unpooled, product }));
    }

    /// Convolves for a node and its later siblings. Returns batch norm's sums, if that gives them.
    fn product(&mut self, value: Value, convolution: &Convolution) -> Option<View> {
        let point_source = |value| self.readers.point_source(self.graph, value);
        let (source, siblings) = match point_source(value) {
            None => (convolution.input, vec![value]),
            Some(source) => {
                let all = value..self.graph.nodes.len();
                (source, all.filter(|&other| point_source(other) == Some(source)).collect())
            }
        };
        let channels = siblings.iter().map(|&it| self.graph.shape(it).channels).sum();
        let (input, window) = (self.views[source], Self::window(convolution));
        let shape = Shape { channels, ..self.graph.shape(value) };
        let output = self.draft.buffer(input.element, input.batch, shape, Lifetime::Brief);
        let filter = self.draft.floats(window.taps() * input.channels, channels, Lifetime::Lasting);
        let geometry = Geometry { window, input, output };
        let (product, mut first_channel) = (Product { source, geometry, filter }, 0);
        for &sibling in &siblings {
            self.shares[sibling] = Some(Share { product, first_channel });
            first_channel += self.graph.shape(sibling).channels;
        }
        let is_plain = siblings.len() == 1 && source == convolution.input;
        let sums = (is_plain && self.draft.capabilities.convolution_sums)
            .then(|| self.draft.floats(2, channels, Lifetime::Brief));
        self.draft.push(Instruction::Convolve { geometry, filter, sums });
        sums
    }

    /// A convolution's batch norm, and the node whose output that writes.
    fn normalise(
        &mut self,
        value: Value,
        convolution: &Convolution,
        input: View,
        sums: View,
    ) -> (Value, Normalise) {
        let views @ [scale, shift, running_mean, running_variance] =
            self.norm_views(input.channels);
        for (name, view) in convolution.norm_names().into_iter().zip(views) {
            self.variables.push(Variable::new(name, vec![input.channels], view));
        }
        let pool = self.fused_max_pool(value);
        let end = pool.map_or(value, |(end, _)| end);
        let output = self.views[end];
        let pooling = pool.map(|(_, window)| Pooling {
            window,
            choices: self.draft.like(output),
            chosen: self.draft.like(output),
        });
        let norm = Normalise {
            input,
            sums,
            epsilon: self.graph.epsilon,
            scale,
            shift,
            running_mean,
            running_variance,
            shortcut: convolution.shortcut.map(|shortcut| self.views[shortcut]),
            activation: convolution.activation,
            pooling,
            output,
        };
        (end, norm)
    }

    /// The next free scale, shift, running mean and running variance.
    fn norm_views(&mut self, channels: usize) -> [View; 4] {
        let Norms { learned, running, taken } = self.norms.unwrap_or_else(|| {
            let all = self.graph.nodes.iter().enumerate();
            let trained = all.filter(|&(value, node)| {
                matches!(node.operation, Operation::Convolution(_)) && self.is_trained(value)
            });
            let total: usize = trained.map(|(_, node)| 2 * node.shape.channels).sum();
            let [learned, running] =
                [(); 2].map(|()| self.draft.floats(1, total, Lifetime::Lasting));
            Norms { learned, running, taken: 0 }
        });
        self.norms = Some(Norms { learned, running, taken: taken + 2 * channels });
        [(learned, 0), (learned, channels), (running, 0), (running, channels)]
            .map(|(all, offset)| all.part(taken + offset, channels))
    }
}
