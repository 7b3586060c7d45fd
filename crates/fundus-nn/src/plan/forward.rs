//! Lowers a graph's forward pass.

use std::sync::Arc;

use super::memory::{Draft, Lifetime};
use super::{
    Augment, Element, FoldedConvolve, Geometry, Instruction, Normalise, Plan, View, to_engine_order,
};
use crate::backend::Capabilities;
use crate::{Convolution, Error, Graph, Operation, Shape, Value, Weights, Window};

/// A tensor that lives on the device and changes in training.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    /// In PyTorch's order.
    pub shape: Vec<usize>,
    pub values: View,
    /// The optimiser's two; running statistics have none.
    pub moments: Option<[View; 2]>,
    pub average: Option<View>,
}

/// What the backward pass needs of a node that is trained.
pub(super) enum Record {
    Convolution { geometry: Geometry, filter: View, norm: Box<Normalise> },
    MaxPool { geometry: Geometry, choices: View },
    AveragePool,
}

pub(super) struct Lowering<'a> {
    pub graph: &'a Graph,
    pub draft: Draft,
    /// Each node's output.
    pub views: Vec<View>,
    /// For a part of a concatenation: the whole, and the part's first channel in it.
    pub places: Vec<Option<(Value, usize)>>,
    pub records: Vec<(Value, Record)>,
    pub variables: Vec<Variable>,
    weights: &'a Weights,
    capabilities: Capabilities,
    frozen_stages: usize,
}

/// The plan that takes one picture to its class activation maps, and the view of those.
pub(crate) fn plan_inference(
    graph: &Graph,
    weights: &Weights,
    capabilities: Capabilities,
) -> Result<(Plan, View), Error> {
    let Lowering { mut draft, views, .. } =
        Lowering::forward(graph, weights, capabilities, 1, usize::MAX)?;
    let [matrix, bias] = graph
        .head_tensors()
        .map(|(name, shape)| weights.values(&name, &shape).map(<[f32]>::to_vec));
    let shape = Shape { channels: graph.outputs, ..graph.shape(graph.features()) };
    let maps = draft.buffer(Element::F32, 1, shape, Lifetime::Lasting);
    draft.push(Instruction::Maps {
        features: views[graph.features()],
        matrix: matrix?,
        bias: bias?,
        maps,
    });
    Ok((draft.finish(), maps))
}

impl<'a> Lowering<'a> {
    /// Lowers everything below the head.
    pub fn forward(
        graph: &'a Graph,
        weights: &'a Weights,
        capabilities: Capabilities,
        batch: usize,
        frozen_stages: usize,
    ) -> Result<Self, Error> {
        let mut draft = Draft::new(capabilities.activation_bytes);
        let places = places(graph);
        let mut shapes: Vec<Shape> = graph.nodes.iter().map(|node| node.shape).collect();
        let (stem, _) = graph.convolutions().next().expect("a network starts with a convolution");
        let border = stem.window.padding;
        shapes[Graph::INPUT].height += 2 * border[0];
        // One column more, since a kernel may read a filter's row in pairs of values.
        shapes[Graph::INPUT].width += 2 * border[1] + 1;
        let mut views: Vec<View> = shapes
            .into_iter()
            .map(|shape| draft.buffer(Element::Activation, batch, shape, Lifetime::Brief))
            .collect();
        for (part, place) in places.iter().enumerate() {
            if let Some((whole, first_channel)) = *place {
                views[part] =
                    View { first_channel, channels: views[part].channels, ..views[whole] };
            }
        }
        let (size, normalisation) = (graph.shape(Graph::INPUT).height, graph.normalisation);
        draft.push(Instruction::Augment(Augment {
            size,
            border,
            normalisation,
            output: views[Graph::INPUT],
        }));

        let (records, variables) = (Vec::new(), Vec::new());
        let mut lowering = Self {
            graph,
            draft,
            views,
            places,
            records,
            variables,
            weights,
            capabilities,
            frozen_stages,
        };
        for value in 0..graph.nodes.len() {
            lowering.node(value)?;
        }
        Ok(lowering)
    }

    /// Whether a gradient flows to this node.
    pub fn is_trained(&self, value: Value) -> bool {
        match self.graph.nodes[value].operation {
            Operation::Input => false,
            Operation::MaxPool(input, _) | Operation::AveragePool(input) => self.is_trained(input),
            Operation::Convolution(_) | Operation::Concatenate(_) => {
                self.graph.nodes[value].stage >= self.frozen_stages
            }
        }
    }

    pub fn variable(&mut self, name: String, shape: Vec<usize>) -> View {
        let values = self.draft.floats(1, shape.iter().product(), Lifetime::Lasting);
        self.variables.push(Variable { name, shape, values, moments: None, average: None });
        values
    }

