use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use fundus_image::drawn::{Drawing, Lesion};
use fundus_nn::{Architecture, DeviceChoice, Network, Normalisation, Storage};

use super::plan::Example;
use super::*;
use crate::classes::{Classes, NormalRule, Task};
use crate::dataset::{Digest, Split};
use crate::{Silent, write_atomically};

/// Training examples, so many of each class.
pub(super) fn examples(counts: &[usize]) -> Vec<Example> {
    let classes = counts.iter().enumerate().flat_map(|(class, &count)| vec![class; count]);
    let example = |(patient, class): (usize, usize)| Example {
        digest: Digest::of(&patient.to_le_bytes()),
        split: Split::Train,
        truth: (0..counts.len()).map(|each| Some(each == class)).collect(),
        normal: false,
        source: String::new(),
        patient,
    };
    classes.enumerate().map(example).collect()
}

pub(super) fn plan(task: Task, counts: &[usize; 2]) -> Plan {
    let first = if task == Task::Exclusive { "normal" } else { "amd" };
    let classes = [first, "dr"].map(|name| name.parse().unwrap());
    let classes = Classes::new(task, classes.into(), NormalRule::Stated).unwrap();
    Plan { classes, examples: examples(counts), credits: Default::default(), notes: Vec::new() }
}

#[track_caller]
pub(super) fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close =
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5);
    assert!(is_close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

/// Asks for a stop once so many photographs have been trained on or scored.
#[derive(Default)]
struct StopAfter {
    limit: u64,
    done: AtomicU64,
    stage: Mutex<String>,
}

impl Progress for StopAfter {
    fn begin(&self, stage: &str, _total: u64) {
        *self.stage.lock().unwrap() = stage.to_lowercase();
    }

    fn advance(&self, count: u64) {
        if self.stage.lock().unwrap().contains("member") {
            self.done.fetch_add(count, Ordering::Relaxed);
        }
    }

    fn should_stop(&self) -> bool {
        self.done.load(Ordering::Relaxed) >= self.limit
    }
}

#[test]
fn a_run_stopped_anywhere_resumes_to_the_same_bytes() {
    let scratch = tempfile::tempdir().unwrap();
    let path = |name: &str| scratch.path().join(name);
    for seed in 0..16 {
        let (label, lesion) = [("normal", Lesion::None), ("dr", Lesion::Dark)][seed as usize % 2];
        write_atomically(
            &path(&format!("data/{label}/{seed}.png")),
            &Drawing::new(seed).with(lesion).png(),
        )
        .unwrap();
    }
    let settings = "weights=none members=1 size=48 growth=0.7,1 epochs=2 batch=4 sample=bootstrap \
                    log.steps=2 log.validate_epochs=1 split.validation=0.125 split.test=0.125";
    let settings: Vec<_> = settings.split_whitespace().map(String::from).collect();
    let recipe = Recipe::load("screening", &settings).unwrap();
    let (device, cache) = (Device::open(DeviceChoice::Cpu).unwrap(), Cache::at(path("cache")));
    let run = |out: &str, progress: &dyn Progress| {
        let dataset = Dataset::read(&[path("data")]).unwrap();
        train(dataset, &path(out), &recipe, &Options::new(&device, &cache), progress)
    };
    run("whole", &Silent).unwrap();

    // An epoch is three steps of four. These stop between two lines of the log, in the validation
    // before the size grows, and in the scoring of the trained member.
    for (limit, is_training) in [(4, true), (8, true), (13, false)] {
        let stopped = run("pieces", &StopAfter { limit, ..StopAfter::default() });
        std::assert_matches!(stopped, Err(Error::Stopped), "{limit}");
        assert_eq!(path("pieces/members/1/checkpoint.bin").exists(), is_training, "{limit}");
    }
    assert_eq!(run("pieces", &Silent).unwrap().reached, Reached::Finished);
    for name in [
        "members/1/weights.safetensors",
        "model/model.json",
        "log.jsonl",
        "report.html",
        "split.csv",
    ] {
        let [whole, pieces] =
            ["whole", "pieces"].map(|out| std::fs::read(path(out).join(name)).unwrap());
        assert!(whole == pieces, "{name} differs");
    }
    let log = read_log(&path("pieces")).unwrap();
    let epochs = log.iter().filter(|entry| entry.period == Period::Epoch);
    let epochs: Vec<_> =
        epochs.map(|entry| (entry.step, entry.size, entry.validation.is_some())).collect();
    assert_eq!(epochs, [(3, 32, true), (6, 48, true)]);
}

#[test]
fn a_network_never_takes_the_weights_of_another() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("resnet34.safetensors");
    let network = Network {
        architecture: Architecture::ResNet34,
        outputs: 3,
        normalisation: Normalisation::IMAGENET,
    };
    std::fs::write(&file, network.random_weights(0).to_safetensors(Storage::F32)).unwrap();
    for (network, fits) in [("resnet34", true), ("resnet18", false), ("resnet50", false)] {
        let settings = [format!("network={network}"), format!("weights={}", file.display())];
        match check_weights(&Recipe::load("quick", &settings).unwrap(), &Silent) {
            Ok(()) => assert!(fits, "{network}"),
            Err(error) => assert!(!fits && matches!(error, Error::WrongWeights { .. }), "{error}"),
        }
    }
}

#[test]
fn a_member_has_one_holder_at_a_time() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = RunFolder::new(scratch.path());
    let lock = folder.member(0).try_lock().unwrap();
    assert!(lock.is_some());
    assert!(folder.member(0).try_lock().unwrap().is_none());
    assert!(folder.member(1).try_lock().unwrap().is_some());
    drop(lock);
    assert!(folder.member(0).try_lock().unwrap().is_some());
}
