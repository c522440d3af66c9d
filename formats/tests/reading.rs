//! Whole files, cut into chunks of many sizes and read by several threads.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

use std::path::Path;

use draupnir_cursors::{Result, word};
use draupnir_formats::FieldKind::{self, Float, Number, Symbol, Unsigned};
use draupnir_formats::{Consumer, Hints, Layout, MAX_LINE_BYTES, ParsedBatch, ReadError, ReadSizes, TextFile};

type Outcome = std::result::Result<Vec<String>, String>;

struct Rows<'a>(&'a Layout, Vec<String>);

impl Consumer for Rows<'_> {
    fn reserve(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn consume(&mut self, batch: &ParsedBatch<'_>) -> Result<()> {
        for row in 0..batch.rows() {
            let fields = self.0.fields.iter().enumerate().map(|(column, kind)| match kind {
                Number => word::to_number(batch.words(column)[row]).to_string(),
                Unsigned => batch.words(column)[row].to_string(),
                Float => word::to_float(batch.words(column)[row]).to_string(),
                _ => String::from_utf8_lossy(batch.bytes(column).nth(row).unwrap()).into(),
            });
            self.1.push(fields.collect::<Vec<_>>().join("|"));
        }
        Ok(())
    }
}

fn read_path(path: &Path, layout: &Layout, chunk_bytes: usize) -> Outcome {
    let file = TextFile::open(
        Some(path),
        layout.clone(),
        &Hints::default(),
        ReadSizes { chunk_bytes, window_bytes: 16 * chunk_bytes },
    )
    .map_err(|it| describe(it, path))?;
    let read = || {
        let mut rows = Rows(layout, Vec::new());
        file.read(7, &mut rows).unwrap();
        rows.1
    };
    let mut rows = std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(read)).map(|t| t.join().unwrap())).concat();
    rows.sort();
    let warnings = file.finish().map_err(|error| describe(error, path))?;
    Ok(rows.into_iter().chain(warnings.iter().map(|it| format!("surplus at {}:{}", it.line, it.column))).collect())
}

fn describe(error: ReadError, path: &Path) -> String {
    match error {
        ReadError::Line(bad) => format!("{}:{}: {}", bad.line, bad.column, bad.problem),
        error => error.to_string().replace(&*path.to_string_lossy(), ""),
    }
}

/// Reads the text from a file and from a pipe, in chunks of each size, and checks that all agree.
fn read_in(chunk_sizes: &[usize], text: &[u8], layout: &Layout) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let expected = read_path(file.path(), layout, 1 << 20);
    for &chunk_bytes in chunk_sizes {
        assert_eq!(read_path(file.path(), layout, chunk_bytes), expected, "chunks of {chunk_bytes}");
        #[cfg(unix)]
        std::thread::scope(|scope| {
            use std::{io::Write, os::fd::AsRawFd};
            let (reader, mut writer) = std::io::pipe().unwrap();
            scope.spawn(move || writer.write_all(text));
            let piped = read_path(Path::new(&format!("/dev/fd/{}", reader.as_raw_fd())), layout, chunk_bytes);
            assert_eq!(piped, expected, "a pipe in chunks of {chunk_bytes}");
        });
    }
    expected
}

fn layout(fields: &[FieldKind], delimiter: &str) -> Layout {
    Layout::plain(fields.to_vec(), delimiter)
}

fn read(text: impl AsRef<[u8]>, layout: &Layout) -> Outcome {
    read_in(&[4, 5, 6, 7, 64, 5000], text.as_ref(), layout)
}

fn tabs(text: impl AsRef<[u8]>, fields: &[FieldKind]) -> Outcome {
    read(text, &layout(fields, "\t"))
}

#[test]
fn every_kind_of_field() {
    let rows = tabs("-1\t0xff\t1e3\t\"a b\"\n +2\t7\t-inf\t\n", &[Number, Unsigned, Float, Symbol]);
    assert_eq!(rows.unwrap(), ["-1|255|1000|\"a b\"", "2|7|-inf|"]);
}

#[test]
fn line_ends_marks_and_surplus() {
    let rows = tabs("\u{feff}1\ta\r\n2\tb\tmore\n3\tc\r", &[Number, Symbol]);
    assert_eq!(rows.unwrap(), ["1|a", "2|b", "3|c", "surplus at 2:5"]);
    assert_eq!(tabs("a\n\nb", &[Symbol]).unwrap(), ["", "a", "b"]);
    assert!(tabs("", &[Symbol]).unwrap().is_empty());
    assert_eq!(tabs("anything", &[]).unwrap().len(), 1);
}

