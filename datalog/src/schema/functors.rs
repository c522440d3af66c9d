//! The declared functors, and the lattices that are made of them.

use std::collections::HashMap;

use super::type_table::TypeTable;
use super::{Attribute, Type, duplicate, unknown};
use crate::Diagnostic;
use crate::ast::{self, FunctorDeclaration, Name, TermKind};
use crate::diagnostic::Report;
use crate::program::{FunctorId, Kind, UserFunctor};

#[derive(Default)]
pub(crate) struct Functors<'t> {
    /// By [`FunctorId`].
    signatures: Vec<Signature<'t>>,
    pub lattices: Vec<Lattice<'t>>,
    /// None where a declaration has an error, which silences its uses.
    ids: HashMap<&'t str, (&'t Name, Option<FunctorId>)>,
    lattice_ids: HashMap<&'t str, (&'t Name, Option<usize>)>,
}

pub(crate) struct Signature<'t> {
    pub id: FunctorId,
    pub written: &'t FunctorDeclaration,
    pub parameters: Vec<Type>,
    pub result: Type,
}

pub(crate) struct Lattice<'t> {
    /// One column of its type.
    pub column: [Attribute; 1],
    pub join: FunctorId,
    pub meet: Option<FunctorId>,
    /// Each with its term as its argument.
    pub bottom: Option<&'t ast::Atom>,
    pub top: Option<&'t ast::Atom>,
}

impl<'t> Functors<'t> {
    pub(super) fn declare(tree: &'t ast::Program, types: &TypeTable, report: &mut Report) -> Self {
        let mut functors = Functors::default();
        for written in &tree.functors {
            let id = functors.signatures.len();
            let signature = Signature::check(id, written, types, report);
            if let Some((first, _)) =
                functors.ids.insert(&written.name.text, (&written.name, signature.is_some().then_some(id)))
            {
                report.add(duplicate("functor", &written.name, first));
            }
            functors.signatures.extend(signature);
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

    /// The functor of that name. If there is none, the report says so.
    pub fn get(&self, name: &Name, report: &mut Report) -> Option<&Signature<'t>> {
        let Some(&(_, id)) = self.ids.get(name.text.as_str()) else {
            let known = self.signatures.iter().map(|signature| &signature.written.name);
            report.add(unknown("functor", name, known, "declare it with `.functor`"));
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
        let declared = |signature: &Signature| UserFunctor {
            name: signature.written.name.text.clone(),
            parameters: signature.parameters.iter().map(|parameter| parameter.stored).collect(),
            result: signature.result.stored,
            is_stateful: signature.written.is_stateful,
            span: signature.written.name.span,
        };
        self.signatures.iter().map(declared).collect()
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
        Some(Signature { id, written, result: parameters.pop()?, parameters })
    }
}
