//! What a run of a program shows, in a form that can be compared.

use std::collections::{BTreeMap, BTreeSet};

use crate::value::{Tuple, Tuples};

/// Fact files, by name.
pub type Files = BTreeMap<String, Vec<u8>>;

/// How the name of a relation starts if the language leaves its rows open. They must still be the same in every run.
pub const OPEN: &str = "open";

/// The result of evaluating a valid program on valid data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It ran to the end.
    Finished(Results),
    /// An operation such as a division failed.
    Failed(String),
}

/// What a finished run wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Results {
    /// The rows of each `.output`.
    pub outputs: BTreeMap<String, Tuples>,
    /// The figure of each `.printsize`.
    pub sizes: BTreeMap<String, usize>,
}

/// Enough wrong rows to see a pattern.
const ROWS_SHOWN: usize = 8;

impl Outcome {
    /// This outcome, with the rows that the open relations have in another.
    pub fn with_open_rows_of(mut self, other: &Outcome) -> Self {
        if let (Self::Finished(own), Self::Finished(other)) = (&mut self, other) {
            for (name, tuples) in own.outputs.iter_mut().filter(|(name, _)| name.starts_with(OPEN)) {
                *tuples = other.outputs.get(name).cloned().unwrap_or_default();
            }
        }
        self
    }

    /// Says how `actual` departs from this outcome, if it does. Failures agree whatever their cause, because a run may
    /// meet any of several first.
    pub fn difference(&self, actual: &Outcome) -> Option<String> {
        match (self, actual) {
            (Self::Failed(_), Self::Failed(_)) => None,
            (Self::Failed(cause), Self::Finished(_)) => Some(format!("it finished, but should fail: {cause}")),
            (Self::Finished(_), Self::Failed(cause)) => Some(format!("it should finish, but failed: {cause}")),
            (Self::Finished(expected), Self::Finished(actual)) => expected.difference(actual),
        }
    }
}

impl Results {
    fn difference(&self, actual: &Results) -> Option<String> {
        let mut lines = Vec::new();
        for name in self.outputs.keys().chain(actual.outputs.keys()).collect::<BTreeSet<_>>() {
            match (self.outputs.get(name), actual.outputs.get(name)) {
                (Some(expected), Some(actual)) => {
                    lines.extend(list(name, "lacks", expected.difference(actual).collect(), expected.len()));
                    lines.extend(list(name, "has surplus", actual.difference(expected).collect(), expected.len()));
                }
                (Some(_), None) => lines.push(format!("{name} was not written")),
                (None, _) => lines.push(format!("{name} should not be written")),
            }
        }
        if self.sizes != actual.sizes {
            lines.push(format!("the sizes are {:?} and should be {:?}", actual.sizes, self.sizes));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

fn list(name: &str, fault: &str, rows: Vec<&Tuple>, expected: usize) -> Option<String> {
    let shown = &rows[..rows.len().min(ROWS_SHOWN)];
    (!rows.is_empty()).then(|| format!("{name} (of {expected} rows) {fault} {}, such as {shown:?}", rows.len()))
}
