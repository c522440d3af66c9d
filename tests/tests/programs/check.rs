//! Holds a program to a result that is known beforehand.

use draupnir_tests::outcome::{Files, Outcome};
use draupnir_tests::reference;

/// Says how the reference departs from `expected`.
pub fn check(program: &str, files: &Files, expected: &Outcome) -> Result<(), String> {
    match expected.difference(&reference::evaluate(program, files)?) {
        Some(difference) => Err(format!("in the reference, {difference}")),
        None => Ok(()),
    }
}
