//! The boundary between the plan and the hardware. A back end supplies memory and one kernel for
//! each [`Instruction`](crate::plan::Instruction), and nothing else.

use std::ops::Range;
use std::sync::Arc;

use crate::optimiser::Coefficients;
use crate::plan::{Plan, View};
use crate::{Arithmetic, Batch, Error, Kept, Tensors};

/// What the planner must know of a back end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capabilities {
    pub arithmetic: Arithmetic,
    /// Whether a convolution can give batch norm's sums as it writes its output.
    pub convolution_sums: bool,
    /// Whether batch norm can take a max pool into its pass.
    pub pooling_norm: bool,
    /// The instructions for which a buffer keeps its bytes after its last use.
    pub linger: usize,
}

/// What changes from one run of a plan to the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inputs<'a> {
    /// Its pictures are checked by [`Picture::check`](crate::Picture::check).
    pub batch: Batch<'a>,
    pub coefficients: Coefficients,
}

/// Whether an instance has the device to itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Alone,
    /// Others run beside it, so spreading its work would only get in their way.
    OneOfMany,
}

pub(crate) trait Backend: Send + Sync {
    /// The hardware and its arithmetic, in a few words.
    fn name(&self) -> String;

    fn capabilities(&self) -> Capabilities;

    /// The same hardware, computing in f32.
    fn in_f32(&self) -> Result<Arc<dyn Backend>, Error>;

    fn is_card(&self) -> bool {
        false
    }

    /// What is left of its memory, if it has its own.
    fn free_bytes(&self) -> Result<Option<usize>, Error> {
        Ok(None)
    }

    /// Keeps a copy of a picture's bytes in its own memory, if it has any, until the result is dropped.
    fn keep(&self, _pixels: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Result<Kept, Error> {
        Ok(Kept::default())
    }

    /// Chooses the kernels, and takes in the layers that are not trained from their `members`.
    fn compile(&self, plan: &Plan, members: &[&dyn Tensors]) -> Result<Box<dyn Program>, Error>;
}

/// A compiled plan.
pub(crate) trait Program: Send + Sync {
    /// Zeroed memory in which to run it.
    fn instantiate(&self, sharing: Sharing) -> Result<Box<dyn Instance>, Error>;
}

/// A program with its memory. Views are those of the program's plan.
pub(crate) trait Instance: Send {
    fn run(&mut self, instructions: Range<usize>, inputs: &Inputs) -> Result<(), Error>;

    /// Fills a view of f32 values, pixel by pixel.
    fn write(&mut self, view: View, values: &[f32]) -> Result<(), Error>;

    /// Replaces `values` with the view's, pixel by pixel.
    fn read(&self, view: View, values: &mut Vec<f32>) -> Result<(), Error>;
}
