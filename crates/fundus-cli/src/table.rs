//! A report's table, as a terminal shows it.

use std::path::Path;

use comfy_table::CellAlignment;
use fundus::report::{Table, terminal_text};

/// The caption and the aligned rows.
pub fn text(table: &Table) -> String {
    let mut text = comfy_table::Table::new();
    text.load_style(comfy_table::presets::NOTHING)
        .set_header(table.header())
        .add_rows(table.text_rows());
    for (column, is_numeric) in text.column_iter_mut().zip(table.numeric_columns()) {
        if is_numeric {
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
