//! Curves, box plots and confusion matrices, as SVG.

use std::ops::Range;

use fundus_stats::Spread;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::Serialize;

use super::ReportError;
use super::canvas::{self, Chart, GREY, INK, LETTER, WIDTH, anchored, colour, label};

/// Where no curve has more points than this, each point is marked.
const MARKED_POINTS: usize = 12;

/// One curve.
#[derive(Clone, Debug)]
pub struct Series {
    /// What the legend calls it.
    pub name: String,
    /// Its points, in order. Those that are not finite are passed over.
    pub points: Vec<(f64, f64)>,
}

/// An axis's title and extent.
#[derive(Clone, Debug)]
pub struct Axis {
    title: String,
    range: Option<Range<f64>>,
}

impl Axis {
    /// An axis as long as the data need.
    pub fn fitted(title: &str) -> Self {
        Self { title: title.to_owned(), range: None }
    }

    /// An axis of a given extent.
    pub fn fixed(title: &str, range: Range<f64>) -> Self {
        Self { title: title.to_owned(), range: Some(range) }
    }

    fn extent(&self, values: impl Iterator<Item = f64>) -> Range<f64> {
        self.range.clone().unwrap_or_else(|| {
            let Some(Spread { least, greatest, .. }) =
                Spread::of(values.filter(|value| value.is_finite()))
            else {
                return 0.0..1.0;
            };
            let margin = if greatest - least > 1e-9 { 0.03 * (greatest - least) } else { 0.5 };
            least - margin..greatest + margin
        })
    }
}

/// Boxes that stand side by side in a box plot.
#[derive(Clone, Debug)]
pub struct BoxGroup {
    /// What stands under them.
    pub name: String,
    /// A second line, such as a p-value.
    pub remark: String,
    /// The values of each series.
    pub samples: Vec<Vec<f64>>,
}

/// A drawing with its caption.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    name: String,
    caption: String,
    svg: String,
    /// Whether it needs the page's whole width.
    wide: bool,
}

impl Figure {
    fn new(name: &str, caption: &str, width: u32, svg: String) -> Self {
        Self {
            name: super::file_stem(name),
            caption: caption.to_owned(),
            svg,
            wide: width > WIDTH * 3 / 2,
        }
    }

    /// Curves on one pair of axes. `name` is the stem of the figure's file.
    pub fn lines(
        name: &str,
        caption: &str,
        x: Axis,
        y: Axis,
        series: &[Series],
    ) -> Result<Self, ReportError> {
        Ok(Self::new(name, caption, WIDTH, curves(&x, &y, series, &[])?))
    }

    /// Curves in the unit square with its diagonal, as for ROC curves and reliability diagrams.
    pub fn against_diagonal(
        name: &str,
        caption: &str,
        [x, y]: [&str; 2],
        series: &[Series],
    ) -> Result<Self, ReportError> {
        let (x, y) = (Axis::fixed(x, 0.0..1.0), Axis::fixed(y, 0.0..1.0));
        Ok(Self::new(name, caption, WIDTH, curves(&x, &y, series, &[(0.0, 0.0), (1.0, 1.0)])?))
    }

    /// Box plots: quartiles and median, whiskers to the extremes, and a cross at the mean.
    pub fn boxes(
        name: &str,
        caption: &str,
        y: Axis,
        series: &[&str],
        groups: &[BoxGroup],
    ) -> Result<Self, ReportError> {
        let width = WIDTH.max(140 + 170 * groups.len() as u32);
        let values = groups.iter().flat_map(|group| &group.samples).flatten().copied();
        let extent = y.extent(values);
        let svg = canvas::draw((width, 680), series, |area| {
            let across = 0.0..groups.len().max(1) as f64;
            let chart = canvas::axes(area, (None, across), (&y.title, extent.clone()))?;
            let letters = ((width - 140) / LETTER) as usize / groups.len().max(1);
            for (place, group) in groups.iter().enumerate() {
                let pitch = 0.76 / group.samples.len() as f64;
                for (series, sample) in group.samples.iter().enumerate() {
                    let centre = place as f64 + 0.12 + pitch * (series as f64 + 0.5);
                    draw_box(&chart, centre, 0.4 * pitch, sample, colour(series))?;
                }
                let (x, y) = chart.backend_coord(&(place as f64 + 0.5, extent.start));
                for (text, drop) in [(&group.name, 26), (&group.remark, 60)] {
                    area.draw_text(&label(text, letters), &anchored(HPos::Center), (x, y + drop))?;
                }
            }
            Ok(())
        })?;
        Ok(Self::new(name, caption, width, svg))
    }

