//! What all figures share: colours, type, axes and the legend.
//!
//! plotters rounds to whole pixels, so figures are drawn at about twice the size they are shown.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{ReportError, terminal_text};

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Chart<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub const INK: RGBColor = RGBColor(0x1c, 0x24, 0x30);
pub const RULE: RGBColor = RGBColor(0xe2, 0xe6, 0xeb);
pub const GREY: RGBColor = RGBColor(0x8a, 0x94, 0xa1);

/// The width of a figure that shares a row with another.
pub const WIDTH: u32 = 1000;
/// About the width of a letter, in pixels.
pub const LETTER: u32 = 14;
const FONT_SIZE: f64 = 31.0;
const LEGEND_ROW: u32 = 38;
const SWATCH: u32 = 34;

/// Okabe and Ito's colours, which stay apart under colour blindness, then five of Paul Tol's.
pub fn colour(series: usize) -> RGBColor {
    const COLOURS: [u32; 12] = [
        0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x222222, 0x882255, 0x999933,
        0x332288, 0x44aa99, 0x888888,
    ];
    let [_, red, green, blue] = COLOURS[series % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

fn font() -> TextStyle<'static> {
    ("sans-serif", FONT_SIZE).into_font().color(&INK)
}

/// Text that is centred on its point from top to bottom.
pub fn anchored(anchor: HPos) -> TextStyle<'static> {
    font().pos(Pos::new(anchor, VPos::Center))
}

/// The text cut to `letters`, and free of the control characters that XML forbids.
pub fn label(text: &str, letters: usize) -> String {
    let text = terminal_text(text);
    if text.chars().count() <= letters {
        return text.into_owned();
    }
    text.chars().take(letters.saturating_sub(1)).chain(['…']).collect()
}

/// An SVG of `size`, with a legend of the series called `names` added below it.
pub fn draw(
    (width, height): (u32, u32),
    names: &[&str],
    paint: impl FnOnce(&Area) -> Result<(), ReportError>,
) -> Result<String, ReportError> {
    let names: Vec<String> = names.iter().map(|name| label(name, 52)).collect();
    let longest = names.iter().map(|name| name.chars().count() as u32).max().unwrap_or(0);
    let (indent, entry) = (110, SWATCH + 36 + longest * LETTER);
    let columns = ((width - indent) / entry).max(1);
    let rows = (names.len() as u32).div_ceil(columns);

    let mut svg = String::new();
    {
        let size = (width, height + rows * LEGEND_ROW);
        let whole = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        whole.fill(&WHITE)?;
        let (plot, legend) = whole.split_vertically(height);
        paint(&plot)?;
        for (series, name) in (0..).zip(&names) {
            let left = (indent + series % columns * entry) as i32;
            let middle = (series / columns * LEGEND_ROW + LEGEND_ROW / 2) as i32;
            let swatch = [(left, middle - 4), (left + SWATCH as i32, middle + 4)];
            legend.draw(&Rectangle::new(swatch, colour(series as usize).filled()))?;
            legend.draw_text(name, &anchored(HPos::Left), (left + SWATCH as i32 + 10, middle))?;
        }
        whole.present()?;
    }
    Ok(svg)
}

/// Axes with titles, numbers and a light grid. An `x` without a title has neither of the others.
pub fn axes<'a, 'b>(
    area: &'a Area<'b>,
    (x_title, x): (Option<&str>, Range<f64>),
    (y_title, y): (&str, Range<f64>),
) -> Result<Chart<'a, 'b>, ReportError> {
    let mut chart = ChartBuilder::on(area)
        .margin(24)
        .margin_left(4)
        .margin_bottom(8)
        .x_label_area_size(84)
        .y_label_area_size(112)
        .build_cartesian_2d(x, y)?;
    // Rounded, so that 0.30000000000000004 reads 0.3; adding zero turns -0 into 0.
    let number = |value: &f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
    chart
        .configure_mesh()
        .x_labels(if x_title.is_some() { 8 } else { 0 })
        .y_labels(8)
        .max_light_lines(0)
        .bold_line_style(RULE.stroke_width(2))
        .axis_style(GREY.stroke_width(2))
        .label_style(font())
        .axis_desc_style(font())
        .x_label_formatter(&number)
        .y_label_formatter(&number)
        .x_desc(label(x_title.unwrap_or_default(), 60))
        .y_desc(label(y_title, 44))
        .draw()?;
    Ok(chart)
}
