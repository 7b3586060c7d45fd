use fundus_image::Eye;

use super::*;
use crate::classes::Task;

fn strings(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn columns(task: Task) -> Columns {
    Columns { classes: strings("dr dr_referable glaucoma"), task }
}

fn answered(path: &str, findings: &str, probabilities: [f64; 3], urgency: Urgency) -> Row {
    let mut row = Row {
        path: path.into(),
        prediction: Some(findings.split_whitespace().next().unwrap_or("normal").into()),
        findings: Some(strings(findings)),
        dr_grade: Some(if findings.contains("dr_referable") { "moderate" } else { "none" }.into()),
        refer: Some(urgency != Urgency::None),
        urgency: Some(urgency),
        probabilities: columns(Task::Independent).classes.into_iter().zip(probabilities).collect(),
        ..Row::default()
    };
    row.confidence = row.probability(row.prediction.as_ref().unwrap()).or(Some(0.9));
    row
}

fn normal(path: &str) -> Row {
    answered(path, "", [0.05, 0.000_001, 0.02], Urgency::None)
}

fn sick(path: &str) -> Row {
    answered(path, "dr_referable dr glaucoma", [0.9, 0.7, 0.1], Urgency::Soon)
}

fn ungradable(path: &str) -> Row {
    Row {
        path: path.into(),
        status: Status::Ungradable,
        reason: Some("too dark".into()),
        refer: Some(true),
        urgency: Some(Urgency::Retake),
        ..Row::default()
    }
}

fn read_back(name: &str, bytes: &[u8]) -> Result<Vec<Row>, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    read(&folder.path().join(name))
}

#[test]
fn what_is_written_reads_back_in_every_format() {
    let tagged =
        Row { frame: Some(2), patient: Some("007".into()), eye: Some(Eye::Left), ..sick("=1+1") };
    let independent = vec![normal("a, \"b\".jpg"), tagged, ungradable("<script>\n.png")];
    let vote = |row| Row {
        findings: None,
        possible: Some(strings("dr glaucoma")),
        majority: Some(false),
        ..row
    };
    let exclusive = vec![vote(normal("a")), vote(sick("b")), ungradable("c")];
    for (task, rows) in [(Task::Independent, independent), (Task::Exclusive, exclusive)] {
        for name in ["r.csv", "r.jsonl", "r.JSON"] {
            let bytes = to_bytes(&rows, Format::of_path(name.as_ref()).unwrap(), &columns(task));
            assert_eq!(read_back(name, &bytes).unwrap(), rows, "{name} {task}");
        }
    }
}

#[test]
fn a_csv_has_the_fixed_columns_and_no_formula() {
    let csv = to_bytes(&[normal("=1+1")], Format::Csv, &columns(Task::Independent));
    assert_eq!(
        String::from_utf8(csv).unwrap().lines().collect::<Vec<_>>(),
        [
            "path,frame,patient,eye,status,reason,prediction,confidence,confident,findings,\
             dr_grade,refer,urgency,model,p_dr,p_dr_referable,p_glaucoma",
            "'=1+1,,,,ok,,normal,0.9,,,none,false,none,,0.05,0.000001,0.02"
        ]
    );
}

