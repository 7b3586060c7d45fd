use super::*;

#[test]
fn a_name_finds_its_photograph_however_it_is_written_and_never_another() {
    let photographs =
        ["img/A.JPG", "img/007.png", "img/v1.2.png", "one/1.jpg", "two/1.jpg", "two/2.jpg"];
    let cases = [
        ("img/A.JPG", Some("img/A.JPG")),
        ("a", Some("img/A.JPG")),
        ("a.jpg", Some("img/A.JPG")),
        (r".\IMG\a.jpg", Some("img/A.JPG")),
        (r"C:\Users\me\two\1.jpg", Some("two/1.jpg")),
        ("one/../two/1.jpg", Some("two/1.jpg")),
        ("7", Some("img/007.png")),
        ("7.0", Some("img/007.png")),
        ("v1.2", Some("img/v1.2.png")),
        ("one/2.jpg", None),
        ("/elsewhere/one/2.jpg", None),
    ];
    for (name, expected) in cases {
        let folder = Folder::with(&photographs, &[("s.csv", &format!("path,labels\n{name},dr"))]);
        let set = folder.read(&["s.csv"]).unwrap();
        assert_eq!(
            set.records.first().map(|it| folder.name(&it.path)).as_deref(),
            expected,
            "{name}"
        );
        assert_eq!(set.missing.len(), usize::from(expected.is_none()));
    }
}

#[test]
fn rows_that_name_different_folders_never_share_a_file() {
    let cases: [(&[&str], &[&str]); 6] = [
        (&["{here}/P2/left.jpg"], &[]),
        (&["{here}/p1/LEFT.png"], &["P1/left.jpg"]),
        (&[r"C:\old\place\a.jpg", r"C:\old\place\left.jpg"], &["a.jpg", "left.jpg"]),
        (&[r"D:\x\P1\left.jpg", r"D:\x\P2\left.jpg", r"D:\x\P3\left.jpg"], &["P1/left.jpg"]),
        (&["{here}/P1/left.jpg", r"D:\x\P3\left.jpg"], &["P1/left.jpg"]),
        (&["LEFT", r"D:\x\P3\left.jpg"], &["left.jpg"]),
    ];
    for (names, expected) in cases {
        let folder = Folder::with(&["a.jpg", "left.jpg", "P1/left.jpg"], &[]);
        let rows = names.join(",dr\n").replace("{here}/", &folder.path("").to_string_lossy());
        folder.write("s.csv", format!("path,labels\n{rows},dr"));
        let set = folder.read(&["s.csv"]).unwrap();
        let found: Vec<String> = set.records.iter().map(|it| folder.name(&it.path)).collect();
        assert_eq!(found, expected, "{names:?}");
    }
}

