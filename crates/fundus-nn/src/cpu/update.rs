//! The optimiser's step.

use fearless_simd::prelude::*;

use super::context::{Cut, Kernel};
use super::isa::Isa;
use crate::optimiser::{FIRST_DECAY, SECOND_DECAY};
use crate::plan::{Update, View};

/// Moments below this are of no effect, and would decay into denormals, which are slow.
const NEGLIGIBLE: f32 = 1e-30;

pub(super) fn update<I: Isa>(isa: I, update: Update) -> Kernel {
    // The last vector may reach into the spare bytes behind each buffer, which nothing else reads.
    let cut = Cut::for_memory(update.weights.len().div_ceil(I::LANES), 2 * I::LANES);
    Kernel::new(0, move |context| {
        let [weights, gradient, first, second] =
            [update.weights, update.gradient, update.first_moment, update.second_moment]
                .map(|view| context.floats(view));
        let (average, step) =
            (update.average.map(|view| context.floats(view)), context.inputs.coefficients);
        context.parallel(
            isa,
            cut.count,
            #[inline(always)]
            // SAFETY: see the back end's notes.
            move |task, _| unsafe {
                for vector in cut.range(task) {
                    let at = vector * I::LANES;
                    let (w, m, v) = (
                        isa.load_f32(weights.at(at)),
                        isa.load_f32(first.at(at)),
                        isa.load_f32(second.at(at)),
                    );
                    let g = w.mul_add(step.penalty, isa.load_f32(gradient.at(at)));
                    let m = (g - m).mul_add((1.0 - FIRST_DECAY) as f32, m);
                    let v = g.mul_add(g, -v).mul_add((1.0 - SECOND_DECAY) as f32, v);
                    let w = (m / v.sqrt().mul_add(step.root_scale, step.floor))
                        .mul_add(-step.rate, w * step.shrink);
                    isa.store_f32(first.at(at), m.abs().simd_lt(NEGLIGIBLE).select(isa.zero(), m));
                    isa.store_f32(second.at(at), v.simd_lt(NEGLIGIBLE).select(isa.zero(), v));
                    isa.store_f32(weights.at(at), w);
                    if let Some(average) = average {
                        let a = isa.load_f32(average.at(at));
                        isa.store_f32(average.at(at), (w - a).mul_add(step.blend, a));
                    }
                }
            },
        );
    })
}

pub(super) fn average(values: View, average: View) -> Kernel {
    Kernel::new(0, move |context| {
        // SAFETY: these are two different buffers.
        let [values, average] = [values, average].map(|view| unsafe { context.slice(view) });
        for (average, value) in average.iter_mut().zip(values) {
            *average += context.inputs.coefficients.blend * (*value - *average);
        }
    })
}
