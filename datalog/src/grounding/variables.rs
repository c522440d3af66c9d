//! The variables of a rule while it is being built, with what the checked program forgets: their scope and place.

use std::iter::once;
use std::slice::from_mut;

use draupnir_ir::{Aggregate, Argument, Expr, Kind, Literal, Span, Variable, VariableId};
use foldhash::HashMap;

/// Where a variable comes from.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    /// The name in the text, if it has one.
    pub name: &'a str,
    /// The variable's first occurrence, or the term that it stands for.
    pub span: Span,
    /// The aggregates around the scope that owns it.
    pub depth: usize,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Named,
    /// Named in the target of its aggregate, which hides any outer variable of that name.
    Target,
    /// A `_` that is not a whole argument of an atom.
    Wildcard,
    /// Stands for an argument of an atom.
    Argument,
    /// Stands for a record or a branch.
    Record,
    /// Takes the value of a `range` or an aggregate, and can be grounded by nothing else.
    Generated,
}

#[derive(Clone, Default)]
pub(crate) struct Variables<'a> {
    pub origins: Vec<Origin<'a>>,
    pub kinds: Vec<Kind>,
    /// How many of them the text has. The rest were made here.
    written: usize,
}

impl<'a> Variables<'a> {
    pub fn new(origins: Vec<Origin<'a>>, kinds: Vec<Kind>) -> Self {
        Variables { written: origins.len(), origins, kinds }
    }

    pub fn add(&mut self, origin: Origin<'a>, kind: Kind) -> VariableId {
        self.origins.push(origin);
        self.kinds.push(kind);
        self.origins.len() - 1
    }

    /// Adds one that has no name.
    pub fn fresh(&mut self, span: Span, depth: usize, role: Role, kind: Kind) -> VariableId {
        self.add(Origin { name: "", span, depth, role }, kind)
    }

    pub fn kind_of(&self, term: &Expr) -> Kind {
        if let Expr::Variable(variable) = term { self.kinds[*variable] } else { term.kind(&[]) }
    }

    pub fn is_generated(&self, variable: VariableId) -> bool {
        self.origins[variable].role == Role::Generated
    }

    /// Whether a variable stands for a record or a branch that is written out.
    pub fn is_record(&self, variable: VariableId) -> bool {
        self.origins[variable].role == Role::Record
    }

    /// The variables in an aggregate that stands in a scope at `depth` and that it does not own, ascending.
    pub(super) fn outer(&self, aggregate: &Aggregate, depth: usize) -> Vec<VariableId> {
        variables_in(aggregate.terms(), &aggregate.body, &|variable| self.origins[variable].depth <= depth)
    }

    /// Puts a new variable in the place of each for which `new_depth`, given the variable and its depth, has an answer.
    pub fn refresh(&mut self, terms: &mut [Expr], body: &mut [Literal], new_depth: NewDepth) {
        let mut fresh = HashMap::default();
        rename(terms, body, &mut |variable| {
            let origin = self.origins[*variable];
            let Some(depth) = new_depth(*variable, origin.depth) else { return };
            let add = || self.add(Origin { depth, ..origin }, self.kinds[*variable]);
            *variable = *fresh.entry(*variable).or_insert_with(add);
        });
    }

    pub fn finish(self) -> Vec<Variable> {
        let mut made = 0..;
        let variables = self.origins.iter().zip(self.kinds).enumerate().map(|(variable, (origin, kind))| {
            let is_written = variable < self.written && origin.role != Role::Wildcard;
            let name = if is_written { origin.name.to_owned() } else { format!("${}", made.next().unwrap_or(0_usize)) };
            Variable { name, kind }
        });
        variables.collect()
    }
}

type NewDepth<'f> = &'f dyn Fn(VariableId, usize) -> Option<usize>;

/// The variables of some terms and a body that pass a test, ascending.
pub(crate) fn variables_in<'e>(
    terms: impl IntoIterator<Item = &'e Expr>,
    body: &[Literal],
    test: &dyn Fn(VariableId) -> bool,
) -> Vec<VariableId> {
    let mut found = Vec::new();
    let mut visit = |variable| found.extend(test(variable).then_some(variable));
    terms.into_iter().for_each(|term| term.for_each_variable(&mut visit));
    body.iter().for_each(|literal| literal.for_each_variable(&mut visit));
    found.sort_unstable();
    found.dedup();
    found
}

/// Lets `visit` replace each occurrence of a variable in some terms and a body, at any depth.
pub(super) fn rename(terms: &mut [Expr], body: &mut [Literal], visit: &mut dyn FnMut(&mut VariableId)) {
    for term in terms {
        match term {
            Expr::Variable(variable) => visit(variable),
            Expr::Constant(_) => {}
            Expr::Call(call) => rename(&mut call.arguments, &mut [], visit),
        }
    }
    for literal in body {
        match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => variables_mut(&mut atom.arguments).for_each(&mut *visit),
            Literal::Record(it) => once(&mut it.variable).chain(variables_mut(&mut it.fields)).for_each(&mut *visit),
            Literal::Compare(_, left, right) => _ = [left, right].map(|side| rename(from_mut(side), &mut [], visit)),
            Literal::Range(range) => {
                visit(&mut range.variable);
                rename(&mut range.terms, &mut [], visit);
            }
            Literal::Aggregate(aggregate) => {
                visit(&mut aggregate.result);
                aggregate.user.iter_mut().for_each(|user| rename(&mut user.terms, &mut [], visit));
                rename(from_mut(&mut aggregate.target), &mut aggregate.body, visit);
            }
        }
    }
}

fn variables_mut(arguments: &mut [Argument]) -> impl Iterator<Item = &mut VariableId> {
    arguments.iter_mut().filter_map(|argument| if let Argument::Variable(it) = argument { Some(it) } else { None })
}
