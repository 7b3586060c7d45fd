//! What an instruction is given when its work is put on a stream.

use std::ops::Range;

use cudarc::driver::{CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};

use super::Cuda;
use super::compile::{GROUP, THREADS};
use super::cudnn::Cudnn;
use super::descriptor::Address;
use super::memory::Memory;
use crate::Error;
use crate::plan::View;

/// Puts one instruction's work on a stream.
pub(super) type Step = Box<dyn Fn(&Context) -> Result<(), Error> + Send + Sync>;

pub(super) struct Context<'a> {
    pub cuda: &'a Cuda,
    pub cudnn: &'a Cudnn,
    pub stream: &'a CudaStream,
    /// The plan's block, and after it what the instructions have reserved.
    pub memory: &'a Memory,
    pub buffers: &'a [Range<usize>],
    /// This stream's own. It keeps nothing from one instruction to the next.
    pub scratch: Address,
}

/// `View` of common.cu.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Activations {
    pub start: Address,
    /// Batch, height, width, channels and pitch.
    extents: [u32; 5],
}

// SAFETY: it is laid out as the kernels' type is.
unsafe impl DeviceRepr for Activations {}

impl Activations {
    /// With the view's shape, and its pixels end to end.
    pub fn packed(start: Address, view: View) -> Self {
        Self::new(start, View { pitch: view.channels, ..view })
    }

    fn new(start: Address, view: View) -> Self {
        let extents = [view.batch, view.height, view.width, view.channels, view.pitch];
        Self { start, extents: extents.map(|extent| extent as u32) }
    }
}

impl Context<'_> {
    pub fn address(&self, view: View) -> Address {
        let size = view.element.bytes(self.cuda.arithmetic);
        self.memory.at(self.buffers[view.buffer].start + view.first_channel * size)
    }

    pub fn view(&self, view: View) -> Activations {
        Activations::new(self.address(view), view)
    }

    pub fn optional(&self, view: Option<View>) -> Activations {
        view.map(|view| self.view(view)).unwrap_or_default()
    }

    pub fn launch(
        &self,
        kernel: &str,
        blocks: usize,
        arguments: impl Arguments,
    ) -> Result<(), Error> {
        self.cuda.launch(self.stream, kernel, blocks, arguments)
    }
}

impl Cuda {
    pub(super) fn launch(
        &self,
        stream: &CudaStream,
        kernel: &str,
        blocks: usize,
        arguments: impl Arguments,
    ) -> Result<(), Error> {
        let mut launch = stream.launch_builder(&self.kernels[kernel]);
        arguments.push(&mut launch);
        let (grid_dim, block_dim) = ((blocks as u32, 1, 1), (THREADS as u32, 1, 1));
        // SAFETY: see the back end's notes.
        unsafe { launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
        Ok(())
    }
}

/// A kernel's arguments, as a tuple.
pub(super) trait Arguments {
    fn push<'a>(&'a self, launch: &mut cudarc::driver::LaunchArgs<'a>);
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: DeviceRepr, $($rest: DeviceRepr),*> Arguments for ($first, $($rest),*) {
            #[expect(non_snake_case, reason = "the values are named after their types")]
            fn push<'a>(&'a self, launch: &mut cudarc::driver::LaunchArgs<'a>) {
                let ($first, $($rest),*) = self;
                launch.arg($first)$(.arg($rest))*;
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);

/// The blocks that give each of so many items a thread.
pub(super) fn blocks(items: usize) -> usize {
    items.div_ceil(THREADS)
}

/// The blocks that give each group of a view's channels a thread.
pub(super) fn groups(view: View) -> usize {
    blocks(view.len() / GROUP)
}
