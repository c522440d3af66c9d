//! The declared functors, and the lattices that are made of them.

use std::collections::HashMap;
use std::sync::Arc;

use draupnir_ir::{Diagnostic, Function, FunctorId, Kind, Span, UserFunctor};

use super::headers::{Header, Reach};
use super::type_table::TypeTable;
use super::{Attribute, Type, duplicate, unknown};
use crate::ast::{self, FunctorDeclaration, Name, TermKind};
use crate::report::Report;

#[derive(Default)]
pub(crate) struct Functors<'t> {
    /// By [`FunctorId`].
    pub signatures: Vec<Signature<'t>>,
    pub lattices: Vec<Lattice<'t>>,
    /// None where a declaration has an error, which silences its uses.
    ids: HashMap<&'t str, (&'t Name, Option<FunctorId>)>,
    lattice_ids: HashMap<&'t str, (&'t Name, Option<usize>)>,
}

pub(crate) struct Signature<'t> {
    pub id: FunctorId,
    pub name: &'t Name,
    /// As rules see them. For a stream, the type of its items.
    pub parameters: Vec<Type>,
    pub result: Type,
    is_stateful: bool,
    /// For a `.fun`, its header, and its body once that has passed the checks.
    pub function: Option<Header<'t>>,
    pub body: Option<Arc<Function>>,
    pub reach: Reach,
}

pub(crate) struct Lattice<'t> {
    /// One column of its type.
    pub column: [Attribute; 1],
    pub join: FunctorId,
    pub meet: Option<FunctorId>,
    /// Each with its term as its argument.
    pub bottom: Option<&'t ast::Atom>,
    pub top: Option<&'t ast::Atom>,
    span: Span,
}

impl<'t> Functors<'t> {
    pub(super) fn declare(tree: &'t ast::Program, types: &TypeTable, report: &mut Report) -> Self {
        let mut functors = Functors::default();
        for written in &tree.functors {
            functors.enter(&written.name, Signature::check(functors.signatures.len(), written, types, report), report);
        }
        for written in &tree.functions {
            let signature = Signature::of_function(functors.signatures.len(), written, types, report);
            functors.enter(&written.name, signature, report);
        }
        for written in &tree.lattices {
            let lattice = functors.check_lattice(written, types, report);
            let entry = (&written.name, lattice.is_some().then_some(functors.lattices.len()));
            if let Some((first, _)) = functors.lattice_ids.insert(&written.name.text, entry) {
                report.add(duplicate("lattice", &written.name, first));
            }
            functors.lattices.extend(lattice);
        }
        functors
    }

    fn enter(&mut self, name: &'t Name, signature: Option<Signature<'t>>, report: &mut Report) {
        if let Some((first, _)) = self.ids.insert(&name.text, (name, signature.as_ref().map(|it| it.id))) {
            report.add(duplicate("functor", name, first));
        }
        self.signatures.extend(signature);
    }

