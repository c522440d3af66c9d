//! Turns patterns into tests and declarations.

use draupnir_ir::{Builtin, Diagnostic, Kind, Local, Node, Op, Span, Test, Type};

use super::checker::{Checker, Typed, exit_unless, labelled};
use super::types::Class;
use crate::ast::{Arm, Expression, Pattern, PatternKind};
use crate::schema::{self, Attribute, Ty};

impl<'a> Checker<'a, '_> {
    /// Declares the names of a pattern that must match.
    pub fn destructure(&mut self, pattern: &'a Pattern, (value, ty): Typed) -> Node {
        let (span, mut statements, mut tests) = (pattern.span, Vec::new(), Vec::new());
        if let PatternKind::Name(name) = &pattern.kind {
            return value.into_local(self.declare(name, span, ty));
        }
        let (value, [done, failed]) = (self.hold(value, &mut statements), [(); 2].map(|()| self.local(Type::Unit)));
        self.whole_pattern(pattern, (value.clone(), ty), failed, &mut tests);
        tests.push(Node::statement(Op::Exit(done), [], span));
        let mismatch = Node::statement(Op::Builtin(Builtin::Mismatch), [value], span);
        statements.push(labelled(done, [labelled(failed, tests, span), mismatch], span));
        Node::sequence(statements, span)
    }

    fn whole_pattern(&mut self, pattern: &'a Pattern, value: Typed, failed: Local, out: &mut Vec<Node>) {
        let first = self.scope.len();
        self.pattern(pattern, value, failed, out);
        let names = &self.scope[first..];
        if let Some((_, twice)) =
            names.iter().enumerate().find(|(at, it)| names[..*at].iter().any(|other| other.name == it.name))
        {
            let error = Diagnostic::error(twice.span, format!("`{}` is named twice in this pattern", twice.name));
            self.report.add(error.with_hint("name the second differently, and compare them with `if`"));
        }
    }

    /// Adds what leaves the block `failed` unless a value, which is cheap to evaluate again, matches.
    fn pattern(&mut self, pattern: &'a Pattern, (value, ty): Typed, failed: Local, out: &mut Vec<Node>) {
        let (span, composites) = (pattern.span, &self.schema.types.composites);
        match &pattern.kind {
            PatternKind::Wildcard => {}
            PatternKind::Name(name) => out.push(value.into_local(self.declare(name, span, ty))),
            PatternKind::Equal(literal) => {
                let sides = [(value, ty), self.expression(literal)];
                out.push(exit_unless(self.compare(Test::Equal, sides, span).0, failed));
            }
            PatternKind::Record(parts) => {
                let record = self.unknowns.at(span, 0, Class::Record);
                self.unknowns.unify(&record, &ty);
                let found = if let Ty::Declared(of) = &ty { composites.fields(of).map(|it| (of, 0, it)) } else { None };
                if matches!(ty, Ty::Unknown(_)) {
                    let error = Diagnostic::error(span, "nothing says which record type this pattern takes apart");
                    self.report
                        .add(error.with_hint("declare one with `.type`, and name it: `let [a, b]: Pair = ...;`"));
                } else if found.is_none() && !matches!(ty, Ty::Never) {
                    let message =
                        format!("this pattern is for a record, but the value has {}", self.unknowns.show(&ty));
                    self.report.add(Diagnostic::error(span, message));
                }
                self.parts(found, parts, value, (span, failed), out);
            }
            PatternKind::Branch(name, parts) => {
                let found = composites.branch(name, self.report);
                let wanted = found.map_or(Ty::Never, |(of, ..)| Ty::Declared(of.clone()));
                let value = self.fit((Node { span, ..value }, ty), &wanted, &|| "what this pattern takes".into());
                self.parts(found, parts, value, (span, failed), out);
            }
            PatternKind::Any(choices) => {
                let (done, first, mut tries) = (self.local(Type::Unit), self.scope.len(), Vec::new());
                for choice in choices {
                    let (next, mut tests) = (self.local(Type::Unit), Vec::new());
                    self.pattern(choice, (value.clone(), ty.clone()), next, &mut tests);
                    tests.push(Node::statement(Op::Exit(done), [], span));
                    tries.push(labelled(next, tests, span));
                }
                if let Some(binding) = self.scope.get(first) {
                    let error = Diagnostic::error(binding.span, "a pattern with `|` cannot have names");
                    self.report.add(error.with_hint("give each choice an arm of its own"));
                }
                tries.push(Node::statement(Op::Exit(failed), [], span));
                out.push(labelled(done, tries, span));
            }
        }
    }

    fn parts(
        &mut self,
        found: Option<(&schema::Type, u32, &[Attribute])>,
        parts: &'a [Pattern],
        value: Node,
        (span, failed): (Span, Local),
        out: &mut Vec<Node>,
    ) {
        let Some((of, tag, declared)) = found.filter(|(of, _, it)| self.has_fields(of, it, parts.len(), span)) else {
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
        for (at, (part, field)) in parts.iter().zip(declared).enumerate() {
            let field = self.typed(Op::Field(at), [value.clone()], Ty::Declared(field.declared.clone()), part.span);
            self.pattern(part, field, failed, out);
        }
    }

    /// `match`.
    pub fn selection(&mut self, subject: &'a Expression, arms: &'a [Arm], span: Span) -> Typed {
        let ((value, ty), mut statements, mut tests) = (self.expression(subject), Vec::new(), Vec::new());
        let value = self.hold(self.steady(value), &mut statements);
        self.check_coverage(&ty, arms, subject.span);
        let mut check = |Arm { pattern, guard, value: result }: &'a Arm| {
            self.scoped(|this| {
                let (next, mut own) = (this.local(Type::Unit), Vec::new());
                this.whole_pattern(pattern, (value.clone(), ty.clone()), next, &mut own);
                own.extend(guard.iter().map(|guard| exit_unless(this.condition(guard), next)));
                tests.push((next, own));
                this.expression(result)
            })
        };
        let results = arms.iter().map(&mut check).collect();
        let (results, ty) = self.agree(results);
        let of = self.lower(&ty, span);
        let (done, result, mut tries) = (self.local(Type::Unit), self.local(of), Vec::new());
        for ((next, mut own), value) in tests.into_iter().zip(results) {
            own.extend([value.into_local(result), Node::statement(Op::Exit(done), [], span)]);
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
            let error = Diagnostic::error(span, format!("this `match` has no arm for `${missing}`"));
            self.report.add(error.with_hint("add one, or end it with `_ => ...`"));
        }
    }
}
