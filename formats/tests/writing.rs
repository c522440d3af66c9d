//! Rows as text, and how an output takes its place.
#![cfg(unix)]
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use draupnir_cursors::word;
use draupnir_formats::formulas::{Guard, needs_guard, unguarded};
use draupnir_formats::{
    Consumer, FieldKind, Hints, Layout, OutputFile, ParsedBatch, ReadSizes, StagedFile, Target, TextFile, TextKind,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn stage(path: &Path, text: &str) -> StagedFile {
    let mut file = OutputFile::create(path).unwrap();
    file.write(text.as_bytes()).unwrap();
    file.finish()
}

struct Symbols(Vec<Vec<u8>>);

impl Consumer for Symbols {
    fn reserve(&mut self, _: usize) -> draupnir_cursors::Result<()> {
        Ok(())
    }

    fn consume(&mut self, batch: &ParsedBatch<'_>) -> draupnir_cursors::Result<()> {
        self.0.extend(batch.bytes(0).zip(batch.bytes(1)).flat_map(|(one, other)| [one.to_vec(), other.to_vec()]));
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn plain_symbols_read_back_equal_or_are_refused(
        symbols in prop::collection::vec("[\t\n\r\u{feff}]?[ab\",; \\[\\]]{0,3}|[ab;,]{0,3}", 2),
        delimiter in prop::sample::select(&["\t", ",", ", ", ";;", ";,;", " "]),
    ) {
        let layout = Layout::plain(vec![FieldKind::Symbol; 2], delimiter);
        let mut bytes = symbols.iter().map(String::as_bytes);
        if layout.loss(bytes.clone()).is_none() {
            let mut text = Vec::new();
            layout.print_row(Guard::Off, &[&[0], &[0]], 0, || bytes.next().unwrap(), &mut text);
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, &text).unwrap();
            let hints = Hints { custom: TextKind::Exact, ..Hints::default() };
            let opened = TextFile::open(Some(file.path()), layout, &hints, ReadSizes { chunk_bytes: 4096, window_bytes: 0 }).unwrap();
            let mut read = Symbols(Vec::new());
            opened.read(8, &mut read).unwrap();
            opened.finish().unwrap();
            prop_assert_eq!(read.0, Vec::from_iter(symbols.into_iter().map(String::into_bytes)));
        }
    }

    #[test]
    fn a_guarded_symbol_is_no_formula_and_reads_back(symbol in "['=+@ \t＝a1.-]{0,4}") {
        let mut line = Vec::new();
        Layout::plain(vec![FieldKind::Symbol], ",").print_row(Guard::Start, &[&[0]], 0, || symbol.as_bytes(), &mut line);
        let field = line.strip_suffix(b"\n").unwrap();
        prop_assert!(field.starts_with(b"'") || !needs_guard(field));
        prop_assert_eq!(unguarded(field), symbol.as_bytes());
    }
}

#[test]
fn only_what_a_spreadsheet_would_run_is_guarded() {
    assert!(["=1", "+1+1", "-a", "@a", "\t1", " =1", "＝1", "'=1"].iter().all(|it| needs_guard(it.as_bytes())));
    assert!(!["", "a=1", "-5", "+1.5e3", "'a", " a"].iter().any(|it| needs_guard(it.as_bytes())));
}

#[test]
fn rows_and_headers() {
    let fields = vec![FieldKind::Number, FieldKind::Symbol, FieldKind::Float];
    let layout =
        Layout { headers: true, names: ["a", "b", "c"].map(String::from).into(), ..Layout::plain(fields, ", ") };
    let mut out = Vec::new();
    layout.print_header(&mut out);
    layout.print_row(Guard::Off, &[&[word::from_number(-7)], &[0], &[word::from_float(2.0)]], 0, || b"text", &mut out);
    Layout { fields: Vec::new(), ..layout }.print_row(Guard::Off, &[], 0, || b"", &mut out);
    assert_eq!(out, b"a, b, c\n-7, text, 2\n()\n");
}

#[test]
fn an_older_file_lasts_until_publication_and_passes_on_its_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    drop(stage(&path, "abandoned"));
    let staged = stage(&path, "new");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    staged.publish().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn more_files_can_wait_than_there_are_descriptors() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    setrlimit(Resource::Nofile, Rlimit { current: Some(128), ..getrlimit(Resource::Nofile) }).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = |index: usize| folder.path().join(index.to_string());
    let staged: Vec<_> = (0..300).map(|index| stage(&path(index), &index.to_string())).collect();
    staged.into_iter().for_each(|file| file.sync().and_then(|()| file.publish()).unwrap());
    fs::write(path(300), "300").unwrap();
    for index in 0..300 {
        assert_eq!(fs::read_to_string(path(index)).unwrap(), index.to_string());
        assert_eq!(fs::metadata(path(index)).unwrap().permissions(), fs::metadata(path(300)).unwrap().permissions());
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 301);
}

#[test]
fn a_link_is_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link");
    let real = folder.path().join("real");
    symlink("real", &link).unwrap();
    assert_eq!(Target::resolve(&link).unwrap(), Target::resolve(&real).unwrap());
    stage(&link, "new").publish().unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&real).unwrap(), b"new");
}

#[cfg(target_os = "linux")]
#[test]
fn a_fifo_is_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(&path).unwrap());
        stage(&path, "rows").publish().unwrap();
        assert_eq!(reader.join().unwrap(), b"rows");
    });
    assert!(!path.is_file());
}

#[test]
fn impossible_targets_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    symlink("loop", folder.path().join("loop")).unwrap();
    for (name, cause) in [("missing/out", "there is no folder"), ("", "is a directory"), ("loop", "too many levels")] {
        let error = Target::resolve(&folder.path().join(name)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