#[test]
fn a_faulty_row_is_named_with_its_column() {
    let cases = [
        ("1.jpg,dr,,", "row 2, column `path`: \"1.jpg\" may be"),
        (",dr,,", "row 2, column `path`: empty"),
        ("a.jpg,2,,", "row 2, column `labels`: \"2\" is a number"),
        ("a.jpg,\"dr, amd\",,", "row 2, column `labels`: \"dr, amd\" is not a label"),
        ("a.jpg,normal;dr,,", "row 2, column `labels`: an eye cannot be both"),
        ("a.jpg,No DR,,", "row 2, column `labels`: \"No DR\" is no disease"),
        ("a.jpg,dr,both,", "row 2, column `eye`"),
        ("a.jpg,dr,,tset", "row 2, column `split`"),
    ];
    for (row, expected) in cases {
        let sheet = format!("path,labels,eye,split\n{row}");
        let folder = Folder::with(&["a.jpg", "one/1.jpg", "two/1.jpg"], &[("s.csv", &sheet)]);
        let message = folder.read(&["s.csv"]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn class_folders_are_joined_by_name() {
    let cases: [&[(&str, &str)]; 10] = [
        &[("Diabetic Retinopathy/a.jpg", "dr (normal;dr)"), ("Healthy/b.jpg", "normal ()")],
        &[("Non-Glaucoma/a.jpg", " (glaucoma)"), ("glaucoma/b.jpg", "glaucoma (glaucoma)")],
        &[("dr/non-proliferative/a.jpg", "dr/non-proliferative (dr)"), ("dr/none/b.jpg", " (dr)")],
        &[("Normal/12_left.jpg", "normal ()"), ("dr/mild/a.jpg", "dr/mild (normal;dr)")],
        &[("x/amd/P7/a.jpg", "amd (dr;amd) P7"), ("x/dr/b.jpg", "dr (dr;amd)")],
        &[("dr/1/a.jpg", "dr (dr) 1"), ("dr/17/OS/b.jpg", "dr (dr) 17 left")],
        &[("dr/P1/mild/a.jpg", "dr/mild (dr) P1"), ("dr/P1/visit 2/b.jpg", "dr (dr) P1")],
        &[
            ("P1/left/dr/mild/a.jpg", "dr/mild (normal;dr) P1 left"),
            ("P2/normal/b.jpg", "normal () P2"),
        ],
        &[("P1/no_dr/a.jpg", " (dr;uveitis) P1"), ("P2/uveitis/b.jpg", "uveitis (dr;uveitis) P2")],
        &[("train/amd/a.jpg", "amd (dr;amd) train"), ("val/dr/a.jpg", "dr (dr;amd) validation")],
    ];
    for case in cases {
        let mut photographs: Vec<&str> = case.iter().map(|(path, _)| *path).collect();
        photographs.push("loose.jpg");
        let folder = Folder::with(&photographs, &[]);
        let set = folder.read(&[""]).unwrap();
        let expected: Vec<_> = case.iter().map(|(path, rest)| format!("{path} = {rest}")).collect();
        assert_eq!(folder.lines(&set.records), expected);
        assert_eq!(set.unlisted, [folder.path("loose.jpg")]);
    }
}

#[test]
fn a_folder_that_could_mean_two_things_is_refused() {
    let batch: Vec<String> = (0..51).map(|it| format!("dr/batch 2019/{it}.jpg")).collect();
    let batch: Vec<&str> = batch.iter().map(String::as_str).collect();
    let cases: [(&[&str], &str); 7] = [
        (&["dr/0/a.jpg", "dr/1/b.jpg"], "a grade or a patient"),
        (&["dr/Grade 1/a.jpg", "dr/2 - moderate/b.jpg"], "a grade or a patient"),
        (&["P1/dr/0/a.jpg", "P2/normal/b.jpg"], "a grade or a patient"),
        (&["Smith/dr/a.jpg", "Jones/normal/b.jpg"], "a class, a patient or a site"),
        (&["P1/dr/a.jpg", "P2/b.jpg"], "a class, a patient or a site"),
        (&["dr/P1/normal/a.jpg"], "a class inside a patient's folder"),
        (&batch, "too many for one patient"),
    ];
    for (photographs, expected) in cases {
        let message = Folder::with(photographs, &[]).read(&[""]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn class_folders_take_their_patients_from_a_sheet_beside_them() {
    let folder = Folder::with(&["dr/a.jpg"], &[("people.csv", "File,Patient No,Eye\na,7,L")]);
    assert_eq!(folder.lines(&folder.read(&[""]).unwrap().records), ["dr/a.jpg = dr (dr) 7 left"]);
}

#[test]
fn a_folder_that_is_not_clearly_one_set_is_refused() {
    let manifest = "path,labels\na,dr";
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[], "no labels were found for its 1 photographs"),
        (&[("s.csv", "file,grade\na,1")], "no column is named `labels`"),
        (&[("a.csv", manifest), ("b.csv", manifest)], "name the one to read"),
        (
            &[("a/t.csv", "image,level\na,1"), ("b/t.csv", "id_code,diagnosis\na,1")],
            "more than one set",
        ),
        (&[("a.csv", "path,labels\n")], "it lists no photograph"),
    ];
    for (sheets, expected) in cases {
        let message = Folder::with(&["images/a.jpg"], sheets).read(&[""]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn merged_sets_keep_their_patients_apart_unless_they_are_sides_of_one() {
    let (one, other) = ("path,labels,patient\na,dr,1", "path,labels,patient\nb,amd,1");
    let sheets =
        [("north.csv", one), ("x/north.csv", other), ("y/train.csv", one), ("y/test.csv", other)];
    let folder = Folder::with(&["a.jpg", "x/b.jpg", "y/a.jpg", "y/b.jpg"], &sheets);
    let lines = |names| folder.lines(&folder.read(names).unwrap().records);
    assert_eq!(lines(&["north.csv", "x"]), ["a.jpg = dr () north:1", "x/b.jpg = amd () x:1"]);
    assert_eq!(lines(&["north.csv", "x/north.csv"])[1], "x/b.jpg = amd () north-2:1");
    let sides = ["y/b.jpg = amd () 1 test", "y/a.jpg = dr () 1 train"];
    assert_eq!(lines(&["y/test.csv", "y/train.csv"]), sides);
    assert_eq!(lines(&["y"]), sides);
}

#[test]
fn sheets_take_their_sides_from_their_folders() {
    let (one, other) = ("path,labels,patient\na,dr,1", "path,labels,patient\nb,amd,1");
    let sheets = [("train/labels.csv", one), ("test/labels.csv", other), ("test/more.csv", other)];
    let folder = Folder::with(&["train/a.jpg", "test/b.jpg"], &sheets);
    let lines = |names| folder.lines(&folder.read(names).unwrap().records);
    assert_eq!(
        lines(&["train/labels.csv", "test/labels.csv"]),
        ["train/a.jpg = dr () 1 train", "test/b.jpg = amd () 1 test"]
    );
    assert_eq!(lines(&["test/labels.csv", "test/more.csv"])[1], "test/b.jpg = amd () more:1");
}

#[test]
fn an_id_in_two_of_the_users_sets_is_noted() {
    let sheets = [
        ("north.csv", "path,labels,patient\na,dr,07"),
        ("south.csv", "path,labels,patient\nb,dr,7"),
        ("public.csv", "path,labels,patient,source\nc,dr,7,odir"),
    ];
    let folder = Folder::with(&[], &sheets);
    folder.draw(&[("a.png", 1), ("b.png", 2), ("c.png", 3)]);
    let notes = |names| folder.check(names).notes().join("\n");
    assert!(notes(&["north.csv", "south.csv"]).contains("north:07 and south:7"));
    assert!(!notes(&["north.csv", "public.csv"]).contains("IDs in several"));
}

#[test]
fn an_id_is_looked_up_only_among_sets_that_may_share_it() {
    use Acquaintance::{Known, New, Untold};
    let merged = "a,dr,north:1,north,train\nb,dr,south:2,south,validation";
    let cases = [
        ("a,dr,P 1,left,train", "p-1,right", Known),
        ("a,dr,1,left,test", "1,right", New),
        ("a,dr,12,odir,train", "12,odir", Known),
        ("a,dr,12,odir,train", "12,eyepacs", New),
        ("a,dr,12,odir,train", "12,clinic", New),
        (merged, "1,south", New),
        (merged, "2,south", Known),
        (merged, "1,later", Known),
        ("a,dr,1,left,train", ",right", Untold),
        ("a,dr,,left,train", "1,right", Untold),
    ];
    for (run, row, expected) in cases {
        let run = format!("path,labels,patient,source,split\n{run}");
        let data = format!("path,labels,patient,source\nc,dr,{row}");
        let folder = Folder::with(&["c.jpg"], &[("split.csv", &run), ("data.csv", &data)]);
        let (roll, set) =
            (Roll::of(&folder.read(&["split.csv"]).unwrap()), folder.read(&["data.csv"]).unwrap());
        assert_eq!(roll.find(&set.records[0], &set.sources), expected, "{run}\n{row}");
    }
}

#[test]
fn a_written_manifest_reads_back_as_it_was() {
    let own =
        "path,labels,patient,eye,assessed,Camera\n=a.png,dr;amd/wet,@1,OS,,=1+1\nb.png,,2,,dr,";
    let origa = "Filename,Eye,Glaucoma\nc.png,OD,1\nd.png,OS,0";
    let folder = Folder::with(&[], &[("own/s.csv", own), ("origa/g.csv", origa)]);
    folder.draw(&[("own/=a.png", 1), ("own/b.png", 2), ("origa/c.png", 3), ("origa/d.png", 4)]);
    let mut checked = folder.check(&["own", "origa"]);
    checked.split(&SplitPlan::default(), None).unwrap();
    folder.write("out/split.csv", checked.manifest());

    let again = folder.check(&["out/split.csv"]);
    let records = |checked: &Checked| -> Vec<Record> {
        checked
            .cases
            .iter()
            .map(|it| Record { origin: Origin::default(), ..it.record.clone() })
            .collect()
    };
    assert_eq!(records(&again), records(&checked));
    assert_eq!(again.cases[0].record.column("camera").as_deref(), Some("=1+1"));
    assert!(again.sources[0].credit.as_ref().is_some_and(|credit| credit.contains("ORIGA")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_unicode_survives_the_manifest() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::with(&[], &[]);
    folder.draw(&[("set/dr/a.png", 1)]);
    let path = folder.path("set/dr").join(std::ffi::OsStr::from_bytes(b"M\xfcller.png"));
    std::fs::rename(folder.path("set/dr/a.png"), &path).unwrap();
    folder.write("out/split.csv", folder.check(&["set"]).manifest());
    assert_eq!(folder.read(&["out/split.csv"]).unwrap().records[0].path, path);
}

#[test]
fn a_sheet_names_photographs_without_labels_and_in_its_order() {
    let folder =
        Folder::with(&["img/a.jpg"], &[("s.csv", "File name;Patient ID;Eye\ngone.jpg;;\na;7;R")]);
    let expected = [
        Named { path: folder.path("gone.jpg"), patient: None, eye: None },
        Named {
            path: folder.path("img/a.jpg"),
            patient: Some("7".into()),
            eye: Some(fundus_image::Eye::Right),
        },
    ];
    assert_eq!(named_photographs(&folder.path("s.csv")).unwrap(), expected);
}
