//! Infers what calling each function may involve, through all its callees.

use draupnir_ir::{Builtin, Components, Effects, Function, FunctorId, Op};

use super::{callees, growth};
use crate::schema::{Reach, Schema};

/// Fills in the [`Effects`] of each function. `components` are those of the graph of calls.
pub(super) fn infer(
    bodies: &mut [Option<Function>],
    components: &Components,
    schema: &Schema,
    io_functors: &[String],
) -> Vec<Reach> {
    let mut reaches = vec![Reach::default(); bodies.len()];
    for (place, members) in components.members.iter().enumerate() {
        let (mut effects, mut reach) = (Effects::default(), Reach::default());
        let mut repeats = false;
        for function in members.iter().filter_map(|&id| bodies[id].as_ref()) {
            function.body.walk(&mut |node| {
                effects.can_fail |= node.can_fail();
                effects.may_overflow |= schema.is_checked && node.may_overflow();
                effects.may_not_end |= node.op == Op::Loop(false);
                reach.builds |= growth::builds(node, schema);
                reach.stretches |=
                    node.op == Op::Builtin(Builtin::Repeat) && !matches!(node.parts[1].op, Op::Constant(_));
                repeats |= matches!(node.op, Op::Loop(_) | Op::Expand(..));
                match &node.op {
                    Op::Holds(lookup) | Op::Tuples(lookup, _) => {
                        effects.lookups.push(lookup.clone());
                        reach.reads.push((lookup.relation, node.span));
                    }
                    &(Op::Call(id) | Op::Expand(id, ..)) => {
                        let (is_recursive, callee) =
                            (components.index[id] == place, bodies[id].as_ref().map(|it| &it.effects));
                        effects.can_fail |= is_recursive || callee.is_none_or(|it| it.can_fail);
                        effects.may_overflow |= callee.is_some_and(|it| it.may_overflow);
                        effects.may_not_end |= is_recursive || callee.is_some_and(|it| it.may_not_end);
                        effects.lookups.extend(callee.iter().flat_map(|it| it.lookups.clone()));
                        reach.reads.extend_from_slice(&reaches[id].reads);
                        reach.builds |= reaches[id].builds || callee.is_none();
                        reach.stretches |= reaches[id].stretches;
                        repeats |= is_recursive;
                    }
                    _ => {}
                }
            });
        }
        reach.stretches |= repeats && reach.builds;
        effects.lookups.sort();
        effects.lookups.dedup();
        reach.reads.sort();
        reach.reads.dedup_by_key(|&mut (relation, _)| relation);
        for &id in members {
            let does_io = bodies[id].is_none() && io_functors.contains(&schema.functors.signatures[id].name.text);
            reaches[id] = Reach { does_io, ..reach.clone() };
            bodies[id].iter_mut().for_each(|function| function.effects = effects.clone());
        }
        let step = |id: FunctorId, reaches: &[Reach]| {
            let calls = callees(&bodies[id].as_ref().filter(|_| !reaches[id].does_io)?.body);
            calls
                .into_iter()
                .find(|(callee, _)| reaches[*callee].does_io)
                .map(|(callee, call)| (id, (callee, call.span)))
        };
        while let steps @ [_, ..] = &members.iter().filter_map(|&id| step(id, &reaches)).collect::<Vec<_>>()[..] {
            steps.iter().for_each(|&(id, next)| (reaches[id].does_io, reaches[id].towards_io) = (true, Some(next)));
        }
    }
    reaches
}
