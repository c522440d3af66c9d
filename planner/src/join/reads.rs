//! What each move asks of its data operators, and the stage that a list of moves stands for.

use draupnir_cursors::{End, Merge};
use draupnir_ir::{Comparison, Expr, Kind, VariableId};

use super::search::Search;
use super::state::{Move, Scan, State};
use crate::need::{Need, union};
use crate::query::{Atom, Condition, as_variable, is_bound, variables_of};
use crate::{Bounds, Read, Stage, Step};

/// With fewer rows for each key, a range saves less than its search costs.
const LEAST_RANGED_ROWS: f64 = 16.0;

/// The columns of an atom whose values are known.
pub(super) fn key_of(atom: &Atom, bound: &impl Fn(VariableId) -> bool) -> Vec<usize> {
    atom.terms.iter().filter(|(_, term)| is_bound(term, bound)).map(|&(column, _)| column).collect()
}

impl<'a> Search<'a> {
    /// Whether leaving out the wildcards of an atom leaves far fewer rows.
    pub fn shrinks(&self, atom: &Atom) -> bool {
        2.0 * self.estimates.distinct(atom, &atom.columns()) < self.estimates.rows(atom)
    }

    /// The columns of an atom that hold the head's key, as far as it has that.
    pub fn head_order(&self, atom: &Atom) -> Vec<usize> {
        self.head_key.iter().map_while(|&variable| atom.column_of(variable)).collect()
    }

    pub fn scan_need(&self, atom: &Atom, scan: Scan) -> Need {
        let mut need = Need { preferred: self.head_order(atom), ..Need::scan(atom) };
        match scan {
            Scan::Slices => {
                let order = &self.estimates.graph.flows[atom.flow].order;
                need = Need { columns: union(order, &[]), whole: true, ..need }.then_sorted(order);
                need.properties.clear();
                return need;
            }
            Scan::ByHead => need = need.then_sorted(&self.head_order(atom)),
            Scan::Projected => need.properties.push(draupnir_cursors::Property::Coalesced),
            Scan::Any => {}
        }
        if self.query.is_exact() {
            return need.exactly();
        }
        if scan != Scan::Any && self.shrinks(atom) {
            need.prefixes.push(atom.columns());
        }
        need
    }

    pub fn join_need(&self, atom: &Atom, bound: &impl Fn(VariableId) -> bool) -> (Need, Option<Bounds>) {
        let key = key_of(atom, bound);
        if key.len() == atom.terms.len() {
            return (Need::seek(atom, key), None);
        }
        let many = self.estimates.rows(atom) > LEAST_RANGED_ROWS * self.estimates.distinct(atom, &key);
        let bounds = self.bounds(atom, bound).filter(|_| many);
        let mut need = Need::seek(atom, key);
        if let Some(bounds) = &bounds {
            need = need.then_sorted(&[bounds.column]);
        }
        if self.query.is_exact() {
            need = need.exactly();
        } else if self.shrinks(atom) {
            need.prefixes.push(atom.columns());
        }
        (need, bounds)
    }

    /// The tightest limits on an unbound variable of the atom.
    fn bounds(&self, atom: &Atom, bound: &impl Fn(VariableId) -> bool) -> Option<Bounds> {
        let limits = |(column, term): &(usize, Expr)| {
            let own = as_variable(term).filter(|&own| !bound(own))?;
            let (is_ordered, mut exclusions) = (!self.query.variables[own].kind.is_interned(), 0);
            let mut bounds = Bounds { column: *column, lower: None, upper: None, end: None };
            for condition in &self.query.conditions {
                let Condition::Compare(comparison, left, right) = condition else { continue };
                let known = |side: &Expr, other: &Expr| (side == term && is_bound(other, bound)).then(|| other.clone());
                match comparison {
                    Comparison::NotEqual => {
                        exclusions += known(left, right).or_else(|| known(right, left)).iter().len()
                    }
                    Comparison::Less | Comparison::LessOrEqual if is_ordered => {
                        bounds.lower = bounds.lower.or_else(|| known(right, left));
                        bounds.upper = bounds.upper.or_else(|| known(left, right));
                    }
                    // Equal floats need not be the same word.
                    Comparison::Equal if let Some(value) = known(left, right).or_else(|| known(right, left)) => {
                        return Some(Bounds { lower: Some(value.clone()), upper: Some(value), ..bounds });
                    }
                    _ => {}
                }
            }
            // The two words at an end hold one that is not the limit, or else one that is not excluded.
            let limits = bounds.lower.iter().chain(&bounds.upper).count();
            let tests = if (limits, exclusions) == (0, 1) { 1 } else { limits };
            bounds.end = self.wanted_end(atom, own, tests, bound).filter(|_| tests > 0);
            if self.query.variables[own].kind == Kind::Float {
                // Both words next to a limit may be zeros that fail it, so only the far end of an open range will do.
                let is_open = limits == 1 && !variables_of(&self.query.output).contains(&own);
                bounds.end = bounds
                    .end
                    .filter(|_| is_open)
                    .map(|_| if bounds.lower.is_some() { End::Greatest } else { End::Least });
            }
            (limits > 0 || bounds.end.is_some()).then_some(bounds)
        };
        atom.terms.iter().filter_map(limits).max_by_key(|bounds| bounds.lower.is_some() && bounds.upper.is_some())
    }

