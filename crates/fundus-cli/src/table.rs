//! A report's table, as a terminal shows it.

use comfy_table::CellAlignment;
use fundus::report::Table;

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
