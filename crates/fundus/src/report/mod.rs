//! Reports: one HTML file that works offline and prints well, and its tables, figures and pictures.

mod canvas;
mod figure;
mod folder;
mod picture;
mod table;

use std::collections::BTreeMap;
use std::path::PathBuf;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

pub use figure::{Axis, BoxGroup, Figure, Series};
pub use folder::{Contents, Folder};
pub use picture::{Picture, Thumbnail};
pub use table::{Cell, Style, Table, terminal_text};

use crate::FileError;

/// What every report and model card says, once.
pub const NOTICE: &str = "For research and decision support. This is not a medical device.";

/// The look of every page.
pub const STYLESHEET: &str = include_str!("style.css");

/// A report that could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    /// A template and its context do not fit.
    #[error("cannot fill the page: {0:#}")]
    Template(#[from] minijinja::Error),
    /// A figure could not be drawn.
    #[error("cannot draw a figure: {0}")]
    Figure(#[from] plotters::drawing::DrawingAreaErrorKind<std::io::Error>),
    /// A thumbnail could not be made.
    #[error("cannot make a thumbnail: {0}")]
    Thumbnail(#[from] image::ImageError),
    /// The folder holds a file that a report would replace, and that no earlier one wrote.
    #[error("{} is in the way, and is not from an earlier report; choose another --out", .0.display())]
    Occupied(PathBuf),
    /// A table or figure could not be saved.
    #[error(transparent)]
    File(#[from] FileError),
}

/// A whole page: `title` as its heading, the minijinja template `body` filled from `context`, and a
/// footer with the version and [`NOTICE`].
///
/// Every value is escaped. The template can call `table`, `figure`, `figures` and `gallery` with a
/// [`Table`], a [`Figure`], a list of figures and a list of [`Picture`]s, and `headline` with pairs
/// of a name and a [`Cell`].
pub fn page(title: &str, body: &str, context: &impl Serialize) -> Result<String, ReportError> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // The macros are on one line with the body's first, so that an error names the right line.
    let body =
        format!("{{% from 'parts.html' import table, figure, figures, gallery, headline %}}{body}");
    environment.add_template("parts.html", include_str!("parts.html"))?;
    let body = environment.render_named_str("body.html", &body, Serde(context))?;
    let frame = context! {
        title,
        body,
        stylesheet => STYLESHEET,
        notice => NOTICE,
        version => env!("CARGO_PKG_VERSION"),
    };
    Ok(environment.render_named_str("page.html", include_str!("page.html"), frame)?)
}

/// The tables that have rows, so that a template can ask for each by its name.
pub fn by_name(tables: &[Table]) -> BTreeMap<&str, &Table> {
    tables.iter().filter(|table| !table.is_empty()).map(|table| (table.name(), table)).collect()
}

/// A name that is safe as a file's, whatever class or column it was made from.
fn file_stem(name: &str) -> String {
    let keep = |letter: char| if letter.is_alphanumeric() || letter == '_' { letter } else { '-' };
    name.to_lowercase().chars().take(60).map(keep).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const MARKUP: &str = "<script>alert(1)</script>";

    #[test]
    fn users_text_stays_text_everywhere_on_a_page() {
        let series = [Series { name: MARKUP.into(), points: vec![(0.0, 1.0), (1.0, f64::NAN)] }];
        let image = Some(Thumbnail::from_rgb(2, 1, &[9; 6]).unwrap());
        let context = json!({
            "text": MARKUP,
            "counts": Table::new("t", MARKUP, [MARKUP]).with_rows([[Cell::from(MARKUP)]]).with_note(MARKUP),
            "curves": [Figure::lines("f", MARKUP, Axis::fitted(MARKUP), Axis::fitted("y"), &series).unwrap()],
            "pictures": [Picture { image, title: MARKUP.into(), lines: vec![MARKUP.into()] }],
        });
        let body = "{{ text }} {{ table(counts) }} {{ figures(curves) }} {{ gallery(pictures) }}";
        let html = page(MARKUP, body, &context).unwrap();
        assert!(!html.contains("<script"));
        for part in ["<table", "<svg", "<img src=\"data:image", "&lt;script&gt;"] {
            assert!(html.contains(part), "{part}");
        }
        assert_eq!(html.matches("not a medical device").count(), 1);
    }

    #[test]
    fn a_misspelt_variable_is_an_error() {
        assert!(page("Title", "{{ cuont }}", &json!({ "count": 1 })).is_err());
    }

    #[test]
    fn a_name_cannot_leave_its_folder() {
        assert_eq!(Table::new("../By DR/mild", "", ["a"]).name(), "---by-dr-mild");
    }
}
