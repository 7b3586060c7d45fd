//! Our kernels' source, compiled by NVRTC when the card is opened.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::{result, sys};

use crate::optimiser::{FIRST_DECAY, SECOND_DECAY};
use crate::plan::NORM_MOMENTUM;
use crate::{Arithmetic, Error};

/// The threads of every block.
pub(super) const THREADS: usize = 256;
/// The channels that a thread takes.
pub(super) const GROUP: usize = 8;
/// The pixels that a thread of batch norm loads before it uses the first.
pub(super) const AHEAD: usize = 4;
/// The side of the squares in which a filter is transposed.
pub(super) const SQUARE: usize = 32;

const SOURCE: &str = concat!(
    include_str!("kernels/common.cu"),
    include_str!("kernels/augment.cu"),
    include_str!("kernels/convolution.cu"),
    include_str!("kernels/pool.cu"),
    include_str!("kernels/norm.cu"),
    include_str!("kernels/head.cu"),
    include_str!("kernels/update.cu"),
);

/// The names of the kernels.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    SOURCE.split("__global__ void ").skip(1).filter_map(|rest| rest.split('(').next())
}

/// Machine code for one compute capability. Unlike PTX, it loads under any driver of the same major version.
pub(super) fn compile(
    (major, minor): (i32, i32),
    arithmetic: Arithmetic,
) -> Result<Vec<u8>, Error> {
    let options = [
        format!("--gpu-architecture=sm_{major}{minor}"),
        "--std=c++17".into(),
        format!("-DBF16={}", u8::from(arithmetic == Arithmetic::Bf16)),
        format!("-DTHREADS={THREADS}"),
        format!("-DGROUP={GROUP}"),
        format!("-DAHEAD={AHEAD}"),
        format!("-DSQUARE={SQUARE}"),
        format!("-DNORM_MOMENTUM={NORM_MOMENTUM}f"),
        format!("-DFIRST_DECAY={FIRST_DECAY}"),
        format!("-DSECOND_DECAY={SECOND_DECAY}"),
    ];
    let failure = |problem: &dyn std::fmt::Display| {
        Error::Device(format!(
            "NVRTC cannot compile for a card of compute capability {major}.{minor}: {problem}"
        ))
    };
    let source = CString::new(SOURCE).expect("the source has no zero byte");
    let program = result::create_program(&source, None).map_err(|error| failure(&error))?;
    // SAFETY: the program lives until the end of the block, and `code` has the size that NVRTC asks.
    unsafe {
        let code = result::compile_program(program, &options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result()?;
            Ok(code)
        });
        let code = code.map_err(|error| match result::get_program_log(program) {
            Ok(log) => failure(&CStr::from_ptr(log.as_ptr()).to_string_lossy().trim()),
            Err(_) => failure(&error),
        });
        result::destroy_program(program).map_err(|error| failure(&error))?;
        code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_kernel() {
        for (capability, arithmetic) in
            [((7, 5), Arithmetic::F32), ((8, 0), Arithmetic::Bf16), ((9, 0), Arithmetic::Bf16)]
        {
            let code = String::from_utf8_lossy_owned(compile(capability, arithmetic).unwrap());
            assert!(names().count() > 10);
            assert!(names().all(|name| code.contains(&format!(".text.{name}\0"))));
        }
        let refusal = compile((3, 0), Arithmetic::F32).unwrap_err().to_string();
        assert!(refusal.contains("compute capability 3.0"), "{refusal}");
    }
}
