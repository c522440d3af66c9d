//! The jobs that take the changes of lower units through a unit.
//!
//! A binding of a rule is *lost* if it held before and one of its literals no longer does, and *gained* the other way
//! round. There is one rule for each literal that can be the cause, driven by the rows that changed.
//!
//! In a recursion, counting does not work, and deleting all that follows from a lost row deletes nearly everything. So
//! a row that loses a derivation stays if it has another from rows of lower ranks. Those that go are then derived again
//! where they can be, with new ranks.

use draupnir_ir::{Aggregate, Argument, Atom, Expr, Functor, Kind, Literal, RelationId, Rule, VariableId};

use super::job::{JobBuilder, and, bind, bind_ranked, bind_some, fill, rank_below, terms_of};
use super::{Job, MaintenanceUnit, Model, Role, Slot};
use crate::inspect::{atoms, atoms_of, joins_any, tally, variables_in};
use crate::lower::Eagerness;
use crate::rules::{apply, as_terms, copy_rule, fresh, holds, lacks, less, negated, positive};

impl Model {
    /// For [`Maintenance::Rows`](super::Maintenance::Rows): gives the [`Role::Added`] and the [`Role::Removed`] rows.
    pub fn change_rows(&self, unit: &MaintenanceUnit) -> Job {
        let mut job = JobBuilder::new(self);
        let member = unit.members[0];
        let [lost, kept, gained] = [(); 3].map(|()| job.like(member, Role::New));
        for rule in self.rules(member) {
            for (role, head) in [(Role::Old, lost), (Role::New, gained)] {
                job.bindings(rule, unit, role).into_iter().for_each(|binding| job.add_plain(head, binding));
            }
            job.rederive(kept, rule, lost);
        }
        let old = job.external(member, Role::Old);
        job.add_difference((member, Role::Removed), lost, kept);
        job.add_difference((member, Role::Added), gained, old);
        job.finish(Eagerness::Demanded)
    }

    /// For [`Maintenance::Groups`](super::Maintenance::Groups): gives the [`Role::Old`] and the [`Role::New`] rows of
    /// the groups that may have changed.
    pub fn change_groups(&self, unit: &MaintenanceUnit) -> Job {
        let member = unit.members[0];
        if self.totals.contains(&member) {
            return self.change_totals(member);
        }
        let mut job = JobBuilder::new(self);
        let declared = &self.program.relations[member];
        let columns = self.group_key(member).unwrap_or_default();
        let key = |rule: &Rule| -> Vec<Expr> { columns.iter().map(|&column| rule.terms[column].clone()).collect() };
        let old = job.external(member, Role::Old);
        let stale = job.result(member, Role::Old);
        let mut copy = copy_rule(declared, member, old);
        let touched = job.for_terms(&copy, &key(&copy));
        let renewed = job.result(member, Role::New);
        job.program.relations[renewed].aggregate = declared.aggregate;
        copy.body.push(holds(touched, &columns));
        job.add_rule(stale, copy);
        for rule in self.rules(member) {
            let own_place = atoms_of(&rule.body, &unit.members).first().map(|&(place, _)| place);
            for role in [Role::Old, Role::New] {
                for mut binding in job.bindings(rule, unit, role) {
                    if role == Role::New && declared.aggregate.is_none() {
                        // Another derivation of a row that is there changes nothing.
                        let row = bind(&mut binding, old, rule.terms.clone());
                        binding.body.pop();
                        binding.body.push(negated(old, row));
                    }
                    if let Some((fold, place)) = declared.aggregate.zip(own_place) {
                        for_any_value(&mut binding, place, fold.column);
                    }
                    job.add_plain(touched, Rule { terms: key(rule), ..binding });
                }
            }
            let mut again =
                job.reading(rule, &mut |job, it| if it == member { renewed } else { job.external(it, Role::New) });
            if own_place.is_none() {
                bind(&mut again, touched, key(rule));
            }
            job.add_rule(renewed, again);
        }
        job.finish(Eagerness::Demanded)
    }

