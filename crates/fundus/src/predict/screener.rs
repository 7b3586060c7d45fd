//! One photograph's way from its file to its result.

use std::path::Path;

use fundus_image::{Photograph, Preparation, Prepared, ReadError, Survey, Ungradable};
use fundus_nn::{Device, Output};

use super::heatmap::{Evidence, Heatmap};
use super::{Error, Input, in_order};
use crate::classes::Task;
use crate::dataset::is_same_patient;
use crate::model::{Adjustment, Ensemble, Judge, Model};
use crate::results::words::LIKELY;
use crate::results::{Row, Status, Urgency};

const CATARACT: &str = "cataract";

/// Whether a poor photograph is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QualityCheck {
    /// One too dark, bright or blurred, or with neither disc nor macula, is ungradable.
    #[default]
    On,
    /// Only what is not a colour photograph of a fundus is.
    Off,
}

/// How a [`Screener`] decides. The default is the model as it was trained.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Moves the model's operating point.
    pub adjustment: Adjustment,
    /// Whether poor photographs are refused.
    pub quality: QualityCheck,
}

/// A result, with what is needed to show it.
pub struct Diagnosis {
    /// The result.
    pub row: Row,
    /// The photograph, upright and perhaps reduced, if it could be read.
    pub photograph: Option<fundus_image::RgbImage>,
    evidence: Option<Evidence>,
}

impl Diagnosis {
    /// What the members saw and what each made of it, if there is an answer.
    pub(crate) fn inside(&self) -> Option<(&Prepared, &[Output])> {
        self.evidence.as_ref().map(|evidence| (&evidence.prepared, &evidence.outputs[..]))
    }

    /// Draws where each reported disease comes from, most urgent first, as it is asked for.
    pub fn heatmaps(&self) -> impl Iterator<Item = Heatmap> {
        let parts = self.photograph.as_ref().zip(self.evidence.as_ref());
        self.row.diseases().iter().filter_map(move |class| {
            let (photograph, evidence) = parts?;
            let position = self.row.probabilities.iter().position(|(name, _)| name == class)?;
            Some(Heatmap { class: class.clone(), pixels: evidence.draw(position, photograph) })
        })
    }
}

/// A model ready to diagnose. Many threads can use it at once.
pub struct Screener {
    id: String,
    task: Task,
    preparation: Preparation,
    quality: QualityCheck,
    ensemble: Ensemble,
    judge: Judge,
}

impl Screener {
    /// Loads the model's members onto the device.
    pub fn new(model: &Model, device: &Device, options: &Options) -> Result<Self, Error> {
        Ok(Self {
            id: model.id().to_owned(),
            task: model.classes().task(),
            preparation: *model.preparation(),
            quality: options.quality,
            judge: model.judge(&options.adjustment)?,
            ensemble: model.ensemble(device)?,
        })
    }

    /// What turns its logits into results.
    pub fn judge(&self) -> &Judge {
        &self.judge
    }

    /// One diagnosis a frame. A file that cannot be read gives one with the status `error`.
    pub fn file(&self, path: &Path) -> Vec<Diagnosis> {
        self.frames(&path.to_string_lossy(), fundus_image::read(path, self.preparation.size))
    }

    /// The same for a file's content. `name` becomes the result's `path`.
    pub fn bytes(&self, name: &str, bytes: &[u8]) -> Vec<Diagnosis> {
        self.frames(name, fundus_image::decode(bytes, self.preparation.size))
    }

    /// The same for an entry of a list, whose patient and eye outrank the file's own tags. The
    /// result's `reason` says where they contradict them.
    pub fn input(&self, input: &Input) -> Vec<Diagnosis> {
        let mut diagnoses = self.file(&input.path);
        for Diagnosis { row, .. } in &mut diagnoses {
            let remarks = row.reason.take().into_iter().chain(contradictions(input, row));
            row.reason = remarks.reduce(|all, next| format!("{all}; {next}"));
            row.patient = input.patient.clone().or(row.patient.take());
            row.eye = input.eye.or(row.eye);
        }
        diagnoses
    }

    /// Diagnoses many files in parallel, and gives `each` their results in order as they come.
    pub fn stream<Stop>(
        &self,
        inputs: &[Input],
        mut each: impl FnMut(Row) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let rows = |input| self.input(input).into_iter().map(|it| it.row).collect::<Vec<_>>();
        in_order(inputs, rows, |rows| rows.into_iter().try_for_each(&mut each))
    }

    /// The result for a square that is already prepared, given what
    /// [`Survey::quality`] said of its photograph. Its `path` is empty.
    pub fn prepared(&self, prepared: &Prepared, flaw: Option<Ungradable>) -> Row {
        self.examine(prepared, flaw).0
    }

