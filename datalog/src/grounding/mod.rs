//! Shows that every variable of a rule has a value, and settles what depends on where it gets it: the witnesses and
//! injected variables of aggregates, and which `=` between floats is a definition.

mod closure;
mod failure;
mod lattice;
mod records;
mod size;
mod variables;
mod witness;

pub(crate) use closure::Groundness;
pub(crate) use lattice::{Bottom, LatticeReads};
pub(crate) use size::BodySize;
pub(crate) use variables::{Origin, Role, Variables, variables_in};

use draupnir_ir::{
    Aggregate, Call, Comparison, Constant, Diagnostic, Expr, Fold, Functor, Kind, Literal, Record, Span, VariableId,
};

use self::closure::Equation;
use self::witness::Witnesses;
use crate::growth::Growth;
use crate::limits;
use crate::report::Reporter;

/// For some variables of a rule that is copied, the variable that each becomes.
type Renaming = Vec<Option<VariableId>>;

/// The number 1, which is what a `count` folds.
pub(crate) const ONE: Expr = Expr::Constant(Constant::Number(1));

/// A rule that is lowered but not yet grounded.
#[derive(Clone, Default)]
pub(crate) struct OpenRule<'a> {
    pub terms: Vec<Expr>,
    pub body: Vec<Literal>,
    pub variables: Variables<'a>,
    /// The whole clause.
    pub span: Span,
    /// Whether an extreme with a witness is taken for each value of its other variables, as in Soufflé.
    pub groups_by_locals: bool,
}

impl<'a> OpenRule<'a> {
    /// Makes the rule a valid rule once the `given` variables have values, or else reports why it is not.
    pub fn ground(&mut self, given: &[VariableId], growth: &Growth, report: &mut Reporter) -> Option<()> {
        let failures = report.failures();
        let literals = BodySize::of(&self.body).literals;
        report.check((literals > limits::BODY_LITERALS).then(|| too_many_literals(self.span)))?;
        let Self { ref mut variables, span: rule, groups_by_locals, .. } = *self;
        let mut witnesses = Witnesses { variables, growth, literals, rule, groups_by_locals };
        report.ok(witnesses.remove(&mut self.body, 0, given))?;
        Grounder { variables: &self.variables, report }.scope(&self.terms, &mut self.body, 0, given);
        (report.failures() == failures).then_some(())
    }

    /// Copies the rule's terms and body for a scope at `depth` of another rule.
    pub fn copy_for(&self, to: &mut Variables<'a>, depth: usize, mut known: Renaming) -> (Vec<Expr>, Vec<Literal>) {
        let mut terms = self.terms.clone();
        let mut body = self.body.clone();
        let Variables { origins, kinds, .. } = &self.variables;
        known.resize(origins.len(), None);
        let mut copy = |it: VariableId| to.add(Origin { depth: origins[it].depth + depth, ..origins[it] }, kinds[it]);
        variables::rename(&mut terms, &mut body, &mut |it| *it = *known[*it].get_or_insert_with(|| copy(*it)));
        (terms, body)
    }
}

/// The literal that says that two terms are the same word.
pub(crate) fn same(left: Expr, right: Expr) -> Literal {
    Literal::Compare(Comparison::Same, left, right)
}

/// The aggregate that counts the items of a body.
pub(crate) fn count(result: VariableId, body: Vec<Literal>) -> Aggregate {
    Aggregate { result, function: Fold::Count, user: None, target: ONE, injected: Vec::new(), body }
}

/// The literals of a scope at `depth` that say that a body, which is one level deeper, never holds.
pub(crate) fn never(body: Vec<Literal>, depth: usize, span: Span, variables: &mut Variables) -> [Literal; 2] {
    let result = variables.fresh(span, depth, Role::Generated, Kind::Number);
    [Literal::Aggregate(count(result, body)), same(Expr::Variable(result), Expr::Constant(Constant::Number(0)))]
}

/// The word of a term as one of another kind. That of a symbol or a record is its `ord`.
pub(crate) fn cast(term: Expr, from: Kind, to: Kind, span: Span) -> Expr {
    let call = |functor, term, operand, result| Call::new(functor, [operand, result], vec![term], span).into();
    match (from.is_interned(), to.is_interned()) {
        _ if from == to => term,
        (true, _) => cast(call(Functor::Ord, term, from, Kind::Number), Kind::Number, to, span),
        (false, true) => call(Functor::FromOrd, cast(term, from, Kind::Number, span), Kind::Number, to),
        (false, false) => call(Functor::Reinterpret, term, from, to),
    }
}

pub(crate) fn too_many_literals(rule: Span) -> Diagnostic {
    rule.error(format!("this rule has more than {} literals", limits::BODY_LITERALS))
        .with_hint("a computed argument of an atom counts as one too; give part of the body a relation of its own")
}

fn aggregates(body: &[Literal]) -> impl Iterator<Item = &Aggregate> {
    body.iter().filter_map(|literal| if let Literal::Aggregate(aggregate) = literal { Some(aggregate) } else { None })
}

fn aggregates_mut(body: &mut [Literal]) -> impl Iterator<Item = &mut Aggregate> {
    body.iter_mut().filter_map(|literal| if let Literal::Aggregate(it) = literal { Some(it) } else { None })
}

pub(crate) fn records(body: &[Literal]) -> impl Iterator<Item = &Record> {
    body.iter().filter_map(|literal| if let Literal::Record(record) = literal { Some(record) } else { None })
}

/// Grounds the scopes of one rule that has no witnesses.
struct Grounder<'a> {
    variables: &'a Variables<'a>,
    report: &'a mut Reporter,
}

impl Grounder<'_> {
    /// Grounds a scope at `depth`. `terms` are the head or the target.
    fn scope(&mut self, terms: &[Expr], body: &mut [Literal], depth: usize, injected: &[VariableId]) {
        let variables = self.variables;
        for inner in aggregates_mut(body) {
            inner.injected = variables.outer(inner, depth);
            self.scope(&Vec::from_iter(inner.terms().cloned()), &mut inner.body, depth + 1, &inner.injected);
        }
        let mut closure = Groundness::new(body, variables);
        aggregates(body).for_each(|aggregate| closure.add_function(aggregate.result, &aggregate.injected));
        let closure = closure.given(injected);
        let open = variables_in(terms, body, &|it| variables.origins[it].depth == depth && !closure.is_grounded(it));
        if !open.is_empty() {
            return self.explain_failure(closure, open, body);
        }
        closure.definitions.iter().for_each(|definition| define(&mut body[definition.literal], definition, variables));
    }
}

/// Turns an equality into a `Same` with the bare variable on one side. A cast keeps the bits, so it can change sides.
fn define(literal: &mut Literal, definition: &Equation, variables: &Variables) {
    let Literal::Compare(comparison, left, right) = literal else { return };
    *comparison = Comparison::Same;
    let (side, other) = if definition.is_left { (left, right) } else { (right, left) };
    if let Expr::Call(call) = std::mem::replace(side, Expr::Variable(definition.variable)) {
        *other = cast(other.clone(), call.result, variables.kinds[definition.variable], call.span);
    }
}
