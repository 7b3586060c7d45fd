//! Lowers a graph's forward pass.

use super::fusion::Readers;
use super::memory::{Draft, Lifetime};
use super::trained::{Norms, Product, Share};
use super::{
    Augment, Element, FoldedConvolve, Geometry, Instruction, Layer, Normalise, Plan, View,
};
use crate::backend::Capabilities;
use crate::{Arithmetic, Convolution, Error, Graph, Operation, Shape, Tensors, Value, Window};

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

impl Variable {
    pub(super) fn new(name: String, shape: Vec<usize>, values: View) -> Self {
        Self { name, shape, values, moments: None, average: None }
    }
}

/// What the backward pass needs of a node that is trained.
pub(super) enum Record {
    Convolution {
        shortcut: Option<Value>,
        norm: Box<Normalise>,
        /// The node's share of its product, if that was averaged on its way to batch norm.
        unpooled: Option<View>,
        /// With the first of the nodes that share it.
        product: Option<Product>,
    },
    MaxPool {
        geometry: Geometry,
        choices: View,
    },
    AveragePool,
}

pub(super) struct Lowering<'a> {
    pub graph: &'a Graph,
    pub draft: Draft,
    /// Each node's output.
    pub views: Vec<View>,
    /// For a part of a concatenation: the whole, and the part's first channel in it.
    pub places: Vec<Option<(Value, usize)>>,
    pub readers: Readers,
    pub shares: Vec<Option<Share>>,
    pub norms: Option<Norms>,
    /// Each with the node whose output it ends in.
    pub records: Vec<(Value, Record)>,
    pub variables: Vec<Variable>,
    /// Whose weights the layers that are being lowered have.
    member: usize,
    frozen_stages: usize,
}

/// The plan that takes a batch of pictures to each member's class activation maps, and the views of those.
/// With each member come the stages that it has in common with the first, which run once.
pub(crate) fn plan_inference(
    graph: &Graph,
    members: &[(&dyn Tensors, usize)],
    batch: usize,
    capabilities: Capabilities,
) -> Result<(Plan, Vec<View>), Error> {
    // Lesions are faint, and rounding the picture would move logits more than all other rounding.
    let picture_parts = if capabilities.arithmetic == Arithmetic::Bf16 { 2 } else { 1 };
    let mut lowering = Lowering::forward(graph, capabilities, batch, usize::MAX, picture_parts);
    let (first_views, mut all_maps) = (lowering.views.clone(), Vec::new());
    for (member, &(weights, common_stages)) in members.iter().enumerate() {
        if member > 0 {
            let common = graph.nodes.partition_point(|node| node.stage < common_stages).max(1);
            (lowering.member, lowering.views) = (member, first_views[..common].to_vec());
            lowering.remaining_nodes();
        }
        let [matrix, bias] = graph
            .head_tensors()
            .map(|(name, shape)| weights.values(&name, &shape).map(|values| values.to_vec()));
        let shape = Shape { channels: graph.outputs, ..graph.shape(graph.features()) };
        let maps = lowering.draft.buffer(Element::F32, batch, shape, Lifetime::Lasting);
        let features = lowering.views[graph.features()];
        lowering.draft.push(Instruction::Maps { features, matrix: matrix?, bias: bias?, maps });
        all_maps.push(maps);
    }
    Ok((lowering.draft.finish(), all_maps))
}

impl<'a> Lowering<'a> {
    /// Lowers everything below the head. Each value of the pictures is held as a sum of
    /// `picture_parts` elements, which is more than one only if the first layer is frozen.
    pub fn forward(
        graph: &'a Graph,
        capabilities: Capabilities,
        batch: usize,
        frozen_stages: usize,
        picture_parts: usize,
    ) -> Self {
        let mut draft = Draft::new(capabilities);
        let (stem, _) = graph.convolutions().next().expect("a network starts with a convolution");
        let (border, mut shape) = (stem.window.padding, graph.shape(Graph::INPUT));
        let (size, normalisation) = (shape.height, graph.normalisation);
        shape.channels *= picture_parts;
        shape.height += 2 * border[0];
        // One column more, since a kernel may read a filter's row in pairs of values.
        shape.width += 2 * border[1] + 1;
        let output = draft.buffer(Element::Activation, batch, shape, Lifetime::Brief);
        draft.push(Instruction::Augment(Augment { size, border, normalisation, output }));
        let mut lowering = Self {
            graph,
            draft,
            views: vec![output],
            places: places(graph),
            readers: Readers::of(graph),
            shares: vec![None; graph.nodes.len()],
            norms: None,
            records: Vec::new(),
            variables: Vec::new(),
            member: 0,
            frozen_stages,
        };
        lowering.remaining_nodes();
        lowering
    }

