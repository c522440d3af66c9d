//! Moves parts of a body into flows of their own, which are computed before the rule or follow a recursion's deltas.
//!
//! | Rewrite | Example | Without it |
//! |---|---|---|
//! | guard | `c(y), d(y)` in `a(x) :- b(x), c(y), d(y).` | it is joined again in each round, with every `x` |
//! | computed key | `n(y)` with `y % 7` in `n(x), n(y), x % 5 = y % 7` | all pairs are compared |
//! | fields | `p(r)` with `a` and `b` in `q(a), p(r), r = [a, b]` | `p` cannot be searched by `a` |
//! | early fold | `e(y, z)` as a count for each `y` in `count : { e(x, y), e(y, z) }` | every path is visited |
//! | early choice | `e(k, y)` as the least `y` of each `k` in `c(x, y) :- e(x, k), e(k, y).` with a choice by `x` | every pair is a candidate |
//! | best symbol | `q(y)` as its least symbol in `r(x) :- p(x), q(y), y < x.` | all pairs are compared |
//! | [bands](super::bands) | `x - y < 3` as a limit on `y` in `n(x), n(y), x - y < 3, y - x < 3` | all pairs are compared |
//! | [circular bands](super::circular) | `n(y)` by its place on a circle, if those differences wrap | all pairs are compared |
//! | [intervals](super::intervals) | `s(lo, hi)` by length in `p(x, y), s(lo, hi), lo < y, x < hi` | half of all pairs are compared |
//!
//! But for fields, circular bands and intervals, only atoms of complete flows move, and only conditions that cannot fail. A part that may overflow is
//! [speculative](crate::Stratum::is_speculative).

use draupnir_cursors::{End, Merge, Version};
use draupnir_ir::{Comparison, Expr, Functor, Kind, VariableId};
use petgraph::unionfind::UnionFind;

use super::bands::solve_bands;
use super::circular::index_circular_band;
use super::copies::{can_follow, copy_of};
use super::intervals::index_intervals;
use super::task::{Body, Eagerness, TaskBuilder};
use crate::GroupAction;
use crate::inspect::{as_variable, variables_of};
use crate::query::{Atom, Condition, Query, ground};
use crate::rules::{call, integer};
use crate::sets::{sorted_set, without_repeats};

/// Longer bodies are left as they are, because the rewrites are quadratic or worse in their length.
const MOST_ATOMS: usize = 32;

struct Hoisting<'t, 'a> {
    task: &'t mut TaskBuilder<'a>,
    query: Query,
}

/// A part of a body that can be folded ahead of the rest.
struct Foldable {
    body: Body,
    /// The variables that the part shares with the rest.
    key: Vec<VariableId>,
    /// The factors of the folded value that the part binds.
    factors: Vec<Expr>,
}

/// Applies the rewrites to a query of a task.
pub(super) fn hoist(task: &mut TaskBuilder, query: Query) -> Query {
    if task.eagerness == Eagerness::Guarded || !(2..=MOST_ATOMS).contains(&query.atoms.len()) {
        return query;
    }
    let mut hoisting = Hoisting { task, query };
    while hoisting.guard().or_else(|| hoisting.computed_key()).or_else(|| hoisting.fields()).is_some() {}
    if hoisting.task.eagerness == Eagerness::Cheapest {
        hoisting.fold_early();
        hoisting.query.variables = hoisting.task.variables[..].into();
        while hoisting.choose_early().or_else(|| hoisting.best_symbol()).is_some() {}
    }
    let Hoisting { task, mut query } = hoisting;
    if !solve_bands(task, &mut query) && task.eagerness == Eagerness::Cheapest && !index_circular_band(task, &mut query)
    {
        index_intervals(task, &mut query);
    }
    Query { variables: task.variables[..].into(), ..query }
}

impl Hoisting<'_, '_> {
    fn is_complete(&self, atom: &Atom) -> bool {
        self.task.builder.is_complete(atom)
    }

    fn can_move(&self, condition: &Condition) -> bool {
        let tests = matches!(condition, Condition::Compare(..) | Condition::Member { .. } | Condition::Record(_));
        tests && condition.fallible().is_none() && condition.atom().is_none_or(|atom| self.is_complete(atom))
    }

