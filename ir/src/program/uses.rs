//! What the rules of a checked program read and call.

use std::collections::BTreeSet;

use super::{
    Atom, Call, CallPart, Constant, Expr, Functor, FunctorId, Kind, Literal, Op, Program, Relation, RelationId, Rule,
};

impl Program {
    /// For each relation, those that it depends on directly, with repeats.
    pub fn reads(&self) -> Vec<Vec<RelationId>> {
        let mut reads = Vec::from_iter(self.relations.iter().map(|it| Vec::from_iter(it.traits.delta_of)));
        for (at, rule) in self.rules.iter().chain(&self.subsumptions).enumerate() {
            // A subsumption does not make its relation recursive.
            let counts = |&read: &RelationId| at < self.rules.len() || read != rule.head;
            let mut note = |atom: &Atom| reads[rule.head].extend(Some(atom.relation).filter(counts));
            rule.body.iter().for_each(|literal| literal.for_each_atom(&mut note));
        }
        reads
    }

    /// For each relation, whether an output depends on it.
    pub fn needed_relations(&self) -> Vec<bool> {
        self.needed_for((0..self.relations.len()).filter(|&relation| self.relations[relation].is_output()).collect())
    }

    /// The functors and functions that an output depends on.
    pub fn needed_functors(&self) -> BTreeSet<FunctorId> {
        let needed = self.needed_relations();
        let relations = self.relations.iter().zip(&needed).filter(|&(_, &is_needed)| is_needed);
        let mut waiting = Vec::from_iter(relations.flat_map(|(it, _)| it.traits.lattice_joins.iter().copied()));
        for rule in self.rules.iter().chain(&self.subsumptions).filter(|rule| needed[rule.head]) {
            rule.for_each_call(&mut |call| waiting.extend(call.functor.callee()));
        }
        let mut called = BTreeSet::new();
        while let Some(id) = waiting.pop() {
            if called.insert(id) {
                let nodes = self.functors[id].function.iter().flat_map(|function| function.body.nodes());
                waiting.extend(nodes.filter_map(|node| if let Op::Call(id) = node.op { Some(id) } else { None }));
            }
        }
        called
    }

    /// For each relation, whether it is one of some, or they depend on it.
    pub fn needed_for(&self, mut waiting: Vec<RelationId>) -> Vec<bool> {
        let reads = self.reads();
        let mut needed = vec![false; self.relations.len()];
        while let Some(relation) = waiting.pop() {
            if !std::mem::replace(&mut needed[relation], true) {
                waiting.extend(&reads[relation]);
            }
        }
        needed
    }
}

impl Relation {
    /// Whether the relation is written, or its size is printed.
    pub fn is_output(&self) -> bool {
        self.print_size || !self.outputs.is_empty()
    }
}

impl Rule {
    /// Whether one of its terms calls a functor.
    pub fn calls(&self, functor: Functor) -> bool {
        let mut found = false;
        self.for_each_call(&mut |call| found |= call.functor == functor);
        found
    }

    /// Visits each call, at any depth.
    pub fn for_each_call(&self, visit: &mut dyn FnMut(&Call)) {
        self.terms.iter().for_each(|term| term.for_each_call(visit));
        self.body.iter().for_each(|literal| literal.for_each_call(visit));
    }
}

impl Literal {
    /// Visits each atom, negated or not, inside aggregates too.
    pub fn for_each_atom<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        match self {
            Literal::Atom(atom) | Literal::Negated(atom) => visit(atom),
            Literal::Aggregate(aggregate) => aggregate.body.iter().for_each(|literal| literal.for_each_atom(visit)),
            Literal::Compare(..) | Literal::Range(_) | Literal::Record(_) => {}
        }
    }

    /// Whether one of its calls can fail.
    pub fn can_fail(&self) -> bool {
        let mut found = false;
        self.for_each_call(&mut |call| found |= call.can_fail());
        found
    }

    /// Whether one of its calls [may overflow](Call::may_overflow).
    pub fn may_overflow(&self) -> bool {
        let mut found = false;
        self.for_each_call(&mut |call| found |= call.may_overflow());
        found
    }

    /// Visits each call, at any depth. What an aggregate calls, if that can fail, counts as one with no arguments.
    pub fn for_each_call(&self, visit: &mut dyn FnMut(&Call)) {
        match self {
            Literal::Atom(_) | Literal::Negated(_) | Literal::Record(_) => {}
            Literal::Compare(_, left, right) => [left, right].iter().for_each(|side| side.for_each_call(visit)),
            Literal::Range(range) => range.terms.iter().for_each(|it| it.for_each_call(visit)),
            Literal::Aggregate(aggregate) => {
                let calling = aggregate
                    .user
                    .iter()
                    .filter(|it| matches!(it.part, CallPart::Step | CallPart::Call { can_fail: true }));
                calling.for_each(|it| visit(&Call::new(Functor::User(it.functor), [Kind::Number; 2], vec![], it.span)));
                aggregate.terms().for_each(|term| term.for_each_call(visit));
                aggregate.body.iter().for_each(|literal| literal.for_each_call(visit));
            }
        }
    }
}

