//! Prints an answer in aligned columns, a page of rows at a time.

use console::{Alignment, measure_text_width, pad_str};
use draupnir::{Notation, Relation};

use super::cells;
use crate::failure::{self, Failure};

/// The rows that are held to find the widths of their columns: many screens, in little memory.
const PAGE_ROWS: usize = 1000;

/// A value that is wider than half a wide terminal does not widen its column.
const WIDEST: usize = 60;

pub fn print(rows: &Relation, most: usize) -> Result<(), Failure> {
    if rows.columns().len() == 0 {
        return failure::print(if rows.is_empty() { "false\n" } else { "true\n" });
    }
    let mut page = vec![rows.columns().map(String::from).collect()];
    let mut widths = Vec::new();
    let mut count = 0;
    let outcome = rows.for_each_text(Notation::Tsv, |texts| {
        count += 1;
        if count > most {
            // Only an error stops the reading, and this one is never reported.
            return Err(Failure::Status(0));
        }
        page.push(texts.iter().map(|text| cells::show(text)).collect());
        if page.len() < PAGE_ROWS { Ok(()) } else { print_page(&mut page, &mut widths) }
    });
    print_page(&mut page, &mut widths)?;
    match count > most {
        true => failure::print(&format!("... and {} more; `:rows` shows more\n", rows.len() - most as u64)),
        false => outcome,
    }
}

/// With no widths yet, the first row is the header.
fn print_page(page: &mut Vec<Vec<String>>, widths: &mut Vec<usize>) -> Result<(), Failure> {
    if widths.is_empty() {
        let widest = |at: usize| page.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0);
        widths.extend((0..page[0].len()).map(|at| widest(at).min(WIDEST)));
        page.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    }
    let line = |row: Vec<String>| {
        let cells = row.iter().zip(&*widths).map(|(text, &width)| pad_str(text, width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    failure::print(&page.drain(..).map(line).collect::<String>())
}