    /// One round of deletion from a recursion. It gives the [`Role::Dying`] rows of the next.
    ///
    /// The changes of the lower units are supplied in the first round alone.
    pub fn shrink(&self, unit: &MaintenanceUnit) -> Job {
        let mut job = JobBuilder::new(self);
        let locals: Vec<_> =
            unit.members.iter().map(|&member| [(); 2].map(|()| job.like(member, Role::Ranked))).collect();
        for (&member, [suspect, supported]) in unit.members.iter().zip(locals) {
            let dead = job.external(member, Role::Dead);
            let suspects = |job: &mut JobBuilder, mut rule: Rule, above: Option<VariableId>| {
                let (row, rank) = bind_ranked(&mut rule, job.external(member, Role::Ranked));
                rule.body.extend(above.map(|above| less(above, rank)));
                rule.body.push(negated(dead, row.clone()));
                job.add_plain(suspect, Rule { terms: terms_of(&row), ..rule });
            };
            for rule in self.rules(member) {
                job.bindings(rule, unit, Role::Old).into_iter().for_each(|lost| suspects(&mut job, lost, None));
                // What supports a row holds in the latest rows of the lower units, and in the old ones of its own.
                let mut support = job.with_own(rule, unit, Role::Old);
                for (place, premise) in atoms_of(&rule.body, &unit.members) {
                    let mut spread = support.clone();
                    let rank = fresh(&mut spread.variables, Kind::Unsigned);
                    let dying = job.external(premise.relation, Role::Dying);
                    spread.body[place] = positive(dying, and(&premise.arguments, Argument::Variable(rank)));
                    suspects(&mut job, spread, Some(rank));
                }
                let (row, rank) = bind_ranked(&mut support, suspect);
                for (place, &Atom { relation, .. }) in atoms_of(&rule.body, &unit.members) {
                    let premise = fill(&mut support, place, &self.program.relations[relation].columns);
                    rank_below(&mut support, job.external(relation, Role::Ranked), &premise, rank);
                    support.body.push(negated(job.external(relation, Role::Dead), and(&premise, Argument::Wildcard)));
                }
                job.add_plain(supported, Rule { terms: terms_of(&row), ..support });
            }
            job.add_difference((member, Role::Dying), suspect, supported);
        }
        job.finish(Eagerness::Demanded)
    }

    /// Takes a recursion to its fixpoint again, once its [`Role::Removed`] rows are gone from the [`Role::New`] ones.
    /// It gives the rows that come, [`Role::Ranked`].
    pub fn grow(&self, unit: &MaintenanceUnit) -> Job {
        let mut job = JobBuilder::new(self);
        for &member in &unit.members {
            let [head, removed] = [Role::Growing, Role::Removed].map(|role| job.external(member, role));
            for rule in self.rules(member) {
                job.bindings(rule, unit, Role::New).into_iter().for_each(|binding| job.add_plain(head, binding));
                job.rederive(head, rule, removed);
                if joins_any(&rule.body, &unit.members) {
                    let onward = job.with_own(rule, unit, Role::Growing);
                    job.add_plain(head, onward);
                }
            }
            let observer = job.observer(member, head);
            let ranked = job.result(member, Role::Ranked);
            let mut rule = copy_rule(&job.program.relations[observer], ranked, observer);
            let round = rule.terms.len() - 1;
            let clock = fresh(&mut rule.variables, Kind::Unsigned);
            rule.body.push(holds(job.external(unit.members[0], Role::Clock), &[clock]));
            rule.terms[round] = apply(Functor::Add, Kind::Unsigned, as_terms(&[round, clock]), rule.span);
            job.add_rule(ranked, rule);
        }
        job.finish(Eagerness::Demanded)
    }
}

/// Has a body hold for whatever the folded column of its recursive atom has ever been. Only the best value is stored,
/// but a worse one, in an earlier round, may have passed a test that the best one fails.
fn for_any_value(rule: &mut Rule, place: usize, column: usize) {
    let Literal::Atom(atom) = &mut rule.body[place] else { return };
    let value = std::mem::replace(&mut atom.arguments[column], Argument::Wildcard);
    if value.variable().map_or(value == Argument::Wildcard, |it| !rule.body.iter().any(|literal| literal.names(it))) {
        return;
    }
    let bound = tally(rule.variables.len(), atoms(&rule.body).flat_map(variables_of_atom));
    let is_bound = |literal: &Literal| variables_in(std::slice::from_ref(literal)).iter().all(|&it| bound[it] > 0);
    // An operation that can fail goes too, since its guard may have gone.
    rule.body.retain(|literal| is_bound(literal) && !literal.can_fail() && !literal.may_overflow());
}

fn variables_of_atom(atom: &Atom) -> Vec<VariableId> {
    atom.arguments.iter().filter_map(Argument::variable).collect()
}

/// The rows that make a literal hold in one state, `Old` or `New`, and not in the other.
fn cause(state: Role, is_negated: bool) -> Role {
    if (state == Role::New) != is_negated { Role::Added } else { Role::Removed }
}