    /// For each variable, a label that it shares with those that atoms and conditions connect it to. `without` one
    /// condition, only those others count that can lead from one atom to another, and no mere test.
    fn connected_parts(&self, without: Option<usize>) -> Vec<usize> {
        let is_test =
            |it: &Condition| matches!(it, Condition::Member { .. } | Condition::Compare(Comparison::NotEqual, ..));
        let conditions = self.query.conditions.iter().enumerate();
        let conditions =
            conditions.filter(|&(index, it)| without.is_none_or(|without| index != without && !is_test(it)));
        let mut parts = UnionFind::new(self.task.variables.len());
        for link in
            conditions.map(|(_, it)| it.variables()).chain(self.query.atoms.iter().map(|it| it.variables().collect()))
        {
            link.iter().for_each(|&variable| _ = parts.union(link[0], variable));
        }
        parts.into_labeling()
    }

    /// Replaces a part of the body that shares no variable with the rest or the head by whether it has a binding.
    fn guard(&mut self) -> Option<()> {
        let query = &self.query;
        let parts = (!query.is_exact()).then(|| self.connected_parts(None))?;
        let of_atom = |atom: &Atom| atom.variables().next().map(|variable| parts[variable]);
        let of_condition = |condition: &Condition| condition.variables().first().map(|&variable| parts[variable]);
        let is_guard = |&part: &usize| {
            variables_of(&query.output).into_iter().all(|variable| parts[variable] != part)
                && query.atoms.iter().any(|atom| of_atom(atom) != Some(part))
                && query.atoms.iter().all(|atom| of_atom(atom) != Some(part) || self.is_complete(atom))
                && query.conditions.iter().all(|it| of_condition(it) != Some(part) || self.can_move(it))
        };
        let part = query.atoms.iter().filter_map(of_atom).find(is_guard)?;
        let mut atoms: Vec<Atom> = self.query.atoms.extract_if(.., |atom| of_atom(atom) == Some(part)).collect();
        let conditions = self.query.conditions.extract_if(.., |it| of_condition(it) == Some(part)).collect();
        // If another atom has no rows, the guard is not needed, and it may be costly.
        let others = self.query.atoms.iter().filter(|atom| self.is_complete(atom));
        atoms.extend(others.map(|atom| Atom { terms: Vec::new(), ..atom.clone() }));
        self.query.atoms.push(self.task.add_part("guard", Body { atoms, conditions }, &[]));
        Some(())
    }

    /// Where only an equation of two computed terms joins two parts, stores one of the terms beside its atom.
    fn computed_key(&mut self) -> Option<()> {
        let query = &self.query;
        let (index, at, stored, sought) = query.conditions.iter().enumerate().find_map(|(index, condition)| {
            let Condition::Compare(Comparison::Same, left @ Expr::Call(_), right @ Expr::Call(_)) = condition else {
                return None;
            };
            let parts = self.connected_parts(Some(index));
            [(left, right), (right, left)].into_iter().find_map(|(stored, sought)| {
                let own = variables_of([stored]);
                let holds = |atom: &Atom| self.is_complete(atom) && own.iter().all(|&it| atom.has(it));
                let apart = parts[*variables_of([sought]).first()?] != parts[*own.first()?];
                Some((index, query.atoms.iter().position(holds).filter(|_| apart)?, stored.clone(), sought.clone()))
            })
        })?;
        // The tests of its rows come along, so that the term is not computed, and cannot warn, where they fail.
        let is_own = |variable| query.atoms[at].has(variable);
        let atoms = query.atoms.iter().filter(|atom| self.is_complete(atom) && atom.variables().all(is_own));
        let conditions =
            query.conditions.iter().filter(|it| self.can_move(it) && it.variables().into_iter().all(is_own));
        let mut body = Body { atoms: atoms.cloned().collect(), conditions: conditions.cloned().collect() };
        let key = self.task.name(&mut body, stored);
        let variables: Vec<VariableId> = [key].into_iter().chain(query.atoms[at].variables()).collect();
        self.query.atoms[at] = self.task.add_part("keyed", body, &variables);
        self.query.conditions[index] = Condition::Compare(Comparison::Same, Expr::Variable(key), sought);
        Some(())
    }

