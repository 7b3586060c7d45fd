use std::fs;

use fundus_image::Crop;
use fundus_image::drawn::Drawing;

use super::*;

const SMALL: Preparation = Preparation { size: 32, crop: Crop::Field };

fn examined(cache: &Cache, folder: &Path, seed: u64) -> (PathBuf, Digest) {
    let path = folder.join(format!("{seed}.png"));
    fs::write(&path, Drawing::new(seed).png()).unwrap();
    let (digest, _) = cache.examine(&path, Some(&SMALL)).unwrap().unwrap();
    (path, digest)
}

#[test]
fn a_cached_square_is_the_prepared_one_and_needs_no_photograph() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(&folder);
    let (path, digest) = examined(&cache, folder.path(), 1);
    fs::write(&path, Drawing::new(2).png()).unwrap();

    let expected = fundus_image::prepare(&Drawing::new(1).photograph(), &SMALL).unwrap();
    let cached = cache.prepared(&path, digest, &SMALL).unwrap();
    assert_eq!((cached.pixels(), cached.region()), (expected.pixels(), expected.region()));
    let uncropped = cache.prepared(&path, digest, &Preparation { crop: Crop::None, ..SMALL });
    std::assert_matches!(uncropped, Err(Error::Changed(_)));
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(&folder);
    let (path, digest) = examined(&cache, folder.path(), 1);
    let facts = cache.examine(&path, Some(&SMALL)).unwrap().unwrap();
    let expected = cache.prepared(&path, digest, &SMALL).unwrap().into_pixels();
    let damages: [fn(&mut Vec<u8>); 3] = [|it| it[20] ^= 1, |it| it.truncate(40), Vec::clear];
    for damage in damages {
        for entry in fs::read_dir(cache.folder()).unwrap().flatten() {
            let mut bytes = fs::read(entry.path()).unwrap();
            damage(&mut bytes);
            fs::write(entry.path(), bytes).unwrap();
        }
        assert_eq!(cache.prepared(&path, digest, &SMALL).unwrap().pixels(), expected);
        assert_eq!(cache.examine(&path, Some(&SMALL)).unwrap().unwrap(), facts);
    }
}

#[test]
fn the_bound_evicts_earlier_jobs_and_never_stops_this_one() {
    let folder = tempfile::tempdir().unwrap();
    let limit = 4 * 4096;
    let earlier = Cache::bounded(folder.path(), limit);
    let [unused, used] = [1, 2].map(|seed| examined(&earlier, folder.path(), seed));
    let cache = Cache::bounded(folder.path(), limit);
    let job = [2, 3, 4].map(|seed| examined(&cache, folder.path(), seed));

    assert_eq!(cache.usage().unwrap(), Usage { entries: 4, bytes: limit });
    let is_kept = |(_, digest): &(PathBuf, Digest)| cache.0.get(&digest.key(SMALL)).is_some();
    assert_eq!([&unused, &used, &job[1], &job[2]].map(is_kept), [false, true, true, false]);
    assert!(job.iter().all(|(path, digest)| cache.prepared(path, *digest, &SMALL).is_ok()));
}

#[test]
fn clearing_removes_only_entries_and_breaks_no_reader() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(&folder);
    let (path, digest) = examined(&cache, folder.path(), 1);
    fs::write(cache.folder().join("mine.txt"), "kept").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| (0..200).for_each(|_| Cache::at(&folder).clear().unwrap()));
        (0..30).for_each(|_| drop(cache.prepared(&path, digest, &SMALL).unwrap()));
    });
    cache.clear().unwrap();
    assert_eq!(fs::read_dir(cache.folder()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn only_the_user_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(&folder);
    examined(&cache, folder.path(), 1);
    let entry = fs::read_dir(cache.folder()).unwrap().next().unwrap().unwrap().path();
    for path in [cache.folder(), &entry] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}
