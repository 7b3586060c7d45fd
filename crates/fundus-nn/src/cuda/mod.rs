//! The back end for NVIDIA cards. Its libraries are loaded when a card is opened, so neither a build
//! nor a run on the CPU needs them.
//!
//! # Safety
//!
//! A launch rests on two facts: its arguments are those that the kernel of that name declares, and
//! the plan gives each view its own bytes for as long as it is in use.
#![expect(unsafe_code, unsafe_op_in_unsafe_fn)]

mod compile;
mod convolution;
mod cudnn;
mod descriptor;
mod inputs;
mod kept;
mod launch;
mod memory;
mod norm;
mod program;
mod schedule;
mod steps;
mod tuning;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cudarc::driver::{CudaContext, CudaFunction, DriverError, result};
use cudarc::nvrtc::Ptx;

use crate::backend::{Backend, Capabilities, Program};
use crate::plan::Plan;
use crate::{Arithmetic, Error, Kept, Tensors};
use cudnn::Cudnn;
use tuning::Tuner;

/// The compute capability from which a card has bf16.
const FIRST_WITH_BF16: (i32, i32) = (8, 0);
/// Instructions for which a buffer keeps its bytes after its last use. Reusing them at once would
/// make branches wait for each other.
const LINGER: usize = 48;

/// Whether the machine has a card that this process may see, usable or not.
pub(crate) fn is_there() -> bool {
    // SAFETY: loading NVIDIA's driver has no effect on this process's memory.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Path::new("/dev/nvidia0").exists();
    }
    use cudarc::driver::sys::CUresult::{CUDA_ERROR_NO_DEVICE, CUDA_ERROR_STUB_LIBRARY};
    !matches!(
        CudaContext::device_count(),
        Ok(0) | Err(DriverError(CUDA_ERROR_NO_DEVICE | CUDA_ERROR_STUB_LIBRARY))
    )
}

/// With `coarsest` as f32, it computes in f32 on any card. Timings are remembered in `tuning`.
pub(crate) fn open(
    number: usize,
    coarsest: Arithmetic,
    tuning: Option<&Path>,
) -> Result<Arc<dyn Backend>, Error> {
    let version = check_libraries()?;
    let cannot_start = |error| {
        Error::Device(format!(
            "CUDA cannot start ({}): mend that, or use `--device cpu`",
            describe(error)
        ))
    };
    let count = CudaContext::device_count().map_err(cannot_start)? as usize;
    if number >= count {
        return Err(Error::Device(format!(
            "there is no card cuda:{number}: CUDA finds {count}, counted from 0. Name one, or use `--device cpu`"
        )));
    }
    let context = CudaContext::new(number).map_err(cannot_start)?;
    // SAFETY: each block of memory is used on one stream, or after that stream has been waited for.
    unsafe { context.disable_event_tracking() };
    let (name, capability) = (context.name()?, context.compute_capability()?);
    let cudnn = Cudnn::new(context.new_stream()?)?;
    let tuner = Tuner::new(cudnn, format!("{name}, cuDNN {version}"), tuning.map(Path::to_owned));
    let kept = Arc::new(kept::Pictures::new(context.new_stream()?));
    let card = Arc::new(Card { tuner: Mutex::new(tuner), kept, context, name, capability });
    Cuda::on(card, if capability >= FIRST_WITH_BF16 { coarsest } else { Arithmetic::F32 })
}

