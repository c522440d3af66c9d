//! The state of one pass over a body: its names, its types, and the nodes that every part of the checks makes.

use std::collections::HashSet;

use draupnir_ir::{Builtin, Diagnostic, Function, Local, Node, Op, Span, Type, closest};

use super::types::Unknowns;
use crate::ast::Expression;
use crate::limits;
use crate::report::Report;
use crate::schema::{Header, Schema, Ty};

/// Each pass takes a type at least one step back through the text. What needs more must be annotated.
const MOST_PASSES: usize = 48;

/// The way out where a relation has the name of something that is built in.
pub(super) const HIDDEN: &str = "a relation hides what is built in under its name, which `x.name(...)` still calls";

/// A node, with its type as the checks see it.
pub(super) type Typed = (Node, Ty);

/// What a name stands for.
#[derive(Clone)]
pub(super) struct Binding<'a> {
    pub name: &'a str,
    pub span: Span,
    /// For a stream, that of its items.
    pub ty: Ty,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Value(Local),
    /// The stream at this place among those of the function.
    Stream(usize),
}

pub(super) struct Checker<'a, 'r> {
    pub schema: &'a Schema<'a>,
    pub header: &'a Header<'a>,
    pub unknowns: &'r mut Unknowns,
    pub report: &'r mut Report,
    pub locals: Vec<Type>,
    /// The locals that are `var`s.
    pub variables: Vec<Local>,
    /// The innermost last.
    pub scope: Vec<Binding<'a>>,
    /// For each loop around, the labels that `break` and `continue` leave.
    pub loops: Vec<[Local; 2]>,
}

/// None if it has an error, or uses a declaration that has one.
pub(super) fn check<'a>(header: &'a Header<'a>, schema: &'a Schema<'a>, report: &mut Report) -> Option<Function> {
    let (unknowns, span) = (&mut Unknowns::default(), header.written.name.span);
    for _ in 0..MOST_PASSES {
        // It takes no errors, so none is worded with care.
        if pass(header, schema, unknowns, &mut Report::full()).body.size() > limits::FUNCTION_NODES {
            report.add(super::expand::too_large(span));
            return None;
        }
        if !std::mem::take(&mut unknowns.progress) && !unknowns.assume() {
            break;
        }
    }
    unknowns.progress = false;
    let failures = report.failures();
    let function = pass(header, schema, unknowns, report);
    if report.failures() == failures
        && let Some(open) = unknowns.first_open().or(unknowns.progress.then_some(span))
    {
        let error = Diagnostic::error(open, "nothing says which type this has");
        report.add(error.with_hint("name it, as in `var v: vec<number> = [];` or `let r: Pair = nil;`"));
    }
    (report.failures() == failures).then_some(function)
}

fn pass<'a>(header: &'a Header<'a>, schema: &'a Schema<'a>, unknowns: &mut Unknowns, report: &mut Report) -> Function {
    let (locals, variables, scope, loops) = Default::default();
    let mut checker = Checker { schema, header, unknowns, report, locals, variables, scope, loops };
    let (written, mut streams) = (header.written, Vec::new());
    for ((name, flowing), ty) in written.parameters.iter().zip(&header.parameters) {
        if let Some(first) = checker.find(&name.text) {
            let error = Diagnostic::error(name.span, format!("the parameter `{}` is declared twice", name.text));
            checker.report.add(error.with_label(first.span, "first declared here"));
        }
        if flowing.is_stream {
            let meaning = Meaning::Stream(streams.len());
            checker.scope.push(Binding { name: &name.text, span: name.span, ty: ty.clone(), meaning });
            streams.push(vec![checker.lower(ty, name.span)]);
        } else {
            checker.declare(&name.text, name.span, ty.clone());
        }
    }
    let (parameters, emits) = ((0..checker.locals.len()).collect(), written.result.is_stream);
    let body = if emits { checker.expression(&written.body).0 } else { checker.returned(&written.body) };
    let (result, effects) = (checker.lower(&header.result, written.name.span), Default::default());
    let replays = written.replays || written.collects;
    Function { locals: checker.locals, parameters, streams, result, emits, replays, body, effects }
}

