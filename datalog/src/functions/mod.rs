//! Checks each `.fun`, and turns it into a [`Function`].
//!
//! | Module | Job |
//! |---|---|
//! | [`types`] | the types of a function, and their inference |
//! | [`checker`], [`expressions`], [`statements`], [`loops`], [`patterns`], [`calls`], [`builtins`] | from the syntax tree to typed nodes |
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
mod patterns;
mod statements;
mod streams;
mod sums;
mod types;

use std::sync::Arc;

use draupnir_ir::{Components, Diagnostic, Function, FunctorId, Node, Op};

use crate::limits;
use crate::report::Report;
use crate::schema::Schema;

/// Gives each function of the schema its body, unless one has an error.
pub(crate) fn check(schema: &mut Schema, io_functors: &[String], report: &mut Report) {
    let (failures, signatures) = (report.failures(), &schema.functors.signatures);
    if io_functors.is_empty() && signatures.iter().all(|it| it.function.is_none()) {
        return;
    }
    let mut bodies: Vec<Option<Function>> =
        signatures.iter().map(|it| checker::check(it.function.as_ref()?, schema, report)).collect();
    if report.failures() > failures
        || bodies.iter().zip(signatures).any(|(body, it)| body.is_some() != it.function.is_some())
    {
        return;
    }
    let calls: Vec<Vec<FunctorId>> =
        bodies.iter().map(|it| it.iter().flat_map(|it| callees(&it.body)).map(|(id, _)| id).collect()).collect();
    let components = Components::of(&calls);
    let mut reaches = effects::infer(&mut bodies, &components, schema, io_functors);
    let mut total = 0;
    for &id in components.members.iter().flatten() {
        let (Some(mut function), Some(header)) = (bodies[id].take(), &signatures[id].function) else { continue };
        streams::check(&function, header.written, schema, &reaches, report);
        sums::find(&mut function);
        let is_recursive = |callee: FunctorId| components.index[callee] == components.index[id];
        if let Err(error) = expand::write_out(&mut function, &bodies, is_recursive, schema, header.written.name.span) {
            return report.add(error);
        }
        total += function.body.size();
        if total > limits::ALL_FUNCTION_NODES {
            let message = format!("the functions have more than {} operations in all", limits::ALL_FUNCTION_NODES);
            return report.add(Diagnostic::error(header.written.name.span, message));
        }
        bodies[id] = Some(function);
    }
    for ((signature, body), reach) in schema.functors.signatures.iter_mut().zip(bodies).zip(reaches.drain(..)) {
        (signature.body, signature.reach) = (body.map(Arc::new), reach);
    }
    schema.functors.check_operators(report);
}

/// Each call in a body.
fn callees(body: &Node) -> Vec<(FunctorId, &Node)> {
    let mut found = Vec::new();
    body.walk(&mut |node| {
        if let Op::Call(id) | Op::Expand(id, ..) = node.op {
            found.push((id, node));
        }
    });
    found
}
