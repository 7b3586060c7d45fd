//! What fits in a card's memory.

use crate::backend::Capabilities;
use crate::plan::plan_training;
use crate::{Device, Error, Graph, Network, Training};

/// Allowed for what a back end takes besides the plan: workspaces, and copies in other layouts.
const EXTRA_BYTES: usize = 2 << 30;
/// More trainings than this do not make a card any busier.
const MOST_AT_ONCE: usize = 8;

fn bytes(graph: &Graph, training: &Training, capabilities: Capabilities) -> usize {
    plan_training(graph, training, capabilities).plan.bytes * 5 / 4 + EXTRA_BYTES
}

impl Device {
    /// How many such trainings are best run at once: one on the CPU, and on a card as many as fit.
    pub fn room_for(&self, network: &Network, training: &Training) -> Result<usize, Error> {
        let Some(free) = self.0.free_bytes()? else { return Ok(1) };
        let each = bytes(&network.graph(training.size)?, training, self.0.capabilities());
        Ok((free / each).clamp(1, MOST_AT_ONCE))
    }
}

/// Says what would fit, if a card has run out of memory.
pub(crate) fn explain(error: Error, device: &Device, graph: &Graph, training: &Training) -> Error {
    match (&error, device.0.free_bytes()) {
        (Error::OutOfMemory(_), Ok(Some(free))) => {
            let fitting = largest_batch(graph, training, device.0.capabilities(), free);
            Error::BatchTooLarge { free, batch: training.batch, fitting }
        }
        _ => error,
    }
}

/// Of those below the training's own.
fn largest_batch(
    graph: &Graph,
    training: &Training,
    capabilities: Capabilities,
    free: usize,
) -> usize {
    let fits = |&batch: &usize| {
        bytes(graph, &Training { batch, ..training.clone() }, capabilities) <= free
    };
    Vec::from_iter(1..training.batch).partition_point(fits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::cases::{Body, Task};
    use crate::{Architecture, Arithmetic};

    #[test]
    fn the_batch_that_is_offered_is_the_largest_that_fits() {
        let graph = Body::Named(Architecture::ResNet18).graph(512);
        let capabilities = Capabilities {
            arithmetic: Arithmetic::Bf16,
            convolution_sums: false,
            pooling_norm: true,
            linger: 9,
        };
        let training = |batch| Task::Softmax.training(512, batch);
        let free = bytes(&graph, &training(21), capabilities);
        let offered = |free| largest_batch(&graph, &training(64), capabilities, free);
        assert_eq!([free, free - 1, EXTRA_BYTES].map(offered), [21, 20, 0]);
        let message = Error::BatchTooLarge { free: 3 << 30, batch: 64, fitting: 21 }.to_string();
        assert!(message.contains("3072 MB free") && message.contains("about 21"), "{message}");
    }
}
