//! The CPU back end.
//!
//! # Safety
//!
//! Kernels work through raw pointers into the plan's memory. They all rest on the same facts: the
//! plan gives each view its own bytes for as long as it is in use, with room for one vector's load
//! past its end; channel counts are multiples of the widest vector; and the tasks of one kernel
//! write disjoint places. An `unsafe fn` here asks of its caller only that its pointers cover the
//! shapes that it is given.
#![expect(unsafe_code, unsafe_op_in_unsafe_fn)]

mod augment;
#[cfg(target_arch = "x86_64")]
mod bf16;
mod context;
mod convolution;
#[cfg(all(test, target_arch = "x86_64"))]
mod emulated;
mod head;
mod isa;
mod memory;
mod norm;
mod pool;
mod update;

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
use rayon::prelude::*;

use crate::backend::{Backend, Capabilities, Inputs, Instance, Program, Sharing};
use crate::plan::{Element, Instruction, Plan, View};
use crate::{Arithmetic, Error, Tensors};
use context::{Context, Kernel};
use isa::{Isa, Portable};
use memory::Block;

/// Which kernels to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Path {
    Fastest,
    /// f32, on the widest vectors there are.
    Portable,
    /// f32, on nothing wider than AVX2.
    Avx2,
}

pub(crate) fn open(path: Path) -> Arc<dyn Backend> {
    let level = Level::new();
    #[cfg(target_arch = "x86_64")]
    {
        if let Some(isa) = bf16::Bf16::detect().filter(|_| path == Path::Fastest) {
            return Arc::new(Cpu { isa, name: "AVX-512 BF16" });
        }
        if let Some(simd) = level.as_avx512().filter(|_| path != Path::Avx2) {
            return Arc::new(Cpu { isa: Portable::<_, 4>::new(simd), name: "AVX-512 f32" });
        }
        if let Some(simd) = level.as_avx2() {
            return Arc::new(Cpu { isa: Portable::<_, 2>::new(simd), name: "AVX2 f32" });
        }
        Arc::new(Cpu {
            isa: Portable::<_, 2>::new(level.as_sse2().expect("x86-64 has SSE2")),
            name: "SSE2 f32",
        })
    }
    #[cfg(target_arch = "aarch64")]
    {
        let _ = path;
        Arc::new(Cpu {
            isa: Portable::<_, 4>::new(level.as_neon().expect("AArch64 has NEON")),
            name: "NEON f32",
        })
    }
}

/// Stand-ins for the AVX-512 paths that the processor lacks, with their vectors and tiles.
#[cfg(test)]
pub(crate) fn emulated() -> Vec<Arc<dyn Backend>> {
    let mut paths = Vec::<Arc<dyn Backend>>::new();
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = Level::new().as_avx2() {
        if bf16::Bf16::detect().is_none() {
            paths.push(Arc::new(Cpu { isa: emulated::Emulated(simd), name: "emulated bf16" }));
        }
        if Level::new().as_avx512().is_none() {
            let isa = Portable::<_, 4, fearless_simd::f32x16<_>>::new(simd);
            paths.push(Arc::new(Cpu { isa, name: "emulated AVX-512 f32" }));
        }
    }
    paths
}

struct Cpu<I> {
    isa: I,
    name: &'static str,
}

impl<I: Isa> Backend for Cpu<I> {
    fn name(&self) -> String {
        format!("CPU, {}", self.name)
    }

    fn capabilities(&self) -> Capabilities {
        let arithmetic = if I::PAIR == 2 { Arithmetic::Bf16 } else { Arithmetic::F32 };
        Capabilities { arithmetic, convolution_sums: true, pooling_norm: false, linger: 0 }
    }

    fn in_f32(&self) -> Result<Arc<dyn Backend>, Error> {
        Ok(open(Path::Portable))
    }

    fn compile(&self, plan: &Plan, members: &[&dyn Tensors]) -> Result<Box<dyn Program>, Error> {
        let kernels = (plan.instructions.par_iter().with_max_len(1))
            .map(|instruction| kernel(self.isa, instruction, members))
            .collect::<Result<_, _>>()?;
        let compiled = Compiled::<I> {
            kernels,
            buffers: plan.buffers.clone(),
            bytes: plan.bytes,
            _isa: self.isa,
        };
        Ok(Box::new(Arc::new(compiled)))
    }
}

