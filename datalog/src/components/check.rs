//! What is checked of components whether or not they have instances.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use draupnir_ir::{Diagnostic, closest};

use super::scope::{Catalogue, Scope};
use crate::ast::{Component, Declaration, Instance, Name, Program};
use crate::expansion::Expansion;
use crate::report::Report;

/// At the top level, components and instances share their names with nothing.
pub(super) fn names(tree: &Program, components: &[Component], instances: &[Instance], report: &mut Report) {
    let relations = tree.declarations.iter().flat_map(|declaration| &declaration.names);
    let others = relations.chain(tree.types.iter().map(|declaration| &declaration.name));
    let mut taken: HashMap<&str, &Name> = others.map(|name| (name.text.as_str(), name)).collect();
    for name in components.iter().map(|it| &it.signature.name).chain(instances.iter().map(|it| &it.name)) {
        if let Some(other) = taken.insert(&name.text, name) {
            let error = Diagnostic::error(name.span, format!("the name `{}` is declared twice", name.text));
            let hint = "types, relations, components and instances all need different names";
            report.add(error.with_label(other.span, "also declared here").with_hint(hint));
        }
    }
}

/// The bases, instances and overrides of each component, as far as they do not depend on its arguments.
pub(super) fn definitions<'t>(
    catalogue: &Catalogue<'t>,
    components: &'t [Component],
    instances: &'t [Instance],
    report: &mut Report,
) {
    let mut effort = Expansion::new(None, Default::default());
    let mut waiting: Vec<(Option<Rc<Scope>>, _, _)> = vec![(None, components, instances)];
    while let Some((site, components, instances)) = waiting.pop().filter(|_| !report.is_full()) {
        instances
            .iter()
            .filter_map(|it| catalogue.component(&it.of, site.as_ref()).err())
            .for_each(|it| report.add(it));
        let mut firsts = HashMap::new();
        for component in components {
            let name = &component.signature.name;
            if let Some(first) =
                Some(*firsts.entry(&name.text).or_insert(name.span)).filter(|&it| it != name.span && site.is_some())
            {
                let warning =
                    Diagnostic::warning(name.span, format!("the component `{}` is declared twice", name.text));
                report.add(warning.with_label(first, "this one counts"));
            }
            match catalogue.alone(component, site.clone(), &mut effort) {
                Ok(scope) => {
                    overrides(&scope, true, report);
                    waiting.push((Some(scope), &component.body.components, &component.body.instances));
                }
                Err(error) => report.add(error),
            }
        }
    }
}

/// Each relation that a component overrides is inherited. Where the component `is_alone`, with no arguments, the relation
/// must also be `overridable`: Soufflé does not ask that of a base that arrives as an argument.
pub(super) fn overrides(scope: &Scope, is_alone: bool, report: &mut Report) {
    let body = &scope.component.body;
    if body.overrides.is_empty() {
        return;
    }
    let mut seen = HashSet::new();
    let ancestors = scope.ancestors().map(|base| base.component).filter(|base| seen.insert(base.span));
    let (own, inherited) = (by_name(&body.declarations), by_name(ancestors.flat_map(|base| &base.body.declarations)));
    for name in &body.overrides {
        if report.is_full() {
            return;
        }
        let error =
            |fault: &str| Diagnostic::error(name.span, format!("`{}` cannot be overridden: it {fault}", name.text));
        report.add(match (own.get(name.text.as_str()), inherited.get(name.text.as_str())) {
            (Some((declared, _)), _) => {
                error("is declared in this component").with_label(declared.span, "declared here")
            }
            (None, Some((declared, false))) if is_alone => {
                error("is not `overridable`").with_label(declared.span, "declared here")
            }
            (None, None) if !scope.is_open => {
                let mut known: Vec<_> = inherited.keys().copied().collect();
                known.sort_unstable();
                error("is not inherited").suggesting(closest(&name.text, known))
            }
            _ => continue,
        });
    }
}

/// The name of each relation, and whether it is `overridable`.
fn by_name<'t>(declarations: impl IntoIterator<Item = &'t Declaration>) -> HashMap<&'t str, (&'t Name, bool)> {
    let entries =
        |it: &'t Declaration| it.names.iter().map(|name| (&*name.text, (name, it.qualifiers.overridable.is_some())));
    declarations.into_iter().flat_map(entries).collect()
}