impl From<Call> for Expr {
    fn from(call: Call) -> Self {
        Expr::Call(Box::new(call))
    }
}

impl Call {
    /// A call of a built-in functor, from operands of the first kind to a result of the second.
    pub fn new(functor: Functor, [operand, result]: [Kind; 2], arguments: Vec<Expr>, span: crate::Span) -> Self {
        Self { functor, operand, result, arguments, span, name: None, is_checked: false }
    }

    /// The call as a term that is checked or not.
    pub fn checked(self, is_checked: bool) -> Expr {
        Call { is_checked, ..self }.into()
    }

    /// Whether ordinary values of its arguments make it fail, so that rules commonly guard it.
    pub fn can_fail(&self) -> bool {
        self.functor.can_fail(self.operand, self.result, self.constant(self.arguments.len().saturating_sub(1)))
    }

    /// Whether it fails where an unchecked call would give another value than the exact one. That is so rare that
    /// rules are planned as if it never happened.
    pub fn may_overflow(&self) -> bool {
        self.is_checked && self.functor.may_overflow(self.operand, self.result, self.constant(1))
    }

    fn constant(&self, argument: usize) -> Option<&Constant> {
        if let Expr::Constant(constant) = self.arguments.get(argument)? { Some(constant) } else { None }
    }
}

impl Functor {
    /// The functor or the function that it calls.
    pub fn callee(self) -> Option<FunctorId> {
        if let Functor::User(id) | Functor::Sure(id) = self { Some(id) } else { None }
    }

    /// Whether it is an integer division, a string read as a number, or a functor of the user's. `last` is its last
    /// argument, if that is known.
    pub(super) fn can_fail(self, operand: Kind, result: Kind, last: Option<&Constant>) -> bool {
        match self {
            Functor::Divide | Functor::Remainder if operand != Kind::Float => {
                !matches!(last, Some(Constant::Number(..-1 | 1..) | Constant::Unsigned(1..)))
            }
            Functor::Convert => operand == Kind::Symbol && result != Kind::Symbol,
            Functor::User(_) => true,
            _ => false,
        }
    }

    /// Whether checking it refuses some arguments. `second` is its second argument, if that is known.
    pub(super) fn may_overflow(self, operand: Kind, result: Kind, second: Option<&Constant>) -> bool {
        match self {
            Functor::Add | Functor::Subtract | Functor::Multiply | Functor::Power | Functor::Negate => {
                operand == Kind::Number
            }
            Functor::ShiftLeft | Functor::ShiftRight | Functor::ShiftRightUnsigned => {
                !matches!(second, Some(Constant::Number(0..64) | Constant::Unsigned(0..64)))
            }
            Functor::Substr => !matches!(second, Some(Constant::Number(0..))),
            Functor::Convert => operand != result && ![operand, result].contains(&Kind::Symbol),
            Functor::Sure(_) | Functor::Unmerged | Functor::Total | Functor::Pattern => true,
            _ => false,
        }
    }
}

impl Expr {
    /// Whether one of its calls can fail.
    pub fn can_fail(&self) -> bool {
        matches!(self, Expr::Call(call) if call.can_fail() || call.arguments.iter().any(Expr::can_fail))
    }

    /// Whether one of its calls [may overflow](Call::may_overflow).
    pub fn may_overflow(&self) -> bool {
        matches!(self, Expr::Call(call) if call.may_overflow() || call.arguments.iter().any(Expr::may_overflow))
    }

    /// Whether it is one sum, difference or product of variables and constants. If that overflows, its exact value is
    /// known to equal no `number`.
    pub fn is_one_operation(&self) -> bool {
        let Expr::Call(call) = self else { return false };
        matches!(call.functor, Functor::Add | Functor::Subtract | Functor::Multiply | Functor::Negate)
            && !call.arguments.iter().any(|argument| matches!(argument, Expr::Call(_)))
    }

    /// Visits each call, at any depth.
    pub fn for_each_call(&self, visit: &mut dyn FnMut(&Call)) {
        if let Expr::Call(call) = self {
            visit(call);
            call.arguments.iter().for_each(|argument| argument.for_each_call(visit));
        }
    }
}
