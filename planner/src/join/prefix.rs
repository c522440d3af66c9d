//! A partial plan: the moves so far, and what they are expected to give and cost.

use std::ops::Range;
use std::rc::Rc;

use draupnir_cursors::word;
use draupnir_ir::VariableId;

use crate::Query;

/// When a joined variable dies, some rows collapse even where sizes alone do not show it.
const COLLAPSE: f64 = 0.6;

/// Estimates of rows that differ by less than this factor differ by chance.
const ROWS_ALIKE: f64 = 1.2;

/// Keeps sums of costs finite.
const MOST_ROWS: f64 = 1e100;

/// One decision. Atoms and conditions are named by their place in the query.
pub(super) enum Move {
    Scan(usize, Scan),
    Join(usize),
    /// A probe by only these of the atom's known columns. The others are compared afterwards.
    JoinByPart(usize, Box<[usize]>),
    Union(usize),
    Intersect(VariableId, Box<[usize]>),
    Condition(usize),
    Cut(Box<Cut>),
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

/// A move, and those before it. The states of a search share the moves that they have in common.
struct Link {
    step: Move,
    before: Option<Rc<Link>>,
}

impl Drop for Link {
    /// A body may be longer than the stack is deep.
    fn drop(&mut self) {
        while let Some(mut before) = self.before.take().and_then(Rc::into_inner) {
            self.before = before.before.take();
        }
    }
}

/// How far an atom, a condition or a variable has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Open,
    /// An intersection has read an atom that is not yet used up. No cut may fall between the two.
    ReadInPart,
    /// Other variables determine a variable, so that rows do not collapse when it dies.
    Determined,
    /// The move of this number has used up an atom, settled a condition, or dropped a variable.
    Done(u32),
}

/// The start of a join order, which is one state of the search.
#[derive(Clone)]
pub(super) struct Prefix {
    last: Option<Rc<Link>>,
    length: u32,
    /// A mark for each atom, then for each condition, then for each variable.
    marks: Vec<Mark>,
    atoms: usize,
    /// A hash of the atoms that were read and of the variables that were dropped.
    signature: u64,
    /// The atom that is scanned.
    driver: Option<usize>,
    /// The number of atoms that are not used up.
    pub open: usize,
    /// For each variable its number of different values, or zero while it is unbound.
    pub distinct: Vec<f64>,
    pub rows: f64,
    pub scanned_rows: f64,
    pub cost: f64,
    /// Whether rows reach the target key by key.
    pub by_key: bool,
}

impl Prefix {
    pub fn new(query: &Query) -> Self {
        Self {
            last: None,
            length: 0,
            marks: vec![Mark::Open; query.atoms.len() + query.conditions.len() + query.variables.len()],
            atoms: query.atoms.len(),
            signature: 0,
            driver: None,
            open: query.atoms.len(),
            distinct: vec![0.0; query.variables.len()],
            rows: 1.0,
            scanned_rows: 1.0,
            cost: 0.0,
            by_key: query.output.len() <= 1,
        }
    }

    pub fn push(&mut self, step: Move) {
        match step {
            Move::Scan(atom, _) => self.driver = Some(atom),
            Move::Condition(condition) => self.marks[self.atoms + condition] = Mark::Done(self.length),
            _ => {}
        }
        self.last = Some(Rc::new(Link { step, before: self.last.take() }));
        self.length += 1;
    }

    pub fn moves_backwards(&self) -> impl Iterator<Item = &Move> {
        std::iter::successors(self.last.as_deref(), |link| link.before.as_deref()).map(|link| &link.step)
    }

    pub fn moves(&self) -> Vec<&Move> {
        let mut moves: Vec<&Move> = self.moves_backwards().collect();
        moves.reverse();
        moves
    }

    pub fn driver(&self) -> Option<usize> {
        self.driver
    }

    pub fn is_bound(&self, variable: VariableId) -> bool {
        self.distinct[variable] > 0.0
    }

    fn first_variable(&self) -> usize {
        self.marks.len() - self.distinct.len()
    }

