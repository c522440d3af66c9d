//! Which format a file has: the one that its directive gives, or else the one that its name stands for.

use std::path::{Path, PathBuf};

use draupnir_formats::{Compression, Container, Hints, TextKind};
use draupnir_ir::{ChosenBy, Format, Io, Place};

use super::path_in;
use crate::options::RunOptions;

/// In the order in which an input is sought.
pub(super) const EXTENSIONS: [(&str, Format); 15] = [
    ("facts", Format::Facts),
    ("tsv", Format::Tsv),
    ("csv", Format::Csv),
    ("parquet", Format::Parquet),
    ("pq", Format::Parquet),
    ("arrow", Format::Arrow),
    ("arrows", Format::Arrow),
    ("feather", Format::Arrow),
    ("ipc", Format::Arrow),
    ("jsonl", Format::JsonLines),
    ("ndjson", Format::JsonLines),
    ("json", Format::JsonObjects),
    ("sqlite", Format::Sqlite),
    ("sqlite3", Format::Sqlite),
    ("db", Format::Sqlite),
];

/// What may follow the extension of a text.
pub(super) const COMPRESSIONS: [(&str, Compression); 3] =
    [("gz", Compression::Gzip), ("zst", Compression::Zstd), ("zstd", Compression::Zstd)];

/// What the name of a file says, in any letter case.
pub(crate) fn named_form(path: &Path) -> (Option<Format>, Option<Compression>) {
    fn look_up<T: Copy>(table: &[(&str, T)], path: &Path) -> Option<T> {
        let extension = path.extension()?;
        table.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|&(_, meaning)| meaning)
    }
    let compression = look_up(&COMPRESSIONS, path);
    let stem = path.file_stem().filter(|_| compression.is_some()).map_or(path, Path::new);
    (look_up(&EXTENSIONS, stem), compression)
}

/// How an output is written.
#[derive(Clone, Copy)]
pub(crate) struct OutputForm {
    pub format: Format,
    pub compression: Option<Compression>,
    /// The container, if the format is one with columns.
    pub container: Option<Container>,
}

impl OutputForm {
    pub fn of_output(io: &Io, options: &RunOptions) -> Self {
        let Some(path) = output_path(io, options) else {
            let is_framed = options.output_folder().is_none() && io.origin != ChosenBy::Caller;
            return Self::new(io.format.filter(|_| !is_framed).unwrap_or(Format::Facts), None, true);
        };
        let (named, compression) = if options.exact_files { (None, None) } else { named_form(&path) };
        // Programs for Soufflé give these names to its own text.
        let named = named.filter(|named| io.origin == ChosenBy::Caller || !matches!(named, Format::Csv | Format::Tsv));
        let format = io.format.or(named).unwrap_or(Format::Facts);
        let compression = compression.or(io.compress.then_some(Compression::Gzip)).filter(|_| format.is_text());
        Self::new(format, compression, path.extension().is_some_and(|it| it.eq_ignore_ascii_case("arrows")))
    }

    /// Whether a name promises a compression or a format that the file would not have.
    pub fn belies(&self, path: &Path) -> bool {
        let is_other = ["bz2", "xz", "lz4", "zip", "xls", "xlsx", "ods", "duckdb", "orc", "avro"]
            .iter()
            .any(|other| path.extension().is_some_and(|it| it == *other));
        is_other || named_form(path).1.is_some() && self.compression.is_none()
    }

    fn new(format: Format, compression: Option<Compression>, is_stream: bool) -> Self {
        let container = match format {
            Format::Parquet => Some(Container::Parquet),
            Format::Arrow => Some(if is_stream { Container::ArrowStream } else { Container::Arrow }),
            _ => None,
        };
        Self { format, compression, container }
    }
}

/// The format of one file of an input, and how much of its form is guessed.
pub(crate) fn of_input(io: &Io, path: Option<&Path>, options: &RunOptions) -> (Format, Hints) {
    let named = path.filter(|_| !options.exact_files).and_then(|path| named_form(path).0);
    let custom = match io.format.or(named) {
        Some(Format::Csv) => TextKind::Csv,
        Some(Format::Tsv) => TextKind::Tsv,
        Some(Format::JsonLines | Format::Parquet | Format::Arrow) => TextKind::Other,
        _ if options.exact_files || io.format == Some(Format::Facts) => TextKind::Exact,
        Some(Format::Facts) | None => TextKind::Facts,
        Some(Format::Sqlite) if io.format.is_some() && io.origin != ChosenBy::Caller => TextKind::Facts,
        _ => TextKind::Other,
    };
    let hints = Hints {
        custom,
        has_delimiter: io.delimiter.is_some(),
        headers: io.headers,
        is_quoted: io.is_quoted,
        encoding: io.encoding.clone(),
        skipped_lines: io.skipped.lines,
        is_piped: io.origin == ChosenBy::Caller && io.place == Place::Standard,
        may_be_output: custom == TextKind::Csv
            && io.format.is_none()
            && io.delimiter.is_none()
            && io.is_quoted.is_none(),
    };
    (io.format.or(named).unwrap_or(Format::Facts), hints)
}

/// The file of an `.output` directive, unless it goes to standard output.
pub(crate) fn output_path(io: &Io, options: &RunOptions) -> Option<PathBuf> {
    match &io.place {
        Place::File(name) if io.origin == ChosenBy::Caller => Some(name.into()),
        Place::File(name) => options.output_folder().map(|folder| path_in(folder, io, name)),
        Place::Standard | Place::Given(_) | Place::Kept => None,
    }
}
