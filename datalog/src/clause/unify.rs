//! What is known of the type of each term, and the errors when two things that are known conflict.
//!
//! Arithmetic ties only the kinds of its terms, while a comparison ties their types too, so there are two partitions.
//! A conflict is reported and then ignored, so what was known first stands.

use draupnir_ir::{Diagnostic, Span};

use super::classes::Classes;
use super::kinds::Kinds;
use super::resolved::{NodeId, Resolved};
use crate::ast::{Fold, Kind};
use crate::report::Reporter;
use crate::schema::Type;

/// Words what requires something of a term. It is called only for an error.
type Wording<'w> = &'w dyn Fn() -> String;

/// Something known, and the term that showed it.
#[derive(Clone)]
struct Evidence<T> {
    what: T,
    because: Span,
}

/// None for a term that fits every type of its kind.
type KnownType = Option<Evidence<Type>>;

/// The members of both partitions are the variables and then the nodes.
pub(super) struct Unifier<'a, 'r> {
    clause: &'a Resolved<'a>,
    kinds: Classes<Evidence<Kinds>>,
    types: Classes<KnownType>,
    pub report: &'r mut Reporter,
}

impl<'a, 'r> Unifier<'a, 'r> {
    pub fn new(clause: &'a Resolved<'a>, report: &'r mut Reporter) -> Self {
        let members = clause.variables.len() + clause.nodes.len();
        let kinds = Classes::new(members, Evidence { what: Kinds::ANY, because: Span::default() });
        Unifier { clause, kinds, types: Classes::new(members, None), report }
    }

    /// The member of the partitions that stands for a term.
    pub fn member(&self, node: NodeId) -> usize {
        self.clause.variable(node).unwrap_or(self.clause.variables.len() + node)
    }

    pub fn kinds(&mut self, node: NodeId) -> Kinds {
        self.kinds.value(self.member(node)).what
    }

    /// The kind in which the values of a member are stored.
    pub fn stored(&mut self, member: usize) -> Kind {
        self.types.value(member).as_ref().map_or(self.kinds.value(member).what.preferred(), |known| known.what.stored)
    }

    /// The type of a term, unless it fits every type of its kind.
    pub fn type_of(&mut self, node: NodeId) -> Option<Type> {
        self.types.value(self.member(node)).as_ref().map(|known| known.what.clone())
    }

    /// What stands for all terms that must have the type of this one.
    pub fn class(&mut self, node: NodeId) -> usize {
        self.types.root(self.member(node))
    }

    /// Requires one of `kinds`, and says whether that is possible. `user` names what requires it.
    pub fn restrict(&mut self, node: NodeId, kinds: Kinds, user: Wording) -> bool {
        let known = self.kinds.value(self.member(node));
        let Evidence { what: found, because } = *known;
        let Some(what) = found.meet(kinds) else {
            let error = self.conflict(node, format!("{} must be {kinds}", user()), found.to_string(), "", because);
            self.report.add(with_conversion_hint(error, kinds, found));
            return false;
        };
        if what != found {
            *known = Evidence { what, because: self.clause.span(node) };
        }
        true
    }

    /// Refuses a symbol as the operand of the aggregate `min` or `max`, and says whether it is one.
    pub fn refuse_extreme_symbol(&mut self, node: NodeId, function: Fold) -> bool {
        let known = self.kinds.value(self.member(node)).clone();
        if !function.is_extreme() || known.what != Kinds::only(Kind::Symbol) {
            return false;
        }
        let wanted = format!("the operand of `{function}` must be numeric");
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
        self.report.add(self.conflict(node, wanted, known.what.to_string(), "", known.because).with_hint(hint));
        true
    }

    /// Narrows a term to the values that it shares with a type.
    pub fn narrow(&mut self, node: NodeId, to: &Type, user: Wording) {
        if !self.restrict(node, Kinds::only(to.kind), user) {
            return;
        }
        let new = Evidence { what: to.clone(), because: self.clause.span(node) };
        let known = self.types.value(self.member(node));
        match meet(known.clone(), Some(new)) {
            Ok(shared) => *known = shared,
            Err(both) => {
                let wanted = format!("{} is `{}`", user(), to.name);
                self.refuse_type(node, wanted, to, &both[0], ", and the two share no value");
            }
        }
    }

    /// Requires that every value of a term, whose kind fits, is in a type.
    pub fn require_subtype(&mut self, node: NodeId, of: &Type, user: Wording) {
        if let Some(known) = self.types.value(self.member(node)).clone().filter(|it| !it.what.is_subtype_of(of)) {
            self.refuse_type(node, format!("{} must be `{}` or a subtype", user(), of.name), of, &known, "");
        }
    }

    fn refuse_type(&mut self, node: NodeId, wanted: String, of: &Type, known: &Evidence<Type>, ending: &str) {
        let error = self.conflict(node, wanted, format!("`{}`", known.what.name), ending, known.because);
        self.report.add(error.with_hint(format!("`as(..., {})` changes a type without a check", of.name)));
    }

    /// Requires one kind of two terms, and says whether that is possible. `what` names the two.
    pub fn same_kind(&mut self, terms: [NodeId; 2], span: Span, what: Wording) -> bool {
        let members = terms.map(|node| self.member(node));
        let [first, second] = members.map(|member| self.kinds.value(member).clone());
        let Some(shared) = first.what.meet(second.what) else {
            let error = self.mismatch(terms, span, what(), [first.what, second.what].map(|kinds| kinds.to_string()));
            self.report.add(with_conversion_hint(error, first.what, second.what));
            return false;
        };
        let because = if shared == first.what { first.because } else { second.because };
        self.kinds.merge(members[0], members[1], Evidence { what: shared, because });
        true
    }

    /// Narrows two terms to a common type.
    pub fn same_type(&mut self, terms: [NodeId; 2], span: Span, what: Wording) {
        if !self.same_kind(terms, span, what) {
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
        span.error(message).with_labels(terms.map(|node| self.clause.span(node)).into_iter().zip([first, second]))
    }

    /// The error for a term that is not as `wanted`, but is what was `found` at the place `because`.
    fn conflict(&self, node: NodeId, wanted: String, found: String, ending: &str, because: Span) -> Diagnostic {
        let term = self.clause.nodes[node].term;
        let subject = term.variable().map_or("this term".into(), |name| format!("`{name}`"));
        let label = (because != term.span).then(|| (because, format!("this is {found}")));
        term.span.error(format!("{wanted}, but {subject} is {found}{ending}")).with_labels(label)
    }
}

/// The values that two terms share, or else both types.
fn meet(first: KnownType, second: KnownType) -> Result<KnownType, Box<[Evidence<Type>; 2]>> {
    let (Some(one), Some(other)) = (&first, &second) else { return Ok(first.or(second)) };
    let what = one.what.meet(&other.what).ok_or_else(|| Box::new([one.clone(), other.clone()]))?;
    Ok(Some(Evidence { because: if what.name == one.what.name { one.because } else { other.because }, what }))
}

fn with_conversion_hint(error: Diagnostic, wanted: Kinds, found: Kinds) -> Diagnostic {
    if [wanted, found].contains(&Kinds::only(Kind::Record)) {
        return error;
    }
    error.with_hint(format!("no value is converted unless you ask, as with `{}(...)`", wanted.preferred().conversion()))
}
