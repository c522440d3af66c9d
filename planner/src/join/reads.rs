//! What each move asks of its data operators, and the stage that a list of moves stands for.

use std::borrow::Cow;

use draupnir_cursors::{End, Merge, Property};
use draupnir_ir::{Comparison, Expr, Kind, VariableId};

use super::inversion::solution;
use super::model::CostModel;
use super::prefix::{Move, Prefix, Scan};
use super::texts::inline_texts;
use crate::inspect::{Bound, as_variable, is_bound, variables_of};
use crate::need::Need;
use crate::rules::fresh;
use crate::sets::sorted_set;
use crate::{Atom, Bounds, Condition, Read, Stage, Step};

/// With fewer rows for each key, a range saves less than its search costs.
const LEAST_RANGED_ROWS: f64 = 16.0;

/// The limits of a probe, as [`Bounds`] that borrow from the query.
pub(super) struct Limits<'q> {
    pub column: usize,
    pub lower: Option<&'q Expr>,
    pub upper: Option<&'q Expr>,
    pub end: Option<End>,
}

impl<'a> CostModel<'a> {
    /// Whether leaving out the wildcards of an atom leaves far fewer rows.
    pub fn shrinks(&self, atom: usize) -> bool {
        2.0 * self.distinct(atom, &self.atoms[atom].columns) < self.atoms[atom].rows
    }

    pub fn scan_need(&self, index: usize, scan: Scan) -> Need {
        let atom = &self.query.atoms[index];
        // The columns that hold the head's key, as far as the atom has that.
        let head_order: Vec<usize> = self.head_key.iter().map_while(|&variable| atom.column_of(variable)).collect();
        let mut need = Need { preferred: head_order.clone(), ..Need::scan(atom) };
        match scan {
            Scan::Slices => {
                let order = &self.estimates.graph.flows[atom.flow].order;
                need = Need { columns: sorted_set(order.clone()), whole: true, ..need }.then_sorted(order);
                need.properties.clear();
                return need;
            }
            Scan::ByHead => need = need.then_sorted(&head_order),
            Scan::Projected => need.properties.push(Property::Coalesced),
            Scan::Any => {}
        }
        self.without_duplicates(need, index, scan != Scan::Any)
    }

    /// Asks for each row once if the query needs that. Otherwise, if it `may_project` and that pays, it asks that the
    /// rows which differ only under wildcards be neighbours.
    fn without_duplicates(&self, mut need: Need, atom: usize, may_project: bool) -> Need {
        if self.query.is_exact() {
            return need.exactly();
        }
        need.prefixes.extend((may_project && self.shrinks(atom)).then(|| self.atoms[atom].columns.to_vec()));
        need
    }

    /// What a probe needs that has limits on the column `ranged`, if any.
    pub fn join_need(&self, index: usize, key: &[usize], ranged: Option<usize>) -> Need {
        let atom = &self.query.atoms[index];
        let need = Need::seek(atom, key.to_vec());
        match ranged {
            _ if key.len() == atom.terms.len() => need,
            Some(column) => self.without_duplicates(need.then_sorted(&[column]), index, true),
            None => self.without_duplicates(need, index, true),
        }
    }

