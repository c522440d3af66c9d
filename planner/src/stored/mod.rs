//! What a database keeps of a program, and the small programs that fill it, maintain it and answer from it.
//!
//! Each of those is a [`Job`]: ordinary rules over *external* relations, whose rows the engine supplies. So they are
//! planned and run like any others.
//!
//! | Module | Makes the jobs that |
//! |---|---|
//! | [`whole`] | load, compute a unit from scratch, hand relations out, and answer queries |
//! | [`changes`] | take the changes of lower units through a unit |
//! | [`totals`] | add the changes to the sums of functions |
//! | [`witness`] | find the step of a proof |
//! | [`attempt`] | find why a rule does not give a row |

mod attempt;
mod changes;
mod checks;
mod job;
mod partial;
mod totals;
mod whole;
mod witness;

use std::collections::{HashMap, HashSet};

use draupnir_ir::{Program, RelationId, Rule, Stratum};

use crate::inspect::{
    NUMBERINGS, atoms_of, calls_volatile, has_given_rows, is_set, relations_in, rules_by_head, strata_by_relation,
};
use crate::rules::{copy_rule, plain_like};
use crate::sets::sorted_set;

pub use self::attempt::Attempt;
pub use self::checks::{Check, Subject, argument_of};
pub use self::job::{Job, Role, Slot};
pub use self::partial::Partial;
pub use self::whole::Asked;
pub use self::witness::{Premise, Witness};

/// The rules that maintain a unit grow with the squares of its bodies. Past this many literals it is recomputed.
const MOST_LITERALS: usize = 100_000;

/// A program as a database keeps it.
pub struct Model {
    /// The program, whose relations keep their ids. A relation that has both rules and given rows copies those from a
    /// new one, `r:given`.
    pub program: Program,
    /// A unit comes after those that it reads. The relations that only have given rows are in none.
    pub units: Vec<MaintenanceUnit>,
    /// For each declared relation that takes rows from outside, the one that holds them.
    pub given: HashMap<RelationId, RelationId>,
    /// The relations that are kept only for some keys.
    pub partial: HashMap<RelationId, Partial>,
    /// For each relation, whether it has no rows of its own, so that whatever reads it derives those that it needs.
    pub is_transient: Vec<bool>,
    /// The relations that hold the sums of functions.
    totals: std::ops::Range<RelationId>,
    rules_of: Vec<Vec<usize>>,
    stratum_of: Vec<usize>,
}

/// Relations that are maintained together.
#[derive(Debug)]
pub struct MaintenanceUnit {
    /// The relations, ascending.
    pub members: Vec<RelationId>,
    /// The other stored relations that they depend on.
    pub reads: Vec<RelationId>,
    /// How they follow what they read.
    pub maintenance: Maintenance,
}

/// How a unit follows what it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    /// One relation with no recursion: rows that lose a derivation are derived again.
    Rows,
    /// One relation whose rows fall into [groups](Model::group_key): those that gain or lose a binding are computed
    /// again.
    Groups,
    /// A recursion. Each row has a *rank*, and a derivation from rows of lower ranks.
    Recursion,
    /// The unit is computed from scratch, mostly because its rows depend on rounds or on order.
    Whole,
}

impl Model {
    /// `fed` names the relations that take rows though they have no `.input` or facts.
    /// `asked` is the head of a query, for which nothing is stored.
    pub fn new(source: &Program, fed: &[String], asked: Option<RelationId>) -> Self {
        let mut program = source.clone();
        let given = separate_given(&mut program, fed);
        let (partial, mut is_transient) = partial::restrict(&mut program, source);
        // An `inline` relation is still read where that is cheaper than substituting it. In a recursion it is then
        // stored.
        for stratum in &program.strata {
            if let &[only] = &stratum.relations[..] {
                is_transient[only] |= program.relations[only].traits.is_inline;
            }
        }
        let totals = totals::separate(&mut program, &is_transient, asked);
        is_transient.resize(totals.end, false);
        let rules_of = rules_by_head(&program, &program.rules);
        let stratum_of = strata_by_relation(&program);
        let mut model = Self { program, units: Vec::new(), given, partial, is_transient, totals, rules_of, stratum_of };
        model.units = model.find_units();
        model
    }

