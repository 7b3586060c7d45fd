//! Which files of a folder are listed.

use std::fs;
use std::path::Path;

use fundus_image::drawn::{self, Drawing};
use fundus_image::{Eye, is_listed, walk};

#[test]
fn photographs_are_listed_and_the_rest_passed_over() {
    let png = Drawing::new(0).sized(16).png();
    let dicom = drawn::dicom(&[drawn::blank()], "P1", Eye::Left);
    let listed: [(&str, &[u8]); 4] =
        [("a/IM01", &dicom), ("b.dat", &png), ("empty.JPG", b""), ("phone.heic", b"")];
    let passed_over: [(&str, &[u8]); 6] = [
        ("._b.png", &png),
        ("DICOMDIR", &dicom),
        ("Thumbs.db", &png),
        ("__MACOSX/c.png", &png),
        (".cache/d.png", &png),
        ("labels.csv", b"P1,normal"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in listed.into_iter().chain(passed_over) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        assert_eq!(is_listed(Path::new(name), bytes), listed.contains(&(name, bytes)), "{name}");
    }
    let found: Vec<_> = walk(folder.path()).into_iter().map(Result::unwrap).collect();
    assert_eq!(found, listed.map(|(name, _)| folder.path().join(name)));
}

#[cfg(unix)]
#[test]
fn a_loop_is_passed_over_and_a_broken_link_reported() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("a.jpg"), b"").unwrap();
    for (target, link) in [(".", "again"), ("a.jpg", "b.jpg"), ("gone.jpg", "c.jpg")] {
        std::os::unix::fs::symlink(target, at(link)).unwrap();
    }
    let found: Vec<_> =
        walk(folder.path()).into_iter().map(|entry| entry.map_err(|error| error.path)).collect();
    assert_eq!(found, [Ok(at("a.jpg")), Ok(at("b.jpg")), Err(at("c.jpg"))]);
}
