//! From a typed clause to the literals of a rule. Atoms keep only plain arguments, and generators become literals.
//!
//! Each written `=` between floats leaves here as `Equal`, and grounding picks those that must be `Same`.

use super::infer::Typing;
use super::kinds::constant;
use super::resolved::{self, Form, LiteralId, NodeId, Resolved};
use crate::ast::Callee;
use crate::grounding::{Draft, Origin, Role, Variables};
use crate::program::{
    Aggregate, Argument, Atom, Call, Comparison, Constant, Expr, Functor, Kind, Literal, Range, VariableId,
};

const ONE: Expr = Expr::Constant(Constant::Number(1));

/// Lowers a clause in which inference found no fault.
pub(super) fn lower<'a>(clause: &Resolved<'a>, typing: &Typing) -> Draft<'a> {
    let variables = Variables::new(clause.variables.clone(), typing.variables.clone());
    let mut lowering = Lowering { clause, kinds: &typing.nodes, variables, depth: 0, body: Vec::new() };
    lowering.literals(&clause.body, false);
    let terms = clause.head.arguments.iter().map(|&node| lowering.term(node)).collect();
    Draft { terms, body: lowering.body, variables: lowering.variables }
}

struct Lowering<'a, 'c> {
    clause: &'c Resolved<'a>,
    kinds: &'c [Kind],
    variables: Variables<'a>,
    /// The aggregates around the current term.
    depth: usize,
    /// The literals of the innermost scope so far.
    body: Vec<Literal>,
}

impl Lowering<'_, '_> {
    fn fresh(&mut self, node: NodeId, role: Role) -> VariableId {
        let span = self.clause.nodes[node].term.span;
        self.variables.add(Origin { name: "", span, depth: self.depth, role }, self.kinds[node])
    }

    fn literals(&mut self, literals: &[LiteralId], folds_tuples: bool) {
        for &literal in literals {
            let lowered = match self.clause.literals[literal] {
                resolved::Literal::Atom { ref atom, negated, .. } => {
                    let arguments = atom.arguments.iter().map(|&node| self.argument(node, negated, folds_tuples));
                    let atom = Atom { relation: atom.relation, arguments: arguments.collect() };
                    if negated { Literal::Negated(atom) } else { Literal::Atom(atom) }
                }
                resolved::Literal::Compare { comparison, left, right, .. } => {
                    let is_ieee = comparison == Comparison::Same && self.kinds[left] == Kind::Float;
                    Literal::Compare(
                        if is_ieee { Comparison::Equal } else { comparison },
                        self.term(left),
                        self.term(right),
                    )
                }
                resolved::Literal::False => Literal::Compare(Comparison::NotEqual, ONE, ONE),
            };
            self.body.push(lowered);
        }
    }

    fn argument(&mut self, node: NodeId, negated: bool, folds_tuples: bool) -> Argument {
        if matches!(self.clause.nodes[node].form, Form::Wildcard) {
            let is_item = folds_tuples && !negated;
            return if is_item { Argument::Variable(self.fresh(node, Role::Argument)) } else { Argument::Wildcard };
        }
        let term = self.term(node);
        let comparison = match term {
            Expr::Variable(variable) if !self.variables.is_generated(variable) => return Argument::Variable(variable),
            // A literal in a positive atom is compared as IEEE does, which differs from its bits only at zero.
            Expr::Constant(Constant::Float(bits)) if !negated && f64::from_bits(bits) == 0.0 => Comparison::Equal,
            Expr::Constant(constant) => return Argument::Constant(constant),
            _ => Comparison::Same,
        };
        let variable = self.fresh(node, Role::Argument);
        self.body.push(Literal::Compare(comparison, Expr::Variable(variable), term));
        Argument::Variable(variable)
    }

    fn term(&mut self, node: NodeId) -> Expr {
        let (term, kind) = (self.clause.nodes[node].term, self.kinds[node]);
        match &self.clause.nodes[node].form {
            Form::Variable(variable) => Expr::Variable(*variable),
            Form::Wildcard => unreachable!("only an argument of an atom is a wildcard"),
            Form::Literal => Expr::Constant(constant(&term.kind, kind).expect("inference checked that it fits")),
            Form::One => ONE,
            Form::Cast(operand, _) => self.reinterpret(node, *operand),
            Form::Call(Callee::Ord, arguments) => self.reinterpret(node, arguments[0]),
            Form::Call(Callee::Range, arguments) => self.range(node, arguments),
            Form::Call(Callee::Convert(_), arguments) => self.call(node, Functor::Convert, arguments),
            Form::Call(_, arguments) if arguments.is_empty() => Expr::Constant(Constant::Symbol(Box::default())),
            Form::Call(Callee::Functor(Functor::Add), arguments) if kind == Kind::Symbol => {
                self.call(node, Functor::Cat, arguments)
            }
            Form::Call(Callee::Functor(functor), arguments) => self.call(node, *functor, arguments),
            Form::Aggregate(aggregate) => self.aggregate(node, aggregate),
        }
    }

    fn reinterpret(&mut self, node: NodeId, operand: NodeId) -> Expr {
        if self.kinds[operand] == self.kinds[node] {
            self.term(operand)
        } else {
            self.call(node, Functor::Reinterpret, &[operand])
        }
    }

    fn call(&mut self, node: NodeId, functor: Functor, arguments: &[NodeId]) -> Expr {
        Expr::Call(Box::new(Call {
            functor,
            operand: self.kinds[arguments[0]],
            result: self.kinds[node],
            arguments: arguments.iter().map(|&argument| self.term(argument)).collect(),
            span: self.clause.nodes[node].term.span,
        }))
    }

    fn range(&mut self, node: NodeId, arguments: &[NodeId]) -> Expr {
        let (from, to) = (self.term(arguments[0]), self.term(arguments[1]));
        let step = arguments.get(2).map(|&step| self.term(step));
        let variable = self.fresh(node, Role::Generated);
        self.body.push(Literal::Range(Range { variable, from, to, step }));
        Expr::Variable(variable)
    }

    fn aggregate(&mut self, node: NodeId, aggregate: &resolved::Aggregate) -> Expr {
        let result = self.fresh(node, Role::Generated);
        let outer = std::mem::take(&mut self.body);
        self.depth += 1;
        self.literals(&aggregate.body, aggregate.folds_tuples);
        let target = aggregate.target.map_or(ONE, |target| self.term(target));
        self.depth -= 1;
        let body = std::mem::replace(&mut self.body, outer);
        let function = aggregate.function;
        self.body.push(Literal::Aggregate(Aggregate {
            result,
            function,
            user: None,
            target,
            injected: Vec::new(),
            body,
        }));
        Expr::Variable(result)
    }
}
