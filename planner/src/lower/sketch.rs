//! Writes the rules that the planner makes up. Their atoms name flows, of which the relations are the first.

use draupnir_ir::{Argument, Atom, Expr, Kind, Literal, Rule, Span, Variable, VariableId};

use crate::{Flow, FlowId};

/// Stands for `_` among the variables of an atom.
pub(super) const ANY: VariableId = VariableId::MAX;

/// Some variables, over which any number of rules can be written.
#[derive(Clone)]
pub(super) struct Sketch {
    pub variables: Vec<Variable>,
    pub span: Span,
}

impl Sketch {
    pub fn new(span: Span) -> Self {
        Self { variables: Vec::new(), span }
    }

    pub fn variable(&mut self, name: &str, kind: Kind) -> VariableId {
        self.variables.push(Variable { name: name.into(), kind });
        self.variables.len() - 1
    }

    /// A variable for each column of a flow.
    pub fn row(&mut self, flow: &Flow) -> Vec<VariableId> {
        flow.columns.iter().map(|column| self.variable(&column.name, column.kind)).collect()
    }

    pub fn rule(&self, head: FlowId, terms: &[VariableId], body: impl Into<Vec<Literal>>) -> Rule {
        let (terms, variables) = (terms.iter().copied().map(Expr::Variable).collect(), self.variables.clone());
        Rule { head, terms, aggregated: false, body: body.into(), variables, span: self.span }
    }
}

pub(super) fn holds(flow: FlowId, variables: &[VariableId]) -> Literal {
    Literal::Atom(atom(flow, variables))
}

pub(super) fn lacks(flow: FlowId, variables: &[VariableId]) -> Literal {
    Literal::Negated(atom(flow, variables))
}

fn atom(relation: FlowId, variables: &[VariableId]) -> Atom {
    let argument =
        |&variable: &VariableId| if variable == ANY { Argument::Wildcard } else { Argument::Variable(variable) };
    Atom { relation, arguments: variables.iter().map(argument).collect() }
}
