//! Checks what has a value.

use std::rc::Rc;

use draupnir_ir::{Builtin, Functor, Kind, Node, Op, Span, Test, Type, closest, counted};

use super::checker::{Checker, Meaning, Typed};
use super::nodes::choose;
use super::types::Bound;
use crate::ast::{Callee, Expression, ExpressionKind, Name, TermKind};
use crate::clause::{Kinds, literal, misfit};
use crate::limits::TERM_HEIGHT;
use crate::schema::{Attribute, Constructor, Ty};

impl<'a> Checker<'a, '_> {
    pub fn expression(&mut self, expression: &'a Expression) -> Typed {
        let span = expression.span;
        let truth = |value| Node::integer(value, Type::Bool, span);
        let (mut node, ty) = match &expression.kind {
            ExpressionKind::Literal(written) => self.literal(written, span),
            &ExpressionKind::Truth(value) => (truth(value.into()), Ty::Bool),
            ExpressionKind::Name(name) => self.name(name, span),
            ExpressionKind::Wildcard => self.refuse(span.error("`_` has no value here")),
            ExpressionKind::Intrinsic(callee, arguments) => {
                let arguments = self.expressions(arguments);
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
                Some(branch) => self.record(branch, fields, span),
                None => self.broken(span),
            },
            ExpressionKind::Field(record, name) => self.field(record, name, span),
            _ => self.statement(expression),
        };
        node.span = span;
        self.settle_operands(&mut node);
        (node, self.unknowns.resolve(&ty))
    }

    pub fn expressions(&mut self, expressions: &'a [Expression]) -> Vec<Typed> {
        expressions.iter().map(|it| self.expression(it)).collect()
    }

    pub fn condition(&mut self, expression: &'a Expression) -> Node {
        self.expect(expression, &Ty::Bool, &|| "a condition".into())
    }

    fn literal(&mut self, written: &TermKind, span: Span) -> Typed {
        let ty = match written {
            TermKind::Integer(_) => self.unknowns.at(span, 0, Bound::Numeric),
            TermKind::Unsigned(_) => Ty::Plain(Kind::Unsigned),
            TermKind::Float(_) => Ty::Plain(Kind::Float),
            TermKind::Symbol(_) => Ty::SYMBOL,
            _ => self.unknowns.at(span, 0, Bound::Record),
        };
        if let Ty::Declared(of) = &ty
            && !self.schema.types.composites.is_record(of)
        {
            return self.refuse(span.error(format!("`{}` is algebraic, so it has no `nil`", of.name)));
        }
        let kind = ty.primitive().unwrap_or(if matches!(written, TermKind::Nil) { Kind::Record } else { Kind::Number });
        match literal(written, kind, self.schema) {
            Some(constant) => self.typed(Op::Constant(constant), [], ty, span),
            None => (self.refuse(misfit(span, kind, self.schema.settings.word_size)).0, ty),
        }
    }

    fn name(&mut self, name: &str, span: Span) -> Typed {
        let Some(binding) = self.find(name) else { return self.unknown_name(name, span) };
        match binding.meaning {
            Meaning::Value(local) => (self.get(local, span), binding.ty),
            Meaning::Stream(stream) if self.header.written.collects => {
                self.collected(binding.ty, Vec::new(), span, &|item| Op::Items(vec![(stream, vec![item])]))
            }
            Meaning::Stream(_) => {
                let message = format!("`{name}` is a stream, so it can only be read in its order of arrival");
                let hint = format!(
                    "`for x in {name} {{ ... }}` does that in bounded memory; \
                     to use it as a vector, write `collect` after the type of the result"
                );
                self.refuse(span.error(message).with_hint(hint))
            }
        }
    }

    /// Requires of a value one of some kinds, and gives its type with no subtype.
    pub fn of_kinds(&mut self, (node, ty): &Typed, kinds: Kinds, name: &str) -> Ty {
        let ty = self.unknowns.resolve(ty);
        let fits = ty.primitive().is_some_and(|it| kinds.meet(Kinds::only(it)).is_some());
        if fits || matches!(ty, Ty::Never | Ty::Unknown(_)) {
            return ty.widened();
        }
        let message = format!("an operand of `{name}` must be {kinds}, but this has {}", self.unknowns.show(&ty));
        self.refuse(node.span.error(message)).1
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
                let mut operand = arguments.remove(0);
                if matches!(operand.1, Ty::Bool) && kind != Kind::Symbol {
                    let [one, zero] = [1, 0].map(|it| Node::integer(it, Type::NUMBER, span));
                    operand = (choose(operand.0, one, zero), Ty::NUMBER);
                }
                if self.of_kinds(&operand, Kinds::PRIMITIVE, kind.conversion()).primitive() == Some(kind) {
                    return (operand.0, Ty::Plain(kind));
                }
                return self.typed(Op::Functor(Functor::Convert), [operand.0], Ty::Plain(kind), span);
            }
            Callee::Range => {
                return self.refuse(span.error("in a function, `range` can only follow the `in` of a `for`"));
            }
            Callee::Ord | Callee::Functor(Functor::Counter | Functor::Round) => {
                let error = span.error("this has a value only in a rule");
                return self.refuse(error.with_hint("compute it there, and pass it as an argument"));
            }
            Callee::Functor(functor) => functor,
        };
        let name = functor.name(Kind::Symbol);
        if matches!(functor, Functor::Strlen | Functor::Substr) {
            let wanted = arguments.into_iter().zip([Ty::SYMBOL, Ty::NUMBER, Ty::NUMBER]);
            let user = || format!("this operand of `{name}`");
            let parts: Vec<_> = wanted.map(|(it, of)| self.fit(it, &of, &user)).collect();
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
            _ if parts.len() > TERM_HEIGHT => {
                return self.refuse(span.error(format!("`{name}` has more than {TERM_HEIGHT} operands")));
            }
            _ => {
                let rest = parts.split_off(parts.len().min(2));
                let apply = |operands| Node::new(Op::Functor(functor), operands, of.clone(), span);
                rest.into_iter().fold(apply(parts), |left, right| apply(vec![left, right]))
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
            return self.refuse(span.error(message).with_hint("`as` converts one to the other"));
        }
        let ty = match left.1 {
            Ty::Unit => self.refuse(left.0.span.error("this has no value to compare")).1,
            _ if is_order => self.of_kinds(&left, Kinds::PRIMITIVE, "<"),
            _ => left.1.widened(),
        };
        let right = self.fit(right, &ty, &|| "like the left side, the right side of a comparison".into());
        let compare = |test, sides| Node::new(Op::Compare(test), sides, Type::Bool, span);
        let exchanged = match test {
            Test::Greater => Test::Less,
            Test::GreaterOrEqual => Test::LessOrEqual,
            _ => return (compare(test, [left.0, right]), Ty::Bool),
        };
        if !right.any(&|it| !matches!(it.op, Op::Get(_) | Op::Constant(_) | Op::Functor(_) | Op::Field(_))) {
            return (compare(exchanged, [right, left.0]), Ty::Bool);
        }
        // The right side has effects, so the left side is still evaluated first.
        let mut statements = Vec::new();
        let left = self.hold(left.0, &mut statements);
        (Node::sequence([statements.remove(0), compare(exchanged, [right, left])], span), Ty::Bool)
    }

    fn cast(&mut self, operand: &'a Expression, name: &Name, span: Span) -> Typed {
        let Some(target) = self.schema.types.get(name, self.report) else { return self.broken(span) };
        let target = Ty::Declared(target);
        let (node, ty) = self.expression(operand);
        let is_numeric = |ty: &Ty| ty.primitive().is_some_and(|kind| kind != Kind::Symbol);
        if is_numeric(&ty) && is_numeric(&target) && ty.primitive() != target.primitive() {
            return self.typed(Op::Functor(Functor::Reinterpret), [node], target, span);
        }
        (self.fit((node, ty.widened()), &target, &|| "the operand of this `as`".into()), target)
    }

    fn brackets(&mut self, parts: &'a [Expression], span: Span) -> Typed {
        match self.unknowns.at(span, 0, Bound::Brackets) {
            Ty::Vector(element) => {
                let parts = parts.iter().map(|part| self.element(part, &element, "an element of this vector"));
                let parts: Vec<Node> = parts.collect();
                let ty = self.unknowns.at(span, 0, Bound::Brackets);
                self.typed(Op::Builtin(Builtin::Vector), parts, ty, span)
            }
            Ty::Declared(of) => match self.schema.types.composites.record(&of) {
                Some(record) => self.record(record, parts, span),
                None => self.refuse(span.error(format!("`{}` is not a record type", of.name))),
            },
            // The parts between the brackets wait until it is known what they are parts of.
            unknown => (Node::sequence([], span), unknown),
        }
    }

    /// Checks what is put into a container.
    fn element(&mut self, element: &'a Expression, wanted: &Ty, what: &str) -> Node {
        let node = self.expect(element, wanted, &|| what.into());
        self.owned(node)
    }

    fn record(&mut self, constructor: Constructor, fields: &'a [Expression], span: Span) -> Typed {
        if !self.has_fields(constructor, fields.len(), span) {
            return self.broken(span);
        }
        let Constructor { of, tag, fields: declared } = constructor;
        let field = |(field, Attribute { name, declared, .. }): (_, &Attribute)| {
            self.expect(field, &Ty::Declared(declared.clone()), &|| format!("field `{name}` of `{}`", of.name))
        };
        let parts: Vec<Node> = fields.iter().zip(declared).map(field).collect();
        match of.stored {
            Kind::Record => self.typed(Op::Record(tag), parts, Ty::Declared(of.clone()), span),
            _ => (Node::integer(tag.into(), Type::NUMBER, span), Ty::Declared(of.clone())),
        }
    }

    pub fn has_fields(&mut self, Constructor { of, fields, .. }: Constructor, count: usize, span: Span) -> bool {
        let error = || span.error(format!("this `{}` has {}, not {count}", of.name, counted(fields.len(), "field")));
        self.report.check((fields.len() != count).then(error)).is_some()
    }

    fn dictionary(&mut self, entries: &'a [[Expression; 2]], span: Span) -> Typed {
        let types = [0, 1].map(|which| self.unknowns.at(span, which, Bound::Any));
        let wanted = types.iter().zip(["a key of this dictionary", "a value of this dictionary"]).cycle();
        let parts: Vec<_> =
            entries.iter().flatten().zip(wanted).map(|(it, (ty, what))| self.element(it, ty, what)).collect();
        self.typed(Op::Builtin(Builtin::Dictionary), parts, Ty::Dictionary(Rc::new(types)), span)
    }

    fn field(&mut self, record: &'a Expression, name: &Name, span: Span) -> Typed {
        let (node, ty) = self.expression(record);
        let fields = ty.declared().and_then(|of| Some(self.schema.types.composites.record(of)?.fields));
        if let Some((at, field)) = fields.into_iter().flatten().enumerate().find(|(_, it)| it.name.text == name.text) {
            return self.typed(Op::Field(at), [node], Ty::Declared(field.declared.clone()), span);
        }
        let error = name.span.error(format!("{} has no field `{name}`", self.unknowns.show(&ty)));
        let names = || fields.into_iter().flatten().map(|field| field.name.text.as_str());
        self.refuse(match &ty {
            Ty::Never => return self.broken(span),
            _ if let Some(meant) = closest(&name.text, names()) => error.suggesting(Some(meant)),
            _ if fields.is_some() => error.with_hint(format!("its fields are {}", Vec::from_iter(names()).join(", "))),
            Ty::Declared(of) if of.kind == Kind::Record => error.with_hint("`match` takes a branch apart"),
            Ty::Vector(_) | Ty::Unknown(_) => error.with_hint("if it is a record, name its type: `let r: T = ...;`"),
            _ => error,
        })
    }
}
