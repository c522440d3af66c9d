//! Resolves the names of one head and one conjunction.

use draupnir_ir::{Comparison, HeadAggregate, RelationId, Span, Test, counted};
use foldhash::HashSet;

use super::merge::{repeats, without_repeats};
use super::resolved::{Aggregate, Atom, Compare, Literal, LiteralId, Node, NodeId, NodeKind, Resolved, Stream};
use super::scopes::{Scopes, for_each_outside_aggregates, for_each_variable};
use super::split::{Conjunct, conjunction, terms};
use crate::ast::{self, Callee, Fold, Term, TermKind};
use crate::grounding::{Role, too_many_literals};
use crate::limits;
use crate::report::Reporter;
use crate::schema::{Attribute, Schema, Signature, miscount};

/// What a conjunction is the body of.
#[derive(Clone, Copy)]
pub(super) enum ClauseHead<'a> {
    Atom(&'a ast::Atom),
    /// The dominated atom and the dominating one.
    Subsumption([&'a ast::Atom; 2]),
    /// An operator of a lattice, and the column that its term must fit.
    Operator(&'a ast::Atom, &'a [Attribute]),
}

/// None if it has an error, or uses a declaration that has one.
pub(super) fn resolve<'a>(
    head: ClauseHead<'a>,
    body: &[Conjunct<'a>],
    span: Span,
    schema: &'a Schema<'a>,
    report: &mut Reporter,
) -> Option<Resolved<'a>> {
    let mut body = without_repeats(body);
    if let ClauseHead::Subsumption(atoms) = head {
        body.retain(|&conjunct| !atoms.iter().any(|atom| repeats(conjunct, atom)));
    }
    let (written, found, terms) = match head {
        ClauseHead::Atom(atom) => (atom, schema.atom(atom, report), &atom.arguments[..]),
        ClauseHead::Operator(atom, column) => (atom, Some((RelationId::MAX, column)), &atom.arguments[..]),
        ClauseHead::Subsumption(atoms) => {
            body.splice(..0, atoms.map(|atom| Conjunct::Atom { atom, negated: false }));
            (atoms[0], schema.atom(atoms[0], report), &[][..])
        }
    };
    let scopes = Scopes::new(terms, &body);
    let mut resolver = NameResolver { schema, report, scopes, span, aggregates: 0, nodes: vec![], literals: vec![] };
    let resolved_head = resolver.head(terms);
    let body = resolver.body(&body)?;
    let (relation, attributes) = found?;
    let (arguments, aggregate) = resolved_head?;
    let NameResolver { nodes, literals, scopes, .. } = resolver;
    let subsumes = matches!(head, ClauseHead::Subsumption(_));
    let head = Atom { relation, attributes, arguments, written, negated: false, aggregated: false };
    Some(Resolved { head, subsumes, whole: span, aggregate, body, nodes, literals, variables: scopes.variables })
}

struct NameResolver<'a, 'r> {
    schema: &'a Schema<'a>,
    report: &'r mut Reporter,
    scopes: Scopes<'a>,
    /// The whole clause.
    span: Span,
    /// The aggregates so far.
    aggregates: usize,
    nodes: Vec<Node<'a>>,
    literals: Vec<Literal<'a>>,
}

impl<'a> NameResolver<'a, '_> {
    /// Resolves all the terms, even after one has failed, so that each reports its errors.
    fn all(&mut self, terms: &'a [Term], each: fn(&mut Self, &'a Term) -> Option<NodeId>) -> Option<Vec<NodeId>> {
        let nodes: Vec<_> = terms.iter().filter_map(|term| each(self, term)).collect();
        (nodes.len() == terms.len()).then_some(nodes)
    }

    fn head(&mut self, terms: &'a [Term]) -> Option<(Vec<NodeId>, Option<HeadAggregate>)> {
        let mut aggregates = terms.iter().enumerate().filter_map(|(column, term)| match term.kind {
            TermKind::HeadAggregate(function, _) => Some(HeadAggregate { column, function }),
            _ => None,
        });
        let aggregate = aggregates.next();
        if let Some(second) = aggregates.next() {
            let error = terms[second.column].span.error("a head can have only one aggregate");
            return self.report.fail(error.with_hint("aggregate each column in a relation of its own, and join them"));
        }
        let arguments = self.all(terms, |this, term| match &term.kind {
            TermKind::HeadAggregate(_, Some(operand)) => this.term(operand),
            TermKind::HeadAggregate(_, None) => Some(this.node(term, NodeKind::One)),
            _ => this.term(term),
        })?;
        Some((arguments, aggregate))
    }

    fn body(&mut self, conjuncts: &[Conjunct<'a>]) -> Option<Vec<LiteralId>> {
        let literals: Vec<_> = conjuncts.iter().filter_map(|&conjunct| self.literal(conjunct)).collect();
        (literals.len() == conjuncts.len()).then_some(literals)
    }

    fn literal(&mut self, conjunct: Conjunct<'a>) -> Option<LiteralId> {
        let literal = match conjunct {
            Conjunct::Atom { atom: written, negated } => {
                let found = self.schema.atom(written, self.report);
                let arguments = self.all(&written.arguments, Self::pattern)?;
                let (relation, attributes) = found?;
                let aggregated = self.scopes.depth() > 0;
                Literal::Atom(Atom { relation, attributes, arguments, written, negated, aggregated })
            }
            Conjunct::Constraint { constraint, negated } => Literal::Compare(self.constraint(constraint, negated)?),
            Conjunct::False => Literal::False,
        };
        self.literals.push(literal);
        Some(self.literals.len() - 1)
    }

    /// Resolves a term that may be `_`.
    fn pattern(&mut self, term: &'a Term) -> Option<NodeId> {
        if matches!(term.kind, TermKind::Wildcard) {
            Some(self.node(term, NodeKind::Wildcard))
        } else {
            self.term(term)
        }
    }

    fn functor(&mut self, term: &Term, name: &ast::Name, arguments: usize) -> Option<&'a Signature<'a>> {
        let signature = self.schema.functors.get(name, self.report)?;
        let error = miscount(term.span, format_args!("`@{name}`"), "parameter", signature.parameters.len(), arguments);
        self.report.check(error.or_else(|| self.schema.functors.refusal(signature, term.span)))?;
        Some(signature)
    }

    /// A call whose streams come from a body.
    fn streaming(&mut self, term: &'a Term, call: &'a ast::Streaming, body: &'a ast::Formula) -> Option<NodeKind<'a>> {
        let signature = self.functor(term, &call.name, call.arguments.len())?;
        let name = &call.name;
        let streams = (0..call.arguments.len()).filter(|&at| signature.is_stream(at)).count();
        let sources = if let ast::Formula::Any(parts) = body { &parts[..] } else { std::slice::from_ref(body) };
        let sources: Vec<_> = sources.iter().map(conjunction).collect::<Option<_>>().unwrap_or_default();
        if sources.len() != streams || streams == 0 {
            let count = if streams == 0 { "no stream".into() } else { counted(streams, "stream") };
            let error = term.span.error(format!("`@{name}` reads {count}"));
            return self.report.fail(error.with_hint(match streams {
                0 => "leave out the `:` and the body, or write a `*` after the type of a parameter",
                1 => "its body cannot have alternatives; give them a relation of their own",
                _ => "its body needs one conjunction for each, as in `{ trade(s, t, p) ; quote(s, t, q) }`",
            }));
        }
        self.count_aggregate()?;
        let mut sources = sources.iter();
        let mut arguments = Vec::new();
        for (at, argument) in call.arguments.iter().enumerate() {
            if signature.is_stream(at) {
                arguments.push(self.stream(argument, &call.order, &without_repeats(sources.next()?))?);
                continue;
            }
            let mut inner = None;
            for_each_variable(argument, &mut |it, span| {
                inner = inner.or(self.scopes.find(it).is_none().then_some((it, span)))
            });
            if let Some((variable, span)) = inner {
                let error = span.error(format!("`{variable}` has no value outside the body of this call"));
                let hint = format!("argument {} of `@{name}` is no stream, so it is the same for all items", at + 1);
                return self.report.fail(error.with_hint(hint));
            }
            arguments.push(self.term(argument)?);
        }
        Some(NodeKind::User(signature, arguments))
    }

    /// Resolves one stream of a call. The stream's scope is inside that of the call, which has no variables.
    fn stream(&mut self, item: &'a Term, order: &'a [(Term, bool)], body: &[Conjunct<'a>]) -> Option<NodeId> {
        self.scopes.enter_stream([], &[]);
        self.scopes.enter_stream([item].into_iter().chain(order.iter().map(|(key, _)| key)), body);
        let node = self.term(item);
        let keys: Vec<_> = order.iter().map(|(key, descends)| Some((self.term(key)?, *descends))).collect();
        let body = self.body(body);
        self.scopes.leave();
        self.scopes.leave();
        let stream = Stream { item: node?, order: keys.into_iter().collect::<Option<_>>()?, body: body? };
        Some(self.node(item, NodeKind::Stream(stream)))
    }

    /// Counts an aggregate as a literal, since opening its scope costs as much as the rule is large.
    fn count_aggregate(&mut self) -> Option<()> {
        self.aggregates += 1;
        self.report.check((self.aggregates > limits::BODY_LITERALS).then(|| too_many_literals(self.span)))
    }

    fn constraint(&mut self, written: &'a ast::Constraint, negated: bool) -> Option<Compare<'a>> {
        for (side, other) in written.sides() {
            if matches!(side.kind, TermKind::Wildcard)
                && !matches!(other.kind, TermKind::Aggregate(_) | TermKind::Record(_) | TermKind::Branch(..))
            {
                let error = side.span.error("`_` cannot be compared");
                return self.report.fail(error.with_hint("each `_` is a new variable that has no value"));
            }
        }
        let left = self.term(&written.left);
        let right = self.term(&written.right);
        let (comparison, exchanged) = comparison(written.test, negated);
        let (left, right) = if exchanged { (right?, left?) } else { (left?, right?) };
        Some(Compare { comparison, left, right, written })
    }

    fn node(&mut self, term: &'a Term, form: NodeKind<'a>) -> NodeId {
        self.nodes.push(Node { term, form });
        self.nodes.len() - 1
    }

    fn term(&mut self, term: &'a Term) -> Option<NodeId> {
        let form = match &term.kind {
            TermKind::Record(fields) => NodeKind::Record(self.all(fields, Self::pattern)?),
            TermKind::Branch(name, fields) => {
                let fields = self.all(fields, Self::pattern);
                let (fields, branch) = fields.zip(self.schema.types.composites.branch(name, self.report))?;
                let error = miscount(term.span, format_args!("`${name}`"), "field", branch.fields.len(), fields.len());
                self.report.check(error)?;
                NodeKind::Branch(branch, fields)
            }
            TermKind::User(name, arguments) => {
                let signature = self.functor(term, name, arguments.len());
                let arguments = self.all(arguments, Self::term);
                if signature?.has_streams() {
                    let error = term.span.error(format!("`@{name}` reads a stream, so it needs a body"));
                    return self.report.fail(error.with_hint(
                        "write `@f(x) : { p(x) }` or `@f(x) order by t : { p(t, x) }`, in parentheses if it is an operand",
                    ));
                }
                NodeKind::User(signature?, arguments?)
            }
            TermKind::Variable(name) => NodeKind::Variable(self.scopes.find(name).expect("its scope declared it")),
            TermKind::Wildcard => NodeKind::Variable(self.scopes.add("_", term.span, Role::Wildcard)),
            TermKind::Call(callee, arguments) => NodeKind::Call(*callee, self.all(arguments, Self::term)?),
            TermKind::Cast(operand, name) => {
                let (operand, target) = self.term(operand).zip(self.schema.types.get(name, self.report))?;
                NodeKind::Cast(operand, target)
            }
            TermKind::Aggregate(it) if let Some(call) = &it.streaming => self.streaming(term, call, &it.body)?,
            TermKind::Aggregate(aggregate) => NodeKind::Aggregate(self.aggregate(term, aggregate)?),
            TermKind::HeadAggregate(function, _) => {
                let target = if *function == Fold::Count { "" } else { " x" };
                let error =
                    term.span.error(format!("a `{function}` with no body can only be a whole argument of a head"));
                let hint = format!("anywhere else, write `{function}{target} : {{ ... }}`");
                return self.report.fail(error.with_hint(hint));
            }
            _ => NodeKind::Literal,
        };
        Some(self.node(term, form))
    }

    fn aggregate(&mut self, term: &Term, written: &'a ast::Aggregate) -> Option<Aggregate<'a>> {
        self.count_aggregate()?;
        let Some(conjuncts) = conjunction(&written.body) else {
            let error = term.span.error("the body of an aggregate cannot have alternatives");
            return self.report.fail(error.with_hint("give the `;`, or the negated `,`, a relation of its own"));
        };
        let user = match &written.user {
            Some((name, initial)) => Some((self.functor(term, name, 2)?, self.term(initial)?)),
            None => None,
        };
        self.report.check(user.and_then(|(step, _)| self.schema.functors.refusal_as_operator(step, term.span)))?;
        let conjuncts = without_repeats(&conjuncts);
        self.scopes.enter(written, &conjuncts, self.report);
        let target = self.all(written.target.as_slice(), Self::term);
        let body = self.body(&conjuncts);
        self.scopes.leave();
        let folds_tuples = !written.function.is_extreme() && is_simple(&written.target, &conjuncts);
        Some(Aggregate { function: written.function, user, target: target?.pop(), body: body?, folds_tuples })
    }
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
    let mut visit = |it: &Term| simple &= !matches!(it.kind, TermKind::Aggregate(_) | TermKind::Call(Callee::Range, _));
    results.into_iter().chain(terms(body)).for_each(|term| for_each_outside_aggregates(term, &mut visit));
    let mut atoms = body.iter().filter(|conjunct| matches!(conjunct, Conjunct::Atom { negated: false, .. }));
    let mut seen = HashSet::default();
    simple && terms(atoms.next()).flat_map(Term::variables).all(|name| seen.insert(name)) && atoms.next().is_none()
}
