//! The declared functors, and the lattices that are made of them.

use std::sync::Arc;

use draupnir_ir::{Diagnostic, Function, FunctorId, Kind, Span, UserFunctor};
use foldhash::HashMap;

use super::headers::{CallFacts, Prototype, Ty};
use super::type_table::TypeTable;
use super::{Attribute, Type, duplicate, unknown};
use crate::ast::{self, FunctorDeclaration, Name, TermKind};
use crate::report::Reporter;

#[derive(Default)]
pub(crate) struct Functors<'t> {
    /// By [`FunctorId`].
    pub signatures: Vec<Signature<'t>>,
    pub lattices: Vec<Lattice<'t>>,
    ids: Namespace<'t>,
    lattice_ids: Namespace<'t>,
}

/// Each name with its last declaration, and with an index unless that has an error, which silences its uses.
#[derive(Default)]
struct Namespace<'t>(HashMap<&'t str, (&'t Name, Option<usize>)>);

impl<'t> Namespace<'t> {
    /// Declares a name, and adds what it stands for to the list of its kind.
    fn enter<T>(&mut self, what: &str, name: &'t Name, entry: Option<T>, list: &mut Vec<T>, report: &mut Reporter) {
        let first = self.0.insert(&name.text, (name, entry.is_some().then_some(list.len())));
        report.extend(first.map(|(first, _)| duplicate(what, name, first.span)));
        list.extend(entry);
    }
}

pub(crate) struct Signature<'t> {
    pub id: FunctorId,
    pub name: &'t Name,
    /// The types of the parameters as rules see them. A stream has the type of its items.
    pub parameters: Vec<Type>,
    pub result: Type,
    is_stateful: bool,
    /// For a `.fun`, its header, and its body once that has passed the checks.
    pub function: Option<Prototype<'t>>,
    pub body: Option<Arc<Function>>,
    pub reach: CallFacts,
}

pub(crate) struct Lattice<'t> {
    /// One column of the lattice's type.
    pub column: [Attribute; 1],
    pub join: FunctorId,
    pub meet: Option<FunctorId>,
    /// The operators `Bottom` and `Top`, each with its term as its argument.
    pub bottom: Option<&'t ast::Atom>,
    pub top: Option<&'t ast::Atom>,
}

impl<'t> Functors<'t> {
    pub(super) fn declare(tree: &'t ast::Program, types: &TypeTable, report: &mut Reporter) -> Self {
        let mut all = Functors::default();
        for written in &tree.functors {
            let signature = Signature::check(all.signatures.len(), written, types, report);
            all.ids.enter("functor", &written.name, signature, &mut all.signatures, report);
        }
        for written in &tree.functions {
            let signature = Signature::defined(all.signatures.len(), written, types, report);
            all.ids.enter("functor", &written.name, signature, &mut all.signatures, report);
        }
        for written in &tree.lattices {
            let lattice = all.lattice_of(written, types, report);
            all.lattice_ids.enter("lattice", &written.name, lattice, &mut all.lattices, report);
        }
        all
    }

