//! Writes out the instances of components, so that the later passes see one flat program.
//!
//! First each instance is listed with the components that it is made of, which tells every name that it declares. Then
//! each of those components is copied once, with its names resolved.

mod check;
mod rename;
mod scope;

use std::rc::Rc;

use foldhash::HashSet;

use self::rename::{Declared, Renaming};
use self::scope::{Definitions, Frame, Site};
use crate::ast::{Application, DirectiveKind, Instance, Program};
use crate::growth::Growth;
use crate::report::{Fallible, Reporter};

/// The program with no components, unless they have an error.
pub(crate) fn flatten(mut tree: Program, growth: &Growth, report: &mut Reporter) -> Option<Program> {
    let components = std::mem::take(&mut tree.components);
    let instances = std::mem::take(&mut tree.instances);
    let failures = report.failures();
    check::names(&tree, &components, &instances, report);
    check::definitions(&components, &instances, report);
    let mut flattening = Flattening { definitions: Definitions::of(&components, growth), report, copies: Vec::new() };
    for instance in &instances {
        if flattening.report.failures() == failures {
            flattening.instance(instance, None, "", 0).unwrap_or_else(|error| flattening.report.add(error));
        }
    }
    let copies = flattening.copies;
    let declared = Declared::by(&copies);
    for copy in &copies {
        let renaming = Renaming { copy, declared: &declared, added_bytes: 0.into() };
        renaming.copy_into(&mut tree);
        // Each level of an instance makes the names longer.
        report.ok(growth.spend_on_names(renaming.added_bytes.get(), copy.scope.component.signature.name.span))?;
    }
    (report.failures() == failures).then_some(tree)
}

/// What one component gives to one instance.
#[derive(Clone)]
struct Instantiation<'t> {
    /// The names of the instance and of those around it, each with a dot after it.
    prefix: Rc<str>,
    scope: Rc<Frame<'t>>,
    /// The relations whose clauses are left out.
    overridden: Rc<HashSet<&'t str>>,
}

struct Flattening<'t, 'a> {
    definitions: Definitions<'t>,
    report: &'a mut Reporter,
    copies: Vec<Instantiation<'t>>,
}

impl<'t> Flattening<'t, '_> {
    fn instance(&mut self, instance: &'t Instance, site: Site<'_, 't>, outer: &str, depth: usize) -> Fallible<()> {
        let Instance { name, of } = instance;
        let prefix: Rc<str> = format!("{outer}{name}.").into();
        let first = self.copies.len();
        self.definitions.growth.spend_on_names(outer.len(), name.span)?;
        let scope = self.definitions.apply(of, site, depth)?.ok_or_else(|| self.definitions.unknown(&of.name))?;
        self.gather(of, &Instantiation { prefix: prefix.clone(), scope, overridden: Rc::default() }, depth)?;
        let own = self.copies[first..].iter().filter(|copy| Rc::ptr_eq(&copy.prefix, &prefix));
        let directives = own.flat_map(|copy| &copy.scope.component.body.directives);
        let inputs = directives.filter(|it| it.kind == DirectiveKind::Input).flat_map(|input| &input.relations);
        let mut read = HashSet::default();
        for input in inputs.filter(|input| !read.insert(&input.text)) {
            self.report.add(input.span.error(format!("`{input}` has an `.input` already in the instance `{name}`")));
        }
        Ok(())
    }

    /// Lists the copy of a component after those of its bases, and then the instances inside it.
    fn gather(&mut self, written: &Application, copy: &Instantiation<'t>, depth: usize) -> Fallible<()> {
        let Instantiation { prefix, scope, overridden } = copy;
        let Program { declarations, directives, rules, overrides, instances, .. } = &scope.component.body;
        self.definitions.growth.spend(scope.component.bytes + overridden.len(), written.name.span)?;
        self.definitions.growth.add_items(declarations.len() + directives.len() + rules.len(), written.name.span)?;
        let mut for_bases = copy.clone();
        if !overrides.is_empty() {
            check::overrides(scope, false, self.report);
            Rc::make_mut(&mut for_bases.overridden).extend(overrides.iter().map(|name| name.text.as_str()));
        }
        for (written, base) in scope.component.bases.iter().zip(&scope.bases) {
            self.gather(written, &Instantiation { scope: base.clone(), ..for_bases.clone() }, depth + 1)?;
        }
        self.copies.push(copy.clone());
        instances.iter().try_for_each(|inner| self.instance(inner, Some(scope), prefix, depth + 1))
    }
}
