//! What is known of the type of each term, and the errors when two things that are known conflict.
//!
//! Arithmetic ties only the kinds of its terms, while a comparison ties their types too, so there are two partitions.
//! A conflict is reported and then ignored, so what was known first stands.

use draupnir_ir::{Diagnostic, Span};

use super::classes::Classes;
use super::kinds::Kinds;
use super::resolved::{Form, NodeId, Resolved};
use crate::ast::{Fold, Kind, TermKind};
use crate::report::Report;
use crate::schema::Type;

/// Something known, and the term that showed it.
#[derive(Clone)]
struct Known<T> {
    what: T,
    because: Span,
}

/// The members of both partitions are the variables and then the nodes.
pub(super) struct Unifier<'a, 'r> {
    clause: &'a Resolved<'a>,
    kinds: Classes<Known<Kinds>>,
    /// None for a term that fits every type of its kind.
    types: Classes<Option<Known<Type>>>,
    pub report: &'r mut Report,
}

impl<'a, 'r> Unifier<'a, 'r> {
    pub fn new(clause: &'a Resolved<'a>, report: &'r mut Report) -> Self {
        let members = clause.variables.len() + clause.nodes.len();
        let kinds = Classes::new(members, Known { what: Kinds::ANY, because: Span::default() });
        Unifier { clause, kinds, types: Classes::new(members, None), report }
    }

    fn member(&self, node: NodeId) -> usize {
        match self.clause.nodes[node].form {
            Form::Variable(variable) => variable,
            _ => self.clause.variables.len() + node,
        }
    }

    fn span(&self, node: NodeId) -> Span {
        self.clause.nodes[node].term.span
    }

    pub fn kinds(&mut self, node: NodeId) -> Kinds {
        self.kinds.value(self.member(node)).what
    }

    pub fn kind_of_variable(&mut self, variable: usize) -> Kind {
        self.kinds.value(variable).what.preferred()
    }

    /// The type of a term, unless it fits every type of its kind.
    pub fn type_of(&mut self, node: NodeId) -> Option<Type> {
        self.type_of_variable(self.member(node))
    }

    pub fn type_of_variable(&mut self, variable: usize) -> Option<Type> {
        self.types.value(variable).as_ref().map(|known| known.what.clone())
    }

    /// What stands for all terms that must have the type of this one.
    pub fn class(&mut self, node: NodeId) -> usize {
        self.types.root(self.member(node))
    }

    /// Requires one of `kinds`, and says whether that is possible. `user` names what requires it.
    pub fn restrict(&mut self, node: NodeId, kinds: Kinds, user: impl FnOnce() -> String) -> bool {
        let because = self.span(node);
        let known = self.kinds.value(self.member(node));
        match known.what.meet(kinds) {
            Some(what) if what == known.what => {}
            Some(what) => *known = Known { what, because },
            None => {
                let known = known.clone();
                let message = format!("{} must be {kinds}, but {} is {}", user(), self.subject(node), known.what);
                let error = explain(Diagnostic::error(because, message), known.because, &known.what);
                self.report.add(with_conversion_hint(error, kinds, known.what));
                return false;
            }
        }
        true
    }

    /// Refuses a symbol as the operand of the aggregate `min` or `max`, and says whether it is one.
    pub fn refuse_extreme_symbol(&mut self, node: NodeId, function: Fold) -> bool {
        let known = self.kinds.value(self.member(node)).clone();
        if !function.is_extreme() || known.what != Kinds::only(Kind::Symbol) {
            return false;
        }
        let message = format!("the operand of `{function}` must be numeric, but {} is `symbol`", self.subject(node));
        let test = if function == Fold::Min { '<' } else { '>' };
        let hint = format!(
            "symbols, and so dates such as \"2024-01-31\", compare by their bytes in a function:\n    \
             .fun best(all: symbol*): symbol* {{\n      \
             var best = \"\"; var seen = false;\n      \
             for s in all {{ if !seen || s {test} best {{ best = s; seen = true; }} }}\n      \
             if seen {{ emit best; }}\n    \
             }}\n\
             call it as `b = @best(s) : {{ p(key, s) }}`; only for symbols that are numbers, write `to_number(s)`"
        );
        let error = explain(Diagnostic::error(self.span(node), message), known.because, &known.what);
        self.report.add(error.with_hint(hint));
        true
    }

