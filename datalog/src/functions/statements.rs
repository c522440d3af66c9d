//! Checks blocks, branches, declarations and assignments.

use draupnir_ir::{Builtin, Diagnostic, Functor, Node, Op, Span, Test, Type};

use super::checker::{Checker, Meaning, Typed, root};
use crate::ast::{Callee, Expression, ExpressionKind, Pattern, PatternKind, TypeName};
use crate::schema::Ty;

impl<'a> Checker<'a, '_> {
    pub fn statement(&mut self, statement: &'a Expression) -> Typed {
        let (span, header) = (statement.span, self.header);
        let (name, emits) = (&header.written.name.text, header.written.result.is_stream);
        let leaves = |op, parts: Vec<Node>| (Node::statement(op, parts, span), Ty::Never);
        match &statement.kind {
            ExpressionKind::Block(statements, last) => {
                self.scoped(|this| this.block(statements, last.as_deref(), span))
            }
            ExpressionKind::If(parts, otherwise) => {
                let (condition, then) = (self.condition(&parts[0]), self.expression(&parts[1]));
                let otherwise =
                    otherwise.as_ref().map_or((Node::sequence([], span), Ty::Unit), |it| self.expression(it));
                let (branches, ty) = self.agree(vec![then, otherwise]);
                self.typed(Op::If, [vec![condition], branches].concat(), ty, span)
            }
            ExpressionKind::Match(subject, arms) => self.selection(subject, arms, span),
            ExpressionKind::Let(pattern, declared, value, is_variable) => {
                self.declaration(pattern, declared.as_ref(), value, *is_variable)
            }
            ExpressionKind::Assign(operator, sides) => self.assignment(*operator, sides, span),
            ExpressionKind::Break | ExpressionKind::Continue => match self.loops.last() {
                Some(labels) => leaves(
                    Op::Exit(labels[usize::from(matches!(statement.kind, ExpressionKind::Continue))]),
                    Vec::new(),
                ),
                None => self.refuse(Diagnostic::error(span, "this is not inside a loop")),
            },
            ExpressionKind::Return(None) if emits => leaves(Op::Return, Vec::new()),
            ExpressionKind::Return(Some(value)) if !emits => leaves(Op::Return, vec![self.returned(value)]),
            ExpressionKind::Return(None) => {
                self.refuse(Diagnostic::error(span, format!("`@{name}` must return a value")))
            }
            ExpressionKind::Return(Some(_)) => {
                let error = Diagnostic::error(span, format!("`@{name}` gives a stream, so it returns no value"));
                self.refuse(error.with_hint("write `emit x;` and then `return;`"))
            }
            ExpressionKind::Emit(value) if emits => {
                let value = self.expect(value, &header.result, &|| format!("what `@{name}` emits"));
                (Node::statement(Op::Emit, [value], span), Ty::Unit)
            }
            ExpressionKind::Emit(_) => {
                let error = Diagnostic::error(span, format!("`@{name}` gives one value, so it cannot emit"));
                self.refuse(error.with_hint("a `*` after the type of its result makes that a stream"))
            }
            _ => self.repetition(statement),
        }
    }

    /// Some branches, and the type that they all have.
    pub fn agree(&mut self, branches: Vec<Typed>) -> (Vec<Node>, Ty) {
        let mut types = branches.iter().map(|(_, ty)| ty).filter(|ty| !matches!(ty, Ty::Never));
        let first = types.next().cloned().unwrap_or(Ty::Never);
        let is_same = |ty: &Ty| matches!((ty, &first), (Ty::Declared(it), Ty::Declared(of)) if it.is_subtype_of(of));
        let ty = if types.all(is_same) { first } else { first.widened() };
        let user = || "like the first branch, this one".to_owned();
        (branches.into_iter().map(|branch| self.fit(branch, &ty, &user)).collect(), ty)
    }

    fn block(&mut self, statements: &'a [Expression], last: Option<&'a Expression>, span: Span) -> Typed {
        let (mut parts, mut ty) = (Vec::new(), Ty::Unit);
        for statement in statements {
            let (node, own) = self.expression(statement);
            match own {
                Ty::Never => ty = Ty::Never,
                Ty::Unit => {}
                _ if matches!(node.op, Op::Builtin(builtin) if builtin.mutates()) => {}
                _ => {
                    let hint = match self.header.written.result.is_stream {
                        _ if matches!(statement.kind, ExpressionKind::Compare(Test::Equal, _)) => {
                            "this compares; only one variable, or a part of one, can be assigned to"
                        }
                        true => "`emit` adds it to the result, and `let` names it",
                        false => "`let` names it, and the value of a block is its last expression, with no `;`",
                    };
                    ty = self.refuse(Diagnostic::error(node.span, "this value is not used").with_hint(hint)).1;
                }
            }
            parts.push(node);
        }
        if let Some((node, own)) = last.map(|last| self.expression(last)) {
            ty = if matches!((&ty, &own), (Ty::Never, Ty::Unit)) { ty } else { own };
            parts.push(node);
        }
        self.typed(Op::Sequence, parts, ty, span)
    }

    fn declaration(
        &mut self,
        pattern: &'a Pattern,
        declared: Option<&TypeName>,
        value: &'a Expression,
        is_variable: bool,
    ) -> Typed {
        let (mut node, mut ty) = self.expression(value);
        if let Some(declared) = declared {
            let wanted = Ty::named(declared, &self.schema.types, self.report).unwrap_or(Ty::Never);
            (node, ty) = (self.fit((node, ty), &wanted, &|| "by its declaration, this variable".into()), wanted);
        } else if matches!(ty, Ty::Unit) {
            let error = Diagnostic::error(value.span, "this has no value to name");
            (node, ty) = self.refuse(error.with_hint("an `if` with a value needs an `else`"));
        } else if is_variable {
            ty = ty.widened();
        }
        let node = if is_variable { self.owned(node) } else { self.steady(node) };
        let first = self.scope.len();
        let node = self.destructure(pattern, (node, ty));
        for binding in self.scope[first..].iter_mut().filter(|_| is_variable) {
            let Meaning::Value(local) = binding.meaning else { continue };
            self.variables.push(local);
            if !matches!(pattern.kind, PatternKind::Name(_)) {
                binding.ty = binding.ty.widened();
            }
        }
        (node, Ty::Unit)
    }

    /// Requires of something that is changed that it is a `var` or a part of one.
    pub fn is_changeable(&mut self, place: &Node) -> bool {
        if self.variable_under(place).is_some() {
            return true;
        }
        let meaning = root(place).map(Meaning::Value);
        self.report.add(match self.scope.iter().rfind(|binding| Some(binding.meaning) == meaning) {
            Some(binding) => Diagnostic::error(place.span, format!("`{}` cannot be changed", binding.name))
                .with_label(binding.span, "it is not a `var`")
                .with_hint(format!("declare it with `var`, or copy it with `var {0} = {0};`", binding.name)),
            None => Diagnostic::error(place.span, "only a `var`, or a part of one, can be changed"),
        });
        false
    }

    fn assignment(&mut self, operator: Option<Functor>, [place, value]: &'a [Expression; 2], span: Span) -> Typed {
        let ((mut target, ty), mut value) = (self.expression(place), self.expression(value));
        if matches!(ty, Ty::Never) || !self.is_changeable(&target) {
            return self.broken(span);
        }
        let mut statements = Vec::new();
        self.hold_indexes(&mut target, &mut statements);
        if let Some(functor) = operator {
            value = self.intrinsic(Callee::Functor(functor), vec![(target.clone(), ty.clone()), value], span);
        }
        let value = self.fit(value, &ty, &|| "like what it replaces, the new value".into());
        statements.push(self.store(target, self.owned(value), span));
        (if statements.len() == 1 { statements.remove(0) } else { Node::sequence(statements, span) }, Ty::Unit)
    }

    /// Has the indexes of a place evaluated once, beforehand.
    fn hold_indexes(&mut self, place: &mut Node, statements: &mut Vec<Node>) {
        let [whole, indexes @ ..] = &mut place.parts[..] else { return };
        self.hold_indexes(whole, statements);
        for index in indexes {
            *index = self.hold(index.clone(), statements);
        }
    }

    fn store(&self, mut place: Node, value: Node, span: Span) -> Node {
        match (&place.op, place.parts.first().map(|whole| whole.of.clone())) {
            (&Op::Get(local), _) => Node::statement(Op::Set(local), [value], span),
            (&Op::Field(changed), Some(of @ Type::Record(shape))) => {
                let (record, types) = (place.parts.remove(0), self.schema.types.composites.field_types(shape));
                let field = |(at, of)| Node::new(Op::Field(at), [record.clone()], of, place.span);
                let mut fields: Vec<Node> = types.into_iter().enumerate().map(field).collect();
                fields[changed] = value;
                self.store(record, Node::new(Op::Record(0), fields, of, span), span)
            }
            _ => {
                place.parts.push(value);
                Node::statement(Op::Builtin(Builtin::Store), place.parts, place.span)
            }
        }
    }
}
