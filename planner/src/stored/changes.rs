//! The jobs that take the changes of lower units through a unit.
//!
//! A binding of a rule is *lost* if it held before and one of its literals no longer does, and *gained* the other way
//! round. There is one rule for each literal that can be the cause, driven by the rows that changed.
//!
//! In a recursion, counting does not work, and deleting all that follows from a lost row deletes nearly everything. So a
//! row that loses a derivation stays if it has another from rows of lower ranks. Those that go are then derived again
//! where they can be, with new ranks.

use draupnir_ir::{
    Aggregate, Argument, Atom, Call, Comparison, Expr, Functor, Kind, Literal, RelationId, Rule, VariableId,
};

use super::draft::{Draft, and, bind, bind_ranked, fill, fresh, rank_below, terms_of};
use super::{Job, Model, Role, Unit, copy_rule};
use crate::lower::Groups;

impl Model {
    /// For [`Maintenance::Rows`](super::Maintenance::Rows): gives the [`Role::Added`] and the [`Role::Removed`] rows.
    pub fn change_rows(&self, unit: &Unit) -> Job {
        let (mut draft, member) = (Draft::new(self), unit.members[0]);
        let [lost, kept, gained] = [(); 3].map(|()| draft.like((member, Role::New)));
        for rule in self.rules(member) {
            for (role, head) in [(Role::Old, lost), (Role::New, gained)] {
                draft.bindings(rule, unit, role).into_iter().for_each(|it| draft.rule(head, it.terms.clone(), it));
            }
            let mut again = draft.at(rule, Role::New);
            let row = bind(&mut again, lost, rule.terms.iter().cloned().map(Some));
            draft.rule(kept, terms_of(&row), again);
        }
        let old = draft.mount((member, Role::Old));
        for (role, rows, except) in [(Role::Removed, lost, kept), (Role::Added, gained, old)] {
            let mut rule = copy_rule(&self.program.relations[member], draft.result((member, role)), rows);
            rule.body.push(Literal::Negated(Atom { relation: except, arguments: all(rule.terms.len()) }));
            draft.program.rules.push(rule);
        }
        draft.finish(Groups::Demanded)
    }

    /// For [`Maintenance::Groups`](super::Maintenance::Groups): gives the [`Role::Old`] and the [`Role::New`] rows of
    /// the groups that may have changed.
    pub fn change_groups(&self, unit: &Unit) -> Job {
        let (mut draft, member) = (Draft::new(self), unit.members[0]);
        if self.totals.contains(&member) {
            return self.change_totals(member);
        }
        let declared = &self.program.relations[member];
        let columns = self.group_key(member).unwrap_or_default();
        let key = |terms: &[Expr]| -> Vec<Expr> { columns.iter().map(|&column| terms[column].clone()).collect() };
        let (old, stale) = (draft.mount((member, Role::Old)), draft.result((member, Role::Old)));
        let mut copy = copy_rule(declared, member, old);
        let (touched, fresh) = (draft.for_terms(&copy, &key(&copy.terms)), draft.result((member, Role::New)));
        draft.program.relations[fresh].aggregate = declared.aggregate;
        let row = key(&copy.terms);
        bind(&mut copy, touched, row.into_iter().map(Some));
        draft.program.rules.push(Rule { head: stale, ..copy });
        for rule in self.rules(member) {
            for role in [Role::Old, Role::New] {
                for mut binding in draft.bindings(rule, unit, role) {
                    if role == Role::New && declared.aggregate.is_none() {
                        // Another derivation of a row that is there changes nothing.
                        let arguments = bind(&mut binding, old, rule.terms.iter().cloned().map(Some));
                        binding.body.pop();
                        binding.body.push(Literal::Negated(Atom { relation: old, arguments }));
                    }
                    if let Some((fold, (place, _))) = declared.aggregate.zip(own_atoms(rule, unit).next()) {
                        for_any_value(&mut binding, place, fold.column);
                    }
                    draft.rule(touched, key(&rule.terms), binding);
                }
            }
            let mut again =
                draft.reading(rule, |draft, it| if it == member { fresh } else { draft.mount((it, Role::New)) });
            if own_atoms(rule, unit).next().is_none() {
                bind(&mut again, touched, key(&rule.terms).into_iter().map(Some));
            }
            draft.program.rules.push(Rule { head: fresh, ..again });
        }
        draft.finish(Groups::Demanded)
    }

