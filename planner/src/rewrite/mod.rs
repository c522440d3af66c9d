//! Rewrites of a checked program that keep its results. Relations keep their ids, facts and directives, and new ones
//! have none.

mod demand;
mod extremes;

use std::borrow::Cow;

use draupnir_ir::Program;

pub(crate) use self::extremes::compared;

/// The rewrites, in the order in which they are applied. A step copies the program only if it changes it.
const STEPS: [fn(&mut Cow<Program>); 2] = [
    // A subsumption that only keeps the least or the greatest value becomes a head aggregate.
    extremes::fold_subsumptions,
    // Magic sets: a relation that is only asked for some keys is derived for those alone.
    demand::restrict_to_demand,
];

/// Applies each of the [`STEPS`].
pub(crate) fn rewrite(program: &Program) -> Cow<'_, Program> {
    let mut program = Cow::Borrowed(program);
    STEPS.iter().for_each(|step| step(&mut program));
    program
}
