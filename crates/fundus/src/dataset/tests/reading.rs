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
    let cases: [&[(&str, &str)]; 6] = [
        &[("Diabetic Retinopathy/a.jpg", "dr (normal;dr)"), ("Healthy/b.jpg", "normal ()")],
        &[("Non-Glaucoma/a.jpg", " (glaucoma)"), ("glaucoma/b.jpg", "glaucoma (glaucoma)")],
        &[("dr/non-proliferative/a.jpg", "dr/non-proliferative (dr)"), ("dr/none/b.jpg", " (dr)")],
        &[("Normal/12_left.jpg", "normal ()"), ("dr/mild/a.jpg", "dr/mild (normal;dr)")],
        &[("x/amd/P7/a.jpg", "amd (dr;amd) P7"), ("x/dr/b.jpg", "dr (dr;amd)")],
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