    /// Whether the database has a table for a relation.
    pub fn is_stored(&self, relation: RelationId) -> bool {
        !self.is_transient[relation]
    }

    /// Whether a relation is one of those that hold the sums of functions.
    pub fn holds_totals(&self, relation: RelationId) -> bool {
        self.totals.contains(&relation)
    }

    /// The name that users know a relation by.
    pub fn shown_name(&self, relation: RelationId) -> &str {
        let name = &self.program.relations[relation].name;
        name.split_once(':').map_or(name, |(declared, _)| declared)
    }

    /// Whether a relation has the rules that one of an earlier model has, given that none of those has been taken away.
    pub fn is_like(&self, relation: RelationId, earlier: &Model, counterpart: RelationId) -> bool {
        let outline = |model: &Model, id: RelationId| {
            let Stratum { relations, recursive } = model.stratum(id);
            (model.rules_of[id].len(), relations.len(), *recursive, is_set(&model.program, id), model.is_stored(id))
        };
        // A clause of an `inline` relation may change a body.
        outline(self, relation) == outline(earlier, counterpart)
            && self.program.pragmas == earlier.program.pragmas
            && !self.program.relations.iter().any(|it| it.traits.is_inline)
    }

    /// The columns of a relation whose values split it into groups that have nothing to do with each other: all but a
    /// folded one, or those that a linear recursion passes on, if it folds or changes just one other.
    pub fn group_key(&self, relation: RelationId) -> Option<Vec<usize>> {
        let declared = &self.program.relations[relation];
        let stratum = self.stratum(relation);
        let folded = declared.aggregate.map(|aggregate| aggregate.column);
        let is_carried =
            |&column: &usize| Some(column) != folded && self.rules(relation).all(|it| partial::carries(it, &[column]));
        let key: Vec<usize> = (0..declared.columns.len()).filter(is_carried).collect();
        if !stratum.recursive {
            return folded.and(Some(key));
        }
        let is_linear =
            stratum.relations.len() == 1 && self.rules(relation).all(|it| atoms_of(&it.body, &[relation]).len() < 2);
        let is_fine = !key.is_empty() && (folded.is_some() || key.len() + 1 == declared.columns.len());
        (is_linear && is_fine && is_set(&self.program, relation)).then_some(key)
    }

    /// The relations that are recursive with one.
    pub fn stratum(&self, relation: RelationId) -> &Stratum {
        &self.program.strata[self.stratum_of[relation]]
    }

    fn rules(&self, relation: RelationId) -> impl Iterator<Item = &Rule> {
        self.rules_of[relation].iter().map(|&place| &self.program.rules[place])
    }

    /// The bytes that the jobs which maintain a unit take, known before they are made.
    pub fn weight_of_jobs(&self, unit: &MaintenanceUnit) -> usize {
        unit.members.iter().flat_map(|&member| self.rules(member)).map(crate::weight::weight_of_maintenance).sum()
    }

