//! Holds a program to a result that is known beforehand.

use draupnir_tests::outcome::{Files, Outcome};
use draupnir_tests::reference;

use crate::engine::{BACKINGS, Settings, Stage};

/// Says how the reference departs from `expected`, or else the engine, with each backing in memory and on disk.
pub fn check(program: &str, files: &Files, expected: &Outcome) -> Result<(), String> {
    if let Some(difference) = expected.difference(&reference::evaluate(program, files)?) {
        return Err(format!("in the reference, {difference}"));
    }
    let stage = Stage::new(program, files);
    if program.contains(".fun ") {
        let settings = Settings { unoptimised: true, ..Settings::plain(1) };
        stage.check(settings, expected).map_err(|difference| format!("with no optimiser\n{difference}"))?;
    }
    for (index, backing) in BACKINGS.into_iter().enumerate() {
        let plain = Settings { backing, ..Settings::plain(1) };
        let small = Settings { threads: 4, miniature: true, planner_seed: Some(index as u64), ..plain };
        for settings in [plain, small, Settings { threads: 2, spill_everything: true, planner_seed: None, ..small }] {
            stage.check(settings, expected).map_err(|difference| format!("with {settings:?}\n{difference}"))?;
        }
    }
    Ok(())
}
