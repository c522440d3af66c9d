//! Moves parts of a body into flows of their own, which are computed once, before the rule.
//!
//! | Rewrite | Example | Without it |
//! |---|---|---|
//! | guard | `c(y), d(y)` in `a(x) :- b(x), c(y), d(y).` | it is joined again in each round, with every `x` |
//! | computed key | `n(y)` with `y % 7` in `n(x), n(y), x % 5 = y % 7` | all pairs are compared |
//! | fields | `p(r)` with `a` and `b` in `q(a), p(r), r = [a, b]` | `p` cannot be searched by `a` |
//! | early fold | `e(y, z)` as a count for each `y` in `count : { e(x, y), e(y, z) }` | every path is visited |
//!
//! But for fields, only atoms of complete flows move, and only conditions that cannot fail. A part that may overflow is
//! [speculative](crate::Stratum::is_speculative).

use std::sync::Arc;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Call, Comparison, Constant, Expr, Functor, Kind, VariableId};

use super::body::{Body, Draft};
use super::{Groups, Lowering};
use crate::query::{Atom, Condition, Query, as_variable, ground, variables_of};
use crate::stage::temporary;
use crate::{Flow, Task};

/// Longer bodies are left as they are, because the rewrites are quadratic or worse in their length.
const MOST_ATOMS: usize = 32;

