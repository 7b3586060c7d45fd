//! A plan on the card: recorded once as a CUDA graph over several streams, and then replayed.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaGraph, CudaStream};
use half::slice::HalfFloatSliceExt;

use super::Cuda;
use super::inputs::{Places, Staging};
use super::launch::{Context, Step};
use super::memory::{Memory, Rows};
use super::schedule::{LANES, schedule};
use super::steps::Builder;
use crate::backend::{Inputs, Instance, Program, Sharing};
use crate::plan::{Element, Instruction, Plan, View};
use crate::{Arithmetic, Error, Tensors};

pub(super) struct Compiled {
    /// Before `cuda`, so that their methods go before the handle that made them.
    steps: Vec<Step>,
    cuda: Arc<Cuda>,
    dependencies: Vec<Vec<usize>>,
    buffers: Vec<Range<usize>>,
    places: Places,
    /// The offset of the first lane's scratch memory, and the bytes of each.
    scratch: (usize, usize),
}

impl Compiled {
    pub fn new(cuda: Arc<Cuda>, plan: &Plan, members: &[&dyn Tensors]) -> Result<Self, Error> {
        // Before the lock is taken, since other networks may be waiting for it.
        let constants = plan.instructions.iter().map(|instruction| match instruction {
            Instruction::FoldedConvolve(folded) => folded.layer.constants(members).map(Some),
            _ => Ok(None),
        });
        let constants = constants.collect::<Result<Vec<_>, _>>()?;
        let (places, mut tuner) = (Places::of(plan), cuda.card.lock()?);
        let stream = &cuda.card.context.new_stream()?;
        let mut builder = Builder {
            cuda: &cuda,
            tuner: &mut tuner,
            stream,
            constants: constants.into_iter().flatten().collect(),
            places,
            bytes: places.end,
            scratch: 0,
            copies: Default::default(),
        };
        let steps =
            plan.instructions.iter().map(|it| builder.step(it)).collect::<Result<_, _>>()?;
        let scratch = (builder.reserve(0), builder.scratch);
        stream.synchronize()?;
        drop(tuner);
        Ok(Self {
            cuda,
            steps,
            dependencies: plan.dependencies(),
            buffers: plan.buffers.clone(),
            places,
            scratch,
        })
    }
}

impl Program for Arc<Compiled> {
    fn instantiate(&self, _: Sharing) -> Result<Box<dyn Instance>, Error> {
        let card = &self.cuda.card;
        let _alone = card.lock()?;
        let lanes = (0..LANES).map(|_| card.context.new_stream()).collect::<Result<Vec<_>, _>>()?;
        let memory = Memory::new(&lanes[0], self.scratch.0 + LANES * self.scratch.1)?;
        Ok(Box::new(Running {
            graph: None,
            staging: Staging::default(),
            memory,
            lanes,
            compiled: self.clone(),
        }))
    }
}

struct Running {
    /// First, since dropping it waits for the card, which may still be using the rest.
    memory: Memory,
    /// Of the instructions that were last run.
    graph: Option<(Range<usize>, CudaGraph)>,
    staging: Staging,
    /// All work is sent on the first. The others only give the graph its branches.
    lanes: Vec<Arc<CudaStream>>,
    compiled: Arc<Compiled>,
}

// SAFETY: a graph may be used from any thread, by one at a time.
unsafe impl Send for Running {}

impl Running {
    fn record(&self, instructions: Range<usize>) -> Result<CudaGraph, Error> {
        let Compiled { cuda, steps, dependencies, buffers, scratch, .. } = &*self.compiled;
        let inside = |needs: &Vec<usize>| {
            needs.iter().filter_map(|need| need.checked_sub(instructions.start)).collect()
        };
        let slots =
            schedule(&Vec::from_iter(dependencies[instructions.clone()].iter().map(inside)));
        let (tuner, first) = (cuda.card.lock()?, &self.lanes[0]);
        let send = || {
            self.lanes[1..].iter().try_for_each(|lane| lane.join(first))?;
            let mut ends = Vec::new();
            for (step, slot) in steps[instructions.clone()].iter().zip(slots) {
                let (stream, memory) = (&*self.lanes[slot.lane], &self.memory);
                slot.waits.iter().try_for_each(|&earlier| stream.wait(&ends[earlier]))?;
                let scratch = memory.at(scratch.0 + slot.lane * scratch.1);
                step(&Context { cuda, cudnn: &tuner.cudnn, stream, memory, buffers, scratch })?;
                ends.push(stream.record_event(None)?);
            }
            Ok::<_, Error>(self.lanes[1..].iter().try_for_each(|lane| first.join(lane))?)
        };
        tuner.cudnn.record(first, send)
    }

    /// A view's rows in the memory.
    fn rows(&self, view: View) -> Rows {
        let size = view.element.bytes(self.compiled.cuda.arithmetic);
        let offset = self.compiled.buffers[view.buffer].start + view.first_channel * size;
        Rows { offset, count: view.pixels(), bytes: view.channels * size, pitch: view.pitch * size }
    }
}

impl Instance for Running {
    fn run(&mut self, instructions: Range<usize>, inputs: &Inputs) -> Result<(), Error> {
        let Compiled { cuda, places, .. } = &*self.compiled;
        self.staging.send(&self.lanes[0], inputs, &self.memory, *places, &cuda.card.kept)?;
        let graph = match self.graph.take() {
            Some((recorded, graph)) if recorded == instructions => graph,
            _ => self.record(instructions.clone())?,
        };
        Ok(self.graph.insert((instructions, graph)).1.launch()?)
    }

    fn write(&mut self, view: View, values: &[f32]) -> Result<(), Error> {
        self.memory.upload_rows(self.rows(view), bytemuck::cast_slice(values))
    }

    fn read(&self, view: View, values: &mut Vec<f32>) -> Result<(), Error> {
        values.resize(view.len(), 0.0);
        if view.element == Element::F32 || self.compiled.cuda.arithmetic == Arithmetic::F32 {
            return self.memory.download(self.rows(view), bytemuck::cast_slice_mut(values));
        }
        let mut halves = vec![half::bf16::ZERO; view.len()];
        self.memory
            .download(self.rows(view), bytemuck::cast_slice_mut(halves.reinterpret_cast_mut()))?;
        halves.convert_to_f32_slice(values);
        Ok(())
    }
}
