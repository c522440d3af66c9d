//! What each move asks of its data operators, and the stage that a list of moves stands for.

use draupnir_cursors::{End, Merge, Property};
use draupnir_ir::{Comparison, Expr, Kind, VariableId};

use super::inversion::solution;
use super::prefix::{Move, Prefix, Scan};
use super::search::JoinSearch;
use crate::inspect::{Bound, as_variable, is_bound, variables_of};
use crate::need::Need;
use crate::sets::sorted_set;
use crate::{Atom, Bounds, Condition, Read, Stage, Step};

/// With fewer rows for each key, a range saves less than its search costs.
const LEAST_RANGED_ROWS: f64 = 16.0;

impl JoinSearch<'_> {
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
                need = Need { columns: sorted_set(order.clone()), whole: true, ..need }.then_sorted(order);
                need.properties.clear();
                return need;
            }
            Scan::ByHead => need = need.then_sorted(&self.head_order(atom)),
            Scan::Projected => need.properties.push(Property::Coalesced),
            Scan::Any => {}
        }
        self.without_duplicates(need, atom, scan != Scan::Any)
    }

    /// Asks for each row once if the query needs that. Otherwise, if it `may_project` and that pays, it asks that the
    /// rows which differ only under wildcards be neighbours.
    fn without_duplicates(&self, mut need: Need, atom: &Atom, may_project: bool) -> Need {
        if self.query.is_exact() {
            return need.exactly();
        }
        need.prefixes.extend((may_project && self.shrinks(atom)).then(|| atom.columns()));
        need
    }

    pub fn join_need(&self, atom: &Atom, bound: Bound) -> (Need, Option<Bounds>) {
        let key = atom.key(bound);
        if key.len() == atom.terms.len() {
            return (Need::seek(atom, key), None);
        }
        let many = self.estimates.rows(atom) > LEAST_RANGED_ROWS * self.estimates.distinct(atom, &key);
        let bounds = many.then(|| self.bounds(atom, bound)).flatten();
        let mut need = Need::seek(atom, key);
        if let Some(bounds) = &bounds {
            need = need.then_sorted(&[bounds.column]);
        }
        (self.without_duplicates(need, atom, true), bounds)
    }

    /// The tightest limits on an unbound variable of the atom.
    fn bounds(&self, atom: &Atom, bound: Bound) -> Option<Bounds> {
        let limits = |(column, term): &(usize, Expr)| {
            let own = as_variable(term).filter(|&own| !bound(own))?;
            let kind = self.query.variables[own].kind;
            let mut exclusions = 0;
            let mut bounds = Bounds { column: *column, lower: None, upper: None, end: None };
            for condition in &self.query.conditions {
                let Condition::Compare(comparison, left, right) = condition else { continue };
                let known = |side: &Expr, other: &Expr| (side == term && is_bound(other, bound)).then(|| other.clone());
                let either = || known(left, right).or_else(|| known(right, left));
                match comparison {
                    Comparison::NotEqual => exclusions += either().iter().len(),
                    Comparison::Less | Comparison::LessOrEqual if !kind.is_interned() => {
                        bounds.lower = bounds.lower.or_else(|| known(right, left));
                        bounds.upper = bounds.upper.or_else(|| known(left, right));
                    }
                    // Equal floats need not be the same word.
                    Comparison::Equal if let Some(value) = either() => {
                        return Some(Bounds { lower: Some(value.clone()), upper: Some(value), ..bounds });
                    }
                    _ => {}
                }
            }
            // The two words at an end hold one that is not the limit, or else one that is not excluded.
            let limits = bounds.lower.iter().chain(&bounds.upper).count();
            let tests = if (limits, exclusions) == (0, 1) { 1 } else { limits };
            bounds.end = self.wanted_end(atom, own, tests, bound).filter(|_| tests > 0);
            if kind == Kind::Float {
                // Both words next to a limit may be zeros that fail it, so only the far end of an open range will do.
                let is_open = limits == 1 && !variables_of(&self.query.output).contains(&own);
                let far = if bounds.lower.is_some() { End::Greatest } else { End::Least };
                bounds.end = bounds.end.and(is_open.then_some(far));
            }
            (limits > 0 || bounds.end.is_some()).then_some(bounds)
        };
        atom.terms.iter().filter_map(limits).max_by_key(|bounds| bounds.lower.is_some() && bounds.upper.is_some())
    }

    /// The end of its range that is enough for a variable which only has to exist, or whose extreme the head keeps.
    /// It has that many `tests`.
    fn wanted_end(&self, atom: &Atom, own: VariableId, tests: usize, bound: Bound) -> Option<End> {
        let query = self.query;
        let is_folded = query.output.last() == Some(&Expr::Variable(own)) && query.merge != Merge::Distinct;
        let alone = atom.variables().all(|other| other == own || bound(other));
        if !alone || query.is_exact() || query.occurrences()[own] != 1 + tests + usize::from(is_folded) {
            return None;
        }
        Some(if is_folded && query.merge == Merge::Max { End::Greatest } else { End::Least })
    }

    /// The atom with only its bound terms and `variable`, read as one set for each key.
    pub fn set_read(&self, atom: &Atom, variable: VariableId, bound: Bound) -> Read {
        let mut part = atom.clone();
        part.terms.retain(|(_, term)| is_bound(term, &|other| other == variable || bound(other)));
        let need = Need::seek(&part, atom.key(bound)).exactly();
        Read::new(part, need)
    }

    /// Like [`Self::set_read`], for a union, which does not mind getting a value several times.
    pub fn union_read(&self, atom: &Atom, variable: VariableId, bound: Bound) -> Read {
        let mut read = self.set_read(atom, variable, bound);
        read.need.ends_in = atom.column_of(variable).filter(|_| !self.shrinks(atom));
        read
    }

    /// Writes out a complete state that has no cuts.
    pub fn stage(&self, state: &Prefix) -> Stage {
        let query = self.query;
        let mut scan = None;
        let mut steps = Vec::new();
        let mut known = vec![false; query.variables.len()];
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
        let exact = query.is_exact();
        let can_fail = query.conditions.iter().any(|it| it.fallible().is_some());
        Stage {
            scan,
            steps,
            target: query.target,
            output: query.output.clone(),
            variables: query.variables.clone(),
            exact,
            one_row_is_enough: !exact && !can_fail && variables_of(&query.output).is_empty(),
            cost_per_row: state.cost / state.scanned_rows,
        }
    }

    fn step_of(&self, condition: &Condition, bound: Bound) -> Step {
        let definition = condition.definition(bound).map(|(variable, term)| (variable, term.clone()));
        if let Some((variable, term)) = definition.or_else(|| solution(condition, &self.solvable, bound)) {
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
                if finish.limits().next().is_some() {
                    need = need.then_sorted(&all[atom.terms.len()..]).exactly();
                }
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
