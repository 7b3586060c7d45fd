use fundus_image::{Crop, Preparation};
use fundus_nn::{Architecture, Normalisation, Storage};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::classes::{Class, NormalRule, Task};
use crate::results::{Row, Urgency};

const SCREENING: &str = "dr dr_referable dr_severe glaucoma cataract other";

fn classes(task: Task, names: &str) -> Classes {
    let class = |name: &str| {
        let labels = match name {
            "dr_referable" => "dr/moderate dr/severe dr/proliferative",
            "dr_severe" => "dr/severe dr/proliferative",
            label => label,
        };
        Class {
            name: name.into(),
            labels: labels.split(' ').map(|it| it.parse().unwrap()).collect(),
        }
    };
    Classes::new(task, names.split(' ').map(class).collect(), NormalRule::Stated).unwrap()
}

/// A model with one member that has no weights, and no data.
pub(crate) fn draft(task: Task, names: &str) -> Draft {
    let classes = classes(task, names);
    let network = Network {
        architecture: Architecture::ResNet18,
        outputs: classes.len(),
        normalisation: Normalisation::IMAGENET,
    };
    Draft {
        classes,
        preparation: Preparation { size: 64, crop: Crop::Field },
        views: Views::Plain,
        members: vec![Member { network, size: 64, weights: Weights::default() }],
        storage: Storage::F32,
        normal_referred: NORMAL_REFERRED,
        recipe: serde_json::json!({ "epochs": 3 }),
        command: Some("fundus train DATA --out run".into()),
        sources: Vec::new(),
        seen: Vec::new(),
        validation: Vec::new(),
        validation_in_f32: Vec::new(),
        test: Vec::new(),
    }
}

fn judge(draft: Draft) -> Judge {
    Model::fit(draft).unwrap().judge(&Adjustment::default()).unwrap()
}

/// What an untuned judge makes of these probabilities.
fn decide(judge: &Judge, probabilities: &[f32]) -> Row {
    judge.decide(&[probabilities.iter().map(|p| (p / (1.0 - p)).ln()).collect()], 0)
}

/// Cases whose logit for a class is normal noise, `separation` higher where it is present. The
/// logits are three times too large and too high, as an overfitted network's are.
fn cases(
    count: usize,
    seed: u64,
    separation: &[f32],
    targets: impl Fn(f32) -> Vec<bool>,
) -> Vec<Case> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let case = |patient| {
        let targets = targets(random.random());
        let logit = |(&present, apart): (&bool, &f32)| {
            let noise = (0..12).map(|_| random.random::<f32>()).sum::<f32>() - 6.0;
            3.0 * (noise + if present { *apart } else { 0.0 }) - 2.0
        };
        Case {
            logits: vec![targets.iter().zip(separation).map(logit).collect()],
            normal: !targets.contains(&true),
            targets: targets.into_iter().map(f32::from).collect(),
            source: "clinic".into(),
            patient,
        }
    };
    (0..count).map(case).collect()
}

fn screening_cases(count: usize, seed: u64) -> Vec<Case> {
    cases(count, seed, &[1.6, 2.1, 2.5, 2.6, 4.0, 1.2], |draw| {
        [0.0..0.27, 0.0..0.18, 0.0..0.04, 0.27..0.32, 0.32..0.37, 0.37..0.5]
            .map(|range| range.contains(&draw))
            .into()
    })
}

fn screening_model(count: usize) -> Model {
    let (validation, test) = (screening_cases(count, 1), screening_cases(40, 2));
    Model::fit(Draft { validation, test, ..draft(Task::Independent, SCREENING) }).unwrap()
}

fn share(
    judge: &Judge,
    cases: &[Case],
    among: impl Fn(&Case) -> bool,
    holds: impl Fn(&Row) -> bool,
) -> f64 {
    let chosen: Vec<&Case> = cases.iter().filter(|case| among(case)).collect();
    let count = chosen.iter().filter(|case| holds(&judge.decide(&case.logits, 0))).count();
    count as f64 / chosen.len() as f64
}

