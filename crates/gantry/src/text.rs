//! Words and tables for people.

use std::fmt::{self, Display};
use std::io::{self, Write};

/// How many items a message names before it only counts the rest.
const NAMED: usize = 8;

/// `1 array`, or `1,024 arrays`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", indicatif::HumanCount(number)),
    }
}

/// The first few items, and how many more there are.
pub(crate) fn some_of(mut items: impl Iterator<Item = String>) -> String {
    let named = items.by_ref().take(NAMED).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Three digits and a decimal prefix, as in `1.50 GFLOP`.
pub(crate) fn decimal(value: f64, unit: &str) -> String {
    let prefixes = [(1e18, "E"), (1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let Some((scale, prefix)) = prefixes.into_iter().find(|&(scale, _)| value >= scale) else {
        return format!("{value:.0} {unit}");
    };
    let scaled = value / scale;
    let decimals = usize::from(scaled < 9.995) + usize::from(scaled < 99.95);
    format!("{scaled:.decimals$} {prefix}{unit}")
}

/// Names and scopes come from users' files, and must not drive the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Writes a line to standard error. If that is closed, there is nobody left to tell.
pub(crate) fn tell(label: &str, message: impl Display) {
    let _ = writeln!(io::stderr(), "{label}: {}", printable(&message.to_string()));
}

pub(crate) fn note(message: impl Display) {
    tell("note", message);
}

/// Columns as wide as their cells, without a final line end.
pub(crate) struct Table {
    /// A `<` or `>` for each column.
    alignment: &'static str,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(alignment: &'static str) -> Self {
        Self { alignment, rows: Vec::new() }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) -> &mut Self {
        self.rows.push(cells.iter().map(ToString::to_string).collect());
        self
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<usize> = (0..self.alignment.len()).map(|column| width(column).unwrap_or(0)).collect();
        for (index, row) in self.rows.iter().enumerate() {
            let cells = row.iter().zip(&widths).zip(self.alignment.chars()).filter(|((_, width), _)| **width > 0);
            let line: String = cells
                .map(|((cell, &width), side)| match side {
                    '>' => format!("  {}{cell}", " ".repeat(width - cell.chars().count())),
                    _ => format!("  {cell}{}", " ".repeat(width - cell.chars().count())),
                })
                .collect();
            write!(f, "{}{}", if index > 0 { "\n" } else { "" }, line.trim_end())?;
        }
        Ok(())
    }
}
