//! The state of one pass over a body: its names, its types, and the nodes that every part of the checks makes.

use draupnir_ir::{Builtin, Diagnostic, Function, Local, Node, Op, Span, Type, closest};
use foldhash::HashSet;

use super::nodes::{changed_in_place, root, too_large, value_of};
use super::types::Unknowns;
use crate::ast::Expression;
use crate::limits;
use crate::report::Reporter;
use crate::schema::{Prototype, Schema, Ty, duplicate};

/// Each pass takes a type at least one step back through the text. What needs more must be annotated. The value is a
/// choice: far longer than the chains of types that people write, and still a small factor on the time that a check takes.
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
    pub header: &'a Prototype<'a>,
    pub unknowns: &'r mut Unknowns,
    pub report: &'r mut Reporter,
    pub locals: Vec<Type>,
    /// The locals that are `var`s.
    pub variables: Vec<Local>,
    /// The innermost last.
    pub scope: Vec<Binding<'a>>,
    /// For each loop around, the labels that `break` and `continue` leave.
    pub loops: Vec<[Local; 2]>,
}

/// None if it has an error, or uses a declaration that has one.
pub(super) fn check(header: &Prototype, schema: &Schema, report: &mut Reporter) -> Option<Function> {
    let unknowns = &mut Unknowns::default();
    let span = header.written.name.span;
    for _ in 0..MOST_PASSES {
        // A full reporter takes no errors, so none is worded with care.
        if pass(header, schema, unknowns, &mut Reporter::full()).body.size() > limits::FUNCTION_NODES {
            return report.fail(too_large(span));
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
        let error = open.error("nothing says which type this has");
        report.add(error.with_hint("name it, as in `var v: vec<number> = [];` or `let r: Pair = nil;`"));
    }
    (report.failures() == failures).then_some(function)
}

fn pass(header: &Prototype, schema: &Schema, unknowns: &mut Unknowns, report: &mut Reporter) -> Function {
    let mut checker =
        Checker { schema, header, unknowns, report, locals: vec![], variables: vec![], scope: vec![], loops: vec![] };
    let written = header.written;
    let mut streams = Vec::new();
    for ((name, flowing), ty) in written.parameters.iter().zip(&header.parameters) {
        checker.report.extend(checker.find(&name.text).map(|first| duplicate("parameter", name, first.span)));
        if flowing.is_stream {
            let meaning = Meaning::Stream(streams.len());
            checker.scope.push(Binding { name: &name.text, span: name.span, ty: ty.clone(), meaning });
            streams.push(vec![checker.lower(ty, name.span)]);
        } else {
            checker.declare(&name.text, name.span, ty.clone());
        }
    }
    let parameters = (0..checker.locals.len()).collect();
    let emits = written.result.is_stream;
    let body = if emits { checker.expression(&written.body).0 } else { checker.returned(&written.body) };
    let result = checker.lower(&header.result, written.name.span);
    let replays = written.replays || written.collects;
    Function { locals: checker.locals, parameters, streams, result, emits, replays, body, effects: Default::default() }
}

/// The error for a name that one atom or pattern declares twice.
pub(super) fn named_twice(name: &str, span: Span, place: &str) -> Diagnostic {
    let error = span.error(format!("`{name}` is named twice in this {place}"));
    error.with_hint("name the second differently, and compare them with `if`")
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
        let error = || span.error(format!("this type has more than {} parts", limits::NESTING));
        self.unknowns.lower(ty).unwrap_or_else(|| self.refuse(error()).0.of)
    }

    pub fn typed(&mut self, op: Op, parts: impl Into<Vec<Node>>, ty: Ty, span: Span) -> Typed {
        (Node::new(op, parts, self.lower(&ty, span), span), self.unknowns.resolve(&ty))
    }

    pub fn local(&mut self, of: Type) -> Local {
        self.locals.push(of);
        self.locals.len() - 1
    }

    /// A new label, which is a local of no type.
    pub fn label(&mut self) -> Local {
        self.local(Type::Unit)
    }

    /// A new local, and what reads it.
    pub fn item(&mut self, ty: Ty, span: Span) -> (Local, Typed) {
        let of = self.lower(&ty, span);
        let local = self.local(of);
        (local, (self.get(local, span), self.unknowns.resolve(&ty)))
    }

    pub fn get(&self, local: Local, span: Span) -> Node {
        Node::new(Op::Get(local), [], self.locals[local].clone(), span)
    }

    /// Adds a statement that gives a value to a new local, and gives the node that reads that.
    pub fn hold(&mut self, value: Node, statements: &mut Vec<Node>) -> Node {
        let span = value.span;
        let local = self.local(value.of.clone());
        statements.push(value.into_local(local));
        self.get(local, span)
    }

    pub fn declare(&mut self, name: &'a str, span: Span, ty: Ty) -> Local {
        let local = self.item(ty.clone(), span).0;
        self.scope.push(Binding { name, span, ty, meaning: Meaning::Value(local) });
        local
    }

    pub fn find(&self, name: &str) -> Option<Binding<'a>> {
        self.scope.iter().rfind(|binding| binding.name == name).cloned()
    }

    pub fn unknown_name(&mut self, name: &str, span: Span) -> Typed {
        let known = self.scope.iter().map(|binding| binding.name).filter(|_| !self.report.is_full());
        let error = span.error(format!("the variable `{name}` is not declared"));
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
        let found = self.unknowns.resolve(&ty);
        let wanted = self.unknowns.resolve(wanted);
        let is_subtype = !matches!((&found, &wanted), (Ty::Declared(it), Ty::Declared(of)) if !it.is_subtype_of(of));
        if is_same && is_subtype {
            return node;
        }
        let [shown, expected] = [&found, &wanted].map(|it| self.unknowns.show(it));
        let error = node.span.error(format!("{} must be {expected}, but this has {shown}", user()));
        let asks = matches!(value_of(&node).op, Op::Holds(_));
        let block = "the value of a block is its last expression, with no `;`, and an `if` needs an `else`";
        let error = match (&found, found.primitive(), wanted.primitive()) {
            _ if is_same => error.with_hint(format!("`as(..., {})` converts it", expected.trim_matches('`'))),
            _ if asks => error.with_hint(format!("this asks whether a relation has a tuple; {HIDDEN}")),
            (Ty::Unit, ..) => error.with_hint(block),
            (_, Some(_), Some(kind)) => error.with_hint(format!("`{}` converts it", kind.conversion())),
            (_, found, _) => {
                error.with_hint_if(found.is_some() && matches!(wanted, Ty::Bool), "compare it, as in `x != 0`")
            }
        };
        self.refuse(error).0
    }

    pub fn expect(&mut self, expression: &'a Expression, wanted: &Ty, user: &dyn Fn() -> String) -> Node {
        let typed = self.expression(expression);
        self.fit(typed, wanted, user)
    }

    /// The result of the function.
    pub fn returned(&mut self, expression: &'a Expression) -> Node {
        let header = self.header;
        let (mut node, ty) = self.expression(expression);
        node.span = node.parts.last().filter(|_| node.op == Op::Sequence).map_or(node.span, |last| last.span);
        let node = self.fit((node, ty), &header.result, &|| format!("the result of `@{}`", header.written.name));
        let is_variable = matches!(value_of(&node).op, Op::Get(local) if self.variables.contains(&local));
        if is_variable { node } else { self.owned(node) }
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
        Node { op: Op::Builtin(Builtin::Copy), of: node.of.clone(), span: node.span, parts: vec![node] }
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
        let first = usize::from(changed_in_place(node).is_some());
        let mut changed = HashSet::default();
        for part in node.parts[first..].iter_mut().rev() {
            if root(part).map_or(!changed.is_empty(), |local| changed.contains(&local)) {
                *part = self.owned(part.clone());
            }
            changed.extend(part.nodes().filter_map(changed_in_place));
        }
    }
}
