//! The jobs that find why a rule does not give a row.
//!
//! A job says whether some binding passes the first few [checks](Check) of the rule. So the check that no binding passes is
//! found by bisection, and no job has to list the bindings that come as far as that.

use draupnir_ir::{
    Atom, Comparison, Constant, Expr, Functor, Literal, Program, RelationId, Rule, ShapeId, Span, VariableId,
};

use super::checks::{Check, Ordering, Subject, argument_of};
use super::job::{JobBuilder, bind, fill, of_terms, terms_of};
use super::{Job, Model, Role};
use crate::inspect::{as_variable, is_generated, relations_in, variables_in, variables_of};
use crate::lower::Eagerness;
use crate::rules::{apply, as_terms, copy_rule, fresh, holds, same};

/// A rule, to be tried on a row of which some columns are known.
pub struct Attempt {
    /// The rule, in which each `_` of a positive atom has a variable.
    pub rule: Rule,
    /// Where the rule is written, unless it is not.
    pub span: Option<Span>,
    /// For each column of the head, the variable that has its value. No two columns share one.
    pub head: Vec<VariableId>,
    /// What a binding must pass, in order.
    pub checks: Vec<Check>,
    /// A literal that is in no check, since its value depends on the order of evaluation, or it lacks its inputs.
    pub untried: Option<Literal>,
    /// For each variable its type, if that is a record or algebraic and can be told.
    pub shapes: Vec<Option<ShapeId>>,
}

impl Attempt {
    /// An attempt for each rule of a relation of `source`, which is the program of the model, and for each law of an `eqrel`.
    pub fn of_rules(model: &Model, source: &Program, relation: RelationId, is_known: &[bool]) -> Vec<Self> {
        let written = source.rules.iter().filter(|rule| rule.head == relation);
        let written = written.map(|rule| Self::new(model, rule.clone(), Some(rule.span), is_known));
        written.chain(model.laws(relation).into_iter().map(|law| Self::new(model, law, None, is_known))).collect()
    }

    /// For each subsumption of a relation, the attempt to find a row that dominates one which the relation lacks. The atom of
    /// the dominating row comes first in its body.
    pub fn of_subsumptions(model: &Model, relation: RelationId) -> Vec<Self> {
        let attempt = |clause: &Rule| {
            let rest = Rule { body: clause.body[1..].to_vec(), ..clause.clone() };
            Self::new(model, rest, Some(clause.span), &vec![true; clause.terms.len()])
        };
        model.program.subsumptions.iter().filter(|clause| clause.head == relation).map(attempt).collect()
    }

    /// The attempt to find a row of a relation.
    pub fn lookup(model: &Model, relation: RelationId, is_known: &[bool]) -> Self {
        Self::new(model, copy_rule(&model.program.relations[relation], relation, relation), None, is_known)
    }

    /// The attempt whose head has the arguments of the one atom of a query, which is about `relation`. An argument that is
    /// only a variable gets no value, and any other that has none is [untried](Attempt::untried).
    pub fn of_arguments(model: &Model, query: &Rule, relation: RelationId) -> Option<Self> {
        let mut rule = Rule { head: relation, ..query.clone() };
        let place = rule.body.iter().position(|literal| literal.atom().is_some())?;
        rule.terms = terms_of(&fill(&mut rule, place, &model.program.relations[relation].columns));
        rule.body.remove(place);
        for literal in &mut rule.body {
            // A float zero is compared as IEEE does, which binds nothing.
            if let Literal::Compare(comparison @ Comparison::Equal, ..) = literal {
                *comparison = Comparison::Same;
            }
        }
        let is_known = vec![false; rule.terms.len()];
        // The query numbers its relations in its own way, so an aggregate among the arguments cannot be read.
        relations_in(&rule.body).is_empty().then(|| Self::new(model, rule, None, &is_known))
    }

    fn new(model: &Model, mut rule: Rule, span: Option<Span>, is_known: &[bool]) -> Self {
        drop_recounts(&mut rule);
        for place in 0..rule.body.len() {
            if let Literal::Atom(Atom { relation, .. }) = rule.body[place] {
                fill(&mut rule, place, &model.program.relations[relation].columns);
            }
        }
        let (head, matches) = match_head(&mut rule, is_known);
        let mut body: Vec<Literal> = matches.iter().map(|(_, literal)| literal.clone()).collect();
        body.extend(rule.body.iter().cloned().chain([holds(rule.head, &head)]));
        let typed = Rule { body, ..rule.clone() };
        let shapes = (0..rule.variables.len()).map(|variable| model.shape_of(&typed, variable, 0)).collect();
        let (checks, untried) = Ordering::new(&rule, matches, &known(&head, is_known)).finish();
        Self { rule, span, head, checks, untried, shapes }
    }

