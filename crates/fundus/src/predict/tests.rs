use std::sync::atomic::{AtomicUsize, Ordering};

use fundus_image::drawn::{self, Drawing};
use fundus_image::{Prepared, Region, RgbImage, Ungradable};
use fundus_nn::{Device, DeviceChoice, Output};

use super::heatmap::Evidence;
use super::*;
use crate::classes::Task;
use crate::model::{Adjustment, Draft, Ensemble, Model, Views, tests::draft};
use crate::results::Status;

fn device() -> Device {
    Device::open(DeviceChoice::Cpu).unwrap()
}

/// A screener whose logits for `dr` and `cataract` are the same for every photograph.
fn constant(logits: [f32; 2], options: &Options) -> Screener {
    let mut draft: Draft = draft(Task::Independent, "dr cataract");
    let member = &mut draft.members[0];
    member.weights = member.network.random_weights(0);
    member.weights.get_mut("fc.weight").unwrap().values.fill(0.0);
    member.weights.get_mut("fc.bias").unwrap().values = logits.into();
    Screener::new(&Model::fit(draft).unwrap(), &device(), options).unwrap()
}

fn square() -> Prepared {
    Prepared::from_parts(64, Drawing::new(1).sized(64).pixels().into_raw(), Region::WHOLE).unwrap()
}

#[test]
fn only_a_likely_cataract_excuses_a_blur_and_then_the_eye_is_always_referred() {
    let adjustment = Adjustment { refer_on: Some(vec!["dr".into()]), ..Adjustment::default() };
    let options = Options { adjustment, ..Options::default() };
    let (likely, possible) = (constant([-5.0, 2.0], &options), constant([-5.0, -0.5], &options));
    for (screener, flaw, status, refer) in [
        (&likely, None, Status::Ok, false),
        (&likely, Some(Ungradable::Blurred), Status::Ok, true),
        (&likely, Some(Ungradable::TooDark), Status::Ungradable, true),
        (&possible, Some(Ungradable::Blurred), Status::Ungradable, true),
    ] {
        let row = screener.prepared(&square(), flaw);
        assert_eq!((row.status, row.refer), (status, Some(refer)), "{flaw:?}");
        assert_eq!(row.probabilities.is_empty(), status != Status::Ok);
        assert_eq!(row.reason.is_some(), flaw.is_some());
        assert_eq!(row.dr_grade.is_some(), flaw.is_none());
    }
}

#[test]
fn bytes_give_a_result_and_heat_maps_without_a_file() {
    let screener =
        constant([2.0, -5.0], &Options { quality: QualityCheck::Off, ..Options::default() });
    for (bytes, status, heatmaps) in [
        (Drawing::new(1).jpeg(), Status::Ok, 1),
        (drawn::png(&drawn::blurred(1)), Status::Ok, 1),
        (drawn::png(&drawn::blank()), Status::Ungradable, 0),
        (b"<html>".to_vec(), Status::Error, 0),
    ] {
        let [diagnosis] = &screener.bytes("upload", &bytes)[..] else { panic!("one frame") };
        assert_eq!((diagnosis.row.path.as_str(), diagnosis.row.status), ("upload", status));
        assert_eq!(diagnosis.row.refer, Some(true));
        let files: Vec<_> = diagnosis.heatmaps().map(|heatmap| jpeg(&heatmap.pixels)).collect();
        assert_eq!(files.iter().filter(|it| image::load_from_memory(it).is_ok()).count(), heatmaps);
    }
}

#[test]
fn mirrored_views_give_a_mirror_image_the_same_logits() {
    let mut members = draft(Task::Independent, "dr").members;
    members[0].weights = members[0].network.random_weights(0);
    let mirrored = image::imageops::flip_horizontal(&Drawing::new(1).sized(64).pixels());
    let mirrored = Prepared::from_parts(64, mirrored.into_raw(), Region::WHOLE).unwrap();
    let gap = |views| {
        let ensemble = Ensemble::new(&device(), &members, views).unwrap();
        let logit = |square: &Prepared| ensemble.logits(square).unwrap()[0][0];
        (logit(&square()) - logit(&mirrored)).abs()
    };
    assert!(gap(Views::Mirrored) < gap(Views::Plain) / 10.0);
}

#[test]
fn a_heat_map_tints_the_evidence_where_it_lies_in_the_photograph() {
    // The square shows the right half of the photograph, and its top right cell is the evidence.
    let region = Region { left: 0.5, top: 0.0, width: 0.5, height: 1.0 };
    let photograph = RgbImage::from_pixel(80, 40, image::Rgb([200, 90, 40]));
    for (background, peak) in [(0.0, 9.0), (-9.0, -3.0)] {
        let mut maps = vec![background; 2 * 16];
        maps[16 + 3] = peak;
        let evidence = Evidence {
            outputs: vec![Output { logits: vec![0.0; 2], map_side: 4, maps }],
            prepared: Prepared::from_parts(64, square().into_pixels(), region).unwrap(),
            task: Task::Independent,
        };
        let drawn = evidence.draw(1, &photograph);
        let changed =
            drawn.enumerate_pixels().filter(|(_, _, pixel)| **pixel != photograph[(0, 0)]);
        let places: Vec<(u32, u32)> = changed.map(|(x, y, _)| (x, y)).collect();
        assert!(places.contains(&(75, 5)) && places.iter().all(|&(x, y)| x > 64 && y < 15));
    }
}

#[test]
fn parallel_work_arrives_in_order_and_never_runs_far_ahead() {
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (started, mut taken) = (AtomicUsize::new(0), Vec::new());
        let work = |item: u64| {
            started.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(std::time::Duration::from_micros(item % 7 * 100));
            item
        };
        let stopped = pool.install(|| {
            in_order(0.., work, |item| {
                taken.push(item);
                assert!(started.load(Ordering::Relaxed) <= taken.len() + 4 * threads);
                if item == 99 { Err("enough") } else { Ok(()) }
            })
        });
        assert_eq!((stopped, taken), (Err("enough"), (0..100).collect()));
    }
}
