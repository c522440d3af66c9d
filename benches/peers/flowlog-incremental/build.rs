//! Compiles Draupnir's own programs with every input declared `mutable`, which selects FlowLog's incremental mode.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const PROGRAMS: [&str; 2] = ["ontology.dl", "pointsto.dl"];

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let includes: [&Path; 0] = [];
    for program in PROGRAMS {
        let (source, copy) = (Path::new("../../programs").join(program), out.join(program));
        println!("cargo:rerun-if-changed={}", source.display());
        let mut file = File::create(&copy)?;
        file.write_all(with_mutable_inputs(&fs::read_to_string(&source)?).as_bytes())?;
        // FlowLog has Cargo watch the copy, so one that is newer than this run would make every build start over.
        file.set_modified(source.metadata()?.modified()?)?;
        if let Err(error) = flowlog_build::Builder::default().string_intern(true).compile(&[copy], &includes) {
            panic!("{program}: {error}");
        }
    }
    Ok(())
}

/// Expects each `.decl` and each `.input` to have a line to itself.
fn with_mutable_inputs(program: &str) -> String {
    let inputs: Vec<&str> = program.lines().filter_map(|line| line.strip_prefix(".input ")).collect();
    let declares_input = |line: &str| inputs.iter().any(|input| line.starts_with(&format!(".decl {input}(")));
    program.lines().flat_map(|line| [line, if declares_input(line) { " mutable\n" } else { "\n" }]).collect()
}