    /// The job that gives the values of `wanted` in the bindings that pass the first `passed` checks, as [`Role::Goal`] rows.
    /// The [`Role::Goal`] that it reads has the values of `known`. A binding for which an operation fails does not pass.
    pub fn probe(&self, model: &Model, passed: usize, known: &[VariableId], wanted: &[VariableId]) -> Job {
        let relation = self.rule.head;
        let body = self.checks[..passed].iter().flat_map(|check| check.literals.clone()).collect();
        let mut job = JobBuilder::new(model);
        let rule = Rule { body, terms: as_terms(wanted), ..self.rule.clone() };
        let mut rule = job.reading(&rule, &mut JobBuilder::latest);
        let goal = job.external(relation, Role::Goal);
        let columns = of_terms(&model.program.relations[relation], &rule, &as_terms(known));
        job.program.relations[goal].columns = columns.columns;
        job.program.relations[goal].shapes = columns.shapes;
        bind(&mut rule, goal, as_terms(known));
        let head = job.for_terms(&rule, &rule.terms);
        job.want(head, (relation, Role::Goal));
        job.add_plain(head, rule);
        let mut job = job.finish(Eagerness::Demanded);
        job.graph.ignores_failures = true;
        job
    }
}

fn known(head: &[VariableId], is_known: &[bool]) -> Vec<VariableId> {
    head.iter().zip(is_known).filter_map(|(&variable, is_known)| is_known.then_some(variable)).collect()
}

/// Takes out the aggregates by which the front end tests that no `_` merges items. A stored state has passed that test.
fn drop_recounts(rule: &mut Rule) {
    fn strip(term: &mut Expr, counts: &mut Vec<VariableId>) {
        let Expr::Call(call) = term else { return };
        call.arguments.iter_mut().for_each(|argument| strip(argument, counts));
        if matches!(call.functor, Functor::Unmerged | Functor::Pattern) {
            counts.extend(variables_of(&call.arguments[1..]));
            *term = call.arguments.swap_remove(0);
        }
    }
    let mut counts = Vec::new();
    rule.terms.iter_mut().for_each(|term| strip(term, &mut counts));
    for literal in &mut rule.body {
        match literal {
            Literal::Compare(_, left, right) => [left, right].into_iter().for_each(|side| strip(side, &mut counts)),
            Literal::Range(range) => range.terms.iter_mut().for_each(|term| strip(term, &mut counts)),
            _ => {}
        }
    }
    let uses = [variables_in(&rule.body), variables_of(&rule.terms)].concat();
    counts.retain(|count| uses.iter().filter(|&used| used == count).count() == 1);
    rule.body.retain(|literal| !matches!(literal, Literal::Aggregate(it) if counts.contains(&it.result)));
}

/// A variable for each column of the head, and the literals that tie those to its terms.
fn match_head(rule: &mut Rule, is_known: &[bool]) -> (Vec<VariableId>, Vec<(Subject, Literal)>) {
    let mut head = Vec::new();
    let mut matches = Vec::new();
    for (column, term) in rule.terms.clone().into_iter().enumerate() {
        let is_free = |&variable: &VariableId| {
            let is_defined = || rule.body.iter().any(|it| argument_of(rule, it) == Some(variable));
            !head.contains(&variable) && !is_generated(&rule.body, variable) && !is_defined()
        };
        let variable = as_variable(&term).filter(is_free).unwrap_or_else(|| {
            let kind = term.kind(&rule.variables);
            let variable = fresh(&mut rule.variables, kind);
            matches.push((Subject::Head(column), same(variable, term)));
            variable
        });
        head.push(variable);
    }
    // For `n(x + 1) :- n(x).`, the `x` to ask about is the one that would give the row, and not any.
    let mut solved = known(&head, is_known);
    for column in (0..head.len()).filter(|&column| is_known[column]) {
        if let Some((variable, value)) = solve(&rule.terms[column], head[column])
            && !solved.contains(&variable)
            && !is_generated(&rule.body, variable)
        {
            solved.push(variable);
            matches.insert(0, (Subject::Argument, same(variable, value)));
        }
    }
    (head, matches)
}

/// For an integer variable plus or minus a constant, that variable and the value for which the term equals `result`.
fn solve(term: &Expr, result: VariableId) -> Option<(VariableId, Expr)> {
    let Expr::Call(call) = term else { return None };
    let (inverse, variable, constant) = match (call.functor, &call.arguments[..]) {
        (Functor::Add, [Expr::Variable(variable), Expr::Constant(constant)])
        | (Functor::Add, [Expr::Constant(constant), Expr::Variable(variable)]) => {
            (Functor::Subtract, variable, constant)
        }
        (Functor::Subtract, [Expr::Variable(variable), Expr::Constant(constant)]) => (Functor::Add, variable, constant),
        _ => return None,
    };
    let arguments = vec![Expr::Variable(result), Expr::Constant(constant.clone())];
    matches!(constant, Constant::Number(_) | Constant::Unsigned(_))
        .then(|| (*variable, apply(inverse, call.result, arguments, call.span)))
}
