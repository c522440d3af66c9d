//! From a typed clause to the literals of a rule. Atoms keep only plain arguments, and generators become literals.
//!
//! Each written `=` between floats leaves here as `Equal`, and grounding picks those that must be `Same`.

use draupnir_ir::{
    Argument, Atom, Call, Comparison, Constant, Expr, Functor, Kind, Literal, Range, Record, VariableId,
};

use super::constants::literal;
use super::infer::Typing;
use super::resolved::{self, Compare, LiteralId, NodeId, NodeKind, Resolved};
use crate::ast::Callee;
use crate::grounding::{ONE, OpenRule, Role, Variables, cast, same};
use crate::schema::Schema;

/// Lowers a clause in which inference found no fault.
pub(super) fn lower<'a>(clause: &Resolved<'a>, typing: &Typing, schema: &Schema) -> OpenRule<'a> {
    let variables = Variables::new(clause.variables.clone(), typing.variables.clone());
    let kinds = &typing.nodes;
    let mut lowering = RuleBuilder { clause, schema, kinds, variables, depth: 0, body: Vec::new(), is_recount: false };
    let (compared, rest) = clause.body.split_at(if clause.subsumes { 2 } else { 0 });
    lowering.literals(compared, true);
    lowering.body.sort_by_cached_key(|literal| usize::from(literal.atom().is_none()));
    lowering.literals(rest, clause.aggregate.is_some_and(|it| !it.function.is_extreme()));
    let terms = match lowering.body.first().and_then(Literal::atom).filter(|_| clause.subsumes) {
        Some(dominated) => dominated.arguments.iter().filter_map(Argument::term).collect(),
        None => lowering.terms(&clause.head.arguments),
    };
    OpenRule { terms, body: lowering.body, variables: lowering.variables, span: clause.whole, groups_by_locals: false }
}

pub(super) struct RuleBuilder<'a, 'c> {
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

impl<'c> RuleBuilder<'_, 'c> {
    pub fn fresh(&mut self, node: NodeId, role: Role) -> VariableId {
        self.variables.fresh(self.clause.span(node), self.depth, role, self.kinds[node])
    }

    pub fn literals(&mut self, literals: &[LiteralId], folds_tuples: bool) {
        for &literal in literals {
            let lowered = match &self.clause.literals[literal] {
                &resolved::Literal::Atom(resolved::Atom { relation, ref arguments, negated, .. }) => {
                    let arguments = arguments.iter().map(|&node| self.argument(node, negated, folds_tuples));
                    let atom = Atom { relation, arguments: arguments.collect() };
                    Some(if negated { Literal::Negated(atom) } else { Literal::Atom(atom) })
                }
                resolved::Literal::Compare(compare) => self.comparison(compare),
                resolved::Literal::False => Some(Literal::Compare(Comparison::NotEqual, ONE, ONE)),
            };
            self.body.extend(lowered);
        }
    }

    /// The literal of a comparison, unless matching a record has added all that it says.
    fn comparison(&mut self, &Compare { comparison, left, right, .. }: &Compare) -> Option<Literal> {
        let comparison = match (comparison, self.kinds[left]) {
            (Comparison::Same, Kind::Record) if self.parts(right).is_some() => return self.equate(left, right),
            (Comparison::Same, Kind::Record) if self.parts(left).is_some() => return self.equate(right, left),
            (Comparison::Same, Kind::Float) => Comparison::Equal,
            _ => comparison,
        };
        let is_match = matches!(comparison, Comparison::Matches | Comparison::NotMatches);
        let first = if is_match { self.pattern(left) } else { self.side(left, right) };
        Some(Literal::Compare(comparison, first, self.side(right, left)))
    }

    /// Equates a term with a record or a branch. It gives the literal that is left to add, if the term is a constant.
    fn equate(&mut self, whole: NodeId, pattern: NodeId) -> Option<Literal> {
        let whole = match self.parts(whole) {
            Some(_) => Argument::Variable(self.matched(whole, None)),
            None => self.argument(whole, true, false),
        };
        if let Argument::Variable(variable) = whole {
            self.matched(pattern, Some(variable));
            return None;
        }
        let pattern = self.term(pattern);
        Some(same(whole.term()?, pattern))
    }

    /// The pattern of a `match`. A pattern that is a literal is checked with the program.
    fn pattern(&mut self, node: NodeId) -> Expr {
        let pattern = self.term(node);
        if !self.schema.is_checked || matches!(pattern, Expr::Constant(_)) {
            return pattern;
        }
        Call::new(Functor::Pattern, [Kind::Symbol; 2], vec![pattern], self.clause.span(node)).checked(true)
    }