#[test]
fn another_tools_results_need_few_columns() {
    let expected =
        Row { path: "a.jpg".into(), probabilities: vec![("dr".into(), 0.5)], ..Row::default() };
    for (name, text) in [
        ("r.csv", "Image;P_DR;note\na.jpg;0,5;x\n"),
        ("r.csv", "Path,P Dr\na.jpg,50%\n"),
        ("r.jsonl", r#"{"path": "a.jpg", "p_dr": " 0.5", "note": {}}"#),
    ] {
        assert_eq!(read_back(name, text.as_bytes()).unwrap(), std::slice::from_ref(&expected));
    }
}

#[test]
fn a_blank_row_is_a_normal_eye_only_where_findings_are_all_there_is() {
    for (text, status) in [
        ("path,findings\na,dr\nb,\n", Status::Ok),
        ("path,findings,p_dr\na,dr,0.9\nb,,\n", Status::Error),
        ("path,prediction\na,dr\nb,\n", Status::Error),
    ] {
        assert_eq!(read_back("r.csv", text.as_bytes()).unwrap()[1].status, status, "{text}");
    }
}

#[test]
fn what_is_not_a_result_is_refused_with_its_place() {
    for (name, text, expected) in [
        ("r.csv", "path,p_dr\na,0.1\nb,7\n", "row 3: `p_dr` is 7"),
        ("r.csv", "path,p_dr,p_dr\na,0.1,0.2\n", "both named"),
        ("r.csv", "path,labels\na,dr\n", "holds no results"),
        ("r.csv", "path,status,prediction\na,fine,dr\n", "`status` cannot be \"fine\""),
        ("r.jsonl", "{\"path\":\"a\",\"p_dr\":1}\n{\"p_dr\":1}", "result 2: it has no `path`"),
        ("r.json", "[{", "not JSON"),
        ("r.csv", "path,prediction,missing_eye\na;b,dr,\n", "without --by-patient"),
        ("r.json", r#"[{"path":"a;b","p_dr":1,"missing_eye":[]}]"#, "without --by-patient"),
    ] {
        let message = read_back(name, text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_table_speaks_in_words_and_says_what_was_looked_for() {
    let rows = [normal("a\x1b[2J.jpg"), sick("b.jpg"), ungradable("c.jpg")];
    let table =
        String::from_utf8(to_bytes(&rows, Format::Table, &columns(Task::Independent))).unwrap();
    for expected in [
        "no referral      nothing found (90%)",
        "REFER SOON       diabetic retinopathy (90%), moderate or worse (70%); possible glaucoma (10%)",
        "RETAKE OR REFER  ungradable: too dark",
        "2 of 3 photographs to refer, 1 of them without an answer.",
        "Looked for: diabetic retinopathy, glaucoma. Anything else, macular oedema included, was",
    ] {
        assert!(table.contains(expected), "{table}");
    }
    assert!(!table.contains('\x1b'));
    assert!(words::looked_for(&columns(Task::Exclusive)).contains("even a healthy one"));
}

fn patients(pattern: Option<&str>, rows: impl IntoIterator<Item = Row>) -> Vec<Patient> {
    let mut patients = Patients::new(pattern.map(|pattern| pattern.parse().unwrap()));
    rows.into_iter().for_each(|row| patients.add(row));
    patients.finish()
}

#[test]
fn photographs_are_joined_only_when_they_are_one_patients() {
    let cases = [
        (None, "7_left.jpg 8_left.jpg 7_right.jpg", "7:2 8:1"),
        (None, "P-1-OD-2.png P-1-os.png", "P-1:2"),
        (None, "ann/scan_left.jpg bob/scan_right.jpg", "scan:1 scan:1"),
        (None, "s_left_01.jpg s_R0002.jpg", "s_left_01.jpg:1 s_R0002.jpg:1"),
        (None, "7_large.jpg 7_red.jpg", "7_large.jpg:1 7_red.jpg:1"),
        (
            Some("(?<patient>[^/]+)/[^/]+$"),
            "ann/x_left.jpg bob/x_left.jpg ann/y.jpg",
            "ann:2 bob:1",
        ),
        (Some(r"^(?<eye>[LR])(?<patient>\d+)"), "a/L7.jpg b/R7.jpg 7_left.jpg", "7:2 7_left.jpg:1"),
    ];
    for (pattern, paths, expected) in cases {
        let joined = patients(pattern, paths.split(' ').map(normal));
        let joined: Vec<_> =
            joined.iter().map(|p| format!("{}:{}", p.name(), p.photographs)).collect();
        assert_eq!(joined, strings(expected), "{paths}");
    }
    std::assert_matches!("(.*)".parse::<NamePattern>(), Err(Error::NoPatientGroup));
}

#[test]
fn a_patient_is_as_sick_as_the_worse_eye() {
    let [sick_one, half_seen, one_eyed] = &patients(
        None,
        [
            normal("1_left.jpg"),
            sick("1_right.jpg"),
            normal("2_left.jpg"),
            ungradable("2_right.jpg"),
            normal("3_right.jpg"),
        ],
    )[..] else {
        panic!("three patients")
    };
    assert_eq!(sick_one.row.prediction.as_deref(), Some("dr_referable"));
    assert_eq!((sick_one.row.refer, sick_one.row.probability("dr")), (Some(true), Some(0.9)));
    assert_eq!(sick_one.row.dr_grade.as_deref(), Some("moderate"));
    assert_eq!((sick_one.left.as_deref(), &sick_one.row.reason), (Some("normal"), &None));

    assert_eq!((half_seen.row.status, half_seen.row.refer), (Status::Ungradable, Some(true)));
    assert_eq!((&half_seen.row.prediction, &half_seen.row.dr_grade), (&None, &None));
    assert_eq!(half_seen.row.reason.as_deref(), Some("right eye: too dark"));

    assert_eq!(one_eyed.missing_eye, [Eye::Left]);
    assert_eq!(one_eyed.row.reason.as_deref(), Some("the left eye is missing"));
}

#[test]
fn a_patient_is_as_surely_normal_as_the_less_sure_eye() {
    let eye = |path, chance: f64| Row {
        confidence: Some(chance),
        confident: Some(chance > 0.5),
        probabilities: vec![("normal".into(), chance)],
        ..normal(path)
    };
    for [left, right] in [[0.9, 0.4], [0.4, 0.9]] {
        let row = &patients(None, [eye("1_left.jpg", left), eye("1_right.jpg", right)])[0].row;
        assert_eq!((row.confidence, row.confident), (Some(0.4), Some(false)));
        assert_eq!(row.probability("normal"), Some(0.4));
    }
}
