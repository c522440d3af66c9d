//! What the probes of a plan have found, which corrects the estimates for the next plan of its query.

use draupnir_ir::Expr;

use crate::sets::sorted_set;
use crate::{Atom, Stage, Step};

/// An estimate counts for as much as this many probes, so that a few odd ones do not overturn it.
const GUESS_PROBES: f64 = 2.0;

/// The rows that a step has taken and given.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepRows {
    /// The rows that it has finished with.
    pub taken: u64,
    /// The rows that it has made of them.
    pub given: u64,
}

/// The rows that the probes of one atom by one key have found.
#[derive(Clone, Debug)]
pub struct FanOut {
    /// The atom that the stage scanned.
    pub(crate) driver: Option<Atom>,
    pub(crate) atom: Atom,
    pub(crate) key: Vec<usize>,
    /// The column that had limits.
    pub(crate) ranged: Option<usize>,
    rows: StepRows,
}

impl FanOut {
    /// The rows that one probe finds, from the observation and a guess together.
    pub(crate) fn beside(&self, guess: f64) -> f64 {
        (self.rows.given as f64 + GUESS_PROBES * guess) / (self.rows.taken as f64 + GUESS_PROBES)
    }

    /// Whether it is of a probe of an atom by some ascending columns. The other columns may have other variables.
    pub(crate) fn is_of(&self, atom: &Atom, key: &[usize]) -> bool {
        let is_alike = |(ours, theirs): (&(usize, Expr), &(usize, Expr))| {
            ours.0 == theirs.0 && (ours.1 == theirs.1 || !key.contains(&ours.0))
        };
        (self.atom.flow, self.atom.version, self.atom.terms.len()) == (atom.flow, atom.version, atom.terms.len())
            && self.key == key
            && self.atom.terms.iter().zip(&atom.terms).all(is_alike)
    }

    fn is_of_same_probe(&self, other: &Self) -> bool {
        self.driver == other.driver && self.is_of(&other.atom, &other.key) && self.ranged == other.ranged
    }
}

impl Stage {
    /// Puts what the stage's probes have found in place of older observations. There are `rows` for each step.
    pub fn observe(&self, rows: impl Iterator<Item = StepRows>, observed: &mut Vec<FanOut>) {
        for (step, rows) in self.steps.iter().zip(rows).filter(|(_, rows)| rows.taken > 0) {
            let (read, ranged) = match step {
                Step::Probe(read, bounds) => (read, bounds.as_ref().map(|bounds| bounds.column)),
                Step::Exists(read, false) => (read, None),
                _ => continue,
            };
            let driver = self.scan.as_ref().map(|scan| scan.atom.clone());
            let key = sorted_set(read.index.order[..read.key_len()].iter().copied());
            let latest = FanOut { driver, atom: read.atom.clone(), key, ranged, rows };
            observed.retain(|older| !older.is_of_same_probe(&latest));
            observed.push(latest);
        }
    }
}
