//! A report's table, as a terminal shows it.

use std::path::Path;

use comfy_table::CellAlignment;
use fundus::report::{Table, terminal_text};

/// The caption and the aligned rows. A column whose cells all start with a digit is set right.
pub fn text(table: &Table) -> String {
    let rows = table.text_rows();
    let mut text = comfy_table::Table::new();
    text.load_style(comfy_table::presets::NOTHING).set_header(table.header()).add_rows(&rows);
    for (position, column) in text.column_iter_mut().enumerate() {
        let is_figure = |cell: &str| cell.chars().next().is_none_or(|it| it.is_ascii_digit());
        if position > 0 && rows.iter().all(|row| is_figure(&row[position])) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{}\n{}\n", table.caption(), text.trim_fmt())
}

/// Prints a report's opening line and main tables, and says where the rest is.
pub fn print_report(lead: &str, tables: &[Table], folder: &Path) -> anyhow::Result<()> {
    let tables: Vec<String> = tables.iter().map(text).collect();
    crate::terminal::print(&format!("{}\n\n{}", terminal_text(lead), tables.join("\n")))?;
    eprintln!("The report is {}", folder.join("report.html").display());
    Ok(())
}
