//! The crate against scikit-learn and SciPy (`scripts/stats_reference.py`), published examples, and
//! data that define nothing.

use fundus_stats::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn reference(name: &str) -> Vec<Value> {
    field(&serde_json::from_str(include_str!("reference.json")).unwrap(), name)
}

fn field<T: DeserializeOwned>(case: &Value, name: &str) -> T {
    serde_json::from_value(case[name].clone()).unwrap()
}

#[track_caller]
fn assert_near(found: &[Option<f64>], expected: &[Option<f64>], tolerance: f64) {
    let near = |pair: (&Option<f64>, &Option<f64>)| match pair {
        (Some(found), Some(expected)) => (found - expected).abs() <= tolerance,
        (found, expected) => found == expected,
    };
    let same = found.len() == expected.len() && found.iter().zip(expected).all(near);
    assert!(same, "found {found:?}, expected {expected:?}");
}

/// Compares with a field that holds a number or a list of them.
#[track_caller]
fn check(case: &Value, name: &str, found: impl IntoIterator<Item = Option<f64>>, tolerance: f64) {
    let expected = if case[name].is_array() { field(case, name) } else { vec![field(case, name)] };
    assert_near(&Vec::from_iter(found), &expected, tolerance);
}

fn test_figures(test: Difference) -> [Option<f64>; 5] {
    let Difference { estimate, t, degrees_of_freedom, p } = test;
    [Some(t), Some(degrees_of_freedom), Some(p), estimate.low, estimate.high]
}

fn two_eyes_each(scores: &[f64], positive: &[bool]) -> Vec<Scored> {
    let eye = |eye: usize| Scored { patient: eye / 2, score: scores[eye], positive: positive[eye] };
    (0..scores.len()).map(eye).collect()
}

fn area(curve: &[(f64, f64)]) -> Option<f64> {
    Some(curve.windows(2).map(|ends| (ends[1].0 - ends[0].0) * ends[0].1.midpoint(ends[1].1)).sum())
}

#[test]
fn counted_figures_match_scikit_learn() {
    for case in reference("answers") {
        let (actual, predicted): (Vec<_>, Vec<_>) =
            (field(&case, "actual"), field(&case, "predicted"));
        let confusion = Confusion::of(field(&case, "classes"), actual.into_iter().zip(predicted));
        let classes = || 0..confusion.classes();
        let matrix: Vec<_> = classes().map(|class| confusion.row(class).to_vec()).collect();
        assert_eq!(matrix, field::<Vec<Vec<u64>>>(&case, "matrix"));
        let each = |figure: fn(&Counts) -> Option<f64>| {
            classes().map(|class| figure(&confusion.class(class))).collect()
        };
        let weights = [Disagreement::Equal, Disagreement::Linear, Disagreement::Quadratic];
        for (name, found) in [
            ("accuracy", vec![confusion.accuracy()]),
            ("balanced_accuracy", vec![confusion.balanced_accuracy()]),
            ("macro_f1", vec![confusion.macro_f1()]),
            ("macro_ppv", vec![confusion.macro_mean(Counts::ppv)]),
            ("balanced_f1", vec![confusion.class(0).balanced_f1()]),
            ("ppv", each(Counts::ppv)),
            ("sensitivity", each(Counts::sensitivity)),
            ("specificity", each(Counts::specificity)),
            ("f1", each(Counts::f1)),
            ("kappas", weights.map(|weights| confusion.kappa(weights)).to_vec()),
        ] {
            check(&case, name, found, 1e-12);
        }
    }
}

#[test]
fn scored_figures_match_scikit_learn() {
    for case in reference("scores") {
        let cases =
            two_eyes_each(&field::<Vec<_>>(&case, "score"), &field::<Vec<_>>(&case, "positive"));
        let (ranking, forecasts) = (Ranking::new(cases.clone()), Forecasts::new(cases));
        let everyone = Draw::everyone(80);
        let (areas, errors) = (ranking.areas(&everyone), forecasts.errors(&everyone));
        for (name, found) in [
            ("auroc", areas.auroc),
            ("auroc", area(&ranking.roc())),
            ("average_precision", areas.average_precision),
            ("average_precision", area(&ranking.precision_recall())),
            ("brier", errors.brier),
            ("calibration_error", errors.calibration_error),
        ] {
            check(&case, name, [found], 1e-12);
        }
        check(&case, "observed", forecasts.bins().iter().map(|bin| Some(bin.observed)), 1e-12);
        check(
            &case,
            "probability",
            forecasts.bins().iter().map(|bin| Some(bin.probability)),
            1e-12,
        );

        // SciPy draws other patients, so the ends agree only to the noise of 1,000 draws.
        let resampled = Resampled::new(80, 0, |draw| ranking.areas(draw));
        let estimate = resampled.estimate(|areas| areas.auroc).unwrap();
        check(&case, "auroc_interval", [estimate.low, estimate.high], 0.012);
    }
}

