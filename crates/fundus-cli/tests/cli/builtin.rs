//! The built-in model.

use std::path::Path;

use fundus::model::Model;
use fundus::recipe::Recipe;
use fundus::results::{self, Row, Status};

use crate::support::{Scratch, shared};

fn predict(paths: &[String], code: i32) -> Vec<Row> {
    let scratch = Scratch::new();
    let paths = paths.iter().map(String::as_str);
    scratch.run(&Vec::from_iter(["predict", "-o", "results.csv"].into_iter().chain(paths)), code);
    results::read(&scratch.path("results.csv")).unwrap()
}

fn gaps(one: &Row, other: &Row) -> Vec<f64> {
    assert_eq!((one.status, other.status), (Status::Ok, Status::Ok), "{}", one.path);
    one.probabilities
        .iter()
        .map(|(class, p)| (p - other.probability(class).unwrap()).abs())
        .collect()
}

#[test]
fn its_answer_for_the_sample_is_pinned() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples/retina.jpg");
    let (sample, scratch) = (sample.to_str().unwrap(), Scratch::new());
    let row = &predict(&[sample.into()], 0)[0];
    let mut command = scratch.command(&["predict", "-o", "f32.csv", sample]);
    assert!(command.env("FUNDUS_CPU", "portable").output().unwrap().status.success());
    let in_f32 = &results::read(&scratch.path("f32.csv")).unwrap()[0];
    assert_eq!(row.model.as_deref(), Some("maa2f9de952f"));
    assert_eq!((row.prediction.as_deref(), row.refer), (Some("normal"), Some(false)));
    let pinned = [
        ("dr", 0.0388),
        ("dr_referable", 0.0064),
        ("dr_severe", 0.0002),
        ("glaucoma", 0.0006),
        ("amd", 0.0253),
        ("cataract", 0.0000),
        ("myopia", 0.0001),
        ("hypertension", 0.0040),
        ("other", 0.0682),
    ];
    assert_eq!(row.probabilities.len(), pinned.len());
    for (class, expected) in pinned {
        let [exact, found] = [in_f32, row].map(|row| row.probability(class).unwrap());
        assert!((exact - expected).abs() < 2e-4, "{class}: {exact}");
        // bf16 moves a logit by about 0.01.
        assert!((found - expected).abs() < 1e-4 + 0.04 * expected, "{class}: {found}");
    }
}

#[test]
fn it_was_made_by_the_screening_recipe() {
    let stored = serde_json::from_value::<Recipe>(Model::builtin().unwrap().recipe().clone());
    let changes = Recipe::built_in("screening").unwrap().differences(&stored.unwrap());
    let mut settings = Vec::from_iter(changes.iter().map(|it| format!("{}={}", it.key, it.after)));
    settings.sort_unstable();
    // Those of the second stage in docs/model.md.
    let expected = [
        "augmentation.colour_cast=0.15",
        "augmentation.recompressed=0.4",
        "averaging=0.995",
        "epochs=4",
        "growth=[1.0]",
        "learning_rate=0.00025",
        "log.validate_epochs=0",
        "sources=\"levelled\"",
        "weights=\"LOCAL-WEIGHTS\"",
    ];
    assert_eq!(settings, expected);
}

/// How far a copy's probabilities may be from those of the photograph itself.
fn tolerance(name: &str) -> f64 {
    match name {
        "IM000001" | "jpeg-named.png" | "two-frames.dcm" => 0.1,
        _ if name.to_lowercase().ends_with(".jpg") || name.starts_with("ybr") => 0.1,
        _ => 0.05,
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_input_has_its_expected_result() {
    let rows = predict(&[shared("inputs")], 1);
    let of =
        |name: &str| Vec::from_iter(rows.iter().filter(|row| Path::new(&row.path).ends_with(name)));
    let reference = of("reference.png")[0];
    for line in std::fs::read_to_string(shared("inputs/expected.tsv")).unwrap().lines().skip(1) {
        let cells: Vec<&str> = line.split('\t').collect();
        let (found, expected) = (of(cells[0]), cells[1]);
        assert_eq!(found.len(), if expected == "same-twice" { 2 } else { 1 }, "{line}");
        for row in found {
            let holds = match expected {
                "same" | "same-twice" => {
                    gaps(row, reference).into_iter().all(|gap| gap < tolerance(cells[0]))
                }
                "error" => row.status == Status::Error && row.reason.is_some(),
                "ungradable" => row.status == Status::Ungradable && row.reason.is_some(),
                _ => row.refer == Some(true) && row.prediction.as_deref() != Some("normal"),
            };
            assert!(holds, "{line}: {row:?}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn camera_originals_get_the_answers_of_their_small_copies() {
    let mut originals = predict(&[shared("data/camera")], 0);
    originals.retain(|row| row.status == Status::Ok);
    assert!(originals.len() >= 20);
    let copy = |row: &Row| match Path::new(&row.path).file_name().unwrap().to_str().unwrap() {
        name if name.starts_with("IDRiD") => {
            shared(&format!("data/idrid/1. Original Images/a. Training Set/{name}"))
        }
        name => shared(&format!("data/odir/preprocessed_images/{name}")),
    };
    let copies = predict(&Vec::from_iter(originals.iter().map(copy)), 0);
    let gaps: Vec<f64> =
        originals.iter().zip(&copies).flat_map(|(one, other)| gaps(one, other)).collect();
    let mean = gaps.iter().sum::<f64>() / gaps.len() as f64;
    println!("probabilities differ by {mean:.4} on average");
    assert!(mean < 0.03, "{mean}");
}