fn refers(row: &Row) -> bool {
    row.refer == Some(true)
}

#[test]
fn the_operating_point_holds_on_new_eyes_and_can_be_moved() {
    let (model, new) = (screening_model(2000), screening_cases(4000, 3));
    let at =
        |normal_referred| model.judge(&Adjustment { normal_referred, ..Adjustment::default() });
    let mut caught_before = 0.0;
    for (asked, expected) in [(Some(0.08), 0.08), (None, NORMAL_REFERRED), (Some(0.3), 0.3)] {
        let judge = at(asked).unwrap();
        let referred = share(&judge, &new, |case| case.normal, refers);
        assert!((referred - expected).abs() < 0.03, "{referred} for {expected}");
        let caught = share(&judge, &new, |case| case.has(1) == Some(true), refers);
        assert!(caught > caught_before);
        caught_before = caught;
    }
    for class in [1, 3, 4] {
        let caught = share(&at(None).unwrap(), &new, |case| case.has(class) == Some(true), refers);
        assert!(caught > if class == 1 { 0.84 } else { 0.67 }, "class {class}: {caught}");
    }
}

#[test]
fn probabilities_are_calibrated_and_nested_classes_never_contradict() {
    let judge = screening_model(1000).judge(&Adjustment::default()).unwrap();
    let new = screening_cases(2000, 3);
    let rows: Vec<Row> = new.iter().map(|case| judge.decide(&case.logits, 0)).collect();
    let mean = rows.iter().map(|row| row.probabilities[5].1).sum::<f64>() / rows.len() as f64;
    assert!((mean - 0.13).abs() < 0.03, "{mean}");
    for row in &rows {
        let found = |class: usize| row.diseases().contains(&row.probabilities[class].0);
        for (outer, inner) in [(0, 1), (1, 2)] {
            assert!(row.probabilities[outer].1 >= row.probabilities[inner].1);
            assert!(found(outer) || !found(inner));
        }
        assert!(row.probabilities.iter().enumerate().all(|(class, it)| it.1 < 0.5 || found(class)));
    }
}

#[test]
fn findings_give_the_prediction_the_grade_and_the_urgency() {
    let judge = judge(draft(Task::Independent, SCREENING));
    let cases = [
        ([0.1, 0.05, 0.01, 0.2, 0.01, 0.1], "normal", 0.64, "none", Urgency::None),
        ([0.8, 0.05, 0.01, 0.01, 0.01, 0.6], "dr", 0.8, "mild", Urgency::None),
        ([0.2, 0.7, 0.01, 0.01, 0.9, 0.01], "dr_referable", 0.7, "moderate", Urgency::Soon),
        ([0.9, 0.9, 0.4, 0.99, 0.01, 0.01], "dr_severe", 0.4, "severe", Urgency::Urgent),
        ([0.01, 0.01, 0.01, 0.35, 0.01, 0.9], "glaucoma", 0.35, "none", Urgency::Routine),
        ([0.01, 0.01, 0.01, 0.35, 0.9, 0.01], "cataract", 0.9, "none", Urgency::Routine),
    ];
    for (probabilities, prediction, confidence, grade, urgency) in cases {
        let row = decide(&judge, &probabilities);
        assert_eq!(row.prediction.as_deref(), Some(prediction));
        assert!((row.confidence.unwrap() - confidence).abs() < 0.005, "{row:?}");
        assert_eq!(row.confident, Some(confidence > 0.5));
        assert_eq!((row.dr_grade.as_deref(), row.urgency), (Some(grade), Some(urgency)));
        assert_eq!(refers(&row), urgency != Urgency::None);
    }
}

