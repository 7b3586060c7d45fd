use std::fs;
use std::path::{Path, PathBuf};

use fundus_image::RgbImage;
use fundus_image::drawn::{self, Drawing};

use super::*;
use crate::cache::Cache;
use crate::compare::{Comparison, Sides};
use crate::dataset::{Dataset, Digest, Split};
use crate::evaluate::parse_class;
use crate::sheet::Sheet;
use crate::{Silent, write_atomically};

const SIDE: u32 = 96;
const MANIFEST: &str = "path,labels,split\n0.png,normal,train\n1.png,amd,train\n2.png,normal,test\n\
                        3.png,dr/mild,test\n4.png,dr;amd,test\n5.png,dr/severe,test\n";

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        (0..6)
            .for_each(|seed| scratch.write(&format!("data/{seed}.png"), Drawing::new(seed).png()));
        scratch.write("data/set.csv", MANIFEST);
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        write_atomically(&self.path(name), bytes.as_ref()).unwrap();
    }

    fn plan(&self, folder: &str, selection: Selection, classes: &str) -> Result<Plan, Error> {
        let data = Dataset::read(&[self.path(folder).join("set.csv")]).unwrap();
        let data = data.check(&Cache::at(self.path("cache")), None, &Silent).unwrap();
        let classes = classes.split_whitespace().map(|name| parse_class(name).unwrap()).collect();
        Ok(Plan::new(&data, selection, classes, &Silent)?.with_side(SIDE))
    }

    fn open(&self, plan: Option<Plan>, names: &[&str]) -> Result<Study, Error> {
        let names: Vec<String> = names.iter().map(|&name| name.to_owned()).collect();
        Study::open(&self.path("study"), plan, &names, &Silent)
    }

    fn start(&self, names: &[&str]) -> Study {
        self.open(Some(self.plan("data", Selection::All, "").unwrap()), names).unwrap()
    }
}

fn answer(class: &str) -> Answer {
    Answer { class: class.into(), confident: true }
}

fn first(study: &Study) -> Reader<'_> {
    study.readers().next().unwrap()
}

fn cells(path: &Path, column: &str) -> Vec<String> {
    let sheet = Sheet::open(path, &[column]).unwrap();
    sheet.rows().map(|row| row.text(sheet.require(column).unwrap()).to_owned()).collect()
}

#[track_caller]
fn assert_refused<Value>(result: Result<Value, Error>, expected: &str) {
    let message = result.err().expect("it was accepted").to_string();
    assert!(message.contains(expected), "no {expected:?} in: {message}");
}

#[test]
fn a_plan_takes_the_photographs_with_one_class() {
    let scratch = Scratch::new();
    let cases = [
        (Selection::Automatic, "", "235", 3),
        (Selection::All, "", "01235", 3),
        (Selection::Side(Split::Train), "", "01", 3),
        (Selection::All, "normal dr", "02345", 2),
        (Selection::All, "normal dr_referable", "025", 2),
        (Selection::All, "normal grave=dr_severe+amd", "01245", 2),
    ];
    for (selection, classes, expected, class_count) in cases {
        let plan = scratch.plan("data", selection, classes).unwrap();
        let stems = plan.cases.iter().map(|case| case.path.file_stem().unwrap().to_str().unwrap());
        assert_eq!((&*stems.collect::<String>(), plan.classes.len()), (expected, class_count));
    }
    assert_refused(scratch.plan("data", Selection::Side(Split::Validation), ""), "no photograph");
    for classes in ["normal dr amdd", "normal grave=amd+dr/sever"] {
        assert_refused(scratch.plan("data", Selection::All, classes), "not a label of the data");
    }
}

#[test]
fn a_comparison_knows_the_unions_of_the_study() {
    let scratch = Scratch::new();
    let plan = |classes| scratch.plan("data", Selection::Side(Split::Train), classes).ok();
    let study = scratch.open(plan("normal sick=dr+amd"), &[]).unwrap();
    (0..2).for_each(|position| first(&study).answer(position, answer("sick")).unwrap());
    scratch.write("run.csv", "path,prediction\n0.png,normal\n1.png,amd\n");
    let (runs, readers) = (vec![scratch.path("run.csv")], vec![study.sheet()]);
    let data = Dataset::read(&[scratch.path("data/set.csv")]).unwrap();
    let comparison = Comparison::new(data, &Sides { runs, readers, classes: Vec::new() }).unwrap();
    assert_eq!(
        serde_json::json!(comparison.main)["classes"]["sick"]["sensitivity"]["model"]["mean"],
        1.0
    );
    drop(study);
    assert_refused(scratch.open(plan("normal sick=glaucoma+amd"), &[]), "other classes");
}