    /// One round of deletion from a recursion. It gives the [`Role::Dying`] rows of the next.
    ///
    /// The changes of the lower units are mounted in the first round alone.
    pub fn shrink(&self, unit: &Unit) -> Job {
        let mut draft = Draft::new(self);
        let mut ranked = |member| draft.like((member, Role::Ranked));
        let locals: Vec<_> = unit.members.iter().map(|&member| (member, ranked(member), ranked(member))).collect();
        for (member, suspect, supported) in locals {
            let dead = draft.mount((member, Role::Dead));
            let suspects = |draft: &mut Draft, mut rule: Rule, above: Option<VariableId>| {
                let (row, rank) = bind_ranked(&mut rule, draft.mount((member, Role::Ranked)));
                let is_below = |above| Literal::Compare(Comparison::Less, Expr::Variable(above), Expr::Variable(rank));
                rule.body.extend(above.map(is_below));
                rule.body.push(Literal::Negated(Atom { relation: dead, arguments: row.clone() }));
                draft.rule(suspect, terms_of(&row), rule);
            };
            for rule in self.rules(member) {
                draft.bindings(rule, unit, Role::Old).into_iter().for_each(|lost| suspects(&mut draft, lost, None));
                // What supports a row holds in the latest rows of the lower units, and in the old ones of its own.
                let role = |relation| if unit.members.contains(&relation) { Role::Old } else { Role::New };
                let mut support = draft.reading(rule, |draft, relation| draft.mount((relation, role(relation))));
                for (place, premise) in own_atoms(rule, unit) {
                    let mut spread = support.clone();
                    let rank = fresh(&mut spread, Kind::Unsigned);
                    let relation = draft.mount((premise.relation, Role::Dying));
                    spread.body[place] =
                        Literal::Atom(Atom { relation, arguments: and(&premise.arguments, Argument::Variable(rank)) });
                    suspects(&mut draft, spread, Some(rank));
                }
                let (row, rank) = bind_ranked(&mut support, suspect);
                for (place, &Atom { relation, .. }) in own_atoms(rule, unit) {
                    let premise = fill(&mut support, place, &self.program.relations[relation].columns);
                    rank_below(&mut support, draft.mount((relation, Role::Ranked)), &premise, rank);
                    let (relation, arguments) =
                        (draft.mount((relation, Role::Dead)), and(&premise, Argument::Wildcard));
                    support.body.push(Literal::Negated(Atom { relation, arguments }));
                }
                draft.rule(supported, terms_of(&row), support);
            }
            let dying = draft.result((member, Role::Dying));
            let mut rule = copy_rule(&draft.program.relations[suspect], dying, suspect);
            rule.body.push(Literal::Negated(Atom { relation: supported, arguments: all(rule.terms.len()) }));
            draft.program.rules.push(rule);
        }
        draft.finish(Groups::Demanded)
    }

    /// Takes a recursion to its fixpoint again, once its [`Role::Removed`] rows are no longer among the [`Role::New`] ones.
    /// It gives the rows that come, [`Role::Ranked`].
    pub fn grow(&self, unit: &Unit) -> Job {
        let mut draft = Draft::new(self);
        for &member in &unit.members {
            let (head, removed) = (draft.mount((member, Role::Growing)), draft.mount((member, Role::Removed)));
            for rule in self.rules(member) {
                draft.bindings(rule, unit, Role::New).into_iter().for_each(|it| draft.rule(head, it.terms.clone(), it));
                let mut again = draft.at(rule, Role::New);
                let row = bind(&mut again, removed, rule.terms.iter().cloned().map(Some));
                draft.rule(head, terms_of(&row), again);
                if own_atoms(rule, unit).next().is_some() {
                    let role = |relation| if unit.members.contains(&relation) { Role::Growing } else { Role::New };
                    let onward = draft.reading(rule, |draft, relation| draft.mount((relation, role(relation))));
                    draft.rule(head, rule.terms.clone(), onward);
                }
            }
            let (observer, ranked) = (draft.observer(member, head), draft.result((member, Role::Ranked)));
            let mut rule = copy_rule(&draft.program.relations[observer], ranked, observer);
            let clock = Expr::Variable(fresh(&mut rule, Kind::Unsigned));
            bind(&mut rule, draft.mount((unit.members[0], Role::Clock)), [Some(clock.clone())]);
            let (arguments, kind) = (rule.terms.pop().into_iter().chain([clock]).collect(), Kind::Unsigned);
            let sum = Call::new(Functor::Add, [kind; 2], arguments, rule.span);
            rule.terms.push(Expr::Call(Box::new(sum)));
            draft.program.rules.push(rule);
        }
        draft.finish(Groups::Demanded)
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
    let mut bound = vec![false; rule.variables.len()];
    let atoms = rule.body.iter().filter(|literal| matches!(literal, Literal::Atom(_)));
    atoms.for_each(|atom| atom.for_each_variable(&mut |variable| bound[variable] = true));
    // An operation that can fail goes too, since its guard may have gone.
    rule.body.retain(|literal| {
        let mut is_bound = true;
        literal.for_each_variable(&mut |variable| is_bound &= bound[variable]);
        is_bound && !literal.can_fail() && !literal.may_overflow()
    });
}

fn all(count: usize) -> Vec<Argument> {
    (0..count).map(Argument::Variable).collect()
}

/// The atoms of a body that are of its own unit, with their places.
fn own_atoms<'r>(rule: &'r Rule, unit: &'r Unit) -> impl Iterator<Item = (usize, &'r Atom)> {
    rule.body.iter().enumerate().filter_map(|(place, literal)| match literal {
        Literal::Atom(atom) if unit.members.contains(&atom.relation) => Some((place, atom)),
        _ => None,
    })
}

