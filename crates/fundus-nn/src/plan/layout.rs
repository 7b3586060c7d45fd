//! Filters between PyTorch's order, `[output, input, tap]`, and the engine's, `[tap, input, output]`.

/// Output channels that are moved together, so that both sides are touched in whole cache lines.
const BLOCK: usize = 16;

/// Calls `visit` with the position of each value of a filter in PyTorch's order and in the engine's.
#[inline(always)]
fn positions(shape: &[usize], mut visit: impl FnMut(usize, usize)) {
    let (outputs, inputs, taps) = (shape[0], shape[1], shape[2] * shape[3]);
    for first in (0..outputs).step_by(BLOCK) {
        for input in 0..inputs {
            for tap in 0..taps {
                for output in first..first + BLOCK {
                    visit(
                        (output * inputs + input) * taps + tap,
                        (tap * inputs + input) * outputs + output,
                    );
                }
            }
        }
    }
}

/// Reorders a filter; any other tensor is the same in both orders.
pub(crate) fn to_engine_order(shape: &[usize], values: &[f32]) -> Vec<f32> {
    if shape.len() != 4 {
        return values.to_vec();
    }
    let mut moved = vec![0.0; values.len()];
    positions(shape, |outside, inside| moved[inside] = values[outside]);
    moved
}

/// Undoes [`to_engine_order`].
pub(crate) fn from_engine_order(shape: &[usize], values: Vec<f32>) -> Vec<f32> {
    if shape.len() != 4 {
        return values;
    }
    let mut moved = vec![0.0; values.len()];
    positions(shape, |outside, inside| moved[outside] = values[inside]);
    moved
}
