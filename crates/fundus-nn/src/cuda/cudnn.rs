//! The ways in which cuDNN can do a convolution, and running one of them.

use std::sync::Arc;

use cudarc::cudnn::sys;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaStream};
use sys::cudnnBackendAttributeName_t::*;
use sys::cudnnBackendDescriptorType_t::*;
use sys::cudnnBackendHeurMode_t::{CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
use sys::cudnnBackendNumericalNote_t::*;
use sys::cudnnDataType_t::{CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT};

use super::descriptor::{Address, Descriptor, Note, check};
use crate::{Arithmetic, Error};

/// The order of a convolution's tensors, wherever there is one of something for each.
pub(super) const INPUT: usize = 0;
pub(super) const FILTER: usize = 1;
pub(super) const OUTPUT: usize = 2;
/// How cuDNN knows them.
const IDS: [i64; 3] = [1, 2, 3];

/// Which of input, filter and output is written, from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pass {
    Forward,
    Backward,
    /// Adds to the input's gradient.
    BackwardAdding,
    FilterGradient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub pass: Pass,
    pub arithmetic: Arithmetic,
    /// Input, filter and output, each packed as `[count, height, width, channels]`.
    pub shapes: [[usize; 4]; 3],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
}

impl Problem {
    /// Of the input, the filter and the output.
    pub fn bytes(&self) -> [usize; 3] {
        self.shapes.map(|shape| shape.iter().product::<usize>() * self.arithmetic.bytes())
    }

    fn tensor(&self, which: usize) -> Result<Descriptor, Error> {
        let [count, height, width, channels] = self.shapes[which].map(|extent| extent as i64);
        let strides = [height * width * channels, 1, width * channels, channels];
        let is_bf16 = self.arithmetic == Arithmetic::Bf16;
        Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?
            .with(
                CUDNN_ATTR_TENSOR_DATA_TYPE,
                &if is_bf16 { CUDNN_DATA_BFLOAT16 } else { CUDNN_DATA_FLOAT },
            )?
            .with_all(CUDNN_ATTR_TENSOR_DIMENSIONS, &[count, channels, height, width])?
            .with_all(CUDNN_ATTR_TENSOR_STRIDES, &strides)?
            .with(CUDNN_ATTR_TENSOR_UNIQUE_ID, &IDS[which])?
            .with(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &32_i64)?
            .finish()
    }

    /// The operation last, after the descriptors that it is made of.
    fn operation(&self) -> Result<Vec<Descriptor>, Error> {
        let [stride, padding] = [self.stride, self.padding].map(|pair| pair.map(|it| it as i64));
        let window = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?
            .with(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, &CUDNN_DATA_FLOAT)?
            .with(
                CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                &sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION,
            )?
            .with(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &2_i64)?
            .with_all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &padding)?
            .with_all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &padding)?
            .with_all(CUDNN_ATTR_CONVOLUTION_DILATIONS, &[1_i64; 2])?
            .with_all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &stride)?
            .finish()?;
        let (kind, names, [alpha, beta]) = match self.pass {
            Pass::Forward => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                ],
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                ],
            ),
            Pass::Backward | Pass::BackwardAdding => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                ],
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                ],
            ),
            Pass::FilterGradient => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                ],
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                ],
            ),
        };
        let mut parts =
            vec![self.tensor(INPUT)?, self.tensor(FILTER)?, self.tensor(OUTPUT)?, window];
        let mut operation = Descriptor::new(kind)?;
        for (name, part) in names.into_iter().zip(&parts) {
            operation = operation.with(name, part)?;
        }
        let kept = f32::from(self.pass == Pass::BackwardAdding);
        parts.push(operation.with(alpha, &1.0_f32)?.with(beta, &kept)?.finish()?);
        Ok(parts)
    }

    /// Whether an engine gives the same bits every time, at the precision that was asked for.
    fn accepts(&self, configuration: &Descriptor) -> Result<bool, Error> {
        let engine = vec![Descriptor::new(CUDNN_BACKEND_ENGINE_DESCRIPTOR)?];
        let engine = configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, engine)?;
        let Some(engine) = engine.first() else { return Ok(false) };
        let room = vec![Note(0); CUDNN_NUMERICAL_NOTE_TYPE_COUNT as usize];
        let notes = engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, room)?;
        let has = |note| notes.contains(&Note(note as u32));
        // Tensor cores would round f32 operands to ten bits.
        let is_coarse = has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE)
            || has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
        Ok(!(has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)
            || has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)
            || is_coarse && self.arithmetic == Arithmetic::F32))
    }
}