impl JobBuilder<'_> {
    /// A rule of the model that reads one state.
    fn at(&mut self, rule: &Rule, state: Role) -> Rule {
        self.reading(rule, &mut |job, relation| job.external(relation, state))
    }

    /// A rule of the model that reads the `own` rows of its unit, and the latest rows of the lower units.
    fn with_own(&mut self, rule: &Rule, unit: &MaintenanceUnit, own: Role) -> Rule {
        self.reading(rule, &mut |job, it| job.external(it, if unit.members.contains(&it) { own } else { Role::New }))
    }

    /// Adds to `head` those `candidates` that a rule of the model derives from the latest rows.
    fn rederive(&mut self, head: RelationId, rule: &Rule, candidates: RelationId) {
        let mut again = self.at(rule, Role::New);
        again.terms = terms_of(&bind(&mut again, candidates, rule.terms.clone()));
        self.add_plain(head, again);
    }

    /// Adds a result with the rows of one relation that another lacks.
    fn add_difference(&mut self, (member, role): Slot, rows: RelationId, except: RelationId) {
        let head = self.result(member, role);
        let mut rule = copy_rule(&self.program.relations[head], head, rows);
        rule.body.push(lacks(except, &Vec::from_iter(0..rule.terms.len())));
        self.add_rule(head, rule);
    }

    /// Bodies for the bindings of a rule that hold in one state, and because of a lower unit perhaps not in the other.
    fn bindings(&mut self, rule: &Rule, unit: &MaintenanceUnit, state: Role) -> Vec<Rule> {
        let whole = self.at(rule, state);
        let mut bodies = Vec::new();
        for (place, literal) in rule.body.iter().enumerate() {
            match literal {
                Literal::Atom(atom) if !unit.members.contains(&atom.relation) => {
                    let changes = self.external(atom.relation, cause(state, false));
                    bodies.push_mut(whole.clone()).body[place] = positive(changes, atom.arguments.clone());
                }
                Literal::Negated(atom) => {
                    let changes = self.external(atom.relation, cause(state, true));
                    bind_some(
                        bodies.push_mut(whole.clone()),
                        changes,
                        atom.arguments.iter().map(Argument::term).collect(),
                    );
                }
                Literal::Aggregate(aggregate) => {
                    for (groups, key) in self.touched_groups(rule, &aggregate.injected, aggregate, &[]) {
                        bind(bodies.push_mut(whole.clone()), groups, key);
                    }
                }
                _ => {}
            }
        }
        bodies
    }

    /// For each atom inside an aggregate, a relation of the values of some of the `fixed` variables for which a change
    /// of that atom may change the fold. `around` are the atoms of the aggregates that this one is in.
    fn touched_groups(
        &mut self,
        rule: &Rule,
        fixed: &[VariableId],
        aggregate: &Aggregate,
        around: &[&Atom],
    ) -> Vec<TouchedGroups> {
        let atoms: Vec<&Atom> = around.iter().copied().chain(atoms(&aggregate.body)).collect();
        let mut touched = Vec::new();
        for literal in &aggregate.body {
            if let Literal::Aggregate(inner) = literal {
                touched.extend(self.touched_groups(rule, fixed, inner, &atoms));
            }
            let (Literal::Atom(changed) | Literal::Negated(changed)) = literal else { continue };
            // The neighbours of the changed atom lead from it to the fixed variables.
            let mut bound = variables_of_atom(changed);
            let mut joined = Vec::new();
            let mut others: Vec<&Atom> = atoms.iter().copied().filter(|atom| !std::ptr::eq(*atom, changed)).collect();
            while !fixed.iter().all(|it| bound.contains(it))
                && let Some(at) =
                    others.iter().position(|atom| variables_of_atom(atom).iter().any(|it| bound.contains(it)))
            {
                bound.extend(variables_of_atom(others[at]));
                joined.push(others.remove(at));
            }
            let key: Vec<Expr> = fixed.iter().filter(|it| bound.contains(it)).map(|&it| Expr::Variable(it)).collect();
            let groups = self.for_terms(rule, &key);
            for state in [Role::Old, Role::New] {
                let mut read = |atom: &Atom, role| positive(self.external(atom.relation, role), atom.arguments.clone());
                let mut body = vec![read(changed, cause(state, matches!(literal, Literal::Negated(_))))];
                body.extend(joined.iter().map(|atom| read(atom, state)));
                self.add_plain(groups, Rule { terms: key.clone(), body, ..rule.clone() });
            }
            touched.push((groups, key));
        }
        touched
    }
}

/// A relation of the keys of some groups, and the terms that stand for its columns in the rule.
type TouchedGroups = (RelationId, Vec<Expr>);