    /// Stores the fields of a record beside its atom, where only a field leads to that atom from the others.
    fn fields(&mut self) -> Option<()> {
        let query = &self.query;
        let (index, at) = query.conditions.iter().enumerate().find_map(|(index, condition)| {
            let Condition::Record(record) = condition else { return None };
            // A growing atom needs no copy if it drives the rule, or can be sought by the whole record.
            let is_searched = |atom: &Atom| {
                let others: Vec<Atom> = query.atoms.iter().filter(|other| *other != atom).cloned().collect();
                atom.version != Version::New
                    && !ground(&others, &query.conditions, self.task.variables.len()).0[record.variable]
            };
            let holds = |atom: &Atom| atom.has(record.variable) && (self.is_complete(atom) || is_searched(atom));
            let at = query.atoms.iter().position(holds)?;
            let parts = self.connected_parts(Some(index));
            let is_joined = |part| query.atoms.iter().flat_map(Atom::variables).any(|other| parts[other] == part);
            let leads_here = |field: VariableId| parts[field] != parts[record.variable] && is_joined(parts[field]);
            condition.variables().into_iter().any(leads_here).then_some((index, at))
        })?;
        let atom = self.query.atoms[at].clone();
        let condition = self.query.conditions.remove(index);
        if can_follow(self.task, &atom) {
            let row = without_repeats(condition.variables().into_iter().skip(1).chain(atom.variables()));
            let body = Body { atoms: vec![atom], conditions: vec![condition] };
            self.query.atoms[at] = copy_of(self.task, "fields", body, &row, Merge::Distinct);
            return Some(());
        }
        let variables = sorted_set(atom.variables().chain(condition.variables()));
        let add = if self.is_complete(&atom) { TaskBuilder::add_part } else { TaskBuilder::add_prelude };
        self.query.atoms[at] =
            add(self.task, "fields", Body { atoms: vec![atom], conditions: vec![condition] }, &variables);
        Some(())
    }

    /// Folds away the variables that only one atom, and the atoms and tests within its variables, name.
    ///
    /// A sum is then over the product of the folded parts, and an extreme over the one part that has its operand.
    fn fold_early(&mut self) {
        let distributes =
            !matches!(self.query.merge, Merge::Distinct | Merge::By { .. }) && !self.query.splits_floats();
        let Some(value) = self.query.output.pop_if(|_| distributes) else { return };
        let counts = value == integer(Kind::Number, 1);
        let kind = value.kind(&self.task.variables);
        let mut factors = vec![value];
        let mut totals: Vec<VariableId> = Vec::new();
        while let Some(mut part) = self.query.atoms.iter().find_map(|centre| self.foldable(centre, &factors, &totals)) {
            self.query.atoms.retain(|atom| !part.body.atoms.contains(atom));
            self.query.conditions.retain(|condition| !part.body.conditions.contains(condition));
            factors.retain(|factor| !part.factors.contains(factor));
            let only_counts = counts && !part.body.conditions.iter().flat_map(Condition::terms).any(Expr::may_overflow);
            let value = self.task.name(&mut part.body, self.product(part.factors, kind));
            let fold = self.task.part("part", part.body, &[&part.key[..], &[value]].concat(), self.query.merge);
            let total = self.task.fresh(kind);
            self.query.atoms.push(Atom::over(fold.query.target, &[&part.key[..], &[total]].concat()));
            // A count that overflows is an error at once, since no fallback could visit so many bindings.
            match only_counts && !self.task.builder.speculates(&fold) {
                true => self.task.builder.add_stratum(fold.query.target, vec![fold]),
                false => _ = self.task.add_stratum_ahead(fold),
            }
            totals.push(total);
            factors.push(Expr::Variable(total));
        }
        let mut body = Body::default();
        self.query.output.push(self.task.simple(&mut body, self.product(factors, kind)));
        self.query.conditions.extend(body.conditions);
    }

    /// Under a choice with one key, keeps only the least rows of an atom that lacks a part of that key, where its other
    /// variables go nowhere but to the columns that are chosen.
    fn choose_early(&mut self) -> Option<()> {
        let query = &self.query;
        let (keyed, chosen) = query.output.split_at(*self.task.builder.choice_key_lens.get(&query.target)?);
        let [keyed, chosen] = [keyed, chosen].map(variables_of);
        let occurrences = query.occurrences();
        let (at, own) = query.atoms.iter().enumerate().find_map(|(at, atom)| {
            let own: Vec<_> = chosen.iter().copied().filter(|&it| atom.has(it) && occurrences[it] == 2).collect();
            let pays = !own.is_empty() && keyed.iter().any(|&it| !atom.has(it));
            (pays && self.is_reducible(atom)).then_some((at, own))
        })?;
        self.reduce(at, &own, GroupAction::First);
        Some(())
    }

