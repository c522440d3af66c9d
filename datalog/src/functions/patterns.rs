//! Turns patterns into tests and declarations.

use draupnir_ir::{Builtin, Kind, Local, Node, Op, Span, Test, Type};

use super::checker::{Checker, Typed, named_twice};
use super::nodes::{exit, exit_unless, labelled};
use super::types::Bound;
use crate::ast::{Arm, Expression, Pattern, PatternKind};
use crate::schema::{Constructor, Ty};

impl<'a> Checker<'a, '_> {
    /// Declares the names of a pattern that must match.
    pub fn destructure(&mut self, pattern: &'a Pattern, (value, ty): Typed) -> Node {
        let span = pattern.span;
        if let PatternKind::Name(name) = &pattern.kind {
            return value.into_local(self.declare(name, span, ty));
        }
        let mut statements = Vec::new();
        let value = self.hold(value, &mut statements);
        let done = self.label();
        let (failed, mut tests) = self.tests(pattern, (value.clone(), ty));
        tests.push(exit(done, span));
        let mismatch = Node::statement(Op::Builtin(Builtin::Mismatch), [value], span);
        statements.push(labelled(done, [labelled(failed, tests, span), mismatch], span));
        Node::sequence(statements, span)
    }

    /// A new label, and the statements that leave its block unless a value matches a whole pattern.
    fn tests(&mut self, pattern: &'a Pattern, value: Typed) -> (Local, Vec<Node>) {
        let first = self.scope.len();
        let failed = self.label();
        let mut tests = Vec::new();
        self.pattern(pattern, value, failed, &mut tests);
        let names = &self.scope[first..];
        let twice = names.iter().enumerate().find(|(at, it)| names[..*at].iter().any(|other| other.name == it.name));
        self.report.extend(twice.map(|(_, it)| named_twice(it.name, it.span, "pattern")));
        (failed, tests)
    }

    /// Adds what leaves the block `failed` unless a value, which is cheap to evaluate again, matches.
    fn pattern(&mut self, pattern: &'a Pattern, (mut value, ty): Typed, failed: Local, out: &mut Vec<Node>) {
        let span = pattern.span;
        let composites = &self.schema.types.composites;
        let (found, parts) = match &pattern.kind {
            PatternKind::Wildcard => return,
            PatternKind::Name(name) => return out.push(value.into_local(self.declare(name, span, ty))),
            PatternKind::Any(choices) => return out.push(self.any_of(choices, (value, ty), failed, span)),
            PatternKind::Equal(literal) => {
                let sides = [(value, ty), self.expression(literal)];
                return out.push(exit_unless(self.compare(Test::Equal, sides, span).0, failed));
            }
            PatternKind::Record(parts) => {
                let record = self.unknowns.at(span, 0, Bound::Record);
                self.unknowns.unify(&record, &ty);
                let found = ty.declared().and_then(|of| composites.record(of));
                if matches!(ty, Ty::Unknown(_)) {
                    let error = span.error("nothing says which record type this pattern takes apart");
                    let hint = "declare one with `.type`, and name it: `let [a, b]: Pair = ...;`";
                    self.report.add(error.with_hint(hint));
                } else if found.is_none() && !matches!(ty, Ty::Never) {
                    let shown = self.unknowns.show(&ty);
                    self.report.add(span.error(format!("this pattern is for a record, but the value has {shown}")));
                }
                (found, parts)
            }
            PatternKind::Branch(name, parts) => {
                let found = composites.branch(name, self.report);
                let wanted = found.map_or(Ty::Never, |branch| Ty::Declared(branch.of.clone()));
                value = self.fit((Node { span, ..value }, ty), &wanted, &|| "what this pattern takes".into());
                (found, parts)
            }
        };
        let Some(Constructor { of, tag, fields }) = found.filter(|&it| self.has_fields(it, parts.len(), span)) else {
            // The pattern's names are still declared, so that their uses are no errors.
            let broken = self.broken(span);
            return parts.iter().for_each(|part| self.pattern(part, broken.clone(), failed, out));
        };
        let value = if matches!(value.op, Op::Get(_)) { value } else { self.hold(value, out) };
        let (op, operands) = match of.stored {
            Kind::Record => (Op::HasTag(tag), vec![value.clone()]),
            _ => (Op::Compare(Test::Equal), vec![value.clone(), Node::integer(tag.into(), Type::NUMBER, span)]),
        };
        out.push(exit_unless(Node::new(op, operands, Type::Bool, span), failed));
        for (at, (part, field)) in parts.iter().zip(fields).enumerate() {
            let field = self.typed(Op::Field(at), [value.clone()], Ty::Declared(field.declared.clone()), part.span);
            self.pattern(part, field, failed, out);
        }
    }

    /// The statement that leaves the block `failed` unless a value matches one of some patterns.
    fn any_of(&mut self, choices: &'a [Pattern], value: Typed, failed: Local, span: Span) -> Node {
        let done = self.label();
        let first = self.scope.len();
        let mut tries = Vec::new();
        for choice in choices {
            let next = self.label();
            let mut tests = Vec::new();
            self.pattern(choice, value.clone(), next, &mut tests);
            tests.push(exit(done, span));
            tries.push(labelled(next, tests, span));
        }
        let error = self.scope.get(first).map(|binding| binding.span.error("a pattern with `|` cannot have names"));
        self.report.extend(error.map(|error| error.with_hint("give each choice an arm of its own")));
        tries.push(exit(failed, span));
        labelled(done, tries, span)
    }

    /// `match`.
    pub fn selection(&mut self, subject: &'a Expression, arms: &'a [Arm], span: Span) -> Typed {
        let (value, ty) = self.expression(subject);
        let mut statements = Vec::new();
        let mut tests = Vec::new();
        let value = self.hold(self.steady(value), &mut statements);
        self.check_coverage(&ty, arms, subject.span);
        let mut check = |Arm { pattern, guard, value: result }: &'a Arm| {
            self.scoped(|this| {
                let (next, mut own) = this.tests(pattern, (value.clone(), ty.clone()));
                own.extend(guard.iter().map(|guard| exit_unless(this.condition(guard), next)));
                tests.push((next, own));
                this.expression(result)
            })
        };
        let results = arms.iter().map(&mut check).collect();
        let (results, ty) = self.agree(results);
        let of = self.lower(&ty, span);
        let done = self.label();
        let result = self.local(of);
        let mut tries = Vec::new();
        for ((next, mut own), value) in tests.into_iter().zip(results) {
            own.extend([value.into_local(result), exit(done, span)]);
            tries.push(labelled(next, own, span));
        }
        tries.push(Node::statement(Op::Builtin(Builtin::Mismatch), [value], subject.span));
        statements.extend([labelled(done, tries, span), self.get(result, span)]);
        (Node::sequence(statements, span), ty)
    }

    fn check_coverage(&mut self, ty: &Ty, arms: &[Arm], span: Span) {
        fn covers(pattern: &Pattern, branch: &str) -> bool {
            match &pattern.kind {
                PatternKind::Branch(name, _) => name.text == branch,
                PatternKind::Any(choices) => choices.iter().any(|choice| covers(choice, branch)),
                other => matches!(other, PatternKind::Wildcard | PatternKind::Name(_)),
            }
        }
        let Ty::Declared(of) = ty else { return };
        let mut branches = self.schema.types.composites.branches_of(of);
        if let Some(missing) = branches.find(|branch| !arms.iter().any(|arm| covers(&arm.pattern, branch))) {
            let error = span.error(format!("this `match` has no arm for `${missing}`"));
            self.report.add(error.with_hint("add one, or end it with `_ => ...`"));
        }
    }
}