#[test]
fn the_first_surplus_is_the_one_reported() {
    let text = "12\t34\n".repeat(2000) + &"1\t2\t3\n".repeat(4000);
    assert_eq!(tabs(text, &[Number, Number]).unwrap()[6000..], ["surplus at 2001:5"]);
    assert_eq!(tabs("1\t2\n", &[Number]).unwrap(), ["1", "surplus at 1:3"]);
    assert_eq!(tabs("()\tx\n", &[]).unwrap(), [""]);
}

#[test]
fn bare_carriage_returns_end_no_lines() {
    let expected = "1:4: a line ends with a bare CR, where LF or CR LF is expected";
    let plain = layout(&[Symbol, Symbol], "\t");
    assert_eq!(read("a\tb\rc\td\r", &plain).unwrap_err(), expected);
    assert_eq!(read("a\tb\rc\td", &Layout { headers: true, ..plain.clone() }).unwrap_err(), expected);
    assert_eq!(read_in(&[1 << 20], &b"a\tb\r".repeat(MAX_LINE_BYTES / 4 + 1), &plain).unwrap_err(), expected);
    assert_eq!(tabs("a\r", &[Symbol]).unwrap(), ["a"]);
    assert_eq!(tabs("a\rb\nc\rd", &[Symbol]).unwrap(), ["a\rb", "c\rd"]);
    assert_eq!(read("a\rb", &layout(&[Symbol, Symbol], "\r")).unwrap(), ["a|b"]);
}

#[test]
fn a_header_is_skipped_but_counted() {
    let layout = Layout { headers: true, ..layout(&[Number], "\t") };
    assert_eq!(read("a long name\n1\n", &layout).unwrap(), ["1"]);
    assert!(read("name", &layout).unwrap().is_empty());
    assert_eq!(read("name\nx\n", &layout).unwrap_err(), "2:1: field 1 is \"x\", which is not a number");
}

#[test]
fn other_delimiters() {
    assert_eq!(read("a:b::c\n", &layout(&[Symbol, Symbol], "::")).unwrap(), ["a:b|c"]);
    let commas = layout(&[Symbol, Number], ",");
    assert_eq!(read("[a,[b,c]],1\nd,2\n", &commas).unwrap(), ["[a,[b,c]]|1", "d|2"]);
    assert_eq!(read("[a,1\n", &commas).unwrap_err(), "1:1: field 1 has unbalanced square brackets: \"[a,1\"");
}

#[test]
fn bad_lines_are_explained() {
    let error = |text| tabs(text, &[Number, Number]).unwrap_err();
    assert_eq!(error("1\t2\n3\t4 \n"), "2:3: field 2 is \"4 \", which is not a number");
    assert_eq!(error("1,2\n"), "1:4: the line \"1,2\" has only 1 of 2 fields");
    assert_eq!(error("1\t2\n\n"), "2:1: the line is blank");
    assert_eq!(tabs("1\r\n\r\n", &[Number]).unwrap_err(), "2:1: the line is blank");
    assert_eq!(error("1\t1.5\n"), "1:3: field 2 is \"1.5\", which is not an integer");
    assert_eq!(error("1\t1.5.2\n"), "1:3: field 2 is \"1.5.2\", which is not a number");
    assert!(error("1\t9223372036854775808\n").ends_with("outside the range of a 64-bit number"));
}

#[test]
fn the_first_bad_line_is_the_one_reported() {
    let text = "12\t34\n".repeat(2000) + &"1\tx\n".repeat(2000);
    assert!(tabs(text, &[Number, Number]).unwrap_err().starts_with("2001:3:"));
}

#[test]
fn other_encodings_are_refused() {
    assert!(tabs(b"\xff\xfea\0\n\0", &[Symbol]).unwrap_err().contains("UTF-16"));
    assert!(tabs(b"a\0b\0\n\0", &[Symbol]).unwrap_err().contains("UTF-16"));
    assert!(tabs(b"\x1f\x8b\x08\0\0\0", &[Symbol]).unwrap_err().contains("gzip"));
}

#[test]
fn lines_may_be_longer_than_chunks() {
    let lines: Vec<_> = [3, 20_000, 0, 9000, 1, 4999, 5000].map(|length| "x".repeat(length)).into();
    let mut sorted = lines.clone();
    sorted.sort();
    assert_eq!(tabs(lines.join("\n"), &[Symbol]).unwrap(), sorted);
}

#[test]
fn a_line_past_the_limit_is_refused() {
    let mut text = b"1\n".to_vec();
    text.resize(MAX_LINE_BYTES + 3, b'1');
    let error = read_in(&[1 << 20], &text, &layout(&[Symbol], "\t")).unwrap_err();
    assert_eq!(error, "2:1: the row is longer than the limit of 64 MiB");
}

#[test]
fn what_is_no_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path(), &folder.path().join("missing")] {
        let error = read_path(path, &layout(&[], "\t"), 64).unwrap_err();
        assert!(error.starts_with("cannot open : "), "{error}");
    }
}
