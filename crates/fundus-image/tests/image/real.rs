//! Real photographs.

use std::fs;
use std::path::{Path, PathBuf};

use fundus_image::{Eye, FingerprintIndex, Photograph, read, walk};

use crate::{PREPARATION, difference, fingerprint, prepared, verdict};

const IDRID: &str = "data/idrid/1. Original Images";
const ODIR: &str = "data/odir/preprocessed_images";

fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path)
}

fn first(path: &Path) -> Photograph {
    read(path, PREPARATION.size).unwrap().remove(0)
}

#[test]
#[ignore = "needs ../shared"]
fn every_input_has_its_expected_result() {
    let reference = prepared(&first(&shared("inputs/reference.png")));
    for line in fs::read_to_string(shared("inputs/expected.tsv")).unwrap().lines().skip(1) {
        let cells: Vec<_> = line.split('\t').collect();
        let found = match read(&shared("inputs").join(cells[0]), PREPARATION.size) {
            Err(_) => "error",
            Ok(frames) if verdict(&frames[0]).is_err() => "ungradable",
            Ok(frames) => {
                assert!(frames.iter().all(|frame| difference(prepared(frame).pixels(), reference.pixels()) < 1.5), "{line}");
                ["same", "same-twice"][frames.len() - 1]
            }
        };
        assert_eq!(found, cells[1].replace("not-normal", "ungradable"), "{line}");
    }
    let tagged = first(&shared("inputs/rgb.dcm"));
    assert_eq!((tagged.patient.as_deref(), tagged.eye), (Some("P001"), Some(Eye::Right)));
}

#[test]
#[ignore = "needs ../shared"]
fn camera_originals_agree_with_their_small_copies() {
    for path in walk(&shared("data/camera")).into_iter().map(Result::unwrap) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let copies = if name.starts_with("IDRiD") {
            shared(IDRID).join("a. Training Set")
        } else {
            shared(ODIR)
        };
        let (original, copy) = (first(&path), first(&copies.join(name)));
        assert!(difference(prepared(&original).pixels(), prepared(&copy).pixels()) < 1.5, "{name}");
        assert!(fingerprint(&original).matches(&fingerprint(&copy)), "{name}");
        if ["1222_right.jpg", "1319_right.jpg"].contains(&name) {
            assert!(verdict(&original).is_err() && verdict(&copy).is_err(), "{name}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_known_duplicates_are_found() {
    let mut paths: Vec<_> = walk(&shared(IDRID)).into_iter().map(Result::unwrap).collect();
    paths.extend(
        [352, 973, 2487, 3185, 2174, 2177]
            .map(|patient| shared(ODIR).join(format!("{patient}_right.jpg"))),
    );
    let index = FingerprintIndex::new(paths.iter().map(|path| fingerprint(&first(path))).collect());
    let number = |at: usize| {
        paths[at]
            .to_string_lossy()
            .rsplit(['/', '\\'])
            .next()
            .unwrap()
            .replace(|letter: char| !letter.is_ascii_digit(), "")
    };
    let found: Vec<_> = index
        .pairs()
        .into_iter()
        .map(|(first, second)| format!("{}/{}", number(first), number(second)))
        .collect();
    // 013 and 397 are one eye at two exposures.
    assert_eq!(
        found,
        [
            "013/397",
            "021/391",
            "028/327",
            "045/333",
            "073/375",
            "079/279",
            "118/064",
            "352/973",
            "2487/3185"
        ]
    );
}