    fn argument(&mut self, node: NodeId, negated: bool, folds_tuples: bool) -> Argument {
        if matches!(self.clause.nodes[node].form, NodeKind::Wildcard) {
            let is_item = folds_tuples && !negated;
            return if is_item { Argument::Variable(self.fresh(node, Role::Argument)) } else { Argument::Wildcard };
        }
        let term =
            if self.parts(node).is_some() { self.record(node, folds_tuples && !negated) } else { self.term(node) };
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
        match self.clause.form(node) {
            NodeKind::Record(fields) => Some((0, fields)),
            NodeKind::Branch(branch, fields) => Some((branch.tag, fields)),
            _ => None,
        }
    }

    fn fields(&mut self, node: NodeId, folds_tuples: bool) -> (u32, Vec<Argument>) {
        let (tag, fields) = self.parts(node).unwrap_or_default();
        // Inside a record a float is its bits, as it is in a negated atom.
        let field = |&field: &NodeId| {
            let is_pattern = self.parts(field).is_some() || matches!(self.clause.nodes[field].form, NodeKind::Wildcard);
            self.argument(field, !is_pattern, folds_tuples)
        };
        (tag, fields.iter().map(field).collect())
    }

    /// Equates a record or a branch with a variable, or else with a new one.
    fn matched(&mut self, node: NodeId, whole: Option<VariableId>) -> VariableId {
        let (tag, fields) = self.fields(node, false);
        let variable = whole.unwrap_or_else(|| self.fresh(node, Role::Record));
        let holds_itself = fields.contains(&Argument::Variable(variable));
        let copy = if holds_itself { self.fresh(node, Role::Record) } else { variable };
        self.body.push(Literal::Record(Record { variable: copy, tag, fields }));
        self.body.extend(holds_itself.then(|| same(Expr::Variable(copy), Expr::Variable(variable))));
        variable
    }

    fn record(&mut self, node: NodeId, folds_tuples: bool) -> Expr {
        let (tag, fields) = self.fields(node, folds_tuples);
        let constant = |field: &Argument| if let Argument::Constant(it) = field { Some(it.clone()) } else { None };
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

    pub fn terms(&mut self, nodes: &[NodeId]) -> Vec<Expr> {
        nodes.iter().map(|&node| self.term(node)).collect()
    }

    pub fn term(&mut self, node: NodeId) -> Expr {
        let term = self.clause.nodes[node].term;
        let kind = self.kinds[node];
        match self.clause.form(node) {
            NodeKind::Variable(variable) => Expr::Variable(*variable),
            NodeKind::Wildcard | NodeKind::Stream(_) => {
                unreachable!("only an argument or a field is a wildcard or a stream")
            }
            NodeKind::Literal => Expr::Constant(literal(&term.kind, kind, self.schema).expect("inference checked it")),
            NodeKind::One => ONE,
            NodeKind::Record(_) | NodeKind::Branch(..) => self.record(node, false),
            NodeKind::User(signature, arguments) => self.user_call(node, signature, arguments),
            NodeKind::Cast(operand, _) => cast(self.term(*operand), self.kinds[*operand], kind, term.span),
            NodeKind::Call(callee, arguments) => self.call(node, *callee, arguments),
            NodeKind::Aggregate(aggregate) => {
                let (value, may_merge) = self.aggregate(node, aggregate);
                if may_merge { self.refuse_merging(node, aggregate, value) } else { value }
            }
        }
    }

    fn call(&mut self, node: NodeId, callee: Callee, arguments: &[NodeId]) -> Expr {
        let kinds @ [operand, result] = [self.kinds[*arguments.first().unwrap_or(&node)], self.kinds[node]];
        let mut terms = self.terms(arguments);
        let functor = match callee {
            Callee::Ord => return cast(terms.remove(0), operand, result, self.clause.span(node)),
            Callee::Range => return self.generated(node, terms),
            Callee::Convert(_) => Functor::Convert,
            Callee::Functor(Functor::Cat) if terms.is_empty() => return Expr::Constant(Constant::Symbol([].into())),
            Callee::Functor(Functor::Add) if result == Kind::Symbol => Functor::Cat,
            Callee::Functor(functor) => functor,
        };
        Call::new(functor, kinds, terms, self.clause.span(node)).checked(self.schema.is_checked)
    }

    pub fn generated(&mut self, node: NodeId, terms: Vec<Expr>) -> Expr {
        let variable = self.fresh(node, Role::Generated);
        self.body.push(Literal::Range(Range { variable, terms }));
        Expr::Variable(variable)
    }
}
