//! From a typed clause to the literals of a rule. Atoms keep only plain arguments, and generators become literals.
//!
//! Each written `=` between floats leaves here as `Equal`, and grounding picks those that must be `Same`.

use draupnir_ir::{
    Argument, Atom, Call, Comparison, Constant, Expr, Functor, Kind, Literal, Range, Record, VariableId,
};

use super::constants::literal;
use super::infer::Typing;
use super::resolved::{self, Form, LiteralId, NodeId, Resolved};
use crate::ast::Callee;
use crate::grounding::{Draft, Role, Variables, cast};
use crate::schema::Schema;

pub(super) const ONE: Expr = Expr::Constant(Constant::Number(1));

/// Lowers a clause in which inference found no fault.
pub(super) fn lower<'a>(clause: &Resolved<'a>, typing: &Typing, schema: &Schema) -> Draft<'a> {
    let variables = Variables::new(clause.variables.clone(), typing.variables.clone());
    let kinds = &typing.nodes;
    let mut lowering = Lowering { clause, schema, kinds, variables, depth: 0, body: Vec::new(), is_recount: false };
    let (compared, rest) = clause.body.split_at(if clause.subsumes { 2 } else { 0 });
    lowering.literals(compared, true);
    lowering.body.sort_by_key(|literal| !matches!(literal, Literal::Atom(_)));
    lowering.literals(rest, clause.aggregate.is_some_and(|it| !it.function.is_extreme()));
    let terms = match lowering.body.first() {
        Some(Literal::Atom(dominated)) if clause.subsumes => {
            dominated.arguments.iter().filter_map(Argument::term).collect()
        }
        _ => clause.head.arguments.iter().map(|&node| lowering.term(node)).collect(),
    };
    Draft { terms, body: lowering.body, variables: lowering.variables }
}

pub(super) struct Lowering<'a, 'c> {
    pub schema: &'c Schema<'c>,
    pub clause: &'c Resolved<'a>,
    pub kinds: &'c [Kind],
    pub variables: Variables<'a>,
    /// The aggregates around the current term.
    pub depth: usize,
    /// The literals of the innermost scope so far.
    pub body: Vec<Literal>,
    /// Whether this is a copy of the body of an aggregate, made to [count what that merges](Self::refuse_merging).
    pub is_recount: bool,
}

