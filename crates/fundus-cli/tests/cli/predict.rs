//! `fundus predict`.

use std::path::Path;
use std::process::Stdio;

use fundus::classes::{Classes, NormalRule, Task};
use fundus::model::{Draft, Member, Model, NORMAL_REFERRED, Views};
use fundus::nn::{Architecture, Network, Normalisation, Storage};
use fundus::photograph::drawn::{self, Drawing};
use fundus::photograph::{Crop, Eye, Preparation};
use fundus::results::{self, Row, Status};

use crate::support::Scratch;

/// A scratch folder with `model`, which finds `dr` and nothing else in every photograph, with a
/// probability that depends on the photograph.
pub fn with_model() -> Scratch {
    let classes = ["dr", "glaucoma"].map(|name| name.parse().unwrap());
    let (architecture, normalisation) = (Architecture::ResNet18, Normalisation::IMAGENET);
    let network = Network { architecture, outputs: 2, normalisation };
    let mut weights = network.random_weights(1);
    weights.get_mut("fc.weight").unwrap().values.iter_mut().for_each(|value| *value *= 0.05);
    weights.get_mut("fc.bias").unwrap().values = vec![3.0, -5.0];
    let draft = Draft {
        classes: Classes::new(Task::Independent, classes.into(), NormalRule::Stated).unwrap(),
        preparation: Preparation { size: 32, crop: Crop::Field },
        views: Views::Plain,
        members: vec![Member { network, size: 32, weights }],
        storage: Storage::Int8,
        normal_referred: NORMAL_REFERRED,
        recipe: serde_json::Value::Null,
        command: None,
        sources: Vec::new(),
        seen: Vec::new(),
        validation: Vec::new(),
        validation_in_f32: Vec::new(),
        test: Vec::new(),
    };
    let scratch = Scratch::new();
    Model::fit(draft).unwrap().save(&scratch.path("model")).unwrap();
    scratch
}

fn with_photographs(names: &[&str]) -> Scratch {
    let scratch = with_model();
    for (name, seed) in names.iter().zip(0..) {
        scratch.write(name, Drawing::new(seed).png());
    }
    scratch
}

#[track_caller]
fn predict(scratch: &Scratch, arguments: &str, code: i32) -> crate::support::Ran {
    let line = format!("predict --model model {arguments}");
    scratch.run(&line.split(' ').collect::<Vec<_>>(), code)
}

fn rows(scratch: &Scratch, name: &str) -> Vec<Row> {
    results::read(&scratch.path(name)).unwrap()
}

