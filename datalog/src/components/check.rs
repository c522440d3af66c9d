//! What is checked of components whether or not they have instances.

use std::rc::Rc;

use draupnir_ir::closest;
use foldhash::{HashMap, HashSet};

use super::scope::{Definitions, Frame};
use crate::ast::{Component, Declaration, Instance, Name, Program};
use crate::growth::Growth;
use crate::report::Reporter;
use crate::weight::Weight;

/// At the top level, components and instances share their names with nothing.
pub(super) fn names(tree: &Program, components: &[Component], instances: &[Instance], report: &mut Reporter) {
    let relations = tree.declarations.iter().flat_map(|declaration| &declaration.names);
    let others = relations.chain(tree.types.iter().map(|declaration| &declaration.name));
    let mut taken: HashMap<&str, &Name> = others.map(|name| (name.text.as_str(), name)).collect();
    for name in components.iter().map(|it| &it.signature.name).chain(instances.iter().map(|it| &it.name)) {
        if let Some(other) = taken.insert(&name.text, name) {
            let error = name.span.error(format!("the name `{name}` is declared twice"));
            let hint = "types, relations, components and instances all need different names";
            report.add(error.with_label(other.span, "also declared here").with_hint(hint));
        }
    }
}

/// The bases, instances and overrides of each component, as far as they do not depend on its arguments.
pub(super) fn definitions(components: &[Component], instances: &[Instance], report: &mut Reporter) {
    // This work leaves nothing behind, so it has a limit of its own.
    let weight = Weight::default();
    let effort = Growth::new(None, &weight);
    let definitions = Definitions::of(components, &effort);
    let mut waiting: Vec<(Option<Rc<Frame>>, _, _)> = vec![(None, components, instances)];
    while let Some((site, components, instances)) = waiting.pop().filter(|_| !report.is_full()) {
        report.extend(instances.iter().filter_map(|it| definitions.component(&it.of, site.as_ref()).err()));
        let mut firsts = HashMap::default();
        for component in components {
            let name = &component.signature.name;
            let first = *firsts.entry(&name.text).or_insert(name.span);
            if first != name.span && site.is_some() {
                let warning = name.span.warning(format!("the component `{name}` is declared twice"));
                report.add(warning.with_label(first, "this one counts"));
            }
            if let Some(scope) = report.ok(definitions.open((component, site.clone()), Vec::new(), 0)) {
                overrides(&scope, true, report);
                waiting.push((Some(scope), &component.body.components, &component.body.instances));
            }
        }
    }
}

/// Each relation that a component overrides is inherited. Where the component `is_alone`, with no arguments, the relation
/// must also be `overridable`: Soufflé does not ask that of a base that arrives as an argument.
pub(super) fn overrides(scope: &Frame, is_alone: bool, report: &mut Reporter) {
    let body = &scope.component.body;
    if body.overrides.is_empty() {
        return;
    }
    let mut seen = HashSet::default();
    let ancestors = scope.ancestors().map(|base| base.component).filter(|base| seen.insert(base.span));
    let own = by_name(&body.declarations);
    let inherited = by_name(ancestors.flat_map(|base| &base.body.declarations));
    for name in &body.overrides {
        if report.is_full() {
            return;
        }
        let error = |fault: &str| name.span.error(format!("`{name}` cannot be overridden: it {fault}"));
        let declared = |fault, first: &Name| error(fault).with_label(first.span, "declared here");
        report.add(match (own.get(name.text.as_str()), inherited.get(name.text.as_str())) {
            (Some((first, _)), _) => declared("is declared in this component", first),
            (None, Some((first, false))) if is_alone => declared("is not `overridable`", first),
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
    let entries = |it: &'t Declaration| it.names.iter().map(|name| (name, it.qualifiers.overridable.is_some()));
    declarations.into_iter().flat_map(entries).map(|entry| (entry.0.text.as_str(), entry)).collect()
}