fn kernel<I: Isa>(
    isa: I,
    instruction: &Instruction,
    members: &[&dyn Tensors],
) -> Result<Kernel, Error> {
    Ok(match *instruction {
        Instruction::Augment(ref instruction) => augment::augment(isa, instruction.clone()),
        Instruction::FoldedConvolve(ref instruction) => {
            convolution::folded(isa, instruction, instruction.layer.constants(members)?)?
        }
        Instruction::Convolve { geometry, filter, sums } => {
            convolution::forward(isa, geometry, filter, sums)
        }
        Instruction::ConvolveBackward { geometry, filter, write } => {
            convolution::backward(isa, geometry, filter, write)
        }
        Instruction::FilterGradient { geometry, gradient } => {
            convolution::filter_gradient(isa, geometry, gradient)
        }
        Instruction::Sum { input, sums } => norm::sum(isa, input, sums),
        Instruction::Normalise(instruction) => norm::forward(isa, instruction),
        Instruction::NormaliseBackward(instruction) => norm::backward(isa, instruction),
        Instruction::MaxPool { geometry, choices } => pool::max(isa, geometry, choices),
        Instruction::MaxPoolBackward { geometry, choices, write } => {
            pool::max_backward(isa, geometry, choices, write)
        }
        Instruction::AveragePool { input, output, write } => {
            pool::average(isa, input, output, write)
        }
        Instruction::Maps { features, ref matrix, ref bias, maps } => {
            head::maps(isa, features, matrix.clone(), bias.clone(), maps)
        }
        Instruction::Head(instruction) => head::forward(isa, instruction),
        Instruction::Loss { ref loss, logits, value, gradient } => {
            head::loss(loss.clone(), logits, value, gradient)
        }
        Instruction::HeadBackward(instruction) => head::backward(isa, instruction),
        Instruction::Update(instruction) => update::update(isa, instruction),
        Instruction::Average { values, average } => update::average(values, average),
    })
}

struct Compiled<I> {
    kernels: Vec<Kernel>,
    buffers: Vec<Range<usize>>,
    bytes: usize,
    _isa: I,
}

impl<I: Isa> Program for Arc<Compiled<I>> {
    fn instantiate(&self, sharing: Sharing) -> Result<Box<dyn Instance>, Error> {
        let scratch = self.kernels.iter().map(|kernel| kernel.scratch).max().unwrap_or(0);
        let (memory, scratch) = (Block::new(self.bytes)?, Block::new(scratch * size_of::<f32>())?);
        Ok(Box::new(Running { compiled: self.clone(), memory, scratch, sharing }))
    }
}

struct Running<I> {
    compiled: Arc<Compiled<I>>,
    memory: Block,
    scratch: Block,
    sharing: Sharing,
}

impl<I> Running<I> {
    fn context<'a>(&'a self, inputs: &'a Inputs) -> Context<'a> {
        let (memory, scratch) = (self.memory.start(), self.scratch.start());
        Context { memory, buffers: &self.compiled.buffers, scratch, inputs, sharing: self.sharing }
    }
}

impl<I: Isa> Instance for Running<I> {
    fn run(&mut self, instructions: Range<usize>, inputs: &Inputs) -> Result<(), Error> {
        let context = self.context(inputs);
        let run =
            || self.compiled.kernels[instructions].iter().for_each(|kernel| (kernel.run)(&context));
        match self.sharing {
            // From inside the pool, a kernel's tasks start without waking anyone through the system.
            Sharing::Alone => rayon::scope(|_| run()),
            Sharing::OneOfMany => run(),
        }
        Ok(())
    }

    fn write(&mut self, view: View, values: &[f32]) -> Result<(), Error> {
        assert_eq!(values.len(), view.len());
        let pixels = self.context(&Inputs::default()).pixels::<f32>(view);
        for (pixel, row) in values.chunks(view.channels).enumerate() {
            // SAFETY: the pixel is inside the view, and `&mut self` keeps everything else away.
            unsafe { pixels.at(pixel, 0).copy_from_nonoverlapping(row.as_ptr(), row.len()) };
        }
        Ok(())
    }

    fn read(&self, view: View, values: &mut Vec<f32>) -> Result<(), Error> {
        fn gather<T: Copy>(
            context: &Context,
            view: View,
            values: &mut Vec<f32>,
            convert: impl Fn(T) -> f32,
        ) {
            let pixels = context.pixels::<T>(view);
            for pixel in 0..view.pixels() {
                // SAFETY: the pixel is inside the view, and writing needs `&mut self`.
                let channels =
                    unsafe { std::slice::from_raw_parts(pixels.at(pixel, 0), view.channels) };
                values.extend(channels.iter().map(|&element| convert(element)));
            }
        }
        values.clear();
        match view.element {
            Element::Activation => {
                gather(&self.context(&Inputs::default()), view, values, I::to_f32)
            }
            Element::F32 => {
                gather(&self.context(&Inputs::default()), view, values, |value: f32| value)
            }
        }
        Ok(())
    }
}
