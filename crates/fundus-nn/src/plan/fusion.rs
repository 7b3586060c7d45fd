//! Finds the nodes that a training step runs together.

use crate::{Graph, Operation, Value, Window};

/// For each node, the nodes that read it.
pub(super) struct Readers(Vec<Vec<Value>>);

impl Readers {
    pub fn of(graph: &Graph) -> Self {
        let mut readers = vec![Vec::new(); graph.nodes.len()];
        for (value, node) in graph.nodes.iter().enumerate() {
            let sources = match node.operation {
                Operation::Input => Vec::new(),
                Operation::Convolution(ref it) => {
                    it.shortcut.into_iter().chain([it.input]).collect()
                }
                Operation::MaxPool(input, _) | Operation::AveragePool(input) => vec![input],
                Operation::Concatenate(ref parts) => parts.clone(),
            };
            sources.into_iter().for_each(|source| readers[source].push(value));
        }
        Self(readers)
    }

    pub fn only(&self, value: Value) -> Option<Value> {
        self.0[value].first().copied().filter(|_| self.0[value].len() == 1)
    }

    /// What a 1 x 1 convolution is run on. It commutes with a mean over pixels, so it skips an
    /// average pool that serves it alone, and its few channels are pooled instead.
    pub fn point_source(&self, graph: &Graph, value: Value) -> Option<Value> {
        let Operation::Convolution(convolution) = &graph.nodes[value].operation else {
            return None;
        };
        let input = convolution.input;
        let source = match graph.nodes[input].operation {
            Operation::AveragePool(source) if self.only(input) == Some(value) => source,
            _ => input,
        };
        (convolution.window == Window::valid(1, 1) && source != Graph::INPUT).then_some(source)
    }

    /// The max pool that alone reads a convolution without a shortcut.
    pub fn max_pool_after(&self, graph: &Graph, value: Value) -> Option<(Value, Window)> {
        let reader = self.only(value)?;
        match (&graph.nodes[value].operation, &graph.nodes[reader].operation) {
            (Operation::Convolution(it), &Operation::MaxPool(_, window))
                if it.shortcut.is_none() =>
            {
                Some((reader, window))
            }
            _ => None,
        }
    }
}