    pub fn find(&self, name: &str) -> Option<&Signature<'t>> {
        Some(&self.signatures[self.ids.0.get(name)?.1?])
    }

    /// Why no rule can call a functor, if that is so.
    pub fn refusal(&self, signature: &Signature, call: Span) -> Option<Diagnostic> {
        let name = &signature.name.text;
        if signature.function.iter().flat_map(|it| it.parameters.iter().chain([&it.result])).any(Ty::is_container) {
            let error = call.error(format!("`@{name}` takes or gives a container, which no rule can hold"));
            return Some(error.with_hint("call it from another function; a stream, `T*`, passes many values"));
        }
        let mut last = signature;
        let mut steps = Vec::new();
        while let Some((callee, span)) = last.reach.towards_io {
            let callee = &self.signatures[callee];
            steps.push((span, format!("`@{}` calls `@{}`", last.name, callee.name)));
            last = callee;
        }
        let error = call.error(format!("a rule cannot call `@{name}`, because `@{}` does I/O", last.name));
        let hint =
            "a rule calls its functors in any order, and any number of times; do the I/O before or after the run";
        signature.reach.does_io.then(|| error.with_labels(steps).with_hint(hint))
    }

    /// Why a functor cannot be used to join or fold two values, if that is so.
    pub fn refusal_as_operator(&self, signature: &Signature, call: Span) -> Option<Diagnostic> {
        let is_plain = !signature.emits() && !signature.has_streams() && signature.reach.reads.is_empty();
        let message = format!("`@{}` has a stream or reads a relation, so it cannot join two values", signature.name);
        self.refusal(signature, call).or_else(|| (!is_plain).then(|| call.error(message)))
    }

    /// Checks the functors of the lattices, once the effects of all are known.
    pub fn check_operators(&self, report: &mut Reporter) {
        for lattice in &self.lattices {
            let operators = lattice.meet.into_iter().chain([lattice.join]);
            let span = lattice.column[0].name.span;
            report.extend(operators.filter_map(|id| self.refusal_as_operator(&self.signatures[id], span)));
        }
    }

    /// The functor of that name. If there is none, the report says so.
    pub fn get(&self, name: &Name, report: &mut Reporter) -> Option<&Signature<'t>> {
        if !self.ids.0.contains_key(name.text.as_str()) {
            let hint = crate::builtins::hint_for_rule(&name.text);
            let hint = hint.as_deref().unwrap_or("define it with `.fun`, or declare it with `.functor`");
            report.add(unknown("functor", name, self.signatures.iter().map(|signature| signature.name), hint));
        }
        self.find(&name.text)
    }

    pub(super) fn lattice(&self, name: &Name, report: &mut Reporter) -> Option<usize> {
        let found = self.lattice_ids.0.get(name.text.as_str());
        if found.is_none() && !report.is_full() {
            let mut known: Vec<_> = self.lattice_ids.0.values().map(|&(known, _)| known).collect();
            known.sort_by_cached_key(|known| known.span);
            report.add(unknown("lattice", name, known, "declare it with `.lattice`, or remove the `<>`"));
        }
        found?.1
    }

    pub fn declared(&self) -> Vec<UserFunctor> {
        self.signatures.iter().map(Signature::declared).collect()
    }

    fn lattice_of(&self, written: &'t ast::Lattice, types: &TypeTable, report: &mut Reporter) -> Option<Lattice<'t>> {
        let name = &written.name;
        let mut operators = HashMap::default();
        for operator in &written.operators {
            let first = operators.insert(operator.relation.text.as_str(), operator);
            report.extend(first.map(|first| duplicate("operator", &operator.relation, first.relation.span)));
        }
        for missing in ["Lub", "Glb", "Bottom"].into_iter().filter(|key| !operators.contains_key(key)) {
            let message = format!("the lattice `{name}` has no `{missing}`");
            report.add(match missing {
                "Lub" => name.span.error(message).with_hint("it joins two values: `Lub -> @f(_, _)`"),
                _ => name.span.warning(message).with_hint("an atom then matches only the value that is stored"),
            });
        }
        let declared = types.get(name, report)?;
        let [join, meet] = ["Lub", "Glb"].map(|key| self.operator(operators.get(key)?, &declared, report));
        let [bottom, top] = ["Bottom", "Top"].map(|key| operators.get(key).copied());
        let column = [Attribute { name: name.clone(), declared, lattice: None }];
        Some(Lattice { column, join: join?, meet, bottom, top })
    }

    /// The functor of `Lub` or `Glb`.
    fn operator(&self, operator: &ast::Atom, declared: &Type, report: &mut Reporter) -> Option<FunctorId> {
        if let TermKind::User(name, arguments) = &operator.arguments[0].kind {
            let signature = self.get(name, report)?;
            let fits = signature.parameters.iter().chain([&signature.result]).all(|it| declared.meet(it).is_some());
            if fits && [arguments.len(), signature.parameters.len()] == [2, 2] {
                return Some(signature.id);
            }
        }
        let wanted = format!("a functor that takes two values of `{}` and gives one", declared.name);
        let error = operator.arguments[0].span.error(format!("`{}` must be {wanted}", operator.relation));
        report.fail(error.with_hint("it is written `@f(_, _)`"))
    }
}

impl<'t> Signature<'t> {
    /// The last of `types` is that of the result.
    fn new(id: FunctorId, name: &'t Name, types: Vec<Option<Type>>) -> Option<Self> {
        let mut parameters: Vec<Type> = types.into_iter().collect::<Option<_>>()?;
        let result = parameters.pop()?;
        let reach = CallFacts::default();
        Some(Signature { id, name, parameters, result, is_stateful: false, function: None, body: None, reach })
    }

    fn check(id: FunctorId, written: &'t FunctorDeclaration, types: &TypeTable, report: &mut Reporter) -> Option<Self> {
        let check = |name: &Name| {
            let declared = types.get(name, report)?;
            let message =
                || format!("`{name}` is a record or algebraic, which only a `stateful` functor can take or give");
            report.extend((declared.kind == Kind::Record && !written.is_stateful).then(|| name.span.error(message())));
            Some(declared)
        };
        let all = written.parameters.iter().chain([&written.result]).map(check).collect();
        Some(Signature { is_stateful: written.is_stateful, ..Self::new(id, &written.name, all)? })
    }

    fn defined(id: FunctorId, written: &'t ast::Function, types: &TypeTable, report: &mut Reporter) -> Option<Self> {
        let header = Prototype::check(written, types, report)?;
        // Rules see a `bool` as a number, and they cannot see a container.
        let in_rules = |ty: &Ty| ty.declared().cloned().or_else(|| types.primitive(Kind::Number));
        let all = header.parameters.iter().chain([&header.result]).map(in_rules).collect();
        Some(Signature { function: Some(header), ..Self::new(id, &written.name, all)? })
    }

    pub fn declared(&self) -> UserFunctor {
        UserFunctor {
            name: self.name.text.clone(),
            parameters: self.parameters.iter().map(|parameter| parameter.stored).collect(),
            result: self.result.stored,
            parameter_shapes: self.parameters.iter().map(|parameter| parameter.shape).collect(),
            result_shape: self.result.shape,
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