    /// The result for a file that could not be read.
    pub fn unread(&self, name: &str, reason: &str) -> Row {
        Row { path: name.to_owned(), ..self.unanswered(Status::Error, reason) }
    }

    fn frames(&self, name: &str, read: Result<Vec<Photograph>, ReadError>) -> Vec<Diagnosis> {
        let mut diagnoses: Vec<Diagnosis> = match read {
            Ok(frames) => frames.into_iter().map(|frame| self.frame(frame)).collect(),
            Err(error) => {
                let row = self.unread(name, &error.to_string());
                vec![Diagnosis { row, photograph: None, evidence: None }]
            }
        };
        diagnoses.iter_mut().for_each(|diagnosis| name.clone_into(&mut diagnosis.row.path));
        diagnoses
    }

    fn frame(&self, photograph: Photograph) -> Diagnosis {
        let (row, evidence) = match Survey::new(&photograph) {
            Ok(survey) => {
                let prepared = survey.prepare(&self.preparation);
                let (row, outputs) = self.examine(&prepared, survey.quality().err());
                (row, outputs.map(|outputs| Evidence { outputs, prepared, task: self.task }))
            }
            Err(flaw) => (self.unanswered(Status::Ungradable, flaw), None),
        };
        let Photograph { pixels, frame, patient, eye, .. } = photograph;
        Diagnosis { row: Row { frame, patient, eye, ..row }, photograph: Some(pixels), evidence }
    }

    fn examine(&self, prepared: &Prepared, flaw: Option<Ungradable>) -> (Row, Option<Vec<Output>>) {
        let flaw = flaw.filter(|_| self.quality == QualityCheck::On);
        if let Some(flaw) = flaw.filter(|&flaw| flaw != Ungradable::Blurred) {
            return (self.unanswered(Status::Ungradable, flaw), None);
        }
        let outputs = match self.ensemble.outputs(prepared) {
            Ok(outputs) => outputs,
            Err(error) => return (self.unanswered(Status::Error, error), None),
        };
        let logits: Vec<Vec<f32>> = outputs.iter().map(|output| output.logits.clone()).collect();
        let row = self.judge.decide(&logits, seed(prepared));
        let row = match flaw {
            None => row,
            Some(_) if has_cataract(&row) => through_haze(row),
            Some(blurred) => return (self.unanswered(Status::Ungradable, blurred), None),
        };
        (row, Some(outputs))
    }

    /// An eye that nobody has seen is referred.
    fn unanswered(&self, status: Status, reason: impl ToString) -> Row {
        Row {
            status,
            reason: Some(reason.to_string()),
            refer: Some(true),
            urgency: Some(Urgency::Retake),
            model: Some(self.id.clone()),
            ..Row::default()
        }
    }
}

/// Where a list disagrees with the tags in `row`. The tagged ID is not given, since the list may be
/// meant to hide it.
fn contradictions(input: &Input, row: &Row) -> Vec<String> {
    let eyes = input.eye.zip(row.eye).filter(|(listed, tagged)| listed != tagged);
    let eye = eyes.map(|(listed, tagged)| {
        format!("the sheet says {listed} eye, but the file is tagged {tagged}")
    });
    let patients = input.patient.as_ref().zip(row.patient.as_ref());
    let is_other = patients.is_some_and(|(listed, tagged)| !is_same_patient(listed, tagged));
    let patient = is_other.then_some("the file is tagged with another patient ID than the sheet's");
    eye.into_iter().chain(patient.map(String::from)).collect()
}

/// The same picture always breaks a tie the same way, whatever its name or its place in a list.
fn seed(prepared: &Prepared) -> u64 {
    let mut bytes = [0; 8];
    blake3::Hasher::new().update(prepared.pixels()).finalize_xof().fill(&mut bytes);
    u64::from_le_bytes(bytes)
}

/// Any blur makes a cataract possible, so only a likely one explains it.
fn has_cataract(row: &Row) -> bool {
    row.diseases().iter().any(|class| class == CATARACT)
        && (row.findings.is_none() || row.probability(CATARACT) > Some(LIKELY))
}

/// The retina behind a cataract was not seen, so the eye is referred whatever else refers.
fn through_haze(row: Row) -> Row {
    Row {
        reason: Some("the view is hazy, so disease behind the lens is not ruled out".into()),
        dr_grade: row.dr_grade.filter(|grade| grade != "none"),
        refer: Some(true),
        urgency: row.urgency.max(Some(Urgency::Routine)),
        ..row
    }
}
