//! Turns the inequalities between symbols that limit an aggregate into ones between their ranks, which have a summary.
//!
//! The symbols of the items and those of the limits are ranked together, ahead of the rule.

use draupnir_ir::{Aggregate, Argument, Comparison, Expr, Kind, Literal, VariableId};

use super::atom_of;
use super::ranged::RangedAggregate;
use crate::lower::task::{Body, TaskBuilder};
use crate::rules::{as_terms, column, holds};
use crate::sets::{sorted_set, without_repeats};
use crate::{Atom, Flow, FlowId, GroupAction, Task};

/// Gives the aggregate over ranks, if that is a [`RangedAggregate`], and adds to the outer body what binds its limits.
pub(super) fn over_ranks(task: &mut TaskBuilder, outer: &mut Body, aggregate: &Aggregate) -> Option<Aggregate> {
    let pairs: Vec<[VariableId; 2]> = aggregate.body.iter().filter_map(|it| compared(task, aggregate, it)).collect();
    let [positions, limits] = [0, 1].map(|side| sorted_set(pairs.iter().map(|pair| pair[side])));
    let [position] = positions[..] else { return None };
    let holds_position = |it: &Literal| it.atom().is_some() && it.names(position);
    let place = aggregate.body.iter().position(holds_position)?;
    let items = atom_of(aggregate.body[place].atom()?);
    // A relation has all its rows, whereas a flow ahead of the rule may be speculative.
    let is_source = |atom: &&Atom| task.builder.is_complete(atom) && atom.flow < task.program.relations.len();
    let source =
        |limit: VariableId| Some((outer.atoms.iter().filter(is_source).find(|it| it.has(limit))?.clone(), limit));
    let mut sources: Vec<(Atom, VariableId)> = limits.iter().copied().map(source).collect::<Option<_>>()?;
    sources.push((items.clone(), position));
    if !task.builder.is_complete(&items) || without_repeats(items.variables()).len() < items.variables().count() {
        return None;
    }

    // The rank of the position comes last.
    let ranks: Vec<VariableId> = sources.iter().map(|_| task.fresh(Kind::Number)).collect();
    let rank_of = |symbol: VariableId| sources.iter().zip(&ranks).find(|(it, _)| it.1 == symbol).map(|(_, &rank)| rank);
    let row: Vec<VariableId> = rank_of(position).into_iter().chain(items.variables()).collect();
    let mut ranked = aggregate.clone();
    for literal in ranked.body.iter_mut().filter(|it| compared(task, aggregate, it).is_some()) {
        if let Literal::Compare(_, Expr::Variable(left), Expr::Variable(right)) = literal {
            [*left, *right] = [rank_of(*left)?, rank_of(*right)?];
        }
    }
    ranked.body[place] = holds(items.flow, &row);
    let injected = aggregate.injected.iter().chain(&ranks[..limits.len()]).copied();
    ranked.injected = injected.filter(|&it| ranked.body.iter().any(|literal| literal.names(it))).collect();
    RangedAggregate::of(task, &ranked)?;

    let table = rank_all(task, &sources);
    let rank_atom = |at: usize| Atom::over(table, &[sources[at].1, ranks[at]]);
    let body = Body { atoms: vec![items, rank_atom(limits.len())], conditions: Vec::new() };
    ranked.body[place] = holds(task.add_part("ranked", body, &row).flow, &row);
    outer.atoms.extend((0..limits.len()).map(rank_atom));
    Some(ranked)
}

/// The symbol of the items and that of the rule, if a literal is an inequality between two such variables.
fn compared(task: &TaskBuilder, aggregate: &Aggregate, literal: &Literal) -> Option<[VariableId; 2]> {
    let Literal::Compare(Comparison::Less | Comparison::LessOrEqual, Expr::Variable(one), Expr::Variable(other)) =
        *literal
    else {
        return None;
    };
    let is_held = |it| aggregate.body.iter().filter_map(Literal::atom).any(|atom| atom.arguments.contains(&it));
    let suits = |&[position, limit]: &[VariableId; 2]| {
        let [is_inner, is_outer] = [!aggregate.injected.contains(&position), aggregate.injected.contains(&limit)];
        is_inner && is_outer && !is_held(Argument::Variable(limit)) && task.variables[position].kind == Kind::Symbol
    };
    [[one, other], [other, one]].into_iter().find(suits)
}

/// Adds a stratum that ranks the values of one variable of each of some atoms, and gives the flow of symbols and ranks.
fn rank_all(task: &mut TaskBuilder, sources: &[(Atom, VariableId)]) -> FlowId {
    let columns = vec![column("symbol", Kind::Symbol), column("rank", Kind::Number)];
    let symbols = task.builder.add_flow(Flow::set(task.builder.next_name("symbols"), columns[..1].to_vec()));
    let span = task.span;
    let copy = |(atom, symbol): &(Atom, VariableId)| {
        Task::once(span, task.query(Body::of(atom.clone()), symbols, &as_terms(&[*symbol])))
    };
    let tasks = sources.iter().map(copy).collect();
    task.builder.add_stratum(symbols, tasks);
    task.builder.add_ordered_ahead(symbols, 0, GroupAction::Rank, columns)
}