impl Lowering<'_> {
    /// Applies the rewrites to a query.
    pub(super) fn hoist(&mut self, draft: &mut Draft, mut query: Query) -> Query {
        if self.groups != Groups::Guarded && (2..=MOST_ATOMS).contains(&query.atoms.len()) {
            while self.hoist_guard(draft, &mut query)
                || self.hoist_key(draft, &mut query)
                || self.hoist_fields(draft, &mut query)
            {}
            if self.groups == Groups::Cheapest {
                self.fold_early(draft, &mut query);
            }
            query.variables = Arc::from(&draft.variables[..]);
        }
        query
    }

    pub(super) fn is_complete(&self, atom: &Atom) -> bool {
        !self.growing.contains(&atom.flow) && !self.graph.tables.contains(&atom.flow)
    }

    fn can_move(&self, condition: &Condition) -> bool {
        let tests = matches!(condition, Condition::Compare(..) | Condition::Member { .. } | Condition::Record(_));
        tests && condition.fallible().is_none() && condition.atom().is_none_or(|atom| self.is_complete(atom))
    }

    /// Adds a stratum that fills a flow with some variables of a body, and gives the atom that reads it.
    pub(super) fn add_part(
        &mut self,
        draft: &mut Draft,
        name: &str,
        body: Body,
        variables: &[VariableId],
        merge: Merge,
    ) -> Atom {
        let task = self.part(draft, name, body, variables, merge);
        let atom = Atom::over(task.query.target, variables.iter().copied());
        self.add_stratum_ahead(task);
        atom
    }

    /// Adds the flow of a part, and gives the task that fills it.
    fn part(&mut self, draft: &mut Draft, name: &str, body: Body, variables: &[VariableId], merge: Merge) -> Task {
        let name = format!("{name}:{}", self.graph.flows.len());
        let flow = self.add_flow(Flow { merge: Some(merge), ..temporary(&draft.variables, variables, name) });
        let terms = variables.iter().copied().map(Expr::Variable).collect();
        let query = draft.query(body, flow, &self.graph.flows[flow], terms);
        Task::once(draft.span, query)
    }

    /// Replaces a part of the body that shares no variable with the rest or the head by whether it has a binding.
    fn hoist_guard(&mut self, draft: &mut Draft, query: &mut Query) -> bool {
        let parts = connected_parts(query, draft.variables.len(), None);
        let part_of = |variables: Vec<VariableId>| variables.first().map(|&variable| parts[variable]);
        let is_guard = |&part: &usize| {
            let atoms = || query.atoms.iter().filter(|atom| part_of(atom.variables().collect()) == Some(part));
            let mut conditions = query.conditions.iter().filter(|it| part_of(it.variables()) == Some(part));
            variables_of(&query.output).into_iter().all(|variable| parts[variable] != part)
                && atoms().count() < query.atoms.len()
                && atoms().all(|atom| self.is_complete(atom))
                && conditions.all(|condition| self.can_move(condition))
        };
        let mut candidates = query.atoms.iter().filter_map(|atom| part_of(atom.variables().collect()));
        let (false, Some(part)) = (query.is_exact(), candidates.find(is_guard)) else { return false };
        let mut atoms: Vec<Atom> =
            query.atoms.extract_if(.., |atom| part_of(atom.variables().collect()) == Some(part)).collect();
        let conditions = query.conditions.extract_if(.., |it| part_of(it.variables()) == Some(part)).collect();
        // If another atom has no rows, the guard is not needed, and it may be costly.
        let others = query.atoms.iter().filter(|atom| self.is_complete(atom));
        atoms.extend(others.map(|atom| Atom { terms: Vec::new(), ..atom.clone() }));
        let guard = self.add_part(draft, "guard", Body { atoms, conditions }, &[], Merge::Distinct);
        query.atoms.push(guard);
        true
    }

    /// Where only an equation of two computed terms joins two parts, stores one of the terms beside its atom.
    fn hoist_key(&mut self, draft: &mut Draft, query: &mut Query) -> bool {
        let find = |(index, condition): (usize, &Condition)| {
            let Condition::Compare(Comparison::Same, left @ Expr::Call(_), right @ Expr::Call(_)) = condition else {
                return None;
            };
            let parts = connected_parts(query, draft.variables.len(), Some(index));
            [(left, right), (right, left)].into_iter().find_map(|(stored, sought)| {
                let (own, others) = (variables_of([stored]), variables_of([sought]));
                let holds = |atom: &Atom| self.is_complete(atom) && own.iter().all(|&it| atom.column_of(it).is_some());
                let apart = parts[*others.first()?] != parts[*own.first()?];
                Some((index, query.atoms.iter().position(holds).filter(|_| apart)?, stored.clone(), sought.clone()))
            })
        };
        let Some((index, at, stored, sought)) = query.conditions.iter().enumerate().find_map(find) else {
            return false;
        };
        // The tests of its rows come along, so that the term is not computed, and cannot warn, where they fail.
        let is_own = |variables: Vec<VariableId>| variables.iter().all(|&it| query.atoms[at].column_of(it).is_some());
        let atoms = query.atoms.iter().filter(|atom| self.is_complete(atom) && is_own(atom.variables().collect()));
        let conditions = query.conditions.iter().filter(|it| self.can_move(it) && is_own(it.variables()));
        let mut body = Body { atoms: atoms.cloned().collect(), conditions: conditions.cloned().collect() };
        let key = draft.name(&mut body, stored);
        let variables: Vec<VariableId> = [key].into_iter().chain(query.atoms[at].variables()).collect();
        query.atoms[at] = self.add_part(draft, "keyed", body, &variables, Merge::Distinct);
        query.conditions[index] = Condition::Compare(Comparison::Same, Expr::Variable(key), sought);
        true
    }

    /// Stores the fields of a record beside its atom, where only a field leads to that atom from the others.
    fn hoist_fields(&mut self, draft: &mut Draft, query: &mut Query) -> bool {
        let find = |(index, condition): (usize, &Condition)| {
            let Condition::Record(record) = condition else { return None };
            // A growing atom is copied in each round, so not if it drives the rule or can be sought by the whole record.
            let is_searched = |atom: &Atom| {
                let others: Vec<Atom> = query.atoms.iter().filter(|other| *other != atom).cloned().collect();
                atom.version != Version::New
                    && !ground(&others, &query.conditions, draft.variables.len()).0[record.variable]
            };
            let holds = |atom: &Atom| {
                atom.column_of(record.variable).is_some() && (self.is_complete(atom) || is_searched(atom))
            };
            let (at, parts) =
                (query.atoms.iter().position(holds)?, connected_parts(query, draft.variables.len(), Some(index)));
            let leads_here = |field: VariableId| {
                let joined = |atom: &Atom| atom.variables().any(|other| parts[other] == parts[field]);
                parts[field] != parts[record.variable] && query.atoms.iter().any(joined)
            };
            condition.variables().into_iter().any(leads_here).then_some((index, at))
        };
        let Some((index, at)) = query.conditions.iter().enumerate().find_map(find) else { return false };
        let (atom, condition) = (query.atoms.remove(at), query.conditions.remove(index));
        let mut variables: Vec<VariableId> = atom.variables().chain(condition.variables()).collect();
        variables.sort_unstable();
        variables.dedup();
        let (is_complete, body) = (self.is_complete(&atom), Body { atoms: vec![atom], conditions: vec![condition] });
        let fields = match is_complete {
            true => self.add_part(draft, "fields", body, &variables, Merge::Distinct),
            false => Atom::over(self.add_prelude(draft, "fields", body, &variables), variables),
        };
        query.atoms.insert(at, fields);
        true
    }

    /// Folds away the variables that only one atom, and the atoms and tests within its variables, name.
    ///
    /// A sum is then over the product of the folded parts, and an extreme over the one part that has its operand.
    fn fold_early(&mut self, draft: &mut Draft, query: &mut Query) {
        let splits = query.conditions.iter().any(|condition| matches!(condition, Condition::Split(_)));
        let distributes = !matches!(query.merge, Merge::Distinct | Merge::By { .. });
        let Some(value) = query.output.pop_if(|_| !splits && distributes) else { return };
        let counts = value == Expr::Constant(Constant::Number(1));
        let (kind, mut factors) = (value.kind(&draft.variables), vec![value]);
        let mut totals: Vec<VariableId> = Vec::new();
        while let Some((part, key, inner)) =
            (0..query.atoms.len()).find_map(|at| self.foldable(draft, query, at, &factors, &totals))
        {
            let mut body = Body {
                atoms: query.atoms.extract_if(.., |atom| part.atoms.contains(atom)).collect(),
                conditions: query.conditions.extract_if(.., |it| part.conditions.contains(it)).collect(),
            };
            factors.retain(|factor| !inner.contains(factor));
            let only_counts = counts && !body.conditions.iter().flat_map(Condition::terms).any(Expr::may_overflow);
            let value = self.product(inner, kind, draft);
            let value = draft.name(&mut body, value);
            let task = self.part(draft, "part", body, &[&key[..], &[value]].concat(), query.merge);
            let (flow, total) = (task.query.target, draft.fresh(kind));
            // A count that overflows is an error at once, since no fallback could visit so many bindings.
            match only_counts && !self.speculates(&task) {
                true => self.add_stratum(flow, vec![task]),
                false => self.add_stratum_ahead(task),
            }
            query.atoms.push(Atom::over(flow, key.into_iter().chain([total])));
            totals.push(total);
            factors.push(Expr::Variable(total));
        }
        let mut body = Body::default();
        query.output.push(match self.product(factors, kind, draft) {
            call @ Expr::Call(_) => Expr::Variable(draft.name(&mut body, call)),
            simple => simple,
        });
        query.conditions.extend(body.conditions);
    }

    /// The part of a body around one atom, the variables that it shares with the rest, and its factors, if it has
    /// other variables.
    fn foldable(
        &self,
        draft: &Draft,
        query: &Query,
        at: usize,
        factors: &[Expr],
        totals: &[VariableId],
    ) -> Option<(Body, Vec<VariableId>, Vec<Expr>)> {
        let centre = Some(&query.atoms[at]).filter(|atom| self.is_complete(atom))?;
        let within = |atom: &Atom| atom.variables().all(|it| totals.contains(&it) || centre.column_of(it).is_some());
        let (atoms, outer): (Vec<_>, Vec<_>) =
            query.atoms.iter().cloned().partition(|it| self.is_complete(it) && within(it));
        let generated: Vec<VariableId> = query.conditions.iter().flat_map(Condition::generated).collect();
        let is_movable = |it: &&Condition| self.can_move(it) && !it.variables().iter().any(|it| generated.contains(it));
        let movable: Vec<Condition> = query.conditions.iter().filter(is_movable).cloned().collect();
        let (bound, ready) = ground(&atoms, &movable, draft.variables.len());
        let conditions: Vec<_> = movable.into_iter().zip(ready).filter_map(|(it, ready)| ready.then_some(it)).collect();
        let is_inner = |factor: &Expr| as_variable(factor).is_some_and(|variable| bound[variable]);
        let (inner, others): (Vec<_>, Vec<_>) = factors.iter().cloned().partition(is_inner);
        let mut key = variables_of(query.output.iter().chain(&others));
        key.extend(outer.iter().flat_map(Atom::variables));
        key.extend(query.conditions.iter().filter(|it| !conditions.contains(it)).flat_map(Condition::variables));
        key.retain(|&variable| bound[variable]);
        key.sort_unstable();
        key.dedup();
        let shrinks = centre.variables().any(|variable| !key.contains(&variable) && !totals.contains(&variable));
        // A growing or demanded atom that the part would swallow whole gains nothing from it.
        let joins = outer.iter().any(|atom| self.is_complete(atom) || !within(atom));
        (shrinks && joins && (query.is_exact() || !inner.is_empty())).then_some((
            Body { atoms, conditions },
            key,
            inner,
        ))
    }

    /// The product of some integers.
    fn product(&self, factors: Vec<Expr>, kind: Kind, draft: &Draft) -> Expr {
        let one = Expr::Constant(if kind == Kind::Unsigned { Constant::Unsigned(1) } else { Constant::Number(1) });
        let times = |left, right| {
            let call = Call::new(Functor::Multiply, [kind; 2], vec![left, right], draft.span);
            Expr::Call(Box::new(Call { is_checked: self.program.is_checked, ..call }))
        };
        factors.into_iter().filter(|factor| *factor != one).reduce(times).unwrap_or(one)
    }
}

/// For each variable, the least one that atoms and conditions connect it to. Asked what is left `without` one condition,
/// it counts only those that can lead from one atom to another, and no mere test.
fn connected_parts(query: &Query, variables: usize, without: Option<usize>) -> Vec<VariableId> {
    let conditions = query.conditions.iter().enumerate();
    let is_test =
        |it: &Condition| matches!(it, Condition::Member { .. } | Condition::Compare(Comparison::NotEqual, ..));
    let conditions = conditions.filter(|&(index, it)| without.is_none_or(|without| index != without && !is_test(it)));
    let links =
        query.atoms.iter().map(|atom| atom.variables().collect()).chain(conditions.map(|(_, it)| it.variables()));
    let mut parts: Vec<VariableId> = (0..variables).collect();
    for link in links {
        let joined: Vec<VariableId> = link.iter().map(|&variable: &VariableId| parts[variable]).collect();
        let least = joined.iter().copied().min().unwrap_or(0);
        parts.iter_mut().filter(|part| joined.contains(part)).for_each(|part| *part = least);
    }
    parts
}
