//! Writes out the instances of components, so that the later passes see one flat program.
//!
//! First each instance is listed with the components that it is made of, which tells every name that it declares. Then
//! each of those components is copied once, with its names resolved.

mod check;
mod rename;
mod scope;

use std::collections::HashSet;
use std::rc::Rc;

use draupnir_ir::Diagnostic;

use self::rename::{Declared, Renaming};
use self::scope::{Catalogue, Scope};
use crate::ast::{Application, DirectiveKind, Instance, Program};
use crate::expansion::Expansion;
use crate::limits;
use crate::report::Report;

/// The program with no components, unless they have an error.
pub(crate) fn flatten(mut tree: Program, expansion: &mut Expansion, report: &mut Report) -> Option<Program> {
    let (components, instances) = (std::mem::take(&mut tree.components), std::mem::take(&mut tree.instances));
    let (catalogue, failures) = (Catalogue::of(&components), report.failures());
    check::names(&tree, &components, &instances, report);
    check::definitions(&catalogue, &components, &instances, report);
    let mut flattening = Flattening { catalogue: &catalogue, expansion, report, copies: Vec::new() };
    for instance in &instances {
        if flattening.report.failures() == failures {
            flattening.instance(instance, None, "", 0).unwrap_or_else(|error| flattening.report.add(error));
        }
    }
    let copies = flattening.copies;
    let declared = Declared::by(&copies);
    for copy in &copies {
        let renaming = Renaming::new(copy, &declared);
        renaming.copy_into(&mut tree);
        // Each level of an instance makes the names longer.
        if let Err(error) = expansion.spend_on_names(renaming.added_bytes(), copy.scope.component.signature.name.span) {
            report.add(error);
            break;
        }
    }
    (report.failures() == failures).then_some(tree)
}

/// What one component gives to one instance.
struct Copy<'t> {
    /// The names of the instance and of those around it, each with a dot after it.
    prefix: Rc<str>,
    scope: Rc<Scope<'t>>,
    /// The relations whose clauses are left out.
    overridden: Rc<HashSet<&'t str>>,
}

struct Flattening<'t, 'a> {
    catalogue: &'a Catalogue<'t>,
    expansion: &'a mut Expansion,
    report: &'a mut Report,
    copies: Vec<Copy<'t>>,
}

impl<'t> Flattening<'t, '_> {
    fn instance(
        &mut self,
        instance: &'t Instance,
        site: Option<&Rc<Scope<'t>>>,
        outer: &str,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        let (prefix, first) = (format!("{outer}{}.", instance.name.text).into(), self.copies.len());
        self.expansion.spend_on_names(outer.len(), instance.name.span)?;
        let scope = self.catalogue.apply(&instance.of, site, self.expansion, depth)?;
        self.gather(&instance.of, scope, &prefix, &Rc::default(), depth)?;
        let own = self.copies[first..].iter().filter(|copy| Rc::ptr_eq(&copy.prefix, &prefix));
        let inputs =
            own.flat_map(|copy| &copy.scope.component.body.directives).filter(|it| it.kind == DirectiveKind::Input);
        let mut read = HashSet::new();
        for name in inputs.flat_map(|input| &input.relations).filter(|name| !read.insert(&name.text)) {
            let message = format!("`{}` has an `.input` already in the instance `{}`", name.text, instance.name.text);
            self.report.add(Diagnostic::error(name.span, message));
        }
        Ok(())
    }

    /// Lists a component for the instance with this prefix, after its bases, and then the instances inside it.
    fn gather(
        &mut self,
        written: &Application,
        scope: Rc<Scope<'t>>,
        prefix: &Rc<str>,
        overridden: &Rc<HashSet<&'t str>>,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        let body = &scope.component.body;
        self.expansion.spend(scope.component.bytes + overridden.len(), written.name.span)?;
        let Program { declarations, directives, rules, .. } = &scope.component.body;
        self.expansion.add_items(declarations.len() + directives.len() + rules.len(), written.name.span)?;
        let mut for_bases = overridden.clone();
        if !body.overrides.is_empty() {
            check::overrides(&scope, false, self.report);
            Rc::make_mut(&mut for_bases).extend(body.overrides.iter().map(|name| name.text.as_str()));
        }
        for (written, base) in scope.component.bases.iter().zip(scope.bases()) {
            self.gather(written, base.clone(), prefix, &for_bases, depth + 1)?;
        }
        self.copies.push(Copy { prefix: prefix.clone(), scope: scope.clone(), overridden: overridden.clone() });
        body.instances.iter().try_for_each(|inner| self.instance(inner, Some(&scope), prefix, depth + 1))
    }
}

fn too_deep(application: &Application) -> Diagnostic {
    let message = format!("components are instantiated or inherited more than {} levels deep", limits::COMPONENT_DEPTH);
    Diagnostic::error(application.name.span, message).with_hint("a component may not hold or inherit from itself")
}
