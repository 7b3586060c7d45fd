//! Takes a step's pictures, labels and coefficients to the card, through pinned memory.

use std::sync::Arc;

use cudarc::driver::{CudaStream, PinnedHostSlice};

use super::kept::Pictures;
use super::memory::Memory;
use crate::backend::Inputs;
use crate::optimiser::Coefficients;
use crate::plan::{Instruction, Plan};
use crate::{Error, Picture};

/// The words of a `Picture` of augment.cu.
const PICTURE_WORDS: usize = 24;

/// Where the kernels find them, as offsets into an instance's memory. They lie end to end.
#[derive(Clone, Copy)]
pub(super) struct Places {
    pub coefficients: usize,
    pub pictures: usize,
    /// The targets, then the shifts.
    pub labels: usize,
    pub end: usize,
    /// The side at which the pictures are sampled.
    size: usize,
}

impl Places {
    /// Right after the plan's own memory.
    pub fn of(plan: &Plan) -> Self {
        let (start, mut batch, mut size, mut logits) = (plan.bytes, 0, 0, 0);
        for instruction in &plan.instructions {
            match instruction {
                Instruction::Augment(it) => (batch, size) = (it.output.batch, it.size),
                Instruction::Loss { logits: view, .. } => logits = view.len(),
                _ => {}
            }
        }
        let pictures = start + size_of::<Coefficients>();
        let labels = pictures + 4 * PICTURE_WORDS * batch;
        Self { coefficients: start, pictures, labels, end: labels + 4 * 2 * logits, size }
    }
}

#[derive(Default)]
pub(super) struct Staging {
    /// For the pixels that are sent, on both sides. It grows to the largest batch that it has met.
    room: Option<(PinnedHostSlice<u8>, Memory)>,
    /// For each picture of the last batch, its copy if the card keeps one.
    kept: Vec<Option<Arc<Memory>>>,
}

impl Staging {
    pub fn send(
        &mut self,
        stream: &Arc<CudaStream>,
        inputs: &Inputs,
        memory: &Memory,
        places: Places,
        kept: &Pictures,
    ) -> Result<(), Error> {
        let Inputs { batch, coefficients } = *inputs;
        // The last batch may still be on its way.
        stream.synchronize()?;
        self.kept = batch.pictures.iter().map(|picture| kept.find(picture.pixels)).collect();
        let pictures = batch.pictures.iter().zip(&self.kept);
        let sent = pictures.clone().filter(|(_, copy)| copy.is_none());
        let bytes = sent.map(|(picture, _)| picture.pixels.len()).sum::<usize>().max(1);
        let (pinned, pixels) = match &mut self.room {
            Some(room) if room.0.len() >= bytes => room,
            // SAFETY: only the bytes that are written below are read.
            room => room.insert((
                unsafe { stream.context().alloc_pinned(bytes) }?,
                Memory::new(stream, bytes)?,
            )),
        };
        let Coefficients { penalty, shrink, rate, root_scale, floor, blend } = coefficients;
        let mut words =
            [penalty, shrink, rate, root_scale, floor, blend].map(f32::to_bits).to_vec();
        let (pinned, mut filled) = (pinned.as_mut_slice()?, 0);
        for (picture, copy) in pictures {
            let Picture { side, warp, colour, .. } = *picture;
            let address = copy.as_ref().map_or(pixels.at(filled), |copy| copy.start);
            if copy.is_none() {
                pinned[filled..][..picture.pixels.len()].copy_from_slice(picture.pixels);
                filled += picture.pixels.len();
            }
            words.extend([
                address as u32,
                (address >> 32) as u32,
                side as u32,
                picture.samples(places.size) as u32,
            ]);
            let numbers = [
                warp.0.as_flattened(),
                &[colour.gamma],
                colour.matrix.as_flattened(),
                &colour.offset,
                &[0.0],
            ];
            words.extend(numbers.concat().into_iter().map(f32::to_bits));
        }
        let has_labels = places.end > places.labels;
        words.extend(
            batch
                .targets
                .iter()
                .chain(batch.shifts)
                .filter(|_| has_labels)
                .map(|label| label.to_bits()),
        );
        assert_eq!(4 * words.len(), places.end - places.coefficients);
        memory.upload(places.coefficients, bytemuck::cast_slice(&words))?;
        pixels.upload(0, &pinned[..filled])
    }
}