    pub fn find(&self, name: &str) -> Option<&Signature<'t>> {
        Some(&self.signatures[self.ids.get(name)?.1?])
    }

    /// Why no rule can call a functor, if that is so.
    pub fn refusal(&self, signature: &Signature, call: Span) -> Option<Diagnostic> {
        let name = &signature.name.text;
        if signature.function.as_ref().is_some_and(Header::has_containers) {
            let error =
                Diagnostic::error(call, format!("`@{name}` takes or gives a container, which no rule can hold"));
            return Some(error.with_hint("call it from another function; a stream, `T*`, passes many values"));
        }
        let (mut last, mut steps) = (signature, Vec::new());
        while let Some((callee, span)) = last.reach.towards_io {
            let callee = &self.signatures[callee];
            steps.push((span, format!("`@{}` calls `@{}`", last.name.text, callee.name.text)));
            last = callee;
        }
        let error =
            Diagnostic::error(call, format!("a rule cannot call `@{name}`, because `@{}` does I/O", last.name.text));
        let error = steps.into_iter().fold(error, |error, (span, text)| error.with_label(span, text));
        let hint =
            "a rule calls its functors in any order, and any number of times; do the I/O before or after the run";
        signature.reach.does_io.then(|| error.with_hint(hint))
    }

    /// Why a functor cannot be used to join or fold two values, if that is so.
    pub fn refusal_as_operator(&self, signature: &Signature, call: Span) -> Option<Diagnostic> {
        let is_plain = !signature.emits() && !signature.has_streams() && signature.reach.reads.is_empty();
        let message =
            || format!("`@{}` has a stream or reads a relation, so it cannot join two values", signature.name.text);
        self.refusal(signature, call).or_else(|| (!is_plain).then(|| Diagnostic::error(call, message())))
    }

    /// Checks the functors of the lattices, once the effects of all are known.
    pub fn check_operators(&self, report: &mut Report) {
        for lattice in &self.lattices {
            let operators = lattice.meet.into_iter().chain([lattice.join]);
            operators
                .filter_map(|id| self.refusal_as_operator(&self.signatures[id], lattice.span))
                .for_each(|it| report.add(it));
        }
    }

    /// The functor of that name. If there is none, the report says so.
    pub fn get(&self, name: &Name, report: &mut Report) -> Option<&Signature<'t>> {
        let Some(&(_, id)) = self.ids.get(name.text.as_str()) else {
            let known = self.signatures.iter().map(|signature| signature.name);
            let hint = crate::builtins::hint_for_rule(&name.text);
            let hint = hint.as_deref().unwrap_or("define it with `.fun`, or declare it with `.functor`");
            report.add(unknown("functor", name, known, hint));
            return None;
        };
        Some(&self.signatures[id?])
    }

    pub(super) fn lattice(&self, name: &Name, report: &mut Report) -> Option<usize> {
        let Some(&(_, id)) = self.lattice_ids.get(name.text.as_str()) else {
            if report.is_full() {
                return None;
            }
            let mut known: Vec<_> = self.lattice_ids.values().map(|&(known, _)| known).collect();
            known.sort_unstable_by_key(|known| known.span);
            report.add(unknown("lattice", name, known, "declare it with `.lattice`, or remove the `<>`"));
            return None;
        };
        id
    }

    pub fn declared(&self) -> Vec<UserFunctor> {
        self.signatures.iter().map(Signature::declared).collect()
    }

    fn check_lattice(&self, written: &'t ast::Lattice, types: &TypeTable, report: &mut Report) -> Option<Lattice<'t>> {
        let (name, mut operators) = (&written.name, HashMap::new());
        for operator in &written.operators {
            if let Some(first) = operators.insert(operator.relation.text.as_str(), operator) {
                report.add(duplicate("operator", &operator.relation, &first.relation));
            }
        }
        for missing in ["Lub", "Glb", "Bottom"].into_iter().filter(|key| !operators.contains_key(key)) {
            let message = format!("the lattice `{}` has no `{missing}`", name.text);
            report.add(match missing {
                "Lub" => Diagnostic::error(name.span, message).with_hint("it joins two values: `Lub -> @f(_, _)`"),
                _ => Diagnostic::warning(name.span, message)
                    .with_hint("an atom then matches only the value that is stored"),
            });
        }
        let declared = types.get(name, report)?;
        let [join, meet] = ["Lub", "Glb"].map(|key| self.operator(operators.get(key)?, &declared, report));
        let [bottom, top] = ["Bottom", "Top"].map(|key| operators.get(key).copied());
        Some(Lattice {
            column: [Attribute { name: name.clone(), declared, lattice: None }],
            join: join?,
            meet,
            bottom,
            top,
            span: name.span,
        })
    }

    /// The functor of `Lub` or `Glb`.
    fn operator(&self, operator: &ast::Atom, declared: &Type, report: &mut Report) -> Option<FunctorId> {
        if let TermKind::User(name, arguments) = &operator.arguments[0].kind {
            let signature = self.get(name, report)?;
            let fits = |other: &Type| declared.meet(other).is_some();
            if [arguments.len(), signature.parameters.len()] == [2, 2]
                && signature.parameters.iter().all(fits)
                && fits(&signature.result)
            {
                return Some(signature.id);
            }
        }
        let message = format!(
            "`{}` must be a functor that takes two values of `{}` and gives one",
            operator.relation.text, declared.name
        );
        report.add(Diagnostic::error(operator.arguments[0].span, message).with_hint("it is written `@f(_, _)`"));
        None
    }
}

impl<'t> Signature<'t> {
    fn check(id: FunctorId, written: &'t FunctorDeclaration, types: &TypeTable, report: &mut Report) -> Option<Self> {
        let check = |name: &Name| {
            let declared = types.get(name, report)?;
            if declared.kind == Kind::Record && !written.is_stateful {
                let message = format!(
                    "`{}` is a record or algebraic, which only a `stateful` functor can take or give",
                    name.text
                );
                report.add(Diagnostic::error(name.span, message));
            }
            Some(declared)
        };
        let all: Vec<Option<Type>> = written.parameters.iter().chain([&written.result]).map(check).collect();
        let mut parameters: Vec<Type> = all.into_iter().collect::<Option<_>>()?;
        let (name, is_stateful, (function, body, reach)) = (&written.name, written.is_stateful, Default::default());
        Some(Signature { id, name, result: parameters.pop()?, parameters, is_stateful, function, body, reach })
    }

    fn of_function(id: FunctorId, written: &'t ast::Function, types: &TypeTable, report: &mut Report) -> Option<Self> {
        let (header, (is_stateful, body, reach)) = (Header::check(written, types, report)?, Default::default());
        let parameters = header.parameters.iter().map(|it| it.in_rules(types)).collect::<Option<_>>()?;
        let (name, result) = (&written.name, header.result.in_rules(types)?);
        Some(Signature { id, name, parameters, result, is_stateful, function: Some(header), body, reach })
    }

    pub fn declared(&self) -> UserFunctor {
        UserFunctor {
            name: self.name.text.clone(),
            parameters: self.parameters.iter().map(|parameter| parameter.stored).collect(),
            result: self.result.stored,
            is_stateful: self.is_stateful,
            function: self.body.clone(),
            span: self.name.span,
        }
    }

    /// Whether its result is a stream.
    pub fn emits(&self) -> bool {
        self.function.as_ref().is_some_and(|header| header.written.result.is_stream)
    }

    pub fn is_stream(&self, parameter: usize) -> bool {
        self.function.as_ref().is_some_and(|header| header.written.parameters[parameter].1.is_stream)
    }

    pub fn has_streams(&self) -> bool {
        (0..self.parameters.len()).any(|parameter| self.is_stream(parameter))
    }
}
