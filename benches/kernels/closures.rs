//! Runs a program with the Rust closures that `benches/run functions` compares functions with:
//! `closures PROGRAM FACTS OUT THREADS`. Each has a twin in `programs/functions/`.

use std::error::Error;
use std::process::ExitCode;

use draupnir::{Options, Program, Settings};

fn blend((time, value): (i64, i64)) -> i64 {
    (3 * time + value * value) & 1023
}

fn checksum((time, value): (i64, i64)) -> i64 {
    let mut rest = time;
    let mut is_doubled = false;
    let mut result = value;
    while rest > 0 {
        let mut digit = rest % 10;
        if is_doubled {
            digit *= 2;
            if digit > 9 {
                digit -= 9;
            }
        }
        result += digit;
        is_doubled = !is_doubled;
        rest /= 10;
    }
    result
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, program, facts, out, threads] = &arguments[..] else {
        return Err("usage: closures PROGRAM FACTS OUT THREADS".into());
    };
    let settings = Settings::new().functor("blend", blend).functor("checksum", checksum);
    let options = Options::new().fact_dir(facts).output_dir(out).threads(threads.parse()?);
    Program::from_file_with(program, &settings)?.run(&options)?;
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