/// The rows that make a literal hold in one state, `Old` or `New`, and not in the other.
fn cause(state: Role, is_negated: bool) -> Role {
    if (state == Role::New) != is_negated { Role::Added } else { Role::Removed }
}

impl Draft<'_> {
    /// A rule of the model that reads one state.
    fn at(&mut self, rule: &Rule, state: Role) -> Rule {
        self.reading(rule, |draft, relation| draft.mount((relation, state)))
    }

    /// Bodies for the bindings of a rule that hold in one state, and because of a lower unit perhaps not in the other.
    fn bindings(&mut self, rule: &Rule, unit: &Unit, state: Role) -> Vec<Rule> {
        let (whole, mut bodies) = (self.at(rule, state), Vec::new());
        for (place, literal) in rule.body.iter().enumerate() {
            let mut with = |relation, terms: Vec<Option<Expr>>| {
                let mut body = whole.clone();
                bind(&mut body, relation, terms);
                bodies.push(body);
            };
            match literal {
                Literal::Atom(atom) if !unit.members.contains(&atom.relation) => {
                    let mut body = whole.clone();
                    let relation = self.mount((atom.relation, cause(state, false)));
                    body.body[place] = Literal::Atom(Atom { relation, ..atom.clone() });
                    bodies.push(body);
                }
                Literal::Negated(atom) => {
                    with(
                        self.mount((atom.relation, cause(state, true))),
                        atom.arguments.iter().map(Argument::term).collect(),
                    );
                }
                Literal::Aggregate(aggregate) => {
                    let mut touched = Vec::new();
                    self.touched_groups(rule, &aggregate.injected, aggregate, &[], &mut touched);
                    touched.into_iter().for_each(|(groups, key)| with(groups, key.into_iter().map(Some).collect()));
                }
                _ => {}
            }
        }
        bodies
    }

    /// For each atom inside an aggregate, a relation of the values of some of the `fixed` variables for which a change of
    /// that atom may change the fold. `around` are the atoms of the aggregates that this one is in.
    fn touched_groups(
        &mut self,
        rule: &Rule,
        fixed: &[VariableId],
        aggregate: &Aggregate,
        around: &[&Atom],
        out: &mut Vec<(RelationId, Vec<Expr>)>,
    ) {
        let own = aggregate.body.iter().filter_map(|it| if let Literal::Atom(atom) = it { Some(atom) } else { None });
        let atoms: Vec<&Atom> = around.iter().copied().chain(own).collect();
        for literal in &aggregate.body {
            let changed = match literal {
                Literal::Atom(atom) | Literal::Negated(atom) => atom,
                Literal::Aggregate(inner) => {
                    self.touched_groups(rule, fixed, inner, &atoms, out);
                    continue;
                }
                _ => continue,
            };
            // The neighbours of the changed atom lead from it to the fixed variables.
            let variables = |atom: &Atom| atom.arguments.iter().filter_map(Argument::variable).collect::<Vec<_>>();
            let (mut bound, mut joined, mut others) = (variables(changed), Vec::new(), atoms.clone());
            others.retain(|atom| !std::ptr::eq(*atom, changed));
            while !fixed.iter().all(|it| bound.contains(it))
                && let Some(at) = others.iter().position(|atom| variables(atom).iter().any(|it| bound.contains(it)))
            {
                bound.extend(variables(others[at]));
                joined.push(others.remove(at));
            }
            let key: Vec<Expr> = fixed.iter().filter(|it| bound.contains(it)).map(|&it| Expr::Variable(it)).collect();
            let groups = self.for_terms(rule, &key);
            for state in [Role::Old, Role::New] {
                let first = (changed, cause(state, matches!(literal, Literal::Negated(_))));
                let read = |(atom, role): (&Atom, Role)| {
                    Literal::Atom(Atom { relation: self.mount((atom.relation, role)), ..atom.clone() })
                };
                let body = [first].into_iter().chain(joined.iter().map(|&atom| (atom, state))).map(read).collect();
                self.rule(groups, key.clone(), Rule { body, ..rule.clone() });
            }
            out.push((groups, key));
        }
    }
}