    /// The end of its range that is enough for a variable which only has to exist, or whose extreme the head keeps.
    /// It has that many `tests`.
    fn wanted_end(
        &self,
        atom: &Atom,
        own: VariableId,
        tests: usize,
        bound: &impl Fn(VariableId) -> bool,
    ) -> Option<End> {
        let query = self.query;
        let is_folded = query.output.last() == Some(&Expr::Variable(own)) && query.merge != Merge::Distinct;
        let alone = atom.variables().all(|other| other == own || bound(other));
        if !alone || query.is_exact() || query.occurrences()[own] != 1 + tests + usize::from(is_folded) {
            return None;
        }
        Some(if is_folded && query.merge == Merge::Max { End::Greatest } else { End::Least })
    }

    /// The atom with only its bound terms and `variable`, read as one set for each key.
    pub fn set_read(&self, atom: &Atom, variable: VariableId, bound: &impl Fn(VariableId) -> bool) -> Read {
        let mut part = atom.clone();
        part.terms.retain(|(_, term)| is_bound(term, &|other| other == variable || bound(other)));
        let need = Need::seek(&part, key_of(atom, bound)).exactly();
        Read::new(part, need)
    }

    /// Like [`Self::set_read`], for a union, which does not mind getting a value several times.
    pub fn union_read(&self, atom: &Atom, variable: VariableId, bound: &impl Fn(VariableId) -> bool) -> Read {
        let mut read = self.set_read(atom, variable, bound);
        read.need.ends_in = atom.column_of(variable).filter(|_| !self.shrinks(atom));
        read
    }

    /// Writes out a complete state that has no cuts.
    pub fn stage(&self, state: &State) -> Stage {
        let query = self.query;
        let (mut scan, mut steps, mut known) = (None, Vec::new(), vec![false; query.variables.len()]);
        for step in &state.moves {
            let bound = |variable: VariableId| known[variable];
            let step = match *step {
                Move::Scan(atom, how) => {
                    let atom = &query.atoms[atom];
                    atom.variables().for_each(|variable| known[variable] = true);
                    scan = Some(Read::new(atom.clone(), self.scan_need(atom, how)));
                    continue;
                }
                Move::Join(atom) => {
                    let (need, bounds) = self.join_need(&query.atoms[atom], &bound);
                    let binds = need.key_len < query.atoms[atom].terms.len();
                    let read = Read::new(query.atoms[atom].clone(), need);
                    if binds { Step::Probe(read, bounds) } else { Step::Exists(read, false) }
                }
                Move::Union(atom) => {
                    let moved = variables_of(query.output.last())[0];
                    Step::Union(self.union_read(&query.atoms[atom], moved, &bound))
                }
                Move::Intersect(variable, ref atoms) => {
                    let read = |&atom: &usize| self.set_read(&query.atoms[atom], variable, &bound);
                    Step::Intersect(variable, atoms.iter().map(read).collect())
                }
                Move::Condition(index) => self.step_of(&query.conditions[index], &bound),
                Move::Cut(_) => continue,
            };
            step.variables().into_iter().for_each(|variable| known[variable] = true);
            steps.push(step);
        }
        let (output, variables, cost_per_row) =
            (query.output.clone(), query.variables.clone(), state.cost / state.scanned_rows);
        let (exact, can_fail) = (query.is_exact(), query.conditions.iter().any(|it| it.fallible().is_some()));
        let one_row_is_enough = !exact && !can_fail && variables_of(&output).is_empty();
        Stage { scan, steps, target: query.target, output, variables, exact, one_row_is_enough, cost_per_row }
    }

    fn step_of(&self, condition: &Condition, bound: &impl Fn(VariableId) -> bool) -> Step {
        if let Some((variable, term)) = condition.definition(bound) {
            return Step::Define(variable, term.clone());
        }
        if let Some((variable, term)) = self.solution(condition, bound) {
            return Step::Define(variable, term);
        }
        match condition.clone() {
            Condition::Compare(comparison, left, right) => Step::Filter(comparison, left, right),
            Condition::Member { atom, negated } => {
                let need = Need::seek(&atom, atom.columns());
                Step::Exists(Read::new(atom, need), negated)
            }
            Condition::Lookup { atom, result, finish } => {
                let all: Vec<usize> = (0..self.estimates.graph.flows[atom.flow].columns.len()).collect();
                let mut need = Need { columns: all.clone(), ..Need::seek(&atom, atom.columns()) }.exactly();
                need.prefixes.push(all[..all.len() - 1].to_vec());
                Step::Lookup(Read::new(atom, need), result, finish)
            }
            Condition::Record(record) if bound(record.variable) => Step::Unpack(record),
            Condition::Record(record) => Step::Pack(record),
            Condition::Range(range) => Step::Range(range),
            Condition::Split(split) => Step::Split(split),
            Condition::Fails(term) => Step::Fails(term),
        }
    }
}