#[test]
fn what_is_not_known_to_be_safe_to_leave_refers() {
    for (task, names, expected) in [
        (Task::Independent, SCREENING, "dr_referable glaucoma cataract"),
        (Task::Independent, "dr hypertension other", "dr"),
        (Task::Independent, "dr dr_severe", "dr dr_severe"),
        (Task::Independent, "hypertension other", "hypertension other"),
        (Task::Exclusive, "normal melanoma dr/mild", "melanoma dr/mild"),
    ] {
        assert_eq!(judge(draft(task, names)).operating_point().refer_on.join(" "), expected);
    }
}

#[test]
fn referring_on_a_class_refers_those_inside_it_and_no_other() {
    let model = Model::fit(draft(Task::Independent, SCREENING)).unwrap();
    let on = |name: &str| Adjustment { refer_on: Some(vec![name.into()]), ..Adjustment::default() };
    let judge = model.judge(&on("DR")).unwrap();
    assert!(refers(&decide(&judge, &[0.8, 0.01, 0.01, 0.01, 0.01, 0.01])));
    assert!(!refers(&decide(&judge, &[0.01, 0.01, 0.01, 0.9, 0.01, 0.01])));
    assert_eq!(decide(&judge, &[0.1, 0.1, 0.9, 0.1, 0.1, 0.1]).urgency, Some(Urgency::Urgent));
    for (adjustment, expected) in [
        (on("glaucomma"), "this model's findings are dr, dr_referable"),
        (Adjustment { normal_referred: Some(0.1), ..Adjustment::default() }, "on 0 normal eyes"),
        (Adjustment { coverage: Some(0.9), ..Adjustment::default() }, "exclusive task"),
    ] {
        let message = model.judge(&adjustment).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn another_list_of_referrals_keeps_the_grades_and_warns_of_raised_thresholds() {
    let (model, new) = (screening_model(1000), screening_cases(2000, 3));
    let on = |names: &str| Adjustment {
        refer_on: Some(names.split(' ').map(String::from).collect()),
        ..Adjustment::default()
    };
    for names in ["dr", "dr dr_referable", "glaucoma"] {
        let judge = model.judge(&on(names)).unwrap();
        for class in ["dr_referable", "dr_severe", "cataract", "other"] {
            let [kept, stored] =
                [judge.operating_point(), model.operating_point()].map(|it| it.thresholds[class]);
            assert_eq!(kept, stored, "{class} under {names}");
        }
        let referred = share(&judge, &new, |case| case.normal, refers);
        // No threshold goes above one half, whatever the share.
        let is_capped = names != "glaucoma" && judge.operating_point().thresholds["dr"] == 0.5;
        assert!(referred < NORMAL_REFERRED + 0.04 || is_capped, "{referred} under {names}");
    }
    let warning = |names| model.raised_thresholds(&on(names)).unwrap();
    assert!(warning("dr_referable glaucoma cataract other").unwrap().contains("dr_referable from"));
    assert_eq!((warning("cataract glaucoma dr_referable"), warning("glaucoma")), (None, None));
}

#[test]
fn a_class_without_validation_cases_can_still_be_found() {
    let validation = cases(200, 1, &[3.0, 3.0], |draw| vec![draw < 0.3, false]);
    let judge = judge(Draft { validation, ..draft(Task::Independent, "dr melanoma") });
    assert_eq!(judge.decide(&[vec![-9.0, 2.0]], 0).diseases(), ["melanoma"]);
    assert!(!refers(&judge.decide(&[vec![-9.0, -9.0]], 0)));
}

#[test]
fn a_model_that_makes_no_mistakes_does_not_spend_its_share_of_normal_eyes() {
    let apart = |seed| cases(400, seed, &[12.0], |draw| vec![draw < 0.3]);
    let judge = judge(Draft { validation: apart(1), ..draft(Task::Independent, "dr") });
    assert_eq!(share(&judge, &apart(2), |case| case.normal, refers), 0.0);
    assert_eq!(share(&judge, &apart(2), |case| !case.normal, refers), 1.0);
}

#[test]
fn the_vote_wins_even_against_the_mean() {
    let judge = judge(draft(Task::Exclusive, "normal dr glaucoma"));
    let row = judge.decide(&[vec![0.0, 1.0, 0.0], vec![0.0, 1.0, 0.0], vec![0.0, -2.0, 6.0]], 0);
    assert_eq!((row.prediction.as_deref(), row.majority), (Some("dr"), Some(true)));
    // The mean logits are 0, 0 and 2.
    assert!((row.confidence.unwrap() - 1.0 / (2.0 + 2.0_f64.exp())).abs() < 1e-6);
    assert_eq!((row.confident, row.refer, row.findings), (Some(false), Some(true), None));
    assert!(!refers(&judge.decide(&[vec![1.0, 0.0, 0.0]], 0)));
}

#[test]
fn a_tie_is_broken_evenly_by_the_seed_and_never_clears_a_patient() {
    let judge = judge(draft(Task::Exclusive, "normal dr glaucoma"));
    let tie = [vec![5.0, 0.0, 0.0], vec![0.0, 1.0, 0.0]];
    let rows: Vec<Row> = (0..400).map(|seed| judge.decide(&tie, seed)).collect();
    let won = |class| rows.iter().filter(|row| row.prediction.as_deref() == Some(class)).count();
    assert!((160..240).contains(&won("dr")) && won("dr") + won("normal") == 400);
    assert!(rows.iter().all(|row| refers(row) && row.majority == Some(false)));
    assert_eq!(judge.decide(&tie, 7), rows[7]);
}

#[test]
fn the_possible_classes_hold_the_truth_at_the_stated_rate_for_rare_classes_too() {
    let one_of_three = |count, seed| {
        cases(count, seed, &[1.5; 3], |draw| {
            vec![draw >= 0.3, (0.1..0.3).contains(&draw), draw < 0.1]
        })
    };
    let (validation, test) = (one_of_three(3000, 1), one_of_three(20, 3));
    let model =
        Model::fit(Draft { validation, test, ..draft(Task::Exclusive, "normal dr amd") }).unwrap();
    let new = one_of_three(3000, 2);
    for (coverage, expected) in [(None, COVERAGE), (Some(0.97), 0.97)] {
        let judge = model.judge(&Adjustment { coverage, ..Adjustment::default() }).unwrap();
        for (class, name) in model.classes().names().iter().enumerate() {
            let holds = |row: &Row| row.possible.as_ref().unwrap().contains(name);
            let rate = share(&judge, &new, |case| case.has(class) == Some(true), holds);
            assert!(
                (expected - 0.05..expected + 0.06).contains(&rate) && rate < 1.0,
                "{name}: {rate}"
            );
        }
    }
}

#[test]
fn a_saved_model_opens_the_same_from_its_folder_or_its_run() {
    let run = tempfile::tempdir().unwrap();
    let seen = vec![Fingerprint::from_bytes([7; Fingerprint::BYTES])];
    let validation = screening_cases(100, 1);
    let model = Draft { seen: seen.clone(), validation, ..draft(Task::Independent, SCREENING) };
    let model = Model::fit(model).unwrap();
    model.save(&run.path().join("model")).unwrap();
    let moved = Adjustment { normal_referred: Some(0.3), ..Adjustment::default() };
    for folder in [run.path().to_owned(), run.path().join("model")] {
        let opened = Model::open(&folder).unwrap();
        assert_eq!(
            (opened.id(), opened.digest(), opened.seen()),
            (model.id(), model.digest(), seen.clone())
        );
        assert_eq!(opened.adjusted(&moved).unwrap(), model.adjusted(&moved).unwrap());
    }
}

#[test]
fn a_description_from_the_first_release_opens_whole_and_in_f32() {
    let stored = include_bytes!("released/0.1.0.json");
    let opened = Description::parse(stored, "0.1.0.json".as_ref()).unwrap();
    assert_eq!(opened.id(), "m8e6c1f90f80");
    let mut expected: serde_json::Value = serde_json::from_slice(stored).unwrap();
    expected["arithmetic"] = "f32".into();
    assert_eq!(opened.to_json().parse::<serde_json::Value>().unwrap(), expected);
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, model) =
        (scratch.path().join("m"), Model::fit(draft(Task::Independent, "dr")).unwrap());
    let refusal = || Model::open(&folder).err().unwrap().to_string();
    assert!(refusal().contains("there is no model"));
    model.save(scratch.path()).unwrap();
    let outside = scratch.path().join("member-1.safetensors");
    let absolute = serde_json::to_string(&outside).unwrap();
    for (from, to, expected) in [
        ("\"format\": 1", "\"format\": 2, \"members\": 0", "newer release (format 2"),
        ("\"preparation_version\": ", "\"preparation_version\": 9", "newer release (preparation 9"),
        ("\"member-1", "\"../member-1", "not a file in the model's folder"),
        ("\"member-1.safetensors\"", &absolute, "not a file in the model's folder"),
        ("\"blake3\": \"", "\"blake3\": \"0", "its digest"),
        ("\"size\": 64", "\"size\": 64000", "64000 px"),
        ("\"dr\": 0.3", "\"dr\": 3", "thresholds"),
        ("\"slope\": 1.0", "\"slope\": -1.0", "calibration"),
        ("\"views\"", "views", "is damaged"),
    ] {
        model.save(&folder).unwrap();
        let json = model.description.to_json();
        assert!(json.contains(from), "{json}");
        std::fs::write(folder.join("model.json"), json.replace(from, to)).unwrap();
        assert!(refusal().contains(expected), "{}", refusal());
    }
    #[cfg(unix)]
    {
        model.save(&folder).unwrap();
        std::fs::remove_file(folder.join("member-1.safetensors")).unwrap();
        std::os::unix::fs::symlink(outside, folder.join("member-1.safetensors")).unwrap();
        assert!(refusal().contains("not a file in the model's folder"));
    }
}

#[test]
fn the_card_gives_credit_results_and_weaknesses() {
    let credit = Some("Ann | Bob; CC BY".to_owned());
    let sources = vec![Source { name: "<clinic>".into(), credit, training: 900, validation: 300 }];
    let mut test = screening_cases(200, 2);
    test[..50].iter_mut().for_each(|case| case.source = "abroad".into());
    let validation = screening_cases(300, 1);
    let model =
        Model::fit(Draft { sources, validation, test, ..draft(Task::Independent, SCREENING) });
    let card = model.unwrap().card.unwrap();
    for expected in [
        r"| &lt;clinic> | 900 | 300 | Ann \| Bob; CC BY |",
        "On 200 test photographs",
        "### All sources\n\n| Class |",
        "### abroad",
        "Normal eyes referred: ",
        "- other: its AUROC is only 0.",
        "    fundus train DATA --out run",
    ] {
        assert!(card.contains(expected), "{expected}\n{card}");
    }
    assert_eq!(card.matches("not a medical device").count(), 1);
}

#[test]
fn bf16_is_allowed_only_where_it_was_shown_to_cost_nothing() {
    let exact = screening_cases(300, 1);
    let changed = |change: &dyn Fn(&mut Case)| {
        let mut cases = exact.clone();
        cases.iter_mut().for_each(change);
        cases
    };
    let fit = |validation, validation_in_f32| {
        let draft = Draft { validation, validation_in_f32, ..draft(Task::Independent, SCREENING) };
        Model::fit(draft).unwrap().arithmetic()
    };
    assert_eq!(fit(changed(&|case| case.logits[0][1] += 1e-4), exact.clone()), Arithmetic::Bf16);
    assert_eq!(fit(exact.clone(), Vec::new()), Arithmetic::F32);
    // The order of the eyes stays, but many cross the threshold.
    assert_eq!(fit(changed(&|case| case.logits[0][1] += 2.0), exact.clone()), Arithmetic::F32);
    // `other` refers nobody, but it is told worse.
    let blurred = changed(&|case| case.logits[0][5] += (case.patient % 7) as f32);
    assert_eq!(fit(blurred, exact.clone()), Arithmetic::F32);
}
