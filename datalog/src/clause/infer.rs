//! The typing rules: gives each term and variable of a clause one kind.
//!
//! The outcome does not depend on the order of the steps. The blame does, so the surest knowledge comes first: columns
//! of positive atoms, then terms from the inside out, comparisons, negations, the fields of records, and last the head.

use draupnir_ir::{Comparison, HeadAggregate, Test};

use super::constants::{literal, misfit};
use super::kinds::Kinds;
use super::resolved::{Aggregate, Atom, Compare, NodeId, NodeKind, Resolved};
use super::unify::Unifier;
use crate::ast::{Callee, Fold, Functor, Kind};
use crate::report::Reporter;
use crate::schema::{Attribute, Constructor, Schema, Signature, Type};

const NUMBER: Kinds = Kinds::only(Kind::Number);
const FLOAT: Kinds = Kinds::only(Kind::Float);
const SYMBOL: Kinds = Kinds::only(Kind::Symbol);
const RECORD: Kinds = Kinds::only(Kind::Record);

/// The kinds in a [`Resolved`] as they are stored, by index.
pub(super) struct Typing {
    pub nodes: Vec<Kind>,
    pub variables: Vec<Kind>,
}

/// The kinds are sound only if nothing was added to the report.
pub(super) fn infer<'a>(clause: &'a Resolved<'a>, schema: &'a Schema<'a>, report: &mut Reporter) -> Typing {
    let failures = report.failures();
    let mut inference = Inference { clause, schema, unifier: Unifier::new(clause, report) };
    inference.leaves();
    inference.atoms(false);
    (0..clause.nodes.len()).for_each(|node| inference.compound(node));
    inference.comparisons();
    inference.atoms(true);
    let untyped = inference.records();
    inference.head();
    inference.open_casts();
    if inference.unifier.report.failures() == failures {
        inference.check_context(&untyped);
    }

    let mut unifier = inference.unifier;
    let nodes: Vec<Kind> = (0..clause.nodes.len()).map(|node| unifier.stored(unifier.member(node))).collect();
    let variables = (0..clause.variables.len()).map(|variable| unifier.stored(variable)).collect();
    if report.failures() == failures {
        for (node, &kind) in clause.nodes.iter().zip(&nodes) {
            if matches!(node.form, NodeKind::Literal) && literal(&node.term.kind, kind, schema).is_none() {
                report.add(misfit(node.term.span, kind, schema.settings.word_size));
            }
        }
    }
    Typing { nodes, variables }
}

pub(super) struct Inference<'a, 'r> {
    pub clause: &'a Resolved<'a>,
    pub schema: &'a Schema<'a>,
    pub unifier: Unifier<'a, 'r>,
}

impl Inference<'_, '_> {
    /// What terms are by themselves. Nothing is known yet, so nothing can conflict.
    fn leaves(&mut self) {
        for (id, node) in self.clause.nodes.iter().enumerate() {
            let kinds = match &node.form {
                NodeKind::Literal => Kinds::of_literal(&node.term.kind),
                NodeKind::One
                | NodeKind::Call(Callee::Ord | Callee::Functor(Functor::Strlen | Functor::Counter), _) => NUMBER,
                NodeKind::Call(Callee::Functor(Functor::Round), _) => Kinds::only(Kind::Unsigned),
                NodeKind::Record(_) => RECORD,
                NodeKind::Call(Callee::Functor(Functor::Cat | Functor::Substr), _) => SYMBOL,
                NodeKind::Call(Callee::Convert(kind), _) => Kinds::only(*kind),
                NodeKind::Aggregate(Aggregate { function: Fold::Count, .. }) => NUMBER,
                NodeKind::Aggregate(Aggregate { function: Fold::Mean, .. }) => FLOAT,
                NodeKind::Cast(_, target)
                | &NodeKind::Branch(Constructor { of: target, .. }, _)
                | NodeKind::User(Signature { result: target, .. }, _)
                | NodeKind::Aggregate(Aggregate { user: Some((Signature { result: target, .. }, _)), .. }) => {
                    self.unifier.narrow(id, target, &String::new);
                    continue;
                }
                _ => continue,
            };
            self.unifier.restrict(id, kinds, &String::new);
        }
    }

    fn atoms(&mut self, negations: bool) {
        for atom in self.clause.atoms().filter(|atom| atom.negated == negations) {
            for (node, attribute) in atom.columns() {
                if negations && attribute.declared.kind != Kind::Record {
                    self.unifier.restrict(node, Kinds::only(attribute.declared.kind), &|| column(atom, attribute));
                } else {
                    self.unifier.narrow(node, &attribute.declared, &|| column(atom, attribute));
                }
            }
        }
    }

    fn compound(&mut self, node: NodeId) {
        match self.clause.form(node) {
            NodeKind::Call(callee, arguments) => self.call(node, *callee, arguments),
            NodeKind::Cast(operand, target) => self.cast(*operand, target),
            NodeKind::Branch(branch, fields) => self.fields(*branch, fields),
            NodeKind::User(signature, arguments) => self.arguments(signature, arguments),
            &NodeKind::Aggregate(Aggregate { user: Some((signature, initial)), target: Some(target), .. }) => {
                self.arguments(signature, &[initial, target]);
                self.arguments(signature, &[node]);
            }
            &NodeKind::Aggregate(Aggregate { function, target: Some(target), .. }) => {
                let what = || format!("`{function}` and its operand");
                if self.fold(function, target) && function != Fold::Mean {
                    self.unifier.same_type([node, target], self.clause.span(node), &what);
                }
            }
            _ => {}
        }
    }

