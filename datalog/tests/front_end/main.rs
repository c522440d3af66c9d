//! Tests of the front end through its public API. They are one binary, so that it is linked once.

mod components;
mod golden;
mod invariants;
mod limits;
mod listing;
mod mutation;
mod preprocessor;
mod products;
mod rewrites;
mod spelling;
mod syntax;

use std::io;
use std::path::{Component, Path, PathBuf};

use draupnir_datalog::{Compiled, Files, Settings, compile};
use draupnir_ir::{Program, Sources};

/// Paths and their texts.
struct Texts<'a>(&'a [(&'a str, &'a str)]);

impl Files for Texts<'_> {
    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        let mut plain = PathBuf::new();
        for part in path.components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
        }
        self.0.iter().any(|(name, _)| plain == Path::new(name)).then_some(plain).ok_or(io::ErrorKind::NotFound.into())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let path = self.identify(path)?;
        Ok(self.0.iter().filter(|(name, _)| path == Path::new(name)).flat_map(|(_, text)| text.bytes()).collect())
    }
}

/// Compiles the first file, which may include the others.
fn compile_files(files: &[(&str, &str)], settings: &Settings) -> (Sources, Compiled) {
    let mut sources = Sources::new();
    let file = sources.add(files[0].0, files[0].1);
    let compiled = compile(&mut sources, file, settings, &Texts(files));
    (sources, compiled)
}

/// A first line such as `// 32 bits, no preprocessor` gives the settings.
fn compile_text(name: &str, text: impl Into<Vec<u8>>) -> (Sources, Compiled) {
    let mut sources = Sources::new();
    let file = sources.add(name, text);
    let first = String::from_utf8_lossy(sources.text(file).split(|&byte| byte == b'\n').next().unwrap_or_default());
    let word_size = if first.contains("32 bits") { draupnir_ir::WordSize::Bits32 } else { Default::default() };
    let settings = Settings { word_size, no_preprocessor: first.contains("no preprocessor"), ..Settings::default() };
    let compiled = compile(&mut sources, file, &settings, &Texts(&[]));
    (sources, compiled)
}

#[track_caller]
fn accepted(text: impl Into<Vec<u8>>) -> Program {
    let (_, Compiled { program, diagnostics }) = compile_text("test.dl", text);
    program.unwrap_or_else(|| panic!("refused: {:?}", diagnostics.iter().find(|it| it.is_error())))
}

/// The messages of the errors.
#[track_caller]
fn refused(text: impl Into<Vec<u8>>) -> Vec<String> {
    let (_, compiled) = compile_text("test.dl", text);
    assert!(compiled.program.is_none(), "the program was accepted");
    compiled.diagnostics.into_iter().filter(|it| it.is_error()).map(|it| it.message).collect()
}