#[test]
fn more_photographs_of_the_same_patients_do_not_narrow_an_interval() {
    let estimate = |copies: usize, seed| {
        let cases = (0..40 * copies).map(|case| (case % 40, usize::from(case % 40 < 30)));
        let tally = Tally::new(2, cases);
        assert_eq!((tally.patients(&[1]), tally.patients(&[0, 1])), (30, 40));
        let resampled = Resampled::new(40, seed, |draw| tally.count(draw));
        resampled.estimate(|counts| share(counts[1], counts[0] + counts[1])).unwrap()
    };
    assert_eq!(estimate(1, 0), estimate(5, 0));
    // The 2.5th and 97.5th percentiles of a binomial with n = 40 and p = 0.75 are 24 and 35.
    assert_near(&[estimate(1, 3).low, estimate(1, 3).high], &[Some(0.6), Some(0.875)], 0.026);
}

#[test]
fn a_share_of_none_or_all_gets_the_exact_interval() {
    for (value, expected) in [0.0, 1.0].into_iter().zip(reference("exact_bounds")) {
        let found = Estimate { value, low: Some(value), high: Some(value) }.exact_at_the_ends(12);
        assert_near(&[found.low, found.high], &[expected[0].as_f64(), expected[1].as_f64()], 1e-9);
    }
}

#[test]
fn welch_and_summaries_match_scipy() {
    for case in reference("samples") {
        let (first, second): (Vec<f64>, Vec<f64>) = (field(&case, "first"), field(&case, "second"));
        check(&case, "test", test_figures(welch(&first, &second).unwrap()), 1e-8);
        let summary = Summary::of(second.clone()).unwrap();
        check(&case, "summary", [Some(summary.mean), summary.sd], 1e-12);
        let Spread { least, lower_quartile, median, upper_quartile, greatest, .. } =
            Spread::of(second).unwrap();
        let quartiles = [least, lower_quartile, median, upper_quartile, greatest];
        check(&case, "quartiles", quartiles.map(Some), 1e-12);
    }
}

#[test]
fn separate_groups_of_readers_match_the_long_way() {
    for case in reference("readers") {
        let positive: Vec<bool> = field(&case, "positive");
        let group = |name| -> Vec<_> {
            let reader =
                |ratings: &Vec<f64>| Jackknifed::auroc(30, &two_eyes_each(ratings, &positive));
            field::<Vec<_>>(&case, name).iter().map(|ratings| reader(ratings).unwrap()).collect()
        };
        let test = obuchowski_rockette(&group("first"), &group("second")).unwrap();
        check(&case, "test", test_figures(test), 1e-7);
    }
}

#[test]
fn two_lone_readers_get_the_paired_test_of_proportions() {
    // 30 patients that only the first gets right, 10 that only the second does, 60 that both do.
    let reader = |wrong: std::ops::Range<usize>| {
        [Jackknifed::accuracy(100, (0..100).map(|case| (case, !wrong.contains(&case)))).unwrap()]
    };
    let test = obuchowski_rockette(&reader(30..40), &reader(0..30)).unwrap();
    let error = ((0.4 - 0.2 * 0.2) / 99.0_f64).sqrt();
    let expected = [0.2 / error, 0.2 - 1.959_963_985 * error].map(Some);
    assert_near(&[Some(test.t), test.estimate.low], &expected, 1e-8);
}

#[test]
#[ignore = "needs ../shared"]
fn van_dyke_gives_the_published_analysis() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/vandyke/ratings.csv");
    let mut readings = vec![[Vec::new(), Vec::new()]; 5];
    for line in std::fs::read_to_string(path).unwrap().lines().skip(1) {
        let cells: Vec<usize> = line.split(',').map(|cell| cell.parse().unwrap()).collect();
        let [reader, treatment, case, truth, rating] = cells[..] else { panic!("{line}") };
        let scored = Scored { patient: case - 1, score: rating as f64, positive: truth == 1 };
        readings[reader - 1][treatment - 1].push(scored);
    }
    let figure = |cases: &[Scored]| Jackknifed::auroc(114, cases).unwrap();
    let pairs: Vec<_> = readings.iter().map(|[one, two]| (figure(one), figure(two))).collect();
    let test = obuchowski_rockette_paired(&pairs).unwrap();
    let found = [
        macro_mean(pairs.iter().map(|pair| Some(pair.0.value()))),
        macro_mean(pairs.iter().map(|pair| Some(pair.1.value()))),
        Some(test.p),
        test.estimate.low,
        test.estimate.high,
    ];
    assert_near(
        &found,
        &[0.897_037_0, 0.940_837_4, 0.051_665_69, -0.087_959_5, 0.000_358_9].map(Some),
        1e-7,
    );
    let found = [test.t.powi(2), test.degrees_of_freedom].map(Some);
    assert_near(&found, &[Some(4.456_319), Some(15.259_67)], 1e-5);
}

