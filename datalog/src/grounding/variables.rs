//! The variables of a rule while it is being built, with what the checked program forgets: their scope and place.

use draupnir_ir::{Aggregate, Argument, Expr, Kind, Literal, Span, Variable, VariableId};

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

#[derive(Clone)]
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

    /// The variables in an aggregate that stands in a scope at `depth` and that it does not own, ascending.
    pub(super) fn outer(&self, aggregate: &Aggregate, depth: usize) -> Vec<VariableId> {
        let mut outer = Vec::new();
        let mut visit =
            |variable: VariableId| outer.extend((self.origins[variable].depth <= depth).then_some(variable));
        aggregate.terms().for_each(|term| term.for_each_variable(&mut visit));
        aggregate.body.iter().for_each(|literal| literal.for_each_variable(&mut visit));
        outer.sort_unstable();
        outer.dedup();
        outer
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

/// Replaces each occurrence of a variable in some terms and a body, at any depth.
pub(crate) fn rename(terms: &mut [Expr], body: &mut [Literal], to: &mut impl FnMut(VariableId) -> VariableId) {
    terms.iter_mut().for_each(|term| rename_in_term(term, to));
    for literal in body {
        match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => {
                for argument in &mut atom.arguments {
                    if let Argument::Variable(variable) = argument {
                        *variable = to(*variable);
                    }
                }
            }
            Literal::Record(record) => {
                record.variable = to(record.variable);
                for field in &mut record.fields {
                    if let Argument::Variable(variable) = field {
                        *variable = to(*variable);
                    }
                }
            }
            Literal::Compare(_, left, right) => [left, right].into_iter().for_each(|side| rename_in_term(side, to)),
            Literal::Range(range) => {
                range.variable = to(range.variable);
                rename(&mut range.terms, &mut [], to);
            }
            Literal::Aggregate(aggregate) => {
                aggregate.result = to(aggregate.result);
                aggregate.user.iter_mut().for_each(|user| rename(&mut user.terms, &mut [], to));
                rename(std::slice::from_mut(&mut aggregate.target), &mut aggregate.body, to);
            }
        }
    }
}

fn rename_in_term(term: &mut Expr, to: &mut impl FnMut(VariableId) -> VariableId) {
    match term {
        Expr::Variable(variable) => *variable = to(*variable),
        Expr::Constant(_) => {}
        Expr::Call(call) => call.arguments.iter_mut().for_each(|argument| rename_in_term(argument, to)),
    }
}