    /// Narrows a term to the values that it shares with a type.
    pub fn narrow(&mut self, node: NodeId, to: &Type, user: impl Fn() -> String) {
        if !self.restrict(node, Kinds::only(to.kind), &user) {
            return;
        }
        let new = Known { what: to.clone(), because: self.span(node) };
        let member = self.member(node);
        match meet(self.types.value(member).clone(), Some(new)) {
            Ok(shared) => *self.types.value(member) = shared,
            Err(both) => {
                let [known, new] = *both;
                let (subject, name) = (self.subject(node), &known.what.name);
                let message =
                    format!("{} is `{}`, but {subject} is `{name}`, and the two share no value", user(), to.name);
                let error = explain(Diagnostic::error(new.because, message), known.because, &format!("`{name}`"));
                self.report.add(error.with_hint(format!("`as(..., {})` changes a type without a check", to.name)));
            }
        }
    }

    /// Requires that every value of a term, whose kind fits, is in a type.
    pub fn require_subtype(&mut self, node: NodeId, of: &Type, user: impl FnOnce() -> String) {
        if let Some(known) = self.types.value(self.member(node)).clone()
            && !known.what.is_subtype_of(of)
        {
            let (subject, name) = (self.subject(node), &known.what.name);
            let message = format!("{} must be `{}` or a subtype, but {subject} is `{name}`", user(), of.name);
            let error = explain(Diagnostic::error(self.span(node), message), known.because, &format!("`{name}`"));
            self.report.add(error.with_hint(format!("`as(..., {})` changes a type without a check", of.name)));
        }
    }

    /// Requires one kind of two terms, and says whether that is possible. `what` names the two.
    pub fn same_kind(&mut self, terms: [NodeId; 2], span: Span, what: impl FnOnce() -> String) -> bool {
        let members = terms.map(|node| self.member(node));
        let [first, second] = members.map(|member| self.kinds.value(member).clone());
        let Some(shared) = first.what.meet(second.what) else {
            let error = self.mismatch(terms, span, what(), [first.what, second.what].map(|kinds| kinds.to_string()));
            self.report.add(with_conversion_hint(error, first.what, second.what));
            return false;
        };
        let because = if shared == first.what { first.because } else { second.because };
        self.kinds.merge(members[0], members[1], Known { what: shared, because });
        true
    }

    /// Narrows two terms to a common type.
    pub fn same_type(&mut self, terms: [NodeId; 2], span: Span, what: impl Fn() -> String) {
        if !self.same_kind(terms, span, &what) {
            return;
        }
        let members = terms.map(|node| self.member(node));
        let [first, second] = members.map(|member| self.types.value(member).clone());
        match meet(first, second) {
            Ok(shared) => self.types.merge(members[0], members[1], shared),
            Err(both) => {
                let error = self.mismatch(terms, span, what(), both.map(|known| format!("`{}`", known.what.name)));
                self.report.add(error.with_hint("the two share no value; `as` changes a type without a check"));
            }
        }
    }

    fn mismatch(&self, terms: [NodeId; 2], span: Span, what: String, [first, second]: [String; 2]) -> Diagnostic {
        let message = format!("{what} must have one type, but one is {first} and another is {second}");
        Diagnostic::error(span, message).with_label(self.span(terms[0]), first).with_label(self.span(terms[1]), second)
    }

    fn subject(&self, node: NodeId) -> String {
        match &self.clause.nodes[node].term.kind {
            TermKind::Variable(name) => format!("`{name}`"),
            _ => "this term".to_owned(),
        }
    }
}

/// The values that two terms share, or else both types.
fn meet(first: Option<Known<Type>>, second: Option<Known<Type>>) -> Result<Option<Known<Type>>, Box<[Known<Type>; 2]>> {
    match (first, second) {
        (Some(first), Some(second)) => match first.what.meet(&second.what) {
            Some(what) => {
                let because = if what.name == first.what.name { first.because } else { second.because };
                Ok(Some(Known { what, because }))
            }
            None => Err(Box::new([first, second])),
        },
        (first, second) => Ok(first.or(second)),
    }
}

fn explain(error: Diagnostic, because: Span, what: &impl std::fmt::Display) -> Diagnostic {
    if because == error.span { error } else { error.with_label(because, format!("this is {what}")) }
}

fn with_conversion_hint(error: Diagnostic, wanted: Kinds, found: Kinds) -> Diagnostic {
    if [wanted, found].contains(&Kinds::only(Kind::Record)) {
        return error;
    }
    error.with_hint(format!("no value is converted unless you ask, as with `{}(...)`", wanted.preferred().conversion()))
}
