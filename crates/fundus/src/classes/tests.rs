use super::Presence::{Absent, Present, Unknown};
use super::*;

const SEVEN: &str = "dr glaucoma cataract amd hypertension myopia other";

fn labels(text: &str) -> Vec<Label> {
    text.split_whitespace().map(|label| label.parse().unwrap()).collect()
}

fn reference(found: &str, assessed: &str) -> Reference {
    match assessed {
        "" => Reference::complete(labels(found)),
        _ => Reference::new(labels(found), labels(assessed)),
    }
    .unwrap()
}

fn classes(task: Task, names: &str, normal: NormalRule) -> Result<Classes, Error> {
    Classes::new(task, labels(names).into_iter().map(Class::from).collect(), normal)
}

#[test]
fn what_was_not_assessed_or_not_graded_is_unknown() {
    let referable = "dr/moderate dr/severe dr/proliferative";
    let cases = [
        ("dr/mild", "", "dr", Present),
        ("dr/mild", "", referable, Absent),
        ("dr dr/mild", "", referable, Absent),
        ("dr/severe", "dr", referable, Present),
        ("dr", "", "dr", Present),
        ("dr", "", referable, Unknown),
        ("drusen", "", "dr", Absent),
        ("", "dr", referable, Absent),
        ("", "dr", "dr/severe dme", Unknown),
        ("", "dr", "glaucoma", Unknown),
        ("", "dr", "normal", Unknown),
        ("", "dr/severe", "dr", Unknown),
        ("normal", SEVEN, "dme", Unknown),
        ("normal", "", "dme", Absent),
        ("glaucoma", "glaucoma", "normal", Absent),
        ("", "", "dr", Unknown),
    ];
    for (found, assessed, union, expected) in cases {
        let class = Class { name: "class".into(), labels: labels(union) };
        assert_eq!(class.presence(&reference(found, assessed)), expected, "{found}/{assessed}");
    }
}

#[test]
fn an_exclusive_task_fits_one_class_or_says_why_not() {
    let none = Err(Misfit::None);
    // Found, assessed, and the fit under each rule.
    let cases = [
        ("normal", SEVEN, Ok(0), Ok(0)),
        ("normal", "dr glaucoma", Ok(0), Ok(0)),
        ("", "dr", none, Ok(0)),
        ("normal", "dr", none, Ok(0)),
        ("", "dr cataract other", none, none),
        ("", "", none, none),
        ("cataract", "", none, none),
        ("dr/mild", "dr", Ok(1), Ok(1)),
        ("dr", "dr", none, none),
        ("glaucoma other", "", Ok(2), Ok(2)),
        ("dr/mild glaucoma", "", Err(Misfit::Several), Err(Misfit::Several)),
        ("dr glaucoma", "", Err(Misfit::Several), Err(Misfit::Several)),
    ];
    for (found, assessed, stated, no_finding) in cases {
        for (rule, expected) in [(NormalRule::Stated, stated), (NormalRule::NoFinding, no_finding)]
        {
            let classes = classes(Task::Exclusive, "normal dr/mild glaucoma", rule).unwrap();
            assert_eq!(classes.fit(&reference(found, assessed)), expected, "{found}/{assessed}");
        }
    }
}

#[test]
fn default_classes_are_the_top_level_labels() {
    let data =
        [reference("zoster amd/dry", ""), reference("normal", ""), reference("dr/mild", "dr")];
    let of = |task| Classes::of_data(task, NormalRule::Stated, &data).unwrap();
    assert_eq!(of(Task::Exclusive).names(), ["normal", "dr", "amd", "zoster"]);
    assert_eq!(of(Task::Independent).names(), ["dr", "amd", "zoster"]);
    assert_eq!(format!("{:?}", of(Task::Independent).targets(&data[2])), "Ok([1.0, NaN, NaN])");
    assert!(of(Task::Independent).check_trainable(&data).is_ok());
    let without_dr = of(Task::Independent).check_trainable(&data[..2]);
    std::assert_matches!(without_dr, Err(Error::NeverPresent(name)) if name == "dr");

    let only_dr = Classes::of_data(Task::Independent, NormalRule::Stated, &data[2..]).unwrap();
    std::assert_matches!(only_dr.check_trainable(&data[2..]), Err(Error::NeverAbsent(_)));
}

#[test]
fn senseless_classes_are_refused() {
    let cases = [
        (Task::Exclusive, "dr", "only one class"),
        (Task::Independent, "normal", "only one class"),
        (Task::Independent, "", "no class"),
        (Task::Independent, "dr DR", "twice"),
        (Task::Exclusive, "dr dr/mild", "overlap"),
    ];
    for (task, names, expected) in cases {
        let message = classes(task, names, NormalRule::Stated).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(Reference::complete(labels("normal dr")).is_err());
    assert!(["", "dr/", "dr,amd"].iter().all(|text| text.parse::<Label>().is_err()));
}

#[test]
fn classes_are_stored_as_a_recipe_writes_them() {
    let json = r#"{"task":"independent","classes":["dr",{"name":"dr_referable","labels":["dr/severe","dme"]}],"normal":"stated"}"#;
    let classes: Classes = serde_json::from_str(json).unwrap();
    assert_eq!(classes.position("DR referable"), Some(1));
    assert_eq!(serde_json::to_string(&classes).unwrap(), json);
    assert!(serde_json::from_str::<Classes>(&json.replace("independent", "exclusive")).is_err());
}

#[test]
fn only_a_contradiction_is_a_conflict() {
    let cases = [
        (("dr/mild", "dr"), ("dr/severe", "dr"), true),
        (("dr/mild", "dr"), ("", "dr"), true),
        (("normal", SEVEN), ("dme", "dme"), true),
        (("dr/mild", "dr"), ("dr", SEVEN), false),
        (("glaucoma", "glaucoma"), ("", "dr"), false),
        (("normal", SEVEN), ("", "dr"), false),
    ];
    for (one, other, expected) in cases {
        let conflict = reference(one.0, one.1).conflicts_with(&reference(other.0, other.1));
        assert_eq!(conflict, expected, "{one:?} {other:?}");
    }
}
