//! The jobs that make or hand out whole relations.

use draupnir_ir::{Argument, Constant, Expr, Io, Kind, Literal, Place, Relation, RelationId, Rule, ShapeId};

use super::job::{JobBuilder, bind, fill, kept, terms_of};
use super::{Job, Maintenance, MaintenanceUnit, Model, Role, Slot};
use crate::inspect::atoms_of;
use crate::lower::Eagerness;
use crate::rules::{column, for_each_atom_mut, plain_like, projection};

/// The equations and records that are followed to find the type of a variable. The limit ends a circle of equations.
const MOST_SHAPE_STEPS: usize = 8;

impl Model {
    /// Takes rows from outside, as the [`Role::New`] rows of some relations that hold such. The job's relations are
    /// those, in order.
    pub fn load(&self, holders: &[RelationId]) -> Job {
        let mut job = JobBuilder::new(self);
        for (place, &holder) in holders.iter().enumerate() {
            let mut relation = plain_like(&self.program.relations[holder], self.shown_name(holder).to_owned());
            relation.inputs.push(Io { place: Place::Given(place), ..kept(&relation) });
            let id = job.add(relation);
            job.want(id, (holder, Role::New));
        }
        job.finish(Eagerness::Cheapest)
    }

    /// Computes the [`Role::New`] rows of a unit, and for a recursion the [`Role::Ranked`] ones.
    pub fn compute(&self, unit: &MaintenanceUnit) -> Job {
        self.derivation(&unit.members, unit.maintenance == Maintenance::Recursion)
    }

    /// Computes all [`Role::New`] rows of a transient relation.
    pub fn materialise(&self, relation: RelationId) -> Job {
        self.derivation(&self.stratum(relation).relations, false)
    }

    fn derivation(&self, members: &[RelationId], is_ranked: bool) -> Job {
        let mut job = JobBuilder::new(self);
        for &member in members {
            let id = job.derive(member);
            job.want(id, (member, Role::New));
            if is_ranked {
                let observer = job.observer(member, id);
                job.want(observer, (member, Role::Ranked));
            }
        }
        job.finish(Eagerness::Cheapest)
    }

    /// Hands out some rows, under the name and the outputs of a declared relation. With none they are kept.
    pub fn export<'r>(&self, parts: impl IntoIterator<Item = (Slot, Option<&'r Relation>)>) -> Job {
        let mut job = JobBuilder::new(self);
        for (slot, declared) in parts {
            let id = if slot.1 == Role::New { job.latest(slot.0) } else { job.external(slot.0, slot.1) };
            let relation = &mut job.program.relations[id];
            relation.name = self.shown_name(slot.0).to_owned();
            (relation.outputs, relation.print_size) =
                declared.map_or_else(|| (vec![kept(relation)], false), |it| (it.outputs.clone(), it.print_size));
        }
        job.finish(Eagerness::Cheapest)
    }

    /// The job that answers the rules of a relation with no columns, and the keys of partial relations that it needs.
    ///
    /// The answer has the columns of `atom`, if that is all that is asked. Otherwise it has the `names` that each rule
    /// binds. It fails with the name of a variable whose type is not known.
    pub fn query(
        &self,
        head: RelationId,
        atom: Option<RelationId>,
        names: &[&str],
    ) -> Result<(Job, Vec<Asked>), String> {
        let mut rules: Vec<Rule> = self.rules(head).cloned().collect();
        let declared = &self.program.relations[atom.unwrap_or(head)];
        let place = |rule: &Rule| Some(atoms_of(&rule.body, atom.as_slice()).first()?.0);
        let places: Option<Vec<usize>> = rules.iter().map(place).collect();
        let mut answer = projection(declared, "query".into(), &[]);
        if let Some((atom, places)) = atom.zip(places) {
            answer = plain_like(declared, self.shown_name(atom).to_owned());
            for (rule, place) in rules.iter_mut().zip(places) {
                rule.terms = terms_of(&fill(rule, place, &answer.columns));
            }
        } else {
            for &name in names {
                let found = rules.iter().map(|rule| outer_variable(rule, name)).collect::<Option<Vec<_>>>();
                let Some((variables, first)) = found.zip(rules.first()) else { continue };
                let kind = first.variables[variables[0]].kind;
                let shape = self.shape_of(first, variables[0], 0);
                if kind == Kind::Record && shape.is_none() {
                    return Err(name.to_owned());
                }
                answer.columns.push(column(name, kind));
                answer.shapes.push(shape);
                rules.iter_mut().zip(variables).for_each(|(rule, variable)| rule.terms.push(Expr::Variable(variable)));
            }
        }
        let mut job = JobBuilder::new(self);
        let mut asked = Vec::new();
        answer.outputs.push(kept(&answer));
        let head = job.add(answer);
        for mut rule in rules {
            for_each_atom_mut(&mut rule.body, &mut |atom| {
                let Some(partial) = self.partial.get(&atom.relation) else { return };
                let constant = |&at: &usize| {
                    if let Argument::Constant(it) = &atom.arguments[at] { Some(it.clone()) } else { None }
                };
                if let Some(key) = partial.key.iter().map(constant).collect() {
                    asked.push((std::mem::replace(&mut atom.relation, partial.cached), key));
                }
            });
            let mut rule = job.reading(&rule, &mut JobBuilder::latest);
            // A plan starts with a scan. That of one row lets it seek by constants, where it would read a whole table.
            let start = job.for_terms(&rule, &[]);
            job.add_plain(start, Rule { terms: Vec::new(), body: Vec::new(), ..rule.clone() });
            bind(&mut rule, start, Vec::new());
            job.program.rules.push(Rule { head, ..rule });
        }
        Ok((job.finish(Eagerness::Demanded), asked))
    }

    /// The type of a variable, from a column or a field that it stands in, or from a variable that it equals.
    pub(super) fn shape_of(&self, rule: &Rule, variable: usize, depth: usize) -> Option<ShapeId> {
        let place = |arguments: &[Argument]| arguments.iter().position(|it| it.variable() == Some(variable));
        let of = |other| (depth < MOST_SHAPE_STEPS).then(|| self.shape_of(rule, other, depth + 1)).flatten();
        let in_column = rule.body.iter().find_map(|literal| match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => {
                self.program.relations[atom.relation].shapes[place(&atom.arguments)?]
            }
            _ => None,
        });
        in_column.or_else(|| {
            rule.body.iter().find_map(|literal| match literal {
                Literal::Record(record) => {
                    let at = place(&record.fields)?;
                    self.program.shapes[of(record.variable)?].fields(record.tag).get(at)?.shape
                }
                &Literal::Compare(_, Expr::Variable(one), Expr::Variable(other)) if one == variable => of(other),
                &Literal::Compare(_, Expr::Variable(one), Expr::Variable(other)) if other == variable => of(one),
                _ => None,
            })
        })
    }
}

/// A partial relation, and a key of it.
pub type Asked = (RelationId, Vec<Constant>);

/// The variable of that name, unless it occurs only inside aggregates.
fn outer_variable(rule: &Rule, name: &str) -> Option<usize> {
    let is_outer = |variable: usize, literal: &Literal| match literal {
        Literal::Aggregate(aggregate) => aggregate.result == variable,
        _ => literal.names(variable),
    };
    (0..rule.variables.len()).find(|&at| rule.variables[at].name == name && rule.body.iter().any(|it| is_outer(at, it)))
}