impl<'c> Lowering<'_, 'c> {
    pub fn fresh(&mut self, node: NodeId, role: Role) -> VariableId {
        self.variables.fresh(self.clause.nodes[node].term.span, self.depth, role, self.kinds[node])
    }

    pub fn literals(&mut self, literals: &[LiteralId], folds_tuples: bool) {
        for &literal in literals {
            let lowered = match self.clause.literals[literal] {
                resolved::Literal::Atom { ref atom, negated, .. } => {
                    let arguments = atom.arguments.iter().map(|&node| self.argument(node, negated, folds_tuples));
                    let atom = Atom { relation: atom.relation, arguments: arguments.collect() };
                    if negated { Literal::Negated(atom) } else { Literal::Atom(atom) }
                }
                resolved::Literal::Compare { comparison: Comparison::Same, left, right, .. }
                    if self.kinds[left] == Kind::Record
                        && (self.parts(left).is_some() || self.parts(right).is_some()) =>
                {
                    let (whole, pattern) = if self.parts(right).is_some() { (left, right) } else { (right, left) };
                    let whole = match self.parts(whole) {
                        Some(_) => Argument::Variable(self.matched(whole, None)),
                        None => self.argument(whole, true, false),
                    };
                    let Argument::Variable(variable) = whole else {
                        let pattern = self.term(pattern);
                        self.body.extend(whole.term().map(|whole| Literal::Compare(Comparison::Same, whole, pattern)));
                        continue;
                    };
                    self.matched(pattern, Some(variable));
                    continue;
                }
                resolved::Literal::Compare {
                    comparison: test @ (Comparison::Matches | Comparison::NotMatches),
                    left,
                    right,
                    ..
                } => Literal::Compare(test, self.pattern(left), self.term(right)),
                resolved::Literal::Compare { comparison, left, right, .. } => {
                    let is_ieee = comparison == Comparison::Same && self.kinds[left] == Kind::Float;
                    let comparison = if is_ieee { Comparison::Equal } else { comparison };
                    Literal::Compare(comparison, self.side(left, right), self.side(right, left))
                }
                resolved::Literal::False => Literal::Compare(Comparison::NotEqual, ONE, ONE),
            };
            self.body.push(lowered);
        }
    }

    /// The pattern of a `match`. One that is a literal is checked with the program.
    fn pattern(&mut self, node: NodeId) -> Expr {
        let pattern = self.term(node);
        if !self.schema.is_checked || matches!(pattern, Expr::Constant(_)) {
            return pattern;
        }
        let call = Call::new(Functor::Pattern, [Kind::Symbol; 2], vec![pattern], self.clause.nodes[node].term.span);
        Expr::Call(Box::new(Call { is_checked: true, ..call }))
    }

    fn argument(&mut self, node: NodeId, negated: bool, folds_tuples: bool) -> Argument {
        if matches!(self.clause.nodes[node].form, Form::Wildcard) {
            let is_item = folds_tuples && !negated;
            return if is_item { Argument::Variable(self.fresh(node, Role::Argument)) } else { Argument::Wildcard };
        }
        let term = match self.parts(node) {
            Some(_) => self.record(node, folds_tuples && !negated),
            None => self.term(node),
        };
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

    /// The tag and the fields of a record or a branch.
    fn parts(&self, node: NodeId) -> Option<(u32, &'c [NodeId])> {
        match &self.clause.nodes[node].form {
            Form::Record(fields) => Some((0, fields)),
            Form::Branch { tag, fields, .. } => Some((*tag, fields)),
            _ => None,
        }
    }

    fn fields(&mut self, node: NodeId, folds_tuples: bool) -> (u32, Vec<Argument>) {
        let (tag, fields) = self.parts(node).unwrap_or_default();
        // Inside a record a float is its bits, as it is in a negated atom.
        let field = |&field: &NodeId| {
            let is_pattern = self.parts(field).is_some() || matches!(self.clause.nodes[field].form, Form::Wildcard);
            self.argument(field, !is_pattern, folds_tuples)
        };
        (tag, fields.iter().map(field).collect())
    }

    /// Equates a record or a branch with a variable, or else with a new one.
    fn matched(&mut self, node: NodeId, whole: Option<VariableId>) -> VariableId {
        let ((tag, fields), variable) =
            (self.fields(node, false), whole.unwrap_or_else(|| self.fresh(node, Role::Record)));
        if !fields.contains(&Argument::Variable(variable)) {
            self.body.push(Literal::Record(Record { variable, tag, fields }));
            return variable;
        }
        let copy = self.fresh(node, Role::Record);
        self.body.push(Literal::Record(Record { variable: copy, tag, fields }));
        self.body.push(Literal::Compare(Comparison::Same, Expr::Variable(copy), Expr::Variable(variable)));
        variable
    }

    fn record(&mut self, node: NodeId, folds_tuples: bool) -> Expr {
        let (tag, fields) = self.fields(node, folds_tuples);
        let constant =
            |field: &Argument| if let Argument::Constant(constant) = field { Some(constant.clone()) } else { None };
        match fields.iter().map(constant).collect() {
            _ if self.kinds[node] == Kind::Number => Expr::Constant(Constant::Number(tag.into())),
            Some(constants) => Expr::Constant(Constant::Record(tag, constants)),
            None => {
                let variable = self.fresh(node, Role::Record);
                self.body.push(Literal::Record(Record { variable, tag, fields }));
                Expr::Variable(variable)
            }
        }
    }

    pub fn term(&mut self, node: NodeId) -> Expr {
        let (term, kind) = (self.clause.nodes[node].term, self.kinds[node]);
        match &self.clause.nodes[node].form {
            Form::Variable(variable) => Expr::Variable(*variable),
            Form::Wildcard => unreachable!("only an argument of an atom or a field is a wildcard"),
            Form::Literal => {
                Expr::Constant(literal(&term.kind, kind, self.schema).expect("inference checked that it fits"))
            }
            Form::One => ONE,
            Form::Record(_) | Form::Branch { .. } => self.record(node, false),
            Form::User(signature, arguments) => self.user_call(node, signature, arguments),
            Form::Stream(_) => unreachable!("only an argument of a call is a stream"),
            Form::Cast(operand, _) => cast(self.term(*operand), self.kinds[*operand], kind, term.span),
            Form::Call(Callee::Ord, arguments) => {
                cast(self.term(arguments[0]), self.kinds[arguments[0]], kind, term.span)
            }
            Form::Call(Callee::Range, arguments) => self.range(node, arguments),
            Form::Call(Callee::Convert(_), arguments) => self.call(node, Functor::Convert, arguments),
            Form::Call(Callee::Functor(Functor::Cat), arguments) if arguments.is_empty() => {
                Expr::Constant(Constant::Symbol(Box::default()))
            }
            Form::Call(Callee::Functor(Functor::Add), arguments) if kind == Kind::Symbol => {
                self.call(node, Functor::Cat, arguments)
            }
            Form::Call(Callee::Functor(functor), arguments) => self.call(node, *functor, arguments),
            Form::Aggregate(aggregate) => {
                let (value, may_merge) = self.aggregate(node, aggregate);
                if may_merge { self.refuse_merging(node, aggregate, value) } else { value }
            }
        }
    }

    fn call(&mut self, node: NodeId, functor: Functor, arguments: &[NodeId]) -> Expr {
        let kinds = [self.kinds[*arguments.first().unwrap_or(&node)], self.kinds[node]];
        let arguments = arguments.iter().map(|&argument| self.term(argument)).collect();
        let call = Call::new(functor, kinds, arguments, self.clause.nodes[node].term.span);
        Expr::Call(Box::new(Call { is_checked: self.schema.is_checked, ..call }))
    }

    fn range(&mut self, node: NodeId, arguments: &[NodeId]) -> Expr {
        let terms = arguments.iter().map(|&argument| self.term(argument)).collect();
        self.generated(node, terms)
    }

    pub fn generated(&mut self, node: NodeId, terms: Vec<Expr>) -> Expr {
        let variable = self.fresh(node, Role::Generated);
        self.body.push(Literal::Range(Range { variable, terms }));
        Expr::Variable(variable)
    }
}