    /// Keeps only the least or the greatest symbol of an atom, where one inequality with another atom is all that names it.
    fn best_symbol(&mut self) -> Option<()> {
        let query = Some(&self.query).filter(|query| !query.is_exact())?;
        let (at, own, end) = query.conditions.iter().find_map(|condition| {
            let Condition::Compare(Comparison::Less | Comparison::LessOrEqual, less, greater) = condition else {
                return None;
            };
            [(less, greater, End::Least), (greater, less, End::Greatest)].into_iter().find_map(|(own, other, end)| {
                let own = as_variable(own).filter(|&it| self.task.variables[it].kind == Kind::Symbol)?;
                let at = query.atoms.iter().position(|atom| atom.has(own) && self.is_reducible(atom))?;
                let is_joined = variables_of([other]).into_iter().any(|it| !query.atoms[at].has(it));
                (is_joined && query.occurrences()[own] == 2).then_some((at, own, end))
            })
        })?;
        self.reduce(at, &[own], GroupAction::BestSymbol(end));
        Some(())
    }

    fn is_reducible(&self, atom: &Atom) -> bool {
        let is_reduced = || self.task.builder.graph.ordered_groups.values().any(|it| it.target == atom.flow);
        self.is_complete(atom) && atom.inputs.is_empty() && !is_reduced()
    }

    /// Has an action keep one value of the variables `own` of an atom, for each value of its others.
    fn reduce(&mut self, at: usize, own: &[VariableId], action: GroupAction) {
        let atom = self.query.atoms[at].clone();
        let row: Vec<_> = atom.variables().filter(|it| !own.contains(it)).chain(own.iter().copied()).collect();
        let rivals = self.task.add_part("rivals", Body::of(atom), &row).flow;
        let columns = self.task.builder.columns(rivals).to_vec();
        let kept = self.task.builder.add_ordered_ahead(rivals, row.len() - own.len(), action, columns);
        // It is the rivals that an overflow spoils, so the rule must count as their reader.
        self.task.tables.extend(self.task.builder.speculative.get(&rivals));
        self.query.atoms[at] = Atom::over(kept, &row);
    }

    /// The part of the body around one atom, if it has variables that the rest does not name.
    fn foldable(&self, centre: &Atom, factors: &[Expr], totals: &[VariableId]) -> Option<Foldable> {
        let query = self.is_complete(centre).then_some(&self.query)?;
        let within = |atom: &Atom| atom.variables().all(|it| totals.contains(&it) || centre.has(it));
        let (atoms, outer): (Vec<_>, Vec<_>) =
            query.atoms.iter().cloned().partition(|it| self.is_complete(it) && within(it));
        let generated: Vec<VariableId> = query.conditions.iter().flat_map(Condition::generated).collect();
        let is_movable = |it: &&Condition| self.can_move(it) && !it.variables().iter().any(|it| generated.contains(it));
        let movable: Vec<Condition> = query.conditions.iter().filter(is_movable).cloned().collect();
        let (bound, ready) = ground(&atoms, &movable, self.task.variables.len());
        let conditions: Vec<_> = movable.into_iter().zip(ready).filter_map(|(it, ready)| ready.then_some(it)).collect();
        let is_inner = |factor: &Expr| as_variable(factor).is_some_and(|variable| bound[variable]);
        let (factors, others): (Vec<_>, Vec<_>) = factors.iter().cloned().partition(is_inner);
        let mut outside = variables_of(query.output.iter().chain(&others));
        outside.extend(outer.iter().flat_map(Atom::variables));
        outside.extend(query.conditions.iter().filter(|it| !conditions.contains(it)).flat_map(Condition::variables));
        let key = sorted_set(outside.into_iter().filter(|&variable| bound[variable]));
        let shrinks = centre.variables().any(|variable| !key.contains(&variable) && !totals.contains(&variable));
        // A growing or demanded atom that the part would swallow whole gains nothing from it.
        let joins = outer.iter().any(|atom| self.is_complete(atom) || !within(atom));
        let pays = shrinks && joins && (query.is_exact() || !factors.is_empty());
        pays.then_some(Foldable { body: Body { atoms, conditions }, key, factors })
    }

    /// The product of some integers.
    fn product(&self, factors: Vec<Expr>, kind: Kind) -> Expr {
        let TaskBuilder { span, program, .. } = *self.task;
        let times = |left, right| call(Functor::Multiply, [kind; 2], vec![left, right], span, program.is_checked);
        factors.into_iter().filter(|factor| *factor != integer(kind, 1)).reduce(times).unwrap_or(integer(kind, 1))
    }
}