    /// Whether a variable is bound, and no cut has dropped it.
    pub fn holds(&self, variable: VariableId) -> bool {
        self.is_bound(variable) && !matches!(self.marks[self.first_variable() + variable], Mark::Done(_))
    }

    /// Says that a variable which is being bound has one value for each row so far.
    pub fn determine(&mut self, variable: VariableId) {
        let at = self.first_variable() + variable;
        self.marks[at] = Mark::Determined;
    }

    /// Whether some rows may become equal when only the variables that pass a test are kept.
    pub fn may_collapse(&self, is_kept: impl Fn(VariableId) -> bool) -> bool {
        let marks = self.marks[self.first_variable()..].iter().enumerate();
        marks.into_iter().any(|(variable, &mark)| mark == Mark::Open && self.is_bound(variable) && !is_kept(variable))
    }

    pub fn open_atoms(&self) -> impl Iterator<Item = usize> {
        (0..self.atoms).filter(|&atom| self.placed_at(atom).is_none())
    }

    pub fn open_conditions(&self) -> impl Iterator<Item = usize> {
        let marks = self.marks[self.atoms..self.first_variable()].iter();
        marks.enumerate().filter(|(_, mark)| **mark == Mark::Open).map(|(condition, _)| condition)
    }

    /// The number of the move that used an atom up.
    pub fn placed_at(&self, atom: usize) -> Option<usize> {
        if let Mark::Done(at) = self.marks[atom] { Some(at as usize) } else { None }
    }

    fn mark(&mut self, at: usize, mark: Mark) {
        self.marks[at] = mark;
        let event = 2 * at as u64 + u64::from(mark == Mark::ReadInPart);
        self.signature = self.signature.wrapping_add(word::scramble(event + 1));
    }

    /// Says that the next move uses an atom up.
    pub fn place(&mut self, atom: usize) {
        self.mark(atom, Mark::Done(self.length));
        self.open -= 1;
    }

    pub fn read_in_part(&mut self, atom: usize) {
        self.mark(atom, Mark::ReadInPart);
    }

    pub fn has_atom_read_in_part(&self) -> bool {
        self.marks[..self.atoms].contains(&Mark::ReadInPart)
    }

    pub fn drop_variable(&mut self, variable: VariableId) {
        self.mark(self.first_variable() + variable, Mark::Done(self.length));
    }

    pub fn has_cuts(&self) -> bool {
        self.moves_backwards().any(|step| matches!(step, Move::Cut(_)))
    }

    /// Whether every way to go on from another state is as good from this one.
    pub fn dominates(&self, other: &Self) -> bool {
        self.signature == other.signature
            && self.cost <= other.cost
            && self.rows <= other.rows * ROWS_ALIKE
            && (self.by_key || !other.by_key)
    }

    /// Scales the rows. One is always expected, since a guess of fewer would make any later step look free.
    pub fn scale(&mut self, factor: f64) {
        self.rows = (self.rows * factor).clamp(1.0, MOST_ROWS);
    }

    /// The rows that are left when only `kept` are.
    pub fn distinct_rows(&self, kept: &[VariableId]) -> f64 {
        if !self.may_collapse(|variable| kept.contains(&variable)) {
            return self.rows;
        }
        let room = kept.iter().map(|&variable| self.distinct[variable]).product::<f64>().clamp(1.0, MOST_ROWS);
        (-room * (-COLLAPSE * self.rows / room).exp_m1()).max(1.0)
    }

    /// Copies to `part` the atoms and conditions that some moves used up.
    pub fn collect(&self, query: &Query, moves: Range<usize>, part: &mut Query) {
        let inside = (0..self.atoms).filter(|&atom| self.placed_at(atom).is_some_and(|at| moves.contains(&at)));
        part.atoms.extend(inside.map(|atom| query.atoms[atom].clone()));
        for step in &self.moves()[moves] {
            if let Move::Condition(index) = step {
                part.conditions.push(query.conditions[*index].clone());
            }
        }
    }
}
