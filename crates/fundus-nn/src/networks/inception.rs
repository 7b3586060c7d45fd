//! Szegedy et al., "Rethinking the Inception architecture for computer vision", without the
//! auxiliary classifier, as timm builds it.

use crate::graph::{Activation, Convolution, Graph, Value, Window};

const POINT: Window = Window::valid(1, 1);
const SQUARE: Window = Window::same(3, 3);
const INNER: Window = Window::valid(3, 3);
const HALVE: Window = INNER.with_stride(2);
const ROW: Window = Window::same(1, 7);
const COLUMN: Window = Window::same(7, 1);

pub(super) fn build(graph: &mut Graph) {
    graph.epsilon = 1e-3;
    let mut x = layer(graph, "Conv2d_1a_3x3", Graph::INPUT, HALVE, 32);
    x = layer(graph, "Conv2d_2a_3x3", x, INNER, 32);
    x = layer(graph, "Conv2d_2b_3x3", x, SQUARE, 64);
    x = graph.max_pool(x, HALVE);

    graph.next_stage();
    x = layer(graph, "Conv2d_3b_1x1", x, POINT, 80);
    x = layer(graph, "Conv2d_4a_3x3", x, INNER, 192);
    x = graph.max_pool(x, HALVE);

    graph.next_stage();
    for (name, pooled) in [("Mixed_5b", 32), ("Mixed_5c", 64), ("Mixed_5d", 64)] {
        x = Module { graph, name, input: x }.fine(pooled);
    }

    graph.next_stage();
    x = Module { graph, name: "Mixed_6a", input: x }.first_reduction();
    for (name, width) in
        [("Mixed_6b", 128), ("Mixed_6c", 160), ("Mixed_6d", 160), ("Mixed_6e", 192)]
    {
        x = Module { graph, name, input: x }.factorised(width);
    }

    graph.next_stage();
    x = Module { graph, name: "Mixed_7a", input: x }.second_reduction();
    for name in ["Mixed_7b", "Mixed_7c"] {
        x = Module { graph, name, input: x }.expanded();
    }
}

fn layer(graph: &mut Graph, name: &str, input: Value, window: Window, channels: usize) -> Value {
    let (filter, norm) = (format!("{name}.conv"), format!("{name}.bn"));
    graph.convolve(
        Convolution { input, window, filter, norm, shortcut: None, activation: Activation::Relu },
        channels,
    )
}

/// Branches that read one input and are joined at their ends.
struct Module<'a> {
    graph: &'a mut Graph,
    name: &'a str,
    input: Value,
}

impl Module<'_> {
    fn fine(mut self, pooled: usize) -> Value {
        let branches = [
            self.branch("1x1", &[(POINT, 64)]),
            self.branch("5x5", &[(POINT, 48), (Window::same(5, 5), 64)]),
            self.branch("3x3dbl", &[(POINT, 64), (SQUARE, 96), (SQUARE, 96)]),
            self.pool_branch(pooled),
        ];
        self.graph.concatenate(&branches)
    }

    fn first_reduction(mut self) -> Value {
        let branches = [
            self.branch("3x3", &[(HALVE, 384)]),
            self.branch("3x3dbl", &[(POINT, 64), (SQUARE, 96), (HALVE, 96)]),
            self.graph.max_pool(self.input, HALVE),
        ];
        self.graph.concatenate(&branches)
    }

    fn factorised(mut self, width: usize) -> Value {
        let branches = [
            self.branch("1x1", &[(POINT, 192)]),
            self.branch("7x7", &[(POINT, width), (ROW, width), (COLUMN, 192)]),
            self.branch(
                "7x7dbl",
                &[(POINT, width), (COLUMN, width), (ROW, width), (COLUMN, width), (ROW, 192)],
            ),
            self.pool_branch(192),
        ];
        self.graph.concatenate(&branches)
    }

    fn second_reduction(mut self) -> Value {
        let branches = [
            self.branch("3x3", &[(POINT, 192), (HALVE, 320)]),
            self.branch("7x7x3", &[(POINT, 192), (ROW, 192), (COLUMN, 192), (HALVE, 192)]),
            self.graph.max_pool(self.input, HALVE),
        ];
        self.graph.concatenate(&branches)
    }

    fn expanded(mut self) -> Value {
        let (row, column) = (Window::same(1, 3), Window::same(3, 1));
        let single = self.layer("3x3_1", self.input, POINT, 384);
        let double = self.branch("3x3dbl", &[(POINT, 448), (SQUARE, 384)]);
        let branches = [
            self.branch("1x1", &[(POINT, 320)]),
            self.layer("3x3_2a", single, row, 384),
            self.layer("3x3_2b", single, column, 384),
            self.layer("3x3dbl_3a", double, row, 384),
            self.layer("3x3dbl_3b", double, column, 384),
            self.pool_branch(192),
        ];
        self.graph.concatenate(&branches)
    }

    fn layer(&mut self, name: &str, input: Value, window: Window, channels: usize) -> Value {
        layer(self.graph, &format!("{}.branch{name}", self.name), input, window, channels)
    }

    /// Layers in a row. They are numbered from 1 when there are several.
    fn branch(&mut self, name: &str, layers: &[(Window, usize)]) -> Value {
        (1..).zip(layers).fold(self.input, |x, (number, &(window, channels))| {
            let name = if layers.len() == 1 { name.to_owned() } else { format!("{name}_{number}") };
            self.layer(&name, x, window, channels)
        })
    }

    fn pool_branch(&mut self, channels: usize) -> Value {
        let pooled = self.graph.average_pool(self.input);
        self.layer("_pool", pooled, POINT, channels)
    }
}
