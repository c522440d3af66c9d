//! Checks blocks, branches, declarations and assignments.

use draupnir_ir::{Builtin, Functor, Node, Op, Span, Test, Type};

use super::checker::{Binding, Checker, Meaning, Typed};
use super::nodes::{exit, root};
use crate::ast::{Callee, Expression, ExpressionKind, Pattern, PatternKind, TypeName};
use crate::schema::Ty;

impl<'a> Checker<'a, '_> {
    pub fn statement(&mut self, statement: &'a Expression) -> Typed {
        let span = statement.span;
        let header = self.header;
        let name = &header.written.name;
        let emits = header.written.result.is_stream;
        match &statement.kind {
            ExpressionKind::Block(parts, last) => self.scoped(|this| this.block(parts, last.as_deref(), span)),
            ExpressionKind::If(parts, otherwise) => {
                let condition = self.condition(&parts[0]);
                let then = self.expression(&parts[1]);
                let otherwise = otherwise.as_ref().map(|it| self.expression(it));
                let (branches, ty) = self.agree(vec![then, otherwise.unwrap_or((Node::sequence([], span), Ty::Unit))]);
                self.typed(Op::If, [vec![condition], branches].concat(), ty, span)
            }
            ExpressionKind::Match(subject, arms) => self.selection(subject, arms, span),
            ExpressionKind::Let(pattern, of, value, is_var) => self.binding(pattern, of.as_ref(), value, *is_var),
            ExpressionKind::Assign(operator, sides) => self.assignment(*operator, sides, span),
            ExpressionKind::Break if let Some(&[label, _]) = self.loops.last() => (exit(label, span), Ty::Never),
            ExpressionKind::Continue if let Some(&[_, label]) = self.loops.last() => (exit(label, span), Ty::Never),
            ExpressionKind::Break | ExpressionKind::Continue => self.refuse(span.error("this is not inside a loop")),
            ExpressionKind::Return(value) if value.is_none() == emits => {
                let value = Vec::from_iter(value.iter().map(|value| self.returned(value)));
                (Node::statement(Op::Return, value, span), Ty::Never)
            }
            ExpressionKind::Return(None) => self.refuse(span.error(format!("`@{name}` must return a value"))),
            ExpressionKind::Return(Some(_)) => {
                let error = span.error(format!("`@{name}` gives a stream, so it returns no value"));
                self.refuse(error.with_hint("write `emit x;` and then `return;`"))
            }
            ExpressionKind::Emit(value) if emits => {
                let value = self.expect(value, &header.result, &|| format!("what `@{name}` emits"));
                (Node::statement(Op::Emit, [value], span), Ty::Unit)
            }
            ExpressionKind::Emit(_) => {
                let error = span.error(format!("`@{name}` gives one value, so it cannot emit"));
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
        let mut parts = Vec::new();
        let mut ty = Ty::Unit;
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
                    ty = self.refuse(node.span.error("this value is not used").with_hint(hint)).1;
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

    fn binding(&mut self, pattern: &'a Pattern, of: Option<&TypeName>, value: &'a Expression, is_var: bool) -> Typed {
        let (mut node, mut ty) = self.expression(value);
        if let Some(declared) = of {
            let wanted = Ty::named(declared, &self.schema.types, self.report).unwrap_or(Ty::Never);
            node = self.fit((node, ty), &wanted, &|| "by its declaration, this variable".into());
            ty = wanted;
        } else if matches!(ty, Ty::Unit) {
            let error = value.span.error("this has no value to name");
            (node, ty) = self.refuse(error.with_hint("an `if` with a value needs an `else`"));
        } else if is_var {
            ty = ty.widened();
        }
        let node = if is_var { self.owned(node) } else { self.steady(node) };
        let first = self.scope.len();
        let node = self.destructure(pattern, (node, ty));
        for binding in self.scope[first..].iter_mut().filter(|_| is_var) {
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
        let Some(&Binding { name, span, .. }) = self.scope.iter().rfind(|it| Some(it.meaning) == meaning) else {
            self.report.add(place.span.error("only a `var`, or a part of one, can be changed"));
            return false;
        };
        let error = place.span.error(format!("`{name}` cannot be changed")).with_label(span, "it is not a `var`");
        self.report.add(error.with_hint(format!("declare it with `var`, or copy it with `var {name} = {name};`")));
        false
    }

    fn assignment(&mut self, operator: Option<Functor>, [place, value]: &'a [Expression; 2], span: Span) -> Typed {
        let (mut target, ty) = self.expression(place);
        let mut value = self.expression(value);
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
                let record = place.parts.remove(0);
                let types = self.schema.types.composites.field_types(shape);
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