    fn find_units(&self) -> Vec<MaintenanceUnit> {
        let program = &self.program;
        let reads = self.program.reads();
        let is_derived = |&id: &RelationId| {
            self.is_stored(id) && (!self.rules_of[id].is_empty() || program.relations[id].traits.delta_of.is_some())
        };
        // Numbers are given out in the order of the strata, so all from the first that asks for one go together.
        let first_numbered = first_numbered(program);
        let mut groups = vec![Vec::new(); program.strata.len()];
        for (index, stratum) in program.strata.iter().enumerate().filter(|(_, it)| is_derived(&it.relations[0])) {
            let observed = program.relations[stratum.relations[0]].traits.delta_of.map(|it| self.stratum_of[it]);
            let key = observed.map(|it| it.min(first_numbered)).filter(|&it| !groups[it].is_empty());
            groups[key.unwrap_or(index.min(first_numbered))].extend(&stratum.relations);
        }
        let unit = |mut members: Vec<RelationId>| {
            members.sort_unstable();
            let mut seen = HashSet::<RelationId>::from_iter(members.clone());
            let mut waiting = members.clone();
            while let Some(relation) = waiting.pop() {
                waiting.extend(reads[relation].iter().filter(|&&read| seen.insert(read) && self.is_transient[read]));
            }
            let reads_transient = seen.iter().any(|&it| self.is_transient[it]);
            let maintenance = if reads_transient { Maintenance::Whole } else { self.maintenance(&members) };
            seen.retain(|&it| self.is_stored(it) && members.binary_search(&it).is_err());
            MaintenanceUnit { members, reads: sorted_set(seen), maintenance }
        };
        groups.into_iter().filter(|members| !members.is_empty()).map(unit).collect()
    }

    fn maintenance(&self, members: &[RelationId]) -> Maintenance {
        let stratum = self.stratum(members[0]);
        let rules = || members.iter().flat_map(|&member| self.rules(member));
        let size = |rule: &Rule| {
            let atoms = 1 + relations_in(&rule.body).len();
            atoms * (atoms + rule.body.len())
        };
        let is_folded = members.iter().any(|&member| self.program.relations[member].aggregate.is_some());
        let is_plain = stratum.relations.len() == members.len()
            && members.iter().all(|&member| is_set(&self.program, member))
            && !rules().any(calls_volatile)
            && rules().map(size).sum::<usize>() <= MOST_LITERALS;
        // With ranks, it could not be made linear.
        let doubles = members.len() == 1 && rules().any(crate::lower::composes);
        match (is_plain, stratum.recursive, is_folded) {
            (true, ..) if self.group_key(members[0]).is_some() => Maintenance::Groups,
            (true, false, false) => Maintenance::Rows,
            (true, true, false) if !doubles => Maintenance::Recursion,
            _ => Maintenance::Whole,
        }
    }
}

/// The first stratum that asks for an `ord` or an `autoinc`.
fn first_numbered(program: &Program) -> usize {
    let stratum_of = strata_by_relation(program);
    let rules = program.rules.iter().chain(&program.subsumptions);
    let numbered = rules.filter(|rule| NUMBERINGS.iter().any(|&functor| rule.calls(functor)));
    numbered.map(|rule| stratum_of[rule.head]).min().unwrap_or(usize::MAX)
}

/// Leaves no relation with both rules and given rows, and none with directives or facts.
fn separate_given(program: &mut Program, fed: &[String]) -> HashMap<RelationId, RelationId> {
    let rules_of = rules_by_head(program, &program.rules);
    let mut given = HashMap::new();
    let mut strata = Vec::new();
    for (id, rules) in rules_of.iter().enumerate() {
        let relation = &program.relations[id];
        let is_named = has_given_rows(relation) || fed.contains(&relation.name);
        let is_derived = relation.traits.is_inline || !rules.is_empty();
        if relation.traits.delta_of.is_some() || is_derived && !is_named {
            continue;
        }
        if !is_derived && is_set(program, id) {
            given.insert(id, id);
            continue;
        }
        let holder = program.relations.len();
        given.insert(id, holder);
        strata.push(Stratum { relations: vec![holder], recursive: false });
        program.rules.push(copy_rule(relation, id, holder));
        program.relations.push(plain_like(relation, format!("{}:given", relation.name)));
    }
    program.strata.splice(..0, strata);
    for relation in &mut program.relations {
        relation.inputs = Vec::new();
        relation.facts = Vec::new();
        relation.outputs = Vec::new();
        relation.print_size = false;
    }
    given
}