    pub fn fields(&mut self, constructor: Constructor, fields: &[NodeId]) {
        for (&field, Attribute { name, declared, .. }) in fields.iter().zip(constructor.fields) {
            self.unifier.narrow(field, declared, &|| format!("field `{name}` of `{}`", constructor.of.name));
        }
    }

    fn arguments(&mut self, signature: &Signature, arguments: &[NodeId]) {
        let clause = self.clause;
        for (place, (&argument, parameter)) in (1..).zip(arguments.iter().zip(&signature.parameters)) {
            let value = clause.stream(argument).map_or(argument, |stream| stream.item);
            self.unifier.narrow(value, parameter, &|| format!("argument {place} of `@{}`", signature.name));
        }
        let mut orders = arguments.iter().filter_map(|&at| Some(&clause.stream(at)?.order)).peekable();
        let Some(&first_order) = orders.peek() else { return };
        for (&(key, _), &(first, _)) in orders.flat_map(|order| order.iter().zip(first_order)) {
            if self.unifier.restrict(key, Kinds::PRIMITIVE, &|| "what is put in order".into()) {
                self.unifier.same_kind([first, key], clause.span(key), &|| "the keys of the streams".into());
            }
        }
    }

    fn call(&mut self, node: NodeId, callee: Callee, arguments: &[NodeId]) {
        let (name, kinds) = match callee {
            Callee::Ord => return,
            Callee::Convert(kind) => (kind.conversion(), Kinds::PRIMITIVE),
            Callee::Range => ("range", Kinds::NUMERIC),
            Callee::Functor(functor) => (functor.name(Kind::Symbol), Kinds::of_functor(functor)),
        };
        let operand = &|| format!("an operand of `{name}`");
        let span = self.clause.span(node);
        match (callee, arguments) {
            (_, []) => {}
            (Callee::Convert(_), _) => {
                _ = self.unifier.restrict(arguments[0], kinds, &|| format!("the operand of `{name}`"))
            }
            (Callee::Functor(Functor::Strlen | Functor::Substr), _) => {
                for (&argument, kinds) in arguments.iter().zip([SYMBOL, NUMBER, NUMBER]) {
                    self.unifier.restrict(argument, kinds, operand);
                }
            }
            (_, &[first, ..]) => {
                let agree = arguments.iter().all(|&argument| {
                    self.unifier.restrict(argument, kinds, operand)
                        && self.unifier.same_kind([first, argument], span, &|| format!("the operands of `{name}`"))
                });
                if agree {
                    self.unifier.same_kind([node, first], span, &|| format!("`{name}` and its operands"));
                }
            }
        }
    }

    fn cast(&mut self, operand: NodeId, target: &Type) {
        let user = &|| format!("a literal cast to `{}`", target.name);
        match self.clause.nodes[operand].form {
            NodeKind::Record(_) if target.kind == Kind::Record => self.unifier.narrow(operand, target, user),
            NodeKind::Literal => _ = self.unifier.restrict(operand, Kinds::only(target.kind), user),
            _ => {}
        }
    }

    /// Whether the operand suits the fold.
    fn fold(&mut self, function: Fold, operand: NodeId) -> bool {
        let kinds = if function == Fold::Mean { FLOAT } else { Kinds::NUMERIC };
        !self.unifier.refuse_extreme_symbol(operand, function)
            && self.unifier.restrict(operand, kinds, &|| format!("the operand of `{function}`"))
    }

    fn comparisons(&mut self) {
        for &Compare { comparison, left, right, written } in self.clause.comparisons() {
            if matches!(written.test, Test::Contains | Test::Match) {
                let name = if written.test == Test::Match { "match" } else { "contains" };
                self.unifier.restrict(left, SYMBOL, &|| format!("an argument of `{name}`"));
                self.unifier.restrict(right, SYMBOL, &|| format!("an argument of `{name}`"));
                continue;
            }
            let sides = [left.min(right), left.max(right)];
            self.unifier.same_type(sides, written.span, &|| "the sides of a comparison".into());
            if matches!(comparison, Comparison::Less | Comparison::LessOrEqual) {
                self.unifier.restrict(sides[0], Kinds::PRIMITIVE, &|| "what is put in order".into());
            }
        }
    }

    fn head(&mut self) {
        let head = &self.clause.head;
        if let Some(HeadAggregate { column, function }) = self.clause.aggregate {
            self.fold(function, head.arguments[column]);
        }
        for (node, attribute) in head.columns().filter(|(_, attribute)| attribute.declared.kind != Kind::Record) {
            let fits = self.unifier.restrict(node, Kinds::only(attribute.declared.kind), &|| column(head, attribute));
            if fits && !self.schema.is_legacy {
                self.unifier.require_subtype(node, &attribute.declared, &|| column(head, attribute));
            }
        }
    }

    /// A variable that has its value only through a cast takes the cast's type.
    fn open_casts(&mut self) {
        for node in &self.clause.nodes {
            if let NodeKind::Cast(operand, target) = &node.form
                && self.unifier.kinds(*operand) == Kinds::ANY
            {
                self.unifier.narrow(*operand, target, &String::new);
            }
        }
    }
}

pub(super) fn column(atom: &Atom, attribute: &Attribute) -> String {
    format!("column `{}` of `{}`", attribute.name, atom.written.relation)
}
