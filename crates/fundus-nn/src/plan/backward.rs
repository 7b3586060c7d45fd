//! Lowers a training step: the forward pass, the loss, and the backward pass with each layer
//! updated as soon as its gradient is known, while that is still in cache.

use super::forward::{Lowering, Record};
use super::memory::Lifetime;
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
    let mut backward = Backward { lowering, gradients: vec![None; graph.nodes.len()], training };
    backward.head(Head { logits: gradient, ..head });
    for (value, record) in records.into_iter().rev() {
        backward.node(value, record);
    }
    let Lowering { draft, variables, .. } = backward.lowering;
    TrainingPlan { plan: draft.finish(), variables, loss, logits }
}

struct Backward<'a> {
    lowering: Lowering<'a>,
    /// Each node's gradient, once one of its readers has written it.
    gradients: Vec<Option<View>>,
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
        View {
            first_channel: gradient.first_channel + first_channel,
            channels: self.lowering.views[value].channels,
            ..gradient
        }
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
            (
                Operation::Convolution(convolution),
                Record::Convolution { geometry, filter, norm },
            ) => {
                let [scale_gradient, shift_gradient, gradient] =
                    [norm.scale, norm.shift, filter].map(|view| self.lowering.draft.like(view));
                let backward = NormaliseBackward {
                    forward: *norm,
                    output_gradient,
                    scale_gradient,
                    shift_gradient,
                };
                self.push(Instruction::NormaliseBackward(backward));
                if let Some(shortcut) = convolution.shortcut {
                    let earlier = self.gradients[shortcut].replace(output_gradient);
                    assert!(earlier.is_none(), "a shortcut is the last to read its source");
                }
                if let Some((input, write)) = self.destination(convolution.input) {
                    self.push(Instruction::ConvolveBackward {
                        geometry: Geometry { input, ..geometry },
                        filter,
                        write,
                    });
                }
                self.push(Instruction::FilterGradient { geometry, gradient });
                self.update(filter, gradient);
                self.update(norm.scale, scale_gradient);
                self.update(norm.shift, shift_gradient);
                for values in [norm.running_mean, norm.running_variance] {
                    if let Some(average) = self.average(values) {
                        self.push(Instruction::Average { values, average });
                    }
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

    fn variable(&mut self, values: View) -> &mut Variable {
        self.lowering
            .variables
            .iter_mut()
            .find(|variable| variable.values == values)
            .expect("it was declared")
    }

    fn lasting_like(&mut self, values: View) -> View {
        self.lowering.draft.floats(1, values.len(), Lifetime::Lasting)
    }

    fn average(&mut self, values: View) -> Option<View> {
        let average = self.training.averaging.map(|_| self.lasting_like(values));
        self.variable(values).average = average;
        average
    }

    fn update(&mut self, weights: View, gradient: View) {
        let [first_moment, second_moment] = [weights; 2].map(|view| self.lasting_like(view));
        self.variable(weights).moments = Some([first_moment, second_moment]);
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