    fn node(&mut self, value: Value) -> Result<(), Error> {
        let output = self.views[value];
        match self.graph.nodes[value].operation {
            Operation::Input | Operation::Concatenate(_) => {}
            Operation::Convolution(ref convolution) => {
                let mut window = convolution.window;
                if convolution.input == Graph::INPUT {
                    window = Window { padding: [0, 0], ..window };
                }
                let geometry = Geometry { window, input: self.views[convolution.input], output };
                if self.is_trained(value) {
                    self.trained_convolution(value, convolution, geometry);
                } else {
                    self.folded_convolution(convolution, geometry)?;
                }
            }
            Operation::MaxPool(input, window) => {
                let geometry = Geometry { window, input: self.views[input], output };
                let choices = self.is_trained(input).then(|| self.draft.like(output));
                self.draft.push(Instruction::MaxPool { geometry, choices });
                self.records
                    .extend(choices.map(|choices| (value, Record::MaxPool { geometry, choices })));
            }
            Operation::AveragePool(input) => {
                self.draft.push(Instruction::AveragePool {
                    input: self.views[input],
                    output,
                    write: super::Write::Replace,
                });
                self.records.extend(self.is_trained(input).then_some((value, Record::AveragePool)));
            }
        }
        Ok(())
    }

    fn trained_convolution(&mut self, value: Value, convolution: &Convolution, geometry: Geometry) {
        let output = geometry.output;
        let filter = self.variable(convolution.filter_name(), filter_shape(&geometry));
        let [scale, shift, running_mean, running_variance] =
            convolution.norm_names().map(|name| self.variable(name, vec![output.channels]));
        let input = self.draft.like(output);
        let sums = self.draft.floats(2, output.channels, Lifetime::Brief);
        let geometry = Geometry { output: input, ..geometry };
        let fused = self.capabilities.convolution_sums;
        self.draft.push(Instruction::Convolve { geometry, filter, sums: fused.then_some(sums) });
        if !fused {
            self.draft.push(Instruction::Sum { input, sums });
        }
        let (epsilon, activation) = (self.graph.epsilon, convolution.activation);
        let shortcut = convolution.shortcut.map(|shortcut| self.views[shortcut]);
        let norm = Normalise {
            input,
            sums,
            epsilon,
            scale,
            shift,
            running_mean,
            running_variance,
            shortcut,
            activation,
            output,
        };
        self.draft.push(Instruction::Normalise(norm));
        self.records.push((value, Record::Convolution { geometry, filter, norm: Box::new(norm) }));
    }

    /// With fixed statistics, batch norm is `factor * x + bias`, and the filter takes the factor.
    fn folded_convolution(
        &mut self,
        convolution: &Convolution,
        geometry: Geometry,
    ) -> Result<(), Error> {
        let (shape, channels) = (filter_shape(&geometry), geometry.output.channels);
        let [scale, shift, mean, variance] =
            convolution.norm_names().map(|name| self.weights.values(&name, &[channels]));
        let (scale, shift, mean, variance) = (scale?, shift?, mean?, variance?);
        let factors: Vec<f32> =
            (0..channels).map(|c| scale[c] / (variance[c] + self.graph.epsilon).sqrt()).collect();
        let bias = (0..channels).map(|c| shift[c] - mean[c] * factors[c]).collect();
        let mut filter =
            to_engine_order(&shape, self.weights.values(&convolution.filter_name(), &shape)?);
        for row in filter.chunks_exact_mut(channels) {
            row.iter_mut().zip(&factors).for_each(|(weight, factor)| *weight *= factor);
        }
        self.draft.push(Instruction::FoldedConvolve(FoldedConvolve {
            geometry,
            filter: Arc::new(filter),
            bias,
            shortcut: convolution.shortcut.map(|shortcut| self.views[shortcut]),
            activation: convolution.activation,
        }));
        Ok(())
    }
}

fn filter_shape(geometry: &Geometry) -> Vec<usize> {
    vec![
        geometry.output.channels,
        geometry.input.channels,
        geometry.window.size[0],
        geometry.window.size[1],
    ]
}

fn places(graph: &Graph) -> Vec<Option<(Value, usize)>> {
    let mut places = vec![None; graph.nodes.len()];
    for (whole, node) in graph.nodes.iter().enumerate() {
        if let Operation::Concatenate(parts) = &node.operation {
            let mut first_channel = 0;
            for &part in parts {
                places[part] = Some((whole, first_channel));
                first_channel += graph.shape(part).channels;
            }
        }
    }
    places
}
