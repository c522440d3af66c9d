//! Writes out the calls that hand a stream on, or take what a function emits item by item.
//!
//! So a pipeline of functions is one loop with no buffer. Only a recursive function emits into a vector first.

use std::sync::Arc;

use draupnir_ir::{Function, FunctorId, Local, Node, Op, Span, Type};

use super::nodes::{exit, labelled, over_vector, too_large};
use crate::limits;
use crate::report::Fallible;
use crate::schema::Schema;

/// The local that takes each value that a callee emits, and what then runs.
type OnEmit = (Local, Node);

fn height(node: &Node) -> usize {
    1 + node.parts.iter().map(height).max().unwrap_or(0)
}

/// Gives the body of a callee, which has been written out already, unless the callee is recursive with the caller.
type Bodies<'b> = &'b dyn Fn(FunctorId) -> Option<&'b Function>;

pub(super) fn write_out(function: &mut Function, others: Bodies, schema: &Schema, name: Span) -> Fallible<()> {
    let mut body = std::mem::replace(&mut function.body, Node::sequence([], name));
    let mut size = body.size();
    let mut outcome = Ok(());
    body.rewrite(&mut |node| {
        let (Op::Expand(id, streams, item), Ok(())) = (node.op.clone(), &outcome) else { return };
        let turn = item.and_then(|item| Some((item, node.parts.pop()?)));
        match (others(id), turn) {
            (Some(callee), turn) => {
                let emits = callee.body.nodes().filter(|it| it.op == Op::Emit).count();
                size += callee.body.size() + emits.saturating_sub(1) * turn.as_ref().map_or(0, |it| it.1.size());
                if size <= limits::FUNCTION_NODES {
                    *node = inline(function, callee, &streams, node, turn);
                }
                if size > limits::FUNCTION_NODES || height(node) > limits::FUNCTION_HEIGHT {
                    outcome = Err(too_large(name));
                }
            }
            (None, Some((item, turn))) if streams.is_empty() => {
                let of = Type::Vector(Arc::new(function.locals[item].clone()));
                let span = node.span;
                let vector = function.local(of.clone());
                let [label, index, length] = [Type::Unit, Type::NUMBER, Type::NUMBER].map(|of| function.local(of));
                let call = Node::new(Op::Call(id), std::mem::take(&mut node.parts), of.clone(), span);
                let turns = over_vector(Node::new(Op::Get(vector), [], of, span), [label, index, length, item], turn);
                *node = Node::sequence([call.into_local(vector), turns], span);
            }
            (None, _) => {
                let callee = schema.functors.signatures[id].name;
                let message = format!("`@{callee}` has a stream, so it cannot be recursive");
                outcome = Err(node.span.error(message).with_hint("read the items in a loop"));
            }
        }
    });
    if outcome.is_ok() && height(&body) > limits::FUNCTION_HEIGHT {
        return Err(too_large(name));
    }
    function.body = body;
    outcome
}

/// The body of a callee in the place of a `call`, whose arguments it takes.
fn inline(caller: &mut Function, callee: &Function, streams: &[usize], call: &mut Node, turn: Option<OnEmit>) -> Node {
    let span = call.span;
    let first = caller.locals.len();
    caller.locals.extend_from_slice(&callee.locals);
    let of = if callee.emits { Type::Unit } else { callee.result.clone() };
    let done = caller.local(Type::Unit);
    let result = caller.local(of.clone());
    let mut body = callee.body.clone();
    body.rewrite(&mut |node| match (&mut node.op, &turn) {
        (Op::Get(it) | Op::Set(it) | Op::Block(it) | Op::Exit(it) | Op::Accumulate(it), _) => *it += first,
        (Op::Tuples(_, locals) | Op::Summing(locals), _) => locals.iter_mut().for_each(|local| *local += first),
        (Op::Items(arms), _) => {
            for (stream, locals) in arms {
                *stream = streams[*stream];
                locals.iter_mut().for_each(|local| *local += first);
            }
        }
        (Op::Return, _) => {
            let value = node.parts.pop().map(|value| value.into_local(result));
            node.parts.extend(value.into_iter().chain([exit(done, node.span)]));
            node.op = Op::Sequence;
        }
        (Op::Emit, Some((item, turn))) => {
            node.parts = vec![node.parts.remove(0).into_local(*item), turn.clone()];
            node.op = Op::Sequence;
        }
        _ => {}
    });
    let arguments = call.parts.drain(..).zip(&callee.parameters);
    let mut statements: Vec<Node> = arguments.map(|(it, local)| it.into_local(first + local)).collect();
    statements.extend([labelled(done, [body.into_local(result)], span), Node::new(Op::Get(result), [], of, span)]);
    Node::sequence(statements, span)
}