#[test]
fn fleiss_kappa_matches_worked_examples() {
    for (votes, expected) in [
        // Pairs agree 2/3 of the time, and by chance (7² + 5²) / 12² of it.
        (vec![vec![3, 0], vec![0, 3], vec![2, 1], vec![2, 1]], Some(11.0 / 35.0)),
        (vec![vec![2, 0], vec![0, 5], vec![1, 0]], Some(1.0)),
        (vec![vec![1, 1], vec![1, 1]], Some(-1.0)),
        (vec![vec![4, 0], vec![3, 0]], None),
        (vec![vec![1, 0], vec![0, 1]], None),
        (vec![], None),
    ] {
        assert_near(&[fleiss_kappa(&votes)], &[expected], 1e-12);
    }
}

#[test]
fn calibration_fits_match_scipy() {
    for case in reference("platt") {
        let (logits, positive): (Vec<_>, Vec<_>) =
            (field(&case, "logit"), field(&case, "positive"));
        let fit = Platt::fit(&logits.into_iter().zip(positive).collect::<Vec<_>>());
        check(&case, "fit", [Some(fit.slope), Some(fit.intercept)], 1e-5);
    }
    for case in reference("temperature") {
        let found =
            fit_temperature(&field::<Vec<_>>(&case, "logits"), &field::<Vec<_>>(&case, "actual"));
        check(&case, "temperature", [Some(found)], 1e-5);
    }
}

#[test]
fn calibration_is_safe_on_cases_that_say_little() {
    for cases in [&[][..], &[(-3.0, false), (2.0, false)], &[(1.0, true)]] {
        assert_eq!(Platt::fit(cases), Platt::IDENTITY);
    }
    let separated = Platt::fit(&[(-1.0, false), (1.0, true)]);
    assert!(separated.probability(1.0) < 0.8, "{separated:?}");
    let reversed = Platt::fit(&[(-9.0, true), (9.0, false)].repeat(50));
    assert!(reversed.slope > 0.0, "{reversed:?}");
    assert_near(&[Some(fit_temperature(&[], &[]))], &[Some(1.0)], 1e-7);
}

#[test]
fn the_conformal_quantile_takes_the_finite_sample_rank() {
    for (count, coverage, expected) in [
        (9, 0.9, Some(9.0)),
        (8, 0.9, None),
        (99, 0.55, Some(55.0)),
        (20, 0.5, Some(11.0)),
        (0, 0.5, None),
    ] {
        let scores: Vec<f64> = (1..=count).rev().map(f64::from).collect();
        assert_eq!(conformal_quantile(&scores, coverage), expected, "{count} at {coverage}");
    }
}

#[test]
fn what_the_data_do_not_define_is_undefined() {
    let healthy: Counts = [(false, false); 3].into_iter().collect();
    assert_eq!(
        [healthy.sensitivity(), healthy.ppv(), healthy.f1(), healthy.balanced_f1()],
        [None; 4]
    );
    assert_eq!([healthy.specificity(), healthy.accuracy()], [Some(1.0); 2]);
    assert_eq!([auroc([]), auroc([(0.2, true)]), auroc([(0.2, false)])], [None; 3]);
    assert_eq!(Confusion::of(2, [(1, 1); 4]).kappa(Disagreement::Equal), None);
    assert_eq!(Confusion::new(3).accuracy(), None);
    assert_eq!(Forecasts::new([]).errors(&Draw::everyone(0)), ForecastErrors::default());
    assert_eq!(welch(&[0.8], &[0.6, 0.7]), None);
    assert_eq!(welch(&[0.1; 3], &[0.7; 7]), None);
    assert_eq!(Jackknifed::auroc(2, &two_eyes_each(&[0.9, 0.1, 0.2], &[true, false, false])), None);
    let alone = Resampled::new(1, 0, |_| 0.5).estimate(|&value| Some(value));
    assert_eq!(alone, Some(Estimate { value: 0.5, low: None, high: None }));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn auroc_is_the_share_of_well_ordered_pairs(
        cases in prop::collection::vec(((-3..4).prop_map(f64::from), any::<bool>()), 0..30),
    ) {
        let kind = |positive| cases.iter().filter(move |case| case.1 == positive);
        let pairs = kind(true).flat_map(|high| kind(false).map(move |low| {
            Some(f64::from(high.0 > low.0) + f64::from(high.0 == low.0) / 2.0)
        }));
        assert_near(&[auroc(cases.iter().copied())], &[macro_mean(pairs)], 1e-12);
    }
}