#[test]
fn answers_and_links_survive_a_line_cut_off_by_a_crash() {
    let scratch = Scratch::new();
    let study = scratch.start(&["=1+1"]);
    for (position, class) in [(0, "dr"), (1, "amd"), (0, "normal")] {
        first(&study).answer(position, answer(class)).unwrap();
    }
    let (token, picture) = (first(&study).token().to_owned(), first(&study).picture(2).unwrap());
    drop(study);
    let journal = fs::read_to_string(scratch.path("study/journal.jsonl")).unwrap();
    scratch.write("study/journal.jsonl", journal + &r#"{"reader":"=1+1","posi"#.repeat(9));
    fs::remove_file(scratch.path("study/answers.csv")).unwrap();

    let study = scratch.open(None, &["Ada", "=1+1"]).unwrap();
    assert_eq!((first(&study).token(), first(&study).picture(2).unwrap()), (&*token, picture));
    assert_eq!(cells(&study.sheet(), "answer"), ["normal", "amd"]);
    first(&study).answer(2, answer("dr")).unwrap();
    drop(study);

    let study = scratch.open(None, &[]).unwrap();
    assert_eq!(study.readers().map(|it| it.answers().len()).collect::<Vec<_>>(), [3, 0]);
    assert_eq!(cells(&study.sheet(), "reader"), ["=1+1"; 3]);
    assert!(fs::read_to_string(study.sheet()).unwrap().contains("\n'=1+1,"));
}

#[test]
fn an_answer_names_the_photograph_that_was_shown() {
    let scratch = Scratch::new();
    let study = scratch.start(&[]);
    (0..5).for_each(|position| first(&study).answer(position, answer("dr")).unwrap());
    let paths = cells(&study.sheet(), "path");
    assert_eq!(paths.len(), 5);
    for (position, path) in paths.into_iter().enumerate() {
        let case =
            protocol::Case { digest: Digest::of(&fs::read(&path).unwrap()), path: path.into() };
        assert!(first(&study).picture(position).unwrap() == picture::draw(&case, SIDE).unwrap());
    }
    assert_refused(first(&study).answer(5, answer("dr")), "no such photograph");
}

#[test]
fn what_would_mix_or_lose_answers_is_refused() {
    let scratch = Scratch::new();
    assert_refused(scratch.open(None, &[]), "holds no study");
    let plan = |selection, classes| scratch.plan("data", selection, classes).ok();
    let into_data = Study::open(&scratch.path("data"), plan(Selection::All, ""), &[], &Silent);
    assert_refused(into_data, "holds other files");
    assert_refused(scratch.open(plan(Selection::All, ""), &[" "]), "cannot be a reader's name");

    let study = scratch.start(&["Ada Li"]);
    assert_refused(first(&study).answer(1, answer("dr")), "no such photograph");
    assert_refused(first(&study).answer(0, answer("myopia")), "no such class");
    assert_refused(scratch.open(None, &[]), "served already");
    first(&study).answer(0, answer("dr")).unwrap();
    drop(study);

    assert_refused(scratch.open(None, &["ada_li"]), "too like another's");
    assert_refused(scratch.open(plan(Selection::Automatic, ""), &[]), "other photographs");
    assert_refused(scratch.open(plan(Selection::All, "amd dr normal"), &[]), "other classes");
    let edits = [
        ("study.json", r#""version":1"#, r#""version":2"#, "newer release"),
        ("study.json", r#""order":["#, r#""order":[9,"#, "damaged"),
        ("journal.jsonl", "Ada Li", "Bo", "does not match"),
        ("journal.jsonl", "{", "", "damaged"),
    ];
    for (name, from, to, expected) in edits {
        let name = format!("study/{name}");
        let sound = fs::read_to_string(scratch.path(&name)).unwrap();
        scratch.write(&name, sound.replace(from, to));
        assert_refused(scratch.open(None, &[]), expected);
        scratch.write(&name, sound);
    }
    assert_eq!(first(&scratch.open(None, &[]).unwrap()).answers(), [answer("dr")]);
}

#[test]
fn the_answers_follow_data_that_has_moved() {
    let scratch = Scratch::new();
    first(&scratch.start(&[])).answer(0, answer("dr")).unwrap();
    fs::rename(scratch.path("data"), scratch.path("moved")).unwrap();
    let study = scratch.open(scratch.plan("moved", Selection::All, "").ok(), &[]).unwrap();
    assert!(Path::new(&cells(&study.sheet(), "path")[0]).exists());
}

#[test]
fn a_picture_keeps_its_proportions_and_loses_its_caption() {
    let scratch = Scratch::new();
    // A field of 256 pixels cut to 200 high, off centre in a wide frame, with a white caption.
    let field = Drawing::new(1).sized(256).pixels();
    let frame = RgbImage::from_fn(400, 200, |x, y| match (x, y) {
        (100..106, 2..10) => [255; 3].into(),
        (100..356, _) => *field.get_pixel(x - 100, y + 28),
        _ => [0; 3].into(),
    });
    let bytes = drawn::png(&frame);
    scratch.write("cut.png", &bytes);
    let case = protocol::Case { path: scratch.path("cut.png"), digest: Digest::of(&bytes) };
    let picture =
        image::load_from_memory(&picture::draw(&case, SIDE).unwrap()).unwrap().into_rgb8();
    assert_eq!(picture.dimensions(), (SIDE, SIDE));

    let proportion = |picture: &RgbImage, centre: (u32, u32)| {
        let lit = |x, y| picture.get_pixel(x, y)[0] > 30;
        let across = (0..picture.width()).filter(|&x| lit(x, centre.1)).count();
        (0..picture.height()).filter(|&y| lit(centre.0, y)).count() as f32 / across as f32
    };
    assert!((proportion(&picture, (48, 48)) - proportion(&frame, (228, 100))).abs() < 0.04);
    assert!((0..8).all(|x| (0..20).all(|y| picture.get_pixel(x, y)[2] < 20)));

    scratch.write("cut.png", Drawing::new(2).png());
    assert_refused(picture::draw(&case, SIDE), "has changed");
}