    /// Lowers the nodes that have no view yet.
    fn remaining_nodes(&mut self) {
        let (nodes, batch) = (self.views.len()..self.graph.nodes.len(), self.views[0].batch);
        for value in nodes.clone() {
            let shape = self.graph.shape(value);
            self.views.push(self.draft.buffer(Element::Activation, batch, shape, Lifetime::Brief));
        }
        for value in nodes.clone() {
            if let Some((whole, first)) = self.places[value] {
                self.views[value] = self.views[whole].part(first, self.views[value].channels);
            }
        }
        nodes.for_each(|value| self.node(value));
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
        self.variables.push(Variable::new(name, shape, values));
        values
    }

    /// The max pool that runs inside a node's batch norm.
    pub fn fused_max_pool(&self, value: Value) -> Option<(Value, Window)> {
        let can = self.draft.capabilities.pooling_norm && self.is_trained(value);
        self.readers.max_pool_after(self.graph, value).filter(|_| can)
    }

    /// Whether an average pool's reader takes its `input` in its place.
    fn is_skipped(&self, pool: Value, input: Value) -> bool {
        self.readers.only(pool).is_some_and(|reader| {
            self.is_trained(reader) && self.readers.point_source(self.graph, reader) == Some(input)
        })
    }

    /// The pictures come with their padding.
    pub fn window(convolution: &Convolution) -> Window {
        match convolution.input {
            Graph::INPUT => Window { padding: [0, 0], ..convolution.window },
            _ => convolution.window,
        }
    }

    fn node(&mut self, value: Value) {
        let output = self.views[value];
        match self.graph.nodes[value].operation {
            Operation::Input | Operation::Concatenate(_) => {}
            Operation::Convolution(ref convolution) if self.is_trained(value) => {
                self.trained_convolution(value, convolution);
            }
            Operation::Convolution(ref convolution) => {
                let (window, input) = (Self::window(convolution), self.views[convolution.input]);
                self.folded_convolution(convolution, Geometry { window, input, output });
            }
            Operation::MaxPool(input, _) if self.fused_max_pool(input).is_some() => {}
            Operation::MaxPool(input, window) => {
                let geometry = Geometry { window, input: self.views[input], output };
                let choices = self.is_trained(input).then(|| self.draft.like(output));
                self.draft.push(Instruction::MaxPool { geometry, choices });
                self.records
                    .extend(choices.map(|choices| (value, Record::MaxPool { geometry, choices })));
            }
            Operation::AveragePool(input) if self.is_skipped(value, input) => {}
            Operation::AveragePool(input) => {
                self.draft.push(Instruction::AveragePool {
                    input: self.views[input],
                    output,
                    write: super::Write::Replace,
                });
                self.records.extend(self.is_trained(input).then_some((value, Record::AveragePool)));
            }
        }
    }

    fn folded_convolution(&mut self, convolution: &Convolution, geometry: Geometry) {
        let ([height, width], inputs) =
            (geometry.window.size, self.graph.shape(convolution.input).channels);
        let shape = vec![geometry.output.channels, inputs, height, width];
        let layer = Layer {
            member: self.member,
            repeats: geometry.input.channels / inputs,
            shape,
            filter: convolution.filter_name(),
            norm: convolution.norm_names(),
            epsilon: self.graph.epsilon,
        };
        let shortcut = convolution.shortcut.map(|shortcut| self.views[shortcut]);
        let activation = convolution.activation;
        self.draft.push(Instruction::FoldedConvolve(FoldedConvolve {
            geometry,
            layer,
            shortcut,
            activation,
        }));
    }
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
