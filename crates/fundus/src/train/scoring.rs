//! Runs members over held-out photographs.

use std::num::NonZeroUsize;

use fundus_nn::{Picture, Predictor};
use rayon::prelude::*;

use super::plan::Example;
use super::{Error, Job};
use crate::model::{Ensemble, Member, Views};

/// The photographs that a card scores at once for the learning curves.
const CARD_BATCH: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// Rows of a logit for each class.
pub(super) type Logits = Vec<Vec<f32>>;

fn if_finite<T>(result: Result<T, fundus_nn::Error>) -> Result<Option<T>, Error> {
    match result {
        Err(fundus_nn::Error::NotFinite) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// For each photograph, a row for each member, by the code that `predict` runs. `None` if any is
/// not finite.
pub(super) fn logits(
    job: &Job,
    ensemble: &Ensemble,
    examples: &[&Example],
    after_each: &(dyn Fn() + Sync),
) -> Result<Option<Vec<Logits>>, Error> {
    let of_example = |example: &&Example| {
        job.go_on()?;
        let prepared = job.resident.prepared(example.digest)?;
        if_finite(ensemble.logits(&prepared)).inspect(|_| after_each())
    };
    examples.par_iter().map(of_example).collect()
}

/// A row for each photograph, for a member's learning curves. `None` if any is not finite.
pub(super) fn for_curves(
    job: &Job,
    member: Member,
    examples: &[&Example],
) -> Result<Option<Logits>, Error> {
    let device = job.options.device;
    if !device.is_card() {
        let ensemble = Ensemble::new(device, &[member], Views::Plain)?;
        return Ok(logits(job, &ensemble, examples, &|| {})?.map(|all| all.concat()));
    }
    let (predictor, mut logits) =
        (Predictor::in_batches(device, &[member], CARD_BATCH)?, Vec::new());
    for batch in examples.chunks(CARD_BATCH.get()) {
        job.go_on()?;
        let prepared = batch.par_iter().map(|example| job.resident.prepared(example.digest));
        let prepared = prepared.collect::<Result<Vec<_>, _>>()?;
        let pictures =
            Vec::from_iter(prepared.iter().map(|it| Picture::plain(it.pixels(), it.size())));
        let Some(outputs) = if_finite(predictor.predict_all(&pictures))? else { return Ok(None) };
        logits.extend(outputs.into_iter().flatten().map(|output| output.logits));
    }
    Ok(Some(logits))
}