    /// The tightest limits on an unbound variable of an atom, if they are worth a search.
    pub fn bounds(&self, index: usize, key: &[usize], bound: Bound) -> Option<Limits<'a>> {
        let atom = &self.query.atoms[index];
        let limits = |(column, term): &(usize, Expr)| {
            let own = as_variable(term).filter(|&own| !bound(own))?;
            let kind = self.query.variables[own].kind;
            let mut exclusions = 0;
            let mut bounds = Limits { column: *column, lower: None, upper: None, end: None };
            for condition in &self.query.conditions {
                let Condition::Compare(comparison, left, right) = condition else { continue };
                let known = |side: &Expr, other: &'a Expr| (side == term && is_bound(other, bound)).then_some(other);
                let either = || known(left, right).or_else(|| known(right, left));
                match comparison {
                    Comparison::NotEqual => exclusions += either().iter().len(),
                    Comparison::Less | Comparison::LessOrEqual if !kind.is_interned() => {
                        bounds.lower = bounds.lower.or_else(|| known(right, left));
                        bounds.upper = bounds.upper.or_else(|| known(left, right));
                    }
                    // Equal floats need not be the same word.
                    Comparison::Equal if let Some(value) = either() => {
                        return Some(Limits { lower: Some(value), upper: Some(value), ..bounds });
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
        let limited = atom.terms.iter().filter(|_| self.atoms[index].is_compared).filter_map(limits);
        let tightest = limited.max_by_key(|bounds| bounds.lower.is_some() && bounds.upper.is_some());
        tightest.filter(|_| self.atoms[index].rows > LEAST_RANGED_ROWS * self.distinct(index, key))
    }

    /// The end of its range that is enough for a variable which only has to exist, or whose extreme the head keeps.
    /// It has that many `tests`.
    fn wanted_end(&self, atom: &Atom, own: VariableId, tests: usize, bound: Bound) -> Option<End> {
        let query = self.query;
        let is_folded = query.output.last() == Some(&Expr::Variable(own)) && query.merge != Merge::Distinct;
        let alone = atom.variables().all(|other| other == own || bound(other));
        let in_head = query.output.iter().filter(|&term| as_variable(term) == Some(own)).count();
        if !alone || query.is_exact() || self.uses[own] + in_head != 1 + tests + usize::from(is_folded) {
            return None;
        }
        Some(if is_folded && query.merge == Merge::Max { End::Greatest } else { End::Least })
    }

    /// The atom with only its bound terms and `variable`, read as one set for each key.
    pub fn set_read(&self, index: usize, variable: VariableId, bound: Bound) -> Read {
        let atom = &self.query.atoms[index];
        let mut part = atom.clone();
        part.terms.retain(|(_, term)| is_bound(term, &|other| other == variable || bound(other)));
        let need = Need::seek(&part, atom.key(bound)).exactly();
        Read::new(part, need)
    }

    /// Like [`Self::set_read`], for a union, which does not mind getting a value several times.
    pub fn union_read(&self, atom: usize, variable: VariableId, bound: Bound) -> Read {
        let mut read = self.set_read(atom, variable, bound);
        read.need.ends_in = self.query.atoms[atom].column_of(variable).filter(|_| !self.shrinks(atom));
        read
    }

    /// Writes out a complete state that has no cuts.
    pub fn stage(&self, state: &Prefix) -> Stage {
        let query = self.query;
        let mut scan = None;
        let mut steps = Vec::new();
        let mut variables = Cow::Borrowed(&query.variables[..]);
        let mut known = vec![false; query.variables.len()];
        for step in state.moves() {
            let bound = |variable: VariableId| known[variable];
            let step = match *step {
                Move::Scan(index, how) => {
                    let atom = &query.atoms[index];
                    atom.variables().for_each(|variable| known[variable] = true);
                    scan = Some(Read::new(atom.clone(), self.scan_need(index, how)));
                    continue;
                }
                Move::Join(atom) => {
                    let key = query.atoms[atom].key(&bound);
                    let own = |Limits { column, lower, upper, end }| Bounds {
                        column,
                        lower: lower.cloned(),
                        upper: upper.cloned(),
                        end,
                    };
                    let bounds = self.bounds(atom, &key, &bound).map(own);
                    let need = self.join_need(atom, &key, bounds.as_ref().map(|bounds| bounds.column));
                    let binds = need.key_len < query.atoms[atom].terms.len();
                    let read = Read::new(query.atoms[atom].clone(), need);
                    if binds { Step::Probe(read, bounds) } else { Step::Exists(read, false) }
                }
                Move::JoinByPart(index, ref part) => {
                    let mut atom = query.atoms[index].clone();
                    let mut tests = Vec::new();
                    for (_, term) in
                        atom.terms.iter_mut().filter(|(at, term)| !part.contains(at) && is_bound(term, &bound))
                    {
                        let kind = term.kind(&query.variables);
                        let stored = Expr::Variable(fresh(variables.to_mut(), kind));
                        tests.push(Step::Filter(Comparison::Same, stored.clone(), std::mem::replace(term, stored)));
                    }
                    query.atoms[index].variables().for_each(|variable| known[variable] = true);
                    steps.push(Step::Probe(Read::new(atom, self.join_need(index, part, None)), None));
                    steps.extend(tests);
                    continue;
                }
                Move::Union(atom) => {
                    let moved = variables_of(query.output.last())[0];
                    Step::Union(self.union_read(atom, moved, &bound))
                }
                Move::Intersect(variable, ref atoms) => {
                    let read = |&atom: &usize| self.set_read(atom, variable, &bound);
                    Step::Intersect(variable, atoms.iter().map(read).collect())
                }
                Move::Condition(index) => self.step_of(&query.conditions[index], &bound),
                Move::Cut(_) => continue,
            };
            step.variables().into_iter().for_each(|variable| known[variable] = true);
            steps.push(step);
        }
        if let Some(&&Move::Scan(index, Scan::Any)) = state.moves().first()
            && let Some(order) = self.order_for_ranges(index, &steps)
        {
            let need = self.without_duplicates(Need::scan(&query.atoms[index]).then_sorted(&order), index, true);
            scan = Some(Read::new(query.atoms[index].clone(), need));
        }
        inline_texts(&mut steps, &query.output);
        let exact = query.is_exact();
        let can_fail = query.conditions.iter().any(|it| it.fallible().is_some());
        Stage {
            scan,
            steps,
            target: query.target,
            output: query.output.clone(),
            variables: if let Cow::Owned(more) = variables { more.into() } else { query.variables.clone() },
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
