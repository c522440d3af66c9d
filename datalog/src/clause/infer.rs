//! The typing rules: gives each term and variable of a clause one kind.
//!
//! The outcome does not depend on the order of the steps. The blame does, so the surest knowledge comes first: columns
//! of positive atoms, then terms from the inside out, comparisons, negations, the fields of records, and last the head.

use draupnir_ir::{Comparison, HeadAggregate};

use super::constants::{literal, misfit};
use super::kinds::Kinds;
use super::resolved::{Aggregate, Atom, Form, Literal, NodeId, Resolved};
use super::unify::Unifier;
use crate::ast::{Callee, Fold, Functor, Kind};
use crate::report::Report;
use crate::schema::{Attribute, Schema, Signature, Type};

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
pub(super) fn infer<'a>(clause: &'a Resolved<'a>, schema: &'a Schema<'a>, report: &mut Report) -> Typing {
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
    let stored = |declared: Option<Type>, kind: Kind| declared.map_or(kind, |declared| declared.stored);
    let typing = Typing {
        nodes: (0..clause.nodes.len())
            .map(|node| stored(unifier.type_of(node), unifier.kinds(node).preferred()))
            .collect(),
        variables: (0..clause.variables.len())
            .map(|it| stored(unifier.type_of_variable(it), unifier.kind_of_variable(it)))
            .collect(),
    };
    if report.failures() == failures {
        for (node, &kind) in
            clause.nodes.iter().zip(&typing.nodes).filter(|(node, _)| matches!(node.form, Form::Literal))
        {
            if literal(&node.term.kind, kind, schema).is_none() {
                report.add(misfit(node.term.span, kind, schema.word_size));
            }
        }
    }
    typing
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
                Form::Literal => Kinds::of_literal(&node.term.kind),
                Form::One | Form::Call(Callee::Ord | Callee::Functor(Functor::Strlen | Functor::Counter), _) => NUMBER,
                Form::Call(Callee::Functor(Functor::Round), _) => Kinds::only(Kind::Unsigned),
                Form::Record(_) => RECORD,
                Form::Call(Callee::Functor(Functor::Cat | Functor::Substr), _) => SYMBOL,
                Form::Call(Callee::Convert(kind), _) => Kinds::only(*kind),
                Form::Aggregate(Aggregate { function: Fold::Count, .. }) => NUMBER,
                Form::Aggregate(Aggregate { function: Fold::Mean, .. }) => FLOAT,
                Form::Cast(_, target)
                | &Form::Branch { of: target, .. }
                | Form::User(Signature { result: target, .. }, _)
                | Form::Aggregate(Aggregate { user: Some((Signature { result: target, .. }, _)), .. }) => {
                    self.unifier.narrow(id, target, String::new);
                    continue;
                }
                _ => continue,
            };
            self.unifier.restrict(id, kinds, String::new);
        }
    }

    fn atoms(&mut self, negations: bool) {
        for literal in &self.clause.literals {
            let Literal::Atom { atom, negated, .. } = literal else { continue };
            for (node, attribute) in atom.columns().filter(|_| *negated == negations) {
                if *negated && attribute.declared.kind != Kind::Record {
                    self.unifier.restrict(node, Kinds::only(attribute.declared.kind), || column(atom, attribute));
                } else {
                    self.unifier.narrow(node, &attribute.declared, || column(atom, attribute));
                }
            }
        }
    }

    fn compound(&mut self, node: NodeId) {
        match &self.clause.nodes[node].form {
            Form::Call(callee, arguments) => self.call(node, *callee, arguments),
            Form::Cast(operand, target) => self.cast(*operand, target),
            Form::Branch { of, declared, fields, .. } => self.fields(of, declared, fields),
            Form::User(signature, arguments) => self.arguments(signature, arguments),
            &Form::Aggregate(Aggregate { user: Some((signature, initial)), target: Some(target), .. }) => {
                self.arguments(signature, &[initial, target]);
                self.arguments(signature, &[node]);
            }
            Form::Aggregate(Aggregate { function, target: Some(target), .. }) => {
                let suits = self.fold(*function, *target);
                if suits && *function != Fold::Mean {
                    let span = self.clause.nodes[node].term.span;
                    self.unifier.same_type([node, *target], span, || format!("`{function}` and its operand"));
                }
            }
            _ => {}
        }
    }

    pub fn fields(&mut self, of: &Type, declared: &[Attribute], fields: &[NodeId]) {
        for (&field, Attribute { name, declared, .. }) in fields.iter().zip(declared) {
            self.unifier.narrow(field, declared, || format!("field `{}` of `{}`", name.text, of.name));
        }
    }

    fn arguments(&mut self, signature: &Signature, arguments: &[NodeId]) {
        for (place, (&argument, parameter)) in (1..).zip(arguments.iter().zip(&signature.parameters)) {
            let value =
                if let Form::Stream(stream) = &self.clause.nodes[argument].form { stream.item } else { argument };
            self.unifier.narrow(value, parameter, || format!("argument {place} of `@{}`", signature.name.text));
        }
        let clause = self.clause;
        let orders = arguments
            .iter()
            .filter_map(|&at| if let Form::Stream(it) = &clause.nodes[at].form { Some(&it.order) } else { None });
        for (&(key, _), &(first, _)) in
            orders.clone().flat_map(|order| order.iter().zip(orders.clone().next().unwrap_or(order)))
        {
            if self.unifier.restrict(key, Kinds::PRIMITIVE, || "what is put in order".to_owned()) {
                self.unifier
                    .same_kind([first, key], clause.nodes[key].term.span, || "the keys of the streams".to_owned());
            }
        }
    }

    fn call(&mut self, node: NodeId, callee: Callee, arguments: &[NodeId]) {
        let (name, kinds) = match callee {
            Callee::Ord => return,
            Callee::Convert(kind) => {
                self.unifier
                    .restrict(arguments[0], Kinds::PRIMITIVE, || format!("the operand of `{}`", kind.conversion()));
                return;
            }
            Callee::Range => ("range", Kinds::NUMERIC),
            Callee::Functor(functor) => (functor.name(Kind::Symbol), Kinds::of_functor(functor)),
        };
        let operand = || format!("an operand of `{name}`");
        if let Callee::Functor(Functor::Strlen | Functor::Substr) = callee {
            for (&argument, kinds) in arguments.iter().zip([SYMBOL, NUMBER, NUMBER]) {
                self.unifier.restrict(argument, kinds, operand);
            }
            return;
        }
        let span = self.clause.nodes[node].term.span;
        let Some(&first) = arguments.first() else { return };
        let agree = arguments.iter().all(|&argument| {
            self.unifier.restrict(argument, kinds, operand)
                && self.unifier.same_kind([first, argument], span, || format!("the operands of `{name}`"))
        });
        if agree {
            self.unifier.same_kind([node, first], span, || format!("`{name}` and its operands"));
        }
    }

    fn cast(&mut self, operand: NodeId, target: &Type) {
        let user = || format!("a literal cast to `{}`", target.name);
        match self.clause.nodes[operand].form {
            Form::Record(_) if target.kind == Kind::Record => self.unifier.narrow(operand, target, user),
            Form::Literal => _ = self.unifier.restrict(operand, Kinds::only(target.kind), user),
            _ => {}
        }
    }

    /// Whether the operand suits the fold.
    fn fold(&mut self, function: Fold, operand: NodeId) -> bool {
        let kinds = if function == Fold::Mean { FLOAT } else { Kinds::NUMERIC };
        !self.unifier.refuse_extreme_symbol(operand, function)
            && self.unifier.restrict(operand, kinds, || format!("the operand of `{function}`"))
    }

    fn comparisons(&mut self) {
        for literal in &self.clause.literals {
            let Literal::Compare { comparison, left, right, written } = *literal else { continue };
            let name = match comparison {
                Comparison::Contains | Comparison::NotContains => "contains",
                Comparison::Matches | Comparison::NotMatches => "match",
                _ => {
                    let sides = [left.min(right), left.max(right)];
                    self.unifier.same_type(sides, written.span, || "the sides of a comparison".to_owned());
                    if matches!(comparison, Comparison::Less | Comparison::LessOrEqual) {
                        self.unifier.restrict(sides[0], Kinds::PRIMITIVE, || "what is put in order".to_owned());
                    }
                    continue;
                }
            };
            for side in [left, right] {
                self.unifier.restrict(side, SYMBOL, || format!("an argument of `{name}`"));
            }
        }
    }

    fn head(&mut self) {
        let head = &self.clause.head;
        if let Some(HeadAggregate { column, function }) = self.clause.aggregate {
            self.fold(function, head.arguments[column]);
        }
        for (node, attribute) in head.columns().filter(|(_, attribute)| attribute.declared.kind != Kind::Record) {
            let fits = self.unifier.restrict(node, Kinds::only(attribute.declared.kind), || column(head, attribute));
            if fits && !self.schema.is_legacy {
                self.unifier.require_subtype(node, &attribute.declared, || column(head, attribute));
            }
        }
    }

    /// A variable that has its value only through a cast takes the cast's type.
    fn open_casts(&mut self) {
        for node in &self.clause.nodes {
            if let Form::Cast(operand, target) = &node.form
                && self.unifier.kinds(*operand) == Kinds::ANY
            {
                self.unifier.narrow(*operand, target, String::new);
            }
        }
    }
}

pub(super) fn column(atom: &Atom, attribute: &Attribute) -> String {
    format!("column `{}` of `{}`", attribute.name.text, atom.written.relation.text)
}
