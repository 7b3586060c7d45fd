//! He et al., "Deep residual learning for image recognition", with the stride of a bottleneck on
//! its 3 x 3 layer, as torchvision and timm have it.

use crate::graph::{Activation, Convolution, Graph, Value, Window};

#[derive(Clone, Copy)]
pub(super) enum Block {
    Basic,
    Bottleneck,
}

pub(super) fn build(graph: &mut Graph, block: Block, depths: [usize; 4]) {
    let stem = layer("conv1".into(), "bn1".into(), Graph::INPUT, Window::same(7, 7).with_stride(2));
    let mut x = graph.convolve(stem, 64);
    x = graph.max_pool(x, Window::same(3, 3).with_stride(2));
    for (stage, depth) in depths.into_iter().enumerate() {
        graph.next_stage();
        for index in 0..depth {
            let stride = if stage > 0 && index == 0 { 2 } else { 1 };
            let (width, spatial, point) = (64 << stage, Window::same(3, 3), Window::valid(1, 1));
            let layers: &[_] = match block {
                Block::Basic => &[(spatial.with_stride(stride), width), (spatial, width)],
                Block::Bottleneck => {
                    &[(point, width), (spatial.with_stride(stride), width), (point, 4 * width)]
                }
            };
            x = residual(graph, &format!("layer{}.{index}", stage + 1), x, layers, stride);
        }
    }
}

/// `relu(layers(input) + input)`, with the input projected where the layers change its shape.
fn residual(
    graph: &mut Graph,
    name: &str,
    input: Value,
    layers: &[(Window, usize)],
    stride: usize,
) -> Value {
    let (_, channels) = layers[layers.len() - 1];
    let mut shortcut = input;
    if stride != 1 || channels != graph.shape(input).channels {
        let window = Window::valid(1, 1).with_stride(stride);
        let projection =
            layer(format!("{name}.downsample.0"), format!("{name}.downsample.1"), input, window);
        shortcut = graph
            .convolve(Convolution { activation: Activation::Identity, ..projection }, channels);
    }
    (1..).zip(layers).fold(input, |x, (number, &(window, channels))| {
        let plain = layer(format!("{name}.conv{number}"), format!("{name}.bn{number}"), x, window);
        graph.convolve(
            Convolution { shortcut: (number == layers.len()).then_some(shortcut), ..plain },
            channels,
        )
    })
}

fn layer(filter: String, norm: String, input: Value, window: Window) -> Convolution {
    Convolution { input, window, filter, norm, shortcut: None, activation: Activation::Relu }
}
