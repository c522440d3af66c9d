//! Checks what has a value.

use std::rc::Rc;

use draupnir_ir::{Builtin, Diagnostic, Functor, Kind, Node, Op, Span, Test, Type, closest, counted};

use super::checker::{Checker, Meaning, Typed, choose};
use super::types::Class;
use crate::ast::{Callee, Expression, ExpressionKind, Name, TermKind};
use crate::clause::{Kinds, literal, misfit};
use crate::schema::{Attribute, Ty};

impl<'a> Checker<'a, '_> {
    pub fn expression(&mut self, expression: &'a Expression) -> Typed {
        let (span, truth) = (expression.span, |value| Node::integer(value, Type::Bool, expression.span));
        let (mut node, ty) = match &expression.kind {
            ExpressionKind::Literal(written) => self.literal(written, span),
            &ExpressionKind::Truth(value) => (truth(value.into()), Ty::Bool),
            ExpressionKind::Name(name) => self.name(name, span),
            ExpressionKind::Wildcard => self.refuse(Diagnostic::error(span, "`_` has no value here")),
            ExpressionKind::Intrinsic(callee, arguments) => {
                let arguments = arguments.iter().map(|it| self.expression(it)).collect();
                self.intrinsic(*callee, arguments, span)
            }
            ExpressionKind::Compare(test, sides) => {
                let sides = sides.each_ref().map(|it| self.expression(it));
                self.compare(*test, sides, span)
            }
            ExpressionKind::And(it) => (choose(self.condition(&it[0]), self.condition(&it[1]), truth(0)), Ty::Bool),
            ExpressionKind::Or(it) => (choose(self.condition(&it[0]), truth(1), self.condition(&it[1])), Ty::Bool),
            ExpressionKind::Not(operand) => (choose(self.condition(operand), truth(0), truth(1)), Ty::Bool),
            ExpressionKind::In(sides) => self.builtin("in", span, &sides[..], span),
            ExpressionKind::Index(sides) => self.builtin("[]", span, &sides[..], span),
            ExpressionKind::Named(name, arguments, is_dotted) => self.named(name, arguments, *is_dotted, span),
            ExpressionKind::Call(name, arguments) => self.call(name, arguments, span),
            ExpressionKind::Cast(operand, name) => self.cast(operand, name, span),
            ExpressionKind::Brackets(parts) => self.brackets(parts, span),
            ExpressionKind::Dictionary(entries) => self.dictionary(entries, span),
            ExpressionKind::Branch(name, fields) => match self.schema.types.composites.branch(name, self.report) {
                Some((of, tag, declared)) => self.record(of, tag, declared, fields, span),
                None => self.broken(span),
            },
            ExpressionKind::Field(record, name) => self.field(record, name, span),
            _ => self.statement(expression),
        };
        node.span = span;
        self.settle_operands(&mut node);
        (node, self.unknowns.resolve(&ty))
    }

    pub fn condition(&mut self, expression: &'a Expression) -> Node {
        self.expect(expression, &Ty::Bool, &|| "a condition".into())
    }

    fn literal(&mut self, written: &TermKind, span: Span) -> Typed {
        let ty = match written {
            TermKind::Integer(_) => self.unknowns.at(span, 0, Class::Numeric),
            TermKind::Unsigned(_) => Ty::Plain(Kind::Unsigned),
            TermKind::Float(_) => Ty::Plain(Kind::Float),
            TermKind::Symbol(_) => Ty::SYMBOL,
            _ => self.unknowns.at(span, 0, Class::Record),
        };
        if let Ty::Declared(of) = &ty
            && !self.schema.types.composites.is_record(of)
        {
            return self.refuse(Diagnostic::error(span, format!("`{}` is algebraic, so it has no `nil`", of.name)));
        }
        let kind = ty.primitive().unwrap_or(if matches!(written, TermKind::Nil) { Kind::Record } else { Kind::Number });
        match literal(written, kind, self.schema) {
            Some(constant) => self.typed(Op::Constant(constant), [], ty, span),
            None => (self.refuse(misfit(span, kind, self.schema.word_size)).0, ty),
        }
    }

    fn name(&mut self, name: &str, span: Span) -> Typed {
        let Some(binding) = self.find(name) else { return self.unknown_name(name, span) };
        match binding.meaning {
            Meaning::Value(local) => (self.get(local, span), binding.ty),
            Meaning::Stream(stream) if self.header.written.collects => self.collected(stream, binding.ty, span),
            Meaning::Stream(_) => {
                let message = format!("`{name}` is a stream, so it can only be read in its order of arrival");
                let hint = format!(
                    "`for x in {name} {{ ... }}` does that in bounded memory; \
                     to use it as a vector, write `collect` after the type of the result"
                );
                self.refuse(Diagnostic::error(span, message).with_hint(hint))
            }
        }
    }

    /// Requires of a value one of some kinds, and gives its type with no subtype.
    pub fn of_kinds(&mut self, (node, ty): &Typed, kinds: Kinds, name: &str) -> Ty {
        let ty = self.unknowns.resolve(ty);
        if matches!(ty, Ty::Never | Ty::Unknown(_))
            || ty.primitive().is_some_and(|it| kinds.meet(Kinds::only(it)).is_some())
        {
            return ty.widened();
        }
        let message = format!("an operand of `{name}` must be {kinds}, but this has {}", self.unknowns.show(&ty));
        self.refuse(Diagnostic::error(node.span, message)).1
    }

    /// Operands of one of some kinds, and the same one.
    pub fn alike(&mut self, operands: Vec<Typed>, kinds: Kinds, name: &str) -> (Vec<Node>, Ty) {
        let ty = operands.first().map_or(Ty::SYMBOL, |first| self.of_kinds(first, kinds, name));
        let user = || format!("like the first, an operand of `{name}`");
        (operands.into_iter().map(|operand| self.fit(operand, &ty, &user)).collect(), self.unknowns.resolve(&ty))
    }

    pub fn intrinsic(&mut self, callee: Callee, mut arguments: Vec<Typed>, span: Span) -> Typed {
        let functor = match callee {
            Callee::Convert(kind) => {
                let (mut operand, of) = (arguments.remove(0), Type::NUMBER);
                if matches!(operand.1, Ty::Bool) && kind != Kind::Symbol {
                    operand =
                        (choose(operand.0, Node::integer(1, of.clone(), span), Node::integer(0, of, span)), Ty::NUMBER);
                }
                if self.of_kinds(&operand, Kinds::PRIMITIVE, kind.conversion()).primitive() == Some(kind) {
                    return (operand.0, Ty::Plain(kind));
                }
                return self.typed(Op::Functor(Functor::Convert), [operand.0], Ty::Plain(kind), span);
            }
            Callee::Range => {
                return self
                    .refuse(Diagnostic::error(span, "in a function, `range` can only follow the `in` of a `for`"));
            }
            Callee::Ord | Callee::Functor(Functor::Counter | Functor::Round) => {
                let error = Diagnostic::error(span, "this has a value only in a rule");
                return self.refuse(error.with_hint("compute it there, and pass it as an argument"));
            }
            Callee::Functor(functor) => functor,
        };
        let name = functor.name(Kind::Symbol);
        if matches!(functor, Functor::Strlen | Functor::Substr) {
            let wanted = arguments.into_iter().zip([Ty::SYMBOL, Ty::NUMBER, Ty::NUMBER]);
            let parts: Vec<_> =
                wanted.map(|(it, of)| self.fit(it, &of, &|| format!("this operand of `{name}`"))).collect();
            let ty = if functor == Functor::Strlen { Ty::NUMBER } else { Ty::SYMBOL };
            return self.typed(Op::Functor(functor), parts, ty, span);
        }
        let (mut parts, ty) = self.alike(arguments, Kinds::of_functor(functor), name);
        let of = self.lower(&ty, span);
        let integer = |value| Node::integer(value, of.clone(), span);
        let is_set = |it: Node| Node::new(Op::Compare(Test::NotEqual), [it, integer(0)], Type::Bool, span);
        let node = match functor {
            Functor::Cat => return self.typed(Op::Functor(functor), parts, Ty::SYMBOL, span),
            Functor::Add if of == Type::SYMBOL => Node::new(Op::Functor(Functor::Cat), parts, of, span),
            Functor::LogicalAnd | Functor::LogicalOr => {
                let second = choose(is_set(parts.remove(1)), integer(1), integer(0));
                let [then, otherwise] =
                    if functor == Functor::LogicalAnd { [second, integer(0)] } else { [integer(1), second] };
                choose(is_set(parts.remove(0)), then, otherwise)
            }
            _ => {
                while parts.len() > 2 && parts.len() <= crate::limits::TERM_HEIGHT {
                    let first = Node::new(Op::Functor(functor), parts.drain(..2).collect::<Vec<_>>(), of.clone(), span);
                    parts.insert(0, first);
                }
                if parts.len() > 2 {
                    let message = format!("`{name}` has more than {} operands", crate::limits::TERM_HEIGHT);
                    return self.refuse(Diagnostic::error(span, message));
                }
                Node::new(Op::Functor(functor), parts, of, span)
            }
        };
        (node, ty)
    }

    pub fn compare(&mut self, test: Test, [left, right]: [Typed; 2], span: Span) -> Typed {
        let is_order = !matches!(test, Test::Equal | Test::NotEqual);
        if let (Ty::Declared(one), Ty::Declared(other)) = (&left.1, &right.1)
            && one.kind == other.kind
            && one.meet(other).is_none()
        {
            let message = format!("`{}` and `{}` have no value in common", one.name, other.name);
            return self.refuse(Diagnostic::error(span, message).with_hint("`as` converts one to the other"));
        }
        let ty = match left.1 {
            Ty::Unit => self.refuse(Diagnostic::error(left.0.span, "this has no value to compare")).1,
            _ if is_order => self.of_kinds(&left, Kinds::PRIMITIVE, "<"),
            _ => left.1.widened(),
        };
        let right = self.fit(right, &ty, &|| "like the left side, the right side of a comparison".into());
        let (mut statements, mut sides) = (Vec::new(), [left.0, right]);
        let test = match test {
            Test::Greater | Test::GreaterOrEqual => {
                let [left, right] = sides;
                let has_effects =
                    right.any(&|it| !matches!(it.op, Op::Get(_) | Op::Constant(_) | Op::Functor(_) | Op::Field(_)));
                let left = if has_effects { self.hold(left, &mut statements) } else { left };
                sides = [right, left];
                if test == Test::Greater { Test::Less } else { Test::LessOrEqual }
            }
            _ => test,
        };
        let node = Node::new(Op::Compare(test), sides, Type::Bool, span);
        (if statements.is_empty() { node } else { Node::sequence([statements.remove(0), node], span) }, Ty::Bool)
    }

    fn cast(&mut self, operand: &'a Expression, name: &Name, span: Span) -> Typed {
        let Some(target) = self.schema.types.get(name, self.report) else { return self.broken(span) };
        let ((node, ty), target) = (self.expression(operand), Ty::Declared(target));
        let is_numeric = |ty: &Ty| ty.primitive().is_some_and(|kind| kind != Kind::Symbol);
        if is_numeric(&ty) && is_numeric(&target) && ty.primitive() != target.primitive() {
            return self.typed(Op::Functor(Functor::Reinterpret), [node], target, span);
        }
        (self.fit((node, ty.widened()), &target, &|| "the operand of this `as`".into()), target)
    }

    fn brackets(&mut self, parts: &'a [Expression], span: Span) -> Typed {
        match self.unknowns.at(span, 0, Class::Brackets) {
            Ty::Vector(element) => {
                let mut element = |part| {
                    let node = self.expect(part, &element, &|| "an element of this vector".into());
                    self.owned(node)
                };
                let parts: Vec<Node> = parts.iter().map(&mut element).collect();
                let ty = self.unknowns.at(span, 0, Class::Brackets);
                self.typed(Op::Builtin(Builtin::Vector), parts, ty, span)
            }
            Ty::Declared(of) => match self.schema.types.composites.fields(&of) {
                Some(declared) => self.record(&of, 0, declared, parts, span),
                None => self.refuse(Diagnostic::error(span, format!("`{}` is not a record type", of.name))),
            },
            // The parts between the brackets wait until it is known what they are parts of.
            unknown => (Node::sequence([], span), unknown),
        }
    }

    fn record(
        &mut self,
        of: &crate::schema::Type,
        tag: u32,
        declared: &[Attribute],
        fields: &'a [Expression],
        span: Span,
    ) -> Typed {
        if !self.has_fields(of, declared, fields.len(), span) {
            return self.broken(span);
        }
        let field = |(field, Attribute { name, declared, .. }): (_, &Attribute)| {
            self.expect(field, &Ty::Declared(declared.clone()), &|| format!("field `{}` of `{}`", name.text, of.name))
        };
        let parts: Vec<Node> = fields.iter().zip(declared).map(field).collect();
        match of.stored {
            Kind::Record => self.typed(Op::Record(tag), parts, Ty::Declared(of.clone()), span),
            _ => (Node::integer(tag.into(), Type::NUMBER, span), Ty::Declared(of.clone())),
        }
    }

    pub fn has_fields(&mut self, of: &crate::schema::Type, declared: &[Attribute], count: usize, span: Span) -> bool {
        if declared.len() != count {
            let message = format!("this `{}` has {}, not {count}", of.name, counted(declared.len(), "field"));
            self.report.add(Diagnostic::error(span, message));
        }
        declared.len() == count
    }

    fn dictionary(&mut self, entries: &'a [[Expression; 2]], span: Span) -> Typed {
        let (types, mut parts) = ([0, 1].map(|which| self.unknowns.at(span, which, Class::Any)), Vec::new());
        for (part, (ty, what)) in entries.iter().flatten().zip(types.iter().zip(["key", "value"]).cycle()) {
            let node = self.expect(part, ty, &|| format!("a {what} of this dictionary"));
            parts.push(self.owned(node));
        }
        self.typed(Op::Builtin(Builtin::Dictionary), parts, Ty::Dictionary(Rc::new(types)), span)
    }

    fn field(&mut self, record: &'a Expression, name: &Name, span: Span) -> Typed {
        let (node, ty) = self.expression(record);
        let fields = if let Ty::Declared(of) = &ty { self.schema.types.composites.fields(of) } else { None };
        if let Some((at, field)) = fields.into_iter().flatten().enumerate().find(|(_, it)| it.name.text == name.text) {
            return self.typed(Op::Field(at), [node], Ty::Declared(field.declared.clone()), span);
        }
        let error = Diagnostic::error(name.span, format!("{} has no field `{}`", self.unknowns.show(&ty), name.text));
        let names = || fields.into_iter().flatten().map(|field| field.name.text.as_str());
        self.refuse(match &ty {
            Ty::Never => return self.broken(span),
            _ if fields.is_some() => error
                .with_hint(format!("its fields are {}", names().collect::<Vec<_>>().join(", ")))
                .suggesting(closest(&name.text, names())),
            Ty::Declared(of) if of.kind == Kind::Record => error.with_hint("`match` takes a branch apart"),
            Ty::Vector(_) | Ty::Unknown(_) => error.with_hint("if it is a record, name its type: `let r: T = ...;`"),
            _ => error,
        })
    }
}