/// Returns cuDNN's version. Calling into a library that is missing would panic.
fn check_libraries() -> Result<usize, Error> {
    let libraries = [
        (cudarc::driver::sys::is_culib_present as unsafe fn() -> bool, "NVIDIA's driver (libcuda)"),
        (cudarc::nvrtc::sys::is_culib_present, "NVRTC 12.8 or later (libnvrtc)"),
        (cudarc::cudnn::sys::is_culib_present, "cuDNN 9 (libcudnn)"),
    ];
    let lacks = |what: &str| {
        Error::Device(format!(
            "cannot load {what}: install it and put it on the library path, or use `--device cpu`"
        ))
    };
    // SAFETY: loading NVIDIA's libraries has no effect on this process's memory.
    if let Some((_, name)) = libraries.iter().find(|(is_present, _)| !unsafe { is_present() }) {
        return Err(lacks(name));
    }
    let (mut driver, mut major, mut minor) = (0, 0, 0);
    // SAFETY: they write only those numbers.
    unsafe {
        cudarc::driver::sys::cuDriverGetVersion(&mut driver).result()?;
        cudarc::nvrtc::sys::nvrtcVersion(&mut major, &mut minor)
            .result()
            .map_err(|_| lacks(libraries[1].1))?;
    }
    let version = cudarc::cudnn::result::get_version();
    if version < 90_000 {
        return Err(lacks(libraries[2].1));
    }
    let newest = major.max(cudarc::cudnn::result::get_cudart_version() as i32 / 1000);
    match driver {
        ..12_080 => Err(lacks("a driver for CUDA 12.8 or later")),
        _ if driver / 1000 < newest => {
            Err(lacks(&format!("NVRTC and cuDNN for CUDA {}, as the driver is", driver / 1000)))
        }
        _ => Ok(version),
    }
}

struct Card {
    tuner: Mutex<Tuner>,
    kept: Arc<kept::Pictures>,
    context: Arc<CudaContext>,
    name: String,
    capability: (i32, i32),
}

impl Card {
    /// Held for all that is done once: cuDNN's handle serves one thread at a time, and timings and
    /// recordings are best left undisturbed.
    fn lock(&self) -> Result<MutexGuard<'_, Tuner>, Error> {
        self.context.bind_to_thread()?;
        Ok(self.tuner.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A card, with our kernels for one arithmetic.
struct Cuda {
    card: Arc<Card>,
    arithmetic: Arithmetic,
    kernels: HashMap<&'static str, CudaFunction>,
    /// Kept once it is asked for, since compiling the kernels takes seconds.
    in_f32: OnceLock<Arc<dyn Backend>>,
}

impl Cuda {
    fn on(card: Arc<Card>, arithmetic: Arithmetic) -> Result<Arc<dyn Backend>, Error> {
        let code = compile::compile(card.capability, arithmetic)?;
        let module = card.context.load_module(Ptx::from_binary(code))?;
        let kernels = compile::names().map(|name| Ok((name, module.load_function(name)?)));
        let kernels = kernels.collect::<Result<_, Error>>()?;
        Ok(Arc::new(Arc::new(Self { card, arithmetic, kernels, in_f32: OnceLock::new() })))
    }
}

impl Backend for Arc<Cuda> {
    fn name(&self) -> String {
        let arithmetic = if self.arithmetic == Arithmetic::Bf16 { "bf16" } else { "f32" };
        format!("cuda:{}, {}, {arithmetic}", self.card.context.ordinal(), self.card.name)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            arithmetic: self.arithmetic,
            convolution_sums: false,
            pooling_norm: true,
            linger: LINGER,
        }
    }

    fn in_f32(&self) -> Result<Arc<dyn Backend>, Error> {
        if let Some(kept) = self.in_f32.get() {
            return Ok(kept.clone());
        }
        let made = Cuda::on(self.card.clone(), Arithmetic::F32)?;
        Ok(self.in_f32.get_or_init(|| made).clone())
    }

    fn is_card(&self) -> bool {
        true
    }

    fn keep(&self, pixels: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Result<Kept, Error> {
        self.card.context.bind_to_thread()?;
        Ok(Kept { _place: Some(Box::new(self.card.kept.add(pixels)?)) })
    }

    fn free_bytes(&self) -> Result<Option<usize>, Error> {
        let context = &self.card.context;
        context.bind_to_thread()?;
        if context.has_async_alloc() {
            // SAFETY: the pool gives up only what was freed, which would otherwise count as used.
            unsafe {
                result::mem_pool::trim_to(
                    result::device::get_default_mem_pool(context.cu_device())?,
                    0,
                )
            }?;
        }
        Ok(Some(context.mem_get_info()?.0))
    }

    fn compile(&self, plan: &Plan, members: &[&dyn Tensors]) -> Result<Box<dyn Program>, Error> {
        Ok(Box::new(Arc::new(program::Compiled::new(self.clone(), plan, members)?)))
    }
}

fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into_owned())
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Device(format!("CUDA failed: {}", describe(error)))
    }
}