/// The engines that cuDNN suggests for a problem, the likeliest first.
pub(super) struct Suggestions {
    pub engines: Vec<Descriptor>,
    _sources: Vec<Descriptor>,
}

/// A convolution, ready to run.
pub(super) struct Method {
    plan: Descriptor,
    pub workspace: usize,
}

pub(super) struct Cudnn {
    handle: sys::cudnnHandle_t,
    /// The handle's stream between recordings. It outlives the handle, as others need not.
    pub stream: Arc<CudaStream>,
}

// SAFETY: a handle may be used from any thread, by one at a time.
unsafe impl Send for Cudnn {}

impl Cudnn {
    /// For the card whose context is current.
    pub fn new(stream: Arc<CudaStream>) -> Result<Self, Error> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: it writes one pointer.
        check(unsafe { sys::cudnnCreate(&mut handle) })?;
        Ok(Self { handle, stream })
    }

    fn use_stream(&self, stream: &CudaStream) -> Result<(), Error> {
        // SAFETY: both are alive.
        check(unsafe { sys::cudnnSetStream(self.handle, stream.cu_stream().cast()) })
    }

    /// A graph of what `send` puts on `stream`, and on any streams that it forks and joins again.
    pub fn record(
        &self,
        stream: &Arc<CudaStream>,
        send: impl FnOnce() -> Result<(), Error>,
    ) -> Result<CudaGraph, Error> {
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let (sent, graph) = (send(), stream.end_capture(CUgraphInstantiate_flags(0)));
        self.use_stream(&self.stream)?;
        sent?;
        graph?.ok_or_else(|| Error::Device("CUDA recorded no graph".into()))
    }

    pub fn suggest(&self, problem: &Problem) -> Result<Suggestions, Error> {
        let (mut sources, mut engines) = (problem.operation()?, Vec::new());
        let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
            .with(CUDNN_ATTR_OPERATIONGRAPH_OPS, sources.last().expect("there is an operation"))?
            .with(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, &self.handle)?
            .finish()?;
        for mode in [CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK] {
            let heuristic = Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)?
                .with(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, &graph)?
                .with(CUDNN_ATTR_ENGINEHEUR_MODE, &mode)?;
            // One of the two may know nothing of this problem.
            let Ok(heuristic) = heuristic.finish() else { continue };
            let room = (0..heuristic.count::<Descriptor>(CUDNN_ATTR_ENGINEHEUR_RESULTS)?)
                .map(|_| Descriptor::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
            for engine in
                heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, room.collect::<Result<_, _>>()?)?
            {
                if problem.accepts(&engine)? {
                    engines.push(engine);
                }
            }
            sources.push(heuristic);
        }
        sources.push(graph);
        Ok(Suggestions { engines, _sources: sources })
    }

    /// Fails if the engine cannot do it after all.
    pub fn prepare(&self, engine: &Descriptor) -> Result<Method, Error> {
        let plan = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
            .with(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, &self.handle)?
            .with(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine)?
            .finish()?;
        let workspace = plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, vec![0_i64])?;
        Ok(Method { plan, workspace: workspace.into_iter().sum::<i64>() as usize })
    }

    /// The tensors must have the problem's shapes, and the workspace the method's size.
    pub unsafe fn run(
        &self,
        method: &Method,
        stream: &CudaStream,
        tensors: [Address; 3],
        workspace: Address,
    ) -> Result<(), Error> {
        let places = Descriptor::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)?
            .with_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &IDS)?
            .with_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, &tensors)?
            .with(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, &workspace)?
            .finish()?;
        self.use_stream(stream)?;
        check(sys::cudnnBackendExecute(self.handle, method.plan.0, places.0))
    }
}

impl Drop for Cudnn {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { sys::cudnnDestroy(self.handle) };
    }
}
