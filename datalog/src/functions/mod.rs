//! Checks each `.fun`, and turns it into a [`Function`].
//!
//! | Module | Job |
//! |---|---|
//! | [`types`] | the types of a function, and their inference |
//! | [`checker`], [`expressions`], [`statements`], [`loops`], [`patterns`], [`calls`], [`builtins`] | from the syntax tree to typed nodes |
//! | [`nodes`] | building and inspecting nodes |
//! | [`streams`], [`growth`] | that a stream is read once and in bounded memory |
//! | [`sums`] | which floats are summed exactly |
//! | [`expand`] | writing out the calls that hand a stream on, or take one item by item |
//! | [`effects`] | what a call may involve, through all its callees |

mod builtins;
mod calls;
mod checker;
mod effects;
mod expand;
mod expressions;
mod growth;
mod loops;
mod nodes;
mod patterns;
mod statements;
mod streams;
mod sums;
mod types;

use std::sync::Arc;

use draupnir_ir::{Components, Function, FunctorId, Node, Op, Span};

use self::growth::Callees;
use crate::limits;
use crate::report::Reporter;
use crate::schema::{Schema, Signature};

/// Gives each function of the schema its body, unless one has an error.
pub(crate) fn check(schema: &mut Schema, report: &mut Reporter) {
    let failures = report.failures();
    let signatures = &schema.functors.signatures;
    if schema.settings.io_functors.is_empty() && signatures.iter().all(|it| it.function.is_none()) {
        return;
    }
    let mut bodies: Vec<Option<Function>> =
        signatures.iter().map(|it| checker::check(it.function.as_ref()?, schema, report)).collect();
    let is_missing = |(body, it): (&Option<_>, &Signature)| body.is_none() && it.function.is_some();
    if report.failures() > failures || bodies.iter().zip(signatures).any(is_missing) {
        return;
    }
    let calls = |function: &Option<Function>| function.iter().flat_map(|it| callees(&it.body)).map(|it| it.0).collect();
    let components = Components::of(&bodies.iter().map(calls).collect::<Vec<_>>());
    let reaches = effects::infer(&mut bodies, &components, schema);
    let mut total = 0;
    for &id in components.members.iter().flatten() {
        let (Some(mut function), Some(header)) = (bodies[id].take(), &signatures[id].function) else { continue };
        streams::check(&function, header.written, Callees { schema, reaches: &reaches }, report);
        sums::find(&mut function.body, &mut Default::default());
        let others =
            |callee: FunctorId| bodies[callee].as_ref().filter(|_| components.index[callee] != components.index[id]);
        if let Err(error) = expand::write_out(&mut function, &others, schema, header.written.name.span) {
            return report.add(error);
        }
        total += function.body.size();
        if total > limits::ALL_FUNCTION_NODES {
            let message = format!("the functions have more than {} operations in all", limits::ALL_FUNCTION_NODES);
            return report.add(header.written.name.span.error(message));
        }
        bodies[id] = Some(function);
    }
    for ((signature, body), reach) in schema.functors.signatures.iter_mut().zip(bodies).zip(reaches) {
        signature.body = body.map(Arc::new);
        signature.reach = reach;
    }
    schema.functors.check_operators(report);
}

/// The callee and the place of each call in a body.
fn callees(body: &Node) -> impl Iterator<Item = (FunctorId, Span)> {
    body.nodes().filter_map(|it| if let Op::Call(id) | Op::Expand(id, ..) = it.op { Some((id, it.span)) } else { None })
}
