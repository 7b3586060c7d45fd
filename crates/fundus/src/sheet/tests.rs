use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn open(name: &str, content: impl AsRef<[u8]>, required: &[&str]) -> Result<Sheet, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    Sheet::open(&folder.path().join(name), required)
}

fn pairs(sheet: &Sheet) -> Vec<(usize, &str, &str)> {
    let (path, labels) = (sheet.require("path").unwrap(), sheet.require("labels").unwrap());
    sheet.rows().map(|row| (row.number(), row.text(path), row.text(labels))).collect()
}

#[test]
fn text_as_people_save_it_gives_the_same_cells_and_true_row_numbers() {
    let utf16 = "\u{feff}path\tlabels\r\na\tdr;dme\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let cases: [(Vec<u8>, usize); 10] = [
        ("path,labels\na,dr;dme\n".into(), 2),
        ("\u{feff}path,labels\r\na,dr;dme".into(), 2),
        ("path,labels\r\ra,dr;dme\r".into(), 3),
        ("sep=;\nPath;LABELS\na;\"dr;dme\"\n".into(), 3),
        ("Clinic, 2024\r\n\r\n,\r\n path , labels \r\n\r\n a\u{a0}, dr;dme \r\n,\r\n".into(), 6),
        ("labels,age,path,,\ndr;dme,3,a,,\n".into(), 2),
        ("path, labels\na, \"dr;dme\"\n".into(), 2),
        ("path,labels\npath,labels\na,dr;dme\n".into(), 3),
        ("\"two\nlines\"\npath,labels\na,dr;dme\n".into(), 4),
        (utf16.collect(), 2),
    ];
    for (content, number) in cases {
        let sheet = open("s.csv", &content, &["file|path", "labels"]).unwrap();
        assert_eq!(pairs(&sheet), [(number, "a", "dr;dme")], "{}", content.escape_ascii());
    }
}

#[test]
fn an_ambiguous_sheet_is_refused_with_its_cause() {
    let cases: [(&str, &[u8], &str); 7] = [
        ("s.csv", b"", "the sheet is empty"),
        (
            "s.csv",
            b"title\npath;grade\na;1\n",
            "no column is named `labels`; add or rename one (row 2",
        ),
        ("s.csv", b"path;labels\na;dr;dme\n", "row 2: 3 cells under a header of 2"),
        ("s.csv", b"path,labels\na,\"dr\nb,dr\n", "row 2: a quotation mark is never closed"),
        ("s.csv", b"path,labels\na,dr\n\xe9,dr\n", "row 3: the text is not UTF-8"),
        ("s.csv", b"path,labels,Labels\na,dr,amd\n", "columns 2 and 3 are both named"),
        ("s.xlsx", b"path,labels\n", "not a workbook"),
    ];
    for (name, content, expected) in cases {
        let opened = open(name, content, &["path", "labels"]);
        let message = opened.and_then(|sheet| sheet.require("labels")).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains(expected), "{message}");
    }
}

#[test]
fn a_workbook_is_searched_for_its_one_table() {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().write(0, 0, "Notes").unwrap();
    let table = workbook.add_worksheet();
    table.write(1, 1, "Title").unwrap().write_row(3, 1, ["Path ", "Labels"]).unwrap();
    table.write(5, 1, 12.0).unwrap().write(6, 1, "b").unwrap();
    table.merge_range(5, 2, 6, 2, " dr", &rust_xlsxwriter::Format::new()).unwrap();
    let sheet = open("s.xlsx", workbook.save_to_buffer().unwrap(), &["path", "labels"]).unwrap();
    assert_eq!(pairs(&sheet), [(6, "12", "dr"), (7, "b", "dr")]);

    workbook.add_worksheet().write_row(0, 0, ["path", "labels"]).unwrap();
    let error = open("s.xlsx", workbook.save_to_buffer().unwrap(), &["path"]).unwrap_err();
    assert!(error.to_string().contains("\"Sheet2\" and \"Sheet3\""), "{error}");
}

#[test]
fn numbers_are_read_as_spelt_or_refused() {
    let cases = [
        ("0.25", Ok(Some(0.25))),
        ("0,250", Ok(Some(0.25))),
        ("-2,5E-1", Ok(Some(-0.25))),
        ("25 %", Ok(Some(0.25))),
        ("NA", Ok(None)),
        ("1,250", Err(())),
        ("inf", Err(())),
        ("high", Err(())),
    ];
    for (text, expected) in cases {
        let sheet = open("s.csv", format!("id;p\n1;{text}"), &["p"]).unwrap();
        let read = sheet.rows().next().unwrap().decimal(sheet.require("p").unwrap());
        let named = |error: Error| assert!(error.to_string().contains("row 2, column `p`"));
        assert_eq!(read.map_err(named), expected, "{text}");
    }
}

#[test]
fn formulas_are_guarded_and_numbers_are_not() {
    let written = to_csv([["=1+1", "@a", "-x", "\t=1", "'=1", "'a", "-0.5", "+1"]]);
    assert_eq!(written, "'=1+1,'@a,'-x,'\t=1,''=1,'a,-0.5,+1\n");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back_exactly(cells in prop::collection::vec("[ '=+@\"\t\r\n,;a1é-]{0,6}", 1..8)) {
        let rows = cells.iter().map(|cell| ["a", cell.as_str()]);
        let sheet = open("s.csv", to_csv([["path", "labels"]].into_iter().chain(rows)), &["path"]).unwrap();
        prop_assert_eq!(pairs(&sheet).iter().map(|row| row.2).collect::<Vec<_>>(), cells);
    }

    #[test]
    fn any_way_of_saving_gives_the_clean_rows(
        cells in prop::collection::vec("[a-z][a-z,;. ]{0,5}[a-z]", 1..6),
        separator in "[,;\t]", ending in "\n|\r\n|\r", mark in "\u{feff}?", title in "[A-Z ,;]{0,9}",
        pad in " {0,2}", gap in 1..3usize, header in "(?i)[p]ath",
    ) {
        let mut text = format!("{mark}{title}{ending}{pad}{header}{separator}labels{pad}");
        for cell in &cells {
            text += &format!("{}{pad}a{separator}\"{cell}{pad}\"", ending.repeat(gap));
        }
        let sheet = open("s.csv", text, &["path", "labels"]).unwrap();
        let expected = cells.iter().zip(1..).map(|(cell, at)| (2 + at * gap, "a", cell.as_str()));
        prop_assert_eq!(pairs(&sheet), expected.collect::<Vec<_>>());
    }

    #[test]
    fn a_damaged_sheet_is_read_or_named(tail in prop::collection::vec(any::<u8>(), 0..40), name in "s\\.(csv|xlsx|xls)") {
        match open(&name, [b"path,labels\n", &tail[..]].concat(), &["path"]) {
            Ok(sheet) => prop_assert!(pairs(&sheet).len() <= tail.len()),
            Err(error) => prop_assert!(error.to_string().contains(&name)),
        }
    }
}
