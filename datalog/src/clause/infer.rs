//! The typing rules: gives each term and variable of a clause one kind.
//!
//! The outcome does not depend on the order of the steps. The blame does, so the surest knowledge comes first: columns
//! of positive atoms, then terms from the inside out, comparisons, negations, and last the head.

use super::kinds::{Kinds, constant};
use super::resolved::{Aggregate, Atom, Form, Literal, NodeId, Resolved};
use super::unify::Unifier;
use crate::Diagnostic;
use crate::ast::{Callee, Fold, Functor, Kind};
use crate::diagnostic::Report;
use crate::program::{Comparison, HeadAggregate};
use crate::schema::{Attribute, Type};

const NUMBER: Kinds = Kinds::only(Kind::Number);
const FLOAT: Kinds = Kinds::only(Kind::Float);
const SYMBOL: Kinds = Kinds::only(Kind::Symbol);

/// The kinds in a [`Resolved`], by index.
pub(super) struct Typing {
    pub nodes: Vec<Kind>,
    pub variables: Vec<Kind>,
}

/// The kinds are sound only if nothing was added to the report.
pub(super) fn infer(clause: &Resolved, report: &mut Report) -> Typing {
    let failures = report.failures();
    let mut inference = Inference { clause, unifier: Unifier::new(clause, report) };
    inference.leaves();
    inference.atoms(false);
    (0..clause.nodes.len()).for_each(|node| inference.compound(node));
    inference.comparisons();
    inference.atoms(true);
    inference.head();
    inference.open_casts();

    let mut unifier = inference.unifier;
    let typing = Typing {
        nodes: (0..clause.nodes.len()).map(|node| unifier.kinds(node).preferred()).collect(),
        variables: (0..clause.variables.len()).map(|variable| unifier.kind_of_variable(variable)).collect(),
    };
    if report.failures() == failures {
        (0..clause.nodes.len()).filter_map(|node| misfit(clause, &typing, node)).for_each(|error| report.add(error));
    }
    typing
}

struct Inference<'a, 'r> {
    clause: &'a Resolved<'a>,
    unifier: Unifier<'a, 'r>,
}

impl Inference<'_, '_> {
    /// What terms are by themselves. Nothing is known yet, so nothing can conflict.
    fn leaves(&mut self) {
        for (id, node) in self.clause.nodes.iter().enumerate() {
            let kinds = match &node.form {
                Form::Literal => Kinds::of_literal(&node.term.kind),
                Form::One | Form::Call(Callee::Ord | Callee::Functor(Functor::Strlen), _) => NUMBER,
                Form::Call(Callee::Functor(Functor::Cat | Functor::Substr), _) => SYMBOL,
                Form::Call(Callee::Convert(kind), _) => Kinds::only(*kind),
                Form::Aggregate(Aggregate { function: Fold::Count, .. }) => NUMBER,
                Form::Aggregate(Aggregate { function: Fold::Mean, .. }) => FLOAT,
                Form::Cast(_, target) => {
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
                if *negated {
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

    fn call(&mut self, node: NodeId, callee: Callee, arguments: &[NodeId]) {
        let (name, kinds) = match callee {
            Callee::Convert(_) | Callee::Ord => return,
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
        if matches!(self.clause.nodes[operand].form, Form::Literal) {
            self.unifier.restrict(operand, Kinds::only(target.kind), || format!("a literal cast to `{}`", target.name));
        }
    }

    /// Whether the operand suits the fold.
    fn fold(&mut self, function: Fold, operand: NodeId) -> bool {
        let kinds = if function == Fold::Mean { FLOAT } else { Kinds::NUMERIC };
        self.unifier.restrict(operand, kinds, || format!("the operand of `{function}`"))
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
        for (node, attribute) in head.columns() {
            if self.unifier.restrict(node, Kinds::only(attribute.declared.kind), || column(head, attribute)) {
                self.unifier.require_subtype(node, &attribute.declared, || column(head, attribute));
            }
        }
    }

    /// A variable that has its value only through a cast takes the cast's kind.
    fn open_casts(&mut self) {
        for node in &self.clause.nodes {
            if let Form::Cast(operand, target) = &node.form
                && self.unifier.kinds(*operand) == Kinds::ANY
            {
                self.unifier.restrict(*operand, Kinds::only(target.kind), String::new);
            }
        }
    }
}

fn column(atom: &Atom, attribute: &Attribute) -> String {
    format!("column `{}` of `{}`", attribute.name.text, atom.written.relation.text)
}

/// The fault in a term that shows only once its kind is chosen.
fn misfit(clause: &Resolved, typing: &Typing, node: NodeId) -> Option<Diagnostic> {
    let (term, kind) = (clause.nodes[node].term, typing.nodes[node]);
    match &clause.nodes[node].form {
        Form::Literal if constant(&term.kind, kind).is_none() => {
            let (least, greatest) = match kind {
                Kind::Unsigned => (0, i128::from(u64::MAX)),
                _ => (i128::from(i64::MIN), i128::from(i64::MAX)),
            };
            let error = Diagnostic::error(term.span, format!("this literal does not fit in `{kind}`"));
            Some(error.with_hint(format!("`{kind}` runs from {least} to {greatest}")))
        }
        Form::Call(Callee::Ord, arguments) if typing.nodes[arguments[0]] == Kind::Symbol => {
            Some(Diagnostic::unsupported(term.span, "`ord` of a symbol").with_hint("`<` orders symbols by their bytes"))
        }
        Form::Cast(operand, _) if (typing.nodes[*operand] == Kind::Symbol) != (kind == Kind::Symbol) => {
            let error = Diagnostic::unsupported(term.span, "`as` between a symbol and a numeric type");
            Some(error.with_hint(format!("`{}` converts the value", kind.conversion())))
        }
        _ => None,
    }
}
