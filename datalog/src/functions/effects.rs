//! Infers what calling each function may involve, through all its callees.

use draupnir_ir::{Builtin, Components, Effects, Function, FunctorId, Op};

use super::{callees, growth};
use crate::schema::{CallFacts, Schema};

/// Fills in the [`Effects`] of each function. `calls` has the components of the graph of calls.
pub(super) fn infer(bodies: &mut [Option<Function>], calls: &Components, schema: &Schema) -> Vec<CallFacts> {
    let mut reaches = vec![CallFacts::default(); bodies.len()];
    for (place, members) in calls.members.iter().enumerate() {
        let mut effects = Effects::default();
        let mut reach = CallFacts::default();
        let mut repeats = false;
        for node in members.iter().flat_map(|&id| &bodies[id]).flat_map(|function| function.body.nodes()) {
            effects.can_fail |= node.can_fail();
            effects.may_overflow |= schema.is_checked && node.may_overflow();
            effects.may_not_end |= node.op == Op::Loop(false);
            reach.builds |= growth::builds(node, schema);
            reach.stretches |= node.op == Op::Builtin(Builtin::Repeat) && !matches!(node.parts[1].op, Op::Constant(_));
            repeats |= matches!(node.op, Op::Loop(_) | Op::Expand(..));
            if let Op::Holds(lookup) | Op::Tuples(lookup, _) = &node.op {
                effects.lookups.push(lookup.clone());
                reach.reads.push((lookup.relation, node.span));
            }
            let (Op::Call(id) | Op::Expand(id, ..)) = node.op else { continue };
            let is_recursive = calls.index[id] == place;
            let callee = bodies[id].as_ref().map(|it| &it.effects);
            effects.can_fail |= is_recursive || callee.is_none_or(|it| it.can_fail);
            effects.may_overflow |= callee.is_some_and(|it| it.may_overflow);
            effects.may_not_end |= is_recursive || callee.is_some_and(|it| it.may_not_end);
            effects.lookups.extend(callee.iter().flat_map(|it| it.lookups.clone()));
            reach.reads.extend_from_slice(&reaches[id].reads);
            reach.builds |= reaches[id].builds || callee.is_none();
            reach.stretches |= reaches[id].stretches;
            repeats |= is_recursive;
        }
        reach.stretches |= repeats && reach.builds;
        effects.lookups.sort_unstable();
        effects.lookups.dedup();
        reach.reads.sort_unstable();
        reach.reads.dedup_by_key(|&mut (relation, _)| relation);
        for &id in members {
            let name = &schema.functors.signatures[id].name.text;
            let does_io = bodies[id].is_none() && schema.settings.io_functors.contains(name);
            reaches[id] = CallFacts { does_io, ..reach.clone() };
            bodies[id].iter_mut().for_each(|function| function.effects = effects.clone());
        }
        let step = |id: FunctorId, reaches: &[CallFacts]| {
            let mut calls = callees(&bodies[id].as_ref().filter(|_| !reaches[id].does_io)?.body);
            Some((id, calls.find(|&(callee, _)| reaches[callee].does_io)?))
        };
        while let steps @ [_, ..] = &members.iter().filter_map(|&id| step(id, &reaches)).collect::<Vec<_>>()[..] {
            for &(id, next) in steps {
                reaches[id].does_io = true;
                reaches[id].towards_io = Some(next);
            }
        }
    }
    reaches
}
