//! Rows under headings, with each column as wide as it needs.

use crate::DIM;
use std::fmt::{self, Formatter};

/// A longer name gets a line of its own, so that it does not push every row off the screen.
const NAME_WIDTH: usize = 30;
const GAP: &str = "  ";

pub struct Table {
    heading: &'static str,
    names: Vec<String>,
    columns: Vec<Column>,
}

struct Column {
    heading: String,
    cells: Vec<String>,
    is_text: bool,
    width: usize,
}

impl Table {
    /// The first column names the rows.
    pub fn new(heading: &'static str, names: Vec<String>) -> Table {
        Table { heading, names, columns: Vec::new() }
    }

    /// Returns whether any row has a value. If none has, the column is left out.
    pub fn figures(&mut self, heading: &str, cells: impl IntoIterator<Item = Option<String>>) -> bool {
        self.add(heading, cells.into_iter().collect(), false)
    }

    pub fn text(&mut self, heading: &str, cells: impl IntoIterator<Item = Option<String>>) -> bool {
        self.add(heading, cells.into_iter().collect(), true)
    }

    fn add(&mut self, heading: &str, cells: Vec<Option<String>>, is_text: bool) -> bool {
        if cells.iter().all(Option::is_none) {
            return false;
        }
        let cells: Vec<_> = cells.into_iter().map(|cell| cell.unwrap_or("-".into())).collect();
        let width = cells.iter().map(|cell| width(cell)).fold(width(heading), usize::max);
        self.columns.push(Column { heading: heading.into(), cells, is_text, width });
        true
    }

    pub fn write(&self, f: &mut Formatter) -> fmt::Result {
        let widths = self.names.iter().map(|name| width(name)).filter(|&width| width <= NAME_WIDTH);
        let name_width = widths.fold(width(self.heading), usize::max);
        writeln!(f, "{DIM}{}{DIM:#}", self.line(self.heading, name_width, |column| &column.heading))?;
        for (row, name) in self.names.iter().enumerate() {
            let fits = width(name) <= name_width;
            if !fits && self.names[..row].last() != Some(name) {
                writeln!(f, "{name}")?;
            }
            writeln!(f, "{}", self.line(if fits { name } else { "" }, name_width, |column| &column.cells[row]))?;
        }
        Ok(())
    }

    fn line(&self, name: &str, name_width: usize, cell: impl Fn(&Column) -> &String) -> String {
        let mut line = format!("{name:<name_width$}");
        for column in &self.columns {
            let (text, width) = (cell(column), column.width);
            let padding = " ".repeat(width - self::width(text));
            line += &if column.is_text { format!("{GAP}{text}{padding}") } else { format!("{GAP}{padding}{text}") };
        }
        line.trim_end().into()
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}
