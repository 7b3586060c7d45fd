//! `fundus export`. `scripts/check_export.py` runs what it writes in ONNX Runtime and timm.

use fundus::model::Model;
use fundus::nn::Weights;
use fundus::photograph::drawn::{self, Drawing};

use crate::predict::with_model;

#[test]
fn the_onnx_file_names_its_ends_and_classes_and_members_are_plain_floats() {
    let scratch = with_model();
    scratch.run(&["export", "--model", "model", "-o", "m.onnx", "--members", "timm"], 0);
    let onnx = std::fs::read(scratch.path("m.onnx")).unwrap();
    let outline = String::from_utf8_lossy(&onnx[onnx.len() - 1000..]);
    for expected in
        ["image", "probabilities", r#"["dr","glaucoma"]"#, r#"{"size":32,"crop":"field"}"#]
    {
        assert!(outline.contains(expected), "{expected}: {outline}");
    }
    let member = std::fs::read(scratch.path("timm/member-1.resnet18.safetensors")).unwrap();
    let stored = &Model::open(&scratch.path("model")).unwrap().members().unwrap()[0].weights;
    assert!(Weights::from_safetensors(&member).unwrap() == *stored);
    assert!(member.len() > 4 * stored.iter().map(|(_, tensor)| tensor.values.len()).sum::<usize>());
}

#[test]
fn prepared_photographs_are_what_the_networks_see() {
    let scratch = with_model();
    scratch.write("eyes/a.png", Drawing::new(1).png());
    scratch.write("eyes/b.png", drawn::png(&drawn::blank()));
    scratch.run(&["export", "--model", "model", "--prepare", "eyes", "--into", "squares"], 0);
    let index = scratch.read("squares/prepared.jsonl");
    let lines: Vec<serde_json::Value> =
        index.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!((&lines[1]["status"], &lines[1]["file"]), (&"ungradable".into(), &().into()));

    let saved = image::open(scratch.path("squares").join(lines[0]["file"].as_str().unwrap()));
    let model = Model::open(&scratch.path("model")).unwrap();
    let expected = fundus::photograph::prepare(&Drawing::new(1).photograph(), model.preparation());
    assert_eq!(saved.unwrap().into_rgb8().into_raw(), expected.unwrap().into_pixels());
    let logit = lines[0]["logits"][0][0].as_f64().unwrap();
    assert!((lines[0]["p_dr"].as_f64().unwrap() - 1.0 / (1.0 + (-logit).exp())).abs() < 1e-5);
}

#[test]
fn an_export_replaces_neither_the_model_nor_a_photograph() {
    let scratch = with_model();
    scratch.write("a.png", Drawing::new(1).png());
    for (output, expected) in
        [("model/member-1.safetensors", "part of the model"), ("a.png", "not an .onnx")]
    {
        let message = scratch.run(&["export", "--model", "model", "-o", output], 2).stderr;
        assert!(message.contains(expected), "{message}");
    }
}