    /// A confusion matrix: a row for each reference class, shaded by the share of its row.
    pub fn matrix(
        name: &str,
        caption: &str,
        classes: &[String],
        confusion: &fundus_stats::Confusion,
    ) -> Result<Self, ReportError> {
        let count = classes.len().max(1) as i32;
        let (left, top) = (270, 100);
        let cell_width = ((WIDTH as i32 - left - 20) / count).max(116);
        let cell_height = (560 / count).clamp(56, 130);
        let size =
            ((left + count * cell_width + 20) as u32, (top + count * cell_height + 10) as u32);
        let svg = canvas::draw(size, &[], |area| {
            let centred = anchored(HPos::Center);
            area.draw_text("Answer", &centred.color(&GREY), (left + count * cell_width / 2, 26))?;
            area.draw_text(
                "Reference",
                &anchored(HPos::Right).color(&GREY),
                (left - 16, top - 26),
            )?;
            for (place, class) in (0..).zip(classes) {
                let (row, y) = (confusion.row(place as usize), top + place * cell_height);
                let heading = label(class, cell_width as usize / LETTER as usize);
                area.draw_text(
                    &heading,
                    &centred,
                    (left + place * cell_width + cell_width / 2, top - 26),
                )?;
                area.draw_text(
                    &label(class, 18),
                    &anchored(HPos::Right),
                    (left - 16, y + cell_height / 2),
                )?;
                for (column, &cases) in (0..).zip(row) {
                    let x = left + column * cell_width;
                    let share = fundus_stats::share(cases, row.iter().sum()).unwrap_or(0.0);
                    let corners = [(x + 2, y + 2), (x + cell_width - 2, y + cell_height - 2)];
                    area.draw(&Rectangle::new(
                        corners,
                        colour(0).mix(0.05 + 0.95 * share).filled(),
                    ))?;
                    let ink = centred.color(if share > 0.6 { &WHITE } else { &INK });
                    area.draw_text(
                        &cases.to_string(),
                        &ink,
                        (x + cell_width / 2, y + cell_height / 2),
                    )?;
                }
            }
            Ok(())
        })?;
        Ok(Self::new(name, caption, size.0, svg))
    }

    /// The stem of the figure's file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The drawing, as a whole SVG document.
    pub fn svg(&self) -> &str {
        &self.svg
    }
}

fn curves(
    x: &Axis,
    y: &Axis,
    series: &[Series],
    guide: &[(f64, f64)],
) -> Result<String, ReportError> {
    let all = || series.iter().flat_map(|series| &series.points);
    let across = x.extent(all().map(|point| point.0));
    let up = y.extent(all().map(|point| point.1));
    let names: Vec<&str> = series.iter().map(|series| series.name.as_str()).collect();
    let is_sparse = series.iter().all(|series| series.points.len() <= MARKED_POINTS);
    canvas::draw((WIDTH, 760), &names, |area| {
        let chart = canvas::axes(area, (Some(&x.title), across), (&y.title, up))?;
        let plot = chart.plotting_area();
        plot.draw(&PathElement::new(guide, GREY.stroke_width(2)))?;
        for (index, series) in series.iter().enumerate() {
            let mut points = series.points.clone();
            points.retain(|point| point.0.is_finite() && point.1.is_finite());
            // One point a pixel, so that a curve of 100,000 cases is no larger than one of 1,000.
            points.dedup_by_key(|point| chart.backend_coord(point));
            if is_sparse || points.len() == 1 {
                for &point in &points {
                    plot.draw(&Circle::new(point, 6, colour(index).filled()))?;
                }
            }
            plot.draw(&PathElement::new(points, colour(index).stroke_width(4)))?;
        }
        Ok(())
    })
}

fn draw_box(
    chart: &Chart,
    centre: f64,
    reach: f64,
    sample: &[f64],
    colour: RGBColor,
) -> Result<(), ReportError> {
    let Some(spread) = Spread::of(sample.iter().copied()) else { return Ok(()) };
    let plot = chart.plotting_area();
    let corners =
        [(centre - reach, spread.upper_quartile), (centre + reach, spread.lower_quartile)];
    plot.draw(&Rectangle::new(corners, colour.mix(0.25).filled()))?;
    plot.draw(&Rectangle::new(corners, colour.stroke_width(3)))?;
    let level = |value, reach: f64| [(centre - reach, value), (centre + reach, value)];
    for (ends, thickness) in [
        (level(spread.median, reach), 6),
        (level(spread.least, reach / 2.0), 3),
        (level(spread.greatest, reach / 2.0), 3),
        ([(centre, spread.least), (centre, spread.lower_quartile)], 3),
        ([(centre, spread.greatest), (centre, spread.upper_quartile)], 3),
    ] {
        plot.draw(&PathElement::new(ends, colour.stroke_width(thickness)))?;
    }
    Ok(plot.draw(&Cross::new((centre, spread.mean), 8, INK.stroke_width(3)))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(points: Vec<(f64, f64)>) -> String {
        let series = [Series { name: "loss".to_owned(), points }];
        Figure::lines("f", "", Axis::fitted("Epoch"), Axis::fitted("Loss"), &series).unwrap().svg
    }

    #[test]
    fn curves_without_extent_are_still_drawn() {
        for (points, marks) in [
            (vec![], 0),
            (vec![(1.0, 0.5)], 1),
            (vec![(1.0, 0.5), (2.0, 0.5)], 2),
            (vec![(1.0, f64::NAN), (2.0, f64::INFINITY), (3.0, 0.1)], 1),
        ] {
            assert_eq!(curve(points).matches("<circle").count(), marks);
        }
    }

    #[test]
    fn a_long_curve_makes_a_small_file() {
        let points = (0..100_000).map(|step| (f64::from(step), f64::from(step).sqrt()));
        assert!(curve(points.collect()).len() < 30_000);
    }
}
