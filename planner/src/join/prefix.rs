//! A partial plan: the moves so far, and what they are expected to give and cost.

use std::ops::Range;
use std::rc::Rc;

use draupnir_ir::VariableId;

use crate::Query;

/// When a joined variable dies, some rows collapse even where sizes alone do not show it.
const COLLAPSE: f64 = 0.6;

/// One decision. Atoms and conditions are named by their place in the query.
#[derive(Clone)]
pub(super) enum Move {
    Scan(usize, Scan),
    Join(usize),
    Union(usize),
    Intersect(VariableId, Rc<[usize]>),
    Condition(usize),
    Cut(Rc<Cut>),
}

/// What a scan asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scan {
    /// The rows as they are held.
    Any,
    /// Rows that differ only under wildcards come once.
    Projected,
    /// In the order of the head's key.
    ByHead,
    /// Every column, in the receiving order.
    Slices,
}

/// The bindings at a cut.
pub(super) struct Cut {
    pub live: Vec<VariableId>,
    pub rows: f64,
    pub distinct: Vec<f64>,
}

/// The start of a join order, which is one state of the search.
#[derive(Clone)]
pub(super) struct Prefix {
    pub moves: Vec<Move>,
    /// For each atom, the move that used it up.
    pub placed: Vec<Option<usize>>,
    pub settled: Vec<bool>,
    /// Whether an intersection has read an atom that is not yet used up. No cut may fall between the two.
    pub half_read: Vec<bool>,
    /// For each variable its number of different values, or zero while it is unbound.
    pub distinct: Vec<f64>,
    /// The variables that a cut has dropped.
    pub dropped: Vec<bool>,
    pub rows: f64,
    pub scanned_rows: f64,
    pub cost: f64,
    /// Whether rows reach the target key by key.
    pub by_key: bool,
}

impl Prefix {
    pub fn new(query: &Query) -> Self {
        Self {
            moves: Vec::new(),
            placed: vec![None; query.atoms.len()],
            settled: vec![false; query.conditions.len()],
            half_read: vec![false; query.atoms.len()],
            distinct: vec![0.0; query.variables.len()],
            dropped: vec![false; query.variables.len()],
            rows: 1.0,
            scanned_rows: 1.0,
            cost: 0.0,
            by_key: query.output.len() <= 1,
        }
    }

    pub fn is_bound(&self, variable: VariableId) -> bool {
        self.distinct[variable] > 0.0
    }

    pub fn open_atoms(&self) -> impl Iterator<Item = usize> {
        (0..self.placed.len()).filter(|&atom| self.placed[atom].is_none())
    }

    pub fn place(&mut self, atom: usize) {
        self.placed[atom] = Some(self.moves.len());
        self.half_read[atom] = false;
    }

    pub fn has_cuts(&self) -> bool {
        self.moves.iter().any(|step| matches!(step, Move::Cut(_)))
    }

    /// Scales the rows, keeping them in a range where sums of costs stay finite.
    pub fn scale(&mut self, factor: f64) {
        self.rows = (self.rows * factor).clamp(1e-3, 1e100);
    }

    /// The rows that are left when only `kept` are.
    pub fn distinct_rows(&self, kept: &[VariableId]) -> f64 {
        let dies = |variable| self.is_bound(variable) && !self.dropped[variable] && !kept.contains(&variable);
        if !(0..self.distinct.len()).any(dies) {
            return self.rows.max(1.0);
        }
        let room = kept.iter().map(|&variable| self.distinct[variable]).product::<f64>().clamp(1.0, 1e100);
        (-room * (-COLLAPSE * self.rows / room).exp_m1()).max(1.0)
    }

    /// Copies to `part` the atoms and conditions that some moves used up.
    pub fn collect(&self, query: &Query, moves: Range<usize>, part: &mut Query) {
        let inside = query.atoms.iter().zip(&self.placed).filter(|(_, at)| at.is_some_and(|at| moves.contains(&at)));
        part.atoms.extend(inside.map(|(atom, _)| atom.clone()));
        for step in &self.moves[moves.clone()] {
            if let Move::Condition(index) = step {
                part.conditions.push(query.conditions[*index].clone());
            }
        }
    }
}
