//! Builds and inspects the nodes of a checked function. Nothing here needs the state of the checks.

use draupnir_ir::{Builtin, Diagnostic, Functor, Local, Node, Op, Span, Test, Type};

use crate::limits::{FUNCTION_HEIGHT, FUNCTION_NODES};

/// The error for a function that has too many nodes, or too deep a tree.
pub(super) fn too_large(span: Span) -> Diagnostic {
    let sizes = format!("more than {FUNCTION_NODES} operations, or more than {FUNCTION_HEIGHT} inside each other");
    let hint = "split it; a function that is handed a stream or follows `for` counts as a part of its caller";
    span.error(format!("this function has {sizes}")).with_hint(hint)
}

/// The local that a node is, or is a part of.
pub(super) fn root(node: &Node) -> Option<Local> {
    match node.op {
        Op::Get(local) => Some(local),
        Op::Field(_) | Op::Builtin(Builtin::Index) => root(&node.parts[0]),
        _ => None,
    }
}

/// The node that gives a block its value.
pub(super) fn value_of(node: &Node) -> &Node {
    node.parts.last().filter(|_| node.op == Op::Sequence).map_or(node, value_of)
}

/// The local whose container, or one inside that, a node changes.
pub(super) fn changed_in_place(node: &Node) -> Option<Local> {
    matches!(node.op, Op::Builtin(builtin) if builtin.mutates()).then(|| root(&node.parts[0]))?
}

/// Leaves the block with a label.
pub(super) fn exit(label: Local, span: Span) -> Node {
    Node::statement(Op::Exit(label), [], span)
}

/// Leaves a block unless a condition holds.
pub(super) fn exit_unless(condition: Node, label: Local) -> Node {
    let span = condition.span;
    Node::statement(Op::If, [condition, Node::sequence([], span), exit(label, span)], span)
}

/// `if` with a value.
pub(super) fn choose(condition: Node, then: Node, otherwise: Node) -> Node {
    Node { op: Op::If, of: then.of.clone(), span: condition.span, parts: vec![condition, then, otherwise] }
}

/// Some statements, which can be left by a label.
pub(super) fn labelled(label: Local, statements: impl Into<Vec<Node>>, span: Span) -> Node {
    Node::statement(Op::Block(label), [Node::statement(Op::Sequence, statements, span)], span)
}

/// Adds one to a local that is a `number`.
pub(super) fn increment(local: Local, span: Span) -> Node {
    let operands = [Node::new(Op::Get(local), [], Type::NUMBER, span), Node::integer(1, Type::NUMBER, span)];
    Node::new(Op::Functor(Functor::Add), operands, Type::NUMBER, span).into_local(local)
}

/// A loop over the elements of a vector that a local holds, given the loop's label and its other locals.
pub(super) fn over_vector(vector: Node, [label, index, length, element]: [Local; 4], body: Node) -> Node {
    let span = vector.span;
    let number = |local| Node::new(Op::Get(local), [], Type::NUMBER, span);
    let of = if let Type::Vector(of) = &vector.of { Type::clone(of) } else { Type::Unit };
    let goes_on = Node::new(Op::Compare(Test::Less), [number(index), number(length)], Type::Bool, span);
    let take = Node::new(Op::Builtin(Builtin::Index), [vector.clone(), number(index)], of, span).into_local(element);
    let turn = Node::sequence([increment(index, span), exit_unless(goes_on, label), take, body], span);
    let length = Node::new(Op::Builtin(Builtin::Len), [vector], Type::NUMBER, span).into_local(length);
    let start = Node::integer(-1, Type::NUMBER, span).into_local(index);
    labelled(label, [length, start, Node::statement(Op::Loop(true), [turn], span)], span)
}
