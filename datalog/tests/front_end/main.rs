//! Tests of the front end through its public API. They are one binary, so that it is linked once.

mod golden;
mod invariants;
mod limits;
mod listing;
mod mutation;
mod syntax;

use draupnir_datalog::program::Program;
use draupnir_datalog::{Compiled, Sources, compile};

fn compile_text(name: &str, text: impl Into<Vec<u8>>) -> (Sources, Compiled) {
    let mut sources = Sources::new();
    let file = sources.add(name, text);
    let compiled = compile(&sources, file, &Default::default());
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
