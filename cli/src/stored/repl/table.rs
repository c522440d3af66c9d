//! Prints an answer in aligned columns, a page of rows at a time.

use draupnir::{Notation, Relation};
use unicode_width::UnicodeWidthStr;

use crate::console;
use crate::failure::{self, Failure};

/// The rows that are held to find the widths of their columns.
const PAGE_ROWS: usize = 1000;

/// A longer value does not widen its column.
const WIDEST: usize = 60;

/// Why no more rows are read.
enum Stop {
    Enough,
    Failed(Failure),
}

impl From<draupnir::Error> for Stop {
    fn from(error: draupnir::Error) -> Self {
        Self::Failed(error.into())
    }
}

pub fn print(rows: &Relation, most: usize) -> Result<(), Failure> {
    if rows.columns().len() == 0 {
        return failure::print(if rows.is_empty() { "false\n" } else { "true\n" });
    }
    let (mut page, mut widths, mut count) = (vec![rows.columns().map(String::from).collect()], Vec::new(), 0);
    let outcome = rows.for_each_text(Notation::Plain, |texts| {
        if count == most {
            return Err(Stop::Enough);
        }
        count += 1;
        page.push(texts.iter().map(|text| shown(text)).collect());
        if page.len() < PAGE_ROWS { Ok(()) } else { print_page(&mut page, &mut widths).map_err(Stop::Failed) }
    });
    print_page(&mut page, &mut widths)?;
    match outcome {
        Ok(()) => Ok(()),
        Err(Stop::Enough) => {
            failure::print(&format!("... and {} more; `:rows` shows more\n", rows.len() - most as u64))
        }
        Err(Stop::Failed(failure)) => Err(failure),
    }
}

/// A value stays in its cell.
fn shown(text: &[u8]) -> String {
    console::inert(text).replace('\t', "\\t").replace('\n', "\\n")
}

/// With no widths yet, the first row is the header.
fn print_page(page: &mut Vec<Vec<String>>, widths: &mut Vec<usize>) -> Result<(), Failure> {
    if widths.is_empty() {
        widths
            .extend((0..page[0].len()).map(|at| page.iter().map(|row| row[at].width().min(WIDEST)).max().unwrap_or(0)));
        page.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    }
    let line = |row: Vec<String>| {
        let padded =
            |(text, width): (&String, &usize)| format!("{text}{}", " ".repeat(width.saturating_sub(text.width())));
        row.iter().zip(&*widths).map(padded).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    failure::print(&page.drain(..).map(line).collect::<String>())
}
