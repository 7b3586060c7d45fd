//! The table for a terminal. Rows are printed as they come, so widths are fixed beforehand.

use std::io::{self, Write};

use super::{Columns, Row, Status, words};
use crate::report::terminal_text;

/// Longer names push their own line out, rather than every line.
const WIDEST_NAME: usize = 60;
const ACTION_WIDTH: usize = "RETAKE OR REFER".len();

pub(super) struct Table {
    /// What a line is about, in the singular.
    subject: &'static str,
    /// Empty if it is not known.
    pub refer_on: Vec<String>,
    name_width: usize,
    lines: usize,
    referred: usize,
    unanswered: usize,
}

impl Table {
    pub fn new(subject: &'static str) -> Self {
        Self {
            subject,
            refer_on: Vec::new(),
            name_width: subject.len(),
            lines: 0,
            referred: 0,
            unanswered: 0,
        }
    }

    pub fn widen(&mut self, name_width: usize) {
        self.name_width = self.name_width.max(name_width.min(WIDEST_NAME));
    }

    pub fn line(&mut self, out: &mut impl Write, name: &str, row: &Row) -> io::Result<()> {
        if self.lines == 0 {
            self.cells(out, &self.subject.to_uppercase(), "ACTION", "RESULT")?;
        }
        self.lines += 1;
        self.referred += usize::from(row.refer == Some(true));
        self.unanswered += usize::from(row.status != Status::Ok);
        // A camera's file names seldom say whose eye it is.
        let whose = words::whose(row).filter(|_| row.patient.as_deref() != Some(name));
        let whose = whose.map(|whose| format!("  [{whose}]")).unwrap_or_default();
        self.cells(out, name, words::action(row), &(words::summary(row) + &whose))
    }

    fn cells(
        &self,
        out: &mut impl Write,
        name: &str,
        action: &str,
        result: &str,
    ) -> io::Result<()> {
        let (name, result, width) = (terminal_text(name), terminal_text(result), self.name_width);
        writeln!(out, "{name:width$}  {action:ACTION_WIDTH$}  {result}")
    }

    pub fn footer(&self, out: &mut impl Write, columns: &Columns) -> io::Result<()> {
        writeln!(out)?;
        if self.lines > 1 {
            write!(out, "{} of {} {}s to refer", self.referred, self.lines, self.subject)?;
            if self.unanswered > 0 {
                write!(out, ", {} of them without an answer", self.unanswered)?;
            }
            writeln!(out, ".")?;
        }
        writeln!(out, "{}", terminal_text(&words::looked_for(columns)))?;
        if !self.refer_on.is_empty() {
            writeln!(
                out,
                "Findings that refer: {}.",
                terminal_text(&words::diseases(&self.refer_on))
            )?;
        }
        writeln!(out, "{}", words::LEGEND)
    }
}
