//! A comparison's figures and files.

use fundus_stats::Spread;
use serde_json::json;

use super::analysis::right;
use super::panel::Panel;
use super::tables::confusion_table;
use super::{Comparison, Contrast, cases};
use crate::evaluate::ByClass;
use crate::report::{
    self, Axis, BoxGroup, Cell, Contents, Figure, Folder, ReportError, Series, Style, Table,
};

fn box_plot<'a>(
    name: &str,
    caption: &str,
    subject: &str,
    contrasts: impl IntoIterator<Item = (&'static str, &'a Contrast)>,
) -> Result<Figure, ReportError> {
    let group = |(name, contrast): (&str, &Contrast)| {
        let p = contrast.welch.map(|test| Style::PValue.show(test.p));
        let remark = p.map(|p| {
            p.strip_prefix('<').map_or(format!("p = {p}"), |bound| format!("p < {bound}"))
        });
        let samples =
            contrast.values.iter().map(|values| values.iter().map(|it| 100.0 * it).collect());
        BoxGroup {
            name: name.to_owned(),
            remark: remark.unwrap_or_default(),
            samples: samples.collect(),
        }
    };
    let groups: Vec<BoxGroup> = contrasts.into_iter().map(group).collect();
    Figure::boxes(
        name,
        caption,
        Axis::fitted(&format!("{subject}, per cent")),
        &["Model", "Readers"],
        &groups,
    )
}

/// How the runs' confidence is spread, if they give it.
fn confidence(panel: &Panel) -> Result<Option<(Table, Figure)>, ReportError> {
    let answers = || panel.runs.iter().flat_map(|run| panel.answers(run));
    let mut table = Table::new(
        "confidence",
        "The spread of the runs' confidence",
        ["Answers", "Count", "Least", "Lower quartile", "Median", "Upper quartile", "Greatest"],
    );
    let mut series = Vec::new();
    for (name, wanted) in [("All", None), ("Wrong", Some(false)), ("Right", Some(true))] {
        let own = answers()
            .filter(|(it, answer)| wanted.is_none_or(|right| right == (it.actual == answer.class)));
        let mut levels: Vec<f64> = own.filter_map(|(_, answer)| answer.confidence).collect();
        levels.sort_by(f64::total_cmp);
        let Some(it) = Spread::of(levels.iter().copied()) else { continue };
        let quantiles = [it.least, it.lower_quartile, it.median, it.upper_quartile, it.greatest];
        let quantiles = quantiles.map(|level| Cell::number(level, Style::Decimals(3)));
        table.push([name.into(), levels.len().into()].into_iter().chain(quantiles));
        let step = |(rank, &level): (usize, &f64)| {
            [rank, rank + 1].map(|it| (level, it as f64 / levels.len() as f64))
        };
        series.push(Series {
            name: name.to_owned(),
            points: levels.iter().enumerate().flat_map(step).collect(),
        });
    }
    let (x, y) = (
        Axis::fixed("Confidence", 0.0..1.0),
        Axis::fixed("Share of answers at or below", 0.0..1.0),
    );
    let figure =
        Figure::lines("confidence", "The runs' confidence, as a cumulative share.", x, y, &series)?;
    Ok((!table.is_empty()).then_some((table, figure)))
}

pub(super) fn write(comparison: &Comparison, folder: Folder) -> Result<(), ReportError> {
    let Comparison { main, undisputed, every_answer, flow, warnings, shown, common, credits } =
        comparison;
    let about_boxes = "Boxes span the quartiles, with a line at the median, a cross at the mean and \
                       whiskers to the extremes. p-values are Welch's.";
    let overall = box_plot("overall", about_boxes, "All classes", main.overall())?;
    // Numbered, since two classes' names may give one file name.
    let by_class = main.classes.0.iter().zip(1..).map(|((class, measures), number)| {
        box_plot(
            &format!("class-{number}-{class}"),
            &format!("{class}, against the rest."),
            class,
            measures.counted(),
        )
    });
    let by_class = by_class.collect::<Result<Vec<_>, _>>()?;
    let (spread_table, spread) = confidence(common)?.unzip();

    let about_rows = "mean (SD) share of each row";
    let mut tables = vec![
        comparison.flow_table(),
        comparison.rater_table(),
        main.overall_table("overall"),
        main.sampled_table(),
        main.class_table(),
        confusion_table(common, "confusion", &format!("Confusion: {about_rows}"), |_| true),
        main.reliability_table(),
        confusion_table(
            common,
            "confusion-confident",
            &format!("Confident answers only: {about_rows}"),
            |answer| answer.confident == Some(true),
        ),
        cases::missed_table(common),
        undisputed.overall_table("undisputed"),
        comparison.robustness_table(),
        cases::photograph_table(common),
    ];
    tables.extend(spread_table);

    let test = main.accuracy.obuchowski_rockette;
    let context = json!({
        "lead": comparison.lead(),
        "warnings": warnings,
        "tiles": [
            ("Model's accuracy", Cell::mean_sd(main.accuracy.model, Style::Percent)),
            ("Readers' accuracy", Cell::mean_sd(main.accuracy.readers, Style::Percent)),
            ("Model less readers", Cell::interval(test.map(|test| test.estimate), Style::Percent)),
            ("p (Obuchowski-Rockette)", Cell::number(test.map(|test| test.p), Style::PValue)),
        ],
        "tables": report::by_name(&tables),
        "overall": overall,
        "by_class": by_class,
        "spread": spread,
        "confidence_galleries": cases::confidence_galleries(common),
        "missed": cases::missed_pictures(common),
        "disputed": cases::disputed_pictures(common),
        "disputed_count": main.photographs - undisputed.photographs,
        "credits": credits,
    });
    let [runs, readers] = shown.sides().map(|(_, raters)| {
        ByClass(Vec::from_iter(raters.iter().map(|rater| {
            let (answered, right) = (rater.answered(), right(shown, rater));
            let skipped = shown.photographs.len() - answered;
            (
                rater.name.clone(),
                json!({ "answered": answered, "skipped": skipped, "right": right }),
            )
        })))
    });
    let summary = json!({
        "counts": flow,
        "runs": runs,
        "readers": readers,
        "main": main,
        "undisputed": undisputed,
        "every_answer": every_answer,
    });
    folder.write(Contents {
        summary: &summary,
        page: report::page("The model against readers", include_str!("report.html"), &context)?,
        tables: &tables,
        figures: [&overall].into_iter().chain(&by_class).chain(&spread).collect(),
        others: Vec::new(),
    })
}
