//! Resolves the names of one head and one conjunction.

use std::collections::HashSet;

use draupnir_ir::{Comparison, Diagnostic, HeadAggregate, RelationId, Span, Test, counted};

use super::merge::{repeats, without_repeats};
use super::resolved::{Aggregate, Atom, Form, Literal, LiteralId, Node, NodeId, Resolved, Stream};
use super::scopes::{Scopes, for_each_outside_aggregates, for_each_variable};
use super::split::{Conjunct, conjunction, terms};
use crate::ast::{self, Callee, Fold, Term, TermKind};
use crate::grounding::{Role, too_many_literals};
use crate::limits;
use crate::report::Report;
use crate::schema::{Attribute, Schema, Signature};

/// What a conjunction is the body of.
#[derive(Clone, Copy)]
pub(super) enum Head<'a> {
    Atom(&'a ast::Atom),
    /// The dominated atom and the dominating one.
    Subsumption([&'a ast::Atom; 2]),
    /// An operator of a lattice, and the column that its term must fit.
    Operator(&'a ast::Atom, &'a [Attribute]),
}

/// None if it has an error, or uses a declaration that has one.
pub(super) fn resolve<'a>(
    head: Head<'a>,
    body: &[Conjunct<'a>],
    span: Span,
    schema: &'a Schema<'a>,
    report: &mut Report,
) -> Option<Resolved<'a>> {
    let mut body = without_repeats(body);
    if let Head::Subsumption(atoms) = head {
        body.retain(|&conjunct| !atoms.iter().any(|atom| repeats(conjunct, atom)));
    }
    let (written, found, terms) = match head {
        Head::Atom(atom) => (atom, schema.atom(atom, report), &atom.arguments[..]),
        Head::Operator(atom, column) => (atom, Some((RelationId::MAX, column)), &atom.arguments[..]),
        Head::Subsumption(atoms) => {
            body.splice(..0, atoms.map(|atom| Conjunct::Atom { atom, negated: false }));
            (atoms[0], schema.atom(atoms[0], report), &[][..])
        }
    };
    let (scopes, subsumes) = (Scopes::new(terms, &body), matches!(head, Head::Subsumption(_)));
    let mut resolver =
        Resolver { schema, report, scopes, span, aggregates: 0, nodes: Vec::new(), literals: Vec::new() };
    let (head, body) = (resolver.head(terms), resolver.body(&body));
    let ((relation, attributes), (arguments, aggregate)) = (found?, head?);
    let Resolver { nodes, literals, scopes, .. } = resolver;
    let head = Atom { relation, attributes, arguments, written };
    Some(Resolved { head, subsumes, aggregate, body: body?, nodes, literals, variables: scopes.variables })
}

struct Resolver<'a, 'r> {
    schema: &'a Schema<'a>,
    report: &'r mut Report,
    scopes: Scopes<'a>,
    /// The whole clause.
    span: Span,
    /// The aggregates so far.
    aggregates: usize,
    nodes: Vec<Node<'a>>,
    literals: Vec<Literal<'a>>,
}

impl<'a> Resolver<'a, '_> {
    fn fail<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.report.add(error);
        None
    }

    /// Resolves all the items, even after one has failed, so that each reports its errors.
    fn all<T, U>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        each: impl Fn(&mut Self, T) -> Option<U>,
    ) -> Option<Vec<U>> {
        let mut failed = false;
        let resolved = items.into_iter().filter_map(|item| {
            let resolved = each(self, item);
            failed |= resolved.is_none();
            resolved
        });
        Some(resolved.collect()).filter(|_| !failed)
    }

    fn head(&mut self, terms: &'a [Term]) -> Option<(Vec<NodeId>, Option<HeadAggregate>)> {
        let mut aggregates = terms.iter().enumerate().filter_map(|(column, term)| match term.kind {
            TermKind::HeadAggregate(function, _) => Some(HeadAggregate { column, function }),
            _ => None,
        });
        let aggregate = aggregates.next();
        if let Some(second) = aggregates.next() {
            let error = Diagnostic::error(terms[second.column].span, "a head can have only one aggregate");
            return self.fail(error.with_hint("fold each column in a relation of its own, and join them"));
        }
        let arguments = self.all(terms, |this, term| match &term.kind {
            TermKind::HeadAggregate(_, Some(operand)) => this.term(operand),
            TermKind::HeadAggregate(_, None) => Some(this.node(term, Form::One)),
            _ => this.term(term),
        })?;
        Some((arguments, aggregate))
    }

    fn body(&mut self, conjuncts: &[Conjunct<'a>]) -> Option<Vec<LiteralId>> {
        self.all(conjuncts, |this, &conjunct| {
            let literal = match conjunct {
                Conjunct::Atom { atom, negated } => {
                    Literal::Atom { atom: this.atom(atom)?, negated, aggregated: this.scopes.depth() > 0 }
                }
                Conjunct::Constraint { constraint, negated } => this.constraint(constraint, negated)?,
                Conjunct::False => Literal::False,
            };
            this.literals.push(literal);
            Some(this.literals.len() - 1)
        })
    }

    fn atom(&mut self, written: &'a ast::Atom) -> Option<Atom<'a>> {
        let relation = self.schema.atom(written, self.report);
        let arguments = self.patterns(&written.arguments)?;
        let (relation, attributes) = relation?;
        Some(Atom { relation, attributes, arguments, written })
    }

    /// Terms of which any may be `_`.
    fn patterns(&mut self, terms: &'a [Term]) -> Option<Vec<NodeId>> {
        self.all(terms, |this, term| match term.kind {
            TermKind::Wildcard => Some(this.node(term, Form::Wildcard)),
            _ => this.term(term),
        })
    }

    /// Requires of a call or a branch as many arguments as it takes.
    fn check_count(&mut self, term: &Term, name: String, takes: String, counts: [usize; 2]) -> Option<()> {
        if counts[0] == counts[1] {
            return Some(());
        }
        self.fail(Diagnostic::error(
            term.span,
            format!("`{name}` has {takes}, but is given {}", counted(counts[1], "argument")),
        ))
    }

    fn functor(&mut self, term: &Term, name: &ast::Name, arguments: usize) -> Option<&'a Signature<'a>> {
        let signature = self.schema.functors.get(name, self.report)?;
        let count = signature.parameters.len();
        self.check_count(term, format!("@{}", name.text), counted(count, "parameter"), [count, arguments])?;
        self.schema.functors.refusal(signature, term.span).map_or(Some(signature), |error| self.fail(error))
    }

    /// A call whose streams come from a body.
    fn streaming(&mut self, term: &'a Term, call: &'a ast::Streaming, body: &'a ast::Formula) -> Option<Form<'a>> {
        let (signature, name) = (self.functor(term, &call.name, call.arguments.len())?, &call.name.text);
        let streams = (0..call.arguments.len()).filter(|&at| signature.is_stream(at)).count();
        let sources = if let ast::Formula::Any(parts) = body { &parts[..] } else { std::slice::from_ref(body) };
        let sources: Vec<_> = sources.iter().map(conjunction).collect::<Option<_>>().unwrap_or_default();
        if sources.len() != streams || streams == 0 {
            let count = if streams == 0 { "no stream".into() } else { counted(streams, "stream") };
            let error = Diagnostic::error(term.span, format!("`@{name}` reads {count}"));
            return self.fail(error.with_hint(match streams {
                0 => "leave out the `:` and the body, or write a `*` after the type of a parameter",
                1 => "its body cannot have alternatives; give them a relation of their own",
                _ => "its body needs one conjunction for each, as in `{ trade(s, t, p) ; quote(s, t, q) }`",
            }));
        }
        self.count_aggregate()?;
        let (mut sources, mut arguments) = (sources.iter(), Vec::new());
        for (at, argument) in call.arguments.iter().enumerate() {
            if signature.is_stream(at) {
                arguments.push(self.stream(argument, &call.order, &without_repeats(sources.next()?))?);
                continue;
            }
            let mut inner = None;
            for_each_variable(argument, &mut |name, span| {
                inner = inner.or(self.scopes.find(name).is_none().then_some((name, span)))
            });
            if let Some((variable, span)) = inner {
                let error = Diagnostic::error(span, format!("`{variable}` has no value outside the body of this call"));
                return self.fail(error.with_hint(format!(
                    "argument {} of `@{name}` is no stream, so it is the same for all items",
                    at + 1
                )));
            }
            arguments.push(self.term(argument)?);
        }
        Some(Form::User(signature, arguments))
    }

    /// Resolves one stream of a call. The stream's scope is inside that of the call, which has no variables.
    fn stream(&mut self, item: &'a Term, order: &'a [(Term, bool)], body: &[Conjunct<'a>]) -> Option<NodeId> {
        let results = || [item].into_iter().chain(order.iter().map(|(key, _)| key));
        self.scopes.enter_stream([], &[]);
        self.scopes.enter_stream(results(), body);
        let (nodes, literals) = (self.all(results(), Self::term), self.body(body));
        self.scopes.leave();
        self.scopes.leave();
        let nodes = nodes?;
        let order = nodes[1..].iter().zip(order).map(|(&node, key)| (node, key.1)).collect();
        let stream = Stream { item: nodes[0], order, body: literals? };
        Some(self.node(item, Form::Stream(stream)))
    }

    /// Each becomes a literal, and opening its scope costs as much as the rule is large.
    fn count_aggregate(&mut self) -> Option<()> {
        self.aggregates += 1;
        if self.aggregates > limits::BODY_LITERALS { self.fail(too_many_literals(self.span)) } else { Some(()) }
    }

    fn constraint(&mut self, written: &'a ast::Constraint, negated: bool) -> Option<Literal<'a>> {
        for (side, other) in written.sides() {
            if matches!(side.kind, TermKind::Wildcard)
                && !matches!(other.kind, TermKind::Aggregate(_) | TermKind::Record(_) | TermKind::Branch(..))
            {
                let error = Diagnostic::error(side.span, "`_` cannot be compared");
                return self.fail(error.with_hint("each `_` is a new variable that has no value"));
            }
        }
        let (left, right) = (self.term(&written.left), self.term(&written.right));
        let (comparison, exchanged) = comparison(written.test, negated);
        let (left, right) = if exchanged { (right?, left?) } else { (left?, right?) };
        Some(Literal::Compare { comparison, left, right, written })
    }

    fn node(&mut self, term: &'a Term, form: Form<'a>) -> NodeId {
        self.nodes.push(Node { term, form });
        self.nodes.len() - 1
    }

    fn term(&mut self, term: &'a Term) -> Option<NodeId> {
        let form = match &term.kind {
            TermKind::Nil => Form::Literal,
            TermKind::Record(fields) => Form::Record(self.patterns(fields)?),
            TermKind::Branch(name, fields) => {
                let (fields, found) = (self.patterns(fields), self.schema.types.composites.branch(name, self.report));
                let (fields, (of, tag, declared)) = (fields?, found?);
                let counts = [declared.len(), fields.len()];
                self.check_count(term, format!("${}", name.text), counted(declared.len(), "field"), counts)?;
                Form::Branch { of, tag, declared, fields }
            }
            TermKind::User(name, arguments) => {
                let (signature, arguments) =
                    (self.functor(term, name, arguments.len()), self.all(arguments, Self::term));
                if signature?.has_streams() {
                    let error =
                        Diagnostic::error(term.span, format!("`@{}` reads a stream, so it needs a body", name.text));
                    return self.fail(error.with_hint(
                        "write `@f(x) : { p(x) }` or `@f(x) order by t : { p(t, x) }`, in parentheses if it is an operand",
                    ));
                }
                Form::User(signature?, arguments?)
            }
            TermKind::Variable(name) => Form::Variable(self.scopes.find(name).expect("its scope declared it")),
            TermKind::Wildcard => Form::Variable(self.scopes.add("_", term.span, Role::Wildcard)),
            TermKind::Integer(_) | TermKind::Unsigned(_) | TermKind::Float(_) | TermKind::Symbol(_) => Form::Literal,
            TermKind::Call(callee, arguments) => Form::Call(*callee, self.all(arguments, Self::term)?),
            TermKind::Cast(operand, name) => {
                let (operand, target) = (self.term(operand), self.schema.types.get(name, self.report));
                Form::Cast(operand?, target?)
            }
            TermKind::Aggregate(aggregate) => match &aggregate.streaming {
                Some(call) => self.streaming(term, call, &aggregate.body)?,
                None => Form::Aggregate(self.aggregate(term, aggregate)?),
            },
            TermKind::HeadAggregate(function, _) => return self.fail(misplaced_head_aggregate(term, *function)),
        };
        Some(self.node(term, form))
    }

    fn aggregate(&mut self, term: &Term, written: &'a ast::Aggregate) -> Option<Aggregate<'a>> {
        self.count_aggregate()?;
        let Some(conjuncts) = conjunction(&written.body) else {
            let error = Diagnostic::error(term.span, "the body of an aggregate cannot have alternatives");
            return self.fail(error.with_hint("give the `;`, or the negated `,`, a relation of its own"));
        };
        let user = match &written.user {
            Some((name, initial)) => Some((self.functor(term, name, 2)?, self.term(initial)?)),
            None => None,
        };
        if let Some(error) = user.and_then(|(step, _)| self.schema.functors.refusal_as_operator(step, term.span)) {
            return self.fail(error);
        }
        let conjuncts = without_repeats(&conjuncts);
        self.scopes.enter(written, &conjuncts, self.report);
        let (target, body) = (self.all(&written.target, Self::term), self.body(&conjuncts));
        self.scopes.leave();
        let folds_tuples = !written.function.is_extreme() && is_simple(&written.target, &conjuncts);
        Some(Aggregate { function: written.function, user, target: target?.pop(), body: body?, folds_tuples })
    }
}

fn misplaced_head_aggregate(term: &Term, function: Fold) -> Diagnostic {
    let target = if function == Fold::Count { "" } else { " x" };
    Diagnostic::error(term.span, format!("a `{function}` with no body can only be a whole argument of a head"))
        .with_hint(format!("anywhere else, write `{function}{target} : {{ ... }}`"))
}

/// The comparison for a test or for its negation, and whether its sides are exchanged.
fn comparison(test: Test, negated: bool) -> (Comparison, bool) {
    match (test, negated) {
        (Test::Equal, false) | (Test::NotEqual, true) => (Comparison::Same, false),
        (Test::NotEqual, false) | (Test::Equal, true) => (Comparison::NotEqual, false),
        (Test::Less, false) | (Test::GreaterOrEqual, true) => (Comparison::Less, false),
        (Test::LessOrEqual, false) | (Test::Greater, true) => (Comparison::LessOrEqual, false),
        (Test::Greater, false) | (Test::LessOrEqual, true) => (Comparison::Less, true),
        (Test::GreaterOrEqual, false) | (Test::Less, true) => (Comparison::LessOrEqual, true),
        (Test::Contains, false) => (Comparison::Contains, false),
        (Test::Contains, true) => (Comparison::NotContains, false),
        (Test::Match, false) => (Comparison::Matches, false),
        (Test::Match, true) => (Comparison::NotMatches, false),
    }
}

/// Whether an aggregate has at most one positive atom, no variable twice in it, no inner aggregate and no `range`.
fn is_simple<'a>(results: impl IntoIterator<Item = &'a Term>, body: &[Conjunct<'a>]) -> bool {
    let mut simple = true;
    for term in results.into_iter().chain(terms(body)) {
        for_each_outside_aggregates(term, &mut |term| {
            simple &= !matches!(term.kind, TermKind::Aggregate(_) | TermKind::Call(Callee::Range, _));
        });
    }
    let mut atoms = body.iter().filter(|conjunct| matches!(conjunct, Conjunct::Atom { negated: false, .. }));
    let mut seen = HashSet::new();
    for term in terms(atoms.next()) {
        for_each_variable(term, &mut |name, _| simple &= seen.insert(name));
    }
    simple && atoms.next().is_none()
}