fn names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn every_file_gets_its_row_in_order_whatever_is_wrong_with_the_others() {
    let scratch = with_photographs(&["z.png", "eyes/a.png", "eyes/d.png"]);
    scratch.write("eyes/b.jpg", "");
    scratch.write("eyes/c.png", drawn::png(&drawn::blank()));
    scratch.write("eyes/notes.docx", "passed over");
    predict(&scratch, "z.png gone.png eyes -o r.csv", 1);
    let all = rows(&scratch, "r.csv");
    let (ok, error) = (Status::Ok, Status::Error);
    assert_eq!(
        all.iter().map(|row| (row.path.as_str(), row.status)).collect::<Vec<_>>(),
        [
            ("z.png", ok),
            ("gone.png", error),
            ("eyes/a.png", ok),
            ("eyes/b.jpg", error),
            ("eyes/c.png", Status::Ungradable),
            ("eyes/d.png", ok)
        ]
    );
    assert!(
        all.iter().all(|row| row.refer == Some(true) && row.reason.is_none() == (row.status == ok))
    );
    assert_ne!(all[0].probabilities, all[2].probabilities);

    predict(&scratch, "eyes/d.png --threads 1 -o alone.jsonl", 0);
    assert_eq!(rows(&scratch, "alone.jsonl"), all[5..]);
    let table = predict(&scratch, "z.png", 0).stdout;
    assert!(table.contains("REFER SOON       diabetic retinopathy (9"), "{table}");
    assert!(table.contains("Looked for: diabetic retinopathy, glaucoma."), "{table}");
    let table = predict(&scratch, "z.png --refer-on glaucoma", 0).stdout;
    assert!(table.contains("no referral") && table.contains("that refer: glaucoma."), "{table}");
    predict(&scratch, "z.png eyes/b.jpg --shard 2/2 -o shared.csv", 1);
    assert!(
        predict(&scratch, "eyes/b.jpg --format json", 2).stdout.contains(r#""status":"error""#)
    );
}

#[test]
fn a_job_that_cannot_be_done_says_why_and_destroys_nothing() {
    let scratch = with_photographs(&["a.png", "b.png"]);
    scratch.write("list.csv", "path\na.png\n");
    scratch.write("earlier.csv", "earlier results");
    scratch.write("labels.csv", "Bild;Befund\r\na.png;dr\r\n");
    scratch.write("empty/.keep", "");
    for (arguments, expected) in [
        ("typo -o earlier.csv", "typo does not exist"),
        ("empty -o earlier.csv", "no photograph in empty"),
        ("a.png -o earlier.csv --refer-on amd", "findings are dr, glaucoma"),
        ("a.png --normal-referred 10%", "0 normal eyes"),
        ("list.csv -o ./list.csv", "one of the inputs"),
        ("list.csv --report a.png", "one of the inputs"),
        ("--format csv -o a.png b.png", "not a text file"),
        ("a.png -o labels.csv", "did not write"),
        ("a.png --report labels.csv", "did not write"),
        ("a.png -o list.csv", "did not write"),
        ("a.png -o model/model.json", "part of the model"),
        ("a.png -o earlier.csv --report earlier.csv", "the file for the results"),
        ("a.png -o r.xlsx", "end it in .csv"),
        ("a.png --shard 1/2 --by-patient", "only part of the job"),
    ] {
        let message = predict(&scratch, arguments, 2).stderr;
        assert!(message.contains(expected), "{arguments}: {message}");
    }
    assert_eq!(scratch.read("earlier.csv"), "earlier results");
    predict(&scratch, "list.csv", 0);
}

#[test]
fn results_replace_a_placeholder_and_earlier_results() {
    let scratch = with_photographs(&["a.png"]);
    scratch.write("r", "to be\nreplaced\n");
    for format in ["csv", "table", "table --by-patient", "json", "jsonl", "csv --by-patient", "csv"]
    {
        predict(&scratch, &format!("a.png a.png -o r --report r.html --format {format}"), 0);
    }
    assert!(scratch.read("r").starts_with("path,"));
}

#[test]
fn a_sheet_that_contradicts_a_files_tags_is_followed_and_remarked_on() {
    let scratch = with_model();
    scratch.write("IM1", drawn::dicom(&[Drawing::new(8).pixels()], "P1", Eye::Right));
    scratch.write("list.csv", "path,patient,eye\nIM1,p1,OD\nIM1,P1,OS\nIM1,P9,\n");
    predict(&scratch, "list.csv -o r.csv", 0);
    let all = rows(&scratch, "r.csv");
    assert_eq!(
        all.iter().map(|row| (row.eye.unwrap(), row.reason.as_deref())).collect::<Vec<_>>(),
        [
            (Eye::Right, None),
            (Eye::Left, Some("the sheet says left eye, but the file is tagged right")),
            (Eye::Right, Some("the file is tagged with another patient ID than the sheet's")),
        ]
    );
}

#[test]
fn heat_maps_of_equal_names_do_not_collide_and_are_not_taken_for_photographs() {
    let scratch = with_photographs(&["eyes/ann/scan.png", "eyes/bob/scan.png"]);
    for _ in 0..2 {
        predict(&scratch, "eyes --heatmaps eyes/maps -o r.csv", 0);
        assert_eq!(rows(&scratch, "r.csv").len(), 2);
        let maps = names(&scratch.path("eyes/maps"));
        assert!(
            maps.len() == 2 && maps.iter().all(|name| name.starts_with("scan.dr.")),
            "{maps:?}"
        );
        assert_eq!(image::open(scratch.path("eyes/maps").join(&maps[0])).unwrap().width(), 128);
    }
    // A photograph that has lost its finding loses its map, and the other keeps its own.
    scratch.write("eyes/ann/scan.png", drawn::png(&drawn::blank()));
    predict(&scratch, "eyes/ann/scan.png --heatmaps eyes/maps", 0);
    assert_eq!(names(&scratch.path("eyes/maps")).len(), 1);
}

#[test]
fn the_report_puts_the_most_urgent_first_and_keeps_names_as_text() {
    let scratch = with_photographs(&["a.png"]);
    scratch.write("list.csv", "path,patient\ngone.png,first\na.png,<script>\n");
    for grouping in ["", " --by-patient"] {
        predict(&scratch, &format!("list.csv --report r.html{grouping}"), 1);
        let page = scratch.read("r.html");
        assert!(page.find("&lt;script&gt;").unwrap() < page.find("gone.png").unwrap());
        assert!(!page.contains("<script>") && page.contains("Looked for: diabetic"));
        assert_eq!(page.matches("<img ").count(), 2);
        assert_eq!(page.matches("not a medical device").count(), 1);
    }
}

#[test]
fn patients_are_joined_by_tags_a_sheet_or_names() {
    let scratch = with_photographs(&["eyes/7_left.png", "eyes/7_right.png", "x.png", "y.png"]);
    let frames = [Drawing::new(8).pixels(), Drawing::new(9).pixels()];
    scratch.write("eyes/IM1", drawn::dicom(&frames, "P1", Eye::Right));
    scratch.write("list.csv", "path,patient,eye\nx.png,=9,OS\ny.png,=9,OD\n");
    let table = predict(&scratch, "eyes/IM1", 0).stdout;
    assert!(
        table.contains("IM1 (frame 2)") && table.contains("[patient P1, right eye]"),
        "{table}"
    );
    let lines = predict(&scratch, "eyes list.csv --by-patient --format json", 0).stdout;
    let patients: Vec<serde_json::Value> = serde_json::from_str(&lines).unwrap();
    let facts = |it: &serde_json::Value| {
        format!("{} {} {}", it["patient"], it["photographs"], it["missing_eye"])
    };
    assert_eq!(
        patients.iter().map(facts).collect::<Vec<_>>(),
        [r#""7" 2 []"#, r#""P1" 2 ["left"]"#, r#""=9" 2 []"#]
    );
}

#[test]
fn shards_and_the_command_that_finishes_them_give_the_unsharded_results() {
    let scratch = with_photographs(&["e/0.png", "e/1.png", "e/2.png", "e/3.png", "e/4.png"]);
    let share = predict(&scratch, "e --shard 2/3 --format csv", 0).stdout;
    assert_eq!(
        share.lines().skip(1).map(|line| &line[..7]).collect::<Vec<_>>(),
        ["e/1.png", "e/4.png"]
    );

    predict(&scratch, "e -o r.csv --shard 1/3", 0);
    predict(&scratch, "e -o r.csv --shard 2/3", 0);
    assert!(!scratch.path("r.csv").exists());
    // The first shard is killed in its last line and started again. The third never runs.
    let journal = "r.csv.shards/1-of-3.journal";
    let whole = scratch.read(journal);
    scratch.write(journal, &whole[..whole.len() - 9]);
    predict(&scratch, "e -o r.csv --shard 1/3", 0);
    assert_eq!(scratch.read(journal).matches("e/0.png").count(), 1);
    // A mark shows that a shard's rows are used, and a photograph replaced since is seen afresh.
    scratch.write(journal, scratch.read(journal).replace("e/3.png", "marked"));
    scratch.write("e/1.png", Drawing::new(77).png());
    predict(&scratch, "e -o r.csv", 0);
    predict(&scratch, "e -o unsharded.csv", 0);
    assert_eq!(scratch.read("r.csv"), scratch.read("unsharded.csv").replace("e/3.png", "marked"));
    assert!(!scratch.path("r.csv.shards").exists());

    predict(&scratch, "e -o r.csv --shard 1/1 --refer-on glaucoma", 0);
    predict(&scratch, "e -o r.csv", 0);
    assert_eq!(scratch.read("r.csv"), scratch.read("unsharded.csv"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let scratch = with_photographs(&["a.png"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = scratch.command(&["predict", "a.png", "--model", "model"]);
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
