//! Lowers a training step: the forward pass, the loss, and the backward pass with each filter
//! updated as soon as its gradient is known, while that is still in cache.

use super::forward::{Lowering, Record};
use super::memory::Lifetime;
use super::trained::{Norms, Product};
use super::{
    Geometry, Head, HeadBackward, Instruction, NormaliseBackward, Plan, Update, Variable, View,
    Write,
};
use crate::backend::Capabilities;
use crate::{Graph, Operation, Training, Value};

pub(crate) struct TrainingPlan {
    pub plan: Plan,
    pub variables: Vec<Variable>,
    pub loss: View,
    pub logits: View,
}

pub(crate) fn plan_training(
    graph: &Graph,
    training: &Training,
    capabilities: Capabilities,
) -> TrainingPlan {
    let batch = training.batch;
    let mut lowering = Lowering::forward(graph, capabilities, batch, training.frozen_stages, 1);
    let features = lowering.views[graph.features()];
    let [matrix, bias] = graph.head_tensors().map(|(name, shape)| lowering.variable(name, shape));
    let draft = &mut lowering.draft;
    let pooled = draft.floats(batch, features.channels, Lifetime::Brief);
    let logits = draft.floats(batch, graph.outputs, Lifetime::Lasting);
    let (loss, gradient) = (draft.floats(1, 1, Lifetime::Lasting), draft.like(logits));
    let head = Head { features, pooled, matrix, bias, logits };
    draft.push(Instruction::Head(head));
    draft.push(Instruction::Loss { loss: training.loss.clone(), logits, value: loss, gradient });

    let records = std::mem::take(&mut lowering.records);
    let norms = lowering.norms.map(|norms| (norms, lowering.draft.like(norms.learned)));
    let gradients = vec![None; graph.nodes.len()];
    let mut backward = Backward { lowering, gradients, norms, training };
    backward.head(Head { logits: gradient, ..head });
    for (value, record) in records.into_iter().rev() {
        backward.node(value, record);
    }
    backward.update_norms();
    let Lowering { draft, variables, .. } = backward.lowering;
    TrainingPlan { plan: draft.finish(), variables, loss, logits }
}

struct Backward<'a> {
    lowering: Lowering<'a>,
    /// Each node's gradient, once one of its readers has written it.
    gradients: Vec<Option<View>>,
    /// With the gradient of what they learn.
    norms: Option<(Norms, View)>,
    training: &'a Training,
}

impl Backward<'_> {
    fn push(&mut self, instruction: Instruction) {
        self.lowering.draft.push(instruction);
    }

    /// The finished gradient of a node.
    fn gradient(&self, value: Value) -> View {
        let (whole, first_channel) = self.lowering.places[value].unwrap_or((value, 0));
        let gradient = self.gradients[whole].expect("every node has a reader");
        gradient.part(first_channel, self.lowering.views[value].channels)
    }

    /// Where a reader of this node puts its share of the gradient, if the node needs one.
    fn destination(&mut self, value: Value) -> Option<(View, Write)> {
        assert!(self.lowering.places[value].is_none(), "only a concatenation reads its parts");
        self.lowering.is_trained(value).then(|| match self.gradients[value] {
            Some(view) => (view, Write::Add),
            None => (
                *self.gradients[value].insert(self.lowering.draft.like(self.lowering.views[value])),
                Write::Replace,
            ),
        })
    }

    fn head(&mut self, forward: Head) {
        let [matrix_gradient, bias_gradient] =
            [forward.matrix, forward.bias].map(|view| self.lowering.draft.like(view));
        let features_gradient =
            self.destination(self.lowering.graph.features()).map(|(view, _)| view);
        self.push(Instruction::HeadBackward(HeadBackward {
            forward,
            matrix_gradient,
            bias_gradient,
            features_gradient,
        }));
        self.update(forward.matrix, matrix_gradient);
        self.update(forward.bias, bias_gradient);
    }

    fn node(&mut self, value: Value, record: Record) {
        let output_gradient = self.gradient(value);
        match (&self.lowering.graph.nodes[value].operation, record) {
            (_, Record::Convolution { shortcut, norm, unpooled, product }) => {
                let (_, gradients) = self.norms.expect("a convolution has a batch norm");
                self.push(Instruction::NormaliseBackward(NormaliseBackward {
                    forward: *norm,
                    output_gradient,
                    scale_gradient: norm.scale.within(gradients),
                    shift_gradient: norm.shift.within(gradients),
                }));
                if let Some(shortcut) = shortcut {
                    let earlier = self.gradients[shortcut].replace(output_gradient);
                    assert!(earlier.is_none(), "a shortcut is the last to read its source");
                }
                if let Some(output) = unpooled {
                    let (input, write) = (norm.input, Write::Replace);
                    self.push(Instruction::AveragePool { input, output, write });
                }
                if let Some(product) = product {
                    self.product(product);
                }
            }
            (&Operation::MaxPool(source, _), Record::MaxPool { geometry, choices }) => {
                if let Some((input, write)) = self.destination(source) {
                    let geometry = Geometry { input, output: output_gradient, ..geometry };
                    self.push(Instruction::MaxPoolBackward { geometry, choices, write });
                }
            }
            (&Operation::AveragePool(source), Record::AveragePool) => {
                if let Some((output, write)) = self.destination(source) {
                    self.push(Instruction::AveragePool { input: output_gradient, output, write });
                }
            }
            _ => unreachable!("a record belongs to its node"),
        }
    }

    /// Its output has been replaced by that output's gradient.
    fn product(&mut self, Product { source, geometry, filter }: Product) {
        if let Some((input, write)) = self.destination(source) {
            let geometry = Geometry { input, ..geometry };
            self.push(Instruction::ConvolveBackward { geometry, filter, write });
        }
        let gradient = self.lowering.draft.like(filter);
        self.push(Instruction::FilterGradient { geometry, gradient });
        self.update(filter, gradient);
    }

    fn update_norms(&mut self) {
        let Some((Norms { learned, running, .. }, gradient)) = self.norms else { return };
        self.update(learned, gradient);
        if let Some(average) = self.average(running) {
            self.push(Instruction::Average { values: running, average });
        }
    }

    /// Those that lie in a buffer.
    fn variables(&mut self, all: View) -> impl Iterator<Item = &mut Variable> {
        self.lowering.variables.iter_mut().filter(move |it| it.values.buffer == all.buffer)
    }

    fn lasting_like(&mut self, values: View) -> View {
        self.lowering.draft.floats(values.batch, values.channels, Lifetime::Lasting)
    }

    fn average(&mut self, values: View) -> Option<View> {
        let average = self.training.averaging.map(|_| self.lasting_like(values))?;
        self.variables(values).for_each(|it| it.average = Some(it.values.within(average)));
        Some(average)
    }

    fn update(&mut self, weights: View, gradient: View) {
        let moments @ [first_moment, second_moment] = [weights; 2].map(|it| self.lasting_like(it));
        for variable in self.variables(weights) {
            variable.moments = Some(moments.map(|all| variable.values.within(all)));
        }
        let average = self.average(weights);
        self.push(Instruction::Update(Update {
            weights,
            gradient,
            first_moment,
            second_moment,
            average,
        }));
    }
}
