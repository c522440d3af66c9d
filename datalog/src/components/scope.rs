//! Which component a name means: a parameter, or else one that is nested in the component at hand, in its bases or in
//! those around it, or else one at the top level.

use std::collections::HashMap;
use std::rc::Rc;

use draupnir_ir::{Diagnostic, Span, closest, counted};

use super::too_deep;
use crate::ast::{Application, Component, Name};
use crate::expansion::Expansion;
use crate::limits;

/// What looking at a component costs, as bytes of text.
const STEP_BYTES: usize = 256;

/// Every component, by the one that it is nested in and by name. Of two with one name, the first counts.
pub(super) struct Catalogue<'t>(HashMap<(Option<Span>, &'t str), &'t Component>);

/// A component with arguments for its parameters.
pub(super) struct Scope<'t> {
    pub component: &'t Component,
    /// An argument for each parameter, or none for a component that is checked by itself.
    arguments: Vec<Argument<'t>>,
    /// The scope of the component that this component is written in.
    outer: Option<Rc<Scope<'t>>>,
    /// The scope of each base, but for the bases that depend on an unknown argument.
    bases: Vec<Rc<Scope<'t>>>,
    /// Whether there is such a base, here or further up.
    pub is_open: bool,
}

#[derive(Clone)]
struct Argument<'t> {
    /// None if it is unknown.
    name: Option<&'t Name>,
    /// The component that the name means where it is written, if it means one.
    component: Option<Found<'t>>,
}

/// A component, and the scope that it is written in.
type Found<'t> = (&'t Component, Option<Rc<Scope<'t>>>);

impl<'t> Scope<'t> {
    pub fn bases(&self) -> &[Rc<Scope<'t>>] {
        &self.bases
    }

    /// The component's bases and theirs, the nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = &Rc<Scope<'t>>> {
        let mut waiting: Vec<_> = self.bases.iter().rev().collect();
        std::iter::from_fn(move || waiting.pop().inspect(|base| waiting.extend(base.bases.iter().rev())))
    }

    /// The name that is given for a parameter.
    pub fn argument_name(&self, parameter: &str) -> Option<&'t Name> {
        self.argument(parameter)?.name
    }

    fn argument(&self, name: &str) -> Option<Argument<'t>> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer.as_deref());
        scopes.find_map(|scope| {
            let at = scope.component.signature.arguments.iter().position(|parameter| parameter.text == name)?;
            Some(scope.arguments.get(at).cloned().unwrap_or(Argument { name: None, component: None }))
        })
    }
}

impl<'t> Catalogue<'t> {
    pub fn of(components: &'t [Component]) -> Self {
        let (mut catalogue, mut waiting) = (HashMap::new(), vec![(None, components)]);
        while let Some((outer, components)) = waiting.pop() {
            for component in components {
                catalogue.entry((outer, component.signature.name.text.as_str())).or_insert(component);
                waiting.push((Some(component.span), &component.body.components));
            }
        }
        Catalogue(catalogue)
    }

