//! Rewrites of a checked program that keep its results. Relations keep their ids, facts and directives, and new ones have none.

mod demand;
mod extremes;

use std::borrow::Cow;

use draupnir_ir::Program;

pub(crate) use self::extremes::compared;

/// Applies them in order.
pub(crate) fn rewrite(program: &Program) -> Cow<'_, Program> {
    let mut program = Cow::Borrowed(program);
    extremes::fold_subsumptions(&mut program);
    demand::restrict_to_demand(&mut program);
    program
}
