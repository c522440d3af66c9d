//! Rewrites of a checked program that keep its results. Relations keep their ids and directives, and new ones have
//! no facts or directives.

mod demand;
mod duplicates;
mod extremes;
mod inequalities;
mod parameters;
mod records;
mod tables;

use std::borrow::Cow;

use draupnir_ir::Program;

pub(crate) use self::extremes::{compared, extreme_of};

/// The rewrites, in the order in which they are applied. A step copies the program only if it changes it.
const STEPS: [fn(&mut Cow<Program>); 7] = [
    // A stratum that equals an earlier one, or only copies a relation, is not computed.
    duplicates::share_duplicates,
    // Equal record terms of a rule become one variable.
    records::unify_records,
    // A subsumption that only keeps the least or the greatest value becomes a head aggregate.
    extremes::fold_subsumptions,
    // An inequality between a `max` and a `min` becomes one for each pair of their operands.
    inequalities::split_inequalities,
    // Magic sets: a relation that is only asked for some keys is derived for those alone.
    demand::restrict_to_demand,
    // A relation of one fact becomes a constant where a rule computes with it.
    parameters::inline_parameters,
    // Many rules that differ only in their constants become one rule and a table.
    tables::tabulate_constants,
];

/// Applies each of the [`STEPS`].
pub(crate) fn rewrite(program: &Program) -> Cow<'_, Program> {
    let mut program = Cow::Borrowed(program);
    STEPS.iter().for_each(|step| step(&mut program));
    program
}