    /// The scope of a component whose arguments are all known.
    pub fn apply(
        &self,
        application: &'t Application,
        site: Option<&Rc<Scope<'t>>>,
        expansion: &mut Expansion,
        depth: usize,
    ) -> Result<Rc<Scope<'t>>, Diagnostic> {
        self.try_apply(application, site, expansion, depth)?.ok_or_else(|| self.unknown(&application.name))
    }

    /// The scope of a component with its arguments, or none if the component depends on an argument that is not known.
    fn try_apply(
        &self,
        application: &'t Application,
        site: Option<&Rc<Scope<'t>>>,
        expansion: &mut Expansion,
        depth: usize,
    ) -> Result<Option<Rc<Scope<'t>>>, Diagnostic> {
        if depth > limits::COMPONENT_DEPTH {
            return Err(too_deep(application));
        }
        expansion.spend_on_names(STEP_BYTES + application.arguments.len(), application.name.span)?;
        let Some((component, outer)) = self.component(application, site)? else { return Ok(None) };
        let arguments = application.arguments.iter().map(|name| self.meaning(name, site)).collect();
        self.open(component, arguments, outer, expansion, depth).map(Some)
    }

    /// The scope of a component that is checked by itself.
    pub fn alone(
        &self,
        component: &'t Component,
        outer: Option<Rc<Scope<'t>>>,
        expansion: &mut Expansion,
    ) -> Result<Rc<Scope<'t>>, Diagnostic> {
        self.open(component, Vec::new(), outer, expansion, 0)
    }

    fn open(
        &self,
        component: &'t Component,
        arguments: Vec<Argument<'t>>,
        outer: Option<Rc<Scope<'t>>>,
        expansion: &mut Expansion,
        depth: usize,
    ) -> Result<Rc<Scope<'t>>, Diagnostic> {
        let bare = |arguments, outer| Scope { component, arguments, outer, bases: Vec::new(), is_open: false };
        let (mut scope, site) = (bare(arguments.clone(), outer.clone()), Rc::new(bare(arguments, outer)));
        for base in &component.bases {
            let base = self.try_apply(base, Some(&site), expansion, depth + 1)?;
            scope.is_open |= base.as_ref().is_none_or(|base| base.is_open);
            scope.bases.extend(base);
        }
        Ok(Rc::new(scope))
    }

    /// The component of an application, if that can be known.
    pub fn component(
        &self,
        Application { name, arguments }: &'t Application,
        site: Option<&Rc<Scope<'t>>>,
    ) -> Result<Option<Found<'t>>, Diagnostic> {
        let meaning = self.meaning(name, site);
        let Some(meant) = meaning.name else { return Ok(None) };
        let Some(found) = meaning.component.or_else(|| self.find(&meant.text, site)) else {
            let is_open = std::iter::successors(site, |scope| scope.outer.as_ref()).any(|scope| scope.is_open);
            let error = self.unknown(&Name { text: meant.text.clone(), span: name.span });
            return match meant.span == name.span {
                _ if is_open => Ok(None),
                true => Err(error),
                false => Err(error.with_label(meant.span, "the argument is given here")),
            };
        };
        let Application { name: declared, arguments: parameters } = &found.0.signature;
        if parameters.len() != arguments.len() {
            let (wanted, given) = (counted(parameters.len(), "parameter"), counted(arguments.len(), "argument"));
            let message = format!("the component `{}` has {wanted}, but is given {given}", declared.text);
            return Err(Diagnostic::error(name.span, message).with_label(declared.span, "declared here"));
        }
        Ok(Some(found))
    }

    fn meaning(&self, name: &'t Name, site: Option<&Rc<Scope<'t>>>) -> Argument<'t> {
        let given = site.and_then(|site| site.argument(&name.text));
        given.unwrap_or_else(|| Argument { name: Some(name), component: self.find(&name.text, site) })
    }

    fn find(&self, name: &'t str, site: Option<&Rc<Scope<'t>>>) -> Option<Found<'t>> {
        let around = std::iter::successors(site, |scope| scope.outer.as_ref());
        let mut holders = around.flat_map(|scope| [scope].into_iter().chain(scope.ancestors())).map(Some).chain([None]);
        holders.find_map(|holder| Some((*self.0.get(&(holder.map(|it| it.component.span), name))?, holder.cloned())))
    }

    fn unknown(&self, name: &Name) -> Diagnostic {
        let error = Diagnostic::error(name.span, format!("the component `{}` is not declared", name.text));
        let mut known: Vec<&str> = self.0.keys().map(|&(_, known)| known).collect();
        known.sort_unstable();
        match closest(&name.text, known) {
            Some(meant) if meant == name.text => error.with_hint("one of that name is nested in another component"),
            Some(meant) => error.with_hint(format!("did you mean `{meant}`?")),
            None => error.with_hint("declare it with `.comp`"),
        }
    }
}