impl<'a> Checker<'a, '_> {
    /// Reports an error, and gives what stands in for the faulty part.
    pub fn refuse(&mut self, error: Diagnostic) -> Typed {
        let span = error.span;
        self.report.add(error);
        self.broken(span)
    }

    /// What stands in for a part whose error has been reported, or that waits for a later pass.
    pub fn broken(&mut self, span: Span) -> Typed {
        self.report.note_failure();
        (Node::sequence([], span), Ty::Never)
    }

    pub fn lower(&mut self, ty: &Ty, span: Span) -> Type {
        self.unknowns.lower(ty).unwrap_or_else(|| {
            self.refuse(Diagnostic::error(span, format!("this type has more than {} parts", limits::NESTING))).0.of
        })
    }

    pub fn typed(&mut self, op: Op, parts: impl Into<Vec<Node>>, ty: Ty, span: Span) -> Typed {
        (Node::new(op, parts, self.lower(&ty, span), span), self.unknowns.resolve(&ty))
    }

    pub fn local(&mut self, of: Type) -> Local {
        self.locals.push(of);
        self.locals.len() - 1
    }

    pub fn get(&self, local: Local, span: Span) -> Node {
        Node::new(Op::Get(local), [], self.locals[local].clone(), span)
    }

    /// Adds a statement that gives a value to a new local, and gives the node that reads that.
    pub fn hold(&mut self, value: Node, statements: &mut Vec<Node>) -> Node {
        let (local, span) = (self.local(value.of.clone()), value.span);
        statements.push(value.into_local(local));
        self.get(local, span)
    }

    pub fn declare(&mut self, name: &'a str, span: Span, ty: Ty) -> Local {
        let of = self.lower(&ty, span);
        let local = self.local(of);
        self.scope.push(Binding { name, span, ty, meaning: Meaning::Value(local) });
        local
    }

    pub fn find(&self, name: &str) -> Option<Binding<'a>> {
        self.scope.iter().rfind(|binding| binding.name == name).cloned()
    }

    pub fn unknown_name(&mut self, name: &str, span: Span) -> Typed {
        let known = self.scope.iter().map(|binding| binding.name).filter(|_| !self.report.is_full());
        let error = Diagnostic::error(span, format!("the variable `{name}` is not declared"));
        let error = error.with_hint(format!("declare it with `let {name} = ...;`, or with `var` if it changes"));
        self.refuse(error.suggesting(closest(name, known)))
    }

    /// Checks something whose names end with it.
    pub fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.len();
        let checked = check(self);
        self.scope.truncate(depth);
        checked
    }

    /// Requires of a value that it fits a type. `user` says what wants it.
    pub fn fit(&mut self, (node, ty): Typed, wanted: &Ty, user: &dyn Fn() -> String) -> Node {
        let is_same = self.unknowns.unify(&ty, wanted);
        let (found, wanted) = (self.unknowns.resolve(&ty), self.unknowns.resolve(wanted));
        let is_subtype = !matches!((&found, &wanted), (Ty::Declared(it), Ty::Declared(of)) if !it.is_subtype_of(of));
        if is_same && is_subtype {
            return node;
        }
        let [shown, expected] = [&found, &wanted].map(|it| self.unknowns.show(it));
        let error = Diagnostic::error(node.span, format!("{} must be {expected}, but this has {shown}", user()));
        let hint = match (&found, found.primitive(), wanted.primitive()) {
            _ if is_same => Some(format!("`as(..., {})` converts it", expected.trim_matches('`'))),
            _ if matches!(value_of(&node).op, Op::Holds(_)) => {
                Some(format!("this asks whether a relation has a tuple; {HIDDEN}"))
            }
            (Ty::Unit, ..) => {
                Some("the value of a block is its last expression, with no `;`, and an `if` needs an `else`".into())
            }
            (_, Some(_), Some(kind)) => Some(format!("`{}` converts it", kind.conversion())),
            (_, Some(_), None) if matches!(wanted, Ty::Bool) => Some("compare it, as in `x != 0`".into()),
            _ => None,
        };
        self.refuse(hint.into_iter().fold(error, Diagnostic::with_hint)).0
    }

    pub fn expect(&mut self, expression: &'a Expression, wanted: &Ty, user: &dyn Fn() -> String) -> Node {
        let typed = self.expression(expression);
        self.fit(typed, wanted, user)
    }

    /// The result of the function.
    pub fn returned(&mut self, expression: &'a Expression) -> Node {
        let (header, (mut node, ty)) = (self.header, self.expression(expression));
        if let (Op::Sequence, Some(last)) = (&node.op, node.parts.last()) {
            node.span = last.span;
        }
        let node = self.fit((node, ty), &header.result, &|| format!("the result of `@{}`", header.written.name.text));
        if matches!(value_of(&node).op, Op::Get(local) if self.variables.contains(&local)) {
            return node;
        }
        self.owned(node)
    }

    /// The `var` that a node is, or is a part of.
    pub fn variable_under(&self, node: &Node) -> Option<Local> {
        root(node).filter(|local| self.variables.contains(local))
    }

    /// A value that shares no container with any other.
    pub fn owned(&self, node: Node) -> Node {
        let is_new = matches!(node.op, Op::Call(_) | Op::Builtin(_))
            && !matches!(node.op, Op::Builtin(Builtin::Index | Builtin::Get));
        if is_new || !node.of.is_container() {
            return node;
        }
        let (of, span) = (node.of.clone(), node.span);
        Node::new(Op::Builtin(Builtin::Copy), [node], of, span)
    }

    /// A value that no change of a `var` can change.
    pub fn steady(&self, node: Node) -> Node {
        if root(&node).is_some() && self.variable_under(&node).is_none() { node } else { self.owned(node) }
    }

    /// Copies each container among the operands of a node that a later operand changes, as in `@f(v, pop(v))`.
    pub fn settle_operands(&self, node: &mut Node) {
        let takes_values = matches!(node.op, Op::Call(_) | Op::Expand(_, _, None) | Op::Builtin(_) | Op::Compare(_));
        if !takes_values || !node.parts.iter().any(|part| part.of.is_container()) {
            return;
        }
        let (first, mut changed) = (usize::from(changed_in_place(node).is_some()), HashSet::new());
        for part in node.parts[first..].iter_mut().rev() {
            if root(part).map_or(!changed.is_empty(), |local| changed.contains(&local)) {
                *part = self.owned(part.clone());
            }
            changed.extend(part.nodes().filter_map(changed_in_place));
        }
    }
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
fn value_of(node: &Node) -> &Node {
    node.parts.last().filter(|_| node.op == Op::Sequence).map_or(node, value_of)
}

/// The local whose container, or one inside that, a node changes.
pub(super) fn changed_in_place(node: &Node) -> Option<Local> {
    matches!(node.op, Op::Builtin(builtin) if builtin.mutates()).then(|| root(&node.parts[0]))?
}

/// Leaves a block unless a condition holds.
pub(super) fn exit_unless(condition: Node, label: Local) -> Node {
    let span = condition.span;
    Node::statement(Op::If, [condition, Node::sequence([], span), Node::statement(Op::Exit(label), [], span)], span)
}

/// `if` with a value.
pub(super) fn choose(condition: Node, then: Node, otherwise: Node) -> Node {
    let (of, span) = (then.of.clone(), condition.span);
    Node::new(Op::If, [condition, then, otherwise], of, span)
}

/// Some statements, which can be left by a label.
pub(super) fn labelled(label: Local, statements: impl Into<Vec<Node>>, span: Span) -> Node {
    Node::statement(Op::Block(label), [Node::statement(Op::Sequence, statements, span)], span)
}
